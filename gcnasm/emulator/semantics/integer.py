"""Integer and bit operations of the vector ALU."""

from collections.abc import Callable

from gcnasm.emulator.ir import I16, I32, I64, U16, U32, U64, Bool, Int
from gcnasm.emulator.ir.ops import LaneContext
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.bits import position, widen
from gcnasm.emulator.semantics.registry import vector


@vector("v_mov_b{32,64} v_accvgpr_{read,write,mov}_b32")
def move(a: Int) -> Int:
    return a


@vector("v_swap_b32")
def swap(a: U32, b: U32) -> tuple[U32, U32]:
    return b, a


@vector("v_cndmask_b32")
def choose(a: U32, b: U32, mask: Bool) -> U32:
    return mask.select(b, a)


@vector("v_add_{u,i}{16,32}")
def add(a: Int, b: Int) -> Int:
    return a + b


@vector("v_sub_{u,i}{16,32}")
def subtract(a: Int, b: Int) -> Int:
    return a - b


@vector("v_add_{u,i}{16,32}:clamp")
def add_saturating(a: Int, b: Int) -> Int:
    return a.call("sadd.sat" if a.kind == "i" else "uadd.sat", b)


@vector("v_sub_{u,i}{16,32}:clamp")
def subtract_saturating(a: Int, b: Int) -> Int:
    return a.call("ssub.sat" if a.kind == "i" else "usub.sat", b)


@vector("v_add_co_u32")
def add_to_carry(a: U32, b: U32) -> tuple[U32, Bool]:
    return a + b, a + b < a


@vector("v_sub_co_u32")
def subtract_to_borrow(a: U32, b: U32) -> tuple[U32, Bool]:
    return a - b, a < b


vector("v_addc_co_u32")(bits.add_with_carry)
vector("v_subb_co_u32")(bits.subtract_with_borrow)


@vector("v_add_co_u32:clamp")
def add_to_carry_saturating(a: U32, b: U32) -> tuple[U32, Bool]:
    return a.call("uadd.sat", b), a + b < a


@vector("v_sub_co_u32:clamp")
def subtract_to_borrow_saturating(a: U32, b: U32) -> tuple[U32, Bool]:
    return a.call("usub.sat", b), a < b


@vector("v_addc_co_u32:clamp")
def add_with_carry_saturating(a: U32, b: U32, carry: Bool) -> tuple[U32, Bool]:
    total, carried = bits.add_with_carry(a, b, carry)
    return (~carried).select(total, -1), carried


@vector("v_subb_co_u32:clamp")
def subtract_with_borrow_saturating(a: U32, b: U32, borrow: Bool) -> tuple[U32, Bool]:
    total, borrowed = bits.subtract_with_borrow(a, b, borrow)
    return (~borrowed).select(total, 0), borrowed


@vector("v_mul_lo_u{16,32}")
def multiply(a: Int, b: Int) -> Int:
    return a * b


@vector("v_mul_lo_u16:clamp")
def multiply_saturating(a: U16, b: U16) -> U16:
    return (a.to(U32) * b.to(U32)).saturate(U16)


vector("v_mul_hi_{u32,i32}")(bits.multiply_high)


@vector("v_mul_{u32_u24,i32_i24}")
def multiply_24(a: Int, b: Int) -> Int:
    return a.low(24) * b.low(24)


@vector("v_mul_{u32_u24,i32_i24}:clamp")
def multiply_24_saturating(a: Int, b: Int) -> Int:
    return (widen(a.low(24)) * widen(b.low(24))).saturate(type(a))


@vector("v_mul_hi_{u32_u24,i32_i24}")
def multiply_high_24(a: Int, b: Int) -> Int:
    return bits.multiply_high(a.low(24), b.low(24))


@vector("v_mad_{u32_u24,i32_i24}")
def multiply_add_24(a: Int, b: Int, c: Int) -> Int:
    return a.low(24) * b.low(24) + c


@vector("v_mad_{u32_u24,i32_i24}:clamp")
def multiply_add_24_saturating(a: Int, b: Int, c: Int) -> Int:
    return multiply_add_saturating(a.low(24), b.low(24), c)


@vector("v_mad{,_legacy}_{u16,i16}")
def multiply_add(a: Int, b: Int, c: Int) -> Int:
    return a * b + c


@vector("v_mad{,_legacy}_{u16,i16}:clamp")
def multiply_add_saturating(a: Int, b: Int, c: Int) -> Int:
    return (widen(a) * widen(b) + widen(c)).saturate(type(c))


@vector("v_mad_{u32_u16,i32_i16}")
def multiply_add_16(a: Int, b: Int, c: U32) -> U32:
    return a.to(U32) * b.to(U32) + c


@vector("v_mad_{u32_u16,i32_i16}:clamp")
def multiply_add_16_saturating(a: Int, b: Int, c: U32) -> U32:
    return multiply_add_saturating(a, b, c.view(I32) if a.kind == "i" else c).view(U32)


@vector("v_mad_u64_u32")
def multiply_add_64(a: U32, b: U32, c: U64) -> tuple[U64, Bool]:
    total = a.to(U64) * b.to(U64) + c
    return total, total < c


@vector("v_mad_i64_i32")
def multiply_add_signed_64(a: I32, b: I32, c: I64) -> tuple[I64, Bool]:
    """The carry is the 65th bit of the signed sum."""
    product = a.to(I64) * b.to(I64)
    return product + c, product.call("sadd.sat", c) < 0


@vector("v_mad_u64_u32:clamp")
def multiply_add_64_saturating(a: U32, b: U32, c: U64) -> tuple[U64, Bool]:
    return (a.to(U64) * b.to(U64)).call("uadd.sat", c), multiply_add_64(a, b, c)[1]


@vector("v_mad_i64_i32:clamp")
def multiply_add_signed_64_saturating(a: I32, b: I32, c: I64) -> tuple[I64, Bool]:
    total = (a.to(I64) * b.to(I64)).call("sadd.sat", c)
    return total, total < 0


@vector("v_min_{i,u}{16,32}")
def minimum(a: Int, b: Int) -> Int:
    return a.min(b)


@vector("v_max_{i,u}{16,32}")
def maximum(a: Int, b: Int) -> Int:
    return a.max(b)


@vector("v_min3_{i,u}{16,32}")
def minimum_of_3(a: Int, b: Int, c: Int) -> Int:
    return a.min(b).min(c)


@vector("v_max3_{i,u}{16,32}")
def maximum_of_3(a: Int, b: Int, c: Int) -> Int:
    return a.max(b).max(c)


@vector("v_med3_{i,u}{16,32}")
def median(a: Int, b: Int, c: Int) -> Int:
    return a.min(b).max(a.max(b).min(c))


@vector("v_and_b32")
def bitwise_and(a: U32, b: U32) -> U32:
    return a & b


@vector("v_or_b32")
def bitwise_or(a: U32, b: U32) -> U32:
    return a | b


@vector("v_xor_b32")
def bitwise_xor(a: U32, b: U32) -> U32:
    return a ^ b


@vector("v_xnor_b32")
def bitwise_xnor(a: U32, b: U32) -> U32:
    return ~(a ^ b)


@vector("v_not_b32")
def bitwise_not(a: U32) -> U32:
    return ~a


@vector("v_lshlrev_b{16,32,64}")
def shift_left(count: U32, a: Int) -> Int:
    return a << position(count, a)


@vector("v_lshrrev_b{16,32,64} v_ashrrev_i{16,32,64}")
def shift_right(count: U32, a: Int) -> Int:
    return a >> position(count, a)


@vector("v_add3_u32")
def add_3(a: U32, b: U32, c: U32) -> U32:
    return a + b + c


@vector("v_lshl_add_u32")
def shift_add(a: U32, count: U32, c: U32) -> U32:
    return (a << position(count, a)) + c


@vector("v_lshl_add_u64")
def shift_add_64(a: U64, count: U32, c: U64) -> U64:
    """A count above 4 is taken as 0. See V_LSHL_ADD_U64 in CDNA3 manual 12.11."""
    shift = count & 7
    return (a << (shift <= 4).select(shift, 0).to(U64)) + c


@vector("v_add_lshl_u32")
def add_shift(a: U32, b: U32, count: U32) -> U32:
    return a + b << position(count, a)


@vector("v_lshl_or_b32")
def shift_or(a: U32, count: U32, c: U32) -> U32:
    return a << position(count, a) | c


@vector("v_and_or_b32")
def and_or(a: U32, b: U32, c: U32) -> U32:
    return a & b | c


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
    return mask & a | ~mask & b


vector("v_bfm_b32")(bits.field_mask)
vector("v_bfrev_b32")(bits.reverse)
vector("v_ffbl_b32")(bits.lowest_one)
vector("v_ffbh_u32")(bits.highest_one)
vector("v_ffbh_i32")(bits.highest_change)


@vector("v_alignbit_b32")
def align_bits(high: U32, low: U32, count: U32) -> U32:
    return high.call("fshr", low, count)


@vector("v_alignbyte_b32")
def align_bytes(high: U32, low: U32, count: U32) -> U32:
    return high.call("fshr", low, count << 3)


@vector("v_bcnt_u32_b32")
def count_ones(a: U32, b: U32) -> U32:
    return a.count_ones() + b


@vector("v_mbcnt_lo_u32_b32")
def count_lower_lanes(context: LaneContext, mask: U32, b: U32) -> U32:
    lane = context.lane_ids()
    return (lane < 32).select(mask & (1 << (lane & 31)) - 1, mask).count_ones() + b


@vector("v_mbcnt_hi_u32_b32")
def count_upper_lanes(context: LaneContext, mask: U32, b: U32) -> U32:
    lane = context.lane_ids()
    return (lane >= 32).select(mask & (1 << (lane & 31)) - 1, 0).count_ones() + b


def _bytes(a: U32) -> list[U32]:
    return [a.field(8 * index, 8) for index in range(4)]


def _from_bytes(parts: list[U32]) -> U32:
    return parts[0] | parts[1] << 8 | parts[2] << 16 | parts[3] << 24


@vector("v_perm_b32")
def permute_bytes(high: U32, low: U32, selectors: U32) -> U32:
    """Selectors 0 to 7 are bytes, 8 to 11 the signs of the four halves, 12 zeros, and the rest ones."""

    def pick(which: U32) -> U32:
        byte = (which < 4).select(low, high).field((which & 3) * 8, 8)
        sign = (which < 10).select(low, high).field((which & 1) * 16 + 15, 1) * 255
        return (which < 8).select(byte, (which < 12).select(sign, (which == 12).select(byte.like(0), 255)))

    return _from_bytes([pick(which) for which in _bytes(selectors)])


@vector("v_lerp_u8")
def average_bytes(a: U32, b: U32, up: U32) -> U32:
    return _from_bytes([x + y + (z & 1) >> 1 for x, y, z in zip(_bytes(a), _bytes(b), _bytes(up), strict=True)])


def _distance(a: U32, b: U32) -> U32:
    return a.max(b) - a.min(b)


def _byte_distances(a: U32, reference: U32, *, masked: bool = False) -> U32:
    """Masked, a zero in the reference is left out."""
    parts = [(_distance(x, y), y) for x, y in zip(_bytes(a), _bytes(reference), strict=True)]
    return sum(((y != 0).select(part, 0) if masked else part for part, y in parts), a.like(0))


def _define_distance(name: str, measure: Callable[[U32, U32], U32]) -> None:
    @vector(name)
    def accumulate(a: U32, b: U32, total: U32) -> U32:
        return measure(a, b) + total

    @vector(f"{name}:clamp")
    def accumulate_saturating(a: U32, b: U32, total: U32) -> U32:
        return measure(a, b).call("uadd.sat", total)


_define_distance("v_sad_u8", _byte_distances)
_define_distance("v_sad_hi_u8", lambda a, b: _byte_distances(a, b) << 16)
_define_distance("v_msad_u8", lambda a, b: _byte_distances(a, b, masked=True))
_define_distance("v_sad_u16", lambda a, b: _distance(a.low(16), b.low(16)) + _distance(a >> 16, b >> 16))
_define_distance("v_sad_u32", _distance)


def _sliding_distances(a: U64, reference: U32, *, masked: bool) -> list[U32]:
    """The distance from the reference of each of the first four windows of four bytes."""
    return [_byte_distances((a >> 8 * n).to(U32), reference, masked=masked) for n in range(4)]


def _define_packed_sliding_distances(name: str, *, masked: bool) -> None:
    def sums(a: U64, reference: U32, totals: U64) -> list[Int]:
        distances = _sliding_distances(a, reference, masked=masked)
        return [distance.to(U64) + totals.field(16 * n, 16) for n, distance in enumerate(distances)]

    def packed(words: list[Int]) -> U64:
        return (words[0] | (words[1] << 16) | (words[2] << 32) | (words[3] << 48)).view(U64)

    @vector(name)
    def slide(a: U64, reference: U32, totals: U64) -> U64:
        return packed([total.low(16) for total in sums(a, reference, totals)])

    @vector(f"{name}:clamp")
    def slide_saturating(a: U64, reference: U32, totals: U64) -> U64:
        return packed([total.min(0xFFFF) for total in sums(a, reference, totals)])


_define_packed_sliding_distances("v_qsad_pk_u16_u8", masked=False)
_define_packed_sliding_distances("v_mqsad_pk_u16_u8", masked=True)


@vector("v_mqsad_u32_u8")
def slide_32(a: U64, reference: U32, t0: U32, t1: U32, t2: U32, t3: U32) -> tuple[U32, U32, U32, U32]:
    w, x, y, z = _sliding_distances(a, reference, masked=True)
    return w + t0, x + t1, y + t2, z + t3


@vector("v_mqsad_u32_u8:clamp")
def slide_32_saturating(a: U64, reference: U32, t0: U32, t1: U32, t2: U32, t3: U32) -> tuple[U32, U32, U32, U32]:
    w, x, y, z = _sliding_distances(a, reference, masked=True)
    return w.call("uadd.sat", t0), x.call("uadd.sat", t1), y.call("uadd.sat", t2), z.call("uadd.sat", t3)


def _define_dot(names: str, size: int, cls: type[Int]) -> None:
    def products(a: U32, b: U32, c: U32) -> Int:
        fields = [[widen(x.view(cls).field(low, size)) for x in (a, b)] for low in range(0, 32, size)]
        return sum((x * y for x, y in fields), widen(c.view(cls)))

    @vector(names)
    def dot(a: U32, b: U32, c: U32) -> U32:
        return products(a, b, c).to(U32)

    @vector(f"{names}:clamp")
    def dot_saturating(a: U32, b: U32, c: U32) -> U32:
        return products(a, b, c).saturate(cls).view(U32)


for _size in (16, 8, 4):
    _define_dot(f"v_dot{32 // _size}{{,c}}_i32_i{_size}", _size, I32)
    _define_dot(f"v_dot{32 // _size}_u32_u{_size}", _size, U32)


@vector("v_cvt_pk_u16_u32")
def pack_unsigned(a: U32, b: U32) -> U32:
    return bits.pack(a.saturate(U16), b.saturate(U16))


@vector("v_cvt_pk_i16_i32")
def pack_signed(a: I32, b: I32) -> U32:
    return bits.pack(a.saturate(I16), b.saturate(I16))


@vector("v_sat_pk_u8_i16")
def pack_bytes(a: I32) -> U32:
    low, high = (a.field(start, 16).max(0).min(255).view(U32) for start in (0, 16))
    return low | high << 8
