"""From an address in a code object back to the source."""

import os
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from gcnasm import limits
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import Elf, reading
from gcnasm.diagnostics import CodeObjectError, Origin

_ALL_ADDRESSES = range(1 << 64)


class RegisterName(NamedTuple):
    """What a source calls one register: a symbol, and how far past it the register is."""

    symbol: str
    offset: int

    def __str__(self) -> str:
        return f"{self.symbol}{self.offset:+}" if self.offset else self.symbol


class InlinedCall(NamedTuple):
    """A call that a compiler has replaced by the function's code."""

    function: str
    origin: Origin


@dataclass(frozen=True, slots=True)
class Frame:
    """An instruction's own line, or the line of a macro call that led to it."""

    file: str
    line: int
    rows: Sequence[str] = field(default=(), compare=False, repr=False)  # of the file as it was built, if that is known
    macro: str | None = None  # in whose body the line lies
    instance: int = 0  # tells apart the expansions of one line


class SourceSymbol(NamedTuple):
    """What a symbol of the source stands for."""

    value: int
    space: str | None = None  # the letter of a register file, or "lds" or "arg". A plain number has none
    size: int | None = None  # in registers or bytes
    type_name: str | None = None  # of an LDS array's elements, as in C


class SourceMap(Protocol):
    """Says which place in a source an address comes from, and what a register is called there, if that is known."""

    def origin(self, address: int) -> Origin | None: ...

    def register_name(self, register: int, address: int) -> RegisterName | None: ...

    def inlined_calls(self, address: int) -> list[InlinedCall]: ...

    def branch_label(self, address: int) -> str | None:
        """What the source calls the place that the branch at an address goes to."""

    def frames(self, address: int) -> list[Frame]:
        """Innermost first. There are none if the line is not known."""

    def labels(self) -> Mapping[str, int]:
        """The addresses of the labels in the code, with those that the symbol table leaves out."""

    def symbols(self, address: int) -> Mapping[str, SourceSymbol]:
        """As they stand at an instruction."""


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
            origin = unit.origin(address)
            if origin:
                return origin
        return None

    def register_name(self, register: int, address: int) -> RegisterName | None:
        """A line table has no names."""
        return None

    def branch_label(self, address: int) -> str | None:
        return None

    def frames(self, address: int) -> list[Frame]:
        origin = self.origin(address)
        return [Frame(origin.file, origin.line)] if origin else []

    def labels(self) -> Mapping[str, int]:
        return {}

    def symbols(self, address: int) -> Mapping[str, SourceSymbol]:
        return {}

    def inlined_calls(self, address: int) -> list[InlinedCall]:
        """Those that led to an address, innermost first. This parses much of a unit, so it is kept for faults."""
        with suppress(CodeObjectError), reading("the debug information"):
            for unit in self._units:
                if unit.origin(address) and unit.unit.size <= limits.INLINING_BYTES:
                    return _inlined_calls(unit.unit, address)
        return []

    @cached_property
    def _units(self) -> list["_CompilationUnit"]:
        with suppress(CodeObjectError), reading("the line table"):
            elf = Elf(self._data, "the code object")
            if elf.is_linked and any(section.name == ".debug_line" for section in elf.sections):
                from elftools.elf.elffile import ELFFile

                dwarf = ELFFile(elf.contents.open()).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
                return [_CompilationUnit(unit, _ranges(unit.get_top_DIE())) for unit in dwarf.iter_CUs()]
        return []


class _Row(NamedTuple):
    """A row of a line table: the code from this address on comes from this place."""

    address: int
    origin: Origin | None  # None ends a run of code


@dataclass
class _CompilationUnit:
    """One of pyelftools' compilation units, and the addresses that it covers."""

    unit: Any
    ranges: list[range]

    def origin(self, address: int) -> Origin | None:
        if not any(address in covered for covered in self.ranges):
            return None
        rows_before = bisect_right(self._rows, address, key=lambda row: row.address)
        return self._rows[rows_before - 1].origin if rows_before else None

    @cached_property
    def _rows(self) -> list[_Row]:
        """The line table by address. Where one run of code ends and another starts, the start comes last."""
        with suppress(CodeObjectError), reading("the line table"):
            if program := self.unit.dwarfinfo.line_program_for_CU(self.unit):
                return sorted(_read_rows(program), key=lambda row: (row.address, row.origin is not None))
        return []


def _inlined_calls(unit: Any, address: int) -> list[InlinedCall]:
    """See DWARF 5, section 3.3.8. An outer call's entry comes before those within it."""
    files, first_file = _files(unit.dwarfinfo.line_program_for_CU(unit))
    calls = []
    for die in unit.iter_DIEs():
        if die.tag != "DW_TAG_inlined_subroutine":
            continue
        values = {name: attribute.value for name, attribute in die.attributes.items()}
        is_here = any(address in covered and covered != _ALL_ADDRESSES for covered in _ranges(die))
        if is_here and values.get("DW_AT_call_line"):
            file = files[values["DW_AT_call_file"] - first_file]
            origin = Origin(file, values["DW_AT_call_line"], values.get("DW_AT_call_column") or 1)
            calls.append(InlinedCall(_function_name(die), origin))
    return calls[::-1]


def _function_name(call: Any) -> str:
    function = call.get_DIE_from_attribute("DW_AT_abstract_origin")
    if "DW_AT_specification" in function.attributes:  # a method has its name where its class declares it
        function = function.get_DIE_from_attribute("DW_AT_specification")
    name = function.attributes.get("DW_AT_name")
    return name.value.decode(errors="replace") if name else "a function"


def _low_address(die: Any) -> int:
    return int(die.attributes["DW_AT_low_pc"].value) if "DW_AT_low_pc" in die.attributes else 0


def _ranges(die: Any) -> list[range]:
    """The addresses that an entry says it covers (DWARF 5, section 2.17), or all if it does not say."""
    attributes = die.attributes
    if high := attributes.get("DW_AT_high_pc"):
        low = _low_address(die)
        is_length = not high.form.startswith("DW_FORM_addr")
        end = low + high.value if is_length else high.value
        return [range(low, end)]
    if "DW_AT_ranges" not in attributes:
        return [_ALL_ADDRESSES]
    unit = die.cu
    base = _low_address(unit.get_top_DIE())
    ranges = []
    for entry in unit.dwarfinfo.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, unit):
        if hasattr(entry, "base_address"):
            base = entry.base_address
        else:
            start = 0 if entry.is_absolute else base
            ranges.append(range(start + entry.begin_offset, start + entry.end_offset))
    return ranges


def _files(program: Any) -> tuple[list[str], int]:
    """The paths that a line program lists, and the number of the first."""
    folders = list(program["include_directory"])
    first_file = 0
    if program["version"] < 5:  # files count from 1, and folder 0, the compiler's own, is not listed
        first_file = 1
        folders.insert(0, b"")
    files = [os.fsdecode(os.path.join(folders[file.dir_index], file.name)) for file in program["file_entry"]]
    return files, first_file


def _read_rows(program: Any) -> list[_Row]:
    """The rows that a DWARF line program makes."""
    files, first_file = _files(program)
    rows = []
    for entry in program.get_entries():
        state = entry.state
        if state is None:
            continue
        origin = None
        if state.line and not state.end_sequence:
            origin = Origin(files[state.file - first_file], state.line, state.column or 1)
        rows.append(_Row(state.address, origin))
    return rows
