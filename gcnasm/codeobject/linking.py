"""Gives a relocatable object the addresses and resolved references that a linker would."""

from dataclasses import replace
from typing import NamedTuple

from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import Elf, Relocation, Section, Symbol

ABS64 = 3
_FIRST_ADDRESS = 0x1000


class _Relative(NamedTuple):
    """What a relocation stores: the distance from its own place, shifted right, to a symbol or to its slot in the GOT."""

    shift: int
    size: int
    by_got: bool


# See "Relocation Records" in LLVM's AMDGPU user guide.
_RELATIVE = {
    4: _Relative(0, 4, False),
    5: _Relative(0, 8, False),
    7: _Relative(0, 4, True),
    8: _Relative(0, 4, True),
    9: _Relative(32, 4, True),
    10: _Relative(0, 4, False),
    11: _Relative(32, 4, False),
}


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
            how = _RELATIVE.get(kind)
            if how is None or not (symbol.section or how.by_got):
                left.append(Relocation(place, kind, symbol, addend))
            elif offset + how.size <= len(data):
                address = got.setdefault(symbol, got_start + 8 * len(got)) if how.by_got else symbol.address
                value = ((address + addend - place) >> how.shift) % 256**how.size
                data[offset : offset + how.size] = value.to_bytes(how.size, "little")
        sections[table.info] = replace(section, contents=Contents.of(bytes(data)))
    if got:
        slots = Contents.of(bytes(8 * len(got)))
        sections.append(Section(".got", "SHT_PROGBITS", 3, got_start, len(slots), 8, 0, 0, slots))
    return sections, left + [Relocation(slot, ABS64, symbol, 0) for symbol, slot in got.items()]
