"""The assembler's names for the numbers in some fields. The data is isa_tables/symbols.toml."""

import tomllib
from functools import cache

from gcnasm.files import ISA_TABLES
from gcnasm.isa.targets import Target


@cache
def symbols(kind: str, target: Target) -> dict[int, str]:
    """The name of each number that has one on a target. `kind` is `hwreg`, `message` or `format`."""
    rows = tomllib.loads((ISA_TABLES / "symbols.toml").read_text(encoding="utf-8"))[kind]
    return {
        number: row["prefix"] + name
        for row in rows
        if target.is_among(row["on"])
        for number, name in enumerate(row["names"].split(), row["first"])
    }
