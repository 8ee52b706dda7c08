"""`gcnasm disasm` prints a code object as a source."""

import click

from gcnasm.cli.options import target_option
from gcnasm.cli.sources import open_codes
from gcnasm.codeobject.files import only
from gcnasm.disassembler import disassemble
from gcnasm.files import write_atomically
from gcnasm.isa import Target


@click.command("disasm")
@click.argument("file", type=click.Path(readable=False))
@target_option("Of several code objects, take this target's.")
@click.option("--live", is_flag=True, help="Add to each instruction how many VGPRs and SGPRs are live.")
@click.option("-o", "--output", type=click.Path(readable=False), help="Write to this file.")
def command(file: str, target: Target | None, live: bool, output: str | None) -> None:
    """Print a code object as a source that can be edited and built again.

    \b
    Example:
      gcnasm disasm kernel.co > kernel.s
    """
    text = disassemble(only(open_codes(file, target)), live=live)
    if output:
        write_atomically(output, text.encode())
    else:
        click.echo(text, nl=False)
