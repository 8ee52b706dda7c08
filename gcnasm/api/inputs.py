"""Tells sources from binaries."""

import os
import sys

from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.bundle import COMPRESSED, PLAIN
from gcnasm.codeobject.elf import MAGIC
from gcnasm.codeobject.files import code_objects
from gcnasm.files import StrPath, read_bytes
from gcnasm.frontend import Source

STDIN = "-"
BINARY_SUFFIXES = (".co", ".hsaco", ".o", ".so", ".elf", ".hipfb", ".bundle")


def open_input(path: StrPath) -> Source | list[CodeObject]:
    """`-` is standard input."""
    name = os.fspath(path)
    data = sys.stdin.buffer.read() if name == STDIN else read_bytes(name)
    label = "<stdin>" if name == STDIN else name
    if data.startswith((MAGIC, PLAIN, COMPRESSED + b"\1", COMPRESSED + b"\2", COMPRESSED + b"\3")) or name.endswith(
        BINARY_SUFFIXES
    ):
        return code_objects(data, label)
    return Source.decode(label, data, None if name == STDIN else name)


def open_source(path: StrPath) -> Source:
    return Source.decode("<stdin>", sys.stdin.buffer.read()) if os.fspath(path) == STDIN else Source.read(path)
