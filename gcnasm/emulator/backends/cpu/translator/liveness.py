"""Which registers may still be read, at each op of a kernel.

The lattice is that of analysis/lane_liveness.py. Sets of registers are integers, with bits numbered as in
isa/registers.py, and lowering's temporaries are among them.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gcnasm.analysis.lane_liveness import Live
from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Op, Place, Port, Style
from gcnasm.emulator.semantics import control
from gcnasm.isa import registers as reg

EXEC = reg.span(reg.EXEC, 2)
_EVERYTHING = reg.span(0, reg.V0 + slots.VECTOR_SLOTS)
_ALWAYS_LIVE = EXEC | reg.span(reg.M0) | reg.span(slots.MODE)  # any op may read these without a port
_SCALAR_TEMPS = reg.span(slots.SCALAR_TEMPS, slots.MODE - slots.SCALAR_TEMPS)
_VECTOR_TEMPS = reg.span(reg.V0 + slots.VECTOR_TEMPS, slots.VECTOR_SLOTS - slots.VECTOR_TEMPS)
_LEAST_LIVE = Live(on=_ALWAYS_LIVE)


class Effects(NamedTuple):
    """The registers that an op reads, and those that it writes."""

    reads: int
    writes: int


def registers_of(port: Port, arg: int) -> int:
    """The registers of one operand. A number or a constant has none."""
    if port.place is Place.VECTOR:
        return reg.span(reg.V0 + arg, port.dwords)
    if port.place is Place.NUMBER or arg >= slots.SCALAR_SLOTS:
        return 0
    return reg.span(arg, port.dwords)


def effects_of(op: Op) -> Effects:
    reads = _EVERYTHING if op.type.reads_any_register else op.type.also_reads
    writes = EXEC if op.type.writes_exec else 0
    for port, arg in op.outputs():
        writes |= registers_of(port, arg)
        if port.is_updated:
            reads |= registers_of(port, arg)
    for port, arg in op.inputs():
        reads |= registers_of(port, arg)
    return Effects(reads, writes)


def vector_slots(registers: int) -> list[int]:
    """The vector slots in a set of registers."""
    return list(reg.members(registers >> reg.V0))


class Liveness:
    """The solution for some blocks, given as their ops by their addresses.

    Any block that the kernel gains later is reached by a computed jump, before which all is live, so the solution holds.
    """

    def __init__(self, blocks: Mapping[int, Sequence[Op]]) -> None:
        self._blocks = blocks
        self._at_entry = dict.fromkeys(blocks, _LEAST_LIVE)
        predecessors: dict[int, list[int]] = {}
        for address, ops in blocks.items():
            for target in control.known_targets(ops[-1]):
                predecessors.setdefault(target, []).append(address)

        pending = dict.fromkeys(sorted(blocks))  # an ordered set, from which the last is taken first
        while pending:
            address, _ = pending.popitem()
            live = self.before_each_op(address)[0]
            if live != self._at_entry[address]:
                self._at_entry[address] = live
                pending |= dict.fromkeys(predecessors.get(address, ()))

    def covers(self, address: int) -> bool:
        return address in self._blocks

    def before_each_op(self, address: int) -> list[Live]:
        """What is live before each op of a block, and then what is live after the block."""
        ops = self._blocks[address]
        live = _LEAST_LIVE
        for target in control.known_targets(ops[-1]):
            live = live.join(self._at_entry.get(target, _LEAST_LIVE))
        backwards = [live]
        for index in reversed(range(len(ops))):
            live = _before(ops[index], live)
            begins_instruction = index == 0 or ops[index - 1].address != ops[index].address
            if begins_instruction:
                live = live.without(_SCALAR_TEMPS | _VECTOR_TEMPS)
            backwards.append(live)
        return backwards[::-1]


def _before(op: Op, live: Live) -> Live:
    reads, writes = effects_of(op)
    if writes & EXEC:
        live = live.before_exec_write()
    if op.type.style is Style.WAVE:
        return live.before_whole_access(reads | _ALWAYS_LIVE, writes)
    return live.before_masked_access(reads | _ALWAYS_LIVE, writes)
