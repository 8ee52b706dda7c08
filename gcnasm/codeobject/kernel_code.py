"""amd_kernel_code_t, the 256-byte header of a kernel in code object v2, and the descriptor that equals it.

The layout is that of LLVM's AMDKernelCodeT.h. From RSRC1 to the user SGPRs' flags it is a descriptor's too.
"""

from collections.abc import Mapping

from gcnasm.codeobject import descriptor
from gcnasm.codeobject.descriptor import PROPERTIES, RSRC1, RSRC2
from gcnasm.codeobject.entry_state import USER_SGPRS
from gcnasm.codeobject.padding import align_up
from gcnasm.isa import BitField, Target, features_of

SIZE = 256

_WAVE_SIZE = 64
_LOG2_OF_WAVE32 = 5
_LDS_GRANULE = 512  # bytes
_SGPR_ALLOCATION = 16  # the hardware gives SGPRs this many at a time
_MOST_SGPRS = 102
_MOST_VGPRS = 256

# The header's name for each field that a descriptor has in the same bits, and the descriptor's name for it.
_SHARED_FIELDS = {
    "enable_dx10_clamp": "dx10_clamp",
    "enable_ieee_mode": "ieee_mode",
    "enable_sgpr_private_segment_wave_byte_offset": "system_sgpr_private_segment_wavefront_offset",
    "user_sgpr_count": "user_sgpr_count",
    "enable_sgpr_workgroup_id_x": "system_sgpr_workgroup_id_x",
    "enable_sgpr_workgroup_id_y": "system_sgpr_workgroup_id_y",
    "enable_sgpr_workgroup_id_z": "system_sgpr_workgroup_id_z",
    "enable_sgpr_workgroup_info": "system_sgpr_workgroup_info",
    "enable_vgpr_workitem_id": "system_vgpr_workitem_id",
    **{f"enable_sgpr_{name}": f"user_sgpr_{name}" for name in USER_SGPRS},
}
FIELDS = {
    "kernel_code_entry_byte_offset": BitField(128, 64),
    "compute_pgm_resource_registers": BitField(RSRC1, 64),
    "granulated_workitem_vgpr_count": descriptor.FIELDS["vgpr_granules"],
    "granulated_wavefront_sgpr_count": descriptor.FIELDS["sgpr_granules"],
    "float_mode": BitField(RSRC1 + 12, 8),
    **{name: descriptor.FIELDS[descriptor_name] for name, descriptor_name in _SHARED_FIELDS.items()},
    "granulated_lds_size": BitField(RSRC2 + 15, 9),
    "is_dynamic_callstack": BitField(PROPERTIES + 20),
    "workitem_private_segment_byte_size": BitField(480, 32),
    "workgroup_group_segment_byte_size": BitField(512, 32),
    "kernarg_segment_byte_size": BitField(576, 64),
    "wavefront_sgpr_count": BitField(672, 16),
    "workitem_vgpr_count": BitField(688, 16),
}
# The `.amdhsa_` directive that each field feeds, if it feeds one.
DESCRIPTOR_DIRECTIVES = {
    "granulated_workitem_vgpr_count": "next_free_vgpr",
    "granulated_wavefront_sgpr_count": "next_free_sgpr",
    "float_mode": "float_denorm_mode_32",
    **_SHARED_FIELDS,
    "is_dynamic_callstack": "uses_dynamic_stack",
    "workitem_private_segment_byte_size": "private_segment_fixed_size",
    "workgroup_group_segment_byte_size": "group_segment_fixed_size",
    "kernarg_segment_byte_size": "kernarg_size",
}
# Fields that say nothing of how the code runs, or that the runtime overwrote. The wave size counts only on RDNA.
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
# The other names that the old assemblers took for some fields.
SYNONYMS = {
    "compute_pgm_rsrc1_vgprs": "granulated_workitem_vgpr_count",
    "compute_pgm_rsrc1_sgprs": "granulated_wavefront_sgpr_count",
    "compute_pgm_rsrc1_priority": "priority",
    "compute_pgm_rsrc1_float_mode": "float_mode",
    "compute_pgm_rsrc1_priv": "priv",
    "compute_pgm_rsrc1_dx10_clamp": "enable_dx10_clamp",
    "compute_pgm_rsrc1_debug_mode": "debug_mode",
    "compute_pgm_rsrc1_ieee_mode": "enable_ieee_mode",
    "compute_pgm_rsrc2_scratch_en": "enable_sgpr_private_segment_wave_byte_offset",
    "compute_pgm_rsrc2_user_sgpr": "user_sgpr_count",
    "compute_pgm_rsrc2_trap_handler": "enable_trap_handler",
    "compute_pgm_rsrc2_tg_size_en": "enable_sgpr_workgroup_info",
    "compute_pgm_rsrc2_tidig_comp_cnt": "enable_vgpr_workitem_id",
    "compute_pgm_rsrc2_excp_en_msb": "enable_exception_msb",
    "compute_pgm_rsrc2_lds_size": "granulated_lds_size",
    "compute_pgm_rsrc2_excp_en": "enable_exception",
    "compute_pgm_rsrc2_tgid_x_en": "enable_sgpr_workgroup_id_x",
    "compute_pgm_rsrc2_tgid_y_en": "enable_sgpr_workgroup_id_y",
    "compute_pgm_rsrc2_tgid_z_en": "enable_sgpr_workgroup_id_z",
    "machine_kind": "amd_machine_kind",
    "machine_version_major": "amd_machine_version_major",
    "machine_version_minor": "amd_machine_version_minor",
    "machine_version_stepping": "amd_machine_version_stepping",
    "kernel_code_version_major": "amd_code_version_major",
    "kernel_code_version_minor": "amd_code_version_minor",
}

_SHARED_BITS = BitField(RSRC1, (PROPERTIES - RSRC1) + len(USER_SGPRS))  # RSRC1, RSRC2 and a flag for each user SGPR
_FLOAT_MODES = ("float_round_mode_32", "float_round_mode_16_64", "float_denorm_mode_32", "float_denorm_mode_16_64")
# A target with architected scratch has none of these directives.
_SCRATCH_DIRECTIVES = (
    "user_sgpr_private_segment_buffer",
    "user_sgpr_flat_scratch_init",
    "system_sgpr_private_segment_wavefront_offset",
)


def to_descriptor(header: bytes, target: Target) -> descriptor.Descriptor:
    """The descriptor that equals the header of a kernel in a binary."""
    header_bits = int.from_bytes(header, "little")
    old = _read_fields(header_bits)
    moved_fields = {
        "group_segment_fixed_size": _lds_bytes(old),
        "private_segment_fixed_size": old["workitem_private_segment_byte_size"],
        "kernarg_size": old["kernarg_segment_byte_size"],
        "entry_offset": old["kernel_code_entry_byte_offset"],
        "uses_dynamic_stack": old["is_dynamic_callstack"],
        "wavefront_size32": descriptor.FIELDS["wavefront_size32"].read(header_bits),
    }
    bits = header_bits & _SHARED_BITS.mask
    for name, value in moved_fields.items():
        bits = descriptor.FIELDS[name].write(bits, value)
    return descriptor.Descriptor(bits.to_bytes(descriptor.SIZE, "little"), target)


def descriptor_fields(settings: Mapping[str, int], target: Target) -> dict[str, int]:
    """The values of the `.amdhsa_` directives that equal the settings of a header in a source.

    As in the old assemblers, a field that is not set is 0.
    """
    bits = 0
    for name, value in settings.items():
        if name in FIELDS:
            bits = FIELDS[name].write(bits, value)
    old = _read_fields(bits)

    fields = {directive: old[name] for name, directive in DESCRIPTOR_DIRECTIVES.items()}
    fields |= {name: descriptor.FIELDS[name].read(bits) for name in _FLOAT_MODES}
    fields["next_free_vgpr"] = _next_free_vgpr(old, target)
    fields["next_free_sgpr"] = _next_free_sgpr(old, target)
    fields["group_segment_fixed_size"] = _lds_bytes(old)
    enabled_user_sgprs = sum(dwords for name, dwords in USER_SGPRS.items() if old[f"enable_sgpr_{name}"])
    fields["user_sgpr_count"] = max(old["user_sgpr_count"], enabled_user_sgprs)
    if features_of(target).has_wave32 and "enable_wavefront_size32" in settings:
        fields["wavefront_size32"] = settings["enable_wavefront_size32"]
    elif features_of(target).has_wave32 and "wavefront_size" in settings:  # as a power of two
        fields["wavefront_size32"] = int(settings["wavefront_size"] == _LOG2_OF_WAVE32)
    if target.unified_vgprs:
        fields["accum_offset"] = min(align_up(fields["next_free_vgpr"], descriptor.ACCUM_OFFSET_GRANULE), _MOST_VGPRS)
    if target.architected_scratch:  # a directive that is turned on stays, so that it is reported
        if not fields["user_sgpr_private_segment_buffer"]:  # then the bit for the wave's offset only turns scratch on
            fields["enable_private_segment"] = fields.pop("system_sgpr_private_segment_wavefront_offset")
        fields = {name: value for name, value in fields.items() if value or name not in _SCRATCH_DIRECTIVES}
    return fields


def _read_fields(bits: int) -> dict[str, int]:
    return {name: field.read(bits) for name, field in FIELDS.items()}


def _lds_bytes(old: Mapping[str, int]) -> int:
    return old["workgroup_group_segment_byte_size"] or _LDS_GRANULE * old["granulated_lds_size"]


def _next_free_vgpr(old: Mapping[str, int], target: Target) -> int:
    """A header counts VGPRs twice, in granules and one by one. The larger count is taken."""
    allocated = (old["granulated_workitem_vgpr_count"] + 1) * descriptor.vgpr_granule(target, _WAVE_SIZE)
    return max(allocated, min(old["workitem_vgpr_count"], _MOST_VGPRS))


def _next_free_sgpr(old: Mapping[str, int], target: Target) -> int:
    """The larger of a header's two counts of SGPRs, as far as a descriptor can ask for it."""
    allocated = align_up((old["granulated_wavefront_sgpr_count"] + 1) * descriptor.SGPR_GRANULE, _SGPR_ALLOCATION)
    most = target.sgprs - descriptor.RESERVED_SGPRS if target.fixed_sgprs else _MOST_SGPRS
    return min(max(allocated, old["wavefront_sgpr_count"]), most)
