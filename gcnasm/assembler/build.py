"""Takes a flat program through the instruction checker, clang and lld."""

import os
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gcnasm import limits
from gcnasm.assembler.flipping import flip_bits
from gcnasm.assembler.listing import Listing
from gcnasm.assembler.messages import clang_findings, crash_finding, first_error, unlocated_findings
from gcnasm.assembler.processes import Outcome, PastLimit, Process
from gcnasm.assembler.shared_sources import disguise_shared_sources
from gcnasm.assembler.statement_map import StatementMap
from gcnasm.assembler.toolchain import Toolchain, ToolchainError, find_toolchain, newer_than, too_old
from gcnasm.diagnostics import Diagnostic, fold
from gcnasm.files import StrPath
from gcnasm.frontend import FlatProgram, StatementFinding, check
from gcnasm.frontend.causes import once_for_each_argument, once_for_each_name
from gcnasm.frontend.checker import WRONG_WAVE_SIZE
from gcnasm.frontend.flipped_bits import flips_of
from gcnasm.isa import TRIPLE, features_of

_GENERIC_TARGET_VERSION = 6  # the first code object version that has generic targets
_FIRST_WITH_XCLANGAS = 21  # the version of clang that can pass any flag to its assembler
# The files in a build's folder.
_SOURCE = "code.s"
_OBJECT = "code.o"
_LINKED = "code.co"
_LINKED_WITH_MARKS = "marked.co"


@dataclass
class AssemblerOutput:
    """What clang and lld made of a program."""

    findings: list[Diagnostic]  # those of the front end too
    data: bytes | None = None  # None if there is an error among the findings
    source_map: StatementMap | None = None
    clang_error: str = ""  # its first, if it failed


def build(
    program: FlatProgram,
    *,
    clang: StrPath | None = None,
    debug: bool = False,
    link: bool = True,
    version: int = 5,
    checked: bool = True,
) -> AssemblerOutput:
    """Builds a code object of this version, or without `link`, a relocatable object.

    Every fault comes out in one pass: clang runs even if the checker finds fault. `checked=False` leaves the checker
    out. Raises ToolchainError if there is no clang to be had, unless the source has errors to show without one.
    """
    job = _Job(program, debug=debug, link=link, version=version, checked=checked)
    try:
        toolchain = find_toolchain(program.target, clang)
    except ToolchainError:
        if program.complete and not job.checker_findings:
            raise
        return job.failure(job.checker_findings)
    if not program.complete:  # what clang said of half a program would be noise
        return job.failure(job.checker_findings)
    try:
        output = job.run(toolchain)
        return _with_age_considered(output, toolchain, job) if output.clang_error else output
    except PastLimit as error:
        stopped = Diagnostic("limit", f"the assembler {error}", path=program.source.name)
        return job.failure([*job.checker_findings, StatementFinding(len(program.statements), stopped)])


@dataclass
class _Job:
    """A program with the options of `build`, which can be given to one toolchain after another."""

    program: FlatProgram
    debug: bool
    link: bool
    version: int
    checked: bool

    @cached_property
    def checker_findings(self) -> list[StatementFinding]:
        return check(self.program) if self.checked else []

    def failure(self, found: list[StatementFinding], clang_error: str = "") -> AssemblerOutput:
        return AssemblerOutput(findings_in_order(self.program, found), clang_error=clang_error)

    def run(self, toolchain: Toolchain) -> AssemblerOutput:
        with tempfile.TemporaryDirectory(prefix="gcnasm-") as folder:
            return self._run_in(Path(folder), toolchain)

    def _run_in(self, folder: Path, toolchain: Toolchain) -> AssemblerOutput:
        program = self.program
        listing = Listing.of(program, marks=self.link, debug=self.debug)
        flips = flips_of(program) | disguise_shared_sources(listing, program)
        (folder / _SOURCE).write_bytes(listing.encode())
        with self._start_clang(folder, toolchain, keep_labels=self.link or bool(flips)) as process:
            from_checker = self.checker_findings  # which is worked out while clang runs
            clang = process.finish()
        from_tools = clang_findings(clang.messages, listing, program)

        if clang.failed:
            clang_error = first_error(clang.messages)
            if any(found.finding.severity == "error" for found in from_tools):
                return self.failure(_merge(from_checker, from_tools, tools_failed=True), clang_error)
            return self.failure(from_checker or [crash_finding("clang", clang, program)], clang_error)

        if flips:
            from_tools += flip_bits(folder / _OBJECT, flips, program)
        if self.link:
            lld = _link(folder, toolchain)
            from_lld = unlocated_findings(lld.messages, "linker", program)
            if lld.failed:
                from_tools += from_lld or [crash_finding("lld", lld, program)]
                return self.failure(_merge(from_checker, from_tools, tools_failed=True))
            from_tools += from_lld

        findings = findings_in_order(program, _merge(from_checker, from_tools, tools_failed=False))
        if any(finding.severity == "error" for finding in findings):
            return AssemblerOutput(findings)
        if not self.link:
            return AssemblerOutput(findings, (folder / _OBJECT).read_bytes())
        source_map = StatementMap(program, (folder / _LINKED_WITH_MARKS).read_bytes())
        return AssemblerOutput(findings, (folder / _LINKED).read_bytes(), source_map)

    def _start_clang(self, folder: Path, toolchain: Toolchain, *, keep_labels: bool) -> Process:
        """`keep_labels` leaves the private labels, whose names begin with .L, in the object."""
        target = self.program.target
        version = _GENERIC_TARGET_VERSION if target.generic else self.version
        flags = ["-x", "assembler", "-target", TRIPLE, f"-mcpu={target}", "-fno-color-diagnostics", "-c"]
        flags.append(f"-mcode-object-version={version}")
        flags += _feature_flags(self.program, toolchain)
        if keep_labels:
            flags.append("-Wa,-L")
        command = [*toolchain.clang, *flags, os.fspath(folder / _SOURCE), "-o", os.fspath(folder / _OBJECT)]
        return Process(command, folder, limits.SECTION_BYTES, filled_bytes=self.program.reserved_bytes)


def findings_in_order(program: FlatProgram, found: list[StatementFinding]) -> list[Diagnostic]:
    """The front end's findings, then these in the order of their statements, with repeats folded."""
    ordered = once_for_each_argument(sorted(found, key=lambda item: item.position), program)
    findings = fold(replace(item.finding, target=str(program.target)) for item in ordered)
    return once_for_each_name(program.findings + findings)


def _feature_flags(program: FlatProgram, toolchain: Toolchain) -> list[str]:
    """clang's flags for a program's wave sizes, and for the syntax v1.h, which it does not take on gfx12 unasked."""
    wave_sizes = {change.wave_size for change in program.wave_sizes}
    flags = ["-mwavefrontsize64"] if wave_sizes == {64} else []
    features = ["+wavefrontsize32", "+wavefrontsize64"] if len(wave_sizes) > 1 else []
    if features_of(program.target).has_true16:
        features.append("+real-true16")
    if toolchain.version >= _FIRST_WITH_XCLANGAS:
        for feature in features:
            flags += ["-Xclangas", "-target-feature", "-Xclangas", feature]
    return flags


def _with_age_considered(failed: AssemblerOutput, toolchain: Toolchain, job: _Job) -> AssemblerOutput:
    """What to report after clang has failed: the faults of the source, that clang is too old, or both.

    An old clang blames the source for any version, target, directive or instruction that it does not know. So a newer
    one, if there is one, says what is truly wrong with the source.
    """
    program = job.program
    newer = newer_than(toolchain)
    second_opinion = job.run(newer) if newer else None
    knows_the_target = toolchain.version >= program.target.clang
    newer_succeeded = second_opinion is not None and second_opinion.data is not None
    if knows_the_target and not newer_succeeded:
        return second_opinion or failed
    finding = too_old(toolchain, program.target, program.source.name, failed.clang_error)
    others = second_opinion.findings if second_opinion else program.findings
    return AssemblerOutput([*others, replace(finding, target=str(program.target))])


def _link(folder: Path, toolchain: Toolchain) -> Outcome:
    """Links the object twice, side by side: for the user, and with the listing's marks kept for the source map."""

    def start(output: str, flag: str) -> Process:
        flags = ["-shared", "--error-limit=0", "--threads=1", flag]
        command = [*toolchain.lld, *flags, os.fspath(folder / _OBJECT), "-o", os.fspath(folder / output)]
        return Process(command, folder, limits.SECTION_BYTES)

    with start(_LINKED_WITH_MARKS, "--discard-none") as marked, start(_LINKED, "--discard-locals") as plain:
        plain_outcome = plain.finish()
        marked_outcome = marked.finish()
    return plain_outcome if plain_outcome.failed else marked_outcome


def _merge(
    from_checker: list[StatementFinding], from_tools: list[StatementFinding], *, tools_failed: bool
) -> list[StatementFinding]:
    """Joins the checker's findings with those of clang and lld.

    Where both find fault with a statement, the checker says more. Where clang takes a statement it has the last word,
    except on a register that the processor lacks, an offset that it would cut short in silence, and the wave size, which
    it cannot know for each kernel.
    """
    refused = {position for position, finding in from_tools if finding.severity == "error"}
    kept = []
    for position, finding in from_checker:
        explains_failure = tools_failed and finding.rule == "undefined-symbol"
        is_final = finding.rule == "register-range" or finding.variety == WRONG_WAVE_SIZE
        if position in refused or explains_failure or is_final:
            kept.append(StatementFinding(position, finding))
        elif finding.rule == "offset-range":
            message = f"{finding.message}: clang drops the bits that do not fit"
            kept.append(StatementFinding(position, replace(finding, message=message, severity="warning")))
    covered = {found.position for found in kept}
    return kept + [found for found in from_tools if found.position not in covered]
