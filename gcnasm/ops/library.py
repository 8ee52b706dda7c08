"""The shipped kernels, built and loaded once for each device, and launched within its limits."""

import logging
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product
from typing import Any

from gcnasm.api.building import assemble
from gcnasm.api.devices import GpuOrEmulator, open_device
from gcnasm.codeobject import CodeObject
from gcnasm.diagnostics import LaunchError
from gcnasm.files import ASM
from gcnasm.isa import Target, isa_of, parse_target
from gcnasm.runtime import Device, DeviceArray, Kernel, Module
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.device import DEFAULT_TARGET
from gcnasm.runtime.launch import MOST_WORK_ITEMS, Size3

WAVE = 64
Defines = tuple[tuple[str, int], ...]
_LOCK = threading.Lock()
_NOT_FOR_RDNA = "the shipped kernels are for gfx8, gfx9 and CDNA"


@cache
def _default_device() -> Device:
    return open_device()


def choose_device(device: Device | str | None) -> Device:
    """Where the shipped kernels are to run. Beside a GPU that they are not written for, "auto" takes the emulator."""
    if device is not None and not isinstance(device, Device | str):
        raise LaunchError(f"device must come from gcnasm.open_device(), and this is a {type(device).__name__}")
    if not isinstance(device, Device):
        device = _default_device() if device is None else open_device(device)
    if isa_of(target_of(device)).can_decode:
        return device
    if isinstance(device, GpuOrEmulator):
        _warn_of_fallback(str(device))
        return device.emulator
    raise LaunchError(
        f"{_NOT_FOR_RDNA}, and {device} is RDNA: choose the device auto or emu, to run them on the emulator"
    )


@cache
def _warn_of_fallback(gpu: str) -> None:
    """It is cached so that it is said once."""
    logging.getLogger("gcnasm").warning("%s, and %s is RDNA, so the emulator will run them", _NOT_FOR_RDNA, gpu)


def target_of(device: Device) -> Target:
    return device.target or parse_target(DEFAULT_TARGET)


@lru_cache(256)
def build(source: str, target: Target, defines: Defines = ()) -> CodeObject:
    if not isa_of(target).can_decode:
        raise LaunchError(f"{_NOT_FOR_RDNA}, and the device is {target.name}")
    return assemble(ASM / f"{source}.s", target=target, defines=dict(defines))


def kernel(device: Device, source: str, name: str | None = None, /, **defines: int) -> Kernel:
    key = (source, tuple(sorted(defines.items())))
    with _LOCK:
        modules: dict[object, Module] = vars(device).setdefault("_library", {})  # so that they end with the device
        if key not in modules:
            modules[key] = device.load(build(source, target_of(device), key[1]))
    return modules[key][name or source]


def launch(chosen: Kernel, grid: Size3, block: int, arguments: Sequence[Any]) -> None:
    """Runs a kernel that begins with `declare_grid`: in one launch, or in pieces if the grid passes a limit."""
    limits = chosen.device.limits()
    most = (min(limits.grid[0], MOST_WORK_ITEMS // block), *limits.grid[1:])
    for first in product(*(range(0, size, step) for size, step in zip(grid, most, strict=True))):
        piece = [min(size - start, step) for size, start, step in zip(grid, first, most, strict=True)]
        chosen(piece, block, (*first, *arguments))


def resident(device: Device, array: Array) -> Array | DeviceArray:
    """An input of several launches. A GPU gets it once, and the emulator reads it where it is."""
    return array if device.is_emulated else device.to_device(array)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def power_of_two_above(number: int) -> int:
    """The least that is not below it."""
    return 1 << max(number - 1, 0).bit_length()
