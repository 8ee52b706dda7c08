"""The text that clang is given, and the way from its lines and addresses back to statements.

A private label marks the start of each run of instructions, and each directive that emits data. The linker gives
their addresses, and the decoder steps from there through the run. That costs clang next to nothing, and nothing at
all is decoded until somebody asks.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gcnasm.codeobject.elf import Elf
from gcnasm.diagnostics import Origin
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.isa import Target, decoder_for, isa_of

MARK = ".Lgcnasm."
_EMITS = re.compile(
    r"\.(long|int|[248]?byte|short|hword|word|quad|octa|float|single|double|fill|zero|space|skip|org|incbin"
    r"|p2align[wl]?|b?align[wl]?)\b",
    re.I,
)
# A compile unit (DWARF 4) that holds nothing but the line table and the range of .text.
_COMPILE_UNIT = f"""\
.text
{MARK}end:
.section .debug_abbrev,"",@progbits
.byte 1, 0x11, 0, 0x10, 0x17, 0x11, 0x01, 0x12, 0x01, 0x13, 0x05, 0, 0, 0
.section .debug_info,"",@progbits
.long 30
.short 4
.long .debug_abbrev
.byte 8, 1
.long 0
.quad .text, {MARK}end
.short 0x8001
"""


@dataclass
class Listing:
    """`owners` has, for each line, the index of its statement, or -1."""

    lines: list[str] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, program: FlatProgram, *, marks: bool, debug: bool) -> "Listing":
        listing, in_run = cls(), False
        lines, owners = listing.lines, listing.owners
        files = _FileNumbers(program.statements) if debug else None
        for index, statement in enumerate(program.statements):
            kind, text = statement.kind, statement.text
            emits = kind is Kind.INSTRUCTION or (kind is Kind.DIRECTIVE and _EMITS.match(text))
            if files and emits:
                listing.add(files.locate(statement))
            elif files and kind is Kind.DIRECTIVE and statement.head == ".loc":
                continue
            if marks and emits and not (in_run and kind is Kind.INSTRUCTION):
                listing.add([f"{MARK}{index}:"])
            if kind is Kind.INSTRUCTION or kind is Kind.DIRECTIVE:
                in_run = kind is Kind.INSTRUCTION
            lines.append(text)
            owners.append(index)
        if files and not files.has_own_unit:
            listing.add(_COMPILE_UNIT.splitlines())
        return listing

    def add(self, lines: Sequence[str]) -> None:
        self.lines += lines
        self.owners += [-1] * len(lines)

    def encode(self) -> bytes:
        return "\n".join([*self.lines, ""]).encode(errors="surrogateescape")


class _FileNumbers:
    def __init__(self, statements: Sequence[Statement]) -> None:
        directives = [one.text for one in statements if one.kind is Kind.DIRECTIVE]
        taken = [int(match[1]) for text in directives if (match := re.match(r"\.file\s+(\d{1,6})\b", text))]
        self.has_own_unit = any(re.match(r'\.section\s+"?\.debug_info', text) for text in directives)
        self._first = max(taken, default=0) + 1
        self._numbers: dict[str, int] = {}

    def locate(self, statement: Statement) -> list[str]:
        line, directives = statement.line, []
        name = os.path.abspath(line.source.path) if line.source.path else line.source.name
        if name not in self._numbers:
            self._numbers[name] = self._first + len(self._numbers)
            quoted = "".join(
                chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}" for byte in os.fsencode(name)
            )
            directives.append(f'.file {self._numbers[name]} "{quoted}"')
        column = len(line.text) - len(line.text.lstrip()) + 1
        return [*directives, f".loc {self._numbers[name]} {line.number} {min(column, 65535)}"]


class StatementMap:
    """The source map of a code object that was just built. `marked` is the same object, linked with the marks kept."""

    def __init__(self, statements: list[Statement], target: Target, marked: bytes) -> None:
        self._statements, self._target, self._marked = statements, target, marked

    def origin(self, address: int) -> Origin | None:
        statement = self.statement(address)
        return statement.origin() if statement else None

    def statement(self, address: int) -> Statement | None:
        index = self.index(address)
        return None if index is None else self._statements[index]

    def index(self, address: int) -> int | None:
        """The position in the program of the statement that made the byte at an address."""
        addresses, indices = self._rows
        at = bisect_right(addresses, address)
        return indices[at - 1] if at else None

    def starts_statement(self, address: int) -> bool:
        addresses = self._rows[0]
        return addresses[bisect_right(addresses, address) - 1] == address

    @cached_property
    def _rows(self) -> tuple[list[int], list[int | None]]:
        elf, rows = Elf(self._marked, "the code object"), []
        decoder = decoder_for(self._target) if isa_of(self._target).can_decode else None
        for symbol in elf.symbols():
            number = symbol.name.removeprefix(MARK)
            if not symbol.name.startswith(MARK) or not number.isdigit() or not elf.sections[symbol.section].is_code:
                continue
            section, address, first = elf.sections[symbol.section], symbol.address, int(number)
            rows.append((address, first))
            for index in range(first, len(self._statements)) if decoder else ():
                kind = self._statements[index].kind
                if kind is Kind.INSTRUCTION and decoder:
                    rows.append((address, index))
                    inst = decoder.decode(section.data, address - section.address)
                    address += inst.size if inst else decoder.size(section.data, address - section.address)
                elif kind is Kind.DIRECTIVE:
                    break
        rows += [(section.address + section.size, len(self._statements)) for section in elf.sections if section.is_code]
        rows.sort()
        return [row[0] for row in rows], [row[1] if row[1] < len(self._statements) else None for row in rows]
