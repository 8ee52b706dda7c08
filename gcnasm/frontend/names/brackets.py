"""The registers that an instruction writes with symbols, as in `s[s_y:s_y+1]`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from gcnasm.frontend.expressions import NAMES, try_evaluate

IN_BRACKETS = re.compile(r"(?<![\w.$])(?:[vsa]|acc) ?\[[^\]\n]*\]")
_LIKE_A_REGISTER = re.compile(r"\.?(?:([sva])_|([sva])gpr|([sv])[A-Z])")


class Bracketed(NamedTuple):
    """A register or a run of them, with the expressions for its two ends."""

    text: str
    letter: str  # of its register file
    first: str
    last: str  # the same as `first`, for one register
    symbols: tuple[str, ...]  # those in either


@lru_cache(1 << 14)
def read_bracketed(text: str) -> Bracketed:
    """Takes a match of `IN_BRACKETS` apart."""
    inside = text.partition("[")[2].removesuffix("]")
    first, _, last = inside.partition(":")
    return Bracketed(text, text[0], first.strip(), (last or first).strip(), symbols_in(inside))


@lru_cache(1 << 14)
def symbols_in(expression: str) -> tuple[str, ...]:
    """Each once, in order."""
    return tuple(dict.fromkeys(NAMES.findall(expression)))


def letter_in_name(symbol: str) -> str | None:
    """The register file that a symbol's spelling suggests, as `v_sum`, `vgprSum` and `vSum` do."""
    match = _LIKE_A_REGISTER.match(symbol)
    return match[1] or match[2] or match[3] if match else None


def counts_from(expression: str, symbol: str, values: Mapping[str, int], unit: int = 1) -> bool:
    """Whether an expression is the symbol plus something else, so that it grows by 1 if the symbol grows by `unit`."""
    before = try_evaluate(expression, values)
    after = try_evaluate(expression, {**values, symbol: values[symbol] + unit})
    return before is not None and after == before + 1


def one_register(letter: str, expression: str) -> str:
    """As in `v3` or `v[v_a+1]`."""
    is_plain_number = expression.isdigit() and not (expression.startswith("0") and expression != "0")
    return f"{letter}{expression}" if is_plain_number else f"{letter}[{expression}]"
