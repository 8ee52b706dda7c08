"""Barriers across the grid of a cooperative launch, of both kinds."""

import dataclasses
import struct

import numpy as np
import pytest

import gcnasm
from tests.emulator.device_library import build, launch
from tests.support import load_kernel
from tests.support.tiers import translated

ROTATE = """
KERNEL k(int *values, int rounds, int quitter, int careless_round) {
    int count = __builtin_amdgcn_grid_size_x();
    if (GROUP == quitter) return;
    values[ITEM] = ITEM;
    for (int round = 0; round < rounds; round++) {
        sync();
        int moved = values[(ITEM + 131) % count];
        if (round != careless_round) sync();
        values[ITEM] = moved;
    }
}"""
WITH_GWS = "DEVICE void __ockl_grid_sync();\n#define sync __ockl_grid_sync" + ROTATE
# Debian's library is older than this kind. The arrivals are the low half of dword 8, and dword 10 counts the workgroups.
WITH_ATOMICS = (
    """
DEVICE void sync() {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
    __builtin_amdgcn_s_barrier();
    if (LANE == 0) {
        unsigned *info = ((unsigned **)__builtin_amdgcn_implicitarg_ptr())[11];
        unsigned groups = info[10], ticket = __atomic_fetch_add(info + 8, 1, __ATOMIC_RELAXED);
        if (ticket % 65536 + 1 == groups) __atomic_fetch_add(info + 8, 65536 - groups, __ATOMIC_RELAXED);
        while (__atomic_load_n(info + 8, __ATOMIC_RELAXED) / 65536 == ticket / 65536) __builtin_amdgcn_s_sleep(1);
    }
    __builtin_amdgcn_s_barrier();
}"""
    + ROTATE
)
KINDS = {"gfx803": (WITH_GWS, 4), "gfx90a": (WITH_GWS, 5), "gfx942": (WITH_ATOMICS, 5)}
ROUNDS = 6


def rotate(target, groups=12, *, quitter=-1, careless_round=-1, is_cooperative=True, **options):
    """The findings. If there are none, the result must be right."""
    source, version = KINDS[target]
    device = gcnasm.open_device("emu", **options)
    device.pacing = dataclasses.replace(device.pacing, deadlock_seconds=0.05)
    kernel = device.load(build(source, target, version=version))["k"]
    count = groups * 128
    values = device.empty(count, np.int32)
    outcome = launch(kernel, groups, 128, values, ROUNDS, quitter, careless_round, is_cooperative=is_cooperative)
    if not outcome.findings:
        np.testing.assert_array_equal(values.to_host(), (np.arange(count) + 131 * ROUNDS) % count)
    return outcome


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 3}, {"pedantic": True}])
@pytest.mark.parametrize("groups", [1, 12])
@pytest.mark.parametrize("target", KINDS)
def test_workgroups_meet(target, groups, options):
    assert rotate(target, groups, **options).findings == []


@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_translated_code(target):
    with translated(pause=30) as jobs:
        assert rotate(target, threads=2).findings == []
    assert jobs


def test_an_unoptimised_barrier_gives_way_at_once():
    device = gcnasm.open_device("emu")
    kernel = device.load(build(WITH_ATOMICS, "gfx942", "-O0"))["k"]
    values = device.empty(256, np.int32)
    result = device.dispatch(
        kernel, (4, 1, 1), (64, 1, 1), struct.pack("<Q3i", values.address, 1, -1, -1), is_cooperative=True, profile=True
    )
    np.testing.assert_array_equal(values.to_host(), (np.arange(256) + 131) % 256)
    assert result.profile.instructions < 100_000


def test_a_gws_count_is_one_register_where_it_must_be_even():
    device = gcnasm.open_device("emu", pedantic=True)
    body = "s_mov_b32 m0, 0\nv_mov_b32 v2, 0\nds_gws_barrier {} gds\ns_waitcnt 0\ns_endpgm"
    for register, rules in (("v2", set()), ("v4", {"undefined-register"})):
        kernel = load_kernel(body.format(register), target="gfx90a", device=device)
        assert launch(kernel, 1, 1, is_cooperative=True).rules == rules


@pytest.mark.parametrize("target", KINDS)
def test_a_grid_that_just_fits_the_device(target):
    assert rotate(target, 16, compute_units=1).findings == []
    with pytest.raises(gcnasm.LaunchError, match=r"all its 17 workgroups.*holds 16"):
        rotate(target, 17, compute_units=1)


@pytest.mark.parametrize("careless_round", [0, 2, ROUNDS - 1])
@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_a_missing_barrier_is_a_race_whichever_others_there_are(target, careless_round):
    assert rotate(target, careless_round=careless_round, check=True).rules == {"global-race"}


@pytest.mark.parametrize("target", KINDS)
def test_a_barrier_in_an_ordinary_launch(target):
    (finding,) = rotate(target, is_cooperative=False).findings
    assert finding.rule == "grid-sync"
    assert "the launch is not cooperative" in finding.message


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_a_workgroup_that_ends_early_is_a_deadlock(target, threads):
    outcome = rotate(target, quitter=5, threads=threads)
    assert outcome.rules == {"deadlock"}
    assert "others that have ended" in outcome.findings[0].message
    assert "1 of 12 workgroups finished" in outcome.findings[0].message


# Workgroup 0 sets up resource 3, by m0 and its offset, for two waves. After a barrier of all three workgroups, the second
# hands a value to the first through that.
PAIR = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_mov_b32 m0, 0x10000
    v_mov_b32 v2, 1
    s_cmp_eq_u32 s2, 0
    s_cbranch_scc0 meet
    ds_gws_init v2 offset:2 gds
meet:
    s_waitcnt 0
    s_mov_b32 m0, 0
    v_mov_b32 v3, 2
    ds_gws_barrier v3 gds
    s_waitcnt 0
    s_cmp_eq_u32 s2, 2
    s_cbranch_scc1 {third}
    s_cmp_eq_u32 s2, 1
    s_cbranch_scc0 wait
    global_store_dword v0, v3, s[4:5]
wait:
    s_waitcnt 0
    ds_gws_barrier v2 offset:3 gds
    s_waitcnt 0
    s_cmp_eq_u32 s2, 1
    s_cbranch_scc1 end
read:
    global_load_dword v4, v0, s[4:5]
    s_waitcnt 0
    s_cmp_eq_u32 s2, 0
    s_cbranch_scc0 end
    global_store_dword v0, v4, s[4:5] offset:4
end:
    s_endpgm
"""


@pytest.mark.parametrize(("third", "rules"), [("end", set()), ("read", {"global-race"})])
def test_a_barrier_of_some_workgroups_orders_only_those(third, rules):
    device = gcnasm.open_device("emu", pedantic=True)
    kernel = load_kernel(PAIR.format(third=third), ["int*"], device=device)
    values = device.to_device(np.zeros(2, np.int32))
    assert launch(kernel, 3, 1, values, is_cooperative=True).rules == rules
    assert values.to_host().tolist() == [2, 2]


@pytest.mark.parametrize(
    ("target", "first", "words"),
    [("gfx942", "s_nop 0", "resource 0, which neither"), ("gfx906", "s_mov_b64 exec, 0", "no lane on")],
)
def test_a_barrier_whose_result_no_manual_gives(target, first, words):
    kernel = load_kernel(f"{first}\nds_gws_barrier v0 gds\ns_endpgm", target=target)
    (finding,) = launch(kernel, 1, 1, is_cooperative=True).findings
    assert finding.rule == "grid-sync"
    assert words in finding.message
