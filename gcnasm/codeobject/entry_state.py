"""What a wave starts with. See "Initial Kernel Execution State" in LLVM's AMDGPU user guide."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from gcnasm.isa import BitField, features_of
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import ModeBit

if TYPE_CHECKING:
    from gcnasm.codeobject.descriptor import Descriptor

# The user SGPRs that a descriptor can ask for, in the order in which they are filled, and how many each takes.
USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}
# The system SGPRs, which follow the user SGPRs in this order and take one register each.
_WORKGROUP_IDS = ("workgroup_id_x", "workgroup_id_y", "workgroup_id_z")
SYSTEM_SGPRS = (*_WORKGROUP_IDS, "workgroup_info", "private_segment_wavefront_offset")
# Where a work-item's x, y and z lie in v0, on a target that packs them.
PACKED_ID_FIELDS = (BitField(0, 10), BitField(10, 10), BitField(20, 10))
# gfx12 has a workgroup's id x in ttmp9, and y and z in the halves of ttmp7, if either is enabled. ttmp8 has the wave's
# number and the dispatch's (RDNA4 manual 3.5.3.4). These instructions put each id into an SGPR.
WORKGROUP_ID_COPIES = ("s_mov_b32 {}, ttmp9", "s_and_b32 {}, ttmp7, 0xffff", "s_lshr_b32 {}, ttmp7, 16")
TTMP_OF_Y_AND_Z = reg.TTMP0 + 7
TTMP_OF_WAVE_ID = reg.TTMP0 + 8
TTMP_OF_X = reg.TTMP0 + 9
_TTMPS_ALWAYS_FILLED = reg.span(TTMP_OF_WAVE_ID) | reg.span(TTMP_OF_X)

# The fields of a descriptor that set MODE, and the lowest bit of MODE that each goes to.
_MODE_FIELDS = {
    "float_round_mode_32": ModeBit.ROUND_F32,
    "float_round_mode_16_64": ModeBit.ROUND_F16,
    "float_denorm_mode_32": ModeBit.ALLOWS_F32_INPUTS,
    "float_denorm_mode_16_64": ModeBit.ALLOWS_F16_INPUTS,
    "dx10_clamp": ModeBit.DX10_CLAMP,
    "ieee_mode": ModeBit.IEEE,
    "fp16_overflow": ModeBit.FP16_OVERFLOW,
}


class EntrySgprs(NamedTuple):
    """The run of SGPRs that holds one value when a wave starts."""

    first: int
    dwords: int

    @property
    def mask(self) -> int:
        """The same registers as a set."""
        return reg.span(self.first, self.dwords)


@dataclass(frozen=True)
class EntryState:
    """The registers that are filled before a kernel's first instruction. Sets of them are as in isa/registers.py."""

    sgprs: Mapping[str, EntrySgprs]  # by the names in USER_SGPRS and SYSTEM_SGPRS, and "kernarg_preload"
    id_dimensions: int  # how many of a work-item's x, y and z it is given
    ids_are_packed: bool  # into v0, as PACKED_ID_FIELDS says; otherwise they are in v0, v1 and v2
    id_vgprs: int  # the set of VGPRs that hold those ids
    defined: int  # the set of all the SGPRs and VGPRs above. EXEC always has a value, and is not in it
    mode: int  # the first value of the MODE register

    @classmethod
    def derive(cls, descriptor: Descriptor) -> EntryState:
        """Works the state out. Call `entry_state` instead, which does that once for each descriptor."""
        sgprs = _user_sgprs(descriptor) | _system_sgprs(descriptor)
        id_dimensions = descriptor["system_vgpr_workitem_id"] + 1
        ids_are_packed = descriptor.target.packed_ids
        id_vgprs = reg.span(reg.V0, 1 if ids_are_packed else id_dimensions)
        defined = id_vgprs
        for registers in sgprs.values():
            defined |= registers.mask
        if features_of(descriptor.target).workgroup_ids_in_ttmps:
            defined |= _TTMPS_ALWAYS_FILLED
            if descriptor["system_sgpr_workgroup_id_y"] or descriptor["system_sgpr_workgroup_id_z"]:
                defined |= reg.span(TTMP_OF_Y_AND_Z)
        mode = sum(descriptor[name] << bit for name, bit in _MODE_FIELDS.items())
        return cls(sgprs, id_dimensions, ids_are_packed, id_vgprs, defined, mode)


def entry_state(descriptor: Descriptor) -> EntryState:
    """What each wave of a kernel starts with. Every launch asks, so the descriptor keeps the answer."""
    return descriptor.cached_entry_state


def _user_sgprs(descriptor: Descriptor) -> dict[str, EntrySgprs]:
    sizes = {name: dwords for name, dwords in USER_SGPRS.items() if descriptor[f"user_sgpr_{name}"]}
    if preloaded_dwords := descriptor["user_sgpr_kernarg_preload_length"]:
        sizes["kernarg_preload"] = preloaded_dwords
    layout = {}
    first = 0
    for name, dwords in sizes.items():
        layout[name] = EntrySgprs(first, dwords)
        first += dwords
    return layout


def _system_sgprs(descriptor: Descriptor) -> dict[str, EntrySgprs]:
    names = [name for name in SYSTEM_SGPRS if descriptor[f"system_sgpr_{name}"]]
    if descriptor.target.architected_scratch:  # there that bit only turns scratch on, and no SGPR holds an offset
        names = [name for name in names if name != "private_segment_wavefront_offset"]
    if features_of(descriptor.target).workgroup_ids_in_ttmps:
        names = [name for name in names if name not in _WORKGROUP_IDS]
    return {name: EntrySgprs(first, 1) for first, name in enumerate(names, descriptor["user_sgpr_count"])}
