"""Splits a file as it is written into words, numbers, strings and comments."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from gcnasm.cancellation import stop_if_cancelled
from gcnasm.editor.positions import Span
from gcnasm.frontend.source import CHARACTER, STRING


class Role(Enum):
    """What a token is, going by its spelling and its place alone."""

    COMMENT = auto()
    STRING = auto()
    NUMBER = auto()
    PARAMETER = auto()  # a name after a backslash
    LABEL = auto()  # where it is defined
    ASSIGNED = auto()  # the name before `=`
    HEAD = auto()  # a mnemonic, a directive or a macro's name
    WORD = auto()


class Token(NamedTuple):
    role: Role
    text: str
    span: Span


_TOKEN = re.compile(
    rf"""(?P<COMMENT>//.*|;.*|/\*.*?(?:\*/|$))
    | (?P<STRING>{STRING}|{CHARACTER})
    | (?P<PARAMETER>\\(?:[\w.$]+|@|\+|\(\)))
    | (?P<NUMBER>[0-9][\w.]*)
    | (?P<WORD>[A-Za-z_.$][\w.$]*)
    | (?P<PAIR>::)""",
    re.X | re.A,
)
_PREPROCESSOR = re.compile(r"\s*(#\s*(?:define|undef|include|if|ifdef|ifndef|elif|else|endif))\b")
_HASH_COMMENT = re.compile(r"\s*(#.*)")
_SIGN = re.compile(r"\s*(:(?!:)|=(?!=))")
_ROLES_BY_SIGN = {":": Role.LABEL, "=": Role.ASSIGNED}


def tokens_of(rows: Sequence[str], *, is_preprocessed: bool) -> list[list[Token]]:
    """Those of each line. A comment that never ends is taken to end with its line."""
    last_with_comment_end = max((number for number, row in enumerate(rows) if "*/" in row), default=-1)
    lines = []
    is_in_comment = False
    for number, row in enumerate(rows):
        stop_if_cancelled()
        tokens = []
        start = 0
        if is_in_comment:
            comment, end, _ = row.partition("*/")
            start = len(comment + end)
            tokens.append(Token(Role.COMMENT, row[:start], Span(number, 0, start)))
            is_in_comment = not end
        elif match := (is_preprocessed and _PREPROCESSOR.match(row)) or _HASH_COMMENT.match(row):
            start = match.end()
            role = Role.COMMENT if match.re is _HASH_COMMENT else Role.HEAD
            tokens.append(Token(role, match[1], Span(number, *match.span(1))))
        rest = list(_tokens_in(row, number, start, awaits_head=not tokens or tokens[0].role is Role.COMMENT))
        if rest and rest[-1].text.startswith("/*") and not rest[-1].text[2:].endswith("*/"):
            is_in_comment = number < last_with_comment_end
        lines.append(tokens + rest)
    return lines


def _tokens_in(row: str, number: int, start: int, *, awaits_head: bool) -> Iterator[Token]:
    for match in _TOKEN.finditer(row, start):
        assert match.lastgroup
        if match.lastgroup == "PAIR":  # of VOPD
            awaits_head = True
            continue
        role = Role[match.lastgroup]
        if awaits_head and role is not Role.COMMENT:
            sign = _SIGN.match(row, match.end())
            awaits_head = bool(sign and sign[1] == ":")
            if role is Role.WORD:
                role = _ROLES_BY_SIGN[sign[1]] if sign else Role.HEAD
        yield Token(role, match[0], Span(number, *match.span()))
