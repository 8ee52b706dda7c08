"""One launch: its threads, and what happens when generated code hands control back."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from gcnasm.analysis.occupancy import resident_workgroups
from gcnasm.diagnostics import Diagnostic, KernelFault, render
from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.backends.cpu.state import Status
from gcnasm.emulator.backends.cpu.translator import Tiering
from gcnasm.emulator.backends.cpu.worker import Worker, finished_groups
from gcnasm.emulator.instrument import Instrumentation
from gcnasm.emulator.ir import slots
from gcnasm.emulator.machine.dispatch import Dispatch
from gcnasm.emulator.machine.faults import describe_deadlock, describe_standstill, describe_stop, residency_advice
from gcnasm.emulator.machine.image import Image
from gcnasm.emulator.machine.residency import Residents
from gcnasm.runtime import Launch, LaunchResult

_FIRST_SLICE = 30_000  # ops; a launch that ends within them starts no thread
_SLICE = 1_000_000  # and then longer ones, while they take less than `_SLICE_SECONDS`
_SLICE_SECONDS = 0.01
# A workgroup that runs for this many ops may be waiting in a loop that polling.py does not know, so it gives way too.
# Each time that happens the next gives way sooner, down to one slice.
_PATIENCE = 64_000_000
_HOLD_ON = 0.0001  # seconds between the polls of a workgroup that waits for another thread


@dataclass
class _Thread:
    """What one host thread is running."""

    worker: Worker
    started: int = 0  # how many workgroups the worker had started at its last pause
    since: int = 0  # its clock when that last changed, or when this thread took it up

    def take_up(self, worker: Worker) -> None:
        self.worker = worker
        self.started = int(worker.state["groups_started"])
        self.since = int(worker.state["clock"])

    def ops_in_one_workgroup(self) -> int:
        if self.worker.state["groups_started"] != self.started:
            self.take_up(self.worker)
        return int(self.worker.state["clock"]) - self.since


class Execution:
    def __init__(
        self,
        program: Program,
        tiering: Tiering,
        instrumentation: Instrumentation,
        image: Image,
        launch: Launch,
        space: AddressSpace,
        compute_units: int,
    ) -> None:
        self._program, self._tiering, self._launch, self._space = program, tiering, launch, space
        self._image = image
        self._groups = math.prod(launch.grid)
        lds_bytes = program.lowered.kernel.lds_bytes + launch.dynamic_lds
        self._capacity = compute_units * resident_workgroups(program.lowered.kernel, math.prod(launch.block), lds_bytes)
        self._workers: list[Worker] = []
        self._failures: list[tuple[int, Diagnostic]] = []  # each with the number of its workgroup
        self._errors: list[BaseException] = []
        self._instrumentation = instrumentation
        self._stopping = False
        self._deadline = math.inf
        self._patience = _PATIENCE
        self._has_polled = False

    def run(self, threads: int) -> LaunchResult:
        with ExitStack() as cleanup:
            self._dispatch = Dispatch(self._program, self._image, self._launch, self._space, cleanup)
            self._sessions = self._instrumentation.begin(self._launch, self._space)
            self._program.listeners.append(self._follow_lowering)
            self._follow_lowering()
            cleanup.callback(self._leave_program)
            self._residents = Residents(self._dispatch, self._groups, self._capacity, self._new_worker)
            first = _Thread(self._residents.start())
            started = time.perf_counter()
            self._deadline = started + (self._launch.timeout or math.inf)
            self._run_threads(first, min(threads, self._groups))
            self._raise_any_failure()
            seconds = time.perf_counter() - started
            return self._sessions.add_to(LaunchResult(seconds))

    def _run_threads(self, first: _Thread, count: int) -> None:
        helpers: list[threading.Thread] = []
        try:
            if self._step(first, _FIRST_SLICE):
                for _ in range(count - 1):
                    if worker := self._residents.start_if_room():
                        helpers.append(threading.Thread(target=self._help, args=(_Thread(worker),)))
                        helpers[-1].start()
                for _ in self._slices(first):
                    if self._launch.progress:
                        self._launch.progress(finished_groups(self._workers), self._groups)
            for helper in helpers:
                while helper.is_alive():
                    helper.join(0.1)
        except KeyboardInterrupt as interrupt:
            self._stop(helpers)
            interrupt.add_note("\n\n".join(map(render, self._describe_standstill("interrupted", "interrupted"))))
            raise
        finally:
            self._stop(helpers)  # no buffer may be unmapped under a running thread

    def _stop(self, helpers: list[threading.Thread]) -> None:
        self._stopping = True
        for helper in helpers:
            while helper.is_alive():
                try:
                    helper.join()
                except KeyboardInterrupt:
                    continue

    def _raise_any_failure(self) -> None:
        if self._errors:
            raise self._errors[0]
        found = self._sessions.findings()
        if self._failures:
            found.append(min(self._failures, key=lambda failure: failure[0])[1])
        elif self._residents.is_deadlocked:
            found += describe_deadlock(self._workers, self._capacity)
        elif finished_groups(self._workers) < self._groups:
            found += self._describe_standstill("timeout", f"timed out after {self._launch.timeout:g} seconds")
        if found:
            raise KernelFault(found)

    def _describe_standstill(self, rule: str, reason: str) -> list[Diagnostic]:
        may_be_too_large = self._has_polled and self._groups > self._capacity
        advice = residency_advice(self._capacity) if may_be_too_large else None
        return describe_standstill(rule, reason, self._workers, advice)

    def _help(self, thread: _Thread) -> None:
        try:
            for _ in self._slices(thread):
                pass
        except BaseException as error:
            self._errors.append(error)
            self._stopping = True

    def _slices(self, thread: _Thread) -> Iterator[None]:
        """Runs the thread for as long as it is to go on, and yields every so often."""
        ops, started = max(self._tiering.slice_length, _SLICE), time.perf_counter()
        reported = started
        while self._step(thread, max(min(ops, self._patience), _SLICE)):
            now = time.perf_counter()
            if thread.worker.has_paused or now - reported > _SLICE_SECONDS:
                yield
                reported = now
            if thread.worker.has_paused:
                ops = min(ops * 3, 30 * _SLICE) if now - started < _SLICE_SECONDS else max(ops * 2 // 3, _SLICE)
                self._tiering.slice_length = ops
            started = time.perf_counter()

    def _step(self, thread: _Thread, ops: int) -> bool:
        """Runs one slice, and says whether the thread is to go on."""
        worker = thread.worker
        status = worker.run(ops)
        if status is Status.DONE:
            following = None if self._failures else self._residents.after_finishing(worker)
            if following is None:
                return False
            thread.take_up(following)
        elif status is Status.WAITING:
            self._has_polled = True
            if self._residents.trails_another_thread(worker):
                time.sleep(_HOLD_ON)
            else:
                self._give_way(thread)
        else:
            self._attend_to(worker, status)
            if thread.ops_in_one_workgroup() >= self._patience:
                self._patience = max(self._patience // 4, _SLICE)
                self._give_way(thread)
        # After a fault, earlier workgroups get a moment to finish, so that the same fault is reported every time.
        is_needed = all(worker.group_number < failed for failed, _ in self._failures)
        is_over = self._stopping or self._residents.is_deadlocked or time.perf_counter() >= self._deadline
        return is_needed and not is_over

    def _give_way(self, thread: _Thread) -> None:
        if not self._failures:
            thread.take_up(self._residents.after_waiting(thread.worker))

    def _attend_to(self, worker: Worker, status: Status) -> None:
        """Does what a worker has stopped for."""
        if status is Status.PAUSED:
            if self._instrumentation.is_empty:
                scale = self._groups / (int(worker.state["groups_finished"]) + 1)
                self._off_the_clock(lambda: self._tiering.consider(worker.visits, scale))
        elif status is Status.INSTRUMENT:
            self._sessions.handle_stop(worker)
        elif status is Status.UNFORESEEN_MODE:
            self._off_the_clock(lambda: self._program.allow_for_mode(int(worker.wave["scalars"][slots.MODE])))
        elif status is Status.UNKNOWN_CODE and self._program.lowered.holds_code(
            target := int(worker.wave["fault_address"])
        ):
            self._off_the_clock(lambda: self._program.reach(target))
        else:
            self._failures.append((worker.group_number, describe_stop(status, worker, self._space)))
            self._deadline = min(self._deadline, time.perf_counter() + 1)

    def _off_the_clock(self, work: Callable[[], None]) -> None:
        """The kernel is not charged for the time that it takes to lower and translate it."""
        started = time.perf_counter()
        work()
        spent = time.perf_counter() - started  # apart, so that no thread can cut into the update below
        self._deadline += spent

    def _new_worker(self) -> Worker:
        worker = Worker(self._dispatch)
        self._sessions.attach(worker)
        with locks.CODE:
            worker.copy_constants()
            self._workers.append(worker)
        return worker

    def _follow_lowering(self) -> None:
        if self._program.lowered.may_read_its_code:
            self._image.copy_code()
        for worker in self._workers:
            worker.copy_constants()

    def _leave_program(self) -> None:
        with locks.CODE:
            self._program.listeners.remove(self._follow_lowering)
            for worker in self._workers:
                self._tiering.record(worker.visits)
