"""What lint is asked to do, from its arguments and from the project's configuration."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gcnasm.diagnostics import UsageError, join
from gcnasm.files import StrPath, read_bytes
from gcnasm.frontend import Defines, Options
from gcnasm.isa import Target, parse_target
from gcnasm.rules import static_rule_named

Targets = str | Target | Iterable[str | Target] | None
_LISTS = ("target", "include-dirs", "select", "ignore", "exclude")


@dataclass(frozen=True)
class Settings:
    """`fallback_targets` serve a file that names none. An empty `select` means every rule."""

    targets: tuple[Target, ...] = ()
    options: Options = field(default_factory=Options)
    select: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()
    clang: str | None = None
    fallback_targets: tuple[Target, ...] = ()
    exclude: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        target: Targets = None,
        defines: Defines | None = None,
        include_dirs: Iterable[StrPath] | None = None,
        select: Iterable[str] | None = None,
        ignore: Iterable[str] | None = None,
        clang: StrPath | None = None,
    ) -> "Settings":
        given = (
            target if isinstance(target, Iterable) and not isinstance(target, str) else [target] * (target is not None)
        )
        targets = tuple(dict.fromkeys(parse_target(one) for one in given))  # type: ignore[arg-type]
        return cls(
            targets,
            Options.of(defines, include_dirs),
            _rules(select),
            _rules(ignore),
            os.fspath(clang) if clang else None,
        )

    def wants(self, rule: str) -> bool:
        return rule not in self.ignore and (not self.select or rule in self.select)

    def configured(self, path: str) -> "Settings":
        """These settings, with the gaps filled from the nearest gcnasm.toml or pyproject.toml above a path."""
        found = _configuration(Path(os.path.abspath(path)))
        if found is None:
            return self
        file, table = found
        try:
            theirs = _parse(table, file.parent)
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
        defines = dict(theirs.options.defines) | dict(self.options.defines)
        options = Options(tuple(defines.items()), self.options.include_dirs + theirs.options.include_dirs)
        chosen = {"select": self.select or theirs.select, "ignore": self.ignore | (theirs.ignore - self.select)}
        return replace(self, options=options, fallback_targets=theirs.targets, exclude=theirs.exclude, **chosen)  # type: ignore[arg-type]


def _rules(given: Iterable[str] | None) -> frozenset[str]:
    names = {
        name.strip() for text in ([given] if isinstance(given, str) else given or ()) for name in text.split(",")
    } - {""}
    return frozenset(static_rule_named(name).name for name in sorted(names))


def _configuration(path: Path) -> tuple[Path, Any] | None:
    for folder in (path, *path.parents):
        for file in (folder / "gcnasm.toml", folder / "pyproject.toml"):
            text = read_bytes(file).decode("utf-8-sig", "replace") if os.path.isfile(file) else None
            if text is None or (file.name == "pyproject.toml" and "gcnasm" not in text):
                continue
            try:
                data = tomllib.loads(text)
            except tomllib.TOMLDecodeError as error:
                raise UsageError(f"{file} is not valid TOML: {error}") from None
            table = data["tool"].get("gcnasm") if isinstance(data.get("tool"), dict) else None
            if table is not None or file.name == "gcnasm.toml":
                return file, data if table is None else table
    return None


def _parse(table: Any, folder: Path) -> Settings:
    if not isinstance(table, Mapping):
        raise UsageError("[tool.gcnasm] must be a table")
    values = {str(key).replace("_", "-").replace("targets", "target"): value for key, value in table.items()}
    for key, value in values.items():
        if key not in (*_LISTS, "defines"):
            raise UsageError(f"there is no setting {key}: there are {join((*_LISTS, 'defines'))}")
        values[key] = [value] if isinstance(value, str) else value
        is_names = isinstance(values[key], list) and all(isinstance(item, str) for item in values[key])
        if not (isinstance(value, Mapping) if key == "defines" else is_names):
            raise UsageError(f"{key} must be {'a table' if key == 'defines' else 'a string, or a list of strings'}")
    folders = [folder / name for name in values.get("include-dirs", ())]
    settings = Settings.of(
        values.get("target"), values.get("defines"), folders, values.get("select"), values.get("ignore")
    )
    return replace(settings, exclude=tuple(os.fspath(folder / pattern) for pattern in values.get("exclude", ())))
