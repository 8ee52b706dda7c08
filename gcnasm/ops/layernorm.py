"""T5 layernorm, and the gradients of plain layernorm, by asm/t5_layernorm.s, layernorm_backward.s and column_sums.s."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import FLOATS, array_like, array_of, number_of, source_of, vector_of
from gcnasm.ops.library import choose_device, resident
from gcnasm.ops.rows import Matrix, plan_walk
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.launch import whole_number

_WANTED_PER_UNIT = 4096  # sums under way at once
_SUMS_VALUES = 16  # column_sums.s has four registers for each


class _Split(NamedTuple):
    """The axes that number the rows, and those that are normalized."""

    leading: tuple[int, ...]
    trailing: tuple[int, ...]

    @property
    def outer(self) -> int:
        return math.prod(self.leading)

    @property
    def inner(self) -> int:
        return math.prod(self.trailing)


class _Workspace(NamedTuple):
    """`parts` is 0 where the sums need no second stage. The partial sums come first, and then any statistics."""

    parts: int
    sums_bytes: int
    size: int


def _split(shape: tuple[int, ...], normalized_dim: int) -> _Split:
    if not -len(shape) <= whole_number(normalized_dim, "normalized_dim") < len(shape):
        raise LaunchError(f"normalized_dim is {normalized_dim}, and the shape {shape} has no such axis")
    return _Split(shape[:normalized_dim], shape[normalized_dim:])


def _weight_of(weight: ArrayLike | None, x: Array, split: _Split) -> Array | None:
    if weight is None:
        return None
    array = vector_of(weight, "weight", "the normalized axes of x", split.trailing, FLOATS)
    return source_of(array.astype(np.promote_types(array.dtype, x.dtype), copy=False))


def t5_layernorm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    normalized_dim: int = -1,
    eps: float = 1e-5,
    device: Device | None = None,
) -> tuple[Array, Array]:
    """Gives y = x * rstd * weight, and rstd = 1 / sqrt(mean(x^2) + eps) over the axes from `normalized_dim` onward.

    `x` is float32 or float16, and `y` has its type. `rstd` is float32, with the shape of the axes before.
    """
    values, eps, device = array_of(x, "x", *FLOATS), number_of(eps, "eps"), choose_device(device)
    split = _split(values.shape, normalized_dim)
    weights = _weight_of(weight, values, split)
    y, rstd = np.empty(values.shape, values.dtype), np.empty(split.leading, np.float32)
    if not values.size:
        rstd[...] = np.nan
        return y, rstd
    walk = plan_walk(Matrix(split.outer, split.inner, values.itemsize), device.limits(), whole_rows=True)
    arguments = (source_of(values), weights, y, rstd, 1 / split.inner, eps)
    walk.run(device, "t5_layernorm", arguments, COLUMN_ELEMENT=0 if weights is None else weights.itemsize)
    return y, rstd


def _workspace(split: _Split, has_stats: bool, compute_units: int) -> _Workspace:
    inner, outer, wanted = split.inner, split.outer, _WANTED_PER_UNIT * compute_units
    parts = int(inner <= wanted < inner * outer)
    while parts and parts * inner < wanted and parts * parts < outer:
        parts *= 2
    return _Workspace(parts, 8 * inner * parts, 8 * inner * parts + (0 if has_stats else 8 * outer))


def layernorm_backward_workspace(
    shape: Sequence[int], normalized_dim: int, has_stats: bool, *, device: Device | None = None
) -> int:
    """The bytes that `layernorm_backward` allocates on this device. They depend on its number of compute units."""
    if not isinstance(shape, Sequence | np.ndarray):
        raise LaunchError(f"shape must be a sequence of sizes, and is a {type(shape).__name__}")
    sizes = tuple(whole_number(size, "each size in shape") for size in shape)
    if any(size < 0 for size in sizes):
        raise LaunchError(f"an array cannot have the shape {sizes}")
    return _workspace(_split(sizes, normalized_dim), has_stats, choose_device(device).compute_units).size


def layernorm_backward(
    dy: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike | None,
    mean: ArrayLike | None = None,
    rstd: ArrayLike | None = None,
    *,
    normalized_dim: int = -1,
    eps: float = 1e-5,
    device: Device | None = None,
) -> tuple[Array, Array, Array]:
    """The gradients dx, dweight and dbias of y = (x - mean) * rstd * weight + bias, given dy.

    `mean` and `rstd` are float32, as the forward pass saved them; without them they are computed. `dx` has the type of
    `x`, which is float32 or float16, and the other two are float32.
    """
    values, eps, device = array_of(x, "x", *FLOATS), number_of(eps, "eps"), choose_device(device)
    gradient, split = array_like(dy, "dy", values), _split(values.shape, normalized_dim)
    weights = _weight_of(weight, values, split)
    if (mean is None) != (rstd is None):
        raise LaunchError("give both mean and rstd, or neither")
    saved = [
        source_of(vector_of(value, name, "the axes of x before normalized_dim", split.leading))
        for name, value in (("mean", mean), ("rstd", rstd))
        if value is not None
    ]
    dx, sums = np.empty(values.shape, values.dtype), np.zeros((2, *split.trailing), np.float32)
    if not values.size:
        return dx, sums[0], sums[1]

    limits, inner, matrix = device.limits(), split.inner, Matrix(split.outer, split.inner, values.itemsize)
    layout = _workspace(split, bool(saved), limits.compute_units)
    workspace = device.empty(layout.size // 4, np.float32) if layout.size else sums
    first = layout.sums_bytes // 4
    statistics: Sequence[object] = saved or [workspace[first : first + split.outer], workspace[first + split.outer :]]
    inputs = [resident(device, source_of(one)) for one in (gradient, values)]
    plan_walk(matrix, limits, whole_rows=True).run(
        device,
        "layernorm_backward",
        (*inputs, weights, *statistics, dx, 1 / inner, eps),
        COLUMN_ELEMENT=0 if weights is None else weights.itemsize,
        SAVED=int(bool(saved)),
    )
    walk = plan_walk(matrix, limits, most_values=_SUMS_VALUES, parts=layout.parts or 1)
    walk.run(device, "column_sums", (*inputs, *statistics, workspace if layout.parts else sums, 8 * inner, 4 * inner))
    if layout.parts:
        total = plan_walk(Matrix(walk.parts, 2 * inner, 4), limits, most_values=_SUMS_VALUES, parts=1)
        total.run(device, "column_sums", (workspace, None, None, None, sums, 0, 0), NORMALIZED=0)
    return dx, sums[0], sums[1]
