"""The ops that check memory accesses and barriers.

Two LDS accesses race if they come from different waves with no barrier between them; two global ones, if they come
from different workgroups. One must be a write, and one not atomic. A write of the bytes already there is no race.
"""

from collections.abc import Callable
from functools import partial

from gcnasm.emulator.backends.cpu import addressing, state
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.shadow import (
    ATOMIC,
    FROM_LDS,
    WATCH,
    WAVE_BITS,
    Fault,
    item,
    report,
    shadow_of,
    site_of,
    stamp_of,
    watch_of,
)
from gcnasm.emulator.ir import U8, U32, U64, Bool, Pointer, Record, slots
from gcnasm.emulator.ir.ops import NUMBER, SCALAR_PAIR, VECTOR, OpType, declaration

READ, WRITE, UPDATE, POLL = "read", "write", "update", "poll"  # an update is atomic; a poll is a load past the caches
GROUP_FLAGS = 1 << 24
CELL = state.layout(writer="u8", reader="u8")  # each a workgroup, times 2^32, plus a stamp that has a bit for each byte
_BYTE_BITS = 15


@instrument_op(WATCH)
def meet_at_barrier(context: InstrumentContext) -> None:
    watch, number, stamp = watch_of(context), context.worker()["barriers"], stamp_of(context)
    with context.fn.when(watch["barrier_number"] != number):
        watch["barrier_number"], watch["barrier_stamp"] = number, stamp
    with context.fn.when(watch["barrier_stamp"] >> 6 != stamp >> 6):
        report(context, Fault.BARRIER, context.fn.constant(U64, 1), watch["barrier_stamp"])


def _forget_old_lds(context: InstrumentContext, watch: Record) -> None:
    fn, worker = context.fn, context.worker()
    with fn.when(watch["lds_barriers"] != worker["barriers"], likely=False):
        watch["lds_barriers"] = worker["barriers"]
        with fn.count(watch["lds_bytes"], 32) as start:
            for name in ("lds_writers", "lds_readers"):
                (watch.fixed(name) + 4 * start).store(fn.constant(U32, 0, 32))
        with fn.when(watch["lds_group"] != worker["next_group_number"]):
            watch["lds_group"] = worker["next_group_number"]
            with fn.count(watch["lds_bytes"], 32) as start:
                (watch.fixed("lds_defined") + start).store(fn.constant(U8, 0, 32))


def _unchanged(memory: Pointer, data: Pointer, lane: U32, size: int) -> Bool:
    same = lane.fn.constant(Bool, 1)
    for start in range(0, size, 4):
        count, place = min(size - start, 4), data + start // 4 * state.VECTOR_STRIDE + 4 * lane
        same &= ((memory + start).load(U8, count) == place.load(U8, count)).all()
    return same


def _lds_lane(
    context: InstrumentContext, lane: U32, start: U32, size: int, action: str, data: Pointer, first_dword: U32 | int = 0
) -> None:
    fn, watch, shadow = context.fn, watch_of(context), shadow_of(context)
    bit, stamp = lane.to(U64).like(1) << lane.to(U64), stamp_of(context) + ATOMIC * (action == UPDATE)
    for inside in fn.either(start.to(U64) + size <= watch.fixed("lds_bytes").to(U64), likely=True):
        if not inside:
            report(context, Fault.LDS_RANGE, bit, size, start)
            continue
        places = [watch.fixed(name) + 4 * start for name in ("lds_writers", "lds_readers")]
        writers, readers = (place.load(U32, size) for place in places)
        others = [(one != 0) & ((one ^ stamp) & WAVE_BITS != 0) for one in (writers, readers)]
        racing = others[0] & (writers & ATOMIC == 0) if action == UPDATE else others[0]
        with fn.when((racing if action == READ else racing | others[1]).any(), likely=False):
            for write_first in fn.either(racing.any()):
                first = (racing if write_first else others[1]).pack().trailing_zeros().to(U32)
                other = (places[not write_first] + 4 * first).load(U32)
                is_harmless = fn.constant(Bool, 0)
                if action == WRITE and write_first:
                    is_harmless = _unchanged(context.wave.fixed("lds") + start, data, lane, size) & ~others[1].any()
                with fn.when(~is_harmless):
                    report(context, Fault.LDS_RACE, bit, other, (start + first) * 2 + write_first)
        defined = watch.fixed("lds_defined") + start
        if action == READ:
            places[1].store((readers != 0).select(readers, stamp))
            with fn.when((defined.load(U8, size) == 0).any(), likely=False):
                for start_byte in range(0, size, 4):
                    with fn.when(((defined + start_byte).load(U8, min(size, 4)) == 0).all()):
                        place = item(shadow, "unwritten", first_dword + start_byte // 4)
                        place.store(place.load(U64) | bit)
                        shadow["carried"] |= bit
                        shadow["carried_origin"] = context.address.to(U64) << 10 | FROM_LDS
        else:
            places[0].store(stamp.splat(size))
        if action == WRITE:
            defined.store((shadow["carried"] & bit == 0).to(U8).splat(size))


def _repeats(addresses: U32, active: U64) -> U64:
    """Active lanes that have the address of an earlier one, at the distances that tiles tend to have."""
    found = active.like(0)
    for distance in (1, 8, 16):
        earlier = addresses.shuffle([max(lane - distance, 0) for lane in range(state.WIDEST_WAVE)])
        found |= (addresses == earlier).pack() & active << distance
    return found & active


@declaration
def lds_access(size: int, action: str) -> OpType:
    def body(context: InstrumentContext, addresses: Pointer, offset: U32, data: Pointer, first_dword: U32) -> None:
        fn, watch, active = context.fn, watch_of(context), context.exec()
        _forget_old_lds(context, watch)
        # Lanes that repeat another's read are looked at in a second round, and only if the first finds something.
        repeats = _repeats(addresses.load(U32, state.WIDEST_WAVE), active) if action == READ else active.like(0)
        lanes, reports = fn.variable(active & ~repeats), watch["reports"]
        with fn.count(2):
            with fn.each_bit(lanes.get()) as lane:
                _lds_lane(context, lane, (addresses + 4 * lane).load(U32) + offset, size, action, data, first_dword)
            lanes.set(((watch["reports"] != reports) | (shadow_of(context)["carried"] != 0)).select(repeats, 0))

    return instrument_op(WATCH, VECTOR, NUMBER, VECTOR, NUMBER)(body)


def _flag(context: InstrumentContext, group: U64) -> Pointer:
    """Bit 0 is set once a workgroup has signalled through an atomic; bit 1, once it has read a signal."""
    place: Pointer = watch_of(context).fixed("synchronised") + group % GROUP_FLAGS
    return place


def _raise_flag(context: InstrumentContext, group: U64, bits: U8 | int) -> None:
    _flag(context, group).store(_flag(context, group).load(U8) | bits)


def _global_dword(
    context: InstrumentContext, cell: Record, mine: U64, action: str, unchanged: Callable[[], Bool]
) -> U64:
    """Returns the access that this one races with, times 2, plus 1 if that is a write; or 0."""
    fn, group = context.fn, mine >> 32
    found = fn.variable(mine.like(0))
    for side in ("reader", "writer") if action in (WRITE, UPDATE) else ("writer",):
        other = cell[side]
        is_foreign = (other & mine & _BYTE_BITS != 0) & (other >> 32 != group) & (other & mine & ATOMIC == 0)
        with fn.when(is_foreign, likely=False):
            if action == POLL:
                _raise_flag(context, other >> 32, 1)
                continue
            is_fine = _flag(context, other >> 32).load(U8).bit(0) & _flag(context, group).load(U8).bit(1)
            if action == WRITE:
                is_fine |= unchanged() if side == "writer" else other & ATOMIC != 0
            found.set(is_fine.select(found.get(), other * 2 + (side == "writer")))
    side = "writer" if action in (WRITE, UPDATE) else "reader"
    old = cell[side]
    stamp = (old >> 32 == group).select(mine | old & _BYTE_BITS, mine)
    cell[side] = stamp if side == "writer" else ((old == 0) | (old >> 32 == group)).select(stamp, old)
    return found.get()


def _cells(context: InstrumentContext, address: U64, checked_lanes: U64) -> Pointer:
    """The cells of an address's slot, or null if workgroups cannot race there.

    Python makes them when a buffer is first touched, and the op then begins again, without the lanes that it has done.
    """
    watch, number = watch_of(context), (address >> 32).min(state.ADDRESS_SLOTS)
    cells: Pointer = (watch.fixed("cells") + 8 * number).load(Pointer)
    slot = Record(context.wave.fixed("slot_table") + number * state.ADDRESS_SLOT.itemsize, state.ADDRESS_SLOT)
    with context.fn.when((cells == 0) & (slot["is_shared"] != 0), likely=False):
        watch["checked_lanes"] = checked_lanes
        context.wave["fault_address"] = address
        context.stop_for_session(again=True)
    return cells


def _global_lane(
    context: InstrumentContext, lane: U32, address: U64, moved: U32, size: int, action: str, data: Pointer
) -> None:
    fn, shadow = context.fn, shadow_of(context)
    bit, group = address.like(1) << lane.to(U64), context.worker()["next_group_number"] % (1 << 30)
    memory, inside = addressing.span(context.wave, address, moved.to(U64), action in (WRITE, UPDATE))
    cells = _cells(context, address, bit - 1)
    with fn.when(inside & (cells != 0) & (moved != 0)):
        if action in (WRITE, UPDATE):
            with fn.when(shadow["carried"] & bit != 0, likely=False):
                report(context, Fault.UNDEFINED, bit, shadow["carried_origin"])
        stamp = group << 32 | (site_of(context) * 64 + ATOMIC * (action in (UPDATE, POLL))).to(U64)
        start, found = address & 0xFFFFFFFF, fn.variable(address.like(0))
        covered = (address.like(1) << moved.to(U64)) - 1 << (start & 3)
        with fn.count((start & 3).to(U32) + moved, 4) as done:
            cell = Record(cells + (start + done.to(U64) >> 2) * CELL.itemsize, CELL)
            mine = stamp | covered >> done.to(U64) & _BYTE_BITS
            other = _global_dword(
                context, cell, mine, action, partial(_unchanged_whole, memory, data, lane, moved, size)
            )
            found.set((other != 0).select(other, found.get()))
        with fn.when(found.get() != 0, likely=False):
            report(context, Fault.GLOBAL_RACE, bit, found.get(), address)


def _unchanged_whole(memory: Pointer, data: Pointer, lane: U32, moved: U32, size: int) -> Bool:
    same = lane.fn.variable(lane.fn.constant(Bool, 0))
    with lane.fn.when(moved == size):
        same.set(_unchanged(memory, data, lane, size))
    return same.get()


@declaration
def global_access(size: int, action: str) -> OpType:
    """`listens` is 1 if the instruction brings back what other workgroups have signalled."""

    def body(context: InstrumentContext, addresses: Pointer, rooms: Pointer, data: Pointer, listens: U32) -> None:
        fn, watch = context.fn, watch_of(context)
        with fn.each_bit(context.exec() & ~watch["checked_lanes"]) as lane:
            low, high = ((addresses + half * state.VECTOR_STRIDE + 4 * lane).load(U32) for half in range(2))
            for in_lds in fn.either(high == slots.SHARED_APERTURE, likely=False):
                if in_lds:
                    shadow_of(context)["reached_lds"] = 1
                    _forget_old_lds(context, watch)
                    _lds_lane(context, lane, low, size, READ if action == POLL else action, data)
                else:
                    moved = (rooms + 4 * lane).load(U32)
                    _global_lane(context, lane, low.to(U64) | high.to(U64) << 32, moved, size, action, data)
        watch["checked_lanes"] = 0
        if action in (UPDATE, POLL):
            _raise_flag(
                context, context.worker()["next_group_number"] % (1 << 30), (listens * 2 + (action == UPDATE)).to(U8)
            )

    return instrument_op(WATCH, VECTOR, VECTOR, VECTOR, NUMBER)(body)


@instrument_op(WATCH, SCALAR_PAIR, NUMBER, NUMBER)
def scalar_signal(context: InstrumentContext, place: Pointer, listens: U32, signals: U32) -> None:
    """A scalar access is not checked for races, but it can be how workgroups tell each other that data is ready."""
    fn, address = context.fn, place.load(U64)
    cells = _cells(context, address, address.like(0))
    with fn.when(addressing.span(context.wave, address, 4, False)[1] & (cells != 0) & (listens != 0)):
        writer = Record(cells + (address.low(32) >> 2) * CELL.itemsize, CELL)["writer"]
        with fn.when(writer != 0):
            _raise_flag(context, writer >> 32, 1)
    _raise_flag(context, context.worker()["next_group_number"] % (1 << 30), (listens * 2 + signals).to(U8))


@instrument_op(WATCH, VECTOR, VECTOR)
def check_stack(context: InstrumentContext, addresses: Pointer, rooms: Pointer) -> None:
    """Finds scratch accesses past the stack that HIP would give, whether flat or through the wave's buffer resource."""
    fn, limit = context.fn, watch_of(context).fixed("stack_bytes")
    with fn.each_bit(context.exec()) as lane:
        low, high = ((addresses + half * state.VECTOR_STRIDE + 4 * lane).load(U32) for half in range(2))
        is_swizzled = high.to(U64) == context.wave.fixed("scratch_address") >> 32
        end = is_swizzled.select(low // (4 * state.WIDEST_WAVE) * 4 + low % 4, low) + (rooms + 4 * lane).load(U32)
        with fn.when((is_swizzled | (high == slots.PRIVATE_APERTURE)) & (end > limit), likely=False):
            report(context, Fault.STACK, lane.to(U64).like(1) << lane.to(U64), limit, end)
