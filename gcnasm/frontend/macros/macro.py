r"""A macro's definition, and putting arguments in place of its parameters.

Under .altmacro, clang 22 also replaces a parameter's bare name, and clang 14 does not. Sources were written for
each, so a macro that writes any parameter with a backslash is read as clang 14 reads it, and any other as clang 22.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import mul
from typing import NamedTuple

from gcnasm import limits
from gcnasm.frontend.source import Body, Line, TextLine

_FEW_USES = 16  # of parameters; so few cannot fill the memory before the expander counts what they made
_PLACEHOLDER = re.compile(
    r"""
    \\(?P<special>@|\+|\(\))                # a counter, or \(), which only ends a name
    | \\(?P<escaped>[\w.$]*)(?P<joiner>&?)  # a name after a backslash
    | (?P<bare>[\w.$]+)&?                   # any other word
    | (?P<brace>[{}])                       # which str.format would take for its own
    """,
    re.A | re.X,
)


class Parameter(NamedTuple):
    """One parameter of a macro, or the variable of an .irp."""

    name: str
    default: str = ""
    required: bool = False
    vararg: bool = False  # it takes the rest of the call's text


class BareName(NamedTuple):
    """A parameter's name that stands in a line of the body with no backslash."""

    name: str
    text: str
    line: Line


class TooLong(Exception):
    """The arguments of one call would alone take the source past the limit on expanded text."""


class _TemplateLine(NamedTuple):
    """A line of a macro's body, ready to have its arguments put in."""

    text: str
    needs_format: bool
    line: Line


class _Template(NamedTuple):
    r"""A macro's body, ready for `str.format`. Its fields are numbered: the parameters, then `\@`, then `\+`."""

    lines: list[_TemplateLine]
    needs_format: bool  # some line does
    uses: list[int]  # how often each parameter is used
    total_uses: int


@dataclass(eq=False)
class Macro:
    """A macro, or the body of a loop."""

    name: str
    parameters: list[Parameter]
    body: Body
    calls: int = 0  # so far, which is the value of \+
    _templates: dict[bool, _Template] = field(default_factory=dict)  # with .altmacro, and without

    def expand(self, values: Sequence[str], altmacro: bool, serial: int | None) -> Iterator[TextLine]:
        r"""The body with these arguments. `serial` is the value of `\@`, or None in a .rept, which leaves it alone."""
        if altmacro not in self._templates:
            self._templates[altmacro] = _compile(tuple(self.parameters), tuple(self.body), altmacro)
        lines, needs_format, uses, total_uses = self._templates[altmacro]
        earlier_calls = self.calls
        self.calls = earlier_calls + 1
        if not needs_format:
            return iter(self.body)
        if total_uses > _FEW_USES:
            argument_bytes = sum(map(mul, uses, map(len, values)))
            if argument_bytes > limits.EXPANDED_BYTES:
                raise TooLong(f"the source expands past the limit of {limits.EXPANDED_BYTES >> 20} MB")
        fields = (*values, "\\@" if serial is None else serial, earlier_calls)
        return ((text.format(*fields) if has_fields else text, line) for text, has_fields, line in lines)

    def bare_names(self) -> Iterator[BareName]:
        """The parameters that .altmacro leaves alone here, and that clang 22 would replace."""
        if not _uses_backslashes(self.parameters, self.body):
            return
        names = {parameter.name for parameter in self.parameters}
        for text, line in self.body:
            without_strings = re.sub(r'"[^"]*"', '""', text)
            for match in _PLACEHOLDER.finditer(without_strings):
                if match["bare"] in names:
                    yield BareName(match["bare"], text, line)


def _uses_backslashes(parameters: Sequence[Parameter], body: Sequence[TextLine]) -> bool:
    """Whether a body writes any of its parameters with a backslash."""
    names = {parameter.name for parameter in parameters}
    return any(match["escaped"] in names for text, _ in body for match in _PLACEHOLDER.finditer(text))


@lru_cache(64)
def _compile(parameters: tuple[Parameter, ...], body: tuple[TextLine, ...], altmacro: bool) -> _Template:
    """Makes a template of a body. The cache serves an inner loop, which is defined anew in each outer round."""
    positions = {parameter.name: position for position, parameter in enumerate(parameters)}
    specials = {"@": _format_field(len(positions)), "+": _format_field(len(positions) + 1), "()": ""}
    replaces_bare_names = bool(parameters) and altmacro and not _uses_backslashes(parameters, body)
    uses = [0] * len(positions)

    def use(name: str) -> str:
        uses[positions[name]] += 1
        return _format_field(positions[name])

    def replacement(match: re.Match[str]) -> str:
        if match["special"]:
            return specials[match["special"]]
        if match["escaped"] in positions:
            kept_joiner = "" if altmacro else match["joiner"]
            return use(match["escaped"]) + kept_joiner
        if replaces_bare_names and match["bare"] in positions:
            return use(match["bare"])
        if match["brace"]:
            return match["brace"] * 2
        return match[0]

    lines = []
    for text, line in body:
        template = _PLACEHOLDER.sub(replacement, text) if replaces_bare_names or "\\" in text else text
        lines.append(_TemplateLine(template, template != text, line))
    return _Template(lines, any(line.needs_format for line in lines), uses, sum(uses))


def _format_field(number: int) -> str:
    return "{" + str(number) + "}"
