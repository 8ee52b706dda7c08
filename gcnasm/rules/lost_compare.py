"""A comparison's result is overwritten in SCC or VCC before anything reads it.

Most scalar arithmetic writes SCC, and an addition with a carry writes VCC, as every one does on gfx8. Put between a
comparison and its branch or select, such an instruction leaves that to test the carry. Where nothing goes on to test the
flag, or another comparison overwrites it, the first is only wasted, and that is a note.

For example:

    s_cmp_lt_u32 s2, 4
    s_add_u32 s4, s2, 1
    s_cselect_b32 s5, s4, 0

Write instead:

    s_add_u32 s4, s2, 1
    s_cmp_lt_u32 s2, 4
    s_cselect_b32 s5, s4, 0
"""

from collections.abc import Iterator

from gcnasm.analysis import Graph
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Form, Instruction, Role, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "lost-compare"
_REACH = 256  # instructions that are searched from one comparison
_SCC = reg.span(reg.SCC)
_SCALAR_CARRY_READERS = ("s_addc_u32", "s_subb_u32")


def check_function(function: Function) -> Iterator[Diagnostic]:
    graph = function.graph
    for node in graph.nodes_of(_is_comparison):
        flag = graph.instructions[node].writes
        overwriters = _overwriters(graph, node, flag) if flag in (_SCC, function.isa.vcc) else None
        if overwriters:
            yield _finding(function, node, overwriters, flag)


def _is_comparison(form: Form) -> bool:
    """A scalar one is an instruction that writes SCC and nothing else."""
    if form.operation.unit is not Unit.SALU:
        return form.operation.has(Trait.COMPARE)
    has_result = any("w" in slot.access for slot in form.slots)
    return form.implicit == ("w:scc",) and not has_result


def _overwriters(graph: Graph, comparison: int, flag: int) -> list[int] | None:
    """The nodes that overwrite a comparison's result; or None if it may be read."""
    overwriters = []
    seen = set(graph.successors[comparison])
    pending = list(seen)
    while pending:
        node = pending.pop()
        inst = graph.instructions[node]
        if inst.reads & flag or node in graph.unfollowed or len(seen) > _REACH:
            return None
        if inst.writes & flag == flag:
            overwriters.append(node)
            continue
        following = set(graph.successors[node]) - seen
        seen |= following
        pending += following
    return sorted(overwriters)


def _tester(graph: Graph, overwriter: int, flag: int) -> int | None:
    """The first node that takes a flag as a condition, after arithmetic that only sets it by the way."""
    node = overwriter
    for _ in range(_REACH):
        if _means_to_set(graph.instructions[node], flag) or not graph.successors[node]:
            break
        node = graph.successors[node][0]
        inst = graph.instructions[node]
        if inst.reads & flag and not _takes_carry(inst):
            return node
    return None


def _means_to_set(inst: Instruction, flag: int) -> bool:
    """Whether it is there for the sake of the flag: a comparison, or scalar logic on lane masks."""
    if not inst.writes & flag:
        return False
    sets_vcc_by_name = inst.operation.unit is Unit.SALU and flag != _SCC
    return sets_vcc_by_name or _is_comparison(inst.form)


def _takes_carry(inst: Instruction) -> bool:
    has_carry_out = any(slot.role is Role.LANE_MASK and "w" in slot.access for slot in inst.form.slots)
    return inst.operation.name in _SCALAR_CARRY_READERS or (inst.operation.unit is Unit.VALU and has_carry_out)


def _finding(function: Function, comparison: int, overwriters: list[int], flag: int) -> Diagnostic:
    name = "scc" if flag == _SCC else "vcc"
    compared = function.note(comparison, f"the comparison is `{function.text(comparison)}`")
    for overwriter in overwriters:
        tester = _tester(function.graph, overwriter, flag)
        if tester is None:
            continue
        mnemonic = function[overwriter].mnemonic
        message = f"{mnemonic} overwrites {name} before anything reads what {function[comparison].mnemonic} left there"
        hint = (
            "compare after it" if flag == _SCC else "compare after it, or give one of the two SGPRs of its own, not vcc"
        )
        tested = function.note(tester, f"so {function[tester].mnemonic} does not see the comparison")
        return function.finding(overwriter, NAME, message, hint, compared, tested, severity="warning")

    overwriter = overwriters[0]
    message = f"nothing reads what {function[comparison].mnemonic} leaves in {name}"
    note = function.note(overwriter, f"{function[overwriter].mnemonic} overwrites it")
    return function.finding(comparison, NAME, message, "delete it, or use its result", note, severity="note")
