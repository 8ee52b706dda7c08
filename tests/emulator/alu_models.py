"""What the ALU instructions compute, restated in plain Python from the pseudocode in AMD's ISA manuals.

A model takes the sources as numbers of the mnemonic's last type, and gives a number of its first type. Where it also
writes SCC or a lane mask, it gives a pair. Its parameters may include w (the width), d (the old result), k (the old
SCC, or the lane's bit of the mask), lane and target.
"""

import math
import operator

import numpy as np


def signed(value, width):
    return (value + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def parts(value, width, count, *, sign=False):
    return [signed(value >> width * n, width) if sign else (value >> width * n) % (1 << width) for n in range(count)]


def joined(values, width):
    return sum(value % (1 << width) << width * n for n, value in enumerate(values))


def half(value):
    return int(np.float16(value).view(np.uint16))


def halves(bits):
    return [float(np.uint16(one).view(np.float16)) for one in parts(bits, 16, 2)]


def clamp(value, low, high):
    return min(max(value, low), high)


def nonzero(value, width):
    return value, value % (1 << width) != 0


def first_from_top(value, width):
    return width - value.bit_length() if value else -1


def lowest(value):
    return (value & -value).bit_length() - 1


def field(value, offset, width, sign):
    return 0 if not width else signed(value >> offset, width) if sign else (value >> offset) % (1 << width)


def sad(a, b, width=8, *, masked=False):
    pairs = zip(parts(a, width, 32 // width), parts(b, width, 32 // width), strict=True)
    return sum(abs(x - y) for x, y in pairs if y or not masked)


def dot(a, b, width, sign):
    return sum(map(operator.mul, parts(a, width, 32 // width, sign=sign), parts(b, width, 32 // width, sign=sign)))


def permute(a, b, selector):
    source = a << 32 | b
    special = {8 + n: -(source >> 16 * n + 15 & 1) for n in range(4)} | {12: 0}
    return joined([source >> 8 * one if one < 8 else special.get(one, 255) for one in parts(selector, 8, 4)], 8)


def cube(x, y, z):
    """The face, the two coordinates on it, and twice the major axis."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return (5, -x, -y, 2 * z) if z < 0 else (4, x, -y, 2 * z)
    if abs(y) >= abs(x):
        return (3, x, -z, 2 * y) if y < 0 else (2, x, z, 2 * y)
    return (1, z, -y, 2 * x) if x < 0 else (0, -z, -y, 2 * x)


_LOGIC = {
    "and": operator.and_, "or": operator.or_, "xor": operator.xor, "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b), "xnor": lambda a, b: ~(a ^ b), "andn2": lambda a, b: a & ~b, "orn2": lambda a, b: a | ~b,
}  # fmt: skip
LOGIC = _LOGIC | {"andn1": lambda a, b: ~a & b, "orn1": lambda a, b: ~a | b}
_TESTS = {name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ge", "ne")}
_TESTS |= {"lg": lambda a, b: a < b or a > b, "f": lambda a, b: False, "o": lambda a, b: not math.isnan(a + b)}
_OPPOSITES = {"t": "f", "tru": "f", "u": "o"} | {f"n{name}": name for name in ("lt", "eq", "le", "gt", "ge", "lg")}
_TESTS |= {name: lambda a, b, other=_TESTS[other]: not other(a, b) for name, other in _OPPOSITES.items()}

# The first pattern that matches the whole mnemonic gives its model.
MODELS = {
    **{rf"s_{name}_b\d+": lambda a, b, w, f=f: nonzero(f(a, b), w) for name, f in _LOGIC.items()},
    **{rf"v_{name}_b32": lambda a, b, f=f: f(a, b) for name, f in _LOGIC.items()},
    **{rf"(s_cmpk?|v_cmpx?)_{name}_[iuf]\d+": lambda a, b, f=f: (None, f(a, b)) for name, f in _TESTS.items()},
    **{f"s_lshl{n}_add_u32": lambda a, b, n=n: ((a << n) + b, (a << n) + b >= 1 << 32) for n in range(1, 5)},
    **{f"v_cvt_f32_ubyte{n}": lambda a, n=n: a >> 8 * n & 255 for n in range(4)},
    **{f"v_cube{name}_f32": lambda a, b, c, n=n: cube(a, b, c)[n] for n, name in enumerate(("id", "sc", "tc", "ma"))},
    r"[sv]_movk?_\w+": lambda a: a,
    r"s_cmovk?_\w+": lambda a, d, k: a if k else d,
    r"s_cselect_\w+": lambda a, b, k: a if k else b,
    r"s_not_\w+": lambda a, w: nonzero(~a, w),
    "s_abs_i32": lambda a: nonzero(abs(a), 32),
    "s_absdiff_i32": lambda a, b: nonzero(abs(signed(a - b, 32)), 32),
    "s_add_i32": lambda a, b: (a + b, signed(a + b, 32) != a + b),
    "s_sub_i32": lambda a, b: (a - b, signed(a - b, 32) != a - b),
    "s_addk_i32": lambda a, d: (a + d, signed(a + d, 32) != a + d),
    "s_mulk_i32": lambda a, d: a * d,
    r"[sv]_add(_co)?_u32": lambda a, b: (a + b, a + b >= 1 << 32),
    r"[sv]_sub(_co)?_u32": lambda a, b: (a - b, a < b),
    r"v_subrev(_co)?_u32": lambda a, b: (b - a, b < a),
    r"[sv]_addc(_co)?_u32": lambda a, b, k: (a + b + k, a + b + k >= 1 << 32),
    r"[sv]_subb(_co)?_u32": lambda a, b, k: (a - b - k, a < b + k),
    r"v_subbrev(_co)?_u32": lambda a, b, k: (b - a - k, b < a + k),
    r"s_min_\w+": lambda a, b: (min(a, b), a < b),
    r"s_max_\w+": lambda a, b, target: (max(a, b), a >= b if target == "gfx942" else a > b),
    r"s_lshl_\w+": lambda a, b, w: nonzero(a << b % w, w),
    r"s_[la]shr_\w+": lambda a, b, w: nonzero(a >> b % w, w),
    r"s_bcnt0_\w+": lambda a, w: nonzero(w - a.bit_count(), 32),
    r"s_bcnt1_\w+": lambda a: nonzero(a.bit_count(), 32),
    r"s_bfe_u\d+": lambda a, b, w: nonzero(field(a, b % w, b >> 16 & 127, False), w),
    r"s_bfe_i\d+": lambda a, b, w: nonzero(field(a, b % w, b >> 16 & 127, True), w),
    r"[sv]_bfm_\w+": lambda a, b, w: (1 << a % w) - 1 << b % w,
    r"s_bitcmp0_\w+": lambda a, b, w: (None, not a >> b % w & 1),
    r"s_bitcmp1_\w+": lambda a, b, w: (None, a >> b % w & 1),
    r"s_bitset0_\w+": lambda a, d, w: d & ~(1 << a % w),
    r"s_bitset1_\w+": lambda a, d, w: d | 1 << a % w,
    r"s_bitreplicate_\w+": lambda a: joined([3 * bit for bit in parts(a, 1, 32)], 2),
    r"s_brev_\w+|v_bfrev_b32": lambda a, w: joined(parts(a, 1, w)[::-1], 1),
    r"s_ff0_\w+": lambda a, w: lowest(~a % (1 << w)),
    r"s_ff1_\w+|v_ffbl_b32": lambda a: lowest(a),
    r"s_flbit_\w+|v_ffbh_\w+": lambda a, w: first_from_top(max(a, ~a), w),
    r"[sv]_mul_hi_[iu]32": lambda a, b: a * b >> 32,
    r"s_mul_i32|v_mul_(lo_\w+|f\d+|legacy_f32)|v_pk_mul_\w+": lambda a, b: a * b,
    "s_pack_ll_b32_b16": lambda a, b: joined([a, b], 16),
    "s_pack_lh_b32_b16": lambda a, b: joined([a, b >> 16], 16),
    "s_pack_hh_b32_b16": lambda a, b: joined([a >> 16, b >> 16], 16),
    r"s_quadmask_\w+": lambda a, w: nonzero(joined([one != 0 for one in parts(a, 4, w // 4)], 1), w),
    r"s_wqm_\w+": lambda a, w: nonzero(joined([15 * (one != 0) for one in parts(a, 4, w // 4)], 4), w),
    r"s_sext_\w+": lambda a: a,
    "v_not_b32": lambda a: ~a,
    "v_cndmask_b32": lambda a, b, k: b if k else a,
    r"v_(pk_)?add_[iuf]\d+": lambda a, b: a + b,
    r"v_(pk_)?sub_[iuf]\d+": lambda a, b: a - b,
    r"v_subrev_[uf]\d+": lambda a, b: b - a,
    r"v_(pk_)?min_\w+": lambda a, b: min(a, b),
    r"v_(pk_)?max_\w+": lambda a, b: max(a, b),
    r"v_min3_\w+": lambda a, b, c: min(a, b, c),
    r"v_max3_\w+": lambda a, b, c: max(a, b, c),
    r"v_med3_\w+": lambda a, b, c: sorted([a, b, c])[1],
    r"v_(pk_)?lshlrev_\w+": lambda a, b, w: b << a % w,
    r"v_(pk_)?[la]shrrev_\w+": lambda a, b, w: b >> a % w,
    "v_add3_u32": lambda a, b, c: a + b + c,
    "v_or3_b32": lambda a, b, c: a | b | c,
    "v_and_or_b32": lambda a, b, c: a & b | c,
    "v_xad_u32": lambda a, b, c: (a ^ b) + c,
    "v_add_lshl_u32": lambda a, b, c: a + b << c % 32,
    "v_lshl_add_u32": lambda a, b, c: (a << b % 32) + c,
    "v_lshl_or_b32": lambda a, b, c: a << b % 32 | c,
    "v_alignbit_b32": lambda a, b, c: (a << 32 | b) >> c % 32,
    "v_alignbyte_b32": lambda a, b, c: (a << 32 | b) >> 8 * (c % 4),
    "v_bcnt_u32_b32": lambda a, b: a.bit_count() + b,
    "v_mbcnt_lo_u32_b32": lambda a, b, lane: (a % (1 << lane)).bit_count() + b,
    "v_mbcnt_hi_u32_b32": lambda a, b, lane: ((a << 32) % (1 << lane)).bit_count() + b,
    "v_bfe_u32": lambda a, b, c: field(a, b % 32, c % 32, False),
    "v_bfe_i32": lambda a, b, c: field(a, b % 32, c % 32, True),
    "v_bfi_b32": lambda a, b, c: a & b | ~a & c,
    "v_perm_b32": lambda a, b, c: permute(a, b, c),
    r"v_mul_[iu]32_[iu]24": lambda a, b: a * b,
    r"v_mul_hi_[iu]32_[iu]24": lambda a, b: a * b >> 32,
    r"v_(pk_)?(mad|fma)(_legacy|[am]k)?_[iuf]\d+(_[iu]\d+)?": lambda a, b, c: a * b + c,
    r"v_(pk_)?f?mac_f\d+": lambda a, b, d: a * b + d,
    "v_lerp_u8": lambda a, b, c: joined(
        [x + y + z % 2 >> 1 for x, y, z in zip(*(parts(one, 8, 4) for one in (a, b, c)), strict=True)], 8
    ),
    "v_sad_u8": lambda a, b, c: sad(a, b) + c,
    "v_sad_hi_u8": lambda a, b, c: (sad(a, b) << 16) + c,
    "v_sad_u16": lambda a, b, c: sad(a, b, 16) + c,
    "v_sad_u32": lambda a, b, c: abs(a - b) + c,
    "v_msad_u8": lambda a, b, c: sad(a, b, masked=True) + c,
    "v_qsad_pk_u16_u8": lambda a, b, c: joined([sad(a >> 8 * n, b) + (c >> 16 * n) for n in range(4)], 16),
    "v_mqsad_pk_u16_u8": lambda a, b, c: joined(
        [sad(a >> 8 * n, b, masked=True) + (c >> 16 * n) for n in range(4)], 16
    ),
    "v_mqsad_u32_u8": lambda a, b, c: joined([sad(a >> 8 * n, b, masked=True) + (c >> 32 * n) for n in range(4)], 32),
    "v_sat_pk_u8_i16": lambda a: joined([clamp(one, 0, 255) for one in parts(a, 16, 2, sign=True)], 8),
    **{
        f"v_dot{32 // w}_{kind}32_{kind}{w}": lambda a, b, c, n=w, s=kind == "i": dot(a, b, n, s) + c
        for w in (4, 8, 16)
        for kind in "iu"
    },
    **{f"v_dot{32 // w}c_i32_i{w}": lambda a, b, d, n=w: dot(a, b, n, True) + d for w in (4, 8, 16)},
    "v_dot2_f32_f16": lambda a, b, c: sum(map(operator.mul, halves(a), halves(b))) + c,
    "v_dot2c_f32_f16": lambda a, b, d: sum(map(operator.mul, halves(a), halves(b))) + d,
    "v_pack_b32_f16|v_cvt_pkrtz_f16_f32": lambda a, b: joined([half(a), half(b)], 16),
    "v_cvt_pk_i16_i32": lambda a, b: joined([clamp(one, -32768, 32767) for one in (a, b)], 16),
    "v_cvt_pk_u16_u32": lambda a, b: joined([min(one, 65535) for one in (a, b)], 16),
    r"v_cvt_pknorm_i16_\w+": lambda a, b: joined([round(clamp(one, -1, 1) * 32767) for one in (a, b)], 16),
    r"v_cvt_pknorm_u16_\w+": lambda a, b: joined([round(clamp(one, 0, 1) * 65535) for one in (a, b)], 16),
    "v_cvt_norm_i16_f16": lambda a: round(clamp(a, -1, 1) * 32767),
    "v_cvt_norm_u16_f16": lambda a: round(clamp(a, 0, 1) * 65535),
    "v_cvt_off_f32_i4": lambda a: a / 16,
    "v_cvt_flr_i32_f32": lambda a: math.floor(a),
    "v_cvt_rpi_i32_f32": lambda a: math.floor(a + 0.5),
    r"v_cvt_f\d+_[iuf]\d+": lambda a: a,
    r"v_cvt_i\d+_f\d+": lambda a: int(a),
    r"v_cvt_u\d+_f\d+": lambda a: max(int(a), 0),
    r"v_ceil_\w+": lambda a: math.ceil(a),
    r"v_floor_\w+": lambda a: math.floor(a),
    r"v_trunc_\w+": lambda a: int(a),
    r"v_rndne_\w+": lambda a: round(a),
    r"v_fract_\w+": lambda a: a % 1,
    r"v_frexp_mant_\w+": lambda a: math.frexp(a)[0],
    r"v_frexp_exp_\w+": lambda a: math.frexp(a)[1],
    r"v_ldexp_\w+": lambda a, b: a * 2.0**b,
    r"v_exp_\w+": lambda a: 2**a,
    r"v_log_\w+": lambda a: np.log2(a),
    r"v_rcp_\w+": lambda a: 1 / np.float64(a),
    r"v_rsq_\w+": lambda a: 1 / np.sqrt(a),
    r"v_sqrt_\w+": lambda a: np.sqrt(a),
    r"v_sin_\w+": lambda a: math.sin(2 * math.pi * a),
    r"v_cos_\w+": lambda a: math.cos(2 * math.pi * a),
}
