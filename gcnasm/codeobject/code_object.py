"""A code object: its target, its kernels, and the memory that loading it fills."""

import struct
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from gcnasm import limits
from gcnasm.codeobject import descriptor as descriptors
from gcnasm.codeobject import kernel_code
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.descriptor import Descriptor
from gcnasm.codeobject.elf import Elf, Relocation, Section, Symbol, reading
from gcnasm.codeobject.linking import link, placed
from gcnasm.codeobject.metadata import Argument, get
from gcnasm.codeobject.notes import KernelEntry, Notes
from gcnasm.codeobject.old_metadata import OldKernel, read_old_metadata
from gcnasm.codeobject.source_map import DwarfMap, SourceMap
from gcnasm.diagnostics import CodeObjectError, Diagnostic, Note, Severity
from gcnasm.files import StrPath, write_atomically
from gcnasm.isa import Target, all_targets
from gcnasm.isa.bit_field import signed
from gcnasm.isa.targets import note_if_withdrawn, target_with_mach

_HSA_ABI = 64
_METADATA_NOTE = (b"AMDGPU", 32)
_OLD_ISA_NOTE, _OLD_METADATA_NOTE = (b"AMD", 3), (b"AMD", 10)
_OLD_KERNEL_SYMBOL = 10
_MODES = {2: False, 3: True}  # the two bits of e_flags for each mode; 0 is unsupported and 1 is either
_CHECKED_UP_TO = 1 << 20  # bytes; damage to a larger code object is found when the damaged part is used


class UnknownProcessor(CodeObjectError):
    """A code object is for a processor that is not in gcnasm's table."""


@dataclass(frozen=True)
class KernelInfo:
    """One kernel. Its metadata is unpacked when first used."""

    name: str
    entry: int
    descriptor: Descriptor
    descriptor_address: int
    symbol: str  # the descriptor's, without .kd
    is_global: bool
    described_by: KernelEntry | None = field(repr=False, compare=False)

    @property
    def metadata(self) -> Mapping[str, Any]:
        """Its entry in amdhsa.kernels, or empty."""
        return self.described_by.fields if self.described_by else {}

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.described_by.arguments if self.described_by else ()

    @property
    def is_compiled(self) -> bool:
        """Only compilers count spills."""
        return ".vgpr_spill_count" in self.metadata

    @property
    def lds_bytes(self) -> int:
        return self.descriptor["group_segment_fixed_size"]

    @property
    def sgprs(self) -> int:
        return get(self.metadata, ".sgpr_count", self.descriptor.sgprs)

    @property
    def scratch_bytes(self) -> int:
        return self.descriptor["private_segment_fixed_size"]

    @property
    def kernarg_size(self) -> int:
        return get(self.metadata, ".kernarg_segment_size", self.descriptor["kernarg_size"])

    @property
    def max_block(self) -> int | None:
        return get(self.metadata, ".max_flat_workgroup_size", 0) or None

    @property
    def required_block(self) -> tuple[int, ...] | None:
        sizes: list[object] = get(self.metadata, ".reqd_workgroup_size", [])
        whole = tuple(size for size in sizes if isinstance(size, int) and size > 0)
        return whole if len(whole) == 3 else None


class CodeObject:
    """An ELF file for an AMD GPU. `gcnasm.assemble` and `gcnasm.read` make these.

    Its kernels, symbols, relocations and metadata are read when first used, and its sections are not copied.
    """

    def __init__(
        self, data: bytes | Contents, name: str = "the code object", source_map: SourceMap | None = None
    ) -> None:
        self._contents = data if isinstance(data, Contents) else Contents.of(bytes(data))
        self.name = name
        self.source_map = source_map or DwarfMap(self._contents)
        with reading(name):
            self._elf = elf = Elf(self._contents, name)
            if elf.machine != "AMDGPU":
                raise CodeObjectError(f"{name} is an ELF file for {elf.machine}, not for an AMD GPU")
            self.version = elf.abi_version + 2
            self.is_linked = elf.is_linked
            if elf.os_abi not in (0, _HSA_ABI):
                raise CodeObjectError(f"{name} is not for the amdhsa runtime (its ELF OS ABI is {elf.os_abi})")
            if self.version > 6:
                raise CodeObjectError(f"{name} is a code object of version {self.version}, and gcnasm reads 2 to 6")
            self.target = _target(elf, name)
            self.sections, self._left_by_linking = (elf.sections, []) if elf.is_linked else link(elf)
        if len(self._contents) <= _CHECKED_UP_TO and not self._contents.is_mapped:
            self.check()

    def check(self) -> None:
        """Reads all that is otherwise left for later, so that any damage raises CodeObjectError now."""
        _ = self.symbols, self.relocations, self.metadata, [kernel.arguments for kernel in self.kernels.values()]

    @cached_property
    def data(self) -> bytes:
        """The whole file. For a part of a larger one, or one that is mapped, this makes a copy."""
        return bytes(self._contents)

    @cached_property
    def kernels(self) -> dict[str, KernelInfo]:
        with reading(self.name):
            return self._find_kernels() if self.version > 2 else self._find_old_kernels()

    @cached_property
    def symbols(self) -> list[Symbol]:
        with reading(self.name):
            return self._symbols_in(None)

    @cached_property
    def relocations(self) -> list[Relocation]:
        """Those that the loader must apply."""
        if not self.is_linked:
            return self._left_by_linking
        tables = [section for section in self.sections if section.type == "SHT_RELA" and section.is_loaded]
        with reading(self.name):
            return [relocation for table in tables for relocation in self._elf.relocations(table)]

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Every metadata note, merged. To read one kernel's is quicker: `kernels[name].metadata`."""
        document = self._notes.document()
        if self.version == 2 and (old := [kernel.metadata for kernel in self.kernels.values() if kernel.metadata]):
            document["Kernels"] = old
        return document

    @property
    def has_metadata(self) -> bool:
        return bool(self._notes if self.version > 2 else self.metadata)

    @cached_property
    def _notes(self) -> Notes:
        with reading(self.name):
            return Notes(_notes_of(self._elf, _METADATA_NOTE), self.name)

    def __repr__(self) -> str:
        return f"<CodeObject v{self.version} for {self.target}: {', '.join(self.kernels) or 'no kernels'}>"

    def __reduce__(self) -> tuple[object, ...]:
        return CodeObject, (self._contents, self.name, self.source_map)

    def save(self, path: StrPath) -> None:
        write_atomically(path, self._contents.view())

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def section_at(self, address: int, size: int = 1) -> Section | None:
        return next((section for section in self.sections if section.holds(address, size)), None)

    def image_size(self) -> int:
        """How many bytes of device memory it takes."""
        size = max((section.address + section.size for section in self.sections if section.is_loaded), default=0)
        if size > limits.IMAGE_BYTES:
            raise CodeObjectError(f"{self.name} loads {size:,} bytes; the limit is {limits.IMAGE_BYTES >> 20:,} MB")
        return size

    def image(self) -> bytearray:
        """The loaded sections, each at its address, before relocation."""
        image = bytearray(self.image_size())
        for section in self.sections:
            if section.is_loaded:
                image[section.address : section.address + len(section.data)] = section.data
        return image

    def finding(
        self,
        kernel: str,
        entry: int,
        address: int,
        rule: str,
        message: str,
        help: str | None = None,
        related: tuple[Note, ...] = (),
        severity: Severity = "error",
    ) -> Diagnostic:
        """A diagnostic at an address: at its source line if that is known, and at its kernel and offset anyway."""
        origin, offset = self.source_map.origin(address), address - entry
        return Diagnostic(rule, message, origin, help, related, severity, str(self.target), self.name, kernel, offset)

    def note(self, kernel: str, entry: int, address: int, message: str) -> Note:
        origin = self.source_map.origin(address)
        return origin.note(message) if origin else Note(f"{message} ({kernel}{address - entry:+#x})", self.name)

    def _symbols_in(self, section_numbers: Collection[int] | None) -> list[Symbol]:
        symbols = self._elf.symbols(in_sections=section_numbers)
        return symbols if self.is_linked else [placed(symbol, self.sections) for symbol in symbols]

    def _bytes_at(self, address: int, size: int) -> bytes:
        """Empty unless the file has them all, in one section."""
        section = self.section_at(address, size)
        return bytes(section.contents.part(address - section.address, size)) if section else b""

    def _find_kernels(self) -> dict[str, KernelInfo]:
        described = {entry.names[".symbol"]: entry for entry in self._notes.kernels}
        data_sections = {at for at, section in enumerate(self.sections) if section.is_loaded and not section.is_code}
        kernels = {}
        for symbol in sorted(self._symbols_in(data_sections - {0}), key=lambda symbol: symbol.address):
            entry = described.get(symbol.name)
            if not (entry or symbol.name.endswith(".kd")):
                continue
            if not (data := self._bytes_at(symbol.address, descriptors.SIZE)):
                continue
            descriptor = Descriptor(data, self.target)
            plain_symbol = symbol.name.removesuffix(".kd")
            name = get(entry.names, ".name", plain_symbol) if entry else plain_symbol
            start = symbol.address + signed(descriptor["entry_offset"], 64)
            kernels[name] = KernelInfo(
                name, start, descriptor, symbol.address, plain_symbol, symbol.binding != 0, entry
            )
        return kernels

    def _find_old_kernels(self) -> dict[str, KernelInfo]:
        described: dict[str, OldKernel] = {}
        for note in _notes_of(self._elf, _OLD_METADATA_NOTE):
            described |= read_old_metadata(bytes(note).decode(errors="replace"))
        kernels = {}
        for symbol in self.symbols:
            if symbol.type != _OLD_KERNEL_SYMBOL or not (header := self._bytes_at(symbol.address, kernel_code.SIZE)):
                continue
            descriptor = kernel_code.to_descriptor(header, self.target)
            entry = None
            if old := described.get(symbol.name):
                fields = {".name": symbol.name, ".args": old.arguments, ".reqd_workgroup_size": old.block}
                largest = {".max_flat_workgroup_size": old.largest_block} if old.largest_block else {}
                entry = KernelEntry.of(fields | largest, self.name)
            start = symbol.address + descriptor["entry_offset"]
            kernels[symbol.name] = KernelInfo(symbol.name, start, descriptor, symbol.address, symbol.name, True, entry)
        return kernels


def _notes_of(elf: Elf, kind: tuple[bytes, int]) -> list[Contents]:
    return [note.contents for note in elf.notes() if (note.owner, note.type) == kind and note.contents]


def _target(elf: Elf, name: str) -> Target:
    mach = elf.flags & 0xFF
    target = target_with_mach(mach)
    if target is None and (old_notes := _notes_of(elf, _OLD_ISA_NOTE)):
        major, minor, stepping = struct.unpack_from("<III", old_notes[-1].view(), 4)
        target = all_targets().get(
            f"gfx{major}{minor}{stepping - stepping % 2 * (major == 9 and stepping < 8):x}"
        )  # odd meant XNACK
    if target is None:
        raise UnknownProcessor(f"{name} is for a processor that gcnasm does not know (machine number {mach:#x})")
    note_if_withdrawn(target)
    if elf.abi_version < 2:  # one bit for each mode, which says nothing when it is clear
        modes: dict[str, bool | None] = {
            "xnack": bool(elf.flags & 0x100) or None,
            "sramecc": bool(elf.flags & 0x200) or None,
        }
    else:
        modes = {"xnack": _MODES.get(elf.flags >> 8 & 3), "sramecc": _MODES.get(elf.flags >> 10 & 3)}
    xnack, sramecc = (setting if mode in target.modes else None for mode, setting in modes.items())
    return replace(target, xnack=xnack, sramecc=sramecc)
