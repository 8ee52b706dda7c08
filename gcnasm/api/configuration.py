"""Finds and reads a project's configuration: gcnasm.toml, or [tool.gcnasm] in pyproject.toml."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gcnasm.diagnostics import UsageError, join
from gcnasm.files import read_bytes

_OWN_FILE = "gcnasm.toml"
_SHARED_FILE = "pyproject.toml"
_KEYS = ("target", "include-dirs", "select", "ignore", "exclude", "defines", "pedantic")


class Configuration(NamedTuple):
    """What a file says. Its values have the right types, but names of targets and rules are not yet checked."""

    file: Path
    targets: list[str]
    defines: Mapping[str, Any]
    include_dirs: list[Path]
    select: list[str]
    ignore: list[str]
    exclude: tuple[str, ...]  # patterns of absolute paths
    pedantic: bool


def find_configuration(path: str) -> Configuration | None:
    """The nearest configuration at or above a path, if there is one. Raises UsageError."""
    start = Path(os.path.abspath(path))
    for folder in (start, *start.parents):
        for file in (folder / _OWN_FILE, folder / _SHARED_FILE):
            table = _read_table(file) if os.path.isfile(file) else None
            if table is not None:
                return _parse(table, file)
    return None


def _read_table(file: Path) -> Any:
    """A file's [tool.gcnasm]. A gcnasm.toml that has none is itself the table, and a pyproject.toml then gives None."""
    is_own_file = file.name == _OWN_FILE
    text = read_bytes(file).decode("utf-8-sig", "replace")
    if not is_own_file and "gcnasm" not in text:  # so that faults in other tools' settings do not matter
        return None
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from None
    tools = document.get("tool")
    if isinstance(tools, dict) and "gcnasm" in tools:
        return tools["gcnasm"]
    return document if is_own_file else None


def _parse(table: Any, file: Path) -> Configuration:
    if not isinstance(table, Mapping):
        raise UsageError(f"{file}: [tool.gcnasm] must be a table")
    given = {_usual_spelling(key): value for key, value in table.items()}
    values = {key: _checked_value(key, value, file) for key, value in given.items()}
    return Configuration(
        file=file,
        targets=values.get("target", []),
        defines=values.get("defines", {}),
        include_dirs=[file.parent / name for name in values.get("include-dirs", [])],
        select=values.get("select", []),
        ignore=values.get("ignore", []),
        exclude=tuple(os.fspath(file.parent / pattern) for pattern in values.get("exclude", [])),
        pedantic=values.get("pedantic", False),
    )


def _usual_spelling(key: str) -> str:
    return key.replace("_", "-").replace("targets", "target")


def _checked_value(key: str, value: Any, file: Path) -> Any:
    """A table for `defines`, a flag for `pedantic`, or else a list of strings. One string stands for a list of one."""
    if key not in _KEYS:
        raise UsageError(f"{file}: there is no setting {key}: there are {join(_KEYS)}")
    if key == "defines":
        if not isinstance(value, Mapping):
            raise UsageError(f"{file}: {key} must be a table")
        return value
    if key == "pedantic":
        if not isinstance(value, bool):
            raise UsageError(f"{file}: {key} must be true or false")
        return value
    items = [value] if isinstance(value, str) else value
    if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
        raise UsageError(f"{file}: {key} must be a string, or a list of strings")
    return items
