"""Memory operations that may not have finished, and the instructions that need them to have.

Each operation in flight has an age: how many that finish after it have been issued since, on the path with the fewest.
A wait for at most N ends those of age N or more. Scalar loads, and flat ones that may reach LDS, finish in any order,
so they never age. Once a use is reported, the wait that it lacks is taken as made, so that one fault is one finding.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.isa import Form, Instruction, Target
from gcnasm.isa.immediates import Counts, largest_counts, wait_counts

VMEM, LDS, SMEM, FLAT_VM, FLAT_LGKM = range(5)  # queues; the first two finish in order
_ON_VMCNT = (VMEM, FLAT_VM)
Ages = dict[tuple[int, int], int]  # for a node and a queue


class Use(NamedTuple):
    """`node` needs `counts`, because of `load` in `queue`. `registers` is 0 at a barrier."""

    node: int
    load: int
    queue: int
    registers: int
    counts: Counts
    last_wait: int | None


@cache
def queue_of(form: Form) -> int | None:
    if form.encoding in ("FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF", "MIMG"):
        return VMEM if form.slots else None  # cache control is not counted on: that is the safe side
    return {"DS": LDS, "SMEM": SMEM}.get(form.encoding)


class InFlight:
    def __init__(self, graph: Graph, target: Target, may_be_lds: set[int]) -> None:
        self._graph, self._target, self._may_be_lds = graph, target, may_be_lds
        self._largest = largest_counts(target)
        self.uses: list[Use] = []
        nothing: Ages = {}
        for block, ages in graph.solve(nothing, self._through, _youngest):
            self._through(block, ages, record=True)

    def _through(self, block: Block, start: Ages, *, record: bool = False) -> Ages:
        instructions, ages = self._graph.instructions, dict(start)
        busy, last_wait = self._busy(ages), None
        for node in block.nodes:
            inst = instructions[node]
            queue, name = queue_of(inst.form), inst.form.mnemonic
            if (inst.reads | inst.writes) & busy or (ages and name == "s_barrier"):
                conflicts = list(self._conflicts(node, ages))
                if conflicts:
                    counts = self._weakest([key for key, _ in conflicts], ages)
                    (load, its_queue), registers = min(conflicts, key=lambda one: ages[one[0]])
                    if record:
                        self.uses.append(Use(node, load, its_queue, registers, counts, last_wait))
                    busy = self._busy(ages := _after_wait(ages, counts))
            if name == "s_waitcnt":
                last_wait = node
                busy = self._busy(ages := _after_wait(ages, wait_counts(inst.field("simm16"), self._target)))
            elif queue is not None:
                ages = self._issue(node, queue, ages)
                busy |= inst.writes
            elif node in self._graph.unfollowed:
                ages, busy = {}, 0
        return ages

    def _busy(self, ages: Ages) -> int:
        mask = 0
        for node, _ in ages:
            mask |= self._graph.instructions[node].writes
        return mask

    def _issue(self, node: int, queue: int, ages: Ages) -> Ages:
        inst = self._graph.instructions[node]
        if node in self._may_be_lds:
            return ages | {(node, FLAT_VM): 0, (node, FLAT_LGKM): 0}
        if queue != SMEM:  # a full counter makes the oldest finish
            full = self._largest.vmcnt if queue == VMEM else self._largest.lgkmcnt
            ages = {key: age + (key[1] == queue) for key, age in ages.items() if key[1] != queue or age + 1 < full}
        return ages | {(node, queue): 0} if inst.writes or _writes_lds(inst) else ages

    def _conflicts(self, node: int, ages: Ages) -> Iterator[tuple[tuple[int, int], int]]:
        inst = self._graph.instructions[node]
        queue = None if node in self._may_be_lds else queue_of(inst.form)
        reads = (
            inst.reads & ~(inst.writes & ~inst.mask("addr", "data0", "data1")) if "d16" in inst.mnemonic else inst.reads
        )
        for key in ages:
            load = self._graph.instructions[key[0]]
            follows_in_order = queue == key[1] and queue != SMEM
            if registers := load.writes & (reads if follows_in_order else inst.reads | inst.writes):
                yield key, registers
            elif inst.mnemonic == "s_barrier" and key[1] in (LDS, FLAT_LGKM) and _writes_lds(load):
                yield key, 0

    def _weakest(self, keys: list[tuple[int, int]], ages: Ages) -> Counts:
        vmcnt = min([self._largest.vmcnt, *(ages[key] for key in keys if key[1] in _ON_VMCNT)])
        lgkmcnt = min([self._largest.lgkmcnt, *(ages[key] for key in keys if key[1] not in _ON_VMCNT)])
        return self._largest._replace(vmcnt=vmcnt, lgkmcnt=lgkmcnt)


def _writes_lds(inst: Instruction) -> bool:
    is_lds = inst.encoding.name in ("DS", "FLAT") and not inst.field("gds")
    return is_lds and "store" in inst.form.traits and not inst.mnemonic.endswith(("permute_b32", "swizzle_b32"))


def _after_wait(ages: Ages, counts: Counts) -> Ages:
    return {key: age for key, age in ages.items() if age < (counts.vmcnt if key[1] in _ON_VMCNT else counts.lgkmcnt)}


def _youngest(ours: Ages, theirs: Ages) -> Ages:
    return ours | {key: min(age, ours.get(key, age)) for key, age in theirs.items()}
