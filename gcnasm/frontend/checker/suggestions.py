"""Other ways to write an instruction that a target lacks. gcnasm/isa/suggestions.py proposes, and these are checked."""

from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.frontend.checker.matching import Mismatch, mismatch
from gcnasm.frontend.operands import Arg, arguments, operands_of
from gcnasm.frontend.statements import Statement
from gcnasm.isa import Target, isa_of
from gcnasm.isa.suggestions import is_commutative, older_spelling, replacements


class Suggestion(NamedTuple):
    """What to write in place of an instruction."""

    help: str
    respelling: str | None = None  # a mnemonic that can take the old one's place with no other change


def suggest_replacement(statement: Statement, args: Sequence[Arg], target: Target) -> Suggestion | None:
    """The first replacement all of whose instructions the target has, or else the instruction's older name."""
    operands = [arg.text for arg in operands_of(args)]
    modifiers = [arg.text for arg in args if arg.kind == "modifier"]
    for replacement in replacements(statement.head, operands, modifiers, target):
        if not replacement.lines:
            return Suggestion(replacement.note)
        written = [statement._replace(text=line) for line in replacement.lines]
        if any(mismatch(instruction.head, arguments(instruction), isa_of(target)) for instruction in written):
            continue
        text = "\n".join(replacement.lines)
        if replacement.note:
            text += f"\n({replacement.note})"
        return Suggestion(text, written[0].head if replacement.is_respelling else None)
    if older := older_spelling(statement.head, target):
        return Suggestion(f"{older} {statement.rest}".strip(), older)
    return None


def suggest_exchange(statement: Statement, args: Sequence[Arg], miss: Mismatch, target: Target) -> str | None:
    """The help for a bad second source that would do as the first, which alone can be a literal."""
    if len(args) != 3 or miss.argument != 2 or not is_commutative(statement.head):
        return None
    result, first_source, second_source = args
    exchanged = [result, second_source, first_source]
    if mismatch(statement.head, exchanged, isa_of(target)):
        return None
    return f"put it first: {statement.head} {', '.join(arg.text for arg in exchanged)}"
