"""The code cache: machine code by the names of its functions, kept on disk from one process to the next.

The cache is disposable. Its folder is named for the generator and the host, and a function for all else that defines
it. A file is written whole or not at all, and one whose checksum is wrong is ignored. With no writable folder,
everything is compiled anew in each process.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llvmlite

from gcnasm import limits
from gcnasm.diagnostics import UsageError
from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu.compiler import Library, compile_functions
from gcnasm.emulator.backends.cpu.host import host
from gcnasm.emulator.ir import Function
from gcnasm.files import cache_root, write_atomically
from gcnasm.version import __version__

# The sources, within the package, that take part in generating code.
_GENERATOR = ("emulator/**/*.py", "isa/*.py", "analysis/lane_liveness.py")
_CHECKSUM_BYTES = hashlib.sha256().digest_size

# For the name of each function, a way to write its IR. That is called only if the cache lacks it.
Writers = Mapping[str, Callable[[], Function]]


class _Batch(NamedTuple):
    """Functions that were compiled together. One file holds one batch."""

    names: list[str]
    object_file: bytes

    def to_bytes(self) -> bytes:
        return " ".join(self.names).encode() + b"\n" + self.object_file

    @classmethod
    def from_bytes(cls, data: bytes) -> "_Batch":
        names, _, object_file = data.partition(b"\n")
        return cls(names.decode().split(), object_file)


class CodeCache:
    """The functions in one folder of the cache. Their addresses hold for as long as this object lives."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._addresses: dict[str, int] = {}  # of the functions that are loaded
        self._libraries: list[Library] = []
        self._batch_of: dict[str, _Batch] = {}  # for every function that is known, loaded or not
        self._files_read: set[str] = set()

    def address(self, name: str) -> int:
        """The host address of a function that has been provided."""
        return self._addresses[name]

    def provide(self, writers: Writers) -> None:
        """Loads these functions. Those that the cache lacks are compiled together, and saved."""
        with locks.CODE:
            if self._unknown(writers):
                self._read_new_files()
            missing = self._unknown(writers)
            if missing:
                batch = _Batch(missing, compile_functions([writers[name]() for name in missing]))
                save_cached(cache_folder() / self._folder / f"{digest(missing)}.code", batch.to_bytes())
                self._add(batch)
            for name in writers:
                if name not in self._addresses:
                    self._load(self._batch_of[name])

    def _unknown(self, names: Iterable[str]) -> list[str]:
        return sorted(name for name in names if name not in self._batch_of)

    def _add(self, batch: _Batch) -> None:
        self._batch_of |= dict.fromkeys(batch.names, batch)

    def _read_new_files(self) -> None:
        try:
            paths = list((cache_folder() / self._folder).glob("*.code"))
        except OSError:
            return
        for path in paths:
            if path.name in self._files_read:
                continue
            data = load_cached(path)
            if data:
                self._files_read.add(path.name)
                self._add(_Batch.from_bytes(data))

    def _load(self, batch: _Batch) -> None:
        library = Library(batch.object_file)
        self._libraries.append(library)
        self._addresses |= {name: library.address(name) for name in batch.names}


def digest(parts: Iterable[object]) -> str:
    """A name for some values, whose `repr` must be the same in every process."""
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


def cache_folder() -> Path:
    """Where this copy of gcnasm keeps code for this processor."""
    return cache_root() / _generator_name()


@cache
def _generator_name() -> str:
    package = Path(limits.__file__).parent
    sources = sorted(path for pattern in _GENERATOR for path in package.glob(pattern))
    fingerprint = digest([llvmlite.__version__, host(), *(path.read_bytes() for path in sources)])
    return f"{__version__}-{fingerprint[:16]}"


def _checksum(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + data).digest()


def load_cached(path: Path) -> bytes | None:
    """What was saved in a file. None if that cannot be read, or is damaged, in which case it is removed."""
    try:
        contents = path.read_bytes()
    except OSError:
        return None
    data = contents[_CHECKSUM_BYTES:]
    if not contents.startswith(_checksum(path, data)):
        with suppress(OSError):
            path.unlink()
        return None
    with suppress(OSError):
        os.utime(path)  # files that are in use are the last to be pruned
    return data


def save_cached(path: Path, data: bytes) -> None:
    """Writes a file at ROOT/GENERATOR/FOLDER/NAME.code, if it can."""
    with suppress(OSError, UsageError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, _checksum(path, data) + data)
        _prune(root=path.parents[2])


@cache
def _prune(root: Path) -> None:
    """Removes the files that were used longest ago, until the rest fit the limit. It is done once in a process.

    Only files of the cache's own kind are touched, as the folder may hold others.
    """
    statuses: dict[Path, os.stat_result] = {}
    for path in root.glob("*-*/*/*.code"):
        with suppress(OSError):
            statuses[path] = path.stat()
    total = 0
    for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime):
        total += statuses[path].st_size
        if total > limits.CACHE_BYTES:
            with suppress(OSError):  # a folder goes only once it is empty
                path.unlink()
                path.parent.rmdir()
                path.parent.parent.rmdir()
