"""NVIDIA's driver, through cuda-bindings. No other module calls it."""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.cuda.compiler import OLDEST_GPU
from gcnasm.runtime.host_memory import Bytes

_LONGEST_NAME = 256


class Gpu:
    """One GPU's primary context, which PyTorch and CuPy use too. Calling it calls a function of the driver there."""

    def __init__(self, index: int) -> None:
        self.api = _initialised_driver()
        count = self._call("cuDeviceGetCount")
        if index >= count:
            raise LaunchError(f"there is no CUDA GPU {index}: this computer has {count}")
        self.index = index
        self._device = self._call("cuDeviceGet", index)
        self.name = self._call("cuDeviceGetName", _LONGEST_NAME, self._device).partition(b"\0")[0].decode()
        major = self.attribute("COMPUTE_CAPABILITY_MAJOR")
        minor = self.attribute("COMPUTE_CAPABILITY_MINOR")
        if 10 * major + minor < OLDEST_GPU:
            raise LaunchError(f"{self.name} has compute capability {major}.{minor}, and gcnasm needs {OLDEST_GPU / 10}")
        self._context = self._call("cuDevicePrimaryCtxRetain", self._device)
        self._lock = threading.Lock()
        self._to_release: deque[tuple[str, Any]] = deque()  # finalizers add to it at any moment

    def attribute(self, name: str) -> int:
        attribute = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self._call("cuDeviceGetAttribute", attribute, self._device))

    def __call__(self, name: str, *args: Any) -> Any:
        """Gives its one result, or a list of several. Raises LaunchError."""
        with self._current():
            return self._call(name, *args)

    def attempt(self, name: str, *args: Any) -> tuple[str, list[Any]]:
        """Gives the name of its status, and its results."""
        with self._current():
            status, *results = getattr(self.api, name)(*args)
        return status.name, results

    def _call(self, name: str, *args: Any) -> Any:
        status, *results = getattr(self.api, name)(*args)
        if status.name == "CUDA_ERROR_OUT_OF_MEMORY":
            raise LaunchError(f"CUDA GPU {self.index} is out of memory")
        if status:
            raise LaunchError(f"NVIDIA's driver has failed: {name} gives {status.name}")
        return results[0] if len(results) == 1 else results

    @contextmanager
    def _current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self.api.cuCtxPopCurrent()

    def release(self, function: str, handle: Any) -> None:
        """Frees something, as soon as no launch is under way. The call would wait for that, and none could then stop it."""
        self._to_release.append((function, handle))
        self._release_if_idle()

    def _release_if_idle(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                while self._to_release:
                    self.attempt(*self._to_release.popleft())
            finally:
                self._lock.release()

    def release_with(self, owner: object, function: str, handle: Any) -> None:
        finalizer = weakref.finalize(owner, self.release, function, handle)
        finalizer.atexit = False  # the end of the process frees everything

    @contextmanager
    def launching(self) -> Iterator[None]:
        """One launch has the GPU at a time."""
        try:
            with self._lock:
                yield
        finally:
            self._release_if_idle()


@cache
def gpu_number(index: int) -> Gpu:
    return Gpu(index)


def _initialised_driver() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise LaunchError(
            "a CUDA GPU needs the package cuda-bindings: install gcnasm with its extra, as gcnasm[cuda]"
        ) from None
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise LaunchError(
            "there is no NVIDIA driver on this computer: its library, libcuda, cannot be loaded"
        ) from None
    if status.name == "CUDA_ERROR_NO_DEVICE":
        raise LaunchError("NVIDIA's driver finds no GPU on this computer, or CUDA_VISIBLE_DEVICES hides them all")
    if status:
        raise LaunchError(f"NVIDIA's driver cannot start: cuInit gives {status.name}")
    return driver


class GpuBytes:
    """Memory on a GPU. `owner` keeps it valid."""

    def __init__(self, gpu: Gpu, pointer: int, size: int, owner: object = None) -> None:
        self.gpu = gpu
        self.pointer = pointer
        self.size = size
        self._owner = owner

    @classmethod
    def zeros(cls, gpu: Gpu, size: int) -> "GpuBytes":
        """A plain allocation."""
        memory = cls(gpu, int(gpu("cuMemAlloc", max(size, 1))), size)
        gpu.release_with(memory, "cuMemFree", memory.pointer)
        memory.clear()
        return memory

    def part(self, offset: int, size: int) -> "GpuBytes":
        return GpuBytes(self.gpu, self.pointer + offset, size, self)

    def clear(self) -> None:
        self.gpu("cuMemsetD8", self.pointer, 0, self.size)

    def read(self, offset: int, into: Bytes) -> None:
        if into.size:
            self.gpu("cuMemcpyDtoH", into.ctypes.data, self.pointer + offset, into.size)

    def write(self, offset: int, data: Bytes | bytes) -> None:
        array = np.frombuffer(data, np.uint8)
        if array.size:
            self.gpu("cuMemcpyHtoD", self.pointer + offset, array.ctypes.data, array.size)

    def __getitem__(self, part: slice) -> Bytes:
        start, stop, _ = part.indices(self.size)
        copy = np.empty(stop - start, np.uint8)
        self.read(start, copy)
        return copy

    def __setitem__(self, part: slice, data: Bytes) -> None:
        start, stop, _ = part.indices(self.size)
        assert data.size == stop - start
        self.write(start, data)
