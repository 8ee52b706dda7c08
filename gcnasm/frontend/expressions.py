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
_LEAST, _GREATEST = -(1 << 63), (1 << 63) - 1
_ESCAPES = {"t": "\t", "n": "\n", "b": "\b", "f": "\f", "r": "\r"}

Expression = Callable[[Mapping[str, int]], int]


class NotConstant(Exception):
    """An expression has no value here. The message says why."""


class TooComplex(NotConstant):
    """An expression is past a limit, so it must not be handed to clang either."""


def _wrap(value: int) -> int:
    return (value - _LEAST) % (1 << 64) + _LEAST


def _divide(a: int, b: int) -> int:
    if b == 0:
        raise NotConstant("it divides by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
    "<<": lambda a, b: a << (b & 63),
    ">>": lambda a, b: a % (1 << 64) >> (b & 63),
    "|": operator.or_,
    "&": operator.and_,
    "^": operator.xor,
    "!": lambda a, b: a | ~b,
    "==": lambda a, b: -(a == b),
    "!=": lambda a, b: -(a != b),
    "<>": lambda a, b: -(a != b),
    "<": lambda a, b: -(a < b),
    "<=": lambda a, b: -(a <= b),
    ">": lambda a, b: -(a > b),
    ">=": lambda a, b: -(a >= b),
    "&&": lambda a, b: int(bool(a and b)),
    "||": lambda a, b: int(bool(a or b)),
}
# These take a second value and ignore it, so that all steps are alike.
_UNARY: dict[str, Callable[[int, int], int]] = {
    "-": lambda a, _: -a,
    "+": lambda a, _: a,
    "~": lambda a, _: ~a,
    "!": lambda a, _: int(not a),
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "max": max,
    "or": operator.or_,
    "alignto": lambda value, step: _divide(value + step - 1, step) * step,
}


class _Step(NamedTuple):
    """One operation on two operands, given by their indices. The result takes the place of the left one."""

    apply: Callable[[int, int], int]
    left: int
    right: int


class _Node(NamedTuple):
    """A part of a form. Its steps leave its value in the place of its first operand."""

    first: int
    steps: list[_Step]
    depth: int


class _Compiler:
    """lark calls the method that has the name of the rule it has just matched."""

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

    def either(self, parts: list[Any]) -> _Node:
        return _left_to_right(parts[::2], [_BINARY[sign] for sign in parts[1::2]])

    both = comparison = sum = bits = product = either


def _left_to_right(nodes: list[_Node], operations: list[Callable[[int, int], int]]) -> _Node:
    first, steps, _ = nodes[0]
    for apply, node in zip(operations, nodes[1:], strict=True):
        steps += node.steps
        steps.append(_Step(apply, first, node.first))
    return _Node(first, steps, _depth_above(nodes))


def _depth_above(nodes: list[_Node]) -> int:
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
    """`form` is the text before, between and after the operands. A fault is returned, so that it is cached too."""
    signs = [text.strip() for text in form]
    if signs == [""]:
        return NotConstant("it is empty")
    if signs == ["", ""]:  # most sources need only this form and the next, and need not wait for lark's import
        return []
    if len(signs) == 3 and signs[1] in _BINARY and not signs[0] and not signs[2]:
        return [_Step(_BINARY[signs[1]], 0, 1)]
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
    if text.isdigit() and text[0] != "0" and len(text) < 19:  # by far the commonest
        return int(text)
    number = _NUMBER.fullmatch(text)
    if number is None:
        if not _NAME.fullmatch(text):
            raise NotConstant(_MALFORMED)
        return text
    if number["character"]:
        return ord(_ESCAPES.get(text[2], text[2]) if text[1] == "\\" else text[1])
    if number["real"]:
        return int.from_bytes(struct.pack("<d", float(text)), "little", signed=True)
    digits = text.rstrip("uUlL")
    try:
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    except ValueError:
        raise NotConstant(f"{text[:40]} is not a number (a leading 0 means octal)") from None
    if value >> 64:
        raise NotConstant(f"{text[:40]} does not fit in 64 bits")
    return _wrap(value)


def _run(steps: list[_Step], values: list[Any]) -> int:
    for apply, left, right in steps:
        result = apply(values[left], values[right])
        values[left] = result if _LEAST <= result <= _GREATEST else _wrap(result)
    value: int = values[0]
    return value


@lru_cache(1 << 12)
def compile_expression(text: str) -> Expression:
    """The function raises KeyError for a symbol that has no value, and NotConstant for anything else."""
    if len(text) > limits.EXPRESSION_BYTES and len(text.strip()) > limits.EXPRESSION_BYTES:
        raise TooComplex(f"it is longer than the limit of {limits.EXPRESSION_BYTES:,} bytes")
    pieces = _OPERAND.split(text)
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
    try:
        return compile_expression(text)({} if symbols is None else symbols)
    except (KeyError, NotConstant):
        return None


def expression_end(text: str, start: int) -> int:
    """Where the expression that begins at `start` ends: at a comma, or where a second one begins."""
    depth, after_operand, end = 0, False, start
    for match in TOKEN.finditer(text, start):
        token = match[0]
        if token.isspace():
            continue
        is_operator = token in _BINARY
        is_call = token in "([" and match.start() == end
        if depth == 0 and (token in ",)]:" or (after_operand and not is_operator and not is_call)):
            break
        depth += (token in "([") - (token in ")]")
        after_operand = not is_operator and token not in "([~"
        end = match.end()
    return end
