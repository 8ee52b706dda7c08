"""What the matrix products share: the checks on their arguments, and how they are cut into launches."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import F32_BYTES, array_of, check_updatable, number_of
from gcnasm.ops.library import ceil_div, choose_device
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.launch import Size3

BLOCK = 256
LARGE_TILE = 128  # rows, and columns, of the results of one workgroup
LARGEST_SIDE = 1 << 30  # rows or columns in one launch
LARGEST_OFFSET = 1 << 31  # bytes along one side of a tile; a lane adds two such offsets in 32 bits

_SMALL_TILE = 64
_LARGEST_K = (1 << 32) - 1


class Steps(NamedTuple):
    """The bytes from one matrix of a batch to the next, from row to row, and from column to column."""

    batch: int
    row: int
    column: int


class Product(NamedTuple):
    """c = alpha * a @ b + beta * c, for batches of one size. No step is negative, and the columns of c are adjacent."""

    a: Array
    b: Array
    c: Array
    alpha: float
    beta: float
    tile: int

    @property
    def grid(self) -> Size3:
        batch, m, n = self.c.shape
        return ceil_div(n, self.tile), ceil_div(m, self.tile), batch

    def cut(self, device: Device, most_rows: int, most_columns: int, most_depth: int) -> Iterator["Product"]:
        """The launches that make it, each within these sizes, the device's grid, and the reach of a lane in c."""
        batch, m, n = self.c.shape
        _, _, k = self.a.shape
        _, most_groups_y, most_groups_z = device.limits().grid
        most_rows = min(most_rows, most_groups_y * self.tile, longest_side(steps_of(self.c).row))
        cuts = (_slices(batch, most_groups_z), _slices(m, most_rows), _slices(n, most_columns), _slices(k, most_depth))
        for matrices, rows, columns, depth in product(*cuts):
            yield self._replace(
                a=self.a[matrices, rows, depth],
                b=self.b[matrices, depth, columns],
                c=self.c[matrices, rows, columns],
                beta=self.beta if depth.start == 0 else 1.0,  # later parts of k add to what the first has left
            )


Multiplier = Callable[[Device, Product], None]


def multiply(
    multiplier: Multiplier, a: Array, b: Array, c: Array | None, alpha: float, beta: float, device: Device | None
) -> Array:
    """Checks the arguments of a product, and has a kernel's multiplier make it. It returns `c`, or a new result."""
    alpha = number_of(alpha, "alpha")
    beta = number_of(beta, "beta")
    shape = _result_shape(a, b)
    if c is None:
        c = np.empty(shape, np.float32)
        beta = 0.0
    check_updatable(c, "c")
    if array_of(c, "c", np.float32).shape != shape:
        raise LaunchError(f"c has the shape {c.shape}, and the product has {shape}")
    if not c.size:
        return c

    *_, row_stride, column_stride = c.strides
    if column_stride != F32_BYTES and row_stride == F32_BYTES:  # the kernels write rows, so they make the transpose
        _multiply_any_layout(multiplier, choose_device(device), b.mT, a.mT, c.mT, alpha, beta)
    else:
        _multiply_any_layout(multiplier, choose_device(device), a, b, c, alpha, beta)
    return c


def longest_side(step: int) -> int:
    """How many rows or columns, this many bytes apart, one launch may have."""
    if step * LARGE_TILE < LARGEST_OFFSET:
        return LARGEST_SIDE
    return max(LARGEST_OFFSET // step, 1)


def steps_of(array: Array) -> Steps:
    """The strides of a batch, with 0 for an axis that is too short to step along."""
    return Steps(*(stride if size > 1 else 0 for size, stride in zip(array.shape, array.strides, strict=True)))


def memory_of(array: Array) -> Array:
    """All the elements from a batch's first to its last, as a flat array with no copy."""
    last_offset = sum((size - 1) * step for size, step in zip(array.shape, steps_of(array), strict=True))
    elements = last_offset // array.itemsize + 1 if array.size else 0
    return np.lib.stride_tricks.as_strided(array, shape=(elements,), strides=(array.itemsize,))


def _result_shape(a: Array, b: Array) -> tuple[int, ...]:
    shapes = f"a has the shape {a.shape} and b {b.shape}"
    if not (a.ndim in (2, 3) and b.ndim in (2, 3)):
        raise LaunchError(f"{shapes}: each must be a matrix, or a batch of them")
    *a_batch, m, k = a.shape
    *b_batch, b_rows, n = b.shape
    if k != b_rows:
        raise LaunchError(f"{shapes}: a must have as many columns as b has rows")
    if k > _LARGEST_K:
        raise LaunchError(f"{shapes}: a can have at most {_LARGEST_K:,} columns")
    try:
        return (*np.broadcast_shapes(a_batch, b_batch), m, n)
    except ValueError:
        raise LaunchError(f"{shapes}: the batches must be the same size") from None


def _multiply_any_layout(
    multiplier: Multiplier, device: Device, a: Array, b: Array, c: Array, alpha: float, beta: float
) -> None:
    """Multiplies, through copies of those arrays that no kernel can use where they are."""
    has_adjacent_columns = c.strides[-1] == F32_BYTES
    overlaps_an_input = np.may_share_memory(c, a) or np.may_share_memory(c, b)
    is_in_place = _is_addressable(c) and has_adjacent_columns and c.dtype.isnative and not overlaps_an_input
    result = c if is_in_place else np.array(c, np.float32, order="C")
    results = result if result.ndim == 3 else result[np.newaxis]
    batch, m, n = results.shape
    tile = _choose_tile(batch, m, n, device.limits().compute_units)
    multiplier(device, Product(_as_batch(a, batch), _as_batch(b, batch), results, alpha, beta, tile))
    if not is_in_place:
        c[...] = result


def _is_addressable(array: Array) -> bool:
    """Whether a kernel can reach every element by adding steps to the address of the first."""
    return array.flags.aligned and min(array.strides) >= 0


def _as_batch(array: Array, batch: int) -> Array:
    """An input as a batch of this size that a kernel can address. One matrix is repeated, with no copy."""
    if not _is_addressable(array):
        array = array.copy()
    *_, rows, columns = array.shape
    return np.broadcast_to(array, (batch, rows, columns))


def _choose_tile(batch: int, m: int, n: int, compute_units: int) -> int:
    large_tiles = batch * ceil_div(m, LARGE_TILE) * ceil_div(n, LARGE_TILE)
    small_tiles = batch * ceil_div(m, _SMALL_TILE) * ceil_div(n, _SMALL_TILE)
    leaves_half_the_units_idle = 2 * large_tiles <= compute_units
    is_half_empty = small_tiles <= 2 * large_tiles
    return _SMALL_TILE if leaves_half_the_units_idle or is_half_empty else LARGE_TILE


def _slices(size: int, longest: int) -> list[slice]:
    """An axis in slices of at most this length. An empty axis has one slice, since a k of 0 still scales c."""
    return [slice(first, first + longest) for first in range(0, max(size, 1), longest)]
