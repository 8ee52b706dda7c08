"""The values that a worker's waves start with. codeobject/entry_state.py says which registers they go in.

They are worked out once for a worker, and again for a partial workgroup. The scheduler copies them at the start of each
workgroup, and adds its ids.
See "Initial Kernel Execution State" in LLVM's AMDGPU user guide.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcnasm.codeobject.entry_state import PACKED_ID_FIELDS, TTMP_OF_X, EntryState, entry_state
from gcnasm.emulator.backends import entry_values
from gcnasm.emulator.backends.cpu.dispatch import Dispatch
from gcnasm.emulator.ir import slots
from gcnasm.runtime.launch import AXES, Size3

_DWORD_MASK = 0xFFFFFFFF


def set_entry_registers(dispatch: Dispatch, block: Size3, waves: Any, worker: Any) -> None:
    """Fills in the entry values of a worker's WAVE records, which have their scratch, and of its WORKER record.

    `block` is the workgroup's own size. The work-items of a partial one are packed into waves as if that were the block:
    see ComputeUnit::startWavefront in AMD's model for gem5.
    """
    lowered = dispatch.program.lowered
    entry = entry_state(lowered.kernel.descriptor)
    lanes = lowered.isa.wave_size

    ids = _work_item_ids(block, lanes, entry.id_dimensions, entry.ids_are_packed)
    _, id_registers, _ = ids.shape
    waves["entry_ids"][:, :id_registers, :lanes] = ids
    waves["entry_exec"] = _exec_masks(math.prod(block), lanes)
    waves["entry_mode"] = lowered.survey.first_mode
    _set_sgprs(dispatch, entry, waves)

    worker["id_registers"] = id_registers
    worker["group_id_slots"] = [_group_id_slot(entry, axis) for axis in AXES]
    worker["is_given_flat_scratch"] = entry_values.is_given_flat_scratch(lowered.isa)
    if lowered.isa.features.workgroup_ids_in_ttmps:
        worker["has_ids_in_ttmps"] = 1
        worker["group_id_slots"] = [TTMP_OF_X, slots.DISCARD, slots.DISCARD]
        waves["entry_wave_id"] = entry_values.ttmp_of_wave(np.arange(len(waves)), entry)


@lru_cache(maxsize=64)
def _work_item_ids(block: Size3, lanes: int, dimensions: int, are_packed: bool) -> NDArray[np.uint32]:
    """The first VGPRs of a workgroup, indexed by wave, register and lane."""
    width, height, _ = block
    wave_count = math.ceil(math.prod(block) / lanes)
    numbers = np.arange(wave_count * lanes, dtype=np.uint32).reshape(wave_count, lanes)
    x = numbers % width
    y = (numbers // width) % height
    z = numbers // (width * height)
    registers = [x, y, z][:dimensions]
    if are_packed:
        shifted = [ids << field.low for ids, field in zip(registers, PACKED_ID_FIELDS, strict=False)]
        registers = [np.bitwise_or.reduce(shifted)]
    return np.stack(registers, axis=1)


def _exec_masks(group_size: int, lanes: int) -> list[int]:
    """EXEC for each wave. The last may not be full."""
    return [(1 << min(lanes, group_size - first_item)) - 1 for first_item in range(0, group_size, lanes)]


def _group_id_slot(entry: EntryState, axis: str) -> int:
    registers = entry.sgprs.get(f"workgroup_id_{axis}")
    return slots.DISCARD if registers is None else registers.first


def _set_sgprs(dispatch: Dispatch, entry: EntryState, waves: Any) -> None:
    scalars = waves["entry_scalars"]
    _, room = scalars.shape
    if dispatch.scratch_bytes or "workgroup_info" in entry.sgprs:
        for index in range(len(waves)):
            scalars[index] = _sgprs_of_wave(dispatch, entry, waves, index, room)
    else:  # all the waves get the same
        scalars[:] = _sgprs_of_wave(dispatch, entry, waves, 0, room)


def _sgprs_of_wave(dispatch: Dispatch, entry: EntryState, waves: Any, index: int, count: int) -> list[int]:
    """A wave's first `count` SGPRs. A damaged descriptor may ask for more, which are left out."""
    sgprs = [0] * count
    for name, (first, dwords) in entry.sgprs.items():
        value = _value_of(name, dispatch, waves, index)
        for register in range(first, min(first + dwords, count)):
            sgprs[register] = value & _DWORD_MASK
            value >>= 32
    return sgprs


def _value_of(name: str, dispatch: Dispatch, waves: Any, index: int) -> int:
    """What a wave has in the run of SGPRs with this name, as one number."""
    isa = dispatch.program.lowered.isa
    if name == "kernarg_preload":
        return _preloaded_kernarg(dispatch)
    if name == "workgroup_info":
        return len(waves) | entry_values.info_of_wave(index, isa)
    scratch = entry_values.Scratch(int(waves[index]["scratch_address"]), dispatch.scratch_bytes)
    return entry_values.sgpr_value(name, isa, dispatch.pointers, scratch)


def _preloaded_kernarg(dispatch: Dispatch) -> int:
    descriptor = dispatch.program.lowered.kernel.descriptor
    start = 4 * descriptor["user_sgpr_kernarg_preload_offset"]
    size = 4 * descriptor["user_sgpr_kernarg_preload_length"]
    return int.from_bytes(dispatch.launch.kernarg[start : start + size], "little")
