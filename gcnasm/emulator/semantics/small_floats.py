"""The formats of floats of 16 bits and fewer, with their values and their rounding.

See CDNA3 manual 7.2 for gfx942's fp8 and bf8, and CDNA4 manual 7.3 and RDNA4 manual 7.5 for the OCP formats.
"""

from __future__ import annotations

import math
from enum import Enum
from typing import NamedTuple

from gcnasm.emulator.ir import F32, F64, I32, U32, Bool, Float, Int
from gcnasm.emulator.semantics.exponents import frexp, two_to_the

# A bf16 is the upper half of an f32.
_BF16_QUIET = 0x40
_JUST_UNDER_HALF_A_BF16_STEP = 0x7FFF

_HIGHEST_EXPONENT = 1 << 9  # as it is stored. It overflows any of these formats, and not an i32 once it is in place


class Specials(Enum):
    """Which codes of a format are not numbers."""

    NONE = "none"
    NEGATIVE_ZERO = "negative zero"  # that code is the only NaN, and there is no infinity
    ALL_ONES = "all ones"  # with either sign that is a NaN, and there is no infinity
    IEEE = "ieee"  # the highest exponent is for the infinities and the NaNs


class Format(NamedTuple):
    """A sign, an exponent and a mantissa, from the highest bit down."""

    bits: int
    mantissa: int  # how many bits of it are stored
    bias: int
    specials: Specials

    @property
    def sign(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def largest(self) -> int:
        """The code of the largest number."""
        unused_codes = {Specials.ALL_ONES: 1, Specials.IEEE: 1 << self.mantissa}.get(self.specials, 0)
        return self.sign - 1 - unused_codes

    def decode(self, bits: U32) -> F32:
        """The value of the one in the low bits. It must have no more than 8."""
        code = bits.low(self.bits - 1).view(I32)
        exponent = code >> self.mantissa
        fraction = code & ((1 << self.mantissa) - 1)

        # The magnitude is a whole number of steps, each of which is worth the mantissa's last bit.
        steps = (exponent != 0).select(fraction + (1 << self.mantissa), fraction).to(F32)
        step_exponent = exponent.max(1) + (F32.bias - self.bias - self.mantissa)
        magnitude = steps * F32.from_bits(step_exponent << F32.mantissa)

        if self.specials is Specials.NEGATIVE_ZERO:
            magnitude = (bits.low(self.bits) == self.sign).select(magnitude.like(-math.nan), magnitude)
        elif self.specials is not Specials.NONE:
            magnitude = (code > self.largest).select(magnitude.like(math.nan), magnitude)
        if self.specials is Specials.IEEE:
            magnitude = (code == self.largest + 1).select(magnitude.like(math.inf), magnitude)
        return bits.bit(self.bits - 1).select(-magnitude, magnitude)

    def encode(self, a: F64, saturates: Bool, noise: U32 | None = None) -> U32:
        """The nearest code, or with `noise` the one that adding random bits and truncating gives.

        What is too large, or infinite, becomes the largest number if it `saturates`, or if the format has nothing else.
        """
        exponent = (a != 0).select(frexp(a).exponent - 1 + self.bias, 1)
        exponent = exponent.max(1).min(_HIGHEST_EXPONENT)  # denormals have the steps of exponent 1
        steps = abs(a) * two_to_the(self.mantissa + self.bias - exponent)
        if noise is None:
            steps = steps.call("roundeven")
        else:
            dropped_bits = F32.mantissa - self.mantissa  # the top ones of the noise are added to these
            steps += (noise >> (32 - dropped_bits)).to(F64) * 2.0**-dropped_bits

        # The steps of a normal number include its leading one, which carries into the exponent.
        code = (((exponent - 1) << self.mantissa) + steps.saturate(I32).min(self.sign)).view(U32)
        return self._finished(code, a, saturates)

    def _finished(self, code: U32, a: F64, saturates: Bool) -> U32:
        """A code with its sign, or what stands for an overflow or a NaN."""
        sign = a.bits().bit(F64.width - 1).select(code.like(self.sign), 0)
        if self.specials is Specials.NONE:
            return a.is_nan().select(code.like(self.largest), code.min(self.largest)) | sign

        code = code.min(saturates.select(code.like(self.largest), self.largest + 1))
        if self.specials is Specials.NEGATIVE_ZERO:
            is_nan = (code > self.largest) | a.is_nan()
            return is_nan.select(code.like(self.sign), (code != 0).select(code | sign, 0))
        return a.is_nan().select(code.like(self.sign - 1), code) | sign


FNUZ_FORMATS = {  # gfx942's
    "fp8": Format(8, mantissa=3, bias=8, specials=Specials.NEGATIVE_ZERO),
    "bf8": Format(8, mantissa=2, bias=16, specials=Specials.NEGATIVE_ZERO),
}
OCP_FORMATS = {
    "fp8": Format(8, mantissa=3, bias=7, specials=Specials.ALL_ONES),
    "bf8": Format(8, mantissa=2, bias=15, specials=Specials.IEEE),
    "fp6": Format(6, mantissa=3, bias=1, specials=Specials.NONE),
    "bf6": Format(6, mantissa=2, bias=3, specials=Specials.NONE),
    "fp4": Format(4, mantissa=1, bias=1, specials=Specials.NONE),
}
HALF_FORMATS = {
    "f16": Format(16, mantissa=10, bias=15, specials=Specials.IEEE),
    "bf16": Format(16, mantissa=7, bias=127, specials=Specials.IEEE),
}


def from_bf16(bits: Int) -> F32:
    """The value of the one in the low bits."""
    return F32.from_bits(bits.to(U32) << 16)


def to_bf16(a: Float) -> Int:
    """The bits of the bf16 that is nearest to an f32. A tie goes to the even one, and a NaN stays a NaN."""
    bits = a.bits()
    is_odd = bits.field(16, 1)
    nearest = (bits + _JUST_UNDER_HALF_A_BF16_STEP + is_odd) >> 16
    return a.is_nan().select((bits >> 16) | _BF16_QUIET, nearest)


def power_of_scale(scale: U32) -> F64:
    """The value of an E8M0 scale in the low byte: a power of two, or for 255 a NaN. See CDNA4 manual 7.2."""
    exponent = scale.low(8).view(I32)
    power = two_to_the(exponent - F32.bias)
    return (exponent != 255).select(power, math.nan)
