"""Writes the code for the body of one segment.

It does the scalar work and the address work in the host's registers, tests its guards, and only then changes the wave.
So when a guard fails, the segment can begin again in the next tier's code, or in the interpreter.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import and_
from typing import NamedTuple

from gcnasm.analysis.lane_liveness import Live
from gcnasm.emulator.backends.cpu.context import Context, Pattern
from gcnasm.emulator.backends.cpu.lane_loop import Step, WriteBack, emit_lane_loop
from gcnasm.emulator.backends.cpu.operands import EncodedOp
from gcnasm.emulator.backends.cpu.scalars import ScalarRegisters, UniformInputs
from gcnasm.emulator.backends.cpu.translator.accesses import AffineAccesses
from gcnasm.emulator.backends.cpu.translator.job import Job, SegmentPlan
from gcnasm.emulator.backends.cpu.translator.liveness import EXEC, effects_of, registers_of
from gcnasm.emulator.backends.cpu.translator.moves import PlainMoves, StagedRead, emit_staged_reads
from gcnasm.emulator.backends.cpu.translator.segments import address_work, lane_loops
from gcnasm.emulator.backends.cpu.translator.unrolling import round_end
from gcnasm.emulator.ir import U64, Bool, Function, Loop
from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.semantics.control import BRANCH_TESTS, condition_of

_MOST_RESULTS_WITHOUT_LOOP = 6  # so few are computed for the whole wave at once


class _LaneOp(NamedTuple):
    """A LANE op, with what is known of it before its loop."""

    op: Op
    uniform_inputs: UniformInputs
    pattern: Pattern | None = None  # what its addresses are likely to have


class _LoopPlan(NamedTuple):
    """A lane loop, once plain moves have taken the place of the accesses that allow it."""

    ops: list[_LaneOp]
    staged_reads: list[StagedRead]  # that are made just before it


def emit_segment_body(context: Context, job: Job, plan: SegmentPlan, attempt: Loop) -> None:
    """The code leaves `attempt` if a guard fails."""
    fn = context.fn
    body = {index: job.ops[index] for index in plan.segment.body}
    if any(op.type.floats for op in body.values()):
        fn.forget_memory()  # or a constant that an earlier segment stored would not be opaque here

    scalars = ScalarRegisters(context, job.constants, job.fixed_mode)
    exec_mask = scalars.exec()
    inputs = {index: scalars.follow(EncodedOp.known(fn, op)) for index, op in body.items()}

    loop_indices = lane_loops(job.ops, plan.segment)
    rounds_go_on = [_round_goes_on(op, inputs[index]) for index, op in body.items() if round_end.made(op)]
    is_exec_full = exec_mask == context.all_lanes
    _require(attempt, rounds_go_on)
    if plan.profile.all_lanes_on and loop_indices:
        _require(attempt, [is_exec_full])

    loops = _plan_loops(context, job.ops, plan, loop_indices, inputs, attempt)
    can_fault = any(lane_op.op.type.can_fault for loop in loops for lane_op in loop.ops)
    if rounds_go_on and can_fault:  # of faults in two rounds, the wrong one could be named
        _require(attempt, [fn.constant(Bool, 0)])
        return

    # All guards have passed.
    live = plan.live
    scalars.write_back(is_live=lambda slot: bool((plan.live.on >> slot) & 1))
    if any(effects_of(op).writes & EXEC for op in body.values()):
        live = live.before_exec_write()  # the lane loops run under the old EXEC
    for loop, steps in zip(loops, _live_steps(fn, loops, live), strict=True):
        emit_staged_reads(context, loop.staged_reads)
        _emit_loop(context, steps, None if plan.profile.all_lanes_on else exec_mask)


def _round_goes_on(op: Op, inputs: UniformInputs) -> Bool:
    (tested,) = inputs
    return BRANCH_TESTS[condition_of(op)].holds(tested)


def _require(attempt: Loop, guards: Iterable[Bool]) -> None:
    """Leaves unless all hold. Each scalar guard is a branch of its own, and vectors of one length share a branch."""
    scalars = []
    vectors: dict[int, list[Bool]] = {}
    for guard in guards:
        if guard.lanes:
            vectors.setdefault(guard.lanes, []).append(guard)
        else:
            scalars.append(guard)
    joined = [reduce(and_, of_one_length).all() for of_one_length in vectors.values()]
    for holds in scalars + joined:
        attempt.exit_unless(holds)


def _plan_loops(
    context: Context,
    ops: Sequence[Op],
    plan: SegmentPlan,
    loop_indices: Sequence[Sequence[int]],
    inputs: Mapping[int, UniformInputs],
    attempt: Loop,
) -> list[_LoopPlan]:
    """Does the address work, and tests the guards of each access that is replaced by plain moves."""
    accesses = AffineAccesses(context, plan.profile, partial(_require, attempt))
    moves = PlainMoves(context)
    leading_to_addresses = address_work(ops, plan.segment).indices
    loops = []
    for indices in loop_indices:
        lane_ops = []
        for index in indices:
            op = ops[index]
            location = accesses.locate(index, op, inputs[index])
            if location:
                lane_ops += [_LaneOp(move, [None] * len(move.type.inputs)) for move in moves.replace(op, location)]
            else:
                lane_ops.append(_LaneOp(op, inputs[index], plan.profile.access_patterns.get(index)))
            accesses.follow(op, inputs[index], leads_to_address=index in leading_to_addresses)
        loops.append(_LoopPlan(lane_ops, moves.take_staged_reads()))
    return loops


def _live_steps(fn: Function, loops: Sequence[_LoopPlan], live: Live) -> list[list[Step]]:
    """For each loop, the ops that are not dead, with the results that they must leave in the wave."""
    steps_of_loops = []
    wanted = live.on  # by anything later
    for loop in reversed(loops):
        steps = []
        wanted_after_loop = wanted
        for op, uniform_inputs, pattern in reversed(loop.ops):
            writes = effects_of(op).writes
            has_side_effects = op.type.writes or op.type.can_fault
            if not (writes & wanted or has_side_effects):
                continue
            write_backs = [_write_back(registers_of(port, arg), wanted_after_loop, live) for port, arg in op.outputs()]
            steps.append(Step(EncodedOp.known(fn, op), uniform_inputs, write_backs, pattern))
            wanted_after_loop &= ~writes
            wanted &= ~writes
            for (port, arg), uniform in zip(op.inputs(), uniform_inputs, strict=True):
                if uniform is None:
                    wanted |= registers_of(port, arg)
        steps_of_loops.append(steps[::-1])
    return steps_of_loops[::-1]


def _write_back(registers: int, wanted_after_loop: int, live: Live) -> WriteBack:
    if not registers & wanted_after_loop:
        return WriteBack.NONE
    return WriteBack.ACTIVE_LANES if registers & live.off else WriteBack.ALL_LANES


def _emit_loop(context: Context, steps: Sequence[Step], exec_mask: U64 | None) -> None:
    results = sum(max(len(step.op.outputs), 1) for step in steps)  # a store counts as one
    if results <= _MOST_RESULTS_WITHOUT_LOOP and not any(step.op.type.access for step in steps):
        context = replace(context, width=context.lanes)
    with context.fn.scope():
        emit_lane_loop(context, steps, exec_mask)
