"""The rows of suggestions.toml on what an instruction does otherwise on the new target, as far as they matter at a line."""

import re
from collections.abc import Sequence

from gcnasm.codeobject import KernelInfo
from gcnasm.frontend import Statement
from gcnasm.frontend.rewriting import Room, Step
from gcnasm.frontend.rewriting.draft import Job
from gcnasm.frontend.rewriting.unaligned import may_be_unaligned
from gcnasm.isa import split_suffix
from gcnasm.isa.suggestions import Replacement, differences
from gcnasm.porting.subject import Subject


def differences_at(statement: Statement, room: Room, subject: Subject) -> list[Replacement]:
    def matters(row: Replacement) -> bool:
        if row.reads and not re.search(row.reads, statement.rest):
            return False
        if row.if_unaligned:
            return may_be_unaligned(Step.of_statement(statement), Job(subject.isa, subject.source_isa, room))
        return not row.if_needed or room.is_needed(row.if_needed)

    if subject.is_for_new_target(statement.line):
        return []
    rows = differences(split_suffix(statement.head)[0], subject.source_isa.target, subject.isa.target)
    return list(filter(matters, rows))


def is_warning(row: Replacement) -> bool:
    """Whether the instruction may stay as it is."""
    return row.differs is not None and not row.write


def caution_of(rows: Sequence[Replacement], kernels: Sequence[KernelInfo]) -> str | None:
    """How a result can differ, in the float modes of the kernels that run it."""

    def can_differ(row: Replacement) -> bool:
        settings = (kernel.descriptor[name] == value for kernel in kernels for name, value in row.same_if.items())
        return not (row.exact or (row.same_if and kernels and all(settings)))

    return "; ".join(dict.fromkeys(row.note for row in rows if can_differ(row))) or None
