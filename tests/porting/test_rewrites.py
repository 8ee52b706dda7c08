"""Each rewrite leaves the registers, the flags and the memory as the original does on its own target."""

from functools import cache
from unittest import mock

import numpy as np
import pytest

import gcnasm
from gcnasm.isa.suggestions import all_differences, all_replacements
from gcnasm.porting import instructions
from tests.frontend import test_suggestions
from tests.support import kernel_source
from tests.support.instruction_cases import RESULTS, cases_by_route, data_for, kernel, outcome

# A case that begins with ~ may round otherwise, and gets data with which nothing rounds. LDS fills each lane's 32 bytes
# there and puts their address in v8, and RESOURCE puts one for s[6:7] in s[12:15]. The cases of lint's suggestions are ported too.
TABLE = """
gfx906 gfx803
    v_add_i32 v1, v2, v3 clamp
    v_sub_i32 v1, v1, s8 clamp
    v_add_u32 v1, v2, s8
    v_add_u32_sdwa v1, s8, v3 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_2
    v_cmp_lt_u16_sdwa s[8:9], v1, v2 src0_sel:WORD_1 src1_sel:BYTE_0
    v_and_b32_sdwa v1, v2, 7 src0_sel:WORD_1
    ~v_add_f32_sdwa v1, -v2, v3 mul:2
    flat_load_dword v1, v[6:7] offset:12
    flat_atomic_add v1, v[6:7], v2 offset:4 glc
    .macro at to, from | global_load_dword \\to, \\from, off offset:-4 | .endm | at v1, v[6:7]
    .macro by to, from | global_load_dword \\to, v5, \\from offset:8 | .endm | by v1, s[6:7]
    .macro flat to, from | flat_load_dword \\to, \\from offset:8 | .endm | flat v1, v[6:7]
    s_mov_b32 s9, 8 | s_cmp_eq_u32 0, 0 | s_load_dword s8, s[6:7], s9 offset:4
    global_load_short_d16 v1, v[6:7], off offset:2
    global_load_short_d16_hi v1, v5, s[6:7]
    flat_load_sbyte_d16 v1, v[6:7]
    global_load_ubyte_d16_hi v1, v[6:7], off
    global_store_short_d16_hi v[6:7], v2, off
    global_store_byte_d16_hi v5, v2, s[6:7] offset:1
    RESOURCE | buffer_store_short_d16_hi v2, v5, s[12:15], 0 offen offset:2
    RESOURCE | buffer_load_short_d16_hi v2, v5, s[12:15], 0 offen
    LDS | ds_read_u16_d16_hi v1, v8 offset:6
    LDS | ds_write_b8_d16_hi v8, v2 offset:1 | ds_read_b32 v1, v8
    LDS | s_mov_b32 m0, 4 | ds_read_b32 v1, v8 offset:8 | s_mov_b32 s8, m0 | s_mov_b32 m0, -1
    LDS | ds_read_b128 v[1:4], v8 offset:4
    LDS | ds_read_b96 v[1:3], v8 offset:2
    LDS | v_or_b32 v1, 1, v8 | ds_read_b64 v[1:2], v1
    LDS | ds_read_i16 v1, v8 offset:3
    LDS | v_or_b32 v8, 4, v8 | ds_read2_b64 v[1:4], v8 offset0:2
    LDS | v_and_b32 v1, 7, v1 | v_add_u32 v1, v1, v8 | ds_write_b64 v1, v[2:3] | ds_read_b128 v[1:4], v8
    LDS | v_or_b32 v9, 2, v8 | ds_write2_b32 v9, v3, v2 offset1:2 | ds_read_b128 v[1:4], v8
    LDS | v_or_b32 v9, 1, v8 | s_mov_b32 m0, 0 | ds_read_u16_d16 v1, v9 | s_mov_b32 m0, -1
    v_fma_mix_f32 v1, -v2, |v3|, v4 op_sel:[1,0,0] op_sel_hi:[1,1,0]
    v_fma_mixlo_f16 v1, v2, v3, s8 op_sel:[0,1,1] op_sel_hi:[1,1,1]
    v_fma_mixhi_f16 v1, v1, 2.0, v4 op_sel_hi:[1,0,0] clamp
    ~v_dot2_f32_f16 v1, v2, v3, v1 neg_lo:[1,0,0]
    v_dot2_i32_i16 v1, v2, v3, v1
    v_dot2_u32_u16 v1, v1, s8, 7
    v_dot4_i32_i8 v1, v2, v3, v4 clamp
    v_dot4_u32_u8 v1, v1, s8, v1 clamp
    v_dot8_i32_i4 v1, v2, v3, v1
    v_dot8_u32_u4 v1, v2, v1, 0
    v_pk_add_f16 v1, v1, v2 op_sel:[1,0] op_sel_hi:[0,1] neg_hi:[0,1]
    v_pk_mul_f16 v1, v2, 2.0 op_sel_hi:[1,0]
    v_pk_max_f16 v1, s8, v2
    v_pk_sub_u16 v1, v2, v1 clamp
    v_pk_add_i16 v1, v2, v3 clamp
    v_pk_mul_lo_u16 v1, v2, 3 op_sel_hi:[1,0]
    v_pk_min_i16 v1, v2, -3
    v_pk_ashrrev_i16 v1, v2, v3
    v_pk_fma_f16 v1, v2, v3, v1 neg_lo:[0,0,1]
    v_pk_mad_i16 v1, v2, s8, v4 clamp
    v_mad_legacy_u16 v1, v2, v3, v4
    v_mad_u16 v1, v2, v3, v4
    v_fma_f16 v1, v2, -v3, v1 op_sel:[1,0,1,1]
    v_div_fixup_f16 v1, v2, v3, v4
    v_mac_f16 v1, v2, v3
    v_madak_f16 v1, v2, v3, 1.25
    v_add_i16 v1, v2, v3 op_sel:[1,0,1]
    v_sub_i16 v1, v2, v3 clamp
    v_min3_f16 v1, v2, v3, v4 op_sel:[0,1,0,0]
    v_max3_i16 v1, v1, s8, v4 op_sel:[0,0,1,1]
    v_med3_u16 v1, v2, v3, v4
    v_med3_f16 v1, v2, -v3, v4 op_sel:[1,0,0,1]
    v_mad_i32_i16 v1, v2, v3, v1 op_sel:[0,1,0,0]
    v_pack_b32_f16 v1, v2, v1 op_sel:[1,0,0]
    v_pack_b32_f16 v1, -v2, 1.0
    v_cvt_pknorm_i16_f16 v1, v2, v3 op_sel:[1,0,0]
    v_cvt_norm_u16_f16 v1, v2
    v_sat_pk_u8_i16 v1, v2
    s_mov_b64 exec, 0 | s_mul_hi_i32 s8, s8, s9 | s_mov_b64 exec, -1
    s_lshl2_add_u32 s8, s8, s9
    s_lshl4_add_u32 s8, s9, s8 | s_cmp_eq_u32 0, 0
    s_pack_ll_b32_b16 s8, s8, s9
    s_pack_lh_b32_b16 s9, s8, s9
    s_pack_hh_b32_b16 s8, s9, s8
    s_andn1_saveexec_b64 s[8:9], vcc | v_mov_b32 v1, 0 | s_mov_b64 exec, -1
    s_orn1_saveexec_b64 s[8:9], s[8:9]
    s_andn1_wrexec_b64 s[8:9], vcc | v_mov_b32 v1, 0 | s_mov_b64 exec, -1
    s_mov_b64 exec, vcc | s_andn2_wrexec_b64 s[8:9], s[8:9] | v_mov_b32 v1, 0 | s_mov_b64 exec, -1
    s_branch over | there: v_not_b32 v1, v1 | s_setpc_b64 s[12:13] | over: s_call_b64 s[12:13], there | s_cmp_eq_u32 0, 0
gfx803 gfx906
    v_mad_u16 v1, v2, v3, v4
    v_fma_f16 v1, v2, v3, v4
    v_mac_f16 v1, v2, v3
    s_mov_b32 m0, 1 | v_movrels_b32 v1, v2 | s_mov_b32 s8, m0
    s_mov_b32 m0, 2 | v_movreld_b32 v1, v2
    s_mov_b32 m0, 1 | v_movrelsd_b32 v1, v3
gfx900 gfx803
    ~v_mad_mix_f32 v1, v2, v3, v4 op_sel:[1,0,1] op_sel_hi:[1,0,1]
    ~v_mad_mixlo_f16 v1, v2, v3, v4
    ~v_mad_mixhi_f16 v1, v2, v3, -v4
gfx906 gfx90a
    v_add_f64 v[1:2], -v[3:4], v[1:2]
    v_mad_u64_u32 v[3:4], vcc, v1, v2, v[1:2]
    global_load_dwordx4 v[1:4], v[6:7], off
    global_store_dwordx3 v[6:7], v[1:3], off
    global_atomic_cmpswap v1, v[6:7], v[3:4], off glc
    v_mov_b32 v3, v6 | v_mov_b32 v4, v7 | global_load_dwordx2 v[3:4], v[3:4], off
    LDS | ds_read2_b32 v[1:2], v8 offset1:3
    global_load_short_d16 v1, v[6:7], off
    global_load_ubyte_d16_hi v1, v[6:7], off
gfx900 gfx942
    ~v_mad_f32 v1, v2, v3, v1 mul:2
    ~v_mad_legacy_f32 v1, -v2, v3, v4
    ~v_mac_f32_e64 v1, -v2, s8
    ~v_madmk_f32 v1, v2, 1.25, v3
    ~v_mad_mixhi_f16 v1, v2, v3, v4
    buffer_wbinvl1_vol
gfx90a gfx942
    buffer_invl2
gfx942 gfx90a
    buffer_inv sc1
    buffer_wbl2 sc0 sc1
gfx942 gfx906
    buffer_inv sc0 sc1
    buffer_wbl2 sc1
    global_load_short_d16 v1, v[6:7], off
    ds_write_b32 v5, v2 | ds_read_u8_d16_hi v1, v5
    v_pk_fmac_f16 v1, v2, v3
    v_pk_add_f32 v[2:3], v[2:3], s[8:9] op_sel:[1,0] op_sel_hi:[0,1]
    v_pk_mul_f32 v[2:3], v[2:3], 2.0 op_sel_hi:[1,0] neg_lo:[1,0]
    v_pk_fma_f32 v[2:3], v[2:3], v[4:5], v[2:3] op_sel:[0,0,1] neg_hi:[0,1,0]
    v_pk_mov_b32 v[2:3], v[2:3], v[2:3] op_sel:[1,0]
    v_lshl_add_u64 v[2:3], v[4:5], 3, v[2:3]
    v_lshl_add_u64 v[2:3], s[8:9], 0, v[2:3]
    v_lshl_add_u64 v[2:3], v[2:3], 1, -5
    v_mov_b64 v[2:3], 1.0
    v_mov_b64 v[2:3], -3
    s_max_u32 s8, s8, s8
    s_max_i32 s8, s8, s9
gfx906 gfx942
    s_max_i32 s8, s8, s8
gfx90a gfx908
    v_fmac_f64 v[2:3], 0xc1f00000, v[2:3]
    v_fmac_f64 v[2:3], -1536.0, v[2:3]
    v_accvgpr_write_b32 a0, s8 | v_accvgpr_mov_b32 a1, a0 | v_accvgpr_read_b32 v1, a1
gfx950 gfx942
    v_bitop3_b32 v1, v1, v2, s8 bitop3:0xd2
    v_bitop3_b16 v1, v2, v3, v4 bitop3:0x6c op_sel:[1,0,0,1]
    v_cvt_f32_bf16 v1, v2
    v_cvt_pk_f16_f32 v1, v1, v2
"""
SHORTHANDS = {
    "LDS": "v_lshlrev_b32 v8, 5, v0\nds_write_b128 v8, v[1:4]\nds_write_b128 v8, v[1:4] offset:16",
    "RESOURCE": "s_mov_b64 s[12:13], s[6:7]\ns_mov_b32 s14, 4096\ns_mov_b32 s15, 0x20000",
}
CASES_BY_ROUTE = cases_by_route(TABLE)
for route, cases in test_suggestions.CASES_BY_ROUTE.items():
    if route[0] != route[1] and not any(target.startswith("gfx1") for target in route):
        for case in (case for case in cases if case.text == case.meaning):
            may_round = case.text.startswith(("v_mac", "v_mad", "v_dot2", "v_fmac_f32_dpp"))
            CASES_BY_ROUTE[route].append(case._replace(text="~" * may_round + case.text))


def body_of(case):
    """SCC goes into s4, so that it is among the results."""
    lines = [SHORTHANDS.get(line, line) for line in case.text.removeprefix("~").splitlines()]
    return "\n".join(["s_bitcmp1_b32 s1, 0", *lines, "s_cselect_b32 s4, 1, 0"])


def port_and_rows(text, route):
    """A port, and the numbers of the rows that it has used."""
    with mock.patch.object(instructions, "_edit", wraps=instructions._edit) as edit:
        result = gcnasm.port(text=text, from_target=route[0], to_target=route[1])
    return result, {row.number for call in edit.call_args_list for row in call.args[1].rows}


def results_with(flags):
    return [*RESULTS, "s4"] if flags == "live" else RESULTS[:-2]


@cache
def ported(route, flags):
    return port_and_rows(kernel(map(body_of, CASES_BY_ROUTE[route]), results_with(flags)), route)


@pytest.mark.parametrize("route", CASES_BY_ROUTE, ids="-".join)
@pytest.mark.parametrize("flags", ["live", "dead"])
def test_each_rewrite_computes_what_the_original_does(route, flags):
    result, _ = ported(route, flags)
    results = results_with(flags)
    cases = CASES_BY_ROUTE[route]
    data = data_for([not case.text.startswith("~") for case in cases])
    compared = zip(cases, outcome(result.original, results, data), outcome(result.code, results, data), strict=True)
    assert [case.text for case, before, after in compared if not np.array_equal(before, after)] == []
    assert result.findings == []


# Each lane passes its number through scratch and LDS, by every kind of address, and adds up what comes back.
THROUGH_SCRATCH = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    ds_write_b32 v1, v0
    scratch_store_dword off, v0, off offset:8
    s_mov_b32 s6, 4
    v_mov_b32 v2, 4
    s_waitcnt vmcnt(0) lgkmcnt(0)
    scratch_load_dword v3, v2, s6
    v_mov_b32 v4, 8
    v_mov_b32 v6, v1
    s_mov_b64 s[8:9], src_private_base
    v_mov_b32 v5, s9
    flat_load_dword v8, v[4:5]
    s_mov_b64 s[8:9], src_shared_base
    v_mov_b32 v7, s9
    flat_load_dword v9, v[6:7]
    s_getreg_b32 s8, hwreg(HW_REG_SH_MEM_BASES, 0, 16)
    v_lshlrev_b32 v5, 16, s8
    flat_load_dword v10, v[4:5]
    s_getreg_b32 s8, hwreg(HW_REG_SH_MEM_BASES, 16, 16)
    v_lshlrev_b32 v7, 16, s8
    flat_load_dword v11, v[6:7]
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_add3_u32 v3, v3, v8, v9
    v_add3_u32 v3, v3, v10, v11
    global_store_dword v1, v3, s[4:5]
    s_endpgm
"""
WITHOUT_ARCHITECTED_SCRATCH = ("gfx803", "gfx900", "gfx90a")


@cache
def ported_scratch(target):
    descriptor = ".amdhsa_enable_private_segment 1\n.amdhsa_private_segment_fixed_size 16"
    text = kernel_source(THROUGH_SCRATCH, ["uint*"], target="gfx942", descriptor=descriptor, lds=256)
    return port_and_rows(
        text.replace("private_segment_fixed_size: 0", "private_segment_fixed_size: 16"), ("gfx942", target)
    )


@pytest.mark.parametrize("target", WITHOUT_ARCHITECTED_SCRATCH)
def test_scratch_and_the_apertures_are_reached_in_the_targets_own_way(target):
    result, _ = ported_scratch(target)
    sums = np.zeros(128, np.uint32)
    gcnasm.open_device("emu", check=True).load(result.code)["k"](2, 64, [sums])
    assert sums[:64].tolist() == [5 * lane for lane in range(64)]
    assert result.findings == []


def test_every_row_that_writes_instructions_has_a_case():
    ports = [*(ported(route, "live") for route in CASES_BY_ROUTE), *map(ported_scratch, WITHOUT_ARCHITECTED_SCRATCH)]
    covered = test_suggestions.rows_with_a_case().union(*(rows for _, rows in ports))
    rows = [row for row in (*all_replacements(), *all_differences()) if row.write]
    assert [(row.mnemonic, row.write[0]) for row in rows if row.number not in covered] == []
