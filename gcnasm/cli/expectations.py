"""`--expect`: compares an array with a file after a launch, and says where they differ."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gcnasm import limits
from gcnasm.cli.array_files import holds_bits_of, map_array
from gcnasm.diagnostics import UsageError, join, one_line, plural
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.number_types import DType, is_float, is_plain_bytes

_CHUNK = 1 << 20  # elements that are compared at a time, since they are first widened
_FIRST_SHOWN = 5


class Expectation(NamedTuple):
    """What an array argument should hold after the launch."""

    name: str
    path: str
    values: Array


@dataclass
class Differences:
    """The elements that differ by too much, by their positions in the flattened array."""

    count: int = 0
    first: list[int] = field(default_factory=list)
    last: int = 0
    worst: int = 0
    worst_distance: float = 0.0


def read_expectation(text: str, arrays: dict[str, Array]) -> Expectation:
    """Reads NAME=FILE.npy, and refuses a file that could never match."""
    name, _, path = text.partition("=")
    if not path or name not in arrays:
        raise UsageError(f"--expect takes NAME=FILE.npy, not {text!r}; the arrays are {join(arrays) or 'none'}")
    array = arrays[name]
    values = map_array(path)
    if values.nbytes > limits.COMMAND_LINE_ARRAY_BYTES:
        limit = f"{limits.COMMAND_LINE_ARRAY_BYTES >> 30} GB"
        raise UsageError(f"{path} holds {values.nbytes:,} bytes, and --expect reads at most {limit}: use Python")
    either_is_flat = min(array.ndim, values.ndim) <= 1
    if array.shape != values.shape and not (either_is_flat and array.size == values.size):
        raise UsageError(f"{name} has the shape {array.shape}, and {path} has {values.shape}")
    if holds_bits_of(values.dtype, array.dtype):
        values = values.view(array.dtype)
    if values.dtype != array.dtype and not (_is_number(values.dtype) and _is_number(array.dtype)):
        raise UsageError(f"{name} holds {_type_text(array.dtype)}, and {path} holds {_type_text(values.dtype)}")
    return Expectation(name, path, values)


def _is_number(dtype: DType) -> bool:
    return dtype.kind in "biuc" or is_float(dtype)


def _type_text(dtype: DType) -> str:
    return f"elements of {plural(dtype.itemsize, 'byte')} with no type" if is_plain_bytes(dtype) else str(dtype)


def compare(array: Array, expected: Array, tolerance: float) -> Differences:
    got = array.reshape(-1)
    wanted = expected.reshape(-1)
    differences = Differences()
    for start in range(0, got.size, _CHUNK):
        chunk = slice(start, start + _CHUNK)
        with np.errstate(all="ignore"):
            distances = _excessive_distances(got[chunk], wanted[chunk], tolerance)
        (positions,) = distances.nonzero()
        if not positions.size:
            continue
        differences.count += positions.size
        differences.first += (start + positions[: _FIRST_SHOWN - len(differences.first)]).tolist()
        differences.last = start + int(positions[-1])
        if distances.max() > differences.worst_distance:
            differences.worst = start + int(distances.argmax())
            differences.worst_distance = float(distances.max())
    return differences


def _excessive_distances(got: Array, wanted: Array, tolerance: float) -> Array:
    """How far each element is from what is wanted, or 0 where it is near enough."""
    if not _is_number(got.dtype):
        return np.where(got == wanted, 0, np.inf)
    wide = np.complex128 if "c" in (got.dtype.kind, wanted.dtype.kind) else np.float64
    wide_got = got.astype(wide)
    wide_wanted = wanted.astype(wide)
    distances = np.abs(wide_got - wide_wanted)

    if got.dtype.kind in "biu" and wanted.dtype.kind in "biu":  # a double cannot tell all 64-bit integers apart
        is_same = got == wanted
        distances = np.maximum(distances, 1)
    else:
        is_same = (wide_got == wide_wanted) | (np.isnan(wide_got) & np.isnan(wide_wanted))
    allowed: Any = tolerance
    if is_float(got.dtype) or got.dtype.kind == "c":
        allowed = tolerance * np.maximum(np.abs(wide_wanted), 1)
    if is_float(got.dtype) and wide is np.float64:  # no kernel can do better than the nearest value of its type
        is_same |= np.isfinite(wide_got) & (wide_got == wide_wanted.astype(got.dtype).astype(wide))

    is_near = np.isfinite(distances) & (distances <= allowed)
    return np.where(is_same | is_near, 0, np.where(np.isnan(distances), np.inf, distances))


def describe_differences(array: Array, expectation: Expectation, differences: Differences, tolerance: float) -> str:
    """The first few, the last and the worst, a line each."""
    name = one_line(expectation.name)
    shape = max(array.shape, expectation.values.shape, key=len)

    def element(position: int) -> str:
        index = ", ".join(str(number) for number in np.unravel_index(position, shape or (1,)))
        return f"{name}[{index}] is {array.flat[position]!s}, and should be {expectation.values.flat[position]!s}"

    beyond = f", beyond the tolerance of {tolerance:g}" if tolerance else ""
    amount = f"{differences.count:,} of {plural(array.size, 'element')}"
    lines = [f"error: {name} differs from {one_line(expectation.path)} in {amount}{beyond}"]
    lines += [f"  {element(position)}" for position in differences.first]
    if differences.last not in differences.first:
        lines.append(f"  the last: {element(differences.last)}")
    if differences.count > 1 and _is_number(array.dtype):
        lines.append(f"  the worst, off by {differences.worst_distance:.3g}: {element(differences.worst)}")
    return "\n".join(lines)
