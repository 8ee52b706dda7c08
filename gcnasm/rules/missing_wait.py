"""A register is read or overwritten, or LDS is read, while a load into it may still be in flight.

Loads do not stall the wave, so without an `s_waitcnt` the instruction sees the old value, or the load lands on top of
the new one. Vector memory finishes in order, and so does LDS, so `vmcnt(N)` or `lgkmcnt(N)` covers all but the last N.
Scalar loads finish in any order and need `lgkmcnt(0)`. A flat access whose address is made from the LDS aperture needs
both counters at 0. `--fix` puts in the weakest wait that suffices.

On RDNA a store does not count with the loads, so it does not make an earlier load older, and flat accesses finish in
order. gfx12 has a wait for each counter: `s_wait_loadcnt`, `s_wait_dscnt` for LDS and `s_wait_kmcnt` for scalar loads.
There, two loads into one VGPR can land in either order.

A load to LDS counts on `vmcnt`. Lint reports a read of its bytes where both addresses are made of constants and
work-item ids, or where nothing else can have filled LDS yet. The emulator's checks see every address. On RDNA they
also find a store that is still in flight when a flag or an atomic hands its data to another workgroup.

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

from gcnasm.diagnostics import Diagnostic, join
from gcnasm.isa import Event
from gcnasm.isa.counters import Wait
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
    for node, address in enumerate(function.graph.addresses):
        if address in entries and (lacking := _lacking_at_entry(function, node)):
            has_none = function.isa.wait_of(function[node]) is None
            without = "a wait" if has_none else f"waiting for {join(counter.name for counter in lacking)}"
            message = f"this function begins without {without}, and a compiled caller may leave its arguments in flight"
            hint = f"put `{function.isa.format_wait(lacking)}` before it"
            yield function.finding(node, NAME, message, hint, insert=function.isa.write_wait(lacking))


def _lacking_at_entry(function: Function, node: int) -> Wait:
    """The counters that the waits at a function's start leave out. A counter of stores alone need not be among them."""
    isa = function.isa
    lacking = {counter: 0 for counter in isa.counters if counter.in_order != {Event.VMEM_STORE}}
    while (wait := isa.wait_of(function[node])) is not None and function.graph.successors[node]:
        lacking = {counter: 0 for counter in lacking if wait.get(counter) != 0}
        node = function.graph.successors[node][0]
    return lacking
