"""Vector loads and stores, of global memory, scratch and LDS."""

from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.analysis.known_bits import UNKNOWN, KnownBits, add
from gcnasm.emulator.backends.cuda.addressing import WIDEST_ACCESS, Memory, Reach, SlowAccess, Span, site_of
from gcnasm.emulator.backends.cuda.bodies.registry import implements
from gcnasm.emulator.backends.cuda.warp import Warp
from gcnasm.emulator.ir import U32, U64, Bool, Int, slots
from gcnasm.emulator.ir.ops import Addressing, Op
from gcnasm.emulator.semantics import memory
from gcnasm.emulator.semantics.memory import ADDRESS_PORTS, LaneAddresses, data_slots, dwords_in, lane_addresses
from gcnasm.isa import registers as reg

_DWORD = 4  # bytes
_PTX_TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "v2.u32", 16: "v4.u32"}  # by the bytes of an access


class _Route(NamedTuple):
    """How one half of an access is made."""

    space: str  # as PTX names it
    pointer: Int
    offset: int  # from that
    piece: int  # bytes that one PTX instruction moves
    step: int  # from one piece to the next
    is_direct: Bool  # whether the lane's access is made so
    slow: SlowAccess | None  # for the other lanes, if there can be any that move something


def memory_of(warp: Warp) -> Memory:
    return Memory(warp.fn, warp.shape, warp.lanes)


def global_space(warp: Warp, op: Op) -> str:
    """An access that misses the first cache on an AMD GPU must do so here."""
    inst = warp.lowered.instruction(op.address)
    return "relaxed.gpu.global" if inst and inst.passes_nearest_cache else "global"


@implements(memory.load)
def load(warp: Warp, op: Op, addressing: Addressing, size: int) -> None:
    """Nothing uses the result here, not even to keep the lanes that are off, so later loads need not wait for it."""
    fn = warp.fn
    routes = _routes(warp, op, addressing, size, writes=False)
    results = data_slots(op)
    zeros = [fn.constant(U32, 0)] * len(results) * len(routes)

    def slowly() -> list[U32]:
        helper = memory_of(warp).slow_access(_reach_of(addressing), writes=False)
        return [dword for route in routes for dword in fn.call_helper(helper, *route.slow or ())[: len(results)]]

    needs_slow = _needs_slow_access(routes)
    others = zeros if needs_slow is None else fn.choose(needs_slow, slowly, lambda: zeros, likely=False)
    loaded = []
    for half, route in enumerate(routes):
        dwords = [warp.merged(slot, half, others[half * len(results) + index]) for index, slot in enumerate(results)]
        for index, part in enumerate(_pieces(route, size)):
            count = len(dwords[part])
            text = (
                f"@${count} ld.{_kind(route)} {_listed(0, count)}, [${count + 1}+{route.offset + index * route.step}];"
            )
            dwords[part] = fn.ptx_updating(dwords[part], text, route.is_direct, route.pointer)
        loaded.append(dwords)
    for slot, halves in zip(results, zip(*loaded, strict=True), strict=True):
        warp.set_vector(slot, halves)


@implements(memory.store)
def store(warp: Warp, op: Op, addressing: Addressing, size: int) -> None:
    fn = warp.fn
    routes = _routes(warp, op, addressing, size, writes=True)
    by_half = list(zip(*map(warp.vector, data_slots(op)), strict=True))
    for route, dwords in zip(routes, by_half, strict=True):
        for index, part in enumerate(_pieces(route, size)):
            text = f"@$0 st.{_kind(route)} [$1+{route.offset + index * route.step}], {_listed(2, len(dwords[part]))};"
            fn.ptx_effect(text, route.is_direct, route.pointer, *dwords[part])
    if (needs_slow := _needs_slow_access(routes)) is not None:
        with fn.when(fn.anywhere(needs_slow), likely=False):
            helper = memory_of(warp).slow_access(_reach_of(addressing), writes=True)
            for route, dwords in zip(routes, by_half, strict=True):
                unused = [U32(fn, "undef")] * (WIDEST_ACCESS - len(dwords))
                fn.call_helper(helper, *route.slow or (), *dwords, *unused)


def _reach_of(addressing: Addressing) -> Reach:
    return {Addressing.LDS: Reach.LDS, Addressing.FLAT: Reach.FLAT}.get(addressing, Reach.GLOBAL)


def _kind(route: _Route) -> str:
    return f"{route.space}.{_PTX_TYPES[route.piece]}"


def _listed(first: int, count: int) -> str:
    """Operands of a PTX instruction, as a vector if there are several."""
    places = ", ".join(f"${first + index}" for index in range(count))
    return places if count == 1 else f"{{{places}}}"


def _pieces(route: _Route, size: int) -> list[slice]:
    """The dwords of each."""
    count = dwords_in(route.piece)
    return [slice(first, first + count) for first in range(0, dwords_in(size), count)]


def _needs_slow_access(routes: Sequence[_Route]) -> Bool | None:
    needs = [route.slow.moved != 0 for route in routes if route.slow]
    return needs[0] | needs[-1] if needs else None


def _routes(warp: Warp, op: Op, addressing: Addressing, size: int, *, writes: bool) -> list[_Route]:
    warp.order_access(op.type.reads | op.type.writes, writes=writes)
    count = len(ADDRESS_PORTS[addressing])
    by_half = [lane_addresses(addressing, *warp.inputs(op, half)[:count]) for half in warp.halves]
    if addressing is Addressing.LDS:
        return [_lds_route(warp, op, size, half, lanes, writes=writes) for half, lanes in enumerate(by_half)]

    piece = size if size in _PTX_TYPES else _DWORD
    step = piece
    offset = 0
    high = by_half[0].high
    if high is None:
        offset = op.arg("offset") if addressing is Addressing.BASED else 0
        spans = _from_base(warp, op, by_half, offset, size - piece, writes=writes)
    elif addressing is Addressing.FLAT and high.ref == U32.literal(slots.PRIVATE_APERTURE):
        piece = min(size, _DWORD)
        step = _DWORD * warp.lanes
        offsets = (lanes.addresses().to(U32) for lanes in by_half)
        spans = [memory_of(warp).scratch_span(at, warp.lane_ids(half), size) for half, at in enumerate(offsets)]
    else:
        spans = _from_whole_addresses(warp, by_half, size - piece, writes=writes)

    routes = []
    for half, (lanes, span) in enumerate(zip(by_half, spans, strict=True)):
        is_direct, slow = _direct_or_slow(warp, op, size, piece, half, lanes, span.in_bounds)
        routes.append(_Route(global_space(warp, op), span.pointer, max(offset, 0), piece, step, is_direct, slow))
    return routes


def _from_base(
    warp: Warp, op: Op, by_half: Sequence[LaneAddresses], offset: int, last_piece: int, *, writes: bool
) -> list[Span]:
    """Accesses with one base share its window. The pointers lack a positive offset, which the instruction adds."""
    base = op.arg("base")
    window = memory_of(warp).window(warp.scalar(base + 1), writes=writes).from_base(warp.scalar(base))
    window = window._replace(size=window.size.call("usub.sat", max(offset, 0) + last_piece))
    return [window.at(lanes.low + min(offset, 0)) for lanes in by_half]


def _from_whole_addresses(warp: Warp, by_half: Sequence[LaneAddresses], last_piece: int, *, writes: bool) -> list[Span]:
    """A thread's two lanes are nearly always in one slot, so they share its window."""
    addresses = [lanes.addresses() for lanes in by_half]
    own_slots = [(address >> 32).to(U32) for address in addresses]
    slot = warp.is_on(0).select(own_slots[0], own_slots[-1])
    window = memory_of(warp).window(slot, writes=writes)
    window = window._replace(size=window.size.call("usub.sat", last_piece))
    first, *others = (window.at(address.to(U32)) for address in addresses)
    return [first, *(Span(span.pointer, span.in_bounds & (own_slots[-1] == slot)) for span in others)]


def _slow(op: Op, size: int, half: int, address: U64, moved: U32, dword_stride: U32) -> SlowAccess:
    return SlowAccess(address, moved, dword_stride, moved.like(op.address), moved.like(site_of(half, size)))


def _direct_or_slow(
    warp: Warp, op: Op, size: int, piece: int, half: int, lanes: LaneAddresses, in_bounds: Bool
) -> tuple[Bool, SlowAccess]:
    address = lanes.addresses()
    moved = lanes.moved(size)
    is_whole = in_bounds.like(1) if lanes.in_range is None else lanes.in_range >= size
    is_direct = warp.is_on(half) & is_whole & in_bounds & ((address.to(U32) & (piece - 1)) == 0)
    dword_stride = moved.like(_DWORD)
    if lanes.dword_stride is not None:  # in a swizzled buffer, a lane's bytes lie together only within one dword
        is_together = lanes.dword_stride == _DWORD
        is_direct &= is_together if size > _DWORD else is_together | ((lanes.low & 3) <= _DWORD - size)
        dword_stride = lanes.dword_stride | (lanes.low & 3)
    return is_direct, _slow(op, size, half, address, (warp.is_on(half) & ~is_direct).select(moved, 0), dword_stride)


def _lds_route(warp: Warp, op: Op, size: int, half: int, lanes: LaneAddresses, *, writes: bool) -> _Route:
    """What lint's analysis knows of the address saves its checks. It is forced on the address, so it cannot be wrong."""
    fn = warp.fn
    inst = warp.lowered.instruction(op.address)
    assert inst and inst.operation.memory
    operand = inst.operand("addr")
    is_own_register = operand is not None and operand.code - reg.V0 == op.arg("address")
    known = warp.facts.lds_addresses.get(op.address, UNKNOWN) if is_own_register else UNKNOWN
    offset = op.arg("offset")
    address = (lanes.low & ~known.zeros) | known.ones
    start = address + offset
    is_on = warp.is_on(half)

    highest = (~known.zeros & 0xFFFFFFFF) + offset
    if offset >= 0 and highest + size <= warp.lowered.kernel.lds_bytes:
        pointer, constant = memory_of(warp).lds_pointer(address), offset
    elif writes:
        is_on &= start < fn.of_launch(U32, "lds_bytes").call("usub.sat", size - 1)
        pointer, constant = memory_of(warp).lds_pointer(start), 0
    else:
        start = start.min(fn.of_launch(U32, "lds_bytes"))
        pointer, constant = memory_of(warp).lds_pointer(start), 0

    alignment = add(known, KnownBits.of(offset)).alignment
    piece = size if size in _PTX_TYPES else _DWORD
    if alignment < piece and inst.operation.memory.pair_stride:  # two neighbours, of which each is aligned
        piece = inst.operation.memory.size
    if alignment >= piece:
        return _Route("shared", pointer, constant, piece, piece, is_on, None)
    is_aligned = (start & (piece - 1)) == 0
    moved = (is_on & ~is_aligned).select(start.like(size), 0)
    slow = _slow(op, size, half, start.to(U64), moved, moved.like(_DWORD))
    return _Route("shared", pointer, constant, piece, piece, is_on & is_aligned, slow)
