"""From an address in a code object back to the source."""

import io
import os
from bisect import bisect_right
from functools import cached_property
from typing import Protocol

from gcnasm.codeobject.elf import Elf, reading
from gcnasm.diagnostics import CodeObjectError, Origin


class SourceMap(Protocol):
    def origin(self, address: int) -> Origin | None: ...


class DwarfMap:
    """The line table that `gcnasm build -g` or a compiler left in a file, if any."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def origin(self, address: int) -> Origin | None:
        at = bisect_right(self._rows, address, key=lambda row: row[0])
        return self._rows[at - 1][1] if at else None

    @cached_property
    def _rows(self) -> list[tuple[int, Origin | None]]:
        try:
            with reading("the line table"):
                return sorted(self._read(), key=lambda row: (row[0], row[1] is not None))
        except CodeObjectError:
            return []  # messages then name the kernel and offset, as for any binary

    def _read(self) -> list[tuple[int, Origin | None]]:
        elf = Elf(self._data, "the code object")
        if not elf.is_linked or not any(section.name == ".debug_line" for section in elf.sections):
            return []
        from elftools.elf.elffile import ELFFile

        dwarf = ELFFile(io.BytesIO(self._data)).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        rows: list[tuple[int, Origin | None]] = []
        for program in filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs())):
            base = 0 if program["version"] >= 5 else 1
            folders = [b""] * base + list(program["include_directory"])
            files = [os.fsdecode(os.path.join(folders[one.dir_index], one.name)) for one in program["file_entry"]]
            for state in filter(None, (entry.state for entry in program.get_entries())):
                known = state.line and not state.end_sequence
                rows.append(
                    (state.address, Origin(files[state.file - base], state.line, state.column or 1) if known else None)
                )
        return rows
