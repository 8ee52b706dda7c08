"""The flat statements that the front end makes, and the way from each back to its source."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, Here, Note, Origin, Severity
from gcnasm.frontend.source import Line, Source, indentation, word_length
from gcnasm.isa import Isa, Target, isa_of

_TOKEN = re.compile(r"\\?[\w.$]+|\s+|.")
_MOST_ALIGNED = 400  # tokens; aligning two texts takes quadratic time

DUAL_SEPARATOR = "::"


class Kind(Enum):
    """What a statement is."""

    INSTRUCTION = 1
    DIRECTIVE = 2
    LABEL = 3
    ASSIGNMENT = 4
    RAW = 5  # a line inside a block with a syntax of its own, such as the metadata's YAML


class Call(NamedTuple):
    """A macro call, a loop or an include that is under way."""

    name: str  # the macro's, or the directive
    line: Line
    parent: "Call | None"  # the one that `line` was read in
    is_macro: bool = False

    def chain(self) -> Iterator["Call"]:
        """This one and those around it, from the innermost out."""
        call: Call | None = self
        while call:
            yield call
            call = call.parent

    def note(self) -> Note | None:
        """What a finding inside it says of it. A loop needs no note."""
        if self.is_macro:
            message = f"in macro {self.name}, called here"
        elif self.name == ".include":
            message = "included here"
        else:
            return None
        return Note(Here(message), self.line.source.name, self.line.number)


class Statement(NamedTuple):
    """One instruction, directive, label or assignment, after expansion."""

    kind: Kind
    text: str
    line: Line  # where it is written
    call: Call | None = None  # the innermost that led there
    values: dict[str, int] | None = None  # of the symbols in the text, at this point: they can be set again later

    @property
    def head(self) -> str:
        """The mnemonic or directive, in lower case."""
        return self.text.split(None, 1)[0].lower()

    @property
    def rest(self) -> str:
        """The text after the mnemonic or directive."""
        words = self.text.split(None, 1)
        return words[1] if len(words) > 1 else ""

    @property
    def label(self) -> str | None:
        """The name that it defines, if it is a label."""
        return self.text.removesuffix(":") if self.kind is Kind.LABEL else None

    @property
    def macro_calls(self) -> list[Call]:
        """Those that led to it, from the innermost out, without the loops and includes."""
        return [call for call in self.call.chain() if call.is_macro] if self.call else []

    @property
    def parts(self) -> list["Statement"]:
        """An instruction as its operations, each as a statement: two for a VOPD instruction, and otherwise itself."""
        if DUAL_SEPARATOR not in self.text:
            return [self]
        return [self._replace(text=text.strip()) for text in self.text.split(DUAL_SEPARATOR, 1)]

    def origin(self, start: int | None = None, length: int | None = None) -> Origin:
        """Where a span of this text is written; by default, its first word."""
        if start is None:
            start = indentation(self.text)
        if length is None:
            length = word_length(self.text, start)
        written_start, written_end = _written_span(self.text, self.line.text, start, start + length)
        origin = self.line.source.origin(self.line.number, written_start, written_end - written_start)
        if self.call is None:
            return origin
        notes = (call.note() for call in self.call.chain())
        return replace(origin, calls=tuple(note for note in notes if note))

    def origin_of(self, part: str) -> Origin:
        """Where a piece of this text is written, or else its first word."""
        match = whole_word(part).search(self.text) if part else None
        return self.origin(match.start(), len(part)) if match else self.origin()

    def finding(
        self, rule: str, message: str, help: str | None = None, *, at: str = "", severity: Severity = "error"
    ) -> Diagnostic:
        """A finding that points at the piece `at` of this statement."""
        return Diagnostic(rule, message, self.origin_of(at), help, severity=severity)


# Each makes a record from a tuple of all its fields, for the expander's hot paths. A named tuple's own constructor runs
# Python code, as does reading a member of an enum, and the two would double the cost of a line.
quick_statement: Callable[[tuple[Kind, str, Line, Call | None, dict[str, int] | None]], Statement]
quick_statement = partial(tuple.__new__, Statement)
quick_call: Callable[[tuple[str, Line, Call | None, bool]], Call]
quick_call = partial(tuple.__new__, Call)


class StatementFinding(NamedTuple):
    """A finding, and the position of its statement in the program. One about no statement is placed after the last."""

    position: int
    finding: Diagnostic


class RawBlock(NamedTuple):
    """A block with a syntax of its own, such as the metadata."""

    opener: Statement
    lines: list[Statement]  # those between the opening and the closing directive
    positions: range  # of all its statements in the program, with both directives

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)


class DeclaredName(NamedTuple):
    """A symbol that a kernel's signature sets."""

    symbol: str
    space: str  # the letter of a register file, or "lds" or "arg"
    first: int  # its value
    size: int | None  # in registers or bytes; None for the dynamic LDS
    type_name: str | None = None  # of an LDS array's elements, as the metadata would have it


class Unclosed(NamedTuple):
    """A block with no end, which has taken in the lines after it."""

    opener: Line
    closer: str  # the directive that it lacks
    finding: Diagnostic  # at the opener, or at a misspelt closer


class WaveSizeChange(NamedTuple):
    """The statements from a position on are for waves of this size."""

    position: int
    wave_size: int


@dataclass(eq=False)
class FlatProgram:
    """A source after expansion: statements with no macros, loops, conditions or includes left."""

    source: Source
    target: Target
    statements: list[Statement] = field(default_factory=list)
    findings: list[Diagnostic] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)  # the names of its symbols and labels
    constants: dict[str, int] = field(default_factory=dict)  # the last value of each symbol that has one
    complete: bool = True  # False if an error kept part of it from being expanded or translated
    has_lost_text: bool = False  # the error may have cost it any definition at all, as a missing include does
    unclosed: Unclosed | None = None  # the first
    sources: list[Source] = field(default_factory=list)  # its own, then those that it includes
    input_files: list[str] = field(default_factory=list)  # the paths of all that it is made of, .incbin and headers too
    included: dict[Line, set[Source]] = field(default_factory=dict)  # what each .include has read
    branches_taken: set[Line] = field(default_factory=set)  # each .if, .elseif and .else whose lines were read
    reserved_bytes: int = 0  # by .fill and the like, as far as is known before assembly
    signatures: dict[str, dict[str, DeclaredName]] = field(default_factory=dict)  # by kernel, and then by symbol
    kernels_of_any_block: set[str] = field(default_factory=set)  # whose signatures say nothing of a workgroup's size
    wave_sizes: list[WaveSizeChange] = field(default_factory=list)  # empty where the target has only one size

    def isa_at(self, position: int) -> Isa:
        """The instruction set of the statement at a position."""
        changes_before = bisect_right(self.wave_sizes, position, key=lambda change: change.position)
        return isa_of(self.target, self.wave_sizes[changes_before - 1].wave_size if changes_before else None)

    def reject(self, finding: Diagnostic) -> None:
        """Adds an error after which the program must not go to clang."""
        self.findings.append(finding)
        self.complete = False

    def flat_text(self) -> str:
        """The program as a plain source."""
        indents = {Kind.INSTRUCTION: "  "}
        return "".join(f"{indents.get(statement.kind, '')}{statement.text}\n" for statement in self.statements)

    def raw_blocks(self, *directives: str) -> Iterator[RawBlock]:
        """The blocks that any of these directives opens."""
        statements = self.statements
        for start, opener in enumerate(statements):
            if opener.text.startswith(directives) and opener.kind is Kind.DIRECTIVE and opener.head in directives:
                end = start + 1
                while end < len(statements) and statements[end].kind is Kind.RAW:
                    end += 1
                yield RawBlock(opener, statements[start + 1 : end], range(start, end + 1))


def generated(lines: Sequence[str], at: Statement) -> list[Statement]:
    """Statements for directives, labels and metadata that gcnasm writes. Their findings point at the line of `at`."""
    statements = []
    in_metadata = False
    for text in lines:
        if text in (".amdgpu_metadata", ".end_amdgpu_metadata"):
            in_metadata = text == ".amdgpu_metadata"
            kind = Kind.DIRECTIVE
        elif in_metadata:
            kind = Kind.RAW
        elif text.endswith(":"):
            kind = Kind.LABEL
        else:
            kind = Kind.DIRECTIVE
        statements.append(Statement(kind, text, at.line, at.call))
    return statements


def whole_word(text: str) -> re.Pattern[str]:
    """A pattern that finds a text where it is not part of a longer name."""
    return re.compile(rf"(?<![\w.$]){re.escape(text)}(?![\w.$])")


def _written_span(expanded: str, written: str, start: int, end: int) -> tuple[int, int]:
    """Maps a span of a text with macro arguments put in to the start and end of that span in the line as written."""
    shift = written.rfind(expanded)
    if shift >= 0:
        return shift + start, shift + end
    from difflib import SequenceMatcher

    indent = max(indentation(written) - indentation(expanded), 0)
    expanded_tokens = _TOKEN.findall(expanded)
    written_tokens = _TOKEN.findall(written[indent:])
    written_start = indent
    written_end = len(written)
    if len(expanded_tokens) + len(written_tokens) > _MOST_ALIGNED:
        return written_start, written_end

    # Where each token begins, and where the last ends.
    expanded_columns = list(accumulate(map(len, expanded_tokens), initial=0))
    written_columns = list(accumulate(map(len, written_tokens), initial=indent))
    alignment = SequenceMatcher(None, expanded_tokens, written_tokens, autojunk=False)
    for change, expanded_first, expanded_stop, written_first, written_stop in alignment.get_opcodes():
        run_start = expanded_columns[expanded_first]
        run_end = expanded_columns[expanded_stop]
        shift = written_columns[written_first] - run_start
        is_unchanged = change == "equal"  # otherwise the span grows to take in the whole run
        if run_start <= start < run_end:
            written_start = start + shift if is_unchanged else written_columns[written_first]
        if run_start < end <= run_end:
            written_end = end + shift if is_unchanged else written_columns[written_stop]
    return written_start, max(written_end, written_start + 1)
