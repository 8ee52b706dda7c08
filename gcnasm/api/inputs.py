"""Tells sources from binaries."""

import os
import sys

from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.elf import MAGIC
from gcnasm.files import StrPath, read_bytes
from gcnasm.frontend import Source

STDIN = "-"
BINARY_SUFFIXES = (".co", ".hsaco", ".o", ".so", ".elf", ".hipfb", ".bundle")


def open_input(path: StrPath) -> Source | CodeObject:
    """`-` is standard input."""
    name = os.fspath(path)
    data = sys.stdin.buffer.read() if name == STDIN else read_bytes(name)
    label = "<stdin>" if name == STDIN else name
    if data.startswith(MAGIC) or name.endswith(BINARY_SUFFIXES):
        return CodeObject(data, label)
    return Source.decode(label, data, None if name == STDIN else name)


def open_source(path: StrPath) -> Source:
    return Source.decode("<stdin>", sys.stdin.buffer.read()) if os.fspath(path) == STDIN else Source.read(path)
