"""Calls into hip-python, with each status as an error that names its likely cause."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from gcnasm.diagnostics import Diagnostic, KernelFault, LaunchError
from gcnasm.rules.run_time import GPU_FAULT

SUCCESS = "Success"
NOT_FOUND = "NotFound"
NOT_READY = "NotReady"

_DRIVER_FILES = ("/dev/kfd", "/dev/dxg")  # on Linux, and under WSL
_INSTALL_VARIABLES = ("ROCM_PATH", "ROCM_HOME", "HIP_PATH")

# The likely cause of each status that refuses a call.
_CAUSES = {
    "InvalidValue": "an argument is out of range, such as the LDS size or a pointer that is not the device's",
    "OutOfMemory": "the GPU's memory is full: free some arrays, or work in smaller pieces",
    "NotInitialized": "the driver did not start: check that amdgpu is loaded, and that you may open /dev/kfd",
    "InsufficientDriver": "the amdgpu driver is older than this ROCm",
    "NoDevice": "there is no AMD GPU, or you may not open /dev/kfd (join the groups render and video)",
    "InvalidDevice": "there is no GPU of that number",
    "InvalidConfiguration": "the grid or block is past a limit of the device or of the kernel",
    "InvalidImage": "the runtime does not take this code object: `gcnasm inspect` says which ROCm releases do",
    "InvalidKernelFile": "the runtime cannot read this code object or its metadata: try `gcnasm lint` on it",
    "NoBinaryForGpu": "the code is for another processor, or another xnack or sramecc mode",
    "SharedObjectSymbolNotFound": "the code refers to a symbol that nothing defines",
    "SharedObjectInitFailed": "the loader refused the code: its version may be too new or too old for this ROCm",
    "NotFound": "the metadata lists no such kernel, or its symbol is not global",
    "InvalidDeviceFunction": "the kernel is not in the loaded module",
    "LaunchOutOfResources": "the block needs more registers, LDS or scratch than there are",
    "NotSupported": "this GPU or ROCm release cannot do that",
}
# The statuses that a running kernel causes.
_FAULTS = {
    "IllegalAddress": "the kernel made a bad memory access",
    "LaunchFailure": "the kernel faulted, most often by a bad memory access",
    "LaunchTimeOut": "the kernel ran past the driver's time limit",
    "Assert": "the kernel trapped",
}


class Unavailable(LaunchError):
    """There is no HIP library, or no GPU."""


def may_be_installed() -> bool:
    """False if there is no sign of a driver or of HIP, which is quicker to see than hip-python is to import."""
    may_have_driver = sys.platform != "linux" or any(map(os.path.exists, _DRIVER_FILES))
    if may_have_driver or "hip" in sys.modules or any(name in os.environ for name in _INSTALL_VARIABLES):
        return True
    try:
        return bool(ctypes.CDLL("libamdhip64.so"))
    except OSError:
        return False


class Outcome(NamedTuple):
    """What a HIP function returns."""

    status: str  # the name of a hipError_t, without its prefix
    result: Any  # None if the function has none


class Hip:
    """The HIP library. `hip("Malloc", 8)` calls hipMalloc, and returns its result without the status."""

    def __init__(self) -> None:
        try:
            from hip import hip
        except ImportError:
            raise Unavailable("the hip-python package is not installed: it exists for Linux on x86-64") from None
        self.module: Any = hip

    def attempt(self, name: str, *args: Any) -> Outcome:
        """Calls a function, and leaves a bad status to the caller."""
        try:
            status, *results = getattr(self.module, f"hip{name}")(*args)
        except RuntimeError as error:
            raise Unavailable(
                f"the HIP library, libamdhip64.so, cannot be loaded: install ROCm, or add it to LD_LIBRARY_PATH ({error})"
            ) from None
        except ValueError as error:  # a status that is newer than hip-python
            return Outcome(f"Unknown ({error})", None)
        short_status = status.name.removeprefix("hip").removeprefix("Error")
        return Outcome(short_status, results[0] if results else None)

    def __call__(self, name: str, *args: Any) -> Any:
        status, result = self.attempt(name, *args)
        self.check(name, status)
        return result

    @staticmethod
    def check(name: str, status: str) -> None:
        """Raises the error for a function's status, unless that is success."""
        if status == SUCCESS:
            return
        failure = f"hip{name} gave hipError{status}"
        if status in _FAULTS:
            message = f"{failure}: {_FAULTS[status]}"
            raise KernelFault([Diagnostic(GPU_FAULT, message, help="run it on the emulator to see the line")])
        cause = _CAUSES.get(status, "AMD_LOG_LEVEL=3 makes the runtime say more")
        if name == "GetDeviceCount":
            raise Unavailable(f"{failure}: {cause}")
        raise LaunchError(f"{failure}: {cause}")

    @contextmanager
    def on_gpu(self, index: int) -> Iterator[None]:
        """Makes a GPU the thread's device for a while. Other libraries, such as PyTorch, rely on their own choice."""
        before = self("GetDevice")
        self("SetDevice", index)
        try:
            yield
        finally:
            self.attempt("SetDevice", before)

    def properties(self, index: int) -> Any:
        """A GPU's hipDeviceProp_t."""
        try:
            return self("GetDeviceProperties", index)
        except TypeError:  # before version 10, hip-python fills a structure that it is given
            properties = self.module.hipDeviceProp_t()
            self("GetDeviceProperties", properties, index)
            return properties

    def can_reach(self, index: int, address: int) -> bool:
        """Whether an address is in this GPU's memory, or in pinned or managed memory, which every GPU can use."""
        try:
            status, attributes = self.attempt("PointerGetAttributes", address)
        except TypeError:  # as in `properties`
            attributes = self.module.hipPointerAttribute_t()
            status = self.attempt("PointerGetAttributes", attributes, address).status
        if status != SUCCESS:
            return False
        kinds = self.module.hipMemoryType
        if attributes.type == kinds.hipMemoryTypeDevice:
            return bool(attributes.device == index)
        return attributes.type in (kinds.hipMemoryTypeHost, kinds.hipMemoryTypeManaged)


def by_value(data: bytes) -> ctypes.Structure:
    """Bytes as a structure. hip-python passes a structure's contents, but only the address of bytes or of an array."""
    structure_type = type("Kernarg", (ctypes.Structure,), {"_fields_": [("bytes", ctypes.c_ubyte * len(data))]})
    structure: ctypes.Structure = structure_type.from_buffer_copy(data)  # type: ignore[attr-defined]
    return structure
