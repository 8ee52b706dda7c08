"""Lint and the checks on registers that are undefined in part, on EXEC, and on work-item ids."""

import numpy as np
import pytest

from tests.emulator.checking import checked, linted, rules_of
from tests.emulator.short_kernels import STORE, WAIT_LGKM, WAIT_VM, line_of, text_of
from tests.support import load_kernel

HALF_DEFINED = "v_lshl_or_b32 v3, v9, 16, v0"
STORES = {
    "byte 0": "global_store_byte v1, v2, s[4:5]",
    "byte 2": "global_store_byte_d16_hi v1, v2, s[4:5]",
    "low half": "global_store_short v1, v2, s[4:5]",
    "high half": "global_store_short_d16_hi v1, v2, s[4:5]",
}
# Each makes v2 from v9, which nothing has written. v0 is below 128.
PACKINGS = [
    "v_lshlrev_b32 v3, 8, v9|v_or_b32 v2, 7, v3",
    "v_lshrrev_b32 v2, 24, v9",
    "v_and_b32 v2, 0xff00, v9",
    "s_mov_b32 s8, 0xffff0000|v_and_or_b32 v2, v9, s8, v0",
    "v_or_b32 v2, 0xffff, v9",
    "s_mov_b32 s8, 0x0c040100|v_perm_b32 v2, v9, v0, s8",
    "v_mov_b32 v8, 0x01000500|v_perm_b32 v2, v9, v0, v8",
    "s_mov_b32 s8, 0xffff|v_bfi_b32 v2, s8, v0, v9",
    f"{HALF_DEFINED}|v_bfe_u32 v2, v3, 8, 16",
    f"{HALF_DEFINED}|v_bfrev_b32 v3, v3|v_lshrrev_b32 v3, 14, v3|v_and_b32 v2, 28, v3",
    "v_lshlrev_b32 v2, 3, v9",
    "v_alignbit_b32 v2, v9, v0, 8",
    "v_alignbyte_b32 v2, v0, v9, 1",
    "v_pack_b32_f16 v2, v0, v9",
    f"{HALF_DEFINED}|v_add_u32 v2, v3, v0",
    f"{HALF_DEFINED}|v_mul_u32_u24 v2, 3, v3",
    f"{HALF_DEFINED}|v_add_f16 v2, v0, v3",
    f"{HALF_DEFINED}|v_pk_add_u16 v2, v3, v0 op_sel:[1,0] op_sel_hi:[0,1]",
    f"{HALF_DEFINED}|v_mov_b32_sdwa v2, v3 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_2",
    f"{HALF_DEFINED}|v_cvt_f32_ubyte1 v2, v3",
    "v_mov_b32 v2, v9|v_add_u16_sdwa v2, v0, v0 dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE",
    f"v_mov_b32 v2, v9|global_load_short_d16_hi v2, v1, s[4:5] offset:1024|{WAIT_VM}",
    "v_mov_b32 v8, v0|v_lshrrev_b64 v[2:3], 16, v[8:9]",
    "v_readfirstlane_b32 s9, v9|s_pack_ll_b32_b16 s8, 5, s9|v_mov_b32 v2, s8",
]
THROUGH_LDS = [
    f"{HALF_DEFINED}|ds_write_b32 v1, v3|ds_read_b32 v2, v1",
    f"{HALF_DEFINED}|ds_write_b32 v1, v0|ds_write_b16_d16_hi v1, v3|ds_read_b32 v2, v1",
    f"{HALF_DEFINED}|v_mov_b32 v2, 0|ds_write_b32 v1, v3|ds_read_u16_d16_hi v2, v1 offset:2",
    "v_lshlrev_b32 v4, 3, v0|ds_write2_b32 v4, v0, v9 offset1:1|ds_read_b32 v2, v4 offset:2",
    "v_lshlrev_b32 v4, 4, v0|v_mov_b32 v8, 0|v_mov_b32 v10, 0|v_mov_b32 v11, 0|ds_write_b128 v4, v[8:11]"
    f"|ds_read_b96 v[12:14], v4|{WAIT_LGKM}|v_alignbit_b32 v2, v14, v13, 16",
]
ALL_STORES = "|".join(f"{store} offset:{512 * number}" for number, store in enumerate(STORES.values()))


def parts_that_vary(packing):
    """Those whose bytes change with what is in v9, on the emulator with no checks."""
    body = f"s_load_dword s20, s[0:1], 8|{WAIT_LGKM}|v_mov_b32 v9, s20|{packing}|{WAIT_LGKM}|{ALL_STORES}"
    kernel = load_kernel(text_of(body), ["int*", "uint"], lds=2048)
    results = np.zeros((3, 1024), np.int32)
    for result, garbage in zip(results, (0, 0xFFFFFFFF, 0x3C5A3C5A), strict=True):
        kernel(1, 1, (result, garbage))
    return {part for number, part in enumerate(STORES) if len(set(results[:, 128 * number])) > 1}


def parts_reported(find, packing):
    return {part for part, store in STORES.items() if find(f"{packing}|{WAIT_LGKM}|{store}")}


@pytest.mark.parametrize("packing", PACKINGS)
def test_both_tools_report_just_the_bytes_that_depend_on_garbage(packing):
    expected = parts_that_vary(packing)
    assert parts_reported(checked, packing) == expected
    assert parts_reported(linted, packing) == expected


@pytest.mark.parametrize("packing", THROUGH_LDS)
def test_the_checks_follow_bytes_through_lds(packing):
    expected = parts_that_vary(packing)
    assert 0 < len(expected) < len(STORES)
    assert parts_reported(checked, packing) == expected


def test_a_mask_that_is_known_only_at_run_time_decides_lane_by_lane():
    mask = "v_cmp_gt_u32 vcc, 5, v0|v_cndmask_b32 v8, 0, -1, vcc"
    (found,) = checked(f"{mask}|v_and_b32 v2, v8, v9|{STORE}")
    assert found.count == 5


def test_a_value_that_matters_twice_is_one_finding():
    body = f"v_lshlrev_b32 v2, 8, v9 ; here|{STORE}|{STORE} offset:512"
    for find in (checked, linted):
        assert [found.line for found in find(body)] == [line_of(body, "here")]


@pytest.mark.parametrize(
    "restore",
    [
        "s_mov_b64 exec, s[20:21] ; here",
        "s_mov_b64 exec, 1|s_or_b64 exec, exec, s[20:21] ; here",
        "s_mov_b32 s20, exec_lo|s_mov_b64 exec, s[20:21] ; here",
        "s_mov_b32 exec_hi, s21 ; here",
        "s_and_saveexec_b64 s[22:23], s[20:21] ; here|s_mov_b64 exec, s[22:23]",
    ],
)
def test_exec_is_restored_from_what_nothing_wrote(restore):
    for find in (checked, linted):
        assert [(found.line, found.variety) for found in find(restore)] == [(line_of(restore, "here"), "exec")]
        assert find(f"s_mov_b64 s[20:21], exec|{restore}") == []


def store_with_ids(body, enabled, target="gfx942", block=(4, 4, 4)):
    """What lint and the checks find when v2 is stored."""
    body += f"|v_and_b32 v1, 0x3ff, v0|v_lshlrev_b32 v1, 2, v1|{STORE}"
    options = {"target": target, "descriptor": f".amdhsa_system_vgpr_workitem_id {enabled}"}
    return linted(body, **options), checked(body, block=block, **options)


@pytest.mark.parametrize(
    ("extraction", "dimension", "target"),
    [
        ("v_bfe_u32 v2, v0, 10, 10", 1, "gfx90a"),
        ("v_lshrrev_b32 v2, 20, v0", 2, "gfx942"),
        ("v_lshrrev_b32 v3, 10, v0|v_lshrrev_b32 v2, 10, v3", 2, "gfx942"),
        ("v_mov_b32 v5, v0|v_and_b32 v2, 0xffc00, v5", 1, "gfx942"),
        ("s_mov_b32 s8, 0x3ff00000|v_and_b32 v2, s8, v0", 2, "gfx950"),
        ("v_add_u32 v2, 1, v2", 2, "gfx906"),
    ],
)
def test_a_work_item_id_must_be_enabled(extraction, dimension, target):
    for (found,) in store_with_ids(extraction, dimension - 1, target):
        assert f".amdhsa_system_vgpr_workitem_id to {dimension}" in found.help
    assert store_with_ids(extraction, dimension, target) == ([], [])


@pytest.mark.parametrize(
    "body",
    [
        "v_mov_b32 v31, v0|v_and_b32 v2, 0x3ff, v31",
        "v_lshrrev_b32 v2, 6, v0",
        "v_lshrrev_b32 v3, 10, v0|v_lshrrev_b32 v4, 10, v3|v_mov_b32 v2, v0",
        "v_or_b32 v3, 0x400, v0|v_lshrrev_b32 v2, 10, v3",
    ],
)
def test_all_of_v0_may_be_used_as_x_and_the_other_ids_unpacked_in_vain(body):
    assert store_with_ids(body, 0) == ([], [])


def test_an_id_that_is_not_enabled_is_right_in_a_block_that_is_flat():
    _, found = store_with_ids("v_bfe_u32 v2, v0, 10, 10", 0, block=64)
    assert rules_of(found) == set()


@pytest.mark.parametrize(
    ("code", "is_reported"),
    [
        (f"{HALF_DEFINED}|s_mov_b32 s8, 0x30000|v_mul_lo_u32 v2, v3, s8", False),
        (f"{HALF_DEFINED}|s_mov_b32 s8, 0x30001|v_mul_lo_u32 v2, v3, s8", True),
        (
            f"{HALF_DEFINED}|v_readfirstlane_b32 s9, v3|s_mov_b32 s8, 0x30000|s_mul_i32 s9, s9, s8|v_mov_b32 v2, s9",
            False,
        ),
        (f"{HALF_DEFINED}|v_readfirstlane_b32 s9, v3|s_mul_i32 s9, s9, 0x30000|v_mov_b32 v2, s9", False),
        ("v_lshl_or_b32 v3, v9, 8, v0|v_or_b32 v3, 0x100, v3|v_ffbl_b32 v2, v3", False),
        ("v_lshl_or_b32 v3, v9, 9, v0|v_ffbl_b32 v2, v3", True),
    ],
)
@pytest.mark.parametrize("target", ["gfx906", "gfx1100"])
def test_the_values_of_other_bits_can_hide_garbage(code, is_reported, target):
    assert bool(checked(f"{code}|{STORE}", target=target)) == is_reported


@pytest.mark.parametrize(
    ("code", "is_reported"),
    [
        (f"{HALF_DEFINED}|v_bcnt_u32_b32 v2, v0, v3|v_and_b32 v2, 0xffff, v2", False),
        (f"{HALF_DEFINED}|v_bcnt_u32_b32 v2, v3, v0|v_and_b32 v2, 0xffff, v2", True),
        (f"{HALF_DEFINED}|v_bfi_b32 v2, v3, -16, -1", False),
        (f"{HALF_DEFINED}|v_bfi_b32 v2, v3, 15, -1", True),
    ],
)
def test_garbage_shows_only_where_it_can_change_the_result(code, is_reported):
    assert bool(checked(f"{code}|{STORE}")) == is_reported
