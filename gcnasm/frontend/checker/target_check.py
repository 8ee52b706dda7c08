"""Goes through a program, and holds each instruction against its target."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

from gcnasm import limits
from gcnasm.diagnostics import Diagnostic
from gcnasm.diagnostics.wording import ERRORS_WITH_SUGGESTIONS
from gcnasm.frontend.causes import Causes, unknown_parameter
from gcnasm.frontend.checker.matching import Mismatch, mismatch
from gcnasm.frontend.expressions import NAMES
from gcnasm.frontend.operands import Arg, arguments
from gcnasm.frontend.statements import FlatProgram, Kind, Statement, StatementFinding
from gcnasm.isa import Isa, features_of, isa_of, split_suffix, syntax, targets_with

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
    isa = isa_of(program.target, 64 if wants_wave64(program) else None)
    around = None
    causes = Causes(program)
    clean_outlines: set[str] = set()
    misses: dict[tuple[Hashable, ...], Mismatch | None] = {}
    explained: dict[Hashable, Diagnostic] = {}  # by line and rule, since a macro or a loop repeats its faults
    found: list[StatementFinding] = []
    for position, statement in enumerate(program.statements):
        if statement.kind is not _INSTRUCTION:
            continue
        outline = _SINGLE_VGPR.sub(" v0", statement.text) if statement.values is None else None
        if outline in clean_outlines:
            continue

        args = arguments(statement)
        shapes = (statement.head, *map(_shape, args))
        if shapes not in misses:
            misses[shapes] = mismatch(statement.head, args, isa)
        miss = misses[shapes]
        undefined = _undefined_symbol(statement, args, program, isa) if "symbolic" in shapes else None
        if miss is None and undefined is None:
            if outline:
                clean_outlines.add(outline)
            continue

        if not program.complete and _is_effect_of_other_error(statement, causes):
            continue
        place = (statement.line.source, statement.line.number, miss.rule if miss else None, undefined)
        if place not in explained:
            may_search = len(explained) < ERRORS_WITH_SUGGESTIONS
            # These are slow to import, and a clean source has no need of them.
            from gcnasm.frontend.checker.explanations import explain
            from gcnasm.frontend.checker.surroundings import Surroundings

            around = around or Surroundings(program, isa)
            finding = unknown_parameter(statement) or explain(statement, undefined, around, may_search=may_search)
            explained[place] = replace(finding, target=str(program.target), variety=finding.variety or statement.head)
        found.append(StatementFinding(position, explained[place]))
        if len(explained) >= limits.ERRORS:
            message = f"there are more than the limit of {limits.ERRORS:,} errors, so the rest is not checked"
            found.append(StatementFinding(position, statement.finding("limit", message)))
            break
    return found


def wants_wave64(program: FlatProgram) -> bool:
    """Whether a program asks for waves of 64 lanes on a target whose waves otherwise have 32."""
    if not features_of(program.target).has_wave32:
        return False
    directives = (statement for statement in program.statements if statement.kind is Kind.DIRECTIVE)
    return any(directive.text.split() == [".amdhsa_wavefront_size32", "0"] for directive in directives)


def _shape(arg: Arg) -> Hashable:
    """All of an argument that can decide whether an instruction fits. Of VGPRs, that is their count and alignment."""
    if arg.kind == "v" and arg.first + arg.dwords <= _VGPRS:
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
