"""A descriptor as the `.amdhsa_` directives that make it again."""

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.descriptor import FIELDS
from gcnasm.isa import registers as reg

_NOT_DIRECTIVES = ("entry_offset", "accum_granules", "vgpr_granules", "sgpr_granules", "wavefront_size32")
_DEFAULTS = {"float_denorm_mode_16_64": 3, "dx10_clamp": 1, "ieee_mode": 1, "system_sgpr_workgroup_id_x": 1}
_ALWAYS = ("group_segment_fixed_size", "private_segment_fixed_size", "kernarg_size", "user_sgpr_count")


def descriptor_directives(kernel: KernelInfo, used: int) -> dict[str, int]:
    """`used` holds the registers that the kernel's code names. Defaults are left out."""
    descriptor, target = kernel.descriptor, kernel.descriptor.target
    fields = {
        name: descriptor[name]
        for name in FIELDS
        if name not in _NOT_DIRECTIVES and (name in _ALWAYS or descriptor[name] != _DEFAULTS.get(name, 0))
    }
    if target.architected_scratch and fields.pop("system_sgpr_private_segment_wavefront_offset", 0):
        fields["enable_private_segment"] = 1
    fields["next_free_vgpr"] = descriptor.vgprs
    if target.unified_vgprs:
        fields["accum_offset"] = descriptor.accum_offset
    # The descriptor holds only the sum of the SGPRs and of those reserved above them, so reserve what leaves room.
    needed, total = (used & reg.SGPRS).bit_length(), descriptor.sgprs
    for_xnack = 4 * ("xnack" in target.modes and target.xnack is not False)
    reserved = 6
    if not target.architected_scratch and total - 6 < needed:
        fields["reserve_flat_scratch"], reserved = 0, max(for_xnack, 2)
        if total - reserved < needed and not for_xnack:
            fields["reserve_vcc"], reserved = 0, 0
    return fields | {"next_free_sgpr": min(max(total - reserved, 0), target.sgprs)}
