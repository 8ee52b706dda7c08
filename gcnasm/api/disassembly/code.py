"""The instructions of a disassembly, with names in place of branch offsets and of offsets from s_getpc_b64."""

from collections.abc import Iterator, Mapping

from gcnasm.api.disassembly.names import Names
from gcnasm.assembler import build
from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.elf import Elf, Section
from gcnasm.codeobject.kernel_code import SIZE as OLD_HEADER
from gcnasm.frontend import Options, Source, expand
from gcnasm.isa import Instruction, Operand, Target, decoder_for, format_instruction
from gcnasm.isa import registers as reg
from gcnasm.isa.instruction import signed

_NOP = bytes.fromhex("000080bf")
_SLOT = 32  # bytes for each instruction on trial
_GETPC_REACH = 24  # instructions


class Code:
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
        self._texts = {inst: format_instruction(inst, code.target) for inst in set(self._found.values()) if inst}
        self._inexact = _inexact(self._texts, code.target)

    def _sweep(self, section: Section) -> None:
        decoder, starts, at = decoder_for(self._code.target), self._names.addresses(), 0
        while at + 4 <= len(section.data):
            address = section.address + at
            if address in self._headers:
                at += OLD_HEADER
                continue
            inst = decoder.decode(section.data, at)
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
        others = {one.entry for one in self._code.kernels.values()} - {kernel.entry}
        used, address = 0, kernel.entry
        while address in self._found and address not in others:
            inst = self._found[address]
            used, address = used | (inst.reads | inst.writes if inst else 0), address + (inst.size if inst else 4)
        return used

    def pieces(self, section: Section, remarks: Mapping[int, str]) -> Iterator[tuple[int, list[str]]]:
        named, entries = self._names.addresses(), {kernel.entry for kernel in self._code.kernels.values()}
        padding = set()  # which .p2align puts back
        for entry in (one for one in entries if section.holds(one) and one % 256 == 0):
            for address in range(entry - 4, max(entry - 256, section.address), -4):
                if section.data[address - section.address :][:4] != _NOP or address not in self._found:
                    break
                padding.add(address)
                if address in named:
                    break
        for address, inst in self._found.items():
            if not section.holds(address):
                continue
            data = section.data[address - section.address : address - section.address + (inst.size if inst else 4)]
            if inst and address in self._symbols:
                text = format_instruction(inst, self._code.target, symbol=self._symbols[address])
            elif inst and inst not in self._inexact:
                text = self._texts[inst]
            else:
                words = (f"{int.from_bytes(data[at : at + 4], 'little'):#010x}" for at in range(0, len(data), 4))
                text = f".long {', '.join(words)}" + (f" // {self._texts[inst]}" if inst else "")
            yield (
                address,
                []
                if address in padding
                else [f"  {text:<72} // {remarks[address]}" if address in remarks else f"  {text}"],
            )
        if tail := section.data[len(section.data) & ~3 :]:
            yield section.address + len(section.data) - len(tail), [f"  .byte {', '.join(map(hex, tail))}"]


def _inexact(texts: Mapping[Instruction, str], target: Target) -> set[Instruction]:
    """Those whose text does not give their bytes back, as when a bit with no meaning is set. clang is asked."""
    on_trial, refused = list(texts), set[Instruction]()
    while on_trial:
        source = Source("<disassembly>", "".join(f"{texts[inst]}\n.balign {_SLOT}\n" for inst in on_trial))
        result = build(expand(source, target, Options()), link=False, checked=False)
        if result.data:
            data = next(one.data for one in Elf(result.data, source.name).sections if one.name == ".text")
            given = (
                (inst, int.from_bytes(data[_SLOT * at : _SLOT * at + inst.size], "little"))
                for at, inst in enumerate(on_trial)
            )
            return refused | {inst for inst, bits in given if bits != inst.bits}
        refused |= {on_trial[(found.line - 1) // 2] for found in result.findings if found.line} or set(on_trial)
        on_trial = [inst for inst in on_trial if inst not in refused]
    return refused
