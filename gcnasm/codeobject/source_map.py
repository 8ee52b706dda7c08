"""From an address in a code object back to the source."""

import os
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import Elf, reading
from gcnasm.diagnostics import CodeObjectError, Origin

_EVERYWHERE = range(1 << 64)


class SourceMap(Protocol):
    def origin(self, address: int) -> Origin | None: ...


class DwarfMap:
    """The line tables that `gcnasm build -g` or a compiler left in a file, if any.

    A table is parsed when an address in its compilation unit is first asked for. Damaged DWARF gives no lines, and
    messages then name the kernel and offset, as for any binary.
    """

    def __init__(self, data: bytes | Contents) -> None:
        self._data = data

    def __reduce__(self) -> tuple[object, ...]:
        return DwarfMap, (self._data,)

    def origin(self, address: int) -> Origin | None:
        for unit in self._units:
            if any(address in covered for covered in unit.ranges) and (origin := unit.origin(address)):
                return origin
        return None

    @cached_property
    def _units(self) -> list["_Unit"]:
        with suppress(CodeObjectError), reading("the line table"):
            elf = Elf(self._data, "the code object")
            if elf.is_linked and any(section.name == ".debug_line" for section in elf.sections):
                from elftools.elf.elffile import ELFFile

                dwarf = ELFFile(elf.contents.open()).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
                return [_Unit(unit, _ranges(unit)) for unit in dwarf.iter_CUs()]
        return []


class _Row(NamedTuple):
    """From this address on, the code comes from this place. None ends a run of code."""

    address: int
    origin: Origin | None


@dataclass
class _Unit:
    """One of pyelftools' compilation units, and the addresses that it covers."""

    unit: Any
    ranges: list[range]

    def origin(self, address: int) -> Origin | None:
        at = bisect_right(self._rows, address, key=lambda row: row.address)
        return self._rows[at - 1].origin if at else None

    @cached_property
    def _rows(self) -> list[_Row]:
        with suppress(CodeObjectError), reading("the line table"):
            if program := self.unit.dwarfinfo.line_program_for_CU(self.unit):
                return sorted(_read_rows(program), key=lambda row: (row.address, row.origin is not None))
        return []


def _ranges(unit: Any) -> list[range]:
    """The addresses that a unit says it covers (DWARF 5, section 2.17), or all if it does not say."""
    attributes = unit.get_top_DIE().attributes
    base = attributes["DW_AT_low_pc"].value if "DW_AT_low_pc" in attributes else 0
    if high := attributes.get("DW_AT_high_pc"):
        is_length = not high.form.startswith("DW_FORM_addr")
        return [range(base, base + high.value if is_length else high.value)]
    if "DW_AT_ranges" not in attributes:
        return [_EVERYWHERE]
    ranges = []
    for entry in unit.dwarfinfo.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, unit):
        if hasattr(entry, "base_address"):
            base = entry.base_address
        else:
            origin = 0 if entry.is_absolute else base
            ranges.append(range(origin + entry.begin_offset, origin + entry.end_offset))
    return ranges


def _read_rows(program: Any) -> list[_Row]:
    first_index = 0 if program["version"] >= 5 else 1  # of files and folders
    folders = [b""] * first_index + list(program["include_directory"])
    files = [os.fsdecode(os.path.join(folders[file.dir_index], file.name)) for file in program["file_entry"]]
    rows = []
    for state in filter(None, (entry.state for entry in program.get_entries())):
        origin = None
        if state.line and not state.end_sequence:
            origin = Origin(files[state.file - first_index], state.line, state.column or 1)
        rows.append(_Row(state.address, origin))
    return rows
