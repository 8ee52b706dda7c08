"""Matrix products, by asm/sgemm.s."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import array_of, check_updatable, number_of
from gcnasm.ops.library import ceil_div, choose_device, kernel
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array

_TILE, _SMALL_TILE, _DEPTH, _BLOCK = 128, 64, 8, 256
_REACH = 1 << 32  # of a lane's offset from its tile's corner, in bytes
_LARGEST_SIDE = 1 << 30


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
    left, right = array_of(a, "a", np.float32), array_of(b, "b", np.float32)
    alpha, beta = number_of(alpha, "alpha"), number_of(beta, "beta")
    shape = _result_shape(left, right)
    if c is None:
        c, beta = np.empty(shape, np.float32), 0.0
    check_updatable(c, "c")
    if array_of(c, "c", np.float32).shape != shape:
        raise LaunchError(f"c has the shape {c.shape}, and the product has {shape}")
    if c.size:
        goal = c
        if c.strides[-1] != 4 and c.strides[-2] == 4:  # the kernel writes rows, so it makes the transpose
            left, right, goal = right.mT, left.mT, c.mT
        in_place = _is_plain(goal) and goal.strides[-1] == 4 and goal.dtype.isnative
        in_place = in_place and not any(np.may_share_memory(goal, operand) for operand in (left, right))
        result = goal if in_place else np.array(goal, np.float32, order="C")
        batch = shape[0] if len(shape) == 3 else 1
        left, right = (_batched(one if _is_plain(one) else one.copy(), batch) for one in (left, right))
        _multiply(choose_device(device), left, right, result if result.ndim == 3 else result[None], alpha, beta)
        if not in_place:
            goal[...] = result
    return c


def _result_shape(a: Array, b: Array) -> tuple[int, ...]:
    shapes = f"a has the shape {a.shape} and b {b.shape}"
    if not (a.ndim in (2, 3) and b.ndim in (2, 3)):
        raise LaunchError(f"{shapes}: each must be a matrix, or a batch of them")
    if a.shape[-1] != b.shape[-2]:
        raise LaunchError(f"{shapes}: a must have as many columns as b has rows")
    if a.shape[-1] >= 1 << 32:
        raise LaunchError(f"{shapes}: a can have at most {(1 << 32) - 1:,} columns")
    try:
        return (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    except ValueError:
        raise LaunchError(f"{shapes}: the batches must be the same size") from None


def _is_plain(array: Array) -> bool:
    return array.flags.aligned and min(array.strides) >= 0


def _batched(array: Array, batch: int) -> Array:
    return np.broadcast_to(array, (batch, *array.shape[-2:]))


def _steps(array: Array) -> list[int]:
    return [step * (size > 1) for size, step in zip(array.shape, array.strides, strict=True)]


def _memory(array: Array) -> Array:
    """All the floats from an array's first to its last, with no copy."""
    last = sum((size - 1) * step for size, step in zip(array.shape, _steps(array), strict=True))
    return np.lib.stride_tricks.as_strided(array, (last // 4 + 1 if array.size else 0,), (4,))


def _choose_tile(batch: int, m: int, n: int, compute_units: int) -> int:
    """The small one, if the large would leave most compute units idle or be half empty."""
    large, small = (batch * ceil_div(m, side) * ceil_div(n, side) for side in (_TILE, _SMALL_TILE))
    return _SMALL_TILE if 2 * large <= compute_units or small <= 2 * large else _TILE


def _multiply(device: Device, a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
    """One launch, unless the grid or a lane's offsets would pass their limits: then the problem is cut up."""
    (batch, m, n), k, limits = c.shape, a.shape[2], device.limits()
    (_, a_row, a_col), (_, b_row, b_col), (_, c_row, _) = _steps(a), _steps(b), _steps(c)

    tile = _choose_tile(batch, m, n, limits.compute_units)

    def longest(step: int, most: int) -> int:
        return most if step * _TILE < _REACH // 2 else max(_REACH // 2 // step, 1)

    rows = longest(max(a_row, c_row), min(limits.grid[1] * tile, _LARGEST_SIDE))
    columns = longest(b_col, _LARGEST_SIDE)
    depth = max(k, 1) if max(a_col, b_row) * _DEPTH < _REACH // 2 else 1
    cuts = [
        [slice(first, first + length) for first in range(0, max(size, 1), length)]
        for size, length in ((batch, limits.grid[2]), (m, rows), (n, columns), (k, depth))
    ]
    for some, down, across, along in product(*cuts):
        parts = a[some, down, along], b[some, along, across], c[some, down, across]
        (a_batch, *a_steps), (b_batch, *b_steps), (c_batch, c_step, _) = map(_steps, parts)
        count, height, width = parts[2].shape
        sizes = (a_batch, b_batch, c_batch, height, width, parts[0].shape[2], c_step, *a_steps, *b_steps)
        arguments = (*map(_memory, parts), *sizes, alpha, 1.0 if along.start else beta)
        kernel(device, "sgemm", TILE=tile)((ceil_div(width, tile), ceil_div(height, tile), count), _BLOCK, arguments)
