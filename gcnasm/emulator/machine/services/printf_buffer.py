"""The printf buffer, in which OpenCL's printf, and HIP's with -mprintf-kind=buffered, leave a record of each call.

Two dwords at its start say how many bytes of records follow, and how many may: see ockl/src/cprintf.cl. Formats are in
the code object's metadata. The records are printed when the launch ends, as by clr's rocclr/device/rocm/rocprintf.cpp.
"""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from gcnasm import limits
from gcnasm.codeobject import CodeObject
from gcnasm.emulator.backends.cpu.dispatch import Dispatch
from gcnasm.emulator.machine.services.c_format import OutOfArguments, format_text, low_bits
from gcnasm.emulator.machine.services.fault import ServiceFault
from gcnasm.emulator.machine.services.messages import WORD, PackedArguments, format_packed
from gcnasm.emulator.machine.services.output import Output
from gcnasm.isa import BitField
from gcnasm.rules import run_time
from gcnasm.runtime.host_memory import sparse_memory
from gcnasm.runtime.launch import STDERR, STDOUT

_HEAD = struct.Struct("<II")
_DWORD = struct.Struct("<I")
_FLOAT_CODES = {2: "e", 4: "f", 8: "d"}  # for `struct`, by size

# HIP's entries of amdhsa.printf, and the first dword of its records: see LLVM's AMDGPUEmitPrintf.cpp.
_HIP_ENTRY = re.compile(rb"0:0:(?P<hash>[0-9a-f]{1,16}),(?P<format>.*)", re.DOTALL)
_IS_FOR_STDERR = BitField(0)
_HAS_HASH = BitField(1)  # a word that stands for the format follows. Otherwise the format itself does
_RECORD_SIZE = BitField(2, 30)

# OpenCL's are an id, a count, each argument's size and the format: see LLVM's AMDGPUPrintfRuntimeBinding.cpp.
_OPENCL_ENTRY = re.compile(rb"(?P<id>\d{1,10}):(?P<count>\d{1,4}):(?P<rest>.*)", re.DOTALL)
_SIZE = re.compile(rb"(\d{1,10}):")
_ESCAPES = {rb"\a": b"\a", rb"\b": b"\b", rb"\f": b"\f", rb"\n": b"\n", rb"\r": b"\r", rb"\v": b"\v", rb"\72": b":"}
_ESCAPE = re.compile(b"|".join(map(re.escape, _ESCAPES)))


def formats_of(code: CodeObject) -> list[bytes]:
    """The entries of amdhsa.printf, which version 2 calls Printf."""
    entries = code.metadata.get("amdhsa.printf") or code.metadata.get("Printf")
    if not isinstance(entries, list):
        return []
    return [entry.encode() for entry in entries if isinstance(entry, str)]


class _OpenClCall(NamedTuple):
    """One printf in an OpenCL source."""

    sizes: list[int]  # of its arguments
    format: bytes


def _opencl_call(entry: re.Match[bytes]) -> _OpenClCall:
    """The count includes arguments that the format does not use, and those have no size."""
    rest = entry["rest"]
    sizes: list[int] = []
    position = 0
    while len(sizes) < int(entry["count"]) and (size := _SIZE.match(rest, position)):
        sizes.append(int(size[1]))
        position = size.end()
    return _OpenClCall(sizes, _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], rest[position:]))


class _OpenClArguments:
    """Arguments as OpenCL stores them: each in its own size. A vector of 3 has room for 4."""

    def __init__(self, data: bytes, sizes: Sequence[int]) -> None:
        self._data = data
        self._sizes = iter(sizes)
        self._position = 0

    def _take(self) -> bytes:
        size = next(self._sizes, None)
        if size is None:
            raise OutOfArguments
        self._position += size
        return self._data[self._position - size : self._position]

    def _elements(self, count: int) -> list[bytes]:
        data = self._take()
        size = len(data) // (4 if count == 3 else count)
        if size == 0:
            raise OutOfArguments
        return [data[index * size : (index + 1) * size] for index in range(count)]

    def integers(self, count: int, bits: int, *, is_signed: bool) -> list[int]:
        return [
            low_bits(int.from_bytes(element, "little"), min(bits, 8 * len(element)), is_signed=is_signed)
            for element in self._elements(count)
        ]

    def floats(self, count: int) -> list[float]:
        elements = self._elements(count)
        code = _FLOAT_CODES.get(len(elements[0]))
        if code is None:
            raise OutOfArguments
        return list(struct.unpack(f"<{count}{code}", b"".join(elements)))

    def string(self) -> bytes:
        text, _, _ = self._take().partition(b"\0")
        return text


class _Record(NamedTuple):
    """One call, as it is to be printed."""

    size: int  # in the buffer
    stream: int
    text: bytes


def _damaged(what: str) -> ServiceFault:
    help = "look for a store through a wrong pointer, or in assembly, for a record that disagrees with amdhsa.printf"
    return ServiceFault(run_time.BAD_HOST_REQUEST, f"has damaged the printf buffer: {what}", help)


class PrintfBuffer:
    """The buffer of one launch. It is mapped at `address` until that ends."""

    def __init__(self, dispatch: Dispatch, formats: Sequence[bytes]) -> None:
        self._hip_formats: dict[int, bytes] = {}  # by their hashes
        self._opencl_calls: dict[int, _OpenClCall] = {}  # by their ids
        for entry in formats:
            if match := _HIP_ENTRY.fullmatch(entry):
                self._hip_formats[int(match["hash"], 16)] = match["format"]
            elif match := _OPENCL_ENTRY.fullmatch(entry):
                self._opencl_calls[int(match["id"])] = _opencl_call(match)
        self._memory = sparse_memory(limits.PRINTF_BUFFER_BYTES)
        self._room = self._memory.size - _HEAD.size
        _HEAD.pack_into(self._memory.data, 0, 0, self._room)
        self.address = dispatch.map("the printf buffer", self._memory, is_shared=False)
        self.is_full = False  # whether some calls may have found no room. It is known after `print_to`

    def print_to(self, output: Output, *, has_finished: bool) -> None:
        """If the launch has not finished, a wave may have taken room for a record and not written it."""
        used, _ = _HEAD.unpack_from(self._memory.data)
        if used > self._room:
            raise _damaged(f"it says that it holds {used:,} bytes, and has room for {self._room:,}")
        data = self._memory[_HEAD.size : _HEAD.size + used].tobytes()
        position = 0
        largest = 0
        while position < used:
            first = int.from_bytes(data[position : position + _DWORD.size], "little")
            if first == 0 and not has_finished:
                position += _DWORD.size
                continue
            read = self._hip_record if self._hip_formats else self._opencl_record
            record = read(data, position, first)
            output.write(record.stream, record.text)
            position += record.size
            largest = max(largest, record.size)
        self.is_full = _HEAD.size + used + largest > self._room  # the test that __printf_alloc makes

    def _opencl_record(self, data: bytes, position: int, call_id: int) -> _Record:
        call = self._opencl_calls.get(call_id)
        if call is None:
            raise _damaged(f"the record at offset {position:,} has the id {call_id:,}, which amdhsa.printf lacks")
        size = _DWORD.size + sum(call.sizes)
        arguments = _OpenClArguments(_contents(data, position, size), call.sizes)
        return _Record(size, STDOUT, format_text(call.format, arguments))

    def _hip_record(self, data: bytes, position: int, control: int) -> _Record:
        size = _RECORD_SIZE.read(control)
        contents = _contents(data, position, size)
        stream = STDERR if _IS_FOR_STDERR.read(control) else STDOUT
        if not _HAS_HASH.read(control):
            return _Record(size, stream, format_packed(contents))
        format_hash = int.from_bytes(contents[: WORD.size], "little")
        if format_hash not in self._hip_formats:
            raise _damaged(
                f"the record at offset {position:,} has the hash {format_hash:#x}, which amdhsa.printf lacks"
            )
        return _Record(
            size, stream, format_text(self._hip_formats[format_hash], PackedArguments(contents[WORD.size :]))
        )


def _contents(data: bytes, position: int, size: int) -> bytes:
    """What follows the first dword of a record."""
    left = len(data) - position
    if not _DWORD.size <= size <= left:
        raise _damaged(f"the record at offset {position:,} has a size of {size:,}, where {left:,} bytes are left")
    return data[position + _DWORD.size : position + size]
