"""Refuses a launch that passes a limit of its device or its kernel. The limits are those of ROCm's runtime."""

import math

from gcnasm.analysis.occupancy import largest_block, most_vgprs, vgprs_per_simd
from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import LaunchError, plural
from gcnasm.runtime.launch import AXES, MOST_WORK_ITEMS, Launch, Limits, check_not_empty, format_shape

_FOR_A_LARGE_GRID = "let each workgroup loop over more of the work, or spread the grid over more dimensions"


def check_launch(kernel: KernelInfo, limits: Limits, launch: Launch) -> None:
    check_not_empty(launch.grid, "grid")
    check_not_empty(launch.block, "block")
    _check_block(kernel, limits, launch)
    _check_registers(kernel, launch)
    _check_grid(limits, launch)
    _check_lds(kernel, limits, launch)


def _describe_block(launch: Launch) -> str:
    return f"a block of {format_shape(launch.block)} has {plural(launch.group_size, 'work-item')}"


def _check_block(kernel: KernelInfo, limits: Limits, launch: Launch) -> None:
    if launch.group_size > limits.block:
        raise LaunchError(
            f"{_describe_block(launch)}, and the device's limit is {limits.block:,}: "
            "use smaller blocks, and more of them"
        )
    required = kernel.required_block
    if required and launch.block != required:
        raise LaunchError(
            f"the block is {format_shape(launch.block)}, "
            f"and the reqd_workgroup_size of {kernel.name} is {format_shape(required)}: use that"
        )
    largest = kernel.max_block
    if largest and launch.group_size > largest:
        raise LaunchError(
            f"{_describe_block(launch)}, and the max_flat_workgroup_size of {kernel.name} is {largest:,}: "
            "use a smaller block, or raise that in the metadata"
        )


def _check_registers(kernel: KernelInfo, launch: Launch) -> None:
    """All the waves of a workgroup must fit in the VGPRs of one compute unit."""
    descriptor = kernel.descriptor
    fitting = largest_block(descriptor)
    if launch.group_size > fitting:
        waves = math.ceil(launch.group_size / (descriptor.wave_size * descriptor.target.simds))
        raise LaunchError(
            f"{_describe_block(launch)}, so {plural(waves, 'wave')} share each SIMD; "
            f"at {descriptor.vgprs} VGPRs each they need {waves * descriptor.vgprs} registers, "
            f"and there are {vgprs_per_simd(descriptor)}: "
            f"use a block of at most {fitting:,}, or at most {most_vgprs(descriptor, launch.group_size)} VGPRs"
        )


def _check_grid(limits: Limits, launch: Launch) -> None:
    for axis, groups, size, most_groups in zip(AXES, launch.grid, launch.block, limits.grid, strict=True):
        if groups * size > MOST_WORK_ITEMS:
            raise LaunchError(
                f"{groups:,} workgroups of {size:,} make {groups * size:,} work-items in {axis}, "
                f"and the limit is {MOST_WORK_ITEMS:,} (2^32 - 1): "
                f"use at most {MOST_WORK_ITEMS // size:,} workgroups; {_FOR_A_LARGE_GRID}"
            )
        if groups > most_groups:
            raise LaunchError(
                f"the grid has {groups:,} workgroups in {axis}, and the limit is {most_groups:,}: {_FOR_A_LARGE_GRID}"
            )


def _check_lds(kernel: KernelInfo, limits: Limits, launch: Launch) -> None:
    if launch.dynamic_lds < 0:
        raise LaunchError(f"dynamic LDS is a number of bytes, and cannot be {launch.dynamic_lds}")
    total = kernel.lds_bytes + launch.dynamic_lds
    if total > limits.lds_bytes:
        raise LaunchError(
            f"{kernel.name} needs {total:,} bytes of LDS ({kernel.lds_bytes:,} static and {launch.dynamic_lds:,} "
            f"dynamic), and a workgroup on {kernel.descriptor.target.name} can have {limits.lds_bytes:,}: "
            f"make the tile smaller by {total - limits.lds_bytes:,} bytes or more"
        )
