"""What to write in place of an instruction or a modifier that a target lacks, from isa_tables/suggestions.toml."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from gcnasm.files import ISA_TABLES
from gcnasm.isa.tables import split_suffix, table_of, targets_with
from gcnasm.isa.targets import Target, all_targets

_RENAMING_TARGETS = ("gfx950", "gfx1100", "gfx1201")  # one of each family that keeps older names as aliases


class Replacement(NamedTuple):
    """One way to do without an instruction."""

    lines: list[str]  # the instructions to write, which the target may lack too; none if the note says it all
    note: str
    is_respelling: bool = False  # the one line differs only in its mnemonic, and has the same effect and size


class _Row(NamedTuple):
    """One [[replacement]]. The head of the file explains the fields."""

    mnemonic: str
    when: int | str | None = None
    targets_with: str | None = None
    write: Sequence[str] = ()
    note: str = ""
    same: bool = False


class _Table(NamedTuple):
    """All of isa_tables/suggestions.toml."""

    commutative: str
    rows: list[_Row]
    by_modifier: dict[str, str]
    by_missing_instruction: dict[str, str]


@cache
def _table() -> _Table:
    data = tomllib.loads((ISA_TABLES / "suggestions.toml").read_text(encoding="utf-8"))
    rows = [_Row(**row) for row in data["replacement"]]
    return _Table(data["commutative"], rows, data["modifier"], data["missing"])


def is_commutative(name: str) -> bool:
    """Whether an instruction is known to give the same result with its two sources exchanged."""
    return re.match(_table().commutative, name) is not None


def advice_on_modifier(modifier: str) -> str | None:
    """What to do where a target lacks a modifier."""
    return _table().by_modifier.get(modifier)


def advice_on_unknown(mnemonic: str) -> str | None:
    """What to do about an instruction that people expect, and that no target has."""
    for pattern, advice in _table().by_missing_instruction.items():
        if match := re.fullmatch(pattern, mnemonic):
            return match.expand(advice)
    return None


def replacements(name: str, operands: Sequence[str], modifiers: Sequence[str], target: Target) -> Iterator[Replacement]:
    """The ways to do without an instruction as it is written, the best first. `name` may have a suffix."""
    mnemonic, suffix = split_suffix(name)
    for row in _table().rows:
        match = re.fullmatch(row.mnemonic, mnemonic)
        if not match or not _suits_operands(row, operands):
            continue
        if row.targets_with and target.name not in targets_with(match.expand(row.targets_with)):
            continue
        kept = operands[:-1] if row.when == "off" else operands
        lists = {"operands": ", ".join(kept), "modifiers": " ".join(modifiers)}
        try:
            lines = [match.expand(line).format(*kept, **lists) for line in row.write]
        except IndexError:  # it needs an operand that was not written
            continue
        if suffix and len(lines) == 1:
            lines = [lines[0].replace(" ", f"_{suffix} ", 1)]
        yield Replacement([line.strip() for line in lines], match.expand(row.note), row.same)


def _suits_operands(row: _Row, operands: Sequence[str]) -> bool:
    if row.when == "off":
        return bool(operands) and operands[-1] == "off"
    return row.when is None or row.when == len(operands)


def older_spelling(name: str, target: Target) -> str | None:
    """The target's name for an instruction that a later family renamed, with the suffix that `name` has."""
    mnemonic, _ = split_suffix(name)
    known = table_of(target).mnemonics
    if mnemonic in known:
        return None
    for later in _RENAMING_TARGETS:
        for alias, renamed in table_of(all_targets()[later]).aliases.items():
            if renamed == mnemonic and alias in known:
                return name.replace(mnemonic, alias)
    return None
