"""Packed, mixed and dot instructions, which are made of the ordinary ones."""

from dataclasses import replace

from gcnasm.emulator.builder import F16
from gcnasm.emulator.lowering.sequence import Sequence
from gcnasm.emulator.lowering.vector import destination, finish, flushed_input, meaning, read_register, with_sign
from gcnasm.emulator.ops import Port
from gcnasm.isa import Operand

_HALF = Port("vector", F16)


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
    if "r" in result.slot.access:
        operands.append(result)
    slots = [read_register(ops, operand) for operand in operands]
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
    with destination(ops, result) as first:
        if result.dwords == 2:
            ops.move(first, halves[0])
            ops.move(first + 1, halves[1])
        else:
            ops.add("pack_halves", first, *halves)


def lower_mixed(ops: Sequence) -> None:
    """v_mad_mix and v_fma_mix: op_sel_hi says which sources are f16, and op_sel in which half.

    v_mad_mix flushes f16 denormals whatever MODE says. Mesa's ACO found that on hardware.
    """
    inst = ops.inst
    always_flushes = inst.mnemonic.startswith("v_mad")
    result, *operands = inst.operands
    (upper, is_half), sources = _selects(ops), []
    for index, operand in enumerate(operands):
        if is_half >> index & 1:
            slot = read_register(ops, operand)
            slot = ops.part(slot, 16, 16) if upper >> index & 1 else slot
            slot = ops.compute("always_flush_half", slot) if always_flushes else flushed_input(ops, slot, _HALF)
            slot = ops.compute("v_cvt_f32_f16", slot)
        else:
            slot = read_register(ops, operand._replace(slot=replace(operand.slot, type="f32")))
        sources.append(with_sign(ops, slot, 32, *inst.source_modifiers(index)))
    step = meaning(f"{inst.mnemonic[:5]}_f32", ops.target)
    if inst.mnemonic.endswith("f32"):
        with destination(ops, result) as first:
            ops.add(step, first, *sources)
            finish(ops, first, step.outputs[0])
        return
    half = ops.compute("v_cvt_f16_f32", ops.compute(step, *sources))
    finish(ops, half, _HALF)
    if always_flushes:
        half = ops.compute("always_flush_half", half)
    with destination(ops, result) as first:
        ops.put_part(first, half, 16 * ("mixhi" in inst.mnemonic), 16)


def lower_dot(ops: Sequence) -> None:
    inst = ops.inst
    result, *operands = inst.operands
    step = meaning(inst.mnemonic, ops.target, clamp=bool(inst.modifier("clamp")))
    slots = [read_register(ops, operand) for operand in operands]
    if inst.mnemonic.startswith("v_dot2"):
        for index, operand in enumerate(operands[:2]):
            halves = (_half(ops, operand, slots[index], index, upper) for upper in (0, 1))
            slots[index] = ops.compute("pack_halves", *halves)
        if inst.mnemonic.endswith("f16"):
            slots[2] = with_sign(ops, slots[2], 32, bool(inst.field("neg") & 4), bool(inst.field("neg_hi") & 4))
    with destination(ops, result) as first:
        ops.add(step, first, *slots)
        finish(ops, first, step.outputs[0])
