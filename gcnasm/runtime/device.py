"""The interface of a device, and its modules and kernels."""

import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gcnasm.codeobject import Binary, CodeObject, KernelInfo
from gcnasm.codeobject.cpp_names import listed, symbols_called
from gcnasm.codeobject.files import PathOrBytes, fitting
from gcnasm.codeobject.variables import Variable
from gcnasm.diagnostics import ArgumentTypeWarning, LaunchError, did_you_mean, plural
from gcnasm.isa import Target, features_of, parse_target
from gcnasm.runtime.arguments import PackedArguments, declared_parameters, pack, take_packed
from gcnasm.runtime.arrays import (
    DeviceArray,
    OwnedAllocation,
    VariableAllocation,
    bytes_of,
    element_type,
    host_array,
    shape_of,
)
from gcnasm.runtime.estimate import Estimate
from gcnasm.runtime.foreign import Borrowed
from gcnasm.runtime.kernarg import complete_kernarg, put_integer
from gcnasm.runtime.launch import Launch, LaunchResult, Limits, Size3, size3, whole_number
from gcnasm.runtime.launch_checks import check_launch
from gcnasm.runtime.memory import Buffer, HostBuffer, Memory, Registration
from gcnasm.runtime.parameters import Parameter
from gcnasm.runtime.tracing import trace_style

if TYPE_CHECKING:
    from gcnasm.debugger import DebugRun

DEFAULT_TARGET = "gfx906"  # for a device that has none of its own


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
    serves_hip_programs = False  # whether a launch may have work_items, is_cooperative and output
    remark_on_times = ""  # what to put after a launch's time, if that is not an AMD GPU's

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

    def load(self, code: CodeObject | PathOrBytes) -> "Module":
        """Takes a code object, or the path or the bytes of one or of a bundle. From a bundle it takes what fits the device."""
        if isinstance(code, CodeObject):
            return self.load_all([code])
        if isinstance(code, str | os.PathLike | bytes | bytearray | memoryview):
            return self.load_all(Binary.open(code))
        raise LaunchError(f"load takes a CodeObject, a path or bytes, and was given a {type(code).__name__}")

    def load_all(self, codes: Binary | Sequence[CodeObject]) -> "Module":
        """Loads those that fit the device as one module. Of a binary, no others are read."""
        if isinstance(codes, Binary):
            chosen = codes.fitting(self.target or _default_target(codes.targets))
        else:
            chosen = fitting(codes, self.target or _default_target([code.target for code in codes]))
        return Module(self, [self._load(code) for code in chosen])

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
        """A new array on the device, with no particular contents."""
        sizes = shape_of(shape)
        element = element_type(dtype)
        allocation = OwnedAllocation(self, self.memory, math.prod(sizes) * element.itemsize)
        return DeviceArray(allocation, sizes, element)

    def to_device(self, array: ArrayLike) -> DeviceArray:
        """A copy on the device."""
        array = host_array(array)
        result = self.empty(array.shape, array.dtype)
        result[...] = array
        return result

    def dispatch(self, kernel: "Kernel", grid: Size3, block: Size3, kernarg: bytes, **options: Any) -> LaunchResult:
        """Runs a kernel to its end on the caller's own kernarg bytes, in which pointers are addresses in `memory`.

        Hidden arguments are filled in, and the bytes may end before them. `options` are the other fields of Launch.
        """
        launch = self._checked_launch(kernel, grid, block, kernarg, **options)
        return kernel.loaded.run(kernel.info, launch)

    def estimate(
        self, kernel: "Kernel", grid: Size3, block: Size3, kernarg: bytes, clock_mhz: float | None, **options: Any
    ) -> Estimate:
        """Predicts the GPU's time for what `dispatch` would run."""
        raise LaunchError(f'an estimate is made from what the CPU emulator records, and this is {self}: open "emu"')

    def debug(self, kernel: "Kernel", grid: Size3, block: Size3, kernarg: bytes, **options: Any) -> "DebugRun":
        """Sets up what `dispatch` would run, for a debugger."""
        raise LaunchError(f'only the CPU emulator has a debugger, and this is {self}: open "emu"')

    def _checked_launch(self, kernel: "Kernel", grid: Size3, block: Size3, kernarg: bytes, **options: Any) -> Launch:
        """The launch for a dispatch, with its whole kernarg segment, if the device can run it."""
        if kernel.device is not self:
            raise LaunchError(f"{kernel.info.name} was loaded on another device than {self}: load it with this one")
        launch = Launch(grid, block, bytearray(kernarg), **options)
        if (launch.profile or launch.trace) and not self.is_emulated:
            raise LaunchError(f"only the emulator can profile and trace, on the CPU, and this is {self}")
        if (launch.work_items or launch.is_cooperative or launch.output) and not self.serves_hip_programs:
            raise LaunchError(f"only the emulator takes work_items, is_cooperative and output, and this is {self}")
        kernel._check(launch)
        launch.shrink_block_to_grid()
        complete_kernarg(kernel.info, launch)
        return launch


def _default_target(offered: Sequence[Target]) -> Target:
    """What a device with no target of its own takes: the default, or else the first, with RDNA after the others."""
    default = parse_target(DEFAULT_TARGET)
    for target in offered:
        if target.mach == default.mach:  # the same processor, in any mode
            return target
    return next((target for target in offered if not features_of(target).has_wave32), offered[0])


class Module:
    """Loaded code. `module["name"]` is one of its kernels, and iterating gives their names."""

    def __init__(self, device: Device, parts: Sequence[LoadedCode]) -> None:
        self.device = device
        self.name = parts[0].code.name
        self._parts = parts
        self._part_with_kernel = {name: part for part in parts for name in part.code.kernels}
        self._kernels: dict[str, Kernel] = {}  # by the names that have been asked for

    def __iter__(self) -> Iterator[str]:
        return iter(self._part_with_kernel)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(symbols_called(name, self._part_with_kernel))

    def __getitem__(self, name: str) -> "Kernel":
        """The kernel that has this symbol, or this C++ name."""
        if str(name) not in self._kernels:
            symbol = self._symbol_called(name, "kernel", self._part_with_kernel)
            if symbol is None:
                raise self._absence(name, "kernel", self._part_with_kernel, self.listing())
            part = self._part_with_kernel[symbol]
            self._kernels[str(name)] = Kernel(self.device, part.code.kernels[symbol], part)
        return self._kernels[str(name)]

    def variable(self, name: str, dtype: DTypeLike, shape: int | Sequence[int] | None = None) -> DeviceArray:
        """An array over the variable that has this symbol, or this C++ name. With no `shape` it has one axis."""
        symbols = dict.fromkeys(symbol for part in self._parts for symbol in part.code.variables)
        symbol = self._symbol_called(name, "variable", symbols)
        buffer = self.find_variable(symbol) if symbol else None
        if buffer is None:
            raise self._absence(name, "variable", symbols, f"it has {listed(symbols) or 'none'}")

        element = element_type(dtype)
        has = f"{name} has {plural(buffer.size, 'byte')}"
        if shape is None and (not element.itemsize or buffer.size % element.itemsize):
            raise LaunchError(f"{has}, which is no whole number of {element}: give another type, or a shape")
        sizes = shape_of(buffer.size // element.itemsize if shape is None else shape)
        array = DeviceArray(VariableAllocation(self.device, self.device.memory, buffer.address, self), sizes, element)
        if array.nbytes > buffer.size:
            raise LaunchError(f"{has}, and an array of {element} with the shape {sizes} takes {array.nbytes:,}")
        return array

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
        if not self._part_with_kernel:
            return "it has no kernels, since each needs a descriptor (.amdhsa_kernel)"
        return f"it has {listed(self._part_with_kernel)}"

    def _symbol_called(self, name: str, kind: str, symbols: Collection[str]) -> str | None:
        fitting_symbols = symbols_called(str(name), symbols)
        if len(fitting_symbols) > 1:
            raise LaunchError(
                f"{name!r} is ambiguous, since it fits {len(fitting_symbols):,} {kind}s of {self.name}: "
                f"choose {listed(fitting_symbols, 'or')}"
            )
        return fitting_symbols[0] if fitting_symbols else None

    def _absence(self, name: str, kind: str, symbols: Collection[str], listing: str) -> LaunchError:
        message = f"{self.name} has no {kind} {name!r}; {listing}"
        hint = did_you_mean(str(name), symbols)
        return LaunchError(f"{message}: {hint}" if hint else message)


class Kernel:
    """A kernel on a device. Calling it launches it on Python values."""

    def __init__(self, device: Device, info: KernelInfo, loaded: LoadedCode) -> None:
        self.device = device
        self.info = info
        self.loaded = loaded
        self._accepted_shape: object = None  # of the last launch that passed the checks

    def __repr__(self) -> str:
        return f"<Kernel {self.info.name} on {self.device}>"

    @cached_property
    def _parameters(self) -> list[Parameter] | None:
        return declared_parameters(self.info)

    def _check(self, launch: Launch) -> None:
        """Refuses a launch that passes a limit."""
        shape = (launch.grid, launch.block, launch.dynamic_lds, launch.work_items, launch.is_cooperative)
        if shape != self._accepted_shape:
            check_launch(self.info, self.device.limits(self.info.descriptor.target), launch)
            self._accepted_shape = shape

    def __call__(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Sequence[Any] = (),
        *,
        kernarg: object = None,
        shared_mem: int = 0,
        timeout: float | None = None,
        profile: bool = False,
        trace: Callable[[str], object] | None = None,
        trace_wave: tuple[int, int] = (0, 0),
        trace_lanes: str | int | Iterable[int] | None = None,
        trace_lines: str | int | Iterable[int] | None = None,
        trace_format: str | None = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> LaunchResult:
        """Runs the kernel to its end. `grid` counts workgroups; `shared_mem` is dynamic LDS in bytes.

        `kernarg` takes the place of `args`: it is bytes that the caller has packed, with device addresses for pointers.
        On the emulator, `profile` puts counts in the result; `trace` is called with a line for each instruction of
        `trace_wave`, a workgroup's number and a wave's; and `progress` with the workgroups finished, and their total.
        `trace_lanes` and `trace_lines` are numbers, or texts such as "0,32-63"; `trace_format` is one of tracing.FORMATS.
        """
        _check_options(args, shared_mem, timeout, trace, progress)
        grid_sizes = size3(grid, "grid")
        block_sizes = size3(block, "block")
        trace_wave = _wave_numbers(trace_wave)
        style = trace_style(trace_lanes, trace_lines, trace_format)
        packed = self._pack(args, kernarg, int(shared_mem))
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
                trace_style=style,
                progress=progress,
            )
            has_finished = True
        finally:
            self.device.memory.unregister_host(registration, copy_back=has_finished)
        return result

    def estimate(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Sequence[Any] = (),
        clock_mhz: float | None = None,
        *,
        kernarg: object = None,
        shared_mem: int = 0,
        timeout: float | None = None,
    ) -> Estimate:
        """Predicts the time of a launch on the GPU, and leaves the arrays as they were. It needs the CPU emulator.

        `clock_mhz` is by default the product's. `timeout` holds for each workgroup that is sampled.
        """
        _check_options(args, shared_mem, timeout, trace=None, progress=None)
        sizes = (size3(grid, "grid"), size3(block, "block"))
        packed = self._pack(args, kernarg, int(shared_mem))
        registration = self._pass_arrays(packed)
        try:
            return self.device.estimate(
                self, *sizes, bytes(packed.kernarg), clock_mhz, dynamic_lds=packed.dynamic_lds, timeout=timeout
            )
        finally:
            self.device.memory.unregister_host(registration, copy_back=False)

    def debug(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Sequence[Any] = (),
        *,
        kernarg: object = None,
        shared_mem: int = 0,
        timeout: float | None = None,
    ) -> "DebugRun":
        """Sets a launch up, to be run a piece at a time in a `with` block. It needs the CPU emulator.

        `timeout` holds for each call that lets the kernel run, and ends that call with a stop.
        """
        _check_options(args, shared_mem, timeout, trace=None, progress=None)
        sizes = (size3(grid, "grid"), size3(block, "block"))
        packed = self._pack(args, kernarg, int(shared_mem))
        registration = self._pass_arrays(packed)
        with ExitStack() as resources:
            resources.callback(self.device.memory.unregister_host, registration)
            return self.device.debug(
                self, *sizes, bytes(packed.kernarg), arguments=packed, timeout=timeout, resources=resources
            )

    def _pack(self, args: Sequence[Any], kernarg: object, shared_mem: int) -> PackedArguments:
        if kernarg is None:
            packed = pack(self.info, self._parameters, args, shared_mem)
        elif args:
            raise LaunchError("a launch takes its arguments as args or as kernarg, and was given both")
        else:
            packed = take_packed(self.info, kernarg, shared_mem)
        for mismatch in packed.mismatches:
            warnings.warn(mismatch, ArgumentTypeWarning, stacklevel=3)
        return packed

    def _pass_arrays(self, packed: PackedArguments) -> Registration:
        """Puts each array's device address in the kernarg bytes. Host arrays are registered to get one."""
        host_arguments = []
        host_buffers = []
        borrowed = []
        for argument, name, array in packed.arrays:
            if isinstance(array, DeviceArray):
                self._accept_device_array(array, name)
                put_integer(packed.kernarg, argument, array.address)
                if isinstance(array.allocation, Borrowed):
                    borrowed.append((argument, Buffer(name, array.address, array.nbytes)))
            else:
                host_arguments.append(argument)
                host_buffers.append(HostBuffer(name, bytes_of(array)))
        registration = self.device.memory.register_host(host_buffers)
        for argument, address in zip(host_arguments, registration.addresses, strict=True):
            put_integer(packed.kernarg, argument, address)
        for argument, buffer in borrowed:
            put_integer(packed.kernarg, argument, self.device.memory.register_borrowed(buffer, registration))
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
        if isinstance(allocation, OwnedAllocation):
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
