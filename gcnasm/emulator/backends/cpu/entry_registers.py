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

from gcnasm.codeobject.entry_state import PACKED_ID_FIELDS, TTMP_OF_X, TTMP_OF_Y_AND_Z, EntryState, entry_state
from gcnasm.emulator.backends.cpu.dispatch import Dispatch
from gcnasm.emulator.ir import slots
from gcnasm.isa import Isa, resource
from gcnasm.runtime.launch import AXES, Size3

_DWORD_MASK = 0xFFFFFFFF

# The lowest bits of the fields of the workgroup-info SGPR: Vega manual 3.12, and CDNA3 manual 3.13.
_INFO_WAVE_ID = 20
_INFO_IS_FIRST_WAVE = 31

# The same for ttmp8 on gfx12: RDNA4 manual 3.5.3.4.
_TTMP8_WAVE_ID = 25
_TTMP8_HAS_Y_AND_Z = 30

# The lowest bits of the fields of a buffer resource, above its base address: Vega manual 8.1.8.
_SWIZZLE_ENABLE = 63
_NUM_RECORDS = 64
_LAST_DWORD = 96
_DST_SEL = 96
_NUM_FORMAT = 108
_ELEMENT_SIZE = 115  # only gfx8 has it
_INDEX_STRIDE = 117
_ADD_TID_ENABLE = 119
# Values of those fields.
_CHANNELS_IN_ORDER = 0o7654
_UNSIGNED_INTEGERS = 4
_FORMAT_32_UINT = 20  # on gfx10: isa_tables/symbols.toml
_ELEMENTS_OF_A_DWORD = 1
_INDEX_STRIDE_FOR_LANES = {32: 2, 64: 3}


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
    # See FLAT_SCRATCH in CDNA3 manual 3.1. RDNA has no such operand.
    worker["is_given_flat_scratch"] = lowered.isa.target.architected_scratch and not lowered.isa.features.has_wave32
    if lowered.isa.features.workgroup_ids_in_ttmps:
        worker["has_ids_in_ttmps"] = 1
        worker["group_id_slots"] = [TTMP_OF_X, slots.DISCARD, slots.DISCARD]
        has_y_and_z = (entry.defined >> TTMP_OF_Y_AND_Z) & 1
        waves["entry_wave_id"] = (np.arange(len(waves)) << _TTMP8_WAVE_ID) | (has_y_and_z << _TTMP8_HAS_Y_AND_Z)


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
    match name:
        case "private_segment_buffer":
            return _scratch_resource(int(waves[index]["scratch_address"]), dispatch.scratch_bytes, isa)
        case "flat_scratch_init" if isa.features.flat_scratch_init_is_offset:
            return dispatch.scratch_bytes << 32  # an offset of 0, and then the size
        case "flat_scratch_init":
            return int(waves[index]["scratch_address"])
        case "private_segment_size":
            return dispatch.scratch_bytes
        case "kernarg_preload":
            return _preloaded_kernarg(dispatch)
        case "workgroup_info":
            return _workgroup_info(index, len(waves), has_wave_id=isa.features.workgroup_info_has_wave_id)
        case _:  # the dispatch's id and the wave's offset in scratch are 0, and the scheduler sets the workgroup's ids
            return dispatch.pointers.get(name, 0)


def _scratch_resource(address: int, bytes_per_lane: int, isa: Isa) -> int:
    """The buffer resource of a wave's scratch: dwords, swizzled over its lanes, with the lane's id added."""
    lanes = isa.wave_size
    if isa.features.buffer_has_bounds_modes:
        unchecked_dwords = (_FORMAT_32_UINT << resource.FORMAT.low) | (resource.NO_BOUNDS << resource.OOB_SELECT.low)
        of_family = (unchecked_dwords | resource.RESOURCE_LEVEL.mask) << _LAST_DWORD
    else:
        of_family = (_UNSIGNED_INTEGERS << _NUM_FORMAT) | (_ELEMENTS_OF_A_DWORD << _ELEMENT_SIZE)
    return (
        address
        | (1 << _SWIZZLE_ENABLE)
        | ((bytes_per_lane * lanes) << _NUM_RECORDS)
        | (_CHANNELS_IN_ORDER << _DST_SEL)
        | of_family
        | (_INDEX_STRIDE_FOR_LANES[lanes] << _INDEX_STRIDE)
        | (1 << _ADD_TID_ENABLE)
    )


def _preloaded_kernarg(dispatch: Dispatch) -> int:
    descriptor = dispatch.program.lowered.kernel.descriptor
    start = 4 * descriptor["user_sgpr_kernarg_preload_offset"]
    size = 4 * descriptor["user_sgpr_kernarg_preload_length"]
    return int.from_bytes(dispatch.launch.kernarg[start : start + size], "little")


def _workgroup_info(index: int, wave_count: int, *, has_wave_id: bool) -> int:
    info = wave_count
    if index == 0:
        info |= 1 << _INFO_IS_FIRST_WAVE
    if has_wave_id:
        info |= index << _INFO_WAVE_ID
    return info
