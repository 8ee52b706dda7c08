"""A small typed layer over pyelftools, for the parts of ELF that AMDGPU code objects use."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from elftools.elf.structs import ELFStructs

from gcnasm import limits
from gcnasm.diagnostics import CodeObjectError, Error

MAGIC = b"\x7fELF"
_ALLOCATED, _WRITABLE, _EXECUTABLE = 2, 1, 4
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")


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
    data: bytes = field(repr=False)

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
    data: bytes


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
    """Call this and its methods inside `reading`."""

    def __init__(self, data: bytes, name: str) -> None:
        if not data.startswith(MAGIC):
            raise CodeObjectError(
                f"{name} is {'not an ELF code object' if data else 'empty'}; `gcnasm build` makes one"
            )
        if len(data) > 5 and data[4:6] != b"\2\1":
            raise CodeObjectError(f"{name} is not a 64-bit little-endian ELF file, so it is not for an AMD GPU")
        header = _structs().Elf_Ehdr.parse(data[:64])
        self.machine = str(header["e_machine"]).removeprefix("EM_")
        self.is_linked: bool = header["e_type"] != "ET_REL"
        self.flags: int = header["e_flags"]
        self.os_abi, self.abi_version = data[7], data[8]
        raw = [
            _structs().Elf_Shdr.parse(data[at : at + 64])
            for at in range(header["e_shoff"], header["e_shoff"] + 64 * header["e_shnum"], 64)
        ]
        stored = [one for one in raw if one["sh_type"] not in ("SHT_NOBITS", "SHT_NULL")]
        if any(one["sh_offset"] + one["sh_size"] > len(data) for one in stored):
            raise ValueError("a section runs past the end of the file")
        if sum(one["sh_size"] for one in stored) > 2 * len(data):
            raise ValueError("its sections overlap")

        def content(index: int) -> bytes:
            start, has_bytes = raw[index]["sh_offset"], raw[index]["sh_type"] not in ("SHT_NOBITS", "SHT_NULL")
            return data[start : start + raw[index]["sh_size"] * has_bytes]

        names = content(header["e_shstrndx"]) if raw else b""
        keys = ("sh_type", "sh_flags", "sh_addr", "sh_size", "sh_addralign", "sh_link", "sh_info")
        self.sections = [
            Section(_string(names, one["sh_name"]), *(one[key] for key in keys), content(index))  # type: ignore[call-arg]
            for index, one in enumerate(raw)
        ]

    def symbols(self, table: Section | None = None) -> list[Symbol]:
        """Those of one table; by default the full one, or failing that the dynamic one."""
        tables = {section.type: section for section in self.sections}
        table = table or tables.get("SHT_SYMTAB") or tables.get("SHT_DYNSYM")
        if table is None:
            return []
        names = self.sections[table.link].data
        return [
            Symbol(_string(names, name), value, size, info & 15, info >> 4, other & 3, section)
            for name, info, other, section, value, size in _SYMBOL.iter_unpack(table.data)
        ]

    def relocations(self, table: Section) -> list[Relocation]:
        symbols = self.symbols(self.sections[table.link] if table.link else None)
        rows = _RELOCATION.iter_unpack(table.data)
        return [Relocation(offset, kind, symbols[index], addend) for offset, kind, index, addend in rows]

    def notes(self) -> Iterator[ElfNote]:
        for section in self.sections:
            at, data = 0, section.data
            while section.type == "SHT_NOTE" and at + 12 <= len(data):
                owner_size, size, kind = struct.unpack_from("<III", data, at)
                start = at + 12 + owner_size + -owner_size % 4
                yield ElfNote(data[at + 12 : at + 12 + owner_size].rstrip(b"\0"), kind, data[start : start + size])
                at = start + size + -size % 4


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(b"\0", start, start + limits.SYMBOL_BYTES)].decode(errors="replace")
