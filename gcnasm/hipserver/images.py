"""Code that lies in the program's memory: a fat binary, or what hipModuleLoadData is given. HIP is told no size."""

import io
import struct
from typing import Any

import numpy as np

from gcnasm import limits
from gcnasm.codeobject import Binary, CodeObject, bundle, compression, elf
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.files import fitting, target_named_by
from gcnasm.diagnostics import CodeObjectError
from gcnasm.hipserver.client import Client
from gcnasm.isa import Target

# What clang gives __hipRegisterFatBinary: a magic number, a version, and the address of a bundle.
_WRAPPER = struct.Struct("<4s4xQ")
_WRAPPER_MAGIC = b"FPIH"
# Of an ELF header: e_phoff and e_shoff, then e_phentsize and e_phnum, then e_shentsize and e_shnum.
_ELF_TABLES = struct.Struct("<32x QQ 6x HH HH")
_SECTION_EXTENT = struct.Struct("<4x I 16x QQ 24x")  # of a section's header: sh_type, sh_offset and sh_size
_SHT_NOBITS = 8


class PlainBundle:
    """An offload bundle that is not compressed. Only its table is read, and then the entries that are asked for."""

    def __init__(self, client: Client, address: int, name: str) -> None:
        self.name = name
        self._client = client
        self._address = address
        with elf.reading(name):
            table = bundle.read_table(io.BufferedReader(_Reader(client, address)), limits.COMPRESSED_BUNDLE_BYTES)
        self._entries = [(target, row) for row in table if row.size and (target := target_named_by(row.id))]
        if not self._entries:
            raise CodeObjectError(f"{name} holds no code for an AMD GPU that gcnasm knows")

    @property
    def targets(self) -> list[Target]:
        return [target for target, _ in self._entries]

    def fitting(self, device: Target) -> list[CodeObject]:
        """The code objects that suit a device best. There must be some."""
        codes = [
            CodeObject(_copy(self._client, self._address + row.offset, row.size, self.name), self.name)
            for target, row in self._entries
            if device.runs(target)
        ]
        return fitting(codes, device)


Image = Binary | PlainBundle


def image_at(client: Client, address: int, name: str) -> Image:
    """Raises CodeObjectError if there is no code there, and HipError if it ends in memory that the program lacks."""
    head = client.read(address, _ELF_TABLES.size)
    if head.startswith(_WRAPPER_MAGIC):
        _, address = _WRAPPER.unpack_from(head)
        head = client.read(address, _ELF_TABLES.size)
    if head.startswith(bundle.MAGIC):
        return PlainBundle(client, address, name)
    if head.startswith(compression.MAGIC):
        return Binary(_compressed_bundle(client, address, head, name), name)
    if head.startswith(elf.MAGIC):
        return Binary(_copy(client, address, _elf_size(client, address, head), name), name)
    raise CodeObjectError(f"{name} is neither a code object nor an offload bundle: it begins with {head[:16]!r}")


def _compressed_bundle(client: Client, address: int, head: bytes, name: str) -> Contents:
    with elf.reading(name):
        header = compression.read_compressed(Contents.of(head), name)
    if header.size != len(head):
        return _copy(client, address, header.size, name)
    # The first version of the header gives no size, and what follows the stream does no harm.
    return Contents.of(client.read_some(address, min(header.unpacked_size + len(head), limits.IMAGE_BYTES)))


def _elf_size(client: Client, address: int, head: bytes) -> int:
    """Where the last of the tables and the sections ends."""
    segments_at, sections_at, segment_bytes, segments, _, sections = _ELF_TABLES.unpack(head)
    table = client.read(address + sections_at, sections * _SECTION_EXTENT.size)
    ends = [offset + size for type, offset, size in _SECTION_EXTENT.iter_unpack(table) if type != _SHT_NOBITS]
    return int(max(len(head), segments_at + segment_bytes * segments, sections_at + len(table), *ends))


def _copy(client: Client, address: int, size: int, name: str) -> Contents:
    if size > limits.IMAGE_BYTES:
        raise CodeObjectError(f"{name} says that it has {size:,} bytes; the limit is {limits.IMAGE_BYTES >> 20:,} MB")
    data = np.empty(size, np.uint8)
    client.read_into(address, data)
    return Contents(data.data.toreadonly())


class _Reader(io.RawIOBase):
    """Reads the program's memory as a file."""

    def __init__(self, client: Client, address: int) -> None:
        self._client = client
        self._address = address

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._client.read_some(self._address, len(buffer))
        buffer[: len(data)] = data
        self._address += len(data)
        return len(data)
