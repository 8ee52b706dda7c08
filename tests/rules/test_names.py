"""The rules on names and on integers. A line that is wrong ends with `// RULE`, and every other must be clean."""

import re

import pytest

import gcnasm
from tests.support import CASES, write
from tools.opencl import to_assembly

RULES = ["name-overrun", "wrong-register-file", "name-from-other-kernel", "integer-as-float", "register-as-constant"]
START = """\
.kernel k, block=64, dims=2
.args f32* y, u32 n
.lds f32 tile[16], f32 other[16], u8 rest[]
.sgprs x:2:4, y:2, n
.vgprs a:2, b:2, n
.agprs acc:4
"""


def check(tmp_path, text, target="gfx942"):
    """Each marked line has the one finding that it names, and the source builds."""
    marks = (re.search(r"// (\S+)$", line) for line in text.splitlines())
    expected = [(number, mark[1]) for number, mark in enumerate(marks, 1) if mark]
    report = gcnasm.lint(write(tmp_path, text), target=target, select=RULES)
    assert sorted((finding.line, finding.rule) for finding in report.findings) == expected
    assert not any("does not assemble" in entry.reason for entry in report.unchecked)
    return report.findings


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("named_register_overrun", "name-overrun"),
        ("name_from_other_register_file", "wrong-register-file"),
        ("integer_in_float_operand", "integer-as-float"),
    ],
)
def test_the_reported_faults(name, rule):
    (found,) = gcnasm.lint(CASES / f"faults/{name}.bad.s").findings
    assert found.rule == rule and "<- fault" in found.origin.text
    assert gcnasm.lint(CASES / f"faults/{name}.good.s").findings == []


def test_an_index_past_a_run_of_registers(tmp_path):
    body = r"""
        v_mov_b32 v[v_a+1], v[1+v_b]
        v_mov_b32 v[v_a+2], 0                               // name-overrun
        v_mov_b32 v0, v[v_a+2]                              // name-overrun
        v_mov_b32 v[v_b-1], 0                               // name-overrun
        v_add_f32 v0, -|v[ 1 + v_n ]|, v0                   // name-overrun
        v_accvgpr_read_b32 v0, a[a_acc+4]                   // name-overrun
        s_load_dwordx4 s[s_x:s_x+3], s[0:1], 0              // name-overrun
        s_load_dwordx4 s[s_x:s_y+1], s[0:1], 0
        s_load_dwordx2 s[s_x:s_y-1], s[0:1], 0
        s_load_dwordx8 s[s_x:s_y+5], s[0:1], 0              // name-overrun
        s_mov_b32 s[s_group_x+1], 0
        s_mov_b32 s[s_group_x+2], 0                         // name-overrun
        v_mov_b32 v[v_b-v_a+8], v[2*v_b]
        .macro clear first, count
          .set i, 0
          .rept \count
            v_mov_b32 v[\first+i], 0                        // name-overrun
            .set i, i + 1
          .endr
        .endm
        clear v_a, 2
        clear v_b, 3
        .set v_high, v_a + 1
        v_mov_b32 v[v_high], v[v_high-1]
        v_mov_b32 v[v_high+1], 0                            // name-overrun
        .set next, v_a
        .rept 4
          v_mov_b32 v[next], 0
          .set next, next + 1
        .endr
        .set v_a, 40
        v_mov_b32 v[v_a+2], 0
    """
    found = check(tmp_path, START + body)
    assert found[0].message == "v_a has 2 VGPRs, and this reaches v_a+2, which is v_b (v4)"
    assert found[5].help == "to take in both names, write s[s_x:s_y+1]"


def test_an_offset_past_an_lds_array(tmp_path):
    body = """
        ds_read_b32 v0, v1 offset:lds_tile+60
        ds_read_b32 v0, v1 offset:lds_tile+64               // name-overrun
        ds_read_b64 v[0:1], v1 offset:lds_other+56
        ds_read_b64 v[0:1], v1 offset:lds_other+60          // name-overrun
        ds_write_b8 v0, v1 offset:63+lds_other
        ds_read_b32 v0, v1 offset:lds_other-4
        ds_read_b32 v0, v1 offset:lds_other-lds_tile+64
        ds_read_b32 v0, v1 offset:lds_rest+4096
        ds_read2_b32 v[0:1], v1 offset0:lds_other/4 offset1:lds_other/4+15
        ds_read2_b32 v[0:1], v1 offset0:lds_other/4 offset1:lds_other/4+16     // name-overrun
        .set SECOND_HALF, lds_tile + 32
        ds_write_b32 v0, v1 offset:SECOND_HALF+32           // name-overrun
        v_add_u32 v0, lds_tile+64, v0
    """
    found = check(tmp_path, START + body)
    assert found[0].message == "lds_tile has 64 bytes, and this reaches byte 67, which is in lds_other"


def test_a_declared_name_in_the_wrong_file(tmp_path):
    body = """
        v_mov_b32 v0, s[v_n]                                // wrong-register-file
        v_mov_b32 v0, v[s_x+9]                              // wrong-register-file
        v_mov_b32 v0, v[a_acc]                              // wrong-register-file
        v_accvgpr_read_b32 v0, acc[v_a]                     // wrong-register-file
        s_mov_b32 s0, s[arg_n]                              // wrong-register-file
        .set copy, v_a
        s_mov_b32 s0, s[copy]                               // wrong-register-file
        v_mov_b32 v0, v[v_a+s_y-s_x-1]
    """
    assert check(tmp_path, START + body)[0].help == "write v[v_n], or use the name s_n"


def test_a_plain_symbol_in_the_wrong_file_needs_evidence(tmp_path):
    text = """
        .irp name, v_sum, sgprBase, v_only, tmp, vgprC
          .set \\name, 4
        .endr
        v_mov_b32 v[v_sum], s[sgprBase]
        v_add_f32 v[v_sum], s[v_sum], v0                    // wrong-register-file
        v_mov_b32 v0, v[sgprBase+1]                         // wrong-register-file
        s_mov_b32 s[v_only], 0
        v_mov_b32 v[tmp], s[tmp]
        v_accvgpr_read_b32 v[vgprC], a[vgprC]
    """
    check(tmp_path, text)


def test_a_name_from_another_kernel_is_reported_once(tmp_path):
    rest = """
        .set v_high, v_b + 1
        .end_kernel
        helper:
        v_mov_b32 v[v_a], 0
        .kernel second, block=64
        .args f32* y
        .sgprs pad, n
        s_load_dword s[s_n], s[s_kernarg:s_kernarg+1], arg_y
        s_load_dword s[s_n], s[s_kernarg:s_kernarg+1], arg_n    // name-from-other-kernel
        v_mov_b32 v0, s[v_a+7]                              // name-from-other-kernel
        v_mov_b32 v[v_a], 0
        v_mov_b32 v[v_high], 0                              // name-from-other-kernel
        ds_read_b32 v0, v0 offset:lds_tile+64               // name-from-other-kernel
        s_mov_b32 s0, s[s_group_y]                          // name-from-other-kernel
        v_mov_b32 v[v_n], 0                                 // name-from-other-kernel
        .vgprs n
        v_mov_b32 v[v_n], 0
        .set s_x, 20
        s_mov_b32 s[s_x], 0
    """
    check(tmp_path, START + rest)


def test_a_small_integer_in_the_place_of_a_float(tmp_path):
    text = """
        v_mul_f32 v1, 2, v1                                 // integer-as-float
        v_mul_f32 v1, 100, v1                               // integer-as-float
        v_mul_f32 v1 -1 v1                                  // integer-as-float
        v_fma_f64 v[0:1], v[0:1], v[0:1], 1                 // integer-as-float
        v_add_f16_e64 v1, v1, 3                             // integer-as-float
        v_pk_mul_f16 v1, v1, 2                              // integer-as-float
        v_pk_add_f32 v[0:1], v[0:1], 1                      // integer-as-float
        v_fmaak_f32 v1, v1, v1, 255                         // integer-as-float
        v_cmp_lt_f32 vcc, 1, v1                             // integer-as-float
        v_cvt_i32_f32 v1, 7                                 // integer-as-float
        .set SCALE, 2
        v_mul_f32 v1, SCALE, v1                             // integer-as-float
        .set TINY, 0x10
        .set TINIER, TINY / 2
        v_mul_f32 v1, TINIER, v1
        v_mul_f32 v1, 0x2, v1
        v_mul_f32 v1, 1065353216, v1
        v_mul_f16 v1, 15360, v1
        v_fma_f32 v1, 0, 2.0, v1
        v_ldexp_f32 v1, v1, 2
        v_ldexp_f16 v1, v1, 2
        v_cmp_class_f32 vcc, v1, 3
        v_cndmask_b32 v1, 1, v1, vcc
        v_pack_b32_f16 v1, 1, v1
        v_pk_mov_b32 v[0:1], 1, 2
        v_cvt_f32_i32 v1, 2
        v_cvt_pk_f32_fp8 v[0:1], 56
        v_cvt_pk_u8_f32 v1, v1, 1, 2
    """
    check(tmp_path, text)


def test_a_compilers_denormal_is_only_a_note(tmp_path):
    text = to_assembly("__kernel void k(__global float* x) { *x *= 0x1p-148f; }", "gfx906", "-O2")
    assert re.search(r"v_mul_f32\w* .*, 2\b", text)
    path = write(tmp_path, text)
    assert gcnasm.lint(path).findings == []
    shown = gcnasm.lint(path, pedantic=True).findings
    assert {(found.rule, found.severity) for found in shown} == {("integer-as-float", "note")}


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("v_mul_f32 v0, s_n, v0", "register-as-constant"),  # whose number is a small integer too
        ("v_mov_b32 v0, v[v_a+2]", "name-overrun"),  # which nothing has written
        ("v_mov_b32 v0, s[v_n]", "wrong-register-file"),
        ("ds_read_b32 v0, v0 offset:lds_tile+64", "name-overrun"),  # which is past all LDS
        ("s_mov_b64 s[v_n:v_n+1], 0", "wrong-register-file"),
        ("s_mov_b64 s[v_a+1:v_a+2], 0", "register-alignment"),
    ],
)
def test_a_misused_name_gives_one_finding(tmp_path, line, rule):
    start = ".kernel k, block=64\n.lds f32 tile[16]\n.sgprs n\n.vgprs a:2, b:2, n\ns_mov_b32 s[s_n], 0\n"
    (found,) = gcnasm.lint(write(tmp_path, f"{start}{line}\ns_endpgm"), target="gfx906").findings
    assert (found.rule, found.line) == (rule, 6)
