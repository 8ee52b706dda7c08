"""The interface of a device, and the checks that come before any of them does anything."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gcnasm.codeobject import Binary, CodeObject, KernelInfo
from gcnasm.codeobject.files import fitting
from gcnasm.diagnostics import LaunchError, did_you_mean, join
from gcnasm.files import StrPath
from gcnasm.isa import Target, isa_of
from gcnasm.runtime.arguments import pack
from gcnasm.runtime.arrays import Allocation, DeviceArray, check_dtype
from gcnasm.runtime.foreign import Borrowed
from gcnasm.runtime.launch import Launch, LaunchResult, Limits, check_launch, size3, whole_number

Launcher = Callable[[KernelInfo, Launch], LaunchResult]
DEFAULT_TARGET = "gfx906"  # for a device that has none of its own
_KERNELS_LISTED = 20


class Device(ABC):
    """Something that runs kernels. `gcnasm.open_device` makes these."""

    name: str
    target: Target | None
    is_emulated = False  # whether it runs kernels on the CPU, where they read host arrays in place

    def __repr__(self) -> str:
        return f"<Device {self}>"

    @abstractmethod
    def limits(self, target: Target | None = None) -> Limits:
        """What a launch may ask for. `target` matters only to a device that has none of its own."""

    @abstractmethod
    def _load(self, code: CodeObject) -> Launcher: ...

    @abstractmethod
    def _allocate(self, size: int) -> Allocation: ...

    @property
    def compute_units(self) -> int:
        return self.limits().compute_units

    @cached_property
    def module_cache(self) -> dict[Hashable, "Module"]:
        """Where `gcnasm.ops` keeps the modules that it has loaded here, so that they end with the device."""
        return {}

    def holds(self, array: DeviceArray) -> bool:
        return array.allocation.owner is self

    def load(self, code: CodeObject | StrPath) -> "Module":
        """Takes a code object, or the path of one or of a bundle. From a bundle it takes what fits the device."""
        if not isinstance(code, CodeObject | str | os.PathLike):
            raise LaunchError(f"load takes a CodeObject or a path, and was given a {type(code).__name__}")
        return self.load_all([code] if isinstance(code, CodeObject) else Binary.open(code))

    def load_all(self, codes: Binary | Sequence[CodeObject]) -> "Module":
        """Loads those that fit the device as one module. Of a binary, no others are read."""
        if isinstance(codes, Binary):
            chosen = codes.fitting(self.target or _default_target(codes.targets))
        else:
            chosen = fitting(codes, self.target or _default_target([code.target for code in codes]))
        return Module(self, [(code, self._load(code)) for code in chosen])

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
        """A new array on the device, with no particular contents."""
        given = shape if isinstance(shape, Sequence) else (shape,)
        sizes = tuple(whole_number(size, "each size of an array") for size in given)
        if any(size < 0 for size in sizes):
            raise LaunchError(f"an array cannot have the shape {sizes}")
        check_dtype(element := np.dtype(dtype), "the array")
        return DeviceArray(self._allocate(math.prod(sizes) * element.itemsize), sizes, element)

    def to_device(self, array: ArrayLike) -> DeviceArray:
        """A copy on the device."""
        array = np.asarray(array)
        result = self.empty(array.shape, array.dtype)
        result[...] = array
        return result


def _default_target(offered: Sequence[Target]) -> Target:
    """What a device with no target of its own takes: the default, or else the first that gcnasm decodes."""
    return max(offered, key=lambda target: (target.name == DEFAULT_TARGET, isa_of(target).can_decode))


class Module:
    """Loaded code. `module["name"]` is one of its kernels, and iterating gives their names."""

    def __init__(self, device: Device, parts: Sequence[tuple[CodeObject, Launcher]]) -> None:
        self.device, self.name = device, parts[0][0].name
        self._parts = {name: part for part in parts for name in part[0].kernels}

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __getitem__(self, name: str) -> "Kernel":
        if name not in self._parts:
            hint = did_you_mean(str(name), self._parts)
            raise LaunchError(f"{self.name} has no kernel {name!r}; {self.listing()}{f': {hint}' if hint else ''}")
        code, launcher = self._parts[name]
        return Kernel(self.device, code.kernels[name], launcher)

    def listing(self) -> str:
        names = list(self._parts)
        if len(names) > _KERNELS_LISTED:
            names[_KERNELS_LISTED:] = [f"{len(names) - _KERNELS_LISTED:,} more"]
        return f"it has {join(names)}" if names else "it has no kernels, since each needs a descriptor (.amdhsa_kernel)"


class Kernel:
    def __init__(self, device: Device, info: KernelInfo, launcher: Launcher) -> None:
        self.device, self.info, self._launcher = device, info, launcher

    def __repr__(self) -> str:
        return f"<Kernel {self.info.name} on {self.device}>"

    def __call__(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Sequence[Any] = (),
        *,
        shared_mem: int = 0,
        timeout: float | None = None,
        profile: bool = False,
        trace: Callable[[str], object] | None = None,
        trace_wave: tuple[int, int] = (0, 0),
        progress: Callable[[int, int], object] | None = None,
    ) -> LaunchResult:
        """Runs the kernel to its end. `grid` counts workgroups; `shared_mem` is dynamic LDS in bytes.

        On the emulator, `profile` puts counts in the result; `trace` is called with a line for each instruction of
        `trace_wave`, a workgroup's number and a wave's; and `progress` with the workgroups finished, and their total.
        """
        device, target = self.device, self.info.descriptor.target
        if not isinstance(args, tuple | list):
            raise LaunchError(
                f"the arguments must be a tuple, as in kernel(grid, block, (x,)), not a {type(args).__name__}"
            )
        if whole_number(shared_mem, "shared_mem") < 0:
            raise LaunchError(f"shared_mem is a number of bytes, and cannot be {shared_mem}")
        if timeout is not None and not (isinstance(timeout, int | float | np.number) and timeout > 0):
            raise LaunchError(f"timeout is a number of seconds above 0, or None, and cannot be {timeout!r}")
        launch = Launch(size3(grid, "grid"), size3(block, "block"), int(shared_mem), timeout)
        if (profile or trace) and device.name != "emu":
            raise LaunchError(f"only the emulator can profile and trace, and this is {device}")
        if not all(one is None or callable(one) for one in (trace, progress)):
            raise LaunchError("trace and progress take a function, such as print")
        if not isinstance(trace_wave, tuple | list) or len(trace_wave) != 2:
            raise LaunchError(f"trace_wave is a workgroup's number and a wave's, and cannot be {trace_wave!r}")
        launch.profile, launch.trace, launch.progress = bool(profile), trace, progress
        launch.trace_wave = whole_number(trace_wave[0], "trace_wave"), whole_number(trace_wave[1], "trace_wave")
        pack(self.info, args, launch)
        check_launch(self.info, target, device.limits(target), launch)
        for _, name, array in launch.pointers:
            if isinstance(array, DeviceArray) and not device.holds(array):
                place = array.allocation.place if isinstance(array.allocation, Borrowed) else None
                raise LaunchError(
                    f"{name} is on another device{f', {place},' if place else ''} than {device}: "
                    "copy it to the host, or make it with this one"
                )
        return self._launcher(self.info, launch)
