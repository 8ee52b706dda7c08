"""The bit layouts of isa_tables/encodings.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from gcnasm.files import ISA_TABLES
from gcnasm.isa.bit_field import BitField


@dataclass(frozen=True, slots=True)
class EncodingField(BitField):
    """A field of an encoding. isa_tables/encodings.toml explains the options."""

    scale: int = 1
    acc: int | None = None
    scalar: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Encoding:
    name: str
    size: int
    mask: int
    value: int
    fields: dict[str, EncodingField]
    selectors: tuple[str, ...]


@cache
def encodings() -> dict[str, Encoding]:
    """The gfx8, gfx9 and CDNA encodings, in the order in which they must be tried."""
    data: dict[str, Any] = tomllib.loads((ISA_TABLES / "encodings.toml").read_text(encoding="utf-8"))
    result: dict[str, Encoding] = {}
    for name, entry in data.items():
        fields = dict(result[entry["base"]].fields) if "base" in entry else {}
        for key, (low, width, *options) in entry.get("fields", {}).items():
            fields[key] = EncodingField(low, width, **dict(*options))
        mask = sum((1 << width) - 1 << low for low, width, _ in entry["match"])
        value = sum(bits << low for low, _, bits in entry["match"])
        result[name] = Encoding(name, entry["size"], mask, value, fields, tuple(entry.get("selectors", ())))
    return result
