"""Moves and integer arithmetic of the vector ALU. A Bool is a lane's bit of a mask, such as its carry."""

from gcnasm.emulator.ir import I32, I64, U16, U32, U64, Bool, Int
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.bits import widen
from gcnasm.emulator.semantics.registry import vector


@vector("v_mov_b{16,32,64} v_accvgpr_{read,write,mov}_b32")
def move(a: Int) -> Int:
    return a


@vector("v_cvt_u32_u16 v_cvt_i32_i16")
def extend(a: Int) -> U32:
    return a.to(U32)


@vector("v_swap_b{16,32}")
def swap(a: Int, b: Int) -> tuple[Int, Int]:
    return b, a


@vector("v_cndmask_b{16,32}")
def choose(a: Int, b: Int, mask: Bool) -> Int:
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


@vector("v_add3_u32")
def add_3(a: U32, b: U32, c: U32) -> U32:
    return a + b + c


@vector("v_add_co_u32")
def add_to_carry(a: U32, b: U32) -> tuple[U32, Bool]:
    return a + b, (a + b) < a


@vector("v_sub_co_u32")
def subtract_to_borrow(a: U32, b: U32) -> tuple[U32, Bool]:
    return a - b, a < b


vector("v_addc_co_u32")(bits.add_with_carry)
vector("v_subb_co_u32")(bits.subtract_with_borrow)


@vector("v_add_co_u32:clamp")
def add_to_carry_saturating(a: U32, b: U32) -> tuple[U32, Bool]:
    return a.call("uadd.sat", b), (a + b) < a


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
    addend = c.view(I32) if a.kind == "i" else c
    return multiply_add_saturating(a, b, addend).view(U32)


@vector("v_mad_u64_u32")
def multiply_add_64(a: U32, b: U32, c: U64) -> tuple[U64, Bool]:
    total = a.to(U64) * b.to(U64) + c
    return total, total < c


@vector("v_mad_i64_i32")
def multiply_add_signed_64(a: I32, b: I32, c: I64) -> tuple[I64, Bool]:
    """The sum, and as the carry its 65th bit, which is its true sign."""
    product = a.to(I64) * b.to(I64)
    return product + c, product.call("sadd.sat", c) < 0


@vector("v_mad_u64_u32:clamp")
def multiply_add_64_saturating(a: U32, b: U32, c: U64) -> tuple[U64, Bool]:
    total = (a.to(U64) * b.to(U64)).call("uadd.sat", c)
    _, carried = multiply_add_64(a, b, c)
    return total, carried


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


@vector("v_minmax_{i32,u32}")
def minimum_then_maximum(a: Int, b: Int, c: Int) -> Int:
    return a.min(b).max(c)


@vector("v_maxmin_{i32,u32}")
def maximum_then_minimum(a: Int, b: Int, c: Int) -> Int:
    return a.max(b).min(c)


@vector("v_med3_{i,u}{16,32}")
def median(a: Int, b: Int, c: Int) -> Int:
    return a.min(b).max(a.max(b).min(c))
