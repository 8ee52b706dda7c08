"""A small typed layer over pyelftools, for the parts of ELF that AMDGPU code objects use.

Symbols, relocations and notes are unpacked here, since a library may have millions of them.
"""

import re
import struct
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

from elftools.elf.constants import SH_FLAGS, SHN_INDICES
from elftools.elf.structs import ELFStructs

from gcnasm import limits
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import CodeObjectError, Error
from gcnasm.isa import BitField

MAGIC = b"\x7fELF"
UNDEFINED_SECTION: int = SHN_INDICES.SHN_UNDEF

# Parts of the file's header.
_HEADER_SIZE = 64
_CLASS_AND_BYTE_ORDER = slice(4, 6)  # EI_CLASS and EI_DATA
_64_BIT_LITTLE_ENDIAN = b"\2\1"
_EI_OSABI = 7
_EI_ABIVERSION = 8
_E_MACHINE = slice(18, 20)
_EM_AMDGPU = 224

_SECTION_HEADER_SIZE = 64
_TYPES_WITHOUT_BYTES = ("SHT_NOBITS", "SHT_NULL")

_SYMBOL = struct.Struct("<IBBHQQ")  # st_name, st_info, st_other, st_shndx, st_value and st_size
_SECTION_NUMBER_WORDS = slice(3, None, 12)  # st_shndx is the fourth of each symbol's twelve 16-bit words
_SYMBOL_TYPE = BitField(0, 4)  # of st_info
_SYMBOL_BINDING = BitField(4, 4)  # of st_info
_SYMBOL_VISIBILITY = BitField(0, 2)  # of st_other
# A library's symbol table is long, so each value of those two bytes is taken apart only once.
_TYPE_AND_BINDING = [(_SYMBOL_TYPE.read(byte), _SYMBOL_BINDING.read(byte)) for byte in range(256)]
_VISIBILITY = [_SYMBOL_VISIBILITY.read(byte) for byte in range(256)]

_RELOCATION = struct.Struct("<QIIq")  # r_offset, the type, the symbol's index and r_addend
_NOTE_HEADER = struct.Struct("<III")  # the size of the owner's name, the size of the contents, and the type
_NOTE_ALIGNMENT = 4
_END_OF_STRING = re.compile(b"\0")

_LONGEST_CAUSE = 200  # characters of a parser's own message that are shown


class SymbolType(IntEnum):
    """ELF's STT_ values."""

    NONE = 0
    OBJECT = 1
    FUNCTION = 2
    HSA_KERNEL = 10  # in code object v2, the header of a kernel


class Binding(IntEnum):
    """ELF's STB_ values."""

    LOCAL = 0
    GLOBAL = 1
    WEAK = 2


class Visibility(IntEnum):
    """ELF's STV_ values."""

    DEFAULT = 0
    INTERNAL = 1
    HIDDEN = 2
    PROTECTED = 3


@dataclass(frozen=True)
class Section:
    """A section's header, and its bytes."""

    name: str
    type: str  # such as "SHT_PROGBITS"
    flags: int
    address: int
    size: int
    alignment: int
    link: int  # the number of the section that has a symbol table's names, or a relocation table's symbols
    info: int  # of a relocation table, the number of the section that it changes
    contents: Contents = field(repr=False)
    file_offset: int = 0

    @property
    def data(self) -> memoryview:
        """Its bytes in the file, not copied. A section of zeros, such as .bss, has none."""
        return self.contents.view()

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_ALLOC)

    @property
    def is_writable(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_WRITE)

    @property
    def is_code(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR)

    def holds(self, address: int, size: int = 1) -> bool:
        """Whether all these bytes lie in it, once it is loaded."""
        return self.is_loaded and self.address <= address and address + size <= self.address + self.size


class Symbol(NamedTuple):
    """An entry of a symbol table. A file may hold numbers that the enums do not name."""

    name: str
    address: int
    size: int
    type: int  # a SymbolType
    binding: int  # a Binding
    visibility: int  # a Visibility
    section: int  # the number of the section that it lies in

    @property
    def is_defined(self) -> bool:
        return self.section != UNDEFINED_SECTION


class Relocation(NamedTuple):
    """Bytes that must be filled in from a symbol's address."""

    offset: int  # the address of the bytes; before linking, their offset in their section
    type: int  # a RelocationType
    symbol: Symbol
    addend: int


class ElfNote(NamedTuple):
    """An entry of a note section. Each owner has its own numbers for types."""

    owner: bytes
    type: int
    contents: Contents


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns whatever a parser raises on damaged bytes into one error, which names the file."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        cause = str(error)[:_LONGEST_CAUSE] or type(error).__name__
        raise CodeObjectError(f"{name} is truncated or corrupt ({cause})") from None


def is_for_another_machine(contents: Contents) -> bool:
    """Whether a file is an ELF file, and is not for an AMD GPU."""
    if not contents.startswith(MAGIC) or len(contents) <= _E_MACHINE.stop:
        return False
    return int.from_bytes(contents.view()[_E_MACHINE], "little") != _EM_AMDGPU


class Elf:
    """An ELF file, of which only the headers have been read. Call this and its methods inside `reading`."""

    def __init__(self, contents: bytes | Contents, name: str) -> None:
        self.contents = contents if isinstance(contents, Contents) else Contents.of(contents)
        _check_identification(self.contents, name)
        data = self.contents.view()
        header = _structs().Elf_Ehdr.parse(bytes(data[:_HEADER_SIZE]))
        self.machine = str(header["e_machine"]).removeprefix("EM_")
        self.is_linked: bool = header["e_type"] != "ET_REL"
        self.flags: int = header["e_flags"]
        self.os_abi = data[_EI_OSABI]
        self.abi_version = data[_EI_ABIVERSION]
        self.sections = _read_sections(self.contents, header)

    def symbols(self, *, in_sections: Collection[int] | None = None) -> list[Symbol]:
        """The symbols of the full table, or if there is none, of the dynamic one.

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
            section_numbers = rows.cast("H")[_SECTION_NUMBER_WORDS]
            indexes = compress(indexes, map(in_sections.__contains__, section_numbers))
        return [_read_symbol(rows, names, index) for index in indexes]

    def relocations(self, table: Section) -> list[Relocation]:
        """The entries of a section of type SHT_RELA."""
        symbols = self.sections[table.link] if table.link else self._symbol_table()
        if symbols is None:
            raise ValueError("it has relocations and no symbols")
        rows = symbols.data
        names = self.sections[symbols.link].data
        return [
            Relocation(offset, kind, _read_symbol(rows, names, index), addend)
            for offset, kind, index, addend in _RELOCATION.iter_unpack(table.data)
        ]

    def notes(self) -> Iterator[ElfNote]:
        for section in self.sections:
            if section.type == "SHT_NOTE":
                yield from _read_notes(section)

    def _symbol_table(self) -> Section | None:
        by_type = {section.type: section for section in self.sections}
        return by_type.get("SHT_SYMTAB") or by_type.get("SHT_DYNSYM")


@cache
def _structs() -> ELFStructs:
    """pyelftools' parsers of headers.

    Its ELFFile is not used, because that imports all of DWARF, which takes longer than a small lint takes to run.
    """
    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


def _check_identification(contents: Contents, name: str) -> None:
    if not contents.startswith(MAGIC):
        fault = "not an ELF code object" if contents else "empty"
        raise CodeObjectError(f"{name} is {fault}; `gcnasm build` makes one")
    is_long_enough = len(contents) >= _CLASS_AND_BYTE_ORDER.stop
    if is_long_enough and bytes(contents.view()[_CLASS_AND_BYTE_ORDER]) != _64_BIT_LITTLE_ENDIAN:
        raise CodeObjectError(f"{name} is not a 64-bit little-endian ELF file, so it is not for an AMD GPU")


def _read_sections(contents: Contents, file_header: Any) -> list[Section]:
    headers = []
    for number in range(file_header["e_shnum"]):
        offset = file_header["e_shoff"] + _SECTION_HEADER_SIZE * number
        headers.append(_structs().Elf_Shdr.parse(bytes(contents.part(offset, _SECTION_HEADER_SIZE))))

    with_bytes = [header for header in headers if header["sh_type"] not in _TYPES_WITHOUT_BYTES]
    if any(header["sh_offset"] + header["sh_size"] > len(contents) for header in with_bytes):
        raise ValueError("a section runs past the end of the file")
    if sum(header["sh_size"] for header in with_bytes) > 2 * len(contents):
        raise ValueError("its sections overlap")

    def contents_of(header: Any) -> Contents:
        size = 0 if header["sh_type"] in _TYPES_WITHOUT_BYTES else header["sh_size"]
        return contents.part(header["sh_offset"], size)

    if not headers:
        return []
    names = contents_of(headers[file_header["e_shstrndx"]]).view()
    return [
        Section(
            name=_read_string(names, header["sh_name"]),
            type=header["sh_type"],
            flags=header["sh_flags"],
            address=header["sh_addr"],
            size=header["sh_size"],
            alignment=header["sh_addralign"],
            link=header["sh_link"],
            info=header["sh_info"],
            contents=contents_of(header),
            file_offset=header["sh_offset"],
        )
        for header in headers
    ]


def _read_notes(section: Section) -> Iterator[ElfNote]:
    data = section.data
    offset = 0
    while offset + _NOTE_HEADER.size <= len(data):
        owner_size, size, kind = _NOTE_HEADER.unpack_from(data, offset)
        owner_start = offset + _NOTE_HEADER.size
        owner = bytes(data[owner_start : owner_start + owner_size]).rstrip(b"\0")
        start = owner_start + align_up(owner_size, _NOTE_ALIGNMENT)
        yield ElfNote(owner, kind, section.contents.part(start, size))
        offset = start + align_up(size, _NOTE_ALIGNMENT)


def _read_symbol(rows: memoryview, names: memoryview, index: int) -> Symbol:
    name_offset, info, other, section, value, size = _SYMBOL.unpack_from(rows, index * _SYMBOL.size)
    symbol_type, binding = _TYPE_AND_BINDING[info]
    return Symbol(_read_string(names, name_offset), value, size, symbol_type, binding, _VISIBILITY[other], section)


def _read_string(table: memoryview, start: int) -> str:
    end = _END_OF_STRING.search(table, start, start + limits.SYMBOL_BYTES)
    if end is None:
        raise ValueError(f"a name has no end within the limit of {limits.SYMBOL_BYTES >> 10} KB")
    return str(table[start : end.start()], errors="replace")
