"""What the float instructions compute, from the pseudocode and the notes in the chapter on instructions of each of AMD's manuals.

alu_models.py explains the form. These are for a MODE that rounds to nearest, keeps denormals and has IEEE set. They
compute in f64, or in fractions where that is not enough, and the test rounds the result. None stands for a result that
the manuals do not give.
"""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tests.emulator.register_values import Signalling, clamp, f16, flushed, from_bits, is_denormal, parts, rounded

_FLUSH_IN_DOT2 = ("gfx90a", "gfx942", "gfx950")  # CDNA2 manual 6.4. The earlier manuals are silent
_NO_IEEE_MODE = ("gfx1201",)  # a number wins over a signalling NaN too: see V_MIN_NUM_F32 in the RDNA4 manual
_UNDERFLOW_GAPS = {16: -math.inf, 32: -150, 64: -1075}  # of v_div_fixup


def is_negative(value):
    """For zeros and NaNs too."""
    return math.copysign(1, value) < 0


def fma(a, b, c, width):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return rounded(exact, width) if exact else a * b + c  # which gives a zero its sign


def mul_legacy(a, b):
    return 0.0 if a == 0 or b == 0 else a * b


def mad(a, b, c, width, multiply=operator.mul):
    """Denormals are flushed. The product is rounded too: LLVM selects these instructions for its unfused ISD::FMAD."""
    product = flushed(multiply(flushed(a, width), flushed(b, width)), width)
    return flushed(product + flushed(c, width), width)


def fma_legacy(a, b, c, width):
    """It has no denormals (RDNA4 manual 7.2.4). The manuals differ on the sign of a zero sum."""
    a, b, c = (flushed(value, width) for value in (a, b, c))
    if a == 0 or b == 0:
        return None if c == 0 else c
    return flushed(fma(a, b, c, width), width)


def mullit(a, b, c):
    """The pseudocode multiplies plainly, and the words say that 0 times anything is 0."""
    lowest = float(np.finfo(np.float32).min)
    if not (b > lowest and c > 0):
        return lowest
    return None if a == 0 or b == 0 else a * b


def ordered(pick, a, b):
    return pick(a, b, key=lambda value: (value, not is_negative(value)))


def min_or_max(pick, a, b, target):
    if target not in _NO_IEEE_MODE and (isinstance(a, Signalling) or isinstance(b, Signalling)):
        return math.nan
    if math.isnan(a):
        return math.nan if math.isnan(b) else b
    return a if math.isnan(b) else ordered(pick, a, b)


def minimum_or_maximum(pick, a, b, target):
    return math.nan if math.isnan(a) or math.isnan(b) else ordered(pick, a, b)


def med3(a, b, c, target):
    if any(map(math.isnan, (a, b, c))):
        return min_or_max(min, min_or_max(min, a, b, target), c, target)
    largest = max(a, b, c)
    if largest == a:
        return ordered(max, b, c)
    if largest == b:
        return ordered(max, a, c)
    return ordered(max, a, b)


def min_max_models(low, high, choose):
    """`low` and `high` are the mnemonics' words, and `choose` has their rule for NaNs."""

    def of_three(first, second):
        return lambda a, b, c, target: choose(second, choose(first, a, b, target), c, target)

    return {
        rf"[sv]_(pk_)?{low}_f\d+": lambda a, b, target: choose(min, a, b, target),
        rf"[sv]_(pk_)?{high}_f\d+": lambda a, b, target: choose(max, a, b, target),
        rf"v_(pk_)?{low}3_f\d+": of_three(min, min),
        rf"v_(pk_)?{high}3_f\d+": of_three(max, max),
        rf"v_{low}{high}_f\d+": of_three(min, max),
        rf"v_{high}{low}_f\d+": of_three(max, min),
    }


def fract(a, w):
    largest_below_1 = float(np.nextafter(np.ones((), f"f{w // 8}"), np.zeros((), f"f{w // 8}")))
    return np.minimum(a - np.floor(a), largest_below_1)


def transcendental(function):
    """The model of an instruction that flushes f32 denormals, and keeps those of f16 and f64."""

    def model(a, w):
        if w == 32:
            return flushed(function(np.float64(flushed(a, w))), w)
        return function(np.float64(a))

    return model


def sine_or_cosine(function, a, target):
    """The angle is in turns."""
    if not math.isfinite(a):
        return math.nan
    if target == "gfx803" and abs(a) > 256:  # LLVM's feature trig-reduced-range keeps angles from getting here
        return None
    angle = math.remainder(a, 1)
    value = function(math.tau * angle)
    is_at_quarter = a != 0 and (4 * angle).is_integer()
    return float(round(value)) if is_at_quarter else value


def to_integer(a, low, high):
    """It truncates and saturates, and a NaN becomes 0."""
    return 0 if math.isnan(a) else int(clamp(a, low, high))


def floor_to_i32(a):
    return None if math.isnan(a) else to_integer(np.floor(a), -(2**31), 2**31 - 1)


def snorm16(a):
    return None if math.isnan(a) else round(clamp(a, -1, 1) * 32767)


def unorm16(a):
    return None if math.isnan(a) else round(clamp(a, 0, 1) * 65535)


def f16_toward_zero(a):
    nearest = f16(a)
    rounded_away = abs(from_bits(nearest, 16)) > abs(a)
    return from_bits(nearest - 1 if rounded_away else nearest, 16)


def sum_of_products(a, b):
    """`a` and `b` are the bits of two f16."""
    low, high = (from_bits(x, 16) * from_bits(y, 16) for x, y in zip(parts(a, 16, 2), parts(b, 16, 2), strict=True))
    return low + high


def dot2(a, b, c, target):
    halves = [from_bits(bits, 16) for bits in parts(a, 16, 2) + parts(b, 16, 2)]
    has_denormal = is_denormal(c, 32) or any(is_denormal(half, 16) for half in halves)
    if has_denormal and target not in _FLUSH_IN_DOT2:
        return None
    a_low, a_high, b_low, b_high = (flushed(half, 16) for half in halves)
    return flushed(a_low * b_low + a_high * b_high + flushed(c, 32), 32)


def float_class(a, width):
    """The bit of v_cmp_class's mask for a float."""
    if math.isnan(a):
        return 0 if isinstance(a, Signalling) else 1
    if math.isinf(a):
        negative, positive = 2, 9
    elif is_denormal(a, width):
        negative, positive = 4, 7
    elif a == 0:
        negative, positive = 5, 6
    else:
        negative, positive = 3, 8
    return negative if is_negative(a) else positive


def div_fixup(quotient, denominator, numerator, width):
    sign = -1.0 if is_negative(denominator) != is_negative(numerator) else 1.0
    if math.isnan(numerator) or math.isnan(denominator):
        return math.nan
    if numerator == denominator == 0 or abs(numerator) == abs(denominator) == math.inf:
        return math.nan
    if denominator == 0 or math.isinf(numerator):
        return sign * math.inf
    if math.isinf(denominator) or numerator == 0:
        return sign * 0
    if math.frexp(numerator)[1] - math.frexp(denominator)[1] < _UNDERFLOW_GAPS[width]:
        return sign * 0
    if math.isnan(quotient) and width != 16:  # the manuals' test for overflow can never hold as it is printed
        return None
    return math.copysign(quotient, sign)


class CubeCoordinates(NamedTuple):
    face: float
    s: float
    t: float
    major_axis: float


def cube(x, y, z):
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return CubeCoordinates(5, -x, -y, z) if z < 0 else CubeCoordinates(4, x, -y, z)
    if abs(y) >= abs(x):
        return CubeCoordinates(3, x, -z, y) if y < 0 else CubeCoordinates(2, x, z, y)
    return CubeCoordinates(1, z, -y, x) if x < 0 else CubeCoordinates(0, -z, -y, x)


FLOAT_MODELS = {
    r"[sv]_(pk_)?add_f\d+": lambda a, b: a + b,
    r"[sv]_sub_f\d+": lambda a, b: a - b,
    r"v_subrev_f\d+": lambda a, b: b - a,
    r"[sv]_(pk_)?mul_f\d+": lambda a, b: a * b,
    "v_fma_legacy_f32": lambda a, b, c, w: fma_legacy(a, b, c, w),
    "v_fmac_legacy_f32": lambda a, b, d, w: fma_legacy(a, b, d, w),
    "v_mac_legacy_f32": lambda a, b, d: mad(a, b, d, 32, mul_legacy),
    "v_mullit_f32": mullit,
    r"[sv]_(pk_)?fma(_legacy|[am]k)?_f\d+": lambda a, b, c, w: fma(a, b, c, w),
    r"[sv]_(pk_)?fmac_f\d+": lambda a, b, d, w: fma(a, b, d, w),
    "v_mul_legacy_f32": mul_legacy,
    "v_mad_legacy_f32": lambda a, b, c: mad(a, b, c, 32, mul_legacy),
    r"v_mad(_legacy|[am]k)?_f\d+": lambda a, b, c, w: mad(a, b, c, w),
    r"v_mac_f\d+": lambda a, b, d, w: mad(a, b, d, w),
    "v_dot2_f32_f16": dot2,
    "v_dot2_f16_f16": lambda a, b, c: sum_of_products(a, b) + c,
    "v_dot2c_f32_f16": lambda a, b, d, target: dot2(a, b, d, target),
    **min_max_models("min", "max", min_or_max),
    **min_max_models("minimum", "maximum", minimum_or_maximum),
    r"v_med3_f\d+": med3,
    r"v_cmpx?_class_f\d+": lambda a, b, w: (None, (b >> float_class(a, w)) & 1),
    r"v_div_fixup(_legacy)?_f\d+": lambda a, b, c, w: div_fixup(a, b, c, w),
    r"[sv]_ceil_f\d+": lambda a: np.ceil(a),
    r"[sv]_floor_f\d+": lambda a: np.floor(a),
    r"[sv]_trunc_f\d+": lambda a: np.trunc(a),
    r"[sv]_rndne_f\d+": lambda a: np.rint(a),
    r"v_fract_f\d+": fract,
    r"v_frexp_mant_f\d+": lambda a: math.frexp(a)[0],
    r"v_frexp_exp_\w+": lambda a: math.frexp(a)[1],
    r"v_ldexp_f\d+": lambda a, b: np.ldexp(a, b),
    r"v_(s_)?exp_\w+": transcendental(np.exp2),
    r"v_(s_)?log_\w+": transcendental(np.log2),
    r"v_(s_)?rcp_\w+": transcendental(np.reciprocal),
    r"v_(s_)?rsq_\w+": transcendental(lambda a: 1 / np.sqrt(a)),
    r"v_(s_)?sqrt_\w+": transcendental(np.sqrt),
    r"v_sin_\w+": lambda a, target: sine_or_cosine(math.sin, a, target),
    r"v_cos_\w+": lambda a, target: sine_or_cosine(math.cos, a, target),
    "v_cubeid_f32": lambda a, b, c: cube(a, b, c).face,
    "v_cubesc_f32": lambda a, b, c: cube(a, b, c).s,
    "v_cubetc_f32": lambda a, b, c: cube(a, b, c).t,
    "v_cubema_f32": lambda a, b, c: 2 * cube(a, b, c).major_axis,
    # Conversions
    "v_cvt_f32_ubyte0": lambda a: parts(a, 8, 4)[0],
    "v_cvt_f32_ubyte1": lambda a: parts(a, 8, 4)[1],
    "v_cvt_f32_ubyte2": lambda a: parts(a, 8, 4)[2],
    "v_cvt_f32_ubyte3": lambda a: parts(a, 8, 4)[3],
    "v_cvt_off_f32_i4": lambda a: a / 16,
    r"[sv]_cvt_f\d+_[iuf]\d+": lambda a: a,
    r"[sv]_cvt_i32_f\d+": lambda a: to_integer(a, -(2**31), 2**31 - 1),
    r"[sv]_cvt_u32_f\d+": lambda a: to_integer(a, 0, 2**32 - 1),
    "v_cvt_i16_f16": lambda a: to_integer(a, -(2**15), 2**15 - 1),
    "v_cvt_u16_f16": lambda a: to_integer(a, 0, 2**16 - 1),
    "v_cvt_flr_i32_f32": floor_to_i32,
    "v_cvt_rpi_i32_f32": lambda a: floor_to_i32(a + 0.5),
    "v_cvt_norm_i16_f16": snorm16,
    "v_cvt_norm_u16_f16": unorm16,
    r"v_cvt_pknorm_i16_f\d+": lambda a, b: [snorm16(a), snorm16(b)],
    r"v_cvt_pknorm_u16_f\d+": lambda a, b: [unorm16(a), unorm16(b)],
    "s_cvt_hi_f32_f16": lambda a: from_bits(a >> 16, 16),
    "v_cvt_pk_f16_f32": lambda a, b: [a, b],
    "v_cvt_pk_i16_f32": lambda a, b: [to_integer(value, -(2**15), 2**15 - 1) for value in (a, b)],
    "v_cvt_pk_u16_f32": lambda a, b: [to_integer(value, 0, 2**16 - 1) for value in (a, b)],
    "v_cvt_pkrtz_f16_f32|s_cvt_pk_rtz_f16_f32": lambda a, b: [f16_toward_zero(a), f16_toward_zero(b)],
    "v_pack_b32_f16": lambda a, b: [a, b],
}
