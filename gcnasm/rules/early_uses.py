"""Makes findings of the instructions that run before a memory operation has finished, for two rules."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gcnasm.analysis.in_flight import EarlyUse, Unfinished, strongest
from gcnasm.analysis.lds_loads import is_barrier
from gcnasm.diagnostics import Diagnostic, Note, plural
from gcnasm.isa import Event
from gcnasm.isa.counters import Wait
from gcnasm.rules.function import Function


def findings(function: Function, rule: str, *, at_barriers: bool) -> Iterator[Diagnostic]:
    """One for each missing wait, either at a barrier or elsewhere. The later uses that it would cover are its notes."""
    uses = {use.node: use for use in function.early_uses if is_barrier(function[use.node]) == at_barriers}
    followers: dict[int, list[EarlyUse]] = defaultdict(list)
    waits: dict[int, list[Wait]] = defaultdict(list)  # that they need, if made at the first
    first_uses = []
    for use in uses.values():
        if use.follows and use.follows.node in uses:
            followers[use.follows.node].append(use)
            waits[use.follows.node].append(use.follows.wait)
        else:
            first_uses.append(use)

    for use in first_uses:
        finding = _finding(function, rule, use)
        if later := followers[use.node]:
            wait = function.isa.format_wait(strongest(use.wait, *waits[use.node]))
            hint = f"put `{wait}` before it, which covers {plural(len(later), 'later instruction')} too"
            notes = (function.note(each.node, _message(function, each.node, each.unfinished[0])) for each in later)
            further = tuple(_finding(function, rule, each) for each in later)
            fix = finding.fix and replace(finding.fix, further=further)
            finding = replace(finding, help=hint, related=(*finding.related, *notes), fix=fix)
        yield finding


def _finding(function: Function, rule: str, use: EarlyUse) -> Diagnostic:
    operation = use.unfinished[0]
    noun = "load" if operation.registers or operation.lds_reader is not None else "write"
    cause = f"the {noun} is `{function.text(operation.node)}`{_why_unordered(function, operation)}"
    notes: list[Note] = [function.note(operation.node, cause)]
    if operation.lds_reader is not None and operation.lds_reader != use.node:
        notes.append(function.note(operation.lds_reader, f"the read is `{function.text(operation.lds_reader)}`"))
    if use.last_wait is not None and not use.last_wait < operation.node < use.node:  # one before it is no attempt
        notes.append(function.note(use.last_wait, f"`{function.text(use.last_wait)}` is not enough"))
    wait = function.isa.format_wait(use.wait)
    message = _message(function, use.node, operation)
    return function.finding(use.node, rule, message, f"put `{wait}` before it", *notes, insert=(wait,))


def _message(function: Function, node: int, operation: Unfinished) -> str:
    inst = function[node]
    earlier = function[operation.node].mnemonic
    if is_barrier(inst):
        return f"{inst.mnemonic} does not wait for {earlier}, so other waves may read the old value"
    if not operation.registers:
        return f"{inst.mnemonic} reads LDS while {earlier} may still be loading it"
    action = "reads" if inst.reads & operation.registers else "overwrites"
    registers = function.describe(operation.registers, node)
    return f"{inst.mnemonic} {action} {registers} while {earlier} may still be loading it"


def _why_unordered(function: Function, operation: Unfinished) -> str:
    """The end of a sentence that says why only a wait for 0 covers a load, if that is so."""
    if operation.queue.is_ordered or not operation.registers:
        return ""
    if function[operation.node].operation.event is Event.SMEM:
        return "; scalar loads finish in any order"
    vector_counter = function.isa.counter_of(Event.VMEM_LOAD)
    lds_counter = function.isa.counter_of(Event.LDS)
    return f"; its address may be in LDS, so it counts on both {vector_counter.name} and {lds_counter.name}"
