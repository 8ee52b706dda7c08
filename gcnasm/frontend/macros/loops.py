"""The loops: .rept, .irp and .irpc."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from gcnasm import limits
from gcnasm.frontend.errors import LineError
from gcnasm.frontend.macros.arguments import parse_list
from gcnasm.frontend.macros.expansion import Expansion, Frame
from gcnasm.frontend.macros.line_heads import LOOPS, NAME_THEN_REST
from gcnasm.frontend.macros.macro import Macro, Parameter, TooLong
from gcnasm.frontend.source import TextLine
from gcnasm.frontend.statements import Statement, quick_call


def counted_loop(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out .rept."""
    body = expansion.take_body(here, LOOPS, (".endr",))
    count = expansion.evaluate(text)
    if count < 0:
        raise LineError(f"the count of this {directive} is negative ({count})")
    loop = Macro(directive, [], body)
    lines = _lines_of_rounds(expansion, here, loop, repeat((), count), expansion.altmacro, serial=None)
    _open_loop(expansion, here, loop, lines, count, arguments="")


def list_loop(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out .irp, which has a round for each value, and .irpc, which has one for each character."""
    body = expansion.take_body(here, LOOPS, (".endr",))
    match = NAME_THEN_REST.fullmatch(text)
    if not match or not match["comma"]:
        raise LineError(f"{directive} takes a name, a comma and values")
    name, _, arguments = match.groups()
    values = parse_list(arguments, expansion.evaluate if expansion.altmacro else None)
    if directive == ".irpc":
        values = list("".join(values))
    loop = Macro(directive, [Parameter(name)], body)
    rounds = zip(values)  # each with one argument
    lines = _lines_of_rounds(expansion, here, loop, rounds, expansion.altmacro, expansion.macro_calls)
    _open_loop(expansion, here, loop, lines, len(values), arguments)


def end_loop(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Refuses an .endr. One that closes a loop is taken along with the loop's body, and never comes here."""
    expansion.report_unopened(here, f"{directive} has no .rept or .irp before it")


def _open_loop(
    expansion: Expansion, here: Statement, loop: Macro, lines: Iterator[TextLine], count: int, arguments: str
) -> None:
    if count > limits.LOOP_ITERATIONS:
        expansion.stop_at_limit(here, f"this loop runs {count:,} times; the limit is {limits.LOOP_ITERATIONS:,}")
    outer_conditions = len(expansion.conditions)
    if not loop.body or not count:  # there is nothing to run, but each round counts as a line
        expansion.push(here, Frame(iter(()), here.call, outer_conditions), count)
        return
    call = quick_call((loop.name, here.line, here.call, False))
    expansion.push(here, Frame(lines, call, outer_conditions, loop, arguments, count), 0)


def _lines_of_rounds(
    expansion: Expansion,
    here: Statement,
    loop: Macro,
    rounds: Iterable[Sequence[str]],
    altmacro: bool,
    serial: int | None,
) -> Iterator[TextLine]:
    """A loop's lines, given the arguments of each round. A round is counted as it begins, since .exitm may end all."""
    body = loop.body
    is_same_each_round = not loop.parameters and not any("\\" in text for text, _ in body)
    for values in rounds:
        expansion.lines_supplied += len(body)
        if expansion.lines_supplied > expansion.check_at_lines:
            expansion.check_limits(here)
        if is_same_each_round:
            yield from body
            continue
        try:
            yield from loop.expand(values, altmacro, serial)
        except TooLong as error:
            expansion.stop_at_limit(here, str(error))
