"""Other ways to write an instruction that a target lacks, as the help of a finding.

The package `rewriting` makes them. Lint offers only those that one row of the table gives, which are short.
"""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from gcnasm.diagnostics.wording import Offer
from gcnasm.frontend.checker.matching import Mismatch, is_sure_to_fit
from gcnasm.frontend.checker.surroundings import Surroundings
from gcnasm.frontend.operands import Arg
from gcnasm.frontend.rewriting import Rewrite, Rewriter, Step
from gcnasm.frontend.statements import Statement
from gcnasm.isa import Isa, split_suffix
from gcnasm.isa.suggestions import Difference, Replacement, advice_on_modifier, is_commutative, older_spellings


class Suggestion(NamedTuple):
    """What to write in place of an instruction."""

    lines: Sequence[str]  # none if the remarks say it all
    remarks: Sequence[str] = ()
    respelling: str | None = None  # a mnemonic that can take the old one's place with no other change
    row: Replacement | None = None

    @property
    def help(self) -> str:
        remarks = "; ".join(dict.fromkeys(remark for remark in self.remarks if remark))
        if not self.lines:
            return remarks
        offer = Offer("\n".join([*self.lines, f"({remarks})"] if remarks else self.lines))
        offer.statements = self.lines
        return offer


def suggest_replacement(statement: Statement, around: Surroundings) -> Suggestion | None:
    """The first row that applies to the instruction, or else to it under an older name."""
    isa = around.isa
    rewriter = Rewriter(isa, None, around.room_at(statement), get_args(Difference))
    step = Step.of_statement(statement)
    older_names = older_spellings(statement.head, isa.target)
    rewrite = None if rewriter.respelled(step) else rewriter.rewrite(step, depth=1 if older_names else 0)
    if rewrite:
        if len(rewrite.steps) > 1 and not isa.features.has_wave32:
            rewrite.remarks.append("`gcnasm port` makes such rewrites for you")
        return _suggestion_of(rewrite, step)
    if advice := rewriter.advice(step):
        return _suggestion_of(advice, step)
    for older in older_names:
        if split_suffix(older)[0] in isa.table.mnemonics:
            return Suggestion([], [f"its name on {isa.target.name} is {older}"])
        if advice := rewriter.advice(step.renamed([older])):
            return _suggestion_of(advice, step)
    return None


def suggest_modifiers(statement: Statement, modifier: str, around: Surroundings) -> Suggestion | None:
    """The instruction with the target's own modifiers, or else advice on the one that it lacks."""
    step = Step.of_statement(statement)
    if rewrite := Rewriter(around.isa, None, around.room_at(statement)).respelled(step):
        return Suggestion([rewrite.steps[0].written], rewrite.remarks)
    advice = advice_on_modifier(modifier, split_suffix(statement.head)[0], around.isa.target)
    if advice is None:
        return None
    if advice.write is None:
        return Suggestion([], [advice.note])
    return Suggestion([], [f"write {' '.join(advice.write)}" if advice.write else "delete it", advice.note])


def suggest_exchange(statement: Statement, args: Sequence[Arg], miss: Mismatch, isa: Isa) -> str | None:
    """The help for a bad second source that would do as the first, which alone can be a literal."""
    if len(args) != 3 or miss.argument != 2 or not is_commutative(statement.head):
        return None
    result, first_source, second_source = args
    exchanged = [result, second_source, first_source]
    if not is_sure_to_fit(statement.head, exchanged, isa):
        return None
    return f"put it first: {statement.head} {', '.join(arg.text for arg in exchanged)}"


def _suggestion_of(rewrite: Rewrite, old: Step) -> Suggestion:
    steps = rewrite.steps
    has_same_operands = not old.operands or all(
        step.written.partition(" ")[2] == old.written.partition(" ")[2] for step in steps
    )
    is_respelling = steps and has_same_operands and all(row.same for row in rewrite.rows)
    row = rewrite.rows[0] if rewrite.rows else None
    return Suggestion(
        [step.written for step in steps], rewrite.remarks, steps[0].head.written if is_respelling else None, row
    )
