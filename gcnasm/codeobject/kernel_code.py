"""amd_kernel_code_t, the 256-byte header of a kernel in code object v2, and the descriptor that equals it."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from gcnasm.codeobject.descriptor import SYSTEM_SGPRS, USER_SGPRS
from gcnasm.isa import Target

SIZE = 256
_RESERVED_SGPRS = 6  # vcc, flat_scratch and xnack_mask
_RSRC1, _RSRC2, _PROPERTIES = 384, 416, 448


class Field(NamedTuple):
    low: int
    width: int
    descriptor: str = ""  # the descriptor directive that it feeds


FIELDS = {
    "kernel_code_entry_byte_offset": Field(128, 64),
    "compute_pgm_resource_registers": Field(_RSRC1, 64),
    "granulated_workitem_vgpr_count": Field(_RSRC1, 6, "next_free_vgpr"),
    "granulated_wavefront_sgpr_count": Field(_RSRC1 + 6, 4, "next_free_sgpr"),
    "float_mode": Field(_RSRC1 + 12, 8, "float_denorm_mode_32"),
    "enable_dx10_clamp": Field(_RSRC1 + 21, 1, "dx10_clamp"),
    "enable_ieee_mode": Field(_RSRC1 + 23, 1, "ieee_mode"),
    "enable_sgpr_private_segment_wave_byte_offset": Field(_RSRC2, 1, "system_sgpr_private_segment_wavefront_offset"),
    "user_sgpr_count": Field(_RSRC2 + 1, 5, "user_sgpr_count"),
    **{
        f"enable_sgpr_{name}": Field(_RSRC2 + 7 + n, 1, f"system_sgpr_{name}")
        for n, name in enumerate(SYSTEM_SGPRS[:4])
    },
    "enable_vgpr_workitem_id": Field(_RSRC2 + 11, 2, "system_vgpr_workitem_id"),
    "granulated_lds_size": Field(_RSRC2 + 15, 9),
    **{f"enable_sgpr_{name}": Field(_PROPERTIES + n, 1, f"user_sgpr_{name}") for n, name in enumerate(USER_SGPRS)},
    "is_dynamic_callstack": Field(_PROPERTIES + 20, 1, "uses_dynamic_stack"),
    "workitem_private_segment_byte_size": Field(480, 32, "private_segment_fixed_size"),
    "workgroup_group_segment_byte_size": Field(512, 32, "group_segment_fixed_size"),
    "kernarg_segment_byte_size": Field(576, 64, "kernarg_size"),
    "wavefront_sgpr_count": Field(672, 16),
    "workitem_vgpr_count": Field(688, 16),
}
# Fields that say nothing of how the code runs, or that the runtime overwrote.
IGNORED = frozenset(
    """amd_code_version_major amd_code_version_minor amd_machine_kind amd_machine_version_major amd_machine_version_minor
    amd_machine_version_stepping kernel_code_prefetch_byte_size max_scratch_backing_memory_byte_size priority priv
    debug_mode enable_trap_handler enable_exception_msb enable_exception enable_wgp_mode enable_mem_ordered
    enable_fwd_progress enable_sgpr_grid_workgroup_count_x enable_sgpr_grid_workgroup_count_y
    enable_sgpr_grid_workgroup_count_z enable_wavefront_size32 enable_ordered_append_gds private_element_size is_ptr64
    is_debug_enabled is_xnack_enabled gds_segment_byte_size workgroup_fbarrier_count reserved_vgpr_first
    reserved_vgpr_count reserved_sgpr_first reserved_sgpr_count debug_wavefront_private_segment_offset_sgpr
    debug_private_segment_buffer_sgpr kernarg_segment_alignment group_segment_alignment private_segment_alignment
    wavefront_size call_convention runtime_loader_kernel_symbol""".split()
)
_RSRC1_NAMES = {
    "vgprs": "granulated_workitem_vgpr_count", "sgprs": "granulated_wavefront_sgpr_count", "priority": "priority",
    "float_mode": "float_mode", "priv": "priv", "dx10_clamp": "enable_dx10_clamp", "debug_mode": "debug_mode",
    "ieee_mode": "enable_ieee_mode",
}  # fmt: skip
_RSRC2_NAMES = {
    "scratch_en": "enable_sgpr_private_segment_wave_byte_offset", "user_sgpr": "user_sgpr_count",
    "trap_handler": "enable_trap_handler", "tg_size_en": "enable_sgpr_workgroup_info",
    "tidig_comp_cnt": "enable_vgpr_workitem_id", "excp_en_msb": "enable_exception_msb",
    "lds_size": "granulated_lds_size", "excp_en": "enable_exception",
    **{f"tgid_{axis}_en": f"enable_sgpr_workgroup_id_{axis}" for axis in "xyz"},
}  # fmt: skip
SYNONYMS = {
    **{f"compute_pgm_rsrc1_{old}": new for old, new in _RSRC1_NAMES.items()},
    **{f"compute_pgm_rsrc2_{old}": new for old, new in _RSRC2_NAMES.items()},
    **{
        f"machine_{part}": f"amd_machine_{part}"
        for part in ("kind", "version_major", "version_minor", "version_stepping")
    },
    **{f"kernel_code_version_{part}": f"amd_code_version_{part}" for part in ("major", "minor")},
}


def read_settings(header: bytes) -> dict[str, int]:
    bits = int.from_bytes(header, "little")
    return {name: bits >> field.low & (1 << field.width) - 1 for name, field in FIELDS.items()}


def to_descriptor(header: bytes) -> bytes:
    """The two share their layout from byte 48 to the user SGPRs' flags."""
    old = read_settings(header)
    lds = old["workgroup_group_segment_byte_size"] or 512 * old["granulated_lds_size"]
    sizes = (lds, old["workitem_private_segment_byte_size"], old["kernarg_segment_byte_size"] & 0xFFFFFFFF)
    flags = header[56] & 0x7F | old["is_dynamic_callstack"] << 11
    return struct.pack("<3I4xQ24x8sH6x", *sizes, old["kernel_code_entry_byte_offset"], header[48:56], flags)


def descriptor_fields(settings: Mapping[str, int], target: Target) -> dict[str, int]:
    """The values of the `.amdhsa_` directives. As in the old assemblers, a field that is not set is 0."""
    bits = 0
    for name, value in settings.items():
        if field := FIELDS.get(name):
            mask = (1 << field.width) - 1 << field.low
            bits = bits & ~mask | value << field.low & mask
    old = read_settings(bits.to_bytes(SIZE, "little"))
    fields = {field.descriptor: old[name] for name, field in FIELDS.items() if field.descriptor}
    modes = ("round_mode_32", "round_mode_16_64", "denorm_mode_32", "denorm_mode_16_64")
    fields |= {f"float_{name}": old["float_mode"] >> 2 * n & 3 for n, name in enumerate(modes)}
    granule = 8 if target.unified_vgprs else 4
    fields["next_free_vgpr"] = max((fields["next_free_vgpr"] + 1) * granule, min(old["workitem_vgpr_count"], 256))
    sgprs = max(
        (fields["next_free_sgpr"] + 2) // 2 * 16, old["wavefront_sgpr_count"]
    )  # the hardware gives 16 at a time
    fields["next_free_sgpr"] = min(sgprs, target.sgprs - _RESERVED_SGPRS if target.fixed_sgprs else 102)
    fields["group_segment_fixed_size"] = fields["group_segment_fixed_size"] or 512 * old["granulated_lds_size"]
    fields["user_sgpr_count"] = max(
        fields["user_sgpr_count"], sum(fields[f"user_sgpr_{name}"] * n for name, n in USER_SGPRS.items())
    )
    if target.unified_vgprs:
        fields["accum_offset"] = min(fields["next_free_vgpr"] + -fields["next_free_vgpr"] % 4, 256)
    if target.architected_scratch:  # which has no such directives
        gone = (
            "user_sgpr_private_segment_buffer",
            "user_sgpr_flat_scratch_init",
            "system_sgpr_private_segment_wavefront_offset",
        )
        fields = {name: value for name, value in fields.items() if value or name not in gone}
    return fields
