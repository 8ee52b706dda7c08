"""Finds and reads the files that .include and .incbin name."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.diagnostics import UsageError, join
from gcnasm.frontend.errors import LineError
from gcnasm.frontend.source import STRING, Body, Line, Reader, Source
from gcnasm.frontend.statements import Statement

_OPERANDS = re.compile(rf"(?P<quoted>{STRING})(?P<rest>.*)")


class FoundFile(NamedTuple):
    """The file that a directive names."""

    path: str
    rest: str  # the directive's text after the name


class IncludeFiles:
    """The files of one expansion. Each is searched for once, and read once."""

    def __init__(self, include_dirs: Sequence[str], reader: Reader) -> None:
        self.sources: list[Source] = []  # those that were read, in order
        self.included: dict[Line, set[Source]] = defaultdict(set)  # by each .include
        self._include_dirs = include_dirs
        self._reader = reader
        self._found: dict[tuple[Source, str], FoundFile] = {}  # by the including file and the directive's operands
        self._bodies: dict[str, tuple[Source, Body]] = {}  # by path

    @property
    def paths(self) -> list[str]:
        """Of all the files that have been found."""
        return [found.path for found in self._found.values()]

    def find(self, here: Statement, operands: str) -> FoundFile:
        key = (here.line.source, operands)
        if key not in self._found:
            self._found[key] = self._search(here, operands)
        return self._found[key]

    def read(self, path: str, at: Line) -> Body:
        if path not in self._bodies:
            try:
                source = self._reader.read(path)
            except UsageError as error:
                raise LineError(str(error), rule="missing-include") from None
            self.sources.append(source)
            self._bodies[path] = (source, self._reader.lines_of(source))
        source, body = self._bodies[path]
        self.included[at].add(source)
        return body

    def _search(self, here: Statement, operands: str) -> FoundFile:
        """Looks beside the including file, then in the current folder, then in the folders of -I."""
        match = _OPERANDS.match(operands)
        if not match:
            raise LineError(f"{here.head} takes a file name in double quotes")
        name = re.sub(r'\\([\\"])', r"\1", match["quoted"][1:-1])
        own_folder = os.path.dirname(here.line.source.path or "")
        folders = dict.fromkeys([own_folder, "", *self._include_dirs])
        for folder in folders:
            path = os.path.join(folder, name)
            if self._reader.exists(path):
                return FoundFile(path, match["rest"])
        searched = join(folder or "the current folder" for folder in folders)
        message = f"cannot find {name} in {searched}"
        raise LineError(message, "add its folder with -I", rule="missing-include", at=match["quoted"])
