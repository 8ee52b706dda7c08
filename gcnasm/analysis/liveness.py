"""Which registers hold a value that may still be read.

lane_liveness.py says what a write under EXEC does. It would make every write to EXEC mix the lanes that are on with the
others, but exec_masks.py often knows better. So this keeps, for each region, the vector registers that its lanes need.
"""

from collections import defaultdict
from collections.abc import Mapping

from gcnasm.analysis.exec_masks import EVERY_LANE, ExecRegions, Region, is_within, outside, start_of
from gcnasm.analysis.graph import Block, Graph
from gcnasm.analysis.lane_liveness import Live
from gcnasm.analysis.routing import may_keep_part
from gcnasm.isa import Flow, Instruction, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.isa.lane_patterns import is_quad_permutation
from gcnasm.isa.modifiers import SdwaUnused

_VECTORS = reg.VGPRS | reg.AGPRS
_WORK_ITEM_IDS = reg.span(reg.V0, 3)
_Needs = dict[Region, int]  # the set of vector registers that the lanes of each region may still read


def live_registers(graph: Graph, filled: int = _WORK_ITEM_IDS, read_elsewhere: int = 0) -> dict[int, int]:
    """For each address, the set that is live before its instruction. `filled` has the VGPRs that are set at entry.

    Lanes that no write has reached hold no value, so they do not keep a register live. `read_elsewhere` has what may be
    read where control leaves the graph, by a return or a jump that is not followed.
    """
    exits = dict.fromkeys(exits_of(graph), read_elsewhere)
    surely = _live_if_writes_were_whole(graph, exits)
    needed, _ = _needed_by_any_lane(graph, exits)
    written = _maybe_written(graph, filled)
    live: dict[int, int] = defaultdict(int)
    for node, address in enumerate(graph.addresses):
        live[address] |= surely[node] | (needed[node] & written[node])

    # A routine's own nodes do not stand for the calls of it that were summarised.
    across_calls = 0
    for node in graph.summarised:
        across_calls |= live[graph.addresses[node]]
    for address, is_in_call in zip(graph.addresses, graph.in_call, strict=True):
        live[address] |= across_calls if is_in_call else 0
    return dict(live)


def surviving_values(graph: Graph) -> dict[int, int]:
    """For each node, the vector registers that it writes and whose old values may still be read, in other lanes."""
    _, surviving = _needed_by_any_lane(graph, {})
    written = _maybe_written(graph, _WORK_ITEM_IDS)
    return {node: registers & written[node] for node, registers in surviving.items()}


def exits_of(graph: Graph) -> set[int]:
    """The nodes after which the wave may go on in code that the graph does not have."""
    last = (node for node, following in enumerate(graph.successors) if not following)
    return graph.unfollowed | {node for node in last if graph.instructions[node].operation.flow is not Flow.END}


def _live_if_writes_were_whole(graph: Graph, exits: Mapping[int, int]) -> dict[int, int]:
    """Before each node, what is live if every write reaches every lane. For scalar registers that is all there is."""
    live: dict[int, int] = {}

    def through(block: Block, at_start: Mapping[Block, int]) -> int:
        registers = 0
        for successor in block.successors:
            registers |= at_start[successor]
        for node in reversed(block.nodes):
            inst = graph.instructions[node]
            overwritten = 0 if node in graph.summarised else inst.writes
            registers = (registers & ~overwritten) | inst.reads | exits.get(node, 0)
            live[node] = registers
        return registers

    graph.solve_backward(0, through)
    return live


def _needed_by_any_lane(graph: Graph, exits: Mapping[int, int]) -> tuple[dict[int, int], dict[int, int]]:
    """Before each node, the vector registers that some lane may read before that lane is written.

    The second result has those among them that the node writes, and that are needed after it all the same.
    """
    regions = ExecRegions(graph)
    needed: dict[int, int] = {}
    surviving: dict[int, int] = {}

    def through(block: Block, at_start: Mapping[Block, _Needs]) -> _Needs:
        needs: _Needs = defaultdict(int)
        for successor in block.successors:
            for region, registers in at_start[successor].items():
                # A region that is made where paths meet has, on this path, the lanes with which the block ends.
                is_made_there = start_of(successor) in region
                needs[regions.at_end[block] if is_made_there else region] |= registers
        for node in reversed(block.nodes):
            inst = graph.instructions[node]
            # v_readlane_b32 and MFMA ignore EXEC (CDNA3 manual 7.1).
            obeys_exec = inst.reads & graph.isa.exec and inst.operation.unit is not Unit.MATRIX
            overwritten = 0 if node in graph.summarised or _keeps_some_of_its_result(inst) else inst.writes
            active = regions.at_node[node] if obeys_exec else EVERY_LANE
            needs = _across(overwritten, node, active, needs)
            surviving[node] = _union(needs) & inst.writes
            if inst.reads & _VECTORS:
                needs[active] |= inst.reads & _VECTORS
            if exits.get(node):
                needs[EVERY_LANE] |= exits[node] & _VECTORS
            needed[node] = _union(needs)
        return needs

    nothing: _Needs = {}
    graph.solve_backward(nothing, through)
    return needed, surviving


def _across(overwritten: int, node: int, active: Region, needs: _Needs) -> _Needs:
    """What is left of the needs after a node, before its write to the lanes of `active`."""
    before: _Needs = defaultdict(int)
    for region, registers in needs.items():
        region = outside(region, node)
        if registers & overwritten:
            after = Live(on=registers) if is_within(region, active) else Live(off=registers)
            registers = after.before_masked_access(reads=0, writes=overwritten).anywhere
        if registers:
            before[region] |= registers
    return before


def _keeps_some_of_its_result(inst: Instruction) -> bool:
    """Whether DPP may pass over an active lane, or SDWA or a 16-bit result over some bits."""
    if any(operand.half and "w" in operand.slot.access for operand in inst.operands):
        return True
    if inst.operation.has(Trait.MAC_F16) or (may_keep_part(inst.form) and not inst.form.is_sdwa):
        return True
    if "row_mask" in inst.form.modifiers:
        has_every_source = is_quad_permutation(inst.field("dpp_ctrl")) or inst.field("bound_ctrl")
        return not (inst.dpp_writes_all_rows and has_every_source)
    return "dst_unused" in inst.form.modifiers and inst.field("dst_unused") == SdwaUnused.UNUSED_PRESERVE


def _union(needs: _Needs) -> int:
    result = 0
    for registers in needs.values():
        result |= registers
    return result


def _maybe_written(graph: Graph, filled: int) -> dict[int, int]:
    """Before each node, the registers that some path has written."""
    written: dict[int, int] = {}

    def through(block: Block, registers: int) -> int:
        for node in block.nodes:
            written[node] = registers
            registers |= _VECTORS if node in graph.unfollowed else graph.instructions[node].writes
        return registers

    graph.solve_forward(filled, through, int.__or__)
    return written
