"""Inputs that are past one limit each: the files, the command, and words that the refusal must have."""

import struct
import zlib

from gcnasm.files import ASM

LINT = ("lint", "k.s", "--target", "gfx906")
BUILD = ("build", "k.s", "--target", "gfx906", "-o", "k.co")


def _tower(leaf, levels, fan):
    upper = "".join(f".macro m{n + 1}\n" + f"m{n}\n" * fan + ".endm\n" for n in range(levels))
    return f"i = 0\n.macro m0\n{leaf}\n.endm\n{upper}m{levels}\n"


def _metadata(text):
    return f"s_endpgm\n.amdgpu_metadata\n---\n{text}\n...\n.end_amdgpu_metadata\n"


def _compressed(raw_size):
    packed = zlib.compress(bytes(1 << 20))
    return struct.pack("<4sHHQQ8x", b"CCOB", 3, 0, 32 + len(packed), raw_size) + packed


def _source(text, words, command=BUILD):
    return lambda: {"k.s": text() if callable(text) else text}, command, words


def _arrays(*arrays):
    return dict, ("run", ASM / "saxpy.s", "--target", "gfx906", "--block", "64", *arrays, "1.0", "1"), "2 GB"


_LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CASES = {
    "macro depth": _source(".macro m\nm\n.endm\nm\n", "limit of 256"),
    "include depth": _source('.include "k.s"\n', "limit of 64"),
    "nesting in a symbol": _source(f"x = {'(1+' * 5000}1{')' * 5000}\n", "limit of 100"),
    "nesting in an operand": _source(f"s_mov_b32 s0, {'(' * 20000}1{')' * 20000}\n", "limit of 100"),
    "nesting in data": _source(f".long {'-' * 200_000}1\n", "limit of"),
    "iterations": _source(".rept 1 << 40\n.endr\n", "the limit is 1,000,000"),
    "statements from a loop": _source(".rept 600000\ns_nop 0\ns_nop 1\n.endr\n", "1,000,000 statements"),
    "nested loops": _source(".rept 1000\n" * 3 + "s_nop 0\n" + ".endr\n" * 3, "past the limit of"),
    "nested empty loops": _source(".rept 100\n" * 6 + ".endr\n" * 6, "2,000,000 lines"),
    "macros that double": _source(_tower("s_nop 0", 40, 2), "past the limit of"),
    "macros that count": _source(_tower("i = i + 1", 9, 10), "past the limit of", LINT),
    "macros that do nothing": _source(_tower("", 40, 2), "2,000,000 lines"),
    "recursion that doubles": _source(
        ".macro m n\n.if \\n\nm (\\n-1)\nm (\\n-1)\n.endif\n.endm\nm 40\n", "past the limit of"
    ),
    "recursion by a counter": _source(
        "d = 0\n.macro m a\nd = d + 1\n.if d < 50\nm 1\nm 2\n.endif\nd = d - 1\n.endm\nm\n", "past the limit of"
    ),
    "plain statements": _source(lambda: "s_nop 0\n" * 1_100_000, "1,000,000 statements"),
    "includes that double": (
        lambda: {f"{n or 'k'}.s": f'.include "{n + 1}.s"\n' * 2 for n in range(40)} | {"40.s": "s_nop 0\n"},
        BUILD,
        "past the limit of",
    ),
    "an argument that doubles": _source(".macro m a\nm \\a\\a\n.endm\nm x\n", "limit of 65,536 bytes"),
    "an argument used often": _source(".macro m a\n" + "\\a " * 100_000 + f"\n.endm\nm {'x' * 60_000}\n", "256 MB"),
    "bytes": _source(f'.rept 900000\n.ascii "{"x" * 5000}"\n.endr\n', "256 MB"),
    "errors": _source(lambda: "".join(f".if x{n}\n.endif\n" for n in range(20_000)), "5,000 errors"),
    "bad instructions": _source(lambda: "v_frob v0\n" * 6000, "5,000 errors"),
    "a long file": _source(lambda: "s_nop 0\n" * 3_000_000, "2,000,000 lines"),
    "a large file": _source(lambda: "//" + "x" * (65 << 20), "64 MB"),
    ".fill": _source(".fill 1 << 33, 4, 0\n", "the limit is 128 MB"),
    ".space": _source(".rodata\n.rept 1000\n.space 1 << 20\n.endr\n", "the limit is 128 MB", LINT),
    ".org": _source(".org 1 << 40\n", "the limit is 128 MB"),
    ".p2align": _source("s_nop 0\n.p2align 31\n", "the limit is 128 MB"),
    ".fill by labels": _source("a:\ns_nop 0\nb:\n.fill (b - a) << 34, 4, 0\n", "the limit of"),
    "symbols that double": _source(
        "x0 = b - a\n" + "".join(f"x{n + 1} = x{n} + x{n}\n" for n in range(60)) + "a:\n.long x60\nb:\n", "limit of"
    ),
    "YAML size": _source(lambda: _metadata("amdhsa.printf:\n" + f"  - {'x' * 96}\n" * 90_000), "8 MB"),
    "YAML aliases": _source(_metadata(_LAUGHS), "aliases"),
    "YAML depth": _source(_metadata("a: " + "[" * 100_000), "32 deep", LINT),
    "the C preprocessor": (
        lambda: {"k.S": "#define m0 s_nop\n" + "".join(f"#define m{n + 1} m{n} m{n}\n" for n in range(40)) + "m40\n"},
        ("lint", "k.S", "--target", "gfx906"),
        "limit of",
    ),
    "a bundle": (lambda: {"k.hipfb": _compressed(1 << 40)}, ("inspect", "k.hipfb"), "1,024 MB"),
    "an array": _arrays("zeros:f32:1000000x1000000", "zeros:f32:1"),
    "arrays together": _arrays("rand:f32:500000000", "rand:f32:500000000"),
}
