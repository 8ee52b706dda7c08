"""The bits of an instruction's sources as its arithmetic gets them, for routing.py to follow."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from gcnasm.analysis.bit_sets import Bits, part, resized
from gcnasm.isa import BitField, Half, Instruction, Isa, Operand, Role, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.instruction import SOURCE_INDEX

Known = Mapping[int, int]  # the values of some registers

LOW_HALF = BitField(0, 16)
HIGH_HALF = BitField(16, 16)
WHOLE = BitField(0, 32)
# The bits that each value of an SDWA select names, and two values of dst_unused. See Vega manual 13.3.7.
SDWA_SELECTS = (*(BitField(8 * byte, 8) for byte in range(4)), LOW_HALF, HIGH_HALF, WHOLE, WHOLE)
_16_BIT_TYPES = ("f16", "bf16", "i16")


class Control(NamedTuple):
    """A test of a register that holds a mask, a selector or a shift's count. It says whether an input shows at all."""

    register: int
    mask: int
    value: int
    is_equal: bool  # the input shows if `register & mask` equals `value`; or else if it does not
    trusts_garbage: bool = False  # it goes by the register's bits even where those may be undefined
    is_likely: bool = False  # it is taken to pass where the register's value is not known


class Input(NamedTuple):
    """A register that is read. One that shows in several ways is several inputs."""

    register: int
    control: Control | None = None


def sources_of(inst: Instruction) -> list[Operand]:
    """In the order of their fields. An accumulator comes last."""
    sources = [operand for operand in inst.operands if operand.slot.access == "r"]
    return sources + [operand for operand in inst.operands[:1] if operand.slot.role is Role.ACCUMULATOR]


@cache
def _source_types(isa: Isa, mnemonic: str) -> dict[int | None, str]:
    """By a source's index. A slot that takes only VGPRs has no number type, so all the mnemonic's forms are asked."""
    slots = [slot for form in isa.table.forms(mnemonic) for slot in form.slots if "c" in slot.takes]
    return {SOURCE_INDEX[slot.field]: slot.type for slot in slots if slot.field in SOURCE_INDEX}


class SourceBits:
    """Numbers each register that is read as an input. Its methods know sources by their place in `sources_of`."""

    def __init__(self, inst: Instruction, isa: Isa, known: Known) -> None:
        self.inputs: dict[Input, int] = {}  # the number of each
        self._inst = inst
        self._isa = isa
        self._known = known
        self._sources = sources_of(inst)

    def _bits_of(self, operand: Operand, control: Control | None = None) -> Bits:
        bits = []
        for register in reg.members(operand.mask):
            first = 32 * self.inputs.setdefault(Input(register, control), len(self.inputs))
            bits += [1 << member for member in range(first, first + 32)]
        return resized(bits, 32 * max(operand.dwords, 1))

    def _selected(self, operand: Operand) -> BitField | None:
        """The part of a source that SDWA or op_sel chooses, if it is not all."""
        inst = self._inst
        index = SOURCE_INDEX.get(operand.slot.field)
        if operand.half:
            return HIGH_HALF if operand.half is Half.HIGH else None
        if index is None:
            return HIGH_HALF if inst.operation.name == "s_cvt_hi_f32_f16" else None
        if f"src{index}_sel" in inst.form.modifiers:
            selected = SDWA_SELECTS[inst.field(f"src{index}_sel")]
            return None if selected == WHOLE else selected
        op_sel = inst.field("op_sel") if inst.operation.has(Trait.LEGACY_16_BIT) else inst.modifier("op_sel")
        return HIGH_HALF if BitField(index).read(op_sel) and self._is_16_bit(operand) else None

    def _is_16_bit(self, operand: Operand) -> bool:
        index = SOURCE_INDEX.get(operand.slot.field)
        if self._inst.operation.has(Trait.MIXED):  # there op_sel_hi says which sources are f16
            return index is not None and bool(BitField(index).read(self._op_sel_hi()))
        if self._inst.form.is_dual or operand.slot.takes_half:
            return operand.slot.takes_half
        if self._inst.operation.has(Trait.SCALAR_FLOAT):
            return self._sources[0].slot.type in _16_BIT_TYPES or self._inst.operation.base == "v_cvt_f32_f16"
        types = _source_types(self._isa, self._inst.mnemonic)
        return types.get(index, types.get(0)) in _16_BIT_TYPES

    def _op_sel_hi(self) -> int:
        return self._inst.field("op_sel_hi") | (self._inst.field("op_sel_hi2") << 2)

    def source(self, place: int, control: Control | None = None) -> Bits:
        """A source as the arithmetic gets it. A 16-bit one has 16 bits."""
        operand = self._sources[place]
        bits = self._bits_of(operand, control)
        if selected := self._selected(operand):
            is_signed = bool(self._inst.field(f"src{SOURCE_INDEX.get(operand.slot.field)}_sext"))
            bits = resized(part(bits, selected), 32, is_signed=is_signed)
        return bits[:16] if operand.dwords == 1 and self._is_16_bit(operand) else bits

    def sources(self) -> list[Bits]:
        """All but a lane mask, which the policy deals with."""
        return [
            self.source(place) for place, operand in enumerate(self._sources) if operand.slot.role is not Role.LANE_MASK
        ]

    def constant(self, place: int) -> int | None:
        operand = self._sources[place]
        value = self._known.get(operand.code) if operand.mask else operand.constant
        if value is None:
            return None
        return (self._selected(operand) or WHOLE).read(value)

    def _controlling_register(self, place: int) -> int | None:
        """That of a source whose value each lane uses as it is."""
        operand = self._sources[place]
        is_moved = place == 0 and self._inst.form.is_dpp
        return operand.code if operand.is_register and not is_moved and not self._selected(operand) else None
