"""Steps that move values between lanes, or reach registers by a number known only at run time."""

from enum import IntEnum
from functools import cache

from gcnasm.emulator import float_modes, state
from gcnasm.emulator.builder import I32, U32, U64, Int, Pointer
from gcnasm.emulator.ops import (
    NUMBER,
    SCALAR,
    SCALAR_PAIR,
    SCALAR_RESULT,
    VECTOR,
    VECTOR_RESULT,
    VECTOR_UPDATED,
    Context,
    Handler,
    wave_op,
)
from gcnasm.emulator.state import LANES
from gcnasm.isa import registers as reg

Order = tuple[int | None, ...]  # for each lane, the lane that it reads, if any


def dpp_order(control: int) -> Order | None:
    """See "DPP_CTRL" in the manuals."""
    amount = control & 15

    def source(lane: int) -> int | None:
        row, column = lane & ~15, lane & 15
        if control < 0x100:
            return lane & ~3 | control >> 2 * (lane & 3) & 3
        by_kind = {
            0x10: lane + amount if column + amount < 16 else None,
            0x11: lane - amount if column >= amount else None,
            0x12: row | column - amount & 15,
            0x15: row | amount,
        }
        fixed = {
            0x130: lane + 1 if lane < 63 else None,
            0x134: lane + 1 & 63,
            0x138: lane - 1 if lane else None,
            0x13C: lane - 1 & 63,
            0x140: lane ^ 15,
            0x141: lane ^ 7,
            0x142: row - 1 if row else None,
            0x143: 31 if lane > 31 else None,
        }
        return by_kind[control >> 4] if control >> 4 in by_kind else fixed[control]

    try:
        return tuple(map(source, range(LANES)))
    except KeyError:
        return None


def swizzle_order(offset: int, family: str) -> Order:
    """The pattern of ds_swizzle_b32, which works within each half of the wave."""

    def source(lane: int) -> int:
        low, mask = lane & 31, offset & 31
        if offset >= 0xE000 and family != "gfx8":  # for FFTs
            return int(f"{low:05b}"[::-1], 2) >> mask.bit_count() | low & mask
        if offset >= 0xC000 and family != "gfx8":
            step = (offset >> 5 & 31) * (-1 if offset >> 10 & 1 else 1)
            return low & mask | low + step & ~mask & 31
        if offset >> 15:
            return low & ~3 | offset >> 2 * (low & 3) & 3
        return (low & mask | offset >> 5 & 31) ^ offset >> 10 & 31

    return tuple(lane & 32 | source(lane) for lane in range(LANES))


def _identify(order: Order) -> str:
    return "".join(f"{99 if lane is None else lane:02}" for lane in order)


@cache
def permute(order: Order) -> Handler:
    """Writes every lane of its result: zero where the source lane is missing or off. The mask marks the others."""

    def body(context: Context, result: Pointer, valid: Pointer, source: Pointer) -> None:
        on = context.exec().unpack(LANES).select(context.fn.constant(I32, -1), 0)
        picks = [LANES if lane is None else lane for lane in order]
        arrived = on.shuffle(picks, on.like(0))
        result.store(source.load(I32, LANES).shuffle(picks, on.like(0)) & arrived)
        valid.store((arrived < 0).pack())

    body.__name__ = f"permute_{_identify(order)}"
    return wave_op(VECTOR_RESULT, SCALAR_RESULT.run_of(2), VECTOR)(body)


@cache
def rearrange(order: tuple[int, ...]) -> Handler:
    """As `permute`, but heedless of EXEC."""

    def body(context: Context, result: Pointer, source: Pointer) -> None:
        result.store(source.load(U32, LANES).shuffle(order))

    body.__name__ = f"rearrange_{_identify(order)}"
    return wave_op(VECTOR_RESULT, VECTOR)(body)


@wave_op(VECTOR_RESULT, SCALAR)
def fill(context: Context, result: Pointer, source: Pointer) -> None:
    result.store(source.load(U32).splat(LANES))


@wave_op(VECTOR_RESULT, VECTOR, NUMBER)
def flip(context: Context, result: Pointer, source: Pointer, bits: U32) -> None:
    result.store(source.load(U32, LANES) ^ bits)


@wave_op(VECTOR_RESULT, VECTOR)
def flush_single(context: Context, result: Pointer, source: Pointer) -> None:
    """Copies every lane, with zero in place of a denormal f32 unless MODE allows such inputs."""
    value = source.load(U32, LANES)
    is_allowed = context.scalar(state.MODE).load(U32).bit(float_modes.ALLOWS_F32_INPUTS)
    result.store(((value & 0x7F800000 == 0) & ~is_allowed).select(value & 0x80000000, value))


def _lane(register: Pointer, number: Int) -> Pointer:
    return register + (number & 63) * 4


@wave_op(SCALAR_RESULT, VECTOR, SCALAR)
def v_readlane_b32(context: Context, result: Pointer, source: Pointer, lane: Pointer) -> None:
    result.store(_lane(source, lane.load(U32)).load(U32))


@wave_op(SCALAR_RESULT, VECTOR)
def v_readfirstlane_b32(context: Context, result: Pointer, source: Pointer) -> None:
    result.store(_lane(source, context.exec().trailing_zeros()).load(U32))


@wave_op(VECTOR_UPDATED, SCALAR, SCALAR)
def v_writelane_b32(context: Context, result: Pointer, source: Pointer, lane: Pointer) -> None:
    _lane(result, lane.load(U32)).store(source.load(U32))


@wave_op(VECTOR_RESULT, VECTOR, VECTOR, NUMBER)
def ds_bpermute_b32(context: Context, result: Pointer, address: Pointer, source: Pointer, offset: U32) -> None:
    """Each lane reads the lane that it names. The result is a temporary."""
    on = context.exec()
    with context.fn.count(LANES) as lane:
        other = _lane(address, lane).load(U32) + offset >> 2 & 63
        _lane(result, lane).store(on.bit(other.to(U64)).select(_lane(source, other).load(U32), 0))


@wave_op(VECTOR_RESULT, VECTOR, VECTOR, NUMBER)
def ds_permute_b32(context: Context, result: Pointer, address: Pointer, source: Pointer, offset: U32) -> None:
    """Each lane writes to the lane that it names, and the highest wins. The result is a temporary."""
    result.store(context.fn.constant(U32, 0, LANES))
    with context.fn.each_bit(context.exec()) as lane:
        _lane(result, _lane(address, lane).load(U32) + offset >> 2).store(_lane(source, lane).load(U32))


class Indexing(IntEnum):
    """What is added to a VGPR's number: m0, or the GPR index if this bit of m0 turns it on. See Vega manual 6.6.1."""

    BY_M0 = 0
    SRC0 = 12
    SRC1 = 13
    SRC2 = 14
    DST = 15


def _indexed_slot(context: Context, first: U32, indexing: U32) -> U32:
    m0 = context.scalar(reg.M0).load(U32)
    is_on = context.scalar(state.MODE).load(U32).bit(float_modes.GPR_INDEXING) & m0.bit(indexing)
    return first + (indexing == Indexing.BY_M0).select(m0.min(256), is_on.select(m0 & 255, 0))


@wave_op(VECTOR_RESULT, NUMBER, NUMBER, reads_any_register=True)
def read_indexed(context: Context, result: Pointer, first: U32, indexing: U32) -> None:
    """Out of range, it reads the first register."""
    slot = _indexed_slot(context, first, indexing)
    source = context.wave.base + ((slot ^ first) < 256).select(slot, first & 256) * state.VECTOR_STRIDE
    result.store(source.load(U32, LANES))


@wave_op(VECTOR, NUMBER, NUMBER, SCALAR_PAIR)
def write_indexed(context: Context, source: Pointer, first: U32, indexing: U32, mask: Pointer) -> None:
    """Writes the lanes of the mask. Out of range, it writes nothing."""
    slot = _indexed_slot(context, first, indexing)
    with context.fn.when((slot ^ first) < 256):
        result = context.wave.base + slot * state.VECTOR_STRIDE
        blended = mask.load(U64).unpack(LANES).select(source.load(U32, LANES), result.load(U32, LANES))
        result.store(blended, as_written=True)


def _relative_scalar(context: Context, first: U32, fallback: int) -> Pointer:
    slot = first + context.scalar(reg.M0).load(U32).min(128)
    return context.scalar(0) + (slot < reg.M0).select(slot, fallback) * 4


@wave_op(SCALAR_RESULT, NUMBER, reads_any_register=True)
def read_relative_scalar(context: Context, result: Pointer, first: U32) -> None:
    result.store(_relative_scalar(context, first, 0).load(U32))


@wave_op(SCALAR, NUMBER)
def write_relative_scalar(context: Context, source: Pointer, first: U32) -> None:
    _relative_scalar(context, first, state.DISCARD).store(source.load(U32))
