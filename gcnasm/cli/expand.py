"""`gcnasm expand` prints a source with its macros expanded."""

import sys

import click

from gcnasm.api.building import expand_source
from gcnasm.api.inputs import open_source
from gcnasm.api.settings import Settings
from gcnasm.cli.options import SOURCE_TARGET, source_options, target_option
from gcnasm.cli.output import FAILED, show_findings
from gcnasm.frontend import Defines, NoTarget
from gcnasm.isa import Target


@click.command("expand")
@click.argument("src", type=click.Path(readable=False))
@target_option(SOURCE_TARGET)
@source_options
def command(src: str, target: Target | None, defines: Defines, include_dirs: list[str], wave_size: int | None) -> None:
    """Print a source with its macros expanded, as plain clang takes it.

    \b
    Example:
      gcnasm expand kernel.s --target gfx906 > flat.s
    """
    settings = Settings.of(target, defines, include_dirs, wave_size=wave_size).configured(src)
    source = open_source(src)
    try:
        program = expand_source(source, target, settings.options)
    except NoTarget:
        if not settings.fallback_targets:
            raise
        program = expand_source(source, settings.fallback_targets[0], settings.options)
    show_findings(program.findings)
    if not program.complete:
        sys.exit(FAILED)
    click.echo(program.flat_text().encode(errors="surrogateescape"), nl=False)
