"""The parts of a source that these defines leave out, and that a port therefore has not touched."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gcnasm.diagnostics import plural
from gcnasm.frontend import Source
from gcnasm.frontend.checker.matching import mismatch
from gcnasm.frontend.macros.calls import MACRO_CLOSERS
from gcnasm.frontend.macros.line_heads import CONDITION_OPENERS, split_line
from gcnasm.frontend.operands import read_arguments
from gcnasm.frontend.source import Line
from gcnasm.isa import split_suffix
from gcnasm.porting.subject import Subject, key_of
from gcnasm.porting.written import span_of

_OPENERS = (*CONDITION_OPENERS, ".macro", "#if", "#ifdef", "#ifndef")
_NEXT_BRANCHES = (".elseif", ".else", "#elif", "#else")
_CLOSERS = (".endif", *MACRO_CLOSERS, "#endif")


class Unseen(NamedTuple):
    """A branch that was not taken, or a macro that was not called."""

    file: str
    line: int
    last_line: int
    opener: str  # its first line
    instructions: int
    lacking: int  # how many of those the new target is known to lack

    def __str__(self) -> str:
        what = f"`{self.opener}` went unseen with these defines, so lines {self.line + 1} to {self.last_line} are not ported"
        held = (
            f"; {self.lacking} of their {plural(self.instructions, 'instruction')} would have to be"
            if self.lacking
            else ""
        )
        return f"{self.file}:{self.line}: {what}{held}"


class _Part(NamedTuple):
    opener: Line
    body: list[Line]


def unseen_parts(subject: Subject) -> list[Unseen]:
    """The outermost ones. Of an included file, which may serve many kernels, only those with something to port."""
    program = subject.program
    seen = {key_of(line) for line in program.branches_taken}
    for statement in program.statements:
        seen.add(key_of(statement.line))
        seen.update(key_of(call.line) for call in (statement.call.chain() if statement.call else ()))

    found = []
    for source in program.sources:
        reported_up_to = 0
        for opener, body in sorted(_parts_of(source), key=lambda part: part.opener.number):
            if not body or opener.number < reported_up_to or any(key_of(line) in seen for line in (opener, *body)):
                continue
            unseen = _described(opener, body, subject)
            is_branch = opener.text.lstrip().startswith(".") and not opener.text.lstrip().lower().startswith(".macro")
            if unseen.lacking or (source is program.source and (is_branch or unseen.instructions)):
                found.append(unseen)
                reported_up_to = unseen.last_line
    return found


def _parts_of(source: Source) -> Iterator[_Part]:
    """The C preprocessor's lines are comments to the assembler, so they are put back among the others."""
    directives = (
        Line(row, source, number) for number, row in enumerate(source.rows, 1) if row.lstrip().startswith("#")
    )
    lines = sorted([*source.lines(), *(directives if source.name.endswith(".S") else ())], key=lambda line: line.number)
    open_parts: list[_Part] = []
    for line in lines:
        word = split_line(line.text).directive or line.text.split()[0]
        if word in (*_NEXT_BRANCHES, *_CLOSERS) and open_parts:
            yield open_parts.pop()
        for part in open_parts:
            part.body.append(line)
        if word in (*_OPENERS, *_NEXT_BRANCHES):
            open_parts.append(_Part(line, []))


def _described(opener: Line, body: Sequence[Line], subject: Subject) -> Unseen:
    instructions = lacking = 0
    for line in body:
        head, _, rest = " ".join(line.text[span_of(line).start :].split()).partition(" ")
        if split_suffix(head.lower())[0] in subject.source_isa.table.mnemonics:
            miss = mismatch(head.lower(), read_arguments(rest.replace("\\", "_"), None), subject.isa)
            instructions += 1
            lacking += bool(miss and miss.rule == "unsupported-instruction")
    return Unseen(
        opener.source.name, opener.number, body[-1].number, " ".join(opener.text.split()), instructions, lacking
    )
