"""Checks sources, code objects and folders, and gathers the findings."""

import os
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatch
from typing import NamedTuple

from gcnasm.api.building import SourceBuild, build_source, explained_findings
from gcnasm.api.inputs import open_input, path_or_text
from gcnasm.api.settings import Settings, Targets
from gcnasm.api.suppression import Suppressions
from gcnasm.assembler import ToolchainError
from gcnasm.codeobject import Binary
from gcnasm.diagnostics import Diagnostic, Error, Report, Unchecked, fold
from gcnasm.files import StrPath
from gcnasm.frontend import Defines, FlatProgram, NoTarget, Source
from gcnasm.isa import Target
from gcnasm.rules import runner
from gcnasm.rules.context import LintContext

_SUFFIXES_IN_FOLDERS = (".s", ".S", ".co", ".hsaco")
# The rules that find a misused name or mask; the errors with which such an instruction may be refused; and what else it
# may cause.
_MISUSES = {"register-as-constant", "wrong-register-file", "name-from-other-kernel", "name-overrun", "wave-size"}
_REFUSALS = {"unsupported-operand", "constant-bus", "register-alignment", "register-range", "offset-range", "assembler"}
_EFFECTS = {
    "integer-as-float",
    "uninitialised-register",
    "missing-wait",
    "lds-range",
    "kernarg-range",
    "lost-carry",
    "unbound-buffer",
    "foreign-buffer",
    "register-count",
}


class LintInput(NamedTuple):
    """A file to be checked."""

    path: str
    is_from_folder: bool  # it was found in a folder, and not named; if it cannot be checked, that is no error


class LintedBuild(NamedTuple):
    """One source, built and checked for one target. Repeated findings are not yet folded."""

    built: SourceBuild
    report: Report


def lint(
    path: StrPath | None = None,
    *,
    text: str | None = None,
    target: Targets = None,
    defines: Defines | None = None,
    include_dirs: Iterable[StrPath] | None = None,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    clang: StrPath | None = None,
    pedantic: bool = False,
    wave_size: int | None = None,
) -> Report:
    """Checks a source, a code object, all those in a folder, or a `text`, for one target or several.

    With `pedantic` the findings include notes, which are otherwise only counted. What is not given here comes from the
    nearest gcnasm.toml, or [tool.gcnasm] in pyproject.toml.
    """
    settings = Settings.of(target, defines, include_dirs, select, ignore, clang, pedantic=pedantic, wave_size=wave_size)
    given = path_or_text(path, text)
    if isinstance(given, Source):
        return merged(check.report for check in check_source(given, settings.configured(os.curdir)))
    report = Report()
    for file in files_in(given, settings):
        report.extend(lint_file(file, settings))
    return report


def files_in(path: str, settings: Settings) -> list[LintInput]:
    """The file that a path names, or the sources and code objects under a folder that are not hidden or excluded."""
    if not os.path.isdir(path):
        return [LintInput(path, is_from_folder=False)]
    excluded = settings.configured(path).exclude

    def is_wanted(folder: str, name: str) -> bool:
        full_path = os.path.abspath(os.path.join(folder, name))
        return not name.startswith(".") and not any(fnmatch(full_path, pattern) for pattern in excluded)

    files = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if is_wanted(folder, name))  # where os.walk goes next
        for name in sorted(names):
            if name.endswith(_SUFFIXES_IN_FOLDERS) and is_wanted(folder, name):
                files.append(LintInput(os.path.join(folder, name), is_from_folder=True))
    return files


def lint_file(file: LintInput, settings: Settings) -> Report:
    """Checks one file, with the project's configuration added to the settings."""
    settings = settings.configured(file.path)
    try:
        opened = open_input(file.path)
        if isinstance(opened, Binary):
            return _check_binary(opened, settings)
        return merged(check.report for check in check_source(opened, settings))
    except Error as error:
        if not file.is_from_folder or isinstance(error, ToolchainError):
            raise
        return Report(unchecked=[Unchecked(file.path, None, str(error))])


def merged(reports: Iterable[Report]) -> Report:
    """Several reports as one, with repeated findings folded."""
    whole = Report()
    for report in reports:
        whole.extend(report)
    return replace(whole, findings=fold(whole.findings))


def check_source(source: Source, settings: Settings, *, flow: bool = True, debug: bool = False) -> list[LintedBuild]:
    """Builds and checks a source for each of its targets. `flow` runs the rules that follow the flow of control."""
    return [
        LintedBuild(built, check_build(source, built, settings, flow=flow))
        for built in _builds(source, settings, debug=debug)
    ]


def _check_binary(binary: Binary, settings: Settings) -> Report:
    """Checks the code objects that the targets can run, or all if they can run none."""
    codes = binary.runnable_on(settings.targets) or binary.all()
    contexts = (LintContext(code.name, code.target, code, None, settings.options.wave_size) for code in codes)
    reports = (runner.check(context, settings.wants) for context in contexts)
    return merged(map(settings.shown, reports))


def _builds(source: Source, settings: Settings, *, debug: bool) -> Iterator[SourceBuild]:
    """A build for each target that was asked for; failing that, for the file's own; or else for each configured one."""

    def build_for(target: Target | None) -> SourceBuild:
        return build_source(source, target, settings.options, clang=settings.clang, debug=debug)

    if settings.targets:
        yield from map(build_for, settings.targets)
        return
    try:
        yield build_for(None)
    except NoTarget:
        if not settings.fallback_targets:
            raise
        yield from map(build_for, settings.fallback_targets)


def check_build(source: Source, built: SourceBuild, settings: Settings, *, flow: bool) -> Report:
    """The findings of a build and of the rules, without those that are turned off, in the order of the source."""
    program = built.program
    if program is None:
        return Report(built.findings, [Unchecked(source.name, None, "no rule ran: the source cannot be read")])
    report = runner.check(LintContext(source.name, program.target, built.code, program), settings.wants, flow=flow)
    from_build = [finding for finding in explained_findings(built) if finding not in report.findings]
    findings = wanted_findings(from_build + report.findings, program, settings)
    return settings.shown(replace(report, findings=sorted(_with_causes_joined(findings), key=_source_order)))


def wanted_findings(findings: Iterable[Diagnostic], program: FlatProgram, settings: Settings) -> list[Diagnostic]:
    """Those that neither the settings nor a comment turns off."""
    suppressions = Suppressions(program.sources)
    return [finding for finding in findings if settings.wants(finding.rule) and not suppressions.hides(finding)]


def _with_causes_joined(findings: list[Diagnostic]) -> list[Diagnostic]:
    """Makes one finding of a misused name and what follows from it in the same instruction.

    An error that stops the build stays, with the cause as its help. Any other effect gives way to the cause.
    """
    causes = {_line_of(finding): finding for finding in findings if finding.rule in _MISUSES and finding.origin}
    if not causes:
        return findings
    joined = []
    explained = set()  # the lines whose cause has become another finding's help
    for finding in findings:
        cause = causes.get(_line_of(finding))
        if cause is None or finding.rule not in _REFUSALS | _EFFECTS:
            joined.append(finding)
        elif finding.rule in _REFUSALS:
            joined.append(replace(finding, help=f"{cause.message}: {cause.help}"))
            explained.add(_line_of(finding))
    return [finding for finding in joined if finding.rule not in _MISUSES or _line_of(finding) not in explained]


def _line_of(finding: Diagnostic) -> Hashable:
    """A finding's line, and the calls that led there."""
    origin = finding.origin
    return origin and (origin.file, origin.line, origin.calls)


def _source_order(finding: Diagnostic) -> tuple[float, ...]:
    """Orders findings by the line in the named file, then by each call's line. Those with no line come last."""
    if finding.origin is None:
        return (float("inf"),)
    call_lines = [call.line or 0 for call in reversed(finding.origin.calls)]
    return (*call_lines, finding.origin.line)
