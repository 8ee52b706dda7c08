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

_WRITABLE_BY_ANYONE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_UNCHANGED = -1  # as an owner or a group for os.chown
_BACKUP_NAME_CHARACTERS = 100  # that are kept of the file's name, so that the backup's is not too long


def cache_root() -> Path:
    """The folder for what gcnasm can make again."""
    if chosen := os.environ.get("GCNASM_CACHE_DIR"):
        return Path(chosen).absolute()
    from platformdirs import user_cache_path

    return user_cache_path("gcnasm")


def read_bytes(path: StrPath) -> bytes:
    """The contents of a user's file. Raises UsageError, also for a device such as /dev/zero, which might never end."""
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
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise UsageError(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def _replace(path: Path, data: bytes | memoryview) -> None:
    """Writes a temporary file beside this one, and renames it."""
    temporary = path.with_name(f".gcnasm-{os.urandom(6).hex()}.tmp")
    try:
        temporary.write_bytes(data)
        with suppress(FileNotFoundError):  # the file is new
            _copy_ownership_and_mode(path, temporary)
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _copy_ownership_and_mode(old: Path, new: Path) -> None:
    status = old.stat()
    with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners of this kind
        os.chown(new, _UNCHANGED, status.st_gid)
        os.chown(new, status.st_uid, _UNCHANGED)
    new.chmod(stat.S_IMODE(status.st_mode))


def is_read_only(path: StrPath) -> bool:
    """Whether a file must not be edited. Its mode counts too, since the system lets root write to any file."""
    if not os.access(path, os.W_OK):
        return True
    return (os.stat(path).st_mode & _WRITABLE_BY_ANYONE) == 0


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
    """Overwrites a file that has hard links. That is not atomic, but a new file would part this name from the others.

    The old bytes are put back after an error or Ctrl-C. If the process is killed, they are left in a file beside it.
    """
    backup = path.with_name(f"{path.name[:_BACKUP_NAME_CHARACTERS]}.{os.urandom(3).hex()}.orig")
    is_whole = True  # the file holds all of the old bytes, or all of the new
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
    """Puts new contents into an existing file, and waits until they are on the disk."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())
