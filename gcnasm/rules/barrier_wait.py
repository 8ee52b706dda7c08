"""A wave reaches `s_barrier` while one of its LDS writes may be unfinished.

The barrier waits for waves, not for memory, so another wave can pass it and read the old value. `--fix` puts in the
wait.

For example:

    v_lshlrev_b32 v1, 2, v0
    ds_write_b32 v1, v0
    s_barrier

Write instead:

    v_lshlrev_b32 v1, 2, v0
    ds_write_b32 v1, v0
    s_waitcnt lgkmcnt(0)
    s_barrier
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.rules.function import Function

NAME = "barrier-wait"


def check_function(function: Function) -> Iterator[Diagnostic]:
    for use in function.early_uses:
        if use.registers:
            continue  # that is a missing-wait
        wait = function.isa.format_wait(use.wait)
        message = f"s_barrier does not wait for {function[use.load].mnemonic}, so other waves may read the old value"
        note = function.note(use.load, f"the write is `{function.text(use.load)}`")
        yield function.finding(use.node, NAME, message, f"put `{wait}` before it", note, insert=(wait,))
