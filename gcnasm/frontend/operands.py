"""The operands and modifiers of an instruction as it is written."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from gcnasm.frontend.expressions import NAME, NAMES, REAL, expression_end, try_evaluate
from gcnasm.frontend.statements import DUAL_SEPARATOR, Kind, Statement
from gcnasm.isa.registers import NAMED_REGISTERS
from gcnasm.isa.syntax import FLAG_MODIFIERS, MODIFIER_SYNONYMS

# The first three are the register files. A `symbolic` operand has no value before assembly, and an `unknown` one is in
# a syntax that is left to clang.
ArgKind = Literal["v", "a", "s", "number", "symbolic", "off", "modifier", "unknown"]
REGISTER_FILES = {"v": "VGPR", "a": "AGPR", "s": "SGPR"}

_FILE_OF_PREFIX: dict[str, ArgKind] = {"v": "v", "a": "a", "acc": "a", "s": "s", "ttmp": "s"}
_UP_TO_COMMA = re.compile(r"(?:[^,\[(]+|\[[^\]]*\]?|\((?:[^()]|\([^()]*\))*+\)|\()+")  # one that is not in brackets
_REGISTER = re.compile(
    r"(?P<prefix>v|s|a|acc|ttmp)"
    r"(?:(?P<number>[0-9]{1,9})|\s*\[(?P<first>[^\]:]*)(?::(?P<last>[^\]]*))?\])"
    r"(?:\.(?P<half>[lh]))?(?![\w.$])"
)
_MODIFIER = re.compile(r"(\w+)\s*:\s*")
_SOURCE_MODIFIER = re.compile(r"(?:-\s*)?(?:\|(?P<in_bars>[^|]*)\||(?:neg|abs|sext)\((?P<in_call>.*?)\)(?=\s|$))")
_LONGEST_MODIFIED = 200  # bytes inside a source modifier, which bounds the recursion
_WORD = re.compile(rf"(?:-\s*)?({NAME})(?![\w.$@])")
_FLOAT = re.compile(rf"[-+]?\s*(?:{REAL})")
_SPECIAL_SYNTAX = re.compile(r"(?!max|or|alignto)\w+\(")  # as in vmcnt(0), which is no expression
# Lists of registers, forced literals, and two sources that few operands take.
_LEFT_TO_CLANG = re.compile(r"\[|lit(?:64)?\(|(?:src_)?(?:lds_direct|pops_exiting_wave_id)\b")
_LISTED_VGPR = re.compile(r"\bv(?:[0-9]+|\s*\[[^\[\]]*\])")


class Arg(NamedTuple):
    """One operand or modifier."""

    kind: ArgKind
    text: str  # as it is written
    name: str = ""  # of a modifier, or of a special register such as vcc; "ttmp" for any of those
    first: int = 0  # the number of a register, or of the first in a run
    dwords: int = 0  # of a register or a run; 0 if it fits any width
    value: float | None = None  # of a number, or of a modifier if that is known
    half: str = ""  # l or h, if it is written like v1.h

    @property
    def is_numbered_register(self) -> bool:
        """Whether it is one or more VGPRs, AGPRs or ordinary SGPRs."""
        return self.kind in REGISTER_FILES and not self.name


def arguments(statement: Statement) -> list[Arg]:
    """The operands and modifiers of an instruction. Commas between them are optional, as they are for clang."""
    if DUAL_SEPARATOR in statement.text:
        return [arg for part in statement.parts for arg in read_arguments(part.rest, part.values)]
    return read_arguments(statement.rest, statement.values)


def read_arguments(rest: str, values: Mapping[str, int] | None) -> list[Arg]:
    """Those in the text that follows a mnemonic."""
    may_bracket_a_comma = "(" in rest or ":[" in rest or " [" in rest
    pieces = _UP_TO_COMMA.findall(rest) if may_bracket_a_comma else rest.split(",")
    result: list[Arg] = []
    for piece in pieces:
        known = tuple((name, values[name]) for name in _names_in(piece) if name in values) if values else ()
        result += _read_piece(piece, known)
    return result


def operands_of(args: Iterable[Arg]) -> list[Arg]:
    """Those that are not modifiers."""
    return [arg for arg in args if arg.kind != "modifier"]


def registers_reached(statements: Iterable[Statement]) -> dict[str, int]:
    """For the letter of each register file that some instructions use, one past the highest register."""
    reached: dict[str, int] = {}
    for statement in statements:
        if statement.kind is not Kind.INSTRUCTION:
            continue
        args = arguments(statement)
        if any(arg.kind == "unknown" for arg in args):  # such as the addresses of an image, in brackets
            args += [_read_first(text, statement.values or {}) for text in _LISTED_VGPR.findall(statement.rest)]
        for arg in args:
            if arg.is_numbered_register and arg.first + arg.dwords > reached.get(arg.kind, 0):
                reached[arg.kind] = arg.first + arg.dwords
    return reached


@lru_cache(1 << 16)
def _names_in(piece: str) -> tuple[str, ...]:
    return tuple(NAMES.findall(piece))


@lru_cache(1 << 16)
def _read_piece(piece: str, known: tuple[tuple[str, int], ...]) -> tuple[Arg, ...]:
    """All that stands between two commas. `known` has the values of its symbols, in a form that can be cached."""
    values = dict(known)
    text = piece.strip()
    args = []
    while text:
        arg = _read_first(text, values)
        args.append(arg)
        text = text[len(arg.text) :].lstrip()
    return tuple(args)


def _read_first(text: str, values: Mapping[str, int]) -> Arg:
    """The operand or modifier with which a text begins."""
    unsigned = text.removeprefix("-").lstrip()
    if _LEFT_TO_CLANG.match(unsigned):
        return Arg("unknown", text)
    if register := _REGISTER.match(unsigned):
        sign_length = len(text) - len(unsigned)
        return _register(register, text[: sign_length + register.end()], values)
    if modifier := _MODIFIER.match(text):
        return _modifier(modifier, values)
    if source_modifier := _SOURCE_MODIFIER.match(text):
        return _modified_source(source_modifier, values)
    if word := _WORD.match(text):
        name = word[1]
        if name in NAMED_REGISTERS:
            return Arg("s", word[0], name, dwords=NAMED_REGISTERS[name])
        if name == "off":
            return Arg("off", word[0])
        if name in FLAG_MODIFIERS and name not in values:
            return Arg("modifier", word[0], name)
    if real := _FLOAT.match(text):
        without_spaces = "".join(real[0].split())
        return Arg("number", real[0], value=float(without_spaces))
    return _expression(text, values)


def _register(match: re.Match[str], text: str, values: Mapping[str, int]) -> Arg:
    """A register, as in `v3`, or a run of them, as in `s[base:base+1]`."""
    first = int(match["number"]) if match["number"] else try_evaluate(match["first"], values)
    last = first if match["last"] is None else try_evaluate(match["last"], values)
    if first is None or last is None or not 0 <= first <= last:
        return Arg("unknown", text)
    prefix = match["prefix"]
    name = "ttmp" if prefix == "ttmp" else ""
    return Arg(_FILE_OF_PREFIX[prefix], text, name, first, dwords=last - first + 1, half=match["half"] or "")


def _modifier(match: re.Match[str], values: Mapping[str, int]) -> Arg:
    """A modifier with a value, as in `offset:16`, or with a list, as in `op_sel:[0,1]`."""
    text = match.string
    end = expression_end(text, match.end())
    is_list = text.startswith("[", match.end())
    value = None if is_list else try_evaluate(text[match.end() : end], values)
    return Arg("modifier", text[:end], MODIFIER_SYNONYMS.get(match[1], match[1]), value=value)


def _modified_source(match: re.Match[str], values: Mapping[str, int]) -> Arg:
    """The operand inside `|...|`, `neg(...)`, `abs(...)` or `sext(...)`."""
    inside = (match["in_bars"] or match["in_call"] or "").strip()
    if 0 < len(inside) < _LONGEST_MODIFIED:
        source = _read_first(inside, values)
        if source.text == inside:
            return source._replace(text=match[0])
    return Arg("unknown", match.string)


def _expression(text: str, values: Mapping[str, int]) -> Arg:
    end = expression_end(text, 0)
    if end == 0:
        return Arg("unknown", text)
    value = None if _SPECIAL_SYNTAX.match(text) else try_evaluate(text[:end], values)
    return Arg("symbolic" if value is None else "number", text[:end], value=value)
