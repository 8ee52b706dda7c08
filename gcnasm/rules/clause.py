"""A clause holds an instruction that may not be in it.

`s_clause N` keeps the next N + 1 instructions together, and the first of them sets the clause's type. One of another type
is illegal, as is a wait, a branch or scalar arithmetic (RDNA3 manual 5.2). The usual cause is an edit to compiled code that
leaves the count as it was. On gfx10.1, an image instruction with addresses in brackets may not be in a clause either.

For example, on gfx1100:

    s_clause 1
    s_load_b64 s[4:5], s[0:1], 0
    s_waitcnt lgkmcnt(0)

Write instead:

    s_load_b64 s[4:5], s[0:1], 0
    s_waitcnt lgkmcnt(0)
"""

from collections.abc import Iterator

from gcnasm.analysis.clauses import clauses
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa import Instruction, Isa, Space, Unit
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "clause"
_ALLOWED_IN_ANY = ("s_nop", "s_sleep", "s_delay_alu", "s_trap")
_TYPES = {
    Unit.SMEM: "scalar memory",
    Unit.VMEM: "vector memory",
    Unit.LDS: "LDS",
    Unit.VALU: "VALU",
    Unit.MATRIX: "VALU",
}


def check_function(function: Function) -> Iterator[Diagnostic]:
    for start, members in clauses(function.graph).items():
        typed = [function[node] for node in members if not _is_neutral(function[node], function.isa)]
        clause_type = _type_of(typed[0]) if typed else None
        for count, node in enumerate(members):
            if harm := _harm(function[node], clause_type, function.isa):
                hint = f"write `s_clause {count - 1}`, which ends before it" if count > 1 else "delete the s_clause"
                note = function.note(start, Here("the clause begins here"))
                yield function.finding(node, NAME, f"{function[node].mnemonic} {harm}", hint, note, severity="warning")
                break


def _type_of(inst: Instruction) -> str | None:
    access = inst.operation.memory
    return "flat" if access and access.space is Space.FLAT else _TYPES.get(inst.operation.unit)


def _harm(inst: Instruction, clause_type: str | None, isa: Isa) -> str | None:
    if _is_neutral(inst, isa):
        return None
    if clause_type is None:
        return "cannot begin a clause"
    if inst.field("nsa") and not isa.features.clauses_take_nsa:
        return f"has addresses that do not follow each other, and is unpredictable in a clause on {isa.target.name}"
    return None if _type_of(inst) == clause_type else f"is in a clause of {clause_type} instructions"


def _is_neutral(inst: Instruction, isa: Isa) -> bool:
    """Whether it may stand in any clause. AMD's gfx1010 libraries have s_waitcnt_vscnt even at the start of one."""
    waits_with_null = isa.wait_of(inst) is not None and any(operand.code == reg.NULL for operand in inst.operands)
    return waits_with_null or inst.operation.name in _ALLOWED_IN_ANY
