"""The 64-byte kernel descriptor. See "Kernel Descriptor" in LLVM's AMDGPU user guide."""

from dataclasses import dataclass
from functools import cache, cached_property

from gcnasm.codeobject.entry_state import EntrySgprs, EntryState
from gcnasm.isa import BitField, Isa, Target, features_of, isa_of

SIZE = 64

# The lowest bit of each word that holds several fields.
RSRC3 = 8 * 44  # COMPUTE_PGM_RSRC3
RSRC1 = 8 * 48
RSRC2 = 8 * 52
PROPERTIES = 8 * 56

# A field that an `.amdhsa_` directive sets has that directive's name.
FIELDS = {
    "group_segment_fixed_size": BitField(0, 32),
    "private_segment_fixed_size": BitField(32, 32),
    "kernarg_size": BitField(64, 32),
    "entry_offset": BitField(128, 64),
    "accum_granules": BitField(RSRC3, 6),
    "tg_split": BitField(RSRC3 + 16),
    "vgpr_granules": BitField(RSRC1, 6),
    "sgpr_granules": BitField(RSRC1 + 6, 4),
    "float_round_mode_32": BitField(RSRC1 + 12, 2),
    "float_round_mode_16_64": BitField(RSRC1 + 14, 2),
    "float_denorm_mode_32": BitField(RSRC1 + 16, 2),
    "float_denorm_mode_16_64": BitField(RSRC1 + 18, 2),
    "dx10_clamp": BitField(RSRC1 + 21),
    "ieee_mode": BitField(RSRC1 + 23),
    "fp16_overflow": BitField(RSRC1 + 26),
    "system_sgpr_private_segment_wavefront_offset": BitField(RSRC2),
    "user_sgpr_count": BitField(RSRC2 + 1, 5),
    "system_sgpr_workgroup_id_x": BitField(RSRC2 + 7),
    "system_sgpr_workgroup_id_y": BitField(RSRC2 + 8),
    "system_sgpr_workgroup_id_z": BitField(RSRC2 + 9),
    "system_sgpr_workgroup_info": BitField(RSRC2 + 10),
    "system_vgpr_workitem_id": BitField(RSRC2 + 11, 2),
    "exception_fp_ieee_invalid_op": BitField(RSRC2 + 24),
    "exception_fp_denorm_src": BitField(RSRC2 + 25),
    "exception_fp_ieee_div_zero": BitField(RSRC2 + 26),
    "exception_fp_ieee_overflow": BitField(RSRC2 + 27),
    "exception_fp_ieee_underflow": BitField(RSRC2 + 28),
    "exception_fp_ieee_inexact": BitField(RSRC2 + 29),
    "exception_int_div_zero": BitField(RSRC2 + 30),
    "user_sgpr_private_segment_buffer": BitField(PROPERTIES),
    "user_sgpr_dispatch_ptr": BitField(PROPERTIES + 1),
    "user_sgpr_queue_ptr": BitField(PROPERTIES + 2),
    "user_sgpr_kernarg_segment_ptr": BitField(PROPERTIES + 3),
    "user_sgpr_dispatch_id": BitField(PROPERTIES + 4),
    "user_sgpr_flat_scratch_init": BitField(PROPERTIES + 5),
    "user_sgpr_private_segment_size": BitField(PROPERTIES + 6),
    "wavefront_size32": BitField(PROPERTIES + 10),
    "uses_dynamic_stack": BitField(PROPERTIES + 11),
    "user_sgpr_kernarg_preload_length": BitField(PROPERTIES + 16, 7),
    "user_sgpr_kernarg_preload_offset": BitField(PROPERTIES + 23, 9),
}
_RDNA_FIELDS = {
    "workgroup_processor_mode": BitField(RSRC1 + 29),
    "memory_ordered": BitField(RSRC1 + 30),
    "forward_progress": BitField(RSRC1 + 31),
}
_INST_PREF_SIZE = RSRC3 + 4


@cache
def fields_of(target: Target) -> dict[str, BitField]:
    """FIELDS, with those that RDNA adds, and without those whose bits it uses for something else."""
    features = features_of(target)
    if not features.has_wave32:
        return FIELDS
    fields = FIELDS | _RDNA_FIELDS
    del fields["accum_granules"], fields["tg_split"]
    if target.inst_pref_bits:
        fields["inst_pref_size"] = BitField(_INST_PREF_SIZE, target.inst_pref_bits)
    if features.has_ieee_mode:
        fields["shared_vgpr_count"] = BitField(RSRC3, 4)
    else:
        fields["round_robin_scheduling"] = fields.pop("dx10_clamp")
        del fields["ieee_mode"]
    return fields


# A descriptor counts registers in granules, less one.
SGPR_GRANULE = 8
ACCUM_OFFSET_GRANULE = 4
_FIXED_SGPR_ALLOCATION = 128  # what a wave has on a target whose descriptors do not count SGPRs

RESERVED_SGPRS = 6  # for vcc, flat_scratch and xnack_mask, above those that the code names


def vgpr_granule(target: Target, wave_size: int) -> int:
    """How many VGPRs one step of a descriptor's count stands for."""
    return 8 if target.unified_vgprs or wave_size == 32 else 4


@dataclass(frozen=True)
class Descriptor:
    """A kernel's descriptor, as read for a target. `descriptor["ieee_mode"]` reads one of its `fields`."""

    data: bytes
    target: Target

    def __getitem__(self, name: str) -> int:
        """A field of FIELDS that the target lacks is 0."""
        return self.fields[name].read(self._bits) if name in self.fields or name not in FIELDS else 0

    @cached_property
    def fields(self) -> dict[str, BitField]:
        return fields_of(self.target)

    @cached_property
    def _bits(self) -> int:
        return int.from_bytes(self.data, "little")

    @property
    def wave_size(self) -> int:
        return 32 if self["wavefront_size32"] and features_of(self.target).has_wave32 else 64

    @property
    def isa(self) -> Isa:
        return isa_of(self.target, self.wave_size)

    @property
    def vgprs(self) -> int:
        """How many VGPRs a wave is given, AGPRs included where they share the register file."""
        return (self["vgpr_granules"] + 1) * vgpr_granule(self.target, self.wave_size)

    @property
    def accum_offset(self) -> int:
        """How many of `vgprs` are ordinary VGPRs."""
        if not self.target.unified_vgprs:
            return self.vgprs
        return (self["accum_granules"] + 1) * ACCUM_OFFSET_GRANULE

    @property
    def sgprs(self) -> int:
        """How many SGPRs a wave is given, vcc and the other reserved ones included."""
        if not features_of(self.target).allocates_sgprs:
            return _FIXED_SGPR_ALLOCATION
        return (self["sgpr_granules"] + 1) * SGPR_GRANULE

    @cached_property
    def cached_entry_state(self) -> EntryState:
        """Where `entry_state` keeps its answer."""
        return EntryState.derive(self)

    def entry_sgprs(self) -> dict[str, EntrySgprs]:
        """What the SGPRs hold when a wave starts."""
        return dict(self.cached_entry_state.sgprs)
