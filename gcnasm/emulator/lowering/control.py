"""Instructions that end a block, stop the wave, or do nothing here."""

from gcnasm.emulator.lowering.sequence import Sequence, Unsupported
from gcnasm.emulator.semantics import control

# A jump's last argument is what its block costs. The block puts that in once it is whole.
_COST = 0


def lower_branch(ops: Sequence) -> None:
    inst, following = ops.inst, ops.address + ops.inst.size
    target = inst.branch_target(ops.address)
    assert target is not None
    if inst.mnemonic in control.CONDITIONS:
        ops.add(control.branch(inst.mnemonic), target, following, _COST)
        return
    if inst.mnemonic == "s_call_b64":
        ops.add("code_address", inst.operands[0].code, following)
    ops.add(control.jump, following if "cdbg" in inst.mnemonic else target, _COST)  # no debugger is ever attached


def lower_computed_jump(ops: Sequence) -> None:
    target = ops.compute("s_mov_b64", ops.scalar(ops.inst.operands[-1]))
    if ops.inst.mnemonic == "s_swappc_b64":
        ops.add("code_address", ops.inst.operands[0].code, ops.address + ops.inst.size)
    ops.add(control.jump_to_register, target, _COST)


def lower_fork(ops: Sequence) -> None:
    inst = ops.inst
    target, following = ops.scalar_temp(), ops.compute("code_address", ops.address + inst.size)
    if inst.mnemonic == "s_cbranch_join":
        ops.add(control.join, target, ops.scalar(inst.operands[0]), following)
    else:
        label = inst.branch_target(ops.address)
        taken = ops.scalar(inst.operands[1]) if label is None else ops.compute("code_address", label)
        ops.add(control.fork, target, ops.scalar(inst.operands[0]), taken, following)
    ops.add(control.jump_to_register, target, _COST)


def lower_end(ops: Sequence) -> None:
    ops.add(control.end, _COST)


def lower_barrier(ops: Sequence) -> None:
    ops.add(control.barrier)


def lower_sleep(ops: Sequence) -> None:
    ops.add(control.sleep)


def lower_nothing(ops: Sequence) -> None:
    """Waits and hints: here every instruction is complete before the next begins."""


def lower_trap(ops: Sequence) -> None:
    raise Unsupported("it traps, halts or signals the host, and the emulator has no handler for that")


def lower_graphics(ops: Sequence) -> None:
    raise Unsupported("it has no image, export or interpolation instructions")
