"""The helpers with which compilers divide exactly, and reduce large angles."""

import math
from functools import cache

from gcnasm.emulator.ir import F32, F64, I32, U32, U64, Bool, Float, float_modes
from gcnasm.emulator.semantics.floating import scale_double, split
from gcnasm.emulator.semantics.registry import vector


def _limits(a: Float) -> tuple[int, int, float]:
    """The largest exponent, the gap between exponents at which a quotient nears overflow, and the scale."""
    return (127, 96, 2.0**64) if isinstance(a, F32) else (1023, 768, 2.0**128)


@vector("v_div_scale_f{32,64}")
def prescale(a: Float, denominator: Float, numerator: Float) -> tuple[Float, Bool]:
    """Scales `a`, which is one of the other two, so that no step of the division meets a denormal or overflows.
    The flag tells v_div_fmas that the quotient was scaled too."""
    top, gap, up = _limits(a)
    above, below = split(numerator)[1] - 1, split(denominator)[1] - 1
    overflows, underflows, is_huge = above - below >= gap, above - below <= 1 - top, below >= top - 1
    scaled_up = a * up
    result = (above <= a.mantissa - top).select(scaled_up, a)
    result = underflows.select((a == numerator).select(scaled_up, a), result)
    result = is_huge.select((underflows & (a != denominator)).select(a, a * (1 / up)), result)
    result = (below <= -top).select(scaled_up, result)
    result = overflows.select((a == denominator).select(scaled_up, a), result)
    is_zero = (numerator == 0) | (denominator == 0)
    return is_zero.select(a.like(math.nan), result), (overflows | underflows) & ~is_zero


@vector("v_div_fmas_f32", float_modes.SINGLE._replace(inputs=float_modes.Fixed.KEEP))
@vector("v_div_fmas_f64", float_modes.DOUBLE._replace(inputs=float_modes.Fixed.KEEP))
def postscale(a: Float, b: Float, quotient: Float, scaled: Bool) -> Float:
    """An fma and the undoing of the scale, with one rounding: a tie that the first rounding made is broken by
    what that rounding dropped. Its inputs are never flushed: see V_DIV_FMAS_F32 in Vega manual 12.12."""
    top, _, up = _limits(a)
    near = a.fma(b, quotient)
    dropped = a.fma(b, quotient - near)
    small = near * (1 / up)
    error = near - small * up
    is_false_tie = (abs(error) == math.ldexp(up, -top - a.mantissa)) & (dropped != 0) & ((dropped > 0) == (error > 0))
    small = is_false_tie.select((near + error) * (1 / up), small)
    return scaled.select((abs(quotient) >= 1).select(near * up, small), near)


@vector("v_div_fixup_f{16,32,64} v_div_fixup_legacy_f16")
def fix_up(quotient: Float, denominator: Float, numerator: Float) -> Float:
    """Puts in the sign, and the answers for zeros, infinities and NaNs."""
    sign = quotient.like(1).with_sign(numerator) * quotient.like(1).with_sign(denominator)
    lowest = {16: -25, 32: -150, 64: -1075}[quotient.width]
    vanishes = denominator.is_infinite() | (numerator == 0) | (split(numerator)[1] - split(denominator)[1] < lowest)
    size = vanishes.select(quotient.like(0), quotient.is_nan().select(quotient.like(math.inf), abs(quotient)))
    size = ((denominator == 0) | numerator.is_infinite()).select(size.like(math.inf), size)
    undefined = (denominator == 0) & (numerator == 0) | denominator.is_infinite() & numerator.is_infinite()
    result = undefined.select(size.like(-math.nan), size.with_sign(sign))
    return numerator.is_nan().select(
        numerator + numerator, denominator.is_nan().select(denominator + denominator, result)
    )


@cache
def _two_over_pi(bits: int) -> int:
    """Its first bits after the point, by Machin's formula."""
    one = 1 << bits + 64

    def arctangent_of_reciprocal(n: int) -> int:
        return sum((-1) ** k * (one // n ** (2 * k + 1) // (2 * k + 1)) for k in range(bits // 4))

    return (2 * one << bits) // (16 * arctangent_of_reciprocal(5) - 4 * arctangent_of_reciprocal(239))


@vector("v_trig_preop_f64", float_modes.DOUBLE._replace(rounding=float_modes.Fixed.TOWARD_ZERO))
def segment_of_two_over_pi(a: F64, segment: U32) -> F64:
    exponent = a.bits().field(52, 11).to(I32)
    shift = (segment & 31).view(I32) * 53 + (exponent - 1077).max(0)
    known = _two_over_pi(1201) << 15  # 19 words of 64 bits
    first = second = a.bits().like(0)
    for index in range(19):
        word = a.bits().like(known >> 64 * (18 - index))
        first, second = (shift >> 6 == index).select(word, first), (shift >> 6 == index - 1).select(word, second)
    window = first.call("fshl", second, shift.to(U64)) >> 11
    return scale_double(window.to(F64), (exponent >= 1968).select(shift.like(128), 0) - 53 - shift)
