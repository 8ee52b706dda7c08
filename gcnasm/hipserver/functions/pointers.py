"""Questions about a pointer. Libraries ask them of any pointer, so a refusal here is an answer and is not reported."""

import struct
from typing import NamedTuple

from gcnasm.hipserver.allocations import Allocation, Kind
from gcnasm.hipserver.calls import Int, Pointer, Unsigned, serves
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.status import HipError, Status, invalid_value, not_supported
from gcnasm.hipserver.structures import PointerAttributes

_NO_DEVICE = -2  # hipInvalidDeviceId


class MemoryTypes(NamedTuple):
    """The numbers of hipMemoryType. From HIP 6 on, 0 is memory that HIP does not know."""

    host: int
    device: int
    managed: int
    array: int


def memory_types(process: Process) -> MemoryTypes:
    return MemoryTypes(0, 1, 4, 2) if process.client.hip_version == 5 else MemoryTypes(1, 2, 3, 10)


def _allocation_at(process: Process, pointer: int, status: Status = Status.INVALID_VALUE) -> Allocation:
    allocation = process.allocations.find(pointer)
    if allocation is None:
        raise HipError(status)
    return allocation


def _host_pointer(allocation: Allocation, pointer: int) -> int:
    return allocation.host_address + allocation.offset_of(pointer) if allocation.host_address else 0


@serves("hipPointerGetAttributes")
def get_attributes(process: Process, out: Pointer, pointer: Pointer) -> None:
    allocation = process.allocations.find(pointer)
    version = process.client.hip_version
    if allocation is None:
        if version == 5 or (version == 6 and not pointer):
            raise HipError(Status.INVALID_VALUE)
        process.client.write(out, bytes(PointerAttributes(device=_NO_DEVICE)))
        return
    types = memory_types(process)
    by_kind = {Kind.MANAGED: types.managed, Kind.PINNED: types.host, Kind.REGISTERED: types.host}
    attributes = PointerAttributes(
        type=by_kind.get(allocation.kind, types.device),
        devicePointer=process.allocations.device_pointer(allocation, pointer),
        hostPointer=_host_pointer(allocation, pointer),
        isManaged=allocation.kind is Kind.MANAGED,
        allocationFlags=allocation.flags,
    )
    process.client.write(out, bytes(attributes))


@serves("hipPointerGetAttribute")
def get_attribute(process: Process, out: Pointer, attribute: Int, pointer: Pointer) -> None:
    allocation = _allocation_at(process, pointer)
    types = memory_types(process)
    match attribute:  # a hipPointer_attribute
        case 2:  # MEMORY_TYPE
            value = struct.pack("<I", types.host if allocation.host_address else types.device)
        case 3:  # DEVICE_POINTER
            value = struct.pack("<Q", process.allocations.device_pointer(allocation, pointer))
        case 4:  # HOST_POINTER
            if not allocation.host_address:
                raise HipError(Status.INVALID_VALUE)
            value = struct.pack("<Q", _host_pointer(allocation, pointer))
        case 8:  # IS_MANAGED
            value = struct.pack("<?", allocation.kind is Kind.MANAGED)
        case 9:  # DEVICE_ORDINAL
            value = struct.pack("<i", 0)
        case 11:  # RANGE_START_ADDR
            value = struct.pack("<Q", allocation.host_address or allocation.address)
        case 12:  # RANGE_SIZE
            value = struct.pack("<I", allocation.size & 0xFFFFFFFF)
        case 13:  # MAPPED
            value = struct.pack("<?", True)
        case _:
            raise not_supported(f"for the attribute {attribute}")
    process.client.write(out, value)


@serves("hipDrvPointerGetAttributes")
def get_some_attributes(
    process: Process, count: Unsigned, attributes: Pointer, outs: Pointer, pointer: Pointer
) -> None:
    for index in range(count):
        (attribute,) = struct.unpack("<i", process.client.read(attributes + 4 * index, 4))
        get_attribute(process, process.client.read_word(outs + 8 * index), attribute, pointer)


@serves("hipMemGetAddressRange")
def get_range(process: Process, start_out: Pointer, size_out: Pointer, pointer: Pointer) -> None:
    allocation = _allocation_at(process, pointer, Status.NOT_FOUND)
    for out, value in ((start_out, allocation.address), (size_out, allocation.size)):
        if out:
            process.client.write_word(out, value)


@serves("hipMemPtrGetInfo")
def get_size(process: Process, pointer: Pointer, out: Pointer) -> None:
    process.client.write_word(out, _allocation_at(process, pointer).size)


@serves("hipHostGetDevicePointer")
def get_device_pointer(process: Process, out: Pointer, pointer: Pointer) -> None:
    allocation = process.allocations.find(pointer)
    if allocation is None:
        raise invalid_value(f"was given {pointer:#x}, which is neither from hipHostMalloc nor registered")
    process.client.write_word(out, process.allocations.device_pointer(allocation, pointer))


@serves("hipHostGetFlags")
def get_flags(process: Process, out: Pointer, pointer: Pointer) -> None:
    allocation = _allocation_at(process, pointer)
    if not allocation.shared:
        raise HipError(Status.INVALID_VALUE)
    process.client.write_int(out, allocation.flags)
