"""Moves between lanes, and registers that are chosen at run time."""

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.bodies.registry import implements
from gcnasm.emulator.backends.cpu.context import Context
from gcnasm.emulator.backends.cpu.shuffles import concatenate
from gcnasm.emulator.ir import I32, U32, U64, Bool, Int, Pointer, slots
from gcnasm.emulator.semantics import lanes
from gcnasm.isa import registers as reg
from gcnasm.isa.lane_patterns import LanePattern, Transposition

_WIDEST_LOAD = 4  # dwords for each lane


def _readable_lanes(context: Context, fetches_inactive: bool) -> U64:
    return context.fn.constant(U64, context.all_lanes) if fetches_inactive else context.exec()


@implements(lanes.permute)
def permute(
    pattern: LanePattern, fetches_inactive: bool, context: Context, result: Pointer, arrived: Pointer, source: Pointer
) -> None:
    is_readable = _readable_lanes(context, fetches_inactive).unpack(context.lanes)
    ones_where_on = is_readable.select(context.fn.constant(I32, -1), 0)
    zeros = ones_where_on.like(0)
    picks = [context.lanes if lane is None else lane for lane in pattern]  # a missing lane is picked from `zeros`
    ones_where_arrived = ones_where_on.shuffle(picks, zeros)
    result.store(source.load(I32, context.lanes).shuffle(picks, zeros) & ones_where_arrived)
    arrived.store((ones_where_arrived < 0).pack())


@implements(lanes.rearrange)
def rearrange(pattern: tuple[int, ...], context: Context, result: Pointer, source: Pointer) -> None:
    result.store(source.load(U32, context.lanes).shuffle(pattern))


@implements(lanes.fill)
def fill(context: Context, result: Pointer, source: Pointer) -> None:
    result.store(source.load(U32).splat(context.lanes))


@implements(lanes.flip)
def flip(context: Context, result: Pointer, source: Pointer, bits: U32) -> None:
    result.store(source.load(U32, context.lanes) ^ bits)


@implements(lanes.flush_single)
def flush_single(context: Context, result: Pointer, source: Pointer) -> None:
    result.store(lanes.flushed_single(source.load(U32, context.lanes), context.scalar(slots.MODE).load(U32)))


def _lane(context: Context, register: Pointer, number: Int) -> Pointer:
    """One lane of a register. The number wraps round."""
    return register + (number & (context.lanes - 1)) * 4


@implements(lanes.read_lane)
def read_lane(context: Context, result: Pointer, source: Pointer, lane: Pointer) -> None:
    result.store(_lane(context, source, lane.load(U32)).load(U32))


@implements(lanes.read_first_lane)
def read_first_lane(context: Context, result: Pointer, source: Pointer) -> None:
    result.store(_lane(context, source, context.exec().trailing_zeros()).load(U32))


@implements(lanes.write_lane)
def write_lane(context: Context, result: Pointer, source: Pointer, lane: Pointer) -> None:
    _lane(context, result, lane.load(U32)).store(source.load(U32))


def _addressed_lane(context: Context, address: Pointer, offset: U32, lane: U32, reach: int) -> U32:
    return lanes.addressed_lane(_lane(context, address, lane).load(U32) + offset, lane, reach)


@implements(lanes.gather_lanes)
def gather_lanes(
    reach: int,
    fetches_inactive: bool,
    context: Context,
    result: Pointer,
    arrived: Pointer,
    address: Pointer,
    source: Pointer,
    offset: U32,
) -> None:
    readable = _readable_lanes(context, fetches_inactive)
    arrivals = context.fn.variable(readable.like(0))
    with context.fn.count(context.lanes) as lane:
        other = _addressed_lane(context, address, offset, lane, reach)
        arrives = readable.bit(other.to(U64))
        _lane(context, result, lane).store(arrives.select(_lane(context, source, other).load(U32), 0))
        arrivals.set(arrivals.get() | (arrives.to(U64) << lane.to(U64)))
    arrived.store(arrivals.get())


@implements(lanes.scatter_lanes)
def scatter_lanes(
    reach: int, context: Context, result: Pointer, address: Pointer, source: Pointer, offset: U32
) -> None:
    result.store(context.fn.constant(U32, 0, context.lanes))
    with context.fn.each_bit(context.exec()) as lane:
        other = _addressed_lane(context, address, offset, lane, reach)
        _lane(context, result, other).store(_lane(context, source, lane).load(U32))


@implements(lanes.transpose)
def transpose(
    transposition: Transposition, result_dwords: int, context: Context, result: Pointer, source: Pointer
) -> None:
    width = transposition.element_bits
    results = 32 * result_dwords // width
    registers = [(source + state.vector_offset(dword)).load(U32, context.lanes) for dword in range(_WIDEST_LOAD)]
    dwords_read = concatenate(registers)

    dealt = [registers[0].like(0)] * (result_dwords + 1)
    for item in range(results):
        sources = [transposition.source(lane, item, results) for lane in range(context.lanes)]
        element = _elements_at(context, dwords_read, [(lane, read * width) for lane, read in sources], width)
        dword, bit = divmod(item * width, 32)
        dealt[dword] |= element << bit
        if bit + width > 32:
            dealt[dword + 1] |= element >> (32 - bit)
    for dword in range(result_dwords):
        (result + state.vector_offset(dword)).store(dealt[dword])


def _elements_at(context: Context, dwords: U32, places: list[tuple[int, int]], width: int) -> U32:
    """For each lane, the bits from a place, given as a lane and a bit among its registers. `dwords` has those end to end."""
    low = dwords.shuffle([bit // 32 * context.lanes + lane for lane, bit in places])
    shifts = context.fn.constants(U32, [bit % 32 for _, bit in places])
    if 32 % width == 0:
        return (low >> shifts).low(width)
    high = dwords.shuffle([(bit // 32 + 1) * context.lanes + lane for lane, bit in places])
    return high.call("fshr", low, shifts).low(width)


def _indexed_slot(context: Context, first: U32, indexing: U32) -> tuple[U32, Bool]:
    return lanes.indexed_slot(first, indexing, context.scalar(reg.M0).load(U32), context.scalar(slots.MODE).load(U32))


@implements(lanes.read_indexed)
def read_indexed(context: Context, result: Pointer, first: U32, indexing: U32) -> None:
    slot, in_range = _indexed_slot(context, first, indexing)
    source = context.wave.base + in_range.select(slot, first & lanes.FILE) * state.VECTOR_STRIDE
    result.store(source.load(U32, context.lanes))


@implements(lanes.write_indexed)
def write_indexed(context: Context, source: Pointer, first: U32, indexing: U32, mask: Pointer) -> None:
    slot, in_range = _indexed_slot(context, first, indexing)
    with context.fn.when(in_range):
        result = context.wave.base + slot * state.VECTOR_STRIDE
        is_written = context.lane_mask(mask).unpack(context.lanes)
        blended = is_written.select(source.load(U32, context.lanes), result.load(U32, context.lanes))
        result.store(blended, as_written=True)


def _relative_scalar(context: Context, first: U32, index: Pointer, if_out_of_range: int) -> Pointer:
    slot = first + index.load(U32).min(slots.SCALAR_TEMPS)
    return context.scalar(0) + (slot < reg.M0).select(slot, if_out_of_range) * 4


@implements(lanes.read_relative_scalar)
def read_relative_scalar(context: Context, result: Pointer, first: U32, index: Pointer) -> None:
    result.store(_relative_scalar(context, first, index, 0).load(U32))


@implements(lanes.write_relative_scalar)
def write_relative_scalar(context: Context, source: Pointer, first: U32, index: Pointer) -> None:
    _relative_scalar(context, first, index, slots.DISCARD).store(source.load(U32))
