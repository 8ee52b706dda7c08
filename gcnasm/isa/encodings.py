"""The bit layouts of isa_tables/encodings.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from gcnasm.files import ISA_TABLES
from gcnasm.isa.bit_field import BitField


@dataclass(frozen=True, slots=True)
class EncodingField(BitField):
    """A field of an encoding."""

    scale: int = 1  # it holds a register's number divided by this
    acc: int | None = None  # the bit that turns a VGPR into an AGPR
    scalar: int | None = None  # the bit that turns a VGPR's number into a scalar operand


@dataclass(frozen=True, slots=True, eq=False)
class Encoding:
    """One layout of an instruction's bits. An instruction has it if its bits under `mask` are `value`."""

    name: str
    size: int  # in bytes, without a literal
    mask: int
    value: int
    fields: dict[str, EncodingField]
    selectors: tuple[str, ...]  # the fields that choose among the forms of one opcode


@cache
def encodings() -> dict[str, Encoding]:
    """The gfx8, gfx9 and CDNA encodings, in the order in which they must be tried."""
    data: dict[str, Any] = tomllib.loads((ISA_TABLES / "encodings.toml").read_text(encoding="utf-8"))
    result: dict[str, Encoding] = {}
    for name, entry in data.items():
        fields = dict(result[entry["base"]].fields) if "base" in entry else {}
        for key, (low, width, *options) in entry.get("fields", {}).items():
            fields[key] = EncodingField(low, width, **dict(*options))
        mask = 0
        value = 0
        for low, width, bits in entry["match"]:
            fixed = BitField(low, width)
            mask |= fixed.mask
            value = fixed.write(value, bits)
        result[name] = Encoding(name, entry["size"], mask, value, fields, tuple(entry.get("selectors", ())))
    return result
