"""The control-flow graph of all that can run from one entry. exploration.py finds its nodes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from gcnasm.analysis import dataflow
from gcnasm.analysis.exploration import Explorer
from gcnasm.analysis.nodes import Nodes
from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.wave_sizes import WaveSizes
from gcnasm.isa import Form, Isa

S = TypeVar("S")  # the state of a dataflow problem


@dataclass(eq=False)
class Block:
    """A basic block: nodes in a straight line, with rising numbers, which control enters only at the first."""

    nodes: list[int]
    order: int = 0  # its place in `Graph.blocks`
    successors: list["Block"] = field(default_factory=list)
    predecessors: list["Block"] = field(default_factory=list)  # in the order of `Graph.blocks`


class Graph(Nodes):
    """The nodes that an entry reaches, and their blocks. `stops` holds addresses into which control must not fall."""

    def __init__(
        self, code: CodeObject, entry: int, stops: frozenset[int] = frozenset(), isa: Isa | None = None
    ) -> None:
        super().__init__(isa or WaveSizes(code).isa_at(entry))
        Explorer(self, code, stops).explore(entry)

    @cached_property
    def by_form(self) -> dict[Form, list[int]]:
        """The nodes of each form that occurs."""
        result = defaultdict(list)
        for node, inst in enumerate(self.instructions):
            result[inst.form].append(node)
        return result

    def nodes_of(self, is_wanted: Callable[[Form], object]) -> list[int]:
        """The nodes whose forms pass a test, in order. Each form is tested once."""
        return sorted(node for form, nodes in self.by_form.items() if is_wanted(form) for node in nodes)

    def reached(self, starts: list[int], stops_at: Callable[[int], bool]) -> Iterator[int]:
        """Some nodes and all that follow them, up to and with those at which a path stops."""
        seen = set(starts)
        pending = list(starts)
        while pending:
            node = pending.pop()
            yield node
            if not stops_at(node):
                following = [successor for successor in self.successors[node] if successor not in seen]
                seen.update(following)
                pending += following

    @cached_property
    def blocks(self) -> list[Block]:
        """In reverse postorder: each comes before its successors, except along the way back of a loop."""
        if not self.addresses:
            return []
        by_first_node = {node: Block([node]) for node in self._first_nodes()}
        for block in by_first_node.values():
            following = self.successors[block.nodes[0]]
            while len(following) == 1 and following[0] not in by_first_node:
                block.nodes.append(following[0])
                following = self.successors[following[0]]
            block.successors = [by_first_node[node] for node in following]

        blocks = _postorder(by_first_node[0])[::-1]
        for order, block in enumerate(blocks):
            block.order = order
            for successor in block.successors:
                successor.predecessors.append(block)
        return blocks

    def block_of(self, node: int) -> Block:
        return self._blocks_by_node[node]

    @cached_property
    def _blocks_by_node(self) -> dict[int, Block]:
        return {node: block for block in self.blocks for node in block.nodes}

    def solve_forward(
        self, at_entry: S, transfer: Callable[[Block, S], S], join: Callable[[S, S], S]
    ) -> dict[Block, S]:
        """The state at the start of each block, in the order of `blocks`. See dataflow.py."""
        states = dataflow.solve_forward(self._block_successors, at_entry, transfer, join)
        return {block: states[block] for block in self.blocks}

    def solve_backward(self, bottom: S, transfer: Callable[[Block, Mapping[Block, S]], S]) -> dict[Block, S]:
        """The state at the start of each block. See dataflow.py."""
        return dataflow.solve_backward(self._block_successors, bottom, transfer)

    @cached_property
    def _block_successors(self) -> dict[Block, list[Block]]:
        return {block: block.successors for block in self.blocks}

    def _first_nodes(self) -> Iterator[int]:
        """Those that begin a block: the entry, and each where paths meet or have just parted."""
        for node, predecessors in enumerate(self.predecessors):
            if node == 0 or len(predecessors) != 1 or len(self.successors[predecessors[0]]) != 1:
                yield node


def _postorder(entry: Block) -> list[Block]:
    """The blocks in the order in which a depth-first search leaves them. It takes the last successor first."""
    finished = []
    entered = {entry}
    path = [(entry, reversed(entry.successors))]
    while path:
        block, untried = path[-1]
        successor = next((candidate for candidate in untried if candidate not in entered), None)
        if successor is None:
            finished.append(block)
            path.pop()
        else:
            entered.add(successor)
            path.append((successor, reversed(successor.successors)))
    return finished
