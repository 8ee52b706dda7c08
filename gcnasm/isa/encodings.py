"""The bit layouts of isa_tables/encodings.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from gcnasm.files import ISA_TABLES


@dataclass(frozen=True, slots=True)
class Field:
    low: int
    width: int
    scale: int = 1
    acc: int | None = None
    scalar: int | None = None

    def read(self, bits: int) -> int:
        return bits >> self.low & (1 << self.width) - 1


@dataclass(frozen=True, slots=True, eq=False)
class Encoding:
    name: str
    size: int
    mask: int
    value: int
    fields: dict[str, Field]
    selectors: tuple[str, ...]


@cache
def encodings() -> dict[str, Encoding]:
    """The gfx8, gfx9 and CDNA encodings, in the order in which they must be tried."""
    data: dict[str, Any] = tomllib.loads((ISA_TABLES / "encodings.toml").read_text(encoding="utf-8"))
    result: dict[str, Encoding] = {}
    for name, entry in data.items():
        fields = dict(result[entry["base"]].fields) if "base" in entry else {}
        for key, (low, width, *options) in entry.get("fields", {}).items():
            fields[key] = Field(low, width, **dict(*options))
        mask = sum((1 << width) - 1 << low for low, width, _ in entry["match"])
        value = sum(bits << low for low, _, bits in entry["match"])
        result[name] = Encoding(name, entry["size"], mask, value, fields, tuple(entry.get("selectors", ())))
    return result
