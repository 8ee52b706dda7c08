"""The order in which the ops of a lane loop are emitted, which decides how well they fit the host's registers.

An op whose result outlasts the loop is a goal. Goals are emitted a few at a time, each few with all that they depend
on, so that a sum stays in a register of the host for as long as it grows. Goals that share cheap loads go together:
among the sums of a matrix product, that picks a square block.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

_CANDIDATES = 64  # goals that are looked at for each group, so that the time stays linear


@dataclass(eq=False, kw_only=True)
class Node:
    """An op in the graph of dependencies."""

    is_goal: bool
    is_cheap: bool  # it needs no other, and is emitted anew in each group that uses it
    needs: list["Node"] = field(default_factory=list)  # those whose results it reads


N = TypeVar("N", bound=Node)


def groups(nodes: Sequence[N], size: int) -> Iterator[list[N]]:
    """Nodes that are given in program order, in the groups in which they are to be emitted. Each has up to `size` goals."""
    position: dict[Node, int] = {node: index for index, node in enumerate(nodes)}
    goals: list[Node] = [node for node in nodes if node.is_goal and not node.is_cheap]
    emitted: set[Node] = set()
    for related in _related_goals(goals, _cheap_loads(nodes), size):
        members = _with_dependencies(related, emitted)
        emitted |= members
        ordered = _with_cheap_loads(sorted(members, key=position.__getitem__))
        yield [nodes[position[node]] for node in ordered]
    yield [node for node in nodes if node.is_goal and node.is_cheap]


def _cheap_loads(nodes: Sequence[Node]) -> dict[Node, int]:
    """The set of cheap nodes on which each node depends, directly or not, with a bit for each position."""
    loads: dict[Node, int] = {}
    for index, node in enumerate(nodes):
        loads[node] = (1 << index) if node.is_cheap else 0
        for needed in node.needs:
            loads[node] |= loads[needed]
    return loads


def _related_goals(goals: list[Node], loads: Mapping[Node, int], size: int) -> Iterator[list[Node]]:
    """Cuts the goals into groups that share many cheap loads.

    A group starts with the earliest goal that is left. Each next member adds the fewest loads and, among such, uses
    those that the group has so far used least.
    """
    while goals:
        overlaps = dict.fromkeys(
            goals[:_CANDIDATES], 0
        )  # how many loads each candidate shares with each member, summed
        group: list[Node] = []
        group_loads = 0
        while overlaps and len(group) < size:
            member = _best_candidate(overlaps, loads, group_loads) if group else goals[0]
            group.append(member)
            group_loads |= loads[member]
            del overlaps[member]
            for goal in overlaps:
                overlaps[goal] += (loads[goal] & loads[member]).bit_count()
        yield group
        goals = [*overlaps, *goals[_CANDIDATES:]]


def _best_candidate(overlaps: Mapping[Node, int], loads: Mapping[Node, int], group_loads: int) -> Node:
    return min(overlaps, key=lambda goal: ((loads[goal] & ~group_loads).bit_count(), overlaps[goal]))


def _with_dependencies(goals: Sequence[Node], emitted: set[Node]) -> set[Node]:
    """Some goals and all that they depend on, leaving out what is cheap or has been emitted."""
    found: set[Node] = set()
    pending = list(goals)
    while pending:
        node = pending.pop()
        if not node.is_cheap and node not in emitted and node not in found:
            found.add(node)
            pending += node.needs
    return found


def _with_cheap_loads(members: Sequence[Node]) -> list[Node]:
    """Puts each cheap node just before the first member that needs it."""
    ordered: list[Node] = []
    for member in members:
        ordered += [needed for needed in member.needs if needed.is_cheap]
        ordered.append(member)
    return list(dict.fromkeys(ordered))
