"""An instruction depends on m0, and some path reaches it without setting m0.

On gfx8 every LDS address is checked against m0, so LDS needs `s_mov_b32 m0, -1` first. On all targets m0 is the index
of the relative moves, and the LDS address of loads to LDS, `ds_append` and `lds_direct`.
"""

from collections.abc import Iterator

from gcnasm.analysis import Block
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import features_of
from gcnasm.isa import registers as reg
from gcnasm.isa.hazards import uses_m0_as_index
from gcnasm.rules.context import Function

NAME = "m0-unset"
_M0 = reg.span(reg.M0)


def check_function(routine: Function) -> Iterator[Diagnostic]:
    if routine.kernel is None or not any(inst.reads & _M0 for inst in routine.graph.instructions):
        return
    found: dict[int, bool] = {}

    def through(block: Block, is_set: bool) -> bool:
        for node in () if is_set else block.nodes:
            inst = routine[node]
            if inst.reads & _M0:
                is_limit = features_of(routine.target).m0_limits_lds and inst.encoding.name == "DS"
                is_named = any(operand.code == reg.M0 and operand.slot.access == "r" for operand in inst.operands)
                if uses_m0_as_index(inst) or inst.mnemonic.startswith("v_movrel") or (is_limit and not is_named):
                    found[node] = is_limit and not uses_m0_as_index(inst)
                    return True
            if inst.writes & _M0 or node in routine.graph.unfollowed:
                return True
        return is_set

    for block, is_set in routine.graph.solve(False, through, bool.__and__):
        through(block, is_set)
    for node, is_limit in sorted(found.items()):
        use = "is checked against m0 on gfx8" if is_limit else "takes an index or address from m0"
        hint = "put `s_mov_b32 m0, -1` at the start of the kernel" if is_limit else "set m0 first"
        yield routine.finding(node, NAME, f"{routine[node].mnemonic} {use}, and m0 may not have been set", hint)
