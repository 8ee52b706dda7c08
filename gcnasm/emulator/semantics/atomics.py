"""Atomic operations, lane by lane from the lowest. In global memory they are atomic across the host's threads too."""

from collections.abc import Callable
from functools import cache
from typing import Any

from gcnasm.emulator import state
from gcnasm.emulator.builder import F16, F32, TYPES, U32, U64, Int, Pointer
from gcnasm.emulator.ops import NUMBER, SCALAR, VECTOR, Context, Floats, Handler, Port, Style, Transfer, wave_op
from gcnasm.emulator.semantics import addressing, bits
from gcnasm.emulator.semantics.floating import extreme
from gcnasm.emulator.state import Access, Status
from gcnasm.isa import registers as reg


def _add_pairs(old: U32, data: U32, widen: Callable[[U32], F32], narrow: Callable[[F32], Int]) -> U32:
    return bits.pack(*(narrow(widen(old >> shift) + widen(data >> shift)) for shift in (0, 16)))


def _to_bfloat(a: F32) -> Int:
    return a.is_nan().select(a.bits() >> 16 | 0x40, a.bits() + 0x7FFF + a.bits().field(16, 1) >> 16)


# The new value, from the old one and the two data operands.
OPERATIONS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "swap": lambda old, a, b: a,
    "cmpswap": lambda old, a, b: (old == b).select(a, old),
    "cmpst": lambda old, a, b: (old == a).select(b, old),
    "add": lambda old, a, b: old + a,
    "sub": lambda old, a, b: old - a,
    "rsub": lambda old, a, b: a - old,
    "inc": lambda old, a, b: (old < a).select(old + 1, 0),
    "dec": lambda old, a, b: ((old == 0) | (old > a)).select(a, old - 1),
    "min": lambda old, a, b: extreme(old, a, larger=False) if old.kind == "f" else old.min(a),
    "max": lambda old, a, b: extreme(old, a, larger=True) if old.kind == "f" else old.max(a),
    "and": lambda old, a, b: old & a,
    "or": lambda old, a, b: old | a,
    "xor": lambda old, a, b: old ^ a,
    "mskor": lambda old, a, b: old & ~a | b,
    "wrap": lambda old, a, b: (old >= a).select(old - a, old + b),
    "condxchg": lambda old, a, b: a.bit(31).select(a.low(31), old),
    "pk_add_f16": lambda old, a, b: _add_pairs(
        old, a, lambda x: F16.from_bits(x).view(F32), lambda x: x.view(F16).bits()
    ),
    "pk_add_bf16": lambda old, a, b: _add_pairs(old, a, lambda x: F32.from_bits(x << 16), _to_bfloat),
}


def _read(register: Pointer, cls: type[Int], stride: int) -> Int:
    low = register.load(U32)
    return low if cls is U32 else low.to(U64) | (register + stride).load(U32).to(U64) << 32


def _write(register: Pointer, value: Int, stride: int) -> None:
    for dword in range(value.width // 32):
        (register + stride * dword).store((value >> 32 * dword).to(U32))


def _update(pointer: Pointer, name: str, kind: str, a: Int, b: Int, *, shared: bool) -> Int:
    """Returns the old value. `shared` memory is that which other threads can reach."""
    fn, raw = pointer.fn, type(a)

    def new(old: Int) -> Int:
        result: Int = OPERATIONS[name](*(value.view(TYPES[kind]) for value in (old, a, b))).view(raw)
        return result

    seen = fn.variable(pointer.load(raw))
    if not shared:
        pointer.store(new(seen.get()))
        return seen.get()
    with fn.forever() as loop:
        expected = seen.get()
        seen.set(pointer.compare_exchange(expected, new(expected)))
        loop.exit_if(seen.get() == expected)
    return seen.get()


def _update_global(context: Context, lane: U32, address: U64, name: str, kind: str, a: Int, b: Int) -> Int:
    size = lane.like(a.width // 8)
    pointer, inside = addressing.resolve(context.wave, lane, address, size.min(4), True)
    inside &= addressing.resolve(context.wave, lane, address, size, True)[1] & (address >> 32 != state.PRIVATE_SLOT)
    aligned = pointer.address() & a.width // 8 - 1 == 0
    with context.fn.when(~(inside & aligned), likely=False):
        access = inside.select(lane.like(Access.MISALIGNED_ATOMIC), Access.WRITE)
        addressing.record_fault(context.wave, context.address, lane, address, size, access)
        context.fn.leave(Status.BAD_ACCESS)
    return _update(pointer, name, kind, a, b, shared=True)


def _raw(kind: str) -> type[Int]:
    return U64 if kind.endswith("64") else U32


def _handler(name: str, inputs: tuple[Port, ...], body: Callable[..., None], reach: str, kind: str) -> Handler:
    floats = {"f32": Floats.SINGLE, "f64": Floats.DOUBLE}.get(kind, Floats.NONE)
    transfer = Transfer(reach, _raw(kind).width // 8, True)
    return Handler(name, Style.WAVE, (), inputs, body, floats, transfer=transfer, is_large=True)


@cache
def global_atomic(name: str, kind: str) -> Handler:
    def body(
        context: Context, result: Pointer, address: Pointer, room: Pointer, first: Pointer, second: Pointer
    ) -> None:
        raw, stride = _raw(kind), state.VECTOR_STRIDE
        with context.fn.each_bit(context.exec()) as lane:
            a, b = (_read(data + lane * 4, raw, stride) for data in (first, second))
            place = _read(address + lane * 4, U64, stride).view(U64)
            for in_range in context.fn.either((room + lane * 4).load(U32) >= raw.width // 8, likely=True):
                old = _update_global(context, lane, place, name, kind, a, b) if in_range else a.like(0)
                _write(result + lane * 4, old, stride)

    return _handler(f"atomic_{name}_{kind}", (VECTOR,) * 5, body, "atomic", kind)


@cache
def scalar_atomic(name: str, kind: str) -> Handler:
    def body(
        context: Context, result: Pointer, address: Pointer, room: Pointer, first: Pointer, second: Pointer
    ) -> None:
        a, b = first.load(_raw(kind)), second.load(_raw(kind))
        for in_range in context.fn.either(room.load(U32) >= a.width // 8, likely=True):
            lane = context.fn.constant(U32, 0)
            result.store(_update_global(context, lane, address.load(U64), name, kind, a, b) if in_range else a.like(0))

    return Handler(f"scalar_atomic_{name}_{kind}", Style.WAVE, (), (SCALAR,) * 5, body)


def _update_lds(context: Context, start: U32, name: str, kind: str, a: Int, b: Int) -> Int:
    """Out of range, it changes nothing and returns zero."""
    start &= -(a.width // 8)
    inside = start.to(U64) + a.width // 8 <= context.wave.fixed("lds_size").to(U64)
    pointer = context.wave.fixed("lds") + inside.select(start, state.LDS_SINK)
    return inside.select(_update(pointer, name, kind, a, b, shared=False), 0)


@cache
def lds_atomic(name: str, kind: str) -> Handler:
    def body(context: Context, result: Pointer, address: Pointer, offset: U32, first: Pointer, second: Pointer) -> None:
        with context.fn.each_bit(context.exec()) as lane:
            a, b = (_read(data + lane * 4, _raw(kind), state.VECTOR_STRIDE) for data in (first, second))
            old = _update_lds(context, (address + lane * 4).load(U32) + offset, name, kind, a, b)
            _write(result + lane * 4, old, state.VECTOR_STRIDE)

    return _handler(f"lds_{name}_{kind}", (VECTOR, VECTOR, NUMBER, VECTOR, VECTOR), body, "lds_atomic", kind)


@wave_op(SCALAR, NUMBER, NUMBER)
def count_lanes(context: Context, result: Pointer, offset: U32, sign: U32) -> None:
    """ds_append and ds_consume: adds the number of live lanes to the counter that m0 names."""
    amount = context.exec().count_ones().to(U32) * sign
    result.store(_update_lds(context, context.scalar(reg.M0).load(U32).low(16) + offset, "add", "u32", amount, amount))
