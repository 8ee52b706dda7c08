"""An instruction in the target's own words: its mnemonic, its modifiers, and the width of its lane masks."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gcnasm.frontend.checker.operand_hints import own_mask
from gcnasm.frontend.rewriting.steps import Step, Term, Unfit
from gcnasm.isa import Isa, Role, split_suffix
from gcnasm.isa.suggestions import advice_on_modifier, modifiers_taken, older_spellings, spelling_on


def other_names(step: Step, isa: Isa, source: Isa | None) -> Iterator[Step]:
    """The same operation as the target calls it, if the source's target is known; and then under its older names."""
    choices = [older_spellings(head, isa.target) for head in step.head.texts]
    if source:
        for head, of_head in zip(step.head.texts, choices, strict=True):
            if (name := spelling_on(isa.target, head, source.target)) not in (None, head):
                of_head.insert(0, name or head)
    for heads in zip(*choices, strict=False):
        with suppress(Unfit):
            yield step.renamed(heads)


def with_suffix_of(old: Step, new: Step) -> Step | None:
    """An instruction with the suffix, such as _e64, of the one that it stands for."""
    suffixes = [split_suffix(head)[1] for head in old.head.texts]
    if not all(suffixes) or list(new.head.texts) != new.mnemonics:
        return None
    try:
        heads = [f"{mnemonic}_{suffix}" for mnemonic, suffix in zip(new.mnemonics, suffixes, strict=True)]
        return replace(new, head=old.renamed(heads).head)
    except Unfit:
        return None


def with_own_masks(step: Step, isa: Isa) -> Step:
    """With each lane mask as wide as the wave, as far as that takes no further register."""
    forms = isa.table.forms(step.mnemonics[0])
    slots = next((form.slots for form in forms if len(form.slots) == len(step.operands)), ())
    for index, slot in enumerate(slots):
        term = step.operands[index]
        if slot.role is Role.LANE_MASK and not term.has_parameter and term.all_args[0][0].kind == "s":
            step = step.with_operand(index, Term.fixed(own_mask(term.all_args[0][0], isa) or term.written, step.scope))
    return step


def with_own_modifiers(step: Step, isa: Isa) -> tuple[Step, list[str]]:
    """With each modifier that it lacks exchanged for the target's own, and the remarks on those."""
    mnemonic = step.mnemonics[0]
    taken = modifiers_taken(mnemonic, isa.target)
    modifiers: dict[str, Term] = {}  # by their texts, so that none is written twice
    notes = []
    for term in step.modifiers:
        name = "" if term.has_parameter else term.all_args[0][0].name
        advice = advice_on_modifier(name, mnemonic, isa.target) if name and taken and name not in taken else None
        if advice and advice.write is not None:
            modifiers |= {text: Term.fixed(text, step.scope) for text in advice.write}
            notes.append(advice.note)
        else:
            modifiers[term.written] = term
    return replace(step, modifiers=tuple(modifiers.values())), notes
