"""Solvers for dataflow problems, over blocks of any kind.

A graph is a mapping from each block to its successors. It is best given in reverse postorder or by address, since the
solvers visit blocks in that order, or backwards in it. A transfer function must be monotonic, and must not change the
states that it is given.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

B = TypeVar("B", bound=Hashable)  # a block
S = TypeVar("S")  # a state


class _Worklist:
    """The positions of the blocks that are still to be visited. None is in twice.

    They come out in sweeps from the lowest to the highest. To go back at once for each loop would visit the early blocks
    of a tangled graph again for every later one.
    """

    def __init__(self, positions: Iterable[int]) -> None:
        self._heap = [(0, position) for position in sorted(positions)]  # each with the number of its sweep
        self._members = {position for _, position in self._heap}
        self._sweep = 0
        self._position = -1

    def __bool__(self) -> bool:
        return bool(self._heap)

    def add(self, position: int) -> None:
        if position not in self._members:
            self._members.add(position)
            heapq.heappush(self._heap, (self._sweep if position > self._position else self._sweep + 1, position))

    def pop(self) -> int:
        self._sweep, self._position = heapq.heappop(self._heap)
        self._members.remove(self._position)
        return self._position


def solve_forward(
    graph: Mapping[B, Sequence[B]], at_entry: S, transfer: Callable[[B, S], S], join: Callable[[S, S], S]
) -> dict[B, S]:
    """The state at the start of each block that the graph's first one reaches.

    `transfer` gives the state at a block's end from that at its start, and `join` the state where two paths meet.
    The last call of `transfer` for each block is with its final state.
    """
    blocks = list(graph)
    if not blocks:
        return {}
    positions = {block: position for position, block in enumerate(blocks)}
    at_start = {blocks[0]: at_entry}
    pending = _Worklist([0])
    while pending:
        block = blocks[pending.pop()]
        at_end = transfer(block, at_start[block])
        for successor in graph[block]:
            is_new = successor not in at_start
            joined = at_end if is_new else join(at_start[successor], at_end)
            if is_new or joined != at_start[successor]:
                at_start[successor] = joined
                pending.add(positions[successor])
    return at_start


def solve_backward(graph: Mapping[B, Iterable[B]], bottom: S, transfer: Callable[[B, Mapping[B, S]], S]) -> dict[B, S]:
    """The state at the start of each block. All begin as `bottom`.

    `transfer` gives the state at a block's start. It is passed the states so far at the start of every block, and
    joins those of the block's successors itself, so that it can treat each edge in its own way. A successor that is
    not a block of the graph has no state.
    """
    blocks = list(graph)[::-1]
    predecessors: dict[B, list[int]] = {block: [] for block in blocks}
    for position, block in enumerate(blocks):
        for successor in graph[block]:
            if successor in predecessors:
                predecessors[successor].append(position)
    at_start = dict.fromkeys(blocks, bottom)
    pending = _Worklist(range(len(blocks)))
    while pending:
        block = blocks[pending.pop()]
        state = transfer(block, at_start)
        if state != at_start[block]:
            at_start[block] = state
            for position in predecessors[block]:
                pending.add(position)
    return at_start
