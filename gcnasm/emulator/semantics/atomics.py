"""Atomic operations, lane by lane from the lowest. In global memory they are atomic across the host's threads too."""

from collections.abc import Callable
from functools import cache
from typing import Any

from gcnasm.emulator import float_modes, state
from gcnasm.emulator.builder import TYPES, U32, U64, Bool, Int, Pointer
from gcnasm.emulator.ops import (
    NUMBER,
    SCALAR,
    SCALAR_PAIR,
    SCALAR_RESULT,
    VECTOR,
    VECTOR_UPDATED,
    Context,
    Handler,
    Port,
    Style,
    Transfer,
    wave_op,
)
from gcnasm.emulator.semantics import addressing, float_atomics
from gcnasm.emulator.state import Access, Status
from gcnasm.isa import registers as reg

# For integers, the new value, from the old one and the two data operands.
OPERATIONS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "swap": lambda old, a, b: a,
    "cmpswap": lambda old, a, b: (old == b).select(a, old),
    "cmpst": lambda old, a, b: (old == a).select(b, old),
    "add": lambda old, a, b: old + a,
    "sub": lambda old, a, b: old - a,
    "rsub": lambda old, a, b: a - old,
    "inc": lambda old, a, b: (old < a).select(old + 1, 0),
    "dec": lambda old, a, b: ((old == 0) | (old > a)).select(a, old - 1),
    "min": lambda old, a, b: old.min(a),
    "max": lambda old, a, b: old.max(a),
    "and": lambda old, a, b: old & a,
    "or": lambda old, a, b: old | a,
    "xor": lambda old, a, b: old ^ a,
    "mskor": lambda old, a, b: old & ~a | b,
    "wrap": lambda old, a, b: (old >= a).select(old - a, old + b),
    "condxchg": lambda old, a, b: a.bit(31).select(a.low(31), old),
}


def exists(name: str, kind: str) -> bool:
    """`kind` is a number type such as u32 or f64, or a pair: 2f16 or 2bf16."""
    return name in (float_atomics.OPERATIONS if _is_float(kind) else OPERATIONS)


def _is_float(kind: str) -> bool:
    return kind in float_atomics.KINDS


def _read(register: Pointer, cls: type[Int], stride: int) -> Int:
    low = register.load(U32)
    return low if cls is U32 else low.to(U64) | (register + stride).load(U32).to(U64) << 32


def _write(register: Pointer, value: Int, stride: int) -> None:
    for dword in range(value.width // 32):
        (register + stride * dword).store((value >> 32 * dword).to(U32))


def _update(context: Context, pointer: Pointer, name: str, kind: str, a: Int, b: Int, in_lds: Bool | None) -> Int:
    """Returns the old value. `in_lds` is None for a ds instruction, whose memory no other thread can reach."""
    fn, raw = pointer.fn, type(a)

    def new(old: Int) -> Int:
        if _is_float(kind):
            mode = context.scalar(state.MODE).load(U32)
            return float_atomics.update(name, kind, old, a, b, mode, fn.constant(Bool, 1) if in_lds is None else in_lds)
        result: Int = OPERATIONS[name](*(value.view(TYPES[kind]) for value in (old, a, b))).view(raw)
        return result

    seen = fn.variable(pointer.load(raw))
    if in_lds is None:
        pointer.store(new(seen.get()))
        return seen.get()
    with fn.forever() as loop:
        expected = seen.get()
        seen.set(pointer.compare_exchange(expected, new(expected)))
        loop.exit_if(seen.get() == expected)
    return seen.get()


def _update_global(
    context: Context, lane: U32, address: U64, name: str, kind: str, a: Int, b: Int, is_flat: Bool
) -> Int:
    size = lane.like(a.width // 8)
    pointer, inside = addressing.resolve(context.wave, lane, address, size, True, is_flat)
    inside &= address >> 32 != state.PRIVATE_SLOT
    aligned = pointer.address() & a.width // 8 - 1 == 0
    with context.fn.when(~(inside & aligned), likely=False):
        access = inside.select(lane.like(Access.MISALIGNED_ATOMIC), Access.WRITE)
        addressing.record_fault(context.wave, context.address, lane, address, size, access)
        context.fn.leave(Status.BAD_ACCESS)
    return _update(context, pointer, name, kind, a, b, address >> 32 == state.SHARED_SLOT)


def _raw(kind: str) -> type[Int]:
    return U64 if kind.endswith("64") else U32


def _handler(name: str, inputs: tuple[Port, ...], body: Callable[..., None], reach: str, kind: str) -> Handler:
    floats = float_modes.NEAREST if _is_float(kind) else None
    transfer = Transfer(reach, _raw(kind).width // 8, True)
    return Handler(name, Style.WAVE, (), inputs, body, floats, transfer=transfer, is_large=True)


@cache
def global_atomic(name: str, kind: str) -> Handler:
    def body(
        context: Context,
        result: Pointer,
        address: Pointer,
        room: Pointer,
        first: Pointer,
        second: Pointer,
        is_flat: U32,
    ) -> None:
        raw, stride = _raw(kind), state.VECTOR_STRIDE
        with context.fn.each_bit(context.exec()) as lane:
            a, b = (_read(data + lane * 4, raw, stride) for data in (first, second))
            place = _read(address + lane * 4, U64, stride).view(U64)
            for in_range in context.fn.either((room + lane * 4).load(U32) >= raw.width // 8, likely=True):
                old = _update_global(context, lane, place, name, kind, a, b, is_flat != 0) if in_range else a.like(0)
                _write(result + lane * 4, old, stride)

    dwords = _raw(kind).width // 32
    inputs = (
        VECTOR_UPDATED.run_of(dwords),
        VECTOR.run_of(2),
        VECTOR,
        VECTOR.run_of(dwords),
        VECTOR.run_of(dwords),
        NUMBER,
    )
    return _handler(f"atomic_{name}_{kind}", inputs, body, "atomic", kind)


@cache
def scalar_atomic(name: str, kind: str) -> Handler:
    def body(
        context: Context, result: Pointer, address: Pointer, room: Pointer, first: Pointer, second: Pointer
    ) -> None:
        a, b = first.load(_raw(kind)), second.load(_raw(kind))
        for in_range in context.fn.either(room.load(U32) >= a.width // 8, likely=True):
            lane, is_flat = context.fn.constant(U32, 0), context.fn.constant(Bool, 0)
            place = address.load(U64)
            result.store(_update_global(context, lane, place, name, kind, a, b, is_flat) if in_range else a.like(0))

    dwords = _raw(kind).width // 32
    inputs = (SCALAR_RESULT.run_of(dwords), SCALAR_PAIR, SCALAR, SCALAR.run_of(dwords), SCALAR.run_of(dwords))
    transfer = Transfer("scalar_atomic", 4 * dwords, True)
    return Handler(f"scalar_atomic_{name}_{kind}", Style.WAVE, (), inputs, body, transfer=transfer)


def _update_lds(context: Context, start: U32, name: str, kind: str, a: Int, b: Int) -> Int:
    """Out of range, it changes nothing and returns zero."""
    start &= -(a.width // 8)
    inside = start.to(U64) + a.width // 8 <= context.wave.fixed("lds_size").to(U64)
    pointer = context.wave.fixed("lds") + inside.select(start, state.LDS_SINK)
    return inside.select(_update(context, pointer, name, kind, a, b, None), 0)


@cache
def lds_atomic(name: str, kind: str) -> Handler:
    def body(context: Context, result: Pointer, address: Pointer, offset: U32, first: Pointer, second: Pointer) -> None:
        with context.fn.each_bit(context.exec()) as lane:
            a, b = (_read(data + lane * 4, _raw(kind), state.VECTOR_STRIDE) for data in (first, second))
            old = _update_lds(context, (address + lane * 4).load(U32) + offset, name, kind, a, b)
            _write(result + lane * 4, old, state.VECTOR_STRIDE)

    dwords = _raw(kind).width // 32
    inputs = (VECTOR_UPDATED.run_of(dwords), VECTOR, NUMBER, VECTOR.run_of(dwords), VECTOR.run_of(dwords))
    return _handler(f"lds_{name}_{kind}", inputs, body, "lds_atomic", kind)


@wave_op(SCALAR_RESULT, NUMBER, NUMBER)
def count_lanes(context: Context, result: Pointer, offset: U32, sign: U32) -> None:
    """ds_append and ds_consume: adds the number of live lanes to the counter that m0 names."""
    amount = context.exec().count_ones().to(U32) * sign
    result.store(_update_lds(context, context.scalar(reg.M0).load(U32).low(16) + offset, "add", "u32", amount, amount))
