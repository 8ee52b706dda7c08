"""One mistake gives one finding, at the mistake or else at the first line that it breaks."""

import re
import string
import subprocess

import pytest

import gcnasm
from gcnasm.frontend.macros.directives import HANDLERS
from gcnasm.frontend.macros.misspellings import meant_by
from tests.support import CASES, kernel_source, program, write

INCLUDED = """\
.set ROWS, 4
.macro bump register, amount
  v_add_u32 v[\\register], \\amount, v[\\register]
  v_sub_u32 v[\\register], \\amount, v[\\register]
.endm
"""
SIGNED = r"""
.include "included.inc"
.set COUNT, 2
.set BYTES, COUNT * 4
.macro clear first, count
  .set i, 0
  .rept \count
    v_mov_b32 v[\first+i], 0
    .set i, i + 1
  .endr
.endm
.macro twice register
  .if ROWS > 2
    v_add_f32 v[\register], v[\register], v[\register]
  .else
    .error "too few rows"
  .endif // of rows
.endm // of twice
.kernel first, block=64
.args f32* y, u32 n
.sgprs y:2, n
.vgprs sum:COUNT, at
.vgprs spare
  s_load_dwordx2 s[s_y:s_y+1], s[s_kernarg:s_kernarg+1], arg_y
  s_load_dword s[s_n], s[s_kernarg:s_kernarg+1], arg_n
  v_lshlrev_b32 v[v_at], 2, v[v_local_x]
  clear v_sum, COUNT
  s_waitcnt lgkmcnt(0)
again:
.ifndef ONCE
  twice v_sum
.endif
  bump v_at, BYTES
  s_cbranch_execz again
  s_cbranch_execz again // too
  global_store_dwordx2 v[v_at], v[v_sum:v_sum+1], s[s_y:s_y+1] offset:BYTES glc
  s_endpgm
.end_kernel // of first
.kernel second, block=64
.vgprs x, at
  clear v_x, 1
  twice v_x
  v_mov_b32 v[v_at], 0
  s_endpgm
"""
PLAIN = kernel_source("""
    v_in = 1
    .set v_out, v_in + 1
    v_mov_b32 v[v_out], 0
    v_mov_b32 v[v_out+1], 0
    s_endpgm
    .Lend:
    .size k, .Lend-k
""")


def lint(tmp_path, text):
    write(tmp_path, INCLUDED, "included.inc")
    return gcnasm.lint(write(tmp_path, text), target="gfx906").findings


def test_the_sources_are_right_to_begin_with(tmp_path):
    assert lint(tmp_path, SIGNED) == lint(tmp_path, PLAIN) == []


@pytest.mark.parametrize(
    ("right", "wrong", "reported_at"),
    [
        ("included.inc", "missing.inc", None),
        (".include", ".inclde", None),
        (".set COUNT, 2", ".set COUNT 2", None),
        (".set COUNT, 2", ".set CUONT, 2", ".vgprs sum"),
        (".set BYTES, COUNT", ".sett BYTES, COUNT", None),
        (".set BYTES, COUNT * 4", ".set BYTES, CUONT * 4", None),
        (".set BYTES, COUNT * 4", ".set BYTES, COUNT *", None),
        (".macro clear", ".marco clear", None),
        (".macro clear", ".macro claer", "clear v_sum"),
        (".macro clear first, count", "", ".endm"),
        ("clear first, count", "clear frist, count", "v[\\first+i]"),
        ("clear first, count", "clear first, cuont", ".rept"),
        (".set i, 0", "", "v[\\first+i]"),
        (".endr", "", ".rept"),
        (".endr", ".endrept", None),
        (".endm // of twice", "", ".macro twice"),
        (".endm // of twice", ".emdm", None),
        (".if ROWS", ".iff ROWS", None),
        (".if ROWS > 2", "", ".else"),
        (".else", ".els", None),
        (".endif // of rows", "", ".if ROWS"),
        (".endif // of rows", ".ednif", None),
        (".kernel first, block", ".kernel first, blcok", None),
        (".kernel second, block=64", "", ".vgprs x"),
        (".sgprs y:2, n", ".sgprs y:2 n", None),
        (".vgprs sum:COUNT, at", ".vgpr sum:COUNT, at", None),
        (".vgprs sum:COUNT, at", ".vgprs sum:256, at", None),
        (".vgprs sum:COUNT, at", ".vgprs sun:COUNT, at", "v[\\first+i]"),
        (".vgprs x, at", ".vgprs x, at:", None),
        (".end_kernel // of first", "", ".kernel second"),
        ("again:", "agian:", "s_cbranch_execz"),
        ("bump v_at, BYTES", "bump v_at", None),
        ("bump v_at, BYTES", "bump v_at, s[0:1]", None),
        ("bump v_at, BYTES", "bump 300, BYTES", None),
        ("BYTES glc", "BYTES gcl", None),
        ("v_in = 1", "", ".set v_out"),
        (".Lend:", "", ".size"),
        ("next_free_sgpr 64", "next_free_sgrp 64", None),
        ("next_free_sgpr 64", "next_free_sgpr SGPRS", None),
        (".end_amdhsa_kernel", "", ".amdhsa_kernel"),
        (".end_amdhsa_kernel", ".end_amdhsa_kernal", None),
        (".amdgpu_metadata\n---", "\n---", ".end_amdgpu_metadata"),
        (".end_amdgpu_metadata", ".end_amdgpu_metdata", None),
        ("version: [1, 2]", "version: [1, 2", "amdhsa.kernels"),
    ],
)
def test_one_mistake_gives_one_finding(tmp_path, right, wrong, reported_at):
    source = SIGNED if right in SIGNED else PLAIN
    place = source.index(reported_at or right)
    (found,) = lint(tmp_path, source.replace(right, wrong, 1))
    calls = [note.line for note in found.origin.calls if found.file.endswith(".inc")]
    assert source.count("\n", 0, place) + 1 in (calls or [found.line])


def test_an_instruction_that_clang_takes_is_not_blamed_when_another_fails():
    assert [found.line for found in gcnasm.lint(CASES / "other/one_error.s").findings] == [4]


def test_separate_mistakes_still_come_out_in_one_pass(tmp_path):
    text = ".if A\n.endif\n.if B\n.endif\n.set C 1\nv_move_b32 v0, 0\nv_move_b32 v1, 0\nno_macro\ns_mov_b32 s0, v0"
    assert [found.line for found in lint(tmp_path, text)] == [1, 3, 5, 6, 7, 8, 9]


def test_the_other_uses_of_an_undefined_name_are_counted(tmp_path):
    (found,) = lint(tmp_path, "".join(f"s_mov_b32 s{number}, SIZE\n" for number in range(50)))
    assert [(note.message, note.line) for note in found.notes] == [("it is used on 49 more lines, starting here", 2)]


def test_no_directive_of_llvms_is_taken_for_a_misspelling():
    letters = ["", *string.ascii_lowercase]
    slips = {
        name[:at] + new + name[at + cut :]
        for name in HANDLERS
        for at in range(1, 9)
        for new in letters
        for cut in (0, 1)
    }
    slips |= {name[:at] + name[at : at + 2][::-1] + name[at + 2 :] for name in HANDLERS for at in range(1, 9)}
    slips = sorted(slips - HANDLERS.keys() - {"."})
    command = [program("llvm-mc-22"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx906", "-filetype=null"]
    errors = subprocess.run(command, input="\n".join(slips), text=True, capture_output=True).stderr
    unknown = {slips[int(line) - 1] for line in re.findall(r":(\d+):\d+: error: unknown directive", errors)}
    assert len(unknown) > len(slips) / 2
    assert [name for name in set(slips) - unknown if meant_by(name, HANDLERS)] == []
