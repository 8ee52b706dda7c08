"""What lint is asked to do, by its arguments and by the project's configuration."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gcnasm.api.configuration import Configuration, find_configuration
from gcnasm.diagnostics import Report, UsageError
from gcnasm.files import StrPath
from gcnasm.frontend import Defines, Options
from gcnasm.isa import Target, parse_target
from gcnasm.rules.registry import static_rule_named

Targets = str | Target | Iterable[str | Target] | None


@dataclass(frozen=True)
class Settings:
    """How a file is built and checked."""

    targets: tuple[Target, ...] = ()
    options: Options = field(default_factory=Options)
    select: frozenset[str] = frozenset()  # the rules to report; empty means every rule
    ignore: frozenset[str] = frozenset()
    clang: str | None = None
    fallback_targets: tuple[Target, ...] = ()  # for a file that names none, if `targets` is empty
    exclude: tuple[str, ...] = ()  # patterns of the absolute paths to leave out of a folder
    pedantic: bool = False  # notes are reported too

    @classmethod
    def of(
        cls,
        target: Targets = None,
        defines: Defines | None = None,
        include_dirs: Iterable[StrPath] | None = None,
        select: Iterable[str] | None = None,
        ignore: Iterable[str] | None = None,
        clang: StrPath | None = None,
        *,
        pedantic: bool = False,
        wave_size: int | None = None,
    ) -> "Settings":
        """Settings from arguments as a user gives them. Raises UsageError."""
        return cls(
            targets=_parse_targets(target),
            options=Options.of(defines, include_dirs, wave_size),
            select=_parse_rule_names(select),
            ignore=_parse_rule_names(ignore),
            clang=os.fspath(clang) if clang else None,
            pedantic=bool(pedantic),
        )

    def wants(self, rule: str) -> bool:
        """Whether a rule's findings are to be reported."""
        return rule not in self.ignore and (not self.select or rule in self.select)

    def shown(self, report: Report) -> Report:
        """A report without its notes, unless they are asked for."""
        return report if self.pedantic else report.without_notes()

    def configured(self, path: str) -> "Settings":
        """These settings, with the gaps filled from the nearest gcnasm.toml or pyproject.toml above a path."""
        configuration = find_configuration(path)
        if configuration is None:
            return self
        project = _settings_in(configuration)
        defines = dict(project.options.defines) | dict(self.options.defines)
        include_dirs = self.options.include_dirs + project.options.include_dirs
        return replace(
            self,
            options=replace(self.options, defines=tuple(defines.items()), include_dirs=include_dirs),
            select=self.select or project.select,
            ignore=self.ignore | (project.ignore - self.select),
            fallback_targets=project.targets,
            exclude=configuration.exclude,
            pedantic=self.pedantic or configuration.pedantic,
        )


def _parse_rule_names(given: Iterable[str] | None) -> frozenset[str]:
    """The rules that a text, or several, name with commas between. Raises UsageError for a name that is no rule's."""
    texts = [given] if isinstance(given, str) else given or ()
    names = {name.strip() for text in texts for name in text.split(",") if name.strip()}
    return frozenset(static_rule_named(name).name for name in sorted(names))


def _parse_targets(given: Targets) -> tuple[Target, ...]:
    """No target, one or several, each only once."""
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        return (parse_target(given),)
    return tuple(dict.fromkeys(parse_target(target) for target in given))


def _settings_in(configuration: Configuration) -> Settings:
    try:
        return Settings.of(
            configuration.targets,
            configuration.defines,
            configuration.include_dirs,
            configuration.select,
            configuration.ignore,
        )
    except UsageError as error:
        raise UsageError(f"{configuration.file}: {error}") from None
