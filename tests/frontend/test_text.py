"""Sources that are given as text, and not by a path."""

import numpy as np
import pytest

import gcnasm
from tests.support import ROOT, kernel_source, write


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_text_builds_to_the_same_code_as_its_file():
    path = ROOT / "asm" / "saxpy.s"
    from_text = gcnasm.assemble(text=path.read_text(), target="gfx906", include_dirs=[path.parent])
    assert from_text.data == gcnasm.assemble(path, target="gfx906").data


def test_includes_are_found_and_errors_name_their_own_files(tmp_path):
    write(tmp_path, "s_nop 0\nv_bad_here v0\n", "part.inc")
    text = '// target: gfx906\n.include "part.inc"\nv_bad_there v0 ; naïve\n'
    with pytest.raises(gcnasm.AssemblyError, match="v_bad_there v0") as error:
        gcnasm.assemble(text=text)
    for findings in (error.value.diagnostics, gcnasm.lint(text=text).findings):
        assert [(found.origin.file, found.line) for found in findings] == [("part.inc", 2), ("<text>", 3)]


def test_lint_of_a_text_follows_the_configuration_of_the_current_folder(tmp_path):
    text = kernel_source("s_load_dword s4, s[0:1], 0\nv_mov_b32 v1, s4\ns_endpgm", ["int"])
    write(tmp_path, 'target = "gfx906"', "gcnasm.toml")
    assert [found.rule for found in gcnasm.lint(text=text).findings] == ["missing-wait"]
    assert not gcnasm.lint(text=text, ignore=["missing-wait"]).findings


def test_a_fault_quotes_the_text():
    text = kernel_source("s_mov_b64 s[4:5], 0\nglobal_store_dword v0, v0, s[4:5] ; oh\ns_endpgm", ["int*"])
    kernel = gcnasm.open_device("emu").load(gcnasm.assemble(text=text, target="gfx906", debug=True))["k"]
    with pytest.raises(gcnasm.KernelFault, match=r"(?s)<text>:7.*; oh"):
        kernel(1, 1, (np.zeros(1, np.int32),))


@pytest.mark.parametrize("function", [gcnasm.assemble, gcnasm.lint])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "give the path of a file, or"),
        ({"path": "k.s", "text": ""}, "not both"),
        ({"text": b"s_endpgm"}, "takes a str"),
        ({"text": "s_nop 0\0"}, "binary data"),
        ({"path": "s_nop 0\ns_endpgm"}, "as text="),
    ],
)
def test_misuse(function, arguments, words):
    with pytest.raises(gcnasm.UsageError, match=words):
        function(**arguments, target="gfx906")
