"""Atomic updates, lane by lane from the lowest. In global memory they are atomic across the host's threads too."""

from gcnasm.emulator.backends.cpu import addressing, state
from gcnasm.emulator.backends.cpu.bodies.registry import implements
from gcnasm.emulator.backends.cpu.context import Context
from gcnasm.emulator.backends.cpu.state import Status
from gcnasm.emulator.backends.stopped import FaultKind
from gcnasm.emulator.ir import U32, U64, Bool, Int, Pointer, slots
from gcnasm.emulator.semantics import memory
from gcnasm.emulator.semantics.atomics import bits_of, updated
from gcnasm.emulator.semantics.float_atomics import Rules, Where
from gcnasm.isa import registers as reg
from gcnasm.isa.operations import Atomic

_ANY_RULES = Rules.FLUSHES_F32  # for updates that are never of floats


def _read_lane(register: Pointer, lane: U32, bits: type[Int]) -> Int:
    """One lane of a register, or of a pair."""
    low = (register + lane * 4).load(U32)
    if bits is U32:
        return low
    high = (register + lane * 4 + state.VECTOR_STRIDE).load(U32)
    return low.to(U64) | (high.to(U64) << 32)


def _write_lane(register: Pointer, lane: U32, value: Int) -> None:
    for dword in range(value.width // 32):
        (register + lane * 4 + state.VECTOR_STRIDE * dword).store((value >> (32 * dword)).to(U32))


def _update_global(
    context: Context, update: Atomic, rules: Rules, lane: U32, address: U64, data: Int, other: Int, is_flat: bool
) -> Int:
    """Gives the old value. It stops the wave if the address is outside every buffer, or is not aligned."""
    fn = context.fn
    size = data.width // 8
    pointer, inside = addressing.flat_span(
        context.wave, context.lanes, lane, address, lane.like(size), writes=True, is_flat=fn.constant(Bool, is_flat)
    )
    inside &= (address >> 32) != slots.PRIVATE_APERTURE
    is_aligned = (pointer.address() & (size - 1)) == 0
    with fn.when(~(inside & is_aligned), likely=False):
        access = inside.select(lane.like(FaultKind.MISALIGNED_ATOMIC), FaultKind.WRITE)
        addressing.record_fault(context.wave, context.address, lane, address, size, access)
        fn.leave(Status.BAD_ACCESS)

    in_lds = ((address >> 32) == slots.SHARED_APERTURE) & (rules is not Rules.KEEPS)
    where = Where(rules, context.scalar(slots.MODE).load(U32), in_lds)
    found = fn.variable(pointer.load(type(data)))
    with fn.forever() as loop:
        old = found.get()
        found.set(pointer.compare_exchange(old, updated(update, old, data, other, where)))
        loop.exit_if(found.get() == old)
    return found.get()


def _update_lds(context: Context, update: Atomic, rules: Rules, address: U32, data: Int, other: Int) -> Int:
    """Gives the old value. No other thread can reach this LDS."""
    size = data.width // 8
    address &= -size
    inside = address.to(U64) + size <= context.wave.fixed("lds_size").to(U64)
    pointer = context.wave.fixed("lds") + inside.select(address, state.LDS_SINK)
    old: Int = pointer.load(type(data))
    where = Where(rules, context.scalar(slots.MODE).load(U32), in_lds=inside.like(1))
    pointer.store(updated(update, old, data, other, where))
    return inside.select(old, 0)


@implements(memory.global_atomic)
def global_atomic(
    update: Atomic,
    rules: Rules,
    is_flat: bool,
    context: Context,
    old: Pointer,
    address: Pointer,
    moved: Pointer,
    data: Pointer,
    other: Pointer,
) -> None:
    bits = bits_of(update)
    with context.fn.each_bit(context.exec()) as lane:
        operands = _read_lane(data, lane, bits), _read_lane(other, lane, bits)
        lane_address = _read_lane(address, lane, U64).view(U64)
        for in_range in context.fn.either(_read_lane(moved, lane, U32) >= bits.width // 8, likely=True):
            if in_range:
                _write_lane(old, lane, _update_global(context, update, rules, lane, lane_address, *operands, is_flat))
            else:
                _write_lane(old, lane, context.fn.constant(bits, 0))


@implements(memory.scalar_atomic)
def scalar_atomic(
    update: Atomic, context: Context, old: Pointer, address: Pointer, in_range: Pointer, data: Pointer, other: Pointer
) -> None:
    bits = bits_of(update)
    operands = data.load(bits), other.load(bits)
    for is_made in context.fn.either(in_range.load(U32) >= bits.width // 8, likely=True):
        if is_made:
            lane = context.fn.constant(U32, 0)
            old.store(_update_global(context, update, _ANY_RULES, lane, address.load(U64), *operands, is_flat=False))
        else:
            old.store(context.fn.constant(bits, 0))


@implements(memory.lds_atomic)
def lds_atomic(
    update: Atomic,
    rules: Rules,
    context: Context,
    old: Pointer,
    address: Pointer,
    offset: U32,
    data: Pointer,
    other: Pointer,
) -> None:
    bits = bits_of(update)
    with context.fn.each_bit(context.exec()) as lane:
        operands = _read_lane(data, lane, bits), _read_lane(other, lane, bits)
        lane_address = _read_lane(address, lane, U32).view(U32) + offset
        _write_lane(old, lane, _update_lds(context, update, rules, lane_address, *operands))


@implements(memory.count_lanes)
def count_lanes(update: Atomic, context: Context, old: Pointer, offset: U32) -> None:
    count = context.exec().count_ones().to(U32)
    address = context.scalar(reg.M0).load(U32).low(16) + offset
    old.store(_update_lds(context, update, _ANY_RULES, address, count, count))
