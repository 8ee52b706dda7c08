"""Instructions that read or set the state of the wave: MODE, the other hardware registers and GPR indexing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gcnasm.emulator.ir import slots
from gcnasm.emulator.lowering.builder import OpBuilder, Unsupported
from gcnasm.emulator.semantics import control
from gcnasm.emulator.semantics.control import SystemValue
from gcnasm.isa import BitField, Flow
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import (
    MODE_SETTERS,
    HardwareRegister,
    ModeBit,
    hardware_field,
    hardware_register_name,
)

# The fields of m0 under GPR indexing. See Vega manual 6.6.1.
_GPR_INDEX = BitField(0, 8)
_INDEXED_OPERANDS = BitField(12, 4)
# Vega manual 3.10.1. On gfx8, LLVM clears it before a GWS instruction, and repeats that for as long as it comes back set.
_MEMORY_VIOLATION = (HardwareRegister.TRAPSTS, BitField(8))

# Each wave has its own scratch here, and finishes each instruction before the next.
_WITHOUT_EFFECT = (HardwareRegister.FLAT_SCR_LO, HardwareRegister.FLAT_SCR_HI, HardwareRegister.SCHED_MODE)

# The lowest bit of the SIMD's number. See CDNA3 manual 3.12, and "HW_ID1" in section 3.4 of the RDNA3 manual.
_SIMD_IN_HW_ID = 4
_SIMD_IN_HW_ID1 = 8
_SHADER_CYCLES = BitField(0, 20)  # before gfx12
_STATUS_WAVE64 = BitField(29)  # RDNA4 manual 3.4.1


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


@contextmanager
def trap_registers_kept(ops: OpBuilder) -> Iterator[None]:
    """Undoes an instruction's writes to the trap handler's registers, which only that can write: Vega manual 3.10."""
    is_followed = ops.operation.flow is Flow.NEXT  # nothing can follow a jump
    written = reg.members(ops.inst.writes & reg.TRAP_REGISTERS if is_followed else 0)
    old_values = {register: ops.compute("s_mov_b32", register) for register in written}
    yield
    for register, old_value in old_values.items():
        ops.add("s_mov_b32", register, old_value)


def _set_bits(ops: OpBuilder, register: int, bits: BitField, value: int) -> None:
    ops.add("set_field", register, register, value, bits.low, bits.mask)


def _not_modelled(ops: OpBuilder, register: int) -> Unsupported:
    name = hardware_register_name(register, ops.isa.target) or f"hardware register {register}"
    return Unsupported(f"it does not model {name}")


def _system_value(ops: OpBuilder, which: SystemValue) -> int:
    return ops.compute(control.system_value(which))


def lower_get_register(ops: OpBuilder) -> None:
    register, bits = hardware_field(ops.inst.field("simm16"))
    source = ops.constant(0) if (register, bits) == _MEMORY_VIOLATION else _value_of(ops, register)
    ops.add("get_field", ops.scalar_result(ops.operand("sdst")), source, bits.low, bits.mask)


def _value_of(ops: OpBuilder, register: int) -> int:
    """A slot with the whole of a hardware register. Its name tells what a number means on this target."""
    name = hardware_register_name(register, ops.isa.target) or ""
    match name.removeprefix("HW_REG_").removeprefix("WAVE_"):
        case "MODE":
            return slots.MODE
        case "STATUS":
            return _status(ops)
        case "SH_MEM_BASES":
            return ops.constant((slots.SHARED_APERTURE & 0xFFFF0000) | (slots.PRIVATE_APERTURE >> 16))
        case "HW_ID":
            return ops.compute("hardware_id", _system_value(ops, SystemValue.WAVE_INDEX), _SIMD_IN_HW_ID)
        case "HW_ID1":
            return ops.compute("hardware_id", _system_value(ops, SystemValue.WAVE_INDEX), _SIMD_IN_HW_ID1)
        case "SHADER_CYCLES":
            return ops.compute("get_field", ops.compute(control.read_clock()), 0, _SHADER_CYCLES.mask)
        case "SHADER_CYCLES_LO":
            return ops.compute(control.read_clock())
        case "SHADER_CYCLES_HI":
            return ops.compute(control.read_clock()) + 1
    raise _not_modelled(ops, register)


def _status(ops: OpBuilder) -> int:
    execz, vccz = (ops.compute(f"is_zero_b{ops.isa.wave_size}", mask) for mask in (reg.EXEC, reg.VCC))
    scc = reg.SCC if ops.features.status_has_scc else ops.constant(0)
    status = ops.compute("status", scc, execz, vccz, _system_value(ops, SystemValue.WAVE_COUNT))
    if not ops.features.status_has_scc:
        _set_bits(ops, status, _STATUS_WAVE64, ops.constant(int(ops.isa.wave_size == 64)))
    return status


def lower_get_wave_id(ops: OpBuilder) -> None:
    ops.add("s_mov_b32", ops.scalar_result(ops.inst.operands[0]), _system_value(ops, SystemValue.WAVE_INDEX))


def lower_set_register(ops: OpBuilder) -> None:
    register, bits = hardware_field(ops.inst.field("simm16"))
    value = ops.inst.operands[1]
    if (register, bits) == _MEMORY_VIOLATION and not value.is_register and value.value == 0:
        return
    if register in _WITHOUT_EFFECT and ops.features.has_wave32:
        return
    if register != HardwareRegister.MODE:
        raise _not_modelled(ops, register)
    _set_bits(ops, slots.MODE, bits, ops.scalar(value))


def lower_set_mode(ops: OpBuilder) -> None:
    """s_round_mode and s_denorm_mode."""
    _set_bits(ops, slots.MODE, MODE_SETTERS[ops.operation.name].bits, ops.constant(ops.inst.field("simm16")))


def lower_gpr_index(ops: OpBuilder) -> None:
    fields, turns_on = GPR_INDEX_CONTROLS[ops.operation.name]
    for field, operand in zip(fields, ops.inst.operands, strict=True):
        _set_bits(ops, reg.M0, field, ops.scalar(operand))
    if turns_on is not None:
        _set_bits(ops, slots.MODE, BitField(ModeBit.GPR_INDEXING), ops.constant(int(turns_on)))


def lower_set_vskip(ops: OpBuilder) -> None:
    chosen_bit = ops.compute("s_bitcmp1_b32", *map(ops.scalar, ops.inst.operands))
    _set_bits(ops, slots.MODE, BitField(ModeBit.VSKIP), chosen_bit)
