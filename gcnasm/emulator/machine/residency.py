"""The workgroups that have started and not finished, and which of them each thread runs next.

A thread normally runs one workgroup after another on one worker. When a workgroup waits for another, its worker is set
aside, and a new one starts the next workgroup, for as long as the emulated device could hold them all. After that,
those that were set aside take turns. Once one finishes, the others go before any new workgroup.
"""

import heapq
import threading
import time
from collections import deque
from collections.abc import Callable

from gcnasm.emulator.backends.cpu.worker import Worker, finished_groups
from gcnasm.emulator.machine.deadlock import DeadlockDetector
from gcnasm.emulator.machine.dispatch import Dispatch

_STALLED = 0.02  # seconds without a workgroup finishing, after which no thread holds on for another


class Residents:
    """`capacity` is how many workgroups the device holds at once. Any thread may call the methods."""

    def __init__(self, dispatch: Dispatch, groups: int, capacity: int, make_worker: Callable[[], Worker]) -> None:
        self.capacity = capacity
        self.is_deadlocked = False
        self._dispatch, self._groups, self._make_worker = dispatch, groups, make_worker
        self._lock = threading.Lock()
        self._live: set[Worker] = set()
        self._running: set[Worker] = set()  # live, and not set aside
        self._spare: list[Worker] = []
        self._handed_back: list[tuple[int, int]] = []  # a heap of the first and end of runs of unstarted workgroups
        self._ahead: deque[Worker] = deque()  # set aside, and next in this sweep
        self._behind: list[Worker] = []  # set aside, and left for the next sweep
        self._sweeps_down = False
        self._last_progress = (0, time.monotonic())  # how many workgroups the running workers had finished, and when
        self._deadlock = DeadlockDetector(dispatch.space)

    def start(self) -> Worker:
        """The first worker."""
        with self._lock:
            return self._admit()

    def start_if_room(self) -> Worker | None:
        """A worker for another thread."""
        with self._lock:
            return self._admit() if len(self._live) < self.capacity else None

    def has_unstarted(self) -> bool:
        return self._first_unstarted() < self._groups

    def trails_another_thread(self, worker: Worker) -> bool:
        """Whether another thread is getting through earlier workgroups. A chained scan then needs only to hold on."""
        with self._lock:
            if self._ahead or self._behind:
                return False
            finished, now = finished_groups(self._running), time.monotonic()
            if finished != self._last_progress[0]:
                self._last_progress = (finished, now)
            is_behind = any(other.group_number < worker.group_number for other in self._running)
            return is_behind and now - self._last_progress[1] < _STALLED

    def after_waiting(self, worker: Worker) -> Worker:
        """The worker to run in place of one whose workgroup seems to wait for another. It may be the same."""
        with self._lock:
            if rest := worker.hand_back_batch():
                heapq.heappush(self._handed_back, (rest.start, rest.stop))
            self._running.remove(worker)
            self._behind.append(worker)
            if self.has_unstarted():
                if self._has_room():
                    self._deadlock.reset()
                    return self._admit()
                self.is_deadlocked |= self._deadlock.is_certain_after(worker, self._live)
            return self._next_set_aside()

    def after_finishing(self, worker: Worker) -> Worker | None:
        """The worker to run in place of one that has no workgroup left, if there is any work."""
        with self._lock:
            self._deadlock.reset()
            self._running.remove(worker)
            self._live.remove(worker)
            self._spare.append(worker)
            if self._ahead or self._behind:
                return self._next_set_aside()
            return self._admit() if self.has_unstarted() else None

    def _first_unstarted(self) -> int:
        return self._handed_back[0][0] if self._handed_back else int(self._dispatch.counter[0])

    def _has_room(self) -> bool:
        """A GPU starts workgroups in order, so later ones that a thread has started early take no room."""
        if len(self._live) < self.capacity:
            return True
        if not self._handed_back or self._ahead:  # counting is slow, so it is done once in a sweep
            return False
        first = self._first_unstarted()
        return sum(worker.group_number < first for worker in self._live) < self.capacity

    def _admit(self) -> Worker:
        worker = self._spare.pop() if self._spare else self._make_worker()
        worker.take_batch(range(*heapq.heappop(self._handed_back)) if self._handed_back else range(0))
        self._live.add(worker)
        self._running.add(worker)
        return worker

    def _next_set_aside(self) -> Worker:
        """Sweeps go up and down the grid, so that a chain of workgroups unwinds in one, whichever way it runs."""
        if not self._ahead:
            self._sweeps_down = not self._sweeps_down
            self._ahead.extend(sorted(self._behind, key=lambda worker: worker.group_number, reverse=self._sweeps_down))
            self._behind.clear()
        worker = self._ahead.popleft()
        self._running.add(worker)
        return worker
