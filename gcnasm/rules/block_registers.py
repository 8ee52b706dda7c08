"""A kernel has too many VGPRs for the largest workgroup that it declares.

All the waves of a workgroup share the register files of one compute unit. With a required size that does not fit, every
launch is refused. With only a largest size that does not, some are, and that is a warning.

For example, where a workgroup may have 1,024 work-items:

    .amdhsa_next_free_vgpr 128

Write instead:

    .amdhsa_next_free_vgpr 128
    .max_flat_workgroup_size: 512
"""

from collections.abc import Iterator
from math import prod

from gcnasm.analysis.occupancy import largest_block, most_vgprs
from gcnasm.diagnostics import Diagnostic, Here, Severity
from gcnasm.rules.context import LintContext

NAME = "block-registers"
_MOST_WORK_ITEMS = 1024  # in a workgroup. To declare more is a metadata-mismatch


def check(context: LintContext) -> Iterator[Diagnostic]:
    for kernel in context.kernels:
        is_required = kernel.required_block is not None
        declared = prod(kernel.required_block) if kernel.required_block else kernel.max_block or 0
        fitting = largest_block(kernel.descriptor)
        if not fitting < declared <= _MOST_WORK_ITEMS:
            continue
        if context.program and kernel.symbol in context.program.kernels_of_any_block:
            continue
        message = (
            f"{kernel.name} has {kernel.descriptor.vgprs} VGPRs, which leave room for a workgroup of {fitting:,}, "
            f"and it {'requires' if is_required else 'allows'} one of {declared:,}"
        )
        hint = f"use at most {most_vgprs(kernel.descriptor, declared)} VGPRs, or declare at most {fitting:,} work-items"
        origin = context.descriptor_origin(kernel, "next_free_vgpr")
        key = ".reqd_workgroup_size" if is_required else ".max_flat_workgroup_size"
        size_origin = context.kernel_metadata_origin(kernel, key)
        note = size_origin.note(Here("the size is declared here")) if size_origin else None
        severity: Severity = "error" if is_required else "warning"
        yield context.finding(NAME, message, origin, hint, kernel=kernel, note=note, severity=severity)
