"""Machine code to instructions, for gfx8, gfx9 and CDNA.

Programs repeat whole instructions, and operands far more often, so the decoder remembers both by their bits.
"""

from functools import cache
from typing import NamedTuple

from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import BitField
from gcnasm.isa.encodings import Encoding, EncodingField, encodings
from gcnasm.isa.features import features_of
from gcnasm.isa.instruction import Instruction, Operand
from gcnasm.isa.modifiers import FORMAT_FIELDS, MatrixFormat
from gcnasm.isa.tables import Form, Slot, table_of
from gcnasm.isa.targets import Target, all_targets

# Sizes in bytes. Only an MFMA with the scales that stand before it is longer than two dwords.
_SHORT = 4
_LONG = 8
_LONGEST = 16
_FIRST_DWORD = 0xFFFF_FFFF
_PREFIX = BitField(23, 9)  # these bits narrow an instruction down to a few encodings
_LITERAL = BitField(32, 32)
_MOST_REMEMBERED = 1 << 20  # instructions of each size

# Every processor with these encodings has 64 lanes, so EXEC and VCC are pairs.
_IMPLICIT_REGISTERS = {
    "exec": reg.span(reg.EXEC, 2),
    "vcc": reg.span(reg.VCC, 2),
    "m0": reg.span(reg.M0),
    "scc": reg.span(reg.SCC),
}
# The registers that are read by way of some special operands.
_READ_THROUGH = {
    reg.VCCZ: _IMPLICIT_REGISTERS["vcc"],
    reg.EXECZ: _IMPLICIT_REGISTERS["exec"],
    reg.LDS_DIRECT: _IMPLICIT_REGISTERS["m0"],
}
_MATRIX_DWORDS: dict[int, int] = {MatrixFormat.FP6: 6, MatrixFormat.BF6: 6, MatrixFormat.FP4: 4}
_WIDEST_MATRIX_DWORDS = 8
_LOAD_SCALE = "v_mfma_ld_scale_b32"  # it is an instruction by itself only where no MFMA follows


class _DecodedOperand(NamedTuple):
    """An operand, and the sets of registers that it makes its instruction read and write."""

    operand: Operand
    reads: int
    writes: int


class _SlotCache(NamedTuple):
    """The operands that one slot of a form has had."""

    slot: Slot
    relevant_bits: int  # those of the instruction on which the operand depends
    by_bits: dict[int, _DecodedOperand]


class _FormCache(NamedTuple):
    """What is kept for a form. The sets are of the registers that it uses without naming them."""

    implicit_reads: int
    implicit_writes: int
    slots: list[_SlotCache]


class Decoder:
    """The decoder of one processor. `decoder_for` gives the shared one."""

    def __init__(self, target: Target) -> None:
        table = table_of(target)
        self._has_trap_bases = features_of(target).has_trap_base_registers
        self._forms_at = cache(table.forms_at)
        self._cache_of = cache(_new_form_cache)
        self._short: dict[int, Instruction] = {}
        self._long: dict[int, Instruction] = {}
        has_scales = _LOAD_SCALE in table.mnemonics
        usable = [encoding for encoding in encodings().values() if encoding.size <= _LONG or has_scales]
        self._by_prefix = [_encodings_with_prefix(prefix, usable) for prefix in range(_PREFIX.largest + 1)]

    def decode(self, code: bytes | memoryview, offset: int = 0) -> Instruction | None:
        """The instruction at an offset, or None if the bytes there are not one."""
        bits = int.from_bytes(code[offset : offset + _LONG], "little")
        inst = self._short.get(bits & _FIRST_DWORD) or self._long.get(bits)
        if inst is None:
            inst = self._decode(int.from_bytes(code[offset : offset + _LONGEST], "little"))
            if inst is None:
                return None
            self._remember(inst)
        return inst if offset + inst.size <= len(code) else None

    def size(self, code: bytes | memoryview, offset: int) -> int:
        """The size that the encoding gives, for bytes that the assembler made and `decode` does not take."""
        bits = int.from_bytes(code[offset : offset + _SHORT], "little")
        for encoding in self._by_prefix[_PREFIX.read(bits)]:
            if (bits & encoding.mask) == encoding.value:
                return encoding.size
        return _SHORT

    def _remember(self, inst: Instruction) -> None:
        if inst.size > _LONG or inst.form.operation.name == _LOAD_SCALE:
            return
        remembered = self._short if inst.size == _SHORT else self._long
        if len(remembered) > _MOST_REMEMBERED:
            remembered.clear()
        remembered[inst.bits] = inst

    def _decode(self, bits: int) -> Instruction | None:
        for encoding in self._by_prefix[_PREFIX.read(bits)]:
            if (bits & encoding.mask) != encoding.value:
                continue
            fields = encoding.fields
            for form in self._forms_at(encoding.name, fields["op"].read(bits)):
                if not form.when or all(fields[name].read(bits) == value for name, value in form.when):
                    return self._instruction(form, encoding, bits)
            if encoding.size <= _LONG:  # the longer one may still begin with an instruction that stands alone
                return None
        return None

    def _instruction(self, form: Form, encoding: Encoding, bits: int) -> Instruction | None:
        size = encoding.size
        reads, writes, slots = self._cache_of(form)
        operands = []
        for slot, relevant_bits, by_bits in slots:
            decoded = by_bits.get(bits & relevant_bits)
            if decoded is None:
                operand = self._operand(form, slot, encoding, bits)
                if operand is None:
                    return None
                decoded = _with_registers(operand)
                if operand.code == reg.LITERAL or slot.field == "literal":
                    size = _LONG
                elif operand.code != reg.IMMEDIATE:
                    by_bits[bits & relevant_bits] = decoded
            operands.append(decoded.operand)
            reads |= decoded.reads
            writes |= decoded.writes
        own_bits = bits & ((1 << (8 * size)) - 1)
        return Instruction(form, encoding, own_bits, size, tuple(operands), reads, writes)

    def _operand(self, form: Form, slot: Slot, encoding: Encoding, bits: int) -> Operand | None:
        """None if the slot cannot take what its field holds."""
        if slot.word:
            return Operand(slot, reg.VCC if slot.word == "vcc" else reg.OFF, slot.dwords)
        field = encoding.fields[slot.field]
        if slot.takes == "i":
            return Operand(slot, reg.IMMEDIATE, 1, field.read(bits) * field.scale)

        code = _operand_code(slot, encoding, bits)
        dwords = slot.dwords
        if code == reg.LITERAL:
            return Operand(slot, code, dwords, _LITERAL.read(bits)) if "l" in slot.takes else None
        if code in reg.INLINE_INTEGERS or code in reg.INLINE_FLOATS:
            return Operand(slot, code, dwords) if "r" in slot.access else None
        if code >= reg.V0:
            if _is_agpr(slot, field, bits):
                code += reg.A0 - reg.V0
            elif "v" not in slot.takes:
                return None
            if form.chooses_matrix_formats and slot.field in FORMAT_FIELDS:
                matrix_format = encoding.fields[FORMAT_FIELDS[slot.field]].read(bits)
                dwords = _MATRIX_DWORDS.get(matrix_format, _WIDEST_MATRIX_DWORDS)
        elif code >= reg.SCALAR_END and "w" in slot.access:
            return None
        return Operand(slot, code, dwords) if _exists(code, dwords, self._has_trap_bases) else None


def decoder_for(target: Target) -> Decoder:
    return _decoder(target.name)


@cache
def _decoder(name: str) -> Decoder:
    return Decoder(all_targets()[name])


def _encodings_with_prefix(prefix: int, candidates: list[Encoding]) -> list[Encoding]:
    """Those whose fixed bits agree with a prefix."""
    bits = prefix << _PREFIX.low
    prefix_mask = _PREFIX.mask
    return [encoding for encoding in candidates if not (bits ^ encoding.value) & encoding.mask & prefix_mask]


def _operand_code(slot: Slot, encoding: Encoding, bits: int) -> int:
    """What a slot's field holds, as a number of registers.py. An AGPR is still given as a VGPR."""
    if slot.field == "sdst" and "sd" in encoding.fields and not encoding.fields["sd"].read(bits):
        return reg.VCC  # an SDWA comparison that names no other destination
    field = encoding.fields[slot.field]
    code = field.read(bits) * field.scale
    holds_vector_number = field.width == 8 and slot.takes[0] in "va"
    is_marked_scalar = "s" in slot.takes and _is_set(bits, field.scalar)
    return reg.V0 + code if holds_vector_number and not is_marked_scalar else code


def _is_agpr(slot: Slot, field: EncodingField, bits: int) -> bool:
    return slot.takes[0] == "a" or ("a" in slot.takes and _is_set(bits, field.acc))


def _is_set(bits: int, position: int | None) -> bool:
    return position is not None and bool((bits >> position) & 1)


def _with_registers(operand: Operand) -> _DecodedOperand:
    access = operand.slot.access
    reads = (operand.mask | _READ_THROUGH.get(operand.code, 0)) if "r" in access else 0
    writes = operand.mask if "w" in access else 0
    return _DecodedOperand(operand, reads, writes)


@cache
def _exists(code: int, dwords: int, has_trap_bases: bool) -> bool:
    return reg.register_name(code, dwords, has_trap_bases=has_trap_bases) is not None


def _new_form_cache(form: Form) -> _FormCache:
    implicit = {"r": 0, "w": 0}
    for entry in form.implicit:
        access, name = entry.split(":")
        # LLVM lists vcc for the SDWA v_cmpx, whose operand says where the mask really goes.
        if not (name == "vcc" and form.encoding == "VOPC_SDWA"):
            implicit[access] |= _IMPLICIT_REGISTERS.get(name, 0)
    slots = [_SlotCache(slot, _relevant_bits(form, slot), {}) for slot in form.slots]
    return _FormCache(implicit["r"], implicit["w"], slots)


def _relevant_bits(form: Form, slot: Slot) -> int:
    """All the bits that `Decoder._operand` reads for a slot, apart from a literal."""
    fields = encodings()[form.encoding].fields
    names = [slot.field, "sd"]
    if form.chooses_matrix_formats:
        names += FORMAT_FIELDS.values()
    bits = 0
    for field in (fields[name] for name in names if name in fields):
        bits |= field.mask
        for position in (field.acc, field.scalar):
            if position is not None:
                bits |= 1 << position
    return bits
