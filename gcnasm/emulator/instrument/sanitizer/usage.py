"""What an instruction does with each of its registers, as a table that ops read at run time.

It is made from the policy on undefined values, gcnasm/analysis/undefined.py.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntFlag, auto
from typing import NamedTuple

import numpy as np

from gcnasm.analysis.undefined import Dependence, Influence, Source, Upper, dependence, tracked_registers
from gcnasm.emulator.backends.cpu.host_memory import Bytes
from gcnasm.emulator.backends.cpu.state import layout
from gcnasm.emulator.instrument.ops import InstrumentContext
from gcnasm.emulator.instrument.sanitizer.queues import queue_of, queues_of
from gcnasm.emulator.instrument.sanitizer.shadow import MOST_QUEUES, SET_WORDS, RegisterSet, every_lane_if
from gcnasm.emulator.ir import U32, U64, Bool, Pointer, Record
from gcnasm.isa import Instruction, Isa
from gcnasm.isa import registers as reg


class Flag(IntFlag):
    """What an instruction does with one register."""

    NONE = 0
    FLOWS = auto()  # a source whose undefined lanes spread to the results
    MUST_BE_DEFINED = auto()  # it is an address, decides a branch, or is written to EXEC
    WRITTEN = auto()
    UPPER = auto()  # not its operand's first dword. Such a source flows only into the results that have this flag too
    WHOLE_VALUE = auto()  # a scalar that is no lane mask: one undefined bit spoils them all
    CROSSES_LANES = auto()  # it is not known which of its lanes are read, so it counts only if none is defined
    GATED_BY_SET = auto()  # it counts only in the lanes where its gate is 1
    GATED_BY_CLEAR = auto()
    LOADED_IN_ORDER = auto()  # by a load that finishes after any earlier one in its queue


class Use(NamedTuple):
    """What an instruction does with one register."""

    register: int
    flags: Flag
    gate: int = 0  # the register of the mask, if the flags say that there is one


_USE = layout(register="u4", flags="u4", gate="u4")
# The head of a table. Its uses follow, the sources first.
_HEAD = layout(registers=("u8", SET_WORDS), use_count="u4", ignores_exec="u4", queue="u4")
_NO_QUEUE = MOST_QUEUES

_FLAG_OF_INFLUENCE = {
    Influence.NONE: Flag.NONE,
    Influence.PICKED: Flag.NONE,
    Influence.POSSIBLE: Flag.FLOWS,
    Influence.COPIED: Flag.FLOWS,
    Influence.COMPUTED: Flag.FLOWS,
    Influence.STORED: Flag.FLOWS,
    Influence.ADDRESS: Flag.MUST_BE_DEFINED,
    Influence.CONDITION: Flag.MUST_BE_DEFINED,
}


def register_set_bytes(registers: int) -> bytes:
    """A set of registers, as a RegisterSet holds it."""
    return registers.to_bytes(8 * SET_WORDS, "little")


def usage_table(inst: Instruction, isa: Isa, *, is_indexed: bool) -> Bytes:
    """`is_indexed` says that m0 may choose its operands, so that the registers that it names tell nothing."""
    policy = dependence(inst, isa)
    uses = uses_of(inst, isa, policy, is_indexed=is_indexed)
    registers = sum({reg.span(use.register) for use in uses})
    queue = queue_of(inst, isa)

    head = np.zeros(1, _HEAD)
    head["registers"] = np.frombuffer(register_set_bytes(registers), "<u8")
    head["use_count"] = len(uses)
    head["ignores_exec"] = policy.ignores_exec
    head["queue"] = _NO_QUEUE if queue is None else queues_of(isa).index(queue)
    rows = np.array([(use.register, int(use.flags), use.gate) for use in uses], _USE)
    return np.frombuffer(head.tobytes() + rows.tobytes(), np.uint8)


def uses_of(inst: Instruction, isa: Isa, policy: Dependence, *, is_indexed: bool) -> list[Use]:
    tracked = tracked_registers(isa)
    if is_indexed:
        return [Use(register, Flag.WRITTEN) for register in reg.members(inst.writes & tracked)]
    # An old value that has no influence needs no use of its own, since the write is checked against loads too.
    sources = [
        source for source in policy.sources if source.influence is not Influence.NONE or source.registers & ~inst.writes
    ]
    if inst.operation.event:
        sources.sort(key=_addresses_first)
    read = [use for source in sources for use in _uses_of_source(source, policy, tracked)]
    return [*read, *_uses_of_results(inst, isa, policy)]


def _addresses_first(source: Source) -> tuple[bool, int]:
    """The order of a memory instruction's sources. It decides which of several faulty ones a finding names."""
    return source.influence is not Influence.ADDRESS, source.registers


def _uses_of_source(source: Source, policy: Dependence, tracked: int) -> Iterator[Use]:
    common = _FLAG_OF_INFLUENCE[source.influence]
    if policy.crosses_lanes:
        common |= Flag.CROSSES_LANES
    if source.gate:
        common |= Flag.GATED_BY_SET if source.gate.opens_when_set else Flag.GATED_BY_CLEAR
    for dword, register in enumerate(reg.members(source.registers & tracked)):
        flags = common
        if register < reg.V0 and not source.is_lane_mask:
            flags |= Flag.WHOLE_VALUE
        if dword and source.influence is not Influence.STORED:  # every dword of stored data reaches memory
            if source.upper is Upper.PICKED:
                flags &= ~Flag.FLOWS
            elif source.upper is not Upper.SPOILS_ALL:
                flags |= Flag.UPPER
        yield Use(register, flags, source.gate.register if source.gate else 0)


def _uses_of_results(inst: Instruction, isa: Isa, policy: Dependence) -> Iterator[Use]:
    queue = queue_of(inst, isa)
    upper_dwords = 0
    for operand in inst.operands:
        if operand.mask & inst.writes:
            upper_dwords |= operand.mask & ~reg.span(operand.code)
    for register in reg.members(inst.writes & (tracked_registers(isa) | isa.exec)):
        flags = Flag.WRITTEN
        if register >= reg.V0 and reg.span(register) & upper_dwords:
            flags |= Flag.UPPER
        if register == reg.SCC or not policy.is_lane_wise:
            flags |= Flag.WHOLE_VALUE
        if reg.span(register) & isa.exec:
            flags |= Flag.MUST_BE_DEFINED
        if queue and queue.is_in_order:
            flags |= Flag.LOADED_IN_ORDER
        yield Use(register, flags)


class UseRecord:
    """A Use, for generated code."""

    def __init__(self, place: Pointer) -> None:
        record = Record(place, _USE)
        self.register: U32 = record["register"]
        self.gate: U32 = record["gate"]
        self._flags: U32 = record["flags"]

    def has(self, flags: Flag) -> Bool:
        """Whether it has any of these."""
        return (self._flags & int(flags)) != 0


class Usage(Record):
    """An instruction's table, for generated code."""

    def __init__(self, context: InstrumentContext, table: Pointer) -> None:
        super().__init__(table, _HEAD)
        self.registers = RegisterSet(self, "registers")  # those of all its uses
        self._context = context

    @contextmanager
    def each_use(self) -> Iterator[UseRecord]:
        with self._context.fn.count(self["use_count"]) as index:
            yield UseRecord(self.base + _HEAD.itemsize + index * _USE.itemsize)

    def active_lanes(self) -> U64:
        return self._context.exec() | every_lane_if(self["ignores_exec"] != 0)

    def counted(self, lanes: U64) -> U64:
        """The lanes that a finding counts. An instruction that ignores EXEC counts as one."""
        result: U64 = (self["ignores_exec"] == 0).select(lanes, 1)
        return result


def halves_of_address(table: Bytes) -> tuple[int, int]:
    """The host address of a table, as two of an op's arguments. Those are a dword each."""
    high, low = divmod(table.ctypes.data, 1 << 32)
    return low, high


def table_at(low: U32, high: U32) -> Pointer:
    """The opposite of `halves_of_address`."""
    return Pointer.at(low.to(U64) | (high.to(U64) << 32))
