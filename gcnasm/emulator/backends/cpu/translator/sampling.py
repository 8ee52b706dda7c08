"""What a hot block does in practice, seen by running it for a moment with probes among its ops.

The translator builds on what was seen, and guards it: a wrong guess costs time, and never changes a result. The
probes stay in place behind the translated code, so they go on to see whatever fails a guard.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.addressing import side_by_side
from gcnasm.emulator.backends.cpu.context import Context, Pattern, wave_op
from gcnasm.emulator.backends.cpu.interpreter import interpreter
from gcnasm.emulator.backends.cpu.program import records_of
from gcnasm.emulator.backends.cpu.translator.pieces import Piece, address_work
from gcnasm.emulator.ir import U32, U64, Bool, Pointer, Record
from gcnasm.emulator.ir.ops import (
    NUMBER,
    VECTOR,
    Access,
    Addressing,
    Op,
    OpType,
    Storage,
    Style,
    declaration,
)
from gcnasm.emulator.semantics.memory import ADDRESS_PORTS, address_inputs, lane_addresses
from gcnasm.isa import registers as reg

# Where, in the record of a piece's mark, the code of each generation is found. The first is the record's handler.
GENERATIONS = (0, 24, 32, 40)
_PERIODS = (32, 16, 8)  # lanes
_WIDEST = 1 << 20  # between the lanes of a chunk
_NEAR = 2048
_ODDS = 8  # a thing is usual if it happens this many times for each time that it does not
# A count of how often something held. In a vote, that is whether a vector was the `candidate`.
_SAMPLE = state.layout(candidate=("u4", state.WIDEST_WAVE), usual="u8", others="u8", lead="u8")
_SAMPLES_A_PROBE = 3


class Shape(NamedTuple):
    """A register's lanes: how they lie in every chunk, and after how many chunks they repeat."""

    pattern: Pattern
    period: int


class Seen(NamedTuple):
    """Of one piece. Accesses go by the op's index, and the `smooth` ones were plain and in range in every lane."""

    all_on: bool
    shapes: dict[int, Shape]
    wave_shapes: dict[int, Shape]
    patterns: dict[int, Pattern]
    smooth: tuple[int, ...]


def _samples(low: U32, high: U32) -> list[Record]:
    first = Pointer.at(low.to(U64) | high.to(U64) << 32)
    return [Record(first + index * _SAMPLE.itemsize, _SAMPLE) for index in range(_SAMPLES_A_PROBE)]


def _count(sample: Record, holds: Bool) -> None:
    for usual in holds.fn.either(holds):
        sample["usual" if usual else "others"] += 1


def _vote(sample: Record, values: U32) -> None:
    """Boyer and Moore's way to find a majority."""
    fn, candidate = values.fn, sample.place("candidate")
    with fn.when((sample["lead"] == 0) & (candidate.load(U32, values.lanes) != values).any()):
        candidate.store(values)
        sample["others"] += sample["usual"]
        sample["usual"] = 0
    agrees = (candidate.load(U32, values.lanes) == values).all()
    sample["lead"] = agrees.select(sample["lead"] + 1, sample["lead"].call("usub.sat", 1))
    _count(sample, agrees)


def _distances(values: U32, span: int) -> U32:
    return values - values.shuffle([lane - lane % span for lane in range(values.lanes)])


@wave_op(NUMBER, NUMBER)
def mark(context: Context, low: U32, high: U32) -> None:
    _count(_samples(low, high)[0], context.exec() == -1)


@wave_op(VECTOR, NUMBER, NUMBER)
def probe_register(context: Context, register: Pointer, low: U32, high: U32) -> None:
    (in_chunks, in_wave, repetition), values = _samples(low, high), register.load(U32, state.WIDEST_WAVE)
    _vote(in_chunks, _distances(values, context.width))
    _vote(in_wave, _distances(values, state.WIDEST_WAVE))
    period = low.like(state.WIDEST_WAVE)
    for lanes in _PERIODS:
        period = (
            (values == values.shuffle([lane % lanes for lane in range(state.WIDEST_WAVE)]))
            .all()
            .select(low.like(lanes), period)
        )
    _vote(repetition, period.splat(1))


@declaration
def probe_access(transfer: Access) -> OpType:
    def body(context: Context, low: U32, high: U32, *operands: Any) -> None:
        (in_chunks, smoothness, _), lanes = _samples(low, high), lane_addresses(transfer.addressing, *operands)
        smooth: Bool = lanes.addresses() >> 32 < state.ADDRESS_SLOTS
        if transfer.addressing is Addressing.LDS and transfer.writes:
            smooth = lanes.addresses() + transfer.size <= context.wave.fixed("lds_size").to(U64)
        elif transfer.addressing is Addressing.LDS:
            smooth = lanes.low + state.LDS_MARGIN // 2 < state.LDS_MARGIN + state.LDS_MARGIN // 4
        elif lanes.in_range is not None and lanes.dword_stride is not None:
            smooth &= (lanes.in_range >= transfer.size) & (lanes.dword_stride == 4)
        _count(smoothness, (smooth | ~context.active).all())
        with context.fn.when((context.active & smooth).all()):
            _vote(in_chunks, _distances(lanes.low, context.width))

    inputs = (NUMBER, NUMBER, *ADDRESS_PORTS[transfer.addressing])
    return OpType(Style.LANE, (), inputs, body, writes=frozenset({Storage.PROFILE}))


class Sampler:
    """`records` is the block with its probes. `places` has each op's index in it, and `marks` that of each piece."""

    def __init__(self, ops: Sequence[Op], pieces: Sequence[Piece], width: int) -> None:
        self._width = width
        self._inputs = {piece: list(reg.members(address_work(ops, piece)[1] >> reg.V0)) for piece in pieces}
        self._accesses = {
            piece: [index for index in range(piece.start, piece.tail) if ops[index].type.access] for piece in pieces
        }
        keys: list[object] = [*pieces]
        keys += [(piece, slot) for piece in pieces for slot in self._inputs[piece]]
        keys += [index for piece in pieces for index in self._accesses[piece]]
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._samples = np.zeros((len(keys), _SAMPLES_A_PROBE), _SAMPLE)
        self.places: list[int] = []
        self.marks: dict[int, int] = {}
        probed = self._with_probes(ops, {piece.start: piece for piece in pieces})
        interpreter().require({op.type for op in probed})
        self.records = records_of(probed)
        self._words = self.records.view(np.uint64).reshape(len(probed), -1)
        for offset in GENERATIONS:
            self._words[list(self.marks.values()), offset // 8] = interpreter().handler(mark)

    def _with_probes(self, ops: Sequence[Op], starts: dict[int, Piece]) -> list[Op]:
        probed: list[Op] = []
        for index, op in enumerate(ops):
            if piece := starts.get(index):
                self.marks[index] = len(probed)
                probed.append(Op(mark, self._place(piece), op.address))
                for slot in self._inputs[piece]:
                    probed.append(Op(probe_register, (slot, *self._place((piece, slot))), op.address))
            if index in self._numbers and op.type.access:
                args = (*self._place(index), *(arg for _, arg in address_inputs(op)))
                probed.append(Op(probe_access(op.type.access), args, op.address))
            self.places.append(len(probed))
            probed.append(op)
        return probed

    def _place(self, key: object) -> tuple[int, int]:
        address = self._samples[self._numbers[key]].ctypes.data
        return address, address >> 32

    def counts(self) -> list[int]:
        """How often the interpreter has run each piece, since `restart`."""
        marks = self._samples[: len(self.marks), 0]
        counts: list[int] = (marks["usual"] + marks["others"]).tolist()
        return counts

    def restart(self) -> None:
        self._samples["usual"] = self._samples["others"] = self._samples["lead"] = 0

    def install(self, piece: Piece, generation: int, code: int) -> None:
        """The code takes every way into the piece that now leads to the interpreter, up to its own generation's."""
        words = self._words[self.marks[piece.start]]
        for offset in GENERATIONS[: generation + 1]:
            if words[offset // 8] == interpreter().handler(mark):
                words[offset // 8] = code

    def seen(self, piece: Piece) -> Seen:
        """What has been usual since `restart`."""
        shapes, wave_shapes, patterns, smooth = {}, {}, {}, []
        for slot in self._inputs[piece]:
            in_chunks, in_wave, repetition = self._samples[self._numbers[piece, slot]]
            if pattern := _pattern(in_chunks, state.WIDEST_WAVE, self._width):
                period = int(repetition["candidate"][0]) if _is_usual(repetition) else state.WIDEST_WAVE
                shapes[slot] = Shape(pattern, max(period // self._width, 1))
            # Chunks that lie far apart are likely to be rows, whose length the next launch may change.
            whole = _pattern(in_wave, state.WIDEST_WAVE, state.WIDEST_WAVE)
            if whole and (
                max(map(abs, whole[:: self._width])) < _NEAR or whole == side_by_side(state.WIDEST_WAVE, whole[1] or 1)
            ):
                wave_shapes[slot] = Shape(whole, 1)
        for index in self._accesses[piece]:
            in_chunks, smoothness, _ = self._samples[self._numbers[index]]
            if pattern := _pattern(in_chunks, self._width, self._width):
                patterns[index] = pattern
            smooth += [index] * _is_usual(smoothness)
        return Seen(_is_usual(self._samples[self._numbers[piece], 0]), shapes, wave_shapes, patterns, tuple(smooth))


def _is_usual(sample: Any) -> bool:
    return int(sample["usual"]) > _ODDS * int(sample["others"])


def _pattern(vote: Any, lanes: int, span: int) -> Pattern | None:
    """The winner of a vote on some lanes, if it is one pattern for every `span` of them."""
    first, *others = vote["candidate"][:lanes].view(np.int32).reshape(-1, span).tolist()
    is_one = _is_usual(vote) and all(other == first for other in others)
    return tuple(first) if is_one and first[0] == 0 and max(map(abs, first)) < _WIDEST else None
