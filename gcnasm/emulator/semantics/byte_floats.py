"""Conversions to and from gfx942's 8-bit floats, fp8 and bf8. See CDNA3 manual 7.2.

They have no infinity and no -0. The code that would be -0 is their only NaN.
"""

import math
from typing import NamedTuple

from gcnasm.emulator.ir import F32, F64, I32, U8, U16, U32
from gcnasm.emulator.semantics.exponents import frexp, two_to_the
from gcnasm.emulator.semantics.registry import Mode, vector
from gcnasm.isa.hardware_registers import ModeBit


class _Layout(NamedTuple):
    """The format of an 8-bit float."""

    mantissa: int  # how many bits of it are stored
    bias: int


_LAYOUTS = {"fp8": _Layout(mantissa=3, bias=8), "bf8": _Layout(mantissa=2, bias=16)}
_SIGN_BIT = 7
_SIGN = 1 << _SIGN_BIT
_NAN = _SIGN
_LARGEST = _SIGN - 1  # the code of the largest number
_TOO_MANY_STEPS = 256  # enough to overflow any code, and too few to overflow an i32


def from_byte_float(byte: U32, name: str) -> F32:
    """The value of the fp8 or the bf8 in the low byte."""
    mantissa, bias = _LAYOUTS[name]
    exponent = byte.field(mantissa, _SIGN_BIT - mantissa).view(I32)
    fraction = byte.low(mantissa).view(I32)
    # The magnitude is a whole number of steps, each of which is worth the mantissa's last bit.
    steps = (exponent != 0).select(fraction + (1 << mantissa), fraction).to(F32)
    step_exponent = exponent.max(1) + (F32.bias - bias - mantissa)
    magnitude = steps * F32.from_bits(step_exponent << F32.mantissa)
    is_nan = byte.low(8) == _NAN
    return is_nan.select(magnitude.like(math.nan), byte.bit(_SIGN_BIT).select(-magnitude, magnitude))


def _to_byte_float(a: F32, name: str, mode: U32, noise: U32 | None = None) -> U32:
    """The fp8 or bf8 that is nearest, or with `noise` the one that adding random bits and truncating gives.

    What is too large, or infinite, becomes NaN, or under FP16_OVFL the largest value.
    """
    mantissa, bias = _LAYOUTS[name]
    exponent = (a != 0).select(frexp(a).exponent - 1 + bias, 1).max(1)  # denormals have the steps of exponent 1
    steps = abs(a).to(F64) * two_to_the(mantissa + bias - exponent)
    if noise is None:
        steps = steps.call("roundeven")
    else:
        dropped_bits = F32.mantissa - mantissa  # the top ones of the noise are added to these
        steps += (noise >> (32 - dropped_bits)).to(F64) * 2.0**-dropped_bits

    # The steps of a normal number include its leading one, which carries into the exponent.
    code = (((exponent - 1) << mantissa) + steps.saturate(I32).min(_TOO_MANY_STEPS)).view(U32)
    code = mode.bit(ModeBit.FP16_OVERFLOW).select(code.min(_LARGEST), code)
    is_nan = (code > _LARGEST) | a.is_nan()
    is_negative = (a < 0) & (code != 0)
    return is_nan.select(code.like(_NAN), is_negative.select(code | _SIGN, code))


def _define_conversions(name: str) -> None:
    @vector(f"v_cvt_f32_{name}")
    def widen(a: U32) -> F32:
        return from_byte_float(a, name)

    @vector(f"v_cvt_pk_f32_{name}")
    def widen_pair(a: U32) -> tuple[F32, F32]:
        return from_byte_float(a, name), from_byte_float(a >> 8, name)

    @vector(f"v_cvt_pk_{name}_f32")
    def narrow_pair(low: F32, high: F32, mode: Mode) -> U16:
        return (_to_byte_float(low, name, mode) | (_to_byte_float(high, name, mode) << 8)).to(U16)

    @vector(f"v_cvt_sr_{name}_f32")
    def narrow_stochastically(a: F32, noise: U32, mode: Mode) -> U8:
        return _to_byte_float(a, name, mode, noise).to(U8)


for _name in _LAYOUTS:
    _define_conversions(_name)
