"""Matrix multiplication: its op and its arithmetic. It ignores EXEC. isa/matrix_layouts.py says where its elements lie."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from gcnasm.emulator.ir import F16, F32, F64, I32, TYPES, U32, Bool, Value
from gcnasm.emulator.ir.float_modes import FloatMode
from gcnasm.emulator.ir.ops import NUMBER, VECTOR, VECTOR_UPDATED, OpType, Style, declaration, ports
from gcnasm.emulator.semantics.byte_floats import from_byte_float
from gcnasm.isa import MatrixShape
from gcnasm.isa.hardware_registers import ModeBit
from gcnasm.isa.matrix_layouts import Input, InputElement, MatrixLayout

MFMA_LANES = 64
_LARGEST_F32 = (2 - 2.0**-23) * 2.0**127
_ABSENT = 0x7FA00001  # stands for a float that a sparse A leaves out. No narrower float widens to this NaN


# For each number type of A or B: from bits that begin with an element, to its value in the result's type.
WIDENINGS: dict[str, Callable[[Any], Value]] = {
    "f64": F64.from_bits,
    "f32": F32.from_bits,
    # The manual says that it is rounded, but an MI300X truncates it: see cdna3_mfma.h in rocjitsu.
    "xf32": lambda bits: F32.from_bits(bits & 0xFFFFE000),
    "f16": lambda bits: F16.from_bits(bits).view(F32),
    "bf16": lambda bits: F32.from_bits(bits << 16),
    "i8": lambda bits: bits.view(I32).low(8),
    "fp8": lambda bits: from_byte_float(bits, "fp8"),
    "bf8": lambda bits: from_byte_float(bits, "bf8"),
}


class Arithmetic(NamedTuple):
    """How a target's matrix unit treats the numbers of one shape."""

    floats: FloatMode | None
    flushes_f16: bool
    can_saturate: bool  # MODE.FP16_OVFL may be set, and counts


@cache
def input_positions(layout: MatrixLayout, operand: Input) -> dict[InputElement, int]:
    """Where each element of A or B is, counting all lanes' first items, then their second."""
    return {
        layout.input_element(operand, item, lane): item * layout.lanes + lane
        for item in range(layout.inputs_per_lane(operand))
        for lane in layout.lanes_with(operand)
    }


@declaration
def multiply_matrices(shape: MatrixShape, arithmetic: Arithmetic, adds_constant: bool) -> OpType:
    """D = A B + C. With f32 inputs, `d` must not overlap `a` or `b`.

    With `adds_constant`, `c` is one value for every result. For a sparse shape, `d` is C too, and `c` holds the
    indices, from `first_index_bit`.
    """
    layout = MatrixLayout(shape)
    element_dwords = TYPES[shape.result].width // 32
    result_dwords = layout.results_per_lane * element_dwords
    b = VECTOR.run_of(layout.inputs_per_lane("b") * layout.item_bits("b") // 32)
    if shape.is_sparse:
        outputs = ports(d=VECTOR_UPDATED.run_of(result_dwords))
        inputs = ports(a=VECTOR.run_of(b.dwords // 2), b=b, c=VECTOR, first_index_bit=NUMBER)
    else:
        outputs = ports(d=VECTOR.run_of(result_dwords))
        c = VECTOR.run_of(element_dwords if adds_constant else result_dwords)
        inputs = ports(a=b, b=b, c=c, first_index_bit=NUMBER)
    return OpType(Style.WAVE, outputs, inputs, floats=arithmetic.floats, is_large=True)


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


def saturated(total: Any, start: Any, factors: Callable[[], list[Any]], mode: U32) -> Any:
    """Under FP16_OVFL, the largest value in place of a sum that overflowed. See CDNA3 manual 7.1.2."""
    saturates = mode.bit(ModeBit.FP16_OVERFLOW)
    if isinstance(total, I32):  # the products alone cannot overflow
        return saturates.select(start.call("sadd.sat", total - start), total)

    def limited() -> list[Any]:
        overflowed: Bool = total.is_infinite() & ~start.is_infinite()
        for factor in factors():
            overflowed &= ~factor.is_infinite()
        return [overflowed.select(total.like(_LARGEST_F32).with_sign(total), total)]

    (result,) = mode.fn.choose(saturates & total.is_infinite().any(), limited, lambda: [total], likely=False)
    return result
