"""A descriptor as the `.amdhsa_` directives that make it again."""

from gcnasm.codeobject.descriptor import RESERVED_SGPRS, Descriptor

Directives = dict[str, int]  # the value of each, by its name without `.amdhsa_`

_NOT_DIRECTIVES = ("entry_offset", "accum_granules", "vgpr_granules", "sgpr_granules")
_ALWAYS_WRITTEN = ("group_segment_fixed_size", "private_segment_fixed_size", "kernarg_size", "user_sgpr_count")
_NONZERO_DEFAULTS = {"float_denorm_mode_16_64": 3, "dx10_clamp": 1, "ieee_mode": 1, "system_sgpr_workgroup_id_x": 1}
# RDNA's own, whose defaults depend on clang's version and flags.
_ALWAYS_WRITTEN_ON_RDNA = ("wavefront_size32", "workgroup_processor_mode", "memory_ordered", "forward_progress")

# How many SGPRs are reserved without flat_scratch.
_RESERVED_WITH_XNACK = 4
_RESERVED_FOR_VCC = 2


def descriptor_directives(descriptor: Descriptor, used_registers: int) -> Directives:
    """The directives for a kernel whose code names this set of registers. Those at their defaults are left out."""
    directives = {}
    target = descriptor.target
    features = descriptor.isa.features
    for name in descriptor.fields:
        if name in _ALWAYS_WRITTEN_ON_RDNA:
            is_written = features.has_wave32
        else:
            is_default = descriptor[name] == _NONZERO_DEFAULTS.get(name, 0)
            is_written = name in _ALWAYS_WRITTEN or not (is_default or name in _NOT_DIRECTIVES)
        if is_written:
            directives[name] = descriptor[name]

    if target.architected_scratch and "system_sgpr_private_segment_wavefront_offset" in directives:
        directives["enable_private_segment"] = directives.pop("system_sgpr_private_segment_wavefront_offset")
    directives["next_free_vgpr"] = descriptor.vgprs
    if target.unified_vgprs:
        directives["accum_offset"] = descriptor.accum_offset
    named_sgprs = (used_registers & descriptor.isa.sgprs).bit_length()
    if not features.allocates_sgprs:
        return directives | {"next_free_sgpr": named_sgprs}
    return directives | _sgpr_directives(descriptor, named_sgprs)


def descriptor_block(kernel_name: str, directives: Directives) -> list[str]:
    """The lines that put a descriptor at the current place."""
    settings = [f".amdhsa_{name} {value}" for name, value in directives.items()]
    return [f".amdhsa_kernel {kernel_name}", *settings, ".end_amdhsa_kernel"]


def _sgpr_directives(descriptor: Descriptor, named_sgprs: int) -> Directives:
    """A descriptor has only the sum of the named and the reserved SGPRs. This reserves as many as leave enough room."""
    target = descriptor.target
    spare = descriptor.sgprs - named_sgprs
    may_have_xnack = "xnack" in target.modes and target.xnack is not False
    directives = {}
    if target.architected_scratch or spare >= RESERVED_SGPRS:
        reserved = RESERVED_SGPRS
    else:
        directives["reserve_flat_scratch"] = 0
        if may_have_xnack:
            reserved = _RESERVED_WITH_XNACK
        elif spare >= _RESERVED_FOR_VCC:
            reserved = _RESERVED_FOR_VCC
        else:
            directives["reserve_vcc"] = 0
            reserved = 0
    directives["next_free_sgpr"] = min(descriptor.sgprs - reserved, target.sgprs)
    return directives
