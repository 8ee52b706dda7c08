"""Copies and fills in one, two and three dimensions."""

from typing import Any

from gcnasm.diagnostics import plural
from gcnasm.hipserver import transfers
from gcnasm.hipserver.calls import Int, Pointer, Size, Unsigned, serves
from gcnasm.hipserver.functions.devices import check_device
from gcnasm.hipserver.functions.pointers import memory_types
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.status import HipError, Status, not_supported
from gcnasm.hipserver.structures import Copy3D, CopySide, DriverCopy2D, DriverCopy3D, Extent, PitchedPointer
from gcnasm.hipserver.transfers import Box, Pitched
from gcnasm.rules import host

_WITH_ARRAYS = "for arrays, which belong to textures"


@serves("hipMemcpy", on_stream=["hipMemcpyAsync", "hipMemcpyWithStream"], waits=True)
def copy(process: Process, destination: Pointer, source: Pointer, size: Size, kind: Int) -> None:
    transfers.copy(process, destination, source, size, kind)


@serves(
    "hipMemcpyHtoD",
    "hipMemcpyDtoH",
    "hipMemcpyDtoD",
    on_stream=["hipMemcpyHtoDAsync", "hipMemcpyDtoHAsync", "hipMemcpyDtoDAsync"],
    waits=True,
)
def copy_with_device(process: Process, destination: Pointer, source: Pointer, size: Size) -> None:
    transfers.copy(process, destination, source, size, transfers.DEVICE_TO_DEVICE)


@serves("hipMemcpyPeer", on_stream=["hipMemcpyPeerAsync"], waits=True)
def copy_to_peer(process: Process, to: Pointer, to_device: Int, source: Pointer, from_device: Int, size: Size) -> None:
    check_device(to_device)
    check_device(from_device)
    copy_with_device(process, to, source, size)


@serves("hipMemcpyBatchAsync")
def copy_batch(
    process: Process,
    destinations: Pointer,
    sources: Pointer,
    sizes: Pointer,
    count: Size,
    attributes: Pointer,
    attribute_indices: Pointer,
    attribute_count: Size,
    failed_index: Pointer,
    stream: Pointer,
) -> None:
    process.stream(stream)
    for index in range(count):
        destination, source, size = (
            process.client.read_word(array + 8 * index) for array in (destinations, sources, sizes)
        )
        try:
            transfers.copy(process, destination, source, size, transfers.ANY_DIRECTION)
        except HipError:
            if failed_index:
                process.client.write_word(failed_index, index)
            raise


# ---- Variables ----


def _in_variable(process: Process, symbol: int, offset: int, size: int) -> int:
    variable = process.loader.variable(symbol)
    if offset + size > variable.size:
        message = (
            f"copies {plural(size, 'byte')} at offset {offset:,} in {variable.name} ({plural(variable.size, 'byte')}), "
            f"which is {plural(offset + size - variable.size, 'byte')} past its end"
        )
        raise HipError(Status.INVALID_VALUE, message, rule=host.BAD_COPY)
    return variable.address + offset


@serves("hipMemcpyToSymbol", on_stream=["hipMemcpyToSymbolAsync"], waits=True)
def copy_to_variable(process: Process, symbol: Pointer, source: Pointer, size: Size, offset: Size, kind: Int) -> None:
    if kind in (transfers.HOST_TO_HOST, transfers.DEVICE_TO_HOST):
        raise HipError(Status.INVALID_MEMCPY_DIRECTION, "was told to copy to the host", rule=host.BAD_COPY)
    transfers.copy(process, _in_variable(process, symbol, offset, size), source, size, kind)


@serves("hipMemcpyFromSymbol", on_stream=["hipMemcpyFromSymbolAsync"], waits=True)
def copy_from_variable(process: Process, to: Pointer, symbol: Pointer, size: Size, offset: Size, kind: Int) -> None:
    if kind in (transfers.HOST_TO_HOST, transfers.HOST_TO_DEVICE):
        raise HipError(Status.INVALID_MEMCPY_DIRECTION, "was told to copy from the host", rule=host.BAD_COPY)
    transfers.copy(process, to, _in_variable(process, symbol, offset, size), size, kind)


# ---- Two and three dimensions ----


def _pitched(pointer: int, pitch: int, height: int, x: int, y: int, z: int = 0) -> Pitched:
    return Pitched(pointer + (z * height + y) * pitch + x, pitch, height * pitch)


@serves("hipMemcpy2D", on_stream=["hipMemcpy2DAsync"], waits=True)
def copy_2d(
    process: Process,
    to: Pointer,
    to_pitch: Size,
    source: Pointer,
    from_pitch: Size,
    width: Size,
    height: Size,
    kind: Int,
) -> None:
    transfers.copy_box(process, Pitched(to, to_pitch), Pitched(source, from_pitch), Box(width, height), kind)


def _side(side: CopySide) -> Pitched:
    if side.array:
        raise not_supported(_WITH_ARRAYS)
    position = side.position
    return _pitched(side.memory.pointer, side.memory.pitch, side.memory.height, position.x, position.y, position.z)


@serves("hipMemcpy3D", on_stream=["hipMemcpy3DAsync"], waits=True)
def copy_3d(process: Process, description: Pointer) -> None:
    asked = process.client.read_structure(description, Copy3D)
    box = Box(asked.extent.x, asked.extent.y, asked.extent.z)
    transfers.copy_box(process, _side(asked.destination), _side(asked.source), box, asked.kind)


def _driver_pointer(process: Process, side: Any) -> int:
    types = memory_types(process)
    if side.type == types.array:
        raise not_supported(_WITH_ARRAYS)
    return int(side.host if side.type == types.host else side.device)


@serves("hipMemcpyParam2D", "hipDrvMemcpy2DUnaligned", on_stream=["hipMemcpyParam2DAsync"], waits=True)
def driver_copy_2d(process: Process, description: Pointer) -> None:
    asked = process.client.read_structure(description, DriverCopy2D)
    destination, source = (
        _pitched(_driver_pointer(process, side), side.pitch or asked.width, 0, side.x, side.y)
        for side in (asked.destination, asked.source)
    )
    transfers.copy_box(process, destination, source, Box(asked.width, asked.height), transfers.ANY_DIRECTION)


@serves("hipDrvMemcpy3D", on_stream=["hipDrvMemcpy3DAsync"], waits=True)
def driver_copy_3d(process: Process, description: Pointer) -> None:
    asked = process.client.read_structure(description, DriverCopy3D)
    box = Box(asked.extent.x, asked.extent.y, asked.extent.z)
    destination, source = (
        _pitched(
            _driver_pointer(process, side), side.pitch or box.width, side.height or box.height, side.x, side.y, side.z
        )
        for side in (asked.destination, asked.source)
    )
    transfers.copy_box(process, destination, source, box, transfers.ANY_DIRECTION)


# ---- Fills ----


def _pattern(value: int, size: int) -> bytes:
    return value.to_bytes(4, "little")[:size]


@serves("hipMemset", "hipMemsetD8", on_stream=["hipMemsetAsync", "hipMemsetD8Async"])
def fill_bytes(process: Process, pointer: Pointer, value: Unsigned, count: Size) -> None:
    transfers.fill(process, pointer, _pattern(value, 1), count)


@serves("hipMemsetD16", on_stream=["hipMemsetD16Async"])
def fill_shorts(process: Process, pointer: Pointer, value: Unsigned, count: Size) -> None:
    transfers.fill(process, pointer, _pattern(value, 2), 2 * count)


@serves("hipMemsetD32", on_stream=["hipMemsetD32Async"])
def fill_dwords(process: Process, pointer: Pointer, value: Unsigned, count: Size) -> None:
    transfers.fill(process, pointer, _pattern(value, 4), 4 * count)


@serves("hipMemset2D", "hipMemsetD2D8", on_stream=["hipMemset2DAsync", "hipMemsetD2D8Async"])
def fill_2d(process: Process, pointer: Pointer, pitch: Size, value: Unsigned, width: Size, height: Size) -> None:
    transfers.fill_box(process, Pitched(pointer, pitch), _pattern(value, 1), Box(width, height))


@serves("hipMemset3D", on_stream=["hipMemset3DAsync"])
def fill_3d(process: Process, memory: PitchedPointer, value: Unsigned, extent: Extent) -> None:
    destination = _pitched(memory.pointer, memory.pitch, memory.height, 0, 0)
    transfers.fill_box(process, destination, _pattern(value, 1), Box(extent.x, extent.y, extent.z))
