"""Rewrites a kernel for another target, and builds and lints the result."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from gcnasm.analysis.occupancy import occupancy
from gcnasm.api.building import explained_findings
from gcnasm.api.fixing import MOST_ROUNDS, findings_to_fix
from gcnasm.api.inputs import open_input, path_or_text
from gcnasm.api.linting import LintedBuild, check_source
from gcnasm.api.settings import Settings
from gcnasm.api.subjects import subject_of
from gcnasm.codeobject import Binary, CodeObject
from gcnasm.diagnostics import AssemblyError, Diagnostic, PortError, Report, UsageError, fold, join, plural
from gcnasm.disassembler import disassemble
from gcnasm.files import StrPath
from gcnasm.frontend import Defines, NoTarget, Source
from gcnasm.isa import Space, Target, features_of, parse_target
from gcnasm.porting.blocks import limit_blocks
from gcnasm.porting.document import Document, Edit
from gcnasm.porting.instructions import FAITHFUL, FUSING
from gcnasm.porting.plan import CANNOT_PORT, Change, Plan
from gcnasm.porting.planner import plan_port
from gcnasm.porting.reasons import NEEDS_ALIGNMENT
from gcnasm.porting.subject import Subject
from gcnasm.porting.unseen import Unseen, unseen_parts
from gcnasm.rules.context import LintContext


@dataclass
class Ported:
    """A source for the new target. It has been built and linted, and not run."""

    text: str = field(repr=False)
    changes: list[Change] = field(repr=False)  # in the order of the original's lines
    unseen: list[Unseen]  # the branches and macros that these defines leave out
    remarks: list[str]  # on included files, occupancy and whatever else holds for the whole source
    findings: list[Diagnostic]  # what lint finds in the result, and not in the original
    old_findings: list[Diagnostic]  # what it finds in both
    code: CodeObject  # the result, built
    original: CodeObject
    source: Source = field(repr=False)  # the result, with what is needed to save it as the original was saved


def port(
    path: StrPath | None = None,
    *,
    text: str | None = None,
    from_target: str | Target | None = None,
    to_target: str | Target,
    defines: Defines | None = None,
    include_dirs: Iterable[StrPath] | None = None,
    clang: StrPath | None = None,
    expand: bool = False,
    fuse: bool = False,
    aligned_lds: bool = False,
) -> Ported:
    """Rewrites a source, a code object or a `text` for another of gfx8, gfx9 and CDNA. It writes no file.

    `from_target` may be left out if the file names its own. `expand` ports the source with its macros expanded, and
    `fuse` lets a fused multiply-add stand for an unfused one. `aligned_lds` promises that every access to LDS is
    aligned. Raises PortError with all that cannot be ported.
    """
    given = path_or_text(path, text)
    settings = Settings.of(from_target, defines, include_dirs, clang=clang)
    settings = settings.configured(given if isinstance(given, str) else os.curdir)
    settings = replace(settings, select=frozenset(), ignore=frozenset(), pedantic=False)
    target = _portable(parse_target(to_target))
    opened = open_input(given) if isinstance(given, str) else given
    remarks = []
    if isinstance(opened, Binary):
        opened = _disassembled(opened, settings)
        remarks.append("the code object is ported through its disassembly, and line numbers are of that")
    original = _built(opened, settings)
    if expand:
        assert original.built.program
        original = _built(
            replace(opened, name=f"{opened.name} (expanded)", text=original.built.program.flat_text()), settings
        )

    assert original.built.code
    subject = replace(subject_of(original.built, target, settings), assumes_aligned_lds=aligned_lds)
    plan = plan_port(subject, FUSING if fuse else FAITHFUL)
    if plan.refusals:
        raise PortError(sorted(fold(plan.refusals), key=lambda refusal: (refusal.file or "", refusal.line or 0)))
    document = Document(subject.program.source).edited(plan.edits, subject.program.included)
    document, checked, further_changes = _finished(document, original.built.code, replace(settings, targets=(target,)))

    assert checked.built.code
    remarks += [
        *_on_includes(subject, document),
        *_on_targets(subject),
        *_on_alignment(plan, target),
        *_on_occupancy(original.built.code, checked.built.code),
    ]
    if settings.options.defines and any(change.takes_registers for change in plan.changes):
        remarks.append("temporaries were chosen with these defines: if others move registers, port again with those")
    new, old = _new_and_old(fold(checked.report.findings), original.report, document)
    changes = sorted(
        [*plan.changes, *further_changes],
        key=lambda change: (change.file != subject.program.source.name, change.file, change.line),
    )
    source = document.source
    return Ported(
        source.text, changes, unseen_parts(subject), remarks, new, old, checked.built.code, original.built.code, source
    )


def _portable(target: Target) -> Target:
    if features_of(target).has_wave32:
        raise UsageError(f"port rewrites among gfx8, gfx9 and CDNA, and {target.name} is RDNA")
    return target


def _disassembled(binary: Binary, settings: Settings) -> Source:
    codes = binary.fitting(settings.targets[0]) if settings.targets else binary.all()
    if len(codes) != 1:
        targets = join(dict.fromkeys(str(code.target) for code in codes)) or "no target"
        raise UsageError(
            f"{binary.name} has {len(codes)} code objects, for {targets}: choose with --from, or use `gcnasm extract`"
        )
    return Source(f"{binary.name} (disassembled)", disassemble(codes[0]))


def _built(source: Source, settings: Settings) -> LintedBuild:
    """The original. Raises AssemblyError."""
    try:
        (checked,) = check_source(source, replace(settings, fallback_targets=()))
    except NoTarget:
        raise UsageError(f"{source.name} does not name the target that it is for: give that with --from") from None
    if checked.built.code is None:
        raise AssemblyError(explained_findings(checked.built))
    _portable(checked.built.code.target)
    return checked


def _finished(
    document: Document, original: CodeObject, settings: Settings
) -> tuple[Document, LintedBuild, list[Change]]:
    """Puts in the waits and the wait states that lint asks for, until it asks for no more, and the limits on workgroups."""
    changes = []
    for _ in range(MOST_ROUNDS):
        (checked,) = check_source(document.source, settings)
        program = checked.built.program
        if program is None or checked.built.code is None:
            raise PortError(_not_built(finding, document) for finding in explained_findings(checked.built))
        plan = Plan(program)
        limit_blocks(LintContext(program.source.name, program.target, checked.built.code, program), original, plan)
        sources = {source.name: source for source in program.sources}
        edited = set()
        for finding in findings_to_fix(checked.report.findings):
            origin = finding.origin
            if origin and finding.fix and finding.fix.before and (origin.file, origin.line) not in edited:
                edited.add((origin.file, origin.line))
                plan.add(
                    Edit.before(sources[origin.file], origin.line, origin.column - 1, finding.fix.before),
                    finding.message,
                )
        if not plan.edits:
            break
        for change in plan.changes:
            file, line = document.place_of(change.file, change.line)
            changes.append(change._replace(file=file, line=line))
        document = document.edited(plan.edits, program.included)
    else:
        (checked,) = check_source(document.source, settings)
    return document, checked, changes


def _not_built(finding: Diagnostic, document: Document) -> Diagnostic:
    """An error in the result, at the original's line."""
    origin = finding.origin
    if origin:
        file, line = document.place_of(origin.file, origin.line)
        origin = replace(origin, file=file, line=line, calls=())
    return replace(finding, rule=CANNOT_PORT, message=f"the result does not build: {finding.message}", origin=origin)


def _new_and_old(
    findings: list[Diagnostic], before: Report, document: Document
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """A finding is old if the original has one of the same rule at the same line."""
    known = {(finding.rule, finding.file, finding.line) for finding in before.findings}
    new: list[Diagnostic] = []
    old: list[Diagnostic] = []
    for finding in findings:
        origin = finding.origin
        place = document.place_of(origin.file, origin.line) if origin else (finding.file, finding.line)
        (old if (finding.rule, *place) in known else new).append(finding)
    return new, old


def _on_includes(subject: Subject, document: Document) -> Iterator[str]:
    for source in subject.program.sources[1:]:
        if source.name in document.inlined:
            yield f"{source.name} is left as it is, and its ported text takes the place of the .include"
        else:
            yield f"{source.name} needs no change, and is still included: keep it beside the result, or give its folder with -I"


def _on_targets(subject: Subject) -> Iterator[str]:
    """What the code cannot show."""
    name = subject.isa.target.name
    if subject.has_branches_for_new_target:
        yield f"the source has branches of its own for {name}, which the result takes"
    forms = [form for function in subject.functions for form in function.graph.by_form]
    accesses = [form.operation.memory for form in forms if form.operation.memory]
    old, new = subject.source_isa, subject.isa
    has_atomics = any(access.atomic and access.space is not Space.LDS for access in accesses)
    if has_atomics and new.target.architected_scratch and not old.target.architected_scratch:
        advice = "if workgroups hand data to each other, add buffer_wbl2 and buffer_inv around the flag"
        yield f"{name} has an L2 for each die: {advice}"


def _on_alignment(plan: Plan, target: Target) -> Iterator[str]:
    if split := [change for change in plan.changes if change.reason.endswith(NEEDS_ALIGNMENT)]:
        what = f"{target.name} needs aligned addresses in LDS, so the access is split at {plural(len(split), 'line')}"
        advice = "if every access is aligned, --aligned-lds (aligned_lds=True in Python) keeps them whole, and faster"
        yield f"{what}, from {split[0].file}:{split[0].line} on: {advice}"


def _on_occupancy(before: CodeObject, after: CodeObject) -> Iterator[str]:
    for name, kernel in after.kernels.items():
        now = occupancy(kernel)
        was = min(occupancy(before.kernels[name]).waves, now.most) if name in before.kernels else 0
        if now.waves < was:
            yield f"the occupancy of {name} falls from {was} to {now.waves} waves a SIMD, because of its {now.limit}"
