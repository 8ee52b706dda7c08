"""Chooses how an instruction is lowered, from what the tables say of it."""

from collections.abc import Callable
from functools import cache

from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.lowering import (
    control,
    lanes,
    lds,
    matrix,
    memory,
    packed,
    scalar,
    scalar_floats,
    scalar_memory,
    scaled,
    vector,
    wave_state,
    wmma,
)
from gcnasm.emulator.lowering.builder import LoweringContext, OpBuilder
from gcnasm.isa import Flow, Form, Instruction, Trait, Unit
from gcnasm.isa.hardware_registers import MODE_SETTERS

_Lowering = Callable[[OpBuilder], None]

_NOT_FOR_HIP = (
    "s_alloc_vgpr",  # HIP launches no kernel with dynamic VGPRs
    *("s_barrier_init", "s_barrier_join", "s_barrier_leave"),  # named barriers, which the RDNA4 manual lacks
    "global_atomic_ordered_add_b64",  # its count wraps at a setting of the geometry pipeline
    "v_mfma_ld_scale_b32",  # the CDNA4 manual (7.2.1) has it only as the first half of a scaled MFMA
)

_BY_NAME: dict[str, _Lowering] = {
    "s_barrier": control.lower_barrier,
    "s_barrier_signal": control.lower_signal,
    "s_barrier_signal_isfirst": control.lower_signal,
    "s_barrier_wait": control.lower_barrier_wait,
    "s_get_barrier_state": control.lower_barrier_state,
    "s_sleep": control.lower_sleep,
    "s_sleep_var": control.lower_sleep,
    "s_subvector_loop_begin": control.lower_subvector_begin,
    "s_subvector_loop_end": control.lower_subvector_end,
    "s_sendmsg_rtn_b32": control.lower_message_with_answer,
    "s_sendmsg_rtn_b64": control.lower_message_with_answer,
    "s_trap": control.lower_trap,
    "s_sendmsg": control.lower_message,
    "ds_gws_init": control.lower_gws_init,
    "ds_gws_barrier": control.lower_gws_barrier,
    "s_getpc_b64": scalar.lower_get_pc,
    "s_getreg_b32": wave_state.lower_get_register,
    "s_get_waveid_in_workgroup": wave_state.lower_get_wave_id,
    "s_setvskip": wave_state.lower_set_vskip,
    "v_dual": vector.lower_dual,
    "v_permlane64_b32": lanes.lower_permlane64,
    "lds_direct_load": lds.lower_direct_load,
    **dict.fromkeys(wave_state.GPR_INDEX_CONTROLS, wave_state.lower_gpr_index),
    **dict.fromkeys(MODE_SETTERS, wave_state.lower_set_mode),
    **dict.fromkeys(lanes.PERMLANES, lanes.lower_permlane),
    **dict.fromkeys(lanes.SWAPS, lanes.lower_swap),
    **dict.fromkeys(scaled.CONVERSIONS, scaled.lower),
    **dict.fromkeys(("v_illegal", "s_code_end"), control.lower_illegal),
    **dict.fromkeys(_NOT_FOR_HIP, control.lower_not_for_hip),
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
    Unit.SMEM: scalar_memory.lower,
    Unit.VMEM: memory.lower_vector_memory,
    Unit.LDS: lds.lower,
    Unit.MATRIX: lambda ops: wmma.lower(ops) if ops.features.has_wave32 else matrix.lower(ops),
}
_BY_TRAIT: dict[Trait, _Lowering] = {
    Trait.HINT: control.lower_hint,
    Trait.SIGNALS: control.lower_privileged,
    Trait.SETS_HARDWARE_REGISTER: wave_state.lower_set_register,
    Trait.SCALAR_FLOAT: scalar_floats.lower,
    Trait.LANE_ACCESS: lanes.lower_lane_access,
    Trait.MIXED: packed.lower_mixed,
    Trait.PACKED: packed.lower_packed,
}


def lower(context: LoweringContext, inst: Instruction, address: int) -> list[Op]:
    """The ops of one instruction. Raises Unsupported."""
    builder = scalar_floats.ScalarOpBuilder if inst.operation.has(Trait.SCALAR_FLOAT) else OpBuilder
    ops = builder(context, inst, address)
    with wave_state.trap_registers_kept(ops):
        _lowering_of(inst.form)(ops)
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
    return lanes.lower_relative_move if is_relative else vector.lower
