"""Finds the places where code goes through all the steps of a hazard that only a certain instruction clears.

The state has a set of registers for each gap between two steps: those for which, on some path, all the steps before the
gap have happened, and nothing has cleared it since. Once a breach is found its cure is taken as made.
"""

from collections import deque
from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.isa import Instruction
from gcnasm.isa.hazards import HazardSequence

_Open = tuple[int, ...]


class Breach(NamedTuple):
    """One way through a hazard's steps."""

    nodes: list[int]  # of its steps, as far back as they could be traced, in the order in which they run
    registers: int


class _Effect(NamedTuple):
    """What one instruction means to a hazard."""

    steps: tuple[int, ...]  # for each step that it can be, its registers; 0 for any other
    clears: tuple[int, ...]  # for each gap, the registers for which it closes that


def breaches(graph: Graph, hazard: HazardSequence, *, has_unseen_caller: bool) -> list[Breach]:
    needed = hazard.steps[1:] if hazard.is_begun_by_unseen_code else hazard.steps
    if not all(any(form in step.forms for form in graph.by_form) for step in needed):
        return []
    search = _Search(graph, hazard)
    at_entry = [0] * len(hazard.gaps)
    if has_unseen_caller and hazard.is_begun_by_unseen_code:
        at_entry[0] = hazard.only
    graph.solve_forward(tuple(at_entry), search.through, lambda a, b: tuple(map(int.__or__, a, b)))
    found = sorted(item for block in graph.blocks for item in search.found[block])
    return [Breach(search.steps_up_to(node, registers), registers) for node, registers in found]


class _Search:
    """Follows one hazard through one graph."""

    def __init__(self, graph: Graph, hazard: HazardSequence) -> None:
        self._graph = graph
        self._hazard = hazard
        self._effects = {inst: self._effect_of(inst) for inst in set(graph.instructions)}
        self._unseen_calls = graph.unfollowed | graph.summarised
        self.found: dict[Block, list[tuple[int, int]]] = {}  # the nodes of last steps, with their registers

    def _effect_of(self, inst: Instruction) -> _Effect | None:
        hazard = self._hazard
        steps = tuple(hazard.registers_of(step, inst) for step in hazard.steps)
        clears = tuple(gap.closed_by(inst) for gap in hazard.gaps)
        return _Effect(steps, clears) if any(steps) or any(clears) else None

    def through(self, block: Block, at_start: _Open) -> _Open:
        found = self.found[block] = []
        instructions = self._graph.instructions
        state = list(at_start)
        for node in block.nodes:
            if effect := self._effects[instructions[node]]:
                reached = [effect.steps[0], *map(int.__and__, state, effect.steps[1:])]
                if reached[-1]:
                    found.append((node, reached[-1]))
                    if state:
                        state[-1] = 0
                for gap, cleared in enumerate(effect.clears):
                    state[gap] = (state[gap] & ~cleared) | reached[gap]
            if node in self._unseen_calls and state:
                state[-1] = 0
                if self._hazard.is_begun_by_unseen_code and node in self._graph.unfollowed:
                    state[0] = self._hazard.only
        return tuple(state)

    def steps_up_to(self, last: int, registers: int) -> list[int]:
        nodes = [last]
        for step in reversed(range(len(self._hazard.gaps))):
            earlier = self._nearest(step, nodes[0], registers)
            if earlier is None:
                break
            nodes.insert(0, earlier)
        return nodes

    def _nearest(self, step: int, later: int, registers: int) -> int | None:
        """The nearest instruction before a node that is a certain step for any of some registers."""
        graph = self._graph
        seen = set(graph.predecessors[later])
        pending = deque(graph.predecessors[later])
        while pending:
            node = pending.popleft()
            effect = self._effects[graph.instructions[node]]
            if effect and effect.steps[step] & registers:
                return node
            if effect is None or registers & ~effect.clears[step]:
                earlier = [each for each in graph.predecessors[node] if each not in seen]
                seen.update(earlier)
                pending += earlier
        return None
