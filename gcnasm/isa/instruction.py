"""A decoded instruction: what rules, the disassembler and the emulator all read."""

from dataclasses import dataclass
from typing import NamedTuple

from gcnasm.isa.bit_field import signed
from gcnasm.isa.encodings import Encoding
from gcnasm.isa.modifiers import DPP_ALL_ROWS
from gcnasm.isa.operations import Half, Operation, Trait, Unit
from gcnasm.isa.registers import (
    INLINE_INTEGERS,
    LDS_DIRECT,
    LITERAL,
    NULL,
    SCALAR_END,
    SCC,
    SHARED_BASE,
    SHARED_LIMIT,
    span,
)
from gcnasm.isa.tables import Form, Slot

# Which source an operand field is, for the modifiers that have a bit for each.
SOURCE_INDEX = {"src0": 0, "src1": 1, "vsrc1": 1, "src2": 2}

_VOP3_LIKE = ("VOP3", "VOP3_DPP", "VINTERP")  # encodings with a neg bit for each source
_BRANCH_BITS = 16
_DWORD = 4  # bytes
_INDEXED_BY_M0 = (Trait.INTERPOLATES, Trait.ADDS_LANE_ID, Trait.COUNTS_LANES, Trait.TO_LDS, Trait.FROM_LDS)


class Operand(NamedTuple):
    """One operand of a decoded instruction."""

    slot: Slot
    code: int  # its first register or its constant, as numbered in registers.py
    dwords: int
    value: int = 0  # the bits of a literal or an immediate
    half: Half | None = None  # of its VGPR, if it is written like v1.h

    @property
    def is_register(self) -> bool:
        """null is none: it reads as 0, and what is written to it is lost."""
        return self.code > LITERAL or (0 <= self.code < SCALAR_END and self.code != NULL)

    @property
    def constant(self) -> int | None:
        """The value of a literal, an inline integer or null."""
        if self.code == NULL:
            return 0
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
    pair: tuple["Instruction", ...] = ()  # X and Y, of a VOPD instruction. Its own operands are theirs, in that order

    @property
    def parts(self) -> tuple["Instruction", ...]:
        """The operations that it does, each as an instruction. All of them read before any writes."""
        return self.pair or (self,)

    def part_that_writes(self, registers: int) -> "Instruction":
        """The one of `parts` that writes any of a set; or itself, if it has only one."""
        return next((part for part in self.pair if part.writes & registers), self)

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
        if "dpp8" in self.encoding.fields:
            return True
        return self.field("row_mask") == DPP_ALL_ROWS and self.field("bank_mask") == DPP_ALL_ROWS

    @property
    def selected_byte(self) -> int:
        """The byte_sel of a conversion. That of a source has its two bits of op_sel reversed: see RDNA4's V_CVT_F32_FP8."""
        op_sel = self.field("op_sel")
        if self.operation.has(Trait.SELECTS_RESULT_BYTE):
            return op_sel >> 2
        return ((op_sel & 1) << 1) | ((op_sel >> 1) & 1)

    @property
    def truth_table(self) -> int:
        """That of v_bitop3, whose eight bits lie in the fields of three other modifiers."""
        return self.field("neg") | (self.field("abs") << 3) | (self.field("omod") << 6)

    @property
    def passes_nearest_cache(self) -> bool:
        """Whether its cache policy takes a load past its compute unit's cache, to where others' stores show.

        On gfx12 that is any scope wider than the compute unit (RDNA4 manual 4.1.1).
        """
        return any(self.field(name) for name in ("glc", "scc", "scope"))

    @property
    def returns_old_value(self) -> bool:
        """Whether an atomic update of global memory does."""
        return bool(self.field("glc") or self.field("returns"))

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
        fields = self.encoding.fields
        if "imm" in fields and not self.field("imm"):
            return 0
        if "offset" in fields and fields["offset"].signed:
            return signed(self.field("offset"), fields["offset"].width)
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
        if self.form.encoding in _VOP3_LIKE and "bitop3" not in self.form.modifiers:
            has_abs = self.operand("sdst") is None  # a carry out takes the place of those bits
            return bool(self.field("neg") & bit), has_abs and bool(self.field("abs") & bit)
        if self.form.selects_halves and self.operation.has(Trait.MIXED):
            return bool(self.field("neg") & bit), bool(self.field("neg_hi") & bit)
        return bool(self.field(f"src{index}_neg")), bool(self.field(f"src{index}_abs"))
