"""Opens a file, or standard input, as a source or as a binary."""

import os
import sys

from gcnasm.codeobject import Binary
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.files import BINARY_MAGICS
from gcnasm.files import StrPath
from gcnasm.frontend import Source

STDIN = "-"  # the path that stands for standard input
_STDIN_NAME = "<stdin>"
_BINARY_SUFFIXES = (".co", ".hsaco", ".o", ".so", ".elf", ".hipfb", ".bundle")


def open_input(path: StrPath) -> Source | Binary:
    """A binary, if the file's first bytes or its suffix say so, and otherwise a source."""
    is_stdin = os.fspath(path) == STDIN
    name = _STDIN_NAME if is_stdin else os.fspath(path)
    contents = Contents.of(sys.stdin.buffer.read()) if is_stdin else Contents.of_file(name)
    if contents.startswith(*BINARY_MAGICS) or name.endswith(_BINARY_SUFFIXES):
        return Binary(contents, name)
    return Source.decode(name, bytes(contents), None if is_stdin else name)


def open_source(path: StrPath) -> Source:
    if os.fspath(path) == STDIN:
        return Source.decode(_STDIN_NAME, sys.stdin.buffer.read())
    return Source.read(path)
