"""One process that has connected: its requests, its memory, and the orders that it can be given.

native/connection.c is the other end, and has the same layouts. Nothing that a client sends is trusted.
"""

import ctypes
import os
import select
import socket
import struct
from enum import IntEnum
from typing import TypeVar

from gcnasm import limits
from gcnasm.hipserver.library import HIP_VERSIONS
from gcnasm.hipserver.status import HipError, Status, invalid_value
from gcnasm.runtime.host_memory import Bytes

# A request has these fields, in this order.
FUNCTION = struct.Struct("<Q")
LOG = struct.Struct("<8x QQ")  # the address and the length of the log of registrations
FRAMES = struct.Struct("<24x 5Q")
WORDS_AT = FRAMES.size
WORDS = 14
REQUEST_BYTES = WORDS_AT + 8 * WORDS

_WORD = struct.Struct("<Q")
_ORDER = struct.Struct("<QQQQ")  # its kind, a value, a size and an offset. Text may follow
_TEXT_BYTES = 16384  # in one order
_CREDENTIALS = struct.Struct("iII")  # a process, a user and a group
_FIRST_STRING_BYTES = 1024
_ADDRESSES = 1 << 63  # that a file's offset can stand for

AnyStructure = TypeVar("AnyStructure", bound=ctypes.Structure)


class _Order(IntEnum):
    RETURN = 0
    MAP = 1
    UNMAP = 2
    PRINT = 3
    KEEP_TEXT = 4


class Gone(Exception):
    """The client has ended, or the server is ending."""


class Malformed(Exception):
    """The client has sent something that gcnasm's library would not."""


class Unreachable(HipError):
    """A call names memory that the program does not have."""

    def __init__(self, verb: str, address: int) -> None:
        where = f"at {address:#x}, where the program has no memory" if address else "through a null pointer"
        super().__init__(Status.INVALID_VALUE, f"cannot {verb} {where}")
        self.verb = verb
        self.address = address


class Client:
    """The connection to a process. It begins with HIP's major version, and the process's /proc/self/mem."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self.pid = peer_of(connection)
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        greeting, descriptors, _, _ = socket.recv_fds(connection, _WORD.size + 1, 1)
        self._memory = descriptors[0] if descriptors else -1
        self.hip_version = int.from_bytes(greeting, "little")
        if len(greeting) != _WORD.size or not descriptors or self.hip_version not in HIP_VERSIONS:
            self.close()
            raise Malformed if greeting else Gone

    def close(self) -> None:
        if self._memory >= 0:
            os.close(self._memory)

    def next_request(self) -> bytes:
        return self._receive(REQUEST_BYTES)

    def _receive(self, size: int) -> bytes:
        try:
            message = self._socket.recv(size + 1)
        except OSError:
            raise Gone from None
        if len(message) != size:
            raise Malformed if message else Gone
        return message

    def reply(self, result: int) -> None:
        try:
            self._socket.send(_ORDER.pack(0, result, 0, 0))  # RETURN is 0
        except OSError:
            raise Gone from None

    def has_gone(self) -> bool:
        """Whether it has ended while it waits for a reply. Until then it sends nothing."""
        return bool(self._poll.poll(0))

    # ---- Orders ----

    def _order(self, order: bytes, descriptors: tuple[int, ...] = ()) -> int:
        try:
            socket.send_fds(self._socket, [order], descriptors)
        except OSError:
            raise Gone from None
        return int.from_bytes(self._receive(_WORD.size), "little")

    def map(self, address: int, size: int, file: int, offset: int) -> bool:
        """Has it map part of a file at just this address, and says whether it could."""
        return self._order(_ORDER.pack(_Order.MAP, address, size, offset), (file,)) == 0

    def unmap(self, address: int, size: int) -> None:
        self._order(_ORDER.pack(_Order.UNMAP, address, size, 0))

    def print(self, stream: int, text: bytes) -> None:
        """Has it write to its own standard output or error, so that the text follows what it has written itself."""
        for start in range(0, len(text), _TEXT_BYTES):
            part = text[start : start + _TEXT_BYTES]
            self._order(_ORDER.pack(_Order.PRINT, stream, len(part), 0) + part)

    def keep_text(self, text: bytes) -> int:
        """Has it keep a string for good, and gives the address."""
        text = text[:_TEXT_BYTES]
        return self._order(_ORDER.pack(_Order.KEEP_TEXT, 0, len(text), 0) + text)

    # ---- Its memory ----

    def read_some(self, address: int, size: int) -> bytes:
        """As many of some bytes as lie before the end of its memory there. The caller limits the size."""
        try:
            return os.pread(self._memory, size, address)
        except (OSError, OverflowError):
            return b""

    def read(self, address: int, size: int) -> bytes:
        data = self.read_some(address, size)
        if len(data) != size:
            raise Unreachable("read", address + len(data))
        return data

    def read_into(self, address: int, into: Bytes) -> None:
        done = 0
        while done < into.size:
            try:
                count = os.preadv(self._memory, [into[done:].data], address + done)
            except (OSError, OverflowError):
                count = 0
            if not count:
                raise Unreachable("read", address + done)
            done += count

    def write(self, address: int, data: bytes | memoryview) -> None:
        try:
            count = os.pwrite(self._memory, data, address)
        except (OSError, OverflowError):
            count = 0
        if count != len(data):
            raise Unreachable("write", address + count)

    def has_memory_at(self, address: int) -> bool:
        return address < _ADDRESSES and bool(self.read_some(address, 1))

    def read_word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def read_words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}Q", self.read(address, 8 * count))

    def read_structure(self, address: int, structure: type[AnyStructure]) -> AnyStructure:
        return structure.from_buffer_copy(self.read(address, ctypes.sizeof(structure)))

    def read_string(self, address: int) -> str:
        for size in (_FIRST_STRING_BYTES, limits.SYMBOL_BYTES + 1):
            data = self.read_some(address, size)
            text, end, _ = data.partition(b"\0")
            if end:
                return os.fsdecode(text)
            if len(data) < size:
                raise Unreachable("read", address + len(data))
        raise invalid_value(f"was given a string that is longer than the limit of {limits.SYMBOL_BYTES:,} bytes")

    def write_word(self, address: int, value: int) -> None:
        """Writes a pointer or a size_t."""
        self.write(address, _WORD.pack(value))

    def write_int(self, address: int, value: int) -> None:
        self.write(address, (value & 0xFFFFFFFF).to_bytes(4, "little"))


def peer_of(connection: socket.socket) -> int:
    """The id of the process at the other end."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[0])
