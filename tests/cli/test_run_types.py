"""`gcnasm run` with small floats and bools, its warnings about types, and --expect."""

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner

from gcnasm.cli import main
from tests.support import write

# Copies a byte for each work-item.
COPY = """
.kernel copy
.args {0}* out, const {0}* source, {1}
  s_load_dwordx4 s[4:7], s[0:1], 0
  s_waitcnt lgkmcnt(0)
  global_load_ubyte v1, v0, s[6:7]
  s_waitcnt vmcnt(0)
  global_store_byte v0, v1, s[4:5]
  s_endpgm
.end_kernel
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(element, size, *args, scalar="", target="gfx942"):
        write(tmp_path, COPY.format(element, scalar))
        result = CliRunner().invoke(main, ["run", "k.s", "--target", target, "--block", str(size), *args])
        assert isinstance(result.exception, SystemExit | None), result.exception
        return result

    return run


@pytest.mark.parametrize(
    ("element", "target", "data"),
    [
        ("bf16", "gfx942", [0, 0, 0x80, 0x3F, 0, 0x40]),
        ("fp8", "gfx942", [0, 0x40, 0x48]),
        ("fp8", "gfx950", [0, 0x38, 0x40]),
        ("bf8", "gfx950", [0, 0x3C, 0x40]),
    ],
)
def test_small_floats_are_made_printed_saved_and_read_again(run, element, target, data):
    zeros = f"zeros:{element}:3"
    first = run(element, len(data), zeros, f"iota:{element}:3", "--save", "out=out.npy", target=target)
    assert list(np.load("out.npy").tobytes()) == data
    second = run(element, len(data), zeros, "out.npy", "--expect", "out=out.npy", target=target)
    for result in (first, second):
        assert (result.exit_code, "warning" in result.stderr) == (0, False)
        assert result.stdout == "out = [0 1 2]\nsource = [0 1 2]\n"


def test_random_small_floats_lie_between_0_and_1(run):
    run("bf16", 128, "zeros:bf16:64", "rand:bf16:64", "--save", "out=out.npy")
    values = np.load("out.npy").view(ml_dtypes.bfloat16).astype(float)
    assert values.min() >= 0 and values.max() <= 1 and len(set(values)) > 32


@pytest.mark.parametrize(
    ("stored", "element"),
    [
        (np.array([1.5, -2], ml_dtypes.bfloat16), "bf16"),
        (np.array([1.5, -2], ml_dtypes.float8_e5m2), "e5m2"),
        (np.array([1.501, -2], ">f8"), "bf16"),
        (np.array([0x3FC0, 0xC000], np.uint16), "bf16"),
    ],
)
def test_a_file_is_read_as_the_type_after_it(run, stored, element):
    np.save("lr=1.npy", stored)
    assert "source = [1.5 -2]" in run("void", 1, "zeros:u8:1", f"lr=1.npy:{element}").stdout


@pytest.mark.parametrize(
    ("stored", "element", "words"),
    [
        (np.array([1, 1000.0]), "fp8", "holds 1000.0, which does not fit fp8"),
        (np.array([1, 2.5]), "i32", "holds 2.5, which does not fit i32"),
        (np.zeros(2, "V2"), "fp8", "cannot be read as fp8"),
        (np.zeros(2), "f9", "unknown type 'f9'"),
    ],
)
def test_a_file_that_does_not_fit_the_type_after_it(run, stored, element, words):
    np.save("x.npy", stored)
    result = run("void", 1, "zeros:u8:1", f"x.npy:{element}")
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_a_type_that_differs_is_one_warning_and_no_failure(run):
    scalars = ("true", "2:bf16", "3:i32")
    result = run("bf16", 2, "zeros:bf16:1", "ones:f16:1", *scalars, "--repeat", "3", scalar="bool a, bf16 b, f32 c")
    warnings = [line for line in result.stderr.splitlines() if line.startswith("warning: argument")]
    assert (result.exit_code, len(warnings)) == (0, 2)
    assert "(source) of copy points to bfloat16" in warnings[0] and "(c) of copy has the type float32" in warnings[1]


@pytest.fixture
def expect(run):
    """Runs a kernel whose result is `got`."""

    def expect(got, wanted, *options):
        np.save("got.npy", got)
        np.save("wanted.npy", wanted)
        return run("void", 1, "got.npy", "got.npy", "--expect", "out=wanted.npy", *options)

    return expect


def f32(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("got", "wanted", "tolerance", "matches"),
    [
        (f32(0.1, np.nan, np.inf, -0.0), [0.1, np.nan, np.inf, 0], None, True),
        (f32(1), f32(1 + 2**-23), None, False),
        (f32(0.009, 1009), [0, 1000], 0.01, True),
        (f32(0.011), [0], 0.01, False),
        (f32(1011), [1000], 0.01, False),
        (f32(np.nan), [1], 1e9, False),
        (f32(1), [np.inf], 1e9, False),
        (f32(np.inf), [1e300], None, False),
        (f32(1, 2, 3, 4), np.asfortranarray([[1, 2], [3, 4]]), None, True),
        (np.array([1000]), [1001], 1, True),
        (np.array([1000]), [1001], 0.5, False),
        (np.array([1]), [1.4], None, False),
        (np.array([2**60]), [2**60 + 1], None, False),
        (np.array([255], np.uint8), np.array([-1], np.int8), None, False),
        (np.array([1j]), [1.001j], 0.01, True),
        (np.array([(1, 2)], "i4,f4"), np.array([(1, 3)], "i4,f4"), None, False),
    ],
)
def test_what_matches(expect, got, wanted, tolerance, matches):
    result = expect(got, wanted, *(["--tolerance", str(tolerance)] if tolerance else []))
    assert (result.exit_code, "out matches wanted.npy" in result.stderr) == (0 if matches else 1, matches)


def test_bf16_is_compared_with_wider_floats(run):
    np.save("wanted.npy", [1.001, 0.999])
    np.save("wrong.npy", [1, 1.01])
    expectations = ("--expect", "out=wrong.npy", "--expect", "source=wanted.npy")
    result = run("bf16", 4, "zeros:bf16:2", "ones:bf16:2", *expectations)
    assert result.exit_code == 1
    assert "out[1] is 1, and should be 1.01" in result.stderr and "source matches" in result.stderr


def test_a_difference_is_placed_even_far_into_an_array(expect):
    got = np.zeros((3, 1 << 19), np.int8)
    got[0, :4] = 1
    got[2, [7, 8, 9, 100]] = [2, 3, 50, 4]
    assert expect(got, np.zeros_like(got)).stderr.splitlines()[1:] == [
        "error: out differs from wanted.npy in 8 of 1,572,864 elements",
        *(f"  out[0, {column}] is 1, and should be 0" for column in range(4)),
        "  out[2, 7] is 2, and should be 0",
        "  the last: out[2, 100] is 4, and should be 0",
        "  the worst, off by 50: out[2, 9] is 50, and should be 0",
    ]


@pytest.mark.parametrize(
    ("wanted", "options", "words"),
    [
        (np.zeros((3, 2)), [], "has the shape (2, 3), and wanted.npy has (3, 2)"),
        (np.zeros(5), [], "wanted.npy has (5,)"),
        (np.zeros(6, "V2"), [], "holds elements of 2 bytes with no type"),
        (np.array(["a"] * 6), [], "holds <U1"),
        (np.array([None] * 6), [], "cannot read wanted.npy as a NumPy array"),
        (np.zeros(6), ["--expect", "out=gone.npy"], "cannot read gone.npy"),
        (np.zeros(6), ["--expect", "other=wanted.npy"], "the arrays are out and source"),
        (np.zeros(6), ["--tolerance", "-1"], "0 or more"),
        (np.zeros(6), ["--tolerance", "nan"], "0 or more"),
    ],
)
def test_a_bad_expectation_is_refused_before_the_launch(expect, wanted, options, words):
    result = expect(np.zeros((2, 3), np.float32), wanted, *options)
    assert (result.exit_code, words in result.stderr, "ran on" in result.stderr) == (2, True, False)


def test_a_tolerance_needs_an_expectation(run):
    assert "--tolerance is for --expect" in run("u8", 1, "null", "null", "--tolerance", "1").stderr
