"""The text of a printf, against the GNU C library's."""

import ctypes
import itertools
import math
import platform
import random
import struct

import pytest

from gcnasm.emulator.machine.services.c_format import format_text
from gcnasm.emulator.machine.services.fault import ServiceFault
from gcnasm.emulator.machine.services.messages import PackedArguments

needs_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="compares with the GNU C library")

FLAGS = ["".join(chosen) for count in range(4) for chosen in itertools.combinations("-+ #0", count)]
SIZES = ["", "1", "12", "30", ".", ".0", ".1", ".3", "9.2", "4.13", "25.20"]
INTEGERS = [0, 1, -1, 8, 127, 128, 255, 0x8000, -(1 << 31), 1 << 31, 1 << 32, -(1 << 63), 0x123456789ABCDEF]
FLOATS = [
    0.0,
    -0.0,
    0.5,
    1.0,
    1.5,
    2.5,
    -1 / 3,
    9.9999,
    1e-5,
    1e-4,
    123456.0,
    1234567.0,
    1e100,
    5e-324,
    2e-308,
    1.03125,
]
FLOATS += [1.09375, 1.999999, math.inf, -math.inf, math.nan, -math.nan]


def word(value):
    if isinstance(value, bytes):
        return value + bytes(8 - len(value) % 8)
    return struct.pack("<d" if isinstance(value, float) else "<q", value)


def ours(format_string, *values):
    return format_text(format_string.encode(), PackedArguments(b"".join(map(word, values))))


def theirs(format_string, *values):
    types = {float: ctypes.c_double, int: ctypes.c_longlong, bytes: ctypes.c_char_p}
    text = ctypes.create_string_buffer(4096)
    arguments = [types[type(value)](value) for value in values]
    length = ctypes.CDLL(None).snprintf(text, ctypes.c_size_t(len(text)), format_string.encode(), *arguments)
    return text.raw[:length]


def differences(calls):
    return [(call, ours(*call), theirs(*call)) for call in calls if ours(*call) != theirs(*call)][:5]


@needs_glibc
@pytest.mark.parametrize(
    ("conversions", "values"),
    [
        ("d i u o x X hhd hhu hd hx ld llu lo zx jd td", INTEGERS),
        ("f F e E g G a A lf", FLOATS),
        ("s", [b"", b"seven..", b"eight...", b"\xe9 is no UTF-8"]),
        ("c", [0, 65, 200, 256 + 66]),
        ("p", [0, 16, 0x7F0012345678]),
    ],
)
def test_flags_widths_and_precisions(conversions, values):
    specifications = itertools.product(FLAGS, SIZES, conversions.split())
    assert differences((f"[%{''.join(parts)}]", value) for parts in specifications for value in values) == []


@needs_glibc
def test_random_doubles():
    generator = random.Random(1)
    values = struct.unpack("2000d", generator.randbytes(16000))
    assert differences((f"%.{generator.randrange(18)}{letter}", value) for value in values for letter in "aefg") == []


@needs_glibc
def test_stars_percent_signs_and_several_arguments():
    calls = [
        *(("%*.*f|%-*s|", width, precision, 3.25, width, b"ab") for width in (-9, 0, 9) for precision in (-1, 0, 4)),
        ("%.*s%.*d", 3, b"a string of some length", -2, 0),
        ("100%% of %s%%%d", b"eight...", 7),
        ("%'d", 1234567),
        ("%.2000g", 0.1),
        ("no conversion",),
    ]
    assert differences(calls) == []


def test_what_c_leaves_undefined():
    assert ours("a %d b %d c", 1) == b"a 1 b "
    assert ours("%y %d %", 1) == b"%y 1 %"
    assert ours("%n%d", 1, 2) == b"2"


@pytest.mark.parametrize("format_string", ["%2000000000d", "%.2000000000d", "%.2000000000f", "%.2000000000a"])
def test_a_field_larger_than_the_limit_is_never_made(format_string):
    with pytest.raises(ServiceFault, match="limit"):
        ours(format_string, 1)
