"""The nodes of a control-flow graph, and the edges between them. exploration.py fills this in."""

from gcnasm.isa import Instruction, Isa, Trait, Unit
from gcnasm.isa import registers as reg

_EVERY_REGISTER = reg.span(0, reg.END)
_M0 = reg.span(reg.M0)


class Nodes:
    """A node is an instruction in a calling context. They are numbered from 0, which is the entry.

    Each list has an item for each node. Straight code has consecutive numbers.
    """

    def __init__(self, isa: Isa) -> None:
        self.isa = isa
        self.addresses: list[int] = []
        self.instructions: list[Instruction] = []
        self.successors: list[list[int]] = []
        self.predecessors: list[list[int]] = []
        self.in_call: list[bool] = []
        self.unfollowed: set[int] = set()  # nodes that may go to a place that is unknown
        self.summarised: set[int] = set()  # calls whose instruction has the reads and writes of the code that it calls
        self.runs_off: set[int] = set()  # nodes after which the code ends
        self.undecoded: set[int] = set()  # addresses that control reaches and that hold no instruction
        self.jump_tables: set[range] = set()  # addresses whose distances from each other must not change

    def may_write(self, node: int) -> int:
        """All the registers that can change at a node, with those that it writes by an index or in an unknown call."""
        inst = self.instructions[node]
        if node in self.unfollowed:
            return _EVERY_REGISTER
        if inst.reads & _M0 and inst.operation.has(Trait.RELATIVE_DESTINATION):
            return self.isa.sgprs if inst.operation.unit is Unit.SALU else reg.VGPRS
        return inst.writes
