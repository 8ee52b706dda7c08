"""Packed, mixed, dot and matrix instructions. The first three are made of the ordinary ones."""

from dataclasses import replace

from gcnasm.emulator.builder import F16
from gcnasm.emulator.lowering.sequence import Sequence, Unsupported
from gcnasm.emulator.lowering.vector import finish, flushed_input, meaning, read_register, with_sign
from gcnasm.emulator.ops import Port
from gcnasm.emulator.semantics import lanes, matrix
from gcnasm.emulator.semantics.convert import BYTE_FLOATS
from gcnasm.isa import Operand
from gcnasm.isa import registers as reg

_HALF = Port("vector", F16)
# The lane of B that each lane takes, for each value of blgp.
_LANE_GROUPS = (
    lambda lane: lane,
    lambda lane: lane % 32,
    lambda lane: lane % 32 + 32,
    lambda lane: (lane + 16) % 64,
    *(lambda lane, first=first: lane % 16 + first for first in (0, 16, 32, 48)),
)


def _selects(ops: Sequence) -> tuple[int, int]:
    """For the low and the high result, a bit for each source that says which of its halves is taken."""
    inst = ops.inst
    if inst.encoding.name != "VOP3P":
        return 0, 7
    return inst.field("op_sel"), inst.field("op_sel_hi") | inst.field("op_sel_hi2") << 2


def _half(ops: Sequence, operand: Operand, slot: int, index: int, upper: int) -> int:
    taken = _selects(ops)[upper] >> index & 1
    is_wide = operand.dwords == 2
    part = slot + taken if is_wide else ops.part(slot, 16, 16) if taken else slot
    negated = ops.inst.encoding.name == "VOP3P" and ops.inst.field(("neg", "neg_hi")[upper]) >> index & 1
    return with_sign(ops, part, 32 if is_wide else 16, bool(negated), False)


def lower_packed(ops: Sequence) -> None:
    inst = ops.inst
    result, *operands = inst.operands
    operands += [result] * ("fmac" in inst.mnemonic)  # which LLVM's tables do not list as reading its result
    slots = [read_register(ops, operand) for operand in operands]
    first = result.code - reg.V0
    if inst.mnemonic == "v_pk_mov_b32":
        halves = [ops.compute("v_mov_b32", slot + (inst.field("op_sel") >> n & 1)) for n, slot in enumerate(slots)]
    else:
        step = meaning(inst.mnemonic.replace("_pk", ""), ops.target, clamp=bool(inst.modifier("clamp")))
        halves = []
        for upper in (0, 1):
            parts = (
                _half(ops, one, slot, index, upper)
                for index, (one, slot) in enumerate(zip(operands, slots, strict=True))
            )
            halves.append(ops.compute(step, *(flushed_input(ops, part, step.outputs[0]) for part in parts)))
            finish(ops, halves[-1], step.outputs[0])
    if result.dwords == 2:
        ops.move(first, halves[0])
        ops.move(first + 1, halves[1])
    else:
        ops.add("v_pack_b32_f16", first, *halves)


def lower_mixed(ops: Sequence) -> None:
    """v_mad_mix and v_fma_mix: op_sel_hi says which sources are f16, and op_sel in which half."""
    inst = ops.inst
    result, *operands = inst.operands
    (upper, is_half), sources = _selects(ops), []
    for index, operand in enumerate(operands):
        if is_half >> index & 1:
            slot = read_register(ops, operand)
            slot = flushed_input(ops, ops.part(slot, 16, 16) if upper >> index & 1 else slot, _HALF)
            slot = ops.compute("v_cvt_f32_f16", slot)
        else:
            slot = read_register(ops, operand._replace(slot=replace(operand.slot, type="f32")))
        sources.append(with_sign(ops, slot, 32, *inst.source_modifiers(index)))
    step = meaning(f"{inst.mnemonic[:5]}_f32", ops.target)
    if inst.mnemonic.endswith("f32"):
        ops.add(step, result.code - reg.V0, *sources)
        finish(ops, result.code - reg.V0, step.outputs[0])
        return
    half = ops.compute("v_cvt_f16_f32", ops.compute(step, *sources))
    finish(ops, half, _HALF)
    ops.put_part(result.code - reg.V0, half, 16 * ("mixhi" in inst.mnemonic), 16)


def lower_dot(ops: Sequence) -> None:
    inst = ops.inst
    result, *operands = inst.operands
    step = meaning(inst.mnemonic, ops.target, clamp=bool(inst.modifier("clamp")))
    slots = [read_register(ops, operand) for operand in operands]
    if inst.mnemonic.startswith("v_dot2"):
        for index, operand in enumerate(operands[:2]):
            halves = (_half(ops, operand, slots[index], index, upper) for upper in (0, 1))
            slots[index] = ops.compute("v_pack_b32_f16", *halves)
        if inst.mnemonic.endswith("f16"):
            slots[2] = with_sign(ops, slots[2], 32, bool(inst.field("neg") & 4), bool(inst.field("neg_hi") & 4))
    ops.add(step, result.code - reg.V0, *slots)
    finish(ops, result.code - reg.V0, step.outputs[0])


def lower_matrix(ops: Sequence) -> None:
    inst = ops.inst
    d, a, b, c, *_ = inst.operands
    shape = matrix.shape_of(inst.mnemonic, d.dwords)
    if shape is None or (ops.target.name == "gfx950" and (shape.is_sparse or shape.a in BYTE_FLOATS)):
        raise Unsupported("it is not among the instructions that the emulator has")
    size, source, pattern = inst.field("cbsz"), inst.field("abid"), inst.field("blgp")
    a_slot, b_slot, c_slot, first_bit = ops.vector(a), ops.vector(b), c.code - reg.V0, 0
    if d.mask & (a.mask | b.mask) and shape.a == "f32":  # which is read in place
        a_slot, b_slot = ops.temp(), ops.temp()
        ops.add(lanes.flip, a_slot, ops.vector(a), 0)
        ops.add(lanes.flip, b_slot, ops.vector(b), 0)
    if shape.is_sparse:
        first_bit = 0 if size else source * shape.per_lane % 32
    elif shape.a == "f64" and pattern:
        if "neg" not in inst.form.modifiers:
            raise Unsupported("blgp has no meaning for f64 on this target")
    elif size or pattern:

        def from_block(lane: int) -> int:
            block = lane // shape.m % shape.blocks
            return (lane + ((block >> size << size) + source % (1 << size) - block) * shape.m) % 64

        a_slot = _rearranged(ops, a_slot, a.dwords, tuple(map(from_block, range(64))))
        b_slot = _rearranged(ops, b_slot, b.dwords, tuple(map(_LANE_GROUPS[pattern], range(64))))
    if c.code < reg.V0:
        c_slot, constant = ops.temp(2), ops.scalar(c)
        for dword in range(2):
            ops.add(lanes.fill, c_slot + dword, constant + dword)
    if shape.a == "f64":
        a_slot = _negated(ops, a_slot, 2) if (pattern ^ pattern >> 1) & 1 else a_slot
        c_slot = _negated(ops, c_slot, c.dwords if c.code >= reg.V0 else 2) if pattern & 4 else c_slot
    step = matrix.multiply(shape, adds_constant=c.code < reg.V0 and not shape.is_sparse)
    ops.add(step, d.code - reg.V0, a_slot, b_slot, c_slot, first_bit)


def _rearranged(ops: Sequence, first: int, dwords: int, order: tuple[int, ...]) -> int:
    if order == tuple(range(64)):
        return first
    result = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.rearrange(order), result + dword, first + dword)
    return result


def _negated(ops: Sequence, first: int, dwords: int) -> int:
    result = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.flip, result + dword, first + dword, dword % 2 << 31)
    return result
