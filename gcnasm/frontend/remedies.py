"""What to write in place of an instruction that a target lacks, from isa_tables/remedies.toml."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from gcnasm.files import ISA_TABLES
from gcnasm.frontend.matching import mismatch
from gcnasm.frontend.operands import Arg, arguments
from gcnasm.frontend.statements import Statement
from gcnasm.isa import Target, all_targets, split_suffix, table_of, targets_with


class Remedy(NamedTuple):
    """`respelling` is a mnemonic that can take the old one's place with no other change."""

    help: str
    respelling: str | None = None


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads((ISA_TABLES / "remedies.toml").read_text(encoding="utf-8"))


def modifier_remedy(name: str) -> str | None:
    remedies: dict[str, str] = _data()["modifier"]
    return remedies.get(name)


def missing_remedy(mnemonic: str) -> str | None:
    """For an instruction that no target has, and that people expect."""
    remedies: dict[str, str] = _data()["missing"]
    matches = ((re.fullmatch(pattern, mnemonic), text) for pattern, text in remedies.items())
    return next((match.expand(text) for match, text in matches if match), None)


def instruction_remedy(statement: Statement, args: Sequence[Arg], target: Target) -> Remedy | None:
    mnemonic, suffix = split_suffix(statement.head)
    operands = [arg for arg in args if arg.kind != "modifier"]
    for row in _data()["remedy"]:
        match = re.fullmatch(row["mnemonic"], mnemonic)
        ends_off = bool(operands) and operands[-1].kind == "off"
        if not match or row.get("when") not in (None, len(operands), "off" if ends_off else None):
            continue
        if "targets_with" in row and target.name not in targets_with(match.expand(row["targets_with"])):
            continue
        note = match.expand(row.get("note", ""))
        if "write" not in row:
            return Remedy(note)
        kept = [arg.text for arg in operands[: -1 if row.get("when") == "off" else None]]
        modifiers = " ".join(arg.text for arg in args if arg.kind == "modifier")
        try:
            lines = [
                match.expand(line).format(*kept, operands=", ".join(kept), modifiers=modifiers) for line in row["write"]
            ]
        except IndexError:
            continue
        if suffix and len(lines) == 1:
            lines[0] = lines[0].replace(" ", f"_{suffix} ", 1)
        written = [statement._replace(text=line.strip()) for line in lines]
        if not any(mismatch(one.head, arguments(one), target) for one in written):
            text = "\n".join(one.text for one in written) + (f"\n({note})" if note else "")
            return Remedy(text, written[0].head if row.get("same") else None)
    return _renamed(statement, mnemonic, target)


def _renamed(statement: Statement, mnemonic: str, target: Target) -> Remedy | None:
    """Where a later family renamed an instruction and kept the old name as an alias, the old name."""
    ours = table_of(target).mnemonics
    for name in ("gfx950", "gfx1100", "gfx1201") if mnemonic not in ours else ():
        for alias, meaning in table_of(all_targets()[name]).aliases.items():
            if meaning == mnemonic and alias in ours:
                renamed = statement.head.replace(mnemonic, alias)
                return Remedy(f"{renamed} {statement.rest}".strip(), renamed)
    return None
