"""Constant expressions, with the precedence and truth values of GNU as: `1 + 2 & 4` is 1, and `1 < 2` is -1.

Values are signed 64-bit integers. Macros make many texts that differ only in their operands, such as `(7 * 4) + base`
and `(8 * 4) + base`. So the operands are taken out, and the form that is left is parsed once, into steps of arithmetic.
"""

import operator
import re
import struct
from collections.abc import Callable, Mapping
from copy import copy
from functools import cache, lru_cache
from typing import Any, NamedTuple

from gcnasm import limits
from gcnasm.frontend.source import CHARACTER, STRING

NAME = r"[A-Za-z_.$][\w.$]*"
_INTEGER = r"(?:0[xX][0-9a-fA-F]+|0[bB][01]+|[0-9]+)[uU]?[lL]{0,2}(?![\w.])"
REAL = r"(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.])|[0-9]+[eE][-+]?[0-9]+(?![\w.])"
_OPERATOR = r"\|\||&&|<<|>>|<>|[<>=!]=|[-+*/%|&^<>!]"
# Any text is a run of these.
TOKEN = re.compile(rf"\s+|{STRING}|{CHARACTER}|{REAL}|[\w.$@?]+|{_OPERATOR}|.", re.A | re.S)
NAMES = re.compile(rf"(?<![\w.$]){NAME}", re.A)

# A word that is not a function's name, a real number with a signed exponent, or a character.
_OPERAND = re.compile(rf"((?<![\w.$])(?:[0-9.]++[eE][-+][0-9]++|[\w.$]++)(?![\w.$]|[ \t]*\()|{CHARACTER})", re.A)
_NAME = re.compile(NAME, re.A)
_NUMBER = re.compile(rf"(?P<integer>{_INTEGER})|(?P<real>{REAL})|(?P<character>{CHARACTER})", re.A)

# The grammar of a form, in which each operand is written as its index.
_GRAMMAR = rf"""
    ?start: either
    ?either: both (OR both)*
    ?both: comparison (AND comparison)*
    ?comparison: sum (COMPARE sum)*
    ?sum: bits (ADD bits)*
    ?bits: product (BIT product)*
    ?product: factor (MULTIPLY factor)*
    ?factor: UNARY factor -> unary
        | "(" either ")"
        | NAME "(" either ("," either)* ")" -> call
        | INDEX -> operand
    OR.3: "||"
    AND.3: "&&"
    MULTIPLY.3: "*" | "/" | "%" | "<<" | ">>"
    COMPARE.2: "==" | "!=" | "<>" | "<=" | ">=" | "<" | ">"
    ADD: "+" | "-"
    BIT: "|" | "^" | "&" | "!"
    UNARY: "-" | "+" | "~" | "!"
    INDEX: /[0-9]+/
    NAME: /{NAME}/
    %ignore /[ \t]+/
"""
_MALFORMED = "it is not a well-formed expression"
_BITS = 64
_MODULUS = 1 << _BITS
_LEAST = -(1 << (_BITS - 1))
_GREATEST = (1 << (_BITS - 1)) - 1
_TRUE = -1  # what a comparison gives; && and || and ! give 1
_SAFE_DIGITS = 18  # a decimal number of so many fits in 63 bits
_QUOTED_DIGITS = 40  # of a bad number, in a message
_ESCAPES = {"t": "\t", "n": "\n", "b": "\b", "f": "\f", "r": "\r"}

Expression = Callable[[Mapping[str, int]], int]  # it is given the symbols' values
_Operator = Callable[[int, int], int]


class NotConstant(Exception):
    """An expression has no value here. The message says why."""


class TooComplex(NotConstant):
    """An expression is past a limit, so it must not be handed to clang either."""


def _wrap(value: int) -> int:
    """The signed 64-bit integer with the same low bits."""
    return (value - _LEAST) % _MODULUS + _LEAST


def _divide(a: int, b: int) -> int:
    """Divides as C does, towards zero."""
    if b == 0:
        raise NotConstant("it divides by zero")
    magnitude = abs(a) // abs(b)
    return magnitude if (a < 0) == (b < 0) else -magnitude


_BINARY: dict[str, _Operator] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
    "<<": lambda a, b: a << (b % _BITS),
    ">>": lambda a, b: (a % _MODULUS) >> (b % _BITS),  # it shifts zeros in
    "|": operator.or_,
    "&": operator.and_,
    "^": operator.xor,
    "!": lambda a, b: a | ~b,
    "==": lambda a, b: _TRUE if a == b else 0,
    "!=": lambda a, b: _TRUE if a != b else 0,
    "<>": lambda a, b: _TRUE if a != b else 0,
    "<": lambda a, b: _TRUE if a < b else 0,
    "<=": lambda a, b: _TRUE if a <= b else 0,
    ">": lambda a, b: _TRUE if a > b else 0,
    ">=": lambda a, b: _TRUE if a >= b else 0,
    "&&": lambda a, b: 1 if a and b else 0,
    "||": lambda a, b: 1 if a or b else 0,
}
# These take a second value and ignore it, so that all steps are alike.
_UNARY: dict[str, _Operator] = {
    "-": lambda a, _: -a,
    "+": lambda a, _: a,
    "~": lambda a, _: ~a,
    "!": lambda a, _: 0 if a else 1,
}
_FUNCTIONS: dict[str, _Operator] = {
    "max": max,
    "or": operator.or_,
    "alignto": lambda value, step: _divide(value + step - 1, step) * step,
}


class _Step(NamedTuple):
    """One operation on two operands, given by their indices. The result takes the place of the left one."""

    apply: _Operator
    left: int
    right: int


class _Node(NamedTuple):
    """A part of a form. Its steps leave its value in the place of its first operand."""

    first: int  # the index of that operand
    steps: list[_Step]
    depth: int  # of nesting


class _Compiler:
    """Turns a parse into steps. lark calls the method that has the name of the rule it has just matched."""

    def operand(self, parts: list[Any]) -> _Node:
        return _Node(int(parts[0]), [], 0)

    def unary(self, parts: list[Any]) -> _Node:
        sign, node = parts
        node.steps.append(_Step(_UNARY[sign], node.first, node.first))
        return _Node(node.first, node.steps, _depth_above([node]))

    def call(self, parts: list[Any]) -> _Node:
        name, *arguments = parts
        if name not in _FUNCTIONS:
            raise NotConstant(f"{name}() cannot be worked out before assembly")
        return _left_to_right(arguments, [_FUNCTIONS[name]] * (len(arguments) - 1))

    def _chain(self, parts: list[Any]) -> _Node:
        """Operands with an operator of one precedence between each two."""
        nodes = parts[::2]
        signs = parts[1::2]
        return _left_to_right(nodes, [_BINARY[sign] for sign in signs])

    either = both = comparison = sum = bits = product = _chain


def _left_to_right(nodes: list[_Node], operations: list[_Operator]) -> _Node:
    """The node that combines these in order, with one operation between each two."""
    first = nodes[0].first
    steps = nodes[0].steps
    for apply, node in zip(operations, nodes[1:], strict=True):
        steps += node.steps
        steps.append(_Step(apply, first, node.first))
    return _Node(first, steps, _depth_above(nodes))


def _depth_above(nodes: list[_Node]) -> int:
    """The depth of a node that is made of these. Raises TooComplex."""
    depth = 1 + max(node.depth for node in nodes)
    if depth > limits.EXPRESSION_DEPTH:
        raise TooComplex(f"it is nested more deeply than the limit of {limits.EXPRESSION_DEPTH}")
    return depth


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", transformer=_Compiler(), g_regex_flags=re.A)


@lru_cache(1 << 12)
def _steps(form: tuple[str, ...]) -> list[_Step] | NotConstant:
    """The steps of a form, which is the text before, between and after the operands of an expression.

    A fault is returned and not raised, so that it is cached too.
    """
    signs = [text.strip() for text in form]
    match signs:  # most sources need only these forms, and need not wait for lark's import
        case [""]:
            return NotConstant("it is empty")
        case ["", ""]:
            return []
        case ["", sign, ""] if sign in _BINARY:
            return [_Step(_BINARY[sign], left=0, right=1)]
    return _parse_form(form)


def _parse_form(form: tuple[str, ...]) -> list[_Step] | NotConstant:
    from lark import UnexpectedInput

    numbered = "".join(f"{text} {index} " for index, text in enumerate(form[:-1])) + form[-1]
    try:
        node: _Node = _parser().parse(numbered)
    except UnexpectedInput:
        return NotConstant(_MALFORMED)
    except NotConstant as fault:
        return fault.with_traceback(None)
    return node.steps


@lru_cache(1 << 12)
def _operand(text: str) -> int | str:
    """A number's value, or a symbol's name."""
    if text.isdigit() and text[0] != "0" and len(text) <= _SAFE_DIGITS:  # by far the commonest
        return int(text)
    number = _NUMBER.fullmatch(text)
    if number is None:
        if not _NAME.fullmatch(text):
            raise NotConstant(_MALFORMED)
        return text
    if number["character"]:
        return _character_value(text)
    if number["real"]:  # in an expression, it stands for the bits of its f64
        return int.from_bytes(struct.pack("<d", float(text)), "little", signed=True)
    return _integer_value(text)


def _character_value(text: str) -> int:
    inside = text[1:-1]
    if inside.startswith("\\"):
        escaped = inside[1]
        return ord(_ESCAPES.get(escaped, escaped))
    return ord(inside)


def _integer_value(text: str) -> int:
    digits = text.rstrip("uUlL")
    is_octal = digits[0] == "0" and digits.isdigit()
    try:
        value = int(digits, 8) if is_octal else int(digits, 0)
    except ValueError:
        raise NotConstant(f"{text[:_QUOTED_DIGITS]} is not a number (a leading 0 means octal)") from None
    if value >= _MODULUS:
        raise NotConstant(f"{text[:_QUOTED_DIGITS]} does not fit in 64 bits")
    return _wrap(value)


def _run(steps: list[_Step], values: list[Any]) -> int:
    """Works out an expression, given its operands' values, which it overwrites."""
    for apply, left, right in steps:
        result = apply(values[left], values[right])
        values[left] = result if _LEAST <= result <= _GREATEST else _wrap(result)
    value: int = values[0]
    return value


@lru_cache(1 << 12)
def compile_expression(text: str) -> Expression:
    """A function that gives an expression's value.

    The function raises KeyError for a symbol that has no value. Either may raise NotConstant.
    """
    if len(text) > limits.EXPRESSION_BYTES and len(text.strip()) > limits.EXPRESSION_BYTES:
        raise TooComplex(f"it is longer than the limit of {limits.EXPRESSION_BYTES:,} bytes")
    pieces = _OPERAND.split(text)  # the parts of the form, with an operand between each two
    steps = _steps(tuple(pieces[::2]))
    if isinstance(steps, NotConstant):
        raise copy(steps)
    operands = list(map(_operand, pieces[1::2]))
    for operand in operands:
        if type(operand) is str:
            return _of_symbols(steps, operands)
    constant = _run(steps, operands)
    return lambda symbols: constant


def _of_symbols(steps: list[_Step], operands: list[int | str]) -> Expression:
    """The function for an expression with some symbols among its operands."""
    if not steps:
        return operator.itemgetter(operands[0])
    names = [(index, name) for index, name in enumerate(operands) if type(name) is str]

    def evaluate(symbols: Mapping[str, int]) -> int:
        values = operands.copy()
        for index, name in names:
            values[index] = symbols[name]
        return _run(steps, values)

    return evaluate


def try_evaluate(text: str, symbols: Mapping[str, int] | None) -> int | None:
    """An expression's value, or None if it has none."""
    try:
        return compile_expression(text)({} if symbols is None else symbols)
    except (KeyError, NotConstant):
        return None


def expression_end(text: str, start: int) -> int:
    """Where the expression that begins at `start` ends: at a comma, or where a second one begins."""
    depth = 0
    after_operand = False
    end = start
    for match in TOKEN.finditer(text, start):
        token = match[0]
        if token.isspace():
            continue
        is_operator = token in _BINARY
        opens = token in "(["
        if depth == 0:
            is_call_or_index = opens and match.start() == end
            begins_another = after_operand and not is_operator and not is_call_or_index
            if token in ",)]:" or begins_another:
                break
        if opens:
            depth += 1
        elif token in ")]":
            depth -= 1
        after_operand = not is_operator and not opens and token != "~"
        end = match.end()
    return end


def bracket_depth(text: str) -> int:
    """How deeply the brackets of all three kinds are nested."""
    deepest = 0
    depth = 0
    for bracket in re.findall(r"[][(){}]", text):
        depth += 1 if bracket in "([{" else -1
        deepest = max(deepest, depth)
    return deepest
