"""A function for some pieces of a block. It is entered as the handler of the first piece's mark.

Each piece does its scalar work and its address work in the host's registers, tests its guards, and only then changes
the wave. So when a guard fails, the piece can begin again in the next generation's code, or in the interpreter.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import and_
from typing import NamedTuple

from gcnasm.emulator.backends.cpu import compiler, state
from gcnasm.emulator.backends.cpu.context import Context
from gcnasm.emulator.backends.cpu.runs import Kept, Run, Scalars, Step, emit_wave_op
from gcnasm.emulator.backends.cpu.translator.accesses import Accesses, stage
from gcnasm.emulator.backends.cpu.translator.liveness import EXEC, Live, reads_and_writes, registers
from gcnasm.emulator.backends.cpu.translator.pieces import Piece, address_work, runs
from gcnasm.emulator.backends.cpu.translator.sampling import GENERATIONS, Seen
from gcnasm.emulator.backends.cpu.translator.unrolling import is_round_end, unrolled
from gcnasm.emulator.ir import U32, Bool, Function, Loop, Pointer, Value
from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.semantics.control import BRANCH_TESTS, condition_of

_SPILLS = 32  # ops; a shorter function has no need of a frame
_WHOLE_WAVE = 6  # a run of so few results is not worth a loop


class Part(NamedTuple):
    """A piece, with what it may assume and what is live after its LANE and SCALAR ops."""

    piece: Piece
    seen: Seen
    live: Live


class Job(NamedTuple):
    """`places` and `marks` are a Sampler's. `constants` has the dwords of the scalar slots that never change."""

    address: int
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
        listed = [(op.type, op.args, op.address) for op in ops]
        layout = self.places[self.indices.start : self.indices.stop], self.marks[self.indices.start]
        known = [self.constants[slot] for slot in slots], self.mode
        return f"code_{compiler.digest([self.address, listed, self.parts, layout, known, self.generation])}"


class _Lane(NamedTuple):
    op: Op
    given: Sequence[Value | None] | None = None
    pattern: tuple[int, ...] | None = None


def function(job: Job, name: str, width: int) -> Function:
    context = Context.of_new_handler(name, state.WIDEST_WAVE, width)
    fn, entry, first = context.fn, context.op, job.marks[job.indices.start]
    longer = unrolled(job.ops, job.address, job.parts[0].seen) if len(job.indices) == len(job.ops) else None
    if longer or len(job.indices) > _SPILLS:
        fn.attributes = "alignstack(64)"  # or spills are unaligned, and speed varies from process to process

    def record(place: int) -> Pointer:
        return entry + (place - first) * state.OP.itemsize

    if longer:
        ops, seen = longer
        with fn.forever() as attempt:
            part = Part(Piece(0, len(ops) - 1, len(ops)), seen, job.parts[0].live)
            _emit_piece(context, job._replace(ops=ops), part, attempt)
            _emit_wave_op(context, ops[-1], record(job.places[-1]))
    for part in job.parts:
        mark = record(job.marks[part.piece.start])
        with fn.forever() as done:
            with fn.forever() as attempt:
                _emit_piece(context, job, part, attempt)
                done.exit_if(fn.constant(Bool, 1))
            if job.generation + 1 < len(GENERATIONS):
                fn.jump((mark + GENERATIONS[job.generation + 1]).load(Pointer), context.wave.base, mark)
        for index in range(part.piece.tail, part.piece.stop):
            _emit_wave_op(context, job.ops[index], record(job.places[index]))
    context.go_on(record(job.places[job.indices[-1]] + 1))
    return fn


def _emit_wave_op(context: Context, op: Op, record: Pointer) -> None:
    fn = context.fn
    args = [fn.constant(U32, arg) for arg in state.encoded_args(op)]
    emit_wave_op(replace(context, op=record, address=fn.constant(U32, op.address)), op.type, args)


def _emit_piece(context: Context, job: Job, part: Part, attempt: Loop) -> None:
    """It leaves `attempt` if a guard fails."""
    (piece, seen, live), ops, fn, width = part, job.ops, context.fn, context.width
    if any(op.type.floats for op in ops[piece.start : piece.tail]):
        fn.forget_memory()  # or a constant that an earlier piece stored would not be opaque here
    scalars = Scalars(context, lambda place: job.constants.get((place - state.SCALARS_AT) // 4), job.mode)
    lanes_on = scalars.exec()
    given = {
        index: scalars.take(ops[index].type, state.encoded_args(ops[index])) for index in range(piece.start, piece.tail)
    }
    rounds = [
        BRANCH_TESTS[condition_of(ops[index])].holds(*given[index]) for index in given if is_round_end(ops[index])
    ]
    lane_runs = runs(ops, piece)
    _require(attempt, rounds + [lanes_on == -1] * (seen.all_on and bool(lane_runs)))

    accesses, leading = Accesses(context, seen, partial(_require, attempt)), address_work(ops, piece)[0]
    loops: list[list[_Lane]] = []
    staged = []
    for run in lane_runs:
        loops.append([])
        for index in run:
            moves = accesses.replace(index, ops[index], given[index])
            loops[-1] += map(_Lane, moves) if moves else [_Lane(ops[index], given[index], seen.patterns.get(index))]
            accesses.follow(ops[index], given[index], leads_to_address=index in leading)
        staged.append(accesses.staged)
        accesses.staged = []
    if rounds and any(lane.op.type.can_fault for loop in loops for lane in loop):
        _require(attempt, [fn.constant(Bool, 0)])  # of faults in two rounds, the wrong one could be named
        return

    scalars.store(lambda place: bool(live.on >> (place - state.SCALARS_AT) // 4 & 1))
    if any(reads_and_writes(op)[1] & EXEC for op in ops[piece.start : piece.tail]):
        live = live.joined()
    for steps, reads in zip(_needed(context, loops, live), staged, strict=True):
        stage(context, reads)
        is_short = sum(max(len(step.handler.outputs), 1) for step in steps) <= _WHOLE_WAVE
        takes_whole_wave = is_short and not any(step.handler.access for step in steps)
        with fn.scope():
            Run(
                replace(context, width=context.lanes if takes_whole_wave else width), None if seen.all_on else lanes_on
            ).emit(steps)


def _require(attempt: Loop, guards: Iterable[Bool]) -> None:
    """A scalar guard is a branch of its own. Those of a vector are joined first."""
    by_size: dict[int, list[Bool]] = {}
    for guard in guards:
        by_size.setdefault(guard.lanes, []).append(guard)
    for holds in by_size.pop(0, []) + [reduce(and_, some).all() for some in by_size.values()]:
        attempt.exit_unless(holds)


def _needed(context: Context, loops: Sequence[Sequence[_Lane]], live: Live) -> list[list[Step]]:
    """For each run, the steps that are not dead, with the results that they must leave in the wave."""
    found: list[list[Step]] = []
    wanted = live.on
    for loop in reversed(loops):
        steps, to_store = [], wanted
        for op, given, pattern in reversed(loop):
            handler, writes = op.type, reads_and_writes(op)[1]
            if not (writes & wanted or handler.writes or handler.can_fault):
                continue
            outputs = [registers(port, arg) for port, arg in zip(handler.outputs, op.args, strict=False)]
            kept = [
                Kept.NOT if not one & to_store else Kept.BLENDED if one & live.off else Kept.WHOLE for one in outputs
            ]
            given = given or [None] * len(handler.inputs)
            steps.append(
                Step(handler, state.encoded_args(op), given, context.fn.constant(U32, op.address), kept, pattern)
            )
            to_store &= ~writes
            wanted &= ~writes
            for port, arg, value in zip(handler.inputs, op.args[len(outputs) :], given, strict=True):
                wanted |= registers(port, arg) if value is None else 0
        found.append(steps[::-1])
    return found[::-1]
