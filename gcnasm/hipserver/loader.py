"""Loads a process's code, and chooses the device's target where the user has not."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.demangling import demangle
from gcnasm.diagnostics import CodeObjectError, Error, join
from gcnasm.hipserver.allocations import Kind
from gcnasm.hipserver.handles import Handles
from gcnasm.hipserver.images import Image, image_at
from gcnasm.hipserver.registrations import FatBinary, Registrations
from gcnasm.hipserver.status import HipError, Status
from gcnasm.isa import Target, all_targets, parse_target
from gcnasm.rules import host
from gcnasm.runtime import Kernel, Module
from gcnasm.runtime.device import DEFAULT_TARGET
from gcnasm.runtime.memory import Buffer, Bytes

if TYPE_CHECKING:
    from gcnasm.hipserver.process import Process

# clang makes a __managed__ variable a pointer, and keeps its first value under this suffix. See initDynManagedVars in clr.
_MANAGED = ".managed"


@dataclass
class LoadedModule:
    """A module that the program has loaded itself."""

    module: Module
    kernel_names: dict[str, None]  # in their order
    variable_names: list[str]
    functions: dict[str, int] = field(default_factory=dict)  # the handles that it has been given, by name
    managed: dict[str, Buffer] = field(default_factory=dict)
    variable_address: int | None = None  # of any variable that the program has asked for


class Loader:
    """The code of one process."""

    def __init__(self, process: "Process") -> None:
        self.modules: Handles[LoadedModule] = Handles("module", 3)
        self.functions: Handles[Kernel] = Handles("function", 4)
        self.managed_addresses: set[int] = set()  # of __managed__ variables, which outlast hipDeviceReset
        self._process = process
        self._registrations = Registrations(process.client)
        self._target = process.options.target
        self._is_target_settled = self._target is not None

    # ---- The target ----

    def target(self) -> Target:
        """The device's. Until code has been loaded, one that was not given with --target may still change."""
        if self._target is None:
            self._target = _best_target(self._targets_of_fat_binaries()) or parse_target(DEFAULT_TARGET)
        return self._target

    def _targets_of_fat_binaries(self) -> list[list[Target]]:
        targets = []
        for fat_binary in self._registrations.fat_binaries(self._process.call).values():
            with suppress(Error, HipError):  # it is reported if it is ever needed
                targets.append(self._image_of(fat_binary).targets)
        return targets

    def _target_for(self, image: Image) -> Target:
        """The device's target, which changes to suit the first code that is loaded if it must."""
        is_first_choice = self._target is None
        before = self.target()
        if not any(map(before.runs, image.targets)):
            better = _best_target([image.targets])
            if better is None or self._is_target_settled:
                raise _no_binary(image, before, better)
            self._target = better
        if not self._is_target_settled:
            self._is_target_settled = True
            change = "" if is_first_choice or self._target == before else f", though it has been told of {before}"
            self._process.reports.say_once(
                f"note: the device is an emulated {self._target}, which the program has code for{change}; "
                "--target chooses"
            )
        return _without_xnack(self.target(), image.targets)

    # ---- Loading ----

    def _code_in(self, image: Image) -> list[CodeObject]:
        return image.fitting(self._target_for(image))

    def load_module(self, open_image: Callable[[], Image]) -> int:
        """Loads code for hipModuleLoad and its like, and gives the handle."""
        with _failed_loads():
            codes = self._code_in(open_image())
            module = self._process.device.load_all(codes)
            loaded = LoadedModule(module, dict.fromkeys(module), [name for code in codes for name in code.variables])
            for name in loaded.variable_names:
                if name.endswith(_MANAGED):
                    self._make_managed(loaded, name.removesuffix(_MANAGED))
        return self.modules.add(loaded)

    def _make_managed(self, loaded: LoadedModule, name: str) -> None:
        first_value = loaded.module.find_variable(name + _MANAGED)
        assert first_value
        data = np.empty(first_value.size, np.uint8)
        self._process.device.memory.read(first_value.address, data)
        loaded.managed[name] = Buffer(name, self.allocate_managed(name, data), data.size)
        self._point_at(loaded.module, name, loaded.managed[name].address)

    def allocate_managed(self, name: str, first_value: Bytes) -> int:
        process = self._process
        name = f"the variable {demangle(name)}"
        address = process.allocations.allocate(Kind.MANAGED, max(first_value.size, 1), process.call, name=name).address
        process.device.memory.write(address, first_value)
        self.managed_addresses.add(address)
        return address

    def _point_at(self, module: Module, name: str, address: int) -> None:
        if pointer := module.find_variable(name):
            self._process.device.memory.write(pointer.address, np.array([address], "<u8").view(np.uint8))

    def unload(self, handle: int) -> None:
        loaded = self.modules.remove(handle, Status.NOT_FOUND if handle else Status.INVALID_HANDLE)
        for function in loaded.functions.values():
            self.functions.remove(function)
        if loaded.variable_address is not None:
            self._process.allocations.forget_variable(loaded.variable_address)

    # ---- What the compiler has registered ----

    def fat_binary(self, wrapper: int) -> FatBinary:
        fat_binary = self._registrations.fat_binaries(self._process.call).get(wrapper)
        if fat_binary is None:
            raise HipError(Status.INVALID_HANDLE, f"was given {wrapper:#x}, which is not a registered fat binary")
        return fat_binary

    def _image_of(self, fat_binary: FatBinary) -> Image:
        if fat_binary.image is None:
            name = self._process.sites.file_at(fat_binary.wrapper) or "the program"
            fat_binary.image = image_at(self._process.client, fat_binary.wrapper, name)
        return fat_binary.image

    def _module_of(self, fat_binary: FatBinary) -> Module:
        if fat_binary.module is None:
            with _failed_loads():
                module = self._process.device.load_all(self._code_in(self._image_of(fat_binary)))
                for name, address in fat_binary.managed.items():
                    self._point_at(module, name, address)
            fat_binary.module = module
        return fat_binary.module

    def kernel(self, host_address: int) -> Kernel:
        """The kernel that a program names by its stub."""
        symbol = self._registrations.kernel(host_address, self._process.call)
        if symbol is None:
            if host_address in self.functions.live:
                return self.functions.live[host_address]
            message = f"was given {host_address:#x}, which is not a __global__ function"
            raise HipError(Status.INVALID_DEVICE_FUNCTION, message)
        kernels = symbol.fat_binary.kernels
        if host_address not in kernels:
            module = self._module_of(symbol.fat_binary)
            name = self._process.client.read_string(symbol.name_address)
            if name not in module:
                message = f"finds no code for {demangle(name)} in {module.name}"
                help = "a kernel must be declared alike whether or not __HIP_DEVICE_COMPILE__ is defined"
                raise HipError(Status.INVALID_DEVICE_FUNCTION, message, rule=host.FAILED_LOAD, help=help)
            kernels[host_address] = module[name]
        return kernels[host_address]

    def variable(self, host_address: int) -> Buffer:
        """The variable that a program names by its shadow on the host."""
        process = self._process
        symbol = self._registrations.variable(host_address, process.call)
        if symbol is None:
            if host_address in self.managed_addresses and (managed := process.allocations.find(host_address)):
                return Buffer(managed.name, managed.address, managed.size)
            message = f"was given {host_address:#x}, which is not a __device__ or __constant__ variable"
            raise HipError(
                Status.INVALID_SYMBOL, message, help="pass the variable itself, as HIP_SYMBOL(name), and no string"
            )
        module = self._module_of(symbol.fat_binary)
        name = process.client.read_string(symbol.name_address)
        with _failed_loads():
            variable = module.find_variable(name)
        if variable is None:
            raise HipError(Status.INVALID_SYMBOL, f"finds no {demangle(name)} in {module.name}", rule=host.FAILED_LOAD)
        variable = variable._replace(name=demangle(name))
        process.allocations.add_variable(variable)
        return variable


@contextmanager
def _failed_loads() -> Iterator[None]:
    """Turns gcnasm's own errors into HIP's."""
    try:
        yield
    except Error as error:
        status = Status.INVALID_IMAGE if isinstance(error, CodeObjectError) else Status.NO_BINARY_FOR_GPU
        raise HipError(status, f"cannot load the code: {error}", rule=host.FAILED_LOAD, subject=str(error)) from None


def _best_target(offers: Sequence[Sequence[Target]]) -> Target | None:
    """The processor that most binaries have code for. Of equals, the default comes first."""
    processors = [target for target in all_targets().values() if not target.generic]
    default = parse_target(DEFAULT_TARGET)
    counts = Counter(processor for targets in offers for processor in processors if any(map(processor.runs, targets)))
    return max([default, *processors], key=counts.__getitem__) if counts else None


def _without_xnack(device: Target, offered: Sequence[Target]) -> Target:
    """Where a device leaves xnack open and there is code for both modes, the code for xnack- is taken."""
    if device.xnack is None and "xnack" in device.modes:
        off = replace(device, xnack=False)
        if any(map(off.runs, offered)):
            return off
    return device


def _no_binary(image: Image, device: Target, better: Target | None) -> HipError:
    offered = join(dict.fromkeys(target.as_written for target in image.targets))
    if better:
        help = f"build it for {device}, or run the program with --target {better}"
    else:
        help = f"the emulator cannot run that code, so build it for {device} too"
    message = f"cannot load {image.name}: it has code for {offered}, and the device is {device}"
    return HipError(Status.NO_BINARY_FOR_GPU, message, rule=host.FAILED_LOAD, help=help, subject=image.name)
