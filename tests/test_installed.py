"""The package as users have it: installed from a wheel, with an odd home or cache, and in several processes."""

import multiprocessing
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder

import gcnasm
from gcnasm import limits
from gcnasm.emulator.backends import disk_cache
from gcnasm.files import ASM
from tests.support import ROOT, gcnasm_command, write

SAXPY = ["run", ASM / "saxpy.s", "--target", "gfx906", "--block", "64", "iota:f32:4", "y=ones:f32:4", "2", "4"]
RESULT = "y = [1. 3. 5. 7.]"


def test_a_wheel_works_outside_the_checkout_with_no_clang_and_no_home(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")
    (info,) = site.glob("*.dist-info")
    assert {path.name for path in site.iterdir()} == {"gcnasm", info.name}
    assert (site / "gcnasm" / "py.typed").exists() and "MIT" in (info / "licenses" / "LICENSE").read_text()
    script = (
        "import gcnasm, numpy as np; x = np.eye(3, dtype='f4'); "
        "print(gcnasm.__file__, gcnasm.ops.transpose(x, (1, 0)).trace())"
    )
    home = write(tmp_path, "a file, so that nothing can be made inside it", "home")
    environment = {"PYTHONPATH": str(site), "HOME": str(home), "PATH": ""}
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == (f"{site / 'gcnasm' / '__init__.py'} 3.0\n", "")


def test_processes_share_a_cache_and_mend_it(tmp_path):
    command, environment = [sys.executable, "-m", "gcnasm", *SAXPY], os.environ | {"GCNASM_CACHE_DIR": str(tmp_path)}
    processes = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert all(RESULT in process.communicate()[0] for process in processes)
    first, *others = whole = {path: path.read_bytes() for path in tmp_path.rglob("*.code")}
    first.write_bytes(whole[first][:-9] + b"not code!")
    for path in others:
        path.write_bytes(whole[path][:100])
    assert RESULT in gcnasm_command(*SAXPY, GCNASM_CACHE_DIR=str(tmp_path)).stdout
    assert others and {path: path.read_bytes() for path in tmp_path.rglob("*.code")} == whole


def test_the_cache_drops_its_oldest_files_and_no_others(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CACHE_BYTES", 2500)
    paths = [write(tmp_path, bytes(1000), name) for name in ("notes.code", "0.1-a/k/old.code", "0.1-b/k/used.code")]
    for age, path in enumerate(paths):
        os.utime(path, (age, age))
    disk_cache.save_cached(tmp_path / "0.1-b" / "k" / "new.code", bytes(1000))
    assert sorted(path.name for path in tmp_path.rglob("*.code")) == ["new.code", "notes.code", "used.code"]


def _launch(code, count):
    x, y = np.ones((2, 8), np.float32)
    gcnasm.open_device("emu").load(code)["saxpy"](1, 64, (x, y, 2.0, count))
    return y.tolist()


def test_builds_launches_and_errors_pass_between_processes(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        code = pool.submit(gcnasm.assemble, ASM / "saxpy.s", target="gfx803").result()
        assert pool.submit(_launch, code, 2).result() == [3, 3, 1, 1, 1, 1, 1, 1]
        with pytest.raises(gcnasm.KernelFault, match=r"saxpy\.s:\d+"):
            pool.submit(_launch, code, 9).result()
        with pytest.raises(gcnasm.AssemblyError) as raised:
            pool.submit(gcnasm.assemble, write(tmp_path, "\nv_frob v0\n"), target="gfx803").result()
        assert [found.line for found in raised.value.diagnostics] == [2]
        report = pool.submit(gcnasm.lint, tmp_path / "k.s", target="gfx803").result()
        assert report.findings == raised.value.diagnostics
