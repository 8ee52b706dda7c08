"""What an instruction does with each of its registers, as a table that ops read at run time.

It is made from the policy on undefined values, gcnasm/analysis/undefined.py.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntFlag, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gcnasm.analysis.routing import Routing, routing
from gcnasm.analysis.source_bits import Control
from gcnasm.analysis.undefined import Dependence, Influence, Source, Upper, dependence, tracked_registers
from gcnasm.emulator.backends.cpu.state import layout
from gcnasm.emulator.instrument.ops import InstrumentContext
from gcnasm.emulator.instrument.sanitizer.queues import Queue, queue_of, queues_of
from gcnasm.emulator.instrument.sanitizer.shadow import MOST_QUEUES, SET_WORDS, RegisterSet, every_lane_if
from gcnasm.emulator.ir import U8, U32, U64, Bool, Pointer, Record
from gcnasm.isa import Instruction, Isa, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.runtime.host_memory import Bytes

_ALL_LANES = (1 << 64) - 1
_LANES_OF_DWORD = (1 << 32) - 1
_WHOLE_RESULT = 0xFF  # as an entry of `shows_in`
_UPPER_DWORDS = 0xF0


class Flag(IntFlag):
    """What an instruction does with one register."""

    NONE = 0
    MUST_BE_DEFINED = auto()  # it is an address, decides a branch, or is written to EXEC
    STORED = auto()
    KEPT = auto()  # it is the old value of a result, which is not to blame for the bytes that stay undefined
    WRITTEN = auto()
    UPPER = auto()  # a result that is not its operand's first dword
    SUMMARY = auto()  # a result, such as SCC or a carry, in which every byte of the main one shows
    UNAFFECTED = auto()  # a result in which no source shows
    CONTROLLED = auto()  # it counts only in the lanes that pass its control
    WHOLE_VALUE = auto()  # a scalar that is no lane mask: one undefined bit spoils them all
    CROSSES_LANES = auto()  # it is not known which of its lanes are read, so it counts only if none is defined
    WITH_NEXT_BYTE = auto()  # a byte counts only if the one above it is undefined too
    GATED_BY_SET = auto()  # it counts only in the lanes where its gate is 1
    GATED_BY_CLEAR = auto()
    LOADED_IN_ORDER = auto()  # by a load that finishes after any earlier one in its queue


class Use(NamedTuple):
    """What an instruction does with one register."""

    register: int
    flags: Flag
    # For each of a source's bytes, a bit for each byte of the result's first and upper dwords that it shows in. Of
    # stored data or an address, it says which bytes count.
    shows_in: tuple[int, ...] = (0, 0, 0, 0)
    lanes: int = _ALL_LANES  # those that a part of a lane mask has bits for
    gate: int = 0  # the register of the mask, if the flags say that there is one
    control: Control = Control(0, 0, 0, is_equal=True)


# A Control, without the last field, which is for lint.
_CONTROL = layout(register="u4", mask="u4", value="u4", is_equal="u4", trusts_garbage="u4")
_USE = layout(register="u4", flags="u4", shows_in=("u1", 4), lanes="u8", gate="u4", control=_CONTROL)
# The head of a table. Its uses follow, the sources first.
_HEAD = layout(registers=("u8", SET_WORDS), use_count="u8", ignores_exec="u4", queue="u4")
_NO_QUEUE = MOST_QUEUES

_FLAG_OF_INFLUENCE = {
    Influence.KEPT: Flag.KEPT,
    Influence.STORED: Flag.STORED,
    Influence.ADDRESS: Flag.MUST_BE_DEFINED,
    Influence.CONDITION: Flag.MUST_BE_DEFINED,
}


class RegisterUses(NamedTuple):
    """What one instruction, or one of a VOPD pair, does with its registers."""

    uses: list[Use]
    policy: Dependence
    queue: Queue | None  # that it joins
    table: Bytes  # all that, as ops read it


def register_set_bytes(registers: int) -> bytes:
    """A set of registers, as a RegisterSet holds it."""
    return registers.to_bytes(8 * SET_WORDS, "little")


@lru_cache(1 << 15)  # variants of a kernel, and its trial, have most instructions in common
def register_uses(inst: Instruction, isa: Isa, *, is_indexed: bool) -> RegisterUses:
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
    rows = np.array([(*use[:-1], use.control[:-1]) for use in uses], _USE)
    return RegisterUses(uses, policy, queue, np.frombuffer(head.tobytes() + rows.tobytes(), np.uint8))


def uses_of(inst: Instruction, isa: Isa, policy: Dependence, *, is_indexed: bool) -> list[Use]:
    tracked = tracked_registers(isa)
    if is_indexed:
        return [Use(register, Flag.WRITTEN) for register in reg.members(inst.writes & tracked)]
    sources = list(policy.sources)
    if inst.operation.event:
        sources.sort(key=_addresses_first)
    routes = routing(inst, isa)
    read = []
    for source in sources:
        flags = _flags_of_source(source, policy)
        if source.influence is Influence.KEPT and _lands_in_order(inst, isa):
            flags |= Flag.LOADED_IN_ORDER
        for dword, register in enumerate(reg.members(source.registers & tracked)):
            use = Use(register, flags, gate=source.gate.register if source.gate else 0)
            if source.is_lane_mask:
                is_upper = register % isa.mask_dwords
                use = use._replace(lanes=_LANES_OF_DWORD << (32 * is_upper))
            elif register < reg.V0:
                use = use._replace(flags=flags | Flag.WHOLE_VALUE)
            read += _ways_of_showing(inst, source, dword, use, routes)
    return [*read, *_uses_of_results(inst, isa, policy)]


def _lands_in_order(inst: Instruction, isa: Isa) -> bool:
    """Whether a load writes its registers after any earlier one in its queue has."""
    queue = queue_of(inst, isa)
    may_overtake = inst.operation.unit is Unit.VMEM and not isa.features.loads_write_in_order
    return queue is not None and queue.is_in_order and not may_overtake


def _addresses_first(source: Source) -> tuple[bool, int]:
    """The order of a memory instruction's sources. It decides which of several faulty ones a finding names."""
    return source.influence is not Influence.ADDRESS, source.registers


def _flags_of_source(source: Source, policy: Dependence) -> Flag:
    flags = _FLAG_OF_INFLUENCE.get(source.influence, Flag.NONE)
    if policy.crosses_lanes:
        flags |= Flag.CROSSES_LANES
    if source.gate:
        flags |= Flag.GATED_BY_SET if source.gate.opens_when_set else Flag.GATED_BY_CLEAR
    return flags


def _ways_of_showing(inst: Instruction, source: Source, dword: int, use: Use, routes: Routing | None) -> list[Use]:
    """The uses of one register of a source. There is at least one, since any is checked against loads too."""
    if source.influence in (Influence.NONE, Influence.PICKED):
        return [use]
    if source.influence is Influence.STORED:
        return [use._replace(shows_in=tuple((source.bits >> (8 * byte)) & _WHOLE_RESULT for byte in range(4)))]
    is_routed = not source.is_lane_mask or inst.form.is_mask_logic
    if routes and is_routed and use.register != reg.SCC and not use.flags & Flag.MUST_BE_DEFINED:
        ways = []
        for number, (register, control) in enumerate(routes.inputs):
            if register != use.register:
                continue
            way = use._replace(flags=use.flags | Flag.CONTROLLED, control=control) if control else use
            ways += _routed(way, routes, number)
        return [way for way in ways if any(way.shows_in)] or [use]
    if source.influence is Influence.KEPT:
        return [use]
    spares_first = dword and source.upper is not Upper.SPOILS_ALL and not source.is_lane_mask
    has_upper = bool(inst.operands) and inst.operands[0].dwords > 1
    return [use._replace(shows_in=(_UPPER_DWORDS if spares_first and has_upper else _WHOLE_RESULT,) * 4)]


def _routed(use: Use, routes: Routing, number: int) -> list[Use]:
    """The uses of one input. A byte that straddles two is undefined only if both are, as a mask may yet drop either part."""
    straddling = tuple(routes.bytes_straddling(number, byte) for byte in range(4))
    whole = tuple(routes.bytes_reached(number, byte) & ~sum(straddling) for byte in range(4))
    return [use._replace(shows_in=whole), use._replace(flags=use.flags | Flag.WITH_NEXT_BYTE, shows_in=straddling)]


def _uses_of_results(inst: Instruction, isa: Isa, policy: Dependence) -> Iterator[Use]:
    operation = inst.operation
    main = inst.operands[0].mask & inst.writes if inst.operands and not operation.has(Trait.COMPARE) else 0
    for register in reg.members(inst.writes & (tracked_registers(isa) | isa.exec)):
        flags = Flag.WRITTEN
        if not reg.span(register) & main:
            flags |= Flag.SUMMARY
        elif operation.has(Trait.SAVES_EXEC):
            flags |= Flag.UNAFFECTED
        elif register != inst.operands[0].code:
            flags |= Flag.UPPER
        if register == reg.SCC or not policy.is_lane_wise:
            flags |= Flag.WHOLE_VALUE
        if reg.span(register) & isa.exec:
            flags |= Flag.MUST_BE_DEFINED
        if _lands_in_order(inst, isa):
            flags |= Flag.LOADED_IN_ORDER
        yield Use(register, flags)


class UseRecord:
    """A Use, for generated code."""

    def __init__(self, place: Pointer) -> None:
        record = Record(place, _USE)
        self.register: U32 = record["register"]
        self.gate: U32 = record["gate"]
        self.lanes: U64 = record["lanes"]
        self.shows_in = record.place("shows_in").load(U8, 4)
        self.control = Record(record.place("control"), _CONTROL)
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
        with self._context.fn.count(self["use_count"].to(U32)) as index:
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
