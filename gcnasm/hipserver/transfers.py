"""Copies and fills, between any of the program's memory and the device's, with the checks of their bounds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gcnasm.diagnostics import plural
from gcnasm.hipserver.allocations import Allocation, Kind
from gcnasm.hipserver.client import Unreachable
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.status import HipError, Status
from gcnasm.rules import host
from gcnasm.runtime.memory import Bytes

# Of hipMemcpyKind.
HOST_TO_HOST = 0
HOST_TO_DEVICE = 1
DEVICE_TO_HOST = 2
DEVICE_TO_DEVICE = 3
ANY_DIRECTION = 4
DEVICE_TO_DEVICE_BY_DMA = 1024
_KINDS = (HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, ANY_DIRECTION, DEVICE_TO_DEVICE_BY_DMA)

_CHUNK_BYTES = 1 << 19  # moved at a time, so that they stay in the processor's cache


class Box(NamedTuple):
    """How much is copied or filled: slices of rows of bytes."""

    width: int
    height: int = 1
    depth: int = 1


class Pitched(NamedTuple):
    """Where a box lies."""

    pointer: int
    pitch: int = 0  # bytes from one row to the next
    slice_pitch: int = 0

    def span(self, box: Box) -> int:
        """The bytes from the first to the last."""
        return (box.depth - 1) * self.slice_pitch + (box.height - 1) * self.pitch + box.width


class _Memory(NamedTuple):
    """One side of a transfer, which has been checked."""

    process: Process
    address: int
    is_on_device: bool  # or else it is reached through the program

    def read(self, offset: int, into: Bytes) -> None:
        if self.is_on_device:
            self.process.device.memory.read(self.address + offset, into)
        else:
            self.process.client.read_into(self.address + offset, into)

    def write(self, offset: int, data: Bytes) -> None:
        if self.is_on_device:
            self.process.device.memory.write(self.address + offset, data)
        else:
            self.process.client.write(self.address + offset, data.data)


def copy(process: Process, destination: int, source: int, size: int, kind: int) -> None:
    if size:
        to_memory, from_memory = _checked_pair(process, destination, size, source, size, kind)
        _move(to_memory, 0, from_memory, 0, size)


def copy_box(process: Process, destination: Pitched, source: Pitched, box: Box, kind: int) -> None:
    if 0 in box:
        return
    for side in (destination, source):
        _check_pitch(side, box)
    spans = (destination.span(box), source.span(box))
    to_memory, from_memory = _checked_pair(process, destination.pointer, spans[0], source.pointer, spans[1], kind)
    for to_offset, from_offset, size in _runs(destination, source, box):
        _move(to_memory, to_offset, from_memory, from_offset, size)


def fill(process: Process, pointer: int, pattern: bytes, size: int) -> None:
    """`size` is in bytes, and is a multiple of the pattern's."""
    fill_box(process, Pitched(pointer, size), pattern, Box(size))


def fill_box(process: Process, destination: Pitched, pattern: bytes, box: Box) -> None:
    if 0 in box:
        return
    _check_pitch(destination, box)
    span = destination.span(box)
    allocation = process.allocations.find(destination.pointer)
    if allocation is None:
        _check_hosts(process, destination.pointer, span, "writes")
        message = f"was given {destination.pointer:#x}, which is a host pointer"
        raise HipError(
            Status.INVALID_VALUE, message, rule=host.BAD_COPY, help="use memset for the program's own memory"
        )
    memory = _checked(process, allocation, destination.pointer, span, "writes")
    chunk = np.frombuffer(pattern * -(-min(span, _CHUNK_BYTES) // len(pattern)), np.uint8)
    for offset, _, size in _runs(destination, destination, box):
        for start in range(0, size, _CHUNK_BYTES):
            memory.write(offset + start, chunk[: min(size - start, _CHUNK_BYTES)])


def _runs(first: Pitched, second: Pitched, box: Box) -> Iterator[tuple[int, int, int]]:
    """The offset on each side and the size of each run of bytes. Rows with no gap between them make one run."""
    if first.pitch == second.pitch == box.width:
        box = Box(box.width * box.height, 1, box.depth)
    for z in range(box.depth):
        for y in range(box.height):
            yield z * first.slice_pitch + y * first.pitch, z * second.slice_pitch + y * second.pitch, box.width


def _move(destination: _Memory, to_offset: int, source: _Memory, from_offset: int, size: int) -> None:
    chunk = np.empty(min(size, _CHUNK_BYTES), np.uint8)
    starts = range(0, size, _CHUNK_BYTES)
    is_upwards = 0 < (destination.address + to_offset) - (source.address + from_offset) < size
    try:
        for start in reversed(starts) if is_upwards else starts:
            part = chunk[: size - start]
            source.read(from_offset + start, part)
            destination.write(to_offset + start, part)
    except Unreachable as error:
        raise _stray(destination.process, error) from None


# ---- Checks ----


def _check_pitch(side: Pitched, box: Box) -> None:
    if box.width > side.pitch:
        message = f"was given rows of {plural(box.width, 'byte')} with a pitch of {side.pitch:,}"
        raise HipError(Status.INVALID_PITCH_VALUE, message, rule=host.BAD_COPY, help="both are in bytes")
    if box.depth > 1 and side.slice_pitch < side.pitch * box.height:
        message = f"was given slices of {plural(box.height, 'row')} in memory whose slices have fewer"
        raise HipError(Status.INVALID_VALUE, message, rule=host.BAD_COPY)


def _checked_pair(
    process: Process, destination: int, to_size: int, source: int, from_size: int, kind: int
) -> tuple[_Memory, _Memory]:
    """HIP goes by the pointers and not by `kind`, unless neither is its own. See ihipMemcpy_validate in clr."""
    if kind not in _KINDS:
        raise HipError(Status.INVALID_MEMCPY_DIRECTION, f"was given {kind}, which is not a hipMemcpyKind")
    to_allocation = process.allocations.find(destination)
    from_allocation = process.allocations.find(source)
    if to_allocation is None and from_allocation is None and kind not in (HOST_TO_HOST, ANY_DIRECTION):
        _check_hosts(process, source, 1, "reads")
        _check_hosts(process, destination, 1, "writes")
        message = f"was given two host pointers, {destination:#x} and {source:#x}, for a copy to or from the device"
        raise HipError(Status.INVALID_VALUE, message, rule=host.BAD_COPY)
    return (
        _checked(process, to_allocation, destination, to_size, "writes"),
        _checked(process, from_allocation, source, from_size, "reads"),
    )


def _checked(process: Process, allocation: Allocation | None, pointer: int, size: int, verb: str) -> _Memory:
    if allocation is None:
        if size > _CHUNK_BYTES:  # a smaller transfer finds out by trying
            _check_hosts(process, pointer, size, verb)
        return _Memory(process, pointer, False)
    offset = allocation.offset_of(pointer)
    if offset + size > allocation.size:
        raise _past_the_end(process, allocation, offset, size, verb)
    if allocation.kind is Kind.REGISTERED:
        return _Memory(process, allocation.host_address + offset, False)
    return _Memory(process, pointer, True)


def _past_the_end(process: Process, allocation: Allocation, offset: int, size: int, verb: str) -> HipError:
    message = (
        f"{verb} {plural(size, 'byte')} at offset {offset:,} in {allocation}, "
        f"which is {plural(offset + size - allocation.size, 'byte')} past its end"
    )
    notes = process.allocations.history(allocation)
    return HipError(Status.INVALID_VALUE, message, rule=host.BAD_COPY, notes=notes, help="sizes are in bytes")


def _check_hosts(process: Process, pointer: int, size: int, verb: str) -> None:
    """Checks both ends of some bytes that are in no allocation."""
    for address in (pointer, pointer + size - 1):
        if not process.client.has_memory_at(address):
            raise _stray(process, Unreachable(verb.removesuffix("s"), address))


def _stray(process: Process, error: Unreachable) -> HipError:
    """The error for an address that neither the program nor the device has."""
    allocations = process.allocations
    if freed := allocations.find_freed(error.address):
        message = f"{error.verb}s {freed}, which has been freed: that is a use after free"
        return HipError(Status.INVALID_VALUE, message, rule=host.USE_AFTER_FREE, notes=allocations.history(freed))
    if overrun := allocations.find_overrun(error.address):
        message = f"{error.verb}s at offset {error.address - overrun.address:,} in {overrun}, which is past its end"
        return HipError(Status.INVALID_VALUE, message, rule=host.BAD_COPY, notes=allocations.history(overrun))
    return HipError(Status.INVALID_VALUE, error.message, rule=host.BAD_COPY)
