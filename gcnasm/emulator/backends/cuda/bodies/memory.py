"""Vector loads and stores, of global memory, scratch and LDS.

An access is made in line if every lane's bytes lie together in a buffer's window, aligned as PTX needs. Otherwise the whole
access goes to a function in transfers.py.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gcnasm.analysis.known_bits import UNKNOWN, KnownBits, add
from gcnasm.emulator.backends.cuda.addressing import Reach, Span
from gcnasm.emulator.backends.cuda.bodies.registry import implements
from gcnasm.emulator.backends.cuda.records import LDS_SPAN
from gcnasm.emulator.backends.cuda.transfers import DWORD, Direct, Kind, Transfer, transfer, widest_piece
from gcnasm.emulator.backends.cuda.unchecked_loads import Load
from gcnasm.emulator.backends.cuda.warp import Warp
from gcnasm.emulator.ir import U32, U64, Bool, slots
from gcnasm.emulator.ir.ops import Addressing, Op
from gcnasm.emulator.semantics import memory
from gcnasm.emulator.semantics.memory import ADDRESS_PORTS, LaneAddresses, data_slots, lane_addresses
from gcnasm.isa import registers as reg

_REACHES = {Addressing.LDS: Reach.LDS, Addressing.FLAT: Reach.FLAT}
_WHOLE_ADDRESSES = (Addressing.GLOBAL, Addressing.FLAT)  # each such access looks up a window of its own


class _Route(NamedTuple):
    """How one half of an access is made."""

    lanes: LaneAddresses
    is_wanted: Bool  # whether the lane moves anything
    direct: Direct | None = None  # None if it is never made in line
    can_be_direct: Bool | None = None  # None if it always can


def global_space(warp: Warp, op: Op) -> str:
    """An access that misses the first cache on an AMD GPU must do so here."""
    inst = warp.lowered.instruction(op.address)
    return "relaxed.gpu.global" if inst and inst.passes_nearest_cache else "global"


@implements(memory.load)
def load(warp: Warp, op: Op, addressing: Addressing, size: int) -> None:
    """Nothing in line uses the result, not even to keep the lanes that are off, so later loads need not wait for it."""
    kind = Kind(_REACHES.get(addressing, Reach.GLOBAL), global_space(warp, op), size, writes=False)
    routes = _routes(warp, op, addressing, kind)
    results = data_slots(op)
    if_not_loaded = [[warp.merged(slot, half, warp.fn.constant(U32, 0)) for slot in results] for half in warp.halves]

    def by_call() -> list[U32]:
        by_half = []
        for half, route in enumerate(routes):
            loaded = transfer(warp.memory, kind, _transfer_of(op, size, half, route))
            by_half.append(list(map(route.is_wanted.select, loaded, if_not_loaded[half])))
        return _by_register(by_half)

    def in_line(is_unchecked: bool = False) -> list[U32]:
        by_half = []
        for route, defaults in zip(routes, if_not_loaded, strict=True):
            assert route.direct
            is_served = route.is_wanted & route.can_be_direct if is_unchecked else route.is_wanted
            by_half.append(route.direct.load(is_served, defaults))
        return _by_register(by_half)

    has_misfit = _has_misfit(routes)
    if has_misfit is not None and addressing in _WHOLE_ADDRESSES:
        warp.set_vectors(results, in_line(is_unchecked=True))
        warp.unchecked_loads.add(Load(results, has_misfit, by_call))
    else:
        warp.set_vectors(results, _either_way(warp, routes, in_line, by_call))


def _by_register(by_half: Sequence[Sequence[U32]]) -> list[U32]:
    return [half for register in zip(*by_half, strict=True) for half in register]


@implements(memory.store)
def store(warp: Warp, op: Op, addressing: Addressing, size: int) -> None:
    kind = Kind(_REACHES.get(addressing, Reach.GLOBAL), global_space(warp, op), size, writes=True)
    routes = _routes(warp, op, addressing, kind)
    data = list(zip(*map(warp.vector, data_slots(op)), strict=True))

    def in_line() -> list[U32]:
        for route, dwords in zip(routes, data, strict=True):
            assert route.direct
            route.direct.store(route.is_wanted, dwords)
        return []

    def by_call() -> list[U32]:
        for half, route in enumerate(routes):
            transfer(warp.memory, kind, _transfer_of(op, size, half, route), data[half])
        return []

    _either_way(warp, routes, in_line, by_call)


def _either_way(
    warp: Warp, routes: Sequence[_Route], in_line: Callable[[], list[U32]], by_call: Callable[[], list[U32]]
) -> list[U32]:
    if routes[0].direct is None:
        return by_call()
    has_misfit = _has_misfit(routes)
    return in_line() if has_misfit is None else warp.fn.choose(has_misfit, by_call, in_line, likely=False)


def _has_misfit(routes: Sequence[_Route]) -> Bool | None:
    """Whether the thread has a lane that cannot be served in line. None if it never has."""
    misfits = [route.is_wanted & ~route.can_be_direct for route in routes if route.can_be_direct is not None]
    return misfits[0] | misfits[-1] if misfits else None


def _transfer_of(op: Op, size: int, half: int, route: _Route) -> Transfer:
    lanes = route.lanes
    moved = route.is_wanted.select(lanes.moved(size), 0)
    dword_stride = moved.like(DWORD) if lanes.dword_stride is None else lanes.dword_stride | (lanes.low & 3)
    return Transfer(lanes.addresses(), moved, dword_stride, moved.like(op.address + half))


def _routes(warp: Warp, op: Op, addressing: Addressing, kind: Kind) -> list[_Route]:
    warp.order_access(op.type.reads | op.type.writes, writes=kind.writes)
    count = len(ADDRESS_PORTS[addressing])
    routes = []
    for half in warp.halves:
        lanes = lane_addresses(addressing, *warp.inputs(op, half)[:count])
        is_on = warp.is_on(half)
        routes.append(_Route(lanes, is_on if lanes.in_range is None else is_on & (lanes.moved(kind.size) != 0)))
    if addressing is Addressing.LDS:
        return [_in_lds(warp, op, kind, route) for route in routes]
    return _in_global_memory(warp, op, addressing, kind, routes) if op.address in warp.flow.in_line_accesses else routes


def _in_global_memory(warp: Warp, op: Op, addressing: Addressing, kind: Kind, routes: Sequence[_Route]) -> list[_Route]:
    by_half = [route.lanes for route in routes]
    piece = step = widest_piece(kind.size)
    offset = 0
    high = by_half[0].high
    if high is None:
        offset = op.arg("offset") if addressing is Addressing.BASED else 0
        spans = _from_base(warp, op, kind, by_half, offset)
    elif addressing is Addressing.FLAT and high.ref == U32.literal(slots.PRIVATE_APERTURE):
        piece = min(kind.size, DWORD)
        step = DWORD * warp.lanes
        offsets = (lanes.addresses().to(U32) for lanes in by_half)
        spans = [warp.memory.scratch_span(at, warp.lane_ids(half), kind.size) for half, at in enumerate(offsets)]
    else:
        spans = _from_whole_addresses(warp, kind, by_half)

    checked = []
    for route, (pointer, in_bounds) in zip(routes, spans, strict=True):
        direct = Direct(kind.space, pointer, max(offset, 0), piece, step)
        fits = in_bounds & (((pointer.to(U32) + direct.offset % piece) & (piece - 1)) == 0)
        if route.lanes.in_range is not None:
            fits &= route.lanes.in_range >= kind.size
        checked.append(route._replace(direct=direct, can_be_direct=fits))
    return checked


def _from_base(warp: Warp, op: Op, kind: Kind, by_half: Sequence[LaneAddresses], offset: int) -> list[Span]:
    """Accesses with one base share its window. The pointers lack a positive offset, which the instruction adds."""
    low = warp.scalar(op.arg("base"))
    high = warp.scalar(op.arg("base") + 1)
    window = warp.memory.cached_window(high, writes=kind.writes).from_base(low)
    window = window.shortened(max(offset, 0) + kind.size - widest_piece(kind.size))
    if (
        dword_stride := by_half[0].dword_stride
    ) is not None:  # a swizzled lane's bytes lie together only within a dword
        is_in_one_dword = ((low & 3) == 0) & (kind.size <= DWORD)
        window = window._replace(size=((dword_stride == DWORD) | is_in_one_dword).select(window.size, 0))
    if offset >= 0:
        return [window.at(lanes.low) for lanes in by_half]
    return [window.at((lanes.low >= -offset).select(lanes.low + offset, -1)) for lanes in by_half]


def _from_whole_addresses(warp: Warp, kind: Kind, by_half: Sequence[LaneAddresses]) -> list[Span]:
    """A thread's two lanes are nearly always in one slot, so they share its window."""
    addresses = [lanes.addresses() for lanes in by_half]
    own_slots = [(address >> 32).to(U32) for address in addresses]
    slot = warp.is_on(0).select(own_slots[0], own_slots[-1])
    window = warp.memory.cached_window(slot, writes=kind.writes).shortened(kind.size - widest_piece(kind.size))
    first, *others = (window.at(address.to(U32)) for address in addresses)
    return [first, *(Span(span.pointer, span.in_bounds & (own_slots[-1] == slot)) for span in others)]


def _in_lds(warp: Warp, op: Op, kind: Kind, route: _Route) -> _Route:
    """What lint's analysis knows of the address saves its checks. It is forced on the address, so it cannot be wrong."""
    fn = warp.fn
    inst = warp.lowered.instruction(op.address)
    assert inst and inst.operation.memory
    operand = inst.operand("addr")
    is_own_register = operand is not None and operand.code - reg.V0 == op.arg("address")
    known = warp.facts.lds_addresses.get(op.address, UNKNOWN) if is_own_register else UNKNOWN
    offset = op.arg("offset")
    address = (route.lanes.low & ~known.zeros) | known.ones
    is_wanted = route.is_wanted

    highest = (~known.zeros & 0xFFFFFFFF) + offset
    if offset >= 0 and highest + kind.size <= warp.lowered.kernel.lds_bytes:
        constant = offset
    elif kind.writes:
        address += offset
        constant = 0
        is_wanted &= address < warp.memory.lds_bytes().call("usub.sat", kind.size - 1)
    else:
        constant = offset % LDS_SPAN
        clamped = (address + (offset - constant + LDS_SPAN)).min(warp.memory.lds_bytes() + LDS_SPAN)
        address = (
            clamped & -min(known.alignment, 16)
        ) - LDS_SPAN  # NVIDIA's compiler joins reads that it knows are aligned

    alignment = add(known, KnownBits.of(offset)).alignment
    piece = widest_piece(kind.size)
    if alignment < piece and inst.operation.memory.pair_stride:  # two neighbours, of which each is aligned
        piece = inst.operation.memory.size
    start = address + constant
    direct = Direct("shared", warp.memory.lds_pointer(address), constant, piece, piece)
    is_aligned = None if alignment >= piece else (start & (piece - 1)) == 0
    return _Route(LaneAddresses(fn.constant(U64, 0), start), is_wanted, direct, is_aligned)
