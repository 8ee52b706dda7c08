"""Looks for a path that a wave can really take, to confirm what a dataflow analysis suspects.

Dataflow joins all paths, with those that take one condition first as true and then as false. Here the search goes
backwards from the suspect instruction, at first with no regard for conditions. conditions.py then checks the path that
it found. If that is impossible, the branches that show it are heeded from then on, and the search is made again. So
clean code costs nothing, and only the branches that matter multiply the states.

Where the search runs out of steps, a path counts as possible.
"""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from itertools import count, pairwise
from typing import NamedTuple

from gcnasm.analysis.conditions import NO_FACTS, Facts, Impossible, facts_for_falling_through
from gcnasm.analysis.graph import Block, Graph
from gcnasm.isa import registers as reg

_MOST_VARIANTS = (
    24  # of the facts with which one block is reached. Past that, as round a counted loop, they are dropped
)
_BLOCKS_BEFORE_GOAL = 64  # how far a path is followed on towards the entry
# The steps, each over a block or a scalar instruction, that a function may spend on conditions.
_STEPS = 30_000
_STEPS_FOR_EACH_NODE = 2
_TESTABLE = reg.span(0, reg.V0)  # the registers that a fact can be about


class Trail(NamedTuple):
    """What a search carries back along a path."""

    cost: int = 0  # the path of least cost is found
    slack: int = 1  # at 0 the path is of no interest. More is never worse


class Search(NamedTuple):
    """What to look for."""

    relevant: Callable[[Block], list[int]]  # the nodes of a block that are goals or can change a trail, in order
    is_goal: Callable[[int], bool]
    step: Callable[[int, Trail], Trail]  # gives the trail before a node, from that after it


class Found(NamedTuple):
    """The goal at the start of a path, and the path's cost."""

    node: int
    cost: int


class _Place(NamedTuple):
    """The start of a block, on a path to the suspect."""

    block: Block
    facts: Facts
    next: "_Place | None"

    def path(self) -> list[Block]:
        """From the suspect's block back to this one."""
        blocks = []
        place: _Place | None = self
        while place:
            blocks.append(place.block)
            place = place.next
        return blocks[::-1]


class PathFinder:
    """Searches one graph, and keeps what it learns of which branches depend on each other."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._heeded: set[int] = set()
        self._steps_left = _STEPS + _STEPS_FOR_EACH_NODE * len(graph.addresses)
        self._scalar_writes = cache(self._find_scalar_writes)

    def find(self, suspect: int, search: Search, trail: Trail) -> Found | None:
        """The cheapest possible path from a goal to the suspect."""
        while True:
            for found, place in self._goals(suspect, search, trail):
                whole = self._towards_entry(place)
                if whole is None:
                    continue
                if self._is_possible(whole.path(), NO_FACTS):
                    return found
                break
            else:
                return None

    def can_fall_through(self, node: int) -> bool:
        """Whether a wave can go on from a node to the bytes after it."""
        block = self._graph.block_of(node)
        facts = facts_for_falling_through(self._graph, node)
        try:
            for earlier in reversed(block.nodes[: block.nodes.index(node)]):
                facts = facts.before_instruction(self._graph, earlier)
        except Impossible:
            return False
        while whole := self._towards_entry(_Place(block, facts, None)):
            if self._is_possible(whole.path(), facts):
                return True
        return False

    def _goals(self, suspect: int, search: Search, trail: Trail) -> Iterator[tuple[Found, _Place]]:
        """The goals that the heeded branches let a path start from, cheapest first."""
        arrivals = _Arrivals()
        order = count()
        pending: list[tuple[int, int, int, _Place, int | None]] = []  # by cost and by slack; the last is a goal

        def go_through(place: _Place, nodes: list[int], end: int, trail: Trail) -> None:
            goal = None
            for index in range(end - 1, -1, -1):
                if search.is_goal(nodes[index]):
                    goal = nodes[index]
                    break
                trail = search.step(nodes[index], trail)
                if trail.slack <= 0:
                    return
            heapq.heappush(pending, (trail.cost, -trail.slack, next(order), place, goal))

        block = self._graph.block_of(suspect)
        nodes = search.relevant(block)
        go_through(_Place(block, NO_FACTS, None), nodes, bisect_left(nodes, suspect), trail)
        while pending:
            cost, negative_slack, _, place, goal = heapq.heappop(pending)
            if goal is not None:
                yield Found(goal, cost), place
            elif admitted := arrivals.admit(place, -negative_slack):
                for earlier in self._places_before(admitted):
                    nodes = search.relevant(earlier.block)
                    go_through(earlier, nodes, len(nodes), Trail(cost, -negative_slack))

    def _towards_entry(self, goal: _Place) -> _Place | None:
        """The path with a beginning that the heeded branches allow, if there is one."""
        arrivals = _Arrivals()
        pending = [(goal, 0)]
        while pending:
            place, length = pending.pop()
            if place.block.order == 0 or length >= _BLOCKS_BEFORE_GOAL or self._steps_left <= 0:
                return place
            self._steps_left -= 1
            if admitted := arrivals.admit(place, slack=1):
                pending += [(earlier, length + 1) for earlier in reversed(self._places_before(admitted))]
        return None

    def _places_before(self, place: _Place) -> list[_Place]:
        """The start of each block that leads to this one, unless the heeded branches rule that out."""
        places = []
        for block in place.block.predecessors:
            facts = place.facts if self._steps_left > 0 else NO_FACTS
            is_heeded = self._steps_left > 0 and block.nodes[-1] in self._heeded
            try:
                places.append(_Place(block, self._facts_before(block, place.block, facts, is_heeded), place))
            except Impossible:
                continue
        return places

    def _facts_before(self, block: Block, successor: Block, facts: Facts, heeds_branch: bool) -> Facts:
        """What must hold at the start of a block, for it to lead to a successor where these hold. Raises Impossible."""
        if not (facts.registers or heeds_branch):
            return facts
        self._steps_left -= 1
        facts = facts.before_instruction(self._graph, block.nodes[-1])
        if heeds_branch:
            facts = facts.with_branch(self._graph, block.nodes[-1], successor.nodes[0])
        for node, writes in self._scalar_writes(block):
            if writes & facts.registers:
                self._steps_left -= 1
                facts = facts.before_instruction(self._graph, node)
        return facts

    def _find_scalar_writes(self, block: Block) -> list[tuple[int, int]]:
        """The nodes before a block's last that write scalar registers, backwards, each with those registers."""
        writes = ((node, self._graph.may_write(node) & _TESTABLE) for node in reversed(block.nodes[:-1]))
        return [(node, registers) for node, registers in writes if registers]

    def _is_possible(self, path: list[Block], facts: Facts) -> bool:
        """Checks a path, given from its end, against all its branches. If it is not, more of them are heeded."""
        try:
            for later, block in pairwise(path):
                if self._steps_left <= 0:
                    break
                facts = self._facts_before(block, later, facts, heeds_branch=len(block.successors) > 1)
        except Impossible as impossible:
            is_news = not impossible.branches <= self._heeded  # it is not, if the search had to drop their facts
            self._heeded |= impossible.branches
            return not is_news
        return True


class _Arrivals:
    """How a search has reached each block so far."""

    def __init__(self) -> None:
        self._best_slack: dict[Block, dict[Hashable, int]] = defaultdict(dict)  # by block, and then by the facts

    def admit(self, place: _Place, slack: int) -> _Place | None:
        """The place to go on from, or None if an earlier arrival was as good."""
        variants = self._best_slack[place.block]
        if len(variants) >= _MOST_VARIANTS and place.facts.key not in variants:
            place = place._replace(facts=NO_FACTS)
        if max(variants.get(place.facts.key, 0), variants.get(NO_FACTS.key, 0)) >= slack:
            return None
        variants[place.facts.key] = slack
        return place
