"""One way to rewrite an instruction, while it is being put together."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from gcnasm.frontend.rewriting.room import Register, Room, Spare, Value
from gcnasm.frontend.rewriting.steps import Step, Term, Unfit
from gcnasm.isa import Form, Isa
from gcnasm.isa.suggestions import Replacement

VCC: Register = ("vcc", 0)  # among those that are busy, it says that vcc holds something that a later step needs


class Job(NamedTuple):
    """What stays the same through the rewriting of one line."""

    isa: Isa
    source: Isa | None  # what the line was written for, if that is known
    room: Room


class Pending(NamedTuple):
    """A step that the target may not take yet, and the registers that a rewrite of it must leave alone."""

    step: Step
    busy: frozenset[Register]


@dataclass
class Draft:
    """The steps that take the place of `old`, and the registers that they need."""

    job: Job
    old: Step
    busy: set[Register]
    row: Replacement | None = None
    pending: list[Pending] = field(default_factory=list)
    spares: list[Spare] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def begin(cls, job: Job, old: Step, busy: Set[Register]) -> "Draft":
        return cls(job, old, set(busy))

    def add(self, step: Step) -> None:
        self.pending.append(Pending(step, frozenset(self.busy)))

    def write(self, head: str, *terms: Term | str) -> None:
        self.add(self.old.another(head, *terms))

    def take(self, letter: str, dwords: int = 1) -> Term:
        """Registers that are this draft's own from here on. Raises Unfit if none are free."""
        spare = self.job.room.spare(letter, dwords, self.busy)
        if spare is None:
            raise Unfit
        self.busy |= spare.registers
        self.spares.append(spare)
        self.remarks.append(spare.remark)
        return self.term(spare.text)

    @contextmanager
    def for_one_step(self) -> Iterator[None]:
        """The registers that are taken inside this are free again after it."""
        before = set(self.busy)
        yield
        self.busy = before

    def term(self, text: str) -> Term:
        return Term.fixed(text, self.old.scope)

    def is_needed(self, value: Value) -> bool:
        """No row relies on the other half of a temporary."""
        if value != "scc" and (self.old.operands[0].args[0].kind, self.old.operands[0].args[0].first) in self.busy:
            return False
        return self.job.room.is_needed(value)

    def forms(self) -> list[Form]:
        """Those on the target with the old step's mnemonic, and as many operands."""
        forms = [form for mnemonic in set(self.old.mnemonics) for form in self.job.isa.table.forms(mnemonic)]
        return [form for form in forms if len(form.slots) == len(self.old.operands)]

    def wait_for(self, load: Step) -> None:
        """Adds a wait until a load has finished. A flat one may count on either counter."""
        isa = self.job.isa
        forms = isa.table.forms(load.mnemonics[0]) or (self.job.source or isa).table.forms(load.mnemonics[0])
        if not forms:
            raise Unfit
        for line in isa.write_wait(dict.fromkeys(isa.counters_for(forms[0].operation), 0)):
            self.write(*line.split(" ", 1))
