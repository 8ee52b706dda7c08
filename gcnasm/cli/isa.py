"""`gcnasm isa` looks up instructions."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import click

from gcnasm.cli import isa_matrices
from gcnasm.cli.options import completer, target_option
from gcnasm.cli.output import FAILED, say, show_table
from gcnasm.diagnostics import did_you_mean
from gcnasm.isa import (
    Event,
    Form,
    Isa,
    Operation,
    Role,
    Slot,
    Space,
    Target,
    all_targets,
    describe_targets,
    features_of,
    isa_of,
    split_suffix,
    table_of,
    targets_with,
)
from gcnasm.isa.descriptions import describe

T = TypeVar("T")

# What each letter of an operand's `takes` stands for. isa_tables/README.md explains them.
_OPERAND_KINDS = {"v": "v", "h": "v.l|v.h", "a": "a", "s": "s", "c": "const", "l": "literal", "i": "imm"}
_MOST_LISTED = 400  # mnemonics


class _Meaning(NamedTuple):
    """What an instruction does on some targets."""

    description: str
    unit: str
    counters: str


class _FormRow(NamedTuple):
    """One form of an instruction, as it is printed."""

    form: str
    encoding: str
    opcode: str
    operands: str
    implicit: str
    modifiers: str


@click.command("isa")
@click.argument("mnemonic", shell_complete=completer(lambda: _mnemonics(all_targets().values())))
@target_option("Show this target alone.")
@click.option("--wave-size", type=click.Choice([32, 64]), help="Show RDNA for waves of this size. By default it is 32.")
def command(mnemonic: str, target: Target | None, wave_size: int | None) -> None:
    """Show what an instruction does, its forms and the targets that have them, or list the mnemonics that contain a text.

    For a matrix instruction it also shows the cycles, and which lane and register holds each element.

    \b
    Example:
      gcnasm isa v_add_u32
    """
    name, _suffix = split_suffix(mnemonic.lower())
    targets = [target] if target else [known for known in all_targets().values() if not known.generic]
    processors = set(targets_with(name))
    if not processors:
        _show_search(name, targets)
        return
    say(f"{name} is on {describe_targets(processors)}")
    if target and target.name not in processors:
        say(f"it is not on {target.name}")
        sys.exit(FAILED)

    isas = [isa_of(each, wave_size if features_of(each).has_wave32 else None) for each in targets]
    forms = [(form, isa) for isa in isas for form in isa.table.forms(name)]
    if not forms:
        say(f"it is not there in waves of {isas[-1].wave_size} lanes: try the other --wave-size")
        sys.exit(FAILED)

    meanings = _with_targets(forms, _meaning)
    for meaning, names in meanings.items():
        say(f"\nOn {names}:" if len(meanings) > 1 else "")
        say(meaning.description)
        say(f"class: {meaning.unit}; counter: {meaning.counters}")
    say("")
    rows = [(*row, names) for row, names in _with_targets(forms, lambda form, isa: _form_row(form)).items()]
    show_table((*_FormRow._fields, "targets"), rows)
    for facts, names in _with_targets(forms, isa_matrices.facts_of).items():
        if facts:
            isa_matrices.show(facts, names)


def _with_targets(forms: list[tuple[Form, Isa]], fact_of: Callable[[Form, Isa], T]) -> dict[T, str]:
    """Each value that a fact has among some forms, with the targets on which it has that."""
    targets: dict[T, set[str]] = defaultdict(set)
    for form, isa in forms:
        targets[fact_of(form, isa)].add(isa.target.name)
    # describe_targets says nothing of a generic target.
    return {fact: describe_targets(names) or ", ".join(names) for fact, names in targets.items()}


def _meaning(form: Form, isa: Isa) -> _Meaning:
    description = describe(form.operation)
    if form.is_dual:
        description += " It is half of a VOPD instruction, which is two operations with `::` between them."
    return _Meaning(description, form.operation.unit.value, _counters(form.operation, isa))


def _counters(operation: Operation, isa: Isa) -> str:
    """The counters that a wait for it must name."""
    if operation.event is None:
        return "none"
    text = isa.counter_of(operation.event).name
    of_stores = isa.counter_of(Event.VMEM_STORE).name
    if operation.event is Event.VMEM_ATOMIC and of_stores != text:
        text += f", or {of_stores} if it returns nothing"
    if operation.memory and operation.memory.space is Space.FLAT:
        text = f"{isa.counter_of(Event.LDS).name} and {text}"
    return text


def _mnemonics(targets: Iterable[Target]) -> set[str]:
    return {name for target in targets for name in table_of(target).mnemonics}


def _show_search(text: str, targets: list[Target]) -> None:
    """Lists the mnemonics that contain a text, or fails if there is none."""
    known = _mnemonics(targets)
    matches = sorted(name for name in known if text in name)
    if not matches:
        say(f"no instruction is called {text}: {did_you_mean(text, known) or 'try a part of its name'}", err=True)
        sys.exit(FAILED)
    rows = [(name, describe_targets(set(targets_with(name)))) for name in matches[:_MOST_LISTED]]
    show_table(("mnemonic", "targets"), rows)
    if len(matches) > _MOST_LISTED:
        say(f"and {len(matches) - _MOST_LISTED:,} more")


def _form_row(form: Form) -> _FormRow:
    operands = ", ".join(_operand_text(slot) for slot in form.slots)
    return _FormRow(
        form=form.name,
        encoding=form.encoding,
        opcode=str(form.opcode),
        operands="depend on its modifiers" if form.has_free_operands else operands,
        implicit=", ".join(entry.replace("r:", "reads ").replace("w:", "writes ") for entry in form.implicit),
        modifiers=" ".join(sorted(form.modifiers)),
    )


def _operand_text(slot: Slot) -> str:
    """An operand's fixed word, or the kinds that it takes and its type, as in v|s|const:f32."""
    if slot.word:
        return slot.word
    letters = slot.takes.replace("v", "") if slot.takes_half else slot.takes
    kinds = "|".join(_OPERAND_KINDS[letter] for letter in letters)
    is_whole_matrix = slot.role is Role.ACCUMULATOR and slot.dwords > 2  # its type is only that of a constant there
    return f"{kinds}:b{32 * slot.dwords}" if is_whole_matrix else f"{kinds}:{slot.type}"
