"""`gcnasm isa` looks up instructions."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

import click

from gcnasm.cli import isa_matrices
from gcnasm.cli.options import completer, target_option
from gcnasm.cli.output import FAILED, say, show_table
from gcnasm.diagnostics import did_you_mean
from gcnasm.isa import (
    Form,
    Isa,
    Target,
    all_targets,
    describe_targets,
    features_of,
    isa_of,
    split_suffix,
    table_of,
    targets_with,
)
from gcnasm.isa.reference import FormRow, form_row, meaning_of

T = TypeVar("T")

_MOST_LISTED = 400  # mnemonics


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

    meanings = _with_targets(forms, meaning_of)
    for meaning, names in meanings.items():
        say(f"\nOn {names}:" if len(meanings) > 1 else "")
        say(meaning.description)
        say(f"class: {meaning.unit}; counter: {meaning.counters}")
    say("")
    rows = [(*row, names) for row, names in _with_targets(forms, lambda form, isa: form_row(form)).items()]
    show_table((*FormRow._fields, "targets"), rows)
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
