"""Taking a float's exponent out, and putting one in: frexp and ldexp."""

import math
from typing import Generic, NamedTuple, TypeVar

from gcnasm.emulator.ir import F16, F32, F64, I16, I32, U64, Float
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.registry import vector
from gcnasm.isa import BitField

F = TypeVar("F", bound=Float)

F64_EXPONENT = BitField(F64.mantissa, 11)
_EXPONENT_OF_ONE_HALF = F64.bias - 1  # as it is stored

# An f64 below _TINY may be a denormal, whose exponent field does not tell its size. So it is scaled up first.
_TINY = 2.0**-1000
_TINY_SCALE = 100  # a power of two

# A power of two beyond these takes any number of the type to infinity or to zero, so ldexp need go no further.
_F16_REACH = 60
_F32_REACH = 400
_F64_REACH = 4000
_F64_RESULT_REACH = 2000  # the same for a number near 1. Half of it is still an f64's exponent


class Parts(NamedTuple, Generic[F]):
    """A number as `mantissa * 2**exponent`, where the mantissa's magnitude is at least 0.5 and below 1."""

    mantissa: F
    exponent: I32


def two_to_the(exponent: I32) -> F64:
    """A power of two, which must be a normal f64."""
    return F64.from_bits((exponent + F64.bias).to(U64) << F64_EXPONENT.low)


def frexp(a: F) -> Parts[F]:
    """As in C. Zeros, infinities and NaNs come back as they are, with an exponent of 0."""
    wide = a.to(F64)
    is_tiny = abs(wide) < _TINY
    normal = is_tiny.select(wide * 2.0**_TINY_SCALE, wide).bits()
    stored_exponent = bits.read(normal, F64_EXPONENT).to(I32)
    excess = is_tiny.select(a.fn.constant(I32, _EXPONENT_OF_ONE_HALF + _TINY_SCALE), _EXPONENT_OF_ONE_HALF)
    exponent = stored_exponent - excess
    mantissa_bits = (normal & ~F64_EXPONENT.mask) | (_EXPONENT_OF_ONE_HALF << F64_EXPONENT.low)
    mantissa = F64.from_bits(mantissa_bits).to(type(a))

    is_ordinary = (a != 0) & (abs(a) < math.inf)
    special = (a == 0).select(a.like(0).with_sign(a), a)  # a denormal that MODE flushes counts as a zero
    return Parts(is_ordinary.select(mantissa, special), is_ordinary.select(exponent, 0))


@vector("v_frexp_mant_f{16,32,64}")
def frexp_mantissa(a: Float) -> Float:
    return frexp(a).mantissa


@vector("v_frexp_exp_i32_f{32,64}")
def frexp_exponent(a: Float) -> I32:
    return frexp(a).exponent


@vector("v_frexp_exp_i16_f16")
def frexp_exponent_f16(a: F16) -> I16:
    return frexp(a).exponent.to(I16)


def _within(reach: int, power: I32) -> I32:
    return power.max(-reach).min(reach)


@vector("v_ldexp_f32")
def ldexp_f32(a: F32, power: I32) -> F32:
    """`a * 2**power`. The product is exact in f64, so it is rounded once."""
    return (a.to(F64) * two_to_the(_within(_F32_REACH, power))).to(F32)


@vector("v_ldexp_f16")
def ldexp_f16(a: F16, power: I16) -> F16:
    return ldexp_f32(a.view(F32), _within(_F16_REACH, power.to(I32))).view(F16)


@vector("v_ldexp_f64")
def ldexp_f64(a: F64, power: I32) -> F64:
    """`a * 2**power`, by two multiplications, of which only the second can round."""
    parts = frexp(a)
    total = _within(_F64_RESULT_REACH, parts.exponent + _within(_F64_REACH, power))
    half = total >> 1
    return parts.mantissa * two_to_the(half) * two_to_the(total - half)
