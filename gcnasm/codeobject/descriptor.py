"""The 64-byte kernel descriptor. See "Kernel Descriptor" in LLVM's AMDGPU user guide."""

from dataclasses import dataclass
from typing import NamedTuple

from gcnasm.isa import Target, features_of

SIZE = 64
_RSRC3, _RSRC1, _RSRC2, _PROPERTIES = 352, 384, 416, 448

# Each field's lowest bit and width. Those that an `.amdhsa_` directive sets have its name.
FIELDS = {
    "group_segment_fixed_size": (0, 32),
    "private_segment_fixed_size": (32, 32),
    "kernarg_size": (64, 32),
    "entry_offset": (128, 64),
    "accum_granules": (_RSRC3, 6),
    "tg_split": (_RSRC3 + 16, 1),
    "vgpr_granules": (_RSRC1, 6),
    "sgpr_granules": (_RSRC1 + 6, 4),
    "float_round_mode_32": (_RSRC1 + 12, 2),
    "float_round_mode_16_64": (_RSRC1 + 14, 2),
    "float_denorm_mode_32": (_RSRC1 + 16, 2),
    "float_denorm_mode_16_64": (_RSRC1 + 18, 2),
    "dx10_clamp": (_RSRC1 + 21, 1),
    "ieee_mode": (_RSRC1 + 23, 1),
    "fp16_overflow": (_RSRC1 + 26, 1),
    "system_sgpr_private_segment_wavefront_offset": (_RSRC2, 1),
    "user_sgpr_count": (_RSRC2 + 1, 5),
    "system_sgpr_workgroup_id_x": (_RSRC2 + 7, 1),
    "system_sgpr_workgroup_id_y": (_RSRC2 + 8, 1),
    "system_sgpr_workgroup_id_z": (_RSRC2 + 9, 1),
    "system_sgpr_workgroup_info": (_RSRC2 + 10, 1),
    "system_vgpr_workitem_id": (_RSRC2 + 11, 2),
    "exception_fp_ieee_invalid_op": (_RSRC2 + 24, 1),
    "exception_fp_denorm_src": (_RSRC2 + 25, 1),
    "exception_fp_ieee_div_zero": (_RSRC2 + 26, 1),
    "exception_fp_ieee_overflow": (_RSRC2 + 27, 1),
    "exception_fp_ieee_underflow": (_RSRC2 + 28, 1),
    "exception_fp_ieee_inexact": (_RSRC2 + 29, 1),
    "exception_int_div_zero": (_RSRC2 + 30, 1),
    "user_sgpr_private_segment_buffer": (_PROPERTIES, 1),
    "user_sgpr_dispatch_ptr": (_PROPERTIES + 1, 1),
    "user_sgpr_queue_ptr": (_PROPERTIES + 2, 1),
    "user_sgpr_kernarg_segment_ptr": (_PROPERTIES + 3, 1),
    "user_sgpr_dispatch_id": (_PROPERTIES + 4, 1),
    "user_sgpr_flat_scratch_init": (_PROPERTIES + 5, 1),
    "user_sgpr_private_segment_size": (_PROPERTIES + 6, 1),
    "wavefront_size32": (_PROPERTIES + 10, 1),
    "uses_dynamic_stack": (_PROPERTIES + 11, 1),
    "user_sgpr_kernarg_preload_length": (_PROPERTIES + 16, 7),
    "user_sgpr_kernarg_preload_offset": (_PROPERTIES + 23, 9),
}

# The SGPRs that the hardware fills, in order, and how many each takes.
USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}
SYSTEM_SGPRS = (
    "workgroup_id_x",
    "workgroup_id_y",
    "workgroup_id_z",
    "workgroup_info",
    "private_segment_wavefront_offset",
)


class EntrySgprs(NamedTuple):
    first: int
    dwords: int


@dataclass(frozen=True)
class Descriptor:
    """`descriptor["ieee_mode"]` reads a field of FIELDS."""

    data: bytes
    target: Target

    def __getitem__(self, name: str) -> int:
        low, width = FIELDS[name]
        return int.from_bytes(self.data, "little") >> low & (1 << width) - 1

    @property
    def wave_size(self) -> int:
        return 32 if self["wavefront_size32"] and features_of(self.target).has_wave32 else 64

    @property
    def vgprs(self) -> int:
        """How many a wave is given, AGPRs included where they share the file."""
        granule = 8 if self.target.unified_vgprs or self.wave_size == 32 else 4
        return (self["vgpr_granules"] + 1) * granule

    @property
    def accum_offset(self) -> int:
        """How many of those are ordinary VGPRs."""
        return (self["accum_granules"] + 1) * 4 if self.target.unified_vgprs else self.vgprs

    @property
    def sgprs(self) -> int:
        """How many a wave is given, vcc and the other reserved ones included."""
        return (self["sgpr_granules"] + 1) * 8 if features_of(self.target).allocates_sgprs else 128

    def entry_sgprs(self) -> dict[str, EntrySgprs]:
        """What the SGPRs hold when a wave starts."""
        layout, position = {}, 0
        sizes = {name: dwords * self[f"user_sgpr_{name}"] for name, dwords in USER_SGPRS.items()}
        for name, dwords in (sizes | {"kernarg_preload": self["user_sgpr_kernarg_preload_length"]}).items():
            if dwords:
                layout[name] = EntrySgprs(position, dwords)
                position += dwords
        position = self["user_sgpr_count"]
        for name in SYSTEM_SGPRS[: -1 if self.target.architected_scratch else None]:
            if self[f"system_sgpr_{name}"]:
                layout[name] = EntrySgprs(position, 1)
                position += 1
        return layout
