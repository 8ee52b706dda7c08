"""What each instruction means, written once against the builder. registry.py explains the form."""

from gcnasm.emulator.semantics import (
    buffers,
    compare,
    convert,
    division,
    floating,
    formats,
    integer,
    memory,
    modifiers,
    scalar,
)

__all__ = [
    "buffers",
    "compare",
    "convert",
    "division",
    "floating",
    "formats",
    "integer",
    "memory",
    "modifiers",
    "scalar",
]
