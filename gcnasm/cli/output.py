"""How commands print. Results go to standard output, and everything else to standard error."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import click

from gcnasm.diagnostics import CodeObjectError, Diagnostic, Error, KernelFault, UsageError, one_line, printable, render
from gcnasm.diagnostics.abridging import abridged
from gcnasm.diagnostics.errors import DiagnosedError

# Exit statuses.
SUCCEEDED = 0
FAILED = 1  # a finding, a failed build or a failed launch
MISUSED = 2  # wrong usage, or a file that cannot be read
INTERRUPTED = 130  # as a shell reports SIGINT
BROKEN_PIPE = 141  # as a shell reports SIGPIPE

_UNLIMITED_WIDTH = 10_000  # of a table that does not go to a terminal


def uses_colour(*, err: bool) -> bool:
    stream = sys.stderr if err else sys.stdout
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write(text: str, *, err: bool = False) -> None:
    """Prints text with any colour that it has. Characters that the stream's encoding lacks are escaped."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err, color=True)


def say(text: str, *, err: bool = False) -> None:
    """Prints text that may come from a file, with its control characters made harmless."""
    write(printable(text), err=err)


def show_findings(findings: Sequence[Diagnostic], *, err: bool = True, way_to_all: str | None = None) -> None:
    """Prints them all; or, given the option or command that would do that, a few of each kind."""
    colour = uses_colour(err=err)
    if way_to_all:
        texts = abridged(findings, way_to_all, colour=colour)
    else:
        texts = (render(finding, colour=colour) for finding in findings)
    for text in texts:
        write(text + "\n", err=err)


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None, err: bool = False
) -> None:
    """Prints rows in columns. The header is left out if all its names are empty."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=any(header))
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(str(cell))) for cell in row))
    colour = uses_colour(err=err)
    stream = sys.stderr if err else sys.stdout
    console = Console(force_terminal=colour, no_color=not colour, width=None if stream.isatty() else _UNLIMITED_WIDTH)
    with console.capture() as captured:
        if title:
            console.print(Text(one_line(title), "bold"))
        console.print(table)
    write("\n".join(line.rstrip() for line in captured.get().splitlines()), err=err)


def show_error(error: Error) -> int:
    """Prints an error, and returns the exit status that goes with it."""
    if isinstance(error, DiagnosedError):
        show_findings(error.diagnostics)
    else:
        say(f"error: {one_line(str(error))}", err=True)
    return MISUSED if isinstance(error, UsageError | CodeObjectError) else FAILED


@contextmanager
def showing_faults(shows_all: bool) -> Iterator[None]:
    """Ends the program at a kernel's fault, with all of its findings or with a few of each kind."""
    try:
        yield
    except KernelFault as fault:
        show_findings(fault.diagnostics, way_to_all=None if shows_all else "--all")
        sys.exit(FAILED)


def fail(error: Error) -> NoReturn:
    sys.exit(show_error(error))
