"""Profiles."""

import pytest

from gcnasm.emulator.instrument.profiler import class_of
from gcnasm.isa import isa_of, parse_target
from tests.emulator.harness import forms
from tests.emulator.short_kernels import STORE, launch, line_of
from tools.generate.coverage import sample


def test_a_profile_counts_instructions_and_bytes():
    body = f"s_mov_b32 s8, 5|again:|v_fma_f32 v2, v0, v0, v0 ; here|s_sub_u32 s8, s8, 1|s_cbranch_scc0 again|{STORE}"
    profile = launch(body, 3, 100, profile=True).profile
    each_wave = {
        "multiply-add": 6,
        "scalar": 7,
        "branch": 7,
        "vector": 1,
        "wait": 1,
        "scalar memory": 1,
        "vector memory": 1,
    }
    assert profile.by_class == {name: 6 * count for name, count in each_wave.items()}
    assert [count for line, count in profile.by_line.items() if line.endswith(f":{line_of(body, 'here')}")] == [36]
    assert (profile.bytes_read, profile.bytes_written) == (6 * 8, 300 * 4)


@pytest.mark.parametrize(("stride", "cycles"), [(0, 0), (4, 0), (8, 2), (128, 62), (132, 0)])
def test_bank_conflicts_follow_the_stride(stride, cycles):
    profile = launch(f"v_mul_u32_u24 v3, {stride}, v0|ds_read_b32 v2, v3", 1, 64, profile=True).profile
    assert (profile.bank_conflicts, profile.lds_bytes_read) == (cycles, 256)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("v_mfma_f32_4x4x1f32", "matrix"),
        ("v_dot2_f32_f16", "multiply-add"),
        ("v_mad_u32_u24", "vector"),
        ("ds_bpermute_b32", "lds"),
        ("buffer_wbinvl1", "vector memory"),
        ("s_memtime", "scalar memory"),
        ("s_swappc_b64", "branch"),
        ("s_sleep", "wait"),
        ("s_setprio", "scalar"),
    ],
)
def test_the_class_of_an_operation(name, expected):
    target = parse_target("gfx908")
    assert class_of(sample(forms("gfx908", name)[0], target), isa_of(target)) == expected


@pytest.mark.parametrize(
    ("target", "stride", "cycles"), [("gfx950", 128, 31), ("gfx950", 256, 63), ("gfx1100", 128, 62)]
)
def test_the_banks_are_the_target_s(target, stride, cycles):
    body = f"v_mul_u32_u24 v3, {stride}, v0|ds_read_b32 v2, v3"
    assert launch(body, 1, 64, target=target, profile=True).profile.bank_conflicts == cycles


def test_on_rdna_a_pair_is_one_instruction_and_each_wave_has_32_lanes():
    body = f"v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v1|s_delay_alu instid0(VALU_DEP_1)|{STORE}|s_wait_storecnt 0"
    profile = launch(body, 1, 96, target="gfx1201", profile=True).profile
    assert (profile.by_class["vector"], profile.by_class["wait"], profile.bytes_written) == (3 * 2, 3 * 3, 96 * 4)
