"""Lint rules. Each is one module here: its file name is its name, and its docstring is its documentation.

A rule has `check_routine(routine)`, for what needs the flow of control, or `check(subject)`.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType

from gcnasm.diagnostics import Report, Unchecked, plural
from gcnasm.isa import isa_of
from gcnasm.rules.others import OTHER_RULES
from gcnasm.rules.subject import Routine, Subject

__all__ = ["Subject", "check", "descriptions", "rules"]


@cache
def rules() -> dict[str, ModuleType]:
    modules = (import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return {module.NAME: module for module in modules if hasattr(module, "NAME")}


def descriptions() -> dict[str, str]:
    """The documentation of every rule, those of the front end included."""
    return {name: (module.__doc__ or "").strip() for name, module in rules().items()} | OTHER_RULES


def check(subject: Subject, wanted: Callable[[str], bool], *, flow: bool = True) -> Report:
    chosen = [module for name, module in rules().items() if wanted(name)]
    findings = [found for module in chosen if hasattr(module, "check") for found in module.check(subject)]
    reasons = []
    if subject.code is None:
        reasons.append("flow rules did not run: the source does not assemble")
    elif not isa_of(subject.target).can_decode:
        reasons.append("flow rules did not run: gcnasm does not decode RDNA")
    elif flow:
        for routine in subject.routines():
            findings += [
                one for module in chosen if hasattr(module, "check_routine") for one in module.check_routine(routine)
            ]
            reasons += _gaps(routine)
    return Report(findings, [Unchecked(subject.name, str(subject.target), reason) for reason in reasons])


def _gaps(routine: Routine) -> list[str]:
    graph, gaps = routine.graph, []
    # A function's own return is a jump to its caller, and hides nothing.
    jumps = {
        graph.addresses[node] for node in graph.unfollowed if routine.kernel or routine[node].mnemonic != "s_setpc_b64"
    }
    for addresses, what in (
        (jumps, "a jump that could not be followed"),
        (graph.undecoded, "bytes that are no instruction"),
    ):
        if addresses:
            place = (
                routine.code.source_map.origin(min(addresses)) or f"{routine.name}{min(addresses) - routine.entry:+#x}"
            )
            more = f", and at {plural(len(addresses) - 1, 'more place')}" * (len(addresses) > 1)
            gaps.append(f"flow rules did not run on the code behind {what}, at {place}{more}")
    return gaps
