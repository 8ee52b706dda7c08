"""Opens a file, or standard input, as a source or as a binary."""

import os
import sys

from gcnasm.codeobject import Binary
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.files import BINARY_MAGICS
from gcnasm.diagnostics import UsageError
from gcnasm.files import StrPath
from gcnasm.frontend import Source

STDIN = "-"  # the path that stands for standard input
_STDIN_NAME = "<stdin>"
_TEXT_NAME = "<text>"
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


def path_or_text(path: StrPath | None, text: str | None) -> str | Source:
    """Whichever of the two a caller has given: the path, or a source of the text."""
    if path is not None and text is not None:
        raise UsageError("give a path or text=, and not both")
    if path is not None:
        name = os.fspath(path)
        if "\n" in str(name) and not os.path.exists(name):
            raise UsageError("this path has several lines, and names no file: give a source itself as text=")
        return name
    if text is None:
        raise UsageError("give the path of a file, or a source itself as text=")
    if not isinstance(text, str):
        raise UsageError(f"text= takes a str, and was given a {type(text).__name__}")
    return Source.decode(_TEXT_NAME, text.encode(errors="replace"))
