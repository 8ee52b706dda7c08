"""Waves, workgroups, memory and faults."""

import signal
from contextlib import nullcontext

import numpy as np
import pytest

import gcnasm
from tests.support import TARGETS, load_kernel
from tools.opencl import KERNELS, compile_kernel

COPY = """
    s_load_dwordx4 s[4:7], s[0:1], 0
    v_lshl_or_b32 v0, s2, 6, v0
    v_lshlrev_b32 v0, 2, v0
    s_waitcnt lgkmcnt(0)
    global_load_dword v1, v0, s[4:5] offset:{offset}
    s_waitcnt vmcnt(0)
    global_store_dword v0, v1, s[6:7]
    s_endpgm
"""


@pytest.mark.parametrize("target", TARGETS)
def test_a_compiled_tiled_sgemm(target):
    rng = np.random.default_rng(0)
    a, b, c = (rng.standard_normal((128, 128), np.float32) for _ in range(3))
    code = compile_kernel((KERNELS / "sgemm.cl").read_text(), target, "-DR=4")
    gcnasm.open_device("emu").load(code)["sgemm"]((2, 2), 256, (a, b, c, 128))
    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-4)


@pytest.mark.parametrize("target", ["gfx803", "gfx90a"])
def test_ids_in_three_dimensions_with_a_partial_wave(target):
    ids = [f"__builtin_amdgcn_{kind}_id_{axis}()" for kind in ("workgroup", "workitem") for axis in "zyx"]
    index = "((((({} * 3 + {}) * 4 + {}) * 3 + {}) * 5 + {}) * 7 + {})".format(*ids)
    code = compile_kernel(f"__kernel void k(__global int *out) {{ out[{index}] += {index} + 1; }}", target)
    out = np.zeros(24 * 105, np.int32)
    gcnasm.open_device("emu").load(code)["k"]((4, 3, 2), (7, 5, 3), (out,))
    np.testing.assert_array_equal(out, np.arange(out.size) + 1)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("offset", "size", "words"),
    [
        (
            0,
            64 * 9000 + 5,
            "lane 5 of wave 0 of workgroup (9000, 0, 0) reads 4 bytes at offset 2,304,020 in the nearest buffer, p0",
        ),
        (-8, 64 * 20000, "8 bytes before the start of the nearest buffer, p0"),
    ],
)
def test_a_read_outside_names_its_line_lane_and_buffer(offset, size, words, threads):
    kernel = load_kernel(
        COPY.format(offset=offset), ["int*", "int*"], device=gcnasm.open_device("emu", threads=threads)
    )
    with pytest.raises(gcnasm.KernelFault) as caught:
        kernel(20000, 64, (np.zeros(size, np.int32), np.zeros(64 * 20000, np.int32)))
    (found,) = caught.value.diagnostics
    assert (found.rule, found.line) == ("bad-access", 10)
    assert words in found.message


def test_a_write_outside_leaves_the_neighbouring_memory_alone():
    whole = np.zeros(64, np.int32)
    kernel = load_kernel(COPY.format(offset=0), ["int*", "int*"])
    with pytest.raises(gcnasm.KernelFault, match="lane 10 "):
        kernel(1, 64, (np.ones(64, np.int32), whole[:10]))
    assert not whole[10:].any()
    whole.flags.writeable = False
    with pytest.raises(gcnasm.KernelFault, match="read-only"):
        kernel(1, 64, (whole, whole))
    with pytest.raises(gcnasm.KernelFault, match="null"):
        kernel(1, 64, (None, whole))


@pytest.mark.parametrize("target", ["gfx803", "gfx906"])
def test_buffer_range_checks_go_dword_by_dword_and_count_the_scalar_offset(target):
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_load_dwordx2 s[8:9], s[0:1], 8
        s_mov_b32 s6, 44
        s_mov_b32 s7, 0x20000
        s_mov_b32 s10, 56
        s_mov_b32 s11, 0x20000
        v_lshlrev_b32 v0, 4, v0
        s_waitcnt lgkmcnt(0)
        buffer_load_dwordx4 v[4:7], v0, s[4:7], 4 offen
        s_waitcnt vmcnt(0)
        buffer_store_dwordx4 v[4:7], v0, s[8:11], 0 offen
        s_endpgm
    """
    out = np.full(16, -1, np.int32)
    load_kernel(body, ["int*", "int*"], target=target)(1, 64, (np.arange(11, dtype=np.int32), out))
    assert out.tolist() == [*range(1, 11), 0, 0, 0, 0, -1, -1]


@pytest.mark.parametrize(
    ("body", "rule", "line"),
    [
        ("s_nop 0\nagain: s_branch again", "timeout", 7),
        ("s_nop 0\nimage_load v0, v0, s[0:7] dmask:1", "not-emulated", 7),
        ("s_nop 0\n.long -1, -1", "invalid-instruction", 7),
        ("s_nop 0\ns_nop 0", "missing-endpgm", 7),
        ("s_mov_b64 s[0:1], 64\ns_setpc_b64 s[0:1]", "bad-jump", 7),
    ],
)
def test_what_stops_a_wave(body, rule, line):
    with pytest.raises(gcnasm.KernelFault) as caught:
        load_kernel(body)(1, 64, timeout=0.2)
    assert [(found.rule, found.line) for found in caught.value.diagnostics] == [(rule, line)]


def test_an_instruction_that_is_never_reached_is_no_error():
    out = np.zeros(64, np.int32)
    load_kernel("s_cbranch_execnz on\ns_sethalt 1\non:" + COPY.format(offset=0), ["int*", "int*"])(
        1, 64, (out + 7, out)
    )
    assert (out == 7).all()


def test_global_variables_keep_their_values_and_pointers_to_them_are_relocated():
    source = """
        global int counts[2] = {5, 7};
        global int *global chosen = &counts[1];
        kernel void k(global int *out) { *out = ++*chosen; }
    """
    kernel, out = (
        gcnasm.open_device("emu").load(compile_kernel(source, "gfx906", "-cl-std=CL2.0"))["k"],
        np.zeros(1, np.int32),
    )
    for expected in (8, 9):
        kernel(1, 1, (out,))
        assert out[0] == expected


@pytest.mark.parametrize("target", ["gfx803", "gfx942"])
def test_the_dispatch_packet_and_hidden_arguments_describe_the_launch(target):
    source = """
        kernel void k(global int *out) {
          out[0] = __builtin_amdgcn_grid_size_y();
          out[1] = __builtin_amdgcn_workgroup_size_x();
          out[2] = ((constant int *)__builtin_amdgcn_implicitarg_ptr())[1];
        }
    """
    out = np.zeros(3, np.int32)
    gcnasm.open_device("emu", check=True).load(compile_kernel(source, target))["k"]((2, 3), (5, 7), (out,))
    assert out.tolist() == [21, 5, 3]


def test_ctrl_c_stops_an_endless_loop_and_says_where():
    def press_ctrl_c(finished, total):
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught:
        load_kernel("s_nop 0\nagain: s_branch again")(4, 128, progress=press_ctrl_c, timeout=60)
    assert "stood here" in caught.value.__notes__[0]
    assert "again: s_branch again" in caught.value.__notes__[0]


def test_a_scaled_matrix_prefix_is_refused_and_is_no_crash():
    with pytest.raises(gcnasm.KernelFault, match="cannot run `v_mfma_ld_scale_b32"):
        load_kernel("v_mfma_ld_scale_b32 v0, v0\ns_endpgm", target="gfx950")(1, 64)


@pytest.mark.parametrize(
    ("load", "faults"), [("flat_load_dword v1, v[2:3]", False), ("global_load_dword v1, v[2:3], off", True)]
)
def test_only_flat_instructions_reach_the_lds_aperture(load, faults):
    body = f"s_mov_b64 s[4:5], src_shared_base\nv_mov_b32 v2, s4\nv_mov_b32 v3, s5\n{load}\ns_endpgm"
    with pytest.raises(gcnasm.KernelFault, match="only flat instructions reach") if faults else nullcontext():
        load_kernel(body, lds=64)(1, 64)


@pytest.mark.parametrize(("target", "words"), [("gfx906", [0x80000002, 2]), ("gfx942", [0x80000002, 0x100002])])
def test_the_workgroup_info_register(target, words):
    """Section 3.12 of the Vega manual, and 3.13 of the CDNA3 manual."""
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshlrev_b32 v0, 2, v0
        v_mov_b32 v1, s3
        s_waitcnt lgkmcnt(0)
        global_store_dword v0, v1, s[4:5]
        s_endpgm
    """
    kernel = load_kernel(body, ["int*"], target=target, descriptor=".amdhsa_system_sgpr_workgroup_info 1")
    kernel(1, 128, (out := np.zeros(128, np.uint32),))
    assert out[::64].tolist() == words


def test_the_device_decides_whether_ecc_is_on_for_code_that_runs_either_way():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, -1
        s_waitcnt lgkmcnt(0)
        global_load_short_d16 v1, v0, s[4:5]
        s_waitcnt vmcnt(0)
        global_store_dword v0, v1, s[4:5]
        s_endpgm
    """
    for target, expected in (("gfx906:sramecc+", 5), ("gfx906:sramecc-", 0xFFFF0005)):
        kernel = load_kernel(body, ["int*"], device=gcnasm.open_device("emu", target=target))
        kernel(1, 1, (word := np.array([5], np.uint32),))
        assert word[0] == expected
