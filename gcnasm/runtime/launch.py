"""A launch's shape, and the limits that it must keep. They are those of ROCm's runtime."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import LaunchError, plural
from gcnasm.isa import Target
from gcnasm.runtime.arrays import Array, DeviceArray

Size3 = tuple[int, int, int]
MOST_WORK_ITEMS = (1 << 32) - 1


@dataclass(frozen=True)
class Limits:
    """What a device allows."""

    compute_units: int
    lds_bytes: int
    block: int = 1024
    grid: Size3 = (MOST_WORK_ITEMS, 65536, 65536)


class PointerArgument(NamedTuple):
    """An array whose address goes at an offset in the kernarg bytes, once the device has given it one."""

    offset: int
    name: str
    array: Array | DeviceArray


@dataclass
class Launch:
    """A launch that has passed every check. `grid` counts workgroups."""

    grid: Size3
    block: Size3
    dynamic_lds: int = 0
    timeout: float | None = None
    kernarg: bytearray = field(default_factory=bytearray)
    pointers: list[PointerArgument] = field(default_factory=list)
    profile: bool = False
    trace: Callable[[str], object] | None = None
    trace_wave: tuple[int, int] = (0, 0)
    progress: Callable[[int, int], object] | None = None

    @property
    def dimensions(self) -> int:
        """What the kernel is told. HIP makes every launch three-dimensional (`ihipLaunchKernelCommand` in clr)."""
        return 3


@dataclass(frozen=True)
class Profile:
    """Counts from the emulator, the largest first. An instruction counts once for each wave that issues it."""

    by_class: dict[str, int]
    by_line: dict[str, int]
    conflicts_by_line: dict[str, int]
    bytes_read: int
    bytes_written: int
    lds_bytes_read: int
    lds_bytes_written: int

    @property
    def instructions(self) -> int:
        return sum(self.by_class.values())

    @property
    def bank_conflicts(self) -> int:
        return sum(self.conflicts_by_line.values())


@dataclass(frozen=True)
class LaunchResult:
    """`seconds` is the kernel's time on its device. An emulator's says nothing of a GPU's."""

    seconds: float
    profile: Profile | None = None


def whole_number(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise LaunchError(f"{what} must be a whole number, not {value!r}") from None


def size3(value: Any, what: str) -> Size3:
    sizes = list(value) if isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1 else [value]
    if not 1 <= len(sizes) <= 3:
        raise LaunchError(f"the {what} must have 1 to 3 dimensions, and has {len(sizes)}")
    x, y, z = (whole_number(size, f"each dimension of the {what}") for size in [*sizes, 1, 1][:3])
    if min(x, y, z) < 1:
        remedy = "no dimension can be 0 or less, so skip the launch when there is no work"
        raise LaunchError(f"the {what} is {_shape((x, y, z))}: {remedy}")
    return x, y, z


def _shape(sizes: tuple[int, ...]) -> str:
    return " x ".join(f"{size:,}" for size in sizes)


def check_launch(kernel: KernelInfo, target: Target, limits: Limits, launch: Launch) -> None:
    _check_block(kernel, target, limits, launch.block)
    for axis, groups, size, most in zip("xyz", launch.grid, launch.block, limits.grid, strict=True):
        remedy = "let each workgroup loop over more of the work, or spread the grid over more dimensions"
        if groups * size > MOST_WORK_ITEMS:
            raise LaunchError(
                f"{groups:,} workgroups of {size:,} make {groups * size:,} work-items in {axis}, and the limit is "
                f"{MOST_WORK_ITEMS:,} (2^32 - 1): use at most {MOST_WORK_ITEMS // size:,} workgroups; {remedy}"
            )
        if groups > most:
            raise LaunchError(f"the grid has {groups:,} workgroups in {axis}, and the limit is {most:,}: {remedy}")
    total = kernel.lds_bytes + launch.dynamic_lds
    if total > limits.lds_bytes:
        raise LaunchError(
            f"{kernel.name} needs {total:,} bytes of LDS ({kernel.lds_bytes:,} static and {launch.dynamic_lds:,} "
            f"dynamic), and a workgroup on {target.name} can have {limits.lds_bytes:,}: "
            f"make the tile smaller by {total - limits.lds_bytes:,} bytes or more"
        )


def _check_block(kernel: KernelInfo, target: Target, limits: Limits, block: Size3) -> None:
    size, descriptor = math.prod(block), kernel.descriptor
    asked = f"a block of {_shape(block)} has {plural(size, 'work-item')}"
    if size > limits.block:
        raise LaunchError(f"{asked}, and the device's limit is {limits.block:,}: use smaller blocks, and more of them")
    if kernel.required_block and block != kernel.required_block:
        required = _shape(kernel.required_block)
        raise LaunchError(
            f"the block is {_shape(block)}, and the reqd_workgroup_size of {kernel.name} is {required}: use that"
        )
    if kernel.max_block and size > kernel.max_block:
        raise LaunchError(
            f"{asked}, and the max_flat_workgroup_size of {kernel.name} is {kernel.max_block:,}: "
            "use a smaller block, or raise that in the metadata"
        )
    vgpr_file = target.vgpr_file * target.wave_size // descriptor.wave_size
    largest = vgpr_file // descriptor.vgprs * target.simds * descriptor.wave_size
    if size > largest:
        waves = -(-size // (descriptor.wave_size * target.simds))
        raise LaunchError(
            f"{asked}, so {plural(waves, 'wave')} share each SIMD; at {descriptor.vgprs} VGPRs each they need "
            f"{waves * descriptor.vgprs} registers, and there are {vgpr_file}: "
            f"use a block of at most {largest:,}, or at most {vgpr_file // waves} VGPRs"
        )
