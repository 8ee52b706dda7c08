"""An instruction depends on m0, and some path reaches it without setting m0.

On gfx8 every LDS address is checked against m0, so with whatever an earlier wave left there, an access may be dropped.
On all targets m0 is the index of the relative moves, and the LDS address of loads to LDS, `ds_append` and `lds_direct`.

For example, on gfx803:

    v_lshlrev_b32 v1, 2, v0
    ds_write_b32 v1, v0

Write instead:

    s_mov_b32 m0, -1
    v_lshlrev_b32 v1, 2, v0
    ds_write_b32 v1, v0
"""

from collections.abc import Iterator

from gcnasm.analysis import Block
from gcnasm.analysis.paths import Search, Trail
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Instruction, Isa, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "m0-unset"
_M0 = reg.span(reg.M0)


def check_function(function: Function) -> Iterator[Diagnostic]:
    graph = function.graph
    if function.kernel is None:
        return
    readers = {inst for inst in graph.instructions if inst.reads & _M0}
    users = {inst for inst in readers if _takes_index(inst) or _takes_limit(inst, function.isa)}
    if not users:
        return
    faulty: set[int] = set()

    def through(block: Block, is_set: bool) -> bool:
        """Whether m0 is set at the block's end. After a fault it counts as set, so that a path has one finding."""
        if is_set:
            return True
        for node in block.nodes:
            if function[node] in users:
                if _can_be_unset(function, node):
                    faulty.add(node)
                return True
            if graph.may_write(node) & _M0:
                return True
        return False

    graph.solve_forward(False, through, bool.__and__)
    for node in sorted(faulty):
        inst = function[node]
        if _takes_index(inst):
            use = "takes an index or address from m0"
            hint = "set m0 first"
        else:
            use = "is checked against m0 on gfx8"
            hint = "put `s_mov_b32 m0, -1` at the start of the kernel"
        yield function.finding(node, NAME, f"{inst.mnemonic} {use}, and m0 may not have been set", hint)


def _can_be_unset(function: Function, use: int) -> bool:
    """Whether a wave can really take one of the paths that do not set it."""

    def sets_m0(node: int) -> bool:
        return bool(function.graph.may_write(node) & _M0)

    def relevant(block: Block) -> list[int]:
        return [node for node in block.nodes if node == 0 or sets_m0(node)]

    search = Search(relevant, is_goal=lambda node: not sets_m0(node), step=lambda node, trail: Trail(slack=0))
    return use == 0 or function.paths.find(use, search, Trail()) is not None


def _takes_index(inst: Instruction) -> bool:
    return inst.uses_m0_as_index or inst.operation.has(Trait.RELATIVE_SOURCE, Trait.RELATIVE_DESTINATION)


def _takes_limit(inst: Instruction, isa: Isa) -> bool:
    return isa.features.m0_limits_lds and inst.operation.unit is Unit.LDS
