"""The bit layouts of isa_tables/encodings/. isa_tables/README.md explains their keys."""

import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

from gcnasm.files import ISA_TABLES
from gcnasm.isa.bit_field import BitField


@dataclass(frozen=True, slots=True)
class EncodingField(BitField):
    """A field of an encoding."""

    scale: int = 1  # it holds a register's number divided by this
    signed: bool = False
    acc: int | None = None  # the bit that turns a VGPR into an AGPR
    scalar: int | None = None  # the bit that turns a VGPR's number into a scalar operand
    half: int | None = None  # the bit that chooses the high half of a VGPR, for a 16-bit operand
    odd_unless: int | None = None  # the register's number is odd unless this bit is set


@dataclass(frozen=True, slots=True, eq=False)
class Encoding:
    """One layout of an instruction's bits. An instruction has it if its bits under `mask` are one of `values`."""

    name: str
    size: int  # in bytes, without a literal or an image's further addresses
    mask: int
    values: tuple[int, ...]
    fields: dict[str, EncodingField]
    selectors: tuple[str, ...]  # the fields that choose among the forms of one opcode
    forms: str  # the encoding under which the tables list its forms, which is its own but for DPP8
    second: str | None  # the encoding of a second operation in the same bits

    @property
    def value(self) -> int:
        return self.values[0]

    @property
    def opcode_count(self) -> int:
        return 1 << (self.fields["op"].width + ("op_top" in self.fields))

    def matches(self, bits: int) -> bool:
        return (bits & self.mask) in self.values

    def opcode(self, bits: int) -> int:
        """Two of gfx10's encodings keep its top bit apart from the rest."""
        low = self.fields["op"]
        top = self.fields.get("op_top")
        return low.read(bits) | (top.read(bits) << low.width if top else 0)

    def with_opcode(self, opcode: int) -> int:
        """The bits of an instruction that has this opcode, and 0 in every other field."""
        low = self.fields["op"]
        bits = low.write(self.value, opcode)
        return self.fields["op_top"].write(bits, opcode >> low.width) if "op_top" in self.fields else bits


@cache
def encodings(table: str = "gcn") -> dict[str, Encoding]:
    """Those of one file, in the order in which they must be tried, which is with the most fixed bits first."""
    data: dict[str, Any] = tomllib.loads((ISA_TABLES / "encodings" / f"{table}.toml").read_text(encoding="utf-8"))
    result: dict[str, Encoding] = {}
    if inherited := data.pop("inherit", None):
        result |= {name: encodings(inherited["from"])[name] for name in inherited["encodings"]}
    for name, entry in data.items():
        mask, values = _fixed_bits(entry["match"])
        result[name] = Encoding(
            name,
            entry["size"],
            mask,
            values,
            _fields(entry, result),
            selectors=tuple(entry.get("selectors", ())),
            forms=entry.get("forms", name),
            second=entry.get("second"),
        )
    return dict(sorted(result.items(), key=lambda item: -item[1].mask.bit_count()))


def _fixed_bits(runs: list[list[int]]) -> tuple[int, tuple[int, ...]]:
    """The mask of some runs of bits, and each value that they can have together."""
    mask = sum(BitField(low, width).mask for low, width, *_ in runs)
    choices = [[value << low for value in values] for low, _, *values in runs]
    return mask, tuple(sum(choice) for choice in product(*choices))


def _fields(entry: dict[str, Any], earlier: dict[str, Encoding]) -> dict[str, EncodingField]:
    fields: dict[str, EncodingField] = {}
    if "base" in entry:
        table, _, base = entry["base"].rpartition(".")
        fields |= (encodings(table) if table else earlier)[base].fields
    for name in entry.get("without", ()):
        del fields[name]
    for name, (low, width, *options) in entry.get("fields", {}).items():
        fields[name] = EncodingField(low, width, **dict(*options))
    return fields
