"""Logic, shifts, bit fields and bit counts of the vector ALU."""

from gcnasm.emulator.ir import U32, U64, Int
from gcnasm.emulator.ir.ops import LaneContext
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.bits import position
from gcnasm.emulator.semantics.registry import Number, vector

_LONGEST_SHIFT_ADD_64 = 4
_PRNG_FEEDBACK = 197


@vector("v_and_b{16,32}")
def bitwise_and(a: Int, b: Int) -> Int:
    return a & b


@vector("v_or_b{16,32}")
def bitwise_or(a: Int, b: Int) -> Int:
    return a | b


@vector("v_xor_b{16,32}")
def bitwise_xor(a: Int, b: Int) -> Int:
    return a ^ b


@vector("v_xnor_b32")
def bitwise_xnor(a: U32, b: U32) -> U32:
    return ~(a ^ b)


@vector("v_not_b{16,32}")
def bitwise_not(a: Int) -> Int:
    return ~a


@vector("v_xor3_b32")
def xor_3(a: U32, b: U32, c: U32) -> U32:
    return a ^ b ^ c


@vector("v_bitop3_b{16,32}")
def by_truth_table(a: Int, b: Int, c: Int, table: Number) -> Int:
    """Each bit of the result is that bit of `table` whose number is made of the sources' bits, with `a` highest."""
    result = a.like(0)
    for row in range(8):
        matches = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        result |= table.bit(row).select(matches, 0)
    return result


@vector("v_prng_b32")
def next_random(a: U32) -> U32:
    """One step of a shift register with feedback. See V_PRNG_B32 in the CDNA4 manual."""
    return (a << 1) ^ a.bit(31).select(a.like(_PRNG_FEEDBACK), 0)


@vector("v_lshlrev_b{16,32,64}")
def shift_left(count: U32, a: Int) -> Int:
    return a << position(count, a)


@vector("v_lshrrev_b{16,32,64} v_ashrrev_i{16,32,64}")
def shift_right(count: U32, a: Int) -> Int:
    return a >> position(count, a)


@vector("v_lshl_add_u32")
def shift_add(a: U32, count: U32, c: U32) -> U32:
    return (a << position(count, a)) + c


@vector("v_lshl_add_u64")
def shift_add_64(a: U64, count: U32, c: U64) -> U64:
    """`(a << count) + c`, where a count above 4 is taken as 0. See V_LSHL_ADD_U64 in CDNA3 manual 12.11."""
    shift = count & 7
    shift = (shift <= _LONGEST_SHIFT_ADD_64).select(shift, 0)
    return (a << shift.to(U64)) + c


@vector("v_add_lshl_u32")
def add_shift(a: U32, b: U32, count: U32) -> U32:
    return (a + b) << position(count, a)


@vector("v_lshl_or_b32")
def shift_or(a: U32, count: U32, c: U32) -> U32:
    return (a << position(count, a)) | c


@vector("v_and_or_b32")
def and_or(a: U32, b: U32, c: U32) -> U32:
    return (a & b) | c


@vector("v_or3_b32")
def or_3(a: U32, b: U32, c: U32) -> U32:
    return a | b | c


@vector("v_xad_u32")
def xor_add(a: U32, b: U32, c: U32) -> U32:
    return (a ^ b) + c


@vector("v_bfe_{u32,i32}")
def extract(a: Int, offset: Int, size: Int) -> Int:
    return bits.extract(a, offset & 31, size & 31)


@vector("v_bfi_b32")
def insert(mask: U32, a: U32, b: U32) -> U32:
    return (mask & a) | (~mask & b)


vector("v_bfm_b32")(bits.field_mask)
vector("v_bfrev_b32")(bits.reverse)
vector("v_ffbl_b32")(bits.lowest_one)
vector("v_ffbh_u32")(bits.highest_one)
vector("v_ffbh_i32")(bits.highest_change)


@vector("v_alignbit_b32")
def align_bits(high: U32, low: U32, count: U32) -> U32:
    """A dword of the 64 bits `high:low`, from bit `count` modulo 32."""
    return high.call("fshr", low, count)


@vector("v_alignbyte_b32")
def align_bytes(high: U32, low: U32, count: U32) -> U32:
    """The same, from byte `count` modulo 4."""
    return high.call("fshr", low, count << 3)


@vector("v_bcnt_u32_b32")
def count_ones(a: U32, b: U32) -> U32:
    return a.count_ones() + b


def _below_own_bit(mask: U32, lane: U32) -> U32:
    """Of the dword of a lane mask that has a lane's own bit, the bits below that."""
    return mask & ((1 << (lane & 31)) - 1)


@vector("v_mbcnt_lo_u32_b32")
def count_lower_lanes(context: LaneContext, mask: U32, b: U32) -> U32:
    """`b`, plus how many lanes before this one are set in the low dword of a lane mask."""
    lane = context.lane_ids()
    return (lane < 32).select(_below_own_bit(mask, lane), mask).count_ones() + b


@vector("v_mbcnt_hi_u32_b32")
def count_upper_lanes(context: LaneContext, mask: U32, b: U32) -> U32:
    """The same for the high dword."""
    lane = context.lane_ids()
    return (lane >= 32).select(_below_own_bit(mask, lane), 0).count_ones() + b
