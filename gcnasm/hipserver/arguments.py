"""A launch's arguments: how they are taken from the program, and how they are shown beside what the kernel takes."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from gcnasm import limits
from gcnasm.codeobject import Argument, KernelInfo
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import Note, Severity, plural
from gcnasm.hipserver.allocations import Allocation, Kind
from gcnasm.hipserver.client import Client
from gcnasm.hipserver.kernel_names import short_name
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.status import HipError, Status, invalid_value
from gcnasm.rules import host
from gcnasm.runtime.kernarg import POINTER_BYTES, declared_arguments, end_of, put_integer, segment_size

# The markers in `extra`: HIP_LAUNCH_PARAM_BUFFER_POINTER, _BUFFER_SIZE and _END.
_MARKERS = (1, 2, 3)
_NEARBY = 512  # bytes
_PAGE = 4096  # the one before may not be there
_MOST_SEARCHED = 4096  # bytes of arguments, for pointers
_LARGEST_ALIGNMENT = 16
_DWORD = 4
_MOST_ROWS = 64
_MOST_BYTES_SHOWN = 16  # of one argument
_FLOATS = {"f16": "<e", "f32": "<f", "f64": "<d"}
_PLAUSIBLE_FLOATS = (1e-9, 1e9)


class Layout(NamedTuple):
    """What a kernel takes from its caller."""

    arguments: list[Argument] | None  # None if the metadata does not say
    size: int
    pointers: list[Argument]
    places: list[tuple[int, int]]  # the offset and the size of each argument
    pointer_list: struct.Struct  # kernelParams, which has a pointer to each

    @classmethod
    def of(cls, kernel: KernelInfo) -> "Layout":
        segment = segment_size(kernel)
        arguments = declared_arguments(kernel)
        if arguments is None:
            return cls(None, segment, [], [], struct.Struct(""))
        pointers = [argument for argument in arguments if argument.is_pointer and argument.size == POINTER_BYTES]
        places = [(argument.offset, argument.size) for argument in arguments]
        return cls(arguments, end_of(arguments), pointers, places, struct.Struct(f"<{len(arguments)}Q"))


def take_arguments(process: Process, kernel: KernelInfo, layout: Layout, parameters: int, extra: int) -> bytearray:
    """The kernarg bytes, from a list of pointers to the values or from a buffer. See ihipLaunchKernelCommand in clr."""
    if parameters and extra:
        raise invalid_value("was given both kernelParams and extra, and takes only one")
    if extra:
        kernarg = _from_buffer(process, kernel, layout, extra)
    elif layout.arguments is None and layout.size:
        message = f"cannot tell the arguments of {short_name(kernel)}, whose metadata does not list them"
        help = "give the kernel a signature or metadata, or pass a buffer through `extra`"
        raise HipError(Status.INVALID_VALUE, message, rule=host.ARGUMENT_LAYOUT, help=help)
    elif layout.arguments and not parameters:
        message = f"was given no arguments, and {short_name(kernel)} takes {len(layout.arguments)}"
        raise HipError(Status.INVALID_VALUE, message, rule=host.ARGUMENT_LAYOUT)
    else:
        kernarg = _from_pointers(process.client, kernel, layout, parameters)
    if process.allocations.has_registered:
        _translate_registered(process, layout, kernarg)
    return kernarg


def _from_pointers(client: Client, kernel: KernelInfo, layout: Layout, parameters: int) -> bytearray:
    """A compiler puts the list and the values side by side on the stack, so one read of that part mostly has them all."""
    kernarg = bytearray(layout.size)
    if not layout.arguments:
        return kernarg
    start = max(parameters - _NEARBY, parameters - parameters % _PAGE)
    nearby = client.read_some(start, 2 * _NEARBY + layout.pointer_list.size)
    if parameters - start + layout.pointer_list.size > len(nearby):
        client.read(parameters, layout.pointer_list.size)  # which raises the error
    addresses = layout.pointer_list.unpack_from(nearby, parameters - start)
    for (offset, size), address in zip(layout.places, addresses, strict=True):
        if not 0 <= address - start <= len(nearby) - size:
            start = address
            nearby = client.read_some(address, size + _NEARBY)
            if len(nearby) < size:
                raise _unreadable_value(kernel, layout, layout.arguments[layout.places.index((offset, size))], address)
        kernarg[offset : offset + size] = nearby[address - start : address - start + size]
    return kernarg


def _unreadable_value(kernel: KernelInfo, layout: Layout, argument: Argument, address: int) -> HipError:
    message = f"cannot read {_name(layout, argument)} of {short_name(kernel)} at {address:#x}"
    help = f"kernelParams needs {plural(len(layout.places), 'pointer')} to values: write &x, even for a pointer x"
    return HipError(Status.INVALID_VALUE, message, rule=host.ARGUMENT_LAYOUT, help=help)


def _from_buffer(process: Process, kernel: KernelInfo, layout: Layout, extra: int) -> bytearray:
    """HIP reads as many bytes as the kernel takes, whatever size it is told."""
    client = process.client
    pointer_marker, buffer, size_marker, size_address, end_marker = client.read_words(extra, 5)
    if (pointer_marker, size_marker, end_marker) != _MARKERS:
        raise invalid_value(
            "needs `extra` to be {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, "
            "HIP_LAUNCH_PARAM_END}"
        )
    size = client.read_word(size_address)
    if layout.arguments is None:
        if size > limits.KERNARG_BYTES:
            raise invalid_value(f"was given {size:,} bytes of arguments; the limit is {limits.KERNARG_BYTES:,}")
        return bytearray(client.read(buffer, size))

    data = client.read_some(buffer, min(max(size, layout.size), limits.KERNARG_BYTES))
    if len(data) < min(size, layout.size):
        client.read(buffer, layout.size)  # which raises the error
    if problem := _disagreement(process, kernel, layout, data, size):
        table = _side_by_side(process, layout, data[:size])
        may_be_harmless = size > layout.size and not _has_misplaced_pointer(process, layout, data)
        severity: Severity = "warning" if may_be_harmless else "error"
        message = f"gives {short_name(kernel)} {problem}"
        help = f"make the host's structure match the kernel's arguments:\n{table}"
        rule = host.ARGUMENT_LAYOUT
        process.report(HipError(Status.SUCCESS, message, rule=rule, help=help, severity=severity, subject=message))
    return bytearray(data[: layout.size].ljust(layout.size, b"\0"))


def _disagreement(process: Process, kernel: KernelInfo, layout: Layout, data: bytes, size: int) -> str | None:
    """What is wrong with a buffer, if anything. It may end in padding, in zeros, or in room for the hidden arguments."""
    sizes = f"a buffer of {plural(size, 'byte')}, and the kernel takes {layout.size:,}"
    if size < layout.size:
        return sizes
    if size > layout.size:
        widest = max((argument.size for argument in layout.arguments or ()), default=0)
        padded = align_up(layout.size, _LARGEST_ALIGNMENT if widest >= _LARGEST_ALIGNMENT else POINTER_BYTES)
        if any(data[padded:]) and size != segment_size(kernel):
            return sizes
    if _has_misplaced_pointer(process, layout, data):
        return "a buffer in which a device pointer is not where the kernel takes one"
    return None


def _word_at(data: bytes | bytearray, offset: int) -> int:
    return int.from_bytes(data[offset : offset + POINTER_BYTES], "little")


def _has_misplaced_pointer(process: Process, layout: Layout, data: bytes) -> bool:
    """Whether a pointer argument points at nothing, while an allocation's address lies where no argument could hold it."""
    find = process.allocations.find
    values = (_word_at(data, pointer.offset) for pointer in layout.pointers)
    if all(value == 0 or find(value) for value in values):
        return False
    for offset in range(0, min(len(data), _MOST_SEARCHED) - POINTER_BYTES + 1, _DWORD):
        touched = [
            argument
            for argument in layout.arguments or ()
            if argument.offset < offset + POINTER_BYTES and offset < argument.offset + argument.size
        ]
        has_holder = len(touched) == 1 and touched[0].offset <= offset <= end_of(touched) - POINTER_BYTES
        value = _word_at(data, offset)
        allocation = None if has_holder else find(value)
        if allocation and allocation.address == value:
            return True
    return False


def _translate_registered(process: Process, layout: Layout, kernarg: bytearray) -> None:
    """Lets a kernel be given registered memory by the host's own pointer."""
    for pointer in layout.pointers:
        value = _word_at(kernarg, pointer.offset)
        allocation = process.allocations.find(value)
        if allocation and allocation.kind is Kind.REGISTERED:
            put_integer(kernarg, pointer, process.allocations.device_pointer(allocation, value))


# ---- For reports ----


def _name(layout: Layout, argument: Argument) -> str:
    """As in "argument 2 (y)". They count from 1."""
    index = (layout.arguments or []).index(argument)
    return f"argument {index + 1}" + (f" ({argument.name})" if argument.name else "")


def _pointee(process: Process, value: int) -> tuple[str, Allocation | None] | None:
    """What a value points at, if anything."""
    if allocation := process.allocations.find(value) or process.allocations.find_freed(value):
        offset = allocation.offset_of(value)
        place = f"offset {offset:,} in {allocation}" if offset else str(allocation)
        return (f"{place}, which has been freed" if allocation.freed_by else place), allocation
    if process.client.has_memory_at(value):
        return f"a host pointer, {value:#x}", None
    return None


def pointer_notes(process: Process, layout: Layout, kernarg: bytes) -> list[Note]:
    """Says what each pointer among a launch's arguments points at, and where that was allocated."""
    places = [(_name(layout, pointer), pointer.offset) for pointer in layout.pointers]
    if not places:  # then any word may be one
        offsets = range(0, min(len(kernarg), _MOST_SEARCHED), POINTER_BYTES)
        places = [(f"the pointer at byte {offset} of the arguments", offset) for offset in offsets]
    notes = []
    told = set()
    for name, offset in places:
        value = _word_at(kernarg, offset)
        if pointee := _pointee(process, value):
            description, allocation = pointee
            notes.append(Note(f"{name} is {description}"))
            if allocation not in told:
                told.add(allocation)
                notes += process.allocations.history(allocation)
        elif layout.pointers:
            notes.append(Note(f"{name} is {value:#x}, which points at nothing" if value else f"{name} is null"))
    return notes


def _side_by_side(process: Process, layout: Layout, data: bytes) -> str:
    """A table with a row for each argument, and for each pointer or other word of the buffer that no argument has."""
    rows = [("offset", "the kernel takes", "the buffer holds")]
    starts = {argument.offset: argument for argument in layout.arguments or ()}
    offset = 0
    while offset < max(layout.size, len(data)) and len(rows) <= _MOST_ROWS:
        if argument := starts.get(offset):
            size = max(argument.size, 1)
            type_name = argument.type_name or ("a pointer" if argument.is_pointer else argument.type or "a value")
            taken = f"{_name(layout, argument)}: {type_name}, {plural(argument.size, 'byte')}"
        else:
            size = min([start - offset for start in starts if start > offset] + [_DWORD])
            taken = "padding" if offset < layout.size else "nothing"
        rows.append((str(offset), taken, _contents(process, data, offset, size, argument.type if argument else None)))
        offset += size
    return _table(rows)


def _contents(process: Process, data: bytes, offset: int, size: int, type: str | None) -> str:
    value = data[offset : offset + size]
    if len(value) < size:
        return f"only {plural(len(value), 'byte')}" if value else "nothing"
    for start in (offset, offset - _DWORD, offset + _DWORD):
        overlaps = start >= 0 and start < offset + size
        if overlaps and start + POINTER_BYTES <= len(data) and (pointee := _pointee(process, _word_at(data, start))):
            if start == offset and size >= POINTER_BYTES:
                return pointee[0]
            return f"part of a pointer at offset {start}: {pointee[0]}"
    if size > POINTER_BYTES:
        return value[:_MOST_BYTES_SHOWN].hex(" ", -_DWORD) + (" ..." if size > _MOST_BYTES_SHOWN else "")
    as_integer = int.from_bytes(value, "little", signed=True)
    code = _FLOATS.get(type or f"f{8 * size}")
    if code and struct.calcsize(code) == size:
        (as_float,) = struct.unpack(code, value)
        if type or (size >= _DWORD and _PLAUSIBLE_FLOATS[0] < abs(as_float) < _PLAUSIBLE_FLOATS[1]):
            return f"{as_float:g} (0x{value[::-1].hex()})"
    return f"{as_integer} (0x{value[::-1].hex()})"


def _table(rows: Sequence[tuple[str, str, str]]) -> str:
    width = max(len(taken) for _, taken, _ in rows)
    return "\n".join(f"{offset:>6}  {taken:<{width}}  {held}" for offset, taken, held in rows)
