"""Bools, ctypes values, packed bytes and the small floats as arguments, and the warning for a type that differs."""

import ctypes
import struct
import warnings

import ml_dtypes
import numpy as np
import pytest

import gcnasm
from tests.runtime.producers import Retyped
from tests.support import kernel_source
from tools.opencl import compile_kernel

pytestmark = pytest.mark.filterwarnings("error")

# Copies the kernarg bytes to the first argument, a byte a lane.
ECHO = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    global_load_ubyte v1, v0, s[0:1]
    s_waitcnt vmcnt(0) lgkmcnt(0)
    global_store_byte v0, v1, s[4:5]
    s_endpgm
"""


class Inner(ctypes.Structure):
    _fields_ = (("flag", ctypes.c_bool), ("sizes", ctypes.c_short * 3))


class Outer(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_char), ("inner", Inner), ("pointer", ctypes.c_void_p))


class Either(ctypes.Union):
    _fields_ = (("bits", ctypes.c_uint), ("value", ctypes.c_float))


OUTER = Outer(b"t", Inner(True, (1, -2, 3)), 0x1122334455)
OUTER_BYTES = struct.pack("<cx?x3h6xQ", b"t", True, 1, -2, 3, 0x1122334455)


def load(source, target="gfx906"):
    return gcnasm.open_device("emu").load(gcnasm.assemble(text=source, target=target))


def declaring(arguments, target="gfx906"):
    return load(f".kernel k\n.args void* seen, {arguments}\n{ECHO}\n.end_kernel", target)["k"]


def received(kernel, *values):
    """The bytes that the kernel gets after its first argument."""
    seen = np.zeros(kernel.info.kernarg_size, np.uint8)
    kernel(1, seen.size, (seen, *values))
    return seen[8:].tobytes()


@pytest.mark.parametrize("true", [True, np.True_, ctypes.c_bool(True)])
def test_a_bool_fills_its_argument_with_or_without_a_type(true):
    kernel = declaring("bool a, u8 untyped[1], i16 b, f32 c")
    assert received(kernel, true, true, true, true) == struct.pack("<??hf", True, True, 1, 1.0)
    assert received(kernel, False, np.False_, False, False) == bytes(8)


def test_ctypes_values_are_passed_as_c_lays_them_out():
    kernel = declaring("u64 outer[3], u32 either[1], i16 pair[2], f64 scale, void* raw")
    values = (OUTER, Either(value=1.5), (ctypes.c_short * 2)(7, -8), ctypes.c_double(0.25), ctypes.c_void_p(1 << 40))
    assert received(kernel, *values) == OUTER_BYTES + struct.pack("<f2hdQ", 1.5, 7, -8, 0.25, 1 << 40)


def test_a_kernel_that_declares_nothing_aligns_them_as_c_does():
    source = kernel_source(ECHO).replace("kernarg_size 0", "kernarg_size 48").replace("nt_size: 0", "nt_size: 48", 1)
    expected = b"\1" + bytes(7) + OUTER_BYTES + struct.pack("<?3xi", True, -3)
    assert received(load(source)["k"], True, OUTER, np.True_, ctypes.c_int(-3)) == expected


def test_a_numpy_record_is_passed_by_value():
    record = np.array((3, 0.5), "i4,f4")
    assert received(declaring("u32 pair[2]"), record) == struct.pack("<if", 3, 0.5)


def test_a_structure_of_another_size_is_refused():
    with pytest.raises(gcnasm.LaunchError, match="has 16 bytes, and a Outer has 24"):
        received(declaring("u64 outer[2]"), OUTER)


def test_a_ctypes_aggregate_for_a_pointer_gets_the_kernels_writes():
    kernel = declaring("u32 x")
    seen = (ctypes.c_uint * 3)()
    kernel(1, 12, (seen, 77))
    assert seen[2] == 77
    outer = Outer()
    kernel(1, 12, (outer, 0x0102))
    assert outer.inner.sizes[2] == 0x0102


@pytest.fixture(scope="module")
def indirect():
    source = """typedef struct { int scale; global int *in; } Job;
    kernel void k(global int *out, Job job, int add) {
        out[0] = job.in[0] * job.scale + add;
        out[1] = ((__constant unsigned *)__builtin_amdgcn_implicitarg_ptr())[1];
        out[2] = ((__constant unsigned *)__builtin_amdgcn_implicitarg_ptr())[10];
    }"""
    return gcnasm.open_device("emu").load(compile_kernel(source, "gfx906"))["k"]


class Job(ctypes.Structure):
    _fields_ = (("scale", ctypes.c_int), ("source", ctypes.c_void_p))


class Arguments(ctypes.Structure):
    _fields_ = (("out", ctypes.c_void_p), ("job", Job), ("add", ctypes.c_int))


def test_packed_arguments_in_every_form_with_the_hidden_ones_filled(indirect):
    out = indirect.device.empty(3, np.int32)
    source = indirect.device.to_device(np.array([5, 6], np.int32))[1:]
    structure = Arguments(out.address, Job(7, source.address), 100)
    data = struct.pack("<Qi4xQi", out.address, 7, source.address, 100)
    with_garbage = data.ljust(indirect.info.kernarg_size, b"\xff")
    for kernarg in (structure, data, bytearray(data), memoryview(data), np.frombuffer(data, np.int32), with_garbage):
        out[...] = -1
        indirect((1, 5), 1, kernarg=kernarg)
        assert out.to_host().tolist() == [142, 5, 0]  # the last two are the grid's size in y, and the offset in x
    out[...] = -1
    indirect((1, 2), 1, (out, structure.job, 1))
    assert out.to_host().tolist() == [43, 2, 0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernarg": bytes(27)}, "has 28 bytes of arguments, and was given 27"),
        ({"kernarg": b""}, "was given 0"),
        ({"kernarg": bytes(4096)}, "was given 4,096"),
        ({"kernarg": 28}, "kernarg takes bytes.*the int 28"),
        ({"kernarg": "text"}, "kernarg takes bytes.*a str"),
        ({"kernarg": bytes(28), "args": (None,)}, "given both"),
    ],
)
def test_bad_packed_arguments(indirect, options, words):
    with pytest.raises(gcnasm.LaunchError, match=words):
        indirect(1, 1, **options)


def test_small_floats_are_converted_to_the_format_of_the_target():
    # 1.5 has its top mantissa bit set, and an exponent that is the bias: 127; 7 and 15 in OCP; 8 and 16 in gfx942.
    arguments = "bf16 a, fp8 b, bf8 c, e4m3fn d, e5m2 e, e4m3fnuz f, e5m2fnuz g"
    ocp = bytes([7 << 3 | 4, 15 << 2 | 2])
    fnuz = bytes([8 << 3 | 4, 16 << 2 | 2])
    bf16 = struct.pack("<f", 1.5)[2:]
    assert received(declaring(arguments, "gfx942"), *[1.5] * 7) == bf16 + fnuz + ocp + fnuz
    assert received(declaring(arguments, "gfx950"), *[1.5] * 7) == bf16 + ocp + ocp + fnuz
    assert received(declaring("bf16 a"), ml_dtypes.bfloat16(1.5)) == bf16


@pytest.mark.parametrize(
    ("declared", "value", "words"),
    [
        ("e4m3fnuz", 300, "its largest is 240"),
        ("e4m3fn", float("inf"), "its largest is 448"),
        ("bf16", 10**400, "does not fit"),
        ("f16", 65520, "its largest is 65504"),
        ("bf16", np.float32(1), r"pass ml_dtypes.bfloat16\(...\)"),
    ],
    ids=["finite", "infinite", "huge", "half", "size"],
)
def test_a_number_that_a_small_float_cannot_hold(declared, value, words):
    with pytest.raises(gcnasm.LaunchError, match=words):
        received(declaring(f"{declared} x"), value)


@pytest.mark.parametrize(
    ("declared", "value", "words"),
    [
        ("f32* x", np.ones(2, np.int32), "points to float32, and was given an array of int32"),
        ("u32* x", np.ones(2, np.int32), "points to uint32"),
        ("bf16* x", np.ones(2, np.float16), "points to bfloat16, and was given an array of float16"),
        ("f16* x", np.ones(2, ml_dtypes.bfloat16), "points to float16, and was given an array of bfloat16"),
        ("fp8* x", np.ones(2, ml_dtypes.float8_e4m3fn), "points to float8_e4m3fnuz"),
        ("f32* x", (ctypes.c_int * 2)(), "an array of int32"),
        ("f16* x", Retyped(np.ones(2, np.uint16), code=4), "an array of bfloat16"),
        ("f32 x", np.int32(3), "has the type float32, and was given the int32 3"),
        ("i32 x", ctypes.c_float(3), "has the type int32, and was given the float32 3"),
    ],
)
def test_another_type_than_the_declared_one_is_passed_with_a_warning(declared, value, words):
    with pytest.warns(gcnasm.ArgumentTypeWarning, match=rf"argument 2 \(x\) of k .*{words}") as caught:
        data = received(declaring(declared), value)
    assert [warning.filename for warning in caught] == [__file__]
    assert "*" in declared or data == bytes(memoryview(value))


def test_a_device_array_is_warned_of_too_and_an_error_filter_stops_the_launch():
    kernel = declaring("f32* x")
    seen = np.zeros(16, np.uint8)
    with warnings.catch_warnings(action="error"), pytest.raises(gcnasm.ArgumentTypeWarning):
        kernel(1, 16, (seen, kernel.device.empty(4, np.int32)))
    assert not seen.any()


def test_what_agrees_or_claims_no_type_gets_no_warning():
    kernel = declaring("bf16* a, bf8* b, bool* c, f32* d, f32* e, f32 f, fp8* g")
    arrays = (np.ones(2, ml_dtypes.bfloat16), np.ones(2, ml_dtypes.float8_e5m2fnuz), np.ones(2, bool))
    received(kernel, *arrays, np.zeros(2, "f4,f4"), None, b"abcd", Retyped(np.ones(2, np.uint8), code=11))


@pytest.mark.parametrize(("code", "bits", "value"), [(4, np.uint16(0x4040), 3), (10, np.uint8(0x44), 3)])
def test_a_tensor_of_small_floats_is_copied_to_the_device_by_value(code, bits, value):
    strided = np.array([[bits, 0], [0, 0], [bits, 0]], bits.dtype)[:, 0]
    array = gcnasm.open_device("emu").to_device(Retyped(strided, code))
    assert array.to_host().astype(float).tolist() == [value, 0, value]
    array[1:] = Retyped(strided[:2], code)
    assert array.to_host().astype(float).tolist() == [value, value, 0]


def test_a_new_array_takes_a_small_float_by_name_and_refuses_what_is_no_type():
    device = gcnasm.open_device("emu")
    assert device.empty(2, "bfloat16").dtype == ml_dtypes.bfloat16
    with pytest.raises(gcnasm.LaunchError, match="'float8_e9' is no type"):
        device.empty(2, "float8_e9")
