"""Jumps, barriers, the end of a wave, and what it asks of the machine."""

from gcnasm.emulator.backends.cuda import stops, threads, workgroups
from gcnasm.emulator.backends.cuda.bodies.registry import implements
from gcnasm.emulator.backends.cuda.records import Stop
from gcnasm.emulator.backends.cuda.warp import HAS_SIGNALLED, Warp
from gcnasm.emulator.ir import U32, U64, Bool, slots
from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.semantics import control
from gcnasm.emulator.semantics.control import BRANCH_TESTS, DEBUG_TRAP, Request, SystemValue
from gcnasm.isa import Condition
from gcnasm.isa import registers as reg

_NAP = 64  # nanoseconds, for a wave that waits for another
FENCE = "fence.acq_rel.gpu;"


def _go_to(warp: Warp, op: Op, target: int) -> None:
    fn = warp.fn
    if target not in warp.lowered.blocks:
        stops.stop(fn, Stop.UNKNOWN_JUMP, op.address, fn.of_launch(U64, "code_base") + target)
    else:
        fn.go_to(warp.copy_labels.get(target, workgroups.label_of(target)))


@implements(control.jump)
def jump(warp: Warp, op: Op) -> None:
    warp.save()
    _go_to(warp, op, op.arg("target"))


@implements(control.branch)
def branch(warp: Warp, op: Op, condition: Condition) -> None:
    test = BRANCH_TESTS[condition]
    holds = test.holds(warp.scalar(reg.SCC) if test.slot == reg.SCC else warp.mask(test.slot))
    warp.save()
    for is_taken in warp.fn.either(warp.fn.anywhere(holds)):
        _go_to(warp, op, op.arg("target" if is_taken else "following"))


@implements(control.jump_to_register)
def jump_to_register(warp: Warp, op: Op) -> None:
    fn = warp.fn
    target = warp.pair(op.arg("target"))
    warp.save()
    offset = (target - fn.of_launch(U64, "code_base")).min(0xFFFFFFFF).to(U32)
    labels = {address: workgroups.label_of(address) for address in sorted(warp.flow.jump_targets[op.address])}
    fn.switch(fn.from_thread(offset, offset.like(0)), labels)  # the move shows that the warp stays together
    stops.stop(fn, Stop.UNKNOWN_JUMP, op.address, target)


@implements(control.end)
def end(warp: Warp, op: Op) -> None:
    warp.save()
    warp.fn.go_to(workgroups.END)


@implements(control.unsupported)
def unsupported(warp: Warp, op: Op) -> None:
    warp.save()
    stops.stop(warp.fn, Stop.CANNOT_RUN, op.address)


@implements(control.barrier)
def barrier(warp: Warp, op: Op) -> None:
    workgroups.barrier(warp.fn, is_running=True)


@implements(control.signal_barrier)
def signal_barrier(warp: Warp, op: Op) -> None:
    """A wave is taken to arrive where it waits. If it never waited for its last signal, it does so now."""
    with warp.fn.when(warp.fn.anywhere(warp.scalar(HAS_SIGNALLED) != 0), likely=False):
        workgroups.barrier(warp.fn, is_running=True)
    warp.set_scalar(HAS_SIGNALLED, 1)


@implements(control.await_barrier)
def await_barrier(warp: Warp, op: Op) -> None:
    fn = warp.fn
    is_stuck = (warp.scalar(HAS_SIGNALLED) == 0) & (workgroups.wave_count(warp) > 1)
    with fn.when(fn.anywhere(is_stuck), likely=False):
        stops.stop(fn, Stop.UNSIGNALLED_WAIT, op.address)
    workgroups.barrier(fn, is_running=True)
    warp.set_scalar(HAS_SIGNALLED, 0)


@implements(control.sleep)
def sleep(warp: Warp, op: Op) -> None:
    warp.fn.ptx_effect(f"nanosleep.u32 {_NAP};")


@implements(control.give_way)
def give_way(warp: Warp, op: Op, condition: Condition | None) -> None:
    """Other warps run anyway. But the next round must not find a stale value in the first cache."""
    if op.arg("polls_global_memory"):
        warp.fn.ptx_effect(FENCE)


@implements(control.request)
def request(warp: Warp, op: Op, kind: Request) -> None:
    """Any other kind is refused before the launch."""
    assert kind is Request.TRAP
    if op.arg("offset") != DEBUG_TRAP:
        exec_mask = warp.mask(reg.EXEC)
        with warp.fn.when(warp.fn.constant(Bool, 1)):
            stops.stop(warp.fn, Stop.TRAP, op.address, exec_mask, op.arg("offset"))


@implements(control.stop_if_mode_has)
def stop_if_mode_has(warp: Warp, op: Op) -> None:
    with warp.fn.when(warp.fn.anywhere((warp.scalar(slots.MODE) & op.arg("bits")) != 0), likely=False):
        stops.stop(warp.fn, Stop.UNFORESEEN_MODE, op.address)


@implements(control.read_clock)
def read_clock(warp: Warp, op: Op) -> None:
    fn = warp.fn
    (clock,) = fn.ptx_updating([fn.constant(U64, 0)], "mov.u64 $0, %clock64;")
    warp.set_scalar(op.arg("result"), threads.from_thread(fn, clock, fn.constant(U32, 0)), 2)


@implements(control.system_value)
def system_value(warp: Warp, op: Op, which: SystemValue) -> None:
    match which:
        case SystemValue.CODE_BASE:
            value = warp.fn.of_launch(U64, "code_base")
        case SystemValue.WAVE_INDEX:
            value = threads.warp_number(warp.fn).to(U64)
        case SystemValue.WAVE_COUNT:
            value = workgroups.wave_count(warp).to(U64)
    warp.set_scalar(op.arg("result"), value, 2)
