"""A path through a kernel has no `s_endpgm`, so the wave runs on into whatever follows it in memory."""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import Kind
from gcnasm.rules.context import Function

NAME = "missing-endpgm"


def check_function(routine: Function) -> Iterator[Diagnostic]:
    if routine.kernel and not routine.graph.addresses and not routine.graph.undecoded:
        origin = routine.context.descriptor_origin(routine.kernel, "kernel")
        yield routine.context.finding(NAME, f"{routine.name} has no instructions", origin, kernel=routine.name)
    for node in sorted(routine.graph.runs_off) if routine.kernel else ():
        while (
            _is_padding(routine, node)
            and routine.graph.predecessors[node]
            and min(routine.graph.predecessors[node]) < node
        ):
            node = min(routine.graph.predecessors[node])
        if routine[node].mnemonic not in ("s_trap", "s_sethalt") and not routine.graph.in_call[node]:
            message = f"after {routine[node].mnemonic}, the wave can run past the end of {routine.name}"
            yield routine.finding(node, NAME, message, "end this path with s_endpgm")


def _is_padding(routine: Function, node: int) -> bool:
    statement = routine.statement(node)
    return routine[node].mnemonic == "s_nop" and (statement is None or statement.kind is not Kind.INSTRUCTION)
