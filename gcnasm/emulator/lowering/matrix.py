"""Matrix instructions: their broadcasts and negations, and then the multiplication. See CDNA3 manual 7."""

from gcnasm.emulator.ir import float_modes
from gcnasm.emulator.lowering.builder import NOT_DEFINED, OpBuilder, Unsupported
from gcnasm.emulator.lowering.operands import read_register, write_indexed
from gcnasm.emulator.semantics import lanes, matrix
from gcnasm.emulator.semantics.matrix import ELEMENT_TYPES, MFMA_LANES, Arithmetic
from gcnasm.isa import MatrixShape, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import ModeBit

# The lane of B that each lane takes, for each value of blgp. See CDNA3 manual 7.1.5.2.
_LANE_GROUPS = (
    lambda lane: lane,
    lambda lane: lane % 32,
    lambda lane: lane % 32 + 32,
    lambda lane: (lane + 16) % 64,
    lambda lane: lane % 16,
    lambda lane: lane % 16 + 16,
    lambda lane: lane % 16 + 32,
    lambda lane: lane % 16 + 48,
)
# What the bits of blgp mean for f64. See CDNA3 manual 7.1.5.3.
_NEGATES_A = 1
_NEGATES_B = 2
_NEGATES_C = 4


def lower(ops: OpBuilder) -> None:
    inst = ops.inst
    d, a, b, c, *_ = inst.operands
    shape = _supported_shape(ops)
    a_slot = read_register(ops, a)
    b_slot = read_register(ops, b)
    adds_constant = c.code < reg.V0 and not shape.is_sparse
    c_dwords = 2 if adds_constant else c.dwords
    c_slot = _filled(ops, ops.scalar(c)) if c.code < reg.V0 else read_register(ops, c)
    first_index_bit = 0

    if shape.a == "f32":
        a_slot, b_slot = (_single_input(ops, slot, bool(d.mask & (a.mask | b.mask))) for slot in (a_slot, b_slot))
    if shape.is_sparse:  # abid picks a set of indices. See CDNA3 manual 7.4
        first_index_bit = 0 if inst.field("cbsz") & 3 else inst.field("abid") * matrix.inputs_per_lane(shape) % 32
    elif shape.a == "f64":
        negations = inst.field("blgp")
        if negations and "neg" not in inst.form.modifiers:
            raise Unsupported("blgp has no meaning for f64 on this target")
        a_slot = _negated(ops, a_slot, a.dwords) if negations & _NEGATES_A else a_slot
        b_slot = _negated(ops, b_slot, b.dwords) if negations & _NEGATES_B else b_slot
        c_slot = _negated(ops, c_slot, c_dwords) if negations & _NEGATES_C else c_slot
    else:
        a_slot = _rearranged(ops, a_slot, a.dwords, _block_broadcast(shape, inst.field("cbsz"), inst.field("abid")))
        b_slot = _rearranged(ops, b_slot, b.dwords, tuple(map(_LANE_GROUPS[inst.field("blgp")], range(MFMA_LANES))))

    multiply = matrix.multiply_matrices(shape, _arithmetic(ops, shape), adds_constant)
    d_slot = read_register(ops, d)
    ops.add(multiply, d_slot, a_slot, b_slot, c_slot, first_index_bit)
    if ops.is_indexed:
        write_indexed(ops, d, d_slot, ops.all_lanes())


def _supported_shape(ops: OpBuilder) -> MatrixShape:
    shape = ops.operation.matrix
    assert shape
    has_other_formats = ops.features.has_ocp_byte_floats and ops.operation.has(Trait.BYTE_FLOATS)
    has_other_sparsity = ops.features.has_wide_sparse_matrices and shape.is_sparse
    if shape.a not in ELEMENT_TYPES or has_other_formats or has_other_sparsity:
        raise Unsupported(NOT_DEFINED)
    return shape


def _arithmetic(ops: OpBuilder, shape: MatrixShape) -> Arithmetic:
    """It always rounds to nearest. Denormals depend on the types and the target: CDNA2 manual 7.1, CDNA3 manual 7.3."""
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
    return Arithmetic(floats, flushes, may_saturate and shape.result != "f64")


def _single_input(ops: OpBuilder, slot: int, is_overwritten: bool) -> int:
    """An f32 A or B. The multiplication reads it in place, and on some targets does not flush it."""
    if ops.features.matrix_keeps_f32_sums and ops.survey.mode_may_have(ModeBit.ALLOWS_F32_INPUTS, 0):
        return ops.compute(lanes.flush_single(), slot)
    return ops.compute(lanes.flip(), slot, 0) if is_overwritten else slot


def _block_broadcast(shape: MatrixShape, cbsz: int, abid: int) -> tuple[int, ...]:
    """The lane of A that each lane takes: in each group of 2^cbsz blocks, all take block `abid`.

    That is as the CDNA2 manual and AMD's matrix instruction calculator have it.
    """
    group = min(1 << cbsz, shape.blocks)
    if cbsz and abid >= group:
        raise Unsupported(f"cbsz:{cbsz} abid:{abid} names no block of A, and the result of that is undefined")
    order = []
    for lane in range(MFMA_LANES):
        place_in_group = lane // shape.m % shape.blocks % group
        order.append(lane + (abid - place_in_group) * shape.m if cbsz else lane)
    return tuple(order)


def _filled(ops: OpBuilder, constant: int) -> int:
    """Two registers with a constant's dwords in every lane."""
    result = ops.temp(2)
    for dword in range(2):
        ops.add(lanes.fill(), result + dword, constant + dword)
    return result


def _rearranged(ops: OpBuilder, first: int, dwords: int, order: tuple[int, ...]) -> int:
    if order == tuple(range(MFMA_LANES)):
        return first
    result = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.rearrange(order), result + dword, first + dword)
    return result


def _negated(ops: OpBuilder, first: int, dwords: int) -> int:
    result = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.flip(), result + dword, first + dword, (dword % 2) << 31)
    return result
