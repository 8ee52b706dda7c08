"""Puts the parts of a port together."""

from gcnasm.porting.counts import update_counts
from gcnasm.porting.descriptors import WrittenDescriptor, drop_unknown_directives
from gcnasm.porting.distances import refuse_instructions_as_data, refuse_numeric_distances
from gcnasm.porting.entry import Entry
from gcnasm.porting.flat_scratch import delete_old_setup
from gcnasm.porting.instructions import ONLY_SAFE, Policy, rewrite_instructions
from gcnasm.porting.plan import Plan
from gcnasm.porting.subject import Subject
from gcnasm.porting.target_names import rename_target
from gcnasm.porting.waits import saturate_waits


def plan_port(subject: Subject, policy: Policy) -> Plan:
    """All but the waits and the wait states, which lint finds in the result."""
    plan = Plan(subject.program)
    needs = rewrite_instructions(subject, plan, policy, done=delete_old_setup(subject, plan))
    saturate_waits(subject, plan)
    refuse_instructions_as_data(subject, plan)
    refuse_numeric_distances(subject, plan)

    descriptors = [WrittenDescriptor(kernel, subject, plan) for kernel in subject.original.kernels]
    written = [descriptor for descriptor in descriptors if descriptor.is_written]
    for descriptor in descriptors:
        Entry(descriptor, needs[descriptor.kernel.name], subject, plan).port()
    for descriptor in written:
        drop_unknown_directives(descriptor, subject, plan)
    update_counts(written, needs, subject, plan)
    rename_target(subject, plan)
    return plan


def plan_fixes(subject: Subject) -> Plan | None:
    """Only the exact rewrites of instructions that do not assemble. None if code may not move."""
    plan = Plan(subject.program, may_inline=False)
    needs = rewrite_instructions(subject, plan, ONLY_SAFE)
    saturate_waits(subject, plan)
    if plan.moves_code and not subject.context.can_move_code:
        return None
    descriptors = [WrittenDescriptor(kernel, subject, plan) for kernel in subject.original.kernels]
    update_counts([descriptor for descriptor in descriptors if descriptor.is_written], needs, subject, plan)
    return plan
