"""The data of a disassembly: descriptors as their directives, pointers as symbols, and the rest as numbers."""

from collections.abc import Iterator, Mapping

from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.descriptor import SIZE as DESCRIPTOR_SIZE
from gcnasm.codeobject.elf import Section
from gcnasm.codeobject.relocations import POINTER_TYPES
from gcnasm.disassembler.descriptors import Directives, descriptor_block
from gcnasm.disassembler.items import WORD, Item, byte_directive, long_directive, size_in_whole_words
from gcnasm.disassembler.names import Names

_POINTER_SIZE = 8
_BYTES_PER_LINE = 8 * WORD


class DataSections:
    """Spells the sections that hold no code. `descriptors` has the directives for each descriptor's address."""

    def __init__(self, code: CodeObject, names: Names, descriptors: Mapping[int, Directives]) -> None:
        self._names = names
        self._descriptors = descriptors
        self._kernels = {kernel.descriptor_address: kernel for kernel in code.kernels.values()}
        self._pointers = {
            relocation.offset: names.pointer(relocation)
            for relocation in code.relocations
            if relocation.type in POINTER_TYPES and names.holds(relocation.offset)
        }

    def items(self, section: Section) -> Iterator[Item]:
        """The section's items. A new one starts at each label, pointer and descriptor."""
        end = section.address + section.size
        starts = self._names.addresses() | self._pointers.keys() | self._kernels.keys()
        stops = sorted(address for address in starts if section.address < address < end)
        address = section.address
        for stop in [*stops, end]:
            if stop <= address:  # it lies within the descriptor or pointer just before
                continue
            start = address
            lines = []
            if start in self._kernels:
                name = self._names.kernel(self._kernels[start])
                lines += descriptor_block(name, self._descriptors[start])
                address += DESCRIPTOR_SIZE
            elif start in self._pointers:
                lines.append(f"  .quad {self._pointers[start]}")
                address += _POINTER_SIZE
            if address < stop:
                lines += _plain_data(section, address, stop)
                address = stop
            yield Item(start, lines)


def _plain_data(section: Section, start: int, stop: int) -> list[str]:
    """The lines that give the bytes between two addresses."""
    data = section.data[start - section.address : stop - section.address]
    if not any(data):
        return [f"  .zero {stop - start}"]
    words = data[: size_in_whole_words(data)]
    lines = [
        f"  {long_directive(words[offset : offset + _BYTES_PER_LINE])}"
        for offset in range(0, len(words), _BYTES_PER_LINE)
    ]
    if odd_bytes := data[len(words) :]:
        lines.append(f"  {byte_directive(odd_bytes)}")
    return lines
