"""The clauses that s_clause begins, on RDNA. See RDNA3 manual 5.2."""

from gcnasm.analysis.graph import Graph
from gcnasm.isa import BitField, Flow

_LENGTH_LESS_ONE = BitField(0, 6)  # in the immediate of s_clause


def clauses(graph: Graph) -> dict[int, list[int]]:
    """For the node of each s_clause, those of the instructions that it covers, up to any jump."""
    found = {}
    for start in graph.nodes_of(lambda form: form.operation.name == "s_clause"):
        members: list[int] = []
        node = start
        for _ in range(_LENGTH_LESS_ONE.read(graph.instructions[start].field("simm16")) + 1):
            if graph.instructions[node].operation.flow is not Flow.NEXT or not graph.successors[node]:
                break
            node = graph.successors[node][0]
            members.append(node)
        found[start] = members
    return found
