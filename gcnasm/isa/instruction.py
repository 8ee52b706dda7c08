"""A decoded instruction: what rules, the disassembler and the emulator all read."""

from dataclasses import dataclass
from typing import NamedTuple

from gcnasm.isa.bit_field import signed
from gcnasm.isa.encodings import Encoding
from gcnasm.isa.operations import Operation
from gcnasm.isa.registers import INLINE_INTEGERS, LITERAL, SCC, SHARED_BASE, SHARED_LIMIT, span
from gcnasm.isa.tables import Form, Slot


class Operand(NamedTuple):
    """`code` is in the space of registers.py. `value` holds the bits of a literal or an immediate."""

    slot: Slot
    code: int
    dwords: int
    value: int = 0

    @property
    def is_register(self) -> bool:
        return 0 <= self.code < 128 or self.code > LITERAL

    @property
    def constant(self) -> int | None:
        """The value of a literal or an inline integer."""
        return self.value if self.code == LITERAL else INLINE_INTEGERS.get(self.code)

    @property
    def mask(self) -> int:
        if self.is_register:
            return span(self.code, self.dwords)
        return span(SCC) if self.code == SCC else 0


@dataclass(frozen=True, slots=True, eq=False)
class Instruction:
    """It holds no address, so equal bytes share one object. `reads` and `writes` include implicit registers."""

    form: Form
    encoding: Encoding
    bits: int
    size: int
    operands: tuple[Operand, ...]
    reads: int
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
        return self.form.mnemonic == "s_getreg_b32"

    def field(self, name: str) -> int:
        """The value of a bit field, or 0 if the encoding has none of that name."""
        found = self.encoding.fields.get(name)
        return found.read(self.bits) if found else 0

    def modifier(self, name: str) -> int:
        """Like `field`, but 0 where this form gives those bits another meaning."""
        return self.field(name) if name in self.form.modifiers else 0

    def operand(self, field: str) -> Operand | None:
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
        name = self.encoding.name
        if name == "SMEM":
            return signed(self.field("offset"), 21) if self.field("imm") else 0
        return signed(self.field("offset"), 13) if name in ("GLOBAL", "SCRATCH") else self.modifier("offset")

    def branch_target(self, address: int) -> int | None:
        for operand in self.operands:
            if operand.slot.type == "label":
                return address + 4 + 4 * signed(operand.value, 16)
        return None

    def source_modifiers(self, index: int) -> tuple[bool, bool]:
        """Whether source 0, 1 or 2 is negated, and whether its absolute value is taken first."""
        if self.encoding.name == "VOP3" and "bitop3" not in self.form.modifiers:
            has_abs = self.operand("sdst") is None
            return bool(self.field("neg") >> index & 1), has_abs and bool(self.field("abs") >> index & 1)
        if "_mix" in self.mnemonic:
            return bool(self.field("neg") >> index & 1), bool(self.field("neg_hi") >> index & 1)
        return bool(self.field(f"src{index}_neg")), bool(self.field(f"src{index}_abs"))


# Which source an operand field is, for the modifiers that have a bit for each.
SOURCE_INDEX = {"src0": 0, "src1": 1, "vsrc1": 1, "src2": 2}
