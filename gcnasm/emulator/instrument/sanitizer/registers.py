"""The ops that follow undefined values through registers, and loads to their waits.

Copying an undefined value is harmless, and compilers do it. So it only spreads, and is reported where it is used as an
address, decides a branch or the EXEC mask, or is stored to a buffer.
"""

from enum import IntFlag

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.shadow import WATCH, WORDS, Fault, Queue, item, report, shadow_of
from gcnasm.emulator.ir import U32, U64, Bool, Pointer, Record
from gcnasm.emulator.ir.ops import NUMBER
from gcnasm.isa import registers as reg


class Role(IntFlag):
    """What an instruction does with one register."""

    FLOWS = 1  # into the results
    MATTERS = 2
    WRITTEN = 4
    UPPER = 8  # a source with this flows only into the results that have it too
    ANY_BIT = 16  # a scalar value: one undefined bit spoils all
    ALL_LANES = 32  # lanes move, so it counts only if none is defined
    IF_SET = 64  # it counts only in the lanes where the gate is 1
    IF_CLEAR = 128
    RELOADED = 256  # by a load that finishes after any earlier one in its queue


USE = state.layout(register="u4", role="u4", gate="u4")
# An instruction's plan. Its uses follow it, the sources first.
PLAN = state.layout(registers=("u8", WORDS), count="u4", is_scalar="u4", queue="u4")


def _plan_at(low: U32, high: U32) -> Record:
    return Record(Pointer.at(low.to(U64) | high.to(U64) << 32), PLAN)


def _use(plan: Record, index: U32) -> Record:
    return Record(plan.base + PLAN.itemsize + index * USE.itemsize, USE)


def _has(use: Record, role: Role) -> Bool:
    result: Bool = use["role"] & int(role) != 0
    return result


def _spread(condition: Bool) -> U64:
    return -condition.to(U64)


def _lanes(context: InstrumentContext, plan: Record) -> U64:
    result: U64 = context.exec() | _spread(plan["is_scalar"] != 0)
    return result


def _counted(plan: Record, lanes: U64) -> U64:
    """A scalar instruction counts as one lane."""
    result: U64 = (plan["is_scalar"] == 0).select(lanes, 1)
    return result


def _put_bit(shadow: Record, name: str, register: U32, value: Bool) -> None:
    place, shift = item(shadow, name, register >> 6), (register & 63).to(U64)
    place.store(place.load(U64) & ~(shift.like(1) << shift) | value.to(U64) << shift)


def _is_loading(shadow: Record, register: U32) -> Bool:
    return item(shadow, "loading", register >> 6).load(U64) >> (register & 63).to(U64) & 1 != 0


def _set_undefined(shadow: Record, register: U32, lanes: U64, origin: U64) -> None:
    item(shadow, "undefined", register).store(lanes)
    item(shadow, "origin", register).store(origin)
    _put_bit(shadow, "tainted", register, lanes != 0)


@instrument_op(WATCH, NUMBER, NUMBER)
def start_wave(context: InstrumentContext, low: U32, high: U32) -> None:
    """The plan's registers are those that nothing has set at the kernel's entry."""
    fn, shadow, group = context.fn, shadow_of(context), context.worker()["next_group_number"]
    with fn.when(shadow["group"] != group):
        shadow["group"] = group
        shadow.place("tainted").store(_plan_at(low, high).place("registers").load(U64, WORDS))
        shadow.place("loading").store(fn.constant(U64, 0, WORDS))
        with fn.count(reg.END) as register:
            is_unset = item(shadow, "tainted", register >> 6).load(U64) >> (register & 63).to(U64) & 1
            item(shadow, "undefined", register).store(-is_unset)
            item(shadow, "origin", register).store(is_unset.like(0))


@instrument_op(WATCH, NUMBER, NUMBER)
def assume_defined(context: InstrumentContext, first: U32, count: U32) -> None:
    """After a write to an indexed register, which could be any of these."""
    with context.fn.count(count) as index:
        _set_undefined(shadow_of(context), first + index, index.to(U64).like(0), index.to(U64).like(0))


@instrument_op(WATCH, NUMBER, NUMBER)
def follow_registers(context: InstrumentContext, low: U32, high: U32) -> None:
    fn, shadow, plan = context.fn, shadow_of(context), _plan_at(low, high)
    shadow["carried"] = 0
    suspect = fn.constant(U64, 0, 4)
    for start in range(0, 8 * WORDS, 32):
        tainted, loading = ((shadow.place(name) + start).load(U64, 4) for name in ("tainted", "loading"))
        suspect |= (tainted | loading) & (plan.place("registers") + start).load(U64, 4)
    with fn.when((suspect != 0).any(), likely=False):
        _check_loads(context, shadow, plan)
        _spread_undefined(context, shadow, plan)


def _check_loads(context: InstrumentContext, shadow: Record, plan: Record) -> None:
    fn = context.fn
    with fn.count(plan["count"]) as index:
        use = _use(plan, index)
        register = use["register"]
        lanes = item(shadow, "load_lanes", register).load(U64) & _lanes(context, plan)
        in_order = _has(use, Role.RELOADED) & (item(shadow, "load_queue", register).load(U32) == plan["queue"])
        with fn.when(_is_loading(shadow, register) & (lanes != 0) & ~in_order):
            load = item(shadow, "load_address", register).load(U32)
            queue = item(shadow, "load_queue", register).load(U32)
            later = item(shadow, "issued", queue).load(U64) - item(shadow, "load_ticket", register).load(U64)
            report(
                context, Fault.IN_FLIGHT, _counted(plan, lanes), load, later << 16 | (queue << 10 | register).to(U64)
            )
            # One load is one fault, whichever of its registers is used next.
            with fn.count(reg.END) as other, fn.when(item(shadow, "load_address", other).load(U32) == load):
                _put_bit(shadow, "loading", other, fn.constant(Bool, 0))


def _spread_undefined(context: InstrumentContext, shadow: Record, plan: Record) -> None:
    fn, active = context.fn, _lanes(context, plan)
    lower, every, origin, mattering, its_origin = (fn.variable(active.like(0)) for _ in range(5))
    with fn.count(plan["count"]) as index:
        use = _use(plan, index)
        register = use["register"]
        held, known = (item(shadow, name, register).load(U64) for name in ("undefined", "origin"))
        for is_written in fn.either(_has(use, Role.WRITTEN)):
            if is_written:
                lanes = _has(use, Role.UPPER).select(every.get(), lower.get())
                lanes = _has(use, Role.ANY_BIT).select(_spread(lanes != 0), lanes)
                with fn.when(_has(use, Role.MATTERS) & (lanes != 0)):
                    mattering.set(mattering.get() | lanes)
                    its_origin.set(origin.get())
                kept = held & ~active & _spread(register >= reg.V0)
                lanes &= _spread(~_has(use, Role.MATTERS))
                _set_undefined(shadow, register, kept | lanes, (lanes != 0).select(origin.get(), known))
                continue
            lanes = _has(use, Role.ANY_BIT).select(_spread(held != 0), held)
            lanes = _has(use, Role.ALL_LANES).select(_spread(held == -1), lanes) & active & _gate(context, shadow, use)
            with fn.when(lanes != 0):
                first = (known != 0).select(known, context.address.to(U64) << 10 | register.to(U64))
                with fn.when(_has(use, Role.MATTERS)):
                    mattering.set(mattering.get() | lanes)
                    its_origin.set(first)
                with fn.when(_has(use, Role.FLOWS)):
                    origin.set((lower.get() == 0).select(first, origin.get()))
                    every.set(every.get() | lanes)
                    lower.set(lower.get() | lanes & _spread(~_has(use, Role.UPPER)))
    shadow["carried"], shadow["carried_origin"] = every.get(), origin.get()
    with fn.when(mattering.get() != 0):
        report(context, Fault.UNDEFINED, _counted(plan, mattering.get()), its_origin.get())


def _gate(context: InstrumentContext, shadow: Record, use: Record) -> U64:
    """The lanes in which a source can affect the result, given the mask that it is chosen by or combined with."""
    gate = use["gate"]
    value = (context.wave.place("scalars") + 4 * gate).load(U64)
    value = (gate == reg.SCC).select(-(value & 1), value) ^ _spread(_has(use, Role.IF_CLEAR))
    result: U64 = value | item(shadow, "undefined", gate).load(U64) | _spread(~_has(use, Role.IF_SET | Role.IF_CLEAR))
    return result


@instrument_op(WATCH, NUMBER, NUMBER, NUMBER, NUMBER)
def issue(context: InstrumentContext, queue: U32, first: U32, count: U32, most: U32) -> None:
    """After a memory instruction that loads `count` registers. A counter that holds `most` forces the oldest to end."""
    fn, shadow = context.fn, shadow_of(context)
    ticket = _take_ticket(shadow, queue)
    joined, its_ticket = fn.variable(queue), fn.variable(ticket)
    with fn.when((shadow["reached_lds"] != 0) & (queue == int(Queue.VECTOR))):
        joined.set(int(Queue.UNORDERED))
        its_ticket.set(_take_ticket(shadow, joined.get()))
    shadow["reached_lds"] = 0
    lanes = context.exec() | _spread(first < reg.V0)
    with fn.count(count) as index:
        register = first + index
        earlier = item(shadow, "load_lanes", register).load(U64) & _spread(_is_loading(shadow, register))
        item(shadow, "load_lanes", register).store(earlier | lanes)
        item(shadow, "load_address", register).store(context.address)
        item(shadow, "load_queue", register).store(joined.get())
        item(shadow, "load_ticket", register).store(its_ticket.get())
        _put_bit(shadow, "loading", register, fn.constant(Bool, 1))
        with fn.when(shadow["carried"] != 0, likely=False):
            unwritten = item(shadow, "unwritten", index & 3).load(U64)
            with fn.when(unwritten != 0):
                undefined = item(shadow, "undefined", register).load(U64) | unwritten
                _set_undefined(shadow, register, undefined, shadow["carried_origin"])
    shadow.place("unwritten").store(fn.constant(U64, 0, 4))
    with fn.when(ticket - item(shadow, "finished", queue).load(U64) > most.to(U64), likely=False):
        _finish(shadow, queue, most)
        _retire(context, shadow)


def _take_ticket(shadow: Record, queue: U32) -> U64:
    ticket = item(shadow, "issued", queue).load(U64) + 1
    item(shadow, "issued", queue).store(ticket)
    return ticket


def _finish(shadow: Record, queue: U32 | int, left: U32) -> None:
    place = item(shadow, "finished", queue)
    place.store(place.load(U64).max(item(shadow, "issued", queue).load(U64).call("usub.sat", left.to(U64))))


def _retire(context: InstrumentContext, shadow: Record) -> None:
    fn = context.fn
    with fn.count(WORDS) as word, fn.each_bit(item(shadow, "loading", word).load(U64)) as bit:
        register = word * 64 + bit
        finished = item(shadow, "finished", item(shadow, "load_queue", register).load(U32)).load(U64)
        _put_bit(shadow, "loading", register, item(shadow, "load_ticket", register).load(U64) > finished)


@instrument_op(WATCH, NUMBER, NUMBER)
def wait(context: InstrumentContext, vmcnt: U32, lgkmcnt: U32) -> None:
    shadow = shadow_of(context)
    _finish(shadow, int(Queue.VECTOR), vmcnt)
    _finish(shadow, int(Queue.LDS), lgkmcnt)
    with context.fn.when(lgkmcnt == 0):
        _finish(shadow, int(Queue.UNORDERED), lgkmcnt)
    _retire(context, shadow)
