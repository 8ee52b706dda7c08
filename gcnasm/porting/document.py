"""A source's text while it is being edited. Every line keeps its own line end, and knows where it came from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from gcnasm.frontend import Source
from gcnasm.frontend.source import LINE_END, Line, blanks_for


class Place(NamedTuple):
    """A line of one of the files that the user gave."""

    file: str
    line: int


class Edit(NamedTuple):
    """Statements for a span of a line. Each after the first begins a new line, in the column of the span."""

    source: Source
    number: int
    start: int
    end: int
    statements: tuple[str, ...]
    after: tuple[str, ...] = ()  # whole lines that follow this one

    @classmethod
    def before(cls, source: Source, number: int, column: int, statements: Sequence[str]) -> "Edit":
        return cls(source, number, column, column, (*statements, ""))

    @classmethod
    def following(cls, line: Line, rows: Sequence[str]) -> "Edit":
        return cls(line.source, line.number, 0, 0, (), tuple(rows))

    def overlaps(self, other: "Edit") -> bool:
        """For two edits of one line. Two that put something before the same statement overlap too."""
        is_same_insertion = self.statements and other.statements and (self.start, self.end) == (other.start, other.end)
        return bool(is_same_insertion) or (self.start < other.end and other.start < self.end)


class _Row(NamedTuple):
    text: str
    line_end: str
    place: Place


class Document:
    """`source` has the text as it now stands, under the name and the path of the original."""

    def __init__(self, source: Source, places: Sequence[Place] | None = None, inlined: Iterable[str] = ()) -> None:
        self.source = source
        self.inlined = list(inlined)  # the names of the included files whose text it has taken in
        self._places = places

    def place_of(self, file: str, number: int) -> Place:
        """Where a line of the present text, or of a file that it includes, came from."""
        is_moved = self._places is not None and file == self.source.name
        return self._places[number - 1] if self._places and is_moved else Place(file, number)

    def edited(self, edits: Iterable[Edit], included: Mapping[Line, Set[Source]]) -> "Document":
        """An included file is never changed. If it has edits, its edited text takes the place of its `.include`."""
        writer = _Writer(self, edits, included)
        rows = list(writer.rows_of(self.source, []))
        text = "".join(row.text + row.line_end for row in rows)
        return Document(replace(self.source, text=text), [row.place for row in rows], [*self.inlined, *writer.inlined])


def reachable_sources(source: Source, included: Mapping[Line, Set[Source]]) -> set[Source]:
    """A source, and those whose text can take the place of an `.include` in it or in one of them."""
    reached = {source}
    pending = [source]
    while pending:
        current = pending.pop()
        for line, sources in included.items():
            if line.source is current and len(sources) == 1 and not sources <= reached:
                reached |= sources
                pending += sources
    return reached


class _Writer:
    """Makes the rows of an edited document."""

    def __init__(self, document: Document, edits: Iterable[Edit], included: Mapping[Line, Set[Source]]) -> None:
        self._document = document
        self._included = included
        self._includes = {
            (line.source, line.number): min(sources, key=id) for line, sources in included.items() if len(sources) == 1
        }
        self._edits: dict[tuple[Source, int], list[Edit]] = defaultdict(list)
        for edit in edits:
            self._edits[edit.source, edit.number].append(edit)
        first_line_end = LINE_END.search(document.source.text)
        self._line_end = first_line_end[0] if first_line_end else "\n"
        self.inlined: dict[str, None] = {}

    def rows_of(self, source: Source, within: Sequence[Source]) -> Iterator[_Row]:
        """`within` has the files whose `.include` lines have led to this one."""
        line_ends = [self._line_end] * len(source.rows) if within else [*LINE_END.findall(source.text), ""]
        for number, (text, line_end) in enumerate(zip(source.rows, line_ends, strict=True), 1):
            if within and not text and number == len(source.rows):
                break
            row = _Row(text, line_end, self._document.place_of(source.name, number))
            inner = self._includes.get((source, number))
            # A file that is taken in takes its own includes along, since those are looked for beside it.
            if inner and inner not in (*within, source) and (within or self._has_edits(inner)):
                yield from self._taken_in(row, inner, [*within, source])
            else:
                yield from self._edited(row, self._edits.get((source, number), []))

    def _has_edits(self, source: Source) -> bool:
        sources = reachable_sources(source, self._included)
        return any(edited in sources for edited, _ in self._edits)

    def _taken_in(self, row: _Row, source: Source, within: Sequence[Source]) -> Iterator[_Row]:
        self.inlined[source.name] = None
        before, _, directive = row.text.partition(".")
        yield row._replace(text=f"{before}// .{directive}", line_end=self._line_end)
        yield from self.rows_of(source, within)
        yield row._replace(text=f"{blanks_for(before)}// end of .{directive}")

    def _edited(self, row: _Row, edits: Sequence[Edit]) -> Iterator[_Row]:
        text = row.text
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end), reverse=True):
            new_line = "\n" + blanks_for(text[: edit.start])
            text = text[: edit.start] + new_line.join(edit.statements) + text[edit.end :]
        is_deleted = row.text.strip() and not text.strip()
        texts = [*([] if is_deleted else text.split("\n")), *(line for edit in edits for line in edit.after)]
        for index, each in enumerate(texts, 1):
            line_end = row.line_end if index == len(texts) else row.line_end or self._line_end
            yield _Row(each, line_end, row.place)
