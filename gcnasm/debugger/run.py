"""`DebugRun`: a launch under the debugger."""

import threading
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

from gcnasm import limits
from gcnasm.debugger.conditions import Clause, ConditionReader
from gcnasm.debugger.course import Course, Leg
from gcnasm.debugger.memory import NamedMemory
from gcnasm.debugger.names import Extent
from gcnasm.debugger.places import NEXT_INSTRUCTION, Goal, Places
from gcnasm.debugger.points import Breakpoint, Point, Probe, Watchpoint
from gcnasm.debugger.probes import ProbeTable
from gcnasm.debugger.state import Contents, Reason, Stop, WatchedAccess, WaveState
from gcnasm.debugger.stepper import Event, Hit, StepState
from gcnasm.diagnostics import Diagnostic, LaunchError, UsageError, join
from gcnasm.emulator import Emulator
from gcnasm.emulator.backends.cpu.state import Status
from gcnasm.emulator.backends.cpu.wave_view import WaveView
from gcnasm.emulator.instrument import Selection
from gcnasm.emulator.machine import stops
from gcnasm.emulator.machine.execution import Execution
from gcnasm.isa import registers as reg
from gcnasm.runtime import Kernel
from gcnasm.runtime.arguments import PackedArguments
from gcnasm.runtime.launch import Size3, whole_number

# A scout that is called back leaves its workgroup to be begun again. That gets this long to reach where it may hang.
_SECONDS_TO_CATCH_UP = 0.3


class _Access(NamedTuple):
    """One that is watched, and that a wave is about to make."""

    point: Watchpoint
    lanes: int
    extent: Extent
    before: bytes


class DebugRun:
    """`Kernel.debug` makes one. Nothing runs until `resume` or `step`, and leaving its `with` block abandons the launch.

    Between stops, the arrays hold what the kernel has written so far. While it runs, no other launch may use the device.
    """

    def __init__(
        self,
        device: Emulator,
        kernel: Kernel,
        grid: Size3,
        block: Size3,
        kernarg: bytes,
        *,
        arguments: PackedArguments,
        timeout: float | None,
        resources: ExitStack,
    ) -> None:
        """Once it is set up, it takes over the `resources`, which keep the arguments mapped."""

        def start(instruments: Selection, part: range | None) -> Execution:
            lds = arguments.dynamic_lds
            return device.start(kernel, grid, block, kernarg, instruments=instruments, part=part, dynamic_lds=lds)

        self._course = Course(device, start)
        self._resources = resources.pop_all()
        self._resources.callback(self._course.close)
        self._lowered = self._course.lowered
        self._is_pedantic = device.pedantic
        self._timeout = timeout
        self.isa = self._lowered.isa
        self.waves_per_group = self._course.waves_per_group
        self.places = Places(self._lowered)
        self.memory = NamedMemory(device, kernel, self._course.launch, arguments)
        self.points: dict[int, Point] = {}  # by number
        self.has_faulted = False
        self.findings: list[Diagnostic] = []  # of all the stops so far
        self.current: WaveState | None = None  # the wave that `step` moves
        self._points_made = 0
        self._table: ProbeTable | None = None  # until the points change
        self._is_closed = False
        self._pause_reason: Reason | None = None
        self._timers: list[threading.Timer] = []
        self._watched: _Access | None = None  # by the instruction that is under way

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._resources.close()

    def break_at(self, place: int | str, file: str | None = None, *, condition: str = "") -> Breakpoint:
        """Stops each wave before a line, or a place such as "macros.inc:5", "loop" or "*0x1100"."""
        text = _checked_text(place if isinstance(place, str) else str(whole_number(place, "a line")), "a place")
        sites = self.places.find(text, None if file is None else str(file))
        clauses = {address: self._clauses(condition, address) for address in sites}
        address = min(sites)
        frames = self._lowered.code.source_map.frames(address)
        frame = frames[sites[address]] if frames else None
        file, line = (frame.file, frame.line) if frame else (None, None)
        point = Breakpoint(self._points_made + 1, file, line, condition, sites, clauses)
        self._add(point)
        return point

    def watch(
        self, place: str, size: int | None = None, *, reads: bool = False, writes: bool = True, condition: str = ""
    ) -> Watchpoint:
        """Stops a wave after it has accessed some memory, such as "y", "y[12]", "lds+64" or "lds_tile"."""
        extent = self.memory.find(_checked_text(place, "a place"), self.current)
        if size is not None:
            extent = self.memory.rest_from(extent).part(0, whole_number(size, "size"))
        clauses = self._clauses(condition, self.current.address if self.current else self._lowered.entry)
        point = Watchpoint(self._points_made + 1, extent, bool(reads), bool(writes), condition, clauses)
        self._add(point)
        return point

    def _clauses(self, condition: str, address: int) -> list[Clause]:
        text = _checked_text(condition, "a condition")
        symbols = self._lowered.code.source_map.symbols(address) if text else {}
        return ConditionReader(symbols, self.isa, self._course.launch.grid, self.waves_per_group).read(text)

    def _add(self, point: Point) -> None:
        self.points[point.number] = point
        self._points_made += 1
        self._table = None

    def take_points_of(self, earlier: "DebugRun") -> None:
        """Takes over those of another run of the same launch."""
        self._points_made = earlier._points_made
        self._table = None
        for number, point in earlier.points.items():
            if isinstance(point, Watchpoint):
                point.extent = self.memory.moved_from(point.extent)
            point.hits = 0
            self.points[number] = point

    def delete(self, point: Point | int) -> None:
        number = point if isinstance(point, int) else point.number
        if self.points.pop(number, None) is None:
            raise UsageError(f"there is no breakpoint or watchpoint {number}")
        self._table = None

    def waves(self) -> list[WaveState]:
        """All that have started and not ended."""
        leg = self._course.leg
        views = leg.execution.waves() if leg else []
        views.sort(key=lambda view: (view.group_number, view.index))
        return [self.current if self._is_current(view) and self.current else self._state_of(view) for view in views]

    def select(self, wave: int, group: int | None = None) -> WaveState:
        """Makes another wave the current one. By default it is of the same workgroup."""
        group = self.current.group if group is None and self.current else group
        waves = self.waves()
        chosen = next((state for state in waves if (state.group, state.wave) == (group, wave)), None)
        if chosen is None:
            alive = [str(state.wave) for state in waves if state.group == group]
            others = f"those that are: {join(alive)}" if alive else "none of that workgroup is"
            raise UsageError(f"wave {wave} of workgroup {group} is not running; {others}")
        self.current = chosen
        return chosen

    def resume(self) -> Stop | None:
        """Runs to the next stop. It gives None at the end, and a fault is the last stop before that."""
        return self._go(None)

    def step(self) -> Stop | None:
        """Runs one instruction of the current wave. Others may have to run too, and pass their breakpoints."""
        return self._go(NEXT_INSTRUCTION)

    def next(self) -> Stop | None:
        """As `step`, but over the whole of the current line, with the macros and functions that it calls."""
        current = self.current
        if current is None:
            return self._go(NEXT_INSTRUCTION, level=0)
        return self._go(self.places.past(current.address, current.depth), _level_of(current))

    def finish(self) -> Stop | None:
        """As `next`, but to the end of the macro call that the current line is in."""
        current = self.current
        if current is None or current.frame is None or current.frame.macro is None:
            raise UsageError("the wave is not inside a macro")
        return self._go(self.places.past(current.address, current.depth + 1), _level_of(current) - 1)

    def interrupt(self) -> None:
        """Makes the call that is running, or else the next, return a stop. Any thread or signal handler may call it."""
        self._pause("interrupt")

    def _pause(self, reason: Reason) -> None:
        self._pause_reason = reason
        self._course.call_back()
        if leg := self._course.leg:
            leg.stepper.control["must_pause"] = 1

    def _pause_after(self, seconds: float, reason: Reason) -> None:
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._pause, (reason,))
        timer.daemon = True
        self._timers.append(timer)
        timer.start()

    def _go(self, goal: Goal | None, level: int | None = None) -> Stop | None:
        """With a `level`, a step's stop is shown at a line that has no more macro calls than that around it."""
        if self._is_closed:
            raise LaunchError("this launch cannot go on: its `with` block has ended, or an exception has ended it")
        if self.has_faulted:
            self._course.close()
        leg = self._course.leg
        earlier = self.current
        self.current = None
        if leg is None:
            return None

        self._course.set_out()
        leg.shadows.go_on()
        leg.stepper.control["step_state"] = StepState.NONE if goal is None else StepState.ORPHANED
        if goal and earlier:
            (view,) = (view for view in leg.execution.waves() if _is_same_wave(view, earlier))
            leg.stepper.begin_step(view, goal)
        if self._timeout:
            self._pause_after(self._timeout, "timeout")
        try:
            stop = self._run_to_stop(is_step=goal is not None, level=level)
        except BaseException:  # such as Ctrl-C, which may come while a scout's work is not yet undone
            self.close()
            raise
        finally:
            while self._timers:
                timer = self._timers.pop()
                timer.cancel()
                timer.join()
            self._pause_reason = None
        self.current = stop
        return stop

    def _probes(self) -> list[Probe]:
        return [probe for point in self.points.values() for probe in point.probes()]

    def _run_to_stop(self, *, is_step: bool, level: int | None) -> Stop | None:
        self._table = table = self._table or ProbeTable(self._probes(), self._lowered.code_size)
        while leg := self._course.leg:
            leg.stepper.use(table)
            leg.stepper.control["must_pause"] = 0  # first, since an interrupt may come at any moment
            if self._pause_reason:
                leg.stepper.control["must_pause"] = 1
            while (halt := self._course.run_leg()) is not None:
                if stop := self._stop_for(halt, leg, table, level):
                    return stop
            was_called_back = self._course.next_leg(self._probes(), may_scout=not is_step)
            if was_called_back and self._pause_reason:
                self._pause_after(_SECONDS_TO_CATCH_UP, self._pause_reason)
                self._pause_reason = None
            if is_step and self._course.leg:
                self._course.leg.stepper.control["step_state"] = StepState.ORPHANED
        return None

    def _stop_for(self, halt: stops.Stop, leg: Leg, table: ProbeTable, level: int | None) -> Stop | None:
        """What the user is told when the execution halts. Most halts are the instruments' own business."""
        if halt.reason is not stops.StopReason.INSTRUMENT:
            return self._stop_at_fault(halt, leg)
        assert halt.wave
        view = halt.wave
        address = view.stopped_at
        findings = [found for found in leg.shadows.take_findings() if self._is_pedantic or found.severity != "note"]
        if findings:
            self.findings += findings
            return Stop(**self._fields_of(view, address), reason="finding", findings=tuple(findings))
        hit = leg.stepper.take_hit()
        if hit is None:
            return None
        match hit.event:
            case Event.WATCHED_ACCESS:
                self._note_access(hit, view, table[hit.probe].point)
                return None
            case Event.WATCHED_INSTRUCTION:
                return self._stop_at_watchpoint(view)
            case Event.BREAKPOINT:
                probe = table[hit.probe]
                assert isinstance(probe.point, Breakpoint)
                probe.point.hits += 1
                fields = self._fields_of(view, address, probe.point.sites[address])
                return Stop(
                    **fields, reason="breakpoint", point=probe.point, lanes=tuple(reg.members(hit.lanes & view.exec))
                )
            case Event.STEP:
                return Stop(**self._fields_of(view, address, self._depth_at(address, level)), reason="step")
            case Event.DEBUG_TRAP:
                return Stop(**self._fields_of(view, address), reason="trap")
            case Event.PAUSE:
                return Stop(**self._fields_of(view, address), reason=self._pause_reason or "interrupt")

    def _depth_at(self, address: int, level: int | None) -> int:
        """The frame to show after a step: the innermost, or that which has `level` macro calls around it."""
        if level is None:
            return 0
        return max(len(self._lowered.code.source_map.frames(address)) - 1 - level, 0)

    def _stop_at_fault(self, halt: stops.Stop, leg: Leg) -> Stop:
        self.has_faulted = True
        self.findings += halt.findings
        view = halt.wave or leg.execution.waves()[0]  # in a deadlock, no one wave is to blame
        address = self._lowered.kernel.entry + (halt.findings[0].offset or 0) if halt.wave else view.pc
        fields = self._fields_of(view, address)
        if view.worker.status is Status.BAD_ACCESS and (inst := self._lowered.instruction(address)):
            for register, lanes in leg.stepper.overwritten(view, inst).items():
                fields["contents"].vectors[register - reg.V0] = lanes
        return Stop(**fields, reason="fault", findings=tuple(halt.findings))

    def _note_access(self, hit: Hit, view: WaveView, point: Point) -> None:
        """Before it is made. Of an instruction's accesses, the first that is watched counts."""
        assert isinstance(point, Watchpoint)
        if self._watched is None:
            watched = point.extent
            start = max(hit.address, watched.address)
            end = min(hit.address + hit.size, watched.address + watched.size)
            extent = watched.part(start - watched.address, end - start)
            self._watched = _Access(point, hit.lanes, extent, self.memory.read(extent, view.lds).tobytes())

    def _stop_at_watchpoint(self, view: WaveView) -> Stop:
        assert self._watched
        point, lanes, extent, before = self._watched
        self._watched = None
        point.hits += 1
        access = WatchedAccess(extent, before, self.memory.read(extent, view.lds).tobytes())
        fields = self._fields_of(view, view.stopped_at)
        return Stop(**fields, reason="watchpoint", point=point, lanes=tuple(reg.members(lanes)), access=access)

    def _is_current(self, view: WaveView) -> bool:
        return self.current is not None and _is_same_wave(view, self.current)

    def _state_of(self, view: WaveView) -> WaveState:
        return WaveState(**self._fields_of(view, view.pc, self.places.outermost_start(view.pc)))

    def _fields_of(self, view: WaveView, address: int, depth: int = 0) -> dict[str, Any]:
        assert self._course.leg
        return {
            "group": view.group_number,
            "group_id": view.group,
            "wave": view.index,
            "address": address,
            "is_at_barrier": view.is_at_barrier,
            "depth": depth,
            "contents": Contents.of(view, self._course.leg.shadows.shadow_of(view)),
            "lowered": self._lowered,
        }


def _is_same_wave(view: WaveView, state: WaveState) -> bool:
    return (view.group_number, view.index) == (state.group, state.wave)


def _level_of(state: WaveState) -> int:
    """How many macro calls lie around the line at which a wave is shown."""
    return max(len(state.lowered.code.source_map.frames(state.address)) - 1 - state.depth, 0)


def _checked_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"{what} is a str, and not a {type(text).__name__}")
    if len(text) > limits.DEBUG_COMMAND_BYTES:
        raise UsageError(f"{what} can have at most {limits.DEBUG_COMMAND_BYTES:,} characters")
    return text.strip()
