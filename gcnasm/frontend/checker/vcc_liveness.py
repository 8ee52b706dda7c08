"""Where vcc holds a value that may still be read, worked out from a program's text.

The program does not assemble, so there is nothing to decode, and some of its instructions are another target's. Whatever
cannot be followed, such as a jump through a register, counts as reading vcc.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from gcnasm.frontend.operands import Arg, arguments, operands_of
from gcnasm.frontend.statements import Kind, Statement
from gcnasm.isa import Flow, Form, Target, all_targets, split_suffix, syntax, table_of, targets_with

_LOW = 1
_HIGH = 2
_BOTH = _LOW | _HIGH
_HALVES = {"vcc": _BOTH, "vcc_lo": _LOW, "vcc_hi": _HIGH, "vccz": _BOTH, "src_vccz": _BOTH}
_NUMBERED_LABEL = re.compile(r"(\d+)([bf])")
_RAW_WORDS = (".long", ".int", ".word", ".4byte", ".quad", ".byte", ".short", ".incbin")  # which may be instructions


class _Effect(NamedTuple):
    """What one statement does to the halves of vcc, and where control goes from it."""

    reads: int = 0
    writes: int = 0
    falls_through: bool = True
    label: str | None = None  # to which it may branch


def vcc_readers(statements: Sequence[Statement], target: Target) -> dict[int, int]:
    """For each position after which vcc is live, the position of a statement that may read it."""
    labels = defaultdict(list)
    for position, statement in enumerate(statements):
        if statement.label:
            labels[statement.label].append(position)
    by_text: dict[str, _Effect] = {}
    effects = []
    branches_to = defaultdict(list)
    for position, statement in enumerate(statements):
        if statement.text not in by_text:
            by_text[statement.text] = _effect(statement, target)
        effect = by_text[statement.text]
        if effect.label:
            destination = _position_of(effect.label, position, labels)
            if destination is None:
                effect = effect._replace(reads=_BOTH)
            else:
                branches_to[destination].append(position)
        effects.append(effect)
    return _spread_back(_HIGH, effects, branches_to) | _spread_back(_LOW, effects, branches_to)


def _spread_back(half: int, effects: list[_Effect], branches_to: dict[int, list[int]]) -> dict[int, int]:
    """Follows each read of one half back to the writes that reach it."""
    readers: dict[int, int] = {}
    live_before = [(position, position) for position, effect in enumerate(effects) if effect.reads & half]
    while live_before:
        position, reader = live_before.pop()
        earlier = list(branches_to.get(position, ()))
        if position and effects[position - 1].falls_through:
            earlier.append(position - 1)
        for previous in earlier:
            if previous not in readers:
                readers[previous] = reader
                if not (effects[previous].writes | effects[previous].reads) & half:
                    live_before.append((previous, reader))
    return readers


def _position_of(label: str, branch: int, labels: dict[str, list[int]]) -> int | None:
    numbered = _NUMBERED_LABEL.fullmatch(label)
    if numbered is None:
        return labels[label][0] if label in labels else None
    positions = labels.get(numbered[1], [])
    index = bisect_left(positions, branch) - (numbered[2] == "b")
    return positions[index] if 0 <= index < len(positions) else None


def _effect(statement: Statement, target: Target) -> _Effect:
    if statement.kind is not Kind.INSTRUCTION:
        return _Effect(reads=_BOTH if statement.head in _RAW_WORDS else 0)
    operands = operands_of(arguments(statement))
    mnemonic, _ = split_suffix(statement.head)
    form = _form_of(mnemonic, len(operands), target)
    if form is None:
        has_carry_in = any("r:vcc" in other.implicit for other in table_of(target).forms(mnemonic))
        return _Effect(reads=_BOTH if has_carry_in or "vcc" in statement.text else 0)
    reads = _halves_used("r", form, operands) | _halves_used("rw", form, operands)
    writes = _halves_used("w", form, operands)
    if any(operand.kind == "unknown" and "vcc" in operand.text for operand in operands):
        reads = _BOTH
    match form.operation.flow:
        case Flow.NEXT:
            return _Effect(reads, writes)
        case Flow.END:
            return _Effect(falls_through=False)
        case Flow.BRANCH:
            return _Effect(reads, writes, falls_through=False, label=statement.rest)
        case Flow.CONDITIONAL:
            return _Effect(reads, writes, label=statement.rest)
    return _Effect(reads=_BOTH)


def _halves_used(access: str, form: Form, operands: Sequence[Arg]) -> int:
    """The halves of vcc to which an instruction has one kind of access, whether or not it names them."""
    vcc_slots = [slot for slot in form.slots if slot.word == "vcc"]
    if any(slot.access == access for slot in vcc_slots) or (not vcc_slots and f"{access}:vcc" in form.implicit):
        return _BOTH
    slots = form.slots if len(form.slots) == len(operands) else syntax.slots_without_optional(form)
    halves = 0
    for operand, slot in zip(operands, slots, strict=False):
        if slot.access == access:
            halves |= _HALVES.get(operand.name, 0)
    return halves


@cache
def _form_of(mnemonic: str, operand_count: int, target: Target) -> Form | None:
    """A form with so many operands, on the target or else on another. One whose masks need not be vcc is preferred."""
    others = [other for name, other in all_targets().items() if name in targets_with(mnemonic)]
    for processor in [target, *others]:
        forms = table_of(processor).forms(mnemonic)
        fitting = [form for form in forms if len(form.slots) == operand_count or syntax.has_own_syntax(form)]
        if fitting:
            return min(fitting, key=lambda form: sum(slot.word == "vcc" for slot in form.slots))
        for form in forms:
            if len(syntax.slots_without_optional(form)) == operand_count:
                return form
    return None
