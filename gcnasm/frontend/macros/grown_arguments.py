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

_LEAST_DEPTH = 4  # pairs of parentheses; an expression with fewer is quick to work out whole
_LONGEST_TEXT = 4096  # bytes
_MOST_REMEMBERED = 1 << 14  # values
# A sum with no spaces, up to its last term but one. A digit before that term's sign shows it to be a binary operator.
_LEADING_SUM = re.compile(r"\w[\w+-]{7,}[0-9](?=[-+]\w)", re.A)


class _Split(NamedTuple):
    """An expression that means the same with the value of `inner`, in parentheses, between the other two."""

    before: str
    inner: str
    after: str


class GrownArguments:
    """The remembered values of inner parts. Its owner must call `forget` when any of `symbols_read` is set."""

    def __init__(self, symbols: Mapping[str, int]) -> None:
        self.symbols_read: set[str] = set()
        self._symbols = symbols
        self._values: dict[str, int] = {}

    def forget(self) -> None:
        self._values.clear()

    def shortened(self, text: str) -> str:
        """An expression with the same value. It raises what working out the inner part raises."""
        split = _split(text)
        if split is None:
            return text
        return f"{split.before}({self._value(split.inner)}){split.after}"

    def _value(self, text: str) -> int:
        """The value of an inner part, which is remembered for the next level."""
        if text in self._values:
            return self._values[text]
        split = _split(text)
        # A long sum that did not grow here is quicker to add up at once than a term at a time.
        is_worth_splitting = split is not None and ("(" in text or split.inner in self._values)
        short = self.shortened(text) if is_worth_splitting else text
        value = compile_expression(short)(self._symbols)
        if len(self._values) >= _MOST_REMEMBERED:
            self.forget()
        self._values[text] = value
        self.symbols_read.update(NAMES.findall(short))
        return value


@lru_cache(1 << 8)
def _split(text: str) -> _Split | None:
    """Finds the part of an expression that may be the argument of the level before."""
    if len(text) > _LONGEST_TEXT or "'" in text:
        return None
    if "." in text:  # it may name a register counter, which changes with no assignment
        return None
    if "(" in text:
        return _split_at_outer_parentheses(text)
    terms = _LEADING_SUM.match(text)
    return _Split("", terms[0], text[terms.end() :]) if terms else None


def _split_at_outer_parentheses(text: str) -> _Split | None:
    """Splits an expression whose parentheses all lie inside one another, and are not a function's."""
    depth = text.count("(")
    if not _LEAST_DEPTH <= depth < limits.EXPRESSION_DEPTH:
        return None
    is_one_nest = depth == text.count(")") and text.rfind("(") < text.find(")")
    before, _, rest = text.partition("(")
    inner, _, after = rest.rpartition(")")
    is_call = before.rstrip()[-1:].isalnum()
    return _Split(before, inner, after) if is_one_nest and not is_call else None
