"""A clause overwrites a register that it also reads, on a target that may replay it.

A clause is a run of scalar memory instructions, or of vector ones, with nothing else between them. With XNACK, a page
fault makes the wave issue the whole clause again, and the address is gone by then. Put any other instruction into the
clause, as `--fix` does, or build for a target with `:xnack-`. Where the target says `:xnack+`, a store may not follow a
load in the same clause either. On gfx10.1 only scalar clauses count.

For example, on gfx906:xnack+:

    s_load_dwordx2 s[4:5], s[0:1], 0
    s_load_dwordx2 s[0:1], s[0:1], 8

Write instead:

    s_load_dwordx2 s[4:5], s[0:1], 0
    s_load_dwordx2 s[6:7], s[0:1], 8
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa import Instruction, Unit
from gcnasm.rules.function import Function

NAME = "xnack-clause"
_LOOK_BACK = 5  # instructions, which is as far as LLVM looks
_ADDRESS_FIELDS = ("addr", "saddr", "sbase", "srsrc", "soffset", "sindex")
_BREAK = "s_nop 0"


def check_function(function: Function) -> Iterator[Diagnostic]:
    target = function.target
    if "xnack" not in target.modes or target.xnack is False:
        return
    clause: list[int] = []
    units = (Unit.SMEM, Unit.VMEM) if function.isa.features.replays_vector_clauses else (Unit.SMEM,)
    for node in function.graph.nodes_of(lambda form: form.operation.unit in units and form.slots):
        clause = clause[-_LOOK_BACK:] if _continues(function, clause, node) else []
        if harm := _harm(function, clause, node):
            yield _finding(function, clause[0], node, harm)
            clause = []
        clause.append(node)


def _continues(function: Function, clause: list[int], node: int) -> bool:
    if not clause or function.graph.predecessors[node] != [clause[-1]]:
        return False
    return function[clause[-1]].operation.unit is function[node].operation.unit


def _harm(function: Function, clause: list[int], node: int) -> str | None:
    """What is wrong with a clause once a node has joined it, if anything is."""
    needed = 0
    written = 0
    for earlier in clause:
        needed |= _needed_for_replay(function[earlier])
        written |= function[earlier].writes
    if not written:
        return None
    inst = function[node]
    if lost := (needed | _needed_for_replay(inst)) & (written | inst.writes):
        return f"overwrites {function.describe(lost, node)}, which it also reads"
    if function.target.xnack and _stores(inst):
        return "has a store after a load"
    return None


def _needed_for_replay(inst: Instruction) -> int:
    """Its addresses, and all else that it reads but for the old value of its own result."""
    return inst.mask(*_ADDRESS_FIELDS) | (inst.reads & ~inst.writes)


def _stores(inst: Instruction) -> bool:
    """A load to LDS counts as a store too."""
    access = inst.operation.memory
    return (access is not None and access.writes) or inst.form.loads_to_lds


def _finding(function: Function, start: int, node: int, harm: str) -> Diagnostic:
    message = f"this clause of memory instructions {harm}, so an XNACK replay of it would go wrong"
    hint = f"put `{_BREAK}` before {function[node].mnemonic}"
    if function.target.xnack is None:
        hint += f", or build for {function.target.name}:xnack-"
    note = function.note(start, Here("the clause begins here"))
    return function.finding(node, NAME, message, hint, note, severity="warning", insert=(_BREAK,))
