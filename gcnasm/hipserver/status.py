"""HIP's status codes, and the exception with which a served function gives one."""

from collections.abc import Sequence
from enum import Enum

from gcnasm.diagnostics import Note, Severity
from gcnasm.rules import host


class Status(Enum):
    """A hipError_t of hip_runtime_api.h, with what hipGetErrorString gives for it, which programs print and compare."""

    SUCCESS = 0, "no error"
    INVALID_VALUE = 1, "invalid argument"
    OUT_OF_MEMORY = 2, "out of memory"
    NOT_INITIALIZED = 3, "initialization error"
    DEINITIALIZED = 4, "driver shutting down"
    INVALID_CONFIGURATION = 9, "invalid configuration argument"
    INVALID_PITCH_VALUE = 12, "invalid pitch argument"
    INVALID_SYMBOL = 13, "invalid device symbol"
    INVALID_DEVICE_POINTER = 17, "invalid device pointer"
    INVALID_MEMCPY_DIRECTION = 21, "invalid copy direction for memcpy"
    MISSING_CONFIGURATION = 52, "__global__ function call is not configured"
    INVALID_DEVICE_FUNCTION = 98, "invalid device function"
    NO_DEVICE = 100, "no ROCm-capable device is detected"
    INVALID_DEVICE = 101, "invalid device ordinal"
    INVALID_IMAGE = 200, "device kernel image is invalid"
    INVALID_CONTEXT = 201, "invalid device context"
    NO_BINARY_FOR_GPU = 209, "no kernel image is available for execution on the device"
    UNSUPPORTED_LIMIT = 215, "limit is not supported on this architecture"
    INVALID_KERNEL_FILE = 218, "invalid kernel file"
    FILE_NOT_FOUND = 301, "file not found"
    SHARED_OBJECT_INIT_FAILED = 303, "shared object initialization failed"
    INVALID_HANDLE = 400, "invalid resource handle"
    ILLEGAL_STATE = 401, "the operation cannot be performed in the present state"
    NOT_FOUND = 500, "named symbol not found"
    NOT_READY = 600, "device not ready"
    ILLEGAL_ADDRESS = 700, "an illegal memory access was encountered"
    LAUNCH_OUT_OF_RESOURCES = 701, "too many resources requested for launch"
    LAUNCH_TIME_OUT = 702, "the launch timed out and was terminated"
    CONTEXT_IS_DESTROYED = 709, "context is destroyed"
    ASSERT = 710, "device-side assert triggered"
    HOST_MEMORY_ALREADY_REGISTERED = 712, "part or all of the requested memory range is already mapped"
    HOST_MEMORY_NOT_REGISTERED = 713, "pointer does not correspond to a registered memory region"
    LAUNCH_FAILURE = 719, "unspecified launch failure"
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, "too many blocks in cooperative launch"
    NOT_SUPPORTED = 801, "operation not supported"
    UNKNOWN = 999, "unknown error"

    def __init__(self, code: int, description: str) -> None:
        self.code = code
        self.description = description

    @property
    def c_name(self) -> str:
        """As in hipErrorOutOfMemory."""
        prefix = "hip" if self is Status.SUCCESS else "hipError"
        return prefix + self.name.title().replace("_", "")


class HipError(Exception):
    """Ends a call with a status. The message follows the function's name in the report, as in "was given a null name".

    With no message nothing is reported, because the status is an ordinary answer.
    """

    def __init__(
        self,
        status: Status,
        message: str = "",
        *,
        rule: str = host.INVALID_CALL,
        help: str | None = None,
        notes: Sequence[Note] = (),
        severity: Severity = "error",
        subject: str = "",
        probe: str | None = None,
    ) -> None:
        """One place in a program gets one report for each `subject`, such as a file or a kernel.

        `probe` names what was looked for, where programs try several places in turn. See `Process.found`.
        """
        super().__init__(message)
        self.status = status
        self.message = message
        self.rule = rule
        self.help = help
        self.notes = tuple(notes)
        self.severity = severity
        self.subject = subject
        self.probe = probe


def invalid_value(message: str) -> HipError:
    return HipError(Status.INVALID_VALUE, message)


def not_supported(what: str) -> HipError:
    """The error for a use of a function that gcnasm lacks, where it has other uses."""
    return HipError(Status.NOT_SUPPORTED, f"is not supported {what}", rule=host.UNSUPPORTED_CALL, severity="warning")
