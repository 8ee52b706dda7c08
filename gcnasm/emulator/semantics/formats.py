"""The typed buffer instructions' data formats. `description` is the last dword of a buffer resource.

The texture unit converts them, not the ALU, so MODE has no say.
"""

from collections.abc import Sequence
from itertools import accumulate

from gcnasm.emulator.ir import F16, F32, F64, I32, U32, Bool, float_modes
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.convert import normalised
from gcnasm.emulator.semantics.registry import Number, Uniform, vector

LARGEST = 16  # bytes in an element
UNORM, SNORM, USCALED, SSCALED, UINT, SINT, FLOAT = 0, 1, 2, 3, 4, 5, 7
# The bits of each channel, from the lowest, for each data format.
_CHANNELS: tuple[tuple[int, ...], ...] = (
    (), (8,), (16,), (8, 8), (32,), (16, 16), (11, 11, 10), (10, 11, 11), (2, 10, 10, 10), (10, 10, 10, 2),
    (8, 8, 8, 8), (32, 32), (16, 16, 16, 16), (32, 32, 32), (32, 32, 32, 32), (),
)  # fmt: skip
_WIDTHS = [(*channels, 0, 0, 0, 0)[n] for channels in _CHANNELS for n in range(4)]
_STARTS = [start for at in range(0, 64, 4) for start in accumulate(_WIDTHS[at : at + 3], initial=0)]


def description_of(data_format: int, number_format: int) -> int:
    """The last dword of a resource with these formats, whose channels are in order."""
    channels_in_order = 0o7654
    return channels_in_order | (number_format << 12) | (data_format << 15)


def _look_up(table: Sequence[int], index: U32) -> U32:
    return index.fn.constants(U32, table).lane(index)


def _channel(description: U32, channel: U32 | int) -> tuple[U32, U32]:
    index = description.field(15, 4) * 4 + channel
    return _look_up(_STARTS, index), _look_up(_WIDTHS, index)


def _number_format(description: U32) -> tuple[U32, Bool, Bool]:
    """The format, whether it is signed, and whether registers hold it as an integer."""
    kind = description.field(12, 3)
    return kind, kind.bit(0) & (kind != FLOAT), (kind == UINT) | (kind == SINT)


def _largest(width: U32, signed: Bool) -> U32:
    return bits.extract(width.like(-1), width.like(0), width - signed.to(U32))


@vector("format_bytes_in_range")
def format_bytes_in_range(room: U32, description: Uniform) -> U32:
    """An element is in range whole, or not at all."""
    size = _look_up([sum(channels) // 8 for channels in _CHANNELS], description.field(15, 4))
    return (room >= size).select(size, 0)


@vector("format_unpack", float_modes.NEAREST)
def format_unpack(a: U32, b: U32, c: U32, d: U32, description: Uniform, register: Number) -> U32:
    choice = description.field(register * 3, 3)
    start, width = _channel(description, choice & 3)
    kind, signed, is_integer = _number_format(description)
    dword = start.bit(6).select(start.bit(5).select(d, c), start.bit(5).select(b, a))
    plain = bits.extract(dword, start & 31, width)
    extended = bits.extract(dword.view(I32), (start & 31).view(I32), width.view(I32))
    number = signed.select(extended.to(F64), plain.to(F64))
    scaled = number / _largest(width, signed).to(F64)
    real = (kind <= SNORM).select((scaled < -1).select(scaled.like(-1), scaled), number).to(F32).bits()
    small_float = F16.from_bits(plain << (width < 16).select(15 - width, 0)).view(F32).bits()
    real = (kind == FLOAT).select((width == 32).select(plain, small_float), real)
    value = (width != 0).select(is_integer.select(signed.select(extended.view(U32), plain), real), 0)
    is_one = (choice == 1) | (choice == 7) & (width == 0) & (description.field(15, 4) != 0)
    return is_one.select(is_integer.select(value.like(1), 0x3F800000), (choice >= 4).select(value, 0))


@vector("format_pack", float_modes.NEAREST)
def format_pack(a: U32, b: U32, c: U32, d: U32, description: Uniform) -> tuple[U32, U32, U32, U32]:
    kind, signed, is_integer = _number_format(description)
    dwords = [a.like(0)] * 4
    for channel, value in enumerate((a, b, c, d)):
        start, width = _channel(description, channel)
        real, largest = F32.from_bits(value), _largest(width, signed)
        norm = signed.select(*(normalised(real, largest.to(F64), signed=sign) for sign in (True, False))).view(U32)
        whole = is_integer.select(value, signed.select(real.saturate(I32).view(U32), real.saturate(U32)))
        whole = signed.select(whole.view(I32).min(largest).max(~largest).view(U32), whole.min(largest))
        half = real.view(F16).bits().to(U32)
        small_float = (width < 16).select(half.bit(15).select(half.like(0), half >> (15 - width & 15)), half)
        stored = (kind == FLOAT).select((width == 32).select(value, small_float), (kind <= SNORM).select(norm, whole))
        placed = bits.extract(stored, start.like(0), width) << (start & 31)
        dwords = [dword | (start >> 5 == index).select(placed, 0) for index, dword in enumerate(dwords)]
    return dwords[0], dwords[1], dwords[2], dwords[3]


@vector("format_narrow", float_modes.NEAREST)
def format_narrow(a: U32, description: Uniform) -> U32:
    return _number_format(description)[2].select(a.low(16), F32.from_bits(a).view(F16).bits().to(U32))


@vector("format_widen", float_modes.NEAREST)
def format_widen(a: U32, description: Uniform) -> U32:
    _, signed, is_integer = _number_format(description)
    return is_integer.select(signed.select(a.view(I32).low(16).view(U32), a), F16.from_bits(a).view(F32).bits())
