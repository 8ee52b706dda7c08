"""`gcnasm extract` writes each code object in a file to a file of its own."""

from collections import Counter
from pathlib import Path

import click

from gcnasm.cli.options import target_option
from gcnasm.cli.output import say
from gcnasm.codeobject import Binary
from gcnasm.diagnostics import UsageError
from gcnasm.isa import Target


@click.command("extract")
@click.argument("file", type=click.Path(readable=False))
@click.option(
    "-o", "--output", default=".", type=click.Path(readable=False), metavar="DIR", help="Where to write.  [default: .]"
)
@target_option("Take only this target's.")
def command(file: str, output: str, target: Target | None) -> None:
    """Write each code object in a bundle, library or program to a file of its own, named for its target.

    \b
    Example:
      gcnasm extract librocrand.so -o kernels
    """
    binary = Binary.open(file)
    codes = binary.fitting(target) if target else binary.all()
    try:
        Path(output).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {output}: {error.strerror}") from None
    written: Counter[str] = Counter()
    for code in codes:
        target_id = code.target.as_written.replace(":", "_")  # from gcnasm's table: the file's own text is in no path
        written[target_id] += 1
        number = f"-{written[target_id]}" if written[target_id] > 1 else ""
        path = Path(output, f"{Path(file).stem}-{target_id}{number}.co")
        code.save(path)
        say(str(path))
