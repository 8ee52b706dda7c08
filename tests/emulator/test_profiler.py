"""Profiles."""

import pytest

from gcnasm.emulator.instrument.profiler import class_of
from gcnasm.isa.operations import operation_named
from tests.emulator.short_kernels import STORE, launch, line_of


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
    assert class_of(operation_named(name)) == expected
