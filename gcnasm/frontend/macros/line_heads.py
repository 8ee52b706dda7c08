"""How a line begins: with a label, an assignment, a directive, or the name of a macro or an instruction."""

import re
from functools import lru_cache
from typing import NamedTuple

from gcnasm.frontend.expressions import NAME
from gcnasm.frontend.source import STRING

COUNTED_LOOPS = (".rept", ".rep")
LOOPS = (*COUNTED_LOOPS, ".irp", ".irpc")
ASSIGNMENTS = (".set", ".equ", ".equiv")
CONDITION_OPENERS = frozenset(
    ".if .ifne .ifeq .ifge .ifgt .ifle .iflt .ifdef .ifndef .ifnotdef .ifb .ifnb .ifc .ifnc .ifeqs .ifnes".split()
)
CONDITIONALS = CONDITION_OPENERS | {".elseif", ".else", ".endif"}

# The operands of .set, .macro and .irp.
NAME_THEN_REST = re.compile(rf"(?P<name>{NAME}|{STRING})\s*(?P<comma>,?)\s*(?P<rest>.*)", re.A)

# It matches any text. Its groups are the fields of a Head, but for `directive`.
_HEAD = re.compile(rf"[ \t\f]*(([\w.$@?]+|{STRING}|)[ \t]*(:|=(?!=)|)[ \t]*(.*))", re.A | re.S)


class Head(NamedTuple):
    """A line, split after its first word."""

    whole: str  # the line without its indentation
    name: str
    directive: str  # the name in lower case if it begins with a dot, and otherwise empty
    sign: str  # ":" after a label, "=" in an assignment, and otherwise empty
    rest: str


@lru_cache(1 << 12)
def split_line(text: str) -> Head:
    whole, name, sign, rest = _HEAD.match(text).groups()  # type: ignore[union-attr]
    directive = name.lower() if name[:1] == "." else ""
    return tuple.__new__(Head, (whole, name, directive, sign, rest))  # which is twice as quick as Head(...)
