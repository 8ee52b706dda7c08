"""Stand-ins for what is half typed, so that the rest of a file can be checked. No file is changed, and no line moves."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from gcnasm.diagnostics import AssemblyError, Diagnostic
from gcnasm.frontend import FlatProgram, Kind, Source, Statement
from gcnasm.frontend.macros.line_heads import CONDITION_OPENERS, CONDITIONALS, LOOPS, split_line
from gcnasm.frontend.operands import arguments
from gcnasm.frontend.source import Body, Reader, indentation
from gcnasm.frontend.statements import Unclosed
from gcnasm.isa import Flow, Isa, split_suffix, syntax

Place = tuple[str, int]  # a source's name, and a line's number

# A line that opens a block must still do so. Any other faulty directive is left out.
_OPENERS = {**dict.fromkeys(CONDITION_OPENERS, ".if 1"), ".elseif": ".elseif 0", **dict.fromkeys(LOOPS, ".rept 0")}
_OPENERS[".macro"] = ".macro .unnamed{line}"
# An instruction that gives a register of each file a value which no rule can know.
_DEFINITIONS = {"v": "v_mov_b32 v{}, exec_lo", "s": "s_mov_b32 s{}, exec_lo", "a": "v_accvgpr_write_b32 a{}, 0"}
_INNER_DIRECTIVES = {*CONDITIONALS, *LOOPS, ".endr"}  # which people write at any indentation


class EditorReader(Reader):
    """Reads the open files from the editor, and mends the lines that it has been told of.

    `findings` has the errors that the mending has kept the expander from seeing.
    """

    def __init__(self, open_texts: Mapping[str, str]) -> None:
        """The texts are by real path."""
        self.findings: list[Diagnostic] = []
        self.unchecked_bodies: set[Place] = set()  # lines that may be a macro's, and are read as if they were not
        self._open_texts = open_texts
        self._replaced: dict[Place, str] = {}
        self._closers: dict[Place, list[str]] = defaultdict(list)  # by the line of the block's opener

    def exists(self, path: str) -> bool:
        return os.path.realpath(path) in self._open_texts or super().exists(path)

    def read(self, path: str) -> Source:
        text = self._open_texts.get(os.path.realpath(path))
        return super().read(path) if text is None else source_of(text, path)

    def lines_of(self, source: Source, preprocessed: Body | None = None) -> Body:
        body = self._with_comments_closed(source, preprocessed)
        if not (self._replaced or self._closers):
            return body
        body = [(self._replaced.get((line.source.name, line.number), text), line) for text, line in body]
        for index in reversed(range(len(body))):
            _, line = body[index]
            for closer in self._closers.get((line.source.name, line.number), ()):
                end = self._guess_end(body, index, closer)
                body.insert(end, (" " * indentation(line.text) + closer, body[end - 1][1]))
        return body

    def _with_comments_closed(self, source: Source, preprocessed: Body | None) -> Body:
        """The first comment that never ends is reported. It and any later one end with their lines."""
        try:
            return super().lines_of(source, preprocessed)
        except AssemblyError as error:
            (finding,) = error.diagnostics
        assert finding.origin
        if finding not in self.findings:
            self.findings.append(finding)
        rows = source.rows.copy()
        first = finding.origin.line - 1
        rows[first] = rows[first][: finding.origin.column - 1]
        rows[first + 1 :] = [row.replace("/*", "//") for row in rows[first + 1 :]]
        lines = super().lines_of(replace(source, text="\n".join(rows)))
        return [(text, line._replace(source=source)) for text, line in lines]

    def close(self, unclosed: Unclosed) -> None:
        """Gives a block an end."""
        self.findings.append(unclosed.finding)
        origin = unclosed.finding.origin
        opener = (unclosed.opener.source.name, unclosed.opener.number)
        if origin and (origin.file, origin.line) != opener:
            self._replaced[origin.file, origin.line] = unclosed.closer
        else:
            self._closers[opener].append(unclosed.closer)

    def leave_out(self, errors: Iterable[Diagnostic]) -> None:
        """The lines at which the expander has found errors. For one in a macro, that is the outermost call."""
        for error in errors:
            if origin := error.origin:
                calls = [call for call in origin.calls if call.message.startswith("in macro")]
                if calls and calls[-1].file and calls[-1].line:
                    self._replaced[calls[-1].file, calls[-1].line] = ""
                else:
                    stand_in = _OPENERS.get(split_line(origin.text).directive, "")
                    self._replaced[origin.file, origin.line] = stand_in.format(line=origin.line)

    def _guess_end(self, body: Body, opener: int, closer: str) -> int:
        """The index of the first line after a block, going by indentation.

        A macro that nothing calls is being typed, perhaps in the middle of code. Its body ends with its last line that has
        a parameter, so that what follows is still checked.
        """
        opening = split_line(body[opener][0])
        end = opener + 1
        while end < len(body) and _may_be_inside(body[end][0], body[opener][0], closer):
            end += 1
        if opening.directive != ".macro":
            return end
        name = re.split(r"[\s,]", opening.rest)[0]
        calls = (index for index in range(opener + 1, len(body)) if split_line(body[index][0]).name == name)
        if (first_call := next(calls, None)) is not None:
            return min(end, first_call)
        last = max((index for index in range(opener, end) if "\\" in body[index][0]), default=opener)
        while last + 1 < end and split_line(body[last + 1][0]).directive in (".endif", ".endr"):
            last += 1
        self.unchecked_bodies.update((line.source.name, line.number) for _, line in body[last + 1 : end])
        return last + 1


def _may_be_inside(text: str, opener: str, closer: str) -> bool:
    head = split_line(text)
    if closer.startswith(".end_"):  # a block of metadata or settings, whose own lines begin with no directive
        return not head.directive or head.sign == ":" or head.directive == "..."
    if indentation(text) > indentation(opener):
        return head.directive not in (".macro", ".kernel", ".end_kernel")
    if closer == ".endif":
        return head.directive in (".else", ".elseif") and indentation(text) == indentation(opener)
    return closer == ".endm" and (head.directive in _INNER_DIRECTIVES or "\\" in text)


def source_of(text: str, path: str) -> Source:
    """That of an editor's text. Raises UsageError."""
    return Source.decode(path, text.encode(errors="replace"), path)


def with_stand_ins(program: FlatProgram, faulty: set[Place]) -> FlatProgram:
    """A program in which what stands on some lines does no harm."""
    statements: list[Statement] = []
    wave_sizes = []
    changes = {change.position: change for change in program.wave_sizes}
    for position, statement in enumerate(program.statements):
        if position in changes:
            wave_sizes.append(changes[position]._replace(position=len(statements)))
        if (statement.line.source.name, statement.line.number) not in faulty:
            statements.append(statement)
        elif statement.kind is Kind.INSTRUCTION:
            texts = _stand_ins(statement, program.isa_at(position))
            statements += [statement._replace(text=text, values=None) for text in texts]
    return replace(program, statements=statements, wave_sizes=wave_sizes, findings=[])


def _stand_ins(statement: Statement, isa: Isa) -> Iterator[str]:
    """They do what the instruction probably will, as far as its lack would be blamed on other lines.

    A wait's count depends on the loads before it, so a load or a wait that is half typed becomes a wait for everything.
    """
    mnemonic, _ = split_suffix(statement.head)
    names = (
        [mnemonic] if isa.table.forms(mnemonic) else [name for name in isa.table.mnemonics if name.startswith(mnemonic)]
    )
    operations = [form.operation for name in names for form in isa.table.forms(name)]
    if operations and all(operation.event or isa.is_wait(operation) for operation in operations):
        yield from isa.write_wait(dict.fromkeys(isa.counters, 0))
    yield "s_endpgm" if operations and all(operation.flow is Flow.END for operation in operations) else "s_nop 0"
    for result in arguments(statement)[:1]:
        registers = range(result.first, result.first + result.dwords)
        if result.is_numbered_register and registers.stop <= syntax.register_count(result.kind, isa.target):
            yield from map(_DEFINITIONS[result.kind].format, registers)
            yield "s_nop 7"  # so that later lines are not blamed for a hazard with these
