"""How commands print. Results go to standard output, and everything else to standard error."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn, TypeVar

import click

from gcnasm.diagnostics import CodeObjectError, Diagnostic, Error, UsageError, one_line, printable, render
from gcnasm.diagnostics.errors import DiagnosedError

FAILED, MISUSED = 1, 2
T = TypeVar("T")


def uses_colour(*, err: bool) -> bool:
    stream = sys.stderr if err else sys.stdout
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write(text: str, *, err: bool = False) -> None:
    """Survives a terminal whose encoding lacks some character."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err, color=True)


def say(text: str, *, err: bool = False) -> None:
    write(printable(text), err=err)


def show_findings(findings: Iterable[Diagnostic], *, err: bool = True) -> None:
    for finding in findings:
        write(render(finding, colour=uses_colour(err=err)) + "\n", err=err)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=any(header))
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(str(cell))) for cell in row))
    colour = uses_colour(err=False)
    console = Console(force_terminal=colour, no_color=not colour, width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        if title:
            console.print(Text(one_line(title), "bold"))
        console.print(table)
    write("\n".join(line.rstrip() for line in captured.get().splitlines()))


def track(items: Iterable[T], total: int, label: str) -> Iterable[T]:
    """Shows a progress bar on a terminal, where there are several items."""
    if total < 3 or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track as with_bar

    return with_bar(items, label, total, console=Console(stderr=True), transient=True)


def show_error(error: Error) -> int:
    """Returns the exit status that goes with it."""
    if isinstance(error, DiagnosedError):
        show_findings(error.diagnostics)
    else:
        say(f"error: {one_line(str(error))}", err=True)
    return MISUSED if isinstance(error, UsageError | CodeObjectError) else FAILED


def fail(error: Error) -> NoReturn:
    sys.exit(show_error(error))
