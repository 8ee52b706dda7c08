"""What to write in place of an instruction or a modifier that a target lacks, from isa_tables/suggestions.toml.

The head of that file explains the fields of the rows.
"""

import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from gcnasm.files import ISA_TABLES
from gcnasm.isa.features import features_of
from gcnasm.isa.operations import Direction
from gcnasm.isa.tables import split_suffix, table_of
from gcnasm.isa.targets import Target, all_targets

_RENAMING_TARGETS = ("gfx950", "gfx1100", "gfx1201")  # one of each family that keeps older names as aliases
_MNEMONIC = re.compile(r"(?<![\w`] isa )\b(?:[sv]|ds|flat|buffer)_\w+")  # but not the start of one, after `gcnasm isa`
_FIELD = re.compile(r"\{(\w+)")

# How the result of a row can differ from the original's.
Difference = Literal["rarely", "in rounding", "in value"]


class Replacement(NamedTuple):
    """One [[replacement]], which is a way to do without an instruction, or one [[difference]]."""

    number: int  # in the table
    mnemonic: str
    operands: Sequence[int] = ()
    last: str | None = None
    registers: Sequence[int] = ()
    dropped: Sequence[int] = ()
    dropped_modifiers: bool = False
    apart: Sequence[int] = ()
    targets_with: str | None = None
    write: Sequence[str] = ()
    note: str = ""
    differs: Difference | None = None
    same_if: Mapping[str, int] = {}
    same: bool = False
    modifier: str | None = None
    each: Sequence[int] = ()
    spoils_scc: bool = False
    changes_scc: bool = False
    fixed_heads: Collection[str] = ()  # the mnemonics in `write` that take nothing from the old one
    # These are for a [[difference]] only.
    lost: str | None = None
    gained: str | None = None
    reads: str | None = None
    if_needed: Literal["scc", "m0", "low half", "high half"] | None = None
    if_unaligned: bool = False
    replaced_with: str | None = None

    @property
    def is_replaced(self) -> bool:
        """Whether it is a [[difference]] that something other than its own `write` makes up for."""
        return self.if_unaligned or self.replaced_with is not None

    @property
    def exact(self) -> bool:
        return self.differs is None

    def filled_from(self, match: re.Match[str]) -> "Replacement":
        """The row with the parts of a mnemonic put in."""
        fixed_heads = {line.lstrip("*").split()[0] for line in self.write}
        write = [match.expand(line) for line in self.write]
        return self._replace(write=write, note=match.expand(self.note), fixed_heads=fixed_heads)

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
    differences: list[Replacement]
    modifiers: list[_ModifierRow]
    by_missing_instruction: dict[str, str]


@cache
def _table() -> _Table:
    data = tomllib.loads((ISA_TABLES / "suggestions.toml").read_text(encoding="utf-8"))
    rows = [Replacement(number, **row) for number, row in enumerate(data["replacement"])]
    differences = [Replacement(number, **row) for number, row in enumerate(data["difference"], len(rows))]
    modifiers = [_ModifierRow(**row) for row in data["modifier"]]
    return _Table(data["commutative"], rows, differences, modifiers, data["missing"])


def all_replacements() -> list[Replacement]:
    return _table().replacements


def all_differences() -> list[Replacement]:
    return _table().differences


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


@cache
def replacements(mnemonic: str, operand_count: int, target: Target, is_wrong: bool = False) -> list[Replacement]:
    """The rows that may serve for an instruction, the best first. One that `is_wrong` on the target counts as lacking."""
    is_lacking = is_wrong or mnemonic not in table_of(target).mnemonics
    rows = []
    for row in _table().replacements:
        match = re.fullmatch(row.mnemonic, mnemonic)
        if match and (operand_count in row.operands if row.operands else is_lacking):
            rows.append(row.filled_from(match))
    return [row for row in rows if _has_all(target, row.note, row.targets_with)]


@cache
def differences(mnemonic: str, source: Target, target: Target) -> list[Replacement]:
    """The rows on how an instruction behaves otherwise on one target than on another, though both may assemble it."""
    before = features_of(source)._asdict()
    after = features_of(target)._asdict()
    rows = []
    for row in _table().differences:
        is_lost = row.lost and before[row.lost] and not after[row.lost]
        is_gained = row.gained and after[row.gained] and not before[row.gained]
        if (is_lost or is_gained) and (match := re.fullmatch(row.mnemonic, mnemonic)):
            rows.append(row.filled_from(match))
    return rows


@cache
def spelling_on(target: Target, name: str, source: Target) -> str | None:
    """What a target calls the operation that another calls `name`, with the same suffix. None if it lacks that."""
    mnemonic, _ = split_suffix(name)
    operations = {form.operation for form in table_of(source).forms(mnemonic)}
    table = table_of(target)
    for candidate in (mnemonic, *table.mnemonics_of({operation.name for operation in operations})):
        if any(form.operation in operations for form in table.forms(candidate)):
            return name.replace(mnemonic, candidate)
    return None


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
