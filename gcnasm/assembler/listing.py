"""The text that clang is given, and the way from its lines back to statements.

A private label, called a mark, stands at the start of each run of instructions and before each directive that emits
data. statement_map.py finds the statement at any address from those.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.source import indentation
from gcnasm.isa import Isa, features_of

MARK = ".Lgcnasm."  # and then the position of the statement that follows
_DATA_DIRECTIVE = re.compile(
    r"\.(long|int|[248]?byte|short|hword|word|quad|octa|float|single|double|fill|zero|space|skip|org|incbin"
    r"|p2align[wl]?|b?align[wl]?)\b",
    re.I,
)
_FILE_DIRECTIVE = re.compile(r"\.file\s+(\d{1,6})\b")
_DEBUG_INFO_SECTION = re.compile(r'\.section\s+"?\.debug_info')
_LAST_COLUMN = 65535  # that .loc takes
# A compile unit (DWARF 4, section 7.5) that holds nothing but the line table and the range of .text.
_COMPILE_UNIT = (
    ".text",
    f"{MARK}end:",
    '.section .debug_abbrev,"",@progbits',
    ".byte 1, 0x11, 0",  # abbreviation 1 is a DW_TAG_compile_unit with no children, and these attributes:
    ".byte 0x10, 0x17",  # DW_AT_stmt_list, DW_FORM_sec_offset
    ".byte 0x11, 0x01",  # DW_AT_low_pc, DW_FORM_addr
    ".byte 0x12, 0x01",  # DW_AT_high_pc, DW_FORM_addr
    ".byte 0x13, 0x05",  # DW_AT_language, DW_FORM_data2
    ".byte 0, 0, 0",  # the end of the attributes, and of the table
    '.section .debug_info,"",@progbits',
    ".long 30",  # the bytes that follow
    ".short 4",  # DWARF's version
    ".long .debug_abbrev",
    ".byte 8",  # the size of an address
    ".byte 1",  # abbreviation 1, and then its attributes' values
    ".long 0",
    f".quad .text, {MARK}end",
    ".short 0x8001",  # DW_LANG_Mips_Assembler, which LLVM uses for any assembly
)


def may_be_padded(instruction: Statement, isa: Isa) -> bool:
    """Whether it is a branch. On gfx10.1 clang may put an s_nop after one, so the next instruction needs a mark."""
    return any(form.has_label for form in isa.table.forms(instruction.head.removesuffix("_e32")))


@dataclass
class Listing:
    """The lines of clang's input."""

    lines: list[str] = field(default_factory=list)
    owners: list[int | None] = field(default_factory=list)  # the position of each line's statement, if it has one

    @classmethod
    def of(cls, program: FlatProgram, *, marks: bool, debug: bool) -> "Listing":
        """With `debug`, the listing has line information for gcnasm's own origins, in place of any in the source."""
        listing = cls()
        lines = listing.lines
        owners = listing.owners
        line_table = _LineTable(program.statements) if debug else None
        pads_branches = features_of(program.target).pads_branches_of_3f
        in_run = False  # of instructions
        for position, statement in enumerate(program.statements):
            kind = statement.kind
            if kind is Kind.INSTRUCTION:
                emits = True
                needs_mark = not in_run
                in_run = not (pads_branches and may_be_padded(statement, program.isa_at(position)))
            elif kind is Kind.DIRECTIVE:
                if line_table and statement.head == ".loc":
                    continue
                emits = _DATA_DIRECTIVE.match(statement.text) is not None
                needs_mark = emits
                in_run = False
            else:
                emits = False
                needs_mark = False
            if line_table and emits:
                listing._add_own(line_table.locate(statement))
            if marks and needs_mark:
                listing._add_own([f"{MARK}{position}:"])
            lines.append(statement.text)
            owners.append(position)
        if line_table and not line_table.source_has_compile_unit:
            listing._add_own(_COMPILE_UNIT)
        return listing

    def _add_own(self, lines: Sequence[str]) -> None:
        """Adds lines that belong to no statement."""
        self.lines += lines
        self.owners += [None] * len(lines)

    def owner(self, line_number: int) -> int | None:
        """The position of the statement on a line, as clang numbers them. A line past the end counts as the last."""
        return self.owners[min(line_number, len(self.owners)) - 1]

    def encode(self) -> bytes:
        return "\n".join([*self.lines, ""]).encode(errors="surrogateescape")


class _LineTable:
    """Writes the .file and .loc directives from which clang makes DWARF's line table."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        directives = [statement.text for statement in statements if statement.kind is Kind.DIRECTIVE]
        self.source_has_compile_unit = any(map(_DEBUG_INFO_SECTION.match, directives))
        taken_numbers = [int(match[1]) for match in map(_FILE_DIRECTIVE.match, directives) if match]
        self._first_number = max(taken_numbers, default=0) + 1
        self._file_numbers: dict[str, int] = {}

    def locate(self, statement: Statement) -> list[str]:
        """The directives that give a statement's place, and declare its file if that is new."""
        line = statement.line
        path = os.path.abspath(line.source.path) if line.source.path else line.source.name
        directives = []
        if path not in self._file_numbers:
            self._file_numbers[path] = self._first_number + len(self._file_numbers)
            directives.append(f'.file {self._file_numbers[path]} "{_escaped(path)}"')
        column = min(indentation(line.text) + 1, _LAST_COLUMN)
        directives.append(f".loc {self._file_numbers[path]} {line.number} {column}")
        return directives


def _escaped(path: str) -> str:
    """A path for an assembler's string, with each byte that is not a letter or a digit in octal."""
    return "".join(chr(byte) if bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in os.fsencode(path))
