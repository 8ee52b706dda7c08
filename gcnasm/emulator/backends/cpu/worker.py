"""A worker: the memory in which one workgroup at a time runs, and the call into the scheduler that runs it."""

import ctypes
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from gcnasm.codeobject.padding import align_up
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.address_space import host_bytes
from gcnasm.emulator.backends.cpu.dispatch import Dispatch
from gcnasm.emulator.backends.cpu.entry_registers import set_entry_registers
from gcnasm.emulator.backends.cpu.state import Status
from gcnasm.emulator.ir import slots
from gcnasm.emulator.semantics.memory import LARGEST_SCALAR_ACCESS
from gcnasm.isa import registers as reg
from gcnasm.runtime.host_memory import Bytes, sparse_memory

_SCHEDULER = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)  # from a WORKER record to a Status

# Each wave's record is followed by its copy of the kernel's constants. Waves lie some cache lines more than a whole
# number of pages apart, so that the same register of each falls in another cache set.
_PAGE = 4096
_CACHE_LINE = 64
_WAVE_STRIDE = align_up(state.WAVE.itemsize + 4 * slots.CONSTANT_SLOTS, _PAGE) + 19 * _CACHE_LINE
_CONSTANT_BYTES = 8

# A worker takes workgroups in batches, so that threads seldom meet at the counter. A grid is cut into about this many.
_BATCHES_IN_A_GRID = 512
_LARGEST_BATCH = 256
_COST_OF_RESHAPING = 10_000  # ops that take about as long as setting the waves up again


class Worker:
    """The waves, LDS and scratch of one workgroup. When that finishes, the next starts in the same memory.

    `state` is its WORKER record and `waves` its WAVE records, which generated code shares. To look at a wave, use a
    WaveView.
    """

    def __init__(self, dispatch: Dispatch) -> None:
        self._dispatch = dispatch
        self.program = dispatch.program
        self.status: Status | None = None  # why it last came back, if it has run in this launch
        self.visits = sparse_memory(self.program.table.nbytes).view(np.uint64)  # of each block, as in that table
        isa = self.program.lowered.isa

        self._state_array = np.zeros(1, state.WORKER)
        self._state_address = self._state_array.ctypes.data
        self.state: Any = self._state_array[0]

        wave_count = math.ceil(dispatch.launch.group_size / isa.wave_size)
        self._wave_memory = sparse_memory(wave_count * _WAVE_STRIDE)
        self._first_wave = self._wave_memory.ctypes.data
        self.waves: Any = np.ndarray(wave_count, state.WAVE, self._wave_memory, strides=(_WAVE_STRIDE,))

        lds_bytes = align_up(dispatch.lds_bytes, isa.target.lds_granule)
        lds_with_margins = sparse_memory(state.LDS_ALLOCATION + state.KEPT_FACTORS * state.KEPT_FACTOR_STRIDE)
        self.lds = lds_with_margins[state.LDS_MARGIN : state.LDS_MARGIN + lds_bytes]
        lds_address = lds_with_margins.ctypes.data + state.LDS_MARGIN  # an empty slice would not give it

        self._schedule = _SCHEDULER(self.program.interpreter.scheduler)
        self._constants_copied = 0
        self._preloads_arguments = bool(self.program.lowered.kernel.descriptor["user_sgpr_kernarg_preload_length"])

        self._set_up_waves(dispatch, lds_address)
        self._set_up_scheduler(dispatch)
        self.state["kept_factors"] = lds_with_margins.ctypes.data + state.LDS_ALLOCATION
        if dispatch.scratch_bytes:
            self._map_scratch(dispatch)
        set_entry_registers(dispatch, dispatch.launch.block, self.waves, self.state)
        if dispatch.launch.work_items:
            self._mark_partial_groups()
        self._state_bytes = self._state_array.data.cast("B")
        self._first_state = bytes(self._state_bytes)
        self._take_grid()

    def restart(self) -> None:
        """Starts on the next launch of its dispatch, which differs from the last only in its grid and its arguments.

        The last must have finished. Registers and LDS are cleared, so that no result depends on an earlier launch.
        """
        self.status = None
        self._state_bytes[:] = self._first_state
        self._take_grid()
        for memory in self._memory_of_workgroup:
            memory.fill(0)
        if self._preloads_arguments:
            set_entry_registers(self._dispatch, self._dispatch.launch.block, self.waves, self.state)

    @cached_property
    def _memory_of_workgroup(self) -> list[Bytes]:
        """Its LDS, and the registers that its kernel's descriptor asks for."""
        descriptor = self.program.lowered.kernel.descriptor
        files = (reg.V0, reg.A0) if descriptor.target.agprs else (reg.V0,)
        vectors = [self.waves["vectors"][:, first - reg.V0 :][:, : descriptor.vgprs] for first in files]
        return [self.lds, *(registers.view(np.uint8) for registers in (self.waves["scalars"], *vectors))]

    def _take_grid(self) -> None:
        groups = self._dispatch.groups
        self._batch_size = min(max((groups.stop - groups.start) // _BATCHES_IN_A_GRID, 1), _LARGEST_BATCH)
        self.state["grid"] = self._dispatch.launch.grid
        self.state["group_count"] = groups.stop
        self.state["batch_size"] = self._batch_size

    def _set_up_waves(self, dispatch: Dispatch, lds_address: int) -> None:
        program = self.program
        count = len(self.waves)
        kernarg = dispatch.space.nearest(dispatch.pointers["kernarg_segment_ptr"])
        fields = {
            "kernarg": host_bytes(kernarg).ctypes.data,
            "kernarg_address": kernarg.address,
            "kernarg_starts": max(kernarg.data.size - LARGEST_SCALAR_ACCESS + 1, 0),
            "index": np.arange(count),
            "next_wave": self._ring_of(count),
            "worker": self._state_address,
            "slot_table": dispatch.space.slots.ctypes.data,
            "lds": lds_address,
            "lds_size": self.lds.size,
            "scratch_size": dispatch.scratch_bytes,
            "code_base": dispatch.code_address,
            "code_size": program.lowered.code_size,
            "block_table": program.table.ctypes.data,
            "visits": self.visits.ctypes.data,
            "fault_instruction": state.NO_FAULT,
            "transfers": program.interpreter.transfers.ctypes.data,
        }
        for name, value in fields.items():
            self.waves[name] = value

    def _ring_of(self, count: int) -> list[int]:
        """The `next_wave` of each of the first waves."""
        return [self._first_wave + ((index + 1) % count) * _WAVE_STRIDE for index in range(count)]

    def _set_up_scheduler(self, dispatch: Dispatch) -> None:
        fields = {
            "first_wave": self._first_wave,
            "current_wave": self._first_wave,
            "wave_count": len(self.waves),
            "entry": self.program.lowered.entry,
            "group_counter": dispatch.group_counter.ctypes.data,
            "turn_length": dispatch.turn_length,
            "turn_fuel": dispatch.turn_length,
            "is_cooperative": dispatch.launch.is_cooperative,
        }
        for name, value in fields.items():
            self.state[name] = value

    def _mark_partial_groups(self) -> None:
        launch = self._dispatch.launch
        self.state["has_partial_groups"] = any(launch.remainders)
        self.state["partial_ids"] = [
            groups - 1 if remainder else state.NO_PARTIAL_GROUP
            for groups, remainder in zip(launch.grid, launch.remainders, strict=True)
        ]

    def _reshape(self) -> None:
        """Sets the waves up for the next workgroup. Those that it does not need leave the ring, and stay ended."""
        launch = self._dispatch.launch
        partial_axes = int(self.state["partial_axes"])
        remainders = launch.remainders
        x, y, z = (remainders[axis] if (partial_axes >> axis) & 1 else size for axis, size in enumerate(launch.block))
        count = math.ceil(x * y * z / self.program.lowered.isa.wave_size)
        self.state["wave_count"] = count
        self.waves["status"] = Status.ENDED
        self.waves["next_wave"][:count] = self._ring_of(count)
        set_entry_registers(self._dispatch, (x, y, z), self.waves[:count], self.state)

    def _map_scratch(self, dispatch: Dispatch) -> None:
        for wave in self.waves:
            scratch = sparse_memory(dispatch.scratch_bytes * self.program.lowered.isa.wave_size)
            wave["scratch"] = scratch.ctypes.data
            wave["scratch_address"] = dispatch.map("the wave's scratch", scratch, is_shared=False)

    def copy_constants(self) -> None:
        """Gives each wave those of the kernel's constants that lowering has added since the last call."""
        if self._constants_copied == len(self.program.lowered.constants):
            return
        new_constants = list(self.program.lowered.constants)[self._constants_copied :]
        data = np.array(new_constants, np.uint64).view(np.uint8)
        start = state.scalar_offset(slots.SCALAR_SLOTS) + _CONSTANT_BYTES * self._constants_copied
        bytes_by_wave = self._wave_memory.reshape(len(self.waves), _WAVE_STRIDE)
        bytes_by_wave[:, start : start + data.size] = data
        self._constants_copied += len(new_constants)

    def run(self, ops: int) -> Status:
        """Runs until about this many ops are done, or something needs Python. The GIL is released meanwhile."""
        self.state["slice_length"] = ops
        status = Status(self._schedule(self._state_address))
        while status is Status.OTHER_SHAPE:
            self._reshape()
            self.state["slice_length"] = self.state["fuel"] - _COST_OF_RESHAPING
            status = Status(self._schedule(self._state_address))
        self.status = status
        if self.program.has_drafts:
            self.program.interpreter.ops_left_for_drafts -= ops - int(self.state["fuel"])
        return status

    def hand_back_batch(self) -> range:
        """Gives up the workgroups that it has taken and not started. It takes no more until `take_batch` is called."""
        unstarted = range(int(self.state["next_group_number"]), int(self.state["batch_end"]))
        self.state["batch_end"] = unstarted.start
        self.state["batch_size"] = 0
        return unstarted

    def take_batch(self, groups: range) -> None:
        """Between workgroups, takes those that another worker has handed back, if any. After them it takes its own."""
        self.state["batch_size"] = self._batch_size
        if not groups:
            return
        width, height, _ = self._dispatch.launch.grid
        rows, x = divmod(groups.start, width)
        z, y = divmod(rows, height)
        self.state["next_group_number"] = groups.start
        self.state["next_group_id"] = (x, y, z)
        self.state["batch_end"] = groups.stop

    @property
    def current_wave_index(self) -> int:
        """The index of the wave whose turn it is."""
        return (int(self.state["current_wave"]) - self._first_wave) // _WAVE_STRIDE

    def give_turn_to(self, wave_index: int) -> None:
        """Has a wave run next, if it is ready, with a whole turn."""
        self.state["current_wave"] = self._first_wave + wave_index * _WAVE_STRIDE
        self.state["turn_fuel"] = self.state["turn_length"]

    @property
    def is_in_workgroup(self) -> bool:
        """Whether it has started a workgroup that has not finished."""
        return bool(self.state["waves_running"] or self.state["waves_at_barrier"])

    @property
    def group_number(self) -> int:
        """The number of the workgroup that it started last, counting in x first."""
        return int(self.state["next_group_number"]) - 1

    @property
    def groups_started(self) -> int:
        return int(self.state["groups_started"])

    @property
    def groups_finished(self) -> int:
        return int(self.state["groups_finished"])

    @property
    def clock(self) -> int:
        """How many ops it has run."""
        return int(self.state["clock"])


def finished_groups(workers: Iterable[Worker]) -> int:
    return sum(worker.groups_finished for worker in workers)
