"""The shipped kernels: where they run, their builds and modules, and launches that keep within a device's limits."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

from gcnasm.api.building import assemble
from gcnasm.api.devices import open_device
from gcnasm.codeobject import CodeObject
from gcnasm.diagnostics import LaunchError
from gcnasm.files import ASM
from gcnasm.isa import Target, parse_target
from gcnasm.runtime import Device, DeviceArray, Kernel
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.device import DEFAULT_TARGET
from gcnasm.runtime.launch import MOST_WORK_ITEMS, Size3

_BUILDS_KEPT = 256
_LOADING = threading.Lock()


class _Variant(NamedTuple):
    """A source in asm/, without its suffix, and the symbols that it is built with."""

    source: str
    defines: tuple[tuple[str, int], ...]


def choose_device(device: Device | str | None) -> Device:
    """Where the shipped kernels are to run."""
    if device is None:
        return _default_device()
    if isinstance(device, str):
        return open_device(device)
    if not isinstance(device, Device):
        raise LaunchError(f"device must come from gcnasm.open_device(), and this is a {type(device).__name__}")
    return device


def target_of(device: Device) -> Target:
    """The target that the shipped kernels are built for on a device."""
    return device.target or parse_target(DEFAULT_TARGET)


def wave_size_of(device: Device) -> int:
    """The lanes in a wave of the shipped kernels: 32 on RDNA, and otherwise 64."""
    return target_of(device).wave_size


def shipped_kernel(device: Device, source: str, name: str | None = None, /, **defines: int) -> Kernel:
    """A kernel of asm/SOURCE.s, by default the one that is named like its file. A device loads each variant once."""
    variant = _Variant(source, tuple(sorted(defines.items())))
    with _LOADING:
        modules = device.module_cache
        if variant not in modules:
            modules[variant] = device.load(_build(variant, target_of(device)))
    return modules[variant][name or source]


def launch(kernel: Kernel, grid: Size3, block: int, arguments: Sequence[Any]) -> None:
    """Runs a kernel that begins with `declare_grid`: in one launch, or in several if the grid passes a limit."""
    most_x, most_y, most_z = kernel.device.limits().grid
    largest_grid = (min(most_x, MOST_WORK_ITEMS // block), most_y, most_z)
    cuts = [_cut(size, largest) for size, largest in zip(grid, largest_grid, strict=True)]
    for part in product(*cuts):
        first_group = [groups.start for groups in part]
        kernel([len(groups) for groups in part], block, (*first_group, *arguments))


def resident(device: Device, array: Array) -> Array | DeviceArray:
    """An input for several launches. It is copied to a GPU once, and the emulator reads it where it is."""
    return array if device.is_emulated else device.to_device(array)


def ceil_div(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def next_power_of_two(number: int) -> int:
    """The lowest power of two that is not below a number."""
    return 1 << max(number - 1, 0).bit_length()


def _cut(size: int, longest: int) -> list[range]:
    """The numbers from 0 up to `size`, in runs of at most `longest`."""
    return [range(first, min(first + longest, size)) for first in range(0, size, longest)]


@cache
def _default_device() -> Device:
    return open_device()


@lru_cache(_BUILDS_KEPT)
def _build(variant: _Variant, target: Target) -> CodeObject:
    return assemble(ASM / f"{variant.source}.s", target=target, defines=dict(variant.defines))
