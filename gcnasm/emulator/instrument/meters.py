"""The ops that count bytes and bank conflicts for a profile, and stop the traced wave."""

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.context import Context, wave_op
from gcnasm.emulator.instrument.shadow import TALLY, site_of, watch_of
from gcnasm.emulator.ir import U32, U64, Pointer, Record
from gcnasm.emulator.ir.ops import NUMBER, VECTOR, OpType, declaration

BANKS = 32  # of a dword each


def _tally(context: Context) -> Record:
    return Record(watch_of(context).fixed("tallies") + site_of(context).to(U64) * TALLY.itemsize, TALLY)


@declaration
def count_bytes(field: str) -> OpType:
    def body(context: Context, size: U32, is_scalar: U32) -> None:
        _tally(context)[field] += (is_scalar == 0).select(context.exec().count_ones(), 1) * size.to(U64)

    return wave_op(NUMBER, NUMBER)(body)


@declaration
def count_global_bytes(field: str) -> OpType:
    """What fails a buffer's range check never reaches memory."""

    def body(context: Context, room: Pointer, size: U32) -> None:
        with context.fn.each_bit(context.exec()) as lane:
            _tally(context)[field] += (room + 4 * lane).load(U32).min(size).to(U64)

    return wave_op(VECTOR, NUMBER)(body)


@wave_op(VECTOR, NUMBER, NUMBER)
def count_conflicts(context: Context, addresses: Pointer, offset: U32, dwords: U32) -> None:
    """Lanes go to the LDS as many at a time as could fill its banks. A bank gives one dword a cycle, to any number."""
    fn, together = context.fn, dwords.like(BANKS) // dwords
    loads, seen = fn.stack(4 * BANKS), fn.stack(4 * BANKS)
    with fn.count(fn.constant(U32, state.WIDEST_WAVE), together) as first:
        loads.store(fn.constant(U32, 0, BANKS))
        seen.store(fn.constant(U32, -1, BANKS))
        worst = fn.variable(first.like(1))
        with fn.each_bit(context.exec() >> first.to(U64) & (first.to(U64).like(1) << together.to(U64)) - 1) as lane:
            dword = (addresses + 4 * (first + lane)).load(U32) + offset >> 2
            with fn.when(~(seen.load(U32, BANKS) == dword).any()), fn.count(dwords) as part:
                place = loads + 4 * ((dword + part) % BANKS)
                place.store(place.load(U32) + 1)
                worst.set(worst.get().max(place.load(U32)))
            (seen + 4 * lane).store(dword)
        _tally(context)["conflicts"] += (worst.get() - 1).to(U64)


@wave_op()
def stop_if_traced(context: Context) -> None:
    watch = watch_of(context)
    is_group = context.worker()["next_group_number"] - 1 == watch["traced_group"]
    with context.fn.when(is_group & (context.wave["index"] == watch["traced_wave"]), likely=False):
        context.stop(state.Status.TRACED)
