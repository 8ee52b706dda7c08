"""The real hip-python against a stand-in for the HIP library. No GPU takes part."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, gcnasm_command, load_kernel, program

needs_hip_python = pytest.mark.skipif(not find_spec("hip") and not os.environ.get("CI"), reason="needs hip-python")


@pytest.fixture(scope="module")
def library_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hip")
    source = Path(__file__).with_name("stand_in_hip.c")
    subprocess.run([program("gcc"), "-shared", "-fPIC", source, "-o", folder / "libamdhip64.so"], check=True)
    return str(folder)


@needs_hip_python
@pytest.mark.parametrize("scenario", ["arguments", "arrays_on_the_gpu", "nothing_leaks", "no_gpu"])
def test_scenario(library_folder, scenario):
    command = [sys.executable, "-m", "tests.runtime.hip_scenarios", scenario]
    result = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"LD_LIBRARY_PATH": library_folder}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-1500:]


@needs_hip_python
def test_a_library_that_cannot_be_loaded_is_named(tmp_path):
    (tmp_path / "libamdhip64.so").write_text("not a library")
    result = gcnasm_command("verify", "--device", "hip", LD_LIBRARY_PATH=str(tmp_path))
    assert (result.returncode, "libamdhip64.so, cannot be loaded" in result.stderr) == (1, True)


def test_a_cpu_tensor_works_on_the_emulator():
    data = np.zeros(1, np.int32)
    tensor = type(
        "Tensor", (), {"__dlpack_device__": lambda _: (1, 0), "__dlpack__": lambda _, **how: data.__dlpack__(**how)}
    )()
    body = "s_load_dwordx2 s[0:1], s[0:1], 0\nv_mov_b32 v1, 7\ns_waitcnt 0\nglobal_store_dword v0, v1, s[0:1]\ns_endpgm"
    load_kernel(body, ["int*"])(1, 1, (tensor,))
    assert data[0] == 7
