"""Matrix multiplication: its op and its arithmetic. It ignores EXEC. isa/matrix_layouts.py says where its elements lie."""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

from gcnasm.emulator.ir import F16, F32, F64, I32, TYPES, U32, U64, Bool, Int, Value
from gcnasm.emulator.ir.float_modes import FloatMode
from gcnasm.emulator.ir.ops import NUMBER, VECTOR, VECTOR_UPDATED, OpType, Style, declaration, ports
from gcnasm.emulator.semantics.small_floats import FNUZ_FORMATS, OCP_FORMATS, from_bf16, power_of_scale
from gcnasm.isa.hardware_registers import ModeBit
from gcnasm.isa.matrix_layouts import ELEMENT_BITS, Input, InputElement, MatrixLayout, Scheme

SCALED_BLOCK = 32  # so many k share a scale: CDNA4 manual 7.2
_ABSENT = 0x7FA00001  # stands for a float that a sparse A leaves out. No narrower float widens to this NaN

# For each number type of A or B: from bits that begin with an element, to its value in the result's type.
_WIDENINGS: dict[str, Callable[[Any], Value]] = {
    "f64": F64.from_bits,
    "f32": F32.from_bits,
    # The manual says that it is rounded, but an MI300X truncates it: see cdna3_mfma.h in rocjitsu.
    "xf32": lambda bits: F32.from_bits(bits & 0xFFFFE000),
    "f16": lambda bits: F16.from_bits(bits).view(F32),
    "bf16": from_bf16,
    "i8": lambda bits: bits.view(I32).low(8),
    "u8": lambda bits: bits.low(8).view(I32),
    "i4": lambda bits: bits.view(I32).low(4),
    "u4": lambda bits: bits.low(4).view(I32),
}


class Saturation(Enum):
    """When a sum that overflows becomes the largest number."""

    NEVER = "never"
    BY_MODE = "by mode"  # under FP16_OVFL
    ALWAYS = "always"


class Arithmetic(NamedTuple):
    """How a target's matrix unit treats the numbers of one shape."""

    floats: FloatMode | None
    flushes_f16: bool = False
    saturation: Saturation = Saturation.NEVER
    has_ocp_floats: bool = False
    is_scaled: bool = False

    def widening(self, type_name: str) -> Callable[[Any], Value]:
        """The function from bits that begin with an element of A or B, to its value in the result's type."""
        small_floats = OCP_FORMATS if self.has_ocp_floats else FNUZ_FORMATS
        return small_floats[type_name].decode if type_name in small_floats else _WIDENINGS[type_name]


@cache
def input_positions(layout: MatrixLayout, operand: Input, result_lane: int) -> dict[InputElement, int]:
    """Where the results in a lane find each element of A or B, counting all lanes' first items, then their second.

    Where each group of lanes has its own copy, they take that.
    """
    lanes = layout.lanes_with(operand)
    if layout.scheme is Scheme.REPEATED:
        first_of_group = result_lane - result_lane % layout.shape.m
        lanes = range(first_of_group, first_of_group + layout.shape.m)
    return {
        layout.input_element(operand, item, lane): item * layout.lanes + lane
        for item in range(layout.inputs_per_lane(operand))
        for lane in lanes
    }


@declaration
def multiply_matrices(layout: MatrixLayout, arithmetic: Arithmetic, adds_constant: bool) -> OpType:
    """D = A B + C, where each element of C and D has 32 or 64 bits. With f32 inputs, `d` must not overlap `a` or `b`.

    With `adds_constant`, `c` is one value for every result. For a sparse shape, `d` is C too, and `c` holds the
    indices, from `first_index_bit`. A scale is in the low byte of the lane that stands for its line and its block of k.
    """
    shape = layout.shape
    element_dwords = TYPES[shape.result].width // 32
    result_dwords = layout.results_per_lane * element_dwords
    a = VECTOR.run_of(layout.inputs_per_lane("a") * layout.item_bits("a") // 32)
    b = VECTOR.run_of(layout.inputs_per_lane("b") * layout.item_bits("b") // 32)
    if shape.is_sparse:
        outputs = ports(d=VECTOR_UPDATED.run_of(result_dwords))
        c = VECTOR
    else:
        outputs = ports(d=VECTOR.run_of(result_dwords))
        c = VECTOR.run_of(element_dwords if adds_constant else result_dwords)
    inputs = ports(a=a, b=b, c=c, first_index_bit=NUMBER)
    if arithmetic.is_scaled:
        inputs += ports(a_scales=VECTOR, b_scales=VECTOR)
    return OpType(Style.WAVE, outputs, inputs, floats=arithmetic.floats, is_large=True)


def items_of(dword: Callable[[int], U32], width: int, count: int) -> list[Int]:
    """Bits that begin with each of the first elements of a run of registers. `dword` gives a register by its place."""
    if width == 64:
        return [dword(2 * item).to(U64) | (dword(2 * item + 1).to(U64) << 32) for item in range(count)]
    items: list[Int] = []
    for item in range(count):
        index, bit = divmod(item * width, 32)
        is_split = bit + width > 32
        items.append(dword(index + 1).call("fshr", dword(index), bit) if is_split else dword(index) >> bit)
    return items


def widened(dword: Callable[[int], U32], type_name: str, count: int, arithmetic: Arithmetic) -> list[Value]:
    """The first elements of A or B, in the result's type."""
    widen = arithmetic.widening(type_name)
    items = [widen(bits) for bits in items_of(dword, ELEMENT_BITS[type_name], count)]
    if type_name == "f16" and arithmetic.flushes_f16:
        return [item.view(F16).flushed().view(F32) for item in items]
    return items


def spread_sparse(stored: Sequence[Any], indices: U32) -> list[Value]:
    """A lane's elements of a sparse A, with the absent ones put in.

    Two of every four are stored, each with two bits that say which it is. See CDNA3 manual 7.4.
    """
    absent = stored[0].like(0) if isinstance(stored[0], I32) else F32.from_bits(indices.like(_ABSENT))
    spread = []
    for pair in range(0, len(stored), 2):
        first, second = stored[pair : pair + 2]
        first_index = indices.field(2 * pair, 2)
        second_index = indices.field(2 * pair + 2, 2)
        for index in range(4):
            with_first = (second_index == index).select(first + second, first)
            without_first = (second_index == index).select(second, absent)
            spread.append((first_index == index).select(with_first, without_first))
    return spread


def multiply_add(a: Any, b: Any, total: Any, *, is_sparse: bool) -> Any:
    """One step of a sum of products."""
    if isinstance(a, I32):
        return a * b + total
    if is_sparse:  # B is picked by the indices, so an infinity or a NaN beside an absent element does no harm
        return (a.bits() == _ABSENT).select(total, a.fma(b, total))
    return a.fma(b, total)


def add_scaled(block_sum: F32, a_scale: U32, b_scale: U32, total: F32) -> F32:
    """The scales apply to the sum of a block's products. See CDNA4 manual 7.2."""
    return (block_sum.to(F64) * power_of_scale(a_scale) * power_of_scale(b_scale) + total.to(F64)).to(F32)


def saturated(total: Any, start: Any, factors: Callable[[], list[Any]], saturation: Saturation, mode: U32) -> Any:
    """The largest value in place of a sum that overflowed, where that applies. See CDNA3 manual 7.1.2."""
    saturates = mode.bit(ModeBit.FP16_OVERFLOW) | (saturation is Saturation.ALWAYS)
    if isinstance(total, I32):  # the products alone cannot overflow
        return saturates.select(start.call("sadd.sat", total - start), total)

    def limited() -> list[Any]:
        overflowed: Bool = total.is_infinite() & ~start.is_infinite()
        for factor in factors():
            overflowed &= ~factor.is_infinite()
        return [overflowed.select(total.like(F32.largest()).with_sign(total), total)]

    (result,) = mode.fn.choose(saturates & total.is_infinite().any(), limited, lambda: [total], likely=False)
    return result
