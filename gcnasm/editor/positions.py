"""Between gcnasm's places and the protocol's. Here lines and columns count from 0, and a column counts characters."""

from collections.abc import Sequence
from typing import NamedTuple

from lsprotocol import types
from pygls.workspace import PositionCodec

from gcnasm.frontend.source import LINE_END  # the assembler's are the protocol's too


class Span(NamedTuple):
    """A part of one line."""

    line: int
    start: int
    end: int


class Positions:
    """An editor counts columns in the units that it has agreed on, which are usually those of UTF-16."""

    def __init__(self, codec: PositionCodec) -> None:
        self._codec = codec

    def units(self, row: str, column: int) -> int:
        return column if row.isascii() else int(self._codec.client_num_units(row[:column]))

    def range_of(self, span: Span, row: str) -> types.Range:
        start, end = (types.Position(span.line, self.units(row, column)) for column in span[1:])
        return types.Range(start, end)

    def column_of(self, position: types.Position, rows: Sequence[str]) -> int:
        """One that is past the end of its line stands for the end."""
        row = rows[position.line] if position.line < len(rows) else ""
        if row.isascii() or position.character >= self.units(row, len(row)):
            return min(position.character, len(row))
        return self._codec.position_from_client_units([row], types.Position(0, position.character)).character

    def edited(self, text: str, change: types.TextDocumentContentChangeEvent) -> str:
        if not isinstance(change, types.TextDocumentContentChangePartial):
            return change.text
        rows = LINE_END.split(text)
        starts = [0, *(line_end.end() for line_end in LINE_END.finditer(text))]
        start, end = (
            starts[position.line] + self.column_of(position, rows) if position.line < len(rows) else len(text)
            for position in (change.range.start, change.range.end)
        )
        return text[:start] + change.text + text[end:]
