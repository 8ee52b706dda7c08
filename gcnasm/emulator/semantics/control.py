"""Jumps, barriers, the end of a wave, and the floating-point mode."""

from functools import cache
from typing import Any, NamedTuple

from gcnasm.emulator import float_modes, state
from gcnasm.emulator.builder import I32, U32, U64, Bool, Pointer
from gcnasm.emulator.float_modes import FloatMode
from gcnasm.emulator.native.host import host
from gcnasm.emulator.ops import NUMBER, SCALAR, SCALAR_PAIR, SCALAR_RESULT, Context, Handler, Op, wave_op
from gcnasm.emulator.state import Status
from gcnasm.isa import registers as reg

_POLLS_A_WAVE = 2  # rounds, after which a workgroup is taken to be waiting for another


class Condition(NamedTuple):
    slot: int
    type: type[U32 | U64]
    if_nonzero: bool

    def holds(self, register: Any) -> Bool:
        result: Bool = register != 0 if self.if_nonzero else register == 0
        return result


CONDITIONS = {
    "s_cbranch_scc0": Condition(reg.SCC, U32, False),
    "s_cbranch_scc1": Condition(reg.SCC, U32, True),
    "s_cbranch_vccz": Condition(reg.VCC, U64, False),
    "s_cbranch_vccnz": Condition(reg.VCC, U64, True),
    "s_cbranch_execz": Condition(reg.EXEC, U64, False),
    "s_cbranch_execnz": Condition(reg.EXEC, U64, True),
}


def _enter(context: Context, target: U64, cost: U32) -> None:
    """Goes to the block at an offset in the code object, and charges the wave for the one that it leaves."""
    fn, wave = context.fn, context.wave
    valid = (target < wave.fixed("code_size")) & (target & 3 == 0)
    entry = valid.select(target, 0) * 2  # the ELF header is at 0, so no block ever is
    op = (wave.fixed("blocks") + entry).load(Pointer)
    with fn.when(op == 0, likely=False):
        wave["fault_address"] = target
        context.stop(Status.UNKNOWN_CODE, again=True)
    visits = wave.fixed("visits") + entry
    visits.store(visits.load(U64) + 1)
    fuel = wave["fuel"] - cost
    wave["fuel"] = fuel
    with fn.when(fuel < 0, likely=False):
        wave["next"] = op
        fn.leave(Status.READY)
    context.go_on(op)


@wave_op(NUMBER, NUMBER)
def jump(context: Context, target: U32, cost: U32) -> None:
    _enter(context, target.view(I32).to(U64), cost)


@wave_op(SCALAR_PAIR, NUMBER, reads_any_register=True)
def jump_to_register(context: Context, target: Pointer, cost: U32) -> None:
    _enter(context, target.load(U64) - context.wave.fixed("code_base"), cost)


@cache
def branch(mnemonic: str) -> Handler:
    condition = CONDITIONS[mnemonic]

    def body(context: Context, target: U32, following: U32, cost: U32) -> None:
        for taken in context.fn.either(condition.holds(context.scalar(condition.slot).load(condition.type))):
            _enter(context, (target if taken else following).view(I32).to(U64), cost)

    body.__name__ = mnemonic
    return wave_op(NUMBER, NUMBER, NUMBER, also_reads=reg.span(condition.slot, condition.type.width // 32))(body)


def targets(op: Op) -> tuple[int, ...]:
    """The blocks to which a block's last op can go, apart from those of a computed jump."""
    return op.args[:-1] if op.handler is jump or op.handler.name in CONDITIONS else ()


@wave_op(NUMBER)
def end(context: Context, cost: U32) -> None:
    context.wave["fuel"] -= cost
    context.stop(Status.ENDED, again=True)


@wave_op(ends_turn=True)
def barrier(context: Context) -> None:
    context.stop(Status.BARRIER)


@wave_op(ends_turn=True)
def sleep(context: Context) -> None:
    context.stop(Status.READY)


@cache
def give_way(mnemonic: str) -> Handler:
    """Comes before the branch of a polling loop, and ends the wave's turn if that will be taken."""
    condition = CONDITIONS.get(mnemonic)

    def body(context: Context, polls_global_memory: U32) -> None:
        fn, worker = context.fn, context.worker()
        repeats = (
            condition.holds(context.scalar(condition.slot).load(condition.type)) if condition else fn.constant(Bool, 1)
        )
        with fn.when(repeats):
            worker["polls"] += polls_global_memory
            with fn.when(worker["polls"] > _POLLS_A_WAVE * worker["wave_count"]):
                worker["polls"] = 0
                context.stop(Status.WAITING)
            context.stop(Status.READY)

    body.__name__ = f"give_way_before_{mnemonic}"
    return wave_op(NUMBER, ends_turn=True)(body)


@wave_op(NUMBER, ends_turn=True, reads_any_register=True)
def stop_if_mode_has(context: Context, bits: U32) -> None:
    with context.fn.when(context.scalar(state.MODE).load(U32) & bits != 0, likely=False):
        context.stop(Status.UNFORESEEN_MODE)


@wave_op()
def refuse(context: Context) -> None:
    context.stop(Status.REFUSED, again=True)


@wave_op(SCALAR_RESULT.run_of(2))
def read_clock(context: Context, result: Pointer) -> None:
    """It counts ops, so it rises but measures no time."""
    worker = context.worker()
    worker["clock"] += 1
    spent = worker["slice"] - worker["fuel"] + (worker["turn"] - context.wave["fuel"]).to(U64)
    result.store(worker["clock"] + spent)


@cache
def enter_float_mode(kind: FloatMode) -> Handler:
    def body(context: Context) -> None:
        wanted = kind.setting(context.scalar(state.MODE).load(U32))
        with context.fn.when(wanted != context.wave["float_mode"]):
            context.wave["float_mode"] = wanted
            host().set_float_mode(context.fn, wanted)

    body.__name__ = f"enter_mode_{kind.name}"
    return wave_op()(body)


def _branch_stack(context: Context) -> tuple[Pointer, U32]:
    """The MODE register, and the depth of the stack of forks, which it holds in its top bits."""
    mode = context.scalar(state.MODE)
    return mode, mode.load(U32) >> 29


@wave_op(SCALAR_RESULT.run_of(2), SCALAR_PAIR, SCALAR_PAIR, SCALAR_PAIR, reads_any_register=True, writes_exec=True)
def fork(context: Context, result: Pointer, mask: Pointer, taken: Pointer, following: Pointer) -> None:
    """Goes the way that fewer lanes take, and leaves the other on a stack in the first SGPRs."""
    (mode, depth), lanes = _branch_stack(context), context.exec()
    passing, failing = mask.load(U64) & lanes, ~mask.load(U64) & lanes
    splits = (passing != 0) & (failing != 0)
    jumps = (failing == 0) | splits & (failing.count_ones() >= passing.count_ones())
    there, here = taken.load(U64), following.load(U64)
    result.store(jumps.select(there, here))
    with context.fn.when(splits):
        context.scalar(reg.EXEC).store(jumps.select(passing, failing))
        (context.scalar(0) + depth * 16).store(jumps.select(failing, passing))
        (context.scalar(2) + depth * 16).store(jumps.select(here, there))
        mode.store(mode.load(U32) + (1 << 29))


@wave_op(SCALAR_RESULT.run_of(2), SCALAR, SCALAR_PAIR, reads_any_register=True, writes_exec=True)
def join(context: Context, result: Pointer, saved_depth: Pointer, following: Pointer) -> None:
    mode, depth = _branch_stack(context)
    result.store(following.load(U64))
    with context.fn.when(depth != saved_depth.load(U32)):
        mode.store(mode.load(U32) - (1 << 29))
        context.scalar(reg.EXEC).store((context.scalar(0) + (depth - 1 & 7) * 16).load(U64))
        result.store((context.scalar(2) + (depth - 1 & 7) * 16).load(U64))


@wave_op(NUMBER)
def skip_if_vskip(context: Context, count: U32) -> None:
    """Steps over the ops of a vector instruction while s_setvskip is in force."""
    with context.fn.when(context.scalar(state.MODE).load(U32).bit(float_modes.VSKIP), likely=False):
        context.go_on(context.op + (count + 1) * state.OP.itemsize)
