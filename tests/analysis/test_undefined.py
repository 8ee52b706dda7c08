"""The policy on undefined values."""

import pytest

from gcnasm.analysis.undefined import Gate, Influence, Upper, dependence, undefined_at_entry
from gcnasm.isa import registers as reg
from tests.analysis.snippets import Snippets

SNIPPETS = Snippets("gfx90a")
# An instruction that reads v8 or s8, and the influence of that register.
INFLUENCES = [
    ("v_add_u32 v1, v8, v0", Influence.COMPUTED),
    ("v_fmac_f32 v8, v0, v0", Influence.COMPUTED),
    ("v_pk_fmac_f16 v8, v0, v0", Influence.COMPUTED),
    ("v_and_b32 v1, s0, v8", Influence.COMPUTED),
    ("v_mov_b32_dpp v1, v8 row_mirror", Influence.COMPUTED),
    ("v_mov_b32 v1, v8", Influence.COPIED),
    ("v_accvgpr_write_b32 a1, v8", Influence.COPIED),
    ("v_xor_b32 v1, v8, v8", Influence.NONE),
    ("s_sub_u32 s1, s8, s8", Influence.NONE),
    ("v_subb_co_u32 v1, vcc, v8, v8, vcc", Influence.NONE),
    ("v_cmp_eq_u32 vcc, v8, v8", Influence.NONE),
    ("v_and_b32 v1, 0, v8", Influence.NONE),
    ("v_mul_u32_u24 v1, 0, v8", Influence.NONE),
    ("v_fma_mixlo_f16 v8, v0, v0, v0", Influence.KEPT),
    ("ds_read_u16_d16_hi v8, v0", Influence.KEPT),
    ("v_sub_f32 v1, v8, v8", Influence.POSSIBLE),  # it is NaN for an infinity
    ("v_mul_f32 v1, 0, v8", Influence.POSSIBLE),
    ("v_cmp_u_f32 vcc, v8, v8", Influence.POSSIBLE),
    ("v_xor_b32_dpp v1, v8, v8 row_mirror", Influence.POSSIBLE),
    ("v_xor_b32_sdwa v1, v8, v8 src0_sel:WORD_0 src1_sel:WORD_1", Influence.POSSIBLE),
    ("v_and_b32 v1, 0xffff, v8", Influence.COPIED),
    ("v_cndmask_b32 v1, v8, v0, vcc", Influence.POSSIBLE),
    ("v_pk_add_f16 v1, v8, v0", Influence.COPIED),
    ("v_perm_b32 v1, v8, v0, v0", Influence.COPIED),
    ("ds_bpermute_b32 v1, v0, v8", Influence.PICKED),
    ("global_store_dword v0, v8, s[0:1]", Influence.STORED),
    ("buffer_atomic_add v8, off, s[0:3], 0 glc", Influence.STORED),
    ("global_load_dword v1, v8, s[0:1]", Influence.ADDRESS),
    ("s_setpc_b64 s[8:9]", Influence.ADDRESS),
]
UPPER_DWORDS = [
    ("v_add_f64 v[2:3], v[8:9], v[0:1]", Upper.SPOILS_ALL),
    ("v_cmp_lt_u64 vcc, v[8:9], v[0:1]", Upper.SPOILS_UPPER),
    ("v_mad_u64_u32 v[2:3], vcc, v0, v0, v[8:9]", Upper.OFTEN_UNUSED),
]
GATES = [
    ("v_cndmask_b32 v1, v8, v0, s[2:3]", Gate(2, opens_when_set=False)),
    ("v_cndmask_b32 v1, v0, v8, vcc", Gate(reg.VCC, opens_when_set=True)),
    ("s_cselect_b32 s1, s8, s0", Gate(reg.SCC, opens_when_set=True)),
    ("s_or_b64 s[0:1], s[8:9], s[2:3]", Gate(2, opens_when_set=False)),
    ("s_andn2_b64 s[0:1], s[8:9], s[2:3]", Gate(2, opens_when_set=False)),
    ("s_andn2_b64 s[0:1], s[2:3], s[8:9]", Gate(2, opens_when_set=True)),
    ("s_and_saveexec_b64 s[0:1], s[8:9]", Gate(reg.EXEC, opens_when_set=True)),
    ("s_xor_b64 s[0:1], s[8:9], s[2:3]", None),
]
S8_AND_V8 = reg.span(8) | reg.span(reg.V0 + 8)
BRANCH = SNIPPETS.add("s_cbranch_vccz @end")


def sources_with(text, registers=S8_AND_V8):
    graph = SNIPPETS[text].graph
    return [source for source in dependence(graph.instructions[0], graph.isa).sources if source.registers & registers]


@pytest.mark.parametrize(("text", "influence"), SNIPPETS.cases(INFLUENCES))
def test_how_a_source_shows_in_the_result(text, influence):
    assert {source.influence for source in sources_with(text)} == {influence}


@pytest.mark.parametrize(("text", "upper"), SNIPPETS.cases(UPPER_DWORDS))
def test_what_an_upper_dword_spoils(text, upper):
    assert [source.upper for source in sources_with(text)] == [upper]


@pytest.mark.parametrize(("text", "gate"), SNIPPETS.cases(GATES))
def test_the_mask_that_lets_a_source_through(text, gate):
    assert [source.gate for source in sources_with(text)] == [gate]


def test_a_register_that_is_not_named_is_a_source_too():
    assert [source.influence for source in sources_with(BRANCH, reg.span(reg.VCC))] == [Influence.CONDITION]


def test_what_the_descriptor_fills_is_defined_at_entry():
    piece = SNIPPETS[BRANCH]
    defined = (reg.SGPRS | reg.VGPRS) & ~undefined_at_entry(piece.kernel, piece.graph.isa)
    assert reg.describe_registers(defined) == "s[0:2], v0"
