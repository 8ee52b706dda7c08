"""A lower bound on what a macro call or a loop expands to, read from its body without running it.

It lets the expander refuse a runaway at once, and it is a proof, so it never refuses a source that fits the limits.
Only lines that are sure to be read are counted: those outside conditions, and before any .exitm. A loop counts only if
its number of rounds depends on no symbol that a line within reach sets. There is no bound at all if such a line could
end the source, change what a macro's name means, or turn into a line that does when arguments are put in.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from gcnasm import limits
from gcnasm.frontend.expressions import NAMES, try_evaluate
from gcnasm.frontend.macros.line_heads import (
    ASSIGNMENTS,
    CONDITION_OPENERS,
    CONDITIONALS,
    COUNTED_LOOPS,
    LOOPS,
    Head,
    split_line,
)
from gcnasm.frontend.macros.macro import Macro

# The expander carries these out, and they make no statement and change nothing that is counted here.
_HARMLESS = (".error", ".err", ".warning", ".print", ".altmacro", ".noaltmacro")
_COUNTER = re.compile(r"\\[@+]")
_LIST_OF_WORDS = re.compile(r"\s*\w+(\s*,\s*\w+)*", re.A)
_MAY_BECOME_SIGN = re.compile(r"\\[\\\w.$@+()& \t]*(:|=(?!=))")  # `name \a: ...` is a label if a is empty
_DEEPEST = 200  # calls and loops that are followed, which Python's own stack must hold


class Size(NamedTuple):
    """An amount of expansion, in the three measures that have limits."""

    lines: int = 0
    statements: int = 0
    bytes: int = 0

    def plus(self, other: "Size", times: int = 1) -> "Size":
        return Size(
            self.lines + other.lines * times,
            self.statements + other.statements * times,
            self.bytes + other.bytes * times,
        )

    def share_of_limits(self) -> float:
        """How much of the nearest limit it takes, where 1 is all."""
        return max(
            self.lines / limits.EXPANDED_LINES, self.statements / limits.STATEMENTS, self.bytes / limits.EXPANDED_BYTES
        )

    def limit_passed(self) -> str | None:
        """A limit that it is past, in the words of a message."""
        if self.lines > limits.EXPANDED_LINES:
            return f"{limits.EXPANDED_LINES:,} lines"
        if self.statements > limits.STATEMENTS:
            return f"{limits.STATEMENTS:,} statements"
        if self.bytes > limits.EXPANDED_BYTES:
            return f"{limits.EXPANDED_BYTES >> 20} MB"
        return None


class _Round(NamedTuple):
    """One pass through a body."""

    size: Size  # which leaves out the body's own lines
    lines: int  # the body's own
    may_exit: bool  # the body has an .exitm

    def repeated(self, rounds: int) -> Size:
        """The size of a frame that makes so many passes. With an .exitm, only the first is sure to be made."""
        sure_rounds = min(rounds, 1) if self.may_exit else rounds
        each_round = self.size.plus(Size(lines=self.lines))
        frame_itself = Size(lines=1)
        return frame_itself.plus(each_round, sure_rounds)


class _Unknown(Exception):
    """What this line does cannot be told without running it."""


class Running(NamedTuple):
    """A macro call or a loop that is under way."""

    macro: Macro
    arguments: str
    rounds: int


def least_size(
    running: Sequence[Running], macros: Mapping[str, Macro], symbols: Mapping[str, int], handled: Collection[str]
) -> Size:
    """The bound for the outermost of these that has one. They are nested, and given from the innermost out.

    `handled` holds the directives that the expander carries out itself. A first pass finds which symbols are set
    within reach, and a second counts the rounds of loops with all the others as constants.
    """
    first_pass = _Walker(macros, handled, constants={})
    size = first_pass.bound(running)
    if size.limit_passed() or first_pass.may_set_any_symbol:
        return size
    constants = {name: value for name, value in symbols.items() if name not in first_pass.symbols_set}
    return _Walker(macros, handled, constants).bound(running)


class _Walker:
    """One pass through the bodies within reach. It notes which symbols they set."""

    def __init__(self, macros: Mapping[str, Macro], handled: Collection[str], constants: Mapping[str, int]) -> None:
        self.symbols_set: set[str] = set()
        self.may_set_any_symbol = False
        self._macros = macros
        self._handled = handled
        self._constants = constants
        self._rounds: dict[int, _Round] = {}  # by the macro's id
        self._depth = 0

    def bound(self, running: Sequence[Running]) -> Size:
        """The size of the outermost that can be walked, or of an inner one that is past a limit already."""
        size = Size()
        with suppress(_Unknown):
            for frame in running:
                size = self._call(frame.macro, frame.arguments).repeated(frame.rounds)
                if size.limit_passed():
                    break
        return size

    def _call(self, macro: Macro, arguments: str) -> _Round:
        """One pass through a macro. Its body is walked once, however often it is called."""
        _check_arguments(arguments)
        if id(macro) not in self._rounds:
            for parameter in macro.parameters:
                _check_arguments(parameter.default)
            self._rounds[id(macro)] = _Round(Size(), lines=0, may_exit=False)  # for a call of itself
            names = frozenset(parameter.name for parameter in macro.parameters)
            self._rounds[id(macro)] = self._walk((text for text, _ in macro.body), names, is_nested=False)
        return self._rounds[id(macro)]

    def _walk(self, texts: Iterator[str], parameters: frozenset[str], *, is_nested: bool) -> _Round:
        """Goes through a body. That of a loop that is nested in another body ends at its .endr."""
        self._depth += 1
        if self._depth > _DEEPEST:
            raise _Unknown
        size = Size()
        lines = 0
        conditions = 0
        may_exit = False
        awaits_endr = is_nested
        for written in texts:
            text = _with_backslashes(written, parameters)
            head = self._head(text)
            is_directive = not head.sign and head.name not in self._macros
            directive = head.directive if is_directive else ""
            if directive == ".endr" and awaits_endr:
                awaits_endr = False
                break
            lines += 1
            is_sure = not conditions and not may_exit
            made = Size()
            if directive in CONDITIONALS:
                conditions = _conditions_after(directive, conditions)
            elif directive == ".exitm":
                may_exit = True
            elif directive in LOOPS:
                inner = self._walk(texts, parameters | _loop_parameter(head), is_nested=True)
                lines += inner.lines + 1  # with its .endr
                made = inner.repeated(_constant_rounds(head, self._constants))
            else:
                made = self._simple_line(head, directive)
                self._note_assignment(head, directive, text)
            if is_sure:
                least_bytes = 0 if "\\" in text else len(text) + 1  # an argument may be empty
                size = size.plus(made).plus(Size(bytes=least_bytes))
        if conditions or awaits_endr:
            raise _Unknown
        self._depth -= 1
        return _Round(size, lines, may_exit)

    def _head(self, text: str) -> Head:
        """How a line begins after its labels, if no argument can change that."""
        head = split_line(text)
        numbered = split_line(_COUNTER.sub("0", text))
        if numbered.sign:  # a counter may be a part of a label, or of a symbol that is assigned
            head = numbered
        if head.sign and (not head.name or head.directive in self._handled):
            raise _Unknown
        if head.sign == ":" and head.rest:
            head = split_line(head.rest)
            if head.sign == ":" or head.directive in self._handled:
                raise _Unknown
        is_name_made_of_argument = head.whole.startswith(f"{head.name}\\")
        if is_name_made_of_argument or _MAY_BECOME_SIGN.match(head.rest):
            raise _Unknown
        if head.directive in self._handled and head.name in self._macros:
            raise _Unknown
        return head

    def _simple_line(self, head: Head, directive: str) -> Size:
        """What comes of a line that neither opens nor closes anything."""
        if not head.sign and head.name in self._macros:
            return self._call(self._macros[head.name], head.rest).repeated(1)
        if directive in _HARMLESS:
            return Size()
        if directive in self._handled and directive not in ASSIGNMENTS:
            raise _Unknown
        return Size(statements=1 if head.name else 0)

    def _note_assignment(self, head: Head, directive: str, text: str) -> None:
        """Notes the symbol that a line sets, if it sets one."""
        if head.sign == "=":
            written = text.partition("=")[0]
            name = head.name
        elif directive in ASSIGNMENTS:
            written = text.partition(",")[0]
            name = head.rest.partition(",")[0].strip()
        else:
            return
        self.symbols_set.add(name)
        if "\\" in written or '"' in written:
            self.may_set_any_symbol = True


def _check_arguments(text: str) -> None:
    """Gives up on an argument that could make a label or an assignment of the word before it."""
    if ":" in text or "=" in text:
        raise _Unknown


def _with_backslashes(text: str, parameters: frozenset[str]) -> str:
    """A line with a backslash before each bare name of a parameter, since .altmacro replaces those too."""

    def marked(name: re.Match[str]) -> str:
        return f"\\{name[0]}" if name[0] in parameters else name[0]

    return NAMES.sub(marked, text) if parameters else text


def _conditions_after(directive: str, conditions: int) -> int:
    """How many conditions are open after a directive of the .if family."""
    if directive in CONDITION_OPENERS:
        return conditions + 1
    if not conditions:  # it belongs to a condition that was opened outside this body
        raise _Unknown
    return conditions - 1 if directive == ".endif" else conditions


def _loop_parameter(head: Head) -> set[str]:
    """The name of a loop's variable, if it has one."""
    if head.directive in COUNTED_LOOPS:
        return set()
    name, _, values = head.rest.partition(",")
    _check_arguments(values)
    if not NAMES.fullmatch(name.strip()):
        raise _Unknown
    return {name.strip()}


def _constant_rounds(head: Head, constants: Mapping[str, int]) -> int:
    """How many rounds a loop has at the least."""
    if head.directive in COUNTED_LOOPS:
        return max(try_evaluate(head.rest, constants) or 0, 0)
    values = head.rest.partition(",")[2]
    if not _LIST_OF_WORDS.fullmatch(values):
        return 0
    words = re.findall(r"\w+", values)
    return sum(map(len, words)) if head.directive == ".irpc" else len(words)
