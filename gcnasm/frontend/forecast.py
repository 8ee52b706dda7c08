"""How large an expansion is on course to be, so that a runaway one is refused long before it reaches a limit.

A loop's remaining rounds are taken to be like those so far. A macro call is taken to be like an earlier call of the
same macro in the same body, with no condition between them. Only parts that have already taken a hundredth
of a limit are multiplied in this way, so that a small first round says nothing about a large loop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise, takewhile

from gcnasm import limits
from gcnasm.frontend.conditions import CONDITIONALS
from gcnasm.frontend.macros import Macro
from gcnasm.frontend.source import Line
from gcnasm.frontend.statements import Call

_TELLING = 0.01  # of a limit
_TURNS = {*CONDITIONALS, ".exitm", ".end", ".macro"}
Usage = tuple[int, int, int]  # lines, statements and bytes


@dataclass(slots=True)
class Frame:
    """An open file, macro call or loop. `start` is the usage when it began, and `rounds` is a loop's count."""

    lines: Iterator[tuple[str, Line]]
    call: Call | None
    conditions: int
    is_file: bool
    start: Usage = (0, 0, 0)
    body: Sequence[tuple[str, Line]] = ()
    loop: Macro | None = None
    rounds: int = 1


def _repeats(body: Sequence[tuple[str, Line]], call: Call) -> int:
    """How often a macro is sure to be called again, or a file to be included."""
    later = islice(dropwhile(lambda pair: pair[1] is not call.line, body), 1, None)
    straight = takewhile(lambda pair: pair[0].split(None, 1)[0].lower() not in _TURNS, later)
    words = 1 if call.is_macro else 2
    start = call.line.text.split()[:words]
    return sum(other.text.split()[:words] == start for _, other in straight)


def excess(frames: Sequence[Frame], usage: Usage) -> str | None:
    """A message, if the expansion has passed a limit or is going to."""
    most = limits.EXPANDED_LINES, limits.STATEMENTS, limits.EXPANDED_BYTES
    names = f"{most[0]:,} lines", f"{most[1]:,} statements", f"{most[2] >> 20} MB"
    for verb, amounts in (("expands", usage), ("is on course to expand", _forecast(frames, usage, most))):
        for amount, limit, name in zip(amounts, most, names, strict=True):
            if amount > limit:
                return f"the source {verb} past the limit of {name}"
    return None


def _forecast(frames: Sequence[Frame], usage: Usage, most: Usage) -> list[float]:
    repeats = [0] + [
        _repeats(outer.body, inner.call) if inner.call and not inner.loop else 0 for outer, inner in pairwise(frames)
    ]
    totals = []
    for kind, (used, limit) in enumerate(zip(usage, most, strict=True)):
        to_come = 0.0
        for frame, again in zip(reversed(frames), reversed(repeats), strict=False):
            if (so_far := used - frame.start[kind]) > _TELLING * limit:
                rounds = frame.rounds / max(frame.loop.calls, 1) if frame.loop else 1
                to_come = min((so_far + to_come) * rounds * (1 + again) - so_far, 1e30)
        totals.append(used + to_come)
    return totals
