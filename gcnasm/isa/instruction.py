"""A decoded instruction: what rules, the disassembler and the emulator all read."""

from dataclasses import dataclass
from typing import NamedTuple

from gcnasm.isa.bit_field import signed
from gcnasm.isa.encodings import Encoding
from gcnasm.isa.modifiers import DPP_ALL_ROWS
from gcnasm.isa.operations import Operation, Trait, Unit
from gcnasm.isa.registers import (
    INLINE_INTEGERS,
    LDS_DIRECT,
    LITERAL,
    SCALAR_END,
    SCC,
    SHARED_BASE,
    SHARED_LIMIT,
    span,
)
from gcnasm.isa.tables import Form, Slot

# Which source an operand field is, for the modifiers that have a bit for each.
SOURCE_INDEX = {"src0": 0, "src1": 1, "vsrc1": 1, "src2": 2}

_SIGNED_OFFSETS = ("GLOBAL", "SCRATCH")  # encodings
_BRANCH_BITS = 16
_DWORD = 4  # bytes
_INDEXED_BY_M0 = (Trait.INTERPOLATES, Trait.ADDS_LANE_ID, Trait.COUNTS_LANES, Trait.TO_LDS, Trait.FROM_LDS)


class Operand(NamedTuple):
    """One operand of a decoded instruction."""

    slot: Slot
    code: int  # its first register or its constant, as numbered in registers.py
    dwords: int
    value: int = 0  # the bits of a literal or an immediate

    @property
    def is_register(self) -> bool:
        return 0 <= self.code < SCALAR_END or self.code > LITERAL

    @property
    def constant(self) -> int | None:
        """The value of a literal or an inline integer."""
        return self.value if self.code == LITERAL else INLINE_INTEGERS.get(self.code)

    @property
    def mask(self) -> int:
        """The set of its registers."""
        if self.is_register:
            return span(self.code, self.dwords)
        return span(SCC) if self.code == SCC else 0


@dataclass(frozen=True, slots=True, eq=False)
class Instruction:
    """A form with its operands and modifiers. It holds no address, so equal bytes share one object."""

    form: Form
    encoding: Encoding
    bits: int  # its bytes, as a little-endian integer
    size: int  # in bytes
    operands: tuple[Operand, ...]
    reads: int  # a set of registers, with those that it does not name
    writes: int

    @property
    def mnemonic(self) -> str:
        """As the target spells it. That is for messages: what the instruction does is in `operation`."""
        return self.form.mnemonic

    @property
    def operation(self) -> Operation:
        return self.form.operation

    @property
    def uses_aperture(self) -> bool:
        """Whether it can read the base of the LDS aperture."""
        for operand in self.operands:
            if SHARED_BASE <= operand.code <= SHARED_LIMIT:
                return True
        return self.form.operation.name == "s_getreg_b32"

    @property
    def uses_m0_as_index(self) -> bool:
        """Whether m0 gives it the number of an SGPR, or an address in LDS."""
        operation = self.operation
        if operation.unit is Unit.SALU:
            if operation.has(Trait.RELATIVE_SOURCE, Trait.RELATIVE_DESTINATION):
                return True
        elif operation.has(*_INDEXED_BY_M0) or self.modifier("lds"):
            return True
        return any(operand.code == LDS_DIRECT for operand in self.operands)

    @property
    def dpp_writes_all_rows(self) -> bool:
        """Whether a DPP instruction's row_mask and bank_mask leave no lane out."""
        return self.field("row_mask") == DPP_ALL_ROWS and self.field("bank_mask") == DPP_ALL_ROWS

    def field(self, name: str) -> int:
        """The value of a bit field, or 0 if the encoding has none of that name."""
        found = self.encoding.fields.get(name)
        return found.read(self.bits) if found else 0

    def modifier(self, name: str) -> int:
        """Like `field`, but 0 where this form gives those bits another meaning."""
        return self.field(name) if name in self.form.modifiers else 0

    def operand(self, field: str) -> Operand | None:
        """The operand that a field holds, if the form has one there."""
        for operand in self.operands:
            if operand.slot.field == field:
                return operand
        return None

    def mask(self, *fields: str) -> int:
        """The registers of the operands in these fields."""
        result = 0
        for operand in self.operands:
            if operand.slot.field in fields:
                result |= operand.mask
        return result

    @property
    def offset(self) -> int:
        """The constant byte offset of a memory instruction."""
        encoding = self.encoding
        if encoding.name == "SMEM" and not self.field("imm"):
            return 0
        if encoding.name == "SMEM" or encoding.name in _SIGNED_OFFSETS:
            return signed(self.field("offset"), encoding.fields["offset"].width)
        return self.modifier("offset")

    def branch_target(self, address: int) -> int | None:
        """The address of its label, if it has one and stands at this address."""
        for operand in self.operands:
            if operand.slot.type == "label":
                return address + _DWORD + _DWORD * signed(operand.value, _BRANCH_BITS)
        return None

    def source_modifiers(self, index: int) -> tuple[bool, bool]:
        """Whether source 0, 1 or 2 is negated, and whether its absolute value is taken first."""
        bit = 1 << index
        if self.encoding.name == "VOP3" and "bitop3" not in self.form.modifiers:
            has_abs = self.operand("sdst") is None  # a carry out takes the place of those bits
            return bool(self.field("neg") & bit), has_abs and bool(self.field("abs") & bit)
        if self.form.selects_halves and self.operation.has(Trait.MIXED):
            return bool(self.field("neg") & bit), bool(self.field("neg_hi") & bit)
        return bool(self.field(f"src{index}_neg")), bool(self.field(f"src{index}_abs"))
