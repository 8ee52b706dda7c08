"""Holds a VOPD instruction, as it is written, against the limits on its two operations."""

import ctypes

from gcnasm.diagnostics import Diagnostic, join
from gcnasm.frontend.checker.matching import mismatch
from gcnasm.frontend.operands import Arg, arguments
from gcnasm.frontend.statements import DUAL_SEPARATOR, Statement
from gcnasm.isa import Form, Isa, Slot
from gcnasm.isa.constants import may_be_inline
from gcnasm.isa.dual import DualOperand, DualOperation, dual_fault
from gcnasm.isa.syntax import dual_form

_RULE = "dual-issue"


def dual_finding(statement: Statement, isa: Isa) -> Diagnostic | None:
    """What is wrong with the pair, if each operation is right by itself."""
    parts = statement.parts
    if any(mismatch(part.head, arguments(part), isa) for part in parts):
        return None
    if len(parts) == 1:
        if not any(form.is_dual for form in isa.table.forms(statement.head)):
            return None
        hint = f"add the other after `{DUAL_SEPARATOR}`, or write this one without `dual_`"
        return statement.finding(_RULE, f"{statement.head} is one of a pair of operations, and stands alone", hint)

    for place, part in enumerate(parts):
        if dual_form(isa, part.head, place) is None:
            return _misplaced(statement, part, place, isa)
    operations = written_operations(statement, isa)
    if operations is None:
        return None
    x, y = operations
    fault = dual_fault(x, y, isa.features)
    if fault is None:
        return None
    if fault.operand is None:
        return statement.finding(_RULE, fault.message, fault.help)
    at = statement.text.index(DUAL_SEPARATOR)
    for operand in y.operands[: fault.operand + 1]:
        at = statement.text.index(operand.text, at) + len(operand.text)
    length = len(y.operands[fault.operand].text)
    return Diagnostic(_RULE, fault.message, statement.origin(at - length, length), fault.help)


def written_operations(statement: Statement, isa: Isa) -> tuple[DualOperation, DualOperation] | None:
    """X and Y, if a statement is a pair of operations that each have their number of operands."""
    operations = []
    for place, part in enumerate(statement.parts):
        form = dual_form(isa, part.head, place)
        args = arguments(part)
        if form is None or len(args) != len(form.slots):
            return None
        operations.append(DualOperation(form, list(map(_operand, args, form.slots))))
    return (operations[0], operations[1]) if len(operations) == 2 else None


def _misplaced(statement: Statement, part: Statement, place: int, isa: Isa) -> Diagnostic:
    if dual_form(isa, part.head, 1 - place):
        message = f"{part.head} can only be the second operation of a dual instruction"
        return statement.finding(_RULE, message, "exchange the two, if the other can be the first")
    forms: list[Form] = [form for name in sorted(isa.table.mnemonics) for form in isa.table.forms(name)[:1]]
    hint = f"those that can are {join(dict.fromkeys(form.mnemonic for form in forms if form.is_dual))}"
    return statement.finding(_RULE, f"{part.head} cannot be part of a dual instruction", hint, at=part.head)


def _operand(arg: Arg, slot: Slot) -> DualOperand:
    if arg.kind == "v":
        return DualOperand(arg.text, vgpr=arg.first)
    if arg.kind == "s":
        return DualOperand(arg.text, scalar=None if arg.name == "null" else (arg.name, arg.first))
    is_literal = arg.value is not None and (slot.takes == "i" or not may_be_inline(arg.value, slot.type))
    return DualOperand(arg.text, literal=_bits_of(arg.value) if is_literal and arg.value is not None else None)


def _bits_of(value: float) -> bytes:
    """So that 1.5 and 0x3fc00000 are one literal."""
    return bytes(ctypes.c_float(value)) if isinstance(value, float) else (value % (1 << 32)).to_bytes(4, "little")
