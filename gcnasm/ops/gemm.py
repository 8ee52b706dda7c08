"""Matrix products, by asm/sgemm.s."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import F32_BYTES, array_of, check_updatable, number_of
from gcnasm.ops.library import ceil_div, choose_device, shipped_kernel
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array

_LARGE_TILE = 128  # rows, and columns, of the results of one workgroup
_SMALL_TILE = 64
_DEPTH = 8  # how much of k the kernel takes at a time
_BLOCK = 256
_LARGEST_K = (1 << 32) - 1
_LARGEST_SIDE = 1 << 30  # rows or columns in one launch
_LARGEST_OFFSET = 1 << 31  # bytes along one side of a tile; a lane adds two such offsets in 32 bits


class _Steps(NamedTuple):
    """The bytes from one matrix of a batch to the next, from row to row, and from column to column."""

    batch: int
    row: int
    column: int


def sgemm(
    a: ArrayLike,
    b: ArrayLike,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    device: Device | None = None,
) -> Array:
    """alpha * a @ b + beta * c in float32, for matrices or for batches of them along a first axis.

    `c` is updated in place and returned; without it, the result is new. With beta 0, what `c` held is not read.
    """
    a = array_of(a, "a", np.float32)
    b = array_of(b, "b", np.float32)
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
    if column_stride != F32_BYTES and row_stride == F32_BYTES:  # the kernel writes rows, so it makes the transpose
        _multiply_any_layout(choose_device(device), b.mT, a.mT, c.mT, alpha, beta)
    else:
        _multiply_any_layout(choose_device(device), a, b, c, alpha, beta)
    return c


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


def _multiply_any_layout(device: Device, a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
    """Multiplies, through copies of those arrays that the kernel cannot use where they are."""
    has_adjacent_columns = c.strides[-1] == F32_BYTES
    overlaps_an_input = np.may_share_memory(c, a) or np.may_share_memory(c, b)
    is_in_place = _is_addressable(c) and has_adjacent_columns and c.dtype.isnative and not overlaps_an_input
    result = c if is_in_place else np.array(c, np.float32, order="C")
    results = result if result.ndim == 3 else result[np.newaxis]
    _multiply(device, _as_batch(a, len(results)), _as_batch(b, len(results)), results, alpha, beta)
    if not is_in_place:
        c[...] = result


def _is_addressable(array: Array) -> bool:
    """Whether the kernel can reach every element by adding steps to the address of the first."""
    return array.flags.aligned and min(array.strides) >= 0


def _as_batch(array: Array, batch: int) -> Array:
    """An input as a batch of this size that the kernel can address. One matrix is repeated, with no copy."""
    if not _is_addressable(array):
        array = array.copy()
    *_, rows, columns = array.shape
    return np.broadcast_to(array, (batch, rows, columns))


def _multiply(device: Device, a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
    """Multiplies batches in one launch, or in several if the grid or a lane's offsets would pass their limits."""
    batch, m, n = c.shape
    _, _, k = a.shape
    limits = device.limits()
    _, most_groups_y, most_groups_z = limits.grid
    tile = _choose_tile(batch, m, n, limits.compute_units)

    a_steps = _steps(a)
    b_steps = _steps(b)
    most_rows = _longest_side(max(a_steps.row, _steps(c).row), min(most_groups_y * tile, _LARGEST_SIDE))
    most_columns = _longest_side(b_steps.column, _LARGEST_SIDE)
    is_depth_in_reach = max(a_steps.column, b_steps.row) * _DEPTH < _LARGEST_OFFSET
    most_depth = max(k, 1) if is_depth_in_reach else 1

    cuts = (_slices(batch, most_groups_z), _slices(m, most_rows), _slices(n, most_columns), _slices(k, most_depth))
    for matrices, rows, columns, depth in product(*cuts):
        a_part = a[matrices, rows, depth]
        b_part = b[matrices, depth, columns]
        c_part = c[matrices, rows, columns]
        part_beta = beta if depth.start == 0 else 1.0  # later parts of k add to what the first has left
        _launch(device, tile, a_part, b_part, c_part, alpha, part_beta)


def _launch(device: Device, tile: int, a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
    batch, m, n = c.shape
    _, _, k = a.shape
    a_steps = _steps(a)
    b_steps = _steps(b)
    c_steps = _steps(c)
    arguments = {
        "a": _memory_of(a),
        "b": _memory_of(b),
        "c": _memory_of(c),
        "a_batch": a_steps.batch,
        "b_batch": b_steps.batch,
        "c_batch": c_steps.batch,
        "m": m,
        "n": n,
        "k": k,
        "c_row": c_steps.row,
        "a_row": a_steps.row,
        "a_col": a_steps.column,
        "b_row": b_steps.row,
        "b_col": b_steps.column,
        "alpha": alpha,
        "beta": beta,
    }
    grid = (ceil_div(n, tile), ceil_div(m, tile), batch)
    shipped_kernel(device, "sgemm", TILE=tile)(grid, _BLOCK, list(arguments.values()))


def _choose_tile(batch: int, m: int, n: int, compute_units: int) -> int:
    large_tiles = batch * ceil_div(m, _LARGE_TILE) * ceil_div(n, _LARGE_TILE)
    small_tiles = batch * ceil_div(m, _SMALL_TILE) * ceil_div(n, _SMALL_TILE)
    leaves_half_the_units_idle = 2 * large_tiles <= compute_units
    is_half_empty = small_tiles <= 2 * large_tiles
    return _SMALL_TILE if leaves_half_the_units_idle or is_half_empty else _LARGE_TILE


def _longest_side(step: int, limit: int) -> int:
    """How many rows or columns, this many bytes apart, one launch may have."""
    if step * _LARGE_TILE < _LARGEST_OFFSET:
        return limit
    return max(_LARGEST_OFFSET // step, 1)


def _slices(size: int, longest: int) -> list[slice]:
    """An axis in slices of at most this length. An empty axis has one slice, since a k of 0 still scales c."""
    return [slice(first, first + longest) for first in range(0, max(size, 1), longest)]


def _steps(array: Array) -> _Steps:
    """The strides of a batch, with 0 for an axis that is too short to step along."""
    return _Steps(*(stride if size > 1 else 0 for size, stride in zip(array.shape, array.strides, strict=True)))


def _memory_of(array: Array) -> Array:
    """All the floats from an array's first element to its last, as a flat array with no copy."""
    last_offset = sum((size - 1) * step for size, step in zip(array.shape, _steps(array), strict=True))
    floats = last_offset // F32_BYTES + 1 if array.size else 0
    return np.lib.stride_tricks.as_strided(array, shape=(floats,), strides=(F32_BYTES,))
