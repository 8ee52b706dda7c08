"""What is refused before anything runs, and the bytes that a kernel is given."""

import struct

import numpy as np
import pytest

import gcnasm
from gcnasm.runtime.launch import LaunchRefused, Refusal
from tests.support import assemble_text, kernel_source, load_kernel
from tools.opencl import compile_kernel

OUT = np.zeros(4, np.float32)
# Copies the kernarg bytes to the first argument, a dword a lane.
ECHO = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v0, 2, v0
    global_load_dword v1, v0, s[0:1]
    s_waitcnt vmcnt(0) lgkmcnt(0)
    global_store_dword v0, v1, s[4:5]
    s_endpgm
"""


@pytest.fixture(scope="module")
def kernel():
    return load_kernel("s_endpgm", ["float*", "uint", "float", "pair"], lds=1024)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((OUT, 1, 2.0), r"takes 4 arguments \(p0, p1, p2, p3\), and was given 3"),
        ((5, 1, 2.0, bytes(8)), "p0.* is a pointer"),
        ((OUT, OUT, 2.0, bytes(8)), "p1.* is a value"),
        ((OUT, -1, 2.0, bytes(8)), "-1 does not fit"),
        ((OUT, 1 << 32, 2.0, bytes(8)), "4294967296 does not fit"),
        ((OUT, 1.5, 2.0, bytes(8)), "not a whole number"),
        ((OUT, 1, 1e39, bytes(8)), "does not fit"),
        ((OUT, 1, np.float64(2), bytes(8)), "has 4 bytes.* has 8"),
        ((OUT, 1, 2.0, 3), r"no declared type.*np.float64\(3\)"),
        ((OUT, 1, 2.0, bytes(4)), "has 8 bytes"),
        ((OUT[::2], 1, 2.0, bytes(8)), "not contiguous"),
        ((np.zeros(4), 1, 2.0, bytes(8)), "points to float32"),
        ((np.array([None]), 1, 2.0, bytes(8)), "Python objects"),
    ],
)
def test_bad_arguments(kernel, args, words):
    with pytest.raises(gcnasm.LaunchError, match=words):
        kernel(1, 64, args)


@pytest.mark.parametrize(
    ("grid", "block", "shared", "words"),
    [
        ((4, 0), 64, 0, "4 x 0 x 1"),
        (1, (32, 32, 2), 0, "2,048 work-items.*1,024"),
        (1 << 24, 256, 0, "16,777,216 workgroups of 256 make 4,294,967,296"),
        ((1, 65537), 64, 0, "65,537 workgroups in y"),
        (1, 64, 66560, "67,584 bytes of LDS.*65,536"),
        (1.5, 64, 0, "whole number"),
    ],
)
def test_bad_shapes(kernel, grid, block, shared, words):
    with pytest.raises(gcnasm.LaunchError, match=words):
        kernel(grid, block, (OUT, 1, 2.0, bytes(8)), shared_mem=shared)


@pytest.mark.parametrize(
    ("options", "fits", "words"),
    [
        ({"metadata": ".max_flat_workgroup_size: 128"}, 128, "max_flat_workgroup_size of k is 128"),
        ({"metadata": ".max_flat_workgroup_size: 1024\n    .reqd_workgroup_size: [64, 1, 1]"}, 64, "64 x 1 x 1"),
        ({"vgprs": 128}, 512, "at most 512"),
    ],
)
def test_the_kernel_s_own_limits(options, fits, words):
    kernel = load_kernel("s_endpgm", **options)
    kernel(1, fits)
    with pytest.raises(gcnasm.LaunchError, match=words):
        kernel(1, fits + 1)


def test_what_cannot_be_loaded(tmp_path):
    code = assemble_text(kernel_source("s_endpgm"), "gfx906:xnack+")
    for target in ("gfx803", "gfx906:xnack-"):
        with pytest.raises(gcnasm.LaunchError, match=f"is for gfx906:xnack\\+, and the device is {target}"):
            gcnasm.open_device("emu", target=target).load(code)
    with pytest.raises(gcnasm.LaunchError, match="No such file"):
        gcnasm.open_device("emu").load(tmp_path / "gone.co")
    with pytest.raises(gcnasm.LaunchError, match="no kernel 'kk'; it has k"):
        gcnasm.open_device("emu").load(code)["kk"]


def test_values_are_converted_and_put_at_their_offsets():
    seen = np.zeros(40, np.uint8)
    kernel = load_kernel(ECHO, ["uchar*", "char", "half", "float", "long", "pair", "float*"])
    kernel(1, 10, (seen, -2, 1.5, 2, 1 << 40, b"abcdefgh", None))
    assert seen[8:].tobytes() == struct.pack("<bxefq8sQ", -2, 1.5, 2.0, 1 << 40, b"abcdefgh", 0)


def test_a_kernel_that_declares_nothing_takes_a_c_struct():
    code = assemble_text(
        kernel_source(ECHO).replace("kernarg_size 0", "kernarg_size 28").replace("segment_size: 0", "segment_size: 28")
    )
    kernel, seen = gcnasm.open_device("emu").load(code)["k"], np.zeros(28, np.uint8)
    kernel(1, 7, (seen, np.int16(3), np.float64(0.5), np.int32(7)))
    assert seen[8:].tobytes() == struct.pack("<h6xdi", 3, 0.5, 7)
    with pytest.raises(gcnasm.LaunchError, match="take 32 bytes"):
        kernel(1, 7, (seen, np.int16(3), np.float64(0.5), np.int64(7)))


def test_hidden_arguments_and_dynamic_lds():
    source = """__kernel void k(__global int *out, __local int *first, __local int *second) {
        __constant unsigned *hidden = (__constant unsigned *)__builtin_amdgcn_implicitarg_ptr();
        out[0] = hidden[1]; out[1] = __builtin_amdgcn_workgroup_size_z(); out[2] = second - first;
        out[3] = __builtin_amdgcn_grid_size_y();
    }"""
    out = np.zeros(4, np.int32)
    gcnasm.open_device("emu").load(compile_kernel(source, "gfx906"))["k"]((1, 5), (1, 2, 3), (out, 40, 8))
    assert out.tolist() == [5, 3, 10, 10]


def test_every_launch_has_three_dimensions_as_in_hip():
    source = """__kernel void k(__global int *out) {
        out[0] = ((__constant unsigned short *)__builtin_amdgcn_implicitarg_ptr())[32];
        out[1] = ((__constant unsigned short *)__builtin_amdgcn_dispatch_ptr())[1];
    }"""
    out = np.zeros(2, np.int32)
    gcnasm.open_device("emu").load(compile_kernel(source, "gfx906"))["k"](2, 64, (out,))
    assert out.tolist() == [3, 3]


def test_device_arrays_and_their_slices():
    device = gcnasm.open_device("emu")
    array = device.to_device(np.arange(12, dtype=np.int32).reshape(3, 4))
    load_kernel(ECHO, ["int*", "int"], device=device)(1, 3, (array[1], -1))
    array[2, 1:] = 0
    result = array.to_host()
    assert (result[0].tolist(), result[1, 2:].tolist(), result[2].tolist()) == ([0, 1, 2, 3], [-1, 7], [8, 0, 0, 0])
    assert result[1, :2].view(np.uint64)[0] == array.address + 16
    with pytest.raises(gcnasm.LaunchError, match="contiguous"):
        array[:, 1]
    with pytest.raises(gcnasm.LaunchError, match="another device"):
        load_kernel(ECHO, ["int*"])(1, 1, (array,))


@pytest.mark.parametrize(
    ("source", "grid", "block", "options", "reason"),
    [
        ({}, 0, 64, {}, Refusal.EMPTY),
        ({}, 1, 1025, {}, Refusal.BLOCK),
        ({"metadata": ".max_flat_workgroup_size: 64"}, 1, 65, {}, Refusal.LAUNCH_BOUNDS),
        (
            {"metadata": ".max_flat_workgroup_size: 64\n    .reqd_workgroup_size: [64, 1, 1]"},
            *(1, 32, {}, Refusal.REQUIRED_BLOCK),
        ),
        ({"vgprs": 128}, 1, 1024, {}, Refusal.REGISTERS),
        ({}, 1 << 26, 64, {}, Refusal.GRID),
        ({}, 2, 64, {"work_items": (129, 1, 1)}, Refusal.GRID),
        ({}, 1, 64, {"dynamic_lds": 65537}, Refusal.LDS),
        ({"lds": 32768}, 7, 64, {"is_cooperative": True}, Refusal.NOT_RESIDENT),
    ],
)
def test_a_refusal_has_a_reason(source, grid, block, options, reason):
    device = gcnasm.open_device("emu", compute_units=3)
    kernel = load_kernel("s_endpgm", device=device, **source)
    with pytest.raises(LaunchRefused) as refused:
        device.dispatch(kernel, (grid, 1, 1), (block, 1, 1), b"", **options)
    assert refused.value.reason is reason
