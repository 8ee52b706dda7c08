"""The operands of an image instruction, whose widths depend on its modifiers. See chapter 10 of the RDNA3 manual.

On RDNA its addresses may lie in VGPRs that do not follow each other (NSA). Then each has a field of its own, but for
the last field, which begins a run of all the rest.
"""

from dataclasses import replace
from typing import NamedTuple

from gcnasm.isa import registers as reg
from gcnasm.isa.encodings import Encoding
from gcnasm.isa.features import Features
from gcnasm.isa.instruction import Operand
from gcnasm.isa.operations import Direction, ImageAddress, Trait
from gcnasm.isa.tables import Form, Slot


class Dimension(NamedTuple):
    """One value of `dim`."""

    name: str
    coordinates: int
    gradients: int  # in each of the screen's two directions


DIMENSIONS = (
    Dimension("1D", 1, 1),
    Dimension("2D", 2, 2),
    Dimension("3D", 3, 3),
    Dimension("CUBE", 3, 2),
    Dimension("1D_ARRAY", 2, 1),
    Dimension("2D_ARRAY", 3, 2),
    Dimension("2D_MSAA", 3, 2),
    Dimension("2D_MSAA_ARRAY", 4, 2),
)
ADDRESS_FIELDS = ("addr", *(f"addr{number}" for number in range(1, 13)))

_DWORD = 4  # bytes
_GATHERED_TEXELS = 4
_LONGEST_EXACT_RUN = 12  # VGPRs. LLVM writes a longer run of addresses as 16
_LONGEST_RUN = 16


class ImageOperands:
    """Works out the VGPR operands of one image instruction."""

    def __init__(self, form: Form, encoding: Encoding, bits: int, features: Features) -> None:
        access = form.operation.memory
        assert access and access.image
        self._form = form
        self._encoding = encoding
        self._bits = bits
        self._features = features
        self._access = access
        self._address: ImageAddress = access.image

    @property
    def size(self) -> int:
        """Of the instruction, in bytes."""
        return self._encoding.size + _DWORD * self._field("nsa")

    def in_place_of(self, operand: Operand) -> list[Operand]:
        """What an operand of the form's row really is. Before RDNA, the bits do not say how long an address is."""
        if operand.slot.field == "data":
            return [self._data(operand)]
        if operand.slot.field == "addr" and "dim" in self._encoding.fields:
            return self._addresses(operand.slot)
        return [operand]

    def _field(self, name: str) -> int:
        found = self._encoding.fields.get(name)
        return found.read(self._bits) if found else 0

    def _data(self, operand: Operand) -> Operand:
        if self._address.ray:
            return operand
        is_gather = self._form.operation.has(Trait.GATHERS) or operand.dwords == _GATHERED_TEXELS
        values = _GATHERED_TEXELS if is_gather else max(1, self._field("dmask").bit_count())
        dwords = (values + 1) // 2 if self._field("d16") and self._features.packs_d16_formats else values
        if has_tfe(operand.slot, self._field("tfe")):
            dwords += 1
        slot = operand.slot
        if self._access.direction is Direction.ATOMIC:
            slot = replace(slot, access="rw" if self._field("glc") or self._field("returns") else "r")
        return operand._replace(slot=slot, dwords=dwords)

    def _addresses(self, slot: Slot) -> list[Operand]:
        fields = [name for name in ADDRESS_FIELDS if name in self._encoding.fields]
        fields = [name for name in fields if self._encoding.fields[name].low < 8 * self.size]
        parts = self._parts()
        if len(fields) == 1:
            parts = [sum(parts) if sum(parts) <= _LONGEST_EXACT_RUN else _LONGEST_RUN]
        elif self._features.has_partial_nsa and len(parts) > len(fields):
            parts = [*parts[: len(fields) - 1], sum(parts[len(fields) - 1 :])]
        elif not self._features.has_partial_nsa:
            parts = [1] * sum(parts)
        return [
            Operand(replace(slot, field=name), reg.V0 + self._field(name), dwords)
            for name, dwords in zip(fields, parts, strict=False)
        ]

    def _parts(self) -> list[int]:
        """The dwords of each part of the address that can have a field of its own."""
        address = self._address
        is_16_bit = self._field("a16")
        if address.ray:  # with a16, the direction and its inverse share three dwords
            return list(address.ray[:-1] if is_16_bit else address.ray)
        dimension = DIMENSIONS[self._field("dim")]
        values = (dimension.coordinates if address.has_coordinates else 0) + address.has_level
        dwords = address.extras + ((values + 1) // 2 if is_16_bit else values)
        if address.gradient_bits:
            dwords += 2 * ((dimension.gradients + 1) // 2 if address.gradient_bits == 16 else dimension.gradients)
        return [1] * dwords


def has_tfe(data: Slot, bit: int) -> bool:
    """Whether the bit for tfe means that. Where the data may be in AGPRs, it says so instead."""
    return bool(bit) and "a" not in data.takes
