"""Where shipped data lives, and how users' files are read and written."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from gcnasm.diagnostics import UsageError

StrPath = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent
# A wheel holds the data inside the package; a checkout holds it alongside.
_DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent
ASM = _DATA / "asm"
ISA_TABLES = _DATA / "isa_tables"


def read_bytes(path: StrPath) -> bytes:
    try:
        if stat.S_ISCHR(os.stat(path).st_mode) and os.fspath(path) != os.devnull:
            raise UsageError(f"cannot read {os.fspath(path)}: it is a device, not a file")
        return Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"cannot read {os.fspath(path)!r}: {error}") from None


def write_atomically(path: StrPath, data: bytes | memoryview) -> None:
    """Replaces the file whole or not at all, through any symbolic link, and keeps its permissions."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a pipe or /dev/null must not be replaced
            return
        final = Path(os.path.realpath(path))
        draft = final.with_name(f".gcnasm-{os.urandom(6).hex()}.tmp")
        try:
            draft.write_bytes(data)
            with suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(final.stat().st_mode))
            draft.replace(final)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
