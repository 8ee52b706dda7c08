"""What each instruction means, written once in the builder's typed values. registry.py explains the form.

Importing a module registers its definitions, so all that have some are imported here.
"""

from gcnasm.emulator.semantics import (
    bitwise,
    buffers,
    byte_floats,
    compare,
    convert,
    division,
    exponents,
    floating,
    formats,
    integer,
    memory,
    modifiers,
    scalar,
    subdword,
    transcendental,
)

__all__ = [
    "bitwise",
    "buffers",
    "byte_floats",
    "compare",
    "convert",
    "division",
    "exponents",
    "floating",
    "formats",
    "integer",
    "memory",
    "modifiers",
    "scalar",
    "subdword",
    "transcendental",
]
