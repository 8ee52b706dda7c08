"""What each instruction means, written once in the builder's typed values. registry.py explains the form.

Importing a module registers its definitions, so all that have some are imported here.
"""

from gcnasm.emulator.semantics import (
    bitwise,
    buffers,
    compare,
    convert,
    division,
    dots,
    exponents,
    floating,
    formats,
    integer,
    lanes,
    memory,
    min_max,
    modifiers,
    rdna_buffers,
    scalar,
    small_conversions,
    subdword,
    transcendental,
)

__all__ = [
    "bitwise",
    "buffers",
    "compare",
    "convert",
    "division",
    "dots",
    "exponents",
    "floating",
    "formats",
    "integer",
    "lanes",
    "memory",
    "min_max",
    "modifiers",
    "rdna_buffers",
    "scalar",
    "small_conversions",
    "subdword",
    "transcendental",
]
