"""The order in which a run's steps are made.

Steps whose results outlast the run are its goals. They are made a few at a time, each few with all that they depend
on, so that a sum stays in a register of the host for as long as it grows. Goals that share cheap loads go together:
among the sums of a matrix product, that picks a square block.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

_CANDIDATES = 64  # goals looked at for each place in a group, so that the time stays linear


@dataclass(eq=False)
class Node:
    """A cheap node needs no other, and is made anew for each group that uses it."""

    is_goal: bool
    is_cheap: bool
    needs: list["Node"] = field(default_factory=list)


N = TypeVar("N", bound=Node)


def groups(nodes: Sequence[N], size: int) -> Iterator[list[N]]:
    position: dict[Node, int] = {node: index for index, node in enumerate(nodes)}
    loads: dict[Node, int] = {}  # the cheap nodes that each depends on, a bit for each
    for index, node in enumerate(nodes):
        loads[node] = node.is_cheap << index
        for needed in node.needs:
            loads[node] |= loads[needed]
    made: set[Node] = set()
    for goals in _alike([node for node in nodes if node.is_goal and not node.is_cheap], loads, size):
        wanted, pending = [], list(goals)
        while pending:
            if (one := pending.pop()) not in made and not one.is_cheap:
                made.add(one)
                wanted.append(position[one])
                pending += one.needs
        order: dict[int, None] = {}
        for index in sorted(wanted):
            order |= {position[needed]: None for needed in nodes[index].needs if needed.is_cheap} | {index: None}
        yield [nodes[index] for index in order]
    yield [node for node in nodes if node.is_goal and node.is_cheap]


def _alike(goals: list[Node], loads: dict[Node, int], size: int) -> Iterator[list[Node]]:
    """Each next member adds the fewest loads and, among such, uses those that the group has so far used least."""
    while goals:
        overlaps, used = dict.fromkeys(goals[:_CANDIDATES], 0), 0
        group: list[Node] = []
        while overlaps and len(group) < size:
            ranks = {goal: ((loads[goal] & ~used).bit_count(), overlap) for goal, overlap in overlaps.items()}
            group.append(best := min(ranks, key=ranks.__getitem__) if group else goals[0])
            del overlaps[best]
            used |= loads[best]
            for goal in overlaps:
                overlaps[goal] += (loads[goal] & loads[best]).bit_count()
        goals = [*overlaps, *goals[_CANDIDATES:]]
        yield group
