"""What each workgroup has done to hand data over to others: its signals, and which of its stores had finished by then.

A workgroup's clock counts its writes. An atomic update is a signal, and so is a write that another workgroup polls.

From gfx10 on, stores have a counter of their own, and a signal can overtake a store that has not been waited for. So a
workgroup keeps the time at which each of its latest writes was waited for. Older ones are taken to have finished.
"""

from __future__ import annotations

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.packing import GLOBAL_TIME, STAMPED_GROUPS, GlobalStamp
from gcnasm.emulator.instrument.sanitizer.shadow import RECORD, REMEMBERED_WRITES, WaveShadow
from gcnasm.emulator.ir import I32, U16, U32, Bool, Record
from gcnasm.emulator.ir.ops import NUMBER

_NOT_YET = 0xFFFF  # as the time at which a write was waited for

SIGNALS = state.layout(
    clock="u2",  # it stops at the largest time, after which all accesses count as handed over by any signal
    given_at="u2",  # the time of its last signal
    has_listened="u2",  # it has loaded past the caches, or taken the old value of an atomic update
    given_site="u4",  # of its last signal
    awaited_at=("u2", REMEMBERED_WRITES),  # for each write, by its time modulo their number
)


def own_group(context: InstrumentContext) -> U32:
    return context.group_number().to(U32) % STAMPED_GROUPS


def signals_of(context: InstrumentContext, group: U32) -> Record:
    return Record(context.record.fixed("signals") + group * SIGNALS.itemsize, SIGNALS)


def next_time(signals: Record) -> U32:
    """That of a workgroup's next write, and of the reads before it."""
    time: U32 = (signals["clock"].to(U32) + 1).min(GLOBAL_TIME.largest)
    return time


def note_write(context: InstrumentContext, *, is_signal: bool, counts_as_store: bool) -> None:
    """For a write to a shared buffer. One that `counts_as_store` joins the queue of stores just afterwards."""
    signals = signals_of(context, own_group(context))
    time = next_time(signals)
    signals["clock"] = time
    if is_signal:
        signals["given_at"] = time
        signals["given_site"] = context.site

    entry = time % REMEMBERED_WRITES
    (signals.place("awaited_at") + 2 * entry).store(context.fn.constant(U16, _NOT_YET if counts_as_store else 0))
    if counts_as_store:
        ticket = WaveShadow(context).issued[context.record.fixed("store_queue")] + 1
        (context.record.place("store_tickets") + 4 * entry).store(ticket.to(U32))
        (context.record.place("store_waves") + 4 * entry).store(context.wave.fixed("index"))


@instrument_op(RECORD, NUMBER)
def note_finished_stores(context: InstrumentContext, wave_ends: U32) -> None:
    """After a wait on the counter of stores, or at the end of a wave, which waits for them all."""
    record = context.record
    finished = WaveShadow(context).finished[record.fixed("store_queue")].to(I32)
    is_own = record.place("store_waves").load(U32, REMEMBERED_WRITES) == context.wave.fixed("index")
    is_covered = (record.place("store_tickets").load(I32, REMEMBERED_WRITES) - finished <= 0) | (wave_ends != 0)

    signals = signals_of(context, own_group(context))
    awaited_at = signals.place("awaited_at").load(U16, REMEMBERED_WRITES)
    finishes_now = is_own & is_covered & (awaited_at == _NOT_YET)
    signals.place("awaited_at").store(finishes_now.select(signals["clock"], awaited_at), as_written=True)


def take_as_signal(context: InstrumentContext, write: GlobalStamp) -> None:
    """For a write that has been polled. An empty stamp has the time 0, and so changes nothing."""
    signals = signals_of(context, write.group)
    with context.fn.when(write.time > signals["given_at"].to(U32)):
        signals["given_at"] = write.time
        signals["given_site"] = write.site


def was_in_flight(signals: Record, write: GlobalStamp) -> Bool:
    """Whether a workgroup had not waited for one of its writes when it gave its last signal."""
    clock = signals["clock"].to(U32)
    given_at = signals["given_at"].to(U32)
    is_remembered = (clock - write.time < REMEMBERED_WRITES) & (clock != GLOBAL_TIME.largest)
    awaited_at = (signals.place("awaited_at") + 2 * (write.time % REMEMBERED_WRITES)).load(U16).to(U32)
    result: Bool = is_remembered & (write.time < given_at) & (awaited_at >= given_at)
    return result
