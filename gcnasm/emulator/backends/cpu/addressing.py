"""From lanes' addresses to host memory, with the bounds checks of global memory.

An access first tries the case in which all lanes in hand lie in one buffer, side by side or as they were seen to lie.
Anything else goes out of line, to a function that takes scattered lanes in one buffer at once,
and failing that goes lane by lane.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.context import Context, Pattern
from gcnasm.emulator.backends.cpu.state import FaultKind
from gcnasm.emulator.ir import F32, I64, U8, U32, U64, Bool, Function, Int, Pointer, Record, slots
from gcnasm.emulator.ir.values import V, integer
from gcnasm.emulator.semantics.memory import LaneAddresses, dwords_in


def load_lanes(pointers: Sequence[Pointer], size: int, *, fixed: bool = False) -> list[U32]:
    """Loads each lane's bytes in one piece and transposes them, which is much faster than a gather for each dword."""
    fn, width = pointers[0].fn, len(pointers)
    if size <= 4:
        return [fn.vector([pointer.load(integer(8 * size)) for pointer in pointers]).to(U32)]
    if size == 12:
        return load_lanes(pointers, 8) + load_lanes([pointer + 8 for pointer in pointers], 4)
    if size == 8:
        pairs = [pointer.load(U64) for pointer in pointers]
        a, b = (
            fn.vector([pairs[n + half] for at in range(0, width, 4) for n in (at, at + 1)]).regroup(F32, width)
            for half in (0, 2)
        )
        return [_shuffle_quads(a, b, order).view(U32) for order in ((0, 2, 4, 6), (1, 3, 5, 7))]
    rows = [join([pointer.load(F32, 4, fixed=fixed) for pointer in pointers[first::4]]) for first in range(4)]
    return [row.view(U32) for row in _transpose_quads(rows)]


def store_lanes(pointers: Sequence[Pointer], size: int, data: Sequence[U32]) -> None:
    """Where lanes overlap, the highest wins."""
    rows = _transpose_quads([dword.view(F32) for dword in (*data, *data)[:4]]) if size > 4 else []
    for lane, pointer in enumerate(pointers):
        if rows:
            first = lane // 4 * 4
            pointer.store(rows[lane % 4].shuffle(range(first, first + size // 4)))
        else:
            pointer.store(data[0].lane(lane).to(integer(8 * size)))


def side_by_side(width: int, size: int) -> Pattern:
    return tuple(range(0, width * size, size))


def is_one_load(pattern: Pattern) -> bool:
    """Whether a dword for each lane is a plain vector, or one value for all."""
    return not any(pattern) or pattern == side_by_side(len(pattern), 4)


def _most_mixed(width: int) -> int:
    """How many dwords are better moved whole and shuffled than moved lane by lane. Wide vectors shuffle freely."""
    return width * width // 4


def load_pattern(first: Pointer, pattern: Pattern, size: int, *, fixed: bool = False) -> list[U32]:
    width, least, count = len(pattern), min(pattern), dwords_in(size)
    if size <= 4 and pattern == side_by_side(width, size):
        return [first.load(integer(8 * size), width).to(U32)]
    if not any(pattern):
        return [(first + 4 * n).load(integer(8 * min(size, 4))).to(U32).splat(width) for n in range(count)]
    dwords = (max(pattern) - least + size) // 4
    if size >= 4 and dwords <= _most_mixed(width) and not any(distance % 4 for distance in pattern):
        window = (first + least).load(U32, dwords, fixed=fixed)
        if count == 4 and pattern == side_by_side(width, size):
            return _dealt(window)
        return [window.shuffle([(distance - least) // 4 + n for distance in pattern]) for n in range(count)]
    return load_lanes([first + distance for distance in pattern], size, fixed=fixed)


def _dealt(quads: U32) -> list[U32]:
    """Each fourth dword, four times over: in two rounds of steps that mix two vectors, which is fewer than LLVM finds."""
    width = quads.lanes // 4
    half = width // 2
    halves = [quads.shuffle(range(at, at + 2 * width)) for at in (0, 2 * width)]
    pairs = [
        [one.shuffle([4 * lane + n + at for at in (0, 1) for lane in range(half)]) for one in halves] for n in (0, 2)
    ]
    orders = [[*range(at, at + half), *range(width + at, width + at + half)] for at in (0, half)]
    return [a.shuffle(order, b) for a, b in pairs for order in orders]


def strips_of(pattern: Pattern) -> list[list[int]]:
    """The lanes of a dword access by their addresses, cut at each gap. None are given if they overlap, or the strips are short."""
    strips: list[list[int]] = []
    for lane in sorted(range(len(pattern)), key=pattern.__getitem__):
        gap = pattern[lane] - pattern[strips[-1][-1]] if strips else 8
        if gap < 4:
            return []
        if gap > 4:
            strips.append([])
        strips[-1].append(lane)
    return strips if 4 * len(strips) <= len(pattern) else []


def store_pattern(first: Pointer, pattern: Pattern, size: int, data: Sequence[U32]) -> None:
    width, count = len(pattern), len(data)
    if size == 4 and (strips := strips_of(pattern)):
        for lanes in strips:
            (first + pattern[lanes[0]]).store(data[0].shuffle(lanes))
    elif pattern != side_by_side(width, size) or count == 3 or count * width > _most_mixed(width):
        store_lanes([first + distance for distance in pattern], size, data)
    elif count == 1:
        first.store(data[0].to(integer(8 * size)))
    else:
        joined = join([dword.view(F32) for dword in data])
        first.store(joined.shuffle([n * width + lane for lane in range(width) for n in range(count)]))


def join(parts: list[V]) -> V:
    while len(parts) > 1:
        parts = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _shuffle_quads(a: F32, b: F32, order: Sequence[int]) -> F32:
    """The same choice in every four lanes: 0 to 3 from `a`, and 4 to 7 from `b`."""
    return a.shuffle([first + n % 4 + n // 4 * a.lanes for first in range(0, a.lanes, 4) for n in order], b)


def _transpose_quads(rows: list[F32]) -> list[F32]:
    mixed = [[_shuffle_quads(*rows[at : at + 2], order) for at in (0, 2)] for order in ((0, 4, 1, 5), (2, 6, 3, 7))]  # type: ignore[call-arg, arg-type]
    return [_shuffle_quads(a, b, order) for a, b in mixed for order in ((0, 1, 4, 5), (2, 3, 6, 7))]


class Slot(NamedTuple):
    """Where a slot begins in host memory, and the offsets between which it can be accessed. Reads can begin at 0."""

    host: Pointer
    end: I64
    start: U32 | None


def slot_of(wave: Record, address: U64, writes: bool) -> Slot:
    number = address >> 32
    entry = Record(
        wave.fixed("slot_table") + number.min(state.ADDRESS_SLOTS) * state.ADDRESS_SLOT.itemsize, state.ADDRESS_SLOT
    )
    if writes:
        return Slot(entry.fixed("host"), entry.fixed("writable"), entry.fixed("first_writable"))
    return Slot(entry.fixed("host"), entry.fixed("readable"), None)


def span(wave: Record, address: U64, size: Any, writes: bool) -> tuple[Pointer, Bool]:
    """The host address of some bytes, and whether they are all inside a buffer."""
    slot = slot_of(wave, address, writes)
    offset = address.low(32)
    inside = (offset + size).view(I64) <= slot.end
    if slot.start is not None:
        inside &= address.to(U32) >= slot.start
    return slot.host + offset, inside


def resolve(wave: Record, lane: U32, address: U64, size: U32, writes: bool, is_flat: Bool) -> tuple[Pointer, Bool]:
    """As `span`, with the LDS and scratch apertures too if it is flat. In scratch, the bytes must be within one dword."""
    pointer, inside = span(wave, address, size.to(U64), writes)
    offset, end = address.to(U32), address.low(32) + size.to(U64)
    swizzled = (offset >> 2).to(U64) * (4 * state.WIDEST_WAVE) + (lane * 4 + (offset & 3)).to(U64)
    for slot, start, limit in (
        (slots.SHARED_APERTURE, wave.fixed("lds") + offset, "lds_size"),
        (slots.PRIVATE_APERTURE, wave.fixed("scratch") + swizzled, "scratch_size"),
    ):
        here = (address >> 32 == slot) & is_flat
        pointer, inside = here.select(start, pointer), here.select(end <= wave.fixed(limit).to(U64), inside)
    return pointer, inside


def record_fault(wave: Record, instruction: U32, lane: Int, address: U64, size: Any, access: Any) -> None:
    """Keeps the first in program order, though lanes may be run in another."""
    earliest = wave["fault_instruction"]
    is_earlier = (instruction < earliest) | ((instruction == earliest) & (lane.to(U32) < wave["fault_lane"]))
    with wave.base.fn.when(is_earlier):
        wave["fault_instruction"] = instruction
        wave["fault_lane"] = lane
        wave["fault_address"] = address
        wave["fault_size"] = size
        wave["fault_kind"] = access


def transfer(context: Context, lanes: LaneAddresses, size: int, data: Sequence[U32] | None = None) -> list[U32]:
    """Stores `data`, or without it loads. Bytes for which a lane has no room are not written, and read as zero."""
    fn, wave, width, writes = context.fn, context.wave, context.width, data is not None
    low = lanes.low.splat(width)
    pattern = context.pattern if context.pattern and min(context.pattern) == 0 else side_by_side(width, size)
    first, extent = low.lane(0), max(pattern) + size
    adjacent = context.active & (low - fn.constants(U32, pattern) == first)
    start = first.to(U64) + lanes.base
    if lanes.high is not None:
        adjacent &= lanes.high == lanes.high.lane(0)
        start += lanes.high.lane(0).to(U64) << 32
    if lanes.in_range is not None and lanes.dword_stride is not None:
        adjacent &= (lanes.in_range >= size) & ((lanes.dword_stride == 4) | (size <= 4))
    pointer, inside = span(wave, start, extent, writes)

    def in_pattern() -> list[U32]:
        if data is None:
            return load_pattern(pointer, pattern, size)
        store_pattern(pointer, pattern, size, data)
        return []

    is_quick = adjacent.all() & inside & (first < -extent)
    return fn.choose(
        is_quick, in_pattern, lambda: _transfer_out_of_line(context, lanes._replace(low=low), size, data), likely=True
    )


def _transfer_out_of_line(context: Context, lanes: LaneAddresses, size: int, data: Sequence[U32] | None) -> list[U32]:
    fn, wave = context.fn, context.wave
    low = lanes.low + lanes.base.to(U32)
    high = (low < lanes.low).to(U32) + (lanes.base >> 32).to(U32) + (0 if lanes.high is None else lanes.high)
    wave.place("low").store(low)
    wave.place("high").store(high)
    wave.place("room").store(context.active.select(lanes.moved(size), 0))
    for index, dword in enumerate(data or ()):
        _data(wave, index).store(dword)
    table = wave.place("gather" if data is None else "scatter")
    step = fn.constant(U32, 4) if lanes.dword_stride is None else lanes.dword_stride
    function = (table + 8 * state.ACCESS_SIZES.index(size)).load(Pointer)
    fn.call(function, wave.base, context.address, context.first_lane, step, fn.constant(U32, lanes.is_flat))
    return [_data(wave, index).load(U32, context.width) for index in range(0 if data else dwords_in(size))]


def _data(wave: Record, dword: int | U32) -> Pointer:
    return wave.place("data") + dword * (4 * state.WIDEST_WAVE)


def transfer_name(size: int, writes: bool) -> str:
    return f"{'scatter' if writes else 'gather'}_{size}"


def transfer_function(size: int, writes: bool, width: int) -> Function:
    """The out-of-line half of an access."""
    fn = Function(transfer_name(size, writes), (Pointer, U32, U32, U32, U32))
    wave, step = Record(fn.arguments[0], state.WAVE), fn.arguments[3]
    low, high, room = (wave.place(name).load(U32, width) for name in ("low", "high", "room"))
    wanted = room != 0
    slot = (wave.place("high") + wanted.pack().trailing_zeros().low(4) * 4).load(U32)
    host, available, first_offset = slot_of(wave, slot.to(U64) << 32, writes)
    last = (available - size).min(0xFFFFFFFF)
    fits = (room == size) & (high == slot) & (low <= last.to(U32)) & (last >= 0) & ((step == 4) | (size <= 4))
    if first_offset is not None:
        fits &= low >= first_offset
    with fn.when((fits | ~wanted).all(), likely=True):
        spare = wave.place("sink" if writes else "zeros").address()
        places = fn.stack(8 * width)
        places.store(wanted.select(low.to(U64) + host.address(), spare))
        pointers = [fn.effect(Pointer, 0, f"load volatile ptr, {places + 8 * lane}") for lane in range(width)]
        if writes:
            store_lanes(pointers, size, [_data(wave, index).load(U32, width) for index in range(dwords_in(size))])
        else:
            for index, dword in enumerate(load_lanes(pointers, size)):
                _data(wave, index).store(dword)
        fn.leave()
    for index in range(0 if writes else dwords_in(size)):
        _data(wave, index).store(low.like(0))
    with fn.each_bit(wanted.pack()) as lane:
        _transfer_one_lane(fn, wave, lane, size, writes)
    fn.leave()
    return fn


def _transfer_one_lane(fn: Function, wave: Record, lane: U32, size: int, writes: bool) -> None:
    _, instruction, first_lane, step, is_flat = fn.arguments
    low, high, room = ((wave.place(name) + lane * 4).load(U32) for name in ("low", "high", "room"))
    address = low.to(U64) | high.to(U64) << 32
    by_dwords = (low | room) & 3 == 0
    unit = by_dwords.select(fn.constant(U32, 4), 1)
    with fn.count(room, unit) as done:
        pointer, inside = resolve(
            wave, first_lane + lane, address + ((done >> 2) * step + (done & 3)).to(U64), unit, writes, is_flat != 0
        )
        ours = _data(wave, done >> 2) + (lane * 4 + (done & 3))
        source, destination = (ours, pointer) if writes else (pointer, ours)
        for allowed in fn.either(inside, likely=True):
            if allowed:
                for whole in fn.either(by_dwords):
                    destination.store(source.load(U32 if whole else U8))
            else:
                record_fault(wave, instruction, first_lane + lane, address, size, FaultKind(writes))
