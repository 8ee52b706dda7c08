"""Scalar memory instructions. See Vega manual 7, and RDNA4 manual 8."""

from __future__ import annotations

from gcnasm.emulator.lowering.builder import OpBuilder
from gcnasm.emulator.lowering.memory import defined_update, second_operand
from gcnasm.emulator.semantics import control, memory
from gcnasm.emulator.semantics.memory import dwords_in
from gcnasm.isa import Direction, Space, Trait

_SCALAR_SCRATCH_UNIT = 64  # bytes, in which the register offset of a scalar scratch instruction counts


def lower(ops: OpBuilder) -> None:
    inst = ops.inst
    access = ops.operation.memory
    if ops.operation.has(Trait.READS_CLOCK):
        ops.add(control.read_clock(), ops.scalar_result(inst.operands[0]))
    if access is None:
        return
    data = ops.scalar_result(ops.operand("sdata"))
    base = ops.operand("sbase").code
    dwords = dwords_in(access.size)
    register = inst.operand("soffset") or inst.operand("sindex")
    is_plain_load = access.space is Space.GLOBAL and access.direction is Direction.LOAD and access.size >= 4
    may_poll = inst.passes_nearest_cache  # and then checks want its address
    if is_plain_load and not register and not may_poll:
        ops.add(memory.scalar_load_at_offset(dwords), data, base, inst.offset)
        return

    offset = ops.scalar(register) if register else ops.constant(0)
    if access.space is Space.SCRATCH:
        offset = ops.compute("s_mul_i32", offset, ops.constant(_SCALAR_SCRATCH_UNIT))
    address = ops.scalar_temp()
    in_range = ops.scalar_temp()
    low_bits = min(access.size, 4) - 1
    if access.space is Space.BUFFER:
        ops.add("scalar_buffer_address", address, in_range, base, base + 2, offset, inst.offset, low_bits)
    else:
        ops.add("scalar_address", address, in_range, base, offset, inst.offset, low_bits)
    if access.direction is Direction.ATOMIC:
        old = data if inst.returns_old_value else ops.scalar_temp()
        ops.add(
            memory.scalar_atomic(defined_update(access)), old, address, in_range, data, second_operand(access, data)
        )
    elif access.direction is Direction.STORE:
        ops.add(memory.scalar_store(dwords), data, address, in_range)
    elif access.size < 4:
        ops.add(memory.scalar_load_part(access.size, access.is_signed), data, address, in_range)
    else:
        ops.add(memory.scalar_load(dwords), data, address, in_range)
