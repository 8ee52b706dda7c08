"""The descriptor and the metadata of a kernel that gcnasm writes itself: for a signature, or from code object v2.

`fields` always holds the values of the `.amdhsa_` directives, by the rest of their names.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from gcnasm.codeobject.descriptor import RESERVED_SGPRS
from gcnasm.isa import Target, features_of

# How many SGPRs gfx8 sets aside if this one is reserved, largest first (LLVM's getNumExtraSGPRs).
RESERVED_WITH = {"flat_scratch": 6, "vcc": 2}
MOST_WORK_ITEMS = 1024  # in a workgroup
ALIGN_ENTRY = ".p2align 8"  # a kernel's first instruction is at a multiple of 256 bytes

_KERNARG_ALIGNMENT = 8  # bytes


def descriptor_lines(name: str, fields: Mapping[str, int]) -> list[str]:
    """The directives that put a kernel's descriptor into .rodata."""
    return [
        ".pushsection .rodata",
        ".p2align 6",
        f".amdhsa_kernel {name}",
        *(f".amdhsa_{field} {value}" for field, value in fields.items()),
        ".end_amdhsa_kernel",
        ".popsection",
    ]


def kernel_metadata(
    name: str,
    fields: Mapping[str, int],
    target: Target,
    arguments: list[dict[str, Any]],
    *,
    largest_block: int,
    required_block: Sequence[int],
) -> dict[str, Any]:
    """The entry of `amdhsa.kernels` that agrees with a descriptor. `required_block` has three sizes, or none."""
    metadata = {
        ".name": name,
        ".symbol": f"{name}.kd",
        ".kernarg_segment_size": fields["kernarg_size"],
        ".kernarg_segment_align": _KERNARG_ALIGNMENT,
        ".group_segment_fixed_size": fields["group_segment_fixed_size"],
        ".private_segment_fixed_size": fields.get("private_segment_fixed_size", 0),
        ".wavefront_size": 32 if fields.get("wavefront_size32", target.wave_size == 32) else 64,
        ".sgpr_count": _sgpr_count(fields["next_free_sgpr"], target),
        ".vgpr_count": fields["next_free_vgpr"],
        ".max_flat_workgroup_size": largest_block,
    }
    if required_block:
        metadata[".reqd_workgroup_size"] = list(required_block)
    metadata[".args"] = arguments
    return metadata


def _sgpr_count(numbered: int, target: Target) -> int:
    """The SGPRs that a wave is given: those with numbers, then vcc, flat_scratch and xnack_mask."""
    count = numbered
    if features_of(target).allocates_sgprs:
        count += RESERVED_SGPRS
    return min(count, target.sgprs) if target.fixed_sgprs else count
