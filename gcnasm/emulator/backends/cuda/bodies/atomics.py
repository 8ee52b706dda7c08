"""Atomic updates. Those that PTX lacks, or does with other denormals, are loops of compare-and-swap."""

from typing import NamedTuple

from gcnasm.emulator.backends.cuda import stops, threads
from gcnasm.emulator.backends.cuda.addressing import Reach
from gcnasm.emulator.backends.cuda.bodies.registry import implements
from gcnasm.emulator.backends.cuda.records import Stop
from gcnasm.emulator.backends.cuda.warp import Warp, joined
from gcnasm.emulator.ir import F32, U32, U64, Bool, Int, slots
from gcnasm.emulator.ir.ops import Op, Storage
from gcnasm.emulator.semantics import memory
from gcnasm.emulator.semantics.atomics import bits_of, is_float, updated
from gcnasm.emulator.semantics.float_atomics import Rules, Where
from gcnasm.isa import registers as reg
from gcnasm.isa.operations import Atomic

_ANY_RULES = Rules.FLUSHES_F32  # for updates that are never of floats
# PTX's name for each update of integers that it has, with the kind of its type. "n" is for signed or unsigned.
_IN_PTX = {
    "add": "add.u",
    "sub": "add.u",
    "min": "min.n",
    "max": "max.n",
    "and": "and.b",
    "or": "or.b",
    "xor": "xor.b",
    "swap": "exch.b",
}
_GLOBAL = frozenset({Storage.GLOBAL, Storage.LDS})
_LDS = frozenset({Storage.LDS})


class _Target(NamedTuple):
    """The place that each thread updates."""

    instruction: str  # "atom", with the space if that is known
    pointer: Int
    is_made: Bool
    where: Where


def _update(warp: Warp, op: Op, update: Atomic, target: _Target, data: Int, other: Int) -> Int:
    """Gives the old value, or 0 where no update is made."""
    fn = warp.fn
    zero = data.like(0)
    name = None
    if not is_float(update) and update.name in _IN_PTX:
        name = _IN_PTX[update.name].replace(".n", ".s" if update.type.startswith("i") else ".u") + str(data.width)
    elif (
        update == Atomic("add", "f32") and target.instruction == "atom.global" and target.where.rules is not Rules.KEEPS
    ):
        name = "add.f32"  # which flushes denormals, as the target's does
    if name:
        operand = data.view(F32) if is_float(update) else -data if update.name == "sub" else data
        text = f"@$1 {target.instruction}.{name} $0, [$2], $3;"
        (old,) = fn.ptx_updating([zero.view(type(operand))], text, target.is_made, target.pointer, operand)
        return old.view(type(data))

    found = fn.variable(zero)
    pending = fn.variable(target.is_made)
    with warp.floats_of(op.type), fn.forever() as loop:
        loop.exit_if(~fn.anywhere(pending.get()))
        guess = found.get()
        new = updated(update, guess, data, other, target.where)
        text = f"@$1 {target.instruction}.cas.b{data.width} $0, [$2], $3, $4;"
        (actual,) = fn.ptx_updating([guess], text, pending.get(), target.pointer, guess, new)
        found.set(actual)
        pending.set(actual != guess)
    return found.get()


def _in_global_memory(
    warp: Warp, op: Op, reach: Reach, rules: Rules, address: U64, lane: U32, is_made: Bool
) -> _Target:
    """It stops the wave if an address is outside every buffer, or is not aligned."""
    fn = warp.fn
    assert op.type.access
    size = lane.like(op.type.access.size)
    span = warp.memory.generic_span(reach, address, lane, size, writes=True)
    inside = span.in_bounds & ((address >> 32) != slots.PRIVATE_APERTURE)
    is_bad = is_made & ~(inside & ((address.to(U32) & (size - 1)) == 0))
    in_lds = ((address >> 32) == slots.SHARED_APERTURE) & (rules is not Rules.KEEPS)
    where = Where(rules, warp.scalar(slots.MODE), in_lds)
    with fn.when(fn.anywhere(is_bad), likely=False):
        reason = inside.select(lane.like(Stop.MISALIGNED_ATOMIC), Stop.BAD_WRITE)
        stops.stop(fn, reason, op.address, address, size, lane, is_culprit=is_bad)
    return _Target("atom" if reach is Reach.FLAT else "atom.global", span.pointer, is_made, where)


def _in_lds(warp: Warp, rules: Rules, address: U32, size: int, is_made: Bool) -> _Target:
    address &= -size
    inside = address < warp.memory.lds_bytes()
    where = Where(rules, warp.scalar(slots.MODE), in_lds=inside.like(1))
    return _Target("atom.shared", warp.memory.lds_pointer(address), is_made & inside, where)


def _of_half(warp: Warp, slot: int, half: int, dwords: int) -> Int:
    return joined([warp.vector(slot + dword)[half] for dword in range(dwords)])


def _update_lanes(warp: Warp, op: Op, update: Atomic, targets: list[_Target]) -> None:
    dwords = bits_of(update).width // 32
    olds = []
    for half, target in enumerate(targets):
        operands = (_of_half(warp, op.arg(name), half, dwords) for name in ("data", "other"))
        olds.append(_update(warp, op, update, target, *operands))
    for dword in range(dwords):
        slot = op.arg("old") + dword
        warp.set_vector(slot, [warp.merged(slot, half, (old >> (32 * dword)).to(U32)) for half, old in enumerate(olds)])


def _update_once(warp: Warp, op: Op, update: Atomic, target: _Target, data: Int, other: Int) -> None:
    """The first thread makes it for all."""
    fn = warp.fn
    by_first = target._replace(is_made=target.is_made & (threads.thread_number(fn) == 0))
    old = threads.from_thread(fn, _update(warp, op, update, by_first, data, other), fn.constant(U32, 0))
    warp.set_scalar(op.arg("old"), old, old.width // 32)


@implements(memory.global_atomic)
def global_atomic(warp: Warp, op: Op, update: Atomic, rules: Rules, is_flat: bool) -> None:
    warp.order_access(_GLOBAL, writes=True)
    reach = Reach.FLAT if is_flat else Reach.GLOBAL
    targets = []
    for half in warp.halves:
        is_made = warp.is_on(half) & (warp.vector(op.arg("moved"))[half] >= bits_of(update).width // 8)
        address = _of_half(warp, op.arg("address"), half, 2).view(U64)
        targets.append(_in_global_memory(warp, op, reach, rules, address, warp.lane_ids(half), is_made))
    _update_lanes(warp, op, update, targets)


@implements(memory.lds_atomic)
def lds_atomic(warp: Warp, op: Op, update: Atomic, rules: Rules) -> None:
    warp.order_access(_LDS, writes=True)
    size = bits_of(update).width // 8
    addresses = enumerate(warp.vector(op.arg("address")))
    targets = [_in_lds(warp, rules, address + op.arg("offset"), size, warp.is_on(half)) for half, address in addresses]
    _update_lanes(warp, op, update, targets)


@implements(memory.scalar_atomic)
def scalar_atomic(warp: Warp, op: Op, update: Atomic) -> None:
    warp.order_access(_GLOBAL, writes=True)
    dwords = bits_of(update).width // 32
    data, other = (joined([warp.scalar(op.arg(name) + dword) for dword in range(dwords)]) for name in ("data", "other"))
    is_made = warp.scalar(op.arg("in_range")) >= 4 * dwords
    lane = warp.fn.constant(U32, 0)
    target = _in_global_memory(warp, op, Reach.GLOBAL, _ANY_RULES, warp.pair(op.arg("address")), lane, is_made)
    _update_once(warp, op, update, target, data, other)


@implements(memory.count_lanes)
def count_lanes(warp: Warp, op: Op, update: Atomic) -> None:
    warp.order_access(_LDS, writes=True)
    count = warp.mask(reg.EXEC).count_ones().to(U32)
    target = _in_lds(warp, _ANY_RULES, warp.scalar(reg.M0).low(16) + op.arg("offset"), 4, warp.fn.constant(Bool, 1))
    _update_once(warp, op, update, target, count, count)
