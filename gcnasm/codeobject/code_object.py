"""A code object: its target, its kernels, and the memory that loading it fills."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from gcnasm import limits
from gcnasm.codeobject import kernel_code
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.descriptor import SIZE as DESCRIPTOR_SIZE
from gcnasm.codeobject.descriptor import Descriptor
from gcnasm.codeobject.elf import UNDEFINED_SECTION, Binding, Elf, Relocation, Section, Symbol, SymbolType, reading
from gcnasm.codeobject.elf_target import read_target
from gcnasm.codeobject.kernel_info import KernelInfo
from gcnasm.codeobject.linking import Linked, link, with_address
from gcnasm.codeobject.metadata import get
from gcnasm.codeobject.notes import METADATA_NOTE, V2_METADATA_NOTE, KernelEntry, Notes, notes_of
from gcnasm.codeobject.old_metadata import OldKernel, read_old_metadata
from gcnasm.codeobject.source_map import DwarfMap, RegisterName, SourceMap
from gcnasm.codeobject.variables import Variable, holds_variables, variables_among
from gcnasm.diagnostics import CodeObjectError, Diagnostic, Note, Severity
from gcnasm.files import StrPath, write_atomically
from gcnasm.isa import Target
from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed

_ELFOSABI_NONE = 0
_ELFOSABI_AMDGPU_HSA = 64
_OLDEST_VERSION = 2  # of code objects. ELF's ABI version counts from this one
_NEWEST_VERSION = 6
_LARGEST_CHECKED_AT_ONCE = 1 << 20  # bytes; damage to a larger code object is found when the damaged part is used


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
            self._elf = Elf(self._contents, name)
            self.version = _supported_version(self._elf, name)
            self.target = read_target(self._elf, self.version, name)
            self.is_linked = self._elf.is_linked
            linked = Linked(self._elf.sections, relocations=[]) if self.is_linked else link(self._elf)
        self.sections = linked.sections
        self._left_by_linking = linked.relocations
        if len(self._contents) <= _LARGEST_CHECKED_AT_ONCE and not self._contents.is_mapped:
            self.check()

    def check(self) -> None:
        """Reads all that is otherwise left for later, so that any damage raises CodeObjectError now."""
        _ = self.symbols
        _ = self.relocations
        _ = self.metadata
        for kernel in self.kernels.values():
            _ = kernel.arguments

    @cached_property
    def data(self) -> bytes:
        """The whole file. For a part of a larger one, or one that is mapped, this makes a copy."""
        return bytes(self._contents)

    @cached_property
    def kernels(self) -> dict[str, KernelInfo]:
        with reading(self.name):
            return self._find_kernels() if self.version > 2 else self._find_v2_kernels()

    @cached_property
    def symbols(self) -> list[Symbol]:
        with reading(self.name):
            return self._symbols_in(None)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        numbers = {number for number, section in enumerate(self.sections) if holds_variables(section)}
        with reading(self.name):
            return variables_among(self._symbols_in(numbers - {UNDEFINED_SECTION}), self.sections)

    @cached_property
    def relocations(self) -> list[Relocation]:
        """The relocations that the loader must apply."""
        if not self.is_linked:
            return self._left_by_linking
        tables = [section for section in self.sections if section.type == "SHT_RELA" and section.is_loaded]
        with reading(self.name):
            return [relocation for table in tables for relocation in self._elf.relocations(table)]

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Every metadata note, merged. To read one kernel's is quicker: `kernels[name].metadata`."""
        document = self._notes.document()
        if self.version == 2:
            entries = [kernel.metadata for kernel in self.kernels.values() if kernel.metadata]
            if entries:
                document["Kernels"] = entries
        return document

    @property
    def has_metadata(self) -> bool:
        return bool(self._notes if self.version > 2 else self.metadata)

    @cached_property
    def _notes(self) -> Notes:
        with reading(self.name):
            return Notes(notes_of(self._elf, METADATA_NOTE), self.name)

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
        return Diagnostic(
            rule,
            message,
            origin=self.source_map.origin(address),
            help=help,
            related=related,
            severity=severity,
            target=str(self.target),
            path=self.name,
            kernel=kernel,
            offset=address - entry,
        )

    def note(self, kernel: str, entry: int, address: int, message: str) -> Note:
        """A note at an address: at its source line if that is known, and otherwise at its kernel and offset."""
        origin = self.source_map.origin(address)
        return origin.note(message) if origin else Note(f"{message} ({kernel}{address - entry:+#x})", self.name)

    def describe_registers(self, registers: int, address: int) -> str:
        """Names a set of registers for a message about the instruction at an address, as in `v_sum (v3), s8`.

        The names are the source's own, so a binary has only the numbers.
        """
        names = {register: self.source_map.register_name(register, address) for register in reg.members(registers)}
        runs: list[list[int]] = []  # of neighbours that all have names, or all have none
        for register, name in names.items():
            if register - 1 in names and (names[register - 1] is None) == (name is None):
                runs[-1].append(register)
            else:
                runs.append([register])
        return ", ".join(_describe_run(run, names[run[0]], names[run[-1]], self.target) for run in runs)

    def _symbols_in(self, section_numbers: Collection[int] | None) -> list[Symbol]:
        symbols = self._elf.symbols(in_sections=section_numbers)
        return symbols if self.is_linked else [with_address(symbol, self.sections) for symbol in symbols]

    def _bytes_at(self, address: int, size: int) -> bytes:
        """The bytes at an address, or none unless they all lie in one section."""
        section = self.section_at(address, size)
        return bytes(section.contents.part(address - section.address, size)) if section else b""

    def _find_kernels(self) -> dict[str, KernelInfo]:
        """A kernel's descriptor is at a data symbol that the metadata names, or whose name ends in .kd."""
        entries = {entry.names[".symbol"]: entry for entry in self._notes.kernels}
        data_sections = {
            number
            for number, section in enumerate(self.sections)
            if number != UNDEFINED_SECTION and section.is_loaded and not section.is_code
        }
        kernels = {}
        for symbol in sorted(self._symbols_in(data_sections), key=lambda symbol: symbol.address):
            entry = entries.get(symbol.name)
            if not (entry or symbol.name.endswith(".kd")):
                continue
            data = self._bytes_at(symbol.address, DESCRIPTOR_SIZE)
            if not data:
                continue
            descriptor = Descriptor(data, self.target)
            bare_symbol = symbol.name.removesuffix(".kd")
            name = get(entry.names, ".name", bare_symbol) if entry else bare_symbol
            kernels[name] = KernelInfo(
                name=name,
                entry=symbol.address + signed(descriptor["entry_offset"], 64),
                descriptor=descriptor,
                descriptor_address=symbol.address,
                symbol=bare_symbol,
                is_global=symbol.binding != Binding.LOCAL,
                described_by=entry,
            )
        return kernels

    def _find_v2_kernels(self) -> dict[str, KernelInfo]:
        """In version 2, a kernel's header is at a symbol of a type of its own."""
        described: dict[str, OldKernel] = {}
        for note in notes_of(self._elf, V2_METADATA_NOTE):
            described |= read_old_metadata(bytes(note).decode(errors="replace"))
        kernels = {}
        for symbol in self.symbols:
            if symbol.type != SymbolType.HSA_KERNEL:
                continue
            header = self._bytes_at(symbol.address, kernel_code.SIZE)
            if not header:
                continue
            descriptor = kernel_code.to_descriptor(header, self.target)
            old = described.get(symbol.name)
            kernels[symbol.name] = KernelInfo(
                name=symbol.name,
                entry=symbol.address + descriptor["entry_offset"],
                descriptor=descriptor,
                descriptor_address=symbol.address,
                symbol=symbol.name,
                is_global=True,
                described_by=KernelEntry.of(old.metadata_fields(symbol.name), self.name) if old else None,
            )
        return kernels


def _describe_run(run: list[int], first: RegisterName | None, last: RegisterName | None, target: Target) -> str:
    numbers = reg.describe_registers(reg.span(run[0], len(run)), target)
    if first is None or last is None:
        return numbers
    return f"{first} ({numbers})" if first.symbol == last.symbol else f"{first} to {last} ({numbers})"


def _supported_version(elf: Elf, name: str) -> int:
    """The version of a code object. Raises CodeObjectError if the file is not one that gcnasm reads."""
    if not elf.is_for_amd_gpu:
        raise CodeObjectError(f"{name} is an ELF file for {elf.machine}, not for an AMD GPU")
    if elf.os_abi not in (_ELFOSABI_NONE, _ELFOSABI_AMDGPU_HSA):
        raise CodeObjectError(f"{name} is not for the amdhsa runtime (its ELF OS ABI is {elf.os_abi})")
    version = _OLDEST_VERSION + elf.abi_version
    if version > _NEWEST_VERSION:
        raise CodeObjectError(
            f"{name} is a code object of version {version}, and gcnasm reads {_OLDEST_VERSION} to {_NEWEST_VERSION}"
        )
    return version
