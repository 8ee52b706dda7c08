"""Runs the lint rules, and says what they could not look at."""

from collections.abc import Callable, Iterator

from gcnasm.diagnostics import Diagnostic, Report, Unchecked, plural
from gcnasm.isa import Flow
from gcnasm.rules.context import LintContext
from gcnasm.rules.function import Function, functions_of
from gcnasm.rules.registry import all_rules


def check(context: LintContext, wanted: Callable[[str], bool], *, flow: bool = True) -> Report:
    """Runs the rules whose names are wanted. Without `flow`, those that need the flow of control are left out."""
    chosen = [rule for name, rule in all_rules().items() if wanted(name)]
    findings: list[Diagnostic] = []
    for rule in chosen:
        if rule.check:
            findings += rule.check(context)

    reasons: list[str] = []
    if context.code is None:
        reasons.append("flow rules did not run: the source does not assemble")
    elif not context.isa.can_decode:
        reasons.append("flow rules did not run: gcnasm does not decode RDNA")
    elif flow:
        for function in functions_of(context):
            for rule in chosen:
                if rule.check_function:
                    findings += rule.check_function(function)
            reasons += _unreached_code(function)
    return Report(findings, [Unchecked(context.name, str(context.target), reason) for reason in reasons])


def _unreached_code(function: Function) -> Iterator[str]:
    """A reason for each kind of place at which the function's graph stops short."""
    graph = function.graph
    jumps = set()
    for node in graph.unfollowed:
        # A function's own return is a jump to its caller, and hides nothing.
        is_return = function.kernel is None and function[node].operation.flow is Flow.INDIRECT_JUMP
        if not is_return:
            jumps.add(graph.addresses[node])
    if jumps:
        yield _reason(function, "a jump that could not be followed", jumps)
    if graph.undecoded:
        yield _reason(function, "bytes that are no instruction", graph.undecoded)


def _reason(function: Function, obstacle: str, addresses: set[int]) -> str:
    first = min(addresses)
    place = function.code.source_map.origin(first) or f"{function.name}{first - function.entry:+#x}"
    reason = f"flow rules did not run on the code behind {obstacle}, at {place}"
    if len(addresses) > 1:
        reason += f", and at {plural(len(addresses) - 1, 'more place')}"
    return reason
