"""Memory instructions in a row overwrite a register that one of them reads, on a target that may replay them.

With XNACK, a page fault makes the wave issue the whole row again, and the address is gone by then. Put any other
instruction into the row, as `--fix` does, or build for a target with `:xnack-`. Where the target says `:xnack+`, a
store may not follow a load in the same row either.
"""

from collections.abc import Iterator

from gcnasm.analysis.in_flight import SMEM, VMEM, queue_of
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa.registers import describe_registers
from gcnasm.rules.context import Function

NAME = "xnack-clause"
_LOOK_BACK = 5  # as far as LLVM looks


def check_function(routine: Function) -> Iterator[Diagnostic]:
    target, graph = routine.target, routine.graph
    if "xnack" not in target.modes or target.xnack is False:
        return
    clause: list[int] = []
    for node in graph.nodes_of(lambda form: queue_of(form) in (VMEM, SMEM) and form.slots):
        inst = routine[node]
        continues = (
            graph.predecessors[node] == clause[-1:]
            and clause
            and queue_of(routine[clause[-1]].form) == queue_of(inst.form)
        )
        clause = clause[-_LOOK_BACK:] if continues else []
        reads = writes = 0
        for other in clause:
            reads, writes = reads | _addresses(routine, other), writes | routine[other].writes
        lost = (reads | _addresses(routine, node)) & (writes | inst.writes)
        if writes and (lost or (target.xnack and "store" in inst.form.traits)):
            harm = f"overwrites {describe_registers(lost)}, which it also reads" if lost else "has a store after a load"
            message = f"this row of memory instructions {harm}, so an XNACK replay of it would go wrong"
            hint = f"put `s_nop 0` before {inst.mnemonic}" + f", or build for {target.name}:xnack-" * (
                target.xnack is None
            )
            start = routine.note(clause[0], Here("the row begins here"))
            yield routine.finding(node, NAME, message, hint, start, severity="warning", insert=("s_nop 0",))
            clause = []
        clause.append(node)


def _addresses(routine: Function, node: int) -> int:
    inst = routine[node]
    return inst.mask("addr", "saddr", "sbase", "srsrc", "soffset", "sindex") | inst.reads & ~inst.writes
