"""gfx12's split barrier. See RDNA4 manual 5.6.

A wave stops where it waits, as at a whole barrier. The scheduler lets it go on when the others have stopped too, or
when they have all signalled and one of them has used up its turn.
"""

from __future__ import annotations

from gcnasm.emulator.backends.cpu.bodies.registry import implements
from gcnasm.emulator.backends.cpu.context import Context, each_wave
from gcnasm.emulator.backends.cpu.state import Signal, Status
from gcnasm.emulator.ir import U32, Pointer
from gcnasm.emulator.semantics import control
from gcnasm.emulator.semantics.control import Request
from gcnasm.isa import BitField

# The fields of what s_get_barrier_state gives.
_VALID = BitField(0)
_MEMBERS = BitField(4, 7)
_SIGNALS = BitField(16, 7)


def _counts(context: Context) -> tuple[U32, U32]:
    """How many waves have not ended, and how many of those have signalled a barrier that is not yet complete."""
    members = context.fn.variable(context.fn.constant(U32, 0))
    signals = context.fn.variable(context.fn.constant(U32, 0))
    with each_wave(context.worker()) as wave, context.fn.when(wave["status"] != Status.ENDED):
        members.set(members.get() + 1)
        signals.set(signals.get() + (wave["signal"] == Signal.GIVEN).to(U32))
    return members.get(), (signals.get() != members.get()).select(signals.get(), 0)


@implements(control.signal_barrier)
def signal_barrier(context: Context, is_first: Pointer) -> None:
    with context.fn.when(context.wave["signal"] == Signal.GIVEN, likely=False):  # it never waited for the last one
        context.stop(Status.BARRIER, again=True)
    _, signals = _counts(context)
    is_first.store(((signals == 0) & (context.worker()["wave_count"] > 1)).to(U32))
    context.wave["signal"] = Signal.GIVEN


@implements(control.await_barrier)
def await_barrier(context: Context) -> None:
    signal = context.wave["signal"]
    with context.fn.when(signal == Signal.GIVEN, likely=True):
        context.stop(Status.BARRIER)
    with context.fn.when((signal == Signal.NONE) & (context.worker()["wave_count"] > 1), likely=False):
        context.wave["request_kind"] = Request.UNSIGNALLED_WAIT
        context.stop(Status.REQUEST)
    context.wave["signal"] = Signal.NONE


@implements(control.barrier_state)
def barrier_state(context: Context, result: Pointer) -> None:
    members, signals = _counts(context)
    result.store((members << _MEMBERS.low) | (signals << _SIGNALS.low) | _VALID.mask)
