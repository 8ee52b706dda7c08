"""A code object: its target, its kernels, and the memory that loading it fills."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgpack

from gcnasm import limits
from gcnasm.codeobject import descriptor as descriptors
from gcnasm.codeobject import kernel_code
from gcnasm.codeobject.descriptor import Descriptor
from gcnasm.codeobject.elf import Elf, Section, reading
from gcnasm.codeobject.linking import link
from gcnasm.codeobject.metadata import Argument, get, read_arguments
from gcnasm.codeobject.old_metadata import read_old_metadata
from gcnasm.codeobject.source_map import DwarfMap, SourceMap
from gcnasm.diagnostics import CodeObjectError, Diagnostic, Note, Severity
from gcnasm.files import StrPath, write_atomically
from gcnasm.isa import Target, all_targets
from gcnasm.isa.instruction import signed

_HSA_ABI = 64
_METADATA_NOTE = (b"AMDGPU", 32)
_OLD_ISA_NOTE, _OLD_METADATA_NOTE = (b"AMD", 3), (b"AMD", 10)
_OLD_KERNEL_SYMBOL = 10
_MODES = {2: False, 3: True}  # the two bits of e_flags for each mode; 0 is unsupported and 1 is either


@dataclass(frozen=True)
class KernelInfo:
    """One kernel. `metadata` is its entry in amdhsa.kernels, or empty."""

    name: str
    entry: int
    descriptor: Descriptor
    descriptor_address: int
    arguments: tuple[Argument, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False)
    symbol: str = ""  # the descriptor's, without .kd
    is_global: bool = True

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
    """An ELF file for an AMD GPU. `gcnasm.assemble` and `gcnasm.read` make these."""

    def __init__(self, data: bytes, name: str = "the code object", source_map: SourceMap | None = None) -> None:
        self.data = data
        self.name = name
        self.source_map = source_map or DwarfMap(data)
        with reading(name):
            elf = Elf(data, name)
            if elf.machine != "AMDGPU":
                raise CodeObjectError(f"{name} is an ELF file for {elf.machine}, not for an AMD GPU")
            self.version, self.is_linked = elf.abi_version + 2, elf.is_linked
            if elf.os_abi not in (0, _HSA_ABI):
                raise CodeObjectError(f"{name} is not for the amdhsa runtime (its ELF OS ABI is {elf.os_abi})")
            if self.version > 6:
                raise CodeObjectError(f"{name} is a code object of version {self.version}, and gcnasm reads 2 to 6")
            notes = {note[:2]: note.data for note in elf.notes()}
            self.target = _target(elf, notes.get(_OLD_ISA_NOTE), name)
            tables = [section for section in elf.sections if section.type == "SHT_RELA" and section.is_loaded]
            relocations = [one for table in tables for one in elf.relocations(table)]
            self.sections, self.symbols, self.relocations = (
                (elf.sections, elf.symbols(), relocations) if elf.is_linked else link(elf)
            )
            packed = notes.get(_METADATA_NOTE)
            self.metadata: dict[str, Any] = dict(msgpack.unpackb(packed, strict_map_key=False)) if packed else {}
            self.kernels = (
                self._find_kernels() if self.version > 2 else self._find_old_kernels(notes.get(_OLD_METADATA_NOTE, b""))
            )

    def __repr__(self) -> str:
        return f"<CodeObject v{self.version} for {self.target}: {', '.join(self.kernels) or 'no kernels'}>"

    def __reduce__(self) -> tuple[object, ...]:
        return CodeObject, (self.data, self.name, self.source_map)

    def save(self, path: StrPath) -> None:
        write_atomically(path, self.data)

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def section_at(self, address: int, size: int = 1) -> Section | None:
        return next((section for section in self.sections if section.holds(address, size)), None)

    def image(self) -> bytearray:
        """The loaded sections, each at its address, before relocation."""
        loaded = [section for section in self.sections if section.is_loaded]
        size = max((section.address + section.size for section in loaded), default=0)
        if size > limits.IMAGE_BYTES:
            raise CodeObjectError(f"{self.name} loads {size:,} bytes; the limit is {limits.IMAGE_BYTES >> 20:,} MB")
        image = bytearray(size)
        for section in loaded:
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

    def _find_kernels(self) -> dict[str, KernelInfo]:
        described = {entry[".symbol"]: entry for entry in self.metadata.get("amdhsa.kernels") or ()}
        kernels = {}
        for symbol in sorted(self.symbols, key=lambda symbol: symbol.address):
            if not symbol.section or not (symbol.name.endswith(".kd") or symbol.name in described):
                continue
            section = self.section_at(symbol.address, descriptors.SIZE)
            if section is None or section.is_code or not section.data:
                continue
            descriptor = Descriptor(section.data[symbol.address - section.address :][: descriptors.SIZE], self.target)
            entry = described.get(symbol.name, {})
            name = get(entry, ".name", symbol.name.removesuffix(".kd"))
            start = symbol.address + signed(descriptor["entry_offset"], 64)
            kernels[name] = KernelInfo(
                name,
                start,
                descriptor,
                symbol.address,
                read_arguments(entry),
                entry,
                symbol.name.removesuffix(".kd"),
                symbol.binding != 0,
            )
        return kernels

    def _find_old_kernels(self, yaml: bytes) -> dict[str, KernelInfo]:
        described, kernels = read_old_metadata(yaml.decode(errors="replace")), {}
        for symbol in self.symbols:
            section = self.section_at(symbol.address, kernel_code.SIZE)
            if symbol.type != _OLD_KERNEL_SYMBOL or section is None or not section.data:
                continue
            start = symbol.address - section.address
            descriptor = Descriptor(
                kernel_code.to_descriptor(section.data[start : start + kernel_code.SIZE]), self.target
            )
            entry: dict[str, Any] = {}
            if old := described.get(symbol.name):
                entry = {".name": symbol.name, ".args": old.arguments, ".reqd_workgroup_size": old.block}
                entry |= {".max_flat_workgroup_size": old.largest_block} if old.largest_block else {}
                self.metadata.setdefault("Kernels", []).append(entry)
            address = symbol.address + descriptor["entry_offset"]
            kernels[symbol.name] = KernelInfo(
                symbol.name, address, descriptor, symbol.address, read_arguments(entry), entry, symbol.name
            )
        return kernels


def _target(elf: Elf, old_note: bytes | None, name: str) -> Target:
    mach, targets = elf.flags & 0xFF, all_targets()
    target = next((target for target in targets.values() if target.mach == mach), None)
    if target is None and old_note:
        major, minor, stepping = struct.unpack_from("<III", old_note, 4)
        target = targets.get(
            f"gfx{major}{minor}{stepping - stepping % 2 * (major == 9 and stepping < 8):x}"
        )  # odd meant XNACK
    if target is None:
        raise CodeObjectError(f"{name} is for a processor that gcnasm does not know (machine number {mach:#x})")
    if elf.abi_version < 2:  # one bit for each mode, which says nothing when it is clear
        modes: dict[str, bool | None] = {
            "xnack": bool(elf.flags & 0x100) or None,
            "sramecc": bool(elf.flags & 0x200) or None,
        }
    else:
        modes = {"xnack": _MODES.get(elf.flags >> 8 & 3), "sramecc": _MODES.get(elf.flags >> 10 & 3)}
    xnack, sramecc = (setting if mode in target.modes else None for mode, setting in modes.items())
    return replace(target, xnack=xnack, sramecc=sramecc)
