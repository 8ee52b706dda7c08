"""`gcnasm pack` makes an offload bundle."""

import click

from gcnasm.codeobject.files import pack, read_all
from gcnasm.files import write_atomically


@click.command("pack")
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("-o", "--output", required=True, type=click.Path(readable=False), help="The bundle to write.")
@click.option("--compress", is_flag=True, help="Compress it with zstd. Only recent ROCm releases read that.")
def command(files: list[str], output: str, compress: bool) -> None:
    """Put code objects for different targets into one offload bundle.

    \b
    Example:
      gcnasm pack gfx803.co gfx906.co -o kernel.hipfb
    """
    codes = [code for file in files for code in read_all(file)]
    write_atomically(output, pack(codes, compress=compress))
