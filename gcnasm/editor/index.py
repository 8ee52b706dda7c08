"""The names that one file defines, and the kernels and macros in which they lie."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache

from gcnasm import limits
from gcnasm.editor.positions import Span
from gcnasm.editor.tokens import Role, Token, tokens_of
from gcnasm.frontend.macros.calls import MACRO_CLOSERS
from gcnasm.frontend.macros.line_heads import ASSIGNMENTS, LOOPS
from gcnasm.frontend.signatures.parsing import ITEM
from gcnasm.frontend.source import LINE_END


class Meaning(Enum):
    KERNEL = auto()
    MACRO = auto()
    LABEL = auto()
    SYMBOL = auto()
    DECLARED = auto()  # by a signature
    PARAMETER = auto()  # of a macro or a loop. Its name has the backslash


@dataclass(eq=False)
class Definition:
    name: str
    meaning: Meaning
    span: Span  # of the name as it is written
    parent: "Definition | None"  # the kernel, macro or loop that it lies in
    last_line: int  # of a kernel, a macro, or the scope of a parameter

    def holds(self, line: int) -> bool:
        return self.span.line <= line <= self.last_line


# The prefix of the symbols that each declaration sets.
_PREFIXES = {".args": "arg_", ".lds": "lds_", ".sgprs": "s_", ".vgprs": "v_", ".agprs": "a_"}
_REGISTER_NAME = re.compile(r"\s*(\w+)")
_VARIABLE_NAME = re.compile(r".*?[\s*](\w+)\s*(?:\[.*)?$")
_PARAMETER_NAME = re.compile(r"(?:^|[\s,])([A-Za-z_.$][\w.$]*)(?::\w+)?(?:\s*=\s*(?:\"[^\"]*\"|[^\s,]*))?")
_NAMING_DIRECTIVES = (*ASSIGNMENTS, "#define")


class FileIndex:
    """`index_of` makes one."""

    def __init__(self, text: str, is_preprocessed: bool) -> None:
        self.rows = LINE_END.split(text)
        is_too_large = len(text) > limits.EDITOR_INDEXED_BYTES
        self.tokens = [] if is_too_large else tokens_of(self.rows, is_preprocessed=is_preprocessed)  # by line
        self.definitions: list[Definition] = []
        self._open: list[Definition] = []  # kernels and macros, innermost last
        self._loops: list[Definition | None] = []  # the variable of each that is open
        for tokens in self.tokens:
            self._read_line([token for token in tokens if token.role is not Role.COMMENT])
        self._mark_plain_kernels()

    @cached_property
    def by_name(self) -> dict[str, list[Definition]]:
        found = defaultdict(list)
        for definition in self.definitions:
            found[definition.name].append(definition)
        return dict(found)

    @cached_property
    def by_span(self) -> dict[Span, Definition]:
        return {definition.span: definition for definition in self.definitions}

    def tokens_on(self, line: int) -> list[Token]:
        return self.tokens[line] if line < len(self.tokens) else []

    def token_at(self, line: int, column: int) -> Token | None:
        """The one under the cursor, or else the one that ends there."""
        touching = [token for token in self.tokens_on(line) if token.span.start <= column <= token.span.end]
        return touching[-1] if touching else None

    def name_of(self, token: Token) -> str:
        """Where a signature or a macro declares a name, that is not written in full."""
        definition = self.by_span.get(token.span)
        return definition.name if definition else token.text

    def kernel_at(self, line: int) -> Definition | None:
        return next((kernel for kernel in self._kernels if kernel.holds(line)), None)

    @cached_property
    def _kernels(self) -> list[Definition]:
        return [definition for definition in self.definitions if definition.meaning is Meaning.KERNEL]

    def code_of(self, line: int) -> str:
        """A line up to its last comment."""
        tokens = self.tokens_on(line)
        has_comment = tokens and tokens[-1].role is Role.COMMENT
        return self.rows[line][: tokens[-1].span.start if has_comment else None].rstrip()

    def remark_on(self, definition: Definition) -> str:
        """The comment on its line, or else those that stand alone just above it."""
        line = definition.span.line
        comments = [token.text for token in self.tokens[line] if token.role is Role.COMMENT]
        if not comments and definition.meaning is not Meaning.PARAMETER:
            while line and [token.role for token in self.tokens[line - 1]] == [Role.COMMENT]:
                line -= 1
                comments.insert(0, self.tokens[line][0].text)
        return "\n".join(comment.strip("/*;# \t") for comment in comments)

    def _read_line(self, tokens: list[Token]) -> None:
        for token, following in zip(tokens, [*tokens[1:], None], strict=False):
            if token.role is Role.LABEL:
                self._define(token.text, Meaning.LABEL, token.span)
            elif token.role is Role.ASSIGNED:
                self._define(token.text, Meaning.SYMBOL, token.span)
            elif token.role is Role.HEAD and token.text[0] in ".#":
                self._read_directive(token, following if following and following.role is Role.WORD else None)
                return

    def _read_directive(self, head: Token, name: Token | None) -> None:
        directive = head.text.lower().replace(" ", "")
        line = head.span.line
        if directive in MACRO_CLOSERS:
            self._close(Meaning.MACRO, line)
        elif directive == ".end_kernel":
            self._close(Meaning.KERNEL, line)
        elif directive in LOOPS:
            has_variable = name and directive.startswith(".irp")
            self._loops.append(
                self._define(f"\\{name.text}", Meaning.PARAMETER, name.span) if name and has_variable else None
            )
        elif directive == ".endr" and self._loops:
            if variable := self._loops.pop():
                variable.last_line = line
        elif directive in _PREFIXES:
            pattern = _VARIABLE_NAME if directive in (".args", ".lds") else _REGISTER_NAME
            for span, declared in self._names_after(head, pattern):
                self._define(_PREFIXES[directive] + declared, Meaning.DECLARED, span)
        elif name and directive in _NAMING_DIRECTIVES:
            self._define(name.text, Meaning.SYMBOL, name.span)
        elif name and directive == ".kernel":
            self._close(Meaning.KERNEL, line - 1)
            self._open.append(self._define(name.text, Meaning.KERNEL, name.span))
        elif name and directive == ".macro":
            self._open.append(self._define(name.text, Meaning.MACRO, name.span))
            for match in _PARAMETER_NAME.finditer(self.code_of(line), name.span.end):
                self._define(f"\\{match[1]}", Meaning.PARAMETER, Span(line, *match.span(1)))

    def _names_after(self, head: Token, name: re.Pattern[str]) -> Iterator[tuple[Span, str]]:
        code = self.code_of(head.span.line)
        for item in ITEM.finditer(code, head.span.end):
            if match := name.match(code, *item.span()):
                yield Span(head.span.line, *match.span(1)), match[1]

    def _define(self, name: str, meaning: Meaning, span: Span) -> Definition:
        """A scope reaches to the end of the file until it is closed."""
        has_scope = meaning in (Meaning.KERNEL, Meaning.MACRO, Meaning.PARAMETER)
        parent = self._open[-1] if self._open else None
        definition = Definition(name, meaning, span, parent, len(self.rows) - 1 if has_scope else span.line)
        self.definitions.append(definition)
        return definition

    def _close(self, meaning: Meaning, line: int) -> None:
        depth = max(
            (depth for depth, scope in enumerate(self._open) if scope.meaning is meaning), default=len(self._open)
        )
        for scope in self._open[depth:]:
            scope.last_line = line
            for definition in reversed(self.definitions):
                if definition is scope:
                    break
                if definition.meaning is Meaning.PARAMETER:
                    definition.last_line = min(definition.last_line, line)
        del self._open[depth:]

    def _mark_plain_kernels(self) -> None:
        """A label for which there is a descriptor is a kernel too."""
        described = {tokens[1].text for tokens in self.tokens if len(tokens) > 1 and tokens[0].text == ".amdhsa_kernel"}
        kernel = None
        for definition in self.definitions:
            if definition.meaning is Meaning.LABEL and definition.name in described:
                definition.meaning = Meaning.KERNEL
                kernel = definition
            elif kernel and definition.meaning is Meaning.LABEL and definition.parent is None:
                definition.parent = kernel
                kernel.last_line = definition.span.line


@lru_cache(32)
def _cached_index(text: str, is_preprocessed: bool) -> FileIndex:
    return FileIndex(text, is_preprocessed)


def index_of(name: str, text: str) -> FileIndex:
    """Includes seldom change, and so are seldom read again."""
    return _cached_index(text, name.endswith((".S", ".h")))
