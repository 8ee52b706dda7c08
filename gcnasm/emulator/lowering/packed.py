"""Packed, mixed and dot instructions, which are made of the ordinary ones. See Vega manual 6.7."""

from dataclasses import replace
from typing import NamedTuple

from gcnasm.emulator.ir import F16
from gcnasm.emulator.ir.ops import Place, Port
from gcnasm.emulator.lowering.builder import HIGH_HALF, LOW_HALF, NOT_DEFINED, OpBuilder, Unsupported
from gcnasm.emulator.lowering.operands import (
    arithmetic_of,
    destination,
    finish_result,
    flushed_input,
    read_register,
    with_sign,
)
from gcnasm.emulator.semantics.registry import Variant
from gcnasm.isa import BitField, Operand, Role

_F16_PORT = Port(Place.VECTOR, F16)
_ALL_SOURCES = 0b111

_DOTS_OF_PAIRS = ("v_dot2_f32_f16", "v_dot2_f32_bf16", "v_dot2_i32_i16", "v_dot2_u32_u16")
_SIGNED_DOTS = {"v_dot4_i32_i8": 4, "v_dot8_i32_i4": 8}  # with how many elements each has


class _Selection(NamedTuple):
    """The modifiers for one half of a result. Each has a bit for each source."""

    takes_high: int
    negates: int


def _selections(ops: OpBuilder) -> tuple[_Selection, _Selection]:
    """For the low half and for the high half."""
    inst = ops.inst
    if not inst.form.selects_halves:
        negates = inst.field("src0_neg") | (inst.field("src1_neg") << 1)  # DPP has these
        return _Selection(0, negates), _Selection(_ALL_SOURCES, negates)
    op_sel_hi = inst.field("op_sel_hi") | (inst.field("op_sel_hi2") << 2)
    return _Selection(inst.field("op_sel"), inst.field("neg")), _Selection(op_sel_hi, inst.field("neg_hi"))


def _half(ops: OpBuilder, operand: Operand, slot: int, index: int, selection: _Selection) -> int:
    """The half of source number `index` that a selection takes. Those of a pair of registers are dwords."""
    takes_high = BitField(index).read(selection.takes_high)
    negated = bool(BitField(index).read(selection.negates))
    if operand.dwords == 2:
        return with_sign(ops, slot + takes_high, 32, negated, absolute=False)
    return with_sign(ops, ops.part(slot, HIGH_HALF) if takes_high else slot, 16, negated, absolute=False)


def lower_packed(ops: OpBuilder) -> None:
    inst = ops.inst
    if inst.form.is_sdwa:
        raise Unsupported(NOT_DEFINED)
    result, *operands = inst.operands
    if result.slot.role is Role.ACCUMULATOR:
        operands.append(result)
    sources = [read_register(ops, operand) for operand in operands]
    if ops.operation.name == "v_pk_mov_b32":  # each source gives one dword, and op_sel says which
        chosen = [slot + BitField(index).read(inst.field("op_sel")) for index, slot in enumerate(sources)]
        low, high = (ops.compute("v_mov_b32", slot) for slot in chosen)
    else:
        low, high = (_half_of_result(ops, operands, sources, selection) for selection in _selections(ops))
    with destination(ops, result) as first:
        if result.dwords == 2:
            ops.move(first, low)
            ops.move(first + 1, high)
        else:
            ops.add("pack_halves", first, low, high)


def _half_of_result(ops: OpBuilder, operands: list[Operand], sources: list[int], selection: _Selection) -> int:
    op_type = arithmetic_of(ops)
    (port,) = op_type.outputs
    inputs = [
        flushed_input(ops, _half(ops, operand, slot, index, selection), port)
        for index, (operand, slot) in enumerate(zip(operands, sources, strict=True))
    ]
    half = ops.compute(op_type, *inputs)
    finish_result(ops, half, port)
    return half


def lower_mixed(ops: OpBuilder) -> None:
    """v_mad_mix and v_fma_mix, which compute in f32.

    v_mad_mix flushes f16 denormals whatever MODE says. Mesa's ACO found that on hardware.
    """
    always_flushes = ops.operation.base == "v_mad_f32"
    result, *operands = ops.inst.operands
    sources = [_mixed_source(ops, operand, index, always_flushes) for index, operand in enumerate(operands)]
    op_type = arithmetic_of(ops)
    if not result.slot.keeps_part:
        with destination(ops, result) as first:
            ops.add(op_type, first, *sources)
            finish_result(ops, first, op_type.outputs[0])
        return
    half = ops.compute("v_cvt_f16_f32", ops.compute(op_type, *sources))
    finish_result(ops, half, _F16_PORT)
    if always_flushes:
        half = ops.compute("always_flush_half", half)
    with destination(ops, result) as first:
        ops.put_part(first, half, HIGH_HALF if result.slot.role is Role.HIGH_HALF else LOW_HALF, first)


def _mixed_source(ops: OpBuilder, operand: Operand, index: int, always_flushes: bool) -> int:
    """As an f32. Here op_sel_hi says which sources are f16, and op_sel in which half."""
    op_sel, op_sel_hi = (selection.takes_high for selection in _selections(ops))
    if BitField(index).read(op_sel_hi):
        slot = read_register(ops, operand)
        if BitField(index).read(op_sel):
            slot = ops.part(slot, HIGH_HALF)
        slot = ops.compute("always_flush_half", slot) if always_flushes else flushed_input(ops, slot, _F16_PORT)
        slot = ops.compute("v_cvt_f32_f16", slot)
    else:
        slot = read_register(ops, operand._replace(slot=replace(operand.slot, type="f32")))
    return with_sign(ops, slot, 32, *ops.inst.source_modifiers(index))


def lower_dot(ops: OpBuilder) -> None:
    """Those of two 16-bit elements take the packed modifiers. In RDNA's of integers, neg_lo says which are signed."""
    result, a, b, c = ops.inst.operands
    op_type = arithmetic_of(ops)
    sources = [read_register(ops, operand) for operand in (a, b, c)]
    selections = _selections(ops)
    if ops.features.dots_take_signs_from_neg and ops.operation.name in _SIGNED_DOTS:
        kinds = "".join("i" if BitField(index).read(ops.inst.field("neg")) else "u" for index in range(2))
        variants = [Variant.CLAMP] if ops.inst.field("clamp") else []
        op_type = ops.arithmetic(f"dot{_SIGNED_DOTS[ops.operation.name]}_{kinds}", variants)
    if ops.operation.name in _DOTS_OF_PAIRS:
        for index, operand in enumerate((a, b)):
            halves = (_half(ops, operand, sources[index], index, selection) for selection in selections)
            sources[index] = ops.compute("pack_halves", *halves)
    if op_type.floats:  # on the addend, neg_hi takes the absolute value
        negated, absolute = (bool(BitField(2).read(selection.negates)) for selection in selections)
        sources[2] = with_sign(ops, sources[2], 32, negated, absolute)
    with destination(ops, result) as first:
        ops.add(op_type, first, *sources)
        finish_result(ops, first, op_type.outputs[0])
