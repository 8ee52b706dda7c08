"""The .if family."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from gcnasm.frontend.expressions import NAME
from gcnasm.frontend.macros import MacroError
from gcnasm.frontend.source import STRING
from gcnasm.frontend.statements import Statement

_NUMERIC: dict[str, Callable[[int], bool]] = {
    ".if": bool,
    ".ifne": bool,
    ".elseif": bool,
    ".ifeq": lambda value: value == 0,
    ".ifge": lambda value: value >= 0,
    ".ifgt": lambda value: value > 0,
    ".ifle": lambda value: value <= 0,
    ".iflt": lambda value: value < 0,
}
_DEFINED = {".ifdef": True, ".ifndef": False, ".ifnotdef": False}
_BLANK = {".ifb": True, ".ifnb": False}
_SAME_TEXT = {".ifc": True, ".ifnc": False}
_SAME_STRING = {".ifeqs": True, ".ifnes": False}

OPENERS = frozenset({*_NUMERIC, *_DEFINED, *_BLANK, *_SAME_TEXT, *_SAME_STRING} - {".elseif"})
CONDITIONALS = OPENERS | {".elseif", ".else", ".endif"}


@dataclass(slots=True)
class Condition:
    """An .if that is open. `settled` means that no later branch of it can be taken."""

    opener: Statement
    active: bool
    settled: bool
    had_else: bool = False


def holds(directive: str, text: str, evaluate: Callable[[str], int], is_defined: Callable[[str], bool]) -> bool:
    if directive in _NUMERIC:
        return _NUMERIC[directive](evaluate(text))
    if directive in _BLANK:
        return (not text) == _BLANK[directive]
    if directive in _DEFINED:
        if not re.fullmatch(f"{NAME}|{STRING}", text):
            raise MacroError(f"{directive} takes the name of one symbol")
        return is_defined(text.strip('"')) == _DEFINED[directive]
    if directive in _SAME_TEXT:
        pair = re.fullmatch(rf'((?:{STRING}|[^,"])*),(.*)', text)
    else:
        pair = re.fullmatch(rf"({STRING})\s*,\s*({STRING})", text)
    if not pair:
        raise MacroError(f"{directive} takes two strings, with a comma between them")
    return (pair[1].strip() == pair[2].strip()) == (_SAME_TEXT | _SAME_STRING)[directive]
