"""A function for some pieces of a block. It is entered as the handler of the first piece's mark.

Each piece does its scalar work and its address work in the host's registers, tests its guards, and only then changes
the wave. So when a guard fails, the piece can begin again in the next generation's code, or in the interpreter.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from gcnasm.emulator import state
from gcnasm.emulator.builder import U32, Bool, Function, Pointer, Value
from gcnasm.emulator.native import compiler
from gcnasm.emulator.native.runs import Kept, Run, Scalars, Step, new_context
from gcnasm.emulator.ops import Context, Op
from gcnasm.emulator.translator.accesses import Accesses, stage
from gcnasm.emulator.translator.liveness import EXEC, Live, reads_and_writes, registers
from gcnasm.emulator.translator.pieces import Piece, address_work, runs
from gcnasm.emulator.translator.sampling import GENERATIONS, Seen

_WHOLE_WAVE = 6  # a run of so few ops is not worth a loop


class Part(NamedTuple):
    """A piece, with what it may assume and what is live after its LANE and SCALAR ops."""

    piece: Piece
    seen: Seen
    live: Live


class Job(NamedTuple):
    """`places` and `marks` are a Sampler's. `constants` has the dwords of the scalar slots that never change."""

    ops: Sequence[Op]
    parts: Sequence[Part]
    places: Sequence[int]
    marks: Mapping[int, int]
    constants: Mapping[int, int]
    mode: int | None  # the floating-point bits of MODE, if they never change
    generation: int

    @property
    def indices(self) -> range:
        return range(self.parts[0].piece.start, self.parts[-1].piece.stop)

    def name(self) -> str:
        """It tells apart any two jobs whose code would differ, so the cache can go by it."""
        ops = [self.ops[index] for index in self.indices]
        slots = sorted({arg + dword for op in ops for arg in op.args for dword in (0, 1)} & self.constants.keys())
        listed = [(op.handler.name, op.args, op.address) for op in ops]
        layout = self.places[self.indices.start : self.indices.stop], self.marks[self.indices.start]
        known = [self.constants[slot] for slot in slots], self.mode
        return f"code_{compiler.digest([listed, self.parts, layout, known, self.generation])}"


class _Lane(NamedTuple):
    op: Op
    given: Sequence[Value | None] | None = None
    pattern: tuple[int, ...] | None = None


def function(job: Job, name: str, width: int) -> Function:
    context = new_context(name, width)
    context.fn.attributes = "alignstack(64)"  # or spills are unaligned, and speed varies from process to process
    entry, first = context.op, job.marks[job.indices.start]

    def record(place: int) -> Pointer:
        return entry + (place - first) * state.OP.itemsize

    for part in job.parts:
        with context.fn.scope():
            context.op = record(job.marks[part.piece.start])
            _emit_piece(context, job, part)
        for index in range(part.piece.tail, part.piece.stop):
            handler, args, address = job.ops[index]
            context.op, context.address = record(job.places[index]), context.fn.constant(U32, address)
            operands = [
                context.fn.constant(U32, arg) if port.place == "number" else context.wave.base + port.encode(arg)
                for port, arg in zip(handler.inputs, args, strict=True)
            ]
            handler.body(context, *operands)
    context.go_on(record(job.places[job.indices[-1]] + 1))
    return context.fn


def _encoded(op: Op) -> list[int]:
    return [port.encode(arg) for port, arg in zip(op.handler.ports, op.args, strict=True)]


def _emit_piece(context: Context, job: Job, part: Part) -> None:
    (piece, seen, live), ops, fn, width = part, job.ops, context.fn, context.width
    scalars = Scalars(context, lambda place: job.constants.get((place - state.SCALARS_AT) // 4), job.mode)
    lanes_on = scalars.exec()
    given = {index: scalars.take(ops[index].handler, _encoded(ops[index])) for index in range(piece.start, piece.tail)}

    accesses, leading = Accesses(context, seen), address_work(ops, piece)[0]
    loops: list[list[_Lane]] = []
    staged = []
    for run in runs(ops, piece):
        loops.append([])
        for index in run:
            moves = accesses.replace(index, ops[index], given[index])
            loops[-1] += map(_Lane, moves) if moves else [_Lane(ops[index], given[index], seen.patterns.get(index))]
            accesses.follow(ops[index], given[index], leads_to_address=index in leading)
        staged.append(list(accesses.staged.values()))
        accesses.staged.clear()

    if guards := [*accesses.guards.values(), *[lanes_on == -1] * (seen.all_on and bool(loops))]:
        with fn.when(~_all(guards), likely=False):
            fn.jump((context.op + GENERATIONS[job.generation + 1]).load(Pointer), context.wave.base, context.op)
    scalars.store(lambda place: bool(live.on >> (place - state.SCALARS_AT) // 4 & 1))
    if any(reads_and_writes(op)[1] & EXEC for op in ops[piece.start : piece.tail]):
        live = live.joined()
    for steps, reads in zip(_needed(context, loops, live), staged, strict=True):
        stage(context, reads)
        moves_data = any(step.handler.reads or step.handler.writes for step in steps)
        context.width = state.LANES if len(steps) <= _WHOLE_WAVE and not moves_data else width
        with fn.scope():
            Run(context, None if seen.all_on else lanes_on).emit(steps)
        context.width = width


def _all(guards: Sequence[Bool]) -> Bool:
    by_size: dict[int, list[Bool]] = {}
    for guard in guards:
        by_size.setdefault(guard.lanes, []).append(guard)
    joined = [reduce(and_, some) for some in by_size.values()]
    holds: Bool = reduce(and_, (one.all() if one.lanes else one for one in joined))
    return holds


def _needed(context: Context, loops: Sequence[Sequence[_Lane]], live: Live) -> list[list[Step]]:
    """For each run, the steps that are not dead, with the results that they must leave in the wave."""
    found: list[list[Step]] = []
    wanted = live.on
    for loop in reversed(loops):
        steps, to_store = [], wanted
        for op, given, pattern in reversed(loop):
            handler, writes = op.handler, reads_and_writes(op)[1]
            if not (writes & wanted or handler.writes or handler.can_fault):
                continue
            outputs = [registers(port, arg) for port, arg in zip(handler.outputs, op.args, strict=False)]
            kept = [
                Kept.NOT if not one & to_store else Kept.BLENDED if one & live.off else Kept.WHOLE for one in outputs
            ]
            given = given or [None] * len(handler.inputs)
            steps.append(Step(handler, _encoded(op), given, context.fn.constant(U32, op.address), kept, pattern))
            to_store &= ~writes
            wanted &= ~writes
            for port, arg, value in zip(handler.inputs, op.args[len(outputs) :], given, strict=True):
                wanted |= registers(port, arg) if value is None else 0
        found.append(steps[::-1])
    return found[::-1]
