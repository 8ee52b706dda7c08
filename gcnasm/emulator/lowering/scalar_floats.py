"""Float arithmetic on SGPRs. It gives what the vector instruction would: see RDNA4 manual 6.8 and 7.10."""

from __future__ import annotations

from gcnasm.emulator.ir.ops import OpType, Port, Style
from gcnasm.emulator.lowering import vector
from gcnasm.emulator.lowering.builder import HIGH_HALF, OpBuilder
from gcnasm.emulator.lowering.operands import arithmetic_of, finish_result, flushed_input
from gcnasm.emulator.semantics import adapters
from gcnasm.isa import Operand
from gcnasm.isa import registers as reg


class ScalarOpBuilder(OpBuilder):
    """Adds the ops of a vector instruction, but with scalar slots wherever those have vector ones."""

    def _adapted(self, op_type: OpType) -> OpType:
        return adapters.on_scalars(super()._adapted(op_type)) if op_type.style is Style.LANE else op_type

    def temp(self, dwords: int = 1) -> int:
        return self.scalar_temp()

    def vector(self, operand: Operand, port: Port | None = None) -> int:
        return self.scalar(operand, port)


def lower(ops: OpBuilder) -> None:
    op_type = arithmetic_of(ops)
    read = [operand for operand in ops.inst.operands if operand.slot.access == "r"]
    written = [operand for operand in ops.inst.operands if "w" in operand.slot.access]
    if ops.operation.name == "s_cvt_hi_f32_f16":
        high_half = ops.part(ops.scalar(read[0]), HIGH_HALF)
        sources = [flushed_input(ops, high_half, op_type.inputs[0])]
    else:  # s_fmac has its destination as a third source
        sources = [vector.source(ops, *pair) for pair in zip(read + written, op_type.given_inputs, strict=False)]

    result = ops.scalar_result(written[0]) if written else reg.SCC
    ops.add(op_type, result, *sources)
    finish_result(ops, result, op_type.outputs[0])
