"""Rewrites each line whose instruction the new target lacks, or does otherwise."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from gcnasm.codeobject import KernelInfo
from gcnasm.frontend import Kind, Statement
from gcnasm.frontend.checker.matching import is_sure_to_fit, mismatch
from gcnasm.frontend.checker.surroundings import Surroundings
from gcnasm.frontend.operands import arguments
from gcnasm.frontend.rewriting import Rewrite, Rewriter, Room, Step, Unfit
from gcnasm.frontend.rewriting.steps import PARAMETER
from gcnasm.frontend.source import Line
from gcnasm.isa import split_suffix
from gcnasm.isa.suggestions import Difference, Replacement, spelling_on
from gcnasm.porting.differences import caution_of, differences_at, is_warning
from gcnasm.porting.document import Edit
from gcnasm.porting.plan import OFFER_OF_EXPANSION, Plan
from gcnasm.porting.reasons import refusal_of, what_is_wrong
from gcnasm.porting.room import Apertures, LiveRoom
from gcnasm.porting.subject import Subject
from gcnasm.porting.written import span_of, step_of, with_other_defines

_NEEDS_APERTURE = re.compile(r"src_(?:private|shared)_base|SH_MEM_BASES|^scratch_", re.I)
_BLOCK_COMMENT = re.compile(r"/\*.*?\*/")


class Policy(NamedTuple):
    """How far a port goes."""

    # What a result may differ in. The next set is tried only if no rewrite is found with those before it.
    tolerances: Sequence[Collection[Difference]]
    knows_old_target: bool = True  # if that is only a guess, just the instructions that do not assemble are rewritten


FAITHFUL = Policy([[], ["rarely"], ["rarely", "in rounding"]])
FUSING = Policy([[], ["rarely", "in rounding"]])
ONLY_SAFE = Policy([[]], knows_old_target=False)


@dataclass
class Needs:
    """What the rewrites ask of one kernel."""

    counts: dict[str, int] = field(default_factory=dict)  # one past the highest temporary, by the letter of its file
    uses_vcc: bool = False
    apertures: dict[str, int] = field(default_factory=dict)  # the SGPR that is to hold each

    def reach(self, letter: str, count: int) -> None:
        self.counts[letter] = max(self.counts.get(letter, 0), count)


def rewrite_instructions(subject: Subject, plan: Plan, policy: Policy, done: Collection[Line] = ()) -> dict[str, Needs]:
    """Gives each kernel's needs, by its name. The lines that are `done` have been dealt with already."""
    positions_by_line: dict[Line, list[int]] = defaultdict(list)
    for position, statement in enumerate(subject.program.statements):
        if statement.kind is Kind.INSTRUCTION and statement.line not in done:
            positions_by_line[statement.line].append(position)
    porter = _Porter(subject, plan, policy)
    for line, positions in positions_by_line.items():
        if not line.text[span_of(line).start :].startswith("."):  # a signature writes its own for each target
            porter.port(line, positions)
    return porter.needs


class _Porter:
    def __init__(self, subject: Subject, plan: Plan, policy: Policy) -> None:
        self._subject = subject
        self._plan = plan
        self._policy = policy
        self._isa = subject.isa
        self._source = subject.source_isa
        self._text_only = Surroundings(subject.program, self._isa)
        statements = subject.program.statements
        may_need = policy.knows_old_target and not self._isa.features.has_aperture_registers
        may_need = may_need and any(_NEEDS_APERTURE.search(statement.text) for statement in statements)
        self._apertures = Apertures(subject, may_be_needed=may_need)
        self.needs: dict[str, Needs] = defaultdict(Needs)

    def port(self, line: Line, positions: list[int]) -> None:
        subject = self._subject
        each = (subject.program.statements[position] for position in positions)
        statements = list({(one.text, *(one.values or {}).values()): one for one in each}.values())
        room = LiveRoom(subject, positions, self._apertures) if subject.code else self._text_only.room_at(statements[0])
        kernels = subject.kernels_at(positions)
        rows = [row for statement in statements for row in self._differences(statement, room)]
        warnings = list(filter(is_warning, rows))
        demands = [row for row in rows if row not in warnings]
        culprit = next((statement for statement in statements if not self._fits(statement)), None)

        if culprit is None and not demands and not self._may_not_fit(line, statements):
            if caution := caution_of(warnings, kernels):
                self._plan.warn(line, caution)
            return
        culprit = culprit or statements[0]
        reason = what_is_wrong(culprit, demands, self._isa)
        rewrite = self._in_place(line, statements, room)
        if rewrite is None:
            self._refuse(statements, room, reason)
        elif obstacle := self._obstacle(positions, rewrite):
            self._plan.refuse(culprit, f"{reason}; {obstacle}")
        else:
            caution = caution_of([*warnings, *rewrite.rows], kernels)
            self._plan.add(_edit(line, rewrite, caution), reason, caution, takes_registers=bool(rewrite.spares))
            self._plan.moves_code |= not _is_respelling(rewrite)
            self._note_needs(rewrite, room, kernels)

    # Whether a line must change

    def _differences(self, statement: Statement, room: Room) -> list[Replacement]:
        return differences_at(statement, room, self._subject) if self._policy.knows_old_target else []

    def _fits(self, statement: Statement) -> bool:
        """What the checker cannot tell is left to the assembler."""
        head = statement.head
        args = arguments(statement)
        if mismatch(head, args, self._isa):
            return False
        if not self._policy.knows_old_target or self._subject.is_for_new_target(statement.line):
            return True
        if is_sure_to_fit(head, args, self._source) and not is_sure_to_fit(head, args, self._isa):
            return False
        return spelling_on(self._isa.target, head, self._source.target) in (head, None) or self._is_alias(head)

    def _is_alias(self, head: str) -> bool:
        """Whether the new target takes a name for the same operation as the old one does."""
        mnemonic, _ = split_suffix(head)
        return self._isa.table.forms(mnemonic)[0].operation == self._source.table.forms(mnemonic)[0].operation

    def _may_not_fit(self, line: Line, statements: Sequence[Statement]) -> bool:
        """Under other defines."""
        if not statements[0].values or not self._policy.knows_old_target:
            return False
        step = with_other_defines(Step.of_statement(statements[0]), self._source)
        return any(mismatch(head, args, self._isa) for head, args in step.expansions())

    # Its rewrite

    def _in_place(self, line: Line, statements: Sequence[Statement], room: Room) -> Rewrite | None:
        """One that serves every expansion, and still has each of the line's parameters."""
        with suppress(Unfit):
            step = step_of(line, statements)
            for candidate in (with_other_defines(step, self._source), step):
                rewrite = self._rewritten(candidate, statements, room)
                written = " ".join(each.written for each in rewrite.steps) if rewrite else ""
                if rewrite and _parameters(step.written) <= _parameters(written):
                    return rewrite
        return None

    def _rewritten(self, step: Step, statements: Sequence[Statement], room: Room) -> Rewrite | None:
        by_expansion = [[row for row in self._differences(each, room) if not is_warning(row)] for each in statements]
        firsts = [rows[0] for rows in by_expansion if rows]
        if firsts and (len(firsts) < len(statements) or len({row.number for row in firsts}) > 1):
            return None
        for allowed in self._policy.tolerances:
            rewriter = Rewriter(self._isa, self._source, room, allowed)
            if not firsts or firsts[0].if_unaligned:
                rewrite = rewriter.rewrite(step, is_wrong=self._is_other_operation(step))
            elif firsts[0].replaced_with:
                rewrite = rewriter.by_row_with(step, firsts[0].replaced_with)
            elif firsts[0].write:
                rewrite = rewriter.by_row(step, [*firsts, firsts[0]][: len(step.scope)])
            else:
                return None
            if rewrite:
                return rewrite
        return None

    def _is_other_operation(self, step: Step) -> bool:
        """Whether the new target assembles it, as something else."""
        fits = all(is_sure_to_fit(head, args, self._isa) for head, args in step.expansions())
        return (
            fits
            and self._source.table.mnemonics.issuperset(step.mnemonics)
            and not all(map(self._is_alias, step.mnemonics))
        )

    def _obstacle(self, positions: Sequence[int], rewrite: Rewrite) -> str | None:
        if len(rewrite.steps) == 1:
            return None
        for function, node, free in (site for position in positions for site in self._subject.sites[position]):
            if free.is_indexed(node):
                return "several instructions cannot take its place while s_set_gpr_idx_on is in effect"
            if any(function.graph.addresses[node] in table for table in function.graph.jump_tables):
                return "several instructions cannot take its place in a table of code that a jump counts into"
        return None

    def _refuse(self, statements: Sequence[Statement], room: Room, reason: str) -> None:
        """Says whether it is an expansion itself that has no rewrite, or only the line that makes them."""
        for statement in statements:
            is_right = self._fits(statement) and not self._differences(statement, room)
            if not is_right and not self._rewritten(Step.of_statement(statement), [statement], room):
                message, hint = refusal_of(statement, self._differences(statement, room), self._subject)
                self._plan.refuse(statement, message, hint)
                return
        call = statements[0].call
        owner = f"macro {call.name}" if call and call.is_macro else "line"
        message = f"{reason}; and this {owner} cannot be rewritten in place, so that one text serves all its expansions"
        self._plan.refuse(statements[0], message, OFFER_OF_EXPANSION)

    def _note_needs(self, rewrite: Rewrite, room: Room, kernels: Sequence[KernelInfo]) -> None:
        for kernel in kernels:
            needs = self.needs[kernel.name]
            for spare in rewrite.spares:
                needs.reach(spare.letter, spare.first + spare.dwords)
            needs.uses_vcc |= any(step.names("vcc") for step in rewrite.steps)
            for space in room.apertures_used if isinstance(room, LiveRoom) else ():
                needs.apertures[space] = self._apertures.sgprs[space]
                needs.reach("s", needs.apertures[space] + 1)


def _is_respelling(rewrite: Rewrite) -> bool:
    return len(rewrite.steps) == 1 and bool(rewrite.rows) and all(row.same for row in rewrite.rows)


def _parameters(text: str) -> set[str]:
    return {parameter.removesuffix("\\()") for parameter in PARAMETER.findall(text)}


def _edit(line: Line, rewrite: Rewrite, caution: str | None) -> Edit:
    """A new mnemonic alone leaves the rest of the line as it was, blanks and all."""
    start, end = span_of(line)
    old_head, _, old_rest = " ".join(line.text[start:].split()).partition(" ")
    in_same_case = str.upper if old_head.isupper() else str
    texts = [in_same_case(step.head.written) + step.written.removeprefix(step.head.written) for step in rewrite.steps]
    new_head, _, new_rest = texts[0].partition(" ")
    if len(texts) == 1 and not caution and new_rest.replace(" ", "") == old_rest.replace(" ", ""):
        return Edit(line.source, line.number, start, start + len(old_head), (new_head,))
    texts[-1] = " ".join([texts[-1], *_BLOCK_COMMENT.findall(line.source.rows[line.number - 1][start:end])])
    if caution:
        texts[0] += f"  /* may differ: {caution} */"
    return Edit(line.source, line.number, start, end, tuple(texts))
