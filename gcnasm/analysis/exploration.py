"""Finds the instructions that can run from one entry, and the ways between them.

A node is an instruction in a calling context, so a subroutine appears once for each call, and its return goes back to
the right place. Generated kernels call a few short routines hundreds of times. Past its first few calls, such a routine
is summarised: the call stands for all that it reads and writes.

A computed jump is followed where constants.py knows what its register can hold. That depends on the paths to it, so all
such jumps are looked at again until none has a new destination.
"""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from gcnasm.analysis.constants import Constants
from gcnasm.analysis.definitions import Definitions
from gcnasm.analysis.jumps import Jumps, Routine
from gcnasm.analysis.nodes import Nodes
from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.elf import Section
from gcnasm.isa import Flow
from gcnasm.isa.flow import is_computed_jump, successors

_CallStack = tuple[int, ...]  # the return addresses of the calls that are under way, outermost first

_DEEPEST_CALLS = 8
_MOST_NODES_IN_CALLS = 300_000  # past this, no more calls are followed
_CALLS_BEFORE_SUMMARY = 4  # of one routine
_MOST_RETURN_PLACES = 8  # each kept by an s_getpc_b64 of its own, for one jump. paths.py can tell so many apart
_MOST_ROUNDS = 8  # of looking at the computed jumps again
_DWORD = 4  # bytes


class _Edge(NamedTuple):
    """A way that control can take."""

    source: int | None  # a node, or None for the way in
    address: int
    calls: _CallStack


class Explorer:
    """Adds to `nodes` all that an entry reaches. `stops` holds the addresses into which control must not fall."""

    def __init__(self, nodes: Nodes, code: CodeObject, stops: frozenset[int]) -> None:
        self._nodes = nodes
        self._code = code
        self._stops = stops
        self._decode = nodes.isa.decoder.decode
        self._jumps = Jumps(code, nodes.isa, stops)
        self._simple_routine = cache(self._jumps.simple_routine)
        self._constants = Constants(nodes, Definitions(nodes), code)
        self._section: Section | None = None  # the one that held the last instruction
        self._numbers: dict[tuple[int, _CallStack], int] = {}  # the node for an address in a calling context
        self._computed: dict[int, _CallStack] = {}  # the nodes of the computed jumps and calls, with their contexts
        self._calls_seen: set[tuple[int, int]] = set()  # the node of each call, with a routine that it can call
        self._calls_of: Counter[int] = Counter()  # by the routine's address
        self._nodes_in_calls = 0
        self._edge_count = 0

    def explore(self, entry: int) -> None:
        self._follow([_Edge(None, entry, ())])
        for _ in range(_MOST_ROUNDS):
            known_edges = self._edge_count
            self._constants = Constants(self._nodes, Definitions(self._nodes), self._code)
            edges = [edge for node, calls in self._computed.items() for edge in self._edges_from(node, calls)]
            self._follow(edges[::-1])
            if self._edge_count == known_edges:
                return
        self._nodes.unfollowed.update(self._computed)

    def _follow(self, pending: list[_Edge]) -> None:
        """Goes depth first, and to the next instruction before a label, so that straight code is numbered in order."""
        nodes = self._nodes
        while pending:
            source, address, calls = pending.pop()
            node = self._numbers.get((address, calls))
            is_new = node is None
            if node is None:
                node = self._add_node(source, address, calls)
                if node is None:
                    continue
            if source is not None and (is_new or node not in nodes.successors[source]):
                nodes.successors[source].append(node)
                nodes.predecessors[node].append(source)
                self._edge_count += 1
            if is_new:
                pending += reversed(self._edges_from(node, calls))

    def _add_node(self, source: int | None, address: int, calls: _CallStack) -> int | None:
        """Makes the node that an edge leads to. If there is no instruction, it records why."""
        nodes = self._nodes
        section = self._section
        if section is None or not section.holds(address, _DWORD):
            section = self._section = self._code.section_at(address, _DWORD)
        if section is None or not section.is_code or address % _DWORD:
            if source is not None:
                nodes.runs_off.add(source)
            return None
        inst = self._decode(section.data, address - section.address)
        if inst is None:
            nodes.undecoded.add(address)
            return None

        node = self._numbers[address, calls] = len(nodes.addresses)
        nodes.addresses.append(address)
        nodes.instructions.append(inst)
        nodes.successors.append([])
        nodes.predecessors.append([])
        nodes.in_call.append(bool(calls))
        if calls:
            self._nodes_in_calls += 1
        return node

    def _edges_from(self, node: int, calls: _CallStack) -> list[_Edge]:
        inst = self._nodes.instructions[node]
        address = self._nodes.addresses[node]
        following = address + inst.size
        flow = inst.form.operation.flow
        if flow is Flow.NEXT and following not in self._stops:  # by far the commonest case
            return [_Edge(node, following, calls)]
        if flow in (Flow.CALL, Flow.INDIRECT_CALL):
            return self._call_edges(node, calls)
        if is_computed_jump(inst):
            return self._jump_edges(node, calls)

        targets = successors(inst, address)
        if following in targets and following in self._stops and flow is not Flow.BRANCH:
            self._nodes.runs_off.add(node)
            targets.remove(following)
        return [_Edge(node, target, calls) for target in targets]

    def _destinations(self, node: int) -> list[int]:
        """Those of a jump or call whose last operand is the address, as far as they are known."""
        inst = self._nodes.instructions[node]
        values = self._constants.before(inst.operands[-1].code, node)
        if len(values.anchors) > _MOST_RETURN_PLACES and inst.operation.flow is Flow.INDIRECT_JUMP:
            self._nodes.unfollowed.add(node)  # the code there is checked, but which way leads where is not known
        destinations = self._jumps.destinations(values)
        if destinations.table:
            self._nodes.jump_tables.add(destinations.table)
        return destinations.addresses

    def _call_edges(self, node: int, calls: _CallStack) -> list[_Edge]:
        """Into each routine that it may call; or straight on, past one that is summarised or unknown."""
        inst = self._nodes.instructions[node]
        address = self._nodes.addresses[node]
        return_address = address + inst.size
        straight_on = [] if return_address in self._stops else [_Edge(node, return_address, calls)]
        label = inst.branch_target(address)
        if label is None:
            self._computed[node] = calls
        callees = self._destinations(node) if label is None else [label]
        new_callees = [callee for callee in callees if (node, callee) not in self._calls_seen]
        is_recursive = return_address in calls
        is_past_limits = len(calls) >= _DEEPEST_CALLS or self._nodes_in_calls >= _MOST_NODES_IN_CALLS
        if not callees or (new_callees and (is_recursive or is_past_limits)):
            self._nodes.unfollowed.add(node)
            return straight_on

        edges = []
        for callee in new_callees:
            self._calls_seen.add((node, callee))
            self._calls_of[callee] += 1
            routine = self._simple_routine(callee) if self._calls_of[callee] > _CALLS_BEFORE_SUMMARY else None
            if routine:
                self._summarise(node, routine)
                edges += straight_on
            else:
                edges.append(_Edge(node, callee, (*calls, return_address)))
        return edges

    def _summarise(self, node: int, routine: Routine) -> None:
        inst = self._nodes.instructions[node]
        reads = inst.reads | routine.reads | routine.writes  # a register that it only may write keeps its old value too
        self._nodes.instructions[node] = replace(inst, reads=reads, writes=inst.writes | routine.writes)
        self._nodes.summarised.add(node)

    def _jump_edges(self, node: int, calls: _CallStack) -> list[_Edge]:
        """To the addresses that its register can hold; or else, inside a call, back to the caller."""
        if self._nodes.instructions[node].operation.flow is Flow.INDIRECT_JUMP:
            self._computed[node] = calls
            if self._constants.is_ruled_out(node):  # a long branch may have an arm for each sign of its distance
                return []
            if targets := self._destinations(node):
                return [_Edge(node, target, calls) for target in targets]
            if calls:
                *outer_calls, return_address = calls
                return [] if return_address in self._stops else [_Edge(node, return_address, tuple(outer_calls))]
        self._nodes.unfollowed.add(node)
        return []
