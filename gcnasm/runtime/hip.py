"""An AMD GPU, through HIP. It has been tested against a stand-in for the HIP library, and never on a GPU."""

import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.diagnostics import Diagnostic, KernelFault, LaunchError, UsageError, plural
from gcnasm.isa import Target, parse_target
from gcnasm.runtime.arrays import DeviceArray, bytes_of
from gcnasm.runtime.device import Device, Launcher
from gcnasm.runtime.dlpack import DeviceType, Place
from gcnasm.runtime.foreign import Borrowed
from gcnasm.runtime.hip_calls import Hip, Unavailable, by_value
from gcnasm.runtime.hip_image import can_take_new_metadata, image_for_hip, needs_new_metadata
from gcnasm.runtime.launch import Launch, LaunchResult, Limits, PointerArgument

_KEPT_ALIGNMENT = 256  # a copy lies as the host array does, modulo this


class HipDevice(Device):
    name = "hip"

    def __init__(self, index: int = 0) -> None:
        self.hip, self.index = Hip(), index
        count = self.hip("GetDeviceCount")
        if index >= count:
            raise Unavailable(f"there is no GPU {index}: HIP finds {plural(count, 'GPU')}")
        properties = self.hip.properties(index)
        self._product, architecture = (_text(one) for one in (properties.name, properties.gcnArchName))
        try:
            self.target = parse_target(architecture)
        except UsageError:
            raise Unavailable(f"GPU {index} is a {architecture}, which gcnasm does not know") from None
        x, y, z = (int(size) for size in list(properties.maxGridSize)[:3])
        self._limits = Limits(
            properties.multiProcessorCount, properties.sharedMemPerBlock, properties.maxThreadsPerBlock, (x, y, z)
        )

    def __str__(self) -> str:
        return f"GPU {self.index}, {self._product} ({self.target})"

    def limits(self, target: Target | None = None) -> Limits:
        return self._limits

    def holds(self, array: DeviceArray) -> bool:
        memory = array.allocation
        if not isinstance(memory, Borrowed):
            return memory.owner is self
        if memory.place:
            return memory.place == Place(DeviceType.ROCM, self.index)
        # __cuda_array_interface__ serves NVIDIA's and AMD's GPUs alike, and names no device.
        return not array.size or self.hip.can_reach(self.index, array.address)

    @contextmanager
    def selected(self) -> Iterator[None]:
        """Makes this the thread's HIP device for a while. Other libraries, such as PyTorch, rely on their own choice."""
        before = self.hip("GetDevice")
        self.hip("SetDevice", self.index)
        try:
            yield
        finally:
            self.hip.attempt("SetDevice", before)

    def call(self, name: str, *args: Any) -> Any:
        with self.selected():
            return self.hip(name, *args)

    def _load(self, code: CodeObject) -> Launcher:
        if not code.is_linked or not code.has_metadata:
            lack = "is not linked" if not code.is_linked else "has no metadata"
            raise LaunchError(
                f"HIP cannot load {code.name}, which {lack}: `gcnasm disasm` and `gcnasm build` make one that it can"
            )
        return _Module(self, code).launch

    def _allocate(self, size: int) -> "_Buffer":
        return _Buffer(self, size)


def _text(value: str | bytes) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).partition("\0")[0]


class _Buffer:
    def __init__(self, owner: HipDevice, size: int) -> None:
        self.owner = owner
        self.address = int(owner.call("Malloc", max(size, 1)))
        self.free = weakref.finalize(self, owner.hip.attempt, "Free", self.address)

    def read(self, offset: int, into: NDArray[np.uint8]) -> None:
        self._copy(into.ctypes.data, self.address + offset, into.size, "DeviceToHost")

    def write(self, offset: int, data: NDArray[np.uint8]) -> None:
        self._copy(self.address + offset, data.ctypes.data, data.size, "HostToDevice")

    def _copy(self, destination: int, source: int, size: int, way: str) -> None:
        if size:
            self.owner.call(
                "Memcpy", destination, source, size, getattr(self.owner.hip.module.hipMemcpyKind, f"hipMemcpy{way}")
            )


class _Module:
    def __init__(self, device: HipDevice, code: CodeObject) -> None:
        self._device, self._code = device, code
        self._image = image_for_hip(code)  # kept, since HIP refers to it and makes no copy
        self._handle = device.call("ModuleLoadData", self._image)
        weakref.finalize(self, device.hip.attempt, "ModuleUnload", self._handle)

    def launch(self, kernel: KernelInfo, launch: Launch) -> LaunchResult:
        device, hip = self._device, self._device.hip
        if not can_take_new_metadata(self._code) and needs_new_metadata(kernel):
            raise LaunchError(
                f"HIP would not pass on the arguments of {kernel.name}, which are undeclared or __local, in a code "
                f"object of version {self._code.version}: `gcnasm disasm` and `gcnasm build` make one that works"
            )
        function = device.call("ModuleGetFunction", self._handle, kernel.name.encode())
        with device.selected(), ExitStack() as cleanup:
            copies = list(self._copy_in(launch, cleanup))
            events = []
            for _ in ("start", "end"):
                events.append(hip("EventCreate"))
                cleanup.callback(hip.attempt, "EventDestroy", events[-1])
            # The runtime copies each declared argument from these bytes, and fills in the hidden ones itself.
            ends = [argument.offset + argument.size for argument in kernel.arguments if not argument.is_hidden]
            size = max(ends, default=0) if kernel.arguments else kernel.kernarg_size
            hip("EventRecord", events[0], None)
            extra = (by_value(bytes(launch.kernarg[:size])),) if size else None
            hip("ModuleLaunchKernel", function, *launch.grid, *launch.block, launch.dynamic_lds, None, None, extra)
            hip("EventRecord", events[1], None)
            self._wait(events[1], kernel, launch.timeout, cleanup)
            for buffer, offset, data in copies:
                if data.flags.writeable:
                    buffer.read(offset, data)
            return LaunchResult(hip("EventElapsedTime", *events) / 1000)

    def _copy_in(self, launch: Launch, cleanup: ExitStack) -> Iterator[tuple[_Buffer, int, NDArray[np.uint8]]]:
        """Host arrays that overlap share one buffer, so that the kernel sees them overlap too."""

        def put(pointer: PointerArgument, address: int) -> None:
            launch.kernarg[pointer.offset : pointer.offset + 8] = address.to_bytes(8, "little")

        spans = []
        for pointer in launch.pointers:
            if isinstance(pointer.array, DeviceArray):
                put(pointer, pointer.array.address)
            else:
                spans.append((pointer.array.ctypes.data, bytes_of(pointer.array), pointer))
        spans.sort(key=lambda span: span[0])
        while spans:
            first, end, count = spans[0][0] - spans[0][0] % _KEPT_ALIGNMENT, spans[0][0] + 1, 0
            while count < len(spans) and spans[count][0] < end:
                end, count = max(end, spans[count][0] + spans[count][1].size), count + 1
            buffer = _Buffer(self._device, end - first)
            cleanup.callback(buffer.free)
            for address, data, pointer in spans[:count]:
                buffer.write(address - first, data)
                put(pointer, buffer.address + address - first)
                yield buffer, address - first, data
            del spans[:count]

    def _wait(self, event: Any, kernel: KernelInfo, timeout: float | None, cleanup: ExitStack) -> None:
        hip, started = self._device.hip, time.monotonic()
        while (status := hip.attempt("EventQuery", event)[0]) == "NotReady":  # polled, so that Ctrl-C works
            elapsed = time.monotonic() - started
            if timeout is not None and elapsed > timeout:
                _STILL_IN_USE.append((self, cleanup.pop_all()))
                message = f"{kernel.name} is still running after {timeout:g} seconds, and HIP has no way to stop it"
                raise KernelFault(
                    [Diagnostic("timeout", message, help="end this process; then run it on the emulator to see where")]
                )
            time.sleep(min(elapsed / 20, 0.01))
        hip.check("EventQuery", status)


_STILL_IN_USE: list[object] = []  # by kernels that timed out: freeing their memory would wait for them
