"""MFMA: its broadcasts, negations and scales, and then the multiplication. See chapter 7 of the CDNA3 and CDNA4 manuals."""

from functools import cache

from gcnasm.emulator.ir import float_modes
from gcnasm.emulator.lowering.builder import OpBuilder, Unsupported
from gcnasm.emulator.lowering.operands import read_register, write_indexed
from gcnasm.emulator.semantics import lanes, matrix
from gcnasm.emulator.semantics.matrix import Arithmetic, Saturation
from gcnasm.isa import BitField, MatrixShape
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import ModeBit
from gcnasm.isa.matrix_layouts import MatrixLayout
from gcnasm.isa.modifiers import MatrixFormat

_LANES = 64

# For each value of blgp, the quarter of B's lanes that each quarter takes. See CDNA3 manual 7.1.5.2.
_QUARTERS_TAKEN = (
    (0, 1, 2, 3),
    (0, 1, 0, 1),
    (2, 3, 2, 3),
    (1, 2, 3, 0),
    (0, 0, 0, 0),
    (1, 1, 1, 1),
    (2, 2, 2, 2),
    (3, 3, 3, 3),
)
_QUARTER_LANES = _LANES // 4
# What the bits of blgp mean for f64. See CDNA3 manual 7.1.5.3.
_NEGATES_A = 1
_NEGATES_B = 2
_NEGATES_C = 4
_SIGN_BIT = 1 << 31
_F32_EXPONENT = BitField(23, 8)
_CONSTANT_DWORDS = 2  # as many as the widest constant has


def lower(ops: OpBuilder) -> None:
    """D = A B + C, after the ops that prepare A, B and C as the modifiers say."""
    inst = ops.inst
    d, a, b, c, *_ = inst.operands
    shape = _shape(ops)
    a_slot = read_register(ops, a)
    b_slot = read_register(ops, b)
    adds_constant = c.code < reg.V0 and not shape.is_sparse
    c_dwords = _CONSTANT_DWORDS if adds_constant else c.dwords
    c_slot = _filled(ops, ops.scalar(c)) if c.code < reg.V0 else read_register(ops, c)
    first_index_bit = 0

    if shape.a == "f32":
        overwrites_inputs = bool(d.mask & (a.mask | b.mask))
        a_slot = _single_input(ops, a_slot, overwrites_inputs)
        b_slot = _single_input(ops, b_slot, overwrites_inputs)
    if shape.is_sparse:
        first_index_bit = _first_index_bit(shape, inst.field("cbsz"), inst.field("abid"))
    elif shape.a == "f64":
        negations = inst.field("blgp")
        if negations and "neg" not in inst.form.modifiers:
            raise Unsupported("blgp has no meaning for f64 on this target")
        if negations & _NEGATES_A:
            a_slot = _negated(ops, a_slot, a.dwords)
        if negations & _NEGATES_B:
            b_slot = _negated(ops, b_slot, b.dwords)
        if negations & _NEGATES_C:
            c_slot = _negated(ops, c_slot, c_dwords)
    elif not inst.form.chooses_matrix_formats:
        a_slot = _rearranged(ops, a_slot, a.dwords, _block_broadcast(shape, inst.field("cbsz"), inst.field("abid")))
        b_slot = _rearranged(ops, b_slot, b.dwords, _lane_group_pattern(inst.field("blgp")))

    scales = _scales(ops)
    arithmetic = _arithmetic(ops, shape)._replace(is_scaled=bool(scales))
    multiply = matrix.multiply_matrices(MatrixLayout(shape), arithmetic, adds_constant)
    d_slot = read_register(ops, d)
    ops.add(multiply, d_slot, a_slot, b_slot, c_slot, first_index_bit, *scales)
    if ops.is_indexed:
        write_indexed(ops, d, d_slot, ops.all_lanes())


def _shape(ops: OpBuilder) -> MatrixShape:
    """The instruction's shape, with the formats that cbsz and blgp choose, if they do. See CDNA4 manual 7.1.5."""
    shape = ops.operation.matrix
    assert shape
    if not ops.inst.form.chooses_matrix_formats:
        return shape
    names = {matrix_format.value: matrix_format.name.lower() for matrix_format in MatrixFormat}
    a_format = ops.inst.field("cbsz")
    b_format = ops.inst.field("blgp")
    if a_format not in names or b_format not in names:
        raise Unsupported(f"cbsz:{a_format} blgp:{b_format} does not name two formats, and the result is undefined")
    return shape._replace(a=names[a_format], b=names[b_format])


def _scales(ops: OpBuilder) -> list[int]:
    """For A and for B, a slot with each lane's scale in its low byte, if the instruction has them. See CDNA4 manual 7.2.1."""
    inst = ops.inst
    scales = []
    for index, field in enumerate(("scale0", "scale1")):
        operand = inst.operand(field)
        if operand is None:
            continue
        byte = BitField(index).read(inst.field("op_sel")) + 2 * BitField(index).read(inst.field("op_sel_hi"))
        bits = _F32_EXPONENT if operand.code in reg.INLINE_FLOATS else BitField(8 * byte, 8)
        with ops.under_exec(ops.all_lanes()):
            scales.append(ops.part(read_register(ops, operand), bits))
    return scales


def _arithmetic(ops: OpBuilder, shape: MatrixShape) -> Arithmetic:
    """How the target treats the numbers of a shape.

    It always rounds to nearest. Denormals depend on the types and the target: see CDNA2 manual 7.1 and CDNA3 manual 7.3.
    """
    features = ops.features
    flushes = features.matrix_flushes_16_bit_floats and shape.a in ("f16", "bf16")
    if shape.result == "i32":
        floats = None
    elif flushes:
        floats = float_modes.NEAREST_FLUSHED
    elif shape.a == "f32" and not features.matrix_keeps_f32_sums:
        floats = float_modes.SINGLE_NEAREST
    else:
        floats = float_modes.NEAREST
    may_saturate = features.matrix_can_saturate and ops.survey.mode_may_have(ModeBit.FP16_OVERFLOW, 1)
    saturation = Saturation.BY_MODE if may_saturate and shape.result != "f64" else Saturation.NEVER
    return Arithmetic(floats, flushes, saturation, has_ocp_floats=features.has_ocp_byte_floats)


def _single_input(ops: OpBuilder, slot: int, is_overwritten: bool) -> int:
    """An f32 A or B, or a copy of it. The multiplication reads it in place, and on some targets does not flush it."""
    if ops.features.matrix_keeps_f32_sums and ops.survey.mode_may_have(ModeBit.ALLOWS_F32_INPUTS, 0):
        return ops.compute(lanes.flush_single(), slot)
    if is_overwritten:
        return ops.compute(lanes.flip(), slot, 0)  # with no bits to invert, that copies every lane
    return slot


def _first_index_bit(shape: MatrixShape, cbsz: int, abid: int) -> int:
    """Where a sparse instruction's indices begin. Their register has several sets, and abid picks one.

    If either low bit of cbsz is set, it is the first. See CDNA3 manual 7.4.
    """
    if cbsz & 0b11:
        return 0
    bits_in_a_set = MatrixLayout(shape).inputs_per_lane("a")  # two for each element that is there, which half are
    return (abid * bits_in_a_set) % 32


@cache
def _lane_group_pattern(blgp: int) -> tuple[int, ...]:
    """The lane of B that each lane takes."""
    return tuple(quarter * _QUARTER_LANES + lane for quarter in _QUARTERS_TAKEN[blgp] for lane in range(_QUARTER_LANES))


def _block_broadcast(shape: MatrixShape, cbsz: int, abid: int) -> tuple[int, ...]:
    """The lane of A that each lane takes: in each group of 2^cbsz blocks, all take block `abid`.

    That is as the CDNA2 manual and AMD's matrix instruction calculator have it.
    """
    if not cbsz:
        return tuple(range(_LANES))
    group_blocks = min(1 << cbsz, shape.blocks)
    if abid >= group_blocks:
        raise Unsupported(f"cbsz:{cbsz} abid:{abid} names no block of A, and the result of that is undefined")
    order = []
    for lane in range(_LANES):
        block = (lane // shape.m) % shape.blocks
        block_in_group = block % group_blocks
        order.append(lane + (abid - block_in_group) * shape.m)
    return tuple(order)


def _filled(ops: OpBuilder, constant: int) -> int:
    """Two registers with a constant's dwords in every lane."""
    result = ops.temp(_CONSTANT_DWORDS)
    for dword in range(_CONSTANT_DWORDS):
        ops.add(lanes.fill(), result + dword, constant + dword)
    return result


def _rearranged(ops: OpBuilder, first: int, dwords: int, order: tuple[int, ...]) -> int:
    """Some registers, with each lane's value taken from the lane that `order` names."""
    if order == tuple(range(_LANES)):
        return first
    result = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.rearrange(order), result + dword, first + dword)
    return result


def _negated(ops: OpBuilder, first: int, dwords: int) -> int:
    """A copy of some registers that hold f64s, with the signs inverted."""
    result = ops.temp(dwords)
    for dword in range(dwords):
        is_upper = dword % 2 == 1
        ops.add(lanes.flip(), result + dword, first + dword, _SIGN_BIT if is_upper else 0)
    return result
