"""The one device, and its properties, limits and settings."""

import ctypes
from functools import lru_cache
from typing import Any

from gcnasm.emulator.machine.launch_memory import MOST_SCRATCH
from gcnasm.hipserver.calls import Int, Pointer, Size, Unsigned, serves
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.properties import attribute, properties
from gcnasm.hipserver.status import HipError, Status, invalid_value
from gcnasm.hipserver.structures import DeviceProperties, OldDeviceProperties
from gcnasm.isa import Target
from gcnasm.runtime import Limits

# As HIP_VERSION writes them: 5.7, 6.4 and 7.0.
_VERSIONS = {5: 50_700_000, 6: 60_400_000, 7: 70_000_000}
_STACK_SIZE = 0  # hipLimitStackSize
_HEAP_SIZE = 2  # hipLimitMallocHeapSize
_DEFAULT_HEAP_BYTES = 8 << 20  # HIP_INITIAL_DM_SIZE in clr's flags.hpp
_PCI_BUS_ID = b"0000:00:00.0"


def check_device(device: int) -> None:
    if device != 0:
        raise HipError(Status.INVALID_DEVICE, f"was given device {device}, and there is only device 0")


def _properties(process: Process, device: int) -> dict[str, Any]:
    check_device(device)
    return properties(process.loader.target(), process.limits, process.allocations.capacity)


@lru_cache(maxsize=16)
def _packed_properties(structure: type[ctypes.Structure], target: Target, limits: Limits, memory_bytes: int) -> bytes:
    values = properties(target, limits, memory_bytes)
    return bytes(structure(**{name: value for name, value in values.items() if hasattr(structure, name)}))


def _write_properties(process: Process, structure: type[ctypes.Structure], out: int, device: int) -> None:
    check_device(device)
    packed = _packed_properties(structure, process.loader.target(), process.limits, process.allocations.capacity)
    process.client.write(out, packed)


def _write_string(process: Process, out: int, room: int, text: bytes) -> None:
    if room <= 0:
        raise invalid_value(f"was given room for {room} characters")
    process.client.write(out, text[: room - 1] + b"\0")


@serves("hipInit")
def init(process: Process, flags: Unsigned) -> None:
    if flags:
        raise invalid_value(f"was given the flags {flags:#x}, and takes only 0")


@serves("hipRuntimeGetVersion", "hipDriverGetVersion")
def get_version(process: Process, out: Pointer) -> None:
    process.client.write_int(out, _VERSIONS[process.client.hip_version])


@serves("hipGetDeviceCount")
def get_device_count(process: Process, out: Pointer) -> None:
    process.client.write_int(out, 1)


@serves("hipGetDevice", "hipCtxGetDevice", "hipChooseDevice", "hipChooseDeviceR0000", "hipChooseDeviceR0600")
def get_device(process: Process, out: Pointer) -> None:
    process.client.write_int(out, 0)


@serves("hipDeviceGet")
def device_get(process: Process, out: Pointer, device: Int) -> None:
    check_device(device)
    process.client.write_int(out, 0)


@serves("hipSetDevice")
def set_device(process: Process, device: Int) -> None:
    check_device(device)


@serves("hipDeviceSynchronize", "hipCtxSynchronize", waits=True)
def synchronize(process: Process) -> None:
    """All work is done as it is given."""


@serves("hipDeviceReset")
def reset(process: Process) -> None:
    process.allocations.release_all(process.call, kept=process.loader.managed_addresses)
    process.streams.live.clear()
    process.fault = None


@serves("hipProfilerStart", "hipProfilerStop")
def mark_for_profiler(process: Process) -> None:
    """--profile counts every launch."""


# ---- Properties ----


@serves("hipGetDevicePropertiesR0600")
def get_properties(process: Process, out: Pointer, device: Int) -> None:
    _write_properties(process, DeviceProperties, out, device)


@serves("hipGetDeviceProperties", "hipGetDevicePropertiesR0000")
def get_old_properties(process: Process, out: Pointer, device: Int) -> None:
    _write_properties(process, OldDeviceProperties, out, device)


@serves("hipDeviceGetAttribute")
def get_attribute(process: Process, out: Pointer, number: Int, device: Int) -> None:
    value = attribute(number, _properties(process, device))
    if value is None:
        raise invalid_value(f"was given {number}, which is not an attribute of a device")
    process.client.write_int(out, value)


@serves("hipDeviceGetName")
def get_name(process: Process, out: Pointer, room: Int, device: Int) -> None:
    _write_string(process, out, room, _properties(process, device)["name"])


@serves("hipDeviceGetUuid")
def get_uuid(process: Process, out: Pointer, device: Int) -> None:
    process.client.write(out, _properties(process, device)["uuid"].ljust(16, b"\0"))


@serves("hipDeviceGetPCIBusId")
def get_bus_id(process: Process, out: Pointer, room: Int, device: Int) -> None:
    check_device(device)
    _write_string(process, out, room, _PCI_BUS_ID)


@serves("hipDeviceGetByPCIBusId")
def get_by_bus_id(process: Process, out: Pointer, bus_id: Pointer) -> None:
    if process.client.read_string(bus_id) != _PCI_BUS_ID.decode():
        raise invalid_value(f"finds no such device: the only one is {_PCI_BUS_ID.decode()}")
    process.client.write_int(out, 0)


@serves("hipDeviceComputeCapability")
def get_capability(process: Process, major: Pointer, minor: Pointer, device: Int) -> None:
    values = _properties(process, device)
    process.client.write_int(major, values["major"])
    process.client.write_int(minor, values["minor"])


@serves("hipDeviceTotalMem")
def get_total_memory(process: Process, out: Pointer, device: Int) -> None:
    check_device(device)
    process.client.write_word(out, process.allocations.capacity)


@serves("hipDeviceCanAccessPeer")
def can_access_peer(process: Process, out: Pointer, device: Int, peer: Int) -> None:
    check_device(device)
    check_device(peer)
    process.client.write_int(out, 0)


@serves("hipDeviceEnablePeerAccess", "hipDeviceDisablePeerAccess")
def change_peer_access(process: Process, peer: Int) -> None:
    raise HipError(Status.INVALID_DEVICE, f"was given device {peer}, and there is no other device than this one")


# ---- Settings. They are kept, and only the stack's size changes anything ----


def _check_limit(limit: int) -> None:
    if limit not in (_STACK_SIZE, _HEAP_SIZE):
        raise HipError(Status.UNSUPPORTED_LIMIT, f"was given the limit {limit}, which HIP lacks", severity="warning")


@serves("hipDeviceSetLimit")
def set_limit(process: Process, limit: Int, value: Size) -> None:
    _check_limit(limit)
    if limit == _HEAP_SIZE:
        process.settings["heap"] = value
    elif value <= MOST_SCRATCH:
        process.stack_bytes = value
    else:
        raise invalid_value(f"was asked for a stack of {value:,} bytes, and the limit is {MOST_SCRATCH:,}")


@serves("hipDeviceGetLimit")
def get_limit(process: Process, out: Pointer, limit: Int) -> None:
    _check_limit(limit)
    heap_bytes = process.settings.get("heap", _DEFAULT_HEAP_BYTES)
    process.client.write_word(out, heap_bytes if limit == _HEAP_SIZE else process.stack_bytes)


@serves("hipSetDeviceFlags")
def set_flags(process: Process, flags: Unsigned) -> None:
    process.settings["flags"] = flags


@serves("hipGetDeviceFlags", "hipCtxGetFlags")
def get_flags(process: Process, out: Pointer) -> None:
    process.client.write_int(out, process.settings.get("flags", 0))


@serves("hipDeviceSetCacheConfig")
def set_cache_preference(process: Process, preference: Int) -> None:
    process.settings["cache"] = preference


@serves("hipDeviceGetCacheConfig")
def get_cache_preference(process: Process, out: Pointer) -> None:
    process.client.write_int(out, process.settings.get("cache", 0))


@serves("hipDeviceSetSharedMemConfig")
def set_bank_size(process: Process, size: Int) -> None:
    """LDS has banks of four bytes whatever is asked for."""


@serves("hipDeviceGetSharedMemConfig")
def get_bank_size(process: Process, out: Pointer) -> None:
    process.client.write_int(out, 1)  # hipSharedMemBankSizeFourByte
