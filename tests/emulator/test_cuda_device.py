"""The CUDA device. These need an NVIDIA GPU. tests/support/beside_cuda.py runs the other tests of the emulator on it."""

import os
import signal
import struct
import threading

import numpy as np
import pytest

import gcnasm
from gcnasm.emulator.backends.cuda.records import WINDOW_LINES
from gcnasm.files import ASM
from tests.fuzz import random_kernels
from tests.support import EVERY_TARGET, gcnasm_command, load_kernel
from tests.support.cuda import gpu

POINTER = "s_load_dwordx2 s[4:5], s[0:1], 0\ns_waitcnt lgkmcnt(0)\nv_lshlrev_b32 v1, 2, v0\n"
FIRST_LINE = 9  # of what follows that
WHOLE_ADDRESS = "v_mov_b32 v3, s5; v_add_u32 v2, s4, v1"
COUNTED_LOOP = "s_mov_b32 s6, 0; inner: s_add_u32 s6, s6, 1; s_cmp_lt_u32 s6, 4; s_cbranch_scc1 inner"


def kernel(body, device=None, **options):
    return load_kernel(POINTER + body.replace(";", "\n") + "\ns_endpgm", ["uint*"], device=device or gpu(), **options)


def saxpy(device):
    return device.load(gcnasm.assemble(ASM / "saxpy.s", target="gfx906"))["saxpy"]


def assert_still_works(device):
    y = np.ones(1000, np.float32)
    saxpy(device)(4, 256, (np.arange(1000, dtype=np.float32), y, 2.0, 1000))
    assert y.tolist() == list(range(1, 2000, 2))


@pytest.mark.parametrize("target", ["gfx803", "gfx906", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"])
def test_the_shipped_kernels_verify(target):
    gpu()
    done = gcnasm_command("verify", "--device", "cuda", "--target", target)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("seed", [*range(17), 37, 302, 351])
def test_a_random_kernel_has_the_cpu_emulators_bits(seed, tmp_path):
    device = gpu()
    code = random_kernels.build(seed, tmp_path, EVERY_TARGET)
    data = random_kernels.inputs(seed)
    expected = random_kernels.on_the_emulator(code, data)
    found = np.zeros_like(expected)
    device.load(code)["k"](random_kernels.WORKGROUPS, random_kernels.WORKGROUP_SIZE, (data, found))
    assert np.array_equal(found, expected)


@pytest.mark.parametrize(
    "body",
    [
        "global_store_dword v1, v0, s[4:5] offset:4",
        "global_load_dword v2, v1, s[4:5] offset:-4",
        "global_load_dwordx4 v[4:7], v1, s[4:5]",
        f"{WHOLE_ADDRESS}; global_load_dword v4, v[2:3], off; global_load_dword v5, v[2:3], off offset:8",
        "v_mov_b32 v2, 0; flat_store_byte v[1:2], v0",
        "v_mov_b32 v1, -4; global_load_dword v2, v1, s[4:5] offset:8",
        "s_load_dword s6, s[4:5], 256",
        "global_atomic_add v1, v0, s[4:5] offset:4",
        "s_store_dword s4, s[0:1], 0",
        "s_trap 2",
        "s_mov_b64 s[6:7], 64; s_setpc_b64 s[6:7]",
        ".long 0xffffffff",
    ],
)
def test_a_fault_is_reported_as_on_the_cpu_and_does_no_harm(body):
    device = gpu()
    reports = []
    for each in (gcnasm.open_device("emu"), device):
        with pytest.raises(gcnasm.KernelFault) as error:
            kernel(body, each)(1, 64, [np.zeros(64, np.uint32)])
        reports.append([(found.rule, found.line, found.message) for found in error.value.diagnostics])
    assert reports[0] == reports[1]
    assert_still_works(device)


@pytest.mark.parametrize("offset", [4, 5])
def test_neighbouring_loads_are_whole_before_they_are_used(offset):
    """The second cannot be made in line: it is not aligned, and it ends in the buffer's last few bytes."""
    body = f"""{WHOLE_ADDRESS}; global_load_dword v4, v[2:3], off; global_load_dwordx2 v[6:7], v[2:3], off offset:{offset}
        v_mov_b32 v2, 0; s_waitcnt 0; v_add3_u32 v4, v4, v6, v7; global_store_dword v1, v4, s[4:5]"""
    data = np.random.default_rng(0).integers(0, 2**32, 67, np.uint32)
    second = data.view(np.uint8)[offset : offset + 260].copy().view(np.uint32)
    expected = data[:64] + second[:-1] + second[1:]
    kernel(body)(1, 64, [data])
    assert data[:64].tolist() == expected.tolist()


def test_buffers_whose_windows_share_a_line_of_the_cache_are_kept_apart():
    device = gpu()
    buffers = [device.to_device(np.full(64, number, np.uint32)) for number in range(WINDOW_LINES + 1)]
    table = np.array([buffer.address for buffer in buffers], np.uint64)
    body = """s_lshl_b32 s6, s2, 3; s_load_dwordx2 s[4:5], s[4:5], s6; s_waitcnt 0
        global_load_dword v2, v1, s[4:5]; s_waitcnt 0; v_add_u32 v2, s2, v2; global_store_dword v1, v2, s[4:5]"""
    kernel(body, device)(len(buffers), 64, [table.view(np.uint32)])
    assert [buffer.to_host()[-1] for buffer in buffers] == list(range(0, 2 * len(buffers), 2))


def test_a_wave_cannot_reach_past_its_own_scratch():
    descriptor = ".amdhsa_enable_private_segment 1\n.amdhsa_private_segment_fixed_size 16"
    with pytest.raises(gcnasm.KernelFault, match="in scratch, which has 16 bytes"):
        kernel("scratch_store_dword off, v0, off offset:16", target="gfx942", descriptor=descriptor)(8, 256, [None])


ENDLESS = {
    "loop": "again: s_branch again",
    "barrier": "v_readfirstlane_b32 s6, v0; s_cmp_eq_u32 s6, 0; again: s_cbranch_scc1 again; s_barrier",
    "around a counted loop": f"again: {COUNTED_LOOP}; s_branch again",
    "grid": "s_nop 0",
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_a_time_out_stops_it(kind):
    device = gpu()
    with pytest.raises(gcnasm.KernelFault) as error:
        kernel(ENDLESS[kind], device)((1 << 23, 1 << 16, 1 << 16), 256, [None], timeout=0.2)
    first = error.value.diagnostics[0]
    assert first.rule == "timeout" and "timed out after 0.2 seconds" in first.message
    assert kind != "loop" or (first.line, "with 0 of" in first.message) == (FIRST_LINE, True)
    assert_still_works(device)


def test_ctrl_c_stops_it():
    device = gpu()
    endless = kernel("s_cmp_eq_u64 s[4:5], 0; again: s_cbranch_scc1 again", device)
    endless(1, 64, [np.zeros(1, np.uint32)])
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt) as interrupt:
        endless(1000, 64, [None])
    assert "interrupted" in interrupt.value.__notes__[0]
    assert_still_works(device)


def test_workgroups_hand_data_on_in_order():
    """Each waits for the flag of the one before, adds 1 to its 64 values, and sets its own flag."""
    body = """
        s_mul_i32 s6, s2, 512; s_add_u32 s4, s4, s6; s_addc_u32 s5, s5, 0; v_mov_b32 v3, 0
        wait: global_load_dword v2, v3, s[4:5] offset:256 glc; s_waitcnt vmcnt(0); v_cmp_eq_u32 vcc, 0, v2; s_cbranch_vccnz wait
        buffer_wbinvl1_vol; global_load_dword v4, v1, s[4:5]; s_waitcnt vmcnt(0); v_add_u32 v4, 1, v4
        global_store_dword v1, v4, s[4:5] offset:512; s_waitcnt vmcnt(0); global_store_dword v3, v2, s[4:5] offset:768
    """
    groups = 20_000
    rows = np.zeros((groups + 1, 128), np.uint32)
    rows[0, 64] = 1
    kernel(body)(groups, 64, [rows], timeout=60)
    assert (rows[:, :64] == np.arange(groups + 1)[:, None]).all()


def test_every_workgroup_of_a_large_grid_runs_once():
    descriptor = ".amdhsa_system_sgpr_workgroup_id_y 1\n.amdhsa_system_sgpr_workgroup_id_z 1"
    body = """
        s_load_dwordx2 s[6:7], s[0:1], 0; s_mul_i32 s8, s4, 41; s_add_u32 s8, s8, s3; s_mul_i32 s8, s8, 37; s_add_u32 s8, s8, s2
        v_lshlrev_b32 v1, 2, s8; v_mov_b32 v2, 1; s_waitcnt lgkmcnt(0); global_atomic_add v1, v2, s[6:7]; s_endpgm
    """
    counts = np.zeros((43, 41, 37), np.uint32)
    load_kernel(body.replace(";", "\n"), ["uint*"], device=gpu(), descriptor=descriptor)((37, 41, 43), 100, [counts])
    assert (counts == 100).all()


def test_a_buffer_of_more_than_4_gb_is_reached_whole():
    device = gpu()
    array = device.empty((1 << 30) + 64, np.uint32)
    store = kernel("global_store_dword v1, v0, s[4:5]", device)
    start = (1 << 30) - 32
    store(1, 64, kernarg=struct.pack("<Q", array.address + 4 * start))
    assert array[start : start + 64].to_host().tolist() == list(range(64))


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_another_librarys_arrays_pass_with_no_copy_and_keep_their_bounds(library):
    device = gpu()
    module = pytest.importorskip(library)
    options = {"device": "cuda"} if library == "torch" else {}
    x, y = (module.ones(1003, dtype=module.float32, **options) for _ in range(2))
    saxpy(device)(4, 256, (x[1:1001], y[3:], 2.0, 1000))
    assert y.tolist() == [1] * 3 + [3] * 1000
    with pytest.raises(gcnasm.KernelFault, match="past its end"):
        saxpy(device)(4, 256, (x, y[:999], 2.0, 1000))


def test_a_time_is_said_not_to_be_an_amd_gpus():
    gpu()
    arguments = ["iota:f32:4", "ones:f32:4", "2.0", "4", "--block", "64", "--repeat", "3"]
    done = gcnasm_command("run", ASM / "saxpy.s", "--target", "gfx906", "--device", "cuda", *arguments)
    assert "of 3 runs by CUDA's events, which is not an AMD GPU's time" in done.stdout
