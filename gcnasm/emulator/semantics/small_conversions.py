"""Conversions to and from bf16, and floats of 8 bits and fewer. See CDNA4 manual 7.3, and RDNA4 manual 7.6.

They round to nearest whatever MODE says, unless they take noise. MODE.FP16_OVFL makes them saturate.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

from gcnasm.emulator.ir import F16, F32, F64, U8, U16, U32, Bool, Float
from gcnasm.emulator.ir.float_modes import NEAREST, SINGLE_NEAREST
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.registry import Mode, vector
from gcnasm.emulator.semantics.small_floats import (
    FNUZ_FORMATS,
    HALF_FORMATS,
    OCP_FORMATS,
    Format,
    from_bf16,
    power_of_scale,
)
from gcnasm.isa.hardware_registers import ModeBit

# The types that the scaled conversions go to and from, with the value of each from its bits.
_WIDE_TYPES: dict[str, Callable[[U32], Float]] = {"f32": F32.from_bits, "f16": F16.from_bits, "bf16": from_bf16}


def _saturates(mode: U32) -> Bool:
    return mode.bit(ModeBit.FP16_OVERFLOW)


def _define_byte_conversions(name: str, variant: str, small: Format) -> None:
    @vector(f"v_cvt_f32_{name}{variant}")
    def widen(a: U32) -> F32:
        return small.decode(a)

    @vector(f"v_cvt_pk_f32_{name}{variant}")
    def widen_pair(a: U32) -> tuple[F32, F32]:
        return small.decode(a), small.decode(a >> 8)

    @vector(f"v_cvt_pk_{name}_f32{variant}")
    def narrow_pair(low: F32, high: F32, mode: Mode) -> U16:
        first, second = (small.encode(a.to(F64), _saturates(mode)) for a in (low, high))
        return (first | (second << 8)).to(U16)

    @vector(f"v_cvt_sr_{name}_f32{variant}", SINGLE_NEAREST)
    def narrow_stochastically(a: F32, noise: U32, mode: Mode) -> U8:
        return small.encode(a.to(F64), _saturates(mode), noise).to(U8)


for _name in FNUZ_FORMATS:
    _define_byte_conversions(_name, "", FNUZ_FORMATS[_name])
    _define_byte_conversions(_name, ":ocp", OCP_FORMATS[_name])


def _to_half(name: str, a: F64, mode: U32, noise: U32 | None = None) -> U32:
    """An f16 or a bf16. Unlike the 8-bit floats, it keeps a true infinity when it saturates: Vega manual 3.5."""
    return HALF_FORMATS[name].encode(a, _saturates(mode) & ~a.is_infinite(), noise)


def _define_half_conversions(name: str) -> None:
    @vector(f"v_cvt_pk_{name}_f32", SINGLE_NEAREST)
    def narrow_pair(low: F32, high: F32, mode: Mode) -> U32:
        return bits.pack(_to_half(name, low.to(F64), mode), _to_half(name, high.to(F64), mode))

    @vector(f"v_cvt_sr_{name}_f32", SINGLE_NEAREST)
    def narrow_stochastically(a: F32, noise: U32, mode: Mode) -> U16:
        return _to_half(name, a.to(F64), mode, noise).to(U16)

    @vector(f"nearest_{name}", NEAREST)
    def nearest(a: F32, mode: Mode) -> U32:
        """For a WMMA's result."""
        return _to_half(name, a.to(F64), mode)

    @vector(f"value_of_{name}", NEAREST)
    def value_of(a: U32) -> F32:
        return _WIDE_TYPES[name](a).view(F32)


for _name in HALF_FORMATS:
    _define_half_conversions(_name)


@vector("v_cvt_f32_bf16")
def widen_bf16(a: U16) -> F32:
    return from_bf16(a)


def _define_scaled(small_name: str, wide_name: str) -> None:
    """The steps of the v_cvt_scalef32 instructions, for one element. A scale is an f32, of which only the exponent counts."""
    small = OCP_FORMATS[small_name]

    def unscaled(a: U32, scale: U32) -> F64:
        return _WIDE_TYPES[wide_name](a).to(F64) / power_of_scale(scale >> F32.mantissa)

    @vector(f"scaled_{wide_name}_from_{small_name}", SINGLE_NEAREST)
    def widen(a: U32, scale: U32, mode: Mode) -> U32:
        exact = small.decode(a).to(F64) * power_of_scale(scale >> F32.mantissa)
        return exact.to(F32).view(U32) if wide_name == "f32" else _to_half(wide_name, exact, mode)

    @vector(f"scaled_{small_name}_from_{wide_name}", SINGLE_NEAREST)
    def narrow(a: U32, scale: U32, mode: Mode) -> U32:
        return small.encode(unscaled(a, scale), _saturates(mode))

    @vector(f"scaled_{small_name}_from_{wide_name}_with_noise", SINGLE_NEAREST)
    def narrow_stochastically(a: U32, scale: U32, noise: U32, mode: Mode) -> U32:
        return small.encode(unscaled(a, scale), _saturates(mode), noise)


for _small_name, _wide_name in product(OCP_FORMATS, _WIDE_TYPES):
    _define_scaled(_small_name, _wide_name)
