"""Instructions that end a block, stop the wave, or do nothing here."""

from gcnasm.emulator.lowering.builder import NO_GRAPHICS, NO_TRAP_HANDLER, OpBuilder, Unsupported
from gcnasm.emulator.semantics import control, lanes
from gcnasm.emulator.semantics.control import Request, SystemValue
from gcnasm.isa import BitField, Condition, Flow

_COST = 0  # it is put in when the block is whole
_TRAP_ID = BitField(0, 8)  # of s_trap's operand: Vega manual 12.5
_MESSAGE = BitField(0, 4)  # of s_sendmsg's: CDNA2 manual 12.5.1
_INTERRUPT = 1


def put_code_address(ops: OpBuilder, result: int, address: int) -> None:
    """Gives a pair of scalar slots the device address of a place in the code object."""
    ops.add("code_address", result, ops.compute(control.system_value(SystemValue.CODE_BASE)), address)


def _code_address(ops: OpBuilder, address: int) -> int:
    result = ops.scalar_temp()
    put_code_address(ops, result, address)
    return result


def _label(ops: OpBuilder) -> int:
    target = ops.inst.branch_target(ops.address)
    assert target is not None
    return target


def _following(ops: OpBuilder) -> int:
    return ops.address + ops.inst.size


def lower_branch(ops: OpBuilder) -> None:
    if ops.operation.flow is Flow.CALL:
        put_code_address(ops, ops.inst.operands[0].code, _following(ops))
    ops.add(control.jump(), _label(ops), _COST)


def lower_conditional_branch(ops: OpBuilder) -> None:
    condition = ops.operation.condition
    assert condition
    if condition is Condition.DEBUGGER:  # none is ever attached
        ops.add(control.jump(), _following(ops), _COST)
    else:
        ops.add(control.branch(condition), _label(ops), _following(ops), _COST)


def lower_computed_jump(ops: OpBuilder) -> None:
    target = ops.compute("s_mov_b64", ops.scalar(ops.inst.operands[-1]))  # the return address may take its place
    if ops.operation.flow is Flow.INDIRECT_CALL:
        put_code_address(ops, ops.inst.operands[0].code, _following(ops))
    ops.add(control.jump_to_register(), target, _COST)


def lower_fork(ops: OpBuilder) -> None:
    mask, destination = ops.inst.operands
    taken = _code_address(ops, _label(ops)) if ops.operation.flow is Flow.FORK else ops.scalar(destination)
    target = ops.compute(control.fork(), ops.scalar(mask), taken, _code_address(ops, _following(ops)))
    ops.add(control.jump_to_register(), target, _COST)


def lower_join(ops: OpBuilder) -> None:
    (saved_depth,) = ops.inst.operands
    target = ops.compute(control.join(), ops.scalar(saved_depth), _code_address(ops, _following(ops)))
    ops.add(control.jump_to_register(), target, _COST)


def lower_end(ops: OpBuilder) -> None:
    ops.add(control.end(), _COST)


def lower_barrier(ops: OpBuilder) -> None:
    ops.add(control.barrier())


def lower_sleep(ops: OpBuilder) -> None:
    ops.add(control.sleep())


def lower_hint(ops: OpBuilder) -> None:
    """Waits and hints need no op: here every instruction is complete before the next begins."""


def lower_trap(ops: OpBuilder) -> None:
    ops.add(control.request(Request.TRAP), ops.constant(0), _TRAP_ID.read(ops.inst.field("simm16")))


def lower_message(ops: OpBuilder) -> None:
    if _MESSAGE.read(ops.inst.field("simm16")) != _INTERRUPT:
        raise Unsupported(NO_TRAP_HANDLER)
    ops.add(control.request(Request.INTERRUPT), ops.constant(0), 0)


def _request_of_gws(ops: OpBuilder, kind: Request) -> None:
    count = ops.compute(lanes.read_first_lane(), ops.vector(ops.operand("addr")))
    ops.add(control.request(kind), count, ops.inst.offset)


def lower_gws_init(ops: OpBuilder) -> None:
    _request_of_gws(ops, Request.GWS_INIT)


def lower_gws_barrier(ops: OpBuilder) -> None:
    _request_of_gws(ops, Request.GWS_BARRIER)
    ops.add(control.wait_while_held())


def lower_privileged(ops: OpBuilder) -> None:
    raise Unsupported(NO_TRAP_HANDLER)


def lower_graphics(ops: OpBuilder) -> None:
    raise Unsupported(NO_GRAPHICS)
