"""Allocating and freeing: device, pinned, managed and registered memory, and pools."""

from gcnasm.codeobject.padding import align_up
from gcnasm.hipserver.allocations import Kind
from gcnasm.hipserver.calls import Int, Pointer, Size, Unsigned, serves
from gcnasm.hipserver.functions.devices import check_device
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.properties import PITCH_ALIGNMENT
from gcnasm.hipserver.status import HipError, Status, invalid_value
from gcnasm.hipserver.structures import Extent, PitchedPointer
from gcnasm.rules import host

_COHERENT_AND_NOT = 0xC0000000  # hipHostMallocCoherent and hipHostMallocNonCoherent
_ATTACH_GLOBAL_OR_HOST = (1, 2)
_REGISTER_FLAGS = 0xF
# Of hipMemPoolAttr, the first three are ints and the rest have 64 bits.
_POOL_ATTRIBUTES = range(1, 9)
_POOL_SWITCHES = range(1, 4)


def _allocate(process: Process, out: int, kind: Kind, size: int, flags: int = 0) -> None:
    """A size of 0 gives a null pointer, and so does a failure."""
    address = 0
    try:
        if size and out:
            address = process.allocations.allocate(kind, size, process.call, flags).address
    finally:
        process.client.write_word(out, address)


@serves("hipMalloc", on_stream=["hipMallocAsync"])
def allocate(process: Process, out: Pointer, size: Size) -> None:
    _allocate(process, out, Kind.DEVICE, size)


@serves("hipExtMallocWithFlags")
def allocate_with_flags(process: Process, out: Pointer, size: Size, flags: Unsigned) -> None:
    _allocate(process, out, Kind.DEVICE, size, flags)


@serves("hipMallocPitch", "hipMemAllocPitch")
def allocate_2d(process: Process, out: Pointer, pitch_out: Pointer, width: Size, height: Size) -> None:
    pitch = align_up(width, PITCH_ALIGNMENT)
    if pitch >> 64:
        raise invalid_value(f"was given a width of {width:,} bytes")
    process.client.write_word(pitch_out, pitch)
    _allocate(process, out, Kind.DEVICE, pitch * height)


@serves("hipMalloc3D")
def allocate_3d(process: Process, out: Pointer, extent: Extent) -> None:
    process.client.write(out, bytes(PitchedPointer(width=extent.x, height=extent.y)))
    allocate_2d(
        process, out + PitchedPointer.pointer.offset, out + PitchedPointer.pitch.offset, extent.x, extent.y * extent.z
    )


@serves("hipHostMalloc", "hipHostAlloc", "hipExtHostAlloc")
def allocate_pinned(process: Process, out: Pointer, size: Size, flags: Unsigned) -> None:
    if flags & _COHERENT_AND_NOT == _COHERENT_AND_NOT:
        raise invalid_value("was asked for memory that is both coherent and not")
    _allocate(process, out, Kind.PINNED, size, flags)


@serves("hipMallocHost", "hipMemAllocHost")
def allocate_pinned_without_flags(process: Process, out: Pointer, size: Size) -> None:
    _allocate(process, out, Kind.PINNED, size)


@serves("hipMallocManaged")
def allocate_managed(process: Process, out: Pointer, size: Size, flags: Unsigned) -> None:
    if size == 0:
        raise invalid_value("was asked for 0 bytes")
    if flags not in _ATTACH_GLOBAL_OR_HOST:
        raise invalid_value(f"was given the flags {flags:#x}, and takes hipMemAttachGlobal or hipMemAttachHost")
    _allocate(process, out, Kind.MANAGED, size)


@serves("hipFree", "hipHostFree", "hipFreeHost", on_stream=["hipFreeAsync"])
def free(process: Process, pointer: Pointer) -> None:
    if pointer:
        process.allocations.free(pointer, process.call)


@serves("hipMemGetInfo")
def get_free_memory(process: Process, free_out: Pointer, total_out: Pointer) -> None:
    allocations = process.allocations
    for out, size in ((free_out, allocations.capacity - allocations.used), (total_out, allocations.capacity)):
        if out:
            process.client.write_word(out, size)


# ---- Registered memory ----


@serves("hipHostRegister")
def register(process: Process, pointer: Pointer, size: Size, flags: Unsigned) -> None:
    if size == 0 or flags & ~_REGISTER_FLAGS:
        raise invalid_value(f"was given a size of {size:,} and the flags {flags:#x}")
    process.allocations.register(pointer, size, process.call, flags)


@serves("hipHostUnregister")
def unregister(process: Process, pointer: Pointer) -> None:
    allocation = process.allocations.find(pointer)
    if allocation is None or allocation.kind is not Kind.REGISTERED:
        status = Status.HOST_MEMORY_NOT_REGISTERED if pointer else Status.INVALID_VALUE
        raise HipError(status, f"was given {pointer:#x}, which is not registered", rule=host.BAD_FREE)
    process.allocations.release(allocation, process.call)


# ---- Advice on managed memory, which has only one place to be ----


def _check_range(process: Process, pointer: int, size: int) -> None:
    allocation = process.allocations.find(pointer)
    if not (allocation or process.client.has_memory_at(pointer)):
        raise invalid_value(f"was given {pointer:#x}, which points at nothing")
    if allocation and allocation.offset_of(pointer) + size > allocation.size:
        raise invalid_value(f"was given {size:,} bytes at offset {allocation.offset_of(pointer):,} in {allocation}")


@serves("hipMemAdvise", "hipMemAdvise_v2", "hipMemPrefetchAsync", "hipMemPrefetchAsync_v2")
def advise(process: Process, pointer: Pointer, size: Size) -> None:
    _check_range(process, pointer, size)


@serves("hipStreamAttachMemAsync")
def attach(process: Process, stream: Pointer, pointer: Pointer, size: Size) -> None:
    process.stream(stream)
    _check_range(process, pointer, size)


# ---- Pools, which keep nothing back ----


@serves("hipMemPoolCreate")
def create_pool(process: Process, out: Pointer) -> None:
    process.client.write_word(out, process.pools.add({}))


@serves("hipMemPoolDestroy")
def destroy_pool(process: Process, pool: Pointer) -> None:
    process.pools.remove(pool, Status.INVALID_VALUE)


def _default_pool(process: Process) -> int:
    if "default pool" not in process.settings:
        process.settings["default pool"] = process.pools.add({})
    return process.settings["default pool"]


@serves("hipDeviceGetDefaultMemPool")
def get_default_pool(process: Process, out: Pointer, device: Int) -> None:
    check_device(device)
    process.client.write_word(out, _default_pool(process))


@serves("hipDeviceGetMemPool")
def get_pool(process: Process, out: Pointer, device: Int) -> None:
    check_device(device)
    process.client.write_word(out, process.settings.get("pool") or _default_pool(process))


@serves("hipDeviceSetMemPool")
def set_pool(process: Process, device: Int, pool: Pointer) -> None:
    check_device(device)
    process.pools.get(pool, Status.INVALID_VALUE)
    process.settings["pool"] = pool


@serves(on_stream=["hipMallocFromPoolAsync"])
def allocate_from_pool(process: Process, out: Pointer, size: Size, pool: Pointer) -> None:
    process.pools.get(pool, Status.INVALID_VALUE)
    allocate(process, out, size)


@serves("hipMemPoolTrimTo", "hipMemPoolSetAccess")
def tune_pool(process: Process, pool: Pointer) -> None:
    process.pools.get(pool, Status.INVALID_VALUE)


def _attribute_size(attribute: int) -> int:
    if attribute not in _POOL_ATTRIBUTES:
        raise invalid_value(f"was given {attribute}, which is not an attribute of a pool")
    return 4 if attribute in _POOL_SWITCHES else 8


@serves("hipMemPoolSetAttribute")
def set_pool_attribute(process: Process, pool: Pointer, attribute: Int, value: Pointer) -> None:
    process.pools.get(pool, Status.INVALID_VALUE)[attribute] = process.client.read(value, _attribute_size(attribute))


@serves("hipMemPoolGetAttribute")
def get_pool_attribute(process: Process, pool: Pointer, attribute: Int, out: Pointer) -> None:
    """Those that have not been set are 0."""
    attributes = process.pools.get(pool, Status.INVALID_VALUE)
    process.client.write(out, attributes.get(attribute, bytes(_attribute_size(attribute))))
