"""Addresses that code works out from its own place: s_getpc_b64, and the constants that are then added to its result.

    s_getpc_b64 s[4:5]
    s_add_u32   s4, s4, table@rel32@lo+4
    s_addc_u32  s5, s5, table@rel32@hi+12

A code object is far smaller than 4 GB, so an address is known by its low half, in the first register of its pair.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from gcnasm.isa import Instruction, Operand, Operation, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed

InstructionAt = Callable[[int], Instruction | None]  # gives None where an address has no instruction

_ADDITIONS = ("s_add_u32", "s_add_i32", "s_sub_u32", "s_sub_i32")
_REACH = 24  # instructions after s_getpc_b64, within which its offset is looked for
_CLOSE = 3  # instructions


class Placed(NamedTuple):
    """An instruction and its address."""

    address: int
    inst: Instruction


class PcOffset(NamedTuple):
    """The usual sum, as in the example above. Its literals can be written as a symbol's @rel32@lo and @rel32@hi."""

    base: int  # the address that s_getpc_b64 gives: that of the instruction after it
    target: int  # the address that the sum comes to
    low: int  # the address of the s_add_u32
    high: int | None  # that of the s_addc_u32, if there is one and it has a literal


def reads_pc(operation: Operation) -> bool:
    return operation.name == "s_getpc_b64"


def additions_to_pc(getpc: Placed, instruction_at: InstructionAt) -> Iterator[Placed]:
    """The instructions that follow an s_getpc_b64 in memory, and add a constant to what comes from it."""
    holders = reg.span(getpc.inst.operands[0].code)  # the set of registers that hold the low half of such an address
    for placed in _following(getpc, instruction_at):
        inst = placed.inst
        is_addition = inst.operation.name in _ADDITIONS and _adds_constant_to(inst, holders)
        is_copy = _copies(inst, holders)
        if is_addition:
            yield placed
        holders &= ~inst.writes
        if is_addition or is_copy:
            holders |= reg.span(inst.operands[0].code)
        if not holders:
            return


def possible_offsets(getpc: Placed, instruction_at: InstructionAt) -> Iterator[Placed]:
    """The same, and each other scalar addition or subtraction close by, whose result may be added in later."""
    yield from additions_to_pc(getpc, instruction_at)
    close_by = islice(_following(getpc, instruction_at), _CLOSE)
    yield from (placed for placed in close_by if placed.inst.operation.name in _ADDITIONS)


def offset_from_pc(placed: Placed, instruction_at: InstructionAt) -> PcOffset | None:
    """The usual sum that an instruction begins, if it is an s_getpc_b64 that begins one."""
    if not reads_pc(placed.inst.operation):
        return None
    low_register = placed.inst.operands[0].code
    low = next(additions_to_pc(placed, instruction_at), None)
    if low is None or low.inst.operation.name != "s_add_u32" or not _has_source(low.inst, low_register):
        return None
    literal = _literal(low.inst)
    if literal is None:
        return None
    base = placed.address + placed.inst.size
    high = _carry_into(low_register + 1, low, instruction_at)
    return PcOffset(base, base + signed(literal, 32), low.address, high)


def _carry_into(register: int, low: Placed, instruction_at: InstructionAt) -> int | None:
    """The address of the s_addc_u32 that adds a literal to a register, before anything else changes that."""
    for address, inst in _following(low, instruction_at):
        if inst.operation.name == "s_addc_u32" and _has_source(inst, register):
            return None if _literal(inst) is None else address
        if inst.writes & reg.span(register):
            break
    return None


def _following(start: Placed, instruction_at: InstructionAt) -> Iterator[Placed]:
    address = start.address + start.inst.size
    for _ in range(_REACH):
        inst = instruction_at(address)
        if inst is None:
            return
        yield Placed(address, inst)
        address += inst.size


def _has_source(inst: Instruction, register: int) -> bool:
    return any(operand.code == register for operand in inst.operands[1:])


def _literal(inst: Instruction) -> int | None:
    return next((operand.value for operand in inst.operands if operand.code == reg.LITERAL), None)


def _is_held(operand: Operand, holders: int) -> bool:
    return operand.is_register and bool(holders & reg.span(operand.code))


def _adds_constant_to(inst: Instruction, holders: int) -> bool:
    """Whether an addition or subtraction takes one of these registers and a constant, and keeps the register's sign."""
    _, first, second = inst.operands
    if _is_held(first, holders):
        return second.constant is not None
    return _is_held(second, holders) and first.constant is not None and not inst.operation.has(Trait.MAY_NEGATE)


def _copies(inst: Instruction, holders: int) -> bool:
    """Whether its result is sure to be the value of one of these registers."""
    if inst.operation.unit is not Unit.SALU or not inst.operation.has(Trait.COPY, Trait.SELECTS):
        return False
    result, *sources = inst.operands
    return not result.slot.keeps_part and all(_is_held(source, holders) for source in sources)
