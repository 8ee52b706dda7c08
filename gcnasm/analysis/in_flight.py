"""Memory operations that may not have finished, and the instructions that need them to have.

Each operation in flight has an age: how many that finish after it have been issued since, on the path with the fewest.
A wait for at most N ends those of age N or more. Scalar loads finish in any order, so they never age, and before RDNA
so do flat ones that may reach LDS. Once a use is reported, the wait that it lacks is taken as made, so that one fault
is one finding.

The dataflow follows only what is being loaded, and not by which instruction, so its state does not grow with the code.
Where it suspects a use, paths.py looks for the operation, on a path that a wave can take.
"""

from collections import Counter as Tally
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.analysis.lds_loads import LdsLoads, is_barrier, reads_lds, writes_lds
from gcnasm.analysis.paths import Found, PathFinder, Search, Trail
from gcnasm.isa import Event, Instruction, Isa, Space, Unit
from gcnasm.isa import registers as reg
from gcnasm.isa.counters import Counter, Wait

# A set of what is being loaded has the registers, then one bit for all LDS writes, and then one for each load to LDS.
_REGISTERS = reg.span(0, reg.END)
_LDS_WRITE = reg.span(reg.END)
_FIRST_LDS_LOAD = reg.END + 1
_MOST_LDS_LOADS = 2048  # any more share their bits with earlier ones


class Queue:
    """The operations on one counter that finish in the order of their issue, or else those that do not."""

    def __init__(self, counter: Counter, is_ordered: bool) -> None:
        self.counter = counter
        self.is_ordered = is_ordered


class Unfinished(NamedTuple):
    """The youngest operation of one queue that an instruction needs."""

    node: int
    queue: Queue
    age: int
    registers: int  # the set that it loads and the instruction uses. It is empty if the operation writes LDS
    lds_reader: int | None  # for a load to LDS, the node that reads what it loads


class EarlierWait(NamedTuple):
    """A wait that would cover a use, if it were made before an earlier one."""

    node: int
    wait: Wait


class EarlyUse(NamedTuple):
    """An instruction that may run before memory operations that it depends on have finished."""

    node: int
    unfinished: list[Unfinished]  # the youngest first
    last_wait: int | None  # the node of the latest wait before it in its block
    follows: EarlierWait | None = None  # if the same missing wait explains an earlier use in its block

    @property
    def wait(self) -> Wait:
        """The weakest that is enough."""
        return strongest(*({operation.queue.counter: operation.age} for operation in self.unfinished))


# For each queue that is not empty, and each age, the set of what operations of that age or less are loading.
_Loading = dict[Queue, tuple[int, ...]]


def early_uses(graph: Graph, paths: PathFinder, lds_loads: LdsLoads, may_be_lds: set[int]) -> list[EarlyUse]:
    """All those in a graph. `may_be_lds` has the nodes of the flat instructions whose address may lie in LDS."""
    analysis = _Analysis(graph, paths, lds_loads, may_be_lds)
    nothing: _Loading = {}
    graph.solve_forward(nothing, analysis.through, _joined)
    return [
        use for block in graph.blocks if analysis.uses[block] for use in analysis.linked(analysis.uses[block], block)
    ]


def strongest(*waits: Wait) -> Wait:
    """One wait that does the work of several."""
    limits: dict[Counter, int] = {}
    for wait in waits:
        for counter, limit in wait.items():
            limits[counter] = min(limit, limits.get(counter, limit))
    return limits


def _queue_for(event: Event, isa: Isa) -> Queue:
    counter = isa.counter_of(event)
    return _queue(counter, event in counter.in_order)


@cache
def _queue(counter: Counter, is_ordered: bool) -> Queue:
    """There is one object for each, so that they can be compared by identity."""
    return Queue(counter, is_ordered)


class _Analysis:
    """Follows what is being loaded through the blocks of one graph."""

    def __init__(self, graph: Graph, paths: PathFinder, lds_loads: LdsLoads, may_be_lds: set[int]) -> None:
        self._graph = graph
        self._paths = paths
        self._lds_loads = lds_loads
        self._lds_counter = graph.isa.counter_of(Event.LDS)
        self._lds_load_bits = {
            node: reg.span(_FIRST_LDS_LOAD + index % _MOST_LDS_LOADS) for index, node in enumerate(lds_loads.nodes)
        }
        self._youngest = cache(self._find_youngest)
        self._lds_loads_in = cache(self._find_lds_loads_in)
        self._events_in = cache(self._find_events_in)
        self.uses: dict[Block, list[EarlyUse]] = {}

        # By node: what each memory instruction adds to each queue, and what each wait asks for.
        self._issued: dict[int, dict[Queue, int]] = {}
        self._waits: dict[int, Wait] = dict.fromkeys(graph.unfollowed, dict.fromkeys(graph.isa.counters, 0))
        self._waits_first: set[int] = set()  # those that wait, and then do work of their own
        self._lds_users: set[int] = set()  # those that can depend on a write of LDS
        for form, nodes in graph.by_form.items():
            example = graph.instructions[nodes[0]]
            if form.operation.event:
                self._issued |= {node: self._issued_by(node, node in may_be_lds) for node in nodes}
            if graph.isa.wait_of(example) is not None:
                self._waits |= {node: graph.isa.wait_of(graph.instructions[node]) or {} for node in nodes}
                if form.operation.unit is not Unit.SALU:
                    self._waits_first.update(nodes)
            if is_barrier(example):
                self._lds_users.update(nodes)
            elif lds_loads.nodes and form.operation.memory:
                self._lds_users.update(node for node in nodes if reads_lds(graph.instructions[node]))

    def _issued_by(self, node: int, may_be_lds: bool) -> dict[Queue, int]:
        isa = self._graph.isa
        inst = self._graph.instructions[node]
        event = isa.event_of(inst)
        assert event
        queue = _queue_for(event, isa)
        loaded = inst.writes | self._lds_load_bits.get(node, 0)
        access = inst.operation.memory
        is_ordered_flat = isa.features.flat_counts_in_order and access is not None and access.space is Space.FLAT
        if not (may_be_lds or is_ordered_flat or queue.counter is self._lds_counter):
            return {queue: loaded}
        in_lds = loaded | _LDS_WRITE if writes_lds(inst) else loaded
        if is_ordered_flat:
            return {queue: loaded, _queue(self._lds_counter, True): in_lds if may_be_lds else 0}
        if may_be_lds:
            return {_queue(queue.counter, False): loaded, _queue(self._lds_counter, False): in_lds}
        return {queue: in_lds}

    def through(self, block: Block, loading: _Loading) -> _Loading:
        """The state at a block's end, from that at its start. The early uses on the way are kept in `uses`."""
        instructions = self._graph.instructions
        uses = self.uses[block] = []
        anything = _everything_in(loading)
        last_wait = None
        for node in block.nodes:
            inst = instructions[node]
            if node in self._waits_first:
                loading = _after_wait(loading, self._waits[node])
                anything = _everything_in(loading)
            if (inst.reads | inst.writes) & anything or (anything > _REGISTERS and node in self._lds_users):
                loading, unfinished = self._needed(node, loading)
                if unfinished:
                    uses.append(EarlyUse(node, unfinished, last_wait))
                    loading = _after_wait(loading, uses[-1].wait)
                anything = _everything_in(loading)
            if node in self._issued:
                for queue, loaded in self._issued[node].items():
                    loading = _after_issue(loading, queue, loaded)
                    anything |= loaded
            elif node in self._waits:  # a function that is called, and cannot be seen, waits for everything
                last_wait = None if node in self._graph.unfollowed else node
                loading = _after_wait(loading, self._waits[node])
                anything = _everything_in(loading)
        return loading

    def _needed(self, node: int, loading: _Loading) -> tuple[_Loading, list[Unfinished]]:
        """The operations that must finish before a node, and the state without those that only seemed unfinished."""
        unfinished = []
        for queue, by_age in loading.items():
            wanted = self._wanted(node, queue, by_age[-1])
            found = self._youngest(node, queue, wanted) if wanted else None
            if found:
                registers = self._issued[found.node][queue] & wanted & _REGISTERS
                reader = self._lds_loads.reader(found.node, node) if found.node in self._lds_load_bits else None
                unfinished.append(Unfinished(found.node, queue, found.cost, registers, reader))
            elif wanted:
                loading = _with_queue(loading, queue, [loaded & ~wanted for loaded in by_age])
        return loading, sorted(unfinished, key=lambda operation: (not operation.registers, operation.age))

    def _wanted(self, node: int, queue: Queue, loaded: int) -> int:
        """The part of what a queue is loading that a node depends on."""
        inst = self._graph.instructions[node]
        lands_in_order = queue.counter is self._lds_counter or self._graph.isa.features.loads_write_in_order
        if queue.is_ordered and lands_in_order and queue in self._issued.get(node, ()):
            wanted = loaded & _reads_at_issue(inst)  # its own result lands after the earlier one
        else:
            wanted = loaded & (inst.reads | inst.writes)
        if node in self._lds_users:
            if is_barrier(inst):
                wanted |= loaded & _LDS_WRITE
            for load in self._lds_loads.needed_by(node, self._lds_loads_in(loaded >> _FIRST_LDS_LOAD)):
                wanted |= self._lds_load_bits[load]
        return wanted

    def _find_lds_loads_in(self, bits: int) -> tuple[int, ...]:
        return tuple(load for index in reg.members(bits) for load in self._lds_loads.nodes[index::_MOST_LDS_LOADS])

    def _find_youngest(self, use: int, queue: Queue, wanted: int) -> Found | None:
        """The youngest unfinished operation of a queue that loads any of a set, with its age as the cost."""

        def is_wanted(node: int) -> bool:
            if node not in self._issued or not self._issued[node].get(queue, 0) & wanted:
                return False
            return node not in self._lds_load_bits or self._lds_loads.reader(node, use) is not None

        search = Search(partial(self._events_in, queue), is_wanted, partial(self._trail_before, queue))
        return self._paths.find(use, search, Trail(0, queue.counter.largest))

    def _find_events_in(self, queue: Queue, block: Block) -> list[int]:
        return [node for node in block.nodes if node in self._waits or queue in self._issued.get(node, ())]

    def _trail_before(self, queue: Queue, node: int, trail: Trail) -> Trail:
        """The cost counts the queue's operations up to the use. The slack is how many more can be unfinished there."""
        if node in self._waits:
            return Trail(trail.cost, min(trail.slack, self._waits[node].get(queue.counter, trail.slack)))
        if queue.is_ordered and queue in self._issued.get(node, ()):
            return Trail(trail.cost + 1, trail.slack - 1)
        return trail

    def linked(self, uses: list[EarlyUse], block: Block) -> Iterator[EarlyUse]:
        """The uses of a block, where those that one missing wait explains follow the first of them."""
        by_node = {use.node: use for use in uses}
        first: EarlyUse | None = None
        issued_since: set[int] = set()
        younger: Tally[Queue] = Tally()  # than anything that was in flight at the first
        for node in block.nodes:
            if use := by_node.get(node):
                is_new_load = any(operation.node in issued_since for operation in use.unfinished)
                if first is None or is_new_load or use.last_wait != first.last_wait:
                    first = use
                    issued_since = set()
                    younger = Tally()
                    yield use
                else:
                    waits = ({each.queue.counter: each.age - younger[each.queue]} for each in use.unfinished)
                    yield use._replace(follows=EarlierWait(first.node, strongest(*waits)))
            if node in self._issued:
                issued_since.add(node)
                younger.update(queue for queue in self._issued[node] if queue.is_ordered)


def _reads_at_issue(inst: Instruction) -> int:
    """What a memory instruction reads at once. A load into half a register reads the other half only when it lands."""
    access = inst.operation.memory
    if access is None or access.half is None:
        return inst.reads
    return (inst.reads & ~inst.writes) | inst.mask("addr", "data0", "data1")


def _everything_in(loading: _Loading) -> int:
    loaded = 0
    for by_age in loading.values():
        loaded |= by_age[-1]
    return loaded


def _with_queue(loading: _Loading, queue: Queue, by_age: list[int]) -> _Loading:
    """A state with other sets for one queue. Ages that add nothing are left off, so that equal states look equal."""
    while len(by_age) > 1 and by_age[-1] == by_age[-2]:
        by_age.pop()
    changed = dict(loading)
    if by_age and by_age[-1]:
        changed[queue] = tuple(by_age)
    else:
        changed.pop(queue, None)
    return changed


def _after_issue(loading: _Loading, queue: Queue, loaded: int) -> _Loading:
    """A full counter makes the oldest operation finish."""
    by_age = [earlier | loaded for earlier in loading.get(queue, (0,))]
    if queue.is_ordered:
        by_age = [loaded, *by_age[: queue.counter.largest - 1]]
    return _with_queue(loading, queue, by_age)


def _after_wait(loading: _Loading, wait: Wait) -> _Loading:
    for queue, by_age in loading.items():
        limit = wait.get(queue.counter, len(by_age))
        if limit < len(by_age):
            loading = _with_queue(loading, queue, list(by_age[:limit]))
    return loading


def _joined(first: _Loading, second: _Loading) -> _Loading:
    """The state where two paths meet."""
    joined = first
    for queue, by_age in second.items():
        other = first.get(queue, (0,))
        if other != by_age:
            longer, shorter = (other, by_age) if len(other) > len(by_age) else (by_age, other)
            padded = (*shorter, *[shorter[-1]] * (len(longer) - len(shorter)))
            joined = _with_queue(joined, queue, [a | b for a, b in zip(longer, padded, strict=True)])
    return joined
