"""The instructions of a disassembly, with names in place of branch offsets and of offsets from s_getpc_b64."""

from collections.abc import Iterator, Mapping

from gcnasm.analysis.pc_relative import PcOffset, Placed, offset_from_pc, reads_pc
from gcnasm.codeobject import CodeObject, KernelInfo, kernel_code
from gcnasm.codeobject.elf import Section
from gcnasm.codeobject.wave_sizes import WaveSizes
from gcnasm.disassembler.items import WORD, Item, byte_directive, long_directive, size_in_whole_words
from gcnasm.disassembler.names import KERNEL_ALIGNMENT, Names
from gcnasm.disassembler.spelling import spell
from gcnasm.isa import Instruction, format_instruction

_NOP = bytes.fromhex("000080bf")  # s_nop 0, with which clang pads code
_ZERO_WORD = bytes(WORD)
_COMMENT_COLUMN = 72


class CodeSections:
    """The sections that hold code, each decoded from its start to its end."""

    def __init__(self, code: CodeObject, sections: list[Section], names: Names) -> None:
        self._code = code
        self._names = names
        self._entries = {kernel.entry for kernel in code.kernels.values()}
        self._decoded: dict[int, Instruction | None] = {}  # by address; None for a word that is no instruction
        self._wave_sizes = WaveSizes(code)
        for section in sections:
            self._decode(section)

        self._symbols: dict[int, str] = {}  # for an instruction's address, the text that replaces its constant
        distinct = {inst for inst in self._decoded.values() if inst}  # equal bytes share one object
        branches = {inst for inst in distinct if inst.branch_target(0) is not None}
        getpcs = {inst for inst in distinct if reads_pc(inst.operation)}
        for address, inst in self._decoded.items():
            if inst in branches:
                self._name_branch_target(address, inst)
            elif inst in getpcs:
                self._name_offset_from_pc(Placed(address, inst))
        self._texts = spell(distinct, code.target)

    def registers_of(self, kernel: KernelInfo) -> int:
        """The set of registers that the code uses from a kernel's entry to the next kernel's."""
        used = 0
        address = kernel.entry
        while address in self._decoded:
            inst = self._decoded[address]
            if inst:
                used |= inst.reads | inst.writes
            address += inst.size if inst else WORD
            if address in self._entries:
                break
        return used

    def items(self, section: Section, comments: Mapping[int, str]) -> Iterator[Item]:
        """The section's items. `comments` has the text that is to follow the instructions at some addresses."""
        labelled = self._names.addresses()
        padding = self._padding(section, labelled)
        data = section.data

        def word_at(address: int) -> bytes:
            offset = address - section.address
            return bytes(data[offset : offset + WORD])

        addresses = range(section.address, section.address + section.size)

        def run_of(word: bytes, address: int) -> int:
            """How many bytes from an address on repeat a word, up to a label."""
            end = address + WORD
            while end not in labelled and word_at(end) == word:
                end += WORD
            return end - address

        end_of_run = 0
        for address, inst in self._decoded.items():
            if address < end_of_run or address not in addresses:
                continue
            if address in padding:
                yield Item(address, [])
            elif word_at(address) == _ZERO_WORD:  # padding too: on gfx9 it would read two SGPRs, which none may
                end_of_run = address + run_of(_ZERO_WORD, address)
                yield Item(address, [f"  .zero {end_of_run - address}"])
            elif inst and inst.operation.name == "s_code_end":
                end_of_run = address + run_of(word_at(address), address)
                yield Item(address, [f"  .fill {(end_of_run - address) // WORD}, {WORD}, {inst.bits:#x} // s_code_end"])
            else:
                text = self._text(address, inst) if inst else long_directive(word_at(address))
                if address in comments:
                    text = f"{text:<{_COMMENT_COLUMN}} // {comments[address]}"
                yield Item(address, [f"  {text}"])

        end_of_words = size_in_whole_words(data)
        if odd_bytes := data[end_of_words:]:
            yield Item(section.address + end_of_words, [f"  {byte_directive(odd_bytes)}"])

    def _decode(self, section: Section) -> None:
        code = self._code
        labelled = self._names.addresses()
        headers = {kernel.descriptor_address for kernel in code.kernels.values()} if code.version == 2 else set()
        data = section.data
        offset = 0
        while offset + WORD <= len(data):
            address = section.address + offset
            if address in headers:
                offset += kernel_code.SIZE
                continue
            if offset == 0 or address in self._entries:
                decoder = self._wave_sizes.isa_at(address).decoder
            inst = decoder.decode(data, offset)
            if inst and not labelled.isdisjoint(range(address + WORD, address + inst.size, WORD)):
                inst = None  # a label cannot stand within an instruction
            self._decoded[address] = inst
            offset += inst.size if inst else WORD

    def _name_branch_target(self, address: int, inst: Instruction) -> None:
        target = inst.branch_target(address)
        if target is not None and target in self._decoded:
            self._symbols[address] = self._names.label(target)

    def _name_offset_from_pc(self, getpc: Placed) -> None:
        """Finds a name for the offset that the next instructions add to the result of an s_getpc_b64."""
        pc_offset = offset_from_pc(getpc, self._decoded.get)
        if pc_offset is None:
            return
        name = self._relative_name(pc_offset.target)
        if name is None:
            return
        self._symbols[pc_offset.low] = f"{name}@lo+{_addend(pc_offset.low, pc_offset)}"
        if pc_offset.high is not None:
            self._symbols[pc_offset.high] = f"{name}@hi+{_addend(pc_offset.high, pc_offset)}"

    def _relative_name(self, target: int) -> str | None:
        """How a source writes the distance to an address, if that address can have a name."""
        if not self._names.holds(target):  # then it may be a slot of the global offset table
            slot = next((relocation for relocation in self._code.relocations if relocation.offset == target), None)
            return f"{self._names.pointer(slot)}@gotpcrel32" if slot else None
        section = self._code.section_at(target)
        is_within_instruction = section is not None and section.is_code and target not in self._decoded
        return None if is_within_instruction else f"{self._names.label(target)}@rel32"

    def _text(self, address: int, inst: Instruction) -> str:
        if address in self._symbols:
            return format_instruction(inst, self._code.target, symbol=self._symbols[address])
        return self._texts[inst]

    def _padding(self, section: Section, labelled: set[int]) -> set[int]:
        """The addresses of the nops before each kernel, which its .p2align puts back."""
        padding = set()
        data = section.data
        for entry in self._entries:
            if not section.holds(entry) or entry % KERNEL_ALIGNMENT:
                continue
            boundary_before = max(entry - KERNEL_ALIGNMENT, section.address)
            for address in range(entry - WORD, boundary_before, -WORD):
                offset = address - section.address
                if bytes(data[offset : offset + WORD]) != _NOP or address not in self._decoded:
                    break
                padding.add(address)
                if address in labelled:
                    break
        return padding


def _addend(address: int, pc_offset: PcOffset) -> int:
    """What the literal of the instruction at an address must add, since a relocation counts from the literal itself."""
    literal_address = address + WORD
    return literal_address - pc_offset.base
