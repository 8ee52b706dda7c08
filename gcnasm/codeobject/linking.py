"""Gives a relocatable object the addresses and resolved references that a linker would."""

from dataclasses import replace

from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import Elf, Relocation, Section, Symbol
from gcnasm.codeobject.relocations import GOT_TYPES, PC_RELATIVE_TYPES, RelocationType, stored_bytes

_FIRST_ADDRESS = 0x1000


def placed(symbol: Symbol, sections: list[Section]) -> Symbol:
    """A relocatable object's symbol, with its address in place of its offset in its section."""
    if symbol.section >= len(sections):
        return symbol
    return symbol._replace(address=symbol.address + sections[symbol.section].address)


def link(elf: Elf) -> tuple[list[Section], list[Relocation]]:
    """The sections, and the relocations that are left for the loader."""
    sections = list(elf.sections)
    end = _FIRST_ADDRESS
    for number, section in sorted(enumerate(sections), key=lambda pair: pair[1].is_writable):  # as lld has them
        if section.is_loaded:
            sections[number] = replace(section, address=end + -end % max(section.alignment, 1))
            end = sections[number].address + section.size

    got_start = end + -end % 8
    got: dict[Symbol, int] = {}
    left = []
    for table in elf.sections:
        if table.type != "SHT_RELA" or not sections[table.info].is_loaded:
            continue
        section = sections[table.info]
        data = bytearray(section.data)
        for offset, kind, unplaced, addend in elf.relocations(table):
            symbol = placed(unplaced, sections)
            place = section.address + offset
            if kind not in PC_RELATIVE_TYPES or not (symbol.section or kind in GOT_TYPES):
                left.append(Relocation(place, kind, symbol, addend))
                continue
            address = got.setdefault(symbol, got_start + 8 * len(got)) if kind in GOT_TYPES else symbol.address
            stored = stored_bytes(kind, target=address + addend, place=place)
            if offset + len(stored) <= len(data):
                data[offset : offset + len(stored)] = stored
        sections[table.info] = replace(section, contents=Contents.of(bytes(data)))
    if got:
        slots = Contents.of(bytes(8 * len(got)))
        sections.append(Section(".got", "SHT_PROGBITS", 3, got_start, len(slots), 8, 0, 0, slots))
    return sections, left + [Relocation(slot, RelocationType.ABS64, symbol, 0) for symbol, slot in got.items()]
