"""T5 layernorm, and the gradients of plain layernorm, by asm/t5_layernorm.s, layernorm_backward.s and column_sums.s."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import F32_BYTES, FLOATS, array_like, array_of, kernel_input, number_of, vector_of
from gcnasm.ops.library import choose_device, resident
from gcnasm.ops.rows import Matrix, plan_walk
from gcnasm.runtime import Device, DeviceArray
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.launch import whole_number

_SUMS_PER_UNIT = 4096  # how many sums it takes, under way at once, to keep a compute unit busy
_MOST_SUMMED_VALUES = 16  # in one lane of column_sums.s, which has four registers for each

_Buffer = Array | DeviceArray


class _Axes(NamedTuple):
    """A shape, cut into the axes that number the rows and those that are normalized."""

    leading: tuple[int, ...]
    normalized: tuple[int, ...]

    @property
    def rows(self) -> int:
        return math.prod(self.leading)

    @property
    def columns(self) -> int:
        return math.prod(self.normalized)


class _Statistics(NamedTuple):
    """Each row's mean, and 1 / sqrt(variance + eps)."""

    mean: _Buffer
    rstd: _Buffer


class _Workspace(NamedTuple):
    """The floats that `layernorm_backward` allocates: the partial sums first, and then any statistics."""

    parts: int  # runs of rows that are summed apart; 0 if the sums need no second stage
    sums_floats: int
    statistics_floats: int

    @property
    def floats(self) -> int:
        return self.sums_floats + self.statistics_floats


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
    x = array_of(x, "x", *FLOATS)
    eps = number_of(eps, "eps")
    device = choose_device(device)
    axes = _split_axes(x.shape, normalized_dim)
    weight = _weight_input(weight, x, axes)

    y = np.empty(x.shape, x.dtype)
    if not x.size:
        return y, np.full(axes.leading, np.nan, np.float32)
    rstd = np.empty(axes.leading, np.float32)
    walk = plan_walk(Matrix(axes.rows, axes.columns, x.itemsize), device, whole_rows=True)
    arguments = (kernel_input(x), weight, y, rstd, 1 / axes.columns, eps)
    walk.run(device, "t5_layernorm", arguments, COLUMN_ELEMENT=_element_bytes(weight))
    return y, rstd


def layernorm_backward_workspace(
    shape: Sequence[int], normalized_dim: int, has_stats: bool, *, device: Device | None = None
) -> int:
    """The bytes that `layernorm_backward` allocates on this device. They depend on its number of compute units."""
    if not isinstance(shape, Sequence | np.ndarray):
        raise LaunchError(f"shape must be a sequence of sizes, and is a {type(shape).__name__}")
    sizes = tuple(whole_number(size, "each size in shape") for size in shape)
    if any(size < 0 for size in sizes):
        raise LaunchError(f"an array cannot have the shape {sizes}")
    axes = _split_axes(sizes, normalized_dim)
    return F32_BYTES * _plan_workspace(axes, has_stats, choose_device(device).compute_units).floats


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
    x = array_of(x, "x", *FLOATS)
    eps = number_of(eps, "eps")
    device = choose_device(device)
    dy = array_like(dy, "dy", x)
    axes = _split_axes(x.shape, normalized_dim)
    weight = _weight_input(weight, x, axes)
    saved = _saved_statistics(mean, rstd, axes)

    dx = np.empty(x.shape, x.dtype)
    sums = np.zeros((2, *axes.normalized), np.float32)
    dweight, dbias = sums
    if not x.size:
        return dx, dweight, dbias

    layout = _plan_workspace(axes, saved is not None, device.limits().compute_units)
    workspace = device.empty(layout.floats, np.float32) if layout.floats else np.empty(0, np.float32)
    rstd_start = layout.sums_floats + axes.rows
    statistics = saved or _Statistics(mean=workspace[layout.sums_floats : rstd_start], rstd=workspace[rstd_start:])
    device_dy = resident(device, kernel_input(dy))
    device_x = resident(device, kernel_input(x))

    # First dx, and the statistics if they were not saved.
    matrix = Matrix(axes.rows, axes.columns, x.itemsize)
    walk = plan_walk(matrix, device, whole_rows=True)
    arguments = (device_dy, device_x, weight, *statistics, dx, 1 / axes.columns, eps)
    walk.run(device, "layernorm_backward", arguments, COLUMN_ELEMENT=_element_bytes(weight), SAVED=1 if saved else 0)

    # Then dweight and dbias, side by side, for each part of the rows.
    walk = plan_walk(matrix, device, most_values=_MOST_SUMMED_VALUES, parts=layout.parts or 1)
    part_sums = workspace if layout.parts else sums
    dbias_offset = F32_BYTES * axes.columns
    part_step = 2 * dbias_offset
    walk.run(device, "column_sums", (device_dy, device_x, *statistics, part_sums, part_step, dbias_offset))
    if layout.parts:
        _sum_rows(device, Matrix(walk.parts, 2 * axes.columns, F32_BYTES), part_sums, sums)
    return dx, dweight, dbias


def _sum_rows(device: Device, matrix: Matrix, rows: _Buffer, total: Array) -> None:
    """Adds up the rows of a matrix."""
    walk = plan_walk(matrix, device, most_values=_MOST_SUMMED_VALUES, parts=1)
    arguments = {"dy": rows, "x": None, "mean": None, "rstd": None, "sums": total, "sums_step": 0, "second": 0}
    walk.run(device, "column_sums", list(arguments.values()), NORMALIZED=0)


def _split_axes(shape: tuple[int, ...], normalized_dim: int) -> _Axes:
    if not -len(shape) <= whole_number(normalized_dim, "normalized_dim") < len(shape):
        raise LaunchError(f"normalized_dim is {normalized_dim}, and the shape {shape} has no such axis")
    return _Axes(leading=shape[:normalized_dim], normalized=shape[normalized_dim:])


def _weight_input(weight: ArrayLike | None, x: Array, axes: _Axes) -> Array | None:
    """The weights, if there are any, in a type that is at least as wide as that of x."""
    if weight is None:
        return None
    vector = vector_of(weight, "weight", "the normalized axes of x", axes.normalized, FLOATS)
    return kernel_input(vector.astype(np.promote_types(vector.dtype, x.dtype), copy=False))


def _element_bytes(weight: Array | None) -> int:
    return 0 if weight is None else weight.itemsize


def _saved_statistics(mean: ArrayLike | None, rstd: ArrayLike | None, axes: _Axes) -> _Statistics | None:
    if mean is None and rstd is None:
        return None
    if mean is None or rstd is None:
        raise LaunchError("give both mean and rstd, or neither")
    meaning = "the axes of x before normalized_dim"
    return _Statistics(
        mean=kernel_input(vector_of(mean, "mean", meaning, axes.leading)),
        rstd=kernel_input(vector_of(rstd, "rstd", meaning, axes.leading)),
    )


def _plan_workspace(axes: _Axes, has_statistics: bool, compute_units: int) -> _Workspace:
    """Where one sum for each column would leave the device idle, the rows are cut into parts that are summed apart."""
    wanted_sums = _SUMS_PER_UNIT * compute_units
    parts = 0
    if axes.columns <= wanted_sums < axes.columns * axes.rows:
        parts = 1
        # Past the square root of the rows, adding up the parts would take longer than summing each.
        while parts * axes.columns < wanted_sums and parts * parts < axes.rows:
            parts *= 2
    return _Workspace(
        parts=parts,
        sums_floats=2 * axes.columns * parts,  # for dweight and dbias
        statistics_floats=0 if has_statistics else 2 * axes.rows,  # for mean and rstd
    )
