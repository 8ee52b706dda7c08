"""What a wave's SGPRs hold when it starts. See "Initial Kernel Execution State" in LLVM's AMDGPU user guide."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gcnasm.codeobject.entry_state import TTMP_OF_Y_AND_Z, EntryState
from gcnasm.isa import Isa, resource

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


class Scratch(NamedTuple):
    """A wave's."""

    address: int
    bytes_per_lane: int


def sgpr_value(name: str, isa: Isa, pointers: Mapping[str, int], scratch: Scratch) -> int:
    """What the run of SGPRs with this name has, as one number, if that is the same for every workgroup."""
    match name:
        case "private_segment_buffer":
            return _scratch_resource(*scratch, isa)
        case "flat_scratch_init" if isa.features.flat_scratch_init_is_offset:
            return scratch.bytes_per_lane << 32  # an offset of 0, and then the size
        case "flat_scratch_init":
            return scratch.address
        case "private_segment_size":
            return scratch.bytes_per_lane
        case _:  # the dispatch's id and the wave's offset in scratch are 0
            return pointers.get(name, 0)


def is_given_flat_scratch(isa: Isa) -> bool:
    """See FLAT_SCRATCH in CDNA3 manual 3.1. RDNA has no such operand."""
    return isa.target.architected_scratch and not isa.features.has_wave32


def info_of_wave(index: int, isa: Isa) -> int:
    """The workgroup-info SGPR, apart from the count of waves in its low bits."""
    info = 1 << _INFO_IS_FIRST_WAVE if index == 0 else 0
    return info | (index << _INFO_WAVE_ID) if isa.features.workgroup_info_has_wave_id else info


def ttmp_of_wave(index: Any, entry: EntryState) -> Any:
    """ttmp8 on gfx12. The index may be an array, or a generated value."""
    has_y_and_z = (entry.defined >> TTMP_OF_Y_AND_Z) & 1
    return (index << _TTMP8_WAVE_ID) | (has_y_and_z << _TTMP8_HAS_Y_AND_Z)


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
