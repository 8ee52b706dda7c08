"""Waves and workgroups that wait for each other."""

import threading

import numpy as np
import pytest

import gcnasm
from gcnasm.emulator import Emulator
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.machine.pacing import Pacing
from gcnasm.emulator.machine.services import launch_services
from tests.support import CASES, gcnasm_command, load_kernel
from tests.support.tiers import translated
from tools.opencl import compile_kernel

GRID_BARRIER = CASES / "other" / "grid_barrier.s"
# A gfx906 compute unit holds 10 waves on each of 4 SIMDs (Vega manual 1.1, and LLVM's getMaxWavesPerEU).
WAVES_A_UNIT = 40

# Stream-K's fix-up: each workgroup adds its number to what the next one publishes, and then publishes that.
# s[4:5] holds the flags, s[6:7] the sums, and s8 the number of the workgroup that waits for none.
CHAIN = """
    s_load_dwordx4 s[4:7], s[0:1], 0
    s_load_dwordx2 s[8:9], s[0:1], 16
    s_lshl_b32 s10, s2, 2
    s_mov_b64 exec, 1
    s_waitcnt lgkmcnt(0)
    s_add_u32 s11, s10, s9
    v_mov_b32 v1, s10
    v_mov_b32 v2, s11
    v_mov_b32 v3, 0
    s_cmp_eq_u32 s2, s8
    s_cbranch_scc1 publish
spin:
    {wait}
    global_load_dword v3, v2, s[6:7] glc
    s_waitcnt vmcnt(0)
publish:
    v_add_u32 v3, s2, v3
    global_store_dword v1, v3, s[6:7] glc
    s_waitcnt vmcnt(0)
    {signal}
    s_endpgm
"""
SCALAR_FLAG = {
    "wait": "s_load_dword s12, s[4:5], s11 glc\ns_waitcnt lgkmcnt(0)\ns_cmp_eq_u32 s12, 1\ns_cbranch_scc0 spin",
    "signal": "s_mov_b32 s12, 1\ns_store_dword s12, s[4:5], s10 glc\ns_dcache_wb",
}
VECTOR_FLAG = {
    "wait": "global_load_dword v4, v2, s[4:5] glc\ns_waitcnt vmcnt(0)\nv_cmp_eq_u32 vcc, 0, v4\ns_cbranch_vccnz spin",
    "signal": "v_mov_b32 v4, 1\nglobal_atomic_add v1, v4, s[4:5]",
}
# The load is in a function, so nothing shows that the loop polls.
HIDDEN_FLAG = VECTOR_FLAG | {
    "wait": """s_call_b64 s[14:15], look
        v_cmp_eq_u32 vcc, 0, v4
        s_cbranch_vccnz spin
        s_branch seen
    look:
        global_load_dword v4, v2, s[4:5] glc
        s_waitcnt vmcnt(0)
        s_setpc_b64 s[14:15]
    seen:"""
}


def grid_barrier(**options):
    return gcnasm.open_device("emu", **options).load(gcnasm.assemble(GRID_BARRIER))["k"]


def run_chain(flag, groups, *, waits_for_later=True, **options):
    kernel = load_kernel(
        CHAIN.format(**flag), ["int*", "int*", "int", "int"], device=gcnasm.open_device("emu", **options), vgprs=8
    )
    flags, sums = np.zeros((2, groups), np.int32)
    last, step = (groups - 1, 4) if waits_for_later else (0, -4)
    kernel(groups, 64, (flags, sums, last, step), timeout=60)
    numbers = np.arange(groups)
    np.testing.assert_array_equal(sums, numbers[::-1].cumsum()[::-1] if waits_for_later else numbers.cumsum())


@pytest.fixture
def quick_deadlocks(monkeypatch):
    monkeypatch.setattr(Emulator, "pacing", Pacing(deadlock_seconds=0.01))


@pytest.mark.parametrize("options", [[], ["--check"]])
def test_the_grid_barrier_case_gives_its_stated_result(options):
    result = gcnasm_command("run", GRID_BARRIER, "--device", "emu", "--grid", 60, *options, "zeros:u32:1", 60)
    assert result.returncode == 0, result.stderr
    assert "[60]" in result.stdout


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 3}, {"check": True}])
def test_a_grid_barrier_finishes_on_a_full_device(options):
    count, groups = np.zeros(1, np.uint32), 7 * WAVES_A_UNIT
    grid_barrier(compute_units=7, **options)(groups, 64, (count, groups), timeout=60)
    assert count[0] == groups


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 3}, {"check": True}])
def test_one_workgroup_too_many_is_reported(options, quick_deadlocks):
    count, groups = np.zeros(1, np.uint32), 2 * WAVES_A_UNIT + 1
    with pytest.raises(gcnasm.KernelFault) as caught:
        grid_barrier(compute_units=2, **options)(groups, 64, (count, groups), timeout=60)
    found = caught.value.diagnostics[0]
    assert found.rule == "deadlock" and 12 <= found.line <= 17
    assert "would hang on a GPU" in found.message and "holds 80" in found.help
    assert count[0] == groups - 1


def test_lds_lowers_what_the_device_holds(quick_deadlocks):
    kernel, count = grid_barrier(compute_units=3), np.zeros(1, np.uint32)
    kernel(6, 64, (count, 6), shared_mem=32768, timeout=60)
    with pytest.raises(gcnasm.KernelFault, match="the 6 workgroups that the device holds"):
        kernel(7, 64, (count * 0, 7), shared_mem=32768, timeout=60)


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 2}, {"check": True}])
@pytest.mark.parametrize("flag", [SCALAR_FLAG, VECTOR_FLAG])
def test_stream_k_finishes(flag, options):
    run_chain(flag, 304, **options)


@pytest.mark.parametrize("threads", [1, 3])
def test_waiting_for_earlier_workgroups_needs_no_room(threads):
    run_chain(VECTOR_FLAG, 5000, waits_for_later=False, compute_units=1, threads=threads)


@pytest.mark.parametrize("options", [{"threads": 1}, {"check": True}])
def test_a_loop_that_is_not_known_to_poll_gives_way_too(options, monkeypatch):
    monkeypatch.setattr(Emulator, "pacing", Pacing(patience=1_000_000))
    run_chain(HIDDEN_FLAG, 6, **options)


def test_a_translated_loop_gives_way():
    with translated(pause=5) as jobs:
        run_chain(VECTOR_FLAG, 200, threads=1)
    assert jobs


@pytest.mark.parametrize("target", ["gfx803", "gfx942"])
@pytest.mark.parametrize("check", [False, True])
def test_compiled_grid_barriers_with_several_waves(target, check):
    source = """
        kernel void k(global atomic_int *arrived, global int *values, int groups) {
          int group = __builtin_amdgcn_workgroup_id_x(), item = __builtin_amdgcn_workitem_id_x();
          for (int round = 0; round < 3; round++) {
            if (item == 200) values[(round + 1) * groups + group] = values[round * groups + (group + 1) % groups] + 1;
            __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
            __builtin_amdgcn_s_barrier();
            if (item == 0) {
              __opencl_atomic_fetch_add(arrived, 1, __ATOMIC_RELEASE, __OPENCL_MEMORY_SCOPE_DEVICE);
              while (__opencl_atomic_load(arrived, __ATOMIC_ACQUIRE, __OPENCL_MEMORY_SCOPE_DEVICE) < (round + 1) * groups);
            }
            __builtin_amdgcn_s_barrier();
          }
        }
    """
    kernel = gcnasm.open_device("emu", threads=1, check=check).load(compile_kernel(source, target, "-cl-std=CL2.0"))[
        "k"
    ]
    values = np.zeros((4, 50), np.int32)
    values[0] = 100 * np.arange(50)
    kernel(50, 256, (np.zeros(1, np.int32), values, 50), timeout=60)
    np.testing.assert_array_equal(values[3], np.roll(values[0], -3) + 3)


def test_a_kernel_that_gives_up_waiting_is_not_stopped(quick_deadlocks):
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_mov_b32 s6, 3000
        s_waitcnt lgkmcnt(0)
    spin:
        s_sub_u32 s6, s6, 1
        s_cbranch_scc1 out
        s_load_dword s7, s[4:5], 0 glc
        s_waitcnt lgkmcnt(0)
        s_cmp_eq_u32 s7, 0
        s_cbranch_scc1 spin
    out:
        s_mov_b32 s6, 1
        s_atomic_add s6, s[4:5], 4
        s_endpgm
    """
    kernel, words = (
        load_kernel(body, ["int*"], device=gcnasm.open_device("emu", compute_units=1)),
        np.zeros(2, np.int32),
    )
    kernel(3, 64, (words,), shared_mem=32768, timeout=60)
    assert words[1] == 3


def test_a_host_thread_can_end_the_wait():
    count = np.zeros(1, np.uint32)
    release = threading.Timer(0.2, count.fill, [1000])
    release.start()
    grid_barrier(compute_units=1)(100, 64, (count, 1000), timeout=60)
    release.join()
    assert count[0] >= 1000


def test_a_kernel_that_never_waits_has_one_worker_and_no_op_that_gives_way(monkeypatch):
    workers = []

    def make_worker(dispatch):
        workers.append(Worker(dispatch))
        return workers[-1]

    monkeypatch.setattr(launch_services, "Worker", make_worker)
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_mov_b32 s6, 0
        s_waitcnt lgkmcnt(0)
    next:
        s_load_dword s7, s[4:5], s6 glc
        s_add_u32 s6, s6, 4
        s_waitcnt lgkmcnt(0)
        s_cmp_eq_u32 s7, 0
        s_cbranch_scc1 next
        s_endpgm
    """
    load_kernel(body, ["int*"], device=gcnasm.open_device("emu", threads=1))(
        500, 64, (np.eye(100, dtype=np.int32)[-1],)
    )
    (worker,) = workers
    assert not worker.program.lowered.polls


def test_a_wave_that_polls_lets_the_others_run_under_a_trace(tmp_path):
    text = (CASES / "correct" / "waves_poll_a_flag.s").read_text()
    (path := tmp_path / "k.s").write_text(text.replace("s_cbranch_scc0 spin", "s_cbranch_scc1 spin"))  # wave 0 waits
    lines = []
    kernel = gcnasm.open_device("emu").load(gcnasm.assemble(path))["k"]
    kernel(1, 128, (np.zeros(1, np.uint32),), trace=lines.append, timeout=10)
    assert sum("ds_read_b32" in line for line in lines) in (1, 2, 3) and "s_endpgm" in lines[-1]
