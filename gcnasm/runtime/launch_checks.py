"""Refuses a launch that passes a limit of its device or its kernel. The limits are those of ROCm's runtime."""

import math

from gcnasm.analysis.occupancy import (
    largest_block,
    most_vgprs,
    resident_workgroups,
    simds_for_workgroup,
    vgprs_per_simd,
)
from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import plural
from gcnasm.runtime.launch import (
    AXES,
    MOST_WORK_ITEMS,
    Launch,
    LaunchRefused,
    Limits,
    Refusal,
    Size3,
    check_not_empty,
    format_shape,
)

_FOR_A_LARGE_GRID = "let each workgroup loop over more of the work, or spread the grid over more dimensions"


def check_launch(kernel: KernelInfo, limits: Limits, launch: Launch) -> None:
    check_not_empty(launch.grid, "grid")
    check_not_empty(launch.block, "block")
    _check_block(kernel, limits, launch)
    _check_registers(kernel, launch)
    _check_grid(limits, launch)
    _check_lds(kernel, limits, launch)
    if launch.work_items is not None:
        _check_work_items(kernel, launch, launch.work_items)
    if launch.is_cooperative:
        _check_residency(kernel, limits, launch)


def resident_capacity(kernel: KernelInfo, limits: Limits, launch: Launch) -> int:
    """How many of a launch's workgroups the device holds at once."""
    lds_bytes = kernel.lds_bytes + launch.dynamic_lds
    return limits.compute_units * resident_workgroups(kernel, launch.group_size, lds_bytes)


def _describe_block(launch: Launch) -> str:
    return f"a block of {format_shape(launch.block)} has {plural(launch.group_size, 'work-item')}"


def _check_block(kernel: KernelInfo, limits: Limits, launch: Launch) -> None:
    if launch.group_size > limits.block:
        raise LaunchRefused(
            Refusal.BLOCK,
            f"{_describe_block(launch)}, and the device's limit is {limits.block:,}: "
            "use smaller blocks, and more of them",
        )
    required = kernel.required_block
    if required and launch.block != required:
        raise LaunchRefused(
            Refusal.REQUIRED_BLOCK,
            f"the block is {format_shape(launch.block)}, "
            f"and the reqd_workgroup_size of {kernel.name} is {format_shape(required)}: use that",
        )
    largest = kernel.max_block
    if largest and launch.group_size > largest:
        raise LaunchRefused(
            Refusal.LAUNCH_BOUNDS,
            f"{_describe_block(launch)}, and the max_flat_workgroup_size of {kernel.name} is {largest:,}: "
            "use a smaller block, or raise that in the metadata",
        )


def _check_registers(kernel: KernelInfo, launch: Launch) -> None:
    """All the waves of a workgroup must fit in the VGPRs of one compute unit."""
    descriptor = kernel.descriptor
    fitting = largest_block(descriptor)
    if launch.group_size > fitting:
        waves = math.ceil(launch.group_size / (descriptor.wave_size * simds_for_workgroup(descriptor)))
        raise LaunchRefused(
            Refusal.REGISTERS,
            f"{_describe_block(launch)}, so {plural(waves, 'wave')} share each SIMD; "
            f"at {descriptor.vgprs} VGPRs each they need {waves * descriptor.vgprs} registers, "
            f"and there are {vgprs_per_simd(descriptor)}: "
            f"use a block of at most {fitting:,}, or at most {most_vgprs(descriptor, launch.group_size)} VGPRs",
        )


def _check_grid(limits: Limits, launch: Launch) -> None:
    sizes = zip(AXES, launch.grid, launch.block, launch.grid_in_work_items, limits.grid, strict=True)
    for axis, groups, size, work_items, most_groups in sizes:
        if work_items > MOST_WORK_ITEMS:
            raise LaunchRefused(
                Refusal.GRID,
                f"{groups:,} workgroups of {size:,} make {work_items:,} work-items in {axis}, "
                f"and the limit is {MOST_WORK_ITEMS:,} (2^32 - 1): "
                f"use at most {MOST_WORK_ITEMS // size:,} workgroups; {_FOR_A_LARGE_GRID}",
            )
        if groups > most_groups:
            raise LaunchRefused(
                Refusal.GRID,
                f"the grid has {groups:,} workgroups in {axis}, and the limit is {most_groups:,}: {_FOR_A_LARGE_GRID}",
            )


def _check_lds(kernel: KernelInfo, limits: Limits, launch: Launch) -> None:
    if launch.dynamic_lds < 0:
        raise LaunchRefused(Refusal.LDS, f"dynamic LDS is a number of bytes, and cannot be {launch.dynamic_lds}")
    total = kernel.lds_bytes + launch.dynamic_lds
    if total > limits.lds_bytes:
        raise LaunchRefused(
            Refusal.LDS,
            f"{kernel.name} needs {total:,} bytes of LDS ({kernel.lds_bytes:,} static and {launch.dynamic_lds:,} "
            f"dynamic), and a workgroup on {kernel.descriptor.target.name} can have {limits.lds_bytes:,}: "
            f"make the tile smaller by {total - limits.lds_bytes:,} bytes or more",
        )


def _check_work_items(kernel: KernelInfo, launch: Launch, work_items: Size3) -> None:
    shape = f"a grid of {format_shape(work_items)} work-items in blocks of {format_shape(launch.block)}"
    groups = tuple(math.ceil(items / size) for items, size in zip(work_items, launch.block, strict=True))
    if groups != tuple(launch.grid):
        raise LaunchRefused(
            Refusal.GRID, f"{shape} has {format_shape(groups)} workgroups, and not {format_shape(launch.grid)}"
        )
    # As in clr's ihipModuleLaunchKernel. A block that is larger than the grid shrinks to it, and so is whole.
    is_partial = any(remainder and count > 1 for remainder, count in zip(launch.remainders, groups, strict=True))
    if is_partial and kernel.metadata.get(".uniform_work_group_size") == 1:
        raise LaunchRefused(
            Refusal.NOT_UNIFORM,
            f"{shape} ends in a partial workgroup, and {kernel.name} has uniform_work_group_size: "
            "round the grid up to whole blocks, or compile with -fno-offload-uniform-block",
        )


def _check_residency(kernel: KernelInfo, limits: Limits, launch: Launch) -> None:
    capacity = resident_capacity(kernel, limits, launch)
    if launch.group_count > capacity:
        raise LaunchRefused(
            Refusal.NOT_RESIDENT,
            f"a cooperative launch needs all its {launch.group_count:,} workgroups on the device at once, and that "
            f"holds {capacity:,} of these, {capacity // limits.compute_units:,} on each compute unit: "
            "launch no more than that and let each loop over the work, or use fewer registers or less LDS",
        )
