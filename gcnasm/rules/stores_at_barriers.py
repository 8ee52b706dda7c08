"""Finds the barriers that are meant to pass global stores on to other waves, and do not wait for them.

From gfx10 on, stores have a counter of their own, so the wait that covered them on gfx9 no longer does. Whether another
wave reads the bytes cannot be seen, so this goes by what the code around the barrier shows of its purpose. The sequences
are those of "Memory Model GFX10-GFX11" and "Memory Model GFX12" in LLVM's AMDGPU user guide.
"""

from collections import deque
from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic, Severity
from gcnasm.isa import Event, Space, Trait, Unit
from gcnasm.rules.function import Function


def findings(function: Function, rule: str) -> Iterator[Diagnostic]:
    isa = function.isa
    stores = isa.counter_of(Event.VMEM_STORE)
    loads = isa.counter_of(Event.VMEM_LOAD)
    if stores is loads:
        return
    for barrier in function.graph.nodes_of(lambda form: form.operation.has(Trait.ARRIVES)):
        severity: Severity
        if _is_followed_by_invalidation(function, barrier):
            severity = "warning"
        elif _follows_wait_for_loads(function, barrier):
            severity = "note"
        else:
            continue
        store = _unfinished_store(function, barrier)
        if store is None:
            continue
        mnemonic = function[store].mnemonic
        message = f"{function[barrier].mnemonic} does not wait for {mnemonic}, so other waves may read the old value"
        hint = f"put `{isa.format_wait({stores: 0})}` before it: on {function.target.name}, {loads.name} does not count stores"
        note = function.note(store, f"the store is `{function.text(store)}`")
        yield function.finding(
            barrier, rule, message, hint, note, severity=severity, insert=isa.write_wait({stores: 0})
        )


def _waits_for(function: Function, node: int, event: Event) -> bool:
    counter = function.isa.counter_of(event)
    return (function.isa.wait_of(function[node]) or {}).get(counter, counter.largest) < counter.largest


def _is_followed_by_invalidation(function: Function, barrier: int) -> bool:
    """Whether the next that the wave does with vector memory is to drop its cached copies, as an acquire does."""

    def ends_search(node: int) -> bool:
        operation = function[node].operation
        return (
            operation.unit is Unit.VMEM or operation.has(Trait.ARRIVES) or _waits_for(function, node, Event.VMEM_STORE)
        )

    following = (
        function[node].operation for node in function.graph.reached(function.graph.successors[barrier], ends_search)
    )
    return any(operation.unit is Unit.VMEM and operation.has(Trait.INVALIDATES_CACHE) for operation in following)


def _follows_wait_for_loads(function: Function, barrier: int) -> bool:
    return any(_waits_for(function, node, Event.VMEM_LOAD) for node in function.graph.predecessors[barrier])


def _unfinished_store(function: Function, barrier: int) -> int | None:
    """The nearest store that other waves can see, with no wait for stores and no other barrier since."""
    graph = function.graph
    seen = set(graph.predecessors[barrier])
    pending = deque(graph.predecessors[barrier])
    while pending:
        node = pending.popleft()
        inst = function[node]
        access = inst.operation.memory
        if function.isa.event_of(inst) is Event.VMEM_STORE and access and access.space is not Space.SCRATCH:
            return node
        if not (
            node in graph.unfollowed
            or inst.operation.has(Trait.ARRIVES)
            or _waits_for(function, node, Event.VMEM_STORE)
        ):
            earlier = [each for each in graph.predecessors[node] if each not in seen]
            seen.update(earlier)
            pending += earlier
    return None
