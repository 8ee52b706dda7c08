"""Probes as tables, and the generated code that tests them. So a condition that fails costs no return to Python."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gcnasm.debugger.conditions import Comparison, Operand, Outcome, Source
from gcnasm.debugger.names import LDS_START
from gcnasm.debugger.points import Probe, Watchpoint
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.state import POINTER, layout
from gcnasm.emulator.instrument.accesses import AccessRecord, LdsAccess, ScalarAccess, VectorAccess
from gcnasm.emulator.instrument.interface import Site
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.ir import I64, U32, U64, Bool, Pointer, Record
from gcnasm.emulator.ir.ops import NUMBER, SCALAR, SCALAR_PAIR, VECTOR, Op
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.emulator.semantics.memory import address_at_offset
from gcnasm.isa import Direction
from gcnasm.runtime.host_memory import sparse_memory

_OPERAND = layout(source="u4", shift="u4", number="u8")
_COMPARISON = layout(
    left=_OPERAND, right=_OPERAND, holds_if="u4", bits="u4", is_signed="u4", is_for_each_lane="u4", infinity="u8"
)
# Probes are counted from 1, so that 0 ends a chain of them.
_PROBE = layout(
    next="u4",  # at the same instruction, or of the watchpoints
    first_comparison="u4",
    comparisons="u4",
    directions="u4",  # a watchpoint's: a bit for reads, and one for writes
    start="u8",  # and its addresses
    end="u8",
)
_READS = 1
_WRITES = 2
_DIRECTIONS = {Direction.LOAD: _READS, Direction.STORE: _WRITES, Direction.ATOMIC: _READS | _WRITES}

# What all the workers of a launch share with Python.
CONTROL = layout(
    probe_at=POINTER,  # for each dword of the code, the first probe of the instruction there
    probes=POINTER,
    comparisons=POINTER,
    first_watch="u4",
    # The rest is for stepper.py.
    must_pause="u4",
    step_state="u4",
    step_wave="u4",
    step_group="u8",
    goal_marks=POINTER,  # a byte for each dword of the code
    goal_mark="u4",  # a step ends where that byte is this
)
# The record of each worker, for both of the debugger's instruments.
RECORD = layout(
    control=POINTER,
    event="u4",  # what a wave has stopped for: see stepper.py
    probe="u4",  # which one it has hit
    lanes="u8",  # in which that holds
    address="u8",  # that the first of those lanes has accessed
    size="u4",
    is_watch_pending="u4",  # whether the present instruction has hit a watchpoint
    overwritten=("u4", (4, state.WIDEST_WAVE)),  # the registers that it may load, as they were
)
WATCH_HIT = 1  # as an `event`


class ProbeTable:
    """Some probes, laid out for generated code."""

    def __init__(self, probes: Sequence[Probe], code_size: int) -> None:
        self._probes = probes
        self._probe_at = sparse_memory(code_size + 4 - code_size % 4).view(np.uint32)
        self._first_watch = 0
        comparisons: list[Comparison] = []
        self._rows = np.zeros(len(probes) + 1, _PROBE)
        for number, probe in reversed(list(enumerate(probes, start=1))):  # so that the earliest heads each chain
            self._add(number, probe, len(comparisons))
            comparisons += probe.clause
        self._comparisons = np.array(list(map(_row_of, comparisons)), _COMPARISON)

    def _add(self, number: int, probe: Probe, first_comparison: int) -> None:
        row = self._rows[number]
        row["first_comparison"] = first_comparison
        row["comparisons"] = len(probe.clause)
        if probe.address is not None:
            row["next"] = self._probe_at[probe.address // 4]
            self._probe_at[probe.address // 4] = number
            return
        watch = probe.point
        assert isinstance(watch, Watchpoint)
        row["next"] = self._first_watch
        self._first_watch = number
        row["directions"] = _READS * watch.reads | _WRITES * watch.writes
        row["start"] = watch.extent.address
        row["end"] = watch.extent.address + watch.extent.size

    def __getitem__(self, number: int) -> Probe:
        return self._probes[number - 1]

    def install(self, control: Any) -> None:
        """Points a CONTROL record at the table, which must then be kept."""
        control["probe_at"] = self._probe_at.ctypes.data
        control["probes"] = self._rows.ctypes.data
        control["comparisons"] = self._comparisons.ctypes.data
        control["first_watch"] = self._first_watch


def _row_of(comparison: Comparison) -> tuple[object, ...]:
    left, right, holds_if, bits, is_signed, infinity = comparison
    is_for_each_lane = left.is_for_each_lane or right.is_for_each_lane
    return _fields_of(left), _fields_of(right), holds_if, bits, is_signed, is_for_each_lane, infinity


def _fields_of(operand: Operand) -> tuple[int, int, int]:
    return operand.source, operand.shift, operand.number


def control_of(context: InstrumentContext) -> Record:
    return Record(context.record.fixed("control"), CONTROL)


@contextmanager
def _each_probe(context: InstrumentContext, first: U32) -> Iterator[tuple[U32, Record]]:
    """Loops over a chain, with each probe's number and row."""
    fn = context.fn
    with fn.when(first != 0, likely=False):
        cursor = fn.variable(first)
        with fn.forever() as loop:
            number = cursor.get()
            probe = Record(control_of(context)["probes"] + number * _PROBE.itemsize, _PROBE)
            yield number, probe
            cursor.set(probe["next"])
            loop.end_with(cursor.get() != 0)


@contextmanager
def at_breakpoint_hit(context: InstrumentContext) -> Iterator[None]:
    """What is written within runs if a probe at the op's instruction holds, and must stop the wave."""
    first = (control_of(context)["probe_at"] + context.address).load(U32)
    with _each_probe(context, first) as (number, probe):
        lanes = _lanes_in_which(context, probe, context.fn.constant(U64, context.all_lanes))
        with context.fn.when(lanes != 0):
            context.record["probe"] = number
            context.record["lanes"] = lanes
            yield


def _lanes_in_which(context: InstrumentContext, probe: Record, candidates: U64) -> U64:
    """Those of some lanes in which all of a probe's comparisons hold."""
    fn = context.fn
    lanes = fn.variable(candidates)
    with fn.count(probe["comparisons"]) as index, fn.when(lanes.get() != 0):
        offset = (probe["first_comparison"] + index) * _COMPARISON.itemsize
        comparison = Record(control_of(context)["comparisons"] + offset, _COMPARISON)
        for is_for_each_lane in fn.either(comparison["is_for_each_lane"] != 0):
            if is_for_each_lane:
                lanes.set(lanes.get() & context.exec() & _holds(context, comparison, context.lanes).pack())
            else:
                lanes.set(_holds(context, comparison, lanes=0).select(lanes.get(), 0))
    return lanes.get()


def _holds(context: InstrumentContext, comparison: Record, lanes: int) -> Bool:
    """For each of so many lanes, or with 0 for the wave as a whole."""
    left, left_is_nan = _ordered(comparison, _value(context, Record(comparison.place("left"), _OPERAND), lanes))
    right, right_is_nan = _ordered(comparison, _value(context, Record(comparison.place("right"), _OPERAND), lanes))
    accepted = comparison["holds_if"]
    is_unordered = left_is_nan | right_is_nan
    holds = (left < right) & ((accepted & Outcome.LESS.value) != 0)
    holds |= (left == right) & ((accepted & Outcome.EQUAL.value) != 0)
    holds |= (left > right) & ((accepted & Outcome.GREATER.value) != 0)
    return (holds & ~is_unordered) | (is_unordered & ((accepted & Outcome.UNORDERED.value) != 0))


def _ordered(comparison: Record, value: U64) -> tuple[I64, Bool]:
    """A signed integer that sorts as the value does, and whether the value is a NaN.

    Floats are compared by their bits, since the host's unit may be set to flush denormals.
    """
    unused_bits = (64 - comparison["bits"]).to(U64)
    top_aligned = value << unused_bits
    magnitude = (top_aligned & ((1 << 63) - 1)).view(I64)
    signed = top_aligned.view(I64)
    is_float = comparison["infinity"] != 0
    as_float = (signed < 0).select(-magnitude, magnitude)
    as_integer = (comparison["is_signed"] != 0).select(signed, (top_aligned ^ (1 << 63)).view(I64))
    is_nan = (magnitude > (comparison["infinity"] << unused_bits).view(I64)) & is_float
    return is_float.select(as_float, as_integer), is_nan


def _value(context: InstrumentContext, operand: Record, lanes: int) -> U64:
    """One side of a comparison. The bits above its own are anything."""
    fn = context.fn
    number = operand["number"]
    source = operand["source"]
    axis = number.min(2)
    of_wave = {
        Source.GROUP: context.group_number(),
        Source.GROUP_ID: (context.worker().place("group_id") + 4 * axis).load(U32).to(U64),
        Source.WAVE: context.wave["index"].to(U64),
    }
    uniform = number
    for kind, value in of_wave.items():
        uniform = (source == kind).select(value, uniform)

    def from_registers() -> list[U64]:
        register = number.to(U32)
        if lanes:
            pair = context.lanes_of(register).to(U64) | (context.lanes_of(register + 1).to(U64) << 32)
        else:
            pair = (context.scalar(0) + 4 * register).load(U64)
        return [pair >> operand["shift"].to(U64)]

    def otherwise() -> list[U64]:
        if not lanes:
            return [uniform]
        return [(source == Source.LANE).select(fn.constants(U64, range(lanes)), uniform.splat(lanes))]

    (found,) = fn.choose(source == Source.REGISTER, from_registers, otherwise)
    return found


def watch_op(site: Site, access: AccessRecord, lowered: LoweredKernel) -> Op:
    """The op that stops a wave before an access, if that hits a watchpoint."""
    direction = _DIRECTIONS[access.direction]
    match access:
        case LdsAccess():
            return site.op(watch_lds, access.address, access.offset, access.size, direction)
        case VectorAccess():
            stride = lowered.constant(4) if access.dword_stride is None else access.dword_stride
            return site.op(watch_vector, access.address, access.moved, stride, access.size, direction)
        case _:
            assert isinstance(access, ScalarAccess)
            return site.op(watch_scalar, access.address, access.offset, access.size, direction)


@instrument_op(RECORD, VECTOR, NUMBER, NUMBER, NUMBER)
def watch_lds(context: InstrumentContext, addresses: Pointer, offset: U32, size: U32, direction: U32) -> None:
    with _each_probe(context, control_of(context)["first_watch"]) as (number, probe):
        starts = (addresses.load(U32, context.lanes) + offset).to(U64) + LDS_START
        _stop_if_touched(context, number, probe, starts, size.splat(context.lanes), context.exec(), direction)


@instrument_op(RECORD, VECTOR, VECTOR, SCALAR, NUMBER, NUMBER)
def watch_vector(
    context: InstrumentContext, addresses: Pointer, moved: Pointer, stride_at: Pointer, size: U32, direction: U32
) -> None:
    """In a swizzled buffer a lane's dwords lie apart, and each is a piece of its own."""
    with _each_probe(context, control_of(context)["first_watch"]) as (number, probe):
        low = addresses.load(U32, context.lanes).to(U64)
        high = (addresses + state.VECTOR_STRIDE).load(U32, context.lanes).to(U64)
        stride = stride_at.load(U32)
        piece = (stride == 4).select(size, 4)
        with context.fn.count(size, piece) as done:
            starts = (low | (high << 32)) + (done // 4 * stride).to(U64)
            sizes = moved.load(U32, context.lanes).call("usub.sat", done.splat(context.lanes)).min(piece)
            _stop_if_touched(context, number, probe, starts, sizes, context.exec(), direction)


@instrument_op(RECORD, SCALAR_PAIR, NUMBER, NUMBER, NUMBER)
def watch_scalar(context: InstrumentContext, base_at: Pointer, offset: U32, size: U32, direction: U32) -> None:
    with _each_probe(context, control_of(context)["first_watch"]) as (number, probe):
        start = address_at_offset(base_at.load(U64), offset).splat(context.lanes)
        every_lane = context.fn.constant(U64, context.all_lanes)
        _stop_if_touched(context, number, probe, start, size.splat(context.lanes), every_lane, direction)


def _stop_if_touched(
    context: InstrumentContext, number: U32, probe: Record, starts: U64, sizes: U32, active: U64, direction: U32
) -> None:
    fn = context.fn
    touches = (starts < probe["end"]) & (starts + sizes.to(U64) > probe["start"]) & (sizes != 0)
    touching = touches.pack() & active
    with fn.when((touching != 0) & ((probe["directions"] & direction) != 0), likely=False):
        lanes = _lanes_in_which(context, probe, touching)
        with fn.when(lanes != 0):
            first_lane = lanes.trailing_zeros()
            context.record["event"] = WATCH_HIT
            context.record["probe"] = number
            context.record["lanes"] = lanes
            context.record["address"] = starts.lane(first_lane)
            context.record["size"] = sizes.lane(first_lane)
            context.stop_for_session()
