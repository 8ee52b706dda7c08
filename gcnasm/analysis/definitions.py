"""Which instructions may have been the last to write a register. It is worked out only where somebody asks."""

from bisect import bisect_left
from collections import defaultdict

from gcnasm.analysis.nodes import Nodes

ENTRY = -1  # in place of a node: the register still holds what it did when the function began


class Definitions:
    """The reaching definitions in a graph. Nodes may be added to that later, but answers are kept, and can go stale."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        # These are made for the first so many nodes, as far as they are needed.
        self._writes: list[int] = []
        self._run_starts: list[int] = []  # where the straight code that leads to each begins
        self._writers: dict[int, list[int]] = defaultdict(list)  # for each register
        self._searched: dict[int, int] = defaultdict(int)  # how many nodes have been searched for those
        self._at_run_start: dict[tuple[int, int], frozenset[int]] = {}  # by register and node

    def reaching(self, register: int, node: int) -> frozenset[int]:
        """The nodes whose write of a register a node can see, and ENTRY if some path has none."""
        writer = self._in_run(register, node)
        if writer is not None:
            return frozenset({writer})
        start = self._run_starts[node]
        if (register, start) not in self._at_run_start:
            self._solve(register, start)
        return self._at_run_start[register, start]

    def only(self, register: int, node: int) -> int | None:
        """The one definition that reaches a node, if there is just one."""
        found = self.reaching(register, node)
        return next(iter(found)) if len(found) == 1 else None

    def _solve(self, register: int, start: int) -> None:
        """Finds the definitions at the start of a run, and at that of every run on the way to them."""
        found: dict[int, frozenset[int]] = {}  # by run
        heirs: dict[int, list[int]] = defaultdict(list)  # of each run that does not write the register
        pending = [start]
        while pending:
            run = pending.pop()
            if run in found:
                continue
            if (register, run) in self._at_run_start:
                found[run] = self._at_run_start[register, run]
                continue
            writers = {ENTRY} if run == 0 else set()
            for last in self._nodes.predecessors[run]:
                writes_it = (self._nodes.may_write(last) >> register) & 1
                writer = last if writes_it else self._in_run(register, last)
                if writer is None:
                    heirs[self._run_starts[last]].append(run)
                    pending.append(self._run_starts[last])
                else:
                    writers.add(writer)
            found[run] = frozenset(writers)

        changed = {run for run, writers in found.items() if writers}
        while changed:
            sweep = sorted(changed)
            changed = set()
            for run in sweep:
                for heir in heirs[run]:
                    if not found[run] <= found[heir]:
                        found[heir] = found[heir] | found[run] if found[heir] else found[run]
                        changed.add(heir)
        self._at_run_start |= {(register, run): writers for run, writers in found.items()}

    def _in_run(self, register: int, node: int) -> int | None:
        """The last writer in the straight code that leads to a node."""
        if node >= len(self._run_starts):
            self._index_up_to(node)
        writers = self._writers[register]
        if (searched := self._searched[register]) < node:
            bit = 1 << register
            writers += [writer for writer, writes in enumerate(self._writes[searched:node], searched) if writes & bit]
            self._searched[register] = node
        count = bisect_left(writers, node)
        return writers[count - 1] if count and writers[count - 1] >= self._run_starts[node] else None

    def _index_up_to(self, last: int) -> None:
        """What the last node writes is left for later, since a call that is being explored can still change that."""
        nodes = self._nodes
        self._writes += map(nodes.may_write, range(len(self._writes), last))
        for node in range(len(self._run_starts), last + 1):
            goes_on = node > 0 and nodes.predecessors[node] == [node - 1]
            self._run_starts.append(self._run_starts[-1] if goes_on else node)
