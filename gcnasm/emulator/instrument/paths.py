"""The paths through a kernel's code, for what instruments and reports work out without running it."""

from collections import defaultdict
from collections.abc import Container, Iterator

from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.emulator.lowering.survey import walk
from gcnasm.isa import Instruction
from gcnasm.isa.flow import successors


class Paths:
    """The instructions that some addresses reach with no computed jump, and the ways between them."""

    def __init__(self, lowered: LoweredKernel, starts: list[int], stops: Container[int] = ()) -> None:
        reached = walk(starts, lowered.instruction, lambda address, inst: inst is not None and address not in stops)
        in_order = dict.fromkeys([*starts, *sorted(reached)])
        self.instructions = {address: inst for address in in_order if (inst := reached.get(address))}
        self.successors = {
            address: [successor for successor in successors(inst, address) if successor in reached]
            for address, inst in self.instructions.items()
        }
        self.predecessors: dict[int, list[int]] = defaultdict(list)
        for address, following in self.successors.items():
            for successor in following:
                self.predecessors[successor].append(address)

    def preceding(self, address: int) -> Iterator[Instruction]:
        """The instructions that must have run before one, going backwards. In a loop there may be no end of them."""
        while len(self.predecessors[address]) == 1:
            (address,) = self.predecessors[address]
            yield self.instructions[address]
