"""The real hip-python against a stand-in for the HIP library. No GPU takes part."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support import ROOT, gcnasm_command, program

needs_hip_python = pytest.mark.skipif(not find_spec("hip") and not os.environ.get("CI"), reason="needs hip-python")


SCENARIOS = [
    "arguments",
    "undeclared_arguments",
    "local_arguments",
    "a_plain_code_object_is_not_changed",
    "arrays_on_the_gpu",
    "arrays_on_other_devices",
    "cpu_tensors",
    "the_thread_keeps_its_device",
    "nothing_leaks",
    "no_gpu",
    "variables",
    "packed_arguments_and_structures",
    "bf16_tensors_on_the_gpu",
    "many_buffers",
    "memory_by_address",
    "registered_memory_is_a_copy",
    "a_raw_dispatch",
    "a_fault_copies_nothing_back",
    "a_timeout_frees_nothing",
]


def run_scenario(name, **environment):
    command = [sys.executable, "-m", "tests.runtime.hip_scenarios", name]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-1500:]


@pytest.fixture(scope="module")
def library_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hip")
    source = Path(__file__).with_name("stand_in_hip.c")
    subprocess.run([program("gcc"), "-shared", "-fPIC", source, "-o", folder / "libamdhip64.so"], check=True)
    return str(folder)


@needs_hip_python
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(library_folder, scenario):
    run_scenario(scenario, LD_LIBRARY_PATH=library_folder)


@needs_hip_python
def test_an_old_code_object_that_would_lose_its_arguments_is_refused(library_folder):
    program("clang-14")
    run_scenario("undeclared_arguments_of_version_2", LD_LIBRARY_PATH=library_folder)


@needs_hip_python
def test_the_shipped_kernels_are_built_for_an_rdna_gpu(library_folder):
    run_scenario("operations_on_an_rdna_gpu", LD_LIBRARY_PATH=library_folder, STAND_IN_GPU="gfx1100")


@needs_hip_python
def test_a_library_that_cannot_be_loaded_is_named(tmp_path):
    (tmp_path / "libamdhip64.so").write_text("not a library")
    result = gcnasm_command("verify", "--device", "hip", LD_LIBRARY_PATH=str(tmp_path))
    assert (result.returncode, "libamdhip64.so, cannot be loaded" in result.stderr) == (1, True)
