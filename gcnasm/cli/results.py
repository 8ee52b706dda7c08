"""What becomes of the arrays after a launch: they are printed, saved and compared."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import click
import numpy as np

from gcnasm import limits
from gcnasm.cli.array_files import save_array
from gcnasm.cli.expectations import Expectation, compare, describe_differences, read_expectation
from gcnasm.cli.launches import check_tolerance
from gcnasm.cli.options import F
from gcnasm.cli.output import say
from gcnasm.diagnostics import UsageError, join, one_line
from gcnasm.runtime.arrays import Array

_MOST_ELEMENTS_SHOWN = 64  # a longer array is shown by its ends
_ENDS_OF_AN_AXIS = 6  # elements that NumPy shows
_MOST_ENDS_SHOWN = 10_000  # an array with so many axes that its ends have more is shown flat
_LINE_WIDTH = 120


class _Output(NamedTuple):
    """An array that --save writes afterwards."""

    name: str
    path: str


def result_options(command: F) -> F:
    """--save, --expect and --tolerance, as parameters of those names."""
    save_option = click.option(
        "--save", multiple=True, metavar="NAME=FILE.npy", help="Write an array argument afterwards."
    )
    expect_option = click.option(
        "--expect", multiple=True, metavar="NAME=FILE.npy", help="Compare an array argument afterwards."
    )
    tolerance_option = click.option(
        "--tolerance",
        type=float,
        metavar="T",
        help="For --expect: an element may be off by T, or a float by T times its size.  [default: 0]",
    )
    return save_option(expect_option(tolerance_option(command)))


def check_result_options(expect: Sequence[str], tolerance: float | None) -> None:
    if tolerance is not None and not expect:
        raise UsageError("--tolerance is for --expect NAME=FILE.npy, which is not given")
    check_tolerance(tolerance)


class Results:
    """Those options, read before the launch, so that a mistake in them costs no time."""

    def __init__(
        self, arrays: dict[str, Array], save: Sequence[str], expect: Sequence[str], tolerance: float | None
    ) -> None:
        self._outputs = [_parse_output(text, arrays) for text in save]
        self._expectations = [read_expectation(text, arrays) for text in expect]
        self._tolerance = tolerance or 0

    def save(self, arrays: dict[str, Array]) -> None:
        for output in self._outputs:
            save_array(arrays[output.name], output.path)

    def compare(self, arrays: dict[str, Array]) -> bool:
        """Says how each comparison went, and gives whether all arrays are as expected."""
        verdicts = [_meets(arrays[expected.name], expected, self._tolerance) for expected in self._expectations]
        return all(verdicts)


def _parse_output(text: str, arrays: dict[str, Array]) -> _Output:
    name, _, path = text.partition("=")
    if not path or name not in arrays:
        raise UsageError(f"--save takes NAME=FILE.npy, not {text!r}; the arrays are {join(arrays) or 'none'}")
    if arrays[name].nbytes > limits.COMMAND_LINE_ARRAY_BYTES:
        limit = f"{limits.COMMAND_LINE_ARRAY_BYTES >> 30} GB"
        raise UsageError(f"{name} takes {arrays[name].nbytes:,} bytes, and --save writes at most {limit}: use Python")
    return _Output(name, path)


def _meets(array: Array, expectation: Expectation, tolerance: float) -> bool:
    """Compares an array with what is expected, and says how that went."""
    differences = compare(array, expectation.values, tolerance)
    if differences.count:
        say(describe_differences(array, expectation, differences, tolerance), err=True)
    else:
        say(one_line(f"{expectation.name} matches {expectation.path}"), err=True)
    return not differences.count


def show_array(name: str, array: Array) -> None:
    if math.prod(min(size, _ENDS_OF_AN_AXIS) for size in array.shape) > _MOST_ENDS_SHOWN:
        array = array.reshape(-1)
    elements = np.array2string(array, threshold=_MOST_ELEMENTS_SHOWN, prefix=f"{name} = ", max_line_width=_LINE_WIDTH)
    say(f"{one_line(name)} = {elements}")
