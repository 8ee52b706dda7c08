"""Floating-point arithmetic of the vector ALU. Rounding and the flushing of denormals come from the host's mode."""

import math
from typing import TypeVar

from gcnasm.emulator.ir import F16, F32, F64, I16, I32, U32, U64, Bool, Float, float_modes
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.modifiers import saturated_half
from gcnasm.emulator.semantics.registry import Mode, vector
from gcnasm.isa.hardware_registers import ModeBit

F = TypeVar("F", bound=Float)


@vector("v_add_f{16,32,64}")
def add(a: Float, b: Float) -> Float:
    return a + b


@vector("v_sub_f{16,32}")
def subtract(a: Float, b: Float) -> Float:
    return a - b


@vector("v_mul_f{16,32,64}")
def multiply(a: Float, b: Float) -> Float:
    return a * b


@vector("v_fma_f{16,32,64} v_fma_legacy_f16")
def fused_multiply_add(a: Float, b: Float, c: Float) -> Float:
    return a.fma(b, c)


@vector("v_mad_f32", float_modes.SINGLE_FLUSHED)
def multiply_add(a: F32, b: F32, c: F32) -> F32:
    return a * b + c


@vector("v_mad{,_legacy}_f16")
def multiply_add_half(a: F16, b: F16, c: F16, mode: Mode) -> F16:
    """It rounds twice, and has no denormals."""
    product = saturated_half(a.flushed() * b.flushed(), mode).rounded().flushed()
    return saturated_half(product + c.flushed(), mode).rounded().flushed()


@vector("v_mul_legacy_f32")
def multiply_legacy(a: F32, b: F32) -> F32:
    """Zero times anything, even infinity or NaN, is zero."""
    return ((a != 0) & (b != 0)).select(a * b, 0)


@vector("v_mad_legacy_f32", float_modes.SINGLE_FLUSHED)
def multiply_add_legacy(a: F32, b: F32, c: F32) -> F32:
    return multiply_legacy(a, b) + c


def _dot2(a: U32, b: U32, c: F32, *, flushes_f16: bool) -> F32:
    def element(register: U32, shift: int) -> F64:
        half = F16.from_bits(register >> shift)
        return (half.flushed() if flushes_f16 else half).to(F64)

    return (element(a, 0) * element(b, 0) + element(a, 16) * element(b, 16) + c.to(F64)).to(F32)


@vector("v_dot2{,c}_f32_f16", float_modes.NEAREST_FLUSHED)
def dot2(a: U32, b: U32, c: F32) -> F32:
    """It has no rounding modes and no f32 denormals. See CDNA2 manual 6.4."""
    return _dot2(a, b, c, flushes_f16=False)


@vector("v_dot2{,c}_f32_f16:flushed", float_modes.NEAREST_FLUSHED)
def dot2_flushed(a: U32, b: U32, c: F32) -> F32:
    return _dot2(a, b, c, flushes_f16=True)


def is_signalling(a: Float) -> Bool:
    return a.is_nan() & ~a.bits().bit(a.mantissa - 1)


def extreme(a: F, b: F, *, larger: bool) -> F:
    """A number wins over a NaN, and -0 is below +0."""
    first = (a > b if larger else a < b) | b.is_nan() | (a == b) & (a.like(1).with_sign(a) == (1 if larger else -1))
    return first.select(a, b)


def _min_or_max(a: F, b: F, mode: U32, *, larger: bool) -> F:
    """In IEEE mode a signalling NaN wins, and is made quiet. See V_MIN_F32 in Vega manual 12.7."""
    signals = (is_signalling(a) | is_signalling(b)) & mode.bit(ModeBit.IEEE)
    return signals.select(a + b, extreme(a, b, larger=larger))


def _min3_or_max3(a: F, b: F, c: F, mode: U32, *, larger: bool) -> F:
    return _min_or_max(_min_or_max(a, b, mode, larger=larger), c, mode, larger=larger)


def _median(a: F, b: F, c: F, mode: U32) -> F:
    """The larger of the two that are left without the largest. See V_MED3_F32 in Vega manual 12.12."""
    largest = extreme(extreme(a, b, larger=True), c, larger=True)
    first = (largest == a).select(b, a)
    second = ((largest == a) | (largest == b)).select(c, b)
    has_nan = a.is_nan() | b.is_nan() | c.is_nan()
    return has_nan.select(_min3_or_max3(a, b, c, mode, larger=False), extreme(first, second, larger=True))


def _flushed_by_mode(chosen: F, mode: U32) -> F:
    """A source that was picked and not computed with, as MODE would have it. Separate ops flush an f16."""
    if isinstance(chosen, F16):
        return chosen
    first_bit = ModeBit.ALLOWS_F32_INPUTS if isinstance(chosen, F32) else ModeBit.ALLOWS_F16_INPUTS
    return (mode.field(first_bit, 2) == 3).select(chosen, chosen.flushed())


# gfx8's minimum, maximum and median do not flush: see LLVM's GCNSubtarget::supportsMinMaxDenormModes.


def _define_extremes(name: str, *, larger: bool) -> None:
    @vector(f"v_{name}_f{{16,32,64}}:unflushed")
    def of_2_unflushed(a: Float, b: Float, mode: Mode) -> Float:
        return _min_or_max(a, b, mode, larger=larger)

    @vector(f"v_{name}_f{{16,32,64}}")
    def of_2(a: Float, b: Float, mode: Mode) -> Float:
        return _flushed_by_mode(_min_or_max(a, b, mode, larger=larger), mode)

    @vector(f"v_{name}3_f32:unflushed")
    def of_3_unflushed(a: Float, b: Float, c: Float, mode: Mode) -> Float:
        return _min3_or_max3(a, b, c, mode, larger=larger)

    @vector(f"v_{name}3_f{{16,32}}")
    def of_3(a: Float, b: Float, c: Float, mode: Mode) -> Float:
        return _flushed_by_mode(_min3_or_max3(a, b, c, mode, larger=larger), mode)


_define_extremes("min", larger=False)
_define_extremes("max", larger=True)


@vector("v_med3_f32:unflushed")
def median_unflushed(a: Float, b: Float, c: Float, mode: Mode) -> Float:
    return _median(a, b, c, mode)


@vector("v_med3_f{16,32}")
def median(a: Float, b: Float, c: Float, mode: Mode) -> Float:
    return _flushed_by_mode(_median(a, b, c, mode), mode)


def _define_rounding(name: str, intrinsic: str) -> None:
    @vector(f"v_{name}_f{{16,32,64}}")
    def to_whole(a: Float) -> Float:
        return a.call(intrinsic)


for _name, _intrinsic in (("trunc", "trunc"), ("ceil", "ceil"), ("floor", "floor"), ("rndne", "roundeven")):
    _define_rounding(_name, _intrinsic)


@vector("v_fract_f{16,32,64}")
def fraction(a: Float) -> Float:
    rest, below_one = a - a.call("floor"), 1 - 2.0 ** -(a.mantissa + 1)
    return (rest > below_one).select(rest.like(below_one), rest)


def _approximated(a: F) -> F:
    """The f32 transcendental unit has no denormals."""
    return a.flushed() if isinstance(a, F32) else a


@vector("v_rcp_f{16,32,64} v_rcp_iflag_f32")
def reciprocal(a: Float) -> Float:
    return _approximated(1 / _approximated(a))


@vector("v_sqrt_f{16,32,64}")
def square_root(a: Float) -> Float:
    return _approximated(a).call("sqrt")


@vector("v_rsq_f{16,32,64}")
def reciprocal_root(a: Float) -> Float:
    return (1 / _approximated(a).to(F64).call("sqrt")).to(F64 if isinstance(a, F64) else F32).view(type(a))


@vector("v_exp_f{16,32} v_exp_legacy_f32")
def power_of_two(a: Float) -> Float:
    if isinstance(a, F16):  # an overflow stays finite until it is rounded to f16, for the sake of FP16_OVFL
        a = ((a > 64) & ~a.is_infinite()).select(a.like(64), a)
    return _approximated(a.call("exp2"))


@vector("v_log_f{16,32} v_log_legacy_f32")
def logarithm(a: Float) -> Float:
    return _approximated(a).call("log2")


def _sine_of_turns(turns: F64) -> F32:
    """Folded into a quarter turn first, so that whole and half turns give exactly zero."""
    near = turns - turns.call("roundeven")
    folded = (abs(near) > 0.25).select(near.like(0.5).with_sign(near) - near, near)
    return (turns == 0).select(turns, (folded * math.tau).call("sin")).to(F32)


@vector("v_sin_f{16,32}")
def sine(a: Float) -> Float:
    return _sine_of_turns(a.to(F64)).view(type(a))


@vector("v_cos_f{16,32}")
def cosine(a: Float) -> Float:
    return _sine_of_turns(a.to(F64) - a.to(F64).call("roundeven") + 0.25).view(type(a))


@vector("v_sin_f{16,32}:reduced_range")
def sine_in_range(a: Float) -> Float:
    return ((abs(a) > 256) & ~a.is_infinite()).select(a.like(0), sine(a))


@vector("v_cos_f{16,32}:reduced_range")
def cosine_in_range(a: Float) -> Float:
    return ((abs(a) > 256) & ~a.is_infinite()).select(a.like(1), cosine(a))


def two_to_the(exponent: I32) -> F64:
    return F64.from_bits((exponent + 1023).to(U64) << 52)


def split(a: F) -> tuple[F, I32]:
    """C's frexp. Zeros, infinities and NaNs come back as they are, with an exponent of 0."""
    is_tiny = abs(a.to(F64)) < 2.0**-1000
    raw = is_tiny.select(a.to(F64) * 2.0**100, a.to(F64)).bits()
    exponent = raw.field(52, 11).to(I32) - is_tiny.select(a.fn.constant(I32, 1122), 1022)
    mantissa = F64.from_bits(raw & ~(0x7FF << 52) | 1022 << 52).to(type(a))
    is_plain = (a != 0) & (abs(a) < math.inf)
    return is_plain.select(mantissa, (a == 0).select(a.like(0).with_sign(a), a)), is_plain.select(exponent, 0)


@vector("v_frexp_mant_f{16,32,64}")
def mantissa(a: Float) -> Float:
    return split(a)[0]


@vector("v_frexp_exp_i32_f{32,64}")
def exponent(a: Float) -> I32:
    return split(a)[1]


@vector("v_frexp_exp_i16_f16")
def exponent_half(a: F16) -> I16:
    return split(a)[1].to(I16)


@vector("v_ldexp_f32")
def scale(a: F32, power: I32) -> F32:
    return (a.to(F64) * two_to_the(power.max(-400).min(400))).to(F32)


@vector("v_ldexp_f16")
def scale_half(a: F16, power: I16) -> F16:
    return scale(a.view(F32), power.to(I32).max(-60).min(60)).view(F16)


@vector("v_ldexp_f64")
def scale_double(a: F64, power: I32) -> F64:
    """In two steps, of which only the second can round."""
    fraction_part, own = split(a)
    total = (own + power.max(-4000).min(4000)).max(-2000).min(2000)
    return fraction_part * two_to_the(total >> 1) * two_to_the(total - (total >> 1))


@vector("v_pack_b32_f16")
def pack(low: F16, high: F16) -> U32:
    """Its sources are floats, so MODE can flush them. That was measured on RDNA: see rocjitsu's conversion.h."""
    return bits.pack(low.bits(), high.bits())


def _by_major_axis(x: F32, y: F32, z: F32, *, along_x: F32, along_y: F32, along_z: F32) -> F32:
    return ((abs(z) >= abs(x)) & (abs(z) >= abs(y))).select(along_z, (abs(y) >= abs(x)).select(along_y, along_x))


@vector("v_cubeid_f32")
def cube_face(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, along_x=(x < 0).to(F32), along_y=(y < 0).to(F32) + 2, along_z=(z < 0).to(F32) + 4)


@vector("v_cubesc_f32")
def cube_s(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, along_x=(x < 0).select(z, -z), along_y=x, along_z=(z < 0).select(-x, x))


@vector("v_cubetc_f32")
def cube_t(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, along_x=-y, along_y=(y < 0).select(-z, z), along_z=-y)


@vector("v_cubema_f32")
def cube_major_axis(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, along_x=x, along_y=y, along_z=z) * 2
