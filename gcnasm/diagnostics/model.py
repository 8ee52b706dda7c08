"""Findings and the places they point at."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

# A "note" breaks a rule's letter where production code shows that to be harmless, or is advice. It is shown on request.
Severity = Literal["error", "warning", "note"]


class Here(str):
    """A note's message that ends with the word "here", in place of which a terminal shows the file and line."""


@dataclass(frozen=True, slots=True)
class Note:
    """A second place that explains a finding."""

    message: str
    file: str | None = None
    line: int | None = None

    def to_json(self) -> dict[str, object]:
        return {"message": self.message, "file": self.file, "line": self.line}


@dataclass(frozen=True, slots=True)
class Origin:
    """A span of text in a source file. Lines and columns are counted from 1."""

    file: str
    line: int
    column: int = 1
    length: int = 1
    text: str = ""  # the whole line
    calls: tuple[Note, ...] = ()  # the macro calls and includes that led there, innermost first

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def places(self) -> list[tuple[str, int]]:
        """Its own file and line, and then those of each call."""
        return [(self.file, self.line), *((call.file, call.line) for call in self.calls if call.file and call.line)]

    @property
    def marked_text(self) -> str:
        """The span itself."""
        start = self.column - 1
        return self.text[start : start + self.length]

    def note(self, message: str) -> Note:
        """A note that points here."""
        return Note(message, self.file, self.line)


@dataclass(frozen=True, slots=True)
class Fix:
    """An edit at a finding's origin: statements to put before it, or text to put in place of the marked span."""

    before: tuple[str, ...] = ()
    replacement: str | None = None
    further: tuple["Diagnostic", ...] = ()  # the same mistake at later places, each with a fix of its own

    def statements_for(self, marked_text: str) -> tuple[str, ...]:
        """What takes the place of the marked span. A new word is in capitals if the old one was."""
        new = self.replacement or marked_text
        return (*self.before, new.upper() if marked_text.isupper() else new)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One finding. In a source it has an origin; in a binary, a kernel and a byte offset from its entry."""

    rule: str
    message: str
    origin: Origin | None = None
    help: str | None = None
    related: tuple[Note, ...] = ()  # other places that explain it
    severity: Severity = "error"
    target: str | None = None
    path: str | None = None  # the file, for a finding with no origin
    kernel: str | None = None
    offset: int | None = None
    count: int = 1  # how often a loop or a macro repeats it
    fix: Fix | None = None  # the edit that `lint --fix` makes
    variety: str = ""  # tells the kinds of one rule's findings apart, as a hazard's name does

    @property
    def file(self) -> str | None:
        return self.origin.file if self.origin else self.path

    @property
    def line(self) -> int | None:
        return self.origin.line if self.origin else None

    @property
    def column(self) -> int | None:
        return self.origin.column if self.origin else None

    @property
    def notes(self) -> tuple[Note, ...]:
        """The calls that led to it, then its related places."""
        calls = self.origin.calls if self.origin else ()
        return calls + self.related

    def to_json(self) -> dict[str, object]:
        return {
            "rule": self.rule,
            "severity": self.severity,
            "message": self.message,
            "target": self.target,
            "file": self.file,
            "line": self.line,
            "column": self.column,
            "kernel": self.kernel,
            "offset": self.offset,
            "count": self.count,
            "help": self.help,
            "notes": [note.to_json() for note in self.notes],
        }


@dataclass(frozen=True, slots=True)
class Unchecked:
    """Something that lint could not analyse."""

    file: str
    target: str | None
    reason: str

    def to_json(self) -> dict[str, object]:
        return {"file": self.file, "target": self.target, "reason": self.reason}


@dataclass(slots=True)
class Report:
    """What lint found, and what it could not look at."""

    findings: list[Diagnostic] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    hidden_notes: int = field(default=0, compare=False)  # how many more findings `pedantic` would give
    instructions: int = field(default=0, compare=False)  # how many the flow rules saw, and those below
    unchecked_instructions: int = field(default=0, compare=False)  # behind jumps that could not be followed

    def extend(self, other: "Report") -> None:
        self.findings += other.findings
        self.unchecked += other.unchecked
        self.hidden_notes += other.hidden_notes
        self.instructions += other.instructions
        self.unchecked_instructions += other.unchecked_instructions

    def without_notes(self) -> "Report":
        """The same report, with its notes only counted."""
        notes = [finding for finding in self.findings if finding.severity == "note"]
        others = [finding for finding in self.findings if finding.severity != "note"]
        return replace(self, findings=others, hidden_notes=self.hidden_notes + len(fold(notes)))

    def to_json(self) -> dict[str, object]:
        document: dict[str, object] = {
            "findings": [finding.to_json() for finding in self.findings],
            "unchecked": [entry.to_json() for entry in self.unchecked],
        }
        if self.hidden_notes:
            document["hidden_notes"] = self.hidden_notes
        if self.unchecked_instructions:
            document["instructions"] = self.instructions
            document["unchecked_instructions"] = self.unchecked_instructions
        return document


def with_further_fixes(findings: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """Those with an edit of their own, among some findings and the ones that their fixes hold."""
    for finding in findings:
        if finding.fix:
            if finding.fix.before or finding.fix.replacement:
                yield finding
            yield from with_further_fixes(finding.fix.further)


def fold(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Keeps the first of the findings that a loop or macro repeats at one place, with their count."""
    first: dict[Hashable, Diagnostic] = {}
    counts: dict[Hashable, int] = {}
    for finding in diagnostics:
        key = _repeat_key(finding)
        first.setdefault(key, finding)
        counts[key] = counts.get(key, 0) + finding.count
    return [replace(finding, count=counts[key]) for key, finding in first.items()]


def _repeat_key(finding: Diagnostic) -> Hashable:
    """What two findings share if one repeats the other. With no line to go by, they must also say the same."""
    if finding.origin:
        return (finding.rule, finding.severity, finding.target, finding.file, finding.line, finding.column)
    return (finding.rule, finding.target, finding.file, finding.kernel, finding.offset, finding.message)
