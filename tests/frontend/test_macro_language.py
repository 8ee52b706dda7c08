"""The macro language against clang: each source must give the bytes that clang gives."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcnasm
from gcnasm.assembler import build
from gcnasm.frontend import Options, Source, expand
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.isa import parse_target
from tests.frontend.strategies import X, expressions, macro_sources, seeded
from tests.support import clang_object, section, write

SOURCES = {
    "parameters": r"""
        .macro .put a:req, b=7, rest:vararg
          .long \a, \b
          .ifnb \rest
            .long \rest
          .endif
        .endmacro
        .put 1
        .put 1 2 3, 4
        .put b=5, a=6
        .put 1 + 2 (3 - 1)
        .put 9,,8
        .put 4 -1
        .put "1, 2" 3
    """,
    "a macro named like an instruction": r"""
        .macro v_add_u32 d, a, b
          v_add_co_u32 \d, vcc, \a, \b
        .endm
        v_add_u32 v0 v1 v2
        .purgem v_add_u32
        v_add_u32 v0, v1, v2
    """,
    "recursion and exit": r"""
        .macro down n
          .if \n == 0
            .exitm
          .endif
          .long \n, \@, \+
          down (\n-1)
        .endm
        down 4
    """,
    "macros that define macros": r"""
        .macro maker name, value
          .macro put_\name\()_now extra
            .long \value + \extra
          .endm
        .endm
        maker one, 1
        maker two, 2
        put_two_now 5
        put_one_now 6
    """,
    "loops": r"""
        i = 0
        .rept 3
          .irp r, 1, 2 3
            .irpc c, 45
              v_mov_b32 v[i+\r], \c
            .endr
          .endr
          i = i + 4
        .endr
        .rep 2
          .long \+
        .endr
        .rept 0
          .error "never"
        .endr
    """,
    "conditions": r"""
        .set a, 3
        here:
        .irp test, "def a","def b","notdef b","ndef here","eq a-3","ne a","ge -1","gt a","le 0","lt a",b,"nb x","c x,x","nc x, y"
          .if\test
            .long 1
          .else
            .long 2
          .endif
        .endr
        .ifeqs "a", "b"
          .if undefined
          .endif
        .elseif a == 3 && .amdgcn.gfx_generation_stepping == 6
          .long 3
        .ELSE
          .long 4
        .endif
    """,
    "altmacro": r"""
        .altmacro
        .macro put n, text
          .long n, 1\()n&0, text
        .endm
        x = 5
        put %x*2, <1, 2>
        put %(x + 1), <3 !> 2>
        .noaltmacro
    """,
    "late symbols and register counts": r"""
        .set late, early + 1
        .set early, 2
        .if late == 3
          v_mov_b32 v[late+4], s9
        .endif
        .rept .amdgcn.next_free_vgpr
          s_nop 0
        .endr
        .set .amdgcn.next_free_sgpr, 0
        s_load_dwordx4 s[4:7], s[0:1], 0
        .rept .amdgcn.next_free_sgpr
          s_nop 1
        .endr
    """,
    "comments, labels and the end": """
        # a comment
        a: b: s_nop 1 ; s_nop 2
        /* s_nop 3
           */ s_nop /* 4 */ 5 // s_nop 6 /*
        1: s_branch 1b
        s_mov_b32 s0, /* across
          lines */ ';'
        .ascii "a;b//c/*"
        .end
        nonsense
    """,
}


@pytest.mark.parametrize("name", SOURCES)
def test_same_bytes_as_clang(tmp_path, name):
    path = write(tmp_path, SOURCES[name])
    expected = section(clang_object(path, "gfx906"))
    assert expected
    assert section(gcnasm.assemble(path, target="gfx906").data) == expected
    flat = expand(Source.read(path), parse_target("gfx906"), Options()).flat_text()
    assert section(clang_object(write(tmp_path, flat.encode(), "flat.s"), "gfx906")) == expected


@seeded(examples=25)
@given(st.lists(expressions, min_size=1, max_size=30))
def test_expressions_have_clang_s_values(tmp_path, texts):
    source = f"x = {X}\n" + "".join(f".quad {text}\n" for text in texts)
    data = section(clang_object(write(tmp_path, source), "gfx906", "-c"))
    expected = [value for (value,) in struct.iter_unpack("<q", data)]
    assert [try_evaluate(text, {"x": X}) for text in texts] == expected


@seeded(examples=25)
@given(macro_sources())
def test_generated_sources_have_clang_s_bytes(tmp_path, text):
    expected = section(clang_object(write(tmp_path, text), "gfx906", "-c"))
    output = build(expand(Source("k.s", text), parse_target("gfx906"), Options()), link=False)
    assert output.findings == []
    assert section(output.data) == expected


def test_defines_and_include_folders(tmp_path):
    write(tmp_path, '.long A, B\n.incbin "blob"', "far/one.inc")
    write(tmp_path, b"wxyz", "far/blob")
    write(tmp_path, '.include "one.inc"', "src/near.inc")
    path = write(tmp_path, '.include "near.inc"', "src/k.s")
    code = gcnasm.assemble(path, target="gfx803", defines={"A": 5, "B": None}, include_dirs=[tmp_path / "far"])
    assert section(code.data) == b"\5\0\0\0\1\0\0\0wxyz"


@pytest.mark.parametrize(
    ("text", "rule", "line", "words"),
    [
        ("s_nop 0\n.if N\n.endif", "undefined-symbol", 2, "-D N=VALUE"),
        ("a:\ns_nop 0\n.if . - a > 8\n.endif", "size-dependent", 3, "address"),
        (".if 1\ns_nop 0", "syntax", 1, "no .endif"),
        (".macro m a\ns_nop 0", "syntax", 1, "no .endm"),
        (".macro m a\n.endm\nm 1 2", "syntax", 3, "takes 1 argument"),
        (".macro m a:req\n.endm\nm", "syntax", 3, "needs a value"),
        (".macro m\nm\n.endm\nm", "limit", 2, "nested more deeply"),
        ('.include "k.s"', "limit", 1, "includes are nested"),
        ('\n.include "gone.inc"', "missing-include", 2, "-I"),
        ('.error "say N"', "error-directive", 1, "say N"),
        (".rept 1/0\n.endr", "syntax", 1, "divides by zero"),
        ("\n/* open", "syntax", 2, "never ends"),
        (".endr", "syntax", 1, "no .rept"),
    ],
)
def test_faults_are_named_at_their_lines(tmp_path, text, rule, line, words):
    (finding,) = gcnasm.lint(write(tmp_path, text), target="gfx906").findings
    assert (finding.rule, finding.line) == (rule, line)
    assert words in f"{finding.message} {finding.help}"


def test_a_bad_length_in_a_signature_names_its_range(tmp_path):
    (finding,) = gcnasm.lint(write(tmp_path, ".kernel k\n.args f32 x[0]\ns_endpgm"), target="gfx906").findings
    assert finding.message == "an array's length must be from 1 to 16,777,216, and is 0"
