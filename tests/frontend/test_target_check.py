"""The instruction checker: which instructions it finds fault with, where it points, and what it suggests."""

import json

import pytest

import gcnasm
from gcnasm.frontend import Options, Source, check, expand
from gcnasm.isa import parse_target
from tests.support import CASES, write
from tools.opencl import KERNELS, to_assembly

UNSUPPORTED = [case for case in json.loads((CASES / "lint/index.json").read_text()) if case["kind"] == "unsupported"]


def checker_findings(path, target, **defines):
    """What the check says by itself, with no clang."""
    program = expand(Source.read(path), parse_target(target), Options.of(defines, None))
    return [found.finding for found in check(program)]


def marked_lines(path, mark):
    return [number for number, line in enumerate(path.read_text().splitlines(), 1) if mark in line]


def test_each_vega_instruction_gets_its_own_error_on_gfx803():
    path = CASES / "sources/channel_scale_vega.s"
    found = gcnasm.lint(path, target="gfx803", defines={"PLANE": 64}).findings
    assert [(finding.rule, finding.line, finding.column) for finding in found] == [
        ("unsupported-instruction", line, 3) for line in marked_lines(path, "<- gfx9 only")
    ]
    assert [(note.message, note.line) for note in found[0].notes] == [("in macro element_offset, called here", 21)]
    assert found[1].help == "v_add_u32 v2, vcc, s4, v1"
    assert "begins with gfx900" in found[3].message
    assert found[3].help == "flat_load_ushort v4, v[2:3]"


@pytest.mark.parametrize("case", UNSUPPORTED, ids=lambda case: case["name"])
def test_the_check_alone_tells_each_pair_apart(case):
    bad = CASES / f"lint/{case['name']}.bad.s"
    good = CASES / f"lint/{case['name']}.good.s"
    found = checker_findings(bad, case["target"])
    assert [finding.line for finding in found] == marked_lines(bad, "<- fault")
    assert found[0].help
    assert checker_findings(good, case["target"]) == []


@pytest.mark.parametrize("target", ["gfx803", "gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"])
def test_the_check_has_nothing_against_compiler_output(tmp_path, target):
    assert (
        checker_findings(write(tmp_path, to_assembly((KERNELS / "sgemm.cl").read_text(), target, "-DR=4")), target)
        == []
    )


@pytest.mark.parametrize(
    ("target", "text", "rule", "at", "suggestion"),
    [
        ("gfx906", "v_add3_u32 v0, v1, v2, 1000", "unsupported-operand", "1000", "register first"),
        ("gfx803", "v_add_f32_sdwa v0, s1, v2 src0_sel:WORD_1", "unsupported-operand", "s1", "VGPR"),
        ("gfx803", "flat_load_dword v0, v[0:1] offset:8", "offset-range", "offset:8", "to the address"),
        ("gfx942", "global_load_dword v0, v[0:1], off glc", "unsupported-modifier", "glc", "sc0"),
        ("gfx906", "s_load_dwordx4 s[2:5], s[0:1], 0", "register-alignment", "s[2:5]", "s[4:7]"),
        ("gfx906", "v_fmac_f23 v0, v1, v2", "unknown-instruction", "v_fmac_f23", "v_fmac_f32"),
        ("gfx906", "s_mov_b32 s0, sizee", "undefined-symbol", "sizee", "-D sizee"),
        (
            "gfx906",
            "global_load_b32 v0, v[0:1], off",
            "unsupported-instruction",
            "global_load_b32",
            "global_load_dword",
        ),
        ("gfx900", "v_fmac_f32 v0, v1, v2", "unsupported-instruction", "v_fmac_f32", "v_mac_f32 v0, v1, v2"),
        ("gfx906", "buffer_load_dword v0, off, s[0:3], 0 offset:4096", "offset-range", "offset:4096", "address"),
    ],
)
def test_the_column_and_the_suggestion(tmp_path, target, text, rule, at, suggestion):
    (found,) = gcnasm.lint(write(tmp_path, text), target=target).findings
    assert (found.rule, found.column) == (rule, text.index(at) + 1)
    assert suggestion in found.help


def test_a_column_in_a_macro_is_that_of_the_text_as_written(tmp_path):
    source = ".macro m destination\n  v_mov_b32_dpp \\destination, v2 row_bcast:15\n.endm\n.rept 3\nm v1\n.endr"
    (found,) = gcnasm.lint(write(tmp_path, source), target="gfx1030").findings
    assert (found.line, found.column, found.count) == (2, source.split("\n")[1].index("row_bcast") + 1, 3)


def test_each_misaligned_run_is_named_by_its_own_registers(tmp_path):
    path = write(tmp_path, "v_rcp_f64 v[1:2], 1.0\nv_rcp_f64 v[5:6], 1.0")
    assert [finding.help for finding in checker_findings(path, "gfx90a")] == [
        "use v[2:3], for example",
        "use v[6:7], for example",
    ]


@pytest.mark.parametrize(("wavefront_size32", "faulty_lines"), [(1, [1, 2]), (0, [3])])
def test_a_descriptor_chooses_the_width_of_lane_masks(tmp_path, wavefront_size32, faulty_lines):
    source = f"""\
        v_cmp_lt_f32 vcc, v0, v1
        v_cndmask_b32 v0, v1, v2, s[4:5]
        v_cndmask_b32_e32 v0, v1, v2, vcc_lo
        .amdhsa_wavefront_size32 {wavefront_size32}
    """
    assert [finding.line for finding in checker_findings(write(tmp_path, source), "gfx1030")] == faulty_lines
