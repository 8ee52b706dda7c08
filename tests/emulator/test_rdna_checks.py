"""The checks on RDNA: its own counters, its stores, and gfx12's barrier in two halves."""

import pytest

from tests.emulator.checking import checked, rules_of
from tests.emulator.short_kernels import STORE, line_of
from tests.support import WAVE64

LOAD = "global_load_dword v2, v1, s[4:5]"
SIGNAL = "s_barrier_signal -1"
AWAIT = "s_barrier_wait -1"
STORE_WAITS = {
    "gfx1030": "s_waitcnt_vscnt null, 0",
    "gfx1100": "s_waitcnt_vscnt null, 0",
    "gfx1201": "s_wait_storecnt 0",
}


@pytest.mark.parametrize("descriptor", ["", WAVE64])
@pytest.mark.parametrize(
    ("target", "load", "useless", "wait"),
    [
        (
            "gfx1030",
            f"{LOAD}|{STORE.replace('v2', 'v0')}",
            "s_waitcnt vmcnt(1)",
            "s_waitcnt vmcnt(0)",
        ),  # stores count apart
        ("gfx1100", LOAD, "s_waitcnt_vscnt null, 0", "s_waitcnt vmcnt(0)"),
        ("gfx1201", LOAD, "s_wait_storecnt 0", "s_wait_loadcnt 0"),
        ("gfx1201", "ds_store_b32 v1, v0|ds_load_b32 v2, v1", "s_wait_kmcnt 0", "s_wait_dscnt 0"),
    ],
)
def test_a_load_needs_the_wait_of_its_own_counter(target, load, useless, wait, descriptor):
    use = "v_add_nc_u32 v3, 1, v2 ; here"
    faulty = f"{load}|{useless}|{use}"
    (found,) = checked(faulty, target=target, descriptor=descriptor)
    assert (found.rule, found.line) == ("missing-wait", line_of(faulty, "here"))
    assert f"`{wait}`" in found.help
    assert checked(f"{load}|{wait}|{use}", target=target, descriptor=descriptor) == []


def hand_over(target, between, signal):
    """Workgroup 0 stores a value and then signals. Workgroup 1 polls the flag, and reads the value."""
    group, uncached = ("ttmp9", "scope:SCOPE_DEV") if target == "gfx1201" else ("s2", "glc")
    return "|".join(
        [
            f"v_mov_b32 v4, 0|v_mov_b32 v6, 1|s_cmp_eq_u32 {group}, 0|s_cbranch_scc0 spin",
            f"global_store_dword v4, v6, s[4:5] offset:4 ; store|{between}|{signal} v4, v6, s[4:5] ; signal|s_endpgm",
            f"spin:|global_load_dword v2, v4, s[4:5] {uncached}|s_waitcnt 0|v_cmp_eq_u32 vcc_lo, 0, v2|s_cbranch_vccnz spin",
            f"global_load_dword v3, v4, s[4:5] offset:4 {uncached}|s_waitcnt 0",
        ]
    )


@pytest.mark.parametrize("signal", ["global_store_dword", "global_atomic_add"])
@pytest.mark.parametrize("target", STORE_WAITS)
def test_a_store_must_have_finished_when_another_workgroup_is_signalled(target, signal):
    faulty = hand_over(target, "s_wait_loadcnt 0" if target == "gfx1201" else "s_waitcnt vmcnt(0)", signal)
    (found,) = checked(faulty, 2, 1, target=target)
    assert (found.rule, found.line) == ("missing-wait", line_of(faulty, "signal"))
    assert line_of(faulty, "store") in [place.line for place in found.related]
    assert f"`{STORE_WAITS[target]}`" in found.help
    assert checked(hand_over(target, STORE_WAITS[target], signal), 2, 1, target=target) == []


WRITE = "ds_store_b32 v1, v0|s_wait_dscnt 0"
READ_OTHER_WAVE = "v_xor_b32 v3, 128, v1|ds_load_b32 v2, v3|s_wait_dscnt 0"


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        (f"{WRITE}|{SIGNAL}|{AWAIT}|{READ_OTHER_WAVE}", set()),
        (f"{WRITE}|{SIGNAL}|v_mov_b32 v5, 0|ds_load_b32 v2, v1|{AWAIT}|{READ_OTHER_WAVE}", set()),
        (f"{WRITE}|{SIGNAL}|{AWAIT}|{SIGNAL}|{WRITE}|{AWAIT}|{READ_OTHER_WAVE}", {"lds-race"}),
        (f"{WRITE}|{SIGNAL}|{AWAIT}|{WRITE}|{SIGNAL}|{READ_OTHER_WAVE}|{AWAIT}", {"lds-race"}),
        (AWAIT, {"deadlock"}),
    ],
)
def test_a_split_barrier_orders_what_is_before_the_signal_with_what_is_after_the_wait(body, rules):
    assert rules_of(checked(body, 1, 64, target="gfx1201")) == rules


@pytest.mark.parametrize(("half", "rules"), [("l", set()), ("h", {"undefined-register"})])
def test_a_16_bit_result_defines_only_its_own_half(half, rules):
    body = f"v_mov_b16 v2.l, 1|v_cvt_u32_u16 v2, v2.{half}|{STORE}"
    assert rules_of(checked(body, target="gfx1100")) == rules


@pytest.mark.parametrize(("target", "rules"), [("gfx1100", set()), ("gfx1201", {"undefined-register"})])
def test_on_gfx12_no_sgpr_has_the_workgroup_s_number(target, rules):
    assert rules_of(checked(f"v_mov_b32 v2, s2|{STORE}", target=target)) == rules
