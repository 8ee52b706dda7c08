"""Lints an open file in two stages: the front end, which is quick, and then clang and the flow rules.

Each gives what `gcnasm lint` does. Where an error keeps lint from the rest of the file, they go on with mending.py.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gcnasm.api.building import SourceBuild, build_program, expand_source
from gcnasm.api.linting import check_build, wanted_findings
from gcnasm.api.settings import Settings
from gcnasm.assembler.build import findings_in_order
from gcnasm.diagnostics import AssemblyError, Diagnostic, Error, Report, fold
from gcnasm.editor.mending import EditorReader, Place, source_of, with_stand_ins
from gcnasm.frontend import FlatProgram, NoTarget, Source, check
from gcnasm.isa import Target
from gcnasm.rules.runner import DOES_NOT_ASSEMBLE

_MOST_MENDS = 4  # rounds of each kind
_NO_TARGET = (
    "gcnasm does not know this file's target, so it is not checked: "
    'write a comment such as `// target: gfx942`, or `target = "gfx942"` in gcnasm.toml'
)
# What a line that has been left out may be the only cause of.
_EFFECTS_OF_A_GAP = {"undefined-symbol", "uninitialised-register", "linker"}


class Expanded(NamedTuple):
    """A file for one target."""

    program: FlatProgram
    settings: Settings  # whose options have the reader
    reader: EditorReader


@dataclass
class Analysis:
    """What is known of a file and its includes."""

    findings: list[Diagnostic] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on what is not checked
    expanded: list[Expanded] = field(default_factory=list)

    @property
    def program(self) -> FlatProgram | None:
        """That for the first target."""
        return self.expanded[0].program if self.expanded else None


def check_quickly(name: str, text: str, open_texts: Mapping[str, str], settings: Settings) -> Analysis:
    """The targets of `settings` are only for a file that gets none from elsewhere."""
    analysis = Analysis()
    try:
        source = source_of(text, name)
        settings = settings.configured(name)
        try:
            analysis.expanded.append(_expand(source, None, open_texts, settings))
        except NoTarget:
            for target in settings.fallback_targets or settings.targets:
                analysis.expanded.append(_expand(source, target, open_texts, settings))
            if not analysis.expanded:
                analysis.remarks.append(_NO_TARGET)
    except AssemblyError as error:
        analysis.findings += error.diagnostics
    except Error as error:
        analysis.findings.append(Diagnostic("usage", str(error), path=name))
    for each in analysis.expanded:
        found = wanted_findings(findings_in_order(each.program, check(each.program)), each.program, settings)
        analysis.findings += _with_mended(settings.shown(Report(found)).findings, each)
    return analysis


def _expand(source: Source, target: Target | None, open_texts: Mapping[str, str], settings: Settings) -> Expanded:
    reader = EditorReader(open_texts)
    settings = replace(settings, options=replace(settings.options, reader=reader))
    program = expand_source(source, target, settings.options, clang=settings.clang)
    for _ in range(_MOST_MENDS):
        if program.unclosed is None or program.unclosed.finding in reader.findings:
            break
        reader.close(program.unclosed)
        program = expand_source(source, target, settings.options, clang=settings.clang)
    return Expanded(program, settings, reader)


def _with_mended(findings: Iterable[Diagnostic], expanded: Expanded) -> list[Diagnostic]:
    """Adds the errors that have been mended, and drops those that come of a guess at where a macro ends."""
    program, settings, reader = expanded
    mended = [replace(finding, target=str(program.target)) for finding in reader.findings]
    mended_places = _places_of(mended)
    kept = [
        finding
        for finding in findings
        if (finding.file, finding.line) not in mended_places
        and not (finding.rule == "undefined-symbol" and (finding.file, finding.line) in reader.unchecked_bodies)
    ]
    return fold(wanted_findings(mended, program, settings) + kept)


def check_thoroughly(quick: Analysis) -> Analysis:
    if not quick.expanded:
        return quick
    analysis = Analysis(expanded=quick.expanded)
    try:
        for expanded in quick.expanded:
            findings, remarks = _lint(expanded)
            analysis.findings += _with_mended(findings, expanded)
            analysis.remarks += [remark for remark in remarks if remark not in analysis.remarks]
    except Error as error:  # there is no clang
        return replace(quick, remarks=[f"only instructions are checked: {error}"])
    return analysis


def _lint(expanded: Expanded) -> tuple[list[Diagnostic], list[str]]:
    """The findings, and what is unchecked."""
    program, settings, reader = expanded
    built = build_program(program, clang=settings.clang)
    report = check_build(program.source, built, settings, flow=True)
    findings = report.findings
    faulty: set[Place] = set()
    has_gap = False
    for _ in range(_MOST_MENDS):
        errors = [finding for finding in built.findings if finding.severity == "error"]
        if built.code or _places_of(errors) <= faulty:
            break
        if program.complete:
            faulty |= _places_of(errors)
            program = with_stand_ins(program, faulty)
        else:
            has_gap = True
            errors = [finding for finding in program.findings if finding.severity == "error"]
            faulty |= _places_of(errors)
            reader.leave_out(errors)
            program = expand_source(program.source, program.target, settings.options, clang=settings.clang)
        built = build_program(program, clang=settings.clang) if program.complete else SourceBuild(program.findings)
        if program.complete:
            report = check_build(program.source, built, settings, flow=True)
            findings += _news(report.findings, findings, faulty, has_gap)
    reasons = [unchecked.reason for unchecked in report.unchecked]
    return findings, [reason for reason in reasons if reason != DOES_NOT_ASSEMBLE or not findings]


def _news(found: list[Diagnostic], known: list[Diagnostic], faulty: set[Place], has_gap: bool) -> list[Diagnostic]:
    """Those of a mended program's findings that are new, and that the mending cannot have caused."""
    seen = {(finding.rule, finding.file, finding.line) for finding in known}
    return [
        finding
        for finding in found
        if (finding.rule, finding.file, finding.line) not in seen
        and faulty.isdisjoint([(finding.file, finding.line), *((note.file, note.line) for note in finding.related)])
        and not (has_gap and finding.rule in _EFFECTS_OF_A_GAP)
    ]


def _places_of(findings: Iterable[Diagnostic]) -> set[Place]:
    errors = (finding for finding in findings if finding.severity == "error")
    return {(error.origin.file, error.origin.line) for error in errors if error.origin}
