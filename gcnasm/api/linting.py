"""Sources, code objects and folders to findings."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatch
from typing import NamedTuple

from gcnasm import rules
from gcnasm.api.building import SourceBuild, build_source, explained
from gcnasm.api.inputs import open_input
from gcnasm.api.settings import Settings, Targets
from gcnasm.api.suppression import Suppressions
from gcnasm.assembler import ToolchainError
from gcnasm.diagnostics import Diagnostic, Error, Report, Unchecked, fold
from gcnasm.files import StrPath
from gcnasm.frontend import Defines, NoTarget, Source
from gcnasm.isa import Target

_SUFFIXES = (".s", ".S", ".co", ".hsaco")


class LintedBuild(NamedTuple):
    """One source for one target. The findings are not yet folded."""

    built: SourceBuild
    report: Report


def lint(
    path: StrPath,
    *,
    target: Targets = None,
    defines: Defines | None = None,
    include_dirs: Iterable[StrPath] | None = None,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    clang: StrPath | None = None,
) -> Report:
    """Checks a source, a code object, or all those in a folder, for one target or several.

    What is not given here comes from the nearest gcnasm.toml, or [tool.gcnasm] in pyproject.toml.
    """
    settings, report = Settings.of(target, defines, include_dirs, select, ignore, clang), Report()
    for name in files_in(os.fspath(path), settings):
        report.extend(lint_file(name, settings, is_found=name != os.fspath(path)))
    return report


def files_in(path: str, settings: Settings) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    excluded = settings.configured(path).exclude
    found: list[str] = []

    def is_wanted(name: str) -> bool:
        return not os.path.basename(name).startswith(".") and not any(
            fnmatch(os.path.abspath(name), one) for one in excluded
        )

    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if is_wanted(os.path.join(folder, name)))
        found += filter(is_wanted, (os.path.join(folder, name) for name in sorted(names) if name.endswith(_SUFFIXES)))
    return found


def lint_file(path: str, settings: Settings, *, is_found: bool = False) -> Report:
    """A file that was only found in a folder is listed as unchecked, where one that was named would be an error."""
    settings = settings.configured(path)
    try:
        opened = open_input(path)
        if not isinstance(opened, Source):
            codes = opened.runnable_on(settings.targets) or opened.all()
            return merged(
                rules.check(rules.LintContext(code.name, code.target, code, None), settings.wants) for code in codes
            )
        return merged(one.report for one in check_source(opened, settings))
    except Error as error:
        if not is_found or isinstance(error, ToolchainError):
            raise
        return Report([], [Unchecked(path, None, str(error))])


def merged(reports: Iterable[Report]) -> Report:
    result = Report()
    for report in reports:
        result.extend(report)
    return Report(fold(result.findings), result.unchecked)


def builds(source: Source, settings: Settings, *, debug: bool = False) -> Iterator[SourceBuild]:
    """One for each target that was asked for; else for the file's own; else for each that is configured."""

    def build_for(target: Target | None) -> SourceBuild:
        return build_source(source, target, settings.options, clang=settings.clang, debug=debug)

    try:
        yield from map(build_for, settings.targets or (None,))
    except NoTarget:
        if not settings.fallback_targets:
            raise
        yield from map(build_for, settings.fallback_targets)


def check_source(source: Source, settings: Settings, *, flow: bool = True, debug: bool = False) -> list[LintedBuild]:
    return [
        LintedBuild(built, _check(source, built, settings, flow)) for built in builds(source, settings, debug=debug)
    ]


def _check(source: Source, built: SourceBuild, settings: Settings, flow: bool) -> Report:
    program = built.program
    if program is None:
        return Report(built.findings, [Unchecked(source.name, None, "no rule ran: the source cannot be read")])
    report = rules.check(rules.LintContext(source.name, program.target, built.code, program), settings.wants, flow=flow)
    own = [one for one in explained(built) if one not in report.findings]
    suppressions = Suppressions(program.sources)
    findings = [one for one in own + report.findings if settings.wants(one.rule) and not suppressions.hides(one)]
    return replace(report, findings=sorted(_with_causes_joined(findings), key=_position))


def _with_causes_joined(findings: list[Diagnostic]) -> list[Diagnostic]:
    """Where an operand is refused because its brackets were left out, one finding says both."""
    bare = {one.origin: one for one in findings if one.rule == "register-as-constant"}
    refused = {one.origin for one in findings if one.rule == "unsupported-operand"} & bare.keys()
    return [
        replace(one, help=bare[one.origin].help) if one.origin in refused else one
        for one in findings
        if one.origin not in refused or one.rule != "register-as-constant"
    ]


def _position(found: Diagnostic) -> tuple[int, ...]:
    """Findings come in the order of the file that was named, by the calls that lead to them."""
    lines = (
        [note.line or 0 for note in reversed(found.origin.calls)] + [found.origin.line] if found.origin else [1 << 60]
    )
    return tuple(lines)
