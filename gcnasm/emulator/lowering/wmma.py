"""WMMA and SWMMAC: their signs and their 16-bit results, around the multiplication. See RDNA3 manual 7.9, and RDNA4 7.12."""

from __future__ import annotations

from dataclasses import replace

from gcnasm.emulator.ir import float_modes
from gcnasm.emulator.lowering.builder import HIGH_HALF, LOW_HALF, WHOLE, OpBuilder
from gcnasm.emulator.lowering.operands import with_sign
from gcnasm.emulator.semantics import lanes, matrix
from gcnasm.emulator.semantics.matrix import Arithmetic, Saturation
from gcnasm.isa import BitField, MatrixShape, Operand
from gcnasm.isa import registers as reg
from gcnasm.isa.matrix_layouts import ELEMENT_BITS, MatrixLayout, Scheme, layout_of

_C = 2  # its number among the sources, for the modifiers that have a bit for each
_SIGN_OF_LOW_HALF = 1 << 15
_SIGN_OF_HIGH_HALF = 1 << 31


def lower(ops: OpBuilder) -> None:
    inst = ops.inst
    shape = ops.operation.matrix
    assert shape
    d, a, b, c = inst.operands
    layout = layout_of(shape, ops.features, ops.isa.wave_size)
    computed = replace(layout, shape=_computed_shape(ops, shape))
    a_slot = _input(ops, a, shape.a, index=0)
    b_slot = _input(ops, b, shape.b, index=1)
    is_narrow = ELEMENT_BITS[shape.result] == 16

    if shape.is_sparse:  # D is the addend too, and the last source has several sets of indices
        sums = _addend(ops, layout, d) if is_narrow else ops.vector(d)
        first_index_bit = inst.field("op_sel") * layout.inputs_per_lane("a") % 32
        multiply = matrix.multiply_matrices(computed, _arithmetic(ops, shape), False)
        ops.add(multiply, sums, a_slot, b_slot, ops.vector(c), first_index_bit)
    else:
        sums = ops.temp(layout.results_per_lane) if is_narrow else ops.vector(d)
        multiply = matrix.multiply_matrices(computed, _arithmetic(ops, shape), c.code < reg.V0)
        ops.add(multiply, sums, a_slot, b_slot, _addend(ops, layout, c), 0)
    if is_narrow:
        _put_narrow_results(ops, layout, sums)


def _has_bit(ops: OpBuilder, field: str, index: int) -> bool:
    return bool(BitField(index).read(ops.inst.field(field)))


def _computed_shape(ops: OpBuilder, shape: MatrixShape) -> MatrixShape:
    """The shape with sums of 32 bits. For integers, neg_lo says which inputs are signed."""
    if shape.result != "i32":
        return shape._replace(result="f32")
    a, b = (f"{'i' if _has_bit(ops, 'neg', index) else 'u'}{ELEMENT_BITS[shape.a]}" for index in range(2))
    return shape._replace(a=a, b=b)


def _arithmetic(ops: OpBuilder, shape: MatrixShape) -> Arithmetic:
    if shape.result == "i32":
        return Arithmetic(None, saturation=Saturation.ALWAYS if ops.inst.field("clamp") else Saturation.NEVER)
    floats = float_modes.NEAREST if ops.features.dots_keep_denormals else float_modes.NEAREST_FLUSHED
    return Arithmetic(floats, has_ocp_floats=True)


def _input(ops: OpBuilder, operand: Operand, type_name: str, index: int) -> int:
    """A or B. In 16-bit floats, neg_lo negates the low half of each register, and neg_hi the high half."""
    first = ops.vector(operand)
    signs = _has_bit(ops, "neg", index) * _SIGN_OF_LOW_HALF + _has_bit(ops, "neg_hi", index) * _SIGN_OF_HIGH_HALF
    if not signs or ELEMENT_BITS[type_name] != 16:
        return first
    negated = ops.temp(operand.dwords)
    for dword in range(operand.dwords):
        ops.add(lanes.flip(), negated + dword, first + dword, signs)
    return negated


def _place_of_result(ops: OpBuilder, layout: MatrixLayout, item: int) -> tuple[int, BitField]:
    """The register of C or D that has an item, counted from the first, and its bits there."""
    if ELEMENT_BITS[layout.shape.result] == 32:
        return item, WHOLE
    if layout.scheme is Scheme.REPEATED:
        return item, HIGH_HALF if _has_bit(ops, "op_sel", _C) else LOW_HALF
    return item // 2, HIGH_HALF if item % 2 else LOW_HALF


def _addend(ops: OpBuilder, layout: MatrixLayout, operand: Operand) -> int:
    """C with 32 bits for each element, or a constant in one register. For floats, neg_hi takes its absolute value."""
    type_name = layout.shape.result
    is_narrow = ELEMENT_BITS[type_name] == 16
    takes_signs = type_name != "i32" and not layout.shape.is_sparse
    negated = takes_signs and _has_bit(ops, "neg", _C)
    absolute = takes_signs and _has_bit(ops, "neg_hi", _C)

    if operand.code < reg.V0:
        first = ops.compute(lanes.fill(), ops.scalar(operand._replace(slot=replace(operand.slot, type=type_name))))
        places = [(0, WHOLE)]
    else:
        first = ops.vector(operand)
        places = [_place_of_result(ops, layout, item) for item in range(layout.results_per_lane)]
    if not (is_narrow or negated or absolute):
        return first

    addend = ops.temp(len(places))
    with ops.under_exec(ops.all_lanes()):
        for item, (register, bits) in enumerate(places):
            with ops.passing_temps():
                value = ops.part(first + register, bits)
                if is_narrow:
                    value = ops.compute(f"value_of_{type_name}", value)
                ops.move(addend + item, with_sign(ops, value, 32, negated, absolute))
    return addend


def _put_narrow_results(ops: OpBuilder, layout: MatrixLayout, sums: int) -> None:
    first = ops.vector(ops.inst.operands[0])
    with ops.under_exec(ops.all_lanes()):
        for item in range(layout.results_per_lane):
            register, bits = _place_of_result(ops, layout, item)
            rounded = ops.compute(f"nearest_{layout.shape.result}", sums + item)
            ops.put_part(first + register, rounded, bits, first + register)
