"""Conversions between number types. small_conversions.py has those of bf16, and of floats of 8 bits and fewer."""

import math

from gcnasm.emulator.ir import F16, F32, F64, I16, I32, U8, U16, U32, Float, Int, Value, float_modes
from gcnasm.emulator.ir.float_modes import FloatMode
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.modifiers import flush_half
from gcnasm.emulator.semantics.registry import Mode, T, vector
from gcnasm.isa.hardware_registers import ModeBit

# A conversion flushes its source by the source's fields of MODE, and rounds and flushes its result by the result's.
# See V_CVT_F16_F32 in CDNA3 manual 12.8, and FloatRounding in rocjitsu's conversion.h.
_DOUBLE_TO_SINGLE = FloatMode(ModeBit.ROUND_F32, ModeBit.ALLOWS_F16_INPUTS, ModeBit.ALLOWS_F32_RESULTS)

# The integers that stand for 1.0.
_LARGEST_SNORM16 = 0x7FFF
_LARGEST_UNORM16 = 0xFFFF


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


@vector("v_cvt_pk_i16_f32")
def pack_signed_16(low: F32, high: F32) -> U32:
    return bits.pack(low.saturate(I16), high.saturate(I16))


@vector("v_cvt_pk_u16_f32")
def pack_unsigned_16(low: F32, high: F32) -> U32:
    return bits.pack(low.saturate(U16), high.saturate(U16))


def _floor_to_signed(a: Float) -> I32:
    """The floor, as an integer.

    A NaN saturates by its sign. That was measured: see CLRX's GcnInstrsVop1.md, and rocjitsu's conversion.h.
    """
    infinity = a.like(math.inf).with_sign(a)
    return a.is_nan().select(infinity, a.call("floor")).saturate(I32)


@vector("v_cvt_flr_i32_f32")
def round_down(a: F32) -> I32:
    return _floor_to_signed(a)


@vector("v_cvt_rpi_i32_f32")
def round_half_up(a: F32) -> I32:
    return _floor_to_signed(a.to(F64) + 0.5)


@vector("v_cvt_off_f32_i4")
def sixteenths(a: I32) -> F32:
    """A signed 4-bit number of sixteenths."""
    return a.low(4).to(F32) / 16


def _define_byte(index: int) -> None:
    @vector(f"v_cvt_f32_ubyte{index}")
    def from_byte(a: U32) -> F32:
        return a.field(8 * index, 8).view(I32).to(F32)


for _index in range(4):
    _define_byte(_index)


@vector("v_cvt_pk{,accum}_u8_f32")
def into_byte(a: F32, which: U32, old: U32) -> U32:
    """Puts a number in one byte of a dword. It rounds as MODE says: see PackU8 in rocjitsu's conversion.h."""
    shift = (which & 3) * 8
    byte = a.call("rint").saturate(U8).to(U32)
    return (byte << shift) | (old & ~(0xFF << shift))


def half_toward_zero(a: F32) -> U32:
    """The bits of an f16, rounded toward zero in any mode."""
    near = a.view(F16).bits()
    rounded_away = abs(F16.from_bits(near)) > abs(a)
    return (near - rounded_away.to(U16)).to(U32)


@vector("v_cvt_pkrtz_f16_f32")
def pack_toward_zero(low: F32, high: F32, mode: Mode) -> U32:
    """Two f16 in a dword, each rounded toward zero whatever MODE says."""

    def truncated(a: F32) -> Int:
        return flush_half(half_toward_zero(a), mode.like(ModeBit.ALLOWS_F16_RESULTS), mode)

    return bits.pack(truncated(low), truncated(high))


def normalised(a: Float, largest: Value | int, *, signed: bool) -> I32:
    """A number as a unorm or an snorm: it is clamped to 0 to 1, or -1 to 1, and scaled so that 1 becomes `largest`."""
    wide = a.to(F64)
    lowest = -1 if signed else 0
    raised = (wide < lowest).select(wide.like(lowest), wide)
    clamped = (wide > 1).select(wide.like(1), raised)
    return (clamped * largest).call("roundeven").saturate(I32)


def _snorm16(a: Float) -> I32:
    return normalised(a, _LARGEST_SNORM16, signed=True)


def _unorm16(a: Float) -> I32:
    return normalised(a, _LARGEST_UNORM16, signed=False)


@vector("v_cvt_pknorm_i16_f{16,32}")
def pack_signed_norms(low: Float, high: Float) -> U32:
    return bits.pack(_snorm16(low), _snorm16(high))


@vector("v_cvt_pknorm_u16_f{16,32}")
def pack_unsigned_norms(low: Float, high: Float) -> U32:
    return bits.pack(_unorm16(low), _unorm16(high))


@vector("v_cvt_norm_i16_f16")
def signed_norm(a: F16) -> I16:
    return _snorm16(a).to(I16)


@vector("v_cvt_norm_u16_f16")
def unsigned_norm(a: F16) -> U16:
    return _unorm16(a).to(U16)
