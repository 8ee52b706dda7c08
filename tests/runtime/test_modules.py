"""A module's kernels and variables, by their symbols and their C++ names; and code that comes from no file."""

import gc
import subprocess

import numpy as np
import pytest

import gcnasm
from gcnasm.codeobject.files import pack
from tests.runtime.memory_contract import VARIABLES
from tests.support import gcnasm_command, kernel_source, program, write

# Each kernel stores a number of its own.
HIP = """
#define KERNEL __attribute__((global)) void
template <class A, class B> struct Pair { A a; B b; };
template <bool> struct If { using type = void; };
namespace outer { namespace inner {
  __attribute__((device)) int counter = 3;
  __attribute__((constant)) float table[4] = {1, 2, 3, 4};
  template <class T, unsigned N> KERNEL fill(int *out) { *out = N + sizeof(T); }
  template KERNEL fill<float, 100>(int *);
  template KERNEL fill<Pair<char, Pair<char, char>>, 200>(int *);
  KERNEL look_up(int *out, int index) { *out = table[index] + counter++; }
  KERNEL same(int *out) { *out = 1; }
} }
KERNEL same(int *out) { *out = 2; }
KERNEL over(int *out) { *out = 3; }
KERNEL over(int *out, const float *x) { *out = 4; }
KERNEL over(int *out, float *x) { *out = 5; }
extern "C" KERNEL plain(int *out) { *out = 6; }
namespace { __attribute__((used)) KERNEL hidden(int *out) { *out = 7; } }
template <class T> __attribute__((global)) typename If<sizeof(T) == 4>::type chosen(T *out) { *out = 8; }
template KERNEL chosen<int>(int *);
KERNEL typed(int *out, Pair<int, int> pair, bool flag, unsigned short n, float x, __bf16 y, int **rows) {
  *out = pair.b + flag + n + x * (float)y;
}
"""


@pytest.fixture(scope="module")
def code():
    flags = ["-x", "hip", "--cuda-device-only", "--offload-arch=gfx906", "-nogpulib", "-nogpuinc", "-O2"]
    command = [program("clang-22"), *flags, "-S", "-o", "-", "-"]
    return gcnasm.assemble(text=subprocess.run(command, input=HIP, capture_output=True, text=True, check=True).stdout)


@pytest.fixture
def module(code):
    return gcnasm.open_device("emu").load(code)


def stored_by(kernel, *others):
    out = np.zeros(1, np.int32)
    kernel(1, 1, (out, *others))
    return out[0]


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("void outer::inner::fill<float, 100u>(int*)", 104),
        ("outer::inner::fill<float,100>", 104),
        ("fill<Pair<char, Pair<char, char> >, 200>(int *)", 203),
        ("inner::same", 1),
        ("same", 2),
        ("::same(int*)", 2),
        ("_Z4samePi", 2),
        ("over(int*)", 3),
        ("void over(int*)", 3),
        ("over(int*, float const*)", 4),
        ("over(int*, const float*)", 4),
        ("over(int*, float*)", 5),
        ("plain", 6),
        ("hidden", 7),
        ("(anonymous namespace)::hidden(int*)", 7),
        ("chosen", 8),
        ("chosen<int>", 8),
    ],
)
def test_a_kernel_by_its_cpp_name(module, name, number):
    assert name in module
    assert stored_by(module[name], *[None] * ("float" in name and "over" in name)) == number


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("over", r"ambiguous, since it fits 3 kernels.*over\(int\*\) \[_Z4overPi\], over\(int\*, float const\*\)"),
        ("fill", "fits 2 kernels.*fill<float, 100u>.* or .*fill<Pair"),
        ("fill<double, 100>", r"has no kernel 'fill<double, 100>'; it has .*same\(int\*\)"),
        ("ove", "has no kernel"),
        ("nner::same", "has no kernel"),
        ("", "has no kernel"),
        (3, "has no kernel 3"),
    ],
)
def test_a_name_that_fits_several_kernels_or_none(module, name, words):
    with pytest.raises(gcnasm.LaunchError, match=words):
        module[name]


def test_the_command_line_takes_cpp_names_and_their_parts(code, tmp_path):
    path = write(tmp_path, code.data, "k.co")
    for name, printed in (("same", "[2]"), ("fill<float", "[104]")):
        assert printed in gcnasm_command("run", path, "--kernel", name, "--block", 1, "zeros:i32:1").stdout
    ambiguous = gcnasm_command("run", path, "--kernel", "over(int*,", "--block", 1)
    assert ambiguous.returncode == 1 and "fits 2 kernels" in ambiguous.stderr
    assert "_ZN5outer5inner4sameEPi" in gcnasm_command("inspect", path, "--kernel", "inner::same").stdout


@pytest.mark.filterwarnings("error")
def test_a_mangled_name_declares_the_types(module):
    rows = np.zeros(1, np.uint64)
    assert stored_by(module["typed"], np.array((0, 1000), "i4,i4"), True, 200, 2.5, 8, rows) == 1221
    with pytest.warns(gcnasm.ArgumentTypeWarning, match="points to float32, and was given an array of float64"):
        stored_by(module["over(int*, float*)"], np.zeros(1))


def test_compiled_variables_are_shared_with_the_kernel(module):
    counter = module.variable("outer::inner::counter", np.int32, shape=())
    table = module.variable("table", np.float32)
    assert table.to_host().tolist() == [1, 2, 3, 4]
    assert stored_by(module["look_up"], 2) == 6
    table[2] = 50
    assert stored_by(module["look_up"], 2) == 54
    assert counter.to_host() == 5


@pytest.fixture(scope="module")
def labels():
    return gcnasm.assemble(text=kernel_source("s_endpgm") + VARIABLES, target="gfx906")


def test_a_variable_keeps_its_module_loaded_and_each_module_has_its_own(labels):
    device = gcnasm.open_device("emu")
    first, second = (device.load(labels).variable("zeros", np.uint16, (2, 3)) for _ in range(2))
    gc.collect()
    first[1] = 9
    assert (first.to_host().tolist(), second.to_host().any()) == ([[0, 0, 0], [9, 9, 9]], False)


def test_a_kernel_writes_a_variable_that_it_is_given_unless_that_is_constant(module):
    counter = module.variable("counter", np.int32)
    module["plain"](1, 1, (counter,))
    assert counter.to_host().tolist() == [6]
    with pytest.raises(gcnasm.KernelFault, match="read-only"):
        module["plain"](1, 1, (module.variable("table", np.int32),))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("countr", np.int32), "has no variable 'countr'; it has .*did you mean counter"),
        (("k", np.int32), "has no variable 'k'"),
        (("first_label", np.int16), "has 3 bytes, which is no whole number of int16"),
        (("counter", np.int32, 2), r"has 4 bytes, and an array of int32 with the shape \(2,\) takes 8"),
        (("counter", np.int32, -1), "cannot have the shape"),
        (("counter", object), "Python objects"),
        (("counter", "V0"), "no whole number"),
    ],
)
def test_a_bad_request_for_a_variable(labels, arguments, words):
    with pytest.raises(gcnasm.LaunchError, match=words):
        gcnasm.open_device("emu").load(labels).variable(*arguments)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_code_is_read_and_loaded_from_bytes(code, kind):
    other = gcnasm.assemble(text=".kernel other\ns_endpgm\n.end_kernel", target="gfx803")
    bundle = kind(pack([other, code], compress=True))
    assert gcnasm.read(kind(code.data)).data == code.data
    assert gcnasm.read(bundle, target="gfx803").data == other.data
    assert len(gcnasm.read_all(bundle)) == 2
    assert stored_by(gcnasm.open_device("emu").load(bundle)["plain"]) == 6


@pytest.mark.parametrize(("data", "words"), [(b"", "<bytes> is empty"), (b"s_endpgm", "not an ELF"), (7, "int")])
def test_bytes_that_are_no_code(data, words):
    for function in (gcnasm.read, gcnasm.open_device("emu").load):
        with pytest.raises(gcnasm.LaunchError, match=words):
            function(data)
