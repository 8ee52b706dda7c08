"""The interface of a device, and its modules and kernels."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gcnasm.codeobject import Binary, CodeObject, KernelInfo
from gcnasm.codeobject.files import fitting
from gcnasm.codeobject.variables import Variable
from gcnasm.diagnostics import LaunchError, did_you_mean, join
from gcnasm.files import StrPath
from gcnasm.isa import Target, isa_of, parse_target
from gcnasm.runtime.arguments import PackedArguments, pack
from gcnasm.runtime.arrays import DeviceArray, OwnedAllocation, bytes_of, check_dtype
from gcnasm.runtime.foreign import Borrowed
from gcnasm.runtime.kernarg import complete_kernarg, put_integer
from gcnasm.runtime.launch import Launch, LaunchResult, Limits, Size3, size3, whole_number
from gcnasm.runtime.launch_checks import check_launch
from gcnasm.runtime.memory import Buffer, HostBuffer, Memory, Registration

DEFAULT_TARGET = "gfx906"  # for a device that has none of its own
_KERNELS_LISTED = 20  # in one message


class LoadedCode(Protocol):
    """One code object on one device. Each kind of device has its own class for it."""

    @property
    def code(self) -> CodeObject: ...

    def run(self, kernel: KernelInfo, launch: Launch) -> LaunchResult:
        """Runs a launch that has passed the checks to its end."""

    def address_of(self, variable: Variable) -> int:
        """Where one of the code's variables is in the device's memory, which can then read and write it."""


class Device(ABC):
    """Something that runs kernels. `gcnasm.open_device` makes these."""

    name: str  # as `open_device` takes it
    target: Target | None  # None if it takes that of the code it loads
    memory: Memory
    is_emulated = False  # whether it runs kernels on the CPU, where they read host arrays in place

    def __repr__(self) -> str:
        return f"<Device {self}>"

    @abstractmethod
    def limits(self, target: Target | None = None) -> Limits:
        """What a launch may ask for. `target` matters only to a device that has none of its own."""

    @abstractmethod
    def _load(self, code: CodeObject) -> LoadedCode:
        """Loads a code object that fits the device."""

    @property
    def compute_units(self) -> int:
        return self.limits().compute_units

    @cached_property
    def module_cache(self) -> dict[Hashable, "Module"]:
        """Where `gcnasm.ops` keeps the modules that it has loaded here, so that they end with the device."""
        return {}

    def holds(self, array: DeviceArray) -> bool:
        """Whether its kernels can use an array with no copy."""
        return array.allocation.owner is self

    def load(self, code: CodeObject | StrPath) -> "Module":
        """Takes a code object, or the path of one or of a bundle. From a bundle it takes what fits the device."""
        if isinstance(code, CodeObject):
            return self.load_all([code])
        if isinstance(code, str | os.PathLike):
            return self.load_all(Binary.open(code))
        raise LaunchError(f"load takes a CodeObject or a path, and was given a {type(code).__name__}")

    def load_all(self, codes: Binary | Sequence[CodeObject]) -> "Module":
        """Loads those that fit the device as one module. Of a binary, no others are read."""
        if isinstance(codes, Binary):
            chosen = codes.fitting(self.target or _default_target(codes.targets))
        else:
            chosen = fitting(codes, self.target or _default_target([code.target for code in codes]))
        return Module(self, [self._load(code) for code in chosen])

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
        """A new array on the device, with no particular contents."""
        given = shape if isinstance(shape, Sequence) else (shape,)
        sizes = tuple(whole_number(size, "each size of an array") for size in given)
        if any(size < 0 for size in sizes):
            raise LaunchError(f"an array cannot have the shape {sizes}")
        element = np.dtype(dtype)
        check_dtype(element, "the array")
        allocation = OwnedAllocation(self, self.memory, math.prod(sizes) * element.itemsize)
        return DeviceArray(allocation, sizes, element)

    def to_device(self, array: ArrayLike) -> DeviceArray:
        """A copy on the device."""
        array = np.asarray(array)
        result = self.empty(array.shape, array.dtype)
        result[...] = array
        return result

    def dispatch(self, kernel: "Kernel", grid: Size3, block: Size3, kernarg: bytes, **options: Any) -> LaunchResult:
        """Runs a kernel to its end on the caller's own kernarg bytes, in which pointers are addresses in `memory`.

        Hidden arguments are filled in, and the bytes may end before them. `options` are the other fields of Launch.
        """
        launch = self._checked_launch(kernel, grid, block, kernarg, **options)
        return kernel.loaded.run(kernel.info, launch)

    def _checked_launch(self, kernel: "Kernel", grid: Size3, block: Size3, kernarg: bytes, **options: Any) -> Launch:
        """The launch for a dispatch, with its whole kernarg segment, if the device can run it."""
        if kernel.device is not self:
            raise LaunchError(f"{kernel.info.name} was loaded on another device than {self}: load it with this one")
        launch = Launch(grid, block, bytearray(kernarg), **options)
        if (launch.profile or launch.trace) and not self.is_emulated:
            raise LaunchError(f"only the emulator can profile and trace, and this is {self}")
        if (launch.work_items or launch.is_cooperative or launch.output) and not self.is_emulated:
            raise LaunchError(f"only the emulator takes work_items, is_cooperative and output, and this is {self}")
        check_launch(kernel.info, self.limits(kernel.info.descriptor.target), launch)
        launch.shrink_block_to_grid()
        complete_kernarg(kernel.info, launch)
        return launch


def _default_target(offered: Sequence[Target]) -> Target:
    """What a device with no target of its own takes: the default, or else the first that gcnasm decodes."""
    default = parse_target(DEFAULT_TARGET)
    for target in offered:
        if target.mach == default.mach:  # the same processor, in any mode
            return target
    return next((target for target in offered if isa_of(target).can_decode), offered[0])


class Module:
    """Loaded code. `module["name"]` is one of its kernels, and iterating gives their names."""

    def __init__(self, device: Device, parts: Sequence[LoadedCode]) -> None:
        self.device = device
        self.name = parts[0].code.name
        self._parts = parts
        self._part_with_kernel = {name: part for part in parts for name in part.code.kernels}

    def __iter__(self) -> Iterator[str]:
        return iter(self._part_with_kernel)

    def __getitem__(self, name: str) -> "Kernel":
        if name not in self._part_with_kernel:
            message = f"{self.name} has no kernel {name!r}; {self.listing()}"
            hint = did_you_mean(str(name), self._part_with_kernel)
            raise LaunchError(f"{message}: {hint}" if hint else message)
        part = self._part_with_kernel[name]
        return Kernel(self.device, part.code.kernels[name], part)

    def find_variable(self, name: str) -> Buffer | None:
        """Where the variable of a symbol is in the device's memory. It is valid for as long as the module is kept.

        The host may write any variable, even one that is constant to kernels.
        """
        for part in self._parts:
            if variable := part.code.variables.get(name):
                return Buffer(name, part.address_of(variable), variable.size)
        return None

    def listing(self) -> str:
        """Says which kernels it has, for a message."""
        names = list(self)
        if not names:
            return "it has no kernels, since each needs a descriptor (.amdhsa_kernel)"
        if len(names) > _KERNELS_LISTED:
            names = [*names[:_KERNELS_LISTED], f"{len(names) - _KERNELS_LISTED:,} more"]
        return f"it has {join(names)}"


class Kernel:
    """A kernel on a device. Calling it launches it on Python values."""

    def __init__(self, device: Device, info: KernelInfo, loaded: LoadedCode) -> None:
        self.device = device
        self.info = info
        self.loaded = loaded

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
        _check_options(args, shared_mem, timeout, trace, progress)
        grid_sizes = size3(grid, "grid")
        block_sizes = size3(block, "block")
        trace_wave = _wave_numbers(trace_wave)
        packed = pack(self.info, args, int(shared_mem))

        registration = self._pass_arrays(packed)
        has_finished = False
        try:
            result = self.device.dispatch(
                self,
                grid_sizes,
                block_sizes,
                bytes(packed.kernarg),
                dynamic_lds=packed.dynamic_lds,
                timeout=timeout,
                profile=bool(profile),
                trace=trace,
                trace_wave=trace_wave,
                progress=progress,
            )
            has_finished = True
        finally:
            self.device.memory.unregister_host(registration, copy_back=has_finished)
        return result

    def _pass_arrays(self, packed: PackedArguments) -> Registration:
        """Puts each array's device address in the kernarg bytes. Host arrays are registered to get one."""
        host_arguments = []
        host_buffers = []
        for argument, name, array in packed.arrays:
            if isinstance(array, DeviceArray):
                self._accept_device_array(array, name)
                put_integer(packed.kernarg, argument, array.address)
            else:
                host_arguments.append(argument)
                host_buffers.append(HostBuffer(name, bytes_of(array)))
        registration = self.device.memory.register_host(host_buffers)
        for argument, address in zip(host_arguments, registration.addresses, strict=True):
            put_integer(packed.kernarg, argument, address)
        return registration

    def _accept_device_array(self, array: DeviceArray, name: str) -> None:
        """Refuses an array that is on another device. Messages will call any other by its argument's name."""
        allocation = array.allocation
        if not self.device.holds(array):
            elsewhere = "another device"
            if isinstance(allocation, Borrowed) and allocation.place:
                elsewhere = f"another device, {allocation.place},"
            raise LaunchError(
                f"{name} is on {elsewhere} than {self.device}: copy it to the host, or make it with this one"
            )
        if not isinstance(allocation, Borrowed):
            self.device.memory.rename(allocation.address, name)


def _check_options(args: Any, shared_mem: Any, timeout: Any, trace: Any, progress: Any) -> None:
    """Refuses a caller's values that are of the wrong kind."""
    if not isinstance(args, tuple | list):
        raise LaunchError(
            f"the arguments must be a tuple, as in kernel(grid, block, (x,)), not a {type(args).__name__}"
        )
    if whole_number(shared_mem, "shared_mem") < 0:
        raise LaunchError(f"shared_mem is a number of bytes, and cannot be {shared_mem}")
    if timeout is not None and not (isinstance(timeout, int | float | np.number) and timeout > 0):
        raise LaunchError(f"timeout is a number of seconds above 0, or None, and cannot be {timeout!r}")
    for callback in (trace, progress):
        if callback is not None and not callable(callback):
            raise LaunchError("trace and progress take a function, such as print")


def _wave_numbers(trace_wave: Any) -> tuple[int, int]:
    if not isinstance(trace_wave, tuple | list) or len(trace_wave) != 2:
        raise LaunchError(f"trace_wave is a workgroup's number and a wave's, and cannot be {trace_wave!r}")
    group, wave = trace_wave
    return whole_number(group, "trace_wave"), whole_number(wave, "trace_wave")
