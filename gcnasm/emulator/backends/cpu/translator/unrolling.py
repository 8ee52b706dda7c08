"""Several rounds of a short loop as one segment, so that its sums are loaded and stored once for them all.

Between rounds stands a guard that the loop's branch is taken. Where one fails, a single round is run as usual.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.emulator.backends.cpu.translator.job import Job, SegmentPlan
from gcnasm.emulator.backends.cpu.translator.liveness import effects_of, vector_slots
from gcnasm.emulator.backends.cpu.translator.profiler import Profile
from gcnasm.emulator.backends.cpu.translator.segments import Segment, compilation_units
from gcnasm.emulator.ir.ops import Op, OpType, Place, Port, Style, declaration
from gcnasm.emulator.semantics import control
from gcnasm.emulator.semantics.control import BRANCH_TESTS, condition_of
from gcnasm.isa import Condition

_ROUND_COUNTS = (8, 4, 2)  # the most that fits is taken
_MOST_OPS = 700  # in all the rounds
_SHORT_LOOP = 32  # ops. A longer loop gains only if it has many sums:
_OPS_PER_SUM = 4  # one for every so many ops


class Unrolled(NamedTuple):
    """A loop's rounds, one after another. The last op is the loop's branch, and is the plan's whole tail."""

    ops: list[Op]
    plan: SegmentPlan
    rounds: int


@declaration
def round_end(condition: Condition, lanes: int) -> OpType:
    """Stands between two rounds, and reads what the loop's branch tests. It computes nothing."""
    tested = Port(Place.SCALAR, BRANCH_TESTS[condition].type_in(lanes))
    return OpType(Style.SCALAR, (), (tested,), lambda context, value: None)


def unrolled(job: Job) -> Unrolled | None:
    """For a job that is a whole block, of one segment, that branches to its own start. None if it is not worth it."""
    *body, branch = job.ops
    plan = job.plans[0]
    is_loop = control.branch.made(branch) and branch.arg("target") == job.address
    if not (job.is_whole_block and is_loop and plan.profile.all_lanes_on):
        return None
    round_length = len(job.ops)
    rounds = next((rounds for rounds in _ROUND_COUNTS if rounds * round_length <= _MOST_OPS), None)
    if rounds is None or round_length > max(_SHORT_LOOP, _OPS_PER_SUM * _count_sums(body)):
        return None

    condition = condition_of(branch)
    between = Op(round_end(condition, job.lanes), (BRANCH_TESTS[condition].slot,), branch.address)
    ops = [*body, between] * (rounds - 1)
    ops += [*body, branch.with_arg("cost", rounds * round_length)]
    segment = Segment(start=0, tail_start=len(ops) - 1, stop=len(ops))
    if compilation_units(ops) != [[segment]]:
        return None
    profile = _repeated(plan.profile, round_starts=range(0, len(ops), round_length))
    return Unrolled(ops, SegmentPlan(segment, profile, plan.live), rounds)


def _count_sums(ops: Sequence[Op]) -> int:
    """How many vector registers are both read and written by one op."""
    updated = 0
    for op in ops:
        effects = effects_of(op)
        updated |= effects.reads & effects.writes
    return len(vector_slots(updated))


def _repeated(profile: Profile, round_starts: range) -> Profile:
    """A profile in which every round's accesses are as the first round's."""
    patterns = {start + index: pattern for start in round_starts for index, pattern in profile.access_patterns.items()}
    in_bounds = tuple(start + index for start in round_starts for index in profile.in_bounds)
    return profile._replace(access_patterns=patterns, in_bounds=in_bounds)
