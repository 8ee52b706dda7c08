r"""The values of arguments that grow as a macro calls itself, remembered from one level to the next.

Arguments are text. A macro that passes `\n-1` or `(\n - 1)` to itself makes `40-1-1-1` or `(((40 - 1) - 1) - 1)`, and
each level would work out the whole again. With the inner part's value known, only the last step is left.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from gcnasm import limits
from gcnasm.frontend.expressions import NAMES, compile_expression

_DEEP = 4  # pairs of parentheses
_LONGEST = 4096  # bytes
_REMEMBERED = 1 << 14
# A sum with no spaces, up to its last term but one. A digit before that term's sign shows it to be a binary operator.
_LEADING_SUM = re.compile(r"\w[\w+-]{7,}[0-9](?=[-+]\w)", re.A)


class _Split(NamedTuple):
    """An expression that means the same with the value of `inner`, in parentheses, between the other two."""

    before: str
    inner: str
    after: str


class GrownArguments:
    """Its owner must call `forget` when any of `symbols_read` is set."""

    def __init__(self, symbols: Mapping[str, int]) -> None:
        self.symbols_read: set[str] = set()
        self._symbols = symbols
        self._values: dict[str, int] = {}

    def forget(self) -> None:
        self._values.clear()

    def shortened(self, text: str) -> str:
        """An expression with the same value. It raises what working out the inner part raises."""
        split = _split(text)
        return f"{split.before}({self._value(split.inner)}){split.after}" if split else text

    def _value(self, text: str) -> int:
        if text in self._values:
            return self._values[text]
        split = _split(text)
        # A long sum that did not grow here is quicker to add up at once than a term at a time.
        short = self.shortened(text) if split and ("(" in text or split.inner in self._values) else text
        value = compile_expression(short)(self._symbols)
        if len(self._values) >= _REMEMBERED:
            self.forget()
        self._values[text] = value
        self.symbols_read.update(NAMES.findall(short))
        return value


@lru_cache(1 << 8)
def _split(text: str) -> _Split | None:
    if len(text) > _LONGEST or "'" in text or "." in text:  # register counters have dots, and change by themselves
        return None
    if "(" not in text:
        terms = _LEADING_SUM.match(text)
        return _Split("", terms[0], text[terms.end() :]) if terms else None
    depth = text.count("(")
    is_one_nest = depth == text.count(")") and text.rfind("(") < text.find(")")
    start, end = text.find("("), text.rfind(")")
    is_call = text[:start].rstrip()[-1:].isalnum()
    if not is_one_nest or is_call or not _DEEP <= depth < limits.EXPRESSION_DEPTH:
        return None
    return _Split(text[:start], text[start + 1 : end], text[end + 1 :])
