"""Contexts, which older programs make. In HIP a context is only a name for a device, so there is one."""

from gcnasm.hipserver.calls import Int, Pointer, Unsigned, serves
from gcnasm.hipserver.functions.devices import check_device
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.status import HipError, Status

_CONTEXT = 0xF << 32  # just below the other handles


@serves("hipCtxCreate")
def create(process: Process, out: Pointer, flags: Unsigned, device: Int) -> None:
    retain_primary(process, out, device)


@serves("hipDevicePrimaryCtxRetain")
def retain_primary(process: Process, out: Pointer, device: Int) -> None:
    check_device(device)
    process.client.write_word(out, _CONTEXT)


@serves("hipDevicePrimaryCtxRelease", "hipDevicePrimaryCtxReset")
def release_primary(process: Process, device: Int) -> None:
    check_device(device)


@serves("hipDevicePrimaryCtxGetState")
def get_primary_state(process: Process, device: Int, flags: Pointer, is_active: Pointer) -> None:
    check_device(device)
    process.client.write_int(flags, process.settings.get("flags", 0))
    process.client.write_int(is_active, 1)


@serves("hipCtxGetCurrent")
def get_current(process: Process, out: Pointer) -> None:
    process.client.write_word(out, _CONTEXT)


@serves("hipCtxPopCurrent")
def pop_current(process: Process, out: Pointer) -> None:
    if out:
        get_current(process, out)


@serves("hipCtxSetCurrent", "hipCtxPushCurrent", "hipCtxDestroy")
def use(process: Process, context: Pointer) -> None:
    if context not in (0, _CONTEXT):
        raise HipError(Status.INVALID_CONTEXT, f"was given {context:#x}, which is not a context that HIP made")
