"""Several rounds of a short loop as one piece, so that its sums are loaded and stored once for them all.

Between rounds stands a guard that the loop's branch is taken. Where one fails, a single round is run as usual.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from gcnasm.emulator.backends.cpu.translator.liveness import reads_and_writes
from gcnasm.emulator.backends.cpu.translator.pieces import Piece, stretches
from gcnasm.emulator.backends.cpu.translator.sampling import Seen
from gcnasm.emulator.ir.ops import Op, OpType, Place, Port, Style, declaration
from gcnasm.emulator.semantics import control
from gcnasm.emulator.semantics.control import BRANCH_TESTS, condition_of
from gcnasm.isa import Condition
from gcnasm.isa import registers as reg

_MOST_OPS = 700
_MOST_ROUNDS = 8
_SHORT = 32  # a longer loop gains only if many of its ops add to a sum


@declaration
def round_end(condition: Condition) -> OpType:
    """Stands between two rounds, and reads what the loop's branch tests."""
    return OpType(Style.SCALAR, (), (Port(Place.SCALAR, BRANCH_TESTS[condition].type),), lambda *_: None)


def is_round_end(op: Op) -> bool:
    return round_end.made(op)


def unrolled(ops: Sequence[Op], address: int, seen: Seen) -> tuple[list[Op], Seen] | None:
    """For a block that is one piece and branches to its own start. The last op is the branch."""
    *body, branch = ops
    rounds = min(1 << (_MOST_OPS // len(ops)).bit_length() >> 1, _MOST_ROUNDS)
    if not control.branch.made(branch) or branch.arg("target") != address or rounds < 2 or not seen.all_on:
        return None
    carried = reduce(or_, (reads & writes for reads, writes in map(reads_and_writes, body)), 0) >> reg.V0
    if len(ops) > max(_SHORT, 4 * carried.bit_count()):
        return None
    between = Op(round_end(condition_of(branch)), (BRANCH_TESTS[condition_of(branch)].slot,), branch.address)
    longer = [*body, between] * (rounds - 1) + [*body, branch.with_arg("cost", rounds * len(ops))]
    if stretches(longer) != [[Piece(0, len(longer) - 1, len(longer))]]:
        return None
    firsts = range(0, len(longer), len(ops))
    patterns = {first + index: pattern for first in firsts for index, pattern in seen.patterns.items()}
    return longer, seen._replace(
        patterns=patterns, smooth=tuple(first + one for first in firsts for one in seen.smooth)
    )
