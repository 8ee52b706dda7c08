"""The interface of a device, and the checks that come before any of them does anything."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gcnasm.codeobject import CodeObject, KernelInfo, read
from gcnasm.diagnostics import LaunchError, did_you_mean, join
from gcnasm.files import StrPath
from gcnasm.isa import Target
from gcnasm.runtime.arguments import pack
from gcnasm.runtime.arrays import Allocation, DeviceArray, check_dtype
from gcnasm.runtime.launch import Launch, LaunchResult, Limits, check_launch, size3, whole_number

Launcher = Callable[[KernelInfo, Launch], LaunchResult]
DEFAULT_TARGET = "gfx906"  # for a device that has none of its own
_KERNELS_LISTED = 20


class Device(ABC):
    """Something that runs kernels. `gcnasm.open_device` makes these."""

    name: str
    target: Target | None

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

    def load(self, code: CodeObject | StrPath) -> "Module":
        """Takes a code object, or the path of one."""
        if isinstance(code, str | os.PathLike):
            code = read(code)
        if not isinstance(code, CodeObject):
            raise LaunchError(f"load takes a CodeObject or a path, and was given a {type(code).__name__}")
        if self.target and not self.target.runs(code.target):
            raise LaunchError(
                f"{code.name} is for {code.target}, and the device is {self.target}: build it with --target {self.target}"
            )
        return Module(self, code, self._load(code))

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


class Module:
    """A loaded code object. `module["name"]` is one of its kernels."""

    def __init__(self, device: Device, code: CodeObject, launcher: Launcher) -> None:
        self.device, self.code, self._launcher = device, code, launcher

    def __iter__(self) -> Iterator[str]:
        return iter(self.code.kernels)

    def __getitem__(self, name: str) -> "Kernel":
        if name not in self.code.kernels:
            hint = did_you_mean(str(name), self.code.kernels)
            raise LaunchError(
                f"{self.code.name} has no kernel {name!r}; {list_kernels(self.code)}{f': {hint}' if hint else ''}"
            )
        return Kernel(self, self.code.kernels[name])


def list_kernels(code: CodeObject) -> str:
    names = list(code.kernels)
    if len(names) > _KERNELS_LISTED:
        names[_KERNELS_LISTED:] = [f"{len(names) - _KERNELS_LISTED:,} more"]
    return f"it has {join(names)}" if names else "it has no kernels, since each needs a descriptor (.amdhsa_kernel)"


class Kernel:
    def __init__(self, module: Module, info: KernelInfo) -> None:
        self.module, self.info = module, info

    def __repr__(self) -> str:
        return f"<Kernel {self.info.name} on {self.module.device}>"

    def __call__(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Sequence[Any] = (),
        *,
        shared_mem: int = 0,
        timeout: float | None = None,
    ) -> LaunchResult:
        """Runs the kernel to its end. `grid` counts workgroups; `shared_mem` is dynamic LDS in bytes."""
        device, target = self.module.device, self.module.code.target
        if not isinstance(args, tuple | list):
            raise LaunchError(
                f"the arguments must be a tuple, as in kernel(grid, block, (x,)), not a {type(args).__name__}"
            )
        if whole_number(shared_mem, "shared_mem") < 0:
            raise LaunchError(f"shared_mem is a number of bytes, and cannot be {shared_mem}")
        if timeout is not None and not (isinstance(timeout, int | float | np.number) and timeout > 0):
            raise LaunchError(f"timeout is a number of seconds above 0, or None, and cannot be {timeout!r}")
        launch = Launch(size3(grid, "grid"), size3(block, "block"), int(shared_mem), timeout)
        pack(self.info, args, launch)
        check_launch(self.info, target, device.limits(target), launch)
        for _, name, array in launch.pointers:
            if isinstance(array, DeviceArray) and array.allocation.owner is not device:
                raise LaunchError(f"{name} is on another device: pass its to_host(), or make it with this one")
        return self.module._launcher(self.info, launch)
