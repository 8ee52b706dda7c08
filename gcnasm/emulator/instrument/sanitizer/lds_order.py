"""The order that flags and locks in LDS give to the accesses of different waves, between two barriers.

Each wave has a clock that counts its LDS accesses, and each stamp has a time by that clock. A wave that polls a flag
learns the time of the flag's write. All that the writer did up to then comes before what the poller does next, and so
does all that the writer had learnt itself. An atomic update passes on the times of the updates before it, so that a wave
that waits for a counter learns of all who have added to it.
"""

from gcnasm.emulator.instrument.ops import InstrumentContext
from gcnasm.emulator.instrument.sanitizer.packing import LdsStamp
from gcnasm.emulator.instrument.sanitizer.shadow import MOST_WAVES, Array, WaveShadow
from gcnasm.emulator.ir import U32, Bool, Pointer


def tick(context: InstrumentContext) -> U32:
    """The time of a new access by the running wave."""
    shadow = WaveShadow(context)
    time: U32 = shadow["clock"] + 1
    shadow["clock"] = time
    return time


def follow(context: InstrumentContext, writer: U32, time: U32, *, learns: bool) -> None:
    """Puts an access after a write, given as a packed stamp. Unless the wave `learns` of that, it only passes it on."""
    shadow = WaveShadow(context)
    with context.fn.when(writer != 0):
        wave = LdsStamp.unpack(writer).wave
        passed = WaveShadow(context, wave).passed_times.place().load(U32, MOST_WAVES)
        _learn(shadow.passed_times, passed, wave, time)
        if learns:
            _learn(shadow.known_times, passed, wave, time)


def _learn(times: Array[U32], passed: U32, wave: U32, time: U32) -> None:
    times.place().store(times.place().load(U32, MOST_WAVES).max(passed))
    times[wave] = times[wave].max(time)


def is_unordered(context: InstrumentContext, stamps: U32, times_at: Pointer) -> Bool:
    """For each of some packed stamps, whether the running wave has not learnt of it."""
    waves = LdsStamp.unpack(stamps).wave
    known_times = WaveShadow(context).known_times
    known = context.fn.vector([known_times[waves.lane(byte)] for byte in range(stamps.lanes)])
    return times_at.load(U32, stamps.lanes) > known
