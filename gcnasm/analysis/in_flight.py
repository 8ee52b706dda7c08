"""Memory operations that may not have finished, and the instructions that need them to have.

Each operation in flight has an age: how many that finish after it have been issued since, on the path with the fewest.
A wait for at most N ends those of age N or more. Scalar loads, and flat ones that may reach LDS, finish in any order,
so they never age. Once a use is reported, the wait that it lacks is taken as made, so that one fault is one finding.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.isa import Event, Instruction, Isa, Space
from gcnasm.isa.counters import Counter, Wait


class Queue:
    """The operations on one counter that finish in the order of their issue, or else those that do not."""

    def __init__(self, counter: Counter, is_ordered: bool) -> None:
        self.counter = counter
        self.is_ordered = is_ordered


class EarlyUse(NamedTuple):
    """An instruction that may run before a memory operation that it depends on has finished."""

    node: int
    load: int  # the node of that operation, or of the youngest if there are several. At a barrier it is an LDS write
    queue: Queue  # that operation's
    registers: int  # the set that it loads and the instruction uses; at a barrier, 0
    wait: Wait  # the weakest that is enough
    last_wait: int | None  # the node of the latest wait before it in its block


class _Operation(NamedTuple):
    """A memory operation in flight, as one counter sees it."""

    node: int
    queue: Queue


_Ages = dict[_Operation, int]


def early_uses(graph: Graph, may_be_lds: set[int]) -> list[EarlyUse]:
    """All those in a graph. `may_be_lds` has the nodes of the flat instructions whose address may lie in LDS."""
    analysis = _Analysis(graph, may_be_lds)
    uses: list[EarlyUse] = []
    nothing: _Ages = {}
    for block, ages in graph.solve_forward(nothing, analysis.through, _youngest).items():
        analysis.through(block, ages, uses)
    return uses


def _queue_for(event: Event, isa: Isa) -> Queue:
    counter = isa.counter_of(event)
    return _queue(counter, event in counter.in_order)


@cache
def _queue(counter: Counter, is_ordered: bool) -> Queue:
    """There is one object for each, so that they can be compared by identity."""
    return Queue(counter, is_ordered)


class _Analysis:
    """Follows the ages through the blocks of one graph."""

    def __init__(self, graph: Graph, may_be_lds: set[int]) -> None:
        self._graph = graph
        self._may_be_lds = may_be_lds
        isa = graph.isa
        self._lds_counter = isa.counter_of(Event.LDS)
        self._queues = {form: _queue_for(form.operation.event, isa) for form in graph.by_form if form.operation.event}
        self._barriers = {form for form in graph.by_form if form.operation.name == "s_barrier"}
        self._waits = {form for form, nodes in graph.by_form.items() if isa.wait_of(graph.instructions[nodes[0]])}

    def through(self, block: Block, ages: _Ages, uses: list[EarlyUse] | None = None) -> _Ages:
        """The ages at a block's end, from those at its start. The early uses on the way are added to `uses`."""
        graph = self._graph
        loading = self._loading(ages)
        last_wait = None
        for node in block.nodes:
            inst = graph.instructions[node]
            form = inst.form
            if (inst.reads | inst.writes) & loading or (ages and form in self._barriers):
                use = self._early_use(node, ages, last_wait)
                if use is not None:
                    if uses is not None:
                        uses.append(use)
                    ages = _after_wait(ages, use.wait)
                    loading = self._loading(ages)
            if form in self._waits:
                last_wait = node
                ages = _after_wait(ages, graph.isa.wait_of(inst) or {})
                loading = self._loading(ages)
            elif form in self._queues:
                ages = self._after_issue(node, ages)
                loading |= inst.writes
            elif node in graph.unfollowed:  # a function that is called waits for everything
                ages = {}
                loading = 0
        return ages

    def _loading(self, ages: _Ages) -> int:
        """The set of registers that operations in flight will write."""
        registers = 0
        for operation in ages:
            registers |= self._graph.instructions[operation.node].writes
        return registers

    def _after_issue(self, node: int, ages: _Ages) -> _Ages:
        inst = self._graph.instructions[node]
        queue = self._queues[inst.form]
        if node in self._may_be_lds:
            counters = (queue.counter, self._lds_counter)
            return ages | {_Operation(node, _queue(counter, False)): 0 for counter in counters}
        if queue.is_ordered:
            ages = _aged(ages, queue)
        if inst.writes or _writes_lds(inst):  # nothing in the wave waits for any other
            return ages | {_Operation(node, queue): 0}
        return ages

    def _early_use(self, node: int, ages: _Ages, last_wait: int | None) -> EarlyUse | None:
        needed = dict(self._needed(node, ages))
        if not needed:
            return None
        wait: dict[Counter, int] = {}
        for operation in needed:
            counter = operation.queue.counter
            wait[counter] = min(ages[operation], wait.get(counter, counter.largest))
        youngest = min(needed, key=ages.__getitem__)
        return EarlyUse(node, youngest.node, youngest.queue, needed[youngest], wait, last_wait)

    def _needed(self, node: int, ages: _Ages) -> Iterator[tuple[_Operation, int]]:
        """The operations that must finish before a node runs, each with the registers that are the reason."""
        inst = self._graph.instructions[node]
        own_queue = None if node in self._may_be_lds else self._queues.get(inst.form)
        is_barrier = inst.form in self._barriers
        for operation in ages:
            earlier = self._graph.instructions[operation.node]
            if operation.queue is own_queue and operation.queue.is_ordered:
                shared = earlier.writes & _reads_at_issue(inst)  # its own result lands after the earlier one
            else:
                shared = earlier.writes & (inst.reads | inst.writes)
            if shared or (is_barrier and operation.queue.counter is self._lds_counter and _writes_lds(earlier)):
                yield operation, shared


def _reads_at_issue(inst: Instruction) -> int:
    """What a memory instruction reads at once. A load into half a register reads the other half only when it lands."""
    access = inst.operation.memory
    if access is None or access.half is None:
        return inst.reads
    return (inst.reads & ~inst.writes) | inst.mask("addr", "data0", "data1")


def _writes_lds(inst: Instruction) -> bool:
    access = inst.operation.memory
    return access is not None and access.writes and access.space in (Space.LDS, Space.FLAT) and not inst.field("gds")


def _aged(ages: _Ages, queue: Queue) -> _Ages:
    """The ages once one more operation has joined an ordered queue. A full counter makes the oldest finish."""
    full = queue.counter.largest
    aged = {}
    for operation, age in ages.items():
        if operation.queue is not queue:
            aged[operation] = age
        elif age + 1 < full:
            aged[operation] = age + 1
    return aged


def _after_wait(ages: _Ages, wait: Wait) -> _Ages:
    return {
        operation: age
        for operation, age in ages.items()
        if operation.queue.counter not in wait or age < wait[operation.queue.counter]
    }


def _youngest(first: _Ages, second: _Ages) -> _Ages:
    """The ages where two paths meet."""
    return first | {operation: min(age, first.get(operation, age)) for operation, age in second.items()}
