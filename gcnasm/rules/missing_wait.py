"""A register is read or overwritten while a load into it may still be in flight.

Loads do not stall the wave, so without an `s_waitcnt` the instruction sees the old value, or the load lands on top of
the new one. Vector memory finishes in order, and so does LDS, so `vmcnt(N)` or `lgkmcnt(N)` covers all but the last N.
Scalar loads finish in any order and need `lgkmcnt(0)`. A flat access whose address is made from the LDS aperture needs
both counters at 0. `--fix` puts in the weakest wait that suffices.

In compiled code, a function must begin by waiting for everything, since its callers leave their loads in flight.

For example:

    s_load_dword s4, s[0:1], 0
    v_mov_b32 v1, s4

Write instead:

    s_load_dword s4, s[0:1], 0
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s4
"""

from collections.abc import Iterator

from gcnasm.analysis.in_flight import EarlyUse
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Event
from gcnasm.isa.registers import describe_registers
from gcnasm.rules.function import Function

NAME = "missing-wait"


def check_function(function: Function) -> Iterator[Diagnostic]:
    yield from _entries_without_wait(function)
    for use in function.early_uses:
        if use.registers:  # or else it is a barrier-wait
            yield _finding(function, use)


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


def _finding(function: Function, use: EarlyUse) -> Diagnostic:
    inst = function[use.node]
    action = "reads" if inst.reads & use.registers else "overwrites"
    registers = describe_registers(use.registers)
    message = f"{inst.mnemonic} {action} {registers} while {function[use.load].mnemonic} may still be loading it"

    notes = [function.note(use.load, f"the load is `{function.text(use.load)}`{_why_unordered(function, use)}")]
    if use.last_wait is not None and not use.last_wait < use.load < use.node:  # a wait before the load is no attempt
        notes.append(function.note(use.last_wait, f"`{function.text(use.last_wait)}` is not enough"))
    wait = function.isa.format_wait(use.wait)
    return function.finding(use.node, NAME, message, f"put `{wait}` before it", *notes, insert=(wait,))


def _why_unordered(function: Function, use: EarlyUse) -> str:
    """The end of a sentence that says why only a wait for 0 covers the load, if that is so."""
    if use.queue.is_ordered:
        return ""
    if function[use.load].operation.event is Event.SMEM:
        return "; scalar loads finish in any order"
    vector_counter = function.isa.counter_of(Event.VMEM_LOAD)
    lds_counter = function.isa.counter_of(Event.LDS)
    return f"; its address may be in LDS, so it counts on both {vector_counter.name} and {lds_counter.name}"
