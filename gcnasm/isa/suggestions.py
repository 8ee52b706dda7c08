"""What to write in place of an instruction or a modifier that a target lacks, from isa_tables/suggestions.toml.

The head of that file explains the fields of the rows.
"""

import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from gcnasm.files import ISA_TABLES
from gcnasm.isa.operations import Direction
from gcnasm.isa.tables import split_suffix, table_of
from gcnasm.isa.targets import Target, all_targets

_RENAMING_TARGETS = ("gfx950", "gfx1100", "gfx1201")  # one of each family that keeps older names as aliases
_MNEMONIC = re.compile(r"(?<![\w`] isa )\b(?:[sv]|ds|flat|buffer)_\w+")  # but not the start of one, after `gcnasm isa`
_FIELD = re.compile(r"\{(\w+)")


class Replacement(NamedTuple):
    """One [[replacement]]: a way to do without an instruction."""

    number: int  # in the table
    mnemonic: str
    operands: Sequence[int] = ()
    last: str | None = None
    registers: Sequence[int] = ()
    dropped: Sequence[int] = ()
    apart: Sequence[int] = ()
    targets_with: str | None = None
    write: Sequence[str] = ()
    note: str = ""
    exact: bool = True
    same: bool = False

    @property
    def fields(self) -> set[str]:
        """The names of those that it uses, which include the registers that it needs."""
        return set(_FIELD.findall(" ".join([*self.write, self.note])))


class _ModifierRow(NamedTuple):
    """One [[modifier]]."""

    name: str
    atomic: bool | None = None
    targets_with: str | None = None
    write: Sequence[str] | None = None
    note: str = ""


class ModifierAdvice(NamedTuple):
    """What to do about a modifier that an instruction lacks."""

    write: Sequence[str] | None  # the modifiers that take its place; None if the note says it all
    note: str


class _Table(NamedTuple):
    """All of isa_tables/suggestions.toml."""

    commutative: str
    replacements: list[Replacement]
    modifiers: list[_ModifierRow]
    by_missing_instruction: dict[str, str]


@cache
def _table() -> _Table:
    data = tomllib.loads((ISA_TABLES / "suggestions.toml").read_text(encoding="utf-8"))
    rows = [Replacement(number, **row) for number, row in enumerate(data["replacement"])]
    return _Table(data["commutative"], rows, [_ModifierRow(**row) for row in data["modifier"]], data["missing"])


def all_replacements() -> list[Replacement]:
    return _table().replacements


def is_commutative(name: str) -> bool:
    """Whether an instruction is known to give the same result with its two sources exchanged."""
    return re.match(_table().commutative, name) is not None


def modifiers_taken(mnemonic: str, target: Target) -> set[str]:
    """Those of all its forms."""
    return {modifier for form in table_of(target).forms(mnemonic) for modifier in form.modifiers}


def advice_on_modifier(modifier: str, mnemonic: str, target: Target) -> ModifierAdvice | None:
    """What to do where a target has an instruction, but not with this modifier."""
    accesses = [form.operation.memory for form in table_of(target).forms(mnemonic)]
    is_atomic = any(access and access.direction is Direction.ATOMIC for access in accesses)
    taken = modifiers_taken(mnemonic, target)
    for row in _table().modifiers:
        if not re.fullmatch(row.name, modifier) or row.atomic not in (None, is_atomic):
            continue
        if taken.issuperset(row.write or ()) and _has_all(target, row.note, row.targets_with):
            return ModifierAdvice(row.write, row.note)
    return None


def advice_on_unknown(mnemonic: str) -> str | None:
    """What to do about an instruction that people expect, and that no target has."""
    for pattern, advice in _table().by_missing_instruction.items():
        if match := re.fullmatch(pattern, mnemonic):
            return match.expand(advice)
    return None


def replacements(mnemonic: str, operand_count: int, target: Target) -> Iterator[Replacement]:
    """The rows that may serve for an instruction, the best first, with the parts of its mnemonic put in."""
    is_lacking = mnemonic not in table_of(target).mnemonics
    for row in _table().replacements:
        match = re.fullmatch(row.mnemonic, mnemonic)
        if not match or not (operand_count in row.operands if row.operands else is_lacking):
            continue
        note = match.expand(row.note)
        if _has_all(target, note, row.targets_with):
            yield row._replace(write=[match.expand(line) for line in row.write], note=note)


def _has_all(target: Target, note: str, other: str | None) -> bool:
    """Whether a target has the instructions that a note names, and one other if that is given."""
    needed: Collection[str] = [*_MNEMONIC.findall(note), other] if other else _MNEMONIC.findall(note)
    return table_of(target).mnemonics.issuperset(needed)


def older_spellings(name: str, target: Target) -> list[str]:
    """The earlier names of an instruction that the target lacks, with the suffix that `name` has. Its own is first."""
    mnemonic, _ = split_suffix(name)
    known = table_of(target).mnemonics
    if mnemonic in known:
        return []
    tables = [table_of(all_targets()[later]) for later in _RENAMING_TARGETS]
    aliases = dict.fromkeys(alias for table in tables for alias, new in table.aliases.items() if new == mnemonic)
    return [name.replace(mnemonic, alias) for alias in sorted(aliases, key=lambda alias: alias not in known)]
