"""The parts of ELF that AMDGPU code objects use.

Their few fixed records are unpacked here: a library may have millions of symbols, and importing pyelftools would add a
tenth to a small lint. pyelftools reads DWARF, and writes headers.
"""

import re
import struct
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import compress
from typing import NamedTuple

from gcnasm import limits
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import CodeObjectError, Error
from gcnasm.isa import BitField

MAGIC = b"\x7fELF"
UNDEFINED_SECTION = 0  # SHN_UNDEF

# Parts of the file's header.
_CLASS_AND_BYTE_ORDER = slice(4, 6)  # EI_CLASS and EI_DATA
_64_BIT_LITTLE_ENDIAN = b"\2\1"
_E_MACHINE = slice(18, 20)
_EM_AMDGPU = 224
_ET_REL = 1
_FILE_HEADER = struct.Struct("<7xBB7xHH20xQI8xHH")  # the fields of _FileHeader, with the others skipped

_SECTION_HEADER = struct.Struct("<IIQQQQIIQ8x")
_SECTION_TYPES = {
    0: "SHT_NULL",
    1: "SHT_PROGBITS",
    2: "SHT_SYMTAB",
    3: "SHT_STRTAB",
    4: "SHT_RELA",
    5: "SHT_HASH",
    6: "SHT_DYNAMIC",
    7: "SHT_NOTE",
    8: "SHT_NOBITS",
    9: "SHT_REL",
    11: "SHT_DYNSYM",
    14: "SHT_INIT_ARRAY",
    15: "SHT_FINI_ARRAY",
    17: "SHT_GROUP",
    0x6FFFFFF6: "SHT_GNU_HASH",
}
_TYPES_WITHOUT_BYTES = ("SHT_NOBITS", "SHT_NULL")
SHF_WRITE = 1
SHF_ALLOC = 2
SHF_EXECINSTR = 4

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


class _FileHeader(NamedTuple):
    """What is used of an Elf64_Ehdr."""

    os_abi: int
    abi_version: int
    type: int
    machine: int
    sections_offset: int
    flags: int
    section_count: int
    names_section: int  # the number of the section that has the sections' names


class _SectionHeader(NamedTuple):
    """An Elf64_Shdr."""

    name: int  # where it is among the names
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int

    @property
    def type_name(self) -> str:
        return _SECTION_TYPES.get(self.type, hex(self.type))

    @property
    def size_in_file(self) -> int:
        return 0 if self.type_name in _TYPES_WITHOUT_BYTES else self.size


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
        return bool(self.flags & SHF_ALLOC)

    @property
    def is_writable(self) -> bool:
        return bool(self.flags & SHF_WRITE)

    @property
    def is_code(self) -> bool:
        return bool(self.flags & SHF_EXECINSTR)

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
        if len(self.contents) < _FILE_HEADER.size:
            raise ValueError("it ends within its header")
        header = _FileHeader._make(_FILE_HEADER.unpack_from(self.contents.view()))
        self._machine = header.machine
        self.is_linked = header.type != _ET_REL
        self.flags = header.flags
        self.os_abi = header.os_abi
        self.abi_version = header.abi_version
        self.sections = _read_sections(self.contents, header)

    @property
    def is_for_amd_gpu(self) -> bool:
        return self._machine == _EM_AMDGPU

    @property
    def machine(self) -> str:
        """The name of its kind of processor, for messages."""
        from elftools.elf.enums import ENUM_E_MACHINE

        names = {number: name for name, number in ENUM_E_MACHINE.items()}
        return names.get(self._machine, str(self._machine)).removeprefix("EM_")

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


def _check_identification(contents: Contents, name: str) -> None:
    if not contents.startswith(MAGIC):
        fault = "not an ELF code object" if contents else "empty"
        raise CodeObjectError(f"{name} is {fault}; `gcnasm build` makes one")
    is_long_enough = len(contents) >= _CLASS_AND_BYTE_ORDER.stop
    if is_long_enough and bytes(contents.view()[_CLASS_AND_BYTE_ORDER]) != _64_BIT_LITTLE_ENDIAN:
        raise CodeObjectError(f"{name} is not a 64-bit little-endian ELF file, so it is not for an AMD GPU")


def _read_sections(contents: Contents, file_header: _FileHeader) -> list[Section]:
    start = file_header.sections_offset
    end = start + _SECTION_HEADER.size * file_header.section_count
    if file_header.section_count and end > len(contents):
        raise ValueError("its table of sections runs past the end of the file")
    headers = [_SectionHeader._make(fields) for fields in _SECTION_HEADER.iter_unpack(contents.view()[start:end])]

    with_bytes = [header for header in headers if header.type_name not in _TYPES_WITHOUT_BYTES]
    if any(header.offset + header.size > len(contents) for header in with_bytes):
        raise ValueError("a section runs past the end of the file")
    if sum(header.size for header in with_bytes) > 2 * len(contents):
        raise ValueError("its sections overlap")

    if not headers:
        return []
    names_header = headers[file_header.names_section]
    names = contents.part(names_header.offset, names_header.size_in_file).view()
    return [
        Section(
            name=_read_string(names, header.name),
            type=header.type_name,
            flags=header.flags,
            address=header.address,
            size=header.size,
            alignment=header.alignment,
            link=header.link,
            info=header.info,
            contents=contents.part(header.offset, header.size_in_file),
            file_offset=header.offset,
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
