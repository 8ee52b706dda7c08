"""An execution stops, is looked at, and resumes."""

import struct

import numpy as np
import pytest

import gcnasm
from gcnasm.emulator.machine.pacing import Pacing
from gcnasm.emulator.machine.stops import StopReason
from gcnasm.isa import registers as reg
from tests.support import load_kernel

ONE = (1, 1, 1)
# Each work-item puts three times its id in LDS, and stores what its mirror image in a workgroup of 100 put there.
MIRROR = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    v_mul_u32_u24 v2, 3, v0
    ds_write_b32 v1, v2
    s_waitcnt lgkmcnt(0)
    s_barrier
    v_sub_u32 v3, 396, v1
    ds_read_b32 v4, v3
    s_mul_i32 s6, s2, 400
    v_add_u32 v1, s6, v1
    s_waitcnt lgkmcnt(0)
    global_store_dword v1, v4, s[4:5]
    s_endpgm
"""
# Each workgroup waits until the first dword is set, and then adds that to its own.
GATE = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_waitcnt lgkmcnt(0)
wait:
    s_load_dword s6, s[4:5], 0 glc
    s_waitcnt lgkmcnt(0)
    s_cmp_eq_u32 s6, 0
    s_cbranch_scc1 wait
    s_lshl2_add_u32 s7, s2, 4
    s_atomic_add s6, s[4:5], s7
    s_endpgm
"""
# Each workgroup adds up the numbers below 3,000, and then adds that to its own dword.
SUM = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_mov_b32 s6, 0
    s_mov_b32 s7, 0
again:
    s_add_u32 s6, s6, s7
    s_add_u32 s7, s7, 1
    s_cmp_lt_u32 s7, 3000
    s_cbranch_scc1 again
    s_lshl_b32 s7, s2, 2
    s_waitcnt lgkmcnt(0)
    s_atomic_add s6, s[4:5], s7
    s_endpgm
"""


def pointer_to(array):
    return struct.pack("<Q", array.address)


def resume_until(execution, operation):
    """The traced wave, once it has run an instruction."""
    while stop := execution.resume():
        assert stop.reason is StopReason.INSTRUMENT
        if stop.wave.lowered.instruction(stop.wave.stopped_at).operation.name == operation:
            return stop.wave
    raise AssertionError(f"the wave never ran {operation}")


def test_a_wave_is_stopped_read_and_resumed_to_the_right_result():
    device = gcnasm.open_device("emu")
    kernel = load_kernel(MIRROR, ["int*"], device=device, lds=400)
    out = device.to_device(np.full((3, 100), -1, np.int32))
    mirrored = list(range(297, -1, -3))
    lines = []
    with device.start(kernel, (3, 1, 1), (100, 1, 1), pointer_to(out), trace=lines.append, trace_wave=(1, 1)) as run:
        wave = resume_until(run, "s_barrier")
        assert (wave.group, wave.index, wave.sgprs[2]) == ((1, 0, 0), 1, 1)
        assert wave.sgprs[4:6].tobytes() == pointer_to(out)
        assert (wave.exec, wave.active_lanes) == ((1 << 36) - 1, list(range(36)))
        assert wave.vgprs[2, :36].tolist() == wave.register(reg.V0 + 2)[:36].tolist() == list(range(192, 300, 3))
        assert wave.lds.view(np.int32)[:100].tolist() == list(range(0, 300, 3))
        assert [(other.pc, other.is_at_barrier) for other in run.waves()] == [(wave.pc, True), (wave.pc, False)]
        assert out.to_host().tolist() == [mirrored, [-1] * 100, [-1] * 100]

        assert resume_until(run, "s_mul_i32").sgprs[6] == 400
        run.finish()
        assert run.resume() is None
    assert out.to_host().tolist() == [mirrored] * 3
    assert len(lines) == len(MIRROR.strip().splitlines())


@pytest.mark.parametrize("threads", [1, 3])
def test_waiting_workgroups_go_on_after_a_timeout(threads):
    device = gcnasm.open_device("emu", threads=threads)
    kernel = load_kernel(GATE, ["int*"], device=device)
    words = device.to_device(np.zeros(21, np.int32))
    with device.start(kernel, (20, 1, 1), ONE, pointer_to(words), timeout=0.05) as run:
        stop = run.resume()
        assert (stop.reason, stop.findings[0].rule) == (StopReason.TIMEOUT, "timeout")
        assert run.waves() and all(wave.sgprs[2] == wave.group_number for wave in run.waves())
        words[0] = 7
        while stop := run.resume():
            assert stop.reason is StopReason.TIMEOUT
    assert words.to_host().tolist() == [7] * 21


@pytest.mark.parametrize("threads", [1, 3])
def test_each_workgroup_runs_once_however_often_the_launch_stops(threads):
    device = gcnasm.open_device("emu", threads=threads)
    device.pacing = Pacing(turn=500, first_slice=2000, shortest_slice=2000, longest_slice=2000)
    kernel = load_kernel(SUM, ["int*"], device=device)
    sums = device.to_device(np.zeros(40, np.int32))
    stops = 0
    with device.start(kernel, (40, 1, 1), ONE, pointer_to(sums), timeout=1e-9) as run:
        while run.resume():
            stops += 1
    assert stops > 10
    assert sums.to_host().tolist() == [sum(range(3000))] * 40


def test_a_wave_can_be_read_after_its_fault_until_the_launch_is_closed():
    device = gcnasm.open_device("emu")
    kernel = load_kernel(MIRROR, ["int*"], device=device, lds=400)
    out = device.empty(70, np.int32)
    with device.start(kernel, ONE, (100, 1, 1), pointer_to(out)) as run:
        stop = run.resume()
        assert (stop.reason, stop.findings[0].rule) == (StopReason.FAULT, "bad-access")
        assert (stop.wave.index, stop.wave.bad_access.lane, stop.wave.vgprs[1, 6]) == (1, 6, 280)
        assert run.resume() is stop
        kernarg = int(stop.wave.sgprs[:2].view(np.uint64)[0])
        assert device.memory.find(kernarg).name == "the kernel's arguments"
    assert device.memory.find(kernarg) is None
    with pytest.raises(gcnasm.LaunchError, match="it has been closed"):
        run.resume()


def test_a_traced_launch_reports_progress_and_times_out():
    reports = []
    with pytest.raises(gcnasm.KernelFault, match=r"timed out after 0\.2 seconds"):
        load_kernel("again: s_branch again")(
            2, 64, trace=len, progress=lambda *counts: reports.append(counts), timeout=0.2
        )
    assert set(reports) == {(0, 2)}
