"""Two branches on one value. A load is made if the first falls through, and used too early if the second does."""

import pytest

from gcnasm.analysis.definitions import Definitions
from gcnasm.analysis.in_flight import early_uses
from gcnasm.analysis.lds_loads import LdsLoads
from gcnasm.analysis.paths import PathFinder
from tests.analysis.snippets import Snippets

SNIPPETS = Snippets()


def piece_for(first, between, second):
    load = "global_load_dword v1, v0, s[4:5]"
    return f"{first} @skip; {load}; @skip: {between}; {second} @end; @use: v_not_b32 v2, v1"


SET = "s_cbranch_scc1"
CLEAR = "s_cbranch_scc0"
IS_1 = "s_cmp_eq_u32 s6, 1"
OTHER_BRANCHES = "; ".join(f"s_cmp_eq_u32 s{10 + n}, 0; {SET} @on{n}; s_nop 0; @on{n}: s_nop 0" for n in range(20))
# The first branch, what lies between, the second branch, and whether a wave can fall through both.
CASES = [
    (f"{IS_1}; {SET}", "s_nop 0", f"{IS_1}; {CLEAR}", False),
    (f"{IS_1}; {SET}", "s_nop 0", f"{IS_1}; {SET}", True),
    (f"{IS_1}; {SET}", "s_nop 0", CLEAR, False),
    (f"{IS_1}; {SET}", "s_add_u32 s7, s7, 1", CLEAR, True),
    (f"{IS_1}; {SET}", "s_nop 0", f"s_cmp_lg_u32 1, s6; {SET}", False),
    (f"{IS_1}; {SET}", "s_nop 0", f"s_cmpk_eq_i32 s6, 1; {CLEAR}", False),
    (f"{IS_1}; {SET}", "s_nop 0", f"s_cmp_eq_u32 s7, 1; {CLEAR}", True),
    (f"{IS_1}; {SET}", "s_nop 0", f"s_cmp_eq_u32 s6, 2; {CLEAR}", True),
    (f"{IS_1}; {CLEAR}", "s_nop 0", f"s_cmp_eq_u32 s6, 2; {CLEAR}", False),
    (f"{IS_1}; {SET}", "s_mov_b32 s7, s6", f"s_cmp_eq_u32 s7, 1; {CLEAR}", False),
    (f"{IS_1}; {SET}", "s_sub_u32 s6, s6, 1", f"s_cmp_eq_u32 s6, 0; {CLEAR}", False),
    (f"{IS_1}; {SET}", "s_sub_u32 s6, s6, 1", f"{IS_1}; {CLEAR}", True),
    (f"{IS_1}; {SET}", "s_not_b32 s6, s6", f"{IS_1}; {CLEAR}", True),
    (f"{IS_1}; {SET}", "v_readfirstlane_b32 s6, v0", f"{IS_1}; {CLEAR}", True),
    (f"{IS_1}; {SET}", "s_movreld_b32 s5, s7", f"{IS_1}; {CLEAR}", True),
    (f"{IS_1}; {SET}", OTHER_BRANCHES, f"{IS_1}; {CLEAR}", False),
    (f"{IS_1}; {SET}", f"@loop: s_add_u32 s7, s7, 1; s_cmp_lt_u32 s7, s8; {SET} @loop", f"{IS_1}; {CLEAR}", False),
    (f"{IS_1}; {SET}", f"@loop: s_add_u32 s6, s6, 1; s_cmp_lt_u32 s7, s8; {SET} @loop", f"{IS_1}; {CLEAR}", True),
    (f"{IS_1}; s_cselect_b32 s7, 1, 0; {SET}", "s_mov_b32 s6, 0", f"s_cmp_lg_u32 s7, 0; {CLEAR}", False),
    (f"s_cmp_lt_u32 s6, 4; {SET}", "s_nop 0", f"s_cmp_le_u32 s6, 3; {CLEAR}", False),
    (f"s_cmp_lt_u32 s6, 4; {SET}", "s_nop 0", f"s_cmp_le_u32 s6, 4; {CLEAR}", True),
    (f"s_cmp_lt_u32 s6, 4; {SET}", "s_nop 0", f"s_cmp_lt_i32 s6, 4; {CLEAR}", True),
    (f"s_cmp_lt_i32 s6, 0; {SET}", "s_nop 0", f"s_cmp_gt_u32 s6, 0x7fffffff; {CLEAR}", False),
    (f"s_cmp_lt_i32 s6, s7; {SET}", "s_nop 0", f"s_cmp_le_i32 s7, s6; {SET}", False),
    (f"s_cmp_lt_i32 s6, s7; {SET}", "s_add_u32 s7, s7, 1", f"s_cmp_le_i32 s7, s6; {SET}", True),
    (f"s_bitcmp1_b32 s6, 2; {SET}", "s_nop 0", f"s_and_b32 s7, 4, s6; {CLEAR}", False),
    (f"s_bitcmp1_b32 s6, 2; {SET}", "s_nop 0", f"s_and_b32 s7, 8, s6; {CLEAR}", True),
    (f"s_cmp_eq_u64 s[6:7], 0; {SET}", "s_nop 0", f"s_cmp_lg_u64 s[6:7], 0; {SET}", False),
    ("s_cbranch_vccz", "s_nop 0", "s_cbranch_vccnz", False),
    ("s_cbranch_vccz", "v_cmp_eq_u32 vcc, 0, v0", "s_cbranch_vccnz", True),
    ("s_and_b64 vcc, exec, s[6:7]; s_cbranch_vccz", "s_nop 0", "s_and_b64 vcc, s[6:7], exec; s_cbranch_vccnz", False),
    ("s_cbranch_execz", "s_nop 0", "s_cbranch_execnz", False),
    (f"s_mov_b32 s6, 1; {IS_1}; {SET}", "s_nop 0", "s_cbranch_execz", False),
]
for case in CASES:
    SNIPPETS.add(piece_for(*case[:3]))


@pytest.mark.parametrize(("first", "between", "second", "is_possible"), CASES)
def test_a_path_counts_only_if_a_wave_can_take_it(first, between, second, is_possible):
    piece = SNIPPETS[piece_for(first, between, second)]
    graph = piece.graph
    uses = early_uses(graph, PathFinder(graph), LdsLoads(graph, Definitions(graph), None), set())
    assert [use.node for use in uses] == ([piece.node("use")] if is_possible else [])
