"""Loads and stores: flat, global, buffer, LDS and scalar. buffers.py works out the addresses of buffer ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from gcnasm.emulator import state
from gcnasm.emulator.builder import I32, U32, U64, Pointer
from gcnasm.emulator.ops import (
    NUMBER,
    SCALAR,
    SCALAR_PAIR,
    SCALAR_RESULT,
    VECTOR,
    Context,
    Handler,
    Pattern,
    Port,
    Style,
    Transfer,
    wave_op,
)
from gcnasm.emulator.semantics import addressing
from gcnasm.emulator.semantics.addressing import Lanes, dwords_in, load_pattern, side_by_side
from gcnasm.emulator.semantics.registry import Number, Uniform, scalar, vector
from gcnasm.isa import registers as reg

_GLOBAL, _LDS = frozenset({"global"}), frozenset({"lds"})
_SIGNED = Port("number", I32)

# How each kind of instruction makes its addresses: the operands, and what they give.
ADDRESSING: dict[str, tuple[tuple[Port, ...], Callable[..., Lanes]]] = {
    "flat": ((VECTOR, VECTOR, _SIGNED), lambda low, high, offset: Lanes(offset.to(U64), low, high, is_flat=True)),
    "global": ((VECTOR, VECTOR, _SIGNED), lambda low, high, offset: Lanes(offset.to(U64), low, high)),
    "based": ((SCALAR_PAIR, VECTOR, _SIGNED), lambda base, low, offset: Lanes(base + offset.to(U64), low)),
    "lds": ((VECTOR, NUMBER), lambda low, offset: Lanes(offset.to(U64), low)),
    "buffer": (
        (SCALAR_PAIR, VECTOR, VECTOR, SCALAR),
        lambda base, low, room, step: Lanes(base, low, None, room, step),
    ),
    "typed": (
        (SCALAR_PAIR, VECTOR, VECTOR, SCALAR),
        lambda base, low, room, step: Lanes(base, low, None, room, step, is_typed=True),
    ),
}


@cache
def load(kind: str, size: int) -> Handler:
    ports, lanes = ADDRESSING[kind]

    def body(context: Context, *operands: Any) -> list[U32]:
        return addressing.transfer(context, lanes(*operands), size)

    reach = _GLOBAL | _LDS if kind == "flat" else _GLOBAL
    return Handler(
        f"load_{kind}_{size}",
        Style.LANE,
        (VECTOR,) * dwords_in(size),
        ports,
        body,
        reads=reach,
        transfer=Transfer(kind, size, False),
    )


@cache
def store(kind: str, size: int) -> Handler:
    ports, lanes = ADDRESSING[kind]

    def body(context: Context, *operands: Any) -> None:
        addressing.transfer(context, lanes(*operands[: len(ports)]), size, operands[len(ports) :])

    reach = _GLOBAL | _LDS if kind == "flat" else _GLOBAL
    return Handler(
        f"store_{kind}_{size}",
        Style.LANE,
        (),
        ports + (VECTOR,) * dwords_in(size),
        body,
        writes=reach,
        transfer=Transfer(kind, size, True),
    )


@cache
def locate(kind: str, size: int) -> Handler:
    """Each lane's whole address and the bytes that it moves, for the steps that go lane by lane."""
    ports, make = ADDRESSING[kind]

    def body(context: Context, *operands: Any) -> tuple[U64, U32]:
        lanes = make(*operands)
        return lanes.addresses(), lanes.moved(size)

    return Handler(f"locate_{kind}_{size}", Style.LANE, (Port("vector", U64), VECTOR), ports, body)


@cache
def lds_load(size: int) -> Handler:
    def body(context: Context, address: U32, offset: U32) -> list[U32]:
        fn, width = context.fn, context.width
        clamped = (address.splat(width) + state.LDS_MARGIN).min(2 * state.LDS_MARGIN)
        start = context.wave.fixed("lds") + -state.LDS_MARGIN + offset

        def read(patterns: Sequence[Pattern]) -> list[U32]:
            if not patterns:
                return addressing.load_lanes([start + clamped.lane(lane) for lane in range(width)], size)
            is_so = (clamped - fn.constants(U32, patterns[0]) == clamped.lane(0)) | ~context.active
            first = start + clamped.lane(0)
            return fn.choose(is_so.all(), lambda: load_pattern(first, patterns[0], size), lambda: read(patterns[1:]))

        if not offset.is_constant:  # the interpreter tries the two commonest
            return read([(0,) * width, side_by_side(width, size)])
        return read([context.pattern] if context.pattern and _is_near(context.pattern) else [])

    outputs, transfer = (VECTOR,) * dwords_in(size), Transfer("lds", size, False)
    return Handler(f"load_lds_{size}", Style.LANE, outputs, ADDRESSING["lds"][0], body, reads=_LDS, transfer=transfer)


def _is_near(pattern: Pattern) -> bool:
    """Whether lanes that are off, if they are read all the same, stay within the LDS's allocation."""
    return min(pattern) >= 0 and max(pattern) < state.LDS_MARGIN // 4


@cache
def lds_store(size: int) -> Handler:
    """A write out of range is dropped: it goes to a place that no read can reach."""

    def body(context: Context, address: U32, offset: U32, *data: U32) -> None:
        start, limit = (address + offset).splat(context.width), context.wave.fixed("lds_size")
        inside = context.active & (start < limit) & (start + size <= limit)
        lds, pattern = context.wave.fixed("lds"), context.pattern or side_by_side(context.width, size)
        in_place, first = inside & (start == context.fn.constants(U32, pattern) + start.lane(0)), lds + start.lane(0)
        can_blend = size == 4 and pattern == side_by_side(context.width, 4)  # no other thread writes to this LDS
        is_quick = (in_place | ~context.active).all() & (start.lane(0) < limit) if can_blend else in_place.all()
        for quick in context.fn.either(is_quick, likely=True):
            if quick and can_blend:
                first.store(context.active.select(data[0], first.load(U32, context.width)), as_written=True)
            elif quick:
                addressing.store_pattern(first, pattern, size, data)
            else:
                places = inside.select(start, state.LDS_SINK)
                addressing.store_lanes([lds + places.lane(lane) for lane in range(context.width)], size, data)

    inputs, transfer = ADDRESSING["lds"][0] + (VECTOR,) * dwords_in(size), Transfer("lds", size, True)
    return Handler(f"store_lds_{size}", Style.LANE, (), inputs, body, writes=_LDS, transfer=transfer)


@vector("limit_by_m0")
def limit_by_m0(address: U32, offset: Number, m0: Uniform) -> U32:
    """gfx8 takes an LDS address at or past m0 to be out of range."""
    return (address + offset < m0).select(address, state.LDS_MARGIN)


@vector("align_lds_address")
def align_lds_address(address: U32, offset: Number, low_bits: Number) -> U32:
    """The address that, with the offset added, has those bits clear."""
    return address - ((address + offset) & low_bits)


@vector("lane_address")
def lane_address(context: Context, base: Uniform, bits: Number, stride: Number) -> U32:
    return context.lane_ids() * stride + (base & bits)


@scalar("scalar_address")
def scalar_address(base: U64, offset: U32, constant: Number) -> tuple[U64, U32]:
    """The address, and how many bytes from there may be moved. Each part loses its two low bits: Vega manual 7.2.1."""
    return (base & ~3) + (offset & ~3).to(U64) + (constant & ~3).view(I32).to(U64), offset.like(64)


@scalar("scalar_buffer_address")
def scalar_buffer_address(words: U64, records: U32, offset: U32, constant: Number) -> tuple[U64, U32]:
    size = records.to(U64) * words.field(48, 14).max(1)
    start = ((offset & ~3) + (constant & ~3)).to(U64)
    return (words.low(48) & ~3) + start, size.call("usub.sat", start).min(64).to(U32)


def _scalar_span(context: Context, address: U64, size: U32, writes: bool) -> Pointer:
    pointer, inside = addressing.span(context.wave, address, size.to(U64), writes)
    with context.fn.when(~inside if size.is_constant else ~inside & (size != 0), likely=False):
        addressing.record_fault(context.wave, context.address, size.like(0), address, size, state.Access(writes))
        context.fn.leave(state.Status.BAD_ACCESS)
    return pointer


@cache
def scalar_transfer(dwords: int, writes: bool) -> Handler:
    def body(context: Context, data: Pointer, place: Pointer, room_place: Pointer) -> None:
        fn, address = context.fn, place.load(U64)
        size = (room_place.load(U32) + 3 & ~3).min(4 * dwords)
        pointer = _scalar_span(context, address, size, writes)
        source, destination = (data, pointer) if writes else (pointer, data)
        for whole in fn.either(size == 4 * dwords, likely=True):
            if whole:
                destination.store(source.load(U32, dwords))
                continue
            if not writes:
                data.store(fn.constant(U32, 0, dwords))
            with fn.count(size, 4) as done:
                (destination + done).store((source + done).load(U32))

    body.__name__ = f"scalar_{'store' if writes else 'load'}_{dwords}"
    data_port = (SCALAR if writes else SCALAR_RESULT).run_of(dwords)
    return wave_op(data_port, SCALAR_PAIR, SCALAR, transfer=Transfer("scalar", 4 * dwords, writes))(body)


@cache
def scalar_load(dwords: int) -> Handler:
    """The commonest scalar transfer, which has no offset in a register, in one step."""

    def body(context: Context, data: Pointer, base: Pointer, constant: U32) -> None:
        address, _ = scalar_address(base.load(U64), constant.like(0), constant)
        data.store(_scalar_span(context, address, context.fn.constant(U32, 4 * dwords), False).load(U32, dwords))

    body.__name__ = f"s_load_{dwords}"
    return wave_op(SCALAR_RESULT.run_of(dwords), SCALAR_PAIR, NUMBER, transfer=Transfer("scalar", 4 * dwords, False))(
        body
    )


@wave_op(SCALAR_RESULT)
def lds_direct(context: Context, result: Pointer) -> None:
    """The LDS value that m0 names: its address, and then its type."""
    m0 = context.scalar(reg.M0).load(U32)
    dword, kind = (context.wave.fixed("lds") + m0.low(16)).load(U32), m0.field(16, 3)
    spare = (kind & 3 == 0).select(kind.like(24), (kind & 3 == 1).select(kind.like(16), 0))
    result.store(kind.bit(2).select((dword.view(I32) << spare >> spare).view(U32), dword << spare >> spare))


@vector("second_lds_address")
def second_lds_address(address: I32, offset: Number) -> I32:
    """Of the ds_*_src2 instructions: the distance in dwords is in the offset, or in the address's upper bits."""
    return offset.bit(15).select((address & 0x1FFFF) + (address >> 17) * 4, address + offset.view(I32).low(15) * 4)
