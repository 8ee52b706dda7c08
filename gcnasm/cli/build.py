"""gcnasm build"""

import sys

import click

from gcnasm.api.building import build_source
from gcnasm.api.inputs import open_source
from gcnasm.cli.options import SOURCE_TARGET, clang_option, source_options, target_option
from gcnasm.cli.output import FAILED, show_findings
from gcnasm.frontend import Defines, Options
from gcnasm.isa import Target


@click.command("build")
@click.argument("src", type=click.Path(readable=False))
@click.option("-o", "--output", required=True, type=click.Path(readable=False), help="The code object to write.")
@target_option(SOURCE_TARGET)
@source_options
@click.option("-g", "debug", is_flag=True, help="Keep source lines in the file, as DWARF.")
@clang_option
def command(
    src: str,
    output: str,
    target: Target | None,
    defines: Defines,
    include_dirs: list[str],
    debug: bool,
    clang: str | None,
) -> None:
    """Assemble and link a source.

    \b
    Example:
      gcnasm build kernel.s --target gfx906 -o kernel.co
    """
    built = build_source(open_source(src), target, Options.of(defines, include_dirs), clang=clang, debug=debug)
    show_findings(built.findings)
    if built.code is None:
        sys.exit(FAILED)
    built.code.save(output)
