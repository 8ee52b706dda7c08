"""What is known of how values of EXEC nest."""

import pytest

from gcnasm.analysis.exec_masks import ExecRegions, is_within
from gcnasm.analysis.lane_liveness import Live
from gcnasm.isa import registers as reg
from tests.analysis.snippets import Snippets

SNIPPETS = Snippets()
# `@a` runs in some of the wave's lanes.
START = "s_and_saveexec_b64 s[8:9], vcc; @a: s_nop 0"
NARROW = "s_and_saveexec_b64 s[10:11], s[2:3]"
# What happens between `@a` and `@b`, and how the lanes at `@b` compare with those at `@a`.
CHANGES = {
    "s_nop 0": "same",
    NARROW: "fewer",
    "v_cmpx_eq_u32 vcc, 0, v0": "fewer",
    "s_andn2_b64 exec, exec, s[2:3]": "fewer",
    "v_cmp_eq_u32 vcc, 0, v0; s_mov_b64 exec, vcc": "fewer",
    f"{NARROW}; s_xor_b64 exec, exec, s[10:11]": "fewer",
    f"s_cbranch_scc0 @b; {NARROW}": "fewer",
    f"{NARROW}; s_or_b64 exec, exec, s[10:11]": "same",
    f"{NARROW}; s_mov_b64 exec, s[10:11]": "same",
    "s_swappc_b64 s[4:5], s[6:7]": "same",
    "s_or_b64 exec, exec, s[8:9]": "more",
    "s_mov_b64 exec, -1": "more",
    "s_or_saveexec_b64 s[10:11], -1": "more",
    "s_mov_b64 exec, s[2:3]": "unknown",
    "s_not_b64 exec, exec": "unknown",
    f"{NARROW}; s_mov_b32 s11, 0; s_or_b64 exec, exec, s[10:11]": "unknown",
    f"{NARROW}; s_swappc_b64 s[4:5], s[6:7]; s_mov_b64 exec, s[10:11]": "unknown",
}
RELATIONS = {(True, True): "same", (True, False): "fewer", (False, True): "more", (False, False): "unknown"}
CASES = [(f"{START}; {change}; @b: s_endpgm", relation) for change, relation in CHANGES.items()]


@pytest.mark.parametrize(("text", "relation"), SNIPPETS.cases(CASES))
def test_how_the_lanes_compare(text, relation):
    piece = SNIPPETS[text]
    regions = ExecRegions(piece.graph).at_node
    before = regions[piece.node("a")]
    after = regions[piece.node("b")]
    assert RELATIONS[is_within(after, before), is_within(before, after)] == relation


def test_a_write_under_exec_does_not_end_a_life_that_spans_a_change_of_exec():
    sgpr = reg.span(4)
    vgpr = reg.span(reg.V0 + 4)
    both = sgpr | vgpr
    read_later = Live().before_masked_access(reads=both, writes=0)
    assert read_later.before_masked_access(reads=0, writes=both).anywhere == 0
    read_under_another_mask = read_later.before_exec_write()
    assert read_under_another_mask.before_masked_access(reads=0, writes=both).anywhere == vgpr
    assert read_under_another_mask.before_whole_access(reads=0, writes=both).anywhere == 0
