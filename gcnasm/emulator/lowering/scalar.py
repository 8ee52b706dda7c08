"""Scalar ALU instructions on integers."""

from __future__ import annotations

from gcnasm.emulator.ir import Bool
from gcnasm.emulator.lowering.builder import OpBuilder
from gcnasm.emulator.lowering.control import put_code_address
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.lanes import INDEX_IN_M0, Indexing
from gcnasm.emulator.semantics.registry import Variant
from gcnasm.isa import Trait
from gcnasm.isa import registers as reg


def lower(ops: OpBuilder) -> None:
    """An ordinary scalar ALU instruction. A Bool among its op's inputs or outputs is SCC."""
    op_type = ops.arithmetic(ops.operation.name, [Variant.TIE_SETS_SCC] if ops.features.max_sets_scc_on_tie else [])
    written = [operand for operand in ops.inst.operands if "w" in operand.slot.access]
    results = [ops.scalar_result(operand) for operand in written]

    # An op with more inputs than the instruction has sources takes the destination's old value.
    operands = iter([operand for operand in ops.inst.operands if operand.slot.access == "r"] + written)
    sources = [reg.SCC if port.type is Bool else ops.scalar(next(operands), port) for port in op_type.inputs]

    if ops.operation.has(Trait.EXEC_LOGIC):
        sources = [sources[0], reg.EXEC]
        results.append(reg.EXEC)
    if op_type.outputs[-1].type is Bool:
        results.append(reg.SCC)
    ops.add(op_type, *results, *sources)


def lower_relative_move(ops: OpBuilder) -> None:
    """The s_movrel instructions."""
    result, source = ops.inst.operands
    value = ops.scalar(source)
    if ops.operation.has(Trait.RELATIVE_SOURCE):
        value = ops.scalar_temp()
        index = _index(ops, Indexing.BY_M0_FOR_SOURCE)
        for dword in range(result.dwords):
            ops.add(lanes.read_relative_scalar(), value + dword, source.code + dword, index)

    if ops.operation.has(Trait.RELATIVE_DESTINATION):
        index = _index(ops, Indexing.BY_M0_FOR_RESULT)
        for dword in range(result.dwords):
            ops.add(lanes.write_relative_scalar(), value + dword, result.code + dword, index)
    else:
        ops.add(f"s_mov_b{32 * result.dwords}", ops.scalar_result(result), value)


def _index(ops: OpBuilder, if_two: Indexing) -> int:
    """The slot with what is added to a register's number."""
    if not ops.operation.has(Trait.TWO_INDICES):
        return reg.M0
    bits = INDEX_IN_M0[if_two]
    return ops.compute("get_field", reg.M0, bits.low, bits.mask)


def lower_get_pc(ops: OpBuilder) -> None:
    put_code_address(ops, ops.scalar_result(ops.inst.operands[0]), ops.address + ops.inst.size)
