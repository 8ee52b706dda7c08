"""The steps that prepare an instruction's sources and finish its result."""

from dataclasses import replace
from typing import Any

from gcnasm.emulator.ir import F16, F32, I32, U16, U32, Float
from gcnasm.emulator.ir.ops import MODE, LaneContext, OpType, declaration
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.registry import Mode, Number, Uniform, vector
from gcnasm.isa.hardware_registers import ModeBit

_LARGEST_F16 = 65504.0
_F16_EXPONENT = 0x7C00
_F16_MAGNITUDE = 0x7FFF


@vector("splat")
def splat(a: Uniform) -> U32:
    """A scalar, in every lane."""
    return a


@vector("change_sign")
def change_sign(a: U32, keep: Number, flip: Number) -> U32:
    """The abs and neg modifiers, as masks of the bits to keep and then to invert.

    LLVM must not see a negation here: it would fold it into the arithmetic, which leaves a NaN's sign alone.
    """
    return (a & keep) ^ flip.view(F32).fenced().view(U32)


@vector("take_part")
def take_part(a: U32, above: Number, unwanted: Number) -> U32:
    """A field, moved down. `above` is how many bits lie above it, and `unwanted` how many lie outside it in all."""
    return (a << above) >> unwanted


@vector("take_signed_part")
def take_signed_part(a: I32, above: Number, unwanted: Number) -> I32:
    """The same, extended by its sign."""
    return (a << above) >> unwanted


@vector("put_part")
def put_part(a: U32, old: U32, offset: Number, mask: Number) -> U32:
    """`old`, with the low bits of `a` in one field."""
    return ((a << offset) & mask) | (old & ~mask)


@vector("pack_halves")
def pack_halves(low: U16, high: U16) -> U32:
    return bits.pack(low, high)


@vector("flush_half")
def flush_half(a: U32, allowing_bit: Number, mode: Mode) -> U32:
    """Zero in place of a denormal f16, unless that bit of MODE allows it."""
    return mode.bit(allowing_bit).select(a, always_flush_half(a))


@vector("always_flush_half")
def always_flush_half(a: U32) -> U32:
    """Zero in place of a denormal f16 in the low half. Its sign and the high half stay."""
    return ((a & _F16_EXPONENT) == 0).select(a & ~_F16_MAGNITUDE, a)


def saturated_half(exact: F16, mode: U32) -> F16:
    """Under FP16_OVFL, the largest f16 in place of a finite result that is larger. See Vega manual 3.5."""
    overflows = (abs(exact) > _LARGEST_F16) & ~exact.is_infinite() & mode.bit(ModeBit.FP16_OVERFLOW)
    return overflows.select(exact.like(_LARGEST_F16).with_sign(exact), exact)


@declaration
def with_fp16_overflow(plain: OpType) -> OpType:
    """An op with an f16 result, for kernels in which MODE.FP16_OVFL can be set."""

    def body(context: LaneContext, *inputs: Any) -> F16:
        *sources, mode = inputs
        assert plain.compute
        return saturated_half(plain.compute(context, *sources).view(F16), mode)

    return replace(plain, inputs=(*plain.inputs, MODE), compute=body)


@vector("clamp_nan_to_zero_f{16,32,64}")
def clamp_nan_to_zero(a: Float) -> Float:
    """The nearest number from 0 to 1, or 0 for a NaN."""
    return (a > 0).select((a < 1).select(a, 1), 0)


@vector("clamp_f{16,32,64}")
def clamp(a: Float, mode: Mode) -> Float:
    """The nearest number from 0 to 1. A NaN becomes 0 under DX10_CLAMP, and otherwise stays."""
    stays_nan = a.is_nan() & ~mode.bit(ModeBit.DX10_CLAMP)
    return stays_nan.select(a, clamp_nan_to_zero(a))


@vector("scale_f{16,32,64}")
def scale(a: Float, factor: Number, mode: Mode) -> Float:
    """The output modifier, omod. The hardware ignores it in IEEE mode, and where denormal results are allowed.

    See Vega manual 6.2.2.
    """
    allowing_bit = ModeBit.ALLOWS_F32_RESULTS if isinstance(a, F32) else ModeBit.ALLOWS_F16_RESULTS
    scaled = a * factor.view(F32).to(type(a))
    if isinstance(a, F16):  # it becomes +0 if it is flushed, like any other zero
        scaled = (scaled.rounded().flushed() == 0).select(scaled.like(0), scaled)
    is_ignored = mode.bit(ModeBit.IEEE) | mode.bit(allowing_bit)
    without_negative_zero = (scaled != 0).select(scaled, 0)
    return is_ignored.select(a, without_negative_zero)


@vector("always_scale_f{16,32,64}")
def always_scale(a: Float, factor: Number) -> Float:
    """The output modifier on gfx12, where MODE has no say. A result that is denormal or zero becomes +0."""
    scaled = a * factor.view(F32).to(type(a))
    return (scaled.rounded().flushed() == 0).select(scaled.like(0), scaled)
