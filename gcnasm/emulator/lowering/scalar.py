"""Scalar ALU instructions, and those that read or set the state of the wave."""

from gcnasm.emulator import float_modes, state
from gcnasm.emulator.builder import Bool
from gcnasm.emulator.lowering.sequence import Sequence, Unsupported
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.registry import DEFINITIONS, handler
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import transfers_control
from gcnasm.isa.hardware_registers import HardwareRegister, hardware_field, hardware_register_name

_STATUS, _HW_ID, _MEMORY_BASES = 2, 4, 15


def lower(ops: Sequence) -> None:
    inst = ops.inst
    if inst.mnemonic not in DEFINITIONS:
        raise Unsupported("it is not among the instructions that the emulator has")
    has_other_tie = ops.features.max_sets_scc_on_tie and f"{inst.mnemonic}:tie" in DEFINITIONS
    step = handler(f"{inst.mnemonic}:tie" if has_other_tie else inst.mnemonic)
    changes_exec = "exec_b64" in inst.mnemonic
    written = [one for one in inst.operands if "w" in one.slot.access]
    operands = [one for one in inst.operands if one.slot.access == "r"] + written
    values = [port for port in step.inputs if port.type is not Bool]
    sources = [ops.scalar(operand, port) for operand, port in zip(operands, values, strict=False)]
    sources = [sources[0], reg.EXEC] if changes_exec else sources + [reg.SCC] * (len(step.inputs) - len(values))
    results = [state.DISCARD if one.code == 125 else one.code for one in written] + [reg.EXEC] * changes_exec
    ops.add(step, *results, *[reg.SCC] * (step.outputs[-1].type is Bool), *sources)


def ignore_trap_registers(ops: Sequence) -> None:
    """Undoes an instruction's writes to the trap handler's registers, which only that can write: Vega manual 3.10."""
    if not transfers_control(ops.inst):  # nothing can follow a jump
        for register in reg.members(ops.inst.writes & reg.TRAP_REGISTERS):
            ops.add("s_mov_b32", register, ops.constant(0))


def lower_relative_move(ops: Sequence) -> None:
    result, source = ops.inst.operands
    value = ops.scalar(source)
    if ops.inst.mnemonic.startswith("s_movreld"):
        for dword in range(result.dwords):
            ops.add(lanes.write_relative_scalar, value + dword, result.code + dword)
        return
    moved = ops.scalar_temp()
    for dword in range(result.dwords):
        ops.add(lanes.read_relative_scalar, moved + dword, source.code + dword)
    ops.add(f"s_mov_b{32 * result.dwords}", result.code, moved)


def lower_get_pc(ops: Sequence) -> None:
    ops.add("code_address", ops.inst.operands[0].code, ops.address + ops.inst.size)


def _set_bits(ops: Sequence, register: int, value: int, offset: int, width: int) -> None:
    ops.add("set_field", register, register, value, offset, (1 << width) - 1 << offset)


def _hardware_name(ops: Sequence, register: int) -> str:
    return hardware_register_name(register, ops.target) or f"hardware register {register}"


def lower_get_register(ops: Sequence) -> None:
    register, bits = hardware_field(ops.inst.field("simm16"))
    offset, width = bits.low, bits.width
    if register == HardwareRegister.MODE:
        source = state.MODE
    elif register == _MEMORY_BASES and ops.target.family != "gfx8":
        source = ops.constant(state.SHARED_SLOT & 0xFFFF0000 | state.PRIVATE_SLOT >> 16)
    elif register == _HW_ID:
        source = ops.compute("hardware_id")
    elif register == _STATUS:
        source = ops.compute("status", reg.SCC, reg.EXEC, reg.VCC)
    else:
        raise Unsupported(f"it does not model {_hardware_name(ops, register)}")
    ops.add("get_field", ops.operand("sdst").code, source, offset, (1 << width) - 1 << offset)


def lower_set_register(ops: Sequence) -> None:
    register, bits = hardware_field(ops.inst.field("simm16"))
    offset, width = bits.low, bits.width
    if register != HardwareRegister.MODE:
        raise Unsupported(f"it does not model {_hardware_name(ops, register)}")
    _set_bits(ops, state.MODE, ops.scalar(ops.inst.operands[1]), offset, width)


def lower_gpr_index(ops: Sequence) -> None:
    action = ops.inst.mnemonic.removeprefix("s_set_gpr_idx_")
    values = [ops.scalar(operand) for operand in ops.inst.operands]
    if action in ("on", "idx"):
        _set_bits(ops, reg.M0, values[0], 0, 8)
    if action in ("on", "mode"):
        _set_bits(ops, reg.M0, values[-1], 12, 4)
    if action in ("on", "off"):
        _set_bits(ops, state.MODE, ops.constant(action == "on"), float_modes.GPR_INDEXING, 1)


def lower_set_vskip(ops: Sequence) -> None:
    _set_bits(ops, state.MODE, ops.compute("s_bitcmp1_b32", *map(ops.scalar, ops.inst.operands)), float_modes.VSKIP, 1)
