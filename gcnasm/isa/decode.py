"""Machine code to instructions.

Programs repeat whole instructions, and operands far more often, so the decoder remembers both by their bits.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import BitField
from gcnasm.isa.encodings import Encoding, EncodingField, encodings
from gcnasm.isa.features import features_of
from gcnasm.isa.images import ImageOperands
from gcnasm.isa.instruction import Instruction, Operand
from gcnasm.isa.modifiers import FORMAT_FIELDS, MatrixFormat
from gcnasm.isa.operations import Half, Trait, operation_named
from gcnasm.isa.tables import Form, Slot, table_of
from gcnasm.isa.targets import Target, all_targets

# Sizes in bytes. The longest instruction is an image instruction of gfx10.
_SHORT = 4
_LONG = 8
_LONGER = 12
_LONGEST = 20
_FIRST_DWORD = 0xFFFF_FFFF
_PREFIX = BitField(23, 9)  # these bits narrow an instruction down to a few encodings
_MOST_REMEMBERED = 1 << 20  # instructions of each size
_EXCHANGED_BY_GFX11 = {reg.M0: reg.NULL, reg.NULL: reg.M0}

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
    """The decoder of one processor, for one wave size. `decoder_for` gives the shared one."""

    def __init__(self, target: Target, wave_size: int) -> None:
        table = table_of(target, wave_size)
        self._target = target
        self._features = features_of(target)
        self._encodings = encodings(target.encodings)
        self._forms_at = cache(table.forms_at)
        self._cache_of = cache(self._new_form_cache)
        self._exists = cache(self._has_name)
        self._short: dict[int, Instruction] = {}
        self._long: dict[int, Instruction] = {}
        self._longer: dict[int, Instruction] = {}
        self._by_size = {_SHORT: self._short, _LONG: self._long, _LONGER: self._longer}

        mask_dwords = wave_size // 32
        self._implicit_registers = {
            "exec": reg.span(reg.EXEC, mask_dwords),
            "vcc": reg.span(reg.VCC, mask_dwords),
            "m0": reg.span(reg.M0),
            "scc": reg.span(reg.SCC),
        }
        self._read_through = {  # the registers that are read by way of some special operands
            reg.VCCZ: self._implicit_registers["vcc"],
            reg.EXECZ: self._implicit_registers["exec"],
            reg.LDS_DIRECT: self._implicit_registers["m0"],
        }

        seconds = {encoding.second for encoding in self._encodings.values()}
        has_scales = _LOAD_SCALE in table.mnemonics
        usable = [
            encoding
            for encoding in self._encodings.values()
            if encoding.name not in seconds and (encoding.size <= _LONGER or has_scales)
        ]
        self._by_prefix = [_encodings_with_prefix(prefix, usable) for prefix in range(_PREFIX.largest + 1)]

    def decode(self, code: bytes | memoryview, offset: int = 0) -> Instruction | None:
        """The instruction at an offset, or None if the bytes there are not one."""
        bits = int.from_bytes(code[offset : offset + _LONG], "little")
        inst = self._short.get(bits & _FIRST_DWORD) or self._long.get(bits)
        if inst is None and self._longer:
            inst = self._longer.get(int.from_bytes(code[offset : offset + _LONGER], "little"))
        if inst is None:
            inst = self._decode(int.from_bytes(code[offset : offset + _LONGEST], "little"))
            if inst is None:
                return None
            self._remember(inst)
        return inst if offset + inst.size <= len(code) else None

    def size(self, code: bytes | memoryview, offset: int) -> int:
        """The size that the encoding gives, for bytes that the assembler made and `decode` does not take."""
        bits = int.from_bytes(code[offset : offset + _LONG], "little")
        for encoding in self._by_prefix[_PREFIX.read(bits)]:
            if encoding.matches(bits):
                return encoding.size
        return _SHORT

    def _remember(self, inst: Instruction) -> None:
        remembered = self._by_size.get(inst.size)
        if remembered is None or inst.form.operation.name == _LOAD_SCALE:
            return
        if len(remembered) > _MOST_REMEMBERED:
            remembered.clear()
        remembered[inst.bits] = inst

    def _decode(self, bits: int) -> Instruction | None:
        for encoding in self._by_prefix[_PREFIX.read(bits)]:
            if not encoding.matches(bits):
                continue
            if encoding.second:
                return self._dual(encoding, self._encodings[encoding.second], bits)
            if form := self._form(encoding, bits):
                return self._instruction(form, encoding, bits)
            if encoding.size <= _LONGER:  # the longer one may still begin with an instruction that stands alone
                return None
        return None

    def _form(self, encoding: Encoding, bits: int) -> Form | None:
        fields = encoding.fields
        for form in self._forms_at(encoding.forms, encoding.opcode(bits)):
            if not form.when or all(fields[name].read(bits) == value for name, value in form.when):
                return None if "dpp8" in fields and "dpp8" not in form.modifiers else form
        return None

    def _dual(self, first: Encoding, second: Encoding, bits: int) -> Instruction | None:
        """A VOPD instruction, from the encodings of its two operations."""
        x_form = self._form(first, bits)
        y_form = self._form(second, bits)
        x = self._instruction(x_form, first, bits) if x_form else None
        y = self._instruction(y_form, second, bits) if y_form else None
        if x is None or y is None:
            return None
        longer = x if x.size >= y.size else y
        form = _dual_form(x.form, y.form)
        operands = x.operands + y.operands
        return Instruction(
            form, first, longer.bits, longer.size, operands, x.reads | y.reads, x.writes | y.writes, (x, y)
        )

    def _instruction(self, form: Form, encoding: Encoding, bits: int) -> Instruction | None:
        size = encoding.size
        reads, writes, slots = self._cache_of(form, encoding)
        access = form.operation.memory
        if access and access.image:
            return self._image(form, encoding, bits)
        operands = []
        for slot, relevant_bits, by_bits in slots:
            decoded = by_bits.get(bits & relevant_bits)
            if decoded is None:
                operand = self._operand(form, slot, encoding, bits)
                if operand is None:
                    return None
                decoded = self._with_registers(operand)
                if operand.code == reg.LITERAL or slot.field == "literal":
                    size = encoding.size + _SHORT
                elif operand.code != reg.IMMEDIATE:
                    by_bits[bits & relevant_bits] = decoded
            operands.append(decoded.operand)
            reads |= decoded.reads
            writes |= decoded.writes
        return Instruction(form, encoding, _first_bytes(bits, size), size, tuple(operands), reads, writes)

    def _image(self, form: Form, encoding: Encoding, bits: int) -> Instruction | None:
        image = ImageOperands(form, encoding, bits, self._features)
        reads, writes, _ = self._cache_of(form, encoding)
        operands = []
        for slot in form.slots:
            nominal = self._operand(form, slot, encoding, bits)
            if nominal is None:
                return None
            operands += image.in_place_of(nominal)
        for operand in operands:
            if not self._exists(operand.code, operand.dwords):
                return None
            decoded = self._with_registers(operand)
            reads |= decoded.reads
            writes |= decoded.writes
        return Instruction(form, encoding, _first_bytes(bits, image.size), image.size, tuple(operands), reads, writes)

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
            return Operand(slot, code, dwords, encoding.fields["literal"].read(bits)) if "l" in slot.takes else None
        if code in reg.INLINE_INTEGERS or code in reg.INLINE_FLOATS:
            return Operand(slot, code, dwords) if "r" in slot.access else None
        if code >= reg.V0:
            if slot.takes_half:
                return _half_of_vgpr(slot, field, code, bits)
            if _is_agpr(slot, field, bits):
                code += reg.A0 - reg.V0
            elif "v" not in slot.takes:
                return None
            if form.chooses_matrix_formats and slot.field in FORMAT_FIELDS:
                matrix_format = encoding.fields[FORMAT_FIELDS[slot.field]].read(bits)
                dwords = _MATRIX_DWORDS.get(matrix_format, _WIDEST_MATRIX_DWORDS)
        elif code >= reg.SCALAR_END and "w" in slot.access:
            return None
        elif self._features.exchanges_m0_and_null:
            code = _EXCHANGED_BY_GFX11.get(code, code)
        return Operand(slot, code, dwords) if self._exists(code, dwords) else None

    def _has_name(self, code: int, dwords: int) -> bool:
        return reg.register_name(code, dwords, self._target) is not None

    def _with_registers(self, operand: Operand) -> _DecodedOperand:
        access = operand.slot.access
        reads = (operand.mask | self._read_through.get(operand.code, 0)) if "r" in access else 0
        writes = operand.mask if "w" in access else 0
        return _DecodedOperand(operand, reads, writes)

    def _new_form_cache(self, form: Form, encoding: Encoding) -> _FormCache:
        registers = dict(self._implicit_registers)
        if form.operation.has(Trait.EXEC_LOGIC):  # it has its own width, whatever the wave's
            registers["exec"] = reg.span(reg.EXEC, form.slots[0].dwords)
        implicit = {"r": 0, "w": 0}
        for entry in form.implicit:
            access, name = entry.split(":")
            # LLVM lists vcc for the SDWA v_cmpx, whose operand says where the mask really goes.
            if not (name == "vcc" and form.encoding == "VOPC_SDWA"):
                implicit[access] |= registers.get(name, 0)
        slots = [_SlotCache(slot, _relevant_bits(form, slot, encoding), {}) for slot in form.slots]
        return _FormCache(implicit["r"], implicit["w"], slots)


def decoder_for(target: Target, wave_size: int | None = None) -> Decoder:
    """By default, for the target's usual wave size."""
    return _decoder(target.name, wave_size or target.wave_size)


@cache
def _decoder(name: str, wave_size: int) -> Decoder:
    return Decoder(all_targets()[name], wave_size)


@cache
def _dual_form(x: Form, y: Form) -> Form:
    """The form of a VOPD instruction as a whole, which has no row."""
    return replace(
        x,
        mnemonic=f"{x.mnemonic} :: {y.mnemonic}",
        operation=operation_named("v_dual"),
        encoding="VOPD",
        slots=x.slots + y.slots,
        implicit=tuple(dict.fromkeys(x.implicit + y.implicit)),
    )


def _first_bytes(bits: int, size: int) -> int:
    return bits & ((1 << (8 * size)) - 1)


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
    if field.odd_unless is not None:
        return reg.V0 + code + (not _is_set(bits, field.odd_unless))
    holds_vector_number = field.width == 8 and slot.takes[0] in "va"
    is_marked_scalar = "s" in slot.takes and _is_set(bits, field.scalar)
    return reg.V0 + code if holds_vector_number and not is_marked_scalar else code


def _half_of_vgpr(slot: Slot, field: EncodingField, code: int, bits: int) -> Operand:
    """In the short encodings, the bit that chooses the half is the top one of the VGPR's number."""
    assert field.half is not None
    if not _is_set(bits, field.half):
        return Operand(slot, code, 1, half=Half.LOW)
    is_in_number = _is_set(field.mask, field.half)
    return Operand(slot, code - (1 << (field.half - field.low)) if is_in_number else code, 1, half=Half.HIGH)


def _is_agpr(slot: Slot, field: EncodingField, bits: int) -> bool:
    return slot.takes[0] == "a" or ("a" in slot.takes and _is_set(bits, field.acc))


def _is_set(bits: int, position: int | None) -> bool:
    return position is not None and bool((bits >> position) & 1)


def _relevant_bits(form: Form, slot: Slot, encoding: Encoding) -> int:
    """All the bits that `Decoder._operand` reads for a slot, apart from a literal."""
    fields = encoding.fields
    names = [slot.field, "sd"]
    if form.chooses_matrix_formats:
        names += FORMAT_FIELDS.values()
    bits = 0
    for field in (fields[name] for name in names if name in fields):
        bits |= field.mask
        for position in (field.acc, field.scalar, field.half, field.odd_unless):
            if position is not None:
                bits |= 1 << position
    return bits
