"""Instructions that end a block, stop the wave, or do nothing here."""

from gcnasm.emulator.ir import slots
from gcnasm.emulator.lowering.builder import ILLEGAL, NO_GRAPHICS, NO_TRAP_HANDLER, NOT_FOR_HIP, OpBuilder, Unsupported
from gcnasm.emulator.semantics import control, lanes
from gcnasm.emulator.semantics.control import Request, SystemValue
from gcnasm.isa import BitField, Condition, Flow, Instruction
from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed
from gcnasm.isa.symbols import symbols

_COST = 0  # it is put in when the block is whole
_TRAP_ID = BitField(0, 8)  # of s_trap's operand: Vega manual 12.5
_MESSAGE = BitField(0, 4)  # of s_sendmsg's: CDNA2 manual 12.5.1

# The assembler's names for messages.
_INTERRUPT = "MSG_INTERRUPT"
_FREES_VGPRS = "MSG_DEALLOC_VGPRS"  # just before the end, so that they need not wait for the wave's stores
_GETS_TIME = "MSG_RTN_GET_REALTIME"

_WORKGROUP_BARRIER = -1  # its number. The only other is the trap handler's: RDNA4 manual 5.6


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
        put_code_address(ops, ops.scalar_result(ops.inst.operands[0]), _following(ops))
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
        put_code_address(ops, ops.scalar_result(ops.inst.operands[0]), _following(ops))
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


def _require_workgroup_barrier(number: int | None) -> None:
    if number != _WORKGROUP_BARRIER:
        raise Unsupported(f"it has only the workgroup's barrier, whose number is {_WORKGROUP_BARRIER}")


def lower_signal(ops: OpBuilder) -> None:
    """s_barrier_signal, and the form of it that says in SCC whether this wave is the first."""
    _require_workgroup_barrier(ops.operand("ssrc0").constant)
    is_first = reg.SCC if ops.inst.writes else slots.DISCARD
    ops.add(control.signal_barrier(), is_first)


def lower_barrier_wait(ops: OpBuilder) -> None:
    _require_workgroup_barrier(signed(ops.inst.field("simm16"), 16))
    ops.add(control.await_barrier())


def lower_barrier_state(ops: OpBuilder) -> None:
    _require_workgroup_barrier(ops.operand("ssrc0").constant)
    ops.add(control.barrier_state(), ops.scalar_result(ops.operand("sdst")))


def lower_subvector_begin(ops: OpBuilder) -> None:
    saved = ops.inst.operands[0].code
    ops.add("subvector_begin", saved, reg.EXEC + 1, saved, reg.EXEC, reg.EXEC + 1)
    ops.add(control.branch(Condition.EXEC_ZERO), _label(ops), _following(ops), _COST)


def lower_subvector_end(ops: OpBuilder) -> None:
    saved = ops.inst.operands[0].code
    repeats = ops.scalar_temp()
    ops.add("subvector_end", saved, reg.EXEC, reg.EXEC + 1, repeats, saved, reg.EXEC, reg.EXEC + 1)
    target = ops.compute("s_cselect_b64", _code_address(ops, _label(ops)), _code_address(ops, _following(ops)), repeats)
    ops.add(control.jump_to_register(), target, _COST)


def lower_sleep(ops: OpBuilder) -> None:
    ops.add(control.sleep())


def lower_hint(ops: OpBuilder) -> None:
    """Waits and hints need no op: here every instruction is complete before the next begins."""


def is_debug_trap(inst: Instruction) -> bool:
    return inst.operation.name == "s_trap" and _TRAP_ID.read(inst.field("simm16")) == control.DEBUG_TRAP


def lower_trap(ops: OpBuilder) -> None:
    ops.add(control.request(Request.TRAP), ops.constant(0), _TRAP_ID.read(ops.inst.field("simm16")))


def lower_message(ops: OpBuilder) -> None:
    message = symbols("message", ops.isa.target).get(_MESSAGE.read(ops.inst.field("simm16")))
    if message == _INTERRUPT:
        ops.add(control.request(Request.INTERRUPT), ops.constant(0), 0)
    elif message != _FREES_VGPRS:
        raise Unsupported(NO_TRAP_HANDLER)


def lower_message_with_answer(ops: OpBuilder) -> None:
    result = ops.operand("sdst")
    if symbols("message", ops.isa.target).get(ops.inst.field("ssrc0")) != _GETS_TIME:
        raise Unsupported(NO_TRAP_HANDLER)
    ops.add(f"s_mov_b{32 * result.dwords}", ops.scalar_result(result), ops.compute(control.read_clock()))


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


def lower_illegal(ops: OpBuilder) -> None:
    raise Unsupported(ILLEGAL)


def lower_not_for_hip(ops: OpBuilder) -> None:
    raise Unsupported(NOT_FOR_HIP)


def lower_graphics(ops: OpBuilder) -> None:
    raise Unsupported(NO_GRAPHICS)
