"""Where control can go after an instruction."""

from gcnasm.isa.instruction import Instruction
from gcnasm.isa.operations import Flow

_INDIRECT = (Flow.INDIRECT_JUMP, Flow.INDIRECT_CALL, Flow.INDIRECT_FORK, Flow.JOIN, Flow.TRAP_RETURN)
_NEVER_GO_ON = (Flow.END, Flow.BRANCH, Flow.INDIRECT_JUMP, Flow.TRAP_RETURN)


def is_computed_jump(inst: Instruction) -> bool:
    """Whether it can go to an address that is held in registers."""
    return inst.form.operation.flow in _INDIRECT


def transfers_control(inst: Instruction) -> bool:
    return inst.form.operation.flow is not Flow.NEXT


def successors(inst: Instruction, address: int) -> list[int]:
    """The addresses that can come next, apart from those of a computed jump. A call is taken to return."""
    found = [] if inst.form.operation.flow in _NEVER_GO_ON else [address + inst.size]
    target = inst.branch_target(address)
    return found if target is None else [*found, target]
