"""Finds the simplest rewrite of an instruction that the target is sure to take."""

from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

from gcnasm.frontend.checker.matching import is_sure_to_fit
from gcnasm.frontend.rewriting.draft import Draft, Job
from gcnasm.frontend.rewriting.repairs import repairs_of, without_zero_offset
from gcnasm.frontend.rewriting.respelling import other_names, with_own_masks, with_own_modifiers, with_suffix_of
from gcnasm.frontend.rewriting.room import Register, Room, Spare
from gcnasm.frontend.rewriting.steps import Step, Unfit
from gcnasm.frontend.rewriting.templates import drafts_of
from gcnasm.frontend.rewriting.unaligned import in_pieces, may_be_unaligned
from gcnasm.isa import Isa
from gcnasm.isa.suggestions import Difference, Replacement, replacements

DEEPEST = 4  # how often what a rewrite has written may be rewritten in its turn


class Rewrite(NamedTuple):
    """What takes an instruction's place."""

    steps: list[Step]
    remarks: list[str]
    rows: list[Replacement]  # those that it has used, the outermost first
    spares: list[Spare]  # the registers that it overwrites


class _Place(NamedTuple):
    """Where a step stands among the rewrites that have led to it."""

    depth: int  # how many more may follow
    busy: frozenset[Register] = frozenset()
    rows: frozenset[int] = frozenset()  # the numbers of those under way, so that none goes round in a circle


class Rewriter:
    """Rewrites the instruction of one line. `allowed` says in what ways a result may differ."""

    def __init__(self, isa: Isa, source: Isa | None, room: Room, allowed: Collection[Difference] = ()) -> None:
        self._job = Job(isa, source, room)
        self._allowed = allowed

    def rewrite(self, step: Step, depth: int = DEEPEST, *, is_wrong: bool = False) -> Rewrite | None:
        """`is_wrong` says that the instruction does something else on the target, even if it assembles there."""
        return self._shallowest(step, _Place(depth), is_wrong=is_wrong)

    def by_row_with(self, step: Step, field: str) -> Rewrite | None:
        """By the first row that has a field, as if the target lacked the instruction."""
        rewrites = (
            self.by_row(step, rows) for rows in self._rows_for(step, is_lacking=True) if field in rows[0].fields
        )
        return next(filter(None, rewrites), None)

    def by_row(self, step: Step, rows: Sequence[Replacement]) -> Rewrite | None:
        """By one row, which is given for each expansion."""
        drafts = drafts_of(rows, step, self._job, frozenset())
        return next(filter(None, (self._finished(draft, _Place(DEEPEST)) for draft in drafts)), None)

    def respelled(self, step: Step) -> Rewrite | None:
        """The instruction itself, with the target's own modifiers and masks, if the target then takes it."""
        isa = self._job.isa
        if may_be_unaligned(step, self._job):
            return None
        try:
            own, notes = with_own_modifiers(with_own_masks(step, isa), isa)
        except Unfit:
            return None
        if all(is_sure_to_fit(head, args, isa) for head, args in own.expansions()):
            return Rewrite([own], notes, [], [])
        return None

    def advice(self, step: Step) -> Rewrite | None:
        """The words of the first row that has no instructions to offer, as a rewrite with no steps."""
        for rows in self._rows_for(step, is_lacking=False):
            for draft in () if rows[0].write else drafts_of(rows, step, self._job, frozenset()):
                return Rewrite([], draft.remarks, [rows[0]], [])
        return None

    def _shallowest(self, step: Step, place: _Place, *, is_wrong: bool = False) -> Rewrite | None:
        if not is_wrong and (as_it_is := self.respelled(step)):
            return as_it_is
        drafts = list(self._drafts(step, place, is_wrong=is_wrong)) if place.depth >= 0 else []
        for depth in range(place.depth + 1):
            for draft in drafts:
                if rewrite := self._finished(draft, place._replace(depth=depth)):
                    return rewrite
        return None

    def _finished(self, draft: Draft, place: _Place) -> Rewrite | None:
        """A draft, with each step that the target does not take rewritten in its turn."""
        whole = Rewrite([], list(draft.remarks), [draft.row] if draft.row else [], list(draft.spares))
        rows = place.rows | {row.number for row in whole.rows}
        for step, busy in draft.pending:
            with_suffix = with_suffix_of(draft.old, step) if len(draft.pending) == 1 and draft.row else None
            part = with_suffix and self.respelled(with_suffix)
            part = part or self._shallowest(step, _Place(place.depth - 1, busy, rows))
            if part is None:
                return None
            whole.steps.extend(part.steps)
            whole.remarks.extend(part.remarks)
            whole.rows.extend(part.rows)
            whole.spares.extend(part.spares)
        return whole

    def _drafts(self, step: Step, place: _Place, *, is_wrong: bool) -> Iterator[Draft]:
        job = self._job
        if may_be_unaligned(step, job):
            with suppress(Unfit):
                yield in_pieces(step, job, place.busy)
            return
        if job.source and not is_wrong and (shorter := without_zero_offset(step)):
            yield self._draft_of(step, shorter, place.busy)
        for rows in self._rows_for(step, is_lacking=is_wrong):
            row = rows[0]
            if row.write and row.number not in place.rows and (row.exact or row.differs in self._allowed):
                yield from drafts_of(rows, step, job, place.busy)
        for renamed in other_names(step, job.isa, job.source):
            yield self._draft_of(step, renamed, place.busy)
        if is_wrong or not job.isa.table.mnemonics.issuperset(step.mnemonics):
            return
        if list(step.head.texts) != step.mnemonics:  # without a suffix, the operands choose the encoding
            with suppress(Unfit):
                step = step.renamed(step.mnemonics)
                yield self._draft_of(step, step, place.busy)
        if job.source:
            yield from repairs_of(step, job, place.busy)

    def _draft_of(self, old: Step, new: Step, busy: Set[Register]) -> Draft:
        draft = Draft.begin(self._job, old, busy)
        draft.add(new)
        return draft

    def _rows_for(self, step: Step, *, is_lacking: bool) -> Iterator[list[Replacement]]:
        """Each row that serves all the expansions, with the mnemonic of each put in."""
        target = self._job.isa.target
        by_mnemonic = {
            mnemonic: {row.number: row for row in replacements(mnemonic, len(step.operands), target, is_lacking)}
            for mnemonic in set(step.mnemonics)
        }
        for number in by_mnemonic[step.mnemonics[0]]:
            if all(number in rows for rows in by_mnemonic.values()):
                yield [by_mnemonic[mnemonic][number] for mnemonic in step.mnemonics]
