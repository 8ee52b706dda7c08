"""What a trace shows, and how the bits of registers are written as numbers."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcnasm.diagnostics import LaunchError, join

Dwords = NDArray[np.uint32]

_MOST_LANES = 64
_MOST_CHOICES = 10_000
_RANGE = re.compile(r"(?:(?P<file>.+):)?(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9}))?")


def _halves(low: Iterable[object], high: Iterable[object]) -> list[str]:
    return [f"({first!s} {second!s})" for first, second in zip(low, high, strict=True)]


def _f16(dwords: Dwords) -> list[str]:
    return _halves(dwords.astype(np.uint16).view(np.float16), (dwords >> 16).astype(np.uint16).view(np.float16))


def _bf16(dwords: Dwords) -> list[str]:
    return _halves((dwords << 16).view(np.float32), (dwords >> 16 << 16).view(np.float32))


# How each format writes one register, for each of some lanes. f64 takes two registers, and is not here.
_FORMATS: dict[str, Callable[[Dwords], list[str]]] = {
    "hex": lambda dwords: [f"{value:#x}" for value in dwords.tolist()],
    "int": lambda dwords: [str(value) for value in dwords.view(np.int32)],
    "uint": lambda dwords: [str(value) for value in dwords],
    "f16": _f16,
    "bf16": _bf16,
    "f32": lambda dwords: [str(value) for value in dwords.view(np.float32)],
}
FORMATS = (*_FORMATS, "f64")
FORMAT_LETTERS = {"x": "hex", "d": "int", "u": "uint", "f": "f32"}  # gdb's


def numbers_of(registers: Dwords, number_format: str) -> list[str]:
    """The text of each column. There is one row, or for f64 two."""
    if len(registers) == 2:
        return [str(value) for value in np.ascontiguousarray(registers.T).view(np.float64)[:, 0]]
    return _FORMATS["hex" if number_format == "f64" else number_format](registers[0])


class LineRange(NamedTuple):
    file: str | None  # the end of a path. None stands for any file
    lines: range

    def holds(self, file: str | None, line: int | None) -> bool:
        return line in self.lines and (self.file is None or f"/{file}".endswith(f"/{self.file.lstrip('/')}"))


@dataclass(frozen=True)
class TraceStyle:
    """None leaves each to the tracer."""

    lanes: tuple[int, ...] | None = None
    lines: tuple[LineRange, ...] | None = None
    number_format: str | None = None


def trace_style(lanes: object, lines: object, number_format: object) -> TraceStyle:
    """From a caller's values, which `Kernel.__call__` describes."""
    if number_format is not None and number_format not in FORMATS:
        raise LaunchError(f"a trace's format is {join(FORMATS, 'or')}, and cannot be {number_format!r}")
    return TraceStyle(
        None if lanes is None else lanes_in(lanes, _MOST_LANES, "a trace's lanes"),
        None if lines is None else _ranges(lines, "a trace's lines", "12, 20-30 or macros.inc:5"),
        None if number_format is None else str(number_format),
    )


def lanes_in(choice: object, count: int, what: str = "lanes") -> tuple[int, ...]:
    """Reads a choice among so many lanes."""
    if isinstance(choice, str) and choice == "all":
        return tuple(range(count))
    ranges = _ranges(choice, what, "0, 32-63 or all")
    if any(file or lanes.stop > count for file, lanes in ranges):
        raise LaunchError(f"{what} go from 0 to {count - 1}, and cannot be {choice!r}")
    return tuple(sorted({lane for _, lanes in ranges for lane in lanes}))


def _ranges(choice: object, what: str, examples: str) -> tuple[LineRange, ...]:
    """Reads a number, some numbers, or a text of numbers and ranges with commas between."""
    if isinstance(choice, str | Integral):
        parts = str(choice).split(",")
    else:
        parts = [str(part) for part in islice(choice, _MOST_CHOICES + 1)] if isinstance(choice, Iterable) else []
    matches = [match for part in parts if (match := _RANGE.fullmatch(part.strip()))]
    ranges = [
        LineRange(each["file"], range(int(each["first"]), int(each["last"] or each["first"]) + 1)) for each in matches
    ]
    if len(parts) > _MOST_CHOICES:
        raise LaunchError(
            f"at most {_MOST_CHOICES:,} of {what} can be given one by one: write a range, as in {examples}"
        )
    if not parts or len(ranges) < len(parts) or not all(lines for _, lines in ranges):
        raise LaunchError(f"{what} are written as in {examples}, and cannot be {choice!r}")
    return tuple(ranges)
