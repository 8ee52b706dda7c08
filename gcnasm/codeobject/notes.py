"""The metadata notes of a code object, unpacked a kernel at a time.

A linker keeps the note of each object that it joins, so a library may have thousands, and tens of megabytes in all.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import msgpack

from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import Elf, reading
from gcnasm.codeobject.metadata import Argument, read_arguments

_KERNELS = "amdhsa.kernels"
_JOINED_KEYS = (_KERNELS, "amdhsa.printf")  # lists to which each note adds; of any other key, the first value is kept
_NAME_KEYS = (".symbol", ".name")
_MSGPACK_NIL = 0xC0  # which may stand in place of an empty list


class NoteKind(NamedTuple):
    """What marks one kind of ELF note. See "Note Records" in LLVM's AMDGPU user guide."""

    owner: bytes
    type: int


METADATA_NOTE = NoteKind(b"AMDGPU", 32)
V2_ISA_NOTE = NoteKind(b"AMD", 3)
V2_METADATA_NOTE = NoteKind(b"AMD", 10)


def notes_of(elf: Elf, kind: NoteKind) -> list[Contents]:
    """The contents of each note of one kind, unless they are empty."""
    return [
        note.contents for note in elf.notes() if note.owner == kind.owner and note.type == kind.type and note.contents
    ]


class KernelEntry:
    """A kernel's entry in amdhsa.kernels. Only its names are unpacked until more is asked for."""

    def __init__(self, names: dict[str, Any], packed: Contents, file_name: str) -> None:
        self.names = names  # the values of .symbol and .name
        self._file_name = file_name
        self._packed = packed

    @classmethod
    def of(cls, fields: dict[str, Any], file_name: str) -> "KernelEntry":
        names = {key: fields[key] for key in _NAME_KEYS if key in fields}
        return cls(names, Contents.of(msgpack.packb(fields)), file_name)

    @cached_property
    def fields(self) -> dict[str, Any]:
        with reading(self._file_name):
            return dict(msgpack.unpackb(self._packed.view(), strict_map_key=False))

    @cached_property
    def arguments(self) -> tuple[Argument, ...]:
        with reading(self._file_name):
            return read_arguments(self.fields)


class Notes:
    """All the metadata notes of a code object, as one. Make it inside `reading`."""

    def __init__(self, notes: Iterable[Contents], file_name: str) -> None:
        self._file_name = file_name
        self._fields: dict[str, Any] = {}
        for note in notes:
            self._add(note)

    def __bool__(self) -> bool:
        return bool(self._fields)

    @property
    def kernels(self) -> list[KernelEntry]:
        return self._fields.get(_KERNELS) or []

    def document(self) -> dict[str, Any]:
        """The whole of the metadata. It shares each kernel's fields with that kernel's entry."""
        if _KERNELS not in self._fields:
            return dict(self._fields)
        return self._fields | {_KERNELS: [entry.fields for entry in self.kernels]}

    def _add(self, note: Contents) -> None:
        unpacker = msgpack.Unpacker(strict_map_key=False, max_buffer_size=len(note))
        unpacker.feed(note.view())
        for _ in range(unpacker.read_map_header()):
            key = unpacker.unpack()
            value = list(self._kernel_entries(unpacker, note)) if key == _KERNELS else unpacker.unpack()
            if key not in self._fields:
                self._fields[key] = value
            elif key in _JOINED_KEYS:
                self._fields[key] += value

    def _kernel_entries(self, unpacker: Any, note: Contents) -> Iterator[KernelEntry]:
        """Steps over the list of kernels, and notes where each entry lies and what its names are."""
        if note.view()[unpacker.tell()] == _MSGPACK_NIL:
            unpacker.skip()
            return
        for _ in range(unpacker.read_array_header()):
            start = unpacker.tell()
            names = {}
            for _ in range(unpacker.read_map_header()):
                key = unpacker.unpack()
                if key in _NAME_KEYS:
                    names[key] = unpacker.unpack()
                else:
                    unpacker.skip()
            yield KernelEntry(names, note.part(start, unpacker.tell() - start), self._file_name)
