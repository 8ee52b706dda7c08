"""Takes a launch through its grid, in legs that can stop, and with a scout wherever nothing would.

A leg is an execution of some workgroups with the stepper and the sanitizer. Legs are short, so that there is soon a point
between workgroups from which the scout can take over. That is worth its copy of the buffers once the legs have gone on
for about as long as the copy takes.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gcnasm import limits
from gcnasm.debugger.conditions import groups_of
from gcnasm.debugger.points import Probe
from gcnasm.debugger.probes import ProbeTable
from gcnasm.debugger.scout import Checkpoint, ScoutSession, scout_for
from gcnasm.debugger.shadows import Checking, Shadowing, ShadowSession
from gcnasm.debugger.stepper import Stepper, StepperSession
from gcnasm.emulator import Emulator
from gcnasm.emulator.instrument import Selection
from gcnasm.emulator.machine.execution import Execution
from gcnasm.emulator.machine.stops import Stop

_LEG_SECONDS = 0.004
_GROWTH = 16  # the most by which a leg, or a scout's piece, has more workgroups than the last
_COPIED_A_SECOND = 20e9  # bytes; a high guess, since waiting costs more than copying too soon
_LEAST_SAVING = 0.05  # seconds that the rest of the grid must take in legs, for the scout to be worth lowering
_PIECE_SECONDS = 0.25  # of scouting, between checkpoints: it is what a hit makes it run again
_PIECES_FOR_A_COPY = 10  # a piece takes at least so many times as long as its checkpoint
_SCOUTS_LEAD = 50  # a first guess at how many times faster it is


class Leg(NamedTuple):
    execution: Execution
    groups: range
    stepper: StepperSession
    shadows: ShadowSession


class Course:
    """`start` sets up the launch's workgroups in a range, with some instruments."""

    def __init__(self, device: Emulator, start: Callable[[Selection, range | None], Execution]) -> None:
        self._device = device
        self._start = start
        self._instruments: Selection = (Stepper, Checking if device.check else Shadowing)
        self.leg: Leg | None = self._start_leg(range(1))
        context = self.leg.stepper.context
        self.lowered = context.lowered
        self.launch = context.launch
        self.waves_per_group = context.waves_per_group
        self._group_count = context.launch.group_count
        # Races between workgroups show only within one execution, and one that polls may wait for any other.
        if device.check or self.lowered.polls_global_memory:
            self.leg.execution.close()
            self.leg = self._start_leg(range(self._group_count))

        self._seconds_in_leg = 0.0
        self._seconds_since_scouting = 0.0
        self._patience = 1.0  # it doubles each time that the scout is sent out without a stop in between
        self._scout: ScoutSession | None = None  # while it may be called back
        self._is_called_back = False

    def _start_leg(self, groups: range) -> Leg:
        execution = self._start(self._instruments, groups)
        stepper = execution.session_of(Stepper)
        shadows = execution.session_of(self._instruments[1])
        assert isinstance(stepper, StepperSession) and isinstance(shadows, ShadowSession)
        return Leg(execution, groups, stepper, shadows)

    def close(self) -> None:
        if self.leg:
            self.leg.execution.close()
            self.leg = None

    def set_out(self) -> None:
        """Notes that the launch is leaving a stop."""
        self._seconds_since_scouting = 0.0
        self._patience = 1.0
        self._is_called_back = False

    def call_back(self) -> None:
        """Ends any scouting until the next stop. Any thread may call it, and so may a signal handler."""
        self._is_called_back = True
        if scout := self._scout:
            scout.fail()

    def run_leg(self) -> Stop | None:
        """Until it stops or ends."""
        assert self.leg
        started = time.perf_counter()
        stop = self.leg.execution.resume()
        seconds = time.perf_counter() - started
        self._seconds_in_leg += seconds
        self._seconds_since_scouting += seconds
        return stop

    def next_leg(self, probes: Sequence[Probe], *, may_scout: bool) -> bool:
        """After a leg has ended, sets up the next, if there is one. Says whether a scout has been called back."""
        assert self.leg
        groups = self.leg.groups
        self.close()
        rate = (groups.stop - groups.start) / max(self._seconds_in_leg, 1e-6)  # workgroups a second
        self._seconds_in_leg = 0.0
        size = max(min(int(rate * _LEG_SECONDS), _GROWTH * (groups.stop - groups.start)), 1)
        first = groups.stop
        has_scouted = False
        if may_scout and (checkpoint := self._checkpoint_if_worthwhile((self._group_count - first) / rate)):
            first = self._scout_from(first, probes, checkpoint, rate * _SCOUTS_LEAD)
            self._seconds_since_scouting = 0.0
            self._patience *= 2
            has_scouted = True
        if first < self._group_count:
            self.leg = self._start_leg(range(first, min(first + size, self._group_count)))
        return has_scouted and self._is_called_back

    def _checkpoint_if_worthwhile(self, seconds_left: float) -> Checkpoint | None:
        """What goes to a printf buffer would be printed twice."""
        if self.lowered.kernel.has_printf_buffer or self._is_called_back or seconds_left < _LEAST_SAVING:
            return None
        checkpoint = Checkpoint(self._device.space)
        cost = self._patience * (checkpoint.size / _COPIED_A_SECOND + _LEG_SECONDS / 2)
        is_worthwhile = (
            checkpoint.size <= limits.DEBUG_SAVED_BYTES and min(self._seconds_since_scouting, seconds_left) > cost
        )
        return checkpoint if is_worthwhile else None

    def _scout_from(self, first: int, probes: Sequence[Probe], checkpoint: Checkpoint, rate: float) -> int:
        """Runs workgroups for as long as nothing in them would stop. It gives the number of the first that is left."""
        bounds = [groups_of(probe.clause) for probe in probes]
        end = min((groups.start for groups in bounds if groups.start >= first), default=self._group_count)
        end = min(end, self._group_count)
        in_force = [probe for probe, groups in zip(probes, bounds, strict=True) if groups.start < first < groups.stop]
        size = 0
        while first < end and not self._is_called_back:
            started = time.perf_counter()
            checkpoint.save()
            saved = time.perf_counter()
            seconds = max(_PIECE_SECONDS, _PIECES_FOR_A_COPY * (saved - started))
            size = max(int(min(rate * seconds, _GROWTH * size or math.inf)), self._device.threads)
            piece = range(first, min(first + size, end))
            first = self._run_piece(piece, in_force, checkpoint)
            if first < piece.stop:
                break
            rate = (piece.stop - piece.start) / (time.perf_counter() - saved)
        return first

    def _run_piece(self, piece: range, probes: Sequence[Probe], checkpoint: Checkpoint) -> int:
        """Runs as much of it as has no hit, and gives the number after that.

        A kernel with atomics may go another way the second time, so a replay looks out for hits as well.
        """
        instrument = scout_for(probes)
        table = ProbeTable(probes, self.lowered.code_size)
        is_replay = False
        while piece:
            with self._start((instrument,), piece) as execution:
                scout = execution.session_of(instrument)
                assert isinstance(scout, ScoutSession)
                scout.use(table, checkpoint)
                self._scout = scout
                if self._is_called_back and not is_replay:
                    scout.fail()
                try:
                    if execution.resume() is None:
                        break
                finally:
                    self._scout = None
                unfinished = min((wave.group_number for wave in execution.waves()), default=piece.start)
                scout.undo()
            piece = range(piece.start, unfinished)
            is_replay = True
        return piece.stop
