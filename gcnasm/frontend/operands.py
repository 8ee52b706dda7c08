"""The operands and modifiers of an instruction as it is written."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from gcnasm.frontend.expressions import NAME, NAMES, REAL, expression_end, try_evaluate
from gcnasm.frontend.statements import Statement
from gcnasm.isa.registers import NAMED_REGISTERS

ArgKind = Literal["v", "a", "s", "number", "symbolic", "off", "modifier", "unknown"]

_FLAGS = frozenset(
    "glc slc dlc scc sc0 sc1 nt nv lds tfe gds offen idxen addr64 clamp high row_mirror row_half_mirror".split()
)
_RENAMED = {"mul": "omod", "div": "omod"}
_PIECE = re.compile(r"(?:[^,\[(]+|\[[^\]]*\]?|\((?:[^()]|\([^()]*\))*+\)|\()+")
_REGISTER = re.compile(r"(v|s|a|acc|ttmp)(?:([0-9]{1,9})|\s*\[([^\]:]*)(?::([^\]]*))?\])(?![\w.$])")
_MODIFIER = re.compile(r"(\w+)\s*:\s*")
_WRAPPER = re.compile(r"(?:-\s*)?(?:\|([^|]*)\||(?:neg|abs|sext)\((.*?)\)(?=\s|$))")
_WORD = re.compile(rf"(-\s*)?({NAME})(?![\w.$@])")
_FLOAT = re.compile(rf"[-+]?\s*(?:{REAL})")
_SPECIAL_SYNTAX = re.compile(r"(?!max|or|alignto)\w+\(")  # as in vmcnt(0), which is no expression
_LEFT_TO_CLANG = re.compile(
    r"\[|(?:lit(?:64)?\(|(?:src_)?(?:lds_direct|pops_exiting_wave_id)\b|v\d+\.[lh]\b|v\[.*\]\.)"
)


class Arg(NamedTuple):
    """A register has `first` and `dwords`, and a named one `name` too. A modifier has `name`, and may have `value`."""

    kind: ArgKind
    text: str
    name: str = ""
    first: int = 0
    dwords: int = 0
    value: float | None = None


def arguments(statement: Statement) -> list[Arg]:
    """Commas between operands are optional, as they are for clang."""
    rest, values = statement.rest, statement.values
    pieces = _PIECE.findall(rest) if "(" in rest or ":[" in rest or " [" in rest else rest.split(",")
    result: list[Arg] = []
    for piece in pieces:
        known = tuple((name, values[name]) for name in _names(piece) if name in values) if values else ()
        result += _piece(piece, known)
    return result


@lru_cache(1 << 16)
def _names(piece: str) -> tuple[str, ...]:
    return tuple(NAMES.findall(piece))


@lru_cache(1 << 16)
def _piece(piece: str, known: tuple[tuple[str, int], ...]) -> tuple[Arg, ...]:
    return tuple(_scan(piece.strip(), dict(known)))


def _scan(text: str, values: Mapping[str, int]) -> Iterator[Arg]:
    while text:
        arg = _first(text, values)
        yield arg
        text = text[len(arg.text) :].lstrip()


def _first(text: str, values: Mapping[str, int]) -> Arg:
    """The operand or modifier with which the text begins."""
    unsigned = text.removeprefix("-").lstrip()
    if _LEFT_TO_CLANG.match(unsigned):
        return Arg("unknown", text)
    if register := _REGISTER.match(unsigned):
        return _register(register, text[: len(text) - len(unsigned) + register.end()], values)
    if modifier := _MODIFIER.match(text):
        end = expression_end(text, modifier.end())
        value = try_evaluate(text[modifier.end() : end], values) if text[modifier.end() :][:1] != "[" else None
        return Arg("modifier", text[: max(end, modifier.end())], _RENAMED.get(modifier[1], modifier[1]), value=value)
    if wrapper := _WRAPPER.match(text):
        inner = (wrapper[1] or wrapper[2] or "").strip()
        found = _first(inner, values) if 0 < len(inner) < 200 else None
        return found._replace(text=wrapper[0]) if found and found.text == inner else Arg("unknown", text)
    if word := _WORD.match(text):
        name = word[2]
        if name in NAMED_REGISTERS:
            return Arg("s", word[0], name, dwords=NAMED_REGISTERS[name])
        if name == "off":
            return Arg("off", word[0])
        if name in _FLAGS and name not in values:
            return Arg("modifier", word[0], name)
    if real := _FLOAT.match(text):
        return Arg("number", real[0], value=float("".join(real[0].split())))
    end = expression_end(text, 0)
    if end == 0:
        return Arg("unknown", text)
    value = None if _SPECIAL_SYNTAX.match(text) else try_evaluate(text[:end], values)
    return Arg("symbolic" if value is None else "number", text[:end], value=value)


def _register(match: re.Match[str], text: str, values: Mapping[str, int]) -> Arg:
    prefix, number, low, high = match.groups()
    first = int(number) if number else try_evaluate(low, values)
    last = first if high is None else try_evaluate(high, values)
    if first is None or last is None or not 0 <= first <= last:
        return Arg("unknown", text)
    kind: ArgKind = "v" if prefix == "v" else "a" if prefix[0] == "a" else "s"
    return Arg(kind, text, prefix if prefix == "ttmp" else "", first, last - first + 1)
