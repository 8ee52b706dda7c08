"""A register is read or overwritten while a load into it may still be in flight.

Loads do not stall the wave, so without an `s_waitcnt` the instruction sees the old value, or the load lands on top of
the new one. Vector memory finishes in order, and so does LDS, so `vmcnt(N)` or `lgkmcnt(N)` covers all but the last N.
Scalar loads finish in any order and need `lgkmcnt(0)`. A flat access whose address is made from the LDS aperture needs
both counters at 0. `--fix` puts in the weakest wait that suffices.

In compiled code, a function must begin by waiting for everything, since its callers leave their loads in flight.
"""

from collections.abc import Iterator

from gcnasm.analysis.in_flight import FLAT_LGKM, FLAT_VM, SMEM
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa.immediates import format_counts
from gcnasm.isa.registers import describe_registers
from gcnasm.rules.context import Function

NAME = "missing-wait"
_FLAT = "; its address may be in LDS, so it counts on both vmcnt and lgkmcnt"
_REASONS = {SMEM: "; scalar loads finish in any order", FLAT_VM: _FLAT, FLAT_LGKM: _FLAT}


def check_function(routine: Function) -> Iterator[Diagnostic]:
    for node in routine.compiled_function_entries():
        if routine[node].mnemonic != "s_waitcnt":
            wait = "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"
            message = "this function begins without a wait, and a compiled caller may leave its arguments in flight"
            yield routine.finding(node, NAME, message, f"put `{wait}` before it", insert=(wait,))
    for use in routine.in_flight.uses:
        if not use.registers:
            continue
        inst, wait = routine[use.node], f"s_waitcnt {format_counts(use.counts, routine.target)}"
        action = "reads" if inst.reads & use.registers else "overwrites"
        load = routine[use.load].mnemonic
        message = f"{inst.mnemonic} {action} {describe_registers(use.registers)} while {load} may still be loading it"
        started = routine.note(use.load, f"the load is `{routine.text(use.load)}`{_REASONS.get(use.queue, '')}")
        too_weak = None
        if use.last_wait is not None and not use.last_wait < use.load < use.node:
            too_weak = routine.note(use.last_wait, f"`{routine.text(use.last_wait)}` is not enough")
        yield routine.finding(use.node, NAME, message, f"put `{wait}` before it", started, too_weak, insert=(wait,))
