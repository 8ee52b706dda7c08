"""`gcnasm isa` looks up instructions."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import click

from gcnasm.cli.options import completer, target_option
from gcnasm.cli.output import FAILED, say, show_table
from gcnasm.diagnostics import did_you_mean
from gcnasm.isa import Form, Slot, Target, all_targets, describe_targets, split_suffix, table_of, targets_with

# What each letter of an operand's `takes` stands for. isa_tables/README.md explains them.
_OPERAND_KINDS = {"v": "v", "a": "a", "s": "s", "c": "const", "l": "literal", "i": "imm"}
_MOST_LISTED = 400  # mnemonics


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
def command(mnemonic: str, target: Target | None) -> None:
    """Show an instruction's forms and the targets that have them, or list the mnemonics that contain a text.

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

    processors_by_row: dict[_FormRow, set[str]] = defaultdict(set)
    for shown in targets:
        if shown.name in processors:
            for form in table_of(shown).forms(name):
                processors_by_row[_form_row(form)].add(shown.name)
    # describe_targets says nothing of a generic target.
    rows = [(*row, describe_targets(names) or str(target)) for row, names in processors_by_row.items()]
    show_table((*_FormRow._fields, "targets"), rows)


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
    kinds = "|".join(_OPERAND_KINDS[letter] for letter in slot.takes)
    return f"{kinds}:{slot.type}"
