"""Addresses that code works out from its own place: s_getpc_b64, and the constants that are then added to its result.

    s_getpc_b64 s[4:5]
    s_add_u32   s4, s4, table@rel32@lo+4
    s_addc_u32  s5, s5, table@rel32@hi+12

A code object is far smaller than 4 GB, so an address is known by its low half, in the first register of its pair.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from gcnasm.codeobject.elf import Relocation
from gcnasm.isa import Instruction, Operation, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed

KnownAddresses = dict[int, frozenset[int]]  # for an SGPR, the addresses of which it is sure to hold one
InstructionAt = Callable[[int], Instruction | None]  # gives None where an address has no instruction
Relocations = Callable[[], Iterable[Relocation]]  # they are read only for a load from a known address

_SIGNS = {"s_add_u32": 1, "s_add_i32": 1, "s_sub_u32": -1, "s_sub_i32": -1}
_LOW_HALF = 0xFFFF_FFFF
_MOST_ADDRESSES = 256  # for one register; past that it counts as unknown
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


def known_after(inst: Instruction, address: int, known: KnownAddresses, relocations: Relocations) -> KnownAddresses:
    """The addresses in SGPRs after an instruction, from those before it."""
    if reads_pc(inst.form.operation):
        return _with_result(inst, known, {address + inst.size})
    if not (known and inst.writes & reg.SCALARS):
        return known
    return _with_result(inst, known, _derived(inst, known, relocations))


def join_known(first: KnownAddresses, second: KnownAddresses) -> KnownAddresses:
    """What is known where two paths meet."""
    united = {register: held | second[register] for register, held in first.items() if register in second}
    return {register: held for register, held in united.items() if len(held) <= _MOST_ADDRESSES}


def additions_to_pc(getpc: Placed, instruction_at: InstructionAt) -> Iterator[Placed]:
    """The instructions that follow an s_getpc_b64 in memory, and add a constant to what comes from it."""
    known = known_after(getpc.inst, getpc.address, {}, _no_relocations)
    for placed in _following(getpc, instruction_at):
        result = _derived(placed.inst, known, _no_relocations)
        if result and placed.inst.operation.name in _SIGNS:
            yield placed
        known = _with_result(placed.inst, known, result)
        if not known:
            return


def possible_offsets(getpc: Placed, instruction_at: InstructionAt) -> Iterator[Placed]:
    """The same, and each other scalar addition or subtraction close by, whose result may be added in later."""
    yield from additions_to_pc(getpc, instruction_at)
    close_by = islice(_following(getpc, instruction_at), _CLOSE)
    yield from (placed for placed in close_by if placed.inst.operation.name in _SIGNS)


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


def _no_relocations() -> list[Relocation]:
    return []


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


def _derived(inst: Instruction, known: KnownAddresses, relocations: Relocations) -> set[int]:
    """The addresses that an instruction's result may be, if it is made from known ones. Otherwise, none."""
    operation = inst.operation
    sources = inst.operands[1:]
    held = [known[source.code] for source in sources if source.code in known]
    if not held:
        return set()
    if operation.unit is Unit.SALU and operation.has(Trait.COPY, Trait.SELECTS):
        keeps_old_value = inst.operands[0].slot.keeps_part
        return set().union(*held) if len(held) == len(sources) and not keeps_old_value else set()
    if operation.name in _SIGNS:
        step = _constant_added(inst)
        return set() if step is None else {(address + step) & _LOW_HALF for address in held[0]}
    if operation.name == "s_load_dwordx2" and inst.operand("offset"):  # from the global offset table
        pointers = {entry.offset: entry.symbol.address + entry.addend for entry in relocations()}
        places = (address + inst.offset for address in held[0])
        return {pointers[place] for place in places if place in pointers}
    return set()


def _constant_added(inst: Instruction) -> int | None:
    """What a scalar addition or subtraction adds to its other source, if that is a constant."""
    sign = _SIGNS[inst.operation.name]
    _, first, second = inst.operands
    if second.constant is not None:
        return sign * second.constant
    return first.constant if sign > 0 else None


def _with_result(inst: Instruction, known: KnownAddresses, result: set[int]) -> KnownAddresses:
    after = {register: held for register, held in known.items() if not inst.writes & reg.span(register)}
    if result:
        after[inst.operands[0].code] = frozenset(result)
    return after
