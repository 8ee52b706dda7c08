"""An instruction as its line has it, set against what each expansion of the line has made."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gcnasm.frontend import Statement
from gcnasm.frontend.checker.matching import is_sure_to_fit
from gcnasm.frontend.expressions import NAMES
from gcnasm.frontend.macros.line_heads import split_line
from gcnasm.frontend.operands import Arg, arguments, read_arguments
from gcnasm.frontend.rewriting import Step, Term, Unfit
from gcnasm.frontend.source import Line
from gcnasm.isa import Isa

_PLACEHOLDER = re.compile(r"\\(?:\(\)|[@+])?")
_NUMBER = re.compile(r"\b\d\w*")
# Values that a symbol may have under other defines: one that is no inline constant, and an offset that is not 0.
_ANY_CONSTANT = "0x12345"
_ANY_OFFSET = "offset:4"


class Span(NamedTuple):
    """Where a statement is in its line, after any labels."""

    start: int
    end: int


def span_of(line: Line) -> Span:
    text = _masked(line.text)
    head = split_line(text)
    while head.sign == ":" and head.name:
        head = split_line(head.rest)
    return Span(len(text) - len(head.whole), len(text))


def step_of(line: Line, statements: Sequence[Statement]) -> Step:
    """Raises Unfit if the operands of the line cannot be paired with those of its expansions."""
    text = line.text[span_of(line).start :]
    head, *rest = text.split(None, 1)
    scope = tuple(statement.values or {} for statement in statements)
    written = _pieces(rest[0] if rest else "")
    expansions = [_paired(written, arguments(statement)) for statement in statements]
    terms = [_term(each, texts, scope) for each, *texts in zip(written, *expansions, strict=True)]
    heads = tuple(statement.head for statement in statements)
    return Step.of(Term(head if "\\" in head else head.lower(), heads, scope), terms)


def with_other_defines(step: Step, source: Isa) -> Step:
    """The step with one more expansion, in which each constant that comes from a symbol has an awkward value.

    A rewrite then holds for other values of those symbols, as far as the original does.
    """
    terms = [step.head, *step.operands, *step.modifiers]
    awkward = [step.head.texts[0], *map(_awkward, terms[1:])]
    if awkward == [term.texts[0] for term in terms]:
        return step
    scope = (*step.scope, step.scope[0])
    head, *others = (
        replace(term, texts=(*term.texts, text), scope=scope) for term, text in zip(terms, awkward, strict=True)
    )
    wider = Step.of(head, others)
    *_, (name, args) = wider.expansions()
    return wider if is_sure_to_fit(name, args, source) else step


def _awkward(term: Term) -> str:
    text = term.texts[0]
    args = term.all_args[0]
    if len(args) != 1 or not isinstance(args[0].value, int):
        return text
    if not NAMES.search(_NUMBER.sub("", text.removeprefix(args[0].name))):
        return text
    if args[0].kind == "number":
        return _ANY_CONSTANT
    return _ANY_OFFSET if args[0].name == "offset" else text


def _masked(text: str) -> str:
    """With each parameter made to look like a symbol of the same length."""
    return _PLACEHOLDER.sub(lambda match: "_" * len(match[0]), text)


def _pieces(text: str) -> list[str]:
    """The operands and modifiers in a text that may have parameters."""
    masked = _masked(text)
    pieces = []
    end = 0
    for arg in read_arguments(masked, None):
        start = masked.index(arg.text, end)
        end = start + len(arg.text)
        pieces.append(text[start:end])
    return pieces


def _paired(written: Sequence[str], args: Sequence[Arg]) -> list[str]:
    """What each piece has become. The last may be a parameter that stands for any number of modifiers."""
    if len(args) == len(written):
        return [arg.text for arg in args]
    last = len(written) - 1
    if last < 0 or len(args) < last or not written[last].startswith("\\"):
        raise Unfit
    if any(arg.kind != "modifier" for arg in args[last:]):
        raise Unfit
    return [*(arg.text for arg in args[:last]), " ".join(arg.text for arg in args[last:])]


def _term(written: str, texts: Sequence[str], scope: tuple[dict[str, int], ...]) -> Term:
    """An old source has a pair as the offset of a global access, of which the front end has kept the first."""
    if ":" in written and written.startswith("v") and all(text.startswith("v[") and ":" not in text for text in texts):
        written = written.partition(":")[0] + "]"
    return Term(written, tuple(texts), scope)
