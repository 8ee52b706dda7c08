"""Loads and stores whose addresses are affine: checked once for the whole wave, and then plain moves.

An access whose address comes out with the pattern that it was seen to have is bounds checked ahead, for all lanes. It
is then replaced by ops that take no address, so that the lanes' own address work is often dead. All that was
assumed is handed to `require`. Any other access stays as it is, with its own checks.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from gcnasm.emulator.backends.cpu import addressing, state
from gcnasm.emulator.backends.cpu.context import Context, Pattern
from gcnasm.emulator.backends.cpu.translator.addresses import Addresses
from gcnasm.emulator.backends.cpu.translator.affine import Affine, NotAffine
from gcnasm.emulator.backends.cpu.translator.sampling import Seen
from gcnasm.emulator.ir import I32, I64, U32, U64, Bool, Int, Pointer, Value
from gcnasm.emulator.ir.ops import VECTOR, Access, Addressing, Op, OpType, Storage, Style
from gcnasm.emulator.semantics.memory import address_inputs, dwords_in, lane_addresses

_FAR = 1 << 16  # an LDS base this far inside the margins, plus an offset short of this, reads only what is allocated
_LINE = 64  # bytes of a cache line


class _Place(NamedTuple):
    """Where an access lies in host memory: `start`, plus a chunk's base, plus the address's constants."""

    address: Affine
    start: Pointer
    bases: Int


class Staged(NamedTuple):
    """A read that is costly and the same for several chunks. It is made once, before the loop."""

    period: int
    read: Callable[[U32], U32]
    buffer: Pointer


class Accesses:
    """Is shown a piece's LANE ops in order. `given` has the values of an op's inputs that do not come from lanes."""

    def __init__(self, context: Context, seen: Seen, require: Callable[[Iterable[Bool]], None]) -> None:
        self._require, self._tested = require, set[str]()
        self.staged: list[Staged] = []
        self._context, self._fn, self._width, self._seen = context, context.fn, context.width, seen
        self._ways = [
            Addresses(context, seen.wave_shapes, state.WIDEST_WAVE),
            Addresses(context, seen.shapes, self._width),
        ]
        self._tables: dict[str, Pointer] = {}
        self._fetched: set[object] = set()

    def follow(self, op: Op, given: Sequence[Value | None], *, leads_to_address: bool) -> None:
        for way in self._ways:
            way.follow(op, given, leads_to_address=leads_to_address)

    def replace(self, index: int, op: Op, given: Sequence[Value | None]) -> list[Op] | None:
        """Ops that do what an access does, and take only its data."""
        transfer, seen, width = op.type.access, self._seen, self._width
        is_lds_read = (
            transfer and transfer.addressing is Addressing.LDS and not transfer.writes
        )  # harmless in a lane that is off
        if not transfer or index not in seen.smooth or not (seen.all_on or is_lds_read):
            return None
        for way in self._ways:
            with suppress(NotAffine):
                operands = [way.read(*pair, value) for pair, value in zip(address_inputs(op), given, strict=False)]
                place = (
                    self._in_lds(transfer, *operands)
                    if transfer.addressing is Addressing.LDS
                    else self._in_buffer(transfer, operands)
                )
                offsets = place.address.offsets
                patterns = {
                    tuple(one - offsets[at] for one in offsets[at : at + width]) for at in range(0, len(offsets), width)
                }
                if patterns == {seen.patterns.get(index)} or (len(patterns) == 1 and not seen.all_on):
                    self._require(test for name, test in place.address.guards.items() if name not in self._tested)
                    self._tested.update(place.address.guards)
                    return self._moves(op, transfer, place, *patterns)
        return None

    def _in_lds(self, transfer: Access, address: Affine, offset: Affine) -> _Place:
        if max(map(abs, address.offsets)) >= _FAR - _LINE:
            address = address.rebased()
        if max(map(abs, address.offsets)) >= _FAR - _LINE:
            raise NotAffine
        base = self._fn.constant(U32, 0) if address.base is None else address.base
        reach, wave = state.LDS_MARGIN - _FAR, self._context.wave
        address = (address + offset).given(base + reach <= 2 * reach)
        if transfer.writes:
            low, high = min(address.offsets), max(address.offsets) + transfer.size
            address = address.given(base + low < (wave.fixed("lds_size") + 1).call("usub.sat", high - low))
        return _Place(address, wave.fixed("lds"), base.view(I32))

    def _in_buffer(self, transfer: Access, operands: Sequence[Affine]) -> _Place:
        lanes: Any = lane_addresses(transfer.addressing, *operands)
        address: Affine = lanes.addresses() if lanes.high is None else lanes.low.under(lanes.high) + lanes.base
        if lanes.in_range is not None:
            address = address.assuming(lanes.in_range >= transfer.size).assuming(lanes.dword_stride == 4)
        low, high = min(address.offsets), max(address.offsets) + transfer.size
        if address.base is None or max(-low, high) >> 31:
            raise NotAffine
        first = address.base.lane(0) if address.base.lanes else address.base
        host, available, first_offset = addressing.slot_of(self._context.wave, first, transfer.writes)
        bases, last = address.base - (first & -1 << 32), (available.view(U64) + 1).call("usub.sat", high - low)
        lowest = bases + low
        if first_offset is not None:  # an offset below it wraps round, so one comparison still does
            lowest, last = lowest - first_offset.to(U64), last.call("usub.sat", first_offset.to(U64))
        return _Place(address.given(lowest < last), host, bases.view(I64))

    def _by_chunk(self, values: Int) -> Callable[[U32], Int]:
        """From a chunk's first lane to that chunk's lane of a vector, through a table in memory."""
        if not values.lanes:
            return lambda first_lane: values
        size = values.width // 8
        if values.ref not in self._tables:
            self._tables[values.ref] = self._fn.stack(size * values.lanes)
            self._tables[values.ref].store(values)
        table, shift = self._tables[values.ref], (self._width // size).bit_length() - 1
        return lambda first_lane: (table + (first_lane >> shift)).load(type(values), fixed=True)

    def _locator(self, place: _Place) -> tuple[Callable[[U32], Pointer], int]:
        """Where each chunk is, short of the first lane's constant, and after how many chunks that repeats."""
        base, firsts = self._by_chunk(place.bases), place.address.pattern[:: self._width]
        if not any(firsts):
            return lambda first_lane: place.start + base(first_lane), place.address.period
        period = next(count for count in (2, 4, 8) if firsts == firsts[:count] * (len(firsts) // count))
        if firsts == tuple(firsts[1] * n for n in range(len(firsts))) and not firsts[1] % self._width:
            return (
                lambda first_lane: place.start + place.bases + first_lane.to(I64) * (firsts[1] // self._width),
                period,
            )
        distance = self._by_chunk(self._fn.constants(I32, firsts))
        return lambda first_lane: place.start + place.bases + distance(first_lane), period

    def _moves(self, op: Op, transfer: Access, place: _Place, pattern: Pattern) -> list[Op]:
        (locate, period), offset, size = self._locator(place), place.address.offsets[0], transfer.size
        count = dwords_in(size)
        if transfer.addressing is Addressing.LDS and size >= 4 and not transfer.writes:
            return [
                Op(self._lds_dword(locate, offset + 4 * dword, pattern, period), (result,), op.address)
                for dword, result in enumerate(op.args[:count])
            ]
        abut = _abut(pattern, size, place.address.offsets)
        ahead, lines = None, _lines(pattern, size, abut=abut)
        if (
            transfer.addressing is not Addressing.LDS
            and (key := (place.bases.ref, place.address.offsets)) not in self._fetched
        ):
            self._fetched.add(key)
            ahead = self._stride(op, place)

        def first_of(first_lane: U32) -> Pointer:
            first = locate(first_lane) + offset
            if ahead is not None:
                for distance in lines:  # rows that lie apart could crowd each other out of the nearest cache
                    (first + ahead + distance).prefetch(near=abut)
            return first

        def store(context: Context, *data: U32) -> None:
            whole = place.address.pattern
            if ahead is None and size == 4 and len(whole) == context.width and addressing.strips_of(whole):
                addressing.store_pattern(first_of(context.first_lane), whole, size, data)  # a transposed tile, say
                return
            for lane in range(0, context.width, self._width):
                some = [dword.shuffle(range(lane, lane + self._width)) for dword in data]
                addressing.store_pattern(first_of(context.first_lane + lane), pattern, size, some)

        def load(context: Context) -> list[U32]:
            return self._joined(context, lambda lane: addressing.load_pattern(first_of(lane), pattern, size))

        if transfer.writes:
            handler = OpType(Style.LANE, (), (VECTOR,) * count, store, writes=op.type.writes)
            return [Op(handler, op.args[-count:], op.address)]
        handler = OpType(Style.LANE, (VECTOR,) * count, (), load, reads=op.type.reads)
        return [Op(handler, op.args[:count], op.address)]

    def _joined(self, context: Context, read: Callable[[U32], list[U32]]) -> list[U32]:
        """A short run takes all chunks at once."""
        chunks = [read(context.first_lane + lane) for lane in range(0, context.width, self._width)]
        return [addressing.join(list(dwords)) for dwords in zip(*chunks, strict=True)]

    def _stride(self, op: Op, place: _Place) -> Int:
        """How far this access has moved since the wave last made it. It is likely to move as far again."""
        last = self._context.wave.place("last_places") + 4 * (op.address // 4 % state.LAST_PLACES)
        now = (place.bases.lane(0) if place.bases.lanes else place.bases).to(I32)
        stride = now - last.load(I32)
        last.store(now)
        return stride

    def _lds_dword(self, locate: Callable[[U32], Pointer], offset: int, pattern: Pattern, period: int) -> OpType:
        is_cheap, width = addressing.is_one_load(pattern), self._width

        def read(first_lane: U32) -> U32:
            if is_cheap:
                return addressing.load_pattern(locate(first_lane) + offset, pattern, 4)[0]
            place = offset % 16 // 4  # lanes that lie apart are read four dwords at a time, for all who want one
            return addressing.load_pattern(locate(first_lane) + (offset - 4 * place), pattern, 16, fixed=True)[place]

        def read_here(context: Context) -> U32:
            return self._joined(context, lambda lane: [read(lane)])[0]

        def read_staged(context: Context) -> U32:
            return self._joined(context, lambda lane: [(buffer + (lane & period * width - 1) * 4).load(U32, width)])[0]

        if is_cheap or period * width == state.WIDEST_WAVE:
            return OpType(Style.LANE, (VECTOR,), (), read_here, reads=frozenset({Storage.LDS}), is_cheap=is_cheap)
        buffer = self._fn.stack(4 * period * width)
        self.staged.append(Staged(period, read, buffer))
        return OpType(Style.LANE, (VECTOR,), (), read_staged, reads=frozenset({Storage.LDS}), is_cheap=True)


def _abut(pattern: Pattern, size: int, offsets: Sequence[int]) -> bool:
    """Whether each chunk is known to begin where the last ends."""
    return len(offsets) > len(pattern) and offsets[len(pattern)] - offsets[0] == max(pattern) + size


def _lines(pattern: Pattern, size: int, *, abut: bool) -> list[int]:
    """A byte in each cache line that a chunk is likely to touch."""
    found: list[int] = []
    for distance in sorted(pattern):
        if not found or distance >= found[-1] + _LINE:
            found.append(distance)
    return found if abut else [*found, max(pattern) + size - 1]


def stage(context: Context, reads: Sequence[Staged]) -> None:
    for period in sorted({one.period for one in reads}):
        with context.fn.scope(), context.fn.count(period * context.width, context.width) as first_lane:
            for one in reads:
                if one.period == period:
                    (one.buffer + first_lane * 4).store(one.read(first_lane))
