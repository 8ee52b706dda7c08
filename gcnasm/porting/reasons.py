"""The words for why an instruction must change, and why it cannot."""

from collections.abc import Sequence, Set
from typing import get_args

from gcnasm.frontend import Statement
from gcnasm.frontend.checker.matching import mismatch
from gcnasm.frontend.operands import arguments
from gcnasm.frontend.rewriting import Rewriter, Spare, Step
from gcnasm.frontend.rewriting.room import ENOUGH_ALIGNMENT, Register, Value
from gcnasm.isa import Isa, split_suffix
from gcnasm.isa.suggestions import Difference, Replacement, advice_on_modifier
from gcnasm.porting.subject import Subject

NEEDS_ALIGNMENT = "drops the low bits of an address in LDS, and this one is not known to be aligned"
_FIRST_IMAGINED = 64  # any register will do to find out whether registers were what was lacking


def what_is_wrong(statement: Statement, differences: Sequence[Replacement], isa: Isa) -> str:
    name = isa.target.name
    args = arguments(statement)
    miss = mismatch(statement.head, args, isa)
    if miss is None and any(row.if_unaligned for row in differences):
        return f"{name} {NEEDS_ALIGNMENT}"
    if miss is None:
        return (
            f"{statement.head} does something else on {name}" if differences else f"{name} lacks this {statement.head}"
        )
    if miss.rule == "unsupported-instruction":
        return " ".join(filter(None, [name, "lacks", statement.head, miss.detail]))
    if miss.rule == "unsupported-modifier" and miss.argument is not None:
        return f"{statement.head} has no {args[miss.argument].name} on {name}"
    return miss.detail


def refusal_of(statement: Statement, differences: Sequence[Replacement], subject: Subject) -> tuple[str, str | None]:
    """The message and the help for an instruction that has no rewrite."""
    isa = subject.isa
    wrong = what_is_wrong(statement, differences, isa)
    step = Step.of_statement(statement)
    with_every_register = Rewriter(isa, subject.source_isa, _RoomWithNoEnd(), get_args(Difference))
    if row := next((row for row in differences if not (row.write or row.differs or row.is_replaced)), None):
        return wrong, row.note
    row = next((row for row in differences if row.write), None)
    rewrite = (
        with_every_register.by_row(step, [row])
        if row
        else with_every_register.rewrite(step, is_wrong=bool(differences))
    )
    if rewrite and any("aperture" in field for row in rewrite.rows for field in row.fields):
        hint = "it needs an SGPR that no instruction uses, in a kernel with a descriptor of its own"
        return f"{wrong}, and there is no place to keep the base of an aperture", hint
    if rewrite and all(row.differs != "in value" for row in rewrite.rows):
        hint = "free some. A function that no kernel here calls can use only those that it overwrites anyway"
        return f"{wrong}, and the registers that its rewrite needs are not free here", hint

    args = arguments(statement)
    miss = mismatch(statement.head, args, isa)
    if miss and miss.rule == "unsupported-modifier" and miss.argument is not None:
        advice = advice_on_modifier(args[miss.argument].name, split_suffix(statement.head)[0], isa.target)
        return f"{wrong}, and there is no rewrite for it", advice.note if advice else None
    words = with_every_register.advice(step)
    return f"{wrong}, and there is no rewrite for it", words.remarks[0] if words else miss and miss.help


class _RoomWithNoEnd:
    """A `Room` in which every register is free."""

    def spare(self, letter: str, dwords: int, busy: Set[Register]) -> Spare | None:
        return Spare(letter, _FIRST_IMAGINED + 4 * len(busy) % 32, dwords)

    def use_of_vcc(self) -> str | None:
        return None

    def is_needed(self, value: Value) -> bool:
        return True

    def lds_alignment(self) -> int:
        return ENOUGH_ALIGNMENT

    def aperture(self, space: str) -> str | None:
        return "s0"
