"""Runs the lint rules, and says what they could not look at."""

from collections.abc import Callable

from gcnasm.cancellation import stop_if_cancelled
from gcnasm.diagnostics import Diagnostic, Report, Unchecked
from gcnasm.rules.context import LintContext
from gcnasm.rules.coverage import Coverage
from gcnasm.rules.function import functions_of
from gcnasm.rules.registry import all_rules

DOES_NOT_ASSEMBLE = "flow rules did not run: the source does not assemble"


def check(context: LintContext, wanted: Callable[[str], bool], *, flow: bool = True) -> Report:
    """Runs the rules whose names are wanted. Without `flow`, those that need the flow of control are left out."""
    chosen = [rule for name, rule in all_rules().items() if wanted(name)]
    findings: list[Diagnostic] = []
    for rule in chosen:
        stop_if_cancelled()
        if rule.check:
            findings += rule.check(context)

    report = Report(findings)
    reasons: list[str] = []
    if context.code is None:
        reasons.append(DOES_NOT_ASSEMBLE)
    elif flow:
        coverage = Coverage(context)
        for function in functions_of(context):
            for rule in chosen:
                stop_if_cancelled()
                if rule.check_function:
                    findings += rule.check_function(function)
            coverage.add(function)
        reasons, report.instructions, report.unchecked_instructions = coverage.summary()
    report.unchecked = [Unchecked(context.name, str(context.target), reason) for reason in reasons]
    return report
