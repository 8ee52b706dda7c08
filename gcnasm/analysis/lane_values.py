"""The value of a register in each work-item, where it is made only of constants and the work-item's ids."""

from collections.abc import Sequence
from itertools import product, repeat

from gcnasm.analysis.definitions import ENTRY, Definitions
from gcnasm.analysis.exec_masks import EVERY_LANE, ExecRegions
from gcnasm.analysis.graph import Graph
from gcnasm.analysis.terms import ARITHMETIC, Formula, Register, Term, result_of, source_term
from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.entry_state import PACKED_ID_FIELDS, entry_state
from gcnasm.isa import Instruction, Unit
from gcnasm.isa import registers as reg

Lanes = Sequence[int]  # a value for each work-item of a workgroup

_DEEPEST_CHAIN = 60  # of instructions that each use the result of the one before


class LaneValues:
    """Works values out on demand, for one workgroup of a kernel. A value that may differ between paths is unknown."""

    def __init__(self, graph: Graph, definitions: Definitions, kernel: KernelInfo, block: tuple[int, ...]) -> None:
        self._graph = graph
        self._definitions = definitions
        self._regions = ExecRegions(graph).at_node
        self._at_entry = _ids(kernel, block)
        self.work_items = block[0] * block[1] * block[2]
        self._results: dict[tuple[int, int], Lanes | None] = {}  # by register and the node that writes it
        self._depth = 0

    def has_every_lane(self, node: int) -> bool:
        """Whether EXEC is known to leave no work-item out at a node."""
        return self._regions[node] == EVERY_LANE

    def before(self, register: int, node: int) -> Lanes | None:
        writer = self._definitions.only(register, node)
        if writer is None:
            return None
        if writer == ENTRY:
            return self._at_entry.get(register)
        if (register, writer) not in self._results and self._depth < _DEEPEST_CHAIN:
            self._depth += 1
            self._results[register, writer] = self._result(register, writer)
            self._depth -= 1
        return self._results.get((register, writer))

    def _result(self, register: int, node: int) -> Lanes | None:
        inst = self._graph.instructions[node]
        if self._graph.may_write(node) != inst.writes:
            return None
        if inst.operation.unit is not Unit.SALU and not self.has_every_lane(node):
            return None
        if inst.operation.name in ("v_readfirstlane_b32", "v_mbcnt_lo_u32_b32", "v_mbcnt_hi_u32_b32"):
            return self._across_lanes(inst, node)
        return self._evaluate(result_of(inst, self._graph.addresses[node], register), node)

    def _across_lanes(self, inst: Instruction, node: int) -> Lanes | None:
        """See V_READFIRSTLANE_B32 and V_MBCNT_LO_U32_B32 in chapter 12 of the Vega manual."""
        size = self._graph.isa.wave_size
        source = self._evaluate(source_term(inst.operands[1]), node)
        if source is None:
            return None
        if inst.operation.name == "v_readfirstlane_b32":
            return [source[item - item % size] for item in range(self.work_items)]
        addend = self._evaluate(source_term(inst.operands[2]), node)
        if addend is None:
            return None
        first_lane = 32 if inst.operation.name == "v_mbcnt_hi_u32_b32" else 0
        lanes_below = (((1 << (item % size)) - 1) >> first_lane for item in range(self.work_items))
        return [
            (mask & below).bit_count() + base for mask, below, base in zip(source, lanes_below, addend, strict=True)
        ]

    def _evaluate(self, term: Term | None, node: int) -> Lanes | None:
        if isinstance(term, int):
            return list(repeat(term, self.work_items))
        if isinstance(term, Register):
            return self.before(term.code, node)
        if not isinstance(term, Formula):
            return None
        arguments = []
        for argument in term.arguments:
            lanes = self._evaluate(argument, node)
            if lanes is None:
                return None
            arguments.append(lanes)
        return list(map(ARITHMETIC[term.operator], *arguments))


def _ids(kernel: KernelInfo, block: tuple[int, ...]) -> dict[int, Lanes]:
    """The VGPRs that hold the work-items' ids when a wave starts."""
    entry = entry_state(kernel.descriptor)
    items = [(x, y, z) for z, y, x in product(*map(range, reversed(block)))]
    axes = range(min(entry.id_dimensions, len(PACKED_ID_FIELDS)))
    if entry.ids_are_packed:
        return {reg.V0: [sum(ids[axis] << PACKED_ID_FIELDS[axis].low for axis in axes) for ids in items]}
    return {reg.V0 + axis: [ids[axis] for ids in items] for axis in axes}
