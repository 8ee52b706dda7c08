"""`gcnasm build` assembles and links a source."""

import click

from gcnasm.api.building import warning_if_empty
from gcnasm.api.inputs import open_source
from gcnasm.api.settings import Settings
from gcnasm.cli.options import SOURCE_TARGET, clang_option, pedantic_option, source_options, target_option
from gcnasm.cli.output import say
from gcnasm.cli.sources import build_checked
from gcnasm.codeobject.files import pack
from gcnasm.diagnostics import one_line
from gcnasm.files import write_atomically
from gcnasm.frontend import Defines
from gcnasm.isa import Target


@click.command("build")
@click.argument("src", type=click.Path(readable=False))
@click.option("-o", "--output", required=True, type=click.Path(readable=False), help="The code object to write.")
@target_option(f"{SOURCE_TARGET} Several make a bundle.", multiple=True)
@source_options
@click.option("-g", "debug", is_flag=True, help="Keep source lines in the file, as DWARF.")
@click.option("--strict", is_flag=True, help="Stop at any finding.")
@click.option("--no-lint", is_flag=True, help="Skip the rules that follow the flow of control.")
@pedantic_option
@clang_option
def command(
    src: str,
    output: str,
    targets: list[Target],
    defines: Defines,
    include_dirs: list[str],
    wave_size: int | None,
    debug: bool,
    strict: bool,
    no_lint: bool,
    pedantic: bool,
    clang: str | None,
) -> None:
    """Assemble and link a source. It stops at what cannot be assembled or launched, and prints other findings.

    \b
    Example:
      gcnasm build kernel.s --target gfx906 -o kernel.co
    """
    settings = Settings.of(
        targets, defines, include_dirs, clang=clang, pedantic=pedantic, wave_size=wave_size
    ).configured(src)
    codes = build_checked(open_source(src), settings, debug=debug, strict=strict, flow=not no_lint)
    for code in codes:
        if warning := warning_if_empty(code):
            say(f"warning: {one_line(warning)}", err=True)
    write_atomically(output, pack(codes) if len(codes) > 1 else codes[0].data)
