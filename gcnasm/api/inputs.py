"""Tells sources from binaries."""

import os
import sys

from gcnasm.codeobject import Binary
from gcnasm.codeobject.bundle import COMPRESSED, PLAIN
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import MAGIC
from gcnasm.files import StrPath
from gcnasm.frontend import Source

STDIN = "-"
BINARY_SUFFIXES = (".co", ".hsaco", ".o", ".so", ".elf", ".hipfb", ".bundle")
_BINARY_MAGICS = (MAGIC, PLAIN, COMPRESSED + b"\1", COMPRESSED + b"\2", COMPRESSED + b"\3")


def open_input(path: StrPath) -> Source | Binary:
    """`-` is standard input."""
    name = os.fspath(path)
    contents = Contents.of(sys.stdin.buffer.read()) if name == STDIN else Contents.of_file(name)
    label = "<stdin>" if name == STDIN else name
    if contents.startswith(*_BINARY_MAGICS) or name.endswith(BINARY_SUFFIXES):
        return Binary(contents, label)
    return Source.decode(label, bytes(contents), None if name == STDIN else name)


def open_source(path: StrPath) -> Source:
    return Source.decode("<stdin>", sys.stdin.buffer.read()) if os.fspath(path) == STDIN else Source.read(path)
