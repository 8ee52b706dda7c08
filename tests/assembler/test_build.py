"""Building with clang and lld: their bytes, their errors, their age, and the source map."""

import pickle

import pytest

import gcnasm
from gcnasm.assembler import toolchains
from tests.support import clang_object, kernel_source, program, section, write
from tools.opencl import KERNELS, to_assembly


@pytest.mark.parametrize("target", ["gfx803", "gfx906", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201"])
def test_compiler_output_builds_to_the_bytes_of_clang_and_lld(tmp_path, target):
    path = write(tmp_path, to_assembly((KERNELS / "sgemm.cl").read_text(), target, "-DR=2", "-g"))
    built = gcnasm.assemble(path).data
    expected = clang_object(path, target)
    for name in (".text", ".rodata", ".note", ".dynstr"):
        assert section(built, name) == section(expected, name) != b""


def test_the_clang_inside_ziglang_gives_the_same_code(tmp_path):
    path = write(tmp_path, kernel_source("v_mov_b32 v1, 5\ns_endpgm"))
    zig = next(toolchain for toolchain in toolchains() if toolchain.provider == "ziglang").clang[0]
    assert section(gcnasm.assemble(path, target="gfx906", clang=zig).data) == section(clang_object(path, "gfx906"))


def test_faults_of_the_check_and_of_clang_come_in_one_pass(tmp_path):
    source = ".macro m\n  s_waitcnt vmcnt(99)\n.endm\nv_dot2_f32_f16 v0, v1, v2, v3\nm\n.bogus\ns_mov_b32 s0, nowhere"
    with pytest.raises(gcnasm.AssemblyError) as caught:
        gcnasm.assemble(write(tmp_path, source), target="gfx900")
    found = caught.value.diagnostics
    assert [(finding.rule, finding.line) for finding in found] == [
        ("unsupported-instruction", 4),
        ("assembler", 2),
        ("assembler", 6),
        ("undefined-symbol", 7),
    ]
    assert (found[1].column, found[1].notes[0].line) == (19, 5)


def test_a_linker_error_is_mapped_to_its_line(tmp_path):
    (found,) = gcnasm.lint(write(tmp_path, "s_nop 0\ntable: .long table"), target="gfx906").findings
    assert (found.rule, found.line) == ("linker", 2)
    assert "@rel32" in found.help


def test_one_fault_in_a_descriptor_is_one_finding(tmp_path):
    source = kernel_source("s_endpgm", descriptor=".amdhsa_ieee_mode 7\n.amdhsa_dx10_clamp 0")
    assert len(gcnasm.lint(write(tmp_path, source), target="gfx906").findings) == 1


def test_a_clang_that_is_missing(tmp_path):
    with pytest.raises(gcnasm.UsageError, match="no such program"):
        gcnasm.assemble(write(tmp_path, "s_nop 0"), target="gfx906", clang=tmp_path / "gone")


@pytest.mark.parametrize(
    ("name", "target"), [("k.s", "gfx906"), ("k.s", "gfx942"), ("k.s", "gfx9-generic"), ("k.S", "gfx942")]
)
def test_a_clang_that_lacks_the_version_or_target_is_called_too_old(tmp_path, name, target):
    path = write(tmp_path, "s_mov_b32 s0, 5\ns_endpgm", name)
    with pytest.raises(gcnasm.AssemblyError) as caught:
        gcnasm.assemble(path, target=target, clang=program("clang-14"))
    (found,) = caught.value.diagnostics
    assert "is too old: it is clang 14" in found.message and found.line is None and "use --clang" in found.help


@pytest.fixture
def clang_18(tmp_path):
    """It says that it is version 18, and is clang 14 at code object version 4, which lacks later directives."""
    script = f"""\
        #!/bin/sh
        [ "$1" = --version ] && exec echo clang version 18.1.0
        exec {program("clang-14")} $(echo "$@" | sed s/-mcode-object-version=5/-mcode-object-version=4/)
    """
    path = write(tmp_path, script, "old/clang")
    path.chmod(0o755)
    return path


def test_a_clang_that_lacks_a_directive_is_called_too_old(tmp_path, clang_18):
    path = write(tmp_path, kernel_source("s_endpgm", descriptor=".amdhsa_uses_dynamic_stack 0"))
    (found,) = gcnasm.lint(path, target="gfx906", clang=clang_18).findings
    assert "is too old for this source: it is clang 18" in found.message


def test_an_old_clang_is_not_blamed_for_a_fault_of_the_source(tmp_path, clang_18):
    (found,) = gcnasm.lint(write(tmp_path, "s_nop 0\n.bogus"), target="gfx906", clang=clang_18).findings
    assert (found.message, found.line) == ("unknown directive", 2)
    assert gcnasm.assemble(write(tmp_path, "s_endpgm"), target="gfx906", clang=clang_18).data


@pytest.mark.parametrize("kept", ["in memory", "pickled", "as DWARF"])
def test_every_address_maps_to_its_line(tmp_path, kept):
    body = "s_nop 0\nv_mov_b32 v0, 1234\n.long 0xbf800000\nx = 1\nv_add3_u32 v0, v0, v0, v0\nlabel:\ns_endpgm"
    code = gcnasm.assemble(write(tmp_path, kernel_source(body)), target="gfx906", debug=kept == "as DWARF")
    if kept == "as DWARF":
        code.save(tmp_path / "k.co")
        code = gcnasm.read(tmp_path / "k.co")
    elif kept == "pickled":
        code = pickle.loads(pickle.dumps(code))
    origins = [code.source_map.origin(code.kernels["k"].entry + offset) for offset in (0, 4, 12, 16, 24)]
    assert [origin.line for origin in origins] == [6, 7, 8, 10, 12]
    assert {origin.file for origin in origins} == {str(tmp_path / "k.s")}
