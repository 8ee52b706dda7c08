"""gcnasm extract"""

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
    counts = Counter[str]()
    try:
        Path(output).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {output}: {error.strerror}") from None
    for code in codes:
        name = code.target.as_written.replace(":", "_")  # from gcnasm's own table: no text of the file gets into a path
        counts[name] += 1
        path = Path(output, f"{Path(file).stem}-{name}{f'-{counts[name]}' * (counts[name] > 1)}.co")
        code.save(path)
        say(str(path))
