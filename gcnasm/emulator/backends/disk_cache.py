"""Files of generated code, kept from one process to the next.

The cache is disposable. A file is written whole or not at all, and one whose checksum is wrong is ignored. With no
writable folder, everything is compiled anew in each process.
"""

import hashlib
import os
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite

from gcnasm import limits
from gcnasm.diagnostics import UsageError
from gcnasm.files import cache_root, write_atomically
from gcnasm.version import __version__

# The sources, within the package, that take part in generating code.
_GENERATOR = ("emulator/**/*.py", "timing/**/*.py", "debugger/*.py", "isa/*.py", "analysis/*.py")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def digest(parts: Iterable[object]) -> str:
    """A name for some values, whose `repr` must be the same in every process."""
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


def folder_for(processor: Hashable) -> Path:
    """Where this copy of gcnasm keeps code for a processor."""
    return cache_root() / _generator_name(processor)


@cache
def _generator_name(processor: Hashable) -> str:
    package = Path(limits.__file__).parent
    sources = sorted(path for pattern in _GENERATOR for path in package.glob(pattern))
    fingerprint = digest([llvmlite.__version__, processor, *(path.read_bytes() for path in sources)])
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
