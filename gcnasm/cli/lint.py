"""gcnasm lint"""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import click

from gcnasm.api.inputs import STDIN, open_input
from gcnasm.api.linting import files_in, lint_file
from gcnasm.api.settings import Settings
from gcnasm.cli.options import SOURCE_TARGET, clang_option, completer, source_options, target_option
from gcnasm.cli.output import FAILED, MISUSED, say, show_error, show_findings, track, write
from gcnasm.diagnostics import Error, Report, UsageError, one_line, plural
from gcnasm.files import edit, is_read_only
from gcnasm.frontend import Defines, Source
from gcnasm.isa import Target
from gcnasm.rules import descriptions, static_rule_names

_rules_option = partial(click.option, multiple=True, metavar="RULE,...", shell_complete=completer(static_rule_names))


class _Outcome(NamedTuple):
    report: Report
    change: tuple[Source, Source] | None = None
    error: Error | None = None
    left_read_only: str | None = None  # the name of a file that --fix would have changed


@click.command("lint")
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False))
@target_option(f"{SOURCE_TARGET} May repeat.", multiple=True)
@source_options
@click.option("--format", "style", type=click.Choice(["text", "json", "sarif"]), default="text", show_default=True)
@_rules_option("--select", help="Report only these rules.")
@_rules_option("--ignore", help="Do not report these rules.")
@click.option("--fix", is_flag=True, help="Put in missing waits and nops, and make safe respellings.")
@click.option("--diff", is_flag=True, help="Show what --fix would do, and change nothing.")
@click.option("--strict", is_flag=True, help="Also fail if anything could not be checked.")
@clang_option
def command(
    paths: list[str],
    targets: list[Target],
    defines: Defines,
    include_dirs: list[str],
    style: str,
    select: list[str],
    ignore: list[str],
    fix: bool,
    diff: bool,
    strict: bool,
    clang: str | None,
) -> None:
    """Check sources, code objects, or the folders that hold them.

    \b
    Example:
      gcnasm lint kernel.s --target gfx803 --target gfx906 -D TILE=64
    """
    if fix and not diff and STDIN in paths:
        raise UsageError("--fix cannot rewrite standard input: use --diff")
    if diff and style != "text":
        raise UsageError(f"--diff prints a patch, so it cannot go with --format {style}")
    settings = Settings.of(targets, defines, include_dirs, select, ignore, clang)
    jobs = list(dict.fromkeys((name, name != path) for path in paths for name in files_in(path, settings)))
    report, status = Report(), 0
    for outcome in track(_run(jobs, settings, mend=fix or diff, saves=not diff), len(jobs), "Checking"):
        report.extend(outcome.report)
        if outcome.error:
            status = max(status, show_error(outcome.error))
        elif outcome.change and diff:
            _show_diff(*outcome.change)
            status = max(status, FAILED)
        elif outcome.change:
            status = max(status, _save(*outcome.change))
        elif outcome.left_read_only:
            say(one_line(f"not fixed: {outcome.left_read_only} is read-only"), err=True)
    if not (status == MISUSED and len(jobs) == 1):
        _show(report, style, len(jobs), beside_diff=diff)
    sys.exit(max(status, FAILED * bool(report.findings or (strict and report.unchecked))))


def _run(jobs: list[tuple[str, bool]], settings: Settings, *, mend: bool, saves: bool) -> Iterator[_Outcome]:
    work = partial(_one, settings=settings, mend=mend, saves=saves)
    if len(jobs) < 3 or (STDIN, False) in jobs:
        yield from map(work, jobs)
        return
    import multiprocessing
    import signal

    count = min(len(jobs), os.cpu_count() or 1)
    with multiprocessing.Pool(count, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap(work, jobs)


def _one(job: tuple[str, bool], settings: Settings, mend: bool, saves: bool) -> _Outcome:
    path, is_found = job
    try:
        if not mend:
            return _Outcome(lint_file(path, settings, is_found=is_found))
        from gcnasm.api.fixing import fix

        try:
            if isinstance(source := open_input(path), Source):
                mended, report = fix(source, settings.configured(path))
                if mended.text == source.text:
                    return _Outcome(report)
                if saves and is_read_only(path):
                    return _Outcome(lint_file(path, settings), left_read_only=path)
                return _Outcome(report, (source, mended))
        except Error:
            if not is_found:
                raise
        return _one(job, settings, mend=False, saves=False)
    except Error as error:
        return _Outcome(Report(), error=error)


def _save(old: Source, new: Source) -> int:
    """Returns the exit status that goes with it, so that one file's failure does not stop the others."""
    try:
        edit(new.name, old.encode(old.text), new.encode(new.text))
    except UsageError as error:
        return show_error(error)
    say(one_line(f"fixed {new.name}"), err=True)
    return 0


def _show_diff(old: Source, new: Source) -> None:
    from difflib import unified_diff

    before, after = (one.text.encode(errors="surrogateescape").decode("latin-1").split("\n") for one in (old, new))
    lines = unified_diff(before[: -1 if not before[-1] else None], after[: -1 if not after[-1] else None], lineterm="")
    header = os.fsencode(f"--- {old.name}\n+++ {new.name}\n")
    click.echo(header + "\n".join(list(lines)[2:]).encode("latin-1"))


def _show(report: Report, style: str, files: int, *, beside_diff: bool) -> None:
    if style == "sarif":
        from gcnasm.diagnostics.sarif import to_sarif

        write(json.dumps(to_sarif(report, descriptions()), indent=1))
    elif style == "json":
        write(json.dumps(report.to_json(), indent=1))
    else:
        show_findings(report.findings, err=beside_diff)
        for gap in report.unchecked:
            say(
                one_line(f"unchecked: {gap.file}{f' ({gap.target})' * bool(gap.target)}: {gap.reason}"), err=beside_diff
            )
        say(f"{plural(len(report.findings), 'finding')} in {plural(files, 'file')}", err=True)
