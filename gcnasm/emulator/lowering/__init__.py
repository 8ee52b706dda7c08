"""Turns each instruction into ops: its operands and modifiers here, its meaning from semantics/."""

import re
from collections.abc import Callable
from functools import cache

from gcnasm.emulator.lowering import control, matrix, memory, packed, scalar, vector
from gcnasm.emulator.lowering.sequence import Sequence, Setting, Unsupported
from gcnasm.emulator.ops import Op
from gcnasm.isa import Form, Instruction

__all__ = ["Setting", "Unsupported", "lower"]

# The first pattern that matches "ENCODING mnemonic" says how an instruction is lowered.
_LOWERINGS: tuple[tuple[str, Callable[[Sequence], None]], ...] = (
    (r"(MIMG|EXP|VINTRP) .*|.* v_(interp|screen)_.*", control.lower_graphics),
    (r"SMEM .*", memory.lower_scalar_memory),
    (r"DS .*", memory.lower_lds),
    (r"(FLAT|GLOBAL|SCRATCH|MUBUF|MTBUF) .*", memory.lower_vector_memory),
    (r".* s_cbranch_(._fork|join)", control.lower_fork),
    (r".* s_(c?branch.*|call_b64)", control.lower_branch),
    (r".* s_(set|swap)pc_b64", control.lower_computed_jump),
    (r".* s_endpgm.*", control.lower_end),
    (r".* s_barrier", control.lower_barrier),
    (r".* s_sleep", control.lower_sleep),
    (r".* s_(trap|sethalt|setkill|sendmsg.*|rfe.*)", control.lower_trap),
    (r".* (s_(nop|waitcnt|wakeup|setprio|icache_inv|..cperflevel|ttracedata)|v_nop|v_clrexcp)", control.lower_nothing),
    (r".* s_getpc_b64", scalar.lower_get_pc),
    (r".* s_getreg_b32", scalar.lower_get_register),
    (r".* s_setreg.*", scalar.lower_set_register),
    (r".* s_set_gpr_idx_.*", scalar.lower_gpr_index),
    (r".* s_setvskip", scalar.lower_set_vskip),
    (r".* s_movrel.*", scalar.lower_relative_move),
    (r"SOP.*", scalar.lower),
    (r".* v_(read|readfirst|write)lane_b32", vector.lower_lane_access),
    (r".* v_movrel.*", vector.lower_relative_move),
    (r".* v_s?mfma(?!_ld).*", matrix.lower),
    (r".* v_..._mix.*", packed.lower_mixed),
    (r"VOP3P v_dot.*", packed.lower_dot),
    (r"(VOP3P|VOP2|VOP3) v_pk_.*", packed.lower_packed),
    (r".*", vector.lower),
)


def lower(setting: Setting, inst: Instruction, address: int) -> list[Op]:
    """Raises Unsupported."""
    ops = Sequence(setting, inst, address)
    _lowering(inst.form)(ops)
    scalar.ignore_trap_registers(ops)
    return ops.ops


@cache
def _lowering(form: Form) -> Callable[[Sequence], None]:
    return next(way for pattern, way in _LOWERINGS if re.fullmatch(pattern, f"{form.encoding} {form.mnemonic}"))
