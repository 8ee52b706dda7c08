"""The edits of a port, with what is to be said of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import FlatProgram, Source, Statement
from gcnasm.frontend.source import Line
from gcnasm.porting.document import Edit, reachable_sources

CANNOT_PORT = "cannot-port"
OFFER_OF_EXPANSION = "port the expanded form instead, with --expand (expand=True in Python)"


class Change(NamedTuple):
    """What was done at one line of the original, or of a file that it includes."""

    file: str
    line: int
    old: str  # the statement; empty if lines were only put in
    new: tuple[str, ...]  # what takes its place; none if it was deleted
    reason: str
    caution: str | None = None  # how the result can differ. A line may have one and stay as it was
    takes_registers: bool = False  # as temporaries


class Plan:
    """A port goes ahead only if there are no refusals. `lint --fix` makes the edits all the same."""

    def __init__(self, program: FlatProgram, *, may_inline: bool = True) -> None:
        self.changes: list[Change] = []
        self.refusals: list[Diagnostic] = []
        self.moves_code = False  # an instruction may change its size, or be put in or left out
        self.prologues: dict[Line, list[str]] = {}  # by the line of a kernel's label, which a macro may use for several
        self._edits: dict[tuple[Source, int], list[Edit]] = defaultdict(list)
        self._editable = reachable_sources(program.source, program.included) if may_inline else {program.source}

    @property
    def edits(self) -> list[Edit]:
        return [edit for edits in self._edits.values() for edit in edits]

    def add(self, edit: Edit, reason: str, caution: str | None = None, *, takes_registers: bool = False) -> None:
        """The same edit may be asked for twice, as where two kernels come from one macro."""
        others = self._edits[edit.source, edit.number]
        origin = edit.source.origin(edit.number)
        row = edit.source.rows[edit.number - 1]
        if edit in others:
            return
        if edit.source not in self._editable:
            message = "this line must change, and it comes by an #include, or by an .include of several files"
        elif any(map(edit.overlaps, others)):
            message = "this line must change in different ways where it is expanded"
        elif edit.end > len(row):
            message = "this statement must change, and a comment spreads it over several lines"
        else:
            others.append(edit)
            new = tuple(text.strip() for text in (*edit.statements, *edit.after) if text)
            self.changes.append(
                Change(origin.file, edit.number, row[edit.start : edit.end], new, reason, caution, takes_registers)
            )
            return
        self.refusals.append(Diagnostic(CANNOT_PORT, f"{message}: {reason}", origin, OFFER_OF_EXPANSION))

    def replace(self, line: Line, start: int, end: int, statements: Sequence[str], reason: str) -> None:
        self.add(Edit(line.source, line.number, start, end, tuple(statements)), reason)

    def warn(self, line: Line, caution: str) -> None:
        """For a line that stays as it is."""
        text = line.text.strip()
        self.changes.append(Change(line.source.name, line.number, text, (text,), "it stays as it is", caution))

    def refuse(self, statement: Statement, message: str, help: str | None = None) -> None:
        self.refusals.append(statement.finding(CANNOT_PORT, message, help))
