"""Other ways to write an instruction that a target lacks.

isa_tables/suggestions.toml proposes them. Here they are given the instruction's operands and the registers that they
need, and one is offered only if the target is sure to take it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gcnasm.frontend.checker.matching import Mismatch, is_sure_to_fit
from gcnasm.frontend.checker.operand_hints import own_mask
from gcnasm.frontend.checker.surroundings import Surroundings
from gcnasm.frontend.checker.template_fields import Unfit, Written, fields_of, overlap
from gcnasm.frontend.operands import Arg, arguments, operands_of
from gcnasm.frontend.statements import Statement
from gcnasm.isa import Isa, Role, split_suffix, syntax
from gcnasm.isa.suggestions import (
    Replacement,
    advice_on_modifier,
    is_commutative,
    modifiers_taken,
    older_spellings,
    replacements,
)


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
        return "\n".join([*self.lines, f"({remarks})"] if remarks else self.lines)


class _Carry(NamedTuple):
    """One way to give a row the lane mask that it overwrites."""

    register: str
    remarks: Sequence[str] = ()
    before: Sequence[str] = ()  # the instructions that save and restore it
    after: Sequence[str] = ()


def suggest_replacement(statement: Statement, args: Sequence[Arg], around: Surroundings) -> Suggestion | None:
    """The first row that applies to the instruction, or else to it under an older name."""
    target = around.isa.target
    found = _from_rows(statement, args, around)
    if found and found.lines:
        return found
    for older in older_spellings(statement.head, target):
        renamed = statement._replace(text=f"{older} {statement.rest}".strip())
        if split_suffix(older)[0] not in around.isa.table.mnemonics:
            if suggestion := _from_rows(renamed, args, around):
                return suggestion._replace(respelling=None)
        elif suggestion := _checked(Suggestion([renamed.text], respelling=older), statement, around.isa):
            return suggestion
        elif not found:
            return Suggestion([], [f"its name on {target.name} is {older}"])
    return found


def suggest_modifiers(statement: Statement, modifier: str, isa: Isa) -> Suggestion | None:
    """The instruction with the target's own modifiers, or else advice on the one that it lacks."""
    if rewritten := _checked(Suggestion([statement.text]), statement, isa):
        return rewritten
    advice = advice_on_modifier(modifier, split_suffix(statement.head)[0], isa.target)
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


def _from_rows(statement: Statement, args: Sequence[Arg], around: Surroundings) -> Suggestion | None:
    mnemonic, _ = split_suffix(statement.head)
    for row in replacements(mnemonic, len(operands_of(args)), around.isa.target):
        for carry in _carries(row, statement, around):
            try:
                filled = _filled(row, carry, statement, args, around)
            except Unfit:
                break
            if not row.write:
                return filled
            for candidate in _with_suffixes(filled, statement):
                if suggestion := _checked(candidate, statement, around.isa):
                    return suggestion
    return None


def _carries(row: Replacement, statement: Statement, around: Surroundings) -> Iterator[_Carry]:
    """The ways to give a row its carry, the best first. Some encodings can write it only to vcc."""
    vcc = syntax.vcc_name(around.isa)
    if "carry" not in row.fields:
        yield _Carry("")
        return
    if len(row.write) > 1 and any(arg.name.startswith("vcc") for arg in arguments(statement)):
        if spare := around.spare("s", around.isa.mask_dwords):  # a later line may need vcc as a source
            yield _Carry(spare.text, [spare.remark])
        return
    reader = around.vcc_reader(statement)
    if reader is None:
        yield _Carry(vcc, ["this overwrites vcc, which is safe: nothing reads it before it is next written"])
        return
    origin = reader.origin()
    place = f"line {origin.line}" if reader.line.source is statement.line.source else str(origin)
    warning = f"vcc is live here: {reader.head} at {place} may read it"
    if spare := around.spare("s", around.isa.mask_dwords):
        yield _Carry(spare.text, [f"{warning}, so the carry goes to {spare.text}", spare.remark])
        move = f"s_mov_b{around.isa.wave_size}"
        remarks = [f"{warning}, so it is kept in {spare.text}", spare.remark]
        yield _Carry(vcc, remarks, [f"{move} {spare.text}, {vcc}"], [f"{move} {vcc}, {spare.text}"])
    elif not row.write:
        yield _Carry("a pair of SGPRs", [f"{warning}, and no pair is known to be free"])


def _filled(
    row: Replacement, carry: _Carry, statement: Statement, args: Sequence[Arg], around: Surroundings
) -> Suggestion:
    """A row's text for one instruction. Raises Unfit."""
    operands = operands_of(args)
    fields = fields_of(row, statement.head, args) | {"carry": carry.register}
    remarks = list(carry.remarks)
    is_apart = not any(overlap(operands[0], operands[index]) for index in row.apart)
    if not is_apart and "step" not in row.fields:
        raise Unfit
    needs_temp = "temp" in row.fields or not is_apart
    if needs_temp or "pair" in row.fields:
        spare = around.spare("v", 1 if needs_temp else 2)
        if spare is None:
            raise Unfit
        remarks.append(spare.remark)
        fields |= {"temp": spare.text, "pair": Written(spare.text)}
    if "step" in row.fields:
        fields["step"] = operands[0].text if is_apart else fields["temp"]
    if "flat_at_pair" in row.fields:
        fields["flat_at_pair"] = fields["flat_at_pair"].replace("{pair}", fields["pair"])
    written = [Written(operand.text) for operand in operands]
    try:
        lines = [line.format(*written, **fields).strip() for line in row.write]
        note = row.note.format(*written, **fields)
    except IndexError:  # it needs an operand that was not written
        raise Unfit from None
    respelling = lines[0].split()[0] if row.same else None
    return Suggestion([*carry.before, *lines, *carry.after] if lines else [], [note, *remarks], respelling, row)


def _with_suffixes(suggestion: Suggestion, statement: Statement) -> Iterator[Suggestion]:
    """One instruction keeps a suffix such as _e64 if it can. Without one, its operands and modifiers choose the form."""
    _, suffix = split_suffix(statement.head)
    if suffix and len(suggestion.lines) == 1:
        head, _, rest = suggestion.lines[0].partition(" ")
        respelling = suggestion.respelling and f"{head}_{suffix}"
        yield suggestion._replace(lines=[f"{head}_{suffix} {rest}"], respelling=respelling)
    yield suggestion


def _checked(suggestion: Suggestion, statement: Statement, isa: Isa) -> Suggestion | None:
    """A suggestion with the target's own modifiers, if the target is then sure to take each of its lines."""
    lines = []
    remarks = list(suggestion.remarks)
    for line in suggestion.lines:
        written, notes = _with_own_modifiers(_with_own_masks(statement._replace(text=line), isa), isa)
        if not is_sure_to_fit(written.head, arguments(written), isa):
            return None
        lines.append(written.text)
        remarks += notes
    respelling = suggestion.respelling if lines == list(suggestion.lines) else None
    return suggestion._replace(lines=lines, remarks=remarks, respelling=respelling)


def _with_own_masks(statement: Statement, isa: Isa) -> Statement:
    """An instruction with each lane mask as wide as the wave, as far as that takes no further register."""
    args = arguments(statement)
    operands = operands_of(args)
    forms = isa.table.forms(split_suffix(statement.head)[0])
    slots = next((form.slots for form in forms if len(form.slots) == len(operands)), ())
    texts = [arg.text for arg in operands]
    for index, slot in enumerate(slots):
        if slot.role is Role.LANE_MASK and operands[index].kind == "s":
            texts[index] = own_mask(operands[index], isa) or texts[index]
    if texts == [arg.text for arg in operands]:
        return statement
    modifiers = (arg.text for arg in args if arg.kind == "modifier")
    return statement._replace(text=" ".join([statement.head, ", ".join(texts), *modifiers]))


def _with_own_modifiers(statement: Statement, isa: Isa) -> tuple[Statement, list[str]]:
    """An instruction with each modifier that it lacks exchanged for the target's own, and the remarks on those."""
    mnemonic, _ = split_suffix(statement.head)
    args = arguments(statement)
    taken = modifiers_taken(mnemonic, isa.target)
    modifiers: list[str] = []
    notes = []
    for arg in args:
        if arg.kind != "modifier":
            continue
        advice = None if arg.name in taken else advice_on_modifier(arg.name, mnemonic, isa.target)
        if advice and advice.write is not None:
            modifiers += advice.write
            notes.append(advice.note)
        else:
            modifiers.append(arg.text)
    if not notes:
        return statement, []
    operands = ", ".join(arg.text for arg in operands_of(args))
    return statement._replace(text=" ".join([statement.head, operands, *dict.fromkeys(modifiers)])), notes
