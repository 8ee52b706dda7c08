"""A small typed layer over pyelftools, for the parts of ELF that AMDGPU code objects use."""

import re
import struct
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

from elftools.elf.structs import ELFStructs

from gcnasm import limits
from gcnasm.codeobject.contents import Contents
from gcnasm.diagnostics import CodeObjectError, Error

MAGIC = b"\x7fELF"
_ALLOCATED, _WRITABLE, _EXECUTABLE = 2, 1, 4
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_NOTE = struct.Struct("<III")
_HEADER_SIZE = 64  # of the file's, and of a section's
_WITHOUT_BYTES = ("SHT_NOBITS", "SHT_NULL")
_END_OF_STRING = re.compile(b"\0")


@dataclass(frozen=True)
class Section:
    name: str
    type: str
    flags: int
    address: int
    size: int
    alignment: int
    link: int
    info: int
    contents: Contents = field(repr=False)
    file_offset: int = 0

    @property
    def data(self) -> memoryview:
        """Its bytes in the file, not copied. A section of zeros, such as .bss, has none."""
        return self.contents.view()

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & _ALLOCATED)

    @property
    def is_writable(self) -> bool:
        return bool(self.flags & _WRITABLE)

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTABLE)

    def holds(self, address: int, size: int = 1) -> bool:
        return self.is_loaded and self.address <= address and address + size <= self.address + self.size


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    type: int
    binding: int
    visibility: int
    section: int  # 0 if it is undefined


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: Symbol
    addend: int


class ElfNote(NamedTuple):
    owner: bytes
    type: int
    contents: Contents


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns whatever a parser raises on damaged bytes into one error."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise CodeObjectError(f"{name} is truncated or corrupt ({str(error)[:200] or type(error).__name__})") from None


@cache
def _structs() -> ELFStructs:
    """pyelftools' ELFFile brings in all of DWARF, which takes longer to import than a small lint takes to run."""
    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


class Elf:
    """An ELF file, of which only the headers have been read. Call this and its methods inside `reading`."""

    def __init__(self, contents: bytes | Contents, name: str) -> None:
        if not isinstance(contents, Contents):
            contents = Contents.of(contents)
        self.contents = contents
        data = contents.view()
        if not contents.startswith(MAGIC):
            raise CodeObjectError(
                f"{name} is {'not an ELF code object' if data else 'empty'}; `gcnasm build` makes one"
            )
        if len(data) > 5 and bytes(data[4:6]) != b"\2\1":
            raise CodeObjectError(f"{name} is not a 64-bit little-endian ELF file, so it is not for an AMD GPU")
        header = _structs().Elf_Ehdr.parse(bytes(data[:_HEADER_SIZE]))
        self.machine = str(header["e_machine"]).removeprefix("EM_")
        self.is_linked: bool = header["e_type"] != "ET_REL"
        self.flags: int = header["e_flags"]
        self.os_abi = data[7]
        self.abi_version = data[8]
        self.sections = _read_sections(contents, header)

    def symbols(self, *, in_sections: Collection[int] | None = None) -> list[Symbol]:
        """Those of the full table, or failing that of the dynamic one.

        `in_sections` keeps those that are defined in sections of these numbers. It is quick even where the others
        are millions, as are the labels of a library written in assembly.
        """
        table = self._symbol_table()
        if table is None:
            return []
        rows = table.data
        names = self.sections[table.link].data
        if len(rows) % _SYMBOL.size:
            raise ValueError("its symbol table ends within a symbol")
        indexes: Iterable[int] = range(len(rows) // _SYMBOL.size)
        if in_sections is not None:
            section_numbers = rows.cast("H")[3::12]  # st_shndx is the fourth of a row's twelve 16-bit words
            indexes = compress(indexes, map(in_sections.__contains__, section_numbers))
        return [_symbol(rows, names, index) for index in indexes]

    def _symbol_table(self) -> Section | None:
        tables = {section.type: section for section in self.sections}
        return tables.get("SHT_SYMTAB") or tables.get("SHT_DYNSYM")

    def relocations(self, table: Section) -> list[Relocation]:
        symbols = self.sections[table.link] if table.link else self._symbol_table()
        if symbols is None:
            raise ValueError("it has relocations and no symbols")
        rows = symbols.data
        names = self.sections[symbols.link].data
        return [
            Relocation(offset, kind, _symbol(rows, names, index), addend)
            for offset, kind, index, addend in _RELOCATION.iter_unpack(table.data)
        ]

    def notes(self) -> Iterator[ElfNote]:
        for section in self.sections:
            if section.type != "SHT_NOTE":
                continue
            data = section.data
            at = 0
            while at + _NOTE.size <= len(data):
                owner_size, size, kind = _NOTE.unpack_from(data, at)
                owner = bytes(data[at + _NOTE.size :][:owner_size]).rstrip(b"\0")
                start = at + _NOTE.size + owner_size + -owner_size % 4
                yield ElfNote(owner, kind, section.contents.part(start, size))
                at = start + size + -size % 4


def _read_sections(contents: Contents, header: Any) -> list[Section]:
    rows = [
        _structs().Elf_Shdr.parse(bytes(contents.part(header["e_shoff"] + _HEADER_SIZE * index, _HEADER_SIZE)))
        for index in range(header["e_shnum"])
    ]
    stored = [row for row in rows if row["sh_type"] not in _WITHOUT_BYTES]
    if any(row["sh_offset"] + row["sh_size"] > len(contents) for row in stored):
        raise ValueError("a section runs past the end of the file")
    if sum(row["sh_size"] for row in stored) > 2 * len(contents):
        raise ValueError("its sections overlap")
    parts = [contents.part(row["sh_offset"], 0 if row["sh_type"] in _WITHOUT_BYTES else row["sh_size"]) for row in rows]
    return [
        Section(
            name=_string(parts[header["e_shstrndx"]].view(), row["sh_name"]),
            type=row["sh_type"],
            flags=row["sh_flags"],
            address=row["sh_addr"],
            size=row["sh_size"],
            alignment=row["sh_addralign"],
            link=row["sh_link"],
            info=row["sh_info"],
            contents=part,
            file_offset=row["sh_offset"],
        )
        for row, part in zip(rows, parts, strict=True)
    ]


def _symbol(rows: memoryview, names: memoryview, index: int) -> Symbol:
    name, info, other, section, value, size = _SYMBOL.unpack_from(rows, index * _SYMBOL.size)
    return Symbol(_string(names, name), value, size, info & 15, info >> 4, other & 3, section)


def _string(table: memoryview, start: int) -> str:
    end = _END_OF_STRING.search(table, start, start + limits.SYMBOL_BYTES)
    if end is None:
        raise ValueError(f"a name has no end within the limit of {limits.SYMBOL_BYTES >> 10} KB")
    return str(table[start : end.start()], errors="replace")
