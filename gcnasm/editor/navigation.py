"""What a name in a file refers to, and where else it is used."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from lsprotocol import types

from gcnasm.editor.index import Definition, FileIndex, Meaning, index_of
from gcnasm.editor.positions import Positions, Span
from gcnasm.editor.tokens import Role, Token
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.names.uses import split_assignment
from gcnasm.frontend.source import Line, indentation
from gcnasm.isa import Isa

_NAMES = (Role.WORD, Role.HEAD, Role.LABEL, Role.ASSIGNED, Role.PARAMETER)
_OUTLINE_KINDS = {
    Meaning.KERNEL: types.SymbolKind.Function,
    Meaning.MACRO: types.SymbolKind.Method,
    Meaning.LABEL: types.SymbolKind.Key,
    Meaning.SYMBOL: types.SymbolKind.Constant,
    Meaning.DECLARED: types.SymbolKind.Variable,
}


class Site(NamedTuple):
    path: str  # the file's real one
    span: Span


class Context:
    """An open file, with the programs that it is part of. The first of those says what its names mean."""

    def __init__(self, path: str, open_texts: Mapping[str, str], programs: Sequence[FlatProgram]) -> None:
        self.path = path
        self.program = programs[0] if programs else None
        self._programs = programs
        self._open_texts = open_texts
        self.index = index_of(path, open_texts[path])

    @cached_property
    def indexes(self) -> dict[str, FileIndex]:
        """Its own, and those of the other files of its programs."""
        found = {self.path: self.index}
        for source in (source for program in self._programs for source in program.sources):
            path = os.path.realpath(source.name)
            if path not in found:
                found[path] = index_of(path, self._open_texts.get(path, source.text))
        return found

    @cached_property
    def _own_names(self) -> set[str]:
        """What the program calls this file."""
        sources = self.program.sources if self.program else []
        return {source.name for source in sources if os.path.realpath(source.name) == self.path}

    def is_at(self, written: Line, line: int) -> bool:
        return written.number == line + 1 and written.source.name in self._own_names

    def is_before(self, written: Line, line: int) -> bool:
        return written.number <= line and written.source.name in self._own_names

    def isa_at(self, line: int) -> Isa | None:
        """In a file with kernels of both wave sizes, that of the last statement up to the line."""
        program = self.program
        if program is None or len(program.wave_sizes) < 2:
            return program.isa_at(0) if program else None
        earlier = (at for at, statement in enumerate(program.statements) if self.is_before(statement.line, line + 1))
        return program.isa_at(max(earlier, default=0))

    def definitions(self, name: str, line: int) -> list[tuple[str, Definition]]:
        """With their paths. A parameter belongs to its macro, and a name that a kernel defines for itself to that."""
        own = self.index.by_name.get(name, [])
        if name.startswith("\\"):
            return [(self.path, definition) for definition in own if definition.holds(line)][-1:]
        kernel = self.index.kernel_at(line)
        if in_kernel := [definition for definition in own if kernel and definition.parent is kernel]:
            return [(self.path, definition) for definition in in_kernel]
        return [
            (path, definition) for path, index in self.indexes.items() for definition in index.by_name.get(name, [])
        ]

    def where_defined(self, token: Token) -> list[Site]:
        """A name that a macro or a signature makes up is defined by the line that does so."""
        line = token.span.line
        if token.role is Role.STRING and self.program:
            included = [sources for written, sources in self.program.included.items() if self.is_at(written, line)]
            return [Site(os.path.realpath(source.name), Span(0, 0, 0)) for sources in included for source in sources]
        if token.role not in _NAMES:
            return []
        name = self.index.name_of(token)
        written = [Site(path, definition.span) for path, definition in self.definitions(name, line)]
        if written or self.program is None:
            return written
        made = list(dict.fromkeys(_outermost_site(each) for each in self.program.statements if _defines(each, name)))
        made = [site for site in made if site.path in self.indexes]
        kernel = self.index.kernel_at(line)
        return [site for site in made if kernel and site.path == self.path and kernel.holds(site.span.line)] or made

    def references(self, token: Token, *, with_definitions: bool) -> Iterator[Site]:
        if token.role not in _NAMES:
            return
        name = self.index.name_of(token)
        meant = [definition for _, definition in self.definitions(name, token.span.line)]
        is_parameter = name.startswith("\\")
        for path, index in self.indexes.items():
            # Other kernels may each declare the name for themselves.
            others = [each.parent for each in index.by_name.get(name, []) if each not in meant and each.parent]
            for line, tokens in enumerate(index.tokens):
                if is_parameter and not (path == self.path and any(each.holds(line) for each in meant)):
                    continue
                for found in tokens:
                    if found.role not in _NAMES or index.name_of(found) != name:
                        continue
                    is_another = not is_parameter and any(scope.holds(line) for scope in others)
                    if not is_another and (with_definitions or found.span not in index.by_span):
                        yield Site(path, found.span)


def _defines(statement: Statement, name: str) -> bool:
    return statement.label == name or (
        statement.kind is Kind.ASSIGNMENT and split_assignment(statement.text)[0] == name
    )


def _outermost_site(statement: Statement) -> Site:
    calls = statement.macro_calls
    written = calls[-1].line if calls else statement.line
    return Site(
        os.path.realpath(written.source.name), Span(written.number - 1, indentation(written.text), len(written.text))
    )


def outline(index: FileIndex, positions: Positions) -> list[types.DocumentSymbol]:
    """Kernels and macros, with what lies in them, and the rest. A symbol that is set again is listed once."""
    top: list[types.DocumentSymbol] = []
    children: dict[Definition | None, list[types.DocumentSymbol]] = {None: top}
    listed = set()
    for definition in index.definitions:
        key = (definition.name, definition.meaning, definition.parent)
        if definition.meaning not in _OUTLINE_KINDS or key in listed:
            continue
        listed.add(key)
        line = definition.span.line
        last_row = index.rows[definition.last_line]
        end = types.Position(definition.last_line, positions.units(last_row, len(last_row)))
        symbol = types.DocumentSymbol(
            name=definition.name,
            kind=_OUTLINE_KINDS[definition.meaning],
            range=types.Range(types.Position(line, 0), end),
            selection_range=positions.range_of(definition.span, index.rows[line]),
            children=children.setdefault(definition, []),
        )
        children.get(definition.parent, top).append(symbol)
    return top
