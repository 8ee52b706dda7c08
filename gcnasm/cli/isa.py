"""gcnasm isa"""

import sys
from collections import defaultdict
from collections.abc import Iterable

import click

from gcnasm.cli.options import completer, target_option
from gcnasm.cli.output import FAILED, say, show_table
from gcnasm.diagnostics import did_you_mean
from gcnasm.isa import Form, Slot, Target, all_targets, describe_targets, split_suffix, table_of, targets_with

_TAKES = {"v": "v", "a": "a", "s": "s", "c": "const", "l": "literal", "i": "imm"}
_MOST_LISTED = 400


@click.command("isa")
@click.argument("mnemonic", shell_complete=completer(lambda: _mnemonics(all_targets().values())))
@target_option("Show this target alone.")
def command(mnemonic: str, target: Target | None) -> None:
    """Show an instruction's forms and the targets that have them, or list the mnemonics that contain a text.

    \b
    Example:
      gcnasm isa v_add_u32
    """
    name = split_suffix(mnemonic.lower())[0]
    targets = [target] if target else [one for one in all_targets().values() if not one.generic]
    owners = targets_with(name)
    if not owners:
        _search(name, targets)
        return
    say(f"{name} is on {describe_targets(set(owners))}")
    if target and target.name not in owners:
        say(f"it is not on {target.name}")
        sys.exit(FAILED)
    rows: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for one in targets:
        for form in table_of(one).forms(name) if one.name in owners else ():
            rows[_row(form)].add(one.name)
    header = ("form", "encoding", "opcode", "operands", "implicit", "modifiers", "targets")
    show_table(header, [(*row, describe_targets(names) or str(target)) for row, names in rows.items()])


def _mnemonics(targets: Iterable[Target]) -> set[str]:
    return {name for one in targets for name in table_of(one).mnemonics}


def _search(text: str, targets: list[Target]) -> None:
    known = _mnemonics(targets)
    found = sorted(name for name in known if text in name)
    if not found:
        say(f"no instruction is called {text}: {did_you_mean(text, known) or 'try a part of its name'}", err=True)
        sys.exit(FAILED)
    show_table(
        ("mnemonic", "targets"), [(name, describe_targets(set(targets_with(name)))) for name in found[:_MOST_LISTED]]
    )
    if len(found) > _MOST_LISTED:
        say(f"and {len(found) - _MOST_LISTED:,} more")


def _row(form: Form) -> tuple[str, ...]:
    operands = "depend on its modifiers" if form.has_free_operands else ", ".join(map(_operand, form.slots))
    implicit = ", ".join(entry.replace("r:", "reads ").replace("w:", "writes ") for entry in form.implicit)
    return form.name, form.encoding, str(form.opcode), operands, implicit, " ".join(sorted(form.modifiers))


def _operand(slot: Slot) -> str:
    return slot.word or f"{'|'.join(_TAKES[letter] for letter in slot.takes)}:{slot.type}"
