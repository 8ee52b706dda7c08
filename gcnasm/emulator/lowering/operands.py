"""The steps around a vector ALU instruction's arithmetic: GPR indexing, sign modifiers, flushing, omod and clamp."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from gcnasm.emulator.ir import F16, Float
from gcnasm.emulator.ir.ops import OpType, Port
from gcnasm.emulator.lowering.builder import OpBuilder
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.lanes import Indexing
from gcnasm.emulator.semantics.registry import Variant
from gcnasm.isa import Instruction, Operand
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import ModeBit
from gcnasm.isa.instruction import SOURCE_INDEX

_SOURCE_INDEXING = (Indexing.SRC0, Indexing.SRC1, Indexing.SRC2)
_OUTPUT_FACTORS = [int.from_bytes(struct.pack("<f", factor), "little") for factor in (1, 2, 4, 0.5)]  # by omod


def arithmetic_of(ops: OpBuilder) -> OpType:
    """The op at the heart of a vector instruction, in the variant that its modifiers and its target call for."""
    applying = {
        Variant.CLAMP: ops.inst.field("clamp"),  # not `modifier`: LLVM lacks it on v_mul_lo_u16, and the manual has it
        Variant.FLUSHED: ops.features.dot2_flushes_f16,
        Variant.UNFLUSHED: not ops.features.min_max_flush_by_mode,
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
    """A source as it is, or as GPR indexing redirects it."""
    first = ops.vector(operand, port)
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
    """The slot in which to make a result: the register, or if that may be indexed, a copy that is then written back."""
    slot = read_register(ops, operand)
    yield slot
    if ops.is_indexed:
        write_indexed(ops, operand, slot)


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
    if omod := ops.inst.modifier("omod"):
        ops.add(f"scale_f{port.type.width}", slot, slot, _OUTPUT_FACTORS[omod])
    if ops.inst.modifier("clamp"):
        ops.add(f"clamp_f{port.type.width}", slot, slot)
    if port.type is F16 and ops.survey.mode_may_have(ModeBit.ALLOWS_F16_RESULTS, 0):
        ops.add("flush_half", slot, slot, ModeBit.ALLOWS_F16_RESULTS)
