"""What a hot block does in practice, seen by running it for a moment with probes among its ops.

The translator builds on what was seen, and guards it: a wrong guess costs time, and never changes a result. The
probes stay in place behind the translated code, so they go on to see whatever fails a guard.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gcnasm.emulator import state
from gcnasm.emulator.builder import U32, U64, Bool, Pointer, Record
from gcnasm.emulator.native.interpreter import interpreter
from gcnasm.emulator.ops import NUMBER, VECTOR, Context, Handler, Op, Pattern, Style, Transfer, wave_op
from gcnasm.emulator.program import records_of
from gcnasm.emulator.semantics.memory import ADDRESSING
from gcnasm.emulator.translator.pieces import Piece, address_work
from gcnasm.isa import registers as reg

# Where, in the record of a piece's mark, the code of each generation is found. The first is the record's handler.
GENERATIONS = (0, 24, 32, 40)
_PERIODS = (8, 16, 32)  # lanes
_WIDEST = 1 << 20  # between the lanes of a chunk
# `ones` and `zeros` have the bits that were ever set, and ever clear, in each lane's distance from its chunk's first.
_SAMPLE = state.layout(
    ones=("u4", state.LANES),
    zeros=("u4", state.LANES),
    breaks_period=("u4", len(_PERIODS)),
    rough="u4",
    full="u8",
    partial="u8",
)


class Shape(NamedTuple):
    """A register's lanes: how they lie in every chunk, and after how many chunks they repeat."""

    pattern: Pattern
    period: int


class Seen(NamedTuple):
    """Of one piece. Accesses go by the op's index, and the `smooth` ones were plain and in range in every lane."""

    all_on: bool
    shapes: dict[int, Shape]
    patterns: dict[int, Pattern]
    smooth: tuple[int, ...]


def _sample(low: U32, high: U32) -> Record:
    return Record(Pointer.at(low.to(U64) | high.to(U64) << 32), _SAMPLE)


def _note_distances(sample: Record, values: U32, width: int) -> None:
    distances = values - values.shuffle([lane - lane % width for lane in range(values.lanes)])
    for name, bits in (("ones", distances), ("zeros", ~distances)):
        sample.place(name).store(sample.place(name).load(U32, values.lanes) | bits)


@wave_op(NUMBER, NUMBER)
def mark(context: Context, low: U32, high: U32) -> None:
    sample = _sample(low, high)
    for full in context.fn.either(context.exec() == -1):
        sample["full" if full else "partial"] += 1


@wave_op(VECTOR, NUMBER, NUMBER)
def probe_register(context: Context, register: Pointer, low: U32, high: U32) -> None:
    sample, values = _sample(low, high), register.load(U32, state.LANES)
    _note_distances(sample, values, context.width)
    for index, period in enumerate(_PERIODS):
        with context.fn.when((values != values.shuffle([lane % period for lane in range(state.LANES)])).any()):
            (sample.place("breaks_period") + 4 * index).store(low.like(1))


@cache
def probe_access(transfer: Transfer) -> Handler:
    ports, make = ADDRESSING[transfer.kind]

    def body(context: Context, low: U32, high: U32, *operands: Any) -> None:
        sample, lanes = _sample(low, high), make(*operands)
        with context.fn.when(context.active.all()):
            _note_distances(sample, lanes.low, context.width)
        smooth: Bool = lanes.addresses() >> 32 < state.SLOTS
        if transfer.kind == "lds":
            smooth = lanes.addresses() + transfer.size <= context.wave.fixed("lds_size").to(U64)
            smooth |= not transfer.writes and lanes.low + state.LDS_MARGIN // 2 < state.LDS_MARGIN
        elif lanes.room is not None and lanes.step is not None:
            smooth &= (lanes.room >= transfer.size) & (lanes.step == 4)
        with context.fn.when((context.active & ~smooth).any()):
            sample["rough"] = 1

    name = f"probe_{transfer.kind}_{transfer.size}_{transfer.writes}"
    return Handler(name, Style.LANE, (), (NUMBER, NUMBER, *ports), body, writes=frozenset({"samples"}))


class Sampler:
    """`records` is the block with its probes. `places` has each op's index in it, and `marks` that of each piece."""

    def __init__(self, ops: Sequence[Op], pieces: Sequence[Piece], width: int) -> None:
        self._width = width
        self._inputs = {piece: list(reg.members(address_work(ops, piece)[1] >> reg.V0)) for piece in pieces}
        self._accesses = {
            piece: [index for index in range(piece.start, piece.tail) if ops[index].handler.transfer]
            for piece in pieces
        }
        keys: list[object] = [*pieces]
        keys += [(piece, slot) for piece in pieces for slot in self._inputs[piece]]
        keys += [index for piece in pieces for index in self._accesses[piece]]
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._samples = np.zeros(len(keys), _SAMPLE)
        self.places: list[int] = []
        self.marks: dict[int, int] = {}
        probed = self._with_probes(ops, {piece.start: piece for piece in pieces})
        interpreter().require({op.handler for op in probed})
        self.records = records_of(probed)
        self._words = self.records.view(np.uint64).reshape(len(probed), -1)
        for offset in GENERATIONS:
            self._words[list(self.marks.values()), offset // 8] = interpreter().address(mark.name)

    def _with_probes(self, ops: Sequence[Op], starts: dict[int, Piece]) -> list[Op]:
        probed: list[Op] = []
        for index, op in enumerate(ops):
            if piece := starts.get(index):
                self.marks[index] = len(probed)
                probed.append(Op(mark, self._place(piece), op.address))
                for slot in self._inputs[piece]:
                    probed.append(Op(probe_register, (slot, *self._place((piece, slot))), op.address))
            if index in self._numbers and op.handler.transfer:
                args = (*self._place(index), *(arg for _, arg in op.address_operands()))
                probed.append(Op(probe_access(op.handler.transfer), args, op.address))
            self.places.append(len(probed))
            probed.append(op)
        return probed

    def _place(self, key: object) -> tuple[int, int]:
        address = self._samples.ctypes.data + self._numbers[key] * _SAMPLE.itemsize
        return address, address >> 32

    def counts(self) -> list[int]:
        """How often the interpreter has run each piece, since `restart`."""
        marks = self._samples[: len(self.marks)]
        counts: list[int] = (marks["full"] + marks["partial"]).tolist()
        return counts

    def restart(self) -> None:
        self._samples["full"] = self._samples["partial"] = 0

    def install(self, piece: Piece, generation: int, code: int) -> None:
        """The code takes every way into the piece that now leads to the interpreter, up to its own generation's."""
        words = self._words[self.marks[piece.start]]
        for offset in GENERATIONS[: generation + 1]:
            if words[offset // 8] == interpreter().address(mark.name):
                words[offset // 8] = code

    def seen(self, piece: Piece) -> Seen:
        """EXEC is as it was since `restart`. The rest is true of all that was ever sampled."""
        counts = self._samples[self._numbers[piece]]
        shapes = {}
        for slot in self._inputs[piece]:
            if pattern := self._pattern((piece, slot)):
                breaks = self._samples[self._numbers[piece, slot]]["breaks_period"]
                period = min([lanes for lanes, broken in zip(_PERIODS, breaks, strict=True) if not broken] or [64])
                shapes[slot] = Shape(pattern, max(period // self._width, 1))
        return Seen(
            bool(counts["full"] > 8 * counts["partial"]),
            shapes,
            {index: pattern for index in self._accesses[piece] if (pattern := self._pattern(index))},
            tuple(index for index in self._accesses[piece] if not self._samples[self._numbers[index]]["rough"]),
        )

    def _pattern(self, key: object) -> Pattern | None:
        sample = self._samples[self._numbers[key]]
        ones, zeros = (np.bitwise_or.reduce(sample[name].reshape(-1, self._width)) for name in ("ones", "zeros"))
        pattern: list[int] = ones.view(np.int32).tolist()
        return tuple(pattern) if (ones == ~zeros).all() and max(map(abs, pattern)) < _WIDEST else None
