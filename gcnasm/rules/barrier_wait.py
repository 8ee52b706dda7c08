"""A wave reaches `s_barrier` while one of its LDS writes may be unfinished.

The barrier waits for waves, not for memory, so another wave can pass it and read the old value. A load to LDS is such a
write too, if another wave reads its bytes before the next barrier. On gfx12 the place is `s_barrier_signal`.
`--fix` puts in the wait.

From gfx10 on, a wait for `vmcnt` no longer covers stores to global memory. A store that may be unfinished at a barrier is
a warning if a cache is invalidated after that, since the code then means to read what other waves have stored. It is a
note if the barrier only follows a wait for loads.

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
from gcnasm.rules import early_uses, stores_at_barriers
from gcnasm.rules.function import Function

NAME = "barrier-wait"


def check_function(function: Function) -> Iterator[Diagnostic]:
    yield from early_uses.findings(function, NAME, at_barriers=True)
    yield from stores_at_barriers.findings(function, NAME)
