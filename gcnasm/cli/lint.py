"""gcnasm lint"""

import json
import sys

import click

from gcnasm.api.linting import lint
from gcnasm.cli.options import SOURCE_TARGET, clang_option, source_options, target_option
from gcnasm.cli.output import FAILED, say, show_findings, write
from gcnasm.diagnostics import Report, plural
from gcnasm.frontend import Defines
from gcnasm.isa import Target


@click.command("lint")
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False))
@target_option(f"{SOURCE_TARGET} May repeat.", multiple=True)
@source_options
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text", show_default=True)
@clang_option
def command(
    paths: list[str], targets: list[Target], defines: Defines, include_dirs: list[str], style: str, clang: str | None
) -> None:
    """Check sources.

    \b
    Example:
      gcnasm lint kernel.s --target gfx803 --target gfx906 -D TILE=64
    """
    report = Report()
    for path in paths:
        report.extend(lint(path, target=targets, defines=defines, include_dirs=include_dirs, clang=clang))
    if style == "json":
        write(json.dumps(report.to_json(), indent=1))
    else:
        show_findings(report.findings, err=False)
        say(plural(len(report.findings), "finding"), err=True)
    sys.exit(FAILED if report.findings else 0)
