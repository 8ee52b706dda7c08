"""`gcnasm lsp` is a language server."""

import click

from gcnasm.api.settings import Settings
from gcnasm.cli.options import clang_option, pedantic_option, source_options, target_option
from gcnasm.frontend import Defines
from gcnasm.isa import Target


@click.command("lsp")
@target_option("For files that name none, and have no gcnasm.toml that does. It can be repeated.", multiple=True)
@source_options
@pedantic_option
@clang_option
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # VS Code's client adds it
def command(
    targets: list[Target],
    defines: Defines,
    include_dirs: list[str],
    wave_size: int | None,
    pedantic: bool,
    clang: str | None,
) -> None:
    """Serve an editor: findings as you type, quick fixes, hover, completion, definitions and colours.

    The editor starts it, and speaks the Language Server Protocol on standard input and output.

    \b
    Example:
      gcnasm lsp --target gfx942
    """
    from gcnasm.editor import serve  # only now, or `gcnasm --help` would load pygls

    settings = Settings.of(targets, defines, include_dirs, clang=clang, pedantic=pedantic, wave_size=wave_size)
    click.get_current_context().exit(serve(settings))
