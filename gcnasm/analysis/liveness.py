"""Which registers hold a value that may still be read."""

from gcnasm.analysis.graph import Graph


def live_registers(graph: Graph) -> dict[int, int]:
    """For each address, those that are live before its instruction. A write under a partial EXEC counts as whole."""
    at_start = dict.fromkeys(graph.blocks, 0)
    live: dict[int, int] = {}
    changed = True
    while changed:
        changed = False
        for block in reversed(graph.blocks):
            mask = 0
            for other in block.successors:
                mask |= at_start[other]
            for node in reversed(block.nodes):
                inst, address = graph.instructions[node], graph.addresses[node]
                mask = mask & ~inst.writes | inst.reads
                live[address] = live.get(address, 0) | mask
            changed |= mask != at_start[block]
            at_start[block] = mask
    return live
