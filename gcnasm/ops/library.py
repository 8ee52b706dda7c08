"""The shipped kernels, built and loaded once for each device."""

import threading
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.api.building import assemble
from gcnasm.api.devices import open_device
from gcnasm.codeobject import CodeObject
from gcnasm.diagnostics import LaunchError, join
from gcnasm.files import ASM
from gcnasm.isa import Target, parse_target
from gcnasm.runtime import Device, Kernel, Module
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.device import DEFAULT_TARGET

Defines = tuple[tuple[str, int], ...]
_LOCK = threading.Lock()


@cache
def _default_device() -> Device:
    return open_device()


def choose_device(device: Device | str | None) -> Device:
    if device is not None and not isinstance(device, Device | str):
        raise LaunchError(f"device must come from gcnasm.open_device(), and this is a {type(device).__name__}")
    return _default_device() if device is None else open_device(device) if isinstance(device, str) else device


def target_of(device: Device) -> Target:
    return device.target or parse_target(DEFAULT_TARGET)


@lru_cache(256)
def build(source: str, target: Target, defines: Defines = ()) -> CodeObject:
    if not target.is_gcn:
        raise LaunchError(f"the shipped kernels are for gfx8, gfx9 and CDNA, and the device is {target.name}")
    return assemble(ASM / f"{source}.s", target=target, defines=dict(defines))


def kernel(device: Device, source: str, name: str | None = None, **defines: int) -> Kernel:
    key = (source, tuple(sorted(defines.items())))
    with _LOCK:
        modules: dict[object, Module] = vars(device).setdefault("_library", {})  # so that they end with the device
        if key not in modules:
            modules[key] = device.load(build(source, target_of(device), key[1]))
    return modules[key][name or source]


def array_of(value: ArrayLike, name: str, *dtypes: type[Any]) -> Array:
    """An input as an array, if it has one of these types. Nothing is converted in silence."""
    array = np.asarray(value)
    if array.dtype.newbyteorder("=") not in dtypes:
        wanted = join((np.dtype(dtype).name for dtype in dtypes), "or")
        raise LaunchError(f"{name} must be {wanted}, and is {array.dtype}: convert it with astype()")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def number_of(value: Any, name: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise LaunchError(f"{name} must be a number, and is a {type(value).__name__}")
    return float(value)


def check_updatable(array: Any, name: str) -> None:
    if not isinstance(array, np.ndarray) or not array.flags.writeable:
        raise LaunchError(f"{name} is updated in place, so it must be a writable NumPy array")
