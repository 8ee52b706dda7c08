"""Goes through a program, and holds each instruction against its target."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from gcnasm import limits
from gcnasm.cancellation import stop_if_cancelled
from gcnasm.diagnostics import Diagnostic
from gcnasm.diagnostics.wording import ERRORS_WITH_SUGGESTIONS
from gcnasm.frontend.causes import Causes, unknown_parameter
from gcnasm.frontend.checker.matching import Mismatch, mismatch
from gcnasm.frontend.expressions import NAMES
from gcnasm.frontend.operands import Arg, arguments
from gcnasm.frontend.statements import DUAL_SEPARATOR, FlatProgram, Kind, Statement, StatementFinding
from gcnasm.isa import Isa, split_suffix, syntax, targets_with

if TYPE_CHECKING:
    from gcnasm.frontend.checker.surroundings import Surroundings

WRONG_WAVE_SIZE = "wave size"  # the variety of a finding that the other wave size would not have
_INSTRUCTION = Kind.INSTRUCTION  # reading a member of an enum is slow, and this is read for each statement
_VGPRS = 256  # which every target has
_SINGLE_VGPR = re.compile(r" v(?:1?[0-9]?[0-9]|2[0-4][0-9])\b")  # v0 to v249; which one it is makes no difference
# Operands that look like symbols and are not: calls and relocations, interpolation's words, negated flags, and
# references to numbered labels.
_NOT_SYMBOLS = re.compile(r"[(@]|^(p0|p10|p20|attr\d+\.\w|no(glc|slc|dlc|gds|lds|tfe|clamp)|[0-9]+[bf])$")


def check(program: FlatProgram) -> list[StatementFinding]:
    """A finding for each instruction that the target lacks as it is written, or that uses an undefined symbol.

    A large kernel has few instructions that differ in more than their VGPRs, so two caches save most of the work:
    one by the text with its VGPRs blanked, and one by the shapes of the operands.
    """
    checker = _Checker(program)
    found: list[StatementFinding] = []
    starts = [change.position for change in program.wave_sizes] or [0]
    for start, end in pairwise([*starts, len(program.statements)]):
        for position, finding in checker.findings(range(start, end)):
            found.append(StatementFinding(position, finding))
            if len(checker.explained) >= limits.ERRORS:
                message = f"there are more than the limit of {limits.ERRORS:,} errors, so the rest is not checked"
                return [*found, StatementFinding(position, program.statements[position].finding("limit", message))]
    return found


class _Checker:
    """Checks one program, a stretch of one wave size at a time."""

    def __init__(self, program: FlatProgram) -> None:
        self._program = program
        self._causes = Causes(program)
        self._surroundings = cache(self._new_surroundings)
        self._misses: dict[tuple[Hashable, ...], Mismatch | None] = {}
        self.explained: dict[Hashable, Diagnostic] = {}  # by line and rule, since a macro or a loop repeats its faults

    def findings(self, positions: range) -> Iterator[tuple[int, Diagnostic]]:
        isa = self._program.isa_at(positions.start)
        statements = self._program.statements
        clean_outlines: set[str] = set()
        for position in positions:
            statement = statements[position]
            if statement.kind is not _INSTRUCTION:
                continue
            outline = _SINGLE_VGPR.sub(" v0", statement.text) if statement.values is None else None
            if outline in clean_outlines:
                continue
            is_dual = statement.head.startswith(syntax.DUAL_PREFIX) or DUAL_SEPARATOR in statement.text
            finding = self._dual_finding(statement, isa) if is_dual else self._finding(statement, isa)
            if finding:
                yield position, finding
            elif outline and not is_dual and self._program.complete:
                clean_outlines.add(outline)

    def _dual_finding(self, statement: Statement, isa: Isa) -> Diagnostic | None:
        """For a VOPD instruction, in which it counts which VGPRs are named."""
        from gcnasm.frontend.checker.dual import dual_finding

        for part in statement.parts:
            if finding := self._finding(statement, isa, part):
                return finding
        finding = dual_finding(statement, isa)
        return finding and self._remembered((statement.line, finding.rule), statement, finding)

    def _finding(self, statement: Statement, isa: Isa, part: Statement | None = None) -> Diagnostic | None:
        """For an instruction, or for one part of it."""
        program = self._program
        written = part or statement
        args = arguments(written)
        shapes = (isa.wave_size, written.head, *map(_shape, args))
        if shapes not in self._misses:
            self._misses[shapes] = mismatch(written.head, args, isa)
        miss = self._misses[shapes]
        undefined = _undefined_symbol(written, args, program, isa) if "symbolic" in shapes else None
        if miss is None and undefined is None:
            return None
        if not program.complete and _is_effect_of_other_error(written, self._causes):
            return None

        place = (statement.line.source, statement.line.number, miss.rule if miss else None, undefined)
        if place in self.explained:
            return self.explained[place]
        stop_if_cancelled()
        # This is slow to import, and a clean source has no need of it.
        from gcnasm.frontend.checker.explanations import explain

        may_search = len(self.explained) < ERRORS_WITH_SUGGESTIONS
        around = self._surroundings(isa)
        finding = unknown_parameter(written) or explain(written, undefined, around, may_search=may_search)
        if miss and (other := isa.other_wave_size) and not mismatch(written.head, args, other):
            finding = replace(finding, variety=WRONG_WAVE_SIZE)
        return self._remembered(place, statement, finding)

    def _remembered(self, place: Hashable, statement: Statement, finding: Diagnostic) -> Diagnostic:
        complete = replace(finding, target=str(self._program.target), variety=finding.variety or statement.head)
        return self.explained.setdefault(place, complete)

    def _new_surroundings(self, isa: Isa) -> "Surroundings":
        from gcnasm.frontend.checker.surroundings import Surroundings

        return Surroundings(self._program, isa)


def _shape(arg: Arg) -> Hashable:
    """All of an argument that can decide whether an instruction fits. Of VGPRs, that is their count and alignment."""
    if arg.kind == "v" and not arg.half and arg.first + arg.dwords <= _VGPRS:
        if arg.dwords == 1:
            return "one VGPR"
        return ("VGPRs", arg.dwords, arg.first % 2)
    return "symbolic" if arg.kind == "symbolic" else arg


def _is_effect_of_other_error(statement: Statement, causes: Causes) -> bool:
    """Whether a faulty instruction calls a macro that was lost, or has a symbol or a parameter that was."""
    if "\\" in statement.text:
        return causes.may_be_lost("\\")
    if not targets_with(split_suffix(statement.head)[0]):
        return causes.may_be_lost(statement.text.split()[0])
    symbols = (name for arg in arguments(statement) if arg.kind == "symbolic" for name in NAMES.findall(arg.text))
    return any(map(causes.may_be_lost, symbols))


def _undefined_symbol(statement: Statement, args: Sequence[Arg], program: FlatProgram, isa: Isa) -> str | None:
    """The first symbol in some operands that the program never defines."""
    if not program.complete:  # the definition may be in the part that was not expanded
        return None
    forms = isa.table.forms(split_suffix(statement.head)[0])
    if any(syntax.has_own_syntax(form) and not form.has_label for form in forms):  # such as the word `unorm`
        return None
    for arg in args:
        if arg.kind == "symbolic" and not _NOT_SYMBOLS.search(arg.text):
            for name in NAMES.findall(arg.text):
                if name not in program.defined and name != ".":
                    return str(name)
    return None
