"""Traces."""

import pytest

import gcnasm
from tests.emulator.short_kernels import launch


def test_a_trace_follows_the_chosen_wave():
    lines = []
    launch("s_mul_i32 s8, s2, 7|v_cvt_f32_u32 v2, v0", 3, trace=lines.append, trace_wave=(2, 1))
    assert len(lines) == 6
    assert lines[3].endswith("s8 = 0xe")
    assert lines[4].endswith("v2 = 64.0, 65.0, 66.0, 67.0, ...")
    with pytest.raises(gcnasm.LaunchError, match="no wave 2 of workgroup 0"):
        launch("", trace=print, trace_wave=(0, 2))


def test_a_trace_calls_registers_by_the_sources_names():
    lines = []
    launch("v_sum = 2|v_mov_b32 v[v_sum], 7|v_add_co_u32 v2, vcc, 1, v2", trace=lines.append)
    assert lines[3].endswith(" v_sum (v2) = 0x7")
    assert lines[4].endswith(" vcc_lo = 0x0; vcc_hi = 0x0; v_sum (v2) = 0x8")


def test_only_a_result_that_is_a_float_is_shown_as_one():
    lines = []
    launch(
        "v_mov_b32 v2, 4.0|v_frexp_mant_f32 v3, v2|v_frexp_exp_i32_f32 v3, v2|v_cvt_u32_f32 v3, v2", trace=lines.append
    )
    assert [line.partition("v3 = ")[2] for line in lines[4:7]] == ["0.5", "0x3", "0x4"]


def test_a_trace_of_rdna_shows_both_results_of_a_pair_and_a_mask_of_32_lanes():
    lines = []
    body = "v_dual_mov_b32 v2, 5 :: v_dual_mov_b32 v3, v0|v_cmp_gt_u32 vcc_lo, 36, v0"
    launch(body, target="gfx1100", trace=lines.append, trace_wave=(0, 1))
    assert lines[3].endswith(" v2 = 0x5; v3 = 0x20, 0x21, 0x22, 0x23, ...")
    assert lines[4].endswith(" vcc_lo = 0xf")
