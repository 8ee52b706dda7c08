"""The instructions of a disassembly, with names in place of branch offsets and of offsets from s_getpc_b64."""

from collections.abc import Iterator, Mapping

from gcnasm.api.disassembly.names import Names
from gcnasm.api.disassembly.spelling import spell, words_of
from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.elf import Section
from gcnasm.codeobject.kernel_code import SIZE as OLD_HEADER
from gcnasm.isa import Instruction, Operand, decoder_for, format_instruction
from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed

_NOP = bytes.fromhex("000080bf")
_ZERO = bytes(4)
_KERNEL_ALIGNMENT = 256
_GETPC_REACH = 24  # instructions


class Code:
    """The code sections, decoded from start to end."""

    def __init__(self, code: CodeObject, sections: list[Section], names: Names) -> None:
        self._code, self._names = code, names
        self._headers = {kernel.descriptor_address for kernel in code.kernels.values() if code.version == 2}
        self._found: dict[int, Instruction | None] = {}
        for section in sections:
            self._sweep(section)
        self._symbols = {
            address: name
            for address, inst in self._found.items()
            if inst
            for address, name in self._named(address, inst)
        }
        self._entries = {kernel.entry for kernel in code.kernels.values()}
        self._texts = spell({inst for inst in self._found.values() if inst}, code.target)

    def _sweep(self, section: Section) -> None:
        decoder = decoder_for(self._code.target)
        starts = self._names.addresses()
        data = section.data
        at = 0
        while at + 4 <= len(data):
            address = section.address + at
            if address in self._headers:
                at += OLD_HEADER
                continue
            inst = decoder.decode(data, at)
            self._found[address] = inst = inst if inst and not (inst.size > 4 and address + 4 in starts) else None
            at += inst.size if inst else 4

    def _named(self, address: int, inst: Instruction) -> Iterator[tuple[int, str]]:
        """The instructions whose constant this one turns into a name."""
        if (target := inst.branch_target(address)) in self._found and target is not None:
            yield address, self._names.label(target)
        if inst.mnemonic != "s_getpc_b64":
            return
        low, base, at = inst.operands[0].code, address + inst.size, address + inst.size
        adds: list[tuple[int, Operand | None]] = []
        for _ in range(_GETPC_REACH):
            if (other := self._found.get(at)) is None or len(adds) == 2:
                break
            half = low + len(adds)
            if other.mnemonic == ("s_add_u32", "s_addc_u32")[len(adds)] and half in (
                one.code for one in other.operands[1:]
            ):
                adds.append((at, next((one for one in other.operands[1:] if one.code == reg.LITERAL), None)))
            elif other.writes >> half & 1:
                break
            at += other.size
        if not adds or (literal := adds[0][1]) is None:
            return
        target = base + signed(literal.value, 32)
        slot = next(
            (one for one in self._code.relocations if one.offset == target and not self._names.holds(target)), None
        )
        if slot or (self._names.holds(target) and (target in self._found or not self._in_code(target))):
            name = f"{self._names.pointer(slot)}@gotpcrel32" if slot else f"{self._names.label(target)}@rel32"
            for (place, operand), part in zip(adds, ("lo", "hi"), strict=False):
                if operand:
                    yield place, f"{name}@{part}+{place + 4 - base}"

    def _in_code(self, address: int) -> bool:
        section = self._code.section_at(address)
        return section is not None and section.is_code

    def registers_of(self, kernel: KernelInfo) -> int:
        """Those used from its entry to the next kernel's."""
        used = 0
        address = kernel.entry
        while address in self._found and (address == kernel.entry or address not in self._entries):
            if inst := self._found[address]:
                used |= inst.reads | inst.writes
            address += inst.size if inst else 4
        return used

    def pieces(self, section: Section, remarks: Mapping[int, str]) -> Iterator[tuple[int, list[str]]]:
        """Each address in a section at which something starts, and its lines."""
        named = self._names.addresses()
        padding = self._padding(section, named)
        data = section.data
        zeros_end = 0
        for address, inst in self._found.items():
            if address < zeros_end or not section.holds(address):
                continue
            rest = data[address - section.address :]
            if address in padding:
                yield address, []
            elif bytes(rest[:4]) == _ZERO:  # padding too: as an instruction it would read two SGPRs, which none may
                zeros_end = address + 4
                while zeros_end not in named and bytes(data[zeros_end - section.address :][:4]) == _ZERO:
                    zeros_end += 4
                yield address, [f"  .zero {zeros_end - address}"]
            else:
                text = self._text(address, inst) if inst else words_of(rest[:4])
                yield address, [f"  {text:<72} // {remarks[address]}" if address in remarks else f"  {text}"]
        if tail := data[len(data) & ~3 :]:
            yield section.address + len(data) - len(tail), [f"  .byte {', '.join(map(hex, tail))}"]

    def _text(self, address: int, inst: Instruction) -> str:
        if address in self._symbols:
            return format_instruction(inst, self._code.target, symbol=self._symbols[address])
        return self._texts[inst]

    def _padding(self, section: Section, named: set[int]) -> set[int]:
        """The addresses of the nops before each kernel, which its .p2align puts back."""
        padding = set()
        for entry in self._entries:
            if not section.holds(entry) or entry % _KERNEL_ALIGNMENT:
                continue
            for address in range(entry - 4, max(entry - _KERNEL_ALIGNMENT, section.address), -4):
                if bytes(section.data[address - section.address :][:4]) != _NOP or address not in self._found:
                    break
                padding.add(address)
                if address in named:
                    break
        return padding
