"""Integers and floats as registers hold them, in plain Python and NumPy."""

import math
import struct
from fractions import Fraction

import numpy as np

_STRUCT_CODES = {16: "<e", 32: "<f", 64: "<d"}
_LAYOUTS = {width: np.finfo(code) for width, code in _STRUCT_CODES.items()}


def unsigned(value, width):
    return value % (1 << width)


def signed(value, width):
    sign = 1 << (width - 1)
    return unsigned(value + sign, width) - sign


def parts(value, width, count, *, is_signed=False):
    """The lowest `count` fields of `width` bits."""
    read = signed if is_signed else unsigned
    return [read(value >> (width * index), width) for index in range(count)]


def joined(values, width):
    """The integer with these fields of `width` bits, from the lowest."""
    return sum(unsigned(value, width) << (width * index) for index, value in enumerate(values))


def clamp(value, low, high):
    return min(max(value, low), high)


class Signalling(float):
    """Marks a NaN as a signalling one, which a Python float cannot be relied on to remember."""


def mantissa_bits(width):
    return _LAYOUTS[width].nmant


def from_bits(bits, width):
    """The float with these bits."""
    (value,) = struct.unpack(_STRUCT_CODES[width], bits.to_bytes(width // 8, "little"))
    is_quiet = (bits >> (mantissa_bits(width) - 1)) & 1
    return Signalling(value) if math.isnan(value) and not is_quiet else value


def to_bits(value, width):
    """The bits of the nearest float."""
    try:
        return int.from_bytes(struct.pack(_STRUCT_CODES[width], float(value)), "little")
    except OverflowError:
        return to_bits(math.copysign(math.inf, value), width)


def f16(value):
    return to_bits(value, 16)


def f32(value):
    return to_bits(value, 32)


def rounded(value, width):
    """The nearest float of a width, to a float or to a Fraction that is not zero. A tie goes to the even one."""
    if not isinstance(value, Fraction):
        return from_bits(to_bits(value, width), width)
    layout = _LAYOUTS[width]
    exact = abs(value)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    if exact < Fraction(2) ** exponent:
        exponent -= 1
    step = Fraction(2) ** (max(exponent, layout.minexp) - layout.nmant)
    nearest = round(exact / step) * step
    magnitude = float(nearest) if nearest <= float(layout.max) else math.inf
    return -magnitude if value < 0 else magnitude


def is_denormal(value, width):
    return 0 < abs(value) < float(_LAYOUTS[width].smallest_normal)


def flushed(value, width):
    """The nearest float, or a zero of the same sign if that is a denormal."""
    value = rounded(value, width)
    return math.copysign(0, value) if is_denormal(value, width) else value


def special_floats(width):
    """The bits of both zeros, both infinities, a quiet NaN and a signalling one."""
    infinity = to_bits(math.inf, width)
    return [*(to_bits(value, width) for value in (0.0, -0.0, math.inf, -math.inf, math.nan)), infinity + 1]


def edge_floats(width):
    """The bits of the special floats, and of the numbers at which arithmetic and conversions change their ways."""
    layout = _LAYOUTS[width]
    smallest_normal = float(layout.smallest_normal)
    smallest = float(layout.smallest_subnormal)
    largest = float(layout.max)
    sizes = [smallest, smallest_normal - smallest, smallest_normal, largest, largest / 3, 1 + float(layout.eps)]
    sizes += [0.25, 0.5, 1, 2.5, 2.0**15, 65520, 2.0**31, 2.0**32]
    numbers = [to_bits(sign * size, width) for size in sizes if size <= largest for sign in (1, -1)]
    return [*special_floats(width), to_bits(-math.nan, width), *numbers]


def is_same_float(found, expected, width, steps=0):
    """Whether some bits are a float's, sign of zero included. Any NaN will do for a NaN.

    A finite result that is not zero may be so many steps away.
    """
    if math.isnan(expected):
        return math.isnan(from_bits(found, width))
    nearest = rounded(expected, width)
    allowed = steps if nearest != 0 and math.isfinite(nearest) else 0
    return abs(found - to_bits(nearest, width)) <= allowed
