"""`gcnasm lint` checks sources and code objects, and can fix sources."""

import json
import os
import sys
from collections.abc import Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import click

from gcnasm.api.inputs import STDIN, open_input
from gcnasm.api.linting import LintInput, files_in, lint_file
from gcnasm.api.settings import Settings
from gcnasm.cli.options import (
    SOURCE_TARGET,
    all_option,
    clang_option,
    completer,
    pedantic_option,
    source_options,
    target_option,
)
from gcnasm.cli.output import FAILED, MISUSED, SUCCEEDED, say, show_error, show_findings, write
from gcnasm.cli.progress import track
from gcnasm.diagnostics import Error, Report, UsageError, one_line, plural
from gcnasm.diagnostics.render import render_concisely
from gcnasm.diagnostics.wording import share
from gcnasm.files import edit, is_read_only
from gcnasm.frontend import Defines, Source
from gcnasm.isa import Target, features_of, parse_target
from gcnasm.rules.registry import descriptions, static_rule_names

_rules_option = partial(click.option, multiple=True, metavar="RULE,...", shell_complete=completer(static_rule_names))

_FORMATS = ("text", "concise", "json", "sarif")
_FEWEST_FILES_IN_PARALLEL = 3


class _Action(Enum):
    """What is done with each file."""

    CHECK = auto()
    FIX = auto()
    DIFF = auto()  # work out the fixes, and only show them


class _Change(NamedTuple):
    """A source before and after its fixes."""

    old: Source
    new: Source


class _Outcome(NamedTuple):
    """What came of one file. Workers only work this out; the main process prints and writes."""

    report: Report
    change: _Change | None = None
    error: Error | None = None
    left_read_only: str | None = None  # the name of a file that --fix would have changed


@click.command("lint")
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False))
@target_option(f"{SOURCE_TARGET} May repeat.", multiple=True)
@source_options
@click.option("--format", "style", type=click.Choice(_FORMATS), default="text", show_default=True)
@all_option
@pedantic_option
@_rules_option("--select", help="Report only these rules.")
@_rules_option("--ignore", help="Do not report these rules.")
@click.option("--fix", is_flag=True, help="Put in missing waits and nops, and make the rewrites that are exact.")
@click.option("--diff", is_flag=True, help="Show what --fix would do, and change nothing.")
@click.option("--strict", is_flag=True, help="Also fail if anything could not be checked.")
@clang_option
def command(
    paths: list[str],
    targets: list[Target],
    defines: Defines,
    include_dirs: list[str],
    wave_size: int | None,
    style: str,
    shows_all: bool,
    pedantic: bool,
    select: list[str],
    ignore: list[str],
    fix: bool,
    diff: bool,
    strict: bool,
    clang: str | None,
) -> None:
    """Check sources, code objects, or the folders that hold them.

    To move a kernel to another target, use `gcnasm port`, which also rewrites what assembles there and means something else.

    \b
    Example:
      gcnasm lint kernel.s --target gfx803 --target gfx906 -D TILE=64
    """
    action = _Action.CHECK
    if diff:
        action = _Action.DIFF
    elif fix:
        action = _Action.FIX
    if action is _Action.FIX and STDIN in paths:
        raise UsageError("--fix cannot rewrite standard input: use --diff")
    if action is _Action.DIFF and style in ("json", "sarif"):
        raise UsageError(f"--diff prints a patch, so it cannot go with --format {style}")
    settings = Settings.of(
        targets, defines, include_dirs, select, ignore, clang, pedantic=pedantic, wave_size=wave_size
    )
    files = list(dict.fromkeys(file for path in paths for file in files_in(path, settings)))

    report = Report()
    status = SUCCEEDED
    for outcome in track(_process_all(files, settings, action), len(files), "Checking"):
        report.extend(outcome.report)
        status = max(status, _act_on(outcome, action))
    if status == MISUSED and len(files) == 1:  # its error has been shown, and there is nothing to sum up
        sys.exit(status)

    _show_report(report, style, len(files), shows_all=shows_all, beside_diff=diff)
    if report.findings or (strict and report.unchecked):
        status = max(status, FAILED)
    sys.exit(status)


def _process_all(files: list[LintInput], settings: Settings, action: _Action) -> Iterator[_Outcome]:
    """The outcome of each file, in order. Several files are shared among worker processes."""
    process = partial(_process, settings=settings, action=action)
    if len(files) < _FEWEST_FILES_IN_PARALLEL or any(file.path == STDIN for file in files):
        yield from map(process, files)
        return
    import multiprocessing
    import signal

    workers = min(len(files), os.cpu_count() or 1)
    ignore_ctrl_c = (signal.SIGINT, signal.SIG_IGN)  # the main process ends the workers
    with multiprocessing.Pool(workers, initializer=signal.signal, initargs=ignore_ctrl_c) as pool:
        yield from pool.imap(process, files)


def _process(file: LintInput, settings: Settings, action: _Action) -> _Outcome:
    try:
        outcome = None if action is _Action.CHECK else _fix(file, settings, action)
        return outcome or _Outcome(lint_file(file, settings))
    except Error as error:
        return _Outcome(Report(), error=error)


def _fix(file: LintInput, settings: Settings, action: _Action) -> _Outcome | None:
    """Works out a source's fixes. Gives None for a file that can only be checked."""
    from gcnasm.api.fixing import fix

    try:
        source = open_input(file.path)
        if not isinstance(source, Source):
            return None
        fixed = fix(source, settings.configured(file.path))
    except Error:
        if file.is_from_folder:
            return None  # checking lists it as unchecked
        raise
    if fixed.source.text == source.text:
        return _Outcome(fixed.report)
    if action is _Action.FIX and is_read_only(file.path):
        return _Outcome(lint_file(file, settings), left_read_only=file.path)
    return _Outcome(fixed.report, _Change(source, fixed.source))


def _act_on(outcome: _Outcome, action: _Action) -> int:
    """Shows a file's error, or shows or saves its change. Returns the exit status that goes with that."""
    if outcome.error:
        return show_error(outcome.error)
    if outcome.change and action is _Action.DIFF:
        _show_diff(outcome.change)
        return FAILED
    if outcome.change:
        return _save(outcome.change)
    if outcome.left_read_only:
        say(one_line(f"not fixed: {outcome.left_read_only} is read-only"), err=True)
    return SUCCEEDED


def _save(change: _Change) -> int:
    """Rewrites a file, and returns an exit status, so that one file's failure does not stop the others."""
    old, new = change
    try:
        edit(new.name, old.encode(old.text), new.encode(new.text))
    except UsageError as error:
        return show_error(error)
    say(one_line(f"fixed {new.name}"), err=True)
    return SUCCEEDED


def _show_diff(change: _Change) -> None:
    """Prints a unified diff. It is made of bytes, so that comments in any encoding come through unchanged."""
    from difflib import diff_bytes, unified_diff

    def lines_of(source: Source) -> list[bytes]:
        lines = source.text.encode(errors="surrogateescape").split(b"\n")
        if not lines[-1]:
            lines.pop()
        return lines

    old, new = change
    names = (os.fsencode(old.name), os.fsencode(new.name))
    click.echo(b"\n".join(diff_bytes(unified_diff, lines_of(old), lines_of(new), *names, lineterm=b"")))


def _show_report(report: Report, style: str, file_count: int, *, shows_all: bool, beside_diff: bool) -> None:
    """Prints the findings. Beside a diff they go to standard error, so that standard output is a patch."""
    if style == "sarif":
        from gcnasm.diagnostics.sarif import to_sarif

        write(json.dumps(to_sarif(report, descriptions()), indent=1))
        return
    if style == "json":
        write(json.dumps(report.to_json(), indent=1))
        return

    is_concise = style == "concise"
    if is_concise:
        for finding in report.findings:
            write(render_concisely(finding), err=beside_diff)
    else:
        show_findings(report.findings, err=beside_diff, way_to_all=None if shows_all else "--all")
    for unchecked in report.unchecked:
        place = f"{unchecked.file} ({unchecked.target})" if unchecked.target else unchecked.file
        say(one_line(f"unchecked: {place}: {unchecked.reason}"), err=beside_diff or is_concise)
    if not is_concise and (target := _target_to_port_to(report)):
        say(
            f"help: `gcnasm port FILE --from TARGET --to {target}` rewrites a whole kernel, and can test the result",
            err=beside_diff,
        )
    say(_summary(report, file_count), err=True)


def _target_to_port_to(report: Report) -> str | None:
    """The first that `port` serves, of those that lack an instruction."""
    targets = (finding.target for finding in report.findings if finding.rule == "unsupported-instruction")
    return next((target for target in targets if target and not features_of(parse_target(target)).has_wave32), None)


def _summary(report: Report, file_count: int) -> str:
    parts = [f"{plural(len(report.findings), 'finding')} in {plural(file_count, 'file')}"]
    if report.hidden_notes:
        parts.append(f"{plural(report.hidden_notes, 'note')} hidden, which --pedantic shows")
    if report.unchecked_instructions:
        parts.append(f"{share(report.unchecked_instructions, report.instructions, 'instruction')} went unchecked")
    return "; ".join(parts)
