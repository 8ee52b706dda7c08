"""Where control can go after an instruction."""

from functools import cache

from gcnasm.isa.instruction import Instruction
from gcnasm.isa.tables import Form

_ENDS = ("s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done")
_COMPUTED = ("s_setpc_b64", "s_swappc_b64", "s_cbranch_g_fork", "s_cbranch_join", "s_rfe_b64", "s_rfe_restore_b64")
_NO_RETURN = frozenset((*_ENDS, "s_branch", "s_setpc_b64", "s_rfe_b64", "s_rfe_restore_b64"))


def is_computed_jump(inst: Instruction) -> bool:
    return inst.mnemonic in _COMPUTED


def transfers_control(inst: Instruction) -> bool:
    return _transfers(inst.form)


@cache
def _transfers(form: Form) -> bool:
    return form.mnemonic in _ENDS or form.mnemonic in _COMPUTED or any(slot.type == "label" for slot in form.slots)


def successors(inst: Instruction, address: int) -> list[int]:
    """Those that the instruction itself tells. A call is taken to return."""
    target = inst.branch_target(address)
    return [address + inst.size] * (inst.mnemonic not in _NO_RETURN) + ([] if target is None else [target])
