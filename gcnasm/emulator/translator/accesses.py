"""Loads and stores whose addresses are affine: checked once for the whole wave, and then plain moves.

The work that leads to a piece's addresses is done ahead, on `Affine` values, from registers that are tested against
the shapes that they were seen to have. An access that comes out with the pattern that it was seen to have is bounds
checked there, for all lanes. It is then replaced by ops that take no address, so that the lanes' own address work is
often dead. `guards` has everything that was assumed. Any other access stays as it is.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from gcnasm.emulator import state
from gcnasm.emulator.builder import I32, I64, U32, U64, Bool, Pointer, Value
from gcnasm.emulator.ops import VECTOR, Context, Handler, Op, Pattern, Port, Style, Transfer
from gcnasm.emulator.semantics import addressing
from gcnasm.emulator.semantics.memory import ADDRESSING
from gcnasm.emulator.translator.affine import Affine, Guards, NotAffine
from gcnasm.emulator.translator.sampling import Seen
from gcnasm.isa import registers as reg

_FAR = 1 << 16  # an LDS base within this of the margin's edge, plus offsets short of this, reads only what is there
_Locator = Callable[[U32], Pointer]  # from the first lane of a chunk, to where that chunk's base is in host memory


class _Staged(NamedTuple):
    """A read that is costly and the same for several chunks. It is made once, before the loop."""

    period: int
    read: Callable[[U32], U32]
    buffer: Pointer


class _AffineContext:
    """What a handler can ask of its context while it computes with Affine values."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        raise NotAffine

    def lane_ids(self) -> Affine:
        firsts = range(0, state.LANES, self._context.width)
        return Affine.make(self._context.fn.constants(U32, firsts), range(firsts.step), len(firsts))

    def unless(self, rare: Affine, usual: Sequence[Affine], otherwise: object) -> list[Affine]:
        return [value.assuming(~rare) for value in usual]


class Accesses:
    """Is shown a piece's ops in order. `given` has the values of an op's inputs that do not come from lanes."""

    def __init__(self, context: Context, seen: Seen) -> None:
        self.guards: Guards = {}
        self.staged: dict[object, _Staged] = {}  # of the run in hand
        self._context, self._fn, self._width, self._seen = context, context.fn, context.width, seen
        self._chunks = state.LANES // context.width
        self._values: dict[int, Affine | None] = {}  # by register; None if it is not affine
        self._wholes: dict[int, Affine] = {}  # 64-bit values, by their first register
        self._locators: dict[object, _Locator] = {}

    def follow(self, op: Op, given: Sequence[Value | None], *, leads_to_address: bool) -> None:
        results: Sequence[Affine | None] = [None] * len(op.handler.outputs)
        if leads_to_address:
            with suppress(NotAffine):
                pairs = zip(op.handler.inputs, op.args[len(results) :], given, strict=True)
                made = op.handler.body(_AffineContext(self._context), *(self._read(*one) for one in pairs))
                results = [made] if isinstance(made, Affine) else made
        for port, arg, result in zip(op.handler.outputs, op.args, results, strict=False):
            first = arg + reg.V0 * (port.place == "vector")
            for register in range(first, first + port.dwords):
                self._values[register] = None
                self._wholes.pop(register, None)
                self._wholes.pop(register - 1, None)
            if isinstance(result, Affine):
                with suppress(NotAffine):
                    self._write(port, first, result)

    def _write(self, port: Port, first: int, result: Affine) -> None:
        if port.place == "mask":
            self._values[first] = result
        elif port.type.width >= 32:
            self._values[first] = result.to(U32)
            if port.dwords == 2:
                self._wholes[first] = result
                self._values[first + 1] = (result.view(U64) >> 32).to(U32)

    def _read(self, port: Port, arg: int, given: Value | None) -> Affine:
        if given is not None and port.place == "mask":
            return Affine.make(given != 0, [0] * self._width).given((given == 0) | (given == -1))
        if given is not None:
            return Affine.make(given, [0] * self._width)
        if port.place == "mask":
            return self._register(arg)
        if port.type is Bool:
            raise NotAffine
        if port.dwords == 1:
            return self._register(reg.V0 + arg).to(port.type)
        if reg.V0 + arg in self._wholes:
            return self._wholes[reg.V0 + arg].view(port.type)
        low, high = (self._register(reg.V0 + arg + dword).to(U64) for dword in (0, 1))
        return (low + (high << 32)).view(port.type)

    def _register(self, register: int) -> Affine:
        if register not in self._values and register - reg.V0 in self._seen.shapes:
            self._values[register] = self._as_found(register - reg.V0)
        if (value := self._values.get(register)) is None:
            raise NotAffine
        return value

    def _as_found(self, slot: int) -> Affine:
        (pattern, period), place = self._seen.shapes[slot], self._context.wave.base + state.vector_offset(slot)
        chunks = [place + 4 * first for first in range(0, state.LANES, self._width)]
        firsts = [chunk.load(U32, fixed=True) for chunk in chunks[:period]] * (self._chunks // period)
        differences = self._fn.constant(U32, 0, self._width)
        for chunk, first in zip(chunks, firsts, strict=True):
            differences |= chunk.load(U32, self._width) ^ self._fn.constants(U32, pattern) + first
        base = firsts[0] if period == 1 else self._fn.vector(firsts)
        return Affine.make(base, pattern, period).given(differences == 0)

    def replace(self, index: int, op: Op, given: Sequence[Value | None]) -> list[Op] | None:
        """Ops that do what an access does, and take only its data."""
        transfer, seen = op.handler.transfer, self._seen
        is_lds_read = (
            transfer and transfer.kind == "lds" and not transfer.writes
        )  # it does no harm in a lane that is off
        if not transfer or index not in seen.smooth or not (seen.all_on or is_lds_read):
            return None
        with suppress(NotAffine):
            operands = [self._read(*pair, value) for pair, value in zip(op.address_operands(), given, strict=False)]
            if transfer.kind == "lds":
                address, locate = self._in_lds(transfer, *operands)
            else:
                address, locate = self._in_buffer(transfer, ADDRESSING[transfer.kind][1](*operands))
            if address.pattern == seen.patterns.get(index) or not seen.all_on:
                self.guards |= address.guards
                return self._moves(op, transfer, address, locate)
        return None

    def _in_lds(self, transfer: Transfer, address: Affine, offset: Affine) -> tuple[Affine, _Locator]:
        if address.base is None or max(map(abs, address.offsets)) >= _FAR - 64:
            address = Affine.make(address.at(0) + 0, address.pattern, address.period).given(*address.guards.values())
        if address.base is None or max(map(abs, address.offsets)) >= _FAR - 64:
            raise NotAffine
        base, reach, wave = address.base, state.LDS_MARGIN - _FAR, self._context.wave
        address = (address + offset).given(base + reach <= 2 * reach)
        if transfer.writes:
            low, high = min(address.offsets), max(address.offsets) + transfer.size
            address = address.given(base + low < (wave.fixed("lds_size") + 1).call("usub.sat", high - low))
        return address, self._locator(wave.fixed("lds"), base.view(I32))

    def _in_buffer(self, transfer: Transfer, lanes: Any) -> tuple[Affine, _Locator]:
        address: Affine = lanes.addresses()
        if lanes.room is not None:
            address = address.assuming(lanes.room >= transfer.size).assuming(lanes.step == 4)
        low, high = min(address.offsets), max(address.offsets) + transfer.size
        if address.base is None or max(-low, high) >> 31:
            raise NotAffine
        first = address.base.lane(0) if address.base.lanes else address.base
        host, available = addressing.slot_of(self._context.wave, first, transfer.writes)
        offsets = address.base - (first & -1 << 32)
        last = available - (high - low)
        inside = (offsets + low <= last.view(U64), last >= 0)
        return address.given(*inside), self._locator(host, offsets.view(I64))

    def _locator(self, start: Pointer, offsets: I32 | I64) -> _Locator:
        if not offsets.lanes:
            return lambda first_lane: start + offsets
        if (key := (start.ref, offsets.ref)) not in self._locators:
            size = offsets.width // 8
            table = self._fn.stack(size * offsets.lanes)
            table.store(offsets)
            cls, shift = type(offsets), (self._width // size).bit_length() - 1
            self._locators[key] = lambda first_lane: start + (table + (first_lane >> shift)).load(cls, fixed=True)
        return self._locators[key]

    def _moves(self, op: Op, transfer: Transfer, address: Affine, locate: _Locator) -> list[Op]:
        pattern, offset, size = address.pattern, address.offsets[0], transfer.size
        count = addressing.dwords_in(size)

        def store(context: Context, *data: U32) -> None:
            addressing.store_pattern(locate(context.first_lane) + offset, pattern, size, data)

        def load(context: Context) -> list[U32]:
            return addressing.load_pattern(locate(context.first_lane) + offset, pattern, size)

        if transfer.writes:
            handler = Handler("store", Style.LANE, (), (VECTOR,) * count, store, writes=op.handler.writes)
            return [Op(handler, op.args[-count:], op.address)]
        if transfer.kind != "lds" or size < 4:
            handler = Handler("load", Style.LANE, (VECTOR,) * count, (), load, reads=op.handler.reads)
            return [Op(handler, op.args[:count], op.address)]
        return [
            Op(self._lds_dword(locate, offset + 4 * dword, pattern, address.period), (result,), op.address)
            for dword, result in enumerate(op.args[:count])
        ]

    def _lds_dword(self, locate: _Locator, offset: int, pattern: Pattern, period: int) -> Handler:
        is_cheap = addressing.is_one_load(pattern)

        def read(first_lane: U32) -> U32:
            if is_cheap:
                return addressing.load_pattern(locate(first_lane) + offset, pattern, 4)[0]
            place = offset % 16 // 4  # lanes that lie apart are read four dwords at a time, for all who want one
            return addressing.load_pattern(locate(first_lane) + (offset - 4 * place), pattern, 16, fixed=True)[place]

        def read_here(context: Context) -> U32:
            return read(context.first_lane)

        def read_staged(context: Context) -> U32:
            return (staged.buffer + (context.first_lane & period * self._width - 1) * 4).load(U32, self._width)

        if is_cheap or period == self._chunks:
            return Handler("read", Style.LANE, (VECTOR,), (), read_here, reads=frozenset({"lds"}), is_cheap=is_cheap)
        staged = self.staged[len(self.staged)] = _Staged(period, read, self._fn.stack(4 * period * self._width))
        return Handler("staged", Style.LANE, (VECTOR,), (), read_staged, reads=frozenset({"lds"}), is_cheap=True)


def stage(context: Context, reads: Sequence[_Staged]) -> None:
    for period in sorted({one.period for one in reads}):
        with context.fn.scope(), context.fn.count(period * context.width, context.width) as first_lane:
            for one in reads:
                if one.period == period:
                    (one.buffer + first_lane * 4).store(one.read(first_lane))
