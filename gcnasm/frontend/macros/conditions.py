"""The .if family."""

import re
from collections.abc import Callable

from gcnasm.frontend.errors import LineError
from gcnasm.frontend.expressions import NAME
from gcnasm.frontend.macros.expansion import Expansion, OpenCondition
from gcnasm.frontend.source import STRING
from gcnasm.frontend.statements import Statement

_NUMERIC_TESTS: dict[str, Callable[[int], bool]] = {
    ".if": bool,
    ".ifne": bool,
    ".elseif": bool,
    ".ifeq": lambda value: value == 0,
    ".ifge": lambda value: value >= 0,
    ".ifgt": lambda value: value > 0,
    ".ifle": lambda value: value <= 0,
    ".iflt": lambda value: value < 0,
}
_SYMBOL = re.compile(f"{NAME}|{STRING}")
_TWO_TEXTS = re.compile(rf'((?:{STRING}|[^,"])*),(.*)')
_TWO_STRINGS = re.compile(rf"({STRING})\s*,\s*({STRING})")


def open_condition(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out any kind of .if. Inside a branch that is skipped, it is not tested."""
    condition = OpenCondition(here, expansion.is_skipping)
    expansion.conditions.append(condition)
    _begin_branch(expansion, condition, here, directive, text)


def next_branch(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out .elseif and .else."""
    if not _has_opener(expansion, here):
        expansion.conditions.append(OpenCondition(here, is_settled=True))  # so that this branch is skipped
    condition = expansion.conditions[-1]
    if condition.had_else:
        raise LineError(f"{directive} cannot follow .else")
    condition.is_active = False
    condition.had_else = directive == ".else"
    _begin_branch(expansion, condition, here, directive, text)


def close_condition(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out .endif."""
    conditions = expansion.conditions
    if not _has_opener(expansion, here):
        return
    conditions.pop()
    expansion.is_skipping = not conditions[-1].is_active if conditions else False


def _has_opener(expansion: Expansion, here: Statement) -> bool:
    """Whether a condition is open. If none is, the error goes to any earlier line that took one from outside its macro."""
    if len(expansion.conditions) > expansion.frames[-1].outer_conditions:
        return True
    expansion.reached_out = expansion.reached_out or here
    if not expansion.conditions:
        expansion.report_unopened(expansion.reached_out, f"{expansion.reached_out.head} has no .if before it")
    return bool(expansion.conditions)


def _begin_branch(expansion: Expansion, condition: OpenCondition, here: Statement, directive: str, text: str) -> None:
    """Takes a branch or skips it. If its test is faulty, it and all later ones are skipped, and add no errors."""
    expansion.is_skipping = True
    if condition.is_settled:
        return
    condition.is_settled = True
    if directive in _NUMERIC_TESTS:
        is_taken = _NUMERIC_TESTS[directive](expansion.evaluate(text))
    else:
        is_taken = _passes_text_test(expansion, directive, text)
    if is_taken:
        expansion.branches_taken.add(here.line)
        condition.is_active = True
        expansion.is_skipping = False
    else:
        condition.is_settled = False


def _passes_text_test(expansion: Expansion, directive: str, text: str) -> bool:
    """The outcome of a directive whose operands are not an expression."""
    match directive:
        case ".else":
            return True
        case ".ifb":
            return not text
        case ".ifnb":
            return bool(text)
        case ".ifdef":
            return _is_defined(expansion, directive, text)
        case ".ifndef" | ".ifnotdef":
            return not _is_defined(expansion, directive, text)
        case ".ifc":
            return _are_equal(_TWO_TEXTS, directive, text)
        case ".ifnc":
            return not _are_equal(_TWO_TEXTS, directive, text)
        case ".ifeqs":
            return _are_equal(_TWO_STRINGS, directive, text)
        case ".ifnes":
            return not _are_equal(_TWO_STRINGS, directive, text)
    raise AssertionError(f"{directive} has no test")


def _is_defined(expansion: Expansion, directive: str, text: str) -> bool:
    if not _SYMBOL.fullmatch(text):
        raise LineError(f"{directive} takes the name of one symbol")
    return expansion.symbols.is_defined(text.strip('"'))


def _are_equal(pattern: re.Pattern[str], directive: str, text: str) -> bool:
    pair = pattern.fullmatch(text)
    if not pair:
        raise LineError(f"{directive} takes two strings, with a comma between them")
    first, second = pair.groups()
    return first.strip() == second.strip()
