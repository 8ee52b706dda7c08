"""A register is read or overwritten, or LDS is read, while a load into it may still be in flight.

Loads do not stall the wave, so without an `s_waitcnt` the instruction sees the old value, or the load lands on top of
the new one. Vector memory finishes in order, and so does LDS, so `vmcnt(N)` or `lgkmcnt(N)` covers all but the last N.
Scalar loads finish in any order and need `lgkmcnt(0)`. A flat access whose address is made from the LDS aperture needs
both counters at 0. `--fix` puts in the weakest wait that suffices.

A load to LDS counts on `vmcnt`. Lint reports a read of its bytes where both addresses are made of constants and
work-item ids, or where nothing else can have filled LDS yet. The emulator's checks see every address.

A path does not count if it takes one scalar condition both ways. In compiled code, a function must begin by waiting
for everything, since its callers leave their loads in flight.

For example:

    s_load_dword s4, s[0:1], 0
    v_mov_b32 v1, s4

Write instead:

    s_load_dword s4, s[0:1], 0
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s4
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.rules import early_uses
from gcnasm.rules.function import Function

NAME = "missing-wait"


def check_function(function: Function) -> Iterator[Diagnostic]:
    yield from _entries_without_wait(function)
    yield from early_uses.findings(function, NAME, at_barriers=False)


def _entries_without_wait(function: Function) -> Iterator[Diagnostic]:
    entries = function.context.compiled_functions
    if not entries:
        return
    isa = function.isa
    for node, address in enumerate(function.graph.addresses):
        if address in entries and isa.wait_of(function[node]) is None:
            wait = isa.format_wait(dict.fromkeys(isa.counters, 0))
            message = "this function begins without a wait, and a compiled caller may leave its arguments in flight"
            yield function.finding(node, NAME, message, f"put `{wait}` before it", insert=(wait,))
