"""`gcnasm port`, and the part of it that `lint --fix` uses."""

import shutil

import numpy as np

import gcnasm
from tests.support import CASES, gcnasm_command, kernel_source, write

VCC_LIVE = CASES / "other/vcc_live_across_add.s"
STORE = (
    "s_load_dwordx2 s[4:5], s[0:1], 0\nv_lshlrev_b32 v9, 2, v0\ns_waitcnt lgkmcnt(0)\nglobal_store_dword v9, v1, s[4:5]"
)


def kernel(folder, body, target="gfx906"):
    return write(folder, kernel_source(f"{body}\n{STORE}\ns_endpgm", ["float*"], target=target))


def test_with_arguments_both_versions_run_and_are_compared(tmp_path):
    done = gcnasm_command("port", VCC_LIVE, "--to", "gfx803", "-o", tmp_path / "out.s", "zeros:u32:1")
    assert done.returncode == 0, done.stderr
    assert "y has the same bytes" in done.stderr and "a test on these inputs, not a proof" in done.stderr
    assert gcnasm.assemble(tmp_path / "out.s").target.name == "gfx803"


def test_without_a_file_the_text_goes_to_standard_output_and_is_said_not_to_have_run():
    done = gcnasm_command("port", VCC_LIVE, "--to", "gfx803")
    assert (done.returncode, done.stdout) == (0, gcnasm.port(VCC_LIVE, to_target="gfx803").text)
    assert "it has not been run" in done.stderr


def test_a_buffer_that_differs_fails_and_the_original_is_not_overwritten(tmp_path):
    path = kernel(tmp_path, "v_cvt_f32_u32 v1, v0\nv_rcp_f32 v1, v1\nv_mul_f32 v2, v1, v1\nv_mad_f32 v1, v1, v1, -v2")
    before = path.read_bytes()
    command = [
        "port",
        path,
        "--from",
        "gfx906",
        "--to",
        "gfx942",
        "--fuse",
        "-o",
        path,
        "--block",
        "64",
        "zeros:f32:64",
    ]
    done = gcnasm_command(*command)
    assert (done.returncode, path.read_bytes()) == (1, before)
    assert "k.s:9: may differ: it rounds once" in done.stderr and "0 of 1 buffer agree" in done.stderr
    assert gcnasm_command(*command, "--tolerance", "1e-6").returncode == 0
    assert path.read_bytes() != before


def test_a_refusal_writes_nothing(tmp_path):
    path = kernel(tmp_path, "v_accvgpr_write_b32 a0, v0\nv_mov_b32 v1, 0", "gfx908")
    done = gcnasm_command("port", path, "--from", "gfx908", "--to", "gfx803", "-o", tmp_path / "out.s")
    assert (done.returncode, done.stdout, (tmp_path / "out.s").exists()) == (1, "", False)
    assert "error[cannot-port]" in done.stderr and "nothing was written" in done.stderr


def test_lint_points_to_port():
    done = gcnasm_command("lint", CASES / "sources/channel_scale_vega.s", "--target", "gfx803", "-DPLANE=4")
    assert "gcnasm port" in done.stdout + done.stderr


def test_fix_makes_the_safe_rewrites(tmp_path):
    path = shutil.copy(VCC_LIVE, tmp_path)
    assert gcnasm_command("lint", path, "--target", "gfx803", "--fix").returncode == 0
    y = np.zeros(1, np.uint32)
    gcnasm.open_device("emu", check=True).load(gcnasm.assemble(path, target="gfx803"))["k"](1, 1, [y])
    assert y[0] == 4


def test_fix_leaves_what_could_round_otherwise(tmp_path):
    path = kernel(tmp_path, "v_dot2_f32_f16 v1, v0, v0, 0")
    assert gcnasm_command("lint", path, "--target", "gfx803", "--fix").returncode == 1
    assert "v_dot2_f32_f16" in path.read_text() and "flat_store_dword" in path.read_text()
