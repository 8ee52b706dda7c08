"""Conversions between number types."""

import math

from gcnasm.emulator.ir import F16, F32, F64, I16, I32, U8, U16, U32, Float, Int, Value, float_modes
from gcnasm.emulator.ir.float_modes import FloatMode
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.floating import split, two_to_the
from gcnasm.emulator.semantics.modifiers import flush_half
from gcnasm.emulator.semantics.registry import Mode, T, vector
from gcnasm.isa.hardware_registers import ModeBit

# A conversion flushes its source by the source's fields of MODE, and rounds and flushes its result by the result's.
# See V_CVT_F16_F32 in CDNA3 manual 12.8, and FloatRounding in rocjitsu's conversion.h.
_DOUBLE_TO_SINGLE = FloatMode(ModeBit.ROUND_F32, ModeBit.ALLOWS_F16_INPUTS, ModeBit.ALLOWS_F32_RESULTS)


@vector("v_cvt_f32_{i32,u32,f16}")
def to_single(a: T) -> F32:
    return a.to(F32)


@vector("v_cvt_f64_{i32,u32}")
def to_double(a: T) -> F64:
    return a.to(F64)


vector("v_cvt_f32_f64", _DOUBLE_TO_SINGLE)(to_single)
vector("v_cvt_f64_f32", float_modes.SINGLE)(to_double)


@vector("v_cvt_f16_{i16,u16,f32}", float_modes.HALF)
def to_half(a: T) -> F16:
    return a.to(F16)


@vector("v_cvt_i32_f{32,64}")
def to_signed(a: Float) -> I32:
    return a.saturate(I32)


@vector("v_cvt_u32_f{32,64}")
def to_unsigned(a: Float) -> U32:
    return a.saturate(U32)


@vector("v_cvt_i16_f16")
def to_signed_16(a: F16) -> I16:
    return a.saturate(I16)


@vector("v_cvt_u16_f16")
def to_unsigned_16(a: F16) -> U16:
    return a.saturate(U16)


def _floor_to_signed(a: Float) -> I32:
    """A NaN saturates by its sign. That was measured: see CLRX's GcnInstrsVop1.md, and rocjitsu's conversion.h."""
    return a.is_nan().select(a.like(math.inf).with_sign(a), a.call("floor")).saturate(I32)


@vector("v_cvt_flr_i32_f32")
def round_down(a: F32) -> I32:
    return _floor_to_signed(a)


@vector("v_cvt_rpi_i32_f32")
def round_half_up(a: F32) -> I32:
    return _floor_to_signed(a.to(F64) + 0.5)


@vector("v_cvt_off_f32_i4")
def sixteenths(a: I32) -> F32:
    return a.low(4).to(F32) / 16


def _define_byte(index: int) -> None:
    @vector(f"v_cvt_f32_ubyte{index}")
    def from_byte(a: U32) -> F32:
        return a.field(8 * index, 8).view(I32).to(F32)


for _index in range(4):
    _define_byte(_index)


@vector("v_cvt_pk{,accum}_u8_f32")
def into_byte(a: F32, which: U32, old: U32) -> U32:
    """It rounds as MODE says: see PackU8 in rocjitsu's conversion.h."""
    shift = (which & 3) * 8
    return a.call("rint").saturate(U8).to(U32) << shift | old & ~(0xFF << shift)


@vector("v_cvt_pkrtz_f16_f32")
def pack_toward_zero(low: F32, high: F32, mode: Mode) -> U32:
    def truncated(a: F32) -> Int:
        near = a.view(F16).bits()
        toward_zero = near - (abs(F16.from_bits(near)) > abs(a)).to(U16)
        return flush_half(toward_zero.to(U32), mode.like(ModeBit.ALLOWS_F16_RESULTS), mode)

    return bits.pack(truncated(low), truncated(high))


def normalised(a: Float, largest: Value | int, *, signed: bool) -> I32:
    """0 to 1, or -1 to 1, as a whole number up to `largest`."""
    wide = a.to(F64)
    lowest = -1 if signed else 0
    inside = (wide > 1).select(wide.like(1), (wide < lowest).select(wide.like(lowest), wide))
    return (inside * largest).call("roundeven").saturate(I32)


@vector("v_cvt_pknorm_i16_f{16,32}")
def pack_signed_norms(low: Float, high: Float) -> U32:
    return bits.pack(normalised(low, 32767, signed=True), normalised(high, 32767, signed=True))


@vector("v_cvt_pknorm_u16_f{16,32}")
def pack_unsigned_norms(low: Float, high: Float) -> U32:
    return bits.pack(normalised(low, 65535, signed=False), normalised(high, 65535, signed=False))


@vector("v_cvt_norm_i16_f16")
def signed_norm(a: F16) -> I16:
    return normalised(a, 32767, signed=True).to(I16)


@vector("v_cvt_norm_u16_f16")
def unsigned_norm(a: F16) -> U16:
    return normalised(a, 65535, signed=False).to(U16)


# gfx942's 8-bit floats, by their mantissa bits and bias. They have no infinity and no -0, and 0x80 is their NaN.
BYTE_FLOATS = {"fp8": (3, 8), "bf8": (2, 16)}


def from_byte_float(byte: U32, name: str) -> F32:
    mantissa, bias = BYTE_FLOATS[name]
    exponent, fraction = byte.field(mantissa, 7 - mantissa).view(I32), byte.low(mantissa).view(I32)
    whole = (exponent != 0).select(fraction + (1 << mantissa), fraction).to(F32)
    size = whole * F32.from_bits(exponent.max(1) + (127 - bias - mantissa) << 23)
    return (byte.low(8) == 0x80).select(size.like(math.nan), byte.bit(7).select(-size, size))


def _to_byte_float(a: F32, name: str, mode: U32, noise: U32 | None = None) -> U32:
    """Rounds to nearest, or with `noise` by adding random bits and truncating.

    What is too large, or infinite, becomes NaN, or under FP16_OVFL the largest value. See CDNA3 manual 7.2.
    """
    mantissa, bias = BYTE_FLOATS[name]
    exponent = (a != 0).select(split(a)[1] - 1 + bias, 1).max(1)
    steps = abs(a).to(F64) * two_to_the(mantissa + bias - exponent)
    if noise is None:
        steps = steps.call("roundeven")
    else:
        steps += (noise >> 9 + mantissa).to(F64) * 2.0 ** (mantissa - 23)
    code = ((exponent - 1 << mantissa) + steps.saturate(I32).min(256)).view(U32)
    code = mode.bit(ModeBit.FP16_OVERFLOW).select(code.min(127), code)
    return ((code > 127) | a.is_nan()).select(code.like(0x80), ((a < 0) & (code != 0)).select(code | 0x80, code))


def _define_byte_float(name: str) -> None:
    @vector(f"v_cvt_f32_{name}")
    def widen(a: U32) -> F32:
        return from_byte_float(a, name)

    @vector(f"v_cvt_pk_f32_{name}")
    def widen_pair(a: U32) -> tuple[F32, F32]:
        return from_byte_float(a, name), from_byte_float(a >> 8, name)

    @vector(f"v_cvt_pk_{name}_f32")
    def narrow_pair(low: F32, high: F32, mode: Mode) -> U16:
        return (_to_byte_float(low, name, mode) | _to_byte_float(high, name, mode) << 8).to(U16)

    @vector(f"v_cvt_sr_{name}_f32")
    def narrow_randomly(a: F32, noise: U32, mode: Mode) -> U8:
        return _to_byte_float(a, name, mode, noise).to(U8)


for _name in BYTE_FLOATS:
    _define_byte_float(_name)
