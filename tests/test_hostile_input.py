"""Input that is past a limit, damaged, or made to do harm."""

import re
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import gcnasm
from gcnasm.cli import main
from gcnasm.codeobject.bundle import Entry, bundle
from tests.fuzz import damaged_inputs as fuzz
from tests.support import assemble_text, kernel_source, load_kernel, program, write
from tests.support.tiers import translated
from tools.benchmarks.past_limits import CASES, RUNAWAY


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("name", CASES)
def test_a_refusal_names_its_limit(name, tmp_path, monkeypatch):
    files, arguments, words = CASES[name]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gcnasm.limits, "TOOL_SECONDS", 1)
    if words == RUNAWAY:  # `python -m tools.benchmarks.limits` takes these to the real limits
        monkeypatch.setattr(gcnasm.limits, "EXPANDED_LINES", 100_000)
    for file, text in files().items():
        write(tmp_path, text.encode() if isinstance(text, str) else text, file)
    result = command(*arguments)
    assert result.exit_code in (1, 2) and words in result.output


def test_a_large_section_that_is_not_stored_is_no_excess(tmp_path):
    assert command("expand", write(tmp_path, ".bss\n.zero 200 << 20\n"), "--target", "gfx906").exit_code == 0


@pytest.mark.parametrize(
    ("kind", "count"), [("source", 12), ("port", 6), ("instruction", 2), ("binary", 8), ("kernel", 4)]
)
def test_a_few_random_inputs(kind, count):
    assert fuzz.main(kind, 0, count) == 0


def test_a_signature_with_no_end_and_a_bad_option(tmp_path):
    report = gcnasm.lint(write(tmp_path, ".kernel k, flush=MISSING\ns_endpgm\n"), target="gfx906")
    assert [(found.rule, found.line) for found in report.findings] == [("undefined-symbol", 1)]


def test_a_swap_with_a_scalar_register_is_a_fault():
    with pytest.raises(gcnasm.KernelFault, match=r"v_swap_b32 v18, s46.*only a VGPR"):
        load_kernel(".long 0x7e24a22e\ns_endpgm")(1, 64, ())


def test_a_hot_formatted_load_is_translated():
    body = "s_mov_b32 s8, 99\nagain: buffer_load_format_x v1, v0, s[4:7], 0 offen\ns_sub_u32 s8, s8, 1\ns_cbranch_scc0 again"
    with translated(pause=100) as jobs:
        load_kernel(f"s_mov_b64 s[4:5], 0\ns_mov_b64 s[6:7], 0\n{body}\ns_endpgm")(1, 64, ())
    assert jobs


@pytest.fixture
def hostile_names(tmp_path):
    """A code object in which every name tries to end what it stands in, and to steer the terminal."""
    plain, hostile = b"k" * 36, b'../x"*/\x1b[2J\n.error "in"\n#error in\n//'
    source = kernel_source("s_endpgm", ["int*"]).replace("p0", plain.decode()).replace("int*", plain.decode())
    data = assemble_text(re.sub(r"\bk\b", plain.decode(), source)).data.replace(plain, hostile)
    assert list(gcnasm.CodeObject(data).kernels) == [hostile.decode()]
    return write(tmp_path, bundle([Entry(f"hipv4-amdgcn-amd-amdhsa--{hostile.decode()}", data)]), "in/k.hipfb")


def test_names_cannot_steer_extract(hostile_names, tmp_path):
    command("extract", hostile_names, "-o", tmp_path / "out" / "deep")
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {
        hostile_names,
        tmp_path / "out/deep/k-gfx906.co",
    }


def test_names_cannot_carry_code_into_what_is_printed(hostile_names, tmp_path):
    header = write(tmp_path, command("inspect", hostile_names, "--c-struct").stdout, "k.h")
    subprocess.run([program("gcc"), "-fsyntax-only", header], check=True)
    source = write(tmp_path, command("disasm", hostile_names).stdout)
    assert len(gcnasm.assemble(source).kernels) == 1 and "struct" in header.read_text()
    shown = [
        command(*words.split(), hostile_names).output
        for words in ("inspect", "lint", "run --kernel other", "run --block 1")
    ]
    for text in (*shown, header.read_text(), source.read_text()):
        assert "\x1b" not in text and not re.search(r"^\s*[.#]error", text, re.M)


def test_an_array_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "x.npy", np.array([print], object), allow_pickle=True)
    source = write(tmp_path, kernel_source("s_endpgm", ["int*"]))
    result = command("run", source, "--target", "gfx906", "--block", 1, tmp_path / "x.npy")
    assert result.exit_code == 2 and "cannot read" in result.stderr and "array of numbers" in result.stderr


@pytest.mark.parametrize("arguments", [("build", "k.s", "-o", "k.co"), ("lint", "k.s", "--fix")])
def test_a_full_disk_leaves_the_old_file_whole(arguments, tmp_path, monkeypatch):
    source = kernel_source("s_load_dword s4, s[0:1], 0\ns_add_u32 s5, s4, 1\ns_endpgm", ["int"])
    files = {write(tmp_path, source.encode()): source, write(tmp_path, "old", "k.co"): "old"}
    write_bytes = type(tmp_path).write_bytes

    def half(path, data):
        if path.resolve().parent != tmp_path.resolve():
            return write_bytes(path, data)
        write_bytes(path, data[: len(data) // 2])
        raise OSError(28, "No space left on device")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(type(tmp_path), "write_bytes", half)
    assert "No space left" in command(*arguments, "--target", "gfx906").stderr
    assert {path: path.read_text() for path in tmp_path.iterdir()} == files
