"""What the ALU instructions compute, restated in plain Python from the pseudocode in AMD's ISA manuals.

A model takes the sources a, b and c as numbers of the mnemonic's last type. It gives a number of the mnemonic's first
type, or a list of them if several share the register. Where it also writes SCC or a lane mask, it gives a pair of that
and the flag. Its parameters may include w (the sources' width), d (the old result), k (the old SCC, or the lane's bit of
the mask), lane and target. float_models.py has the models of float instructions.
"""

import math
import operator
import re
from functools import cache

from tests.emulator.float_models import FLOAT_MODELS
from tests.emulator.register_values import clamp, joined, parts, signed, unsigned

_SET_SCC_ON_A_TIE = ("gfx942", "gfx950", "gfx1151", "gfx1201")  # see S_MAX_I32 in each manual


def nonzero(value, width):
    """A result, with an SCC that says whether it is not zero."""
    return value, unsigned(value, width) != 0


def carried(total):
    return total, total >= 2**32


def borrowed(difference):
    return difference, difference < 0


def overflowed(total):
    return total, signed(total, 32) != total


def first_from_top(value, width):
    return width - value.bit_length() if value else -1


def lowest_set(value):
    return (value & -value).bit_length() - 1


def field(value, offset, width, read):
    """`read` is `signed` or `unsigned`."""
    return read(value >> offset, width) if width else 0


def sad(a, b, width=8, *, masked=False):
    pairs = zip(parts(a, width, 32 // width), parts(b, width, 32 // width), strict=True)
    return sum(abs(x - y) for x, y in pairs if y or not masked)


def quad_sad(a, b, totals, width, *, masked):
    """Four SADs, of windows of `a` a byte apart. `totals` and the result have four fields of this width."""
    sums = [sad(a >> (8 * index), b, masked=masked) + total for index, total in enumerate(parts(totals, width, 4))]
    return joined(sums, width)


def lerp(a, b, c):
    triples = zip(parts(a, 8, 4), parts(b, 8, 4), parts(c, 8, 4), strict=True)
    return joined([(x + y + z % 2) // 2 for x, y, z in triples], 8)


def dot(a, b, width, *, is_signed):
    count = 32 // width
    return sum(map(operator.mul, *(parts(value, width, count, is_signed=is_signed) for value in (a, b))))


def permute(a, b, c):
    source = (a << 32) | b
    signs = [0xFF if half < 0 else 0 for half in parts(source, 16, 4, is_signed=True)]
    choices = [*parts(source, 8, 8), *signs, 0]
    return joined([choices[selector] if selector < len(choices) else 0xFF for selector in parts(c, 8, 4)], 8)


def quads(a, width):
    """For each four bits, whether any is set."""
    return [quad != 0 for quad in parts(a, 4, width // 4)]


LOGIC = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn1": lambda a, b: ~a & b,
    "orn1": lambda a, b: ~a | b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
}
_COMPARISONS = {
    "f": lambda a, b: False,
    "lt": operator.lt,
    "eq": operator.eq,
    "le": operator.le,
    "gt": operator.gt,
    "lg": lambda a, b: a < b or a > b,
    "ge": operator.ge,
    "o": lambda a, b: not math.isnan(a) and not math.isnan(b),
}
_OPPOSITES = {"t|tru": "f", "u": "o", "nlt": "lt", "ne|neq": "eq", "nle": "le", "ngt": "gt", "nlg": "lg", "nge": "ge"}


def _logic_models(name, combine):
    return {
        rf"s_{name}_b\d+": lambda a, b, w: nonzero(combine(a, b), w),
        f"v_{name}_b(16|32)": lambda a, b: combine(a, b),
    }


def _comparison_model(names, test, *, negated):
    return {rf"(s_cmpk?|v_cmpx?)_({names})_[iuf]\d+": lambda a, b: (None, test(a, b) != negated)}


def _dot_models(width):
    name = f"v_dot{32 // width}"
    return {
        f"{name}_u32_u{width}": lambda a, b, c: dot(a, b, width, is_signed=False) + c,
        f"{name}_i32_i{width}": lambda a, b, c: dot(a, b, width, is_signed=True) + c,
        f"{name}c_i32_i{width}": lambda a, b, d: dot(a, b, width, is_signed=True) + d,
    }


# The first pattern that matches the whole mnemonic gives its model.
MODELS = {
    **FLOAT_MODELS,
    # Moves
    r"[sv]_movk?_\w+|s_sext_\w+|v_cvt_[iu]32_[iu]16": lambda a: a,
    r"s_cmovk?_\w+": lambda a, d, k: a if k else d,
    r"s_cselect_\w+": lambda a, b, k: a if k else b,
    r"v_cndmask_b\d+": lambda a, b, k: b if k else a,
    # Sums
    "s_add_i32": lambda a, b: overflowed(a + b),
    "s_sub_i32": lambda a, b: overflowed(a - b),
    "s_addk_i32": lambda a, d: overflowed(a + d),
    r"[sv]_add(_co)?_u32": lambda a, b: carried(a + b),
    r"[sv]_sub(_co)?_u32": lambda a, b: borrowed(a - b),
    r"v_subrev(_co)?_u32": lambda a, b: borrowed(b - a),
    r"[sv]_addc(_co)?_u32": lambda a, b, k: carried(a + b + k),
    r"[sv]_subb(_co)?_u32": lambda a, b, k: borrowed(a - b - k),
    r"v_subbrev(_co)?_u32": lambda a, b, k: borrowed(b - a - k),
    r"v_(pk_)?add_[iu]\d+": lambda a, b: a + b,
    r"v_(pk_)?sub_[iu]\d+": lambda a, b: a - b,
    "s_add_nc_u64": lambda a, b: a + b,
    "s_sub_nc_u64": lambda a, b: a - b,
    "v_subrev_u16": lambda a, b: b - a,
    "s_lshl1_add_u32": lambda a, b: carried((a << 1) + b),
    "s_lshl2_add_u32": lambda a, b: carried((a << 2) + b),
    "s_lshl3_add_u32": lambda a, b: carried((a << 3) + b),
    "s_lshl4_add_u32": lambda a, b: carried((a << 4) + b),
    "v_add3_u32": lambda a, b, c: a + b + c,
    "v_xad_u32": lambda a, b, c: (a ^ b) + c,
    "v_add_lshl_u32": lambda a, b, c: (a + b) << (c % 32),
    "v_lshl_add_u32": lambda a, b, c: (a << (b % 32)) + c,
    "s_abs_i32": lambda a: nonzero(abs(a), 32),
    "s_absdiff_i32": lambda a, b: nonzero(abs(signed(a - b, 32)), 32),
    # Products
    "s_mulk_i32": lambda a, d: a * d,
    r"s_mul_(i32|u64)|v_(pk_)?mul_lo_\w+|v_mul_[iu]32_[iu]24": lambda a, b: a * b,
    r"[sv]_mul_hi_[iu]32(_[iu]24)?": lambda a, b: (a * b) >> 32,
    "v_mad_[iu]64_[iu]32": lambda a, b, c: (a * b + c, ((a * b + c) >> 64) & 1),
    r"v_(pk_)?mad(_legacy)?_[iu]\d+(_[iu]\d+)?": lambda a, b, c: a * b + c,
    # Minimum and maximum
    r"s_min_[iu]32": lambda a, b: (min(a, b), a < b),
    r"s_max_[iu]32": lambda a, b, target: (max(a, b), a >= b if target in _SET_SCC_ON_A_TIE else a > b),
    r"v_(pk_)?min_[iu]\d+": lambda a, b: min(a, b),
    r"v_(pk_)?max_[iu]\d+": lambda a, b: max(a, b),
    r"v_min3_[iu]\d+": lambda a, b, c: min(a, b, c),
    r"v_max3_[iu]\d+": lambda a, b, c: max(a, b, c),
    "v_minmax_[iu]32": lambda a, b, c: max(min(a, b), c),
    "v_maxmin_[iu]32": lambda a, b, c: min(max(a, b), c),
    r"v_med3_[iu]\d+": lambda a, b, c: sorted([a, b, c])[1],
    # Logic and shifts
    r"s_not_\w+": lambda a, w: nonzero(~a, w),
    r"v_not_b\d+": lambda a: ~a,
    "v_xor3_b32": lambda a, b, c: a ^ b ^ c,
    "v_prng_b32": lambda a: (a << 1) ^ (197 if a >> 31 else 0),
    "v_or3_b32": lambda a, b, c: a | b | c,
    "v_and_or_b32": lambda a, b, c: (a & b) | c,
    "v_lshl_or_b32": lambda a, b, c: (a << (b % 32)) | c,
    r"s_lshl_\w+": lambda a, b, w: nonzero(a << (b % w), w),
    r"s_[la]shr_\w+": lambda a, b, w: nonzero(a >> (b % w), w),
    r"v_(pk_)?lshlrev_\w+": lambda a, b, w: b << (a % w),
    r"v_(pk_)?[la]shrrev_\w+": lambda a, b, w: b >> (a % w),
    "v_alignbit_b32": lambda a, b, c: joined([b, a], 32) >> (c % 32),
    "v_alignbyte_b32": lambda a, b, c: joined([b, a], 32) >> (8 * (c % 4)),
    # Bits and fields
    r"s_bfe_u\d+": lambda a, b, w: nonzero(field(a, b % w, (b >> 16) & 127, unsigned), w),
    r"s_bfe_i\d+": lambda a, b, w: nonzero(field(a, b % w, (b >> 16) & 127, signed), w),
    "v_bfe_u32": lambda a, b, c: field(a, b % 32, c % 32, unsigned),
    "v_bfe_i32": lambda a, b, c: field(a, b % 32, c % 32, signed),
    "v_bfi_b32": lambda a, b, c: (a & b) | (~a & c),
    r"[sv]_bfm_\w+": lambda a, b, w: ((1 << (a % w)) - 1) << (b % w),
    r"s_bitcmp0_\w+": lambda a, b, w: (None, (~a >> (b % w)) & 1),
    r"s_bitcmp1_\w+": lambda a, b, w: (None, (a >> (b % w)) & 1),
    r"s_bitset0_\w+": lambda a, d, w: d & ~(1 << (a % w)),
    r"s_bitset1_\w+": lambda a, d, w: d | (1 << (a % w)),
    r"s_bitreplicate_\w+": lambda a: joined([0b11 if bit else 0 for bit in parts(a, 1, 32)], 2),
    r"s_brev_\w+|v_bfrev_b32": lambda a, w: joined(reversed(parts(a, 1, w)), 1),
    r"s_quadmask_\w+": lambda a, w: nonzero(joined(quads(a, w), 1), w),
    r"s_wqm_\w+": lambda a, w: nonzero(joined([0b1111 if is_set else 0 for is_set in quads(a, w)], 4), w),
    # Counting bits
    r"s_bcnt0_\w+": lambda a, w: nonzero(w - a.bit_count(), 32),
    r"s_bcnt1_\w+": lambda a: nonzero(a.bit_count(), 32),
    "v_bcnt_u32_b32": lambda a, b: a.bit_count() + b,
    "v_mbcnt_lo_u32_b32": lambda a, b, lane: unsigned(a, lane).bit_count() + b,
    "v_mbcnt_hi_u32_b32": lambda a, b, lane: unsigned(a << 32, lane).bit_count() + b,
    r"s_ff0_\w+": lambda a, w: lowest_set(unsigned(~a, w)),
    r"s_ff1_\w+|v_ffbl_b32": lambda a: lowest_set(a),
    r"s_flbit_\w+|v_ffbh_\w+": lambda a, w: first_from_top(max(a, ~a), w),
    # Bytes and halves
    "s_pack_ll_b32_b16": lambda a, b: joined([a, b], 16),
    "s_pack_lh_b32_b16": lambda a, b: joined([a, b >> 16], 16),
    "s_pack_hl_b32_b16": lambda a, b: joined([a >> 16, b], 16),
    "s_pack_hh_b32_b16": lambda a, b: joined([a >> 16, b >> 16], 16),
    "v_cvt_pk_i16_i32": lambda a, b: [clamp(a, -32768, 32767), clamp(b, -32768, 32767)],
    "v_cvt_pk_u16_u32": lambda a, b: [min(a, 65535), min(b, 65535)],
    "v_ashr_pk_i8_i32": lambda a, b, c: [clamp(value >> (c % 32), -128, 127) for value in (a, b)],
    "v_ashr_pk_u8_i32": lambda a, b, c: [clamp(value >> (c % 32), 0, 255) for value in (a, b)],
    "v_sat_pk_u8_i16": lambda a: [clamp(half, 0, 255) for half in parts(a, 16, 2, is_signed=True)],
    "v_perm_b32": permute,
    "v_lerp_u8": lerp,
    "v_sad_u8": lambda a, b, c: sad(a, b) + c,
    "v_sad_hi_u8": lambda a, b, c: (sad(a, b) << 16) + c,
    "v_sad_u16": lambda a, b, c: sad(a, b, 16) + c,
    "v_sad_u32": lambda a, b, c: abs(a - b) + c,
    "v_msad_u8": lambda a, b, c: sad(a, b, masked=True) + c,
    "v_qsad_pk_u16_u8": lambda a, b, c: quad_sad(a, b, c, 16, masked=False),
    "v_mqsad_pk_u16_u8": lambda a, b, c: quad_sad(a, b, c, 16, masked=True),
    "v_mqsad_u32_u8": lambda a, b, c: quad_sad(a, b, c, 32, masked=True),
}
for _name, _combine in LOGIC.items():
    MODELS |= _logic_models(_name, _combine)
for _name, _test in _COMPARISONS.items():
    MODELS |= _comparison_model(_name, _test, negated=False)
for _names, _opposite in _OPPOSITES.items():
    MODELS |= _comparison_model(_names, _COMPARISONS[_opposite], negated=True)
for _width in (4, 8, 16):
    MODELS |= _dot_models(_width)


@cache
def model_of(mnemonic):
    """None if it has none."""
    return next((model for pattern, model in MODELS.items() if re.fullmatch(pattern, mnemonic)), None)
