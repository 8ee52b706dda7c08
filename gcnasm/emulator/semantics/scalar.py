"""The scalar ALU. A Bool is SCC."""

import operator
from collections.abc import Callable
from typing import Any

from gcnasm.emulator.ir import I32, I64, U16, U32, U64, Bool, Int
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.registry import Number, scalar

LOGIC: dict[str, Callable[[Any, Any], Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn1": lambda a, b: ~a & b,
    "orn1": lambda a, b: ~a | b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}


def _tested(result: Any) -> tuple[Any, Bool]:
    return result, result != 0


def _define_logic(name: str, combine: Callable[[Any, Any], Any]) -> None:
    @scalar(f"s_{name}_b{{32,64}}")
    def logic(a: Int, b: Int) -> tuple[Int, Bool]:
        return _tested(combine(a, b))

    @scalar(f"s_{name}_saveexec_b64")
    def save_exec(a: U64, lanes: U64) -> tuple[U64, U64, Bool]:
        return lanes, *_tested(combine(a, lanes))

    @scalar(f"s_{name}_wrexec_b64")
    def write_exec(a: U64, lanes: U64) -> tuple[U64, U64, Bool]:
        return combine(a, lanes), *_tested(combine(a, lanes))


def _define_scaled_add(shift: int) -> None:
    @scalar(f"s_lshl{shift}_add_u32")
    def scaled_add(a: U32, b: U32) -> tuple[U32, Bool]:
        wide = (a.to(U64) << shift) + b.to(U64)
        return wide.to(U32), wide >> 32 != 0


for _name, _combine in LOGIC.items():
    _define_logic(_name, _combine)
for _shift in range(1, 5):
    _define_scaled_add(_shift)


@scalar("s_mov_b{32,64} s_movk_i32")
def move(a: Int) -> Int:
    return a


@scalar("s_cselect_b{32,64}")
def select(a: Int, b: Int, scc: Bool) -> Int:
    return scc.select(a, b)


@scalar("s_cmov_b{32,64} s_cmovk_i32")
def move_if(a: Int, old: Int, scc: Bool) -> Int:
    return scc.select(a, old)


@scalar("s_add_u32")
def add(a: U32, b: U32) -> tuple[U32, Bool]:
    return a + b, a + b < a


@scalar("s_sub_u32")
def subtract(a: U32, b: U32) -> tuple[U32, Bool]:
    return a - b, a < b


scalar("s_addc_u32")(bits.add_with_carry)
scalar("s_subb_u32")(bits.subtract_with_borrow)


@scalar("s_add_i32 s_addk_i32")
def add_signed(a: I32, b: I32) -> tuple[I32, Bool]:
    return a + b, (a + b ^ a) & (a + b ^ b) < 0


@scalar("s_sub_i32")
def subtract_signed(a: I32, b: I32) -> tuple[I32, Bool]:
    return a - b, (a ^ b) & (a - b ^ a) < 0


@scalar("s_mul_i32 s_mulk_i32")
def multiply(a: I32, b: I32) -> I32:
    return a * b


scalar("s_mul_hi_{u32,i32}")(bits.multiply_high)


@scalar("s_min_{i32,u32}")
def minimum(a: Int, b: Int) -> tuple[Int, Bool]:
    return a.min(b), a < b


@scalar("s_max_{i32,u32}")
def maximum(a: Int, b: Int) -> tuple[Int, Bool]:
    return a.max(b), a > b


@scalar("s_max_{i32,u32}:tie_sets_scc")
def maximum_setting_scc_on_tie(a: Int, b: Int) -> tuple[Int, Bool]:
    return a.max(b), a >= b


@scalar("s_abs_i32")
def absolute(a: I32) -> tuple[I32, Bool]:
    return _tested(abs(a))


@scalar("s_absdiff_i32")
def absolute_difference(a: I32, b: I32) -> tuple[I32, Bool]:
    return _tested(abs(a - b))


@scalar("s_not_b{32,64}")
def invert(a: Int) -> tuple[Int, Bool]:
    return _tested(~a)


@scalar("s_lshl_b{32,64}")
def shift_left(a: Int, count: U32) -> tuple[Int, Bool]:
    return _tested(a << bits.position(count, a))


@scalar("s_lshr_b{32,64} s_ashr_i{32,64}")
def shift_right(a: Int, count: U32) -> tuple[Int, Bool]:
    return _tested(a >> bits.position(count, a))


scalar("s_bfm_b32")(bits.field_mask)


@scalar("s_bfm_b64")
def field_mask_64(size: U32, offset: U32) -> U64:
    return (1 << (size & 63).to(U64)) - 1 << (offset & 63).to(U64)


@scalar("s_bfe_{u32,i32,u64,i64}")
def extract(a: Int, where: U32) -> tuple[Int, Bool]:
    return _tested(bits.extract(a, bits.position(where, a), where.field(16, 7).to(type(a))))


scalar("s_brev_b{32,64}")(bits.reverse)
scalar("s_ff1_i32_b{32,64}")(bits.lowest_one)
scalar("s_flbit_i32_b{32,64}")(bits.highest_one)
scalar("s_flbit_i32 s_flbit_i32_i64")(bits.highest_change)


@scalar("s_ff0_i32_b{32,64}")
def lowest_zero(a: Int) -> U32:
    return bits.lowest_one(~a)


@scalar("s_bcnt1_i32_b{32,64}")
def count_ones(a: Int) -> tuple[U32, Bool]:
    return _tested(a.count_ones().to(U32))


@scalar("s_bcnt0_i32_b{32,64}")
def count_zeros(a: Int) -> tuple[U32, Bool]:
    return count_ones(~a)


@scalar("s_sext_i32_i{8,16}")
def sign_extend(a: Int) -> I32:
    return a.to(I32)


@scalar("s_bitset0_b{32,64}")
def clear_bit(index: U32, old: Int) -> Int:
    return old & ~(1 << bits.position(index, old))


@scalar("s_bitset1_b{32,64}")
def set_bit(index: U32, old: Int) -> Int:
    return old | 1 << bits.position(index, old)


@scalar("s_bitcmp0_b{32,64}")
def bit_is_clear(a: Int, index: U32) -> Bool:
    return ~a.bit(bits.position(index, a))


@scalar("s_bitcmp1_b{32,64}")
def bit_is_set(a: Int, index: U32) -> Bool:
    return a.bit(bits.position(index, a))


def _quads(a: Int) -> Int:
    """The lowest bit of each four is set if any of them is."""
    return (a | a >> 1 | a >> 2 | a >> 3) & 0x1111111111111111


@scalar("s_wqm_b{32,64}")
def whole_quads(a: Int) -> tuple[Int, Bool]:
    return _tested(_quads(a) * 15)


@scalar("s_quadmask_b{32,64}")
def quad_mask(a: Int) -> tuple[Int, Bool]:
    return _tested(sum((_quads(a) >> 3 * quad & 1 << quad for quad in range(a.width // 4)), a.like(0)))


@scalar("s_bitreplicate_b64_b32")
def replicate(a: U32) -> U64:
    return a.unpack(32).shuffle([n // 2 for n in range(64)]).pack()


scalar("s_pack_ll_b32_b16")(bits.pack)


@scalar("s_pack_lh_b32_b16")
def pack_low_high(a: U16, b: U32) -> U32:
    return a.to(U32) | b & 0xFFFF0000


@scalar("s_pack_hh_b32_b16")
def pack_high_high(a: U32, b: U32) -> U32:
    return a >> 16 | b & 0xFFFF0000


# Steps of instructions that lowering puts together.


@scalar("code_address")
def code_address(base: U64, offset: Number) -> U64:
    return base + offset.view(I32).to(I64).view(U64)


@scalar("get_field")
def get_field(register: U32, offset: Number, mask: Number) -> U32:
    return (register & mask) >> offset


@scalar("set_field")
def set_field(register: U32, value: U32, offset: Number, mask: Number) -> U32:
    return register & ~mask | value << offset & mask


@scalar("is_zero")
def is_zero(a: U64) -> U64:
    return (a == 0).to(U64)


@scalar("hardware_id")
def hardware_id(index: U32) -> U32:
    """Waves are dealt to the four SIMDs of one compute unit."""
    return index >> 2 | (index & 3) << 4


@scalar("status")
def status(scc: U32, lanes: U64, vcc: U64, waves: U32) -> U32:
    """The STATUS register's SCC, EXECZ, VCCZ, IN_TG and VALID. See Vega manual 3.4."""
    has_other_waves = waves > 1
    return scc | ((lanes == 0).to(U32) << 9) | ((vcc == 0).to(U32) << 10) | (has_other_waves.to(U32) << 11) | (1 << 16)
