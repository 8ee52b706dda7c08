import gc
import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from gcnasm.cli import main
from tests.support import CASES, ROOT, gcnasm_command, write

VEGA = CASES / "sources/channel_scale_vega.s"
SAXPY = ROOT / "asm/saxpy.s"


def test_lint_as_json():
    result = gcnasm_command("lint", VEGA, "--target", "gfx803", "-D", "PLANE=64", "--format", "json")
    first, *rest = json.loads(result.stdout)["findings"]
    assert (result.returncode, len(rest)) == (1, 4)
    expected = {"rule": "unsupported-instruction", "severity": "error", "target": "gfx803", "line": 10, "column": 3}
    assert expected.items() <= first.items()
    assert first["notes"] == [{"message": "in macro element_offset, called here", "file": str(VEGA), "line": 21}]


def test_build_from_standard_input_and_run_the_code_object(tmp_path):
    built = gcnasm_command(
        "build", "-", "--target=gfx906", "-DPLANE=4", "-o", tmp_path / "k.co", stdin=VEGA.read_text()
    )
    assert built.returncode == 0, built.stderr
    np.save(tmp_path / "scale.npy", np.array([2, -1, 0.5], np.float32))
    arguments = ["output=zeros:f16:3x4", "iota:f16:3x4", "scale.npy", "--save", "output=y.npy"]
    result = gcnasm_command("run", "k.co", "--grid", 3, "--block", 4, *arguments, cwd=tmp_path)
    assert "s of emulator time" in result.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.arange(12).reshape(3, 4) * [[2], [-1], [0.5]])


def test_run_a_source_with_a_negative_number():
    result = gcnasm_command("run", SAXPY, "--target", "gfx803", "--block", 64, "iota:f32:3", "ones:f32:3", "-2", "3")
    assert "y = [ 1. -1. -3.]" in result.stdout


def test_a_failed_build_leaves_the_old_file(tmp_path):
    output = write(tmp_path, b"old", "k.co")
    result = gcnasm_command("build", VEGA, "--target", "gfx803", "-DPLANE=4", "-o", output)
    assert (result.returncode, result.stderr.count("error[unsupported-instruction]"), output.read_bytes()) == (
        1,
        5,
        b"old",
    )


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (("lint", "gone.s"), 2, "cannot read gone.s"),
        (("lint", SAXPY), 2, "does not name its target"),
        (("lint", SAXPY, "--target", "gfx9006"), 2, "did you mean"),
        (("expand", SAXPY, "--target", "gfx906", "-D", "N=1.x"), 2, "cannot define N"),
        (("run", SAXPY, "--target", "gfx906", "--block", "64", "zeros:f32:1", "zeros:f32:1", "2", "5"), 1, "lane 1 "),
        (("run", SAXPY, "--target", "gfx906", "--block", "64", "alfa=2"), 1, "alpha"),
        (("run", SAXPY, "--target", "gfx906", "--gird", "4"), 2, "--gird"),
        (("isa", "v_add_u32", "--target", "gfx803"), 0, "v:b32, vcc"),
        (("isa", "v_ad_u32"), 1, "v_add_u32"),
        (("targets",), 0, "gfx1201"),
        (("doctor",), 0, "ziglang"),
        (("doctor",), 0, "CUDA"),
    ],
)
def test_statuses_and_messages(args, status, words):
    result = gcnasm_command(*args)
    assert (result.returncode, "Traceback" in result.stderr) == (status, False)
    assert words in result.stdout + result.stderr


def test_verify_with_no_clang_on_the_path():
    result = gcnasm_command("verify", PATH="", ROCM_PATH="/nonexistent")
    assert result.returncode == 0, result.stdout + result.stderr
    passed = {line.split()[0] for line in result.stdout.splitlines() if line.endswith(" ok")}
    assert passed == {path.stem for path in ROOT.glob("asm/*.s")} - {"column_sums"}  # layernorm_backward runs that


def test_lint_loads_neither_numpy_nor_llvmlite():
    command = [sys.executable, "-X", "importtime", "-m", "gcnasm", "lint", SAXPY, "--target", "gfx906"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "gcnasm.api.linting" in imported and not imported & {"numpy", "llvmlite"}


def test_a_command_in_another_program_leaves_its_garbage_collector_alone():
    before = (gc.get_threshold(), gc.get_freeze_count())
    assert CliRunner().invoke(main, ["targets"]).exit_code == 0
    assert (gc.get_threshold(), gc.get_freeze_count()) == before


def test_run_takes_a_part_of_a_kernels_name(tmp_path):
    path = write(
        tmp_path, "".join(f".kernel _Z4{name}Pf, block=64\ns_endpgm\n.end_kernel\n" for name in ("fill", "fold"))
    )
    found = [gcnasm_command("run", path, "--target", "gfx906", "--kernel", part) for part in ("fold", "Pf")]
    assert "_Z4foldPf (gfx906) ran" in found[0].stderr and "has no kernel 'Pf'" in found[1].stderr


def test_a_file_with_an_equals_sign_and_a_hexadecimal_grid(tmp_path):
    np.save(tmp_path / "lr=0.1.npy", np.full(1024, 3, np.float32))
    np.save(tmp_path / "0.1.npy", np.zeros(1024, np.float32))
    for x in ("lr=0.1.npy", "x=lr=0.1.npy"):
        arguments = [x, "y=ones:f32:1024", 2, 1024, "--save", "y=out=1.npy"]
        shape = ["--grid", "0x4", "--block", "0x100x1"]
        result = gcnasm_command("run", SAXPY, "--target", "gfx906", *shape, *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        assert np.load(tmp_path / "out=1.npy").tolist() == [7] * 1024


@pytest.mark.parametrize(
    ("text", "is_empty"),
    [
        ("", True),
        ("// later\n.ifdef X\ns_endpgm\n.endif\nk:\n", True),
        (".rodata\n.long 1\n", False),
        ("s_nop 0", False),
    ],
)
def test_an_empty_source_builds_with_a_warning(tmp_path, text, is_empty):
    result = gcnasm_command("build", write(tmp_path, text), "--target", "gfx906", "--strict", "-o", tmp_path / "k.co")
    assert (result.returncode, "no code and no data" in result.stderr) == (0, is_empty)
