"""Arithmetic of the scalar ALU. A Bool is SCC."""

import operator
from collections.abc import Callable
from typing import Any

from gcnasm.emulator.ir import I32, I64, U16, U32, U64, Bool, Int
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.registry import Number, scalar
from gcnasm.isa import BitField

_BFE_WIDTH = BitField(16, 7)  # in s_bfe's second source, whose low bits are the offset
_LOWEST_BIT_OF_EACH_QUAD = 0x1111_1111_1111_1111
_HIGH_HALF = 0xFFFF0000
_SIMDS = 4

# Fields of the hardware register STATUS. See Vega manual 3.4.
_STATUS_EXECZ = BitField(9)
_STATUS_VCCZ = BitField(10)
_STATUS_IN_TG = BitField(11)
_STATUS_VALID = BitField(16)

_LOGIC: dict[str, Callable[[Any, Any], Any]] = {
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


def _with_scc(result: Any) -> tuple[Any, Bool]:
    """A result, and the SCC that most instructions give with it: whether it is not zero."""
    return result, result != 0


def _define_logic(name: str, combine: Callable[[Any, Any], Any]) -> None:
    @scalar(f"s_{name}_b{{32,64}}")
    def logic(a: Int, b: Int) -> tuple[Int, Bool]:
        return _with_scc(combine(a, b))

    @scalar(f"s_{name}_saveexec_b{{32,64}}")
    def save_exec(a: Int, old_exec: Int) -> tuple[Int, Int, Bool]:
        """The destination, the new EXEC and SCC."""
        new_exec = combine(a, old_exec)
        return old_exec, new_exec, new_exec != 0

    @scalar(f"s_{name}_wrexec_b{{32,64}}")
    def write_exec(a: Int, old_exec: Int) -> tuple[Int, Int, Bool]:
        new_exec = combine(a, old_exec)
        return new_exec, new_exec, new_exec != 0


def _define_scaled_add(shift: int) -> None:
    @scalar(f"s_lshl{shift}_add_u32")
    def scaled_add(a: U32, b: U32) -> tuple[U32, Bool]:
        wide = (a.to(U64) << shift) + b.to(U64)
        return wide.to(U32), (wide >> 32) != 0


for _name, _combine in _LOGIC.items():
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
    return a + b, (a + b) < a


@scalar("s_sub_u32")
def subtract(a: U32, b: U32) -> tuple[U32, Bool]:
    return a - b, a < b


scalar("s_addc_u32")(bits.add_with_carry)
scalar("s_subb_u32")(bits.subtract_with_borrow)


@scalar("s_add_i32 s_addk_i32")
def add_signed(a: I32, b: I32) -> tuple[I32, Bool]:
    """The sum, and whether it overflowed: its sign is then that of neither source."""
    total = a + b
    return total, ((total ^ a) & (total ^ b)) < 0


@scalar("s_sub_i32")
def subtract_signed(a: I32, b: I32) -> tuple[I32, Bool]:
    """The difference, and whether it overflowed: the sources' signs then differ, and it lacks the first one's."""
    difference = a - b
    return difference, ((a ^ b) & (difference ^ a)) < 0


@scalar("s_add_nc_u64")
def add_64(a: U64, b: U64) -> U64:
    return a + b


@scalar("s_sub_nc_u64")
def subtract_64(a: U64, b: U64) -> U64:
    return a - b


@scalar("s_mul_i32 s_mulk_i32 s_mul_u64")
def multiply(a: Int, b: Int) -> Int:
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
    return _with_scc(abs(a))


@scalar("s_absdiff_i32")
def absolute_difference(a: I32, b: I32) -> tuple[I32, Bool]:
    return _with_scc(abs(a - b))


@scalar("s_not_b{32,64}")
def invert(a: Int) -> tuple[Int, Bool]:
    return _with_scc(~a)


@scalar("s_lshl_b{32,64}")
def shift_left(a: Int, count: U32) -> tuple[Int, Bool]:
    return _with_scc(a << bits.position(count, a))


@scalar("s_lshr_b{32,64} s_ashr_i{32,64}")
def shift_right(a: Int, count: U32) -> tuple[Int, Bool]:
    return _with_scc(a >> bits.position(count, a))


scalar("s_bfm_b32")(bits.field_mask)


@scalar("s_bfm_b64")
def field_mask_64(size: U32, offset: U32) -> U64:
    ones = (1 << (size & 63).to(U64)) - 1
    return ones << (offset & 63).to(U64)


@scalar("s_bfe_{u32,i32,u64,i64}")
def extract(a: Int, field: U32) -> tuple[Int, Bool]:
    offset = bits.position(field, a)
    width = bits.read(field, _BFE_WIDTH).to(type(a))
    return _with_scc(bits.extract(a, offset, width))


scalar("s_brev_b{32,64}")(bits.reverse)
scalar("s_ff1_i32_b{32,64}")(bits.lowest_one)
scalar("s_flbit_i32_b{32,64}")(bits.highest_one)
scalar("s_flbit_i32 s_flbit_i32_i64")(bits.highest_change)


@scalar("s_ff0_i32_b{32,64}")
def lowest_zero(a: Int) -> U32:
    return bits.lowest_one(~a)


@scalar("s_bcnt1_i32_b{32,64}")
def count_ones(a: Int) -> tuple[U32, Bool]:
    return _with_scc(a.count_ones().to(U32))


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
    return old | (1 << bits.position(index, old))


@scalar("s_bitcmp0_b{32,64}")
def bit_is_clear(a: Int, index: U32) -> Bool:
    return ~a.bit(bits.position(index, a))


@scalar("s_bitcmp1_b{32,64}")
def bit_is_set(a: Int, index: U32) -> Bool:
    return a.bit(bits.position(index, a))


def _quads(a: Int) -> Int:
    """In the lowest bit of each quad, which is four bits, whether any of the four is set."""
    return (a | (a >> 1) | (a >> 2) | (a >> 3)) & _LOWEST_BIT_OF_EACH_QUAD


@scalar("s_wqm_b{32,64}")
def whole_quads(a: Int) -> tuple[Int, Bool]:
    """Sets all four bits of each quad that has one set."""
    return _with_scc(_quads(a) * 0b1111)


@scalar("s_quadmask_b{32,64}")
def quad_mask(a: Int) -> tuple[Int, Bool]:
    """A bit for each quad, which says whether it has one set."""
    quads = _quads(a)
    mask = a.like(0)
    for quad in range(a.width // 4):
        mask += (quads >> (3 * quad)) & (1 << quad)  # from bit 4 * quad to bit quad
    return _with_scc(mask)


@scalar("s_bitreplicate_b64_b32")
def replicate(a: U32) -> U64:
    """Each bit twice."""
    return a.unpack(U32.width).shuffle([bit // 2 for bit in range(U64.width)]).pack()


scalar("s_pack_ll_b32_b16")(bits.pack)


@scalar("s_pack_lh_b32_b16")
def pack_low_high(a: U16, b: U32) -> U32:
    return a.to(U32) | (b & _HIGH_HALF)


@scalar("s_pack_hl_b32_b16")
def pack_high_low(a: U32, b: U32) -> U32:
    return bits.pack(a >> 16, b)


@scalar("s_pack_hh_b32_b16")
def pack_high_high(a: U32, b: U32) -> U32:
    return (a >> 16) | (b & _HIGH_HALF)


# Steps of instructions that lowering puts together.


@scalar("code_address")
def code_address(base: U64, offset: Number) -> U64:
    """The device address of a place in the code object. The offset is signed."""
    return base + offset.view(I32).to(I64).view(U64)


@scalar("get_field")
def get_field(register: U32, offset: Number, mask: Number) -> U32:
    return (register & mask) >> offset


@scalar("set_field")
def set_field(register: U32, value: U32, offset: Number, mask: Number) -> U32:
    return (register & ~mask) | ((value << offset) & mask)


@scalar("is_zero_b{32,64}")
def is_zero(a: Int) -> U64:
    """The operands vccz and execz."""
    return (a == 0).to(U64)


@scalar("hardware_id")
def hardware_id(index: U32, simd_bit: Number) -> U32:
    """The HW_ID register of a workgroup's wave. The waves are dealt in turn to four SIMDs that share their LDS."""
    wave_in_simd = index // _SIMDS
    return wave_in_simd | ((index % _SIMDS) << simd_bit)


@scalar("status")
def status(scc: U32, execz: U32, vccz: U32, waves: U32) -> U32:
    """The STATUS register's SCC, EXECZ, VCCZ, IN_TG and VALID."""
    in_threadgroup = (waves > 1).to(U32) << _STATUS_IN_TG.low
    return scc | (execz << _STATUS_EXECZ.low) | (vccz << _STATUS_VCCZ.low) | in_threadgroup | _STATUS_VALID.mask


@scalar("subvector_begin")
def subvector_begin(saved: U32, low: U32, high: U32) -> tuple[U32, U32]:
    """What is saved for the second pass, and EXEC's high half. See S_SUBVECTOR_LOOP_BEGIN in the RDNA2 manual."""
    has_low_pass = low != 0
    without_low_pass = (high != 0).select(low, saved)
    return has_low_pass.select(high, without_low_pass), has_low_pass.select(high.like(0), high)


@scalar("subvector_end")
def subvector_end(saved: U32, low: U32, high: U32) -> tuple[U32, U32, U32, Bool]:
    """What is saved, EXEC's two halves, and whether the high half's pass is now to run."""
    ends_high_pass = high != 0
    repeats = ~ends_high_pass & (saved != 0)
    new_low = ends_high_pass.select(saved, repeats.select(low.like(0), low))
    return repeats.select(low, saved), new_low, repeats.select(saved, high), repeats
