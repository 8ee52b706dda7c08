"""Finds the loops in which a wave waits for another: those that read the same memory until its value changes.

A wave gives way at the end of each round of such a loop. Only speed depends on this: a wave in any other loop gives
way too, when its turn is over.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gcnasm.emulator.lowering.survey import Code
from gcnasm.isa import Direction, Instruction, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import is_computed_jump, transfers_control

_LONGEST = 100  # instructions in a polling loop
_LONGEST_INSTRUCTION = 12  # bytes
_EXEC = reg.span(reg.EXEC, 2)  # for a wave of any size
_VECTOR_REGISTERS = reg.VGPRS | reg.AGPRS
_ADDRESS_FIELDS = ("addr", "saddr", "srsrc", "soffset", "sbase", "sindex")
ALL_REGISTERS = reg.span(0, reg.END)


class Poll(NamedTuple):
    """A polling loop, from its first instruction to the branch back there."""

    start: int
    branch: int
    reads_global_memory: bool  # so it may be waiting for another workgroup
    deciding: int  # the registers that decide what it does. A count of its rounds is usually not among them


def find_polls(code: Code) -> Iterator[Poll]:
    """The polling loops in some code. Each is the run of instructions that a backward branch closes."""
    for address, inst in code.items():
        start = inst.branch_target(address) if inst else None
        if start is None or not 0 <= address - start <= _LONGEST * _LONGEST_INSTRUCTION:
            continue
        body = _loop_body(code, start, address)
        if not (body and _repeats_its_accesses(body) and _ends_by_what_it_loads(body)):
            continue
        global_loads = [step for step in body if _loads(step) and step.operation.unit is not Unit.LDS]
        if not global_loads or _expects_fresh_values(body, global_loads):
            yield Poll(start, address, bool(global_loads), _deciding_registers(body))


def _loop_body(code: Code, start: int, last: int) -> list[Instruction] | None:
    """The instructions from one address to another, or None if they are too many, load nothing, or call a function."""
    body: list[Instruction] = []
    address = start
    while address <= last:
        inst = code.get(address)
        if inst is None or is_computed_jump(inst) or len(body) == _LONGEST:
            return None
        body.append(inst)
        address += inst.size
    return body if any(map(_loads, body)) else None


def _loads(inst: Instruction) -> bool:
    """Whether it brings a value from memory into a register."""
    return _accesses_memory(inst) and bool(inst.writes)


def _is_atomic(inst: Instruction) -> bool:
    access = inst.operation.memory
    return access is not None and access.direction is Direction.ATOMIC


def _accesses_memory(inst: Instruction) -> bool:
    return inst.operation.memory is not None


def _expects_fresh_values(body: Sequence[Instruction], loads: Sequence[Instruction]) -> bool:
    """Whether a loop gets past the caches, or sleeps. A plain load is more likely a bound that a compiler could not hoist."""
    if any(_is_atomic(inst) or inst.passes_nearest_cache or inst.field("slc") for inst in loads):
        return True
    return any(inst.operation.name == "s_sleep" or inst.operation.has(Trait.INVALIDATES_CACHE) for inst in body)


def _repeats_its_accesses(body: Sequence[Instruction]) -> bool:
    """Whether no address, and no atomic's data, depends on an earlier round or on memory."""
    written = 0
    read_first = 0
    for inst in body:
        read_first |= inst.reads & ~written
        written |= inst.writes
    varying = read_first & written & ~_EXEC  # what one round hands to the next
    for inst in body:
        if _accesses_memory(inst):
            must_repeat = inst.reads if _is_atomic(inst) else inst.mask(*_ADDRESS_FIELDS)
            if varying & must_repeat:
                return False
        varying = _marked_after(inst, varying) & ~_EXEC
    return True


def _ends_by_what_it_loads(body: Sequence[Instruction]) -> bool:
    """Whether some branch in a loop depends on a value that the loop loads."""
    loaded = 0
    for inst in [*body, *body]:  # the test may come before the load
        if transfers_control(inst) and (inst.reads & loaded):
            return True
        loaded = _marked_after(inst, loaded)
    return False


def _marked_after(inst: Instruction, marked: int) -> int:
    """The marked registers after an instruction: what it loads, or computes from marked ones, is marked too."""
    if _loads(inst) or (inst.reads & marked):
        return marked | inst.writes
    return marked & ~inst.writes


def _deciding_registers(body: Sequence[Instruction]) -> int:
    """The registers on which a loop's branches and accesses depend, found by going backwards until no more turn up."""
    if any(inst.operation.has(Trait.READS_CLOCK) for inst in body):
        return ALL_REGISTERS
    deciding = needed = _EXEC
    while True:
        before = deciding
        for inst in reversed(body):
            if transfers_control(inst) or _accesses_memory(inst) or (inst.writes & needed):
                overwritten = inst.writes & ~_VECTOR_REGISTERS  # those keep their old values in lanes that are off
                needed = (needed & ~overwritten) | inst.reads | _EXEC
            deciding |= needed
        if deciding == before:
            return deciding
