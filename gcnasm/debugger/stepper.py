"""The instrument that stops a wave: at a breakpoint, after a watched access, at the end of a step, or when asked to."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from gcnasm.debugger.places import Goal
from gcnasm.debugger.probes import CONTROL, RECORD, WATCH_HIT, ProbeTable, at_breakpoint_hit, control_of, watch_op
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.wave_view import Dwords, WaveView
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.accesses import AccessRecord
from gcnasm.emulator.instrument.interface import Instrument, LaunchContext, Session, Site
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.ir import U8, U32, Bool, Pointer, Record
from gcnasm.emulator.ir.ops import NUMBER, VECTOR, Op
from gcnasm.emulator.lowering.control import is_debug_trap
from gcnasm.isa import Flow, Instruction
from gcnasm.isa import registers as reg
from gcnasm.runtime.host_memory import sparse_memory

_MOST_LOADED = RECORD["overwritten"].shape[0]


class Event(IntEnum):
    """What a wave has stopped for."""

    WATCHED_ACCESS = WATCH_HIT  # it is about to make one
    WATCHED_INSTRUCTION = 2  # it has finished the instruction that made it
    BREAKPOINT = 3
    DEBUG_TRAP = 4
    STEP = 5
    PAUSE = 6


class StepState(IntEnum):
    """How far a step has got."""

    NONE = 0
    LEAVING = 1  # its wave has yet to finish the instruction at which it stood
    SEEKING = 2  # the wave stops at its goal
    ORPHANED = 3  # the wave has ended, and the next that runs stops


class Hit(NamedTuple):
    """An event, with the fields of RECORD that go with it."""

    event: Event
    probe: int
    lanes: int
    address: int
    size: int


class Stepper(Instrument):
    """It comes before the sanitizer, so that a wave stops with its shadow as it was before the instruction."""

    RECORD = RECORD

    def before(self, site: Site) -> Iterator[Op]:
        yield site.op(stop_before, is_debug_trap(site.inst))
        if loaded := _overwritten_sources(site.inst):
            yield site.op(keep_registers, loaded.start - reg.V0, len(loaded))

    def at_access(self, site: Site, access: AccessRecord) -> Iterator[Op]:
        yield watch_op(site, access, self.lowered)

    def after(self, site: Site) -> Iterator[Op]:
        yield site.op(stop_after, site.inst.operation.flow is Flow.END)

    def begin(self, context: LaunchContext) -> Session:
        return StepperSession(context)


def _overwritten_sources(inst: Instruction) -> range:
    """The registers that a load fills, if its address is among them. It fills them even as it faults."""
    written = inst.writes & (reg.VGPRS | reg.AGPRS)
    if not (inst.operation.memory and written & inst.reads):
        return range(0)
    first = next(reg.members(written))
    return range(first, first + min(written.bit_count(), _MOST_LOADED))


def _is_stepping(context: InstrumentContext, control: Record) -> Bool:
    """Whether this is the wave that a step is for, if there is a step."""
    is_stepping: Bool = (context.group_number() == control["step_group"]) & (
        context.wave["index"] == control["step_wave"]
    )
    return is_stepping


def _stop(context: InstrumentContext, event: Event, *, again: bool = False) -> None:
    context.record["event"] = event
    context.stop_for_session(again=again)


@instrument_op(RECORD, NUMBER)
def stop_before(context: InstrumentContext, is_trap: U32) -> None:
    """A step follows one wave, and meanwhile the others pass their breakpoints."""
    fn = context.fn
    control = control_of(context)
    step = control["step_state"]
    is_seeking = (step == StepState.SEEKING) & _is_stepping(context, control)
    with fn.when((step == StepState.NONE) | (step == StepState.ORPHANED) | is_seeking):
        with at_breakpoint_hit(context):
            _stop(context, Event.BREAKPOINT)
        with fn.when(is_trap != 0, likely=False):
            _stop(context, Event.DEBUG_TRAP)
    is_at_goal = (control["goal_marks"] + context.address // 4).load(U8).to(U32) == control["goal_mark"]
    with fn.when((is_seeking & is_at_goal) | (step == StepState.ORPHANED), likely=False):
        _stop(context, Event.STEP)
    with fn.when(control["must_pause"] != 0, likely=False):
        _stop(context, Event.PAUSE)


@instrument_op(RECORD, NUMBER)
def stop_after(context: InstrumentContext, ends_wave: U32) -> None:
    fn = context.fn
    with fn.when(context.record["is_watch_pending"] != 0, likely=False):
        context.record["is_watch_pending"] = 0
        _stop(context, Event.WATCHED_INSTRUCTION, again=True)
    control = control_of(context)
    step = control["step_state"]
    with fn.when((step != StepState.NONE) & _is_stepping(context, control), likely=False):
        control["step_state"] = (ends_wave != 0).select(step.like(StepState.ORPHANED), StepState.SEEKING)


@instrument_op(RECORD, VECTOR, NUMBER)
def keep_registers(context: InstrumentContext, first: Pointer, count: U32) -> None:
    with context.fn.count(count) as index:
        lanes = (first + index * state.VECTOR_STRIDE).load(U32, context.lanes)
        (context.record.place("overwritten") + index * (4 * state.WIDEST_WAVE)).store(lanes)


class StepperSession(Session):
    """`control` is the launch's CONTROL record."""

    def __init__(self, context: LaunchContext) -> None:
        self.context = context
        self._control_array = np.zeros(1, CONTROL)
        self.control: Any = self._control_array[0]
        self._marks = sparse_memory(context.lowered.code_size // 4 + 1)
        self._marked: list[int] = []
        self.control["goal_marks"] = self._marks.ctypes.data
        self._table: ProbeTable | None = None
        self._records: dict[Worker, Any] = {}
        self._hit: Hit | None = None

    def attach(self, worker: Worker, record: Any) -> None:
        record["control"] = self._control_array.ctypes.data
        self._records[worker] = record

    def use(self, table: ProbeTable) -> None:
        self._table = table
        table.install(self.control)

    def begin_step(self, wave: WaveView, goal: Goal) -> None:
        self._marks[self._marked] = 0
        self._marked = [address // 4 for address in goal.addresses]
        self._marks[self._marked] = 1
        self.control["goal_mark"] = goal.is_among_them
        self.control["step_group"] = wave.group_number
        self.control["step_wave"] = wave.index
        self.control["step_state"] = StepState.LEAVING
        wave.worker.give_turn_to(wave.index)

    def handle_stop(self, worker: Worker) -> None:
        record = self._records[worker]
        event = Event(record["event"])
        if event is Event.WATCHED_ACCESS:
            record["is_watch_pending"] = 1
        self._hit = Hit(event, *(int(record[name]) for name in Hit._fields[1:]))

    def take_hit(self) -> Hit | None:
        """What the launch has just stopped for, if it was this instrument that stopped it."""
        hit, self._hit = self._hit, None
        return hit

    def overwritten(self, wave: WaveView, inst: Instruction) -> dict[int, Dwords]:
        """What the registers held that an instruction has loaded as it faulted, if it has kept any."""
        kept = self._records[wave.worker]["overwritten"][:, : wave.lowered.isa.wave_size]
        return dict(zip(_overwritten_sources(inst), kept, strict=False))
