"""How a line begins: with a label, an assignment, a directive, or the name of a macro or an instruction."""

import re
from functools import lru_cache
from typing import NamedTuple

from gcnasm.frontend.source import STRING

LOOPS = (".rept", ".rep", ".irp", ".irpc")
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
