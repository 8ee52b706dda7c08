"""Which registers hold a value that may still be read.

A vector write reaches only the lanes that EXEC has on, so it ends the life of the old value only if every later read is
by those lanes. For each region of exec_masks.py, this keeps the vector registers that its lanes still need.
"""

from collections import defaultdict

from gcnasm.analysis.exec_masks import EVERY_LANE, ExecRegions, Region, is_within, outside, start_of
from gcnasm.analysis.graph import Block, Graph
from gcnasm.isa import Instruction
from gcnasm.isa import registers as reg

_VECTORS = reg.VGPRS | reg.AGPRS
_EXEC = reg.span(reg.EXEC, 2)
_WORK_ITEM_IDS = reg.span(reg.V0, 3)
_UNUSED_PRESERVE = 2  # SDWA's dst_unused
_Needs = dict[Region, int]


def live_registers(graph: Graph, filled: int = _WORK_ITEM_IDS) -> dict[int, int]:
    """For each address, those that are live before its instruction. `filled` has the VGPRs that are set at entry.

    Lanes that no write has reached hold no value, so they do not keep a register live.
    """
    surely = _live_in_active_lanes(graph)
    needed = _needed_by_any_lane(graph)
    written = _maybe_written(graph, filled)
    live: dict[int, int] = defaultdict(int)
    for node, address in enumerate(graph.addresses):
        live[address] |= surely[node] | (needed[node] & written[node])
    return dict(live)


def _live_in_active_lanes(graph: Graph) -> dict[int, int]:
    """Before each node, taking every write as whole. For scalar registers that is all there is to it."""
    at_start = dict.fromkeys(graph.blocks, 0)
    live: dict[int, int] = {}
    changed = True
    while changed:
        changed = False
        for block in reversed(graph.blocks):
            mask = 0
            for successor in block.successors:
                mask |= at_start[successor]
            for node in reversed(block.nodes):
                inst = graph.instructions[node]
                mask = (mask & ~inst.writes) | inst.reads
                live[node] = mask
            changed |= mask != at_start[block]
            at_start[block] = mask
    return live


def _needed_by_any_lane(graph: Graph) -> dict[int, int]:
    """Before each node, the vector registers that some lane may read before that lane is written."""
    regions = ExecRegions(graph)
    at_start: dict[Block, _Needs] = {block: {} for block in graph.blocks}
    needed: dict[int, int] = {}
    changed = True
    while changed:
        changed = False
        for block in reversed(graph.blocks):
            needs: _Needs = defaultdict(int)
            for successor in block.successors:
                for region, registers in at_start[successor].items():
                    needs[regions.at_end[block] if start_of(successor) in region else region] |= registers
            for node in reversed(block.nodes):
                needs = _before(graph.instructions[node], node, regions.at_node[node], needs)
                needed[node] = _union(needs)
            changed |= needs != at_start[block]
            at_start[block] = needs
    return needed


def _before(inst: Instruction, node: int, active: Region, needs: _Needs) -> _Needs:
    """What is needed before an instruction that runs in a region, from what is needed after it."""
    if not inst.reads & _EXEC or "matrix" in inst.form.traits:  # v_readlane_b32 and MFMA ignore EXEC (CDNA3 7.1)
        active = EVERY_LANE
    overwritten = 0 if _keeps_some_of_its_result(inst) else inst.writes
    before: _Needs = defaultdict(int)
    for region, registers in needs.items():
        region = outside(region, node)
        if is_within(region, active):
            registers &= ~overwritten
        if registers:
            before[region] |= registers
    if inst.reads & _VECTORS:
        before[active] |= inst.reads & _VECTORS
    return before


def _keeps_some_of_its_result(inst: Instruction) -> bool:
    """Whether DPP may pass over an active lane, or SDWA over some bits."""
    if "row_mask" in inst.form.modifiers:
        is_within_quad = inst.field("dpp_ctrl") < 0x100
        has_every_row = inst.field("row_mask") == inst.field("bank_mask") == 0xF
        return not (has_every_row and (is_within_quad or inst.field("bound_ctrl")))
    return inst.modifier("dst_unused") == _UNUSED_PRESERVE


def _union(needs: _Needs) -> int:
    result = 0
    for registers in needs.values():
        result |= registers
    return result


def _maybe_written(graph: Graph, filled: int) -> dict[int, int]:
    """Before each node, the registers that some path has written."""
    written: dict[int, int] = {}

    def through(block: Block, mask: int) -> int:
        for node in block.nodes:
            written[node] = mask
            mask |= _VECTORS if node in graph.unfollowed else graph.instructions[node].writes
        return mask

    for block, mask in graph.solve(filled, through, int.__or__):
        through(block, mask)
    return written
