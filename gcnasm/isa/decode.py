"""Machine code to instructions, for gfx8, gfx9 and CDNA."""

from functools import cache

from gcnasm.isa import registers as reg
from gcnasm.isa.encodings import Encoding, encodings
from gcnasm.isa.features import features_of
from gcnasm.isa.instruction import Instruction, Operand
from gcnasm.isa.tables import Form, Slot, table_of
from gcnasm.isa.targets import Target, all_targets

_IMPLICIT = {
    "exec": reg.span(reg.EXEC, 2),
    "vcc": reg.span(reg.VCC, 2),
    "m0": reg.span(reg.M0),
    "scc": reg.span(reg.SCC),
}
_READS_THROUGH = {reg.VCCZ: _IMPLICIT["vcc"], reg.EXECZ: _IMPLICIT["exec"], reg.LDS_DIRECT: _IMPLICIT["m0"]}
_F8F6F4_DWORDS = (8, 8, 6, 6, 4, 8, 8, 8)  # by the format in cbsz or blgp
_KNOWN_LIMIT = 1 << 20
_Plan = list[tuple[Slot, int, dict[int, tuple[Operand, int, int]]]]


class Decoder:
    def __init__(self, target: Target) -> None:
        self._has_trap_bases = features_of(target).has_trap_base_registers
        self._table = table_of(target)
        self._forms = cache(self._table.forms_at)
        self._plans = cache(self._plan)
        self._short: dict[int, Instruction] = {}
        self._long: dict[int, Instruction] = {}
        self._by_top_bits = [
            [one for one in encodings().values() if (top << 23 ^ one.value) & one.mask & 0xFF800000 == 0]
            for top in range(512)
        ]
        if "v_mfma_ld_scale_b32" not in self._table.mnemonics:
            self._by_top_bits = [[one for one in some if one.size <= 8] for some in self._by_top_bits]

    def decode(self, code: bytes | memoryview, offset: int = 0) -> Instruction | None:
        """The instruction at an offset, or None if the bytes there are not one."""
        pair = int.from_bytes(code[offset : offset + 8], "little")
        found = self._short.get(pair & 0xFFFFFFFF) or self._long.get(pair)
        if found is None:
            found = self._decode(int.from_bytes(code[offset : offset + 16], "little"))
            if found is None:
                return None
            known = self._short if found.size == 4 else self._long
            if len(known) > _KNOWN_LIMIT:
                known.clear()
            if found.size <= 8 and found.mnemonic != "v_mfma_ld_scale_b32":  # which depends on what follows
                known[found.bits] = found
        return found if offset + found.size <= len(code) else None

    def size(self, code: bytes | memoryview, offset: int) -> int:
        """The size that the encoding gives, for bytes that the assembler made and `decode` does not take."""
        word = int.from_bytes(code[offset : offset + 4], "little")
        return next((one.size for one in self._by_top_bits[word >> 23] if word & one.mask == one.value), 4)

    def _decode(self, bits: int) -> Instruction | None:
        for encoding in self._by_top_bits[bits >> 23 & 511]:
            if bits & encoding.mask != encoding.value:
                continue
            fields = encoding.fields
            for form in self._forms(encoding.name, fields["op"].read(bits)):
                if not form.when or all(fields[name].read(bits) == value for name, value in form.when):
                    return self._instruction(form, encoding, bits)
            if encoding.size <= 8:
                return None
        return None

    def _instruction(self, form: Form, encoding: Encoding, bits: int) -> Instruction | None:
        size = encoding.size
        reads, writes = _implicit(form)
        operands = []
        for slot, relevant, known in self._plans(form):
            key = bits & relevant
            if (found := known.get(key)) is None:
                if (operand := self._operand(form, slot, encoding, bits)) is None:
                    return None
                read = (operand.mask | _READS_THROUGH.get(operand.code, 0)) * ("r" in slot.access)
                found = operand, read, operand.mask * ("w" in slot.access)
                if operand.code == reg.LITERAL or slot.field == "literal":
                    size = 8
                elif operand.code != reg.IMMEDIATE:
                    known[key] = found
            operands.append(found[0])
            reads, writes = reads | found[1], writes | found[2]
        return Instruction(form, encoding, bits & (1 << 8 * size) - 1, size, tuple(operands), reads, writes)

    @staticmethod
    def _plan(form: Form) -> _Plan:
        """For each operand, the bits on which it depends, and a place to remember what they came to."""
        fields = encodings()[form.encoding].fields
        plan: _Plan = []
        for slot in form.slots:
            parts = [
                fields[name]
                for name in (slot.field, "sd", *("cbsz", "blgp") * ("f8f6f4" in form.mnemonic))
                if name in fields
            ]
            flags = {bit for part in parts for bit in (part.acc, part.scalar) if bit is not None}
            plan.append(
                (slot, sum(reg.span(part.low, part.width) for part in parts) | sum(1 << bit for bit in flags), {})
            )
        return plan

    def _operand(self, form: Form, slot: Slot, encoding: Encoding, bits: int) -> Operand | None:
        if slot.word:
            return Operand(slot, reg.VCC if slot.word == "vcc" else reg.OFF, slot.dwords)
        field = encoding.fields[slot.field]
        code = field.read(bits) * field.scale
        takes, dwords = slot.takes, slot.dwords
        if takes == "i":
            return Operand(slot, reg.IMMEDIATE, 1, code)
        if slot.field == "sdst" and encoding.name == "VOPC_SDWA" and not encoding.fields["sd"].read(bits):
            code = reg.VCC
        is_scalar = field.scalar is not None and "s" in takes and bits >> field.scalar & 1
        if field.width == 8 and takes[0] in "va" and not is_scalar:
            code += reg.V0
        if code >= reg.V0:
            if takes[0] == "a" or ("a" in takes and field.acc is not None and bits >> field.acc & 1):
                code += reg.A0 - reg.V0
            elif "v" not in takes:
                return None
            if form.mnemonic.endswith("f8f6f4") and slot.field in ("src0", "src1"):
                dwords = _F8F6F4_DWORDS[encoding.fields["cbsz" if slot.field == "src0" else "blgp"].read(bits)]
        elif code == reg.LITERAL:
            return Operand(slot, code, dwords, bits >> 32 & 0xFFFFFFFF) if "l" in takes else None
        elif code in reg.INLINE_INTEGERS or code in reg.INLINE_FLOATS:
            return Operand(slot, code, dwords) if "r" in slot.access else None
        elif code >= 128 and "w" in slot.access:
            return None
        return Operand(slot, code, dwords) if _exists(code, dwords, self._has_trap_bases) else None


def decoder_for(target: Target) -> Decoder:
    return _decoder(target.name)


@cache
def _decoder(name: str) -> Decoder:
    return Decoder(all_targets()[name])


@cache
def _exists(code: int, dwords: int, has_trap_bases: bool) -> bool:
    return reg.register_name(code, dwords, has_trap_bases=has_trap_bases) is not None


@cache
def _implicit(form: Form) -> tuple[int, int]:
    masks = {"r": 0, "w": 0}
    for entry in form.implicit:
        access, name = entry.split(":")
        # LLVM lists vcc for the SDWA v_cmpx, whose operand says where the mask really goes.
        if not (name == "vcc" and form.encoding == "VOPC_SDWA"):
            masks[access] |= _IMPLICIT.get(name, 0)
    return masks["r"], masks["w"]
