"""Finds waves of one workgroup that wait at different barriers. Those order LDS all the same: only arrivals count."""

from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.faults import Fault, report
from gcnasm.emulator.instrument.sanitizer.lds_loads import note_arrival
from gcnasm.emulator.instrument.sanitizer.shadow import RECORD, WaveShadow
from gcnasm.emulator.ir import U64


@instrument_op(RECORD)
def check_barrier(context: InstrumentContext) -> None:
    """The first wave to arrive records where it is, and the others compare."""
    fn = context.fn
    record = context.record
    number = context.worker()["barriers"]
    note_arrival(context, WaveShadow(context), number)
    with fn.when(record["barrier_number"] != number):
        record["barrier_number"] = number
        record["barrier_site"] = context.site
        record["barrier_wave"] = context.wave.fixed("index")
    with fn.when(record["barrier_site"] != context.site):
        one_lane = fn.constant(U64, 1)
        report(
            context,
            Fault.DIVERGENT_BARRIER,
            one_lane,
            other_site=record["barrier_site"],
            other_wave=record["barrier_wave"],
        )
