"""The 32-bit sums in a kernel's addresses: which pass their carries on, and which should have."""

from collections.abc import Iterator
from typing import NamedTuple

from gcnasm.emulator.instrument.paths import Paths
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Instruction, Role
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import successors

_MOST_FOLLOWED = 200  # instructions after a sum
# By the names of operations' bases.
_TAKING_CARRIES = ("s_addc_u32", "s_subb_u32", "v_addc_co_u32", "v_subb_co_u32")
_SUMS = (
    *("s_add_u32", "s_add_i32", "s_addk_i32", "s_sub_u32", "s_sub_i32"),
    *("s_lshl1_add_u32", "s_lshl2_add_u32", "s_lshl3_add_u32", "s_lshl4_add_u32"),
    *("v_add_u32", "v_add_i32", "v_add_co_u32", "v_sub_u32", "v_sub_i32", "v_sub_co_u32"),
    *("v_add3_u32", "v_lshl_add_u32", "v_mad_u32_u24", "v_mad_i32_i24"),
)


class _Write(NamedTuple):
    """An instruction that gives a register its value."""

    address: int | None  # None for the value at entry
    register: int


def passes_carry_on(lowered: LoweredKernel, inst: Instruction, address: int) -> bool:
    """Whether it makes the low half of a 64-bit sum: an instruction soon after it adds its carry."""
    carry = inst.writes & ~inst.operands[0].mask
    pending = [address + inst.size] if carry else []
    seen: set[int] = set()
    while pending and len(seen) < _MOST_FOLLOWED:
        address = pending.pop()
        later = lowered.instruction(address)
        if later is None or address in seen:
            continue
        seen.add(address)
        if later.reads & carry and later.operation.base in _TAKING_CARRIES:
            return True
        if not later.writes & carry:
            pending += successors(later, address)
    return False


def pointer_register(inst: Instruction) -> int | None:
    """The first of the two registers that hold the pointer of a memory instruction."""
    for field in ("sbase", "srsrc", "saddr", "addr"):
        operand = inst.operand(field)
        if operand and operand.is_register and operand.dwords >= 2:
            return operand.code
    return None


def sum_that_lost_carry(lowered: LoweredKernel, access: int) -> int | None:
    """The address of the nearest sum that moves the low half of an access's pointer, and passes no carry on.

    Offsets are summed in 32 bits too. A pointer's low half is told from those by having been loaded beside its high half.
    """
    inst = lowered.instruction(access)
    low = pointer_register(inst) if inst else None
    if low is None:
        return None
    paths = Paths(lowered, list(lowered.blocks))
    low_halves = {_Write(address, register - 1) for address, register in _history(paths, access, low + 1)}
    for write in _history(paths, access, low):
        if write.address is None:
            continue
        writer = paths.instructions[write.address]
        if writer.operation.base not in _SUMS or passes_carry_on(lowered, writer, write.address):
            continue
        earlier = (
            found for source in _sources(writer, write.register) for found in _history(paths, write.address, source)
        )
        if not low_halves.isdisjoint(earlier):
            return write.address
    return None


def _history(paths: Paths, address: int, register: int) -> Iterator[_Write]:
    """The writes from which a register's value before an instruction may have been computed, nearest first."""
    pending = [(address, register)]
    seen = set(pending)
    for address, register in pending:  # which grows
        if not paths.predecessors[address]:
            yield _Write(None, register)
        for earlier in paths.predecessors[address]:
            inst = paths.instructions[earlier]
            wanted = [register]
            if inst.writes >> register & 1:
                yield _Write(earlier, register)
                wanted = _sources(inst, register)
            new = [(earlier, source) for source in wanted if (earlier, source) not in seen]
            seen.update(new)
            pending += new


def _sources(inst: Instruction, result: int) -> list[int]:
    """The registers from which arithmetic makes one of its results. Of a wide operand, that is the same dword."""
    if inst.operation.memory or not inst.operands or not inst.operands[0].mask & reg.span(result):
        return []
    dword = result - inst.operands[0].code
    operands = (operand for operand in inst.operands if operand.is_register and "r" in operand.slot.access)
    return [
        operand.code + dword
        for operand in operands
        if operand.slot.role is not Role.LANE_MASK and dword < operand.dwords
    ]
