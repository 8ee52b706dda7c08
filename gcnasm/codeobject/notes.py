"""The metadata notes of a code object, unpacked a kernel at a time.

A linker keeps the note of each object that it joins, so a library may have thousands, and tens of megabytes in all.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import msgpack

from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import reading
from gcnasm.codeobject.metadata import Argument, read_arguments

_KERNELS = "amdhsa.kernels"
_JOINED = (_KERNELS, "amdhsa.printf")  # lists to which each note adds; of any other field, the first note's is kept
_NAMES = (".symbol", ".name")
_NIL = 0xC0  # MessagePack's null, in place of an empty list


class KernelEntry:
    """A kernel's entry in amdhsa.kernels, still packed but for its names. `owner` names the code object."""

    def __init__(self, names: dict[str, Any], packed: Contents, owner: str) -> None:
        self.names = names
        self._owner = owner
        self._packed = packed

    @classmethod
    def of(cls, fields: dict[str, Any], owner: str) -> "KernelEntry":
        return cls({key: fields[key] for key in _NAMES if key in fields}, Contents.of(msgpack.packb(fields)), owner)

    @cached_property
    def fields(self) -> dict[str, Any]:
        with reading(self._owner):
            return dict(msgpack.unpackb(self._packed.view(), strict_map_key=False))

    @cached_property
    def arguments(self) -> tuple[Argument, ...]:
        with reading(self._owner):
            return read_arguments(self.fields)


class Notes:
    """All the metadata notes of a code object, as one. Make it inside `reading`."""

    def __init__(self, notes: Iterable[Contents], owner: str) -> None:
        self._owner = owner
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
            elif key in _JOINED:
                self._fields[key] += value

    def _kernel_entries(self, unpacker: Any, note: Contents) -> Iterator[KernelEntry]:
        if note.view()[unpacker.tell()] == _NIL:
            unpacker.skip()
            return
        for _ in range(unpacker.read_array_header()):
            start = unpacker.tell()
            names = {}
            for _ in range(unpacker.read_map_header()):
                key = unpacker.unpack()
                if key in _NAMES:
                    names[key] = unpacker.unpack()
                else:
                    unpacker.skip()
            yield KernelEntry(names, note.part(start, unpacker.tell() - start), self._owner)
