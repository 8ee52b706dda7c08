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
                _copy_ownership_and_mode(final, draft)
            draft.replace(final)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def _copy_ownership_and_mode(old: Path, new: Path) -> None:
    status = old.stat()
    with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners of this kind
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    new.chmod(stat.S_IMODE(status.st_mode))


def is_read_only(path: StrPath) -> bool:
    """The mode counts too, since the system lets root write to any file."""
    return not os.access(path, os.W_OK) or not os.stat(path).st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)


def edit(path: StrPath, old: bytes, new: bytes) -> None:
    """Changes a user's file from `old` to `new`, under every name that it has."""
    present = read_bytes(path)
    if present == new:  # it was reached through another of its names
        return
    if present != old:
        raise UsageError(f"{os.fspath(path)} has changed since it was read, so it is left as it is")
    if os.stat(path).st_nlink == 1:
        write_atomically(path, new)
    else:
        _edit_in_place(Path(os.path.realpath(path)), old, new)


def _edit_in_place(path: Path, old: bytes, new: bytes) -> None:
    """A new file would part this name from the other hard links, so this one is overwritten, which is not atomic.

    The old bytes are put back after an error or Ctrl-C. If the process is killed, they are left in a file beside it.
    """
    backup = path.with_name(f"{path.name[:100]}.{os.urandom(3).hex()}.orig")
    is_whole = True
    try:
        try:
            backup.touch(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR, exist_ok=False)
            _overwrite(backup, old)
            is_whole = False
            _overwrite(path, new)
            is_whole = True
        finally:
            if not is_whole:
                _overwrite(path, old)
                is_whole = True
    except OSError as error:
        kept = "" if is_whole else f"; its old text is in {backup}"
        raise UsageError(f"cannot write {path}: {error.strerror}{kept}") from None
    finally:
        if is_whole:
            with suppress(OSError):
                backup.unlink()


def _overwrite(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())
