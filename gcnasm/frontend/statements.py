"""The flat statements that the front end makes, and the way from each back to its source."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, Here, Note, Origin, Severity
from gcnasm.frontend.source import Line, Source
from gcnasm.isa import Target

_TOKEN = re.compile(r"\\?[\w.$]+|\s+|.")
_ALIGNABLE = 400  # tokens; aligning takes quadratic time


class Kind(Enum):
    INSTRUCTION = 1
    DIRECTIVE = 2
    LABEL = 3
    ASSIGNMENT = 4
    RAW = 5  # a line inside a block with a syntax of its own, such as the metadata's YAML


class Call(NamedTuple):
    """A macro call, a loop or an include that is under way. `name` is the macro's, or the directive."""

    name: str
    line: Line
    parent: "Call | None"
    is_macro: bool = False

    def chain(self) -> Iterator["Call"]:
        call: Call | None = self
        while call:
            yield call
            call = call.parent


class Statement(NamedTuple):
    """`values` holds the symbols in the text, with the values they had there: a symbol can be set again later."""

    kind: Kind
    text: str
    line: Line
    call: Call | None = None
    values: dict[str, int] | None = None

    @property
    def head(self) -> str:
        """The mnemonic or directive, in lower case."""
        return self.text.split(None, 1)[0].lower()

    @property
    def rest(self) -> str:
        return "".join(self.text.split(None, 1)[1:])

    def origin(self, start: int | None = None, length: int | None = None) -> Origin:
        """Where a span of this text is written; by default, its first word."""
        start = len(self.text) - len(self.text.lstrip()) if start is None else start
        length = len("".join(self.text[start:].split()[:1])) if length is None else length
        first, last = _source_span(self.text, self.line.text, start, start + length)
        calls = tuple(
            Note(Here(f"in macro {call.name}, called here" if call.is_macro else "included here"), *_place(call.line))
            for call in (self.call.chain() if self.call else ())
            if call.is_macro or call.name == ".include"
        )
        return replace(self.line.source.origin(self.line.number, first, last - first), calls=calls)

    def origin_of(self, part: str) -> Origin:
        """Where a piece of this text is written."""
        match = re.search(rf"(?<![\w.$]){re.escape(part)}(?![\w.$])", self.text)
        return self.origin(match.start(), len(part)) if match and part else self.origin()

    def finding(
        self, rule: str, message: str, help: str | None = None, *, at: str = "", severity: Severity = "error"
    ) -> Diagnostic:
        return Diagnostic(rule, message, self.origin_of(at), help, severity=severity)


@dataclass
class FlatProgram:
    """A source after expansion. `complete` is False if an error kept part of it from being expanded."""

    source: Source
    target: Target
    statements: list[Statement] = field(default_factory=list)
    findings: list[Diagnostic] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)
    complete: bool = True
    sources: list[Source] = field(default_factory=list)  # its own, then those that it includes
    reserved_bytes: int = 0  # by .fill and the like, as far as is known before assembly

    def reject(self, finding: Diagnostic) -> None:
        self.findings.append(finding)
        self.complete = False

    def flat_text(self) -> str:
        indents = {Kind.INSTRUCTION: "  "}
        return "".join(f"{indents.get(one.kind, '')}{one.text}\n" for one in self.statements)


def generated(lines: Sequence[str], at: Statement) -> list[Statement]:
    """Directives, labels and a metadata block that gcnasm writes, in the name of a statement of the source."""
    statements, in_block = [], False
    for text in lines:
        in_block &= text != ".end_amdgpu_metadata"
        kind = Kind.RAW if in_block else Kind.LABEL if text.endswith(":") else Kind.DIRECTIVE
        statements.append(Statement(kind, text, at.line, at.call))
        in_block |= text == ".amdgpu_metadata"
    return statements


def _place(line: Line) -> tuple[str, int]:
    return line.source.name, line.number


def _source_span(expanded: str, written: str, start: int, end: int) -> tuple[int, int]:
    """Maps a span of text with macro arguments put in to the span of the line as written."""
    shift = written.rfind(expanded)
    if shift >= 0:
        return shift + start, shift + end
    from difflib import SequenceMatcher
    from itertools import accumulate

    indent = len(written) - len(written.lstrip()) - (len(expanded) - len(expanded.lstrip()))
    ours, theirs = _TOKEN.findall(expanded), _TOKEN.findall(written[max(indent, 0) :])
    first, last = max(indent, 0), len(written)
    if len(ours) + len(theirs) > _ALIGNABLE:
        return first, last
    our_at, their_at = [0, *accumulate(map(len, ours))], list(accumulate(map(len, theirs), initial=first))
    for change, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if our_at[a] <= start < our_at[b]:
            first = their_at[c] + (start - our_at[a] if change == "equal" else 0)
        if our_at[a] < end <= our_at[b]:
            last = their_at[c] + end - our_at[a] if change == "equal" else their_at[d]
    return first, max(last, first + 1)
