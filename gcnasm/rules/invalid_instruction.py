"""Control reaches bytes that are no instruction of the target: a wrong `.long`, or data with no jump around it."""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import Kind
from gcnasm.rules.context import Function

NAME = "invalid-instruction"


def check_function(routine: Function) -> Iterator[Diagnostic]:
    if routine.kernel is None:  # without one, nothing says that the bytes were meant to run
        return
    for address in sorted(routine.graph.undecoded):
        statement = routine.statement_at(address)
        if statement is None or statement.kind is not Kind.INSTRUCTION:
            message = f"the wave can reach these bytes, and they are not a {routine.target.name} instruction"
            yield routine.code.finding(
                routine.name, routine.entry, address, NAME, message, "correct them, or end the path before them"
            )
