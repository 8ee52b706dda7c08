"""Waits that name more operations than the new target's counters can hold."""

import re

from gcnasm.frontend import Kind
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.porting.plan import OFFER_OF_EXPANSION, Plan
from gcnasm.porting.subject import Subject

_NEXT_COUNTER = re.compile(r"(?<=\))\s*[&,]?\s*[a-z]+cnt\b")


def saturate_waits(subject: Subject, plan: Plan) -> None:
    """`vmcnt_sat(N)` waits for the most that the counter holds if N is more. No more can then be in flight."""
    old_limits = {counter.name: counter.largest for counter in subject.source_isa.counters}
    shrunk = [counter for counter in subject.isa.counters if counter.largest < old_limits[counter.name]]
    for counter in shrunk:
        call = re.compile(rf"\b{counter.name}(?=\s*\()")
        for statement in subject.program.statements:
            found = call.search(statement.text) if statement.kind is Kind.INSTRUCTION else None
            if not found:
                continue
            up_to_next_counter, *_ = _NEXT_COUNTER.split(statement.text[found.end() :])
            count = try_evaluate(up_to_next_counter.strip(), statement.values)
            if count is not None and count <= counter.largest:
                continue
            reason = f"{counter.name} holds at most {counter.largest} on {subject.isa.target.name}"
            if written := call.search(statement.line.text):
                plan.replace(statement.line, *written.span(), [f"{counter.name}_sat"], reason)
            else:
                plan.refuse(statement, f"{reason}, and this count comes from an argument", OFFER_OF_EXPANSION)
