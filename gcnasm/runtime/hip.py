"""An AMD GPU, through HIP. It has been tested against a stand-in for the HIP library, and never on a GPU."""

import time
import weakref
from contextlib import ExitStack
from typing import Any

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.variables import Variable
from gcnasm.diagnostics import Diagnostic, KernelFault, LaunchError, UsageError, plural
from gcnasm.isa import Target, parse_target
from gcnasm.rules import run_time
from gcnasm.runtime.arrays import DeviceArray
from gcnasm.runtime.device import Device, LoadedCode
from gcnasm.runtime.dlpack import DeviceType, Place
from gcnasm.runtime.foreign import Borrowed
from gcnasm.runtime.hip_calls import NOT_FOUND, NOT_READY, Hip, Unavailable, by_value
from gcnasm.runtime.hip_image import can_take_new_metadata, image_for_hip, needs_new_metadata
from gcnasm.runtime.hip_memory import HipMemory
from gcnasm.runtime.kernarg import end_of
from gcnasm.runtime.launch import Launch, LaunchResult, Limits
from gcnasm.runtime.memory import Buffer

_DEFAULT_STREAM = None
# Between two polls, a launch sleeps for this share of the time that it has taken so far, up to a limit in seconds.
_SLEEP_SHARE = 0.05
_LONGEST_SLEEP = 0.01

# The modules and events of kernels that timed out. To release those would wait for the kernel.
_STILL_IN_USE: list[object] = []


class HipDevice(Device):
    """The GPU that has some index among those that HIP finds."""

    name = "hip"
    memory: HipMemory

    def __init__(self, index: int = 0) -> None:
        self.hip = Hip()
        self.index = index
        count = self.hip("GetDeviceCount")
        if index >= count:
            raise Unavailable(f"there is no GPU {index}: HIP finds {plural(count, 'GPU')}")
        properties = self.hip.properties(index)
        architecture = _text(properties.gcnArchName)
        try:
            self.target = parse_target(architecture)
        except UsageError:
            raise Unavailable(f"GPU {index} is a {architecture}, which gcnasm does not know") from None
        self.memory = HipMemory(self.hip, index)
        self._product = _text(properties.name)
        self._limits = _limits_of(properties)

    def __str__(self) -> str:
        return f"GPU {self.index}, {self._product} ({self.target})"

    def limits(self, target: Target | None = None) -> Limits:
        return self._limits

    def holds(self, array: DeviceArray) -> bool:
        allocation = array.allocation
        if not isinstance(allocation, Borrowed):
            return super().holds(array)
        if allocation.place:
            return allocation.place == Place(DeviceType.ROCM, self.index)
        # __cuda_array_interface__ serves NVIDIA's and AMD's GPUs alike, and names no device.
        return not array.size or self.hip.can_reach(self.index, array.address)

    def call(self, name: str, *args: Any) -> Any:
        """Calls a HIP function for this GPU."""
        with self.hip.on_gpu(self.index):
            return self.hip(name, *args)

    def _load(self, code: CodeObject) -> LoadedCode:
        if not code.is_linked or not code.has_metadata:
            defect = "has no metadata" if code.is_linked else "is not linked"
            raise LaunchError(
                f"HIP cannot load {code.name}, which {defect}: `gcnasm disasm` and `gcnasm build` make one that it can"
            )
        return _HipModule(self, code)


def _text(value: str | bytes) -> str:
    """A C string among a GPU's properties, which some versions of hip-python give as bytes."""
    padded = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    text, _, _ = padded.partition("\0")
    return text


def _limits_of(properties: Any) -> Limits:
    x, y, z, *_ = properties.maxGridSize
    return Limits(
        compute_units=properties.multiProcessorCount,
        lds_bytes=properties.sharedMemPerBlock,
        block=properties.maxThreadsPerBlock,
        grid=(int(x), int(y), int(z)),
    )


class _HipModule:
    """A code object that HIP has loaded. It is unloaded when nothing refers to it."""

    def __init__(self, device: HipDevice, code: CodeObject) -> None:
        self.code = code
        self._device = device
        self._hip = device.hip
        self._image = image_for_hip(code)  # kept, since HIP refers to it and makes no copy
        self._handle = device.call("ModuleLoadData", self._image)
        self._load_address: int | None = None  # where address 0 of the code object is, once a variable is asked for
        weakref.finalize(self, self._hip.attempt, "ModuleUnload", self._handle)

    def address_of(self, variable: Variable) -> int:
        if self._load_address is None:
            self._load_address = self._find_load_address(variable)
            memory = self._device.memory
            memory.add_foreign(Buffer("the code object", self._load_address, self.code.image_size()))
            weakref.finalize(self, memory.remove_foreign, self._load_address)
        return self._load_address + variable.address

    def _find_load_address(self, wanted: Variable) -> int:
        """HIP finds only exported variables. A code object is loaded in one piece, so any of them places the rest.

        See ExecutableImpl::LoadCodeObject and LoadSegmentsV2 in ROCr's loader.
        """
        exported = next((variable for variable in self.code.variables.values() if variable.is_exported), wanted)
        with self._hip.on_gpu(self._device.index):
            status, address = self._hip.attempt("ModuleGetGlobal", self._handle, exported.name.encode())
        if status == NOT_FOUND and not exported.is_exported:
            raise LaunchError(
                f"HIP cannot find {wanted.name}, because {self.code.name} exports no variable: "
                f"add `.globl {wanted.name}` and `.type {wanted.name}, @object`"
            )
        self._hip.check("ModuleGetGlobal", status)
        return int(address) - exported.address

    def run(self, kernel: KernelInfo, launch: Launch) -> LaunchResult:
        if needs_new_metadata(kernel) and not can_take_new_metadata(self.code):
            raise LaunchError(
                f"HIP would not pass on the arguments of {kernel.name}, which are undeclared or __local, in a code "
                f"object of version {self.code.version}: `gcnasm disasm` and `gcnasm build` make one that works"
            )
        hip = self._hip
        with hip.on_gpu(self._device.index), ExitStack() as cleanup:
            function = hip("ModuleGetFunction", self._handle, kernel.name.encode())
            start = self._new_event(cleanup)
            end = self._new_event(cleanup)
            hip("EventRecord", start, _DEFAULT_STREAM)
            self._enqueue(function, kernel, launch)
            hip("EventRecord", end, _DEFAULT_STREAM)
            if not self._wait_for(end, launch.timeout):
                _STILL_IN_USE.append((self, cleanup.pop_all()))
                self._device.memory.leave_to_running_kernel()
                raise _timed_out(kernel, launch)
            milliseconds = hip("EventElapsedTime", start, end)
        return LaunchResult(milliseconds / 1000)

    def _new_event(self, cleanup: ExitStack) -> Any:
        event = self._hip("EventCreate")
        cleanup.callback(self._hip.attempt, "EventDestroy", event)
        return event

    def _enqueue(self, function: Any, kernel: KernelInfo, launch: Launch) -> None:
        """Starts the kernel. HIP copies each declared argument from the bytes, and fills in the hidden ones itself."""
        if kernel.arguments:
            size = end_of(argument for argument in kernel.arguments if not argument.is_hidden)
        else:
            size = kernel.kernarg_size
        separate_arguments = None
        extra = (by_value(bytes(launch.kernarg[:size])),) if size else None
        shape = (*launch.grid, *launch.block, launch.dynamic_lds)
        self._hip("ModuleLaunchKernel", function, *shape, _DEFAULT_STREAM, separate_arguments, extra)

    def _wait_for(self, event: Any, timeout: float | None) -> bool:
        """Whether an event comes in time. It is polled, so that Ctrl-C works."""
        started = time.monotonic()
        while True:
            status = self._hip.attempt("EventQuery", event).status
            if status != NOT_READY:
                self._hip.check("EventQuery", status)
                return True
            elapsed = time.monotonic() - started
            if timeout is not None and elapsed > timeout:
                return False
            time.sleep(min(elapsed * _SLEEP_SHARE, _LONGEST_SLEEP))


def _timed_out(kernel: KernelInfo, launch: Launch) -> KernelFault:
    message = f"{kernel.name} is still running after {launch.timeout:g} seconds, and HIP has no way to stop it"
    advice = "end this process; then run it on the emulator to see where"
    return KernelFault([Diagnostic(run_time.TIMEOUT, message, help=advice)])
