"""Inputs that are past one limit each, for the benchmark of limits and for the tests."""

import re
import struct
import zlib
from collections.abc import Callable
from typing import NamedTuple

from gcnasm.files import ASM

LINT = ("lint", "k.s", "--target", "gfx906")
BUILD = ("build", "k.s", "--target", "gfx906", "-o", "k.co")
RUNAWAY = "expands past the limit of"


class Case(NamedTuple):
    """One input that must be refused."""

    make_files: Callable[[], dict[str, str | bytes]]  # contents by name; some are too large to make in advance
    command: tuple[object, ...]
    words: str  # that the refusal must have


def _tower(leaf, levels, fan):
    """Macros on so many levels, each of which calls the one below `fan` times. The lowest holds `leaf`."""
    upper = "".join(f".macro m{n + 1}\n" + f"m{n}\n" * fan + ".endm\n" for n in range(levels))
    return f"i = 0\n.macro m0\n{leaf}\n.endm\n{upper}m{levels}\n"


def _behind_conditions(text):
    """Hides each call behind a condition, and each count in a variable, so that the source must run to a limit."""
    text = re.sub(r"^(m\d.*|\.include.*)", r".if 1\n\1\n.endif", text, flags=re.M)
    return re.sub(r"^\.rept (\d+)", r"count = \1\n.rept count", text, flags=re.M)


def _tree(leaf, levels):
    """Two macros on each level, so that no body calls the same macro twice."""
    text = f"i = 0\n.macro m0a\n{leaf}\n.endm\n.macro m0b\n{leaf}\n.endm\n"
    for n in range(levels):
        text += "".join(f".macro m{n + 1}{side}\nm{n}a\nm{n}b\n.endm\n" for side in "ab")
    return f"{text}m{levels}a\n"


def _loops(body, count=1000, depth=3):
    """So many loops inside one another."""
    return "i = 0\n" + f".rept {count}\n" * depth + f"{body}\n" + ".endr\n" * depth


def _metadata(text):
    """A source with this YAML."""
    return f"s_endpgm\n.amdgpu_metadata\n---\n{text}\n...\n.end_amdgpu_metadata\n"


def _compressed(raw_size):
    """A compressed bundle, whose header claims this size for it when unpacked."""
    header = struct.Struct("<4sHHQQ8x")
    version = 3
    method = 0  # zlib
    packed = zlib.compress(bytes(1 << 20))
    return header.pack(b"CCOB", version, method, header.size + len(packed), raw_size) + packed


def _source(text, words, command=BUILD):
    """The case of one source, which is given as its text or as a function that makes it."""
    return Case(lambda: {"k.s": text() if callable(text) else text}, command, words)


def _arrays(limit, *arrays):
    """The case of a run with these arrays, which needs no files."""
    command = ("run", ASM / "saxpy.s", "--target", "gfx906", "--block", "64", *arrays, "1.0", "1")
    return Case(dict, command, limit)


def _includes_that_double():
    """Files of which each includes the next twice."""
    files = {"k.s": '.include "1.s"\n' * 2, "40.s": "s_nop 0\n"}
    for level in range(1, 40):
        files[f"{level}.s"] = f'.include "{level + 1}.s"\n' * 2
    return files


_DOUBLING_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CASES = {
    "macro depth": _source(".macro m\nm\n.endm\nm\n", "limit of 256"),
    "include depth": _source('.include "k.s"\n', "limit of 64"),
    "nesting in a symbol": _source(f"x = {'(1+' * 5000}1{')' * 5000}\n", "limit of 100"),
    "nesting in an operand": _source(f"s_mov_b32 s0, {'(' * 20000}1{')' * 20000}\n", "limit of 100"),
    "nesting in data": _source(f".long {'-' * 200_000}1\n", "limit of"),
    "iterations": _source(".rept 1 << 40\n.endr\n", "the limit is 1,000,000"),
    "statements from a loop": _source(".rept 600000\ns_nop 0\ns_nop 1\n.endr\n", "1,000,000 statements"),
    "nested loops": _source(".rept 1000\n" * 3 + "s_nop 0\n" + ".endr\n" * 3, RUNAWAY),
    "nested loops with a named count": _source("N = 1000\n" + _loops("i = i + 1", "N"), RUNAWAY),
    "nested empty loops": _source(".rept 100\n" * 6 + ".endr\n" * 6, "2,000,000 lines"),
    "macros that double": _source(_tower("s_nop 0", 40, 2), RUNAWAY),
    "macros that count": _source(_tower("i = i + 1", 9, 10), RUNAWAY, LINT),
    "macros that do nothing": _source(_tower("", 40, 2), "2,000,000 lines"),
    "recursion that doubles": _source(".macro m n\n.if \\n\nm (\\n-1)\nm (\\n-1)\n.endif\n.endm\nm 40\n", RUNAWAY),
    "recursion by a counter": _source(
        "d = 0\n.macro m a\nd = d + 1\n.if d < 50\nm 1\nm 2\n.endif\nd = d - 1\n.endm\nm\n", RUNAWAY
    ),
    "recursion with two different calls": _source(
        ".macro m n\n.if \\n > 1\nm (\\n - 1)\nm (\\n - 2)\n.else\ns_nop 0\n.endif\n.endm\nN = 40\nm N\n",
        RUNAWAY,
    ),
    "recursion with two bare sums": _source(
        ".macro m n\n.if \\n > 1\nm \\n-1\nm \\n-2\n.endif\n.endm\nm 40\n", RUNAWAY
    ),
    "recursion with spaces between arguments": _source(
        ".macro m a b\n.if \\a\nm \\a-1 \\@\nm \\a-1 \\@\n.endif\n.endm\nm 40 0\n", RUNAWAY
    ),
    "recursion with altmacro": _source(
        ".altmacro\n.macro m n, k\n.if n\nm %(n-1), %(2*k)\nm %(n-1), %(2*k+1)\n.endif\n.endm\nm 40, 1\n",
        RUNAWAY,
    ),
    "a file that includes itself twice": _source(
        '.ifndef d\nd = 0\n.endif\nd = d + 1\n.if d < 50\n.include "k.s"\n.include "k.s"\n.endif\nd = d - 1\n',
        RUNAWAY,
    ),
    "stray characters": _source(_behind_conditions(_loops("s_nop\u00a00")), "5,000 errors"),
    "plain statements": _source(lambda: "s_nop 0\n" * 1_100_000, "1,000,000 statements"),
    "includes that double": Case(_includes_that_double, BUILD, RUNAWAY),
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
    "YAML aliases": _source(_metadata(_DOUBLING_ALIASES), "aliases"),
    "YAML depth": _source(_metadata("a: " + "[" * 100_000), "32 deep", LINT),
    "the C preprocessor": Case(
        lambda: {"k.S": "#define m0 s_nop\n" + "".join(f"#define m{n + 1} m{n} m{n}\n" for n in range(40)) + "m40\n"},
        ("lint", "k.S", "--target", "gfx906"),
        "limit of",
    ),
    "a bundle": Case(lambda: {"k.hipfb": _compressed(1 << 40)}, ("inspect", "k.hipfb"), "1,024 MB"),
    "an array": _arrays("64 GB", "zeros:f32:1000000x1000000", "zeros:f32:1"),
    "arrays together": _arrays("2 GB", "rand:f32:500000000", "rand:f32:500000000"),
}

# Each of these is tried as it is, and again behind conditions.
_RUNAWAYS = {
    "a tree of different macros": _tree("s_nop 0", 40),
    "a tree of empty macros": _tree("", 40),
    "a tree with unique labels": _tree("l\\@: s_cbranch_scc0 l\\@", 40),
    "a tree with unique sums": _tree(".set i, (\\@ * 4 + i) & 255", 40),
    "loops with arithmetic": _loops(".set i, (i * 5 + 3) & 255\nv_mov_b32 v[i], i + 1"),
    "loops with conditions": _loops(".if i % 3 == 0\ns_nop 0\n.elseif i & 1\ns_nop 1\n.endif\ni = i + 1"),
    "loops that emit nothing": _loops(".if i\ns_nop 0\n.endif"),
    "loops of two rounds": _loops("s_nop 0", 2, 40),
    "loops that warn": _loops('.warning "again"'),
    "loops over lists": _loops(".irp r, 1, 2, 3\nv_mov_b32 v\\r, \\r\n.endr"),
    "loops that define macros": _loops(".macro m a\ns_nop \\a\n.endm\nm 1\n.purgem m"),
    "loops with altmacro calls": ".altmacro\n.macro m r\nv_mov_b32 v0, \\r\n.endm\n" + _loops("m %(i + 1)\ni = i + 1"),
    "loops with arguments": ".macro m d, s=1\nv_add_f32 v[\\d], v[\\s], v0\n.endm\n" + _loops("m i + 1, s=2"),
    "loops with long sums": _loops("i = " + " + ".join(["i"] * 20)),
}
for _name, _text in _RUNAWAYS.items():
    CASES[_name] = _source(_text, RUNAWAY)
    CASES[f"{_name}, behind conditions"] = _source(_behind_conditions(_text), RUNAWAY)
