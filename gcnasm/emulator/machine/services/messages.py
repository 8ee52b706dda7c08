"""HIP's printf messages: how hostcalls add up to one, and how its arguments lie in it.

Each lane's call sends a descriptor and up to seven 64-bit words. See ockl/src/services.cl, and devhcmessages.cpp and
devhcprintf.cpp in clr's rocclr/device.
"""

import struct
from typing import NamedTuple

from gcnasm import limits
from gcnasm.emulator.machine.services.c_format import OutOfArguments, format_text, low_bits
from gcnasm.emulator.machine.services.fault import ServiceFault
from gcnasm.isa import BitField
from gcnasm.rules import run_time
from gcnasm.runtime.launch import STDERR, STDOUT

WORD = struct.Struct("<Q")
_DOUBLE = struct.Struct("<d")

# The fields of a descriptor.
_BEGINS = BitField(0)
_ENDS = BitField(1)
_WORD_COUNT = BitField(5, 3)
_MESSAGE_ID = BitField(8, 56)

_STREAMS = {0: STDOUT, 1: STDERR}  # by a message's first word
_FAILED = (1 << 64) - 1  # printf's -1


class PackedArguments:
    """Arguments as HIP packs them: a word for each number, and strings in place, padded to whole words."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def _take(self, size: int) -> bytes:
        end = self._position + size
        if end > len(self._data):
            raise OutOfArguments
        taken = self._data[self._position : end]
        self._position = end
        return taken

    def integers(self, count: int, bits: int, *, is_signed: bool) -> list[int]:
        words = WORD.iter_unpack(self._take(count * WORD.size))
        return [low_bits(word, bits, is_signed=is_signed) for (word,) in words]

    def floats(self, count: int) -> list[float]:
        return [value for (value,) in _DOUBLE.iter_unpack(self._take(count * _DOUBLE.size))]

    def string(self) -> bytes:
        length = self._data.find(b"\0", self._position) - self._position
        if length < 0:
            raise OutOfArguments
        return self._take((length // WORD.size + 1) * WORD.size)[:length]


def format_packed(data: bytes) -> bytes:
    """The text of a call whose format is packed before its arguments."""
    arguments = PackedArguments(data)
    try:
        format_string = arguments.string()
    except OutOfArguments:
        raise ServiceFault(run_time.BAD_HOST_REQUEST, "sends a printf whose format has no end") from None
    return format_text(format_string, arguments)


class Reply(NamedTuple):
    """What comes of one lane's call."""

    word: int  # for the lane: the descriptor to go on with, or at the end what printf returns
    stream: int = STDOUT
    text: bytes = b""  # it has some only at the end


class Messages:
    """The messages that the lanes of one worker have begun and not ended."""

    def __init__(self) -> None:
        self._open: dict[int, bytearray] = {}  # by id
        self._next_id = 0

    def receive(self, call: bytes) -> Reply:
        """Takes the eight words of one lane's call."""
        (descriptor,) = WORD.unpack_from(call)
        if descriptor & _BEGINS.mask:
            descriptor = (descriptor & ~(_BEGINS.mask | _MESSAGE_ID.mask)) | (self._begin() << _MESSAGE_ID.low)
        message_id = _MESSAGE_ID.read(descriptor)
        message = self._open.get(message_id)
        if message is None:
            raise ServiceFault(run_time.BAD_HOST_REQUEST, f"adds to printf message {message_id:,}, which is not open")
        message += call[WORD.size : WORD.size * (1 + _WORD_COUNT.read(descriptor))]
        if len(message) > limits.PRINTF_BYTES:
            what = f"sends a printf whose format and arguments pass the limit of {limits.PRINTF_BYTES:,} bytes"
            raise ServiceFault(run_time.OUTPUT_LIMIT, what, "see that each string ends with a zero byte")
        if descriptor & _ENDS.mask:
            return _printed(bytes(self._open.pop(message_id)))
        return Reply(descriptor)

    def _begin(self) -> int:
        if len(self._open) == limits.OPEN_PRINTFS:
            what = f"begins a printf while {limits.OPEN_PRINTFS:,} have not ended, which is the limit"
            raise ServiceFault(run_time.BAD_HOST_REQUEST, what)
        self._next_id += 1
        self._open[self._next_id] = bytearray()
        return self._next_id


def _printed(message: bytes) -> Reply:
    stream = _STREAMS.get(int.from_bytes(message[: WORD.size], "little"))
    if stream is None:
        return Reply(_FAILED)
    text = format_packed(message[WORD.size :])
    return Reply(len(text), stream, text)
