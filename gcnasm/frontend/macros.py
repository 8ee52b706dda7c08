r"""Macros: their parameters, the arguments of a call, and putting the one in place of the other.

Under .altmacro, clang 22 also replaces a parameter's bare name, and clang 14 does not. Sources were written for
each, so a macro that writes any parameter with a backslash is read as clang 14 reads it, and any other as clang 22.
"""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import mul
from typing import NamedTuple

from gcnasm import limits
from gcnasm.diagnostics import did_you_mean, plural
from gcnasm.frontend.expressions import NAME, TOKEN, expression_end
from gcnasm.frontend.source import Line

Body = list[tuple[str, Line]]

# An operator joins the words on either side of it into one argument.
_OPERATORS = frozenset("+ - ~ / * . == | || ^ & && ! != < <= << <> > >= >>".split())
_PARAMETER = re.compile(rf"\s*({NAME})\s*(?::\s*(\w*))?\s*(=)?\s*", re.A)
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)\s*", re.A)
_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*,?\s*")
_ANGLED = re.compile(r"<((?:[^>!]|!.)*)>")
_PLAIN = (string.ascii_letters + string.digits + "_.$[]:+-*/%|&^").encode()  # none of these ends an argument
_PARTING_SPACE = re.compile(r" (?<=[\w)\]] )(?=[\w(])", re.A)  # one with no operator beside it
_FEW_USES = 16  # of parameters; so few cannot fill the memory before the expander counts what they made
_ANGLED = re.compile(r"<((?:[^>!]|!.)*)>")
_PLACEHOLDER = re.compile(r"\\(?:(@|\+|\(\))|([\w.$]*)(&?))|([\w.$]+)(&?)|([{}])", re.A)


class MacroError(Exception):
    """A fault in a definition or a call. Its arguments are the message and, maybe, the help and the text at fault."""


class Parameter(NamedTuple):
    name: str
    default: str = ""
    required: bool = False
    vararg: bool = False


class TooLong(Exception):
    """The arguments of one call would alone take the source past the limit on expanded text."""


class _Template(NamedTuple):
    """A macro's body, ready for `str.format`."""

    lines: list[tuple[str, bool, Line]]  # each with whether anything is put into it
    varies: bool
    uses: list[int]  # how often each parameter is used
    total_uses: int


@dataclass(eq=False)
class Macro:
    """A macro, or the body of a loop. `calls` is the value of `\\+`."""

    name: str
    parameters: list[Parameter]
    body: Body
    calls: int = 0
    _templates: dict[bool, _Template] = field(default_factory=dict)

    def expand(self, values: Sequence[str], alternate: bool, serial: int | None) -> Iterator[tuple[str, Line]]:
        r"""The body with these arguments. `serial` is the value of `\@`, which a .rept leaves alone."""
        if alternate not in self._templates:
            self._templates[alternate] = _compile(tuple(self.parameters), tuple(self.body), alternate)
        lines, varies, uses, total_uses = self._templates[alternate]
        self.calls += 1
        if not varies:
            return iter(self.body)
        if total_uses > _FEW_USES and sum(map(mul, uses, map(len, values))) > limits.EXPANDED_BYTES:
            raise TooLong(f"the source expands past the limit of {limits.EXPANDED_BYTES >> 20} MB")
        fill = (*values, "\\@" if serial is None else serial, self.calls - 1)
        return ((text.format(*fill) if has_slots else text, line) for text, has_slots, line in lines)

    def bare_names(self) -> Iterator[tuple[str, str, Line]]:
        """The parameters that .altmacro leaves alone here and clang 22 would replace, each with its line."""
        names = {parameter.name for parameter in self.parameters}
        for text, line in self.body if _uses_backslashes(self.parameters, self.body) else ():
            for match in _PLACEHOLDER.finditer(re.sub(r'"[^"]*"', '""', text)):
                if match[4] in names:
                    yield match[4], text, line


def _uses_backslashes(parameters: Sequence[Parameter], body: Sequence[tuple[str, Line]]) -> bool:
    names = {parameter.name for parameter in parameters}
    return any(match[2] in names for text, _ in body for match in _PLACEHOLDER.finditer(text))


@lru_cache(64)
def _compile(parameters: tuple[Parameter, ...], body: tuple[tuple[str, Line], ...], alternate: bool) -> _Template:
    """It is cached for a loop within a loop, which is defined anew in each of the outer one's rounds."""
    indices = {parameter.name: index for index, parameter in enumerate(parameters)}
    specials = {"@": f"{{{len(indices)}}}", "+": f"{{{len(indices) + 1}}}", "()": ""}
    bare = indices if alternate and not _uses_backslashes(parameters, body) else {}
    uses = [0] * len(indices)

    def slot(name: str) -> str:
        uses[indices[name]] += 1
        return f"{{{indices[name]}}}"

    def template(match: re.Match[str]) -> str:
        special, escaped, joiner, word, _, brace = match.groups()
        if special:
            return specials[special]
        if escaped in indices:
            return slot(escaped) + ("" if alternate else joiner)
        if word in bare:
            return slot(word)
        return brace * 2 if brace else match[0]

    lines = []
    for text, line in body:
        made = _PLACEHOLDER.sub(template, text) if bare or "\\" in text else text
        lines.append((made, made != text, line))
    return _Template(lines, any(has_slots for _, has_slots, _ in lines), uses, sum(uses))


def parse_parameters(text: str) -> list[Parameter]:
    parameters: list[Parameter] = []
    at = 0
    while at < len(text):
        match = _PARAMETER.match(text, at)
        if not match:
            raise MacroError(f"expected the name of a parameter, not {text[at:]!r}")
        name, qualifier, has_default = match.groups()
        if qualifier not in (None, "req", "vararg"):
            raise MacroError(f"{qualifier!r} is not a qualifier of a parameter", "write :req or :vararg")
        if any(name == earlier.name for earlier in parameters):
            raise MacroError(f"the parameter {name} is declared twice")
        if parameters and parameters[-1].vararg:
            raise MacroError(f"the vararg parameter {parameters[-1].name} must be the last")
        default, at = _argument(text, match.end()) if has_default else ("", match.end())
        parameters.append(Parameter(name, default, qualifier == "req", qualifier == "vararg"))
        at = _skip(_SEPARATOR, text, at)
    return parameters


def parse_list(text: str, evaluate: Callable[[str], int] | None) -> list[str]:
    """The values of an .irp. `evaluate` is given under .altmacro, for `%expression`."""
    plain = _plain_arguments(text)
    if plain and all(plain) and "%" not in text:
        return plain
    values, at = [], 0
    while True:
        value, at = _value(text, at, evaluate)
        values.append(value)
        if _skip(_SPACE, text, at) == len(text):
            break
        at = _skip(_SEPARATOR, text, at)
    while values and not values[-1]:
        values.pop()
    return values


def bind_arguments(macro: Macro, text: str, evaluate: Callable[[str], int] | None) -> list[str]:
    """The value of each parameter in a call."""
    parameters = macro.parameters
    if not parameters and not text:
        return []
    plain = _plain_arguments(text)
    if plain is None or len(plain) > len(parameters) or parameters[-1].vararg:
        values = _bind_slowly(macro, text, evaluate) if evaluate else list(_bind_text(macro, text))
    else:
        values = plain
        if evaluate and "%" in text:
            for index, value in enumerate(values):
                if value[:1] == "%":
                    values[index] = str(evaluate(value[1:]))
    if len(values) == len(parameters) and all(values):
        return values
    values += [""] * (len(parameters) - len(values))
    for index, parameter in enumerate(parameters):
        if not values[index]:
            if parameter.required:
                raise MacroError(f"macro {macro.name} needs a value for its parameter {parameter.name}")
            values[index] = parameter.default
    return values


def _plain_arguments(text: str) -> list[str] | None:
    """The arguments of a call that can be split without a look at each token. It is None for any other call."""
    text = text.replace(", ", ",")
    if " " in text:
        text = _PARTING_SPACE.sub(",", text)
    is_plain = text.isascii() and _only_commas_part(text.encode().translate(None, _PLAIN))
    return text.split(",") if is_plain else None


@lru_cache(1 << 12)
def _only_commas_part(punctuation: bytes) -> bool:
    """Whether there are only matching parentheses, with spaces inside them and commas outside."""
    depth = 0
    for character in punctuation.decode():
        if character == "(":
            depth += 1
        elif character == ")" and depth > 0:
            depth -= 1
        elif character != (" " if depth else ","):
            return False
    return depth == 0


@lru_cache(1 << 8)
def _bind_text(macro: Macro, text: str) -> tuple[str, ...]:
    """Without .altmacro, the arguments depend on the text alone."""
    return tuple(_bind_slowly(macro, text, None))


def _bind_slowly(macro: Macro, text: str, evaluate: Callable[[str], int] | None) -> list[str]:
    names = [parameter.name for parameter in macro.parameters]
    values = [""] * len(names)
    at, position, by_name = 0, 0, False
    while at < len(text):
        index = position
        if keyword := _KEYWORD.match(text, at):
            if keyword[1] not in names:
                raise MacroError(f"macro {macro.name} has no parameter {keyword[1]}", did_you_mean(keyword[1], names))
            index, at, by_name = names.index(keyword[1]), keyword.end(), True
        elif by_name:
            raise MacroError("an argument without a name cannot follow one with a name")
        if position >= len(names):
            hint = "spaces part arguments as commas do, so put an argument that has them in parentheses or quotes"
            raise MacroError(f"macro {macro.name} takes {plural(len(names), 'argument')}, and this call has more", hint)
        if macro.parameters[position].vararg and not (evaluate and text[at:].startswith(("%", "<"))):
            values[index], at = text[at:], len(text)
        else:
            values[index], at = _value(text, at, evaluate)
        at = _skip(_SEPARATOR, text, at)
        position += 1
    return values


def _value(text: str, at: int, evaluate: Callable[[str], int] | None) -> tuple[str, int]:
    if evaluate and text.startswith("%", at):
        end = expression_end(text, at + 1)
        return str(evaluate(text[at + 1 : end])), end
    if evaluate and (angled := _ANGLED.match(text, at)):
        return re.sub("!(.)", r"\1", angled[1]), angled.end()
    return _argument(text, at)


@lru_cache(1 << 12)
def _argument(text: str, at: int) -> tuple[str, int]:
    """Reads up to a comma, or to a space that has no operator beside it. Quotes are dropped."""
    parts: list[str] = []
    depth, spaced, joined = 0, False, False
    for match in TOKEN.finditer(text, at):
        token = match[0]
        if token == "=":
            raise MacroError("= cannot stand in a macro argument", "to compare, write ==")
        if depth == 0:
            if token.isspace():
                spaced = not joined
                continue
            joined = token in _OPERATORS
            if token == "," or (spaced and not joined):
                return "".join(parts), match.start()
            spaced = False
        depth += (token == "(") - (token == ")" and depth > 0)
        parts.append(token[1:-1] if token[0] == '"' and len(token) > 1 else token)
    if depth:
        raise MacroError("a parenthesis in this macro argument is never closed")
    return "".join(parts), len(text)


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
