"""Scalar ALU instructions, and those that read or set the state of the wave."""

from typing import NamedTuple

from gcnasm.emulator.ir import Bool, slots
from gcnasm.emulator.lowering.builder import OpBuilder, Unsupported
from gcnasm.emulator.lowering.control import put_code_address
from gcnasm.emulator.semantics import control, lanes
from gcnasm.emulator.semantics.control import SystemValue
from gcnasm.emulator.semantics.registry import Variant
from gcnasm.isa import BitField, Flow, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import HardwareRegister, ModeBit, hardware_field, hardware_register_name

# The fields of m0 under GPR indexing. See Vega manual 6.6.1.
_GPR_INDEX = BitField(0, 8)
_INDEXED_OPERANDS = BitField(12, 4)
# Vega manual 3.10.1. On gfx8, LLVM clears it before a GWS instruction, and repeats that for as long as it comes back set.
_MEMORY_VIOLATION = (HardwareRegister.TRAPSTS, BitField(8))


class _GprIndexControl(NamedTuple):
    """What one of the s_set_gpr_idx instructions does."""

    fields: tuple[BitField, ...]  # of m0, which its operands set
    turns_on: bool | None  # None if it leaves MODE alone


GPR_INDEX_CONTROLS = {
    "s_set_gpr_idx_on": _GprIndexControl((_GPR_INDEX, _INDEXED_OPERANDS), turns_on=True),
    "s_set_gpr_idx_off": _GprIndexControl((), turns_on=False),
    "s_set_gpr_idx_idx": _GprIndexControl((_GPR_INDEX,), turns_on=None),
    "s_set_gpr_idx_mode": _GprIndexControl((_INDEXED_OPERANDS,), turns_on=None),
}


def lower(ops: OpBuilder) -> None:
    """An ordinary scalar ALU instruction. A Bool among its op's inputs or outputs is SCC."""
    op_type = ops.arithmetic(ops.operation.name, [Variant.TIE_SETS_SCC] if ops.features.max_sets_scc_on_tie else [])
    written = [operand for operand in ops.inst.operands if "w" in operand.slot.access]
    results = [slots.DISCARD if operand.code == reg.NULL else operand.code for operand in written]
    # An op with more inputs than the instruction has sources takes the destination's old value.
    operands = iter([operand for operand in ops.inst.operands if operand.slot.access == "r"] + written)
    sources = [reg.SCC if port.type is Bool else ops.scalar(next(operands), port) for port in op_type.inputs]
    if ops.operation.has(Trait.EXEC_LOGIC):
        sources = [sources[0], reg.EXEC]
        results.append(reg.EXEC)
    if op_type.outputs[-1].type is Bool:
        results.append(reg.SCC)
    ops.add(op_type, *results, *sources)


def ignore_trap_registers(ops: OpBuilder) -> None:
    """Undoes an instruction's writes to the trap handler's registers, which only that can write: Vega manual 3.10."""
    if ops.operation.flow is Flow.NEXT:  # nothing can follow a jump
        for register in reg.members(ops.inst.writes & reg.TRAP_REGISTERS):
            ops.add("s_mov_b32", register, ops.constant(0))


def lower_relative_move(ops: OpBuilder) -> None:
    result, source = ops.inst.operands
    value = ops.scalar(source)
    if ops.operation.has(Trait.RELATIVE_DESTINATION):
        for dword in range(result.dwords):
            ops.add(lanes.write_relative_scalar(), value + dword, result.code + dword)
        return
    moved = ops.scalar_temp()
    for dword in range(result.dwords):
        ops.add(lanes.read_relative_scalar(), moved + dword, source.code + dword)
    ops.add(f"s_mov_b{32 * result.dwords}", result.code, moved)


def lower_get_pc(ops: OpBuilder) -> None:
    put_code_address(ops, ops.inst.operands[0].code, ops.address + ops.inst.size)


def _set_bits(ops: OpBuilder, register: int, bits: BitField, value: int) -> None:
    ops.add("set_field", register, register, value, bits.low, bits.mask)


def _not_modelled(ops: OpBuilder, register: int) -> Unsupported:
    name = hardware_register_name(register, ops.isa.target) or f"hardware register {register}"
    return Unsupported(f"it does not model {name}")


def lower_get_register(ops: OpBuilder) -> None:
    register, bits = hardware_field(ops.inst.field("simm16"))
    if register == HardwareRegister.MODE:
        source = slots.MODE
    elif register == HardwareRegister.SH_MEM_BASES and ops.features.has_aperture_registers:
        source = ops.constant((slots.SHARED_APERTURE & 0xFFFF0000) | (slots.PRIVATE_APERTURE >> 16))
    elif register == HardwareRegister.HW_ID:
        source = ops.compute("hardware_id", ops.compute(control.system_value(SystemValue.WAVE_INDEX)))
    elif register == HardwareRegister.STATUS:
        waves = ops.compute(control.system_value(SystemValue.WAVE_COUNT))
        source = ops.compute("status", reg.SCC, reg.EXEC, reg.VCC, waves)
    elif (register, bits) == _MEMORY_VIOLATION:
        source = ops.constant(0)
    else:
        raise _not_modelled(ops, register)
    ops.add("get_field", ops.operand("sdst").code, source, bits.low, bits.mask)


def lower_set_register(ops: OpBuilder) -> None:
    register, bits = hardware_field(ops.inst.field("simm16"))
    value = ops.inst.operands[1]
    if (register, bits) == _MEMORY_VIOLATION and not value.is_register and value.value == 0:
        return
    if register != HardwareRegister.MODE:
        raise _not_modelled(ops, register)
    _set_bits(ops, slots.MODE, bits, ops.scalar(value))


def lower_gpr_index(ops: OpBuilder) -> None:
    fields, turns_on = GPR_INDEX_CONTROLS[ops.operation.name]
    for field, operand in zip(fields, ops.inst.operands, strict=True):
        _set_bits(ops, reg.M0, field, ops.scalar(operand))
    if turns_on is not None:
        _set_bits(ops, slots.MODE, BitField(ModeBit.GPR_INDEXING), ops.constant(int(turns_on)))


def lower_set_vskip(ops: OpBuilder) -> None:
    chosen_bit = ops.compute("s_bitcmp1_b32", *map(ops.scalar, ops.inst.operands))
    _set_bits(ops, slots.MODE, BitField(ModeBit.VSKIP), chosen_bit)
