"""Which instructions run too early, and the weakest wait for each. The rules are those of Vega manual 4.4."""

import pytest

from gcnasm.analysis.definitions import Definitions
from gcnasm.analysis.in_flight import early_uses
from gcnasm.analysis.lds_loads import LdsLoads
from gcnasm.analysis.paths import PathFinder
from tests.analysis.snippets import Snippets

SNIPPETS = Snippets()
LOAD = "global_load_dword v1, v0, s[4:5]"
OTHER_LOAD = "global_load_dword v2, v0, s[4:5]"
STORE = "global_store_dword v0, v0, s[4:5]"
READ = "ds_read_b32 v1, v0"
OTHER_READ = "ds_read_b32 v2, v0"
SCALAR = "s_load_dword s8, s[0:1], 0"
USE = "@use: v_not_b32 v3, v1"
# A piece, and the wait that `@use` lacks. A flat instruction at `@lds` may reach LDS.
CASES = [
    (f"{LOAD}; {USE}", "vmcnt(0)"),
    (f"{LOAD}; {OTHER_LOAD}; {STORE}; {USE}", "vmcnt(2)"),
    (f"{LOAD}; {OTHER_LOAD}; s_waitcnt vmcnt(1); {USE}", None),
    (f"{LOAD}; {OTHER_LOAD}; s_waitcnt vmcnt(2) lgkmcnt(0); {USE}", "vmcnt(1)"),
    (f"{LOAD}; {OTHER_READ}; buffer_wbinvl1; {USE}", "vmcnt(0)"),
    (f"{LOAD}; {OTHER_READ}; @use: v_add_u32 v3, v1, v2", "vmcnt(0) lgkmcnt(0)"),
    (f"{LOAD}; {USE}; v_not_b32 v4, v1", "vmcnt(0)"),  # one fault is one finding
    (f"{LOAD}; s_cbranch_scc0 @use; {OTHER_LOAD}; {USE}", "vmcnt(0)"),  # the path with the fewest decides
    (f"{USE}; {LOAD}; {STORE}; s_cbranch_scc0 @use", "vmcnt(1)"),
    (f"{LOAD}; s_swappc_b64 s[8:9], s[10:11]; {USE}", None),
    (f"{LOAD}; @use: {LOAD}", None),
    (f"{LOAD}; @use: {READ}", "vmcnt(0)"),
    (f"{LOAD}; @use: global_load_dword v1, v1, s[4:5]", "vmcnt(0)"),
    ("ds_read_u16_d16 v1, v0; @use: ds_read_u16_d16_hi v1, v0", None),
    ("ds_read_u16_d16 v1, v0; @use: ds_read_u16_d16_hi v1, v1", "lgkmcnt(0)"),
    (f"{READ}; {OTHER_READ}; {SCALAR}; {USE}", "lgkmcnt(1)"),
    (f"{READ}; .rept 14; {OTHER_READ}; .endr; {USE}", "lgkmcnt(14)"),
    (f"{READ}; .rept 15; {OTHER_READ}; .endr; {USE}", None),  # the counter holds no more
    (f"{SCALAR}; s_load_dword s9, s[0:1], 0; s_waitcnt lgkmcnt(1); @use: s_not_b32 s10, s8", "lgkmcnt(0)"),
    (f"{SCALAR}; @use: {SCALAR}", "lgkmcnt(0)"),
    (f"flat_load_dword v1, v[4:5]; {OTHER_LOAD}; {USE}", "vmcnt(1)"),
    (f"@lds: flat_load_dword v1, v[4:5]; {OTHER_LOAD}; {USE}", "vmcnt(0) lgkmcnt(0)"),
    (f"ds_write_b32 v0, v0; {READ}; @use: s_barrier", "lgkmcnt(1)"),
    ("@lds: flat_store_dword v[4:5], v0; @use: s_barrier", "lgkmcnt(0)"),
    (f"{READ}; {STORE}; ds_swizzle_b32 v2, v0; ds_write_b32 v0, v0 gds; @use: s_barrier", None),
]


@pytest.mark.parametrize(("text", "wait"), SNIPPETS.cases(CASES))
def test_the_wait_that_is_lacking(text, wait):
    piece = SNIPPETS[text]
    may_be_lds = {piece.node("lds")} if "lds" in piece.labels else set()
    graph = piece.graph
    uses = early_uses(graph, PathFinder(graph), LdsLoads(graph, Definitions(graph), piece.kernel), may_be_lds)
    found = [(use.node, graph.isa.format_wait(use.wait)) for use in uses]
    assert found == ([(piece.node("use"), f"s_waitcnt {wait}")] if wait else [])
