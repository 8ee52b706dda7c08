"""Reads the parameters of a .macro, the arguments of a call, and the values of an .irp.

Arguments are parted by commas, and by spaces that have no operator beside them. Where a function takes `evaluate`, that
is given only under .altmacro, in which `%expression` stands for its value and `<...>` quotes.
"""

import re
import string
from collections.abc import Callable
from functools import lru_cache

from gcnasm.diagnostics import did_you_mean, plural
from gcnasm.frontend.errors import LineError
from gcnasm.frontend.expressions import NAME, TOKEN, expression_end
from gcnasm.frontend.macros.macro import Macro, Parameter

Evaluate = Callable[[str], int]

# An operator joins the words on either side of it into one argument.
_OPERATORS = frozenset("+ - ~ / * . == | || ^ & && ! != < <= << <> > >= >>".split())
_PARAMETER = re.compile(rf"\s*(?P<name>{NAME})\s*(?::\s*(?P<qualifier>\w*))?\s*(?P<equals>=)?\s*", re.A)
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)\s*", re.A)
_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*,?\s*")
_ANGLE_QUOTED = re.compile(r"<((?:[^>!]|!.)*)>")  # in which ! escapes the next character
_PLAIN_CHARACTERS = (string.ascii_letters + string.digits + "_.$[]:+-*/%|&^").encode()  # none ends an argument
_PARTING_SPACE = re.compile(r" (?<=[\w)\]] )(?=[\w(])", re.A)  # one with no operator beside it


def parse_parameters(text: str) -> list[Parameter]:
    """Reads what follows the name in a .macro."""
    parameters: list[Parameter] = []
    at = 0
    while at < len(text):
        match = _PARAMETER.match(text, at)
        if not match:
            raise LineError(f"expected the name of a parameter, not {text[at:]!r}")
        name, qualifier = match.group("name", "qualifier")
        if qualifier not in (None, "req", "vararg"):
            raise LineError(f"{qualifier!r} is not a qualifier of a parameter", "write :req or :vararg")
        if any(name == earlier.name for earlier in parameters):
            raise LineError(f"the parameter {name} is declared twice")
        if parameters and parameters[-1].vararg:
            raise LineError(f"the vararg parameter {parameters[-1].name} must be the last")
        at = match.end()
        default = ""
        if match["equals"]:
            default, at = _read_argument(text, at)
        parameters.append(Parameter(name, default, required=qualifier == "req", vararg=qualifier == "vararg"))
        at = _skip(_SEPARATOR, text, at)
    return parameters


def parse_list(text: str, evaluate: Evaluate | None) -> list[str]:
    """The values of an .irp."""
    plain = _split_if_plain(text)
    if plain and all(plain) and "%" not in text:
        return plain
    values = []
    at = 0
    while True:
        value, at = _read_value(text, at, evaluate)
        values.append(value)
        if _skip(_SPACE, text, at) == len(text):
            break
        at = _skip(_SEPARATOR, text, at)
    while values and not values[-1]:
        values.pop()
    return values


def bind_arguments(macro: Macro, text: str, evaluate: Evaluate | None) -> list[str]:
    """The value of each parameter in a call."""
    parameters = macro.parameters
    if not parameters and not text:
        return []
    values = _split_if_plain(text)
    if values is None or len(values) > len(parameters) or parameters[-1].vararg:
        values = _bind_by_tokens(macro, text, evaluate) if evaluate else list(_bind_without_altmacro(macro, text))
    elif evaluate and "%" in text:
        for position, value in enumerate(values):
            if value[:1] == "%":
                values[position] = str(evaluate(value[1:]))
    if len(values) == len(parameters) and all(values):
        return values
    return _with_defaults(macro, values)


def _with_defaults(macro: Macro, values: list[str]) -> list[str]:
    """Fills in the arguments that are empty or missing."""
    values += [""] * (len(macro.parameters) - len(values))
    for position, parameter in enumerate(macro.parameters):
        if not values[position]:
            if parameter.required:
                raise LineError(f"macro {macro.name} needs a value for its parameter {parameter.name}")
            values[position] = parameter.default
    return values


def _split_if_plain(text: str) -> list[str] | None:
    """The quick way to the arguments of most calls. It gives None for a call that needs a look at each token."""
    text = text.replace(", ", ",")
    if " " in text:
        text = _PARTING_SPACE.sub(",", text)
    if not text.isascii():
        return None
    punctuation = text.encode().translate(None, _PLAIN_CHARACTERS)
    return text.split(",") if _splits_at_every_comma(punctuation) else None


@lru_cache(1 << 12)
def _splits_at_every_comma(punctuation: bytes) -> bool:
    """Whether there are only matching parentheses, with spaces inside them and commas outside."""
    depth = 0
    for character in punctuation.decode():
        allowed_here = " " if depth else ","
        if character == "(":
            depth += 1
        elif character == ")" and depth > 0:
            depth -= 1
        elif character != allowed_here:
            return False
    return depth == 0


@lru_cache(1 << 8)
def _bind_without_altmacro(macro: Macro, text: str) -> tuple[str, ...]:
    """The arguments then depend on the text alone, and can be cached."""
    return tuple(_bind_by_tokens(macro, text, None))


def _bind_by_tokens(macro: Macro, text: str, evaluate: Evaluate | None) -> list[str]:
    """The value of each parameter in any call, or an empty text for one that is not given."""
    names = [parameter.name for parameter in macro.parameters]
    values = [""] * len(names)
    at = 0
    position = 0  # in the call
    had_keyword = False
    while at < len(text):
        filled = position
        if keyword := _KEYWORD.match(text, at):
            if keyword[1] not in names:
                raise LineError(f"macro {macro.name} has no parameter {keyword[1]}", did_you_mean(keyword[1], names))
            filled = names.index(keyword[1])
            at = keyword.end()
            had_keyword = True
        elif had_keyword:
            raise LineError("an argument without a name cannot follow one with a name")
        if position >= len(names):
            hint = "spaces part arguments as commas do, so put an argument that has them in parentheses or quotes"
            raise LineError(f"macro {macro.name} takes {plural(len(names), 'argument')}, and this call has more", hint)
        is_altmacro_value = evaluate is not None and text.startswith(("%", "<"), at)
        if macro.parameters[position].vararg and not is_altmacro_value:
            values[filled] = text[at:]
            break
        values[filled], at = _read_value(text, at, evaluate)
        at = _skip(_SEPARATOR, text, at)
        position += 1
    return values


def _read_value(text: str, at: int, evaluate: Evaluate | None) -> tuple[str, int]:
    """One argument, which may be in a form of .altmacro's, and where it ends."""
    if evaluate:
        if text.startswith("%", at):
            end = expression_end(text, at + 1)
            return str(evaluate(text[at + 1 : end])), end
        if quoted := _ANGLE_QUOTED.match(text, at):
            return re.sub("!(.)", r"\1", quoted[1]), quoted.end()
    return _read_argument(text, at)


@lru_cache(1 << 12)
def _read_argument(text: str, at: int) -> tuple[str, int]:
    """One ordinary argument without its quotes, and where it ends."""
    parts: list[str] = []
    depth = 0
    after_operator = False
    after_parting_space = False
    for match in TOKEN.finditer(text, at):
        token = match[0]
        if token == "=":
            raise LineError("= cannot stand in a macro argument", "to compare, write ==")
        if depth == 0:
            if token.isspace():
                after_parting_space = not after_operator
                continue
            is_operator = token in _OPERATORS
            if token == "," or (after_parting_space and not is_operator):
                return "".join(parts), match.start()
            after_operator = is_operator
            after_parting_space = False
        if token == "(":
            depth += 1
        elif token == ")" and depth > 0:
            depth -= 1
        is_string = token[0] == '"' and len(token) > 1
        parts.append(token[1:-1] if is_string else token)
    if depth:
        raise LineError("a parenthesis in this macro argument is never closed")
    return "".join(parts), len(text)


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
