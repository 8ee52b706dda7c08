"""Moves between lanes, and registers that are chosen at run time."""

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.bodies.registry import implements
from gcnasm.emulator.backends.cpu.context import Context
from gcnasm.emulator.ir import I32, U32, U64, Bool, Int, Pointer, slots
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.lanes import Indexing
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import ModeBit
from gcnasm.isa.lane_patterns import LanePattern

_FILE = 256  # registers: the VGPRs are one file, and the AGPRs another
_F32_EXPONENT = 0x7F800000
_F32_SIGN = 0x80000000


@implements(lanes.permute)
def permute(pattern: LanePattern, context: Context, result: Pointer, arrived: Pointer, source: Pointer) -> None:
    ones_where_on = context.exec().unpack(context.lanes).select(context.fn.constant(I32, -1), 0)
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
    value = source.load(U32, context.lanes)
    is_allowed = context.scalar(slots.MODE).load(U32).bit(ModeBit.ALLOWS_F32_INPUTS)
    is_flushed = ((value & _F32_EXPONENT) == 0) & ~is_allowed
    result.store(is_flushed.select(value & _F32_SIGN, value))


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


@implements(lanes.gather_lanes)
def gather_lanes(context: Context, result: Pointer, address: Pointer, source: Pointer, offset: U32) -> None:
    lanes_on = context.exec()
    with context.fn.count(context.lanes) as lane:
        other = ((_lane(context, address, lane).load(U32) + offset) >> 2) & (context.lanes - 1)
        value = _lane(context, source, other).load(U32)
        _lane(context, result, lane).store(lanes_on.bit(other.to(U64)).select(value, 0))


@implements(lanes.scatter_lanes)
def scatter_lanes(context: Context, result: Pointer, address: Pointer, source: Pointer, offset: U32) -> None:
    result.store(context.fn.constant(U32, 0, context.lanes))
    with context.fn.each_bit(context.exec()) as lane:
        other = (_lane(context, address, lane).load(U32) + offset) >> 2
        _lane(context, result, other).store(_lane(context, source, lane).load(U32))


def _indexed_slot(context: Context, first: U32, indexing: U32) -> tuple[U32, Bool]:
    """The slot, and whether it is still in the same file."""
    m0 = context.scalar(reg.M0).load(U32)
    is_on = context.scalar(slots.MODE).load(U32).bit(ModeBit.GPR_INDEXING) & m0.bit(indexing)
    gpr_index = is_on.select(m0.low(8), 0)
    slot = first + (indexing == Indexing.BY_M0).select(m0.min(_FILE), gpr_index)
    return slot, (slot ^ first) < _FILE


@implements(lanes.read_indexed)
def read_indexed(context: Context, result: Pointer, first: U32, indexing: U32) -> None:
    slot, in_range = _indexed_slot(context, first, indexing)
    source = context.wave.base + in_range.select(slot, first & _FILE) * state.VECTOR_STRIDE
    result.store(source.load(U32, context.lanes))


@implements(lanes.write_indexed)
def write_indexed(context: Context, source: Pointer, first: U32, indexing: U32, mask: Pointer) -> None:
    slot, in_range = _indexed_slot(context, first, indexing)
    with context.fn.when(in_range):
        result = context.wave.base + slot * state.VECTOR_STRIDE
        is_written = mask.load(U64).unpack(context.lanes)
        blended = is_written.select(source.load(U32, context.lanes), result.load(U32, context.lanes))
        result.store(blended, as_written=True)


def _relative_scalar(context: Context, first: U32, if_out_of_range: int) -> Pointer:
    slot = first + context.scalar(reg.M0).load(U32).min(slots.SCALAR_TEMPS)
    return context.scalar(0) + (slot < reg.M0).select(slot, if_out_of_range) * 4


@implements(lanes.read_relative_scalar)
def read_relative_scalar(context: Context, result: Pointer, first: U32) -> None:
    result.store(_relative_scalar(context, first, 0).load(U32))


@implements(lanes.write_relative_scalar)
def write_relative_scalar(context: Context, source: Pointer, first: U32) -> None:
    _relative_scalar(context, first, slots.DISCARD).store(source.load(U32))
