"""Which registers may still be read, at each op of a program.

A write to a vector register leaves the lanes that are off as they were. So two sets are followed backwards: the
registers that are live in the lanes that are on, and those live in the others. A write removes its register from the
first alone, and a change of EXEC joins the two. Sets are integers, with bits numbered as in isa/registers.py.
"""

from typing import NamedTuple

from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Op, Place, Port, Style
from gcnasm.emulator.semantics import control
from gcnasm.isa import registers as reg

EXEC = reg.span(reg.EXEC, 2)
_SCALARS = reg.span(0, reg.V0)
_EVERYTHING = reg.span(0, reg.V0 + slots.VECTOR_SLOTS)
_ALWAYS = EXEC | reg.span(reg.M0) | reg.span(slots.MODE)  # handlers read these without a port
_TEMPS = reg.span(slots.SCALAR_TEMPS, slots.MODE - slots.SCALAR_TEMPS) | _EVERYTHING & -1 << reg.V0 + slots.VECTOR_TEMPS


class Live(NamedTuple):
    on: int = _ALWAYS  # scalar registers too
    off: int = 0

    def joined(self) -> "Live":
        return Live(self.on | self.off, (self.on | self.off) & ~_SCALARS)


def registers(port: Port, arg: int) -> int:
    if port.place is Place.VECTOR:
        return reg.span(reg.V0 + arg, port.dwords)
    return 0 if port.place is Place.NUMBER or arg >= slots.SCALAR_SLOTS else reg.span(arg, port.dwords)


def reads_and_writes(op: Op) -> tuple[int, int]:
    handler = op.type
    reads = _EVERYTHING if handler.reads_any_register else handler.also_reads
    writes = EXEC if handler.writes_exec else 0
    for port, arg in op.outputs():
        writes |= registers(port, arg)
        if port.is_updated:
            reads |= registers(port, arg)
    for port, arg in op.inputs():
        reads |= registers(port, arg)
    return reads, writes


class Liveness:
    """Of the blocks that a program has now. Any that it gains are reached by computed jumps, where all is live."""

    def __init__(self, program: Program) -> None:
        self._blocks = dict(program.blocks)
        self._at_entry = dict.fromkeys(self._blocks, Live())
        sources: dict[int, list[int]] = {}
        for address, block in self._blocks.items():
            for target in control.known_targets(block.ops[-1]):
                sources.setdefault(target, []).append(address)
        pending = dict.fromkeys(sorted(self._blocks))
        while pending:
            address, _ = pending.popitem()
            if (live := self.before_each_op(address)[0]) != self._at_entry[address]:
                self._at_entry[address] = live
                pending |= dict.fromkeys(sources.get(address, ()))

    def covers(self, address: int) -> bool:
        return address in self._blocks

    def before_each_op(self, address: int) -> list[Live]:
        """For one block, and then what is live after it."""
        ops, live = self._blocks[address].ops, Live()
        for target in control.known_targets(ops[-1]):
            there = self._at_entry.get(target, Live())
            live = Live(live.on | there.on, live.off | there.off)
        found = [live]
        for index in reversed(range(len(ops))):
            live = _before(ops[index], live)
            if not index or ops[index - 1].address != ops[index].address:
                live = Live(live.on & ~_TEMPS, live.off & ~_TEMPS)
            found.append(live)
        return found[::-1]


def _before(op: Op, live: Live) -> Live:
    reads, writes = reads_and_writes(op)
    if writes & EXEC:
        live = live.joined()
    on = (live.on & ~writes) | reads | _ALWAYS
    if op.type.style is not Style.WAVE:
        return Live(on, live.off)
    return Live(on, (live.off & ~writes) | (reads & ~_SCALARS))  # it reads and writes whole registers
