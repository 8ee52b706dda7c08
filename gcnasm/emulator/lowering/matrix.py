"""Matrix instructions: their broadcasts and negations, and then the multiplication. See CDNA3 manual 7."""

from gcnasm.emulator import float_modes
from gcnasm.emulator.lowering.sequence import Sequence, Unsupported
from gcnasm.emulator.lowering.vector import read_register, write_indexed
from gcnasm.emulator.semantics import lanes, matrix
from gcnasm.emulator.semantics.convert import BYTE_FLOATS
from gcnasm.emulator.semantics.matrix import Arithmetic, Shape
from gcnasm.emulator.state import LANES
from gcnasm.isa import registers as reg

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
_NEGATES_A, _NEGATES_B, _NEGATES_C = 1, 2, 4  # what blgp means for f64. See CDNA3 manual 7.1.5.3


def lower(ops: Sequence) -> None:
    inst = ops.inst
    d, a, b, c, *_ = inst.operands
    shape = matrix.shape_of(inst.mnemonic, d.dwords)
    if shape is None or (ops.target.name == "gfx950" and (shape.is_sparse or shape.a in BYTE_FLOATS)):
        raise Unsupported("it is not among the instructions that the emulator has")
    a_slot, b_slot = read_register(ops, a), read_register(ops, b)
    adds_constant = c.code < reg.V0 and not shape.is_sparse
    c_dwords = 2 if adds_constant else c.dwords
    c_slot = _filled(ops, ops.scalar(c)) if c.code < reg.V0 else read_register(ops, c)
    first_index_bit = 0

    if shape.a == "f32":
        a_slot, b_slot = (_single_input(ops, slot, bool(d.mask & (a.mask | b.mask))) for slot in (a_slot, b_slot))
    if shape.is_sparse:  # abid picks a set of indices. See CDNA3 manual 7.4
        first_index_bit = 0 if inst.field("cbsz") & 3 else inst.field("abid") * shape.per_lane % 32
    elif shape.a == "f64":
        negations = inst.field("blgp")
        if negations and "neg" not in inst.form.modifiers:
            raise Unsupported("blgp has no meaning for f64 on this target")
        a_slot = _negated(ops, a_slot, a.dwords) if negations & _NEGATES_A else a_slot
        b_slot = _negated(ops, b_slot, b.dwords) if negations & _NEGATES_B else b_slot
        c_slot = _negated(ops, c_slot, c_dwords) if negations & _NEGATES_C else c_slot
    else:
        a_slot = _rearranged(ops, a_slot, a.dwords, _block_broadcast(shape, inst.field("cbsz"), inst.field("abid")))
        b_slot = _rearranged(ops, b_slot, b.dwords, tuple(map(_LANE_GROUPS[inst.field("blgp")], range(LANES))))

    step = matrix.multiply(shape, _arithmetic(ops, shape), adds_constant=adds_constant)
    d_slot = read_register(ops, d)
    ops.add(step, d_slot, a_slot, b_slot, c_slot, first_index_bit)
    if ops.is_indexed:
        write_indexed(ops, d, d_slot, ops.all_lanes())


def _arithmetic(ops: Sequence, shape: Shape) -> Arithmetic:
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
    may_saturate = features.matrix_can_saturate and ops.survey.mode_may_have(float_modes.FP16_OVERFLOW, 1)
    return Arithmetic(floats, flushes, may_saturate and shape.result != "f64")


def _single_input(ops: Sequence, slot: int, is_overwritten: bool) -> int:
    """An f32 A or B. The multiplication reads it in place, and on some targets does not flush it."""
    if ops.features.matrix_keeps_f32_sums and ops.survey.mode_may_have(float_modes.ALLOWS_F32_INPUTS, 0):
        ops.add(lanes.flush_single, flushed := ops.temp(), slot)
        return flushed
    if is_overwritten:
        ops.add(lanes.flip, copy := ops.temp(), slot, 0)
        return copy
    return slot


def _block_broadcast(shape: Shape, cbsz: int, abid: int) -> tuple[int, ...]:
    """The lane of A that each lane takes: in each group of 2^cbsz blocks, all take block `abid`.

    That is as the CDNA2 manual and AMD's matrix instruction calculator have it.
    """
    group = min(1 << cbsz, shape.blocks)
    if cbsz and abid >= group:
        raise Unsupported(f"cbsz:{cbsz} abid:{abid} names no block of A, and the result of that is undefined")
    order = []
    for lane in range(LANES):
        place_in_group = lane // shape.m % shape.blocks % group
        order.append(lane + (abid - place_in_group) * shape.m if cbsz else lane)
    return tuple(order)


def _filled(ops: Sequence, constant: int) -> int:
    """Two registers with a constant's dwords in every lane."""
    result = ops.temp(2)
    for dword in range(2):
        ops.add(lanes.fill, result + dword, constant + dword)
    return result


def _rearranged(ops: Sequence, first: int, dwords: int, order: tuple[int, ...]) -> int:
    if order == tuple(range(LANES)):
        return first
    result = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.rearrange(order), result + dword, first + dword)
    return result


def _negated(ops: Sequence, first: int, dwords: int) -> int:
    result = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.flip, result + dword, first + dword, (dword % 2) << 31)
    return result
