"""One launch on the emulator. It can stop, be looked at, and resume."""

import time
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from gcnasm.diagnostics import Diagnostic, KernelFault, LaunchError, render
from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu.address_space import HostAddressSpace
from gcnasm.emulator.backends.cpu.dispatch import Dispatch
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.backends.cpu.translator import Tiering
from gcnasm.emulator.backends.cpu.wave_view import WaveView
from gcnasm.emulator.backends.cpu.worker import Worker, finished_groups
from gcnasm.emulator.instrument import Instrumentation
from gcnasm.emulator.instrument.interface import Instrument, Session
from gcnasm.emulator.machine.deadlock import DeadlockDetector
from gcnasm.emulator.machine.hangs import (
    SHORT_BARRIER_ADVICE,
    SHORT_BARRIER_REASON,
    Hang,
    deadlock_reason,
    describe_hang,
    residency_advice,
)
from gcnasm.emulator.machine.image import Image
from gcnasm.emulator.machine.launch_memory import scratch_bytes_of
from gcnasm.emulator.machine.pacing import Pacing
from gcnasm.emulator.machine.residency import Residents
from gcnasm.emulator.machine.services import GridBarrier, Heap, LaunchServices
from gcnasm.emulator.machine.spares import Spare, Spares
from gcnasm.emulator.machine.stops import Stop, StopHandler, StopReason
from gcnasm.emulator.machine.threads import Threads
from gcnasm.rules import run_time
from gcnasm.runtime import Launch, LaunchResult


class Executable(NamedTuple):
    """A kernel that is ready to run with some choice of instruments. All such launches of it share this."""

    image: Image
    instrumentation: Instrumentation
    program: Program
    tiering: Tiering


class Resources(NamedTuple):
    """What a device gives a launch to run with."""

    space: HostAddressSpace
    heap: Heap
    spares: Spares
    compute_units: int
    threads: int  # the most host threads to use
    pacing: Pacing
    is_pedantic: bool = False  # notes count as findings


class FailedTrial(Exception):
    """A launch that was only a trial has been undone."""

    def __init__(self, is_worth_repeating: bool) -> None:
        self.is_worth_repeating = is_worth_repeating


class Execution:
    """A launch that has been set up. Its own memory stays mapped until `close`, which a `with` block calls.

    It runs only inside `resume` and `finish`. In between, its waves and the device's memory can be read.
    """

    def __init__(
        self,
        executable: Executable,
        launch: Launch,
        resources: Resources,
        spare: Spare | None,
        part: range | None = None,
    ) -> None:
        """A `spare` has been taken for this launch. Its worker may have run the first slice.

        With a `part`, only the workgroups with those numbers run.
        """
        self._executable = executable
        self._program = executable.program
        self._launch = launch
        self._is_pedantic = resources.is_pedantic
        self._workers: list[Worker] = []
        self._start_time: float | None = None
        self._has_ended = False
        self._last_stop: Stop | None = None
        self._can_resume = True
        self._is_closed = False
        self._spares = resources.spares
        self._dispatch = spare.dispatch if spare else self._new_dispatch(resources, part)
        self._program.listeners.append(self._follow_lowering)
        try:
            self._set_up(resources, spare)
        except BaseException:
            self.close()
            raise

    def _new_dispatch(self, resources: Resources, part: range | None) -> Dispatch:
        return Dispatch(
            self._program,
            self._launch,
            resources.space,
            code_address=self._executable.image.address,
            scratch_bytes=scratch_bytes_of(self._program.lowered.kernel, self._launch),
            turn_length=resources.pacing.turn,
            group_counter=np.array([part.start if part else 0], np.uint64),
            part=part,
        )

    def _set_up(self, resources: Resources, spare: Spare | None) -> None:
        launch = self._launch
        dispatch = self._dispatch
        instrumentation = self._executable.instrumentation
        tiering = self._executable.tiering
        grid_barrier = GridBarrier(dispatch) if launch.is_cooperative else None
        if spare:
            tiering.record(spare.worker.visits)  # or those of short launches would be taken for this one's
        self._follow_lowering()
        self._sessions = instrumentation.begin(
            launch, resources.space, grid_barrier.counter_address if grid_barrier else 0
        )
        self._services = LaunchServices(dispatch, resources.heap, grid_barrier, self._sessions, spare)
        translator = tiering if instrumentation.can_be_translated else None
        self._handler = StopHandler(dispatch, translator, self._sessions, self._services)

        deadlock = DeadlockDetector(resources.space, resources.pacing.deadlock_seconds)
        capacity = resources.compute_units * dispatch.groups_per_unit
        has_grid_arrivals = grid_barrier.has_arrivals if grid_barrier else lambda: False
        self._residents = Residents(dispatch, capacity, deadlock, self._new_worker, has_grid_arrivals)

        can_have_threads = instrumentation.is_empty or self._sessions.trial
        thread_count = min(resources.threads, launch.group_count) if can_have_threads else 1
        progress = self._report_progress if launch.progress else None
        self._threads = Threads(thread_count, resources.pacing, self._residents, self._handler, tiering, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def resume(self) -> Stop | None:
        """Runs until the next stop, or gives None at the end.

        After a fault or a deadlock it gives the same stop again. After a time-out the launch has as long again.
        """
        if not self._can_resume:
            raise LaunchError("this launch cannot go on: it has been closed, or an exception has ended it")
        if self._has_ended:
            return self._last_stop
        if self._start_time is None:
            self._start_time = time.perf_counter()
            self._handler.start_timeout()
        elif self._last_stop and self._last_stop.reason is StopReason.TIMEOUT:
            self._handler.start_timeout()

        self._can_resume = False  # an exception, such as Ctrl-C, may come halfway through a change to the schedule
        self._threads.run()
        self._can_resume = True
        stop = self._why_stopped()
        self._last_stop = stop
        self._has_ended = stop is None or stop.reason not in (StopReason.INSTRUMENT, StopReason.TIMEOUT)
        if self._has_ended:
            self._services.end(has_finished=stop is None)
        return stop

    def _why_stopped(self) -> Stop | None:
        instrument_stop = self._handler.take_instrument_stop()
        if (trial := self._sessions.trial) and (trial.has_failed or self._residents.is_deadlocked):
            return Stop(StopReason.FAILED_TRIAL)
        if self._handler.has_fault:
            return self._handler.first_fault()
        if self._residents.is_deadlocked:
            return Stop(StopReason.DEADLOCK, findings=self._deadlock_report())
        if instrument_stop and not self._handler.is_out_of_time:
            return instrument_stop
        groups = self._dispatch.groups
        if finished_groups(self._workers) < groups.stop - groups.start:
            reason = f"timed out after {self._launch.timeout:g} seconds"
            return Stop(StopReason.TIMEOUT, findings=self._hang_report(run_time.TIMEOUT, reason))
        return None

    def _deadlock_report(self) -> list[Diagnostic]:
        if self._launch.is_cooperative:  # so all its workgroups have started
            return self._hang_report(run_time.DEADLOCK, SHORT_BARRIER_REASON, SHORT_BARRIER_ADVICE)
        capacity = self._residents.capacity
        return self._hang_report(run_time.DEADLOCK, deadlock_reason(capacity), residency_advice(capacity))

    def _hang_report(self, rule: str, reason: str, advice: str | None = None) -> list[Diagnostic]:
        capacity = self._residents.capacity
        if self._threads.has_polled and self._launch.group_count > capacity:
            advice = residency_advice(capacity)
        hang = Hang(rule, reason, advice, finished_groups(self._workers), self._launch.group_count)
        return describe_hang(hang, self._program.lowered, self.waves())

    def session_of(self, instrument: type[Instrument]) -> Session:
        return self._sessions.of(instrument)

    def waves(self) -> list[WaveView]:
        """All the waves that have started and not ended."""
        return [wave for worker in self._workers for wave in WaveView.unfinished(worker)]

    def finish(self) -> LaunchResult:
        """Runs to the end, past the stops of instruments. Any other stop, or a failed check, raises KernelFault.

        A trial that has met anything but a note or its time-out raises FailedTrial.
        """
        try:
            stop = self.resume()
            while stop and stop.reason is StopReason.INSTRUMENT:
                stop = self.resume()
        except KeyboardInterrupt as interrupt:
            report = self._hang_report(run_time.INTERRUPTED, "interrupted")
            interrupt.add_note("\n\n".join(map(render, report)))
            self._services.end(has_finished=False)
            raise
        if stop:
            self._services.end(has_finished=False)
        if (trial := self._sessions.trial) and stop and stop.reason is StopReason.FAILED_TRIAL:
            trial.undo()
            raise FailedTrial(trial.is_worth_repeating)
        found = self._sessions.findings() + self._services.findings()
        findings = [finding for finding in found if self._is_pedantic or finding.severity != "note"]
        if stop:
            findings.extend(stop.findings)
        if findings:
            raise KernelFault(findings)
        assert self._start_time is not None
        return self._sessions.add_to(LaunchResult(time.perf_counter() - self._start_time, hidden_notes=len(found)))

    def close(self) -> None:
        """Unmaps the launch's own memory or keeps it for the next, and tells the translator how often each block ran."""
        if self._is_closed:
            return
        self._is_closed = True
        self._can_resume = False
        try:
            with locks.CODE:
                self._program.listeners.remove(self._follow_lowering)
                for worker in self._workers:
                    self._executable.tiering.record(worker.visits)
        finally:
            has_finished = self._has_ended and self._last_stop is None
            if has_finished and not self._dispatch.part and (spare := self._services.spare_of(self._workers[0])):
                self._spares.keep(spare)
            else:
                self._dispatch.unmap_all()
            # These two refer back to this. In a cycle, the checks' shadows would wait for the garbage collector.
            with suppress(AttributeError):  # the set-up has failed
                del self._residents, self._threads

    def _new_worker(self) -> Worker:
        worker = self._services.new_worker()
        self._sessions.attach(worker)
        with locks.CODE:
            worker.copy_constants()
            self._workers.append(worker)
        return worker

    def _follow_lowering(self) -> None:
        """Gives the launch what newly lowered code needs. Another launch of the same kernel may have reached that."""
        if self._program.lowered.may_read_its_code:
            self._executable.image.copy_code()
        for worker in self._workers:
            worker.copy_constants()

    def _report_progress(self) -> None:
        assert self._launch.progress
        self._launch.progress(finished_groups(self._workers), self._launch.group_count)
