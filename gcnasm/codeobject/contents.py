"""The bytes of a binary: in memory if it is small, and mapped if it is large, so that only what is used is read."""

import io
import mmap
import os
import weakref
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gcnasm.diagnostics import CodeObjectError, UsageError
from gcnasm.files import StrPath, read_bytes

MAPPED_FROM = 32 << 20  # bytes; a smaller file is copied, and then nothing that happens to the file matters


class _Stamp(NamedTuple):
    """What changes when a file is written to."""

    size: int
    modified_ns: int


class _MappedFile:
    """A file that is mapped. Deleting it, or renaming another over it as gcnasm does, leaves the mapping as it was."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._descriptor = os.open(name, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp_when_mapped = self._stamp()
        self.view = memoryview(mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ))

    def _stamp(self) -> _Stamp:
        status = os.fstat(self._descriptor)
        return _Stamp(status.st_size, status.st_mtime_ns)

    def check_unchanged(self) -> None:
        """Raises CodeObjectError if the file has been written in place, as `cp` does.

        Such a change shows through the mapping, and a read past the new end would be a SIGBUS.
        """
        if self._stamp() != self._stamp_when_mapped:
            raise CodeObjectError(f"{self._name} was overwritten while it was in use: read it again")


@dataclass(frozen=True, slots=True)
class Contents:
    """A run of bytes, which shares its memory with the whole that it is part of. A pickle holds a copy."""

    _view: memoryview = field(repr=False)
    _file: _MappedFile | None = field(default=None, compare=False)

    @classmethod
    def of(cls, data: bytes) -> "Contents":
        return cls(memoryview(data))

    @classmethod
    def of_file(cls, path: StrPath) -> "Contents":
        """The bytes of a file, or of a pipe up to its end. Raises UsageError."""
        try:
            if os.path.isfile(path) and os.path.getsize(path) >= MAPPED_FROM:
                file = _MappedFile(os.fspath(path))
                return cls(file.view, file)
        except OSError as error:
            raise UsageError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
        return cls.of(read_bytes(path))

    def __len__(self) -> int:
        return len(self._view)

    def __bytes__(self) -> bytes:
        whole = self._view.obj
        if isinstance(whole, bytes) and len(whole) == len(self):
            return whole  # with no copy
        return bytes(self.view())

    def __reduce__(self) -> tuple[object, ...]:
        return Contents.of, (bytes(self),)

    @property
    def is_mapped(self) -> bool:
        return self._file is not None

    def view(self) -> memoryview:
        """The bytes, for use at once: ask again later, so that a change to the file is noticed."""
        if self._file:
            self._file.check_unchanged()
        return self._view

    def part(self, start: int, size: int | None = None) -> "Contents":
        """The `size` bytes from `start`, or all from there to the end."""
        return Contents(self._view[start:][:size], self._file)

    def startswith(self, *prefixes: bytes) -> bool:
        longest = max(len(prefix) for prefix in prefixes)
        return bytes(self.view()[:longest]).startswith(prefixes)

    def open(self) -> io.BufferedReader:
        """The bytes as a file, for parsers that want one."""
        return io.BufferedReader(_Reader(self))


class _Reader(io.RawIOBase):
    """Reads some Contents as a file. io.BytesIO would copy them all first."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: len(self._contents)}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._contents.part(self._position, len(buffer)).view()
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
