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


def buffer_formats(target: Target) -> dict[int, tuple[tuple[int, ...], str]]:
    """Each valid value of RDNA's format field, with the bits of each channel from the lowest, and its kind of number."""
    formats = {}
    for number, name in symbols("format", target).items():
        *widths, numbers = name.removeprefix("BUF_FMT_").split("_")
        if widths:
            formats[number] = (tuple(int(width) for width in reversed(widths)), numbers)
    return formats
