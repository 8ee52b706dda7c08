"""Decides which blocks are worth translating, and puts their code in place.

A hot block is first sampled, and at a later pause translated. Where its guards then fail often, the pieces that the
interpreter is left with are translated again, as a next generation that stands behind the first. The second generation
assumes what was usual where the first failed, the third only what was usual of LDS addresses, and the last nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu import compiler
from gcnasm.emulator.backends.cpu.host import host
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.backends.cpu.translator.functions import Job, Part, function
from gcnasm.emulator.backends.cpu.translator.liveness import Liveness
from gcnasm.emulator.backends.cpu.translator.pieces import Piece, stretches
from gcnasm.emulator.backends.cpu.translator.sampling import GENERATIONS, Sampler, Seen

# Translating an op costs as much as interpreting it some tens of thousands of times. But the result is kept on disk,
# and a kernel that has run this long will run again, so the bar is lower for as many ops as take a few seconds.
WARM_KERNEL = 5_000_000  # ops over all launches, with an access counted as `_ACCESS_COST`
HOT_BLOCK = 1_000  # visits
VERY_HOT_BLOCK = 50_000
ALLOWANCE = 6_000  # ops
SAMPLES = 32  # visits
MISSES = 2_000  # visits to a piece that were left to the interpreter, if they are one in `_MISS_SHARE` or more
_MISS_SHARE = 64
_COLDER = 24  # a block that runs this many times less often than the typical one must be very hot
_ACCESS_COST = 8
_BATCH = 3_000  # ops at one pause, so that a time-out or Ctrl-C is soon noticed


@dataclass
class _Hot:
    """A block that is sampled or translated. `since` is its count of visits when its samples were last restarted."""

    address: int
    stretches: list[list[Piece]]
    sampler: Sampler
    generation: int = 0  # the next to be made
    since: int = 0
    assumed: dict[Piece, Seen] = field(default_factory=dict)


class Tiering:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.slice_length = 0  # how many ops the last launch ran between pauses
        self._version = program.lowered.version
        self._replaced: list[_Hot] = []  # a wave may still be in one
        self._addresses = np.zeros(0, np.intp)
        self._costs = np.zeros(0)
        self._past = np.zeros(0)
        self._is_cold = np.zeros(0, bool)
        self._hot: dict[int, _Hot] = {}  # by the block's place in those arrays
        self._ops_taken = 0
        self._liveness: Liveness | None = None
        self._shelf: compiler.Shelf | None = None

    def record(self, visits: NDArray[np.uint64]) -> None:
        """Adds a finished worker's counts to those of earlier launches."""
        with locks.CODE:
            counts = self._counts(visits)
            self._past += counts

    def consider(self, visits: NDArray[np.uint64], scale: float) -> None:
        """`scale` turns one worker's counts so far into a guess at the whole launch's."""
        if not locks.CODE.acquire(blocking=False):  # other threads go on meanwhile
            return
        try:
            if self._version != self._program.lowered.version:
                self._start_again()
            if not self._program.lowered.survey.may_skip:
                counts = self._counts(visits)
                self._translate(self._past + counts)
                self._sample(self._past + counts * scale)
        finally:
            locks.CODE.release()

    def _start_again(self) -> None:
        """The program has been lowered again, which has put the interpreter back in place of all translations."""
        self._version = self._program.lowered.version
        self._replaced += self._hot.values()
        self._hot = {}
        self._is_cold[:] = True
        self._ops_taken = 0
        self._liveness = None

    def _counts(self, visits: NDArray[np.uint64]) -> NDArray[np.uint64]:
        if len(self._addresses) < len(self._program.blocks):
            new = dict(list(self._program.blocks.items())[len(self._addresses) :])
            costs = [sum(_ACCESS_COST if op.type.access else 1 for op in block.ops) for block in new.values()]
            self._addresses = np.append(self._addresses, list(new))
            self._costs = np.append(self._costs, costs)
            self._past = np.append(self._past, np.zeros(len(new)))
            self._is_cold = np.append(self._is_cold, np.ones(len(new), bool))
        return visits[self._addresses // 4]

    def _sample(self, expected: NDArray[np.float64]) -> None:
        if not (self._is_cold & (expected >= HOT_BLOCK)).any():
            return
        work = expected * self._costs
        if work.sum() < WARM_KERNEL:
            return
        typical = (work * expected).sum() / work.sum()  # how often the op that is running at a random moment runs
        bar = min(max(HOT_BLOCK, typical / _COLDER), VERY_HOT_BLOCK)
        for index in sorted(np.flatnonzero(self._is_cold & (expected >= bar)).tolist(), key=lambda at: -expected[at]):
            if self._ops_taken >= ALLOWANCE and expected[index] < VERY_HOT_BLOCK:
                break
            address = int(self._addresses[index])
            ops = self._program.blocks[address].ops
            cut = stretches(ops)
            sampler = Sampler(ops, [piece for stretch in cut for piece in stretch], host().width)
            self._hot[index], self._is_cold[index] = _Hot(address, cut, sampler), False
            self._ops_taken += len(ops)
            self._program.table[address // 4] = sampler.records.ctypes.data

    def _translate(self, visits: NDArray[np.float64]) -> None:
        jobs: list[tuple[_Hot, Job]] = []
        size = 0
        for index, hot in self._hot.items():
            if size < _BATCH and (wanted := self._wanted(hot, int(visits[index]))):
                made = list(self._jobs(hot, wanted))
                jobs += [(hot, job) for job in made]
                size += sum(len(job.indices) for job in made)
                hot.since = int(visits[index])
        if not jobs:
            return
        self._shelf = self._shelf or compiler.Shelf(compiler.digest([self._program.identity()]))
        names = [job.name() for _, job in jobs]
        self._shelf.provide(
            {name: partial(function, job, name, host().width) for name, (_, job) in zip(names, jobs, strict=True)}
        )
        for name, (hot, job) in zip(names, jobs, strict=True):
            hot.sampler.install(job.parts[0].piece, job.generation, self._shelf.address(name))
            hot.sampler.restart()

    def _wanted(self, hot: _Hot, visits: int) -> list[list[Piece]]:
        """The pieces of each function that is now to be made for a block."""
        counts = hot.sampler.counts()
        if not hot.generation:
            return hot.stretches if min(counts, default=0) >= SAMPLES else []
        bar = max(MISSES, (visits - hot.since) // _MISS_SHARE)
        if max(counts) < bar:
            return []
        pieces = (piece for stretch in hot.stretches for piece in stretch)
        return [[piece] for piece, count in zip(pieces, counts, strict=True) if 2 * count >= bar]

    def _jobs(self, hot: _Hot, wanted: list[list[Piece]]) -> Iterator[Job]:
        program, sampler = self._program, hot.sampler
        if self._liveness is None or not self._liveness.covers(hot.address):
            self._liveness = Liveness(program)
        ops, live = program.blocks[hot.address].ops, self._liveness.before_each_op(hot.address)
        pieces = [piece for some in wanted for piece in some]
        # A generation that would assume just what the one before it did would fail just as that does.
        for generation in range(min(hot.generation, len(GENERATIONS) - 1), len(GENERATIONS)):
            assumed = {piece: _trusted(sampler.seen(piece), generation, program, hot.address) for piece in pieces}
            if not assumed.items() <= hot.assumed.items():
                break
        hot.generation, hot.assumed = generation + 1, hot.assumed | assumed
        constants, mode = program.lowered.constant_dwords(), program.lowered.survey.fixed_mode
        for some in wanted:
            parts = [Part(piece, assumed[piece], live[piece.tail]) for piece in some]
            yield Job(hot.address, ops, parts, sampler.places, sampler.marks, constants, mode, generation)


def _trusted(seen: Seen, generation: int, program: Program, address: int) -> Seen:
    if generation == len(GENERATIONS) - 1:
        return Seen(False, {}, {}, seen.patterns, ())
    if generation == len(GENERATIONS) - 2:
        ops = program.blocks[address].ops
        return seen._replace(
            wave_shapes={}, smooth=tuple(index for index in seen.smooth if not ops[index].type.can_fault)
        )
    return seen._replace(wave_shapes={}) if generation else seen
