"""Finds the instructions that can run from one entry, and the ways between them.

A node is an instruction in a calling context, so a subroutine appears once for each call, and its return goes back to
the right place. A computed jump is followed where pc_relative.py knows the addresses that its register can hold.
"""

from typing import NamedTuple

from gcnasm.analysis.pc_relative import KnownAddresses, join_known, known_after
from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.elf import Section
from gcnasm.isa import Flow, Instruction, isa_of
from gcnasm.isa.flow import is_computed_jump, successors

_CallStack = tuple[int, ...]  # the return addresses of the calls that are under way, outermost first

_DEEPEST_CALLS = 8
_MOST_NODES_IN_CALLS = 300_000  # past this, no more calls are followed
_DWORD = 4  # bytes


class Nodes:
    """What was found. Nodes are numbered from 0, which is the entry, and each list has an item for each node."""

    def __init__(self) -> None:
        self.addresses: list[int] = []
        self.instructions: list[Instruction] = []
        self.successors: list[list[int]] = []
        self.in_call: list[bool] = []
        self.unfollowed: set[int] = set()  # nodes that go to a place that is unknown, or one of several
        self.runs_off: set[int] = set()  # nodes after which the code ends
        self.undecoded: set[int] = set()  # addresses that control reaches and that hold no instruction


class _Edge(NamedTuple):
    """A way that control can take, and what is known along it."""

    source: int | None  # a node, or None for the way in
    address: int
    calls: _CallStack
    known: KnownAddresses


class Explorer:
    """Adds to `nodes` all that an entry reaches. `stops` holds the addresses into which control must not fall."""

    def __init__(self, nodes: Nodes, code: CodeObject, stops: frozenset[int]) -> None:
        self._nodes = nodes
        self._code = code
        self._stops = stops
        self._decode = isa_of(code.target).decoder.decode
        self._relocations = lambda: code.relocations
        self._section: Section | None = None  # the one that held the last instruction
        self._numbers: dict[tuple[int, _CallStack], int] = {}  # the node for an address in a calling context
        self._known: list[KnownAddresses] = []  # before each node, on all the paths so far
        self._nodes_in_calls = 0

    def explore(self, entry: int) -> None:
        """Goes depth first, and to the next instruction before a label, so that straight code is numbered in order."""
        pending = [_Edge(None, entry, (), {})]
        while pending:
            edge = pending.pop()
            node = self._numbers.get((edge.address, edge.calls))
            if node is None:
                node = self._add_node(edge)
                if node is None:
                    continue
                pending += reversed(self._edges_from(node, edge.calls))
            elif self._learns_from(edge, node):
                pending += reversed(self._edges_from(node, edge.calls))
            if edge.source is not None and node not in self._nodes.successors[edge.source]:
                self._nodes.successors[edge.source].append(node)

    def _add_node(self, edge: _Edge) -> int | None:
        """Makes the node that an edge leads to. If there is no instruction, it records why."""
        nodes = self._nodes
        source, address, calls, known = edge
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
        nodes.in_call.append(bool(calls))
        self._known.append(known)
        if calls:
            self._nodes_in_calls += 1
        return node

    def _learns_from(self, edge: _Edge, node: int) -> bool:
        """Joins what is known along one more edge into a node, and says whether that changed anything."""
        before = self._known[node]
        self._known[node] = join_known(before, edge.known)
        return self._known[node] != before

    def _edges_from(self, node: int, calls: _CallStack) -> list[_Edge]:
        inst = self._nodes.instructions[node]
        address = self._nodes.addresses[node]
        known = known_after(inst, address, self._known[node], self._relocations)
        following = address + inst.size
        flow = inst.form.operation.flow
        if flow is Flow.NEXT and following not in self._stops:  # by far the commonest case
            return [_Edge(node, following, calls, known)]
        if flow in (Flow.CALL, Flow.INDIRECT_CALL):
            return self._call_edges(node, calls, known)
        if is_computed_jump(inst):
            return self._computed_edges(node, calls, known)

        targets = successors(inst, address)
        if following in targets and following in self._stops and flow is not Flow.BRANCH:
            self._nodes.runs_off.add(node)
            targets.remove(following)
        return [_Edge(node, target, calls, known) for target in targets]

    def _call_edges(self, node: int, calls: _CallStack, known: KnownAddresses) -> list[_Edge]:
        """Into each function that it may call; or else straight on, with nothing known of the registers."""
        inst = self._nodes.instructions[node]
        address = self._nodes.addresses[node]
        return_address = address + inst.size
        label = inst.branch_target(address)
        callees = sorted(self._known[node].get(inst.operands[1].code, ())) if label is None else [label]
        is_recursive = return_address in calls
        is_within_limits = len(calls) < _DEEPEST_CALLS and self._nodes_in_calls < _MOST_NODES_IN_CALLS
        if callees and is_within_limits and not is_recursive:
            return [_Edge(node, callee, (*calls, return_address), known) for callee in callees]
        self._nodes.unfollowed.add(node)
        return [] if return_address in self._stops else [_Edge(node, return_address, calls, {})]

    def _computed_edges(self, node: int, calls: _CallStack, known: KnownAddresses) -> list[_Edge]:
        """To the addresses that its register is known to hold; or else, inside a call, back to the caller."""
        inst = self._nodes.instructions[node]
        if inst.operation.flow is Flow.INDIRECT_JUMP:
            held = self._known[node].get(inst.operands[0].code)
            if held is not None:
                targets = [target for target in sorted(held) if self._code.section_at(target, _DWORD)]
                if len(targets) != 1:  # the code there is checked, but which way leads where is not known
                    self._nodes.unfollowed.add(node)
                return [_Edge(node, target, calls, known) for target in targets]
            if calls:
                *outer_calls, return_address = calls
                return [] if return_address in self._stops else [_Edge(node, return_address, tuple(outer_calls), known)]
        self._nodes.unfollowed.add(node)
        return []
