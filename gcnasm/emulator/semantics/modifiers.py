"""The steps that prepare an instruction's sources and finish its result."""

from __future__ import annotations

from gcnasm.emulator.builder import F32, I32, U32, Float
from gcnasm.emulator.ops import Context
from gcnasm.emulator.semantics.registry import Mode, Number, Uniform, vector

# Bits of the MODE register.
ALLOWS_F32_RESULTS, ALLOWS_F16_INPUTS, ALLOWS_F16_RESULTS, DX10_CLAMP, IEEE = 5, 6, 7, 8, 9


@vector("splat")
def splat(a: Uniform) -> U32:
    return a


@vector("change_sign")
def change_sign(context: Context, a: U32, keep: Number, flip: Number) -> U32:
    """LLVM must not see a negation here: it would fold it into the arithmetic, which leaves a NaN's sign alone."""
    return a & keep ^ (flip ^ context.wave.fixed("zeros"))


@vector("take_part")
def take_part(a: U32, above: Number, spare: Number) -> U32:
    """The bits that are left when `above` are cut from the top, and `spare` are not wanted in all."""
    return a << above >> spare


@vector("take_signed_part")
def take_signed_part(a: I32, above: Number, spare: Number) -> I32:
    return a << above >> spare


@vector("put_part")
def put_part(a: U32, old: U32, offset: Number, mask: Number) -> U32:
    return a << offset & mask | old & ~mask


@vector("flush_half")
def flush_half(a: U32, allowing_bit: Number, mode: Mode) -> U32:
    return ((a & 0x7C00 == 0) & ~mode.bit(allowing_bit)).select(a & 0xFFFF8000, a)


@vector("clamp_f{16,32,64}")
def clamp(a: Float, mode: Mode) -> Float:
    limited = (a > 0).select((a < 1).select(a, 1), 0)
    return (a.is_nan() & ~mode.bit(DX10_CLAMP)).select(a, limited)


@vector("scale_f{16,32,64}")
def scale(a: Float, factor: Number, mode: Mode) -> Float:
    """The output modifier. The hardware ignores it in IEEE mode, and where denormal results are allowed."""
    allowing_bit = ALLOWS_F32_RESULTS if isinstance(a, F32) else ALLOWS_F16_RESULTS
    scaled = a * factor.view(F32).to(type(a))
    return (mode.bit(IEEE) | mode.bit(allowing_bit)).select(a, (scaled != 0).select(scaled, 0))
