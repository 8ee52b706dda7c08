"""The helpers with which compilers divide exactly, and reduce large angles. Vega manual 12.12 has their pseudocode.

A division scales its operands with v_div_scale, refines a reciprocal with fmas, undoes the scale with v_div_fmas, and
lets v_div_fixup put in the special cases.
"""

import math
from functools import cache
from typing import NamedTuple

from gcnasm.emulator.ir import F16, F32, F64, I32, U32, U64, Bool, Float, float_modes
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.exponents import F64_EXPONENT, frexp, ldexp_f64
from gcnasm.emulator.semantics.registry import vector


class _Scaling(NamedTuple):
    """How v_div_scale keeps a division of one type in range."""

    factor: float
    overflow_gap: int  # the difference of exponents from which a quotient is near overflow


_SCALINGS: dict[type[Float], _Scaling] = {F32: _Scaling(2.0**64, 96), F64: _Scaling(2.0**128, 768)}
# With a difference of exponents below this, a quotient rounds to zero.
_UNDERFLOW_GAPS: dict[type[Float], int] = {F32: -150, F64: -1075}


def _exponent(a: Float) -> I32:
    """The exponent of the highest bit that is set."""
    return frexp(a).exponent - 1


@vector("v_div_scale_f{32,64}")
def div_scale(a: Float, denominator: Float, numerator: Float) -> tuple[Float, Bool]:
    """Scales `a`, which is one of the other two, so that no step of the division meets a denormal or overflows.

    The flag tells v_div_fmas that only one of the two is scaled, so that the quotient is too.
    """
    factor, overflow_gap = _SCALINGS[type(a)]
    numerator_exponent = _exponent(numerator)
    denominator_exponent = _exponent(denominator)
    gap = numerator_exponent - denominator_exponent
    quotient_is_huge = gap >= overflow_gap
    quotient_is_denormal = gap <= 1 - a.bias
    reciprocal_is_denormal = denominator_exponent >= a.bias - 1
    scaled_up = a * factor

    # Each case overrides those before it.
    numerator_is_tiny = numerator_exponent <= a.mantissa - a.bias
    result = numerator_is_tiny.select(scaled_up, a)
    only_numerator_up = (a == numerator).select(scaled_up, a)
    result = quotient_is_denormal.select(only_numerator_up, result)
    stays = quotient_is_denormal & (a != denominator)
    result = reciprocal_is_denormal.select(stays.select(a, a * (1 / factor)), result)
    denominator_is_denormal = denominator_exponent <= -a.bias
    result = denominator_is_denormal.select(scaled_up, result)
    only_denominator_up = (a == denominator).select(scaled_up, a)
    result = quotient_is_huge.select(only_denominator_up, result)

    has_zero = (numerator == 0) | (denominator == 0)
    return has_zero.select(a.like(math.nan), result), (quotient_is_huge | quotient_is_denormal) & ~has_zero


@vector("v_div_scale_f{32,64}:flags_zeros")
def div_scale_flagging_zeros(a: Float, denominator: Float, numerator: Float) -> tuple[Float, Bool]:
    result, flag = div_scale(a, denominator, numerator)
    return result, flag | (numerator == 0) | (denominator == 0)


@vector("v_div_fmas_f32", float_modes.SINGLE._replace(inputs=float_modes.Fixed.KEEP))
@vector("v_div_fmas_f64", float_modes.DOUBLE._replace(inputs=float_modes.Fixed.KEEP))
def div_fmas(a: Float, b: Float, quotient: Float, scaled: Bool) -> Float:
    """An fma and the undoing of the scale, with one rounding between them. Its inputs are never flushed."""
    factor = _SCALINGS[type(a)].factor
    total = a.fma(b, quotient)
    first_error = a.fma(b, quotient - total)

    # Scaling down to a denormal rounds a second time. If the first rounding made a tie, what it dropped breaks that.
    scaled_down = total * (1 / factor)
    second_error = total - scaled_down * factor
    half_a_denormal_step = math.ldexp(factor, -a.bias - a.mantissa)  # before the scaling
    is_tie = abs(second_error) == half_a_denormal_step
    broke_wrongly = is_tie & (first_error != 0) & ((first_error > 0) == (second_error > 0))
    scaled_down = broke_wrongly.select((total + second_error) * (1 / factor), scaled_down)

    was_huge = abs(quotient) >= 2  # as tinygrad's tests found on a gfx1100. A division's own is far from that
    return scaled.select(was_huge.select(total * factor, scaled_down), total)


@vector("v_div_fixup_f{16,32,64} v_div_fixup_legacy_f16")
def div_fixup(quotient: Float, denominator: Float, numerator: Float) -> Float:
    """Puts in the sign of a quotient, and the answers for zeros, infinities and NaNs."""
    sign = quotient.like(1).with_sign(numerator) * quotient.like(1).with_sign(denominator)

    # Each case overrides those before it.
    magnitude = abs(quotient)
    is_zero = denominator.is_infinite() | (numerator == 0)
    if not isinstance(quotient, F16):  # whose pseudocode has no case for overflow or underflow
        has_overflowed = quotient.is_nan()
        magnitude = has_overflowed.select(quotient.like(math.inf), magnitude)
        gap = frexp(numerator).exponent - frexp(denominator).exponent
        is_zero |= gap < _UNDERFLOW_GAPS[type(quotient)]
    magnitude = is_zero.select(quotient.like(0), magnitude)
    is_infinite = (denominator == 0) | numerator.is_infinite()
    magnitude = is_infinite.select(magnitude.like(math.inf), magnitude)
    is_invalid = ((denominator == 0) & (numerator == 0)) | (denominator.is_infinite() & numerator.is_infinite())
    result = is_invalid.select(magnitude.like(-math.nan), magnitude.with_sign(sign))
    # Adding a NaN to itself makes it quiet.
    result = denominator.is_nan().select(denominator + denominator, result)
    return numerator.is_nan().select(numerator + numerator, result)


# The numbers in the pseudocode of V_TRIG_PREOP_F64. The exponents are as they are stored.
_TWO_OVER_PI_BITS = 1201
_SEGMENT_BITS = 53
_LAST_UNSHIFTED_EXPONENT = 1077
_FIRST_SCALED_EXPONENT = 1968
_SCALE = 128  # a power of two, which keeps the segments for huge angles from being denormals

_LOG2_WORD_BITS = 6
_WORD_BITS = 1 << _LOG2_WORD_BITS


@cache
def _two_over_pi() -> list[int]:
    """The bits of 2/pi after the point, in words from the highest. Pi comes from Machin's formula, in fixed point."""
    unit = 1 << (_TWO_OVER_PI_BITS + _WORD_BITS)  # a word more than is needed takes up the errors of rounding
    terms = _TWO_OVER_PI_BITS // 4  # each is worth more than four bits

    def arctangent_of_reciprocal(n: int) -> int:
        return sum((-1) ** k * (unit // n ** (2 * k + 1) // (2 * k + 1)) for k in range(terms))

    pi = 16 * arctangent_of_reciprocal(5) - 4 * arctangent_of_reciprocal(239)
    fraction = ((2 * unit) << _TWO_OVER_PI_BITS) // pi
    count = math.ceil(_TWO_OVER_PI_BITS / _WORD_BITS)
    padded = fraction << (count * _WORD_BITS - _TWO_OVER_PI_BITS)
    return [(padded >> (_WORD_BITS * index)) % (1 << _WORD_BITS) for index in reversed(range(count))]


@vector("v_trig_preop_f64", float_modes.DOUBLE._replace(rounding=float_modes.Fixed.TOWARD_ZERO))
def trig_preop(a: F64, segment: U32) -> F64:
    """One of the 53-bit segments of 2/pi that matter in reducing the angle `a`."""
    exponent = bits.read(a.bits(), F64_EXPONENT).to(I32)
    shift = (segment & 31).view(I32) * _SEGMENT_BITS + (exponent - _LAST_UNSHIFTED_EXPONENT).max(0)

    # The segment lies in two neighbouring words, which each lane picks for itself.
    first_index = shift >> _LOG2_WORD_BITS
    first = second = a.bits().like(0)
    for index, word in enumerate(_two_over_pi()):
        first = (first_index == index).select(first.like(word), first)
        second = (first_index == index - 1).select(second.like(word), second)
    window = first.call("fshl", second, shift.to(U64)) >> (_WORD_BITS - _SEGMENT_BITS)

    scale = (exponent >= _FIRST_SCALED_EXPONENT).select(shift.like(_SCALE), 0)
    return ldexp_f64(window.to(F64), scale - _SEGMENT_BITS - shift)
