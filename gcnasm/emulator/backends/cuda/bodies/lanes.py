"""Moves between lanes, and registers that are chosen at run time."""

from collections.abc import Sequence

from gcnasm.emulator.backends.cuda import threads
from gcnasm.emulator.backends.cuda.bodies.registry import implements
from gcnasm.emulator.backends.cuda.records import WARP
from gcnasm.emulator.backends.cuda.warp import Warp
from gcnasm.emulator.ir import U32, U64, Bool, slots
from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.lanes import FILE
from gcnasm.isa import registers as reg
from gcnasm.isa.lane_patterns import LanePattern, Transposition


def _of_half(items: Sequence[int], half: int) -> Sequence[int]:
    return items[WARP * half : WARP * (half + 1)]


def _moved(warp: Warp, registers: Sequence[U32], positions: Sequence[int]) -> list[U32]:
    return [threads.gather_at(warp.fn, registers, _of_half(positions, half)) for half in warp.halves]


def _set_arrived(warp: Warp, op: Op, values: Sequence[U32], arrivals: Sequence[Bool]) -> None:
    warp.set_vector(
        op.arg("result"), [arrives.select(value, 0) for value, arrives in zip(values, arrivals, strict=True)]
    )
    warp.set_scalar(op.arg("arrived"), 0, 2)
    for half, arrives in enumerate(arrivals):
        warp.set_scalar(op.arg("arrived") + half, warp.fn.ballot(arrives))


@implements(lanes.permute)
def permute(warp: Warp, op: Op, pattern: LanePattern, fetches_inactive: bool) -> None:
    """A missing lane is given a source as far away as another's, which keeps a shift a shift."""
    distance = next((source - lane for lane, source in enumerate(pattern) if source is not None), 0)
    sources = [(lane + distance) % warp.lanes if source is None else source for lane, source in enumerate(pattern)]
    exists = [source is not None for source in pattern]
    arrivals = [threads.among(warp.fn, exists[WARP * half :]) for half in warp.halves]
    are_on = [warp.is_on(half) for half in warp.halves]
    if not fetches_inactive and not all(is_on.is_constant for is_on in are_on):
        were_on = _moved(warp, [is_on.to(U32) for is_on in are_on], sources)
        arrivals = [arrives & (was_on != 0) for arrives, was_on in zip(arrivals, were_on, strict=True)]
    _set_arrived(warp, op, _moved(warp, warp.vector(op.arg("source")), sources), arrivals)


@implements(lanes.rearrange)
def rearrange(warp: Warp, op: Op, pattern: tuple[int, ...]) -> None:
    warp.set_vector(op.arg("result"), _moved(warp, warp.vector(op.arg("source")), pattern))


@implements(lanes.fill)
def fill(warp: Warp, op: Op) -> None:
    warp.set_vector(op.arg("result"), [warp.scalar(op.arg("source"))] * len(warp.halves))


@implements(lanes.flip)
def flip(warp: Warp, op: Op) -> None:
    warp.set_vector(op.arg("result"), [value ^ op.arg("bits") for value in warp.vector(op.arg("source"))])


@implements(lanes.flush_single)
def flush_single(warp: Warp, op: Op) -> None:
    mode = warp.scalar(slots.MODE)
    warp.set_vector(op.arg("result"), [lanes.flushed_single(value, mode) for value in warp.vector(op.arg("source"))])


def _read_lane(warp: Warp, op: Op, lane: U32) -> None:
    low, *high = warp.vector(op.arg("source"))
    value = ((lane & WARP) != 0).select(high[0], low) if high else low
    warp.set_scalar(op.arg("result"), warp.fn.from_thread(value, lane))


@implements(lanes.read_lane)
def read_lane(warp: Warp, op: Op) -> None:
    _read_lane(warp, op, warp.scalar(op.arg("lane")))


@implements(lanes.read_first_lane)
def read_first_lane(warp: Warp, op: Op) -> None:
    _read_lane(warp, op, warp.mask(reg.EXEC).trailing_zeros().to(U32))


@implements(lanes.write_lane)
def write_lane(warp: Warp, op: Op) -> None:
    lane = warp.scalar(op.arg("lane")) & (warp.lanes - 1)
    value = warp.scalar(op.arg("source"))
    olds = enumerate(warp.vector(op.arg("result")))
    warp.set_vector(op.arg("result"), [(warp.lane_ids(half) == lane).select(value, old) for half, old in olds])


def _addressed_lanes(warp: Warp, op: Op, reach: int) -> list[U32]:
    addresses = enumerate(warp.vector(op.arg("address")))
    return [lanes.addressed_lane(address + op.arg("offset"), warp.lane_ids(half), reach) for half, address in addresses]


@implements(lanes.gather_lanes)
def gather_lanes(warp: Warp, op: Op, reach: int, fetches_inactive: bool) -> None:
    source = warp.vector(op.arg("source"))
    others = _addressed_lanes(warp, op, reach)
    readable = warp.fn.constant(U64, -1) if fetches_inactive else warp.mask(reg.EXEC)
    values = [threads.from_lane(warp.fn, source, other) for other in others]
    _set_arrived(warp, op, values, [readable.bit(other.to(U64)) for other in others])


@implements(lanes.scatter_lanes)
def scatter_lanes(warp: Warp, op: Op, reach: int) -> None:
    """Each lane in turn shows where it writes, and every lane looks whether that is itself."""
    fn = warp.fn
    others = _addressed_lanes(warp, op, reach)
    destinations = [warp.is_on(half).select(other, warp.lanes) for half, other in enumerate(others)]
    results = [fn.variable(fn.constant(U32, 0)) for _ in warp.halves]
    for destination, source in zip(destinations, warp.vector(op.arg("source")), strict=True):
        with fn.count(WARP) as thread:
            lane = fn.from_thread(destination, thread)
            value = fn.from_thread(source, thread)
            for half, result in enumerate(results):
                result.set((warp.lane_ids(half) == lane).select(value, result.get()))
    warp.set_vector(op.arg("result"), [result.get() for result in results])


@implements(lanes.transpose)
def transpose(warp: Warp, op: Op, transposition: Transposition, result_dwords: int) -> None:
    fn = warp.fn
    width = transposition.element_bits
    results = 32 * result_dwords // width
    zeros = [fn.constant(U32, 0)] * len(warp.halves)
    registers = warp.run(op.arg("source"), op.type.inputs[0].dwords) + zeros

    dealt = [list(zeros) for _ in range(result_dwords + 1)]
    for item in range(results):
        sources = [transposition.source(lane, item, results) for lane in range(warp.lanes)]
        positions = [read * width // 32 * warp.lanes + lane for lane, read in sources]
        shifts = [read * width % 32 for _, read in sources]
        lows = _moved(warp, registers, positions)
        highs = lows if 32 % width == 0 else _moved(warp, registers, [position + warp.lanes for position in positions])
        dword, bit = divmod(item * width, 32)
        for half in warp.halves:
            element = highs[half].call("fshr", lows[half], threads.by_thread(fn, _of_half(shifts, half))).low(width)
            dealt[dword][half] |= element << bit
            if bit + width > 32:
                dealt[dword + 1][half] |= element >> (32 - bit)
    for dword in range(result_dwords):
        warp.set_vector(op.arg("result") + dword, dealt[dword])


def _indexed(warp: Warp, op: Op) -> tuple[U32, range]:
    """The slot, and the slots that it can be: those that the kernel has asked for."""
    first = op.arg("first")
    m0 = warp.scalar(reg.M0)
    slot, _ = lanes.indexed_slot(m0.like(first), m0.like(op.arg("indexing")), m0, warp.scalar(slots.MODE))
    count = min(warp.lowered.kernel.descriptor.vgprs, FILE)
    return slot, range(first, max((first & FILE) + count, first + 1))


@implements(lanes.read_indexed)
def read_indexed(warp: Warp, op: Op) -> None:
    slot, candidates = _indexed(warp, op)
    result = warp.vector(op.arg("first") & FILE)
    for candidate in candidates:
        result = [(slot == candidate).select(*both) for both in zip(warp.vector(candidate), result, strict=True)]
    warp.set_vector(op.arg("result"), result)


@implements(lanes.write_indexed)
def write_indexed(warp: Warp, op: Op) -> None:
    slot, candidates = _indexed(warp, op)
    source = warp.vector(op.arg("source"))
    for candidate in candidates:
        are_written = [(slot == candidate) & warp.bit_of(op.arg("mask"), half) for half in warp.halves]
        merged = zip(are_written, source, warp.vector(candidate), strict=True)
        warp.set_vector(candidate, [is_written.select(new, old) for is_written, new, old in merged])


@implements(lanes.read_relative_scalar)
def read_relative_scalar(warp: Warp, op: Op) -> None:
    index = warp.scalar(op.arg("index"))
    result = warp.scalar(0)
    for slot in range(op.arg("first"), reg.M0):
        result = (index == slot - op.arg("first")).select(warp.scalar(slot), result)
    warp.set_scalar(op.arg("result"), result)


@implements(lanes.write_relative_scalar)
def write_relative_scalar(warp: Warp, op: Op) -> None:
    index = warp.scalar(op.arg("index"))
    source = warp.scalar(op.arg("source"))
    for slot in range(op.arg("first"), reg.M0):
        warp.set_scalar(slot, (index == slot - op.arg("first")).select(source, warp.scalar(slot)))
