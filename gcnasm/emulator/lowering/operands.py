"""The steps around a vector ALU instruction's arithmetic: GPR indexing, sign modifiers, flushing, omod and clamp."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from gcnasm.emulator.ir import F16, Float
from gcnasm.emulator.ir.ops import OpType, Port
from gcnasm.emulator.lowering import dpp
from gcnasm.emulator.lowering.builder import OpBuilder
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.lanes import Indexing
from gcnasm.emulator.semantics.registry import Variant
from gcnasm.isa import Instruction, Operand, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import ModeBit
from gcnasm.isa.instruction import SOURCE_INDEX

_SOURCE_INDEXING = (Indexing.SRC0, Indexing.SRC1, Indexing.SRC2)
_OUTPUT_FACTORS = [int.from_bytes(struct.pack("<f", factor), "little") for factor in (1, 2, 4, 0.5)]  # by omod


def arithmetic_of(ops: OpBuilder) -> OpType:
    """The op at the heart of a vector instruction, in the variant that its modifiers and its target call for."""
    is_dot = ops.operation.has(Trait.DOT)
    applying = {
        Variant.CLAMP: ops.inst.field("clamp"),  # not `modifier`: LLVM lacks it on v_mul_lo_u16, and the manual has it
        Variant.FLUSHED: ops.features.dot2_flushes_f16,
        Variant.UNFLUSHED: ops.features.dots_keep_denormals if is_dot else not ops.features.min_max_flush_by_mode,
        Variant.NO_IEEE_MODE: not ops.features.has_ieee_mode,
        Variant.FLUSHED_AS_INPUT: ops.features.min_max_flush_only_inputs,
        Variant.FLAGS_ZEROS: ops.features.div_scale_flags_zeros,
        Variant.OCP: ops.features.has_ocp_byte_floats,
        Variant.REDUCED_RANGE: ops.features.trig_has_reduced_range,
    }
    return ops.arithmetic(ops.operation.base, [variant for variant, applies in applying.items() if applies])


def _indexing_of(inst: Instruction, operand: Operand) -> Indexing:
    """Which bit of m0 turns GPR indexing on for an operand. See Vega manual 6.6.2."""
    field = operand.slot.field
    if field == "vsrc1" and inst.operands[2].slot.field == "literal":  # v_madmk and v_fmamk add it, as a third source
        return Indexing.SRC2
    return _SOURCE_INDEXING[SOURCE_INDEX[field]] if field in SOURCE_INDEX else Indexing.DST


def read_register(ops: OpBuilder, operand: Operand, port: Port | None = None) -> int:
    """A source as it is, as GPR indexing redirects it, and as DPP moves it."""
    first = _indexed(ops, operand, ops.vector(operand, port))
    if ops.inst.form.is_dpp and operand.slot.field == "src0":
        return dpp.moved(ops, first, operand.dwords)
    return first


def _indexed(ops: OpBuilder, operand: Operand, first: int) -> int:
    if operand.code < reg.V0 or not ops.is_indexed:
        return first
    moved = ops.temp(operand.dwords)
    for dword in range(operand.dwords):
        ops.add(lanes.read_indexed(), moved + dword, first + dword, _indexing_of(ops.inst, operand))
    return moved


def write_indexed(ops: OpBuilder, operand: Operand, source: int, mask: int = reg.EXEC) -> None:
    """Moves the lanes of a mask from temporaries to a destination, as GPR indexing redirects it."""
    indexing = _indexing_of(ops.inst, operand)
    for dword in range(operand.dwords):
        ops.add(lanes.write_indexed(), source + dword, operand.code - reg.V0 + dword, indexing, mask)


@contextmanager
def destination(ops: OpBuilder, operand: Operand) -> Iterator[int]:
    """The slot in which to make a result. It starts with the register's value, and is that register where it can be."""
    if writes_directly(ops):
        yield operand.code - reg.V0
        return
    copy = ops.temp(operand.dwords)
    ops.move(copy, read_register(ops, operand), operand.dwords)
    yield copy
    write_result(ops, operand, copy)


def writes_directly(ops: OpBuilder) -> bool:
    """Whether a result goes to the register that the instruction names, in all the lanes that are on."""
    return ops.dpp_lanes is None and not ops.is_indexed


def written_lanes(ops: OpBuilder) -> int:
    """The slot with the mask of the lanes that are on, and that DPP lets be written."""
    if ops.dpp_lanes is None:
        return reg.EXEC
    mask = ops.scalar_temp()
    ops.and_masks(mask, reg.EXEC, ops.dpp_lanes)
    return mask


def write_result(ops: OpBuilder, operand: Operand, made: int) -> None:
    """Moves a result from temporaries to its destination, in the lanes that DPP allows."""
    register = operand.code - reg.V0
    if ops.is_indexed:
        write_indexed(ops, operand, made, written_lanes(ops))
    elif ops.dpp_lanes is None:
        ops.move(register, made, operand.dwords)
    else:
        for dword in range(operand.dwords):
            ops.add("v_cndmask_b32", register + dword, register + dword, made + dword, ops.dpp_lanes)


def with_sign(ops: OpBuilder, slot: int, width: int, negated: bool, absolute: bool) -> int:
    """A float of this width, with its sign cleared if `absolute`, and then inverted if `negated`."""
    if not (negated or absolute):
        return slot
    top_dword, sign_bit = divmod(width - 1, 32)
    cleared = 1 << sign_bit if absolute else 0
    inverted = 1 << sign_bit if negated else 0
    result = ops.temp(top_dword + 1)
    ops.move(result, slot, top_dword)
    ops.add("change_sign", result + top_dword, slot + top_dword, ~cleared, inverted)
    return result


def flushed_input(ops: OpBuilder, slot: int, port: Port) -> int:
    """An input, which if it is an f16 is flushed as MODE says. Wider floats are flushed by their op's own mode."""
    if port.type is F16 and ops.survey.mode_may_have(ModeBit.ALLOWS_F16_INPUTS, 0):
        return ops.compute("flush_half", slot, ModeBit.ALLOWS_F16_INPUTS)
    return slot


def finish_result(ops: OpBuilder, slot: int, port: Port) -> None:
    """Applies the output modifier, the clamp and the flush of an f16 to a float result, in place."""
    if not issubclass(port.type, Float):
        return
    features = ops.features
    if omod := ops.inst.modifier("omod"):
        scale = "always_scale" if features.omod_ignores_mode else "scale"
        ops.add(f"{scale}_f{port.type.width}", slot, slot, _OUTPUT_FACTORS[omod])
    if ops.inst.modifier("clamp") and not (ops.operation.has(Trait.DOT) and features.float_dots_ignore_clamp):
        clamp = "clamp" if features.has_ieee_mode else "clamp_nan_to_zero"
        ops.add(f"{clamp}_f{port.type.width}", slot, slot)
    keeps_denormals = ops.operation.has(Trait.DOT) or (
        ops.operation.has(Trait.PICKS_FLOAT) and features.min_max_flush_only_inputs
    )
    if port.type is F16 and ops.survey.mode_may_have(ModeBit.ALLOWS_F16_RESULTS, 0) and not keeps_denormals:
        ops.add("flush_half", slot, slot, ModeBit.ALLOWS_F16_RESULTS)
