"""Makes findings of the hazards that only a certain instruction clears, for the rule wait-states."""

from collections.abc import Iterator

from gcnasm.analysis.sequences import Breach, breaches
from gcnasm.diagnostics import Diagnostic, Note
from gcnasm.isa import Flow
from gcnasm.isa.hazards import HazardSequence, sequences_of
from gcnasm.isa.hazards.register_sets import EVERYTHING
from gcnasm.rules.function import Function

_ORDINALS = ("first", "second")
_UNSEEN_CODE = "a caller or callee, for all that lint can see,"


def findings(function: Function, rule: str) -> Iterator[Diagnostic]:
    returns = any(function[node].operation.flow is Flow.INDIRECT_JUMP for node in function.graph.unfollowed)
    for hazard in sequences_of(function.isa):
        for breach in breaches(function.graph, hazard, has_unseen_caller=function.kernel is None and returns):
            if len(hazard.steps) - len(breach.nodes) <= hazard.is_begun_by_unseen_code:
                yield _finding(function, rule, hazard, breach)


def _finding(function: Function, rule: str, hazard: HazardSequence, breach: Breach) -> Diagnostic:
    *earlier, last = breach.nodes
    registers = "" if breach.registers == EVERYTHING else function.describe(breach.registers, last)
    unseen = [_UNSEEN_CODE] * (len(hazard.steps) - len(breach.nodes))
    says = hazard.says.format(*unseen, *(function[node].mnemonic for node in earlier), registers=registers)
    message = f"on {function.target.name}, {function[last].mnemonic} {says}"
    notes = [
        function.note(node, f"{hazard.name}: the {ordinal} is `{function.text(node)}`")
        for ordinal, node in zip(_ORDINALS[len(unseen) :], earlier, strict=False)
    ]
    if hazard.disputed:
        notes.append(Note(hazard.disputed))
    hint = hazard.help or f"put `{hazard.cure}` before it"
    insert = (hazard.cure,) if hazard.cure else ()
    return function.finding(
        last,
        rule,
        message,
        hint,
        *notes,
        severity="warning" if unseen else hazard.severity,
        insert=insert,
        variety=hazard.name,
    )
