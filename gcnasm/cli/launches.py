"""What the commands that launch a kernel share: its shape, its arrays, and the warnings about its arguments."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click
import numpy as np

from gcnasm.cli.arguments import NamedValue
from gcnasm.cli.options import F
from gcnasm.cli.output import say
from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import ArgumentTypeWarning, UsageError, one_line
from gcnasm.runtime.arrays import Array

_SIZE = r"-?(?>0[xX][0-9a-fA-F]{1,30}|[0-9]{1,30})"
Sizes = tuple[int, ...]


def _parse_sizes(ctx: click.Context, param: click.Parameter, text: str | None) -> Sizes | None:
    """Reads one to three sizes. Commas or the letter x separate them, except that 0x begins a hexadecimal one."""
    if text is None:
        return None
    if not re.fullmatch(f"{_SIZE}([,x]{_SIZE}){{0,2}}", text):
        raise click.BadParameter("it takes one to three whole numbers, as in 256, 0x100 or 16,16")
    return tuple(int(size, 16 if "x" in size.lower() else 10) for size in re.findall(_SIZE, text))


def shape_options(command: F) -> F:
    """--grid, --block and --shared-mem, as the parameters `grid`, `block` and `shared_mem`."""
    grid_option = click.option(
        "--grid", default="1", callback=_parse_sizes, metavar="X[,Y,Z]", help="How many workgroups.  [default: 1]"
    )
    block_option = click.option(
        "--block",
        callback=_parse_sizes,
        metavar="X[,Y,Z]",
        help="A workgroup's size.  [default: the kernel's required size]",
    )
    lds_option = click.option("--shared-mem", default=0, metavar="BYTES", help="Dynamic LDS.")
    return grid_option(block_option(lds_option(command)))


timeout_option = click.option("--timeout", type=float, metavar="SECONDS", help="Stop the kernel after this long.")


def block_for(kernel: KernelInfo, given: Sizes | None) -> Sizes:
    block = given or kernel.required_block
    if block is None:
        raise UsageError(f"{kernel.name} requires no particular block size, so give one with --block")
    return block


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise UsageError(f"--tolerance takes a number of 0 or more, and not {tolerance:g}")


def arrays_among(arguments: list[NamedValue]) -> dict[str, Array]:
    return {name: value for name, value in arguments if isinstance(value, np.ndarray)}


@contextmanager
def showing_type_warnings() -> Iterator[None]:
    """Prints each of those once, and without the line of Python that made it."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", ArgumentTypeWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {one_line(str(message))}", err=True)
        yield
