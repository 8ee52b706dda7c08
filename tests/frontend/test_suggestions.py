"""Each suggestion assembles on its target, and computes what the original does on a target that has it."""

import re
from functools import cache

import numpy as np
import pytest

import gcnasm
from gcnasm.frontend import Kind, Options, Source, expand
from gcnasm.frontend.checker.suggestions import suggest_replacement
from gcnasm.frontend.checker.surroundings import Surroundings
from gcnasm.isa import all_targets, isa_of, parse_target, table_of
from gcnasm.isa.suggestions import all_replacements, replacements
from tests.support import CASES, assemble_text, write
from tests.support.instruction_cases import RESULTS, cases_by_route, data_for, kernel, outcome

# The target that has them, the target that lacks them, and instructions.
TABLE = """
gfx900 gfx803
    v_add_co_u32 v1, vcc, v2, v3
    v_subbrev_co_u32_e64 v1, s[8:9], v2, 5, vcc
    v_add_u32 v1, v2, v3
    v_add_u32_e32 v1, 0x12345, v1
    v_sub_u32 v1, v2, s8
    v_subrev_u32_e64 v1, -7, v3 clamp
    v_add_u32 v1, vcc_lo, v3
    v_add_u32_dpp v1, v2, v3 row_shr:1 row_mask:0x5
    v_sub_u32_sdwa v1, sext(v2), v3 dst_sel:WORD_1 src0_sel:BYTE_1
    v_sub_i32 v1, s8, v2
    global_load_dword v1, v[6:7], off glc slc
    global_load_dword v1, v[6:7], off offset:0
    global_load_dwordx2 v[1:2], v[6:7], off offset:-8 glc
    global_load_sbyte v1, v[6:7], off offset:2048
    global_store_dword v[6:7], v1, off offset:4 slc
    global_atomic_add v1, v[6:7], v2, off offset:4 glc
    global_atomic_add v[6:7], v2, off
    global_load_dword v5, v5, s[6:7] glc
    global_store_short v5, v2, s[6:7] offset:-2
    global_atomic_swap v1, v5, v2, s[6:7] offset:4 glc
    v_add3_u32 v1, v2, v3, v4
    v_add3_u32 v1, s8, 3, v1
    v_add3_u32 v1, s8, s8, s8
    v_add3_u32 v1, v2, v3, vcc_hi
    v_lshl_add_u32 v1, s8, 2, v1
    v_lshl_add_u32 v1, v1, v2, s8
    v_add_lshl_u32 v1, v2, -1, v1
    v_xad_u32 v1, v1, s8, v3
    v_lshl_or_b32 v1, v2, 8, v1
    v_lshl_or_b32 v1, v1, s8, 1.0
    v_and_or_b32 v1, v2, s8, v1
    v_or3_b32 v1, v1, v2, v1
    v_swap_b32 v1, v2
    s_mul_hi_u32 s8, s8, 0x87654321
    s_mul_hi_i32 s9, s8, s9
    v_add_i32 v1, vcc, v2, v3 = v_add_co_u32 v1, vcc, v2, v3
    v_lshl_b32 v1, v2, 3 = v_mul_lo_u32 v1, v2, 8
    v_ashr_i32 v1, v2, 24 = v_bfe_i32 v1, v2, 24, 8
gfx803 gfx900
    v_sub_u32 v1, vcc, s8, v3
    v_addc_u32 v1, vcc, 0, v3, vcc
    v_subrev_i32 v1, s[8:9], v2, v3 = v_sub_u32 v1, s[8:9], v3, v2
gfx906 gfx900
    v_fmac_f32 v1, v2, v3
    v_fmac_f32_e32 v1, s8, v1
    v_fmac_f32_e64 v1, -v2, |v3| clamp
    v_fmac_f32 v1, 1.25, v3
    v_fmac_f32_dpp v1, -v2, v3 row_shl:1
    v_fma_mix_f32 v1, -v2, v3, v4
    v_dot2_f32_f16 v1, v2, v3, v1
    v_dot2_f32_f16 v1, v1, s8, v4
    v_xnor_b32 v1, 0x1234, v1
gfx900 gfx906
    v_mad_mixlo_f16 v1, v2, v3, 1.0
gfx906 gfx942
    v_mac_f32 v1, 1.25, v3
    v_mad_f32 v1, -v2, s8, 2.0 clamp
    v_madak_f32 v1, v2, v3, 1.25
    v_madmk_f32 v1, v2, 1.25, v1
    global_load_dword v1, v[6:7], off glc slc
    global_atomic_add v1, v[6:7], v2, off glc
gfx942 gfx906
    v_fmaak_f32 v1, v2, v1, 1.25
    v_fmamk_f32 v1, -2.0, 0x40490fdb, v3
    v_fmaak_f32 v1, 1.25, v2, 1.25
    v_fmac_f64 v[2:3], s[8:9], v[2:3]
    v_dot2c_f32_f16 v1, v2, v3
    v_dot4c_i32_i8 v1, s8, v1
    v_mov_b64 v[2:3], s[8:9]
    v_mov_b64 v[2:3], vcc
    global_load_dword v1, v[6:7], off sc0 sc1 nt
    global_atomic_add v[6:7], v2, off sc1
    global_atomic_add v1, v[6:7], v2, off sc0 sc1
gfx942 gfx803
    global_load_dword v1, v5, s[6:7] offset:4 sc1
gfx906 gfx803
    v_add_nc_u32 v1, s8, v2 = v_add_u32 v1, s8, v2
    v_xor3_b32 v1, v2, v3, v1 = v_xor_b32 v1, v1, v2 | v_xor_b32 v1, v1, v3
    v_add_nc_u16 v1, v2, v3 = v_add_u16 v1, v2, v3
    global_load_b32 v1, v5, s[6:7] dlc = global_load_dword v1, v5, s[6:7]
gfx906 gfx900
    v_sub_nc_i32 v1, v2, v3 clamp = v_sub_i32 v1, v2, v3 clamp
gfx906 gfx1030
    v_subrev_u32 v1, 100, v2
    v_add_i32 v1, v2, v3 clamp
    v_sub_u16 v1, v2, v3 = v_sub_u16_sdwa v1, v2, v3 dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE
    v_addc_co_u32 v1, vcc, 0, v3, vcc
    v_mac_f16 v1, v2, v3
    v_madak_f16 v1, v2, v3, 1.25
gfx1100 gfx1201
    s_waitcnt_vscnt null, 0
    s_barrier
    s_cmpk_eq_u32 s8, 0x1234
gfx1201 gfx1100
    s_wait_storecnt 0
    s_wait_loadcnt 1
    s_wait_dscnt 2
    s_wait_expcnt 0
gfx906 gfx906
    s_waitcnt_vscnt null, 0 = s_waitcnt vmcnt(0)
"""
CASES_BY_ROUTE = cases_by_route(TABLE)


def suggested(tmp_path, source, target):
    """The instructions in the help of each finding."""
    findings = gcnasm.lint(write(tmp_path, source), target=target).findings
    return [re.sub(r"\n\(.*\)\Z", "", finding.help) for finding in findings]


@cache
def row_of(case):
    program = expand(Source("case", case.text), parse_target(case.lacked_by), Options())
    (statement,) = (statement for statement in program.statements if statement.kind is Kind.INSTRUCTION)
    suggestion = suggest_replacement(statement, Surroundings(program, isa_of(program.target)))
    return suggestion and suggestion.row


@pytest.mark.parametrize("route", CASES_BY_ROUTE, ids="-".join)
@pytest.mark.parametrize("vcc", ["live", "dead"])
def test_each_suggestion_computes_what_the_original_does(tmp_path, route, vcc):
    had_by, lacked_by = route
    cases = CASES_BY_ROUTE[route]
    results = RESULTS if vcc == "live" else RESULTS[:-2]
    texts = suggested(tmp_path, kernel([case.text for case in cases], results), lacked_by)
    data = data_for([row is None or row.exact for row in map(row_of, cases)])
    expected = outcome(assemble_text(kernel([case.meaning for case in cases], results), had_by), results, data)
    actual = outcome(assemble_text(kernel(texts, results), lacked_by), results, data)
    compared = zip(cases, texts, expected, actual, strict=True)
    assert [(case.text, text) for case, text, a, b in compared if not np.array_equal(a, b)] == []
    for case, text in zip(cases, texts, strict=True):  # the emulator has no caches, so these would not show
        assert all(word in text for word in re.findall("glc|slc", case.text)) or lacked_by == "gfx942"


def rows_with_a_case():
    """Their numbers. tests/porting/test_rewrites.py has cases for the rest."""
    return {row.number for cases in CASES_BY_ROUTE.values() for row in map(row_of, cases) if row}


def test_every_row_applies_somewhere():
    """A row whose note names an instruction that no suitable target has would never be seen."""
    targets = [all_targets()[name] for name in "gfx803 gfx900 gfx906 gfx908 gfx942 gfx950 gfx1030 gfx1201".split()]
    mnemonics = {"v_lshl_b32", "v_add_i32"}.union(*(table_of(target).mnemonics for target in targets))
    for row in all_replacements():
        pattern = re.compile(row.mnemonic)
        found = (
            candidate.number
            for mnemonic in filter(pattern.fullmatch, mnemonics)
            for target in targets
            for candidate in replacements(mnemonic, row.operands[0] if row.operands else 0, target)
        )
        assert row.number in found, row


def help_for(tmp_path, text, target):
    return gcnasm.lint(write(tmp_path, text), target=target).findings[0].help


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("gfx803", "v_add_i32 v1, v2, v3 clamp", "v_max_i32 v0, 0, v3"),
        ("gfx803", "v_add_u32_sdwa v1, s2, v3 src0_sel:BYTE_0", "put the sources in VGPRs first"),
        ("gfx803", "v_swap_b32 v1, v1", "through a third"),
        ("gfx906", "v_mov_b64 v[2:3], v[1:2]", "v_lshlrev_b64 v[2:3], 0, v[1:2]"),
        ("gfx906", "v_mov_b64 v[2:3], 1.25", "each half of the 64-bit value"),
        ("gfx900", "v_dot2_f32_f16 v1, 1.0, v2, v3", "unpack the elements"),
        ("gfx900", "v_dot2_f32_f16 v1, v2, v2, v3 neg_lo:[1,0,0]", "v_cvt_f32_f16 v0, -v2"),
        ("gfx803", "global_load_short_d16 v1, v[2:3], off", "the form that has no _d16"),
        ("gfx908", "global_store_dword v[0:1], a0, off", "copy it to one VGPR first, with v_accvgpr_read_b32"),
        ("gfx906", "global_store_dword v[0:1], a0, off", "gfx906 has no AGPRs"),
        ("gfx803", "global_store_dword v[0:1], a0, off", "gfx803 has no AGPRs"),
        ("gfx906", "v_mul_f32 v1, -v0, 1.44", "put the constant in a register first"),
        ("gfx906", "v_add_co_u32 v1, v2", "it takes 4 operands: (1) one VGPR; (2) vcc;"),
        ("gfx906", "s_add_u32 s0, v1, 1", "v_readfirstlane_b32, if all lanes"),
        ("gfx906", "v_cndmask_b32 v1, s2, v3, s[4:5]", "copy s2 to a VGPR"),
        ("gfx906", "v_fma_f32 v1, s1, -s2, |s3|", "copy s2 and s3 to VGPRs"),
        ("gfx906", "v_add_f64 v[0:1], s[0:1], s[2:3]", "a v_mov_b32 for each 32 bits"),
        ("gfx906", "v_madak_f32 v1, s1, v2, 1.5", "copy s1 to a VGPR"),
        ("gfx906", "v_writelane_b32 v1, s1, s2", "m0 for the number of a lane"),
        ("gfx906", "s_load_dwordx4 s[97:100], s[0:1], 0", "use s[96:99]"),
        ("gfx942", "global_load_dword v1, v[2:3], off glc", "off sc0 sc1\n"),
        ("gfx942", "global_atomic_add v1, v[2:3], v1, off glc slc", "off sc0 nt"),
        ("gfx1201", "global_load_dword v1, v[2:3], off glc", "th: and scope:"),
        ("gfx1030", "v_mov_b32_dpp v1, v2 row_bcast:15", "v_permlanex16_b32"),
        ("gfx1100", "s_wait_storecnt 0", "s_waitcnt_vscnt null, 0"),
        ("gfx1201", "s_waitcnt_vscnt null, 2", "s_wait_storecnt 2"),
        ("gfx906", "s_waitcnt_vscnt null, 0", "s_waitcnt vmcnt(0)"),
        ("gfx1201", "s_barrier", "s_barrier_signal -1\ns_barrier_wait -1"),
        ("gfx1100", "s_barrier_wait -1", "one s_barrier"),
        ("gfx1100", "v_addc_co_u32 v1, vcc, v2, v3, vcc", "v_add_co_ci_u32 v1, vcc_lo, v2, v3, vcc_lo"),
        ("gfx1100", "v_cmp_eq_u32 vcc, v0, v1", "write vcc_lo; or build for wave64"),
        ("gfx906", "v_cmp_eq_u32 vcc_lo, v0, v1", "write vcc"),
        ("gfx906", "v_add_f16 v1.h, v2, v3", "op_sel or SDWA"),
        ("gfx1030", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v2", "apart"),
        ("gfx1100", "v_mfma_f32_16x16x4f32 v[0:3], v4, v5, v[0:3]", "WMMA"),
    ],
)
def test_advice_fits_the_operands(tmp_path, target, text, expected):
    assert expected in help_for(tmp_path, text, target)


def test_a_wrong_width_is_told_with_both_counts():
    (found,) = gcnasm.lint(CASES / "faults/lds_address_is_pair_gfx803.bad.s").findings
    assert found.message == "operand 2 of ds_read_b32 must be one VGPR on gfx803, and v[2:3] is 2 VGPRs"


@pytest.mark.parametrize(
    ("code", "is_live"),
    [
        ("ADD | s_endpgm | s_cbranch_vccz 0", False),
        ("ADD | v_cmp_eq_u32 vcc, 0, v0 | s_cbranch_vccz 0", False),
        ("ADD | v_cmp_eq_u32 v1, v0 | s_cbranch_vccz 0", False),
        ("ADD | v_add_co_u32 v0, vcc, v0, v0 | v_addc_co_u32 v0, vcc, 0, v0, vcc", False),
        ("ADD | s_mov_b32 vcc_lo, 0 | s_mov_b32 s0, vcc_lo", False),
        ("ADD | v_cndmask_b32 v0, v0, v1, s[0:1]", False),
        ("ADD | s_branch end | v_cndmask_b32 v0, v0, v1, vcc | end:", False),
        ("1: | v_cndmask_b32 v0, v0, v1, vcc | ADD | s_branch 1f | 1:", False),
        ("1: | v_cndmask_b32 v0, v0, v1, vcc | ADD | s_cbranch_scc0 1b | 1:", True),
        ("ADD | s_mov_b32 vcc_lo, 0 | s_mov_b64 exec, vcc", True),
        ("ADD | v_cmp_eq_u32 s[0:1], 0, v0 | v_cndmask_b32 v0, v0, v1", True),
        ("ADD | v_add_u32 v0, v0, v0 | v_addc_co_u32 v0, vcc, 0, v0, vcc", True),
        ("ADD | v_div_fmas_f32 v0, v0, v0, v0", True),
        ("ADD | s_cbranch_scc0 on | s_mov_b64 vcc, 0 | on: | s_cbranch_vccnz on", True),
        ("ADD | s_setpc_b64 s[0:1]", True),
        ("ADD | .long 0xbf860000", True),
        (".macro add | ADD | .endm | add | s_mov_b64 vcc, 0 | add | s_mov_b64 exec, vcc", True),
    ],
)
def test_vcc_is_overwritten_only_where_it_is_dead(tmp_path, code, is_live):
    text = code.replace(" | ", "\n").replace("ADD", "v_add_u32 v1, v2, v3")
    instruction, remark = help_for(tmp_path, text, "gfx803").splitlines()
    assert ("vcc" not in instruction, "vcc is live" in remark, "is safe" not in remark) == (is_live,) * 3


def test_a_spare_pair_is_one_that_nothing_uses_and_the_descriptor_must_cover(tmp_path):
    text = "x = 2\ns_mov_b32 s1, s[x+1]\nv_add_u32 v1, s4, v3\ns_mov_b64 exec, vcc\n"
    descriptor = ".amdhsa_kernel k\n.amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 5\n.end_amdhsa_kernel"
    hint = help_for(tmp_path, text + descriptor, "gfx803")
    assert hint.startswith("v_add_u32 v1, s[6:7], s4, v3\n") and ".amdhsa_next_free_sgpr must be at least 8" in hint
    assert "no pair is known to be free" in help_for(tmp_path, text + "s_movrels_b32 s0, s0", "gfx803")
