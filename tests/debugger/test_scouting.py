"""In a large grid the scout runs most workgroups. It must miss no stop, and run no workgroup twice."""

import numpy as np
import pytest

from gcnasm.debugger.course import Course
from tests.debugger.support import all_stops, kernel_of

GROUPS = 100_000
# It adds to its array, so a workgroup that is run twice shows. One that finds a negative number there hangs.
ADD = f"""
.kernel add, block=64
.args i32* y
.sgprs y:2
.vgprs at, value, dead
  s_load_dwordx2 s[s_y:s_y+1], s[s_kernarg:s_kernarg+1], arg_y
  v_lshl_add_u32 v[v_at], s[s_group_x], 6, v[v_local_x]
  v_lshlrev_b32 v[v_at], 2, v[v_at]
  v_add_u32 v[v_dead], 1, v[v_at]
  s_waitcnt lgkmcnt(0)
  global_load_dword v[v_value], v[v_at], s[s_y:s_y+1]
  s_waitcnt vmcnt(0)
  v_cmp_gt_i32 vcc, 0, v[v_value]
hang:
  s_cbranch_vccnz hang
  v_add_u32 v[v_value], 1, v[v_value]
store:
  global_store_dword v[v_at], v[v_value], s[s_y:s_y+1]
  s_cmp_eq_u32 s[s_group_x], {GROUPS - 1}
  s_cbranch_scc0 done
last:
  s_nop 0
done:
  s_endpgm
.end_kernel
"""


@pytest.fixture
def slow_groups(monkeypatch):
    """The workgroups of each leg."""
    sizes = []
    start_leg = Course._start_leg
    monkeypatch.setattr(Course, "_start_leg", lambda self, groups: sizes.append(len(groups)) or start_leg(self, groups))
    return sizes


@pytest.mark.parametrize(
    ("set_stop", "groups"),
    [
        (lambda run: run.break_at("last"), [GROUPS - 1]),
        (lambda run: run.break_at("store", condition="group == 40000 || group >= 99998"), [40_000, 99_998, 99_999]),
        (lambda run: run.break_at("store", condition=f"v_dead == {256 * 70_000 + 9}"), [70_000]),
        (lambda run: run.watch(f"y[{64 * 50_000}]", 260, condition="v_dead > 0"), [50_000, 50_001]),
    ],
)
def test_far_stops_are_found_with_all_before_them_done(set_stop, groups, slow_groups):
    y = np.zeros((GROUPS, 64), np.int32)
    with kernel_of(ADD, threads=2).debug(GROUPS, 64, (y,)) as run:
        set_stop(run)
        for group in groups:
            stop = run.resume()
            assert stop.group == group
            assert stop.read("v_dead").tolist() == list(range(256 * group + 1, 256 * (group + 1), 4))
            assert y[:group].all()
            assert not y[group + 1 :].any()
        assert run.resume() is None
    assert (y == 1).all()
    assert sum(slow_groups) < GROUPS // 2


def test_a_far_fault_has_every_register():
    y = np.zeros(64 * 90_000 + 3, np.int32)
    with kernel_of(ADD, threads=2).debug(GROUPS, 64, (y,)) as run:
        (stop,) = all_stops(run)
    assert (stop.reason, stop.group, stop.read("v_dead")[0]) == ("fault", 90_000, 256 * 90_000 + 1)
    assert (y[:-3] == 1).all()


def test_a_far_hang_is_stopped_where_it_hangs():
    y = np.zeros((GROUPS, 64), np.int32)
    y[60_000, 5] = -1
    with kernel_of(ADD, threads=2).debug(GROUPS, 64, (y,), timeout=0.3) as run:
        while (stop := run.resume()).group < 60_000 or not stop.instruction.startswith("s_cbranch_vccnz"):
            assert stop.reason == "timeout"
    assert stop.group == 60_000
    assert (y[:60_000] == 1).all()
    assert y.max() == 1
