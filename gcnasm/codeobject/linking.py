"""Gives a relocatable object the addresses and resolved references that a linker would."""

from dataclasses import replace

from gcnasm.codeobject.elf import Elf, Relocation, Section, Symbol

ABS64 = 3
_FIRST_ADDRESS = 0x1000
# For each type that is relative to its own place: the shift and size of what is stored, and whether it goes by the GOT.
_RELATIVE = {
    4: (0, 4, False),
    5: (0, 8, False),
    7: (0, 4, True),
    8: (0, 4, True),
    9: (32, 4, True),
    10: (0, 4, False),
    11: (32, 4, False),
}


def link(elf: Elf) -> tuple[list[Section], list[Symbol], list[Relocation]]:
    """The sections, the symbols, and the relocations that are left for the loader."""
    sections, end = [], _FIRST_ADDRESS
    for section in elf.sections:
        start = end + -end % max(section.alignment, 1)
        sections.append(replace(section, address=start) if section.is_loaded else section)
        end = start + section.size if section.is_loaded else end

    def placed(symbol: Symbol) -> Symbol:
        return (
            symbol._replace(address=symbol.address + sections[symbol.section].address)
            if symbol.section < len(sections)
            else symbol
        )

    got_start, got, left = end + -end % 8, dict[Symbol, int](), []
    for table in (one for one in elf.sections if one.type == "SHT_RELA" and sections[one.info].is_loaded):
        section = sections[table.info]
        data = bytearray(section.data)
        for offset, kind, unplaced, addend in elf.relocations(table):
            symbol, place = placed(unplaced), section.address + offset
            shift, size, by_got = _RELATIVE.get(kind, (0, 0, False))
            if not size or not (symbol.section or by_got):
                left.append(Relocation(place, kind, symbol, addend))
            elif offset + size <= len(data):
                address = got.setdefault(symbol, got_start + 8 * len(got)) if by_got else symbol.address
                data[offset : offset + size] = ((address + addend - place >> shift) % 256**size).to_bytes(
                    size, "little"
                )
        sections[table.info] = replace(section, data=bytes(data))
    if got:
        sections.append(Section(".got", "SHT_PROGBITS", 3, got_start, 8 * len(got), 8, 0, 0, bytes(8 * len(got))))
    return (
        sections,
        list(map(placed, elf.symbols())),
        left + [Relocation(slot, ABS64, symbol, 0) for symbol, slot in got.items()],
    )
