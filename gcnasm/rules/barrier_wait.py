"""A wave reaches `s_barrier` while one of its LDS writes may be unfinished.

The barrier waits for waves, not for memory, so another wave can pass it and read the old value. `--fix` puts in the
wait.
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.isa.immediates import format_counts
from gcnasm.rules.context import Function

NAME = "barrier-wait"


def check_function(routine: Function) -> Iterator[Diagnostic]:
    for use in routine.in_flight.uses:
        if not use.registers:
            wait = f"s_waitcnt {format_counts(use.counts, routine.target)}"
            message = f"s_barrier does not wait for {routine[use.load].mnemonic}, so other waves may read the old value"
            write = routine.note(use.load, f"the write is `{routine.text(use.load)}`")
            yield routine.finding(use.node, NAME, message, f"put `{wait}` before it", write, insert=(wait,))
