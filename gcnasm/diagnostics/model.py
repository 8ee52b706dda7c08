"""Findings and the places they point at."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

Severity = Literal["error", "warning"]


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
    """Where text stands in a source file (from 1), and the macro calls that led there, innermost first."""

    file: str
    line: int
    column: int = 1
    length: int = 1
    text: str = ""
    calls: tuple[Note, ...] = ()

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def note(self, message: str) -> Note:
        return Note(message, self.file, self.line)


@dataclass(frozen=True, slots=True)
class Fix:
    """An edit at a finding's origin: statements to put before it, or text to put in place of the marked span."""

    before: tuple[str, ...] = ()
    replacement: str | None = None


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One finding. In a source it has an origin; in a binary, a kernel and a byte offset from its entry."""

    rule: str
    message: str
    origin: Origin | None = None
    help: str | None = None
    related: tuple[Note, ...] = ()
    severity: Severity = "error"
    target: str | None = None
    path: str | None = None
    kernel: str | None = None
    offset: int | None = None
    count: int = 1
    fix: Fix | None = None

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
        return (self.origin.calls if self.origin else ()) + self.related

    def to_json(self) -> dict[str, object]:
        keys = ("rule", "severity", "message", "target", "file", "line", "column", "kernel", "offset", "count", "help")
        return {key: getattr(self, key) for key in keys} | {"notes": [note.to_json() for note in self.notes]}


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

    def extend(self, other: "Report") -> None:
        self.findings += other.findings
        self.unchecked += other.unchecked

    def to_json(self) -> dict[str, object]:
        return {
            "findings": [finding.to_json() for finding in self.findings],
            "unchecked": [entry.to_json() for entry in self.unchecked],
        }


def fold(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Keeps the first of the findings that a loop or macro repeats at one place, with their count."""
    first: dict[object, Diagnostic] = {}
    counts: dict[object, int] = {}
    for found in diagnostics:
        place = (found.line, found.column) if found.origin else (found.kernel, found.offset, found.message)
        key = (found.rule, found.target, found.file, place)
        first.setdefault(key, found)
        counts[key] = counts.get(key, 0) + found.count
    return [replace(found, count=counts[key]) for key, found in first.items()]
