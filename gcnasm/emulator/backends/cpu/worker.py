"""Room for one workgroup at a time: its waves, LDS and scratch."""

import ctypes
import math
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.host_memory import Bytes, sparse_memory
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.backends.cpu.state import WIDEST_WAVE, Status
from gcnasm.emulator.ir import slots
from gcnasm.isa import features_of
from gcnasm.runtime import Launch

_SCHEDULER = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)
_TURN = 50_000  # ops that a wave may run before the next has a turn, so that one can wait for another in a loop
_WAVE_STRIDE = (
    (state.WAVE.itemsize + 4 * slots.CONSTANT_SLOTS) // 4096 * 4096 + 4096 + 1216
)  # off the page, for the caches
# A private segment's resource: four 32-bit channels, swizzled in dwords over 64 lanes, with the lane's id added.
_SCRATCH_RESOURCE = 0o7654 | 4 << 12 | 1 << 19 | 3 << 21 | 1 << 23


class Dispatch(Protocol):
    """What the workers of one launch share."""

    program: Program
    launch: Launch
    space: AddressSpace
    code_address: int
    counter: Any  # an array of one: the first workgroup that no worker has taken
    scratch_bytes: int  # for each lane
    pointers: dict[str, int]  # the device addresses that user SGPRs can hold

    def map(self, name: str, data: Bytes, *, is_shared: bool = True) -> int: ...


class Worker:
    def __init__(self, dispatch: Dispatch) -> None:
        program, launch = dispatch.program, dispatch.launch
        self.program = program
        count = -(-math.prod(launch.block) // WIDEST_WAVE)
        self._memory = sparse_memory(count * _WAVE_STRIDE)
        self.waves: Any = np.ndarray(count, state.WAVE, self._memory, strides=(_WAVE_STRIDE,))
        self._state = np.zeros(1, state.WORKER)
        self.state: Any = self._state[0]
        self.visits = sparse_memory(program.table.nbytes).view(np.uint64)
        self._lds = sparse_memory(state.LDS_ALLOCATION)
        self._schedule = _SCHEDULER(program.interpreter.scheduler)
        self._constants_copied = 0
        self._batch = min(max(math.prod(launch.grid) // 512, 1), 256)  # workgroups that it takes at a time
        self.has_paused = False  # at the end of its last slice, and not for another reason

        lds_size = program.lowered.kernel.lds_bytes + launch.dynamic_lds
        lds_size += -lds_size % program.lowered.isa.target.lds_granule
        self.lds = self._lds[state.LDS_MARGIN :][:lds_size]
        shared = {
            "worker": self._state.ctypes.data,
            "slot_table": dispatch.space.slots.ctypes.data,
            "lds": self._lds.ctypes.data + state.LDS_MARGIN,
            "lds_size": lds_size,
            "scratch_size": dispatch.scratch_bytes,
            "code_base": dispatch.code_address,
            "code_size": program.lowered.code_size,
            "block_table": program.table.ctypes.data,
            "visits": self.visits.ctypes.data,
            "entry_mode": program.lowered.survey.first_mode,
            "fault_instruction": state.NO_FAULT,
            "index": np.arange(count),
            "next_wave": [self._memory.ctypes.data + (index + 1) % count * _WAVE_STRIDE for index in range(count)],
            "gather": program.interpreter.gathers,
            "scatter": program.interpreter.scatters,
        }
        for name, value in shared.items():
            self.waves[name] = value
        self._set_ids(launch)
        are_alike = not dispatch.scratch_bytes and not program.lowered.kernel.descriptor["system_sgpr_workgroup_info"]
        for index in range(1 if are_alike else count):
            self._set_entry_scalars(dispatch, index)
        if are_alike:
            self.waves["entry_scalars"][1:] = self.waves["entry_scalars"][0]
        self._set_schedule(dispatch)

    def run(self, ops: int) -> Status:
        """Runs until about this many ops are done, or something needs Python. The GIL is released meanwhile."""
        self.state["slice_length"] = ops
        status = Status(self._schedule(self._state.ctypes.data))
        self.has_paused = status is Status.PAUSED
        return status

    def hand_back_batch(self) -> range:
        """The workgroups that it has taken and not yet started. It takes no more until `take_batch` is called."""
        rest = range(int(self.state["next_group_number"]), int(self.state["batch_end"]))
        self.state["batch_end"] = self.state["next_group_number"]
        self.state["batch_size"] = 0
        return rest

    def take_batch(self, groups: range) -> None:
        """Between workgroups, gives it those that another has handed back, if any. After them it takes its own."""
        self.state["batch_size"] = self._batch
        self.state["next_group_number"] = groups.start
        self.state["batch_end"] = groups.stop
        width, height, _ = self.state["grid"].tolist()
        self.state["next_group_id"] = (
            groups.start % width,
            groups.start // width % height,
            groups.start // (width * height),
        )

    @property
    def current_wave_index(self) -> int:
        """Of the wave whose turn it is."""
        return (int(self.state["current_wave"]) - int(self.state["first_wave"])) // _WAVE_STRIDE

    @property
    def wave(self) -> Any:
        """The wave whose turn it is."""
        return self.waves[self.current_wave_index]

    @property
    def is_in_workgroup(self) -> bool:
        """Whether it has started a workgroup that has not finished."""
        return bool(self.state["waves_running"] or self.state["waves_at_barrier"])

    @property
    def group(self) -> tuple[int, ...]:
        return tuple(map(int, self.state["group_id"]))

    @property
    def group_number(self) -> int:
        """Of the workgroup that it started last, counting in x first."""
        return int(self.state["next_group_number"]) - 1

    def copy_constants(self) -> None:
        values = np.array(list(self.program.lowered.constants)[self._constants_copied :], np.uint64).view(np.uint8)
        start = state.scalar_offset(slots.SCALAR_SLOTS) + 8 * self._constants_copied
        self._memory.reshape(len(self.waves), _WAVE_STRIDE)[:, start : start + values.size] = values
        self._constants_copied += values.size // 8

    def _set_ids(self, launch: Launch) -> None:
        (width, height, _), total = launch.block, math.prod(launch.block)
        flat = np.arange(len(self.waves) * WIDEST_WAVE, dtype=np.uint32).reshape(-1, WIDEST_WAVE)
        ids = [flat % width, flat // width % height, flat // (width * height)]
        ids = ids[: self.program.lowered.kernel.descriptor["system_vgpr_workitem_id"] + 1]
        if self.program.lowered.isa.target.packed_ids:
            ids = [np.bitwise_or.reduce([one << 10 * axis for axis, one in enumerate(ids)])]
        self.waves["entry_ids"][:, : len(ids)] = np.stack(ids, axis=1)
        self.waves["entry_exec"] = [
            (1 << min(WIDEST_WAVE, total - first)) - 1 for first in range(0, total, WIDEST_WAVE)
        ]
        self.state["id_registers"] = len(ids)

    def _set_entry_scalars(self, dispatch: Dispatch, index: int) -> None:
        descriptor, wave = self.program.lowered.kernel.descriptor, self.waves[index]
        size, scratch = int(wave["scratch_size"]), 0
        if size:
            memory = sparse_memory(size * WIDEST_WAVE)
            scratch = dispatch.map("the wave's scratch", memory, is_shared=False)
            wave["scratch"] = memory.ctypes.data
            wave["scratch_address"] = scratch
        workgroup_info = (int(index == 0) << 31) | len(self.waves)
        if features_of(self.program.lowered.isa.target).workgroup_info_has_wave_id:
            workgroup_info |= index << 20
        preloaded = dispatch.launch.kernarg[4 * descriptor["user_sgpr_kernarg_preload_offset"] :]
        values = dispatch.pointers | {
            "private_segment_buffer": scratch | 1 << 63 | size * WIDEST_WAVE << 64 | _SCRATCH_RESOURCE << 96,
            "flat_scratch_init": size << 32
            if features_of(self.program.lowered.isa.target).flat_scratch_init_is_offset
            else scratch,
            "private_segment_size": size,
            "kernarg_preload": int.from_bytes(preloaded[:128], "little"),
            "workgroup_info": workgroup_info,
        }
        scalars = wave["entry_scalars"]
        for name, (first, dwords) in descriptor.entry_sgprs().items():
            for slot in range(first, min(first + dwords, len(scalars))):
                scalars[slot] = values.get(name, 0) >> 32 * (slot - first) & 0xFFFFFFFF

    def _set_schedule(self, dispatch: Dispatch) -> None:
        kernel, groups = self.program.lowered.kernel, math.prod(dispatch.launch.grid)
        entry_sgprs = kernel.descriptor.entry_sgprs()
        fields = {
            "first_wave": self._memory.ctypes.data,
            "current_wave": self._memory.ctypes.data,
            "wave_count": len(self.waves),
            "entry": self.program.lowered.entry,
            "group_id_slots": [entry_sgprs.get(f"workgroup_id_{axis}", (slots.DISCARD,))[0] for axis in "xyz"],
            "grid": dispatch.launch.grid,
            "group_counter": dispatch.counter.ctypes.data,
            "group_count": groups,
            "turn_length": _TURN,
            "turn_fuel": _TURN,
            "batch_size": self._batch,
        }
        for name, value in fields.items():
            self.state[name] = value


def finished_groups(workers: Iterable[Worker]) -> int:
    return sum(int(worker.state["groups_finished"]) for worker in workers)
