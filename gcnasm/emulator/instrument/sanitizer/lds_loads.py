"""Finds LDS that is read while a load from a buffer may still be on its way there.

Such a load stamps each dword with its ticket in its wave's queue (see waits.py). Its own wave may read the dword once a
wait has covered that ticket. Another wave may if the wait came before the last barrier, or before a flag that it has seen.
"""

from gcnasm.emulator.instrument.ops import InstrumentContext
from gcnasm.emulator.instrument.sanitizer.faults import Fault, report
from gcnasm.emulator.instrument.sanitizer.packing import LdsStamp, LoadStamp
from gcnasm.emulator.instrument.sanitizer.shadow import WaveShadow, lane_bit
from gcnasm.emulator.ir import I32, U32, U64, Pointer

LOAD_STAMP_BYTES = 8


def _stamp_at(context: InstrumentContext, offset: U32) -> Pointer:
    place: Pointer = context.record.fixed("lds_loads") + LOAD_STAMP_BYTES * (offset // 4)
    return place


def note_arrival(context: InstrumentContext, shadow: WaveShadow, barrier_number: U32) -> None:
    """Keeps what a wave has waited for as it reaches a barrier. It may wait for more before other waves have their turns."""
    queue = context.record.fixed("lds_load_queue")
    arrival = shadow.arrival(barrier_number)
    arrival["barrier_number"] = barrier_number
    arrival["site"] = context.site
    arrival["clock"] = shadow["clock"]
    arrival["issued"] = shadow.issued[queue]
    arrival["finished"] = shadow.finished[queue]


def note_load(context: InstrumentContext, offset: U32, size: int, access: U32) -> None:
    """For one lane of a load to LDS, which has not joined its queue yet. `access` is its packed LdsStamp."""
    ticket = WaveShadow(context).issued[context.record.fixed("lds_load_queue")] + 1
    _stamp_at(context, offset).store(LoadStamp(access, ticket.to(U32)).pack().splat(size // 4))


def check_has_loaded(context: InstrumentContext, lane: U32, offset: U32, size: int) -> None:
    """For one lane of a read that races with nothing."""
    fn = context.fn
    queue = context.record.fixed("lds_load_queue")
    last_barrier = context.worker()["barriers"] - 1
    reached = fn.variable(offset)
    with fn.forever() as loop:
        here = reached.get()
        loop.exit_if(here >= offset + size)
        reached.set((here | 3) + 1)
        packed = _stamp_at(context, here).load(U64)
        load = LoadStamp.unpack(packed)
        loader = LdsStamp.unpack(load.access)
        shadow = WaveShadow(context, loader.wave)
        arrival = shadow.arrival(last_barrier)
        # A wave that did not come to the last barrier had ended, and all that it waited for counts too.
        knows_all_waits = (loader.wave == context.wave.fixed("index")) | (arrival["barrier_number"] != last_barrier)
        knows_all_waits |= WaveShadow(context).known_times[loader.wave] > arrival["clock"]
        finished = knows_all_waits.select(shadow.finished[queue].to(U32), arrival["finished"])
        issued = knows_all_waits.select(shadow.issued[queue].to(U32), arrival["issued"])
        is_loading = (packed != 0) & ((load.ticket - finished).view(I32) > 0)
        with fn.when(is_loading, likely=False):
            report(
                context,
                Fault.LDS_STILL_LOADING,
                lane_bit(lane),
                offset=here,
                other_site=loader.site,
                other_wave=loader.wave,
                barrier_site=knows_all_waits.select(context.site, arrival["site"]),
                queue=queue,
                issued_since=issued - load.ticket,
            )
        loop.exit_if(is_loading)
