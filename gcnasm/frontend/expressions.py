"""Constant expressions, with the precedence and truth values of GNU as: `1 + 2 & 4` is 1, and `1 < 2` is -1.

Each distinct text is compiled once into a function of the symbol table. Values are signed 64-bit integers.
"""

import operator
import re
import struct
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

from gcnasm import limits
from gcnasm.frontend.source import CHARACTER, STRING

NAME = r"[A-Za-z_.$][\w.$]*"
_INTEGER = r"(?:0[xX][0-9a-fA-F]+|0[bB][01]+|[0-9]+)[uU]?[lL]{0,2}(?![\w.])"
REAL = r"(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.])|[0-9]+[eE][-+]?[0-9]+(?![\w.])"
_OPERATOR = r"\|\||&&|<<|>>|<>|[<>=!]=|[-+*/%|&^<>!]"
TOKEN = re.compile(rf"\s+|{STRING}|{CHARACTER}|{REAL}|[\w.$@?]+|{_OPERATOR}|.", re.A | re.S)
NAMES = re.compile(rf"(?<![\w.$]){NAME}", re.A)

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
        | (REAL | INTEGER | CHARACTER | NAME) -> atom
    OR.3: "||"
    AND.3: "&&"
    MULTIPLY.3: "*" | "/" | "%" | "<<" | ">>"
    COMPARE.2: "==" | "!=" | "<>" | "<=" | ">=" | "<" | ">"
    ADD: "+" | "-"
    BIT: "|" | "^" | "&" | "!"
    UNARY: "-" | "+" | "~" | "!"
    REAL.2: /{REAL}/
    INTEGER: /{_INTEGER}/
    CHARACTER: /{CHARACTER}/
    NAME: /{NAME}/
    %ignore /[ \t]+/
"""
_SIMPLE = re.compile(rf"\s*({_INTEGER}|{NAME})\s*(?:({_OPERATOR})\s*({_INTEGER}|{NAME})\s*)?", re.A)
_ESCAPES = {"t": "\t", "n": "\n", "b": "\b", "f": "\f", "r": "\r"}

Expression = Callable[[Mapping[str, int]], int]


class NotConstant(Exception):
    """An expression has no value here. The message says why."""


class TooComplex(NotConstant):
    """An expression is past a limit, so it must not be handed to clang either."""


def _wrap(value: int) -> int:
    return value if -(1 << 63) <= value < 1 << 63 else (value + (1 << 63)) % (1 << 64) - (1 << 63)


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
_UNARY: dict[str, Callable[[int], int]] = {"-": operator.neg, "+": int, "~": operator.invert, "!": lambda a: int(not a)}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "max": max,
    "or": operator.or_,
    "alignto": lambda value, step: _divide(value + step - 1, step) * step,
}


class _Node(NamedTuple):
    value: Expression
    depth: int


def _atom(text: str) -> Expression:
    if text[0] == "'":
        number = ord(_ESCAPES.get(text[2], text[2]) if text[1] == "\\" else text[1])
    elif re.fullmatch(REAL, text):
        (number,) = struct.unpack("<q", struct.pack("<d", float(text)))
    elif text[0].isdigit():
        digits = text.rstrip("uUlL")
        try:
            number = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        except ValueError:
            raise NotConstant(f"{text[:40]} is not a number (a leading 0 means octal)") from None
        if number >> 64:
            raise NotConstant(f"{text[:40]} does not fit in 64 bits")
        number = _wrap(number)
    else:
        return operator.itemgetter(text)
    return lambda symbols: number


def _chain(first: Expression, steps: list[tuple[Callable[[int, int], int], Expression]]) -> Expression:
    def value(symbols: Mapping[str, int]) -> int:
        result = first(symbols)
        for apply, operand in steps:
            result = _wrap(apply(result, operand(symbols)))
        return result

    return value


def _nested(value: Expression, parts: list[_Node]) -> _Node:
    depth = 1 + max(part.depth for part in parts)
    if depth > limits.EXPRESSION_DEPTH:
        raise TooComplex(f"it is nested more deeply than the limit of {limits.EXPRESSION_DEPTH}")
    return _Node(value, depth)


class _Compiler:
    """lark calls the method that has the name of the rule it has just matched."""

    def atom(self, parts: list[Any]) -> _Node:
        return _Node(_atom(str(parts[0])), 0)

    def unary(self, parts: list[Any]) -> _Node:
        apply, operand = _UNARY[parts[0]], parts[1].value
        return _nested(lambda symbols: _wrap(apply(operand(symbols))), parts[1:])

    def call(self, parts: list[Any]) -> _Node:
        if parts[0] not in _FUNCTIONS:
            raise NotConstant(f"{parts[0]}() cannot be worked out before assembly")
        apply, arguments = _FUNCTIONS[parts[0]], [part.value for part in parts[1:]]
        return _nested(lambda symbols: reduce(apply, (one(symbols) for one in arguments)), parts[1:])

    def either(self, parts: list[Any]) -> _Node:
        steps = [(_BINARY[sign], part.value) for sign, part in zip(parts[1::2], parts[2::2], strict=True)]
        return _nested(_chain(parts[0].value, steps), parts[::2])

    both = comparison = sum = bits = product = either


@cache
def _parser() -> Callable[[str], _Node]:
    from lark import Lark, UnexpectedInput

    parser = Lark(_GRAMMAR, parser="lalr", transformer=_Compiler(), g_regex_flags=re.A)

    def parse(text: str) -> Any:
        try:
            return parser.parse(text)
        except UnexpectedInput:
            raise NotConstant("it is not a well-formed expression" if text.strip() else "it is empty") from None

    return parse


@lru_cache(1 << 16)
def compile_expression(text: str) -> Expression:
    """The function raises KeyError for a symbol that has no value, and NotConstant for anything else."""
    if simple := _SIMPLE.fullmatch(text):
        first = _atom(simple[1])
        return _chain(first, [(_BINARY[simple[2]], _atom(simple[3]))]) if simple[2] else first
    if len(text) > limits.EXPRESSION_BYTES:
        raise TooComplex(f"it is longer than the limit of {limits.EXPRESSION_BYTES:,} bytes")
    return _parser()(text).value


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
