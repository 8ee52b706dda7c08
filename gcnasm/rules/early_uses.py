"""Makes findings of the instructions that run before a memory operation has finished, for two rules."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gcnasm.analysis.in_flight import EarlyUse, Unfinished, strongest
from gcnasm.analysis.lds_loads import is_barrier
from gcnasm.diagnostics import Diagnostic, Fix, Note, plural
from gcnasm.isa import Event
from gcnasm.isa.counters import Wait
from gcnasm.rules.foreign_wait import misread_wait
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
            hint = _hint(function, use.node, strongest(use.wait, *waits[use.node]))
            hint += f", which covers {plural(len(later), 'later instruction')} too"
            notes = (function.note(each.node, _message(function, each.node, each.unfinished[0])) for each in later)
            further = tuple(_finding(function, rule, each) for each in later)
            fix = finding.fix and replace(finding.fix, further=(*finding.fix.further, *further))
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
        misreading = misread_wait(function, use.last_wait)
        why = f": {misreading.explanation}" if misreading else ""
        notes.append(function.note(use.last_wait, f"`{function.text(use.last_wait)}` is not enough{why}"))
    message = _message(function, use.node, operation)
    hint = _hint(function, use.node, use.wait)
    if use.node not in function.clause_starts:
        return function.finding(use.node, rule, message, hint, *notes, insert=function.isa.write_wait(use.wait))

    finding = function.finding(use.node, rule, message, hint, *notes)
    start = function.clause_starts[use.node]
    if any(start < each.node < use.node for each in use.unfinished):
        return replace(finding, help=f"end the clause before it, and put `{function.isa.format_wait(use.wait)}` there")
    insert = function.isa.write_wait(_before_clause(function, use.node, use.wait))
    return replace(finding, fix=Fix(further=(function.finding(start, rule, message, insert=insert),)))


def _hint(function: Function, node: int, wait: Wait) -> str:
    if node in function.clause_starts:
        return f"put `{function.isa.format_wait(_before_clause(function, node, wait))}` before its s_clause"
    return f"put `{function.isa.format_wait(wait)}` before it"


def _before_clause(function: Function, node: int, wait: Wait) -> Wait:
    """A wait for a node in a clause, as it must be before the clause, whose own accesses are not yet counted there."""
    isa = function.isa
    events = (isa.event_of(function[earlier]) for earlier in range(function.clause_starts[node], node))
    counters = [isa.counter_of(event) for event in events if event]
    return {counter: max(limit - counters.count(counter), 0) for counter, limit in wait.items()}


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
    if function[operation.node].operation.event is Event.MESSAGE:
        return "; answers to messages come in any order"
    if function[operation.node].operation.event is Event.SMEM:
        return "; scalar loads finish in any order"
    vector_counter = function.isa.counter_of(Event.VMEM_LOAD)
    lds_counter = function.isa.counter_of(Event.LDS)
    return f"; its address may be in LDS, so it counts on both {vector_counter.name} and {lds_counter.name}"
