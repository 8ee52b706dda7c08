"""Correct programs run to their own verdict, and nothing is said against them."""

import re
import subprocess
import sys

import pytest

from gcnasm.hipserver import library_folder
from tests.hipserver.building import PROGRAMS, compile_hip, link, needs_x86_linux, run
from tests.support import gcnasm_command, program, write
from tests.support.cuda import gpu

pytestmark = needs_x86_linux


def run_each(folder, name, scenarios, *options):
    """Through a wrapper script, and so each as a process of its own under one server."""
    script = " && ".join(f"./{name} {scenario}" for scenario in scenarios.split())
    return gcnasm_command("exec", *options, "--", "sh", "-c", script, cwd=folder)


@pytest.mark.parametrize(
    "options",
    [("--target", "gfx803"), *(("--target", target, "--check") for target in ("gfx90a", "gfx1030", "gfx1201"))],
)
def test_a_program_with_kernels_of_its_own(built, options):
    scenarios = "axpy structure variables shared_memories threads forked reversed deep_stack signalled_by_host"
    result = run_each(built, "kernels", scenarios, *options)
    assert (result.returncode, result.stdout) == (0, f"gcnasm's emulator ({options[1]})\n"), result.stderr
    assert result.stderr == ("the checks passed on 25 launches\n" if "--check" in options else "")


def test_a_program_runs_on_a_cuda_gpu(built):
    gpu()
    scenarios = "axpy structure variables shared_memories threads forked reversed deep_stack tall_grid"
    result = run_each(built, "kernels", scenarios, "--target", "gfx90a", "--device", "cuda")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_target_is_picked_that_the_program_has_code_for(built):
    result = run_each(built, "kernels", "axpy tall_grid")
    assert (result.returncode, result.stdout) == (0, "gcnasm's emulator (gfx803)\n")
    assert result.stderr.count("an emulated gfx803, which the program has code for") == 1


def test_occupancy_sizes_a_cooperative_launch(built):
    result = run(built, "kernels cooperative", "--compute-units", "3", "--target", "gfx90a")
    assert (result.returncode, result.stdout) == (0, "")
    assert re.findall(r"error\[(.*?)\]", result.stderr) == ["refused-launch"]


def test_a_module_harness(built):
    result = run(built, "harness5 module_launches", "--check")
    assert (result.returncode, result.stdout) == (0, "PASSED\n"), result.stderr
    assert "an emulated gfx900" in result.stderr
    assert "says nothing of a GPU's time" in result.stderr
    assert "error" not in result.stderr and "warning" not in result.stderr


def test_copies_streams_and_many_shared_allocations(built):
    result = run_each(built, "harness6", "copies streams many_buffers")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert re.findall(r"error\[(.*?)\]", result.stderr) == ["invalid-call", "invalid-call", "bad-copy", "bad-free"]


def test_images_in_memory_are_read_to_their_end_and_no_further(built):
    script = "for image in kernel.co bundle.co compressed.co; do ./harness7 load_data $image; done"
    result = gcnasm_command("exec", "--target", "gfx900", "--", "sh", "-c", script, cwd=built)
    assert (result.stdout, result.stderr) == ("hipSuccess\n" * 3, "")


def test_each_version_of_hip_behaves_as_itself(built):
    result = gcnasm_command("exec", "--", "sh", "-c", "for v in 5 6 7; do ./harness$v version; done", cwd=built)
    assert result.stdout.splitlines() == [
        "version 5, last error 0, device memory 1, host pointer 1",
        "version 6, last error 0, device memory 2, host pointer 0",
        "version 7, last error 101, device memory 2, host pointer 0",
    ]


def test_an_installed_rocm_is_passed_over(built, tmp_path):
    """The program needs a symbol of a version, has an RPATH to the real library, and is not position-independent."""
    real = tmp_path / "libamdhip64.so.6"
    script = write(tmp_path, "hip_6.1 { global: *; };", "versions.map")
    source = write(tmp_path, "int hipGetDeviceCount(int *count) { *count = 8; return 0; }", "real.c")
    main = write(
        tmp_path, "int hipGetDeviceCount(int *); int main() { int n; hipGetDeviceCount(&n); return n; }", "main.c"
    )
    flags = f"-Wl,-soname,{real.name},--version-script,{script}"
    subprocess.run([program("gcc"), "-shared", "-fPIC", source, flags, "-o", real], check=True)
    rpath = f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"
    subprocess.run([program("gcc"), "-no-pie", main, real, rpath, "-o", tmp_path / "count"], check=True)
    assert subprocess.run([tmp_path / "count"]).returncode == 8
    result = run(tmp_path, "count")
    assert (result.returncode, result.stderr) == (1, "")


def test_the_old_launch_interface_and_a_compressed_fat_binary(tmp_path):
    flags = ("-fno-hip-new-launch-api", "--offload-compress")
    link(compile_hip(PROGRAMS / "kernels.hip", tmp_path, "gfx942", flags=flags), tmp_path / "kernels")
    result = run_each(tmp_path, "kernels", "axpy structure")
    assert (result.returncode, result.stdout) == (0, "gcnasm's emulator (gfx942)\n"), result.stderr


def test_the_profile_has_a_row_for_each_kernel(built):
    result = run_each(built, "kernels", "axpy structure", "--profile", "--target", "gfx90a")
    header, axpy, by_value = (re.split(r"  +", line) for line in result.stderr.splitlines())
    row = dict(zip(header, axpy, strict=True))
    assert row["kernel"] == "void blas::axpy<float>(float, float const*, float*, int)"
    assert (row["launches"], row["bytes written"]) == ("2", "8,000")
    assert by_value[-1] == "by_value(bool, Mixed, char)"


def test_gcnasm_verifies_its_own_hip_device():
    pytest.importorskip("hip", reason="needs hip-python")
    result = gcnasm_command("exec", "--", sys.executable, "-m", "gcnasm", "verify", "--device", "hip")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "gcnasm's emulator (gfx906)" in result.stdout and "all results agree with NumPy" in result.stdout


def test_the_library_says_how_to_run_a_program_that_finds_it_alone(built):
    assert gcnasm_command("exec", "--library-dir").stdout == f"{library_folder()}\n"
    environment = {"LD_LIBRARY_PATH": library_folder()}
    result = subprocess.run([built / "harness6", "copies"], env=environment, capture_output=True, text=True)
    assert result.returncode == 1 and "run it as `gcnasm exec -- PROGRAM`" in result.stderr
