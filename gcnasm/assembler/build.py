"""A flat program through the target check, clang and lld."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from gcnasm import limits
from gcnasm.assembler.flipping import flip_bits
from gcnasm.assembler.listing import Listing, StatementMap
from gcnasm.assembler.messages import clang_findings, crash_finding, first_error, unlocated_findings
from gcnasm.assembler.processes import PastLimit, Process
from gcnasm.assembler.toolchain import Toolchain, ToolchainError, find_toolchain, newer_than, too_old
from gcnasm.diagnostics import Diagnostic, fold
from gcnasm.files import StrPath
from gcnasm.frontend import FlatProgram, Objection, check, wants_wave64
from gcnasm.frontend.flipped_bits import flips_of
from gcnasm.isa import TRIPLE


@dataclass
class AssemblerOutput:
    """`data` is None if there is an error among the findings. `complaint` is clang's first error, if it failed."""

    findings: list[Diagnostic]
    data: bytes | None = None
    source_map: StatementMap | None = None
    complaint: str = ""


def build(
    program: FlatProgram,
    *,
    clang: StrPath | None = None,
    debug: bool = False,
    link: bool = True,
    version: int = 5,
    checked: bool = True,
) -> AssemblerOutput:
    """Every fault comes out in one pass: clang runs even after the target check has failed."""
    objections = cache(lambda: check(program) if checked else [])
    try:
        toolchain = find_toolchain(program.target, clang)
    except ToolchainError:
        if program.complete and not objections():
            raise
        return AssemblerOutput(_findings(program, objections()))
    if not program.complete:  # what clang said of half a program would be noise
        return AssemblerOutput(_findings(program, objections()))
    build_with = partial(_build, program=program, find_objections=objections, debug=debug, link=link, version=version)
    try:
        result = build_with(toolchain)
        return _with_age_considered(result, toolchain, program, build_with) if result.complaint else result
    except PastLimit as error:
        stopped = Diagnostic("limit", f"the assembler {error}", path=program.source.name)
        return AssemblerOutput(_findings(program, [*objections(), Objection(len(program.statements), stopped)]))


def _with_age_considered(
    failed: AssemblerOutput,
    toolchain: Toolchain,
    program: FlatProgram,
    build_with: Callable[[Toolchain], AssemblerOutput],
) -> AssemblerOutput:
    """An old clang blames the source for any version, target, directive or instruction that it does not know.

    So a newer one, if there is one, says what is truly wrong with the source.
    """
    newer = newer_than(toolchain)
    second = build_with(newer) if newer else None
    is_supported = toolchain.version >= program.target.clang
    if is_supported and (second is None or second.data is None):
        return second or failed
    finding = too_old(toolchain, program.target, program.source.name, failed.complaint)
    others = second.findings if second else program.findings
    return AssemblerOutput([*others, replace(finding, target=str(program.target))])


def _build(
    toolchain: Toolchain,
    program: FlatProgram,
    find_objections: Callable[[], list[Objection]],
    *,
    debug: bool,
    link: bool,
    version: int,
) -> AssemblerOutput:
    with tempfile.TemporaryDirectory(prefix="gcnasm-") as name:
        folder = Path(name)
        listing = Listing.of(program, marks=link, debug=debug)
        flips = flips_of(program)
        with _start_clang(toolchain, program, listing, folder, version, keep_marks=link or bool(flips)) as clang:
            objections = find_objections()  # while clang runs
            status, messages = clang.finish()
        theirs = clang_findings(messages, listing, program)
        complaint = first_error(messages) if status else ""
        if status and not any(one.finding.severity == "error" for one in theirs):
            crash = crash_finding("clang", status, messages, program)
            return AssemblerOutput(_findings(program, objections or [crash]), complaint=complaint)
        if status == 0 and flips:
            theirs += flip_bits(folder / "code.o", flips, program)
        if status == 0 and link:
            status, messages = _link(toolchain, folder)
            failures = unlocated_findings(messages, "linker", program)
            theirs += failures or ([crash_finding("lld", status, messages, program)] if status else [])
        findings = _findings(program, _settle(objections, theirs, failed=status != 0))
        if status or any(found.severity == "error" for found in findings):
            return AssemblerOutput(findings, complaint=complaint)
        if not link:
            return AssemblerOutput(findings, (folder / "code.o").read_bytes())
        source_map = StatementMap(program.statements, program.target, (folder / "marked.co").read_bytes())
        return AssemblerOutput(findings, (folder / "code.co").read_bytes(), source_map)


def _start_clang(
    toolchain: Toolchain, program: FlatProgram, listing: Listing, folder: Path, version: int, *, keep_marks: bool
) -> Process:
    (folder / "code.s").write_bytes(listing.encode())
    flags = ["-x", "assembler", "-target", TRIPLE, f"-mcpu={program.target}", "-fno-color-diagnostics", "-c"]
    flags.append(f"-mcode-object-version={6 if program.target.generic else version}")
    flags += ["-mwavefrontsize64"] * wants_wave64(program) + ["-Wa,-L"] * keep_marks
    command = [*toolchain.clang, *flags, os.fspath(folder / "code.s"), "-o", os.fspath(folder / "code.o")]
    return Process(command, folder, limits.SECTION_BYTES, fills=program.reserved_bytes)


def _link(toolchain: Toolchain, folder: Path) -> tuple[int, str]:
    command = [*toolchain.lld, "-shared", "--error-limit=0", "--threads=1", os.fspath(folder / "code.o"), "-o"]
    with (
        Process([*command, os.fspath(folder / "marked.co"), "--discard-none"], folder, limits.SECTION_BYTES) as marked,
        Process([*command, os.fspath(folder / "code.co"), "--discard-locals"], folder, limits.SECTION_BYTES) as plain,
    ):
        first, second = plain.finish(), marked.finish()
    return first if first[0] else second


def _settle(ours: list[Objection], theirs: list[Objection], *, failed: bool) -> list[Objection]:
    """Where both object to a statement, ours says more. Where clang takes a statement, it has the last word."""
    refused = {one.position for one in theirs if one.finding.severity == "error"}
    kept = []
    for index, finding in ours:
        if index in refused or (failed and finding.rule == "undefined-symbol") or finding.rule == "register-range":
            kept.append(Objection(index, finding))
        elif finding.rule == "offset-range":
            message = f"{finding.message}: clang drops the bits that do not fit"
            kept.append(Objection(index, replace(finding, message=message, severity="warning")))
    covered = {one.position for one in kept}
    return kept + [one for one in theirs if one.position not in covered]


def _findings(program: FlatProgram, objections: list[Objection]) -> list[Diagnostic]:
    ordered = sorted(objections, key=lambda one: one.position)
    return program.findings + fold(replace(one.finding, target=str(program.target)) for one in ordered)
