"""The data formats of typed buffer instructions: between an element in memory and a register for each channel.

`description` is the last dword of a buffer resource. The texture unit converts, not the ALU, so MODE has no say.
See Vega manual 8.1.2 and 8.1.8.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.emulator.ir import F16, F32, F64, I32, U32, Bool, float_modes
from gcnasm.emulator.ir.ops import SCALAR, LaneContext, OpType, Style, declaration, ports
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.convert import half_toward_zero, normalised
from gcnasm.emulator.semantics.registry import Number, Uniform, vector
from gcnasm.isa import Target, resource
from gcnasm.isa.symbols import buffer_formats

LARGEST = 16  # bytes in an element
_CHANNELS = 4

_NUMBER_FORMATS = {"UNORM": 0, "SNORM": 1, "USCALED": 2, "SSCALED": 3, "UINT": 4, "SINT": 5, "FLOAT": 7}
_SNORM = _NUMBER_FORMATS["SNORM"]
_UINT = _NUMBER_FORMATS["UINT"]
_SINT = _NUMBER_FORMATS["SINT"]
_FLOAT = _NUMBER_FORMATS["FLOAT"]

# The values of a dst_sel. Those from _SELECT_RED on name the channels in order, and the others give 0.
_SELECT_ONE = 1
_SELECT_RED = 4
_SELECT_ALPHA = 7

_F32_ONE = 0x3F800000
_F16_SIGN_BIT = 15  # the floats of 10 and 11 bits are the top bits of an f16 that has no sign

# For each data format, the bits of each channel, from the lowest.
_DATA_FORMATS: tuple[tuple[int, ...], ...] = (
    (),  # invalid
    (8,),
    (16,),
    (8, 8),
    (32,),
    (16, 16),
    (11, 11, 10),
    (10, 11, 11),
    (2, 10, 10, 10),
    (10, 10, 10, 2),
    (8, 8, 8, 8),
    (32, 32),
    (16, 16, 16, 16),
    (32, 32, 32),
    (32, 32, 32, 32),
    (),  # reserved
)
_ELEMENT_BYTES = [sum(widths) // 8 for widths in _DATA_FORMATS]
# These have four entries for each data format. A channel that it lacks has no bits.
_CHANNEL_WIDTHS = [sum(widths[channel : channel + 1]) for widths in _DATA_FORMATS for channel in range(_CHANNELS)]
_CHANNEL_STARTS = [sum(widths[:channel]) for widths in _DATA_FORMATS for channel in range(_CHANNELS)]


def description_of(data_format: int, number_format: int) -> int:
    """The last dword of a resource with these formats, whose channels are in order."""
    selects = sum((_SELECT_RED + channel) << (channel * resource.DST_SEL_X.width) for channel in range(_CHANNELS))
    return selects | (number_format << resource.NUM_FORMAT.low) | (data_format << resource.DATA_FORMAT.low)


def unified_formats(target: Target) -> tuple[int, ...]:
    """For each value of RDNA's format field, the same format in the two older fields, at their places in a resource."""
    formats = [0] * (resource.FORMAT.largest + 1)
    for number, (widths, numbers) in buffer_formats(target).items():
        data_format = _DATA_FORMATS.index(widths)
        formats[number] = (_NUMBER_FORMATS[numbers] << resource.NUM_FORMAT.low) | (
            data_format << resource.DATA_FORMAT.low
        )
    return tuple(formats)


@declaration
def with_older_fields(formats: tuple[int, ...], format_bits: int) -> OpType:
    """Makes a `description` of the last dword of an RDNA resource. `formats` is what `unified_formats` gives."""

    def compute(context: LaneContext, word3: U32) -> U32:
        return word3.low(resource.FORMAT.low) | _look_up(formats, word3.field(resource.FORMAT.low, format_bits))

    return OpType(Style.SCALAR, ports(description=SCALAR), ports(word3=SCALAR), compute)


class _Channel(NamedTuple):
    """The bits of an element that hold one channel."""

    start: U32
    width: U32


class _NumberFormat:
    """What the bits of a channel mean."""

    def __init__(self, description: U32) -> None:
        self._code = bits.read(description, resource.NUM_FORMAT)
        self.is_signed = self._code.bit(0) & (self._code != _FLOAT)
        self.is_integer = (self._code == _UINT) | (self._code == _SINT)  # in registers too

    @property
    def is_normalised(self) -> Bool:
        return self._code <= _SNORM

    @property
    def is_float(self) -> Bool:
        return self._code == _FLOAT

    def largest(self, width: U32) -> U32:
        """The largest integer that a channel of this width holds."""
        return bits.extract(width.like(-1), width.like(0), width - self.is_signed.to(U32))


def _look_up(table: Sequence[int], index: U32) -> U32:
    return index.fn.constants(U32, table).lane(index)


def _data_format(description: U32) -> U32:
    return bits.read(description, resource.DATA_FORMAT)


def _channel(description: U32, number: U32 | int) -> _Channel:
    index = _data_format(description) * _CHANNELS + number
    return _Channel(_look_up(_CHANNEL_STARTS, index), _look_up(_CHANNEL_WIDTHS, index))


@vector("format_bytes_in_range")
def format_bytes_in_range(in_range: U32, description: Uniform) -> U32:
    """How many bytes to move, given how many are in range: a whole element, or none."""
    size = _look_up(_ELEMENT_BYTES, _data_format(description))
    return (in_range >= size).select(size, 0)


def _loaded(dword: U32, channel: _Channel, numbers: _NumberFormat) -> U32:
    """What a register gets from a channel, given the dword that the channel is in."""
    offset = channel.start & 31
    unsigned = bits.extract(dword, offset, channel.width)
    signed = bits.extract(dword.view(I32), offset.view(I32), channel.width.view(I32))

    whole = numbers.is_signed.select(signed.to(F64), unsigned.to(F64))
    fraction = whole / numbers.largest(channel.width).to(F64)
    fraction = (fraction < -1).select(fraction.like(-1), fraction)  # the lowest integer is -1 too
    from_integer = numbers.is_normalised.select(fraction, whole).to(F32).bits()

    missing_bits = (channel.width < F16.width).select(_F16_SIGN_BIT - channel.width, 0)
    from_small_float = F16.from_bits(unsigned << missing_bits).view(F32).bits()
    from_float = (channel.width == F32.width).select(unsigned, from_small_float)

    as_float = numbers.is_float.select(from_float, from_integer)
    as_integer = numbers.is_signed.select(signed.view(U32), unsigned)
    return numbers.is_integer.select(as_integer, as_float)


@vector("format_unpack", float_modes.NEAREST)
def format_unpack(a: U32, b: U32, c: U32, d: U32, description: Uniform, register: Number) -> U32:
    """One of a load's registers, from the four dwords of an element. Its dst_sel says which channel it gets."""
    dst_sel = description.field(register * resource.DST_SEL_X.width, resource.DST_SEL_X.width)
    channel = _channel(description, dst_sel & (_CHANNELS - 1))
    numbers = _NumberFormat(description)
    in_odd_dword = channel.start.bit(5)
    in_upper_pair = channel.start.bit(6)
    dword = in_upper_pair.select(in_odd_dword.select(d, c), in_odd_dword.select(b, a))
    value = (channel.width != 0).select(_loaded(dword, channel, numbers), 0)

    is_missing_alpha = (dst_sel == _SELECT_ALPHA) & (channel.width == 0) & (_data_format(description) != 0)
    gives_one = (dst_sel == _SELECT_ONE) | is_missing_alpha
    unity = numbers.is_integer.select(value.like(1), _F32_ONE)
    return gives_one.select(unity, (dst_sel >= _SELECT_RED).select(value, 0))


def _stored(value: U32, width: U32, numbers: _NumberFormat) -> U32:
    """What a channel gets from a register, in the low bits."""
    as_float = F32.from_bits(value)
    largest = numbers.largest(width)

    snorm = normalised(as_float, largest.to(F64), signed=True)
    unorm = normalised(as_float, largest.to(F64), signed=False)
    norm = numbers.is_signed.select(snorm, unorm).view(U32)

    truncated = numbers.is_signed.select(as_float.saturate(I32).view(U32), as_float.saturate(U32))
    whole = numbers.is_integer.select(value, truncated)
    clamped = numbers.is_signed.select(whole.view(I32).min(largest).max(~largest).view(U32), whole.min(largest))

    half = as_float.view(F16).bits().to(U32)
    missing_bits = (_F16_SIGN_BIT - width) & 15  # the mask keeps the shift defined for the widths that do not use it
    unsigned_float = half.bit(_F16_SIGN_BIT).select(half.like(0), half >> missing_bits)
    small_float = (width < F16.width).select(unsigned_float, half)
    float_bits = (width == F32.width).select(value, small_float)

    return numbers.is_float.select(float_bits, numbers.is_normalised.select(norm, clamped))


@vector("format_pack", float_modes.NEAREST)
def format_pack(a: U32, b: U32, c: U32, d: U32, description: Uniform) -> tuple[U32, U32, U32, U32]:
    """The four dwords of an element, from a store's four registers."""
    numbers = _NumberFormat(description)
    dwords = [a.like(0)] * 4
    for number, value in enumerate((a, b, c, d)):
        start, width = _channel(description, number)
        placed = bits.extract(_stored(value, width, numbers), start.like(0), width) << (start & 31)
        for index in range(len(dwords)):
            dwords[index] |= ((start >> 5) == index).select(placed, 0)
    return dwords[0], dwords[1], dwords[2], dwords[3]


@vector("format_narrow", float_modes.NEAREST)
def format_narrow(a: U32, description: Uniform) -> U32:
    """A loaded channel in 16 bits, for a d16 load."""
    return _NumberFormat(description).is_integer.select(a.low(16), F32.from_bits(a).view(F16).bits().to(U32))


@vector("format_narrow_truncating", float_modes.NEAREST)
def format_narrow_truncating(a: U32, description: Uniform) -> U32:
    """The same, but an f32 is rounded toward zero. The smaller floats fit exactly."""
    return _NumberFormat(description).is_float.select(half_toward_zero(F32.from_bits(a)), format_narrow(a, description))


@vector("format_widen", float_modes.NEAREST)
def format_widen(a: U32, description: Uniform) -> U32:
    """A 16-bit channel in 32 bits, for a d16 store."""
    numbers = _NumberFormat(description)
    as_integer = numbers.is_signed.select(a.view(I32).low(16).view(U32), a)
    return numbers.is_integer.select(as_integer, F16.from_bits(a).view(F32).bits())
