"""One launch: its buffers, its threads, and what happens when generated code hands control back."""

import math
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from gcnasm.diagnostics import Diagnostic, KernelFault, render
from gcnasm.emulator import state
from gcnasm.emulator.address_space import AddressSpace, Bytes
from gcnasm.emulator.faults import describe_standstill, describe_stop
from gcnasm.emulator.program import Program
from gcnasm.emulator.state import Status
from gcnasm.emulator.translator import Tiering
from gcnasm.emulator.watch.findings import describe_findings
from gcnasm.emulator.watch.program import WatchedProgram
from gcnasm.emulator.watch.views import profile_of, trace_line
from gcnasm.emulator.watch.watcher import Watcher
from gcnasm.emulator.worker import Dispatch, Worker, finished_groups, scratch_bytes
from gcnasm.runtime import DeviceArray, Launch, LaunchResult
from gcnasm.runtime.arguments import fill_hidden
from gcnasm.runtime.arrays import bytes_of

_FIRST_SLICE = 30_000  # ops; a launch that ends within them starts no thread
_SLICE = 1_000_000  # and then longer ones, while they take less than `_SLICE_SECONDS`
_SLICE_SECONDS = 0.01
_KERNARG_SLACK = 64  # compilers widen scalar loads past the last argument
_PACKET = struct.Struct("<HH3HH3IIIQQ16x")  # hsa_kernel_dispatch_packet_t
_QUEUE = struct.Struct("<64xII184x")  # amd_queue_t, of which kernels read the two apertures


class Execution:
    def __init__(self, program: Program, tiering: Tiering, launch: Launch, space: AddressSpace, code_base: int) -> None:
        self._tiering = tiering
        self._program, self._launch, self._space, self._code_base = program, launch, space, code_base
        self._cleanup = ExitStack()
        self._workers: list[Worker] = []
        self._failures: list[tuple[int, Diagnostic]] = []  # each with the number of its workgroup
        self._errors: list[BaseException] = []
        self._watcher: Watcher | None = None
        self._stopping = False
        self._deadline = math.inf

    def run(self, threads: int) -> LaunchResult:
        with self._cleanup:
            dispatch = self._dispatch()
            if isinstance(self._program, WatchedProgram):
                self._watcher = Watcher(self._program, self._launch, self._space)
            first = self._add_worker(dispatch)
            if self._watcher:
                first.waves["watch"] = self._watcher.record.ctypes.data
            started = time.perf_counter()
            self._deadline = started + (self._launch.timeout or math.inf)
            helpers: list[threading.Thread] = []
            try:
                if self._step(first, _FIRST_SLICE):
                    for _ in range(min(threads, math.prod(self._launch.grid)) - 1):
                        helpers.append(threading.Thread(target=self._help, args=(self._add_worker(dispatch),)))
                        helpers[-1].start()
                    for _ in self._slices(first):
                        if self._launch.progress:
                            self._launch.progress(finished_groups(self._workers), math.prod(self._launch.grid))
                for helper in helpers:
                    while helper.is_alive():
                        helper.join(0.1)
            except KeyboardInterrupt as interrupt:
                self._stop(helpers)
                interrupt.add_note(
                    "\n\n".join(map(render, describe_standstill("interrupted", "interrupted", self._workers)))
                )
                raise
            finally:
                self._stop(helpers)  # no buffer may be unmapped under a running thread
            self._raise_any_failure()
            seconds = time.perf_counter() - started
            return LaunchResult(
                seconds, profile_of(self._watcher, first) if self._watcher and self._launch.profile else None
            )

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
        found = describe_findings(self._watcher) if self._watcher else []
        if self._failures:
            found.append(min(self._failures, key=lambda failure: failure[0])[1])
        elif finished_groups(self._workers) < math.prod(self._launch.grid):
            found += describe_standstill("timeout", f"timed out after {self._launch.timeout:g} seconds", self._workers)
        if found:
            raise KernelFault(found)

    def _help(self, worker: Worker) -> None:
        try:
            for _ in self._slices(worker):
                pass
        except BaseException as error:
            self._errors.append(error)
            self._stopping = True

    def _slices(self, worker: Worker) -> Iterator[None]:
        """Runs the worker for as long as it is to go on, and yields at each pause."""
        ops, started = max(self._tiering.slice, _SLICE), time.perf_counter()
        while self._step(worker, ops):
            yield
            seconds, started = time.perf_counter() - started, time.perf_counter()
            ops = min(ops * 3, 30 * _SLICE) if seconds < _SLICE_SECONDS else max(ops * 2 // 3, _SLICE)
            self._tiering.slice = ops

    def _step(self, worker: Worker, ops: int) -> bool:
        """Runs one slice, and says whether the worker is to go on."""
        status = worker.run(ops)
        if status is Status.DONE:
            return False
        group = int(worker.state["current"])
        if status is Status.TRACED and self._launch.trace:
            self._launch.trace(trace_line(worker))
        elif status is Status.UNKNOWN_CODE and self._program.holds_code(target := int(worker.wave["fault_address"])):
            self._program.reach(target)
        elif status is Status.PAUSED:
            if not self._watcher:
                started, paused = int(worker.state["finished"]) + 1, time.perf_counter()
                self._tiering.consider(worker.visits, math.prod(self._launch.grid) / started)
                spent = time.perf_counter() - paused  # apart, so that no thread can cut into the update below
                self._deadline += spent  # the kernel is not charged for its translation
        else:
            self._failures.append((group, describe_stop(status, worker, self._space)))
            self._deadline = min(self._deadline, time.perf_counter() + 1)
        # After a fault, earlier workgroups get a moment to finish, so that the same fault is reported every time.
        is_needed = all(group < failed for failed, _ in self._failures)
        return is_needed and not self._stopping and time.perf_counter() < self._deadline

    def _add_worker(self, dispatch: Dispatch) -> Worker:
        worker, program = Worker(dispatch), self._program
        with program.lock:
            worker.copy_constants()
            program.listeners.append(worker.copy_constants)
        self._cleanup.callback(self._forget, worker)
        self._workers.append(worker)
        return worker

    def _forget(self, worker: Worker) -> None:
        self._tiering.record(worker.visits)
        with self._program.lock:
            self._program.listeners.remove(worker.copy_constants)

    def _map(self, name: str, data: Bytes) -> int:
        address = self._space.map(name, data, writable=data.flags.writeable)
        self._cleanup.callback(self._space.unmap, address)
        return address

    def _map_bytes(self, name: str, data: bytes) -> int:
        return self._map(name, np.frombuffer(data, np.uint8))

    def _dispatch(self) -> Dispatch:
        launch, kernel = self._launch, self._program.kernel
        mapped: dict[tuple[int, int, bool], int] = {}
        for offset, name, array in launch.pointers:
            if isinstance(array, DeviceArray):
                address = array.address
                self._space.rename(array.allocation.address, name)
            else:
                key = (array.ctypes.data, array.nbytes, array.flags.writeable)
                address = mapped[key] = mapped.get(key) or self._map(name, bytes_of(array))
            launch.kernarg[offset : offset + 8] = address.to_bytes(8, "little")
        queue = self._map_bytes("the queue", _QUEUE.pack(state.SHARED_SLOT, state.PRIVATE_SLOT))
        hidden = {
            "hidden_shared_base": state.SHARED_SLOT,
            "hidden_private_base": state.PRIVATE_SLOT,
            "hidden_queue_ptr": queue,
        }
        fill_hidden(kernel, launch, hidden)
        padding = bytes(-len(launch.kernarg) % _KERNARG_SLACK + _KERNARG_SLACK)
        kernarg = self._map_bytes("the kernel's arguments", bytes(launch.kernarg) + padding)
        packet = _PACKET.pack(
            2,  # the packet's type
            launch.dimensions,
            *launch.block,
            0,
            *(groups * size for groups, size in zip(launch.grid, launch.block, strict=True)),
            scratch_bytes(self._program),
            kernel.lds_bytes + launch.dynamic_lds,
            self._code_base + kernel.descriptor_address,
            kernarg,
        )
        pointers = {
            "code": self._code_base,
            "queue_ptr": queue,
            "kernarg_segment_ptr": kernarg,
            "dispatch_ptr": self._map_bytes("the dispatch packet", packet),
        }
        return Dispatch(self._program, launch, pointers, self._space.slots, np.zeros(1, np.uint64), self._map)
