"""Gives a relocatable object the addresses and resolved references that a linker would."""

from dataclasses import replace
from typing import NamedTuple

from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import SHF_ALLOC, SHF_WRITE, Elf, Relocation, Section, Symbol
from gcnasm.codeobject.padding import align_up
from gcnasm.codeobject.relocations import GOT_TYPES, PC_RELATIVE_TYPES, RelocationType, stored_bytes

_FIRST_ADDRESS = 0x1000
_SLOT_SIZE = 8  # of the global offset table


class Linked(NamedTuple):
    """An object's sections at their addresses, and the relocations that are left for the loader."""

    sections: list[Section]
    relocations: list[Relocation]


class _OffsetTable:
    """The global offset table (GOT): a slot for the address of each symbol that code reaches through it."""

    def __init__(self, address: int) -> None:
        self._address = address
        self.slots: dict[Symbol, int] = {}

    def slot_of(self, symbol: Symbol) -> int:
        """The address of a symbol's slot, which is added if there is none."""
        return self.slots.setdefault(symbol, self._address + _SLOT_SIZE * len(self.slots))

    def section(self) -> Section:
        size = _SLOT_SIZE * len(self.slots)
        return Section(
            name=".got",
            type="SHT_PROGBITS",
            flags=SHF_ALLOC | SHF_WRITE,
            address=self._address,
            size=size,
            alignment=_SLOT_SIZE,
            link=0,
            info=0,
            contents=Contents.of(bytes(size)),
        )

    def relocations(self) -> list[Relocation]:
        """Those by which the loader fills the slots."""
        return [Relocation(slot, RelocationType.ABS64, symbol, addend=0) for symbol, slot in self.slots.items()]


def link(elf: Elf) -> Linked:
    sections = _lay_out(elf.sections)
    end = max((section.address + section.size for section in sections if section.is_loaded), default=_FIRST_ADDRESS)
    got = _OffsetTable(align_up(end, _SLOT_SIZE))
    for_loader: list[Relocation] = []
    for table in elf.sections:
        if table.type != "SHT_RELA" or not sections[table.info].is_loaded:
            continue
        section = sections[table.info]
        data = bytearray(section.data)
        for offset, kind, symbol, addend in elf.relocations(table):
            relocation = Relocation(section.address + offset, kind, with_address(symbol, sections), addend)
            stored = _resolve(relocation, got)
            if stored is None:
                for_loader.append(relocation)
            elif offset + len(stored) <= len(data):
                data[offset : offset + len(stored)] = stored
        sections[table.info] = replace(section, contents=Contents.of(bytes(data)))
    if got.slots:
        sections.append(got.section())
    return Linked(sections, for_loader + got.relocations())


def with_address(symbol: Symbol, sections: list[Section]) -> Symbol:
    """A relocatable object's symbol, with its address in place of its offset in its section."""
    if symbol.section >= len(sections):  # a special number, such as that of an absolute symbol
        return symbol
    return symbol._replace(address=symbol.address + sections[symbol.section].address)


def _lay_out(sections: list[Section]) -> list[Section]:
    """The same sections, with an address for each that is loaded. The writable ones come last, as lld has them."""
    laid_out = list(sections)
    end = _FIRST_ADDRESS
    for number in sorted(range(len(sections)), key=lambda number: sections[number].is_writable):
        section = sections[number]
        if section.is_loaded:
            address = align_up(end, max(section.alignment, 1))
            laid_out[number] = replace(section, address=address)
            end = address + section.size
    return laid_out


def _resolve(relocation: Relocation, got: _OffsetTable) -> bytes | None:
    """The bytes that a relocation stores, or None if only the loader can tell."""
    if relocation.type in GOT_TYPES:
        address = got.slot_of(relocation.symbol)
    elif relocation.type in PC_RELATIVE_TYPES and relocation.symbol.is_defined:
        address = relocation.symbol.address
    else:
        return None
    return stored_bytes(relocation.type, target=address + relocation.addend, place=relocation.offset)
