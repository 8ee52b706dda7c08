"""Chooses how an instruction is lowered, from what the tables say of it."""

from collections.abc import Callable
from functools import cache

from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.lowering import control, lds, matrix, memory, packed, scalar, vector
from gcnasm.emulator.lowering.builder import LoweringContext, OpBuilder
from gcnasm.isa import Flow, Form, Instruction, Trait, Unit

_Lowering = Callable[[OpBuilder], None]

_BY_NAME: dict[str, _Lowering] = {
    "s_barrier": control.lower_barrier,
    "s_sleep": control.lower_sleep,
    "s_trap": control.lower_trap,
    "s_sendmsg": control.lower_message,
    "ds_gws_init": control.lower_gws_init,
    "ds_gws_barrier": control.lower_gws_barrier,
    "s_getpc_b64": scalar.lower_get_pc,
    "s_getreg_b32": scalar.lower_get_register,
    "s_setvskip": scalar.lower_set_vskip,
    **dict.fromkeys(scalar.GPR_INDEX_CONTROLS, scalar.lower_gpr_index),
}
_BY_FLOW: dict[Flow, _Lowering] = {
    Flow.BRANCH: control.lower_branch,
    Flow.CONDITIONAL: control.lower_conditional_branch,
    Flow.CALL: control.lower_branch,
    Flow.INDIRECT_JUMP: control.lower_computed_jump,
    Flow.INDIRECT_CALL: control.lower_computed_jump,
    Flow.FORK: control.lower_fork,
    Flow.INDIRECT_FORK: control.lower_fork,
    Flow.JOIN: control.lower_join,
    Flow.TRAP_RETURN: control.lower_privileged,
    Flow.END: control.lower_end,
}
_BY_UNIT: dict[Unit, _Lowering] = {
    Unit.SMEM: memory.lower_scalar_memory,
    Unit.VMEM: memory.lower_vector_memory,
    Unit.LDS: lds.lower,
    Unit.MATRIX: matrix.lower,
}
_BY_TRAIT: dict[Trait, _Lowering] = {
    Trait.HINT: control.lower_hint,
    Trait.SIGNALS: control.lower_privileged,
    Trait.SETS_HARDWARE_REGISTER: scalar.lower_set_register,
    Trait.LANE_ACCESS: vector.lower_lane_access,
    Trait.MIXED: packed.lower_mixed,
    Trait.PACKED: packed.lower_packed,
}


def lower(context: LoweringContext, inst: Instruction, address: int) -> list[Op]:
    """The ops of one instruction. Raises Unsupported."""
    ops = OpBuilder(context, inst, address)
    _lowering_of(inst.form)(ops)
    scalar.ignore_trap_registers(ops)
    return ops.ops


@cache
def _lowering_of(form: Form) -> _Lowering:
    operation = form.operation
    if operation.has(Trait.GRAPHICS):
        return control.lower_graphics
    if found := _BY_NAME.get(operation.name) or _BY_FLOW.get(operation.flow) or _BY_UNIT.get(operation.unit):
        return found
    for trait, lowering in _BY_TRAIT.items():
        if operation.has(trait):
            return lowering
    is_relative = operation.has(Trait.RELATIVE_SOURCE, Trait.RELATIVE_DESTINATION)
    if operation.unit is Unit.SALU:
        return scalar.lower_relative_move if is_relative else scalar.lower
    if operation.has(Trait.DOT) and form.selects_halves:
        return packed.lower_dot
    return vector.lower_relative_move if is_relative else vector.lower
