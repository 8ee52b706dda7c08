"""Transposes, by asm/transpose.s. transpose_plan.py chooses the tiles."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import DWORD_BYTES, as_array, kernel_input
from gcnasm.ops.library import ceil_div, choose_device, launch, shipped_kernel, wave_size_of
from gcnasm.ops.transpose_plan import ELEMENT_SIZES, Axis, Plan, plan_transpose
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.launch import whole_number


def transpose(x: ArrayLike, axes: Sequence[int] | None, *, device: Device | None = None) -> Array:
    """`x.transpose(axes)` as a new contiguous array, for any type of 1, 2, 4, 8 or 16 bytes."""
    x = as_array(x, "x")
    device = choose_device(device)
    order = _axis_order(axes, x.ndim)
    if x.dtype.hasobject or x.itemsize not in ELEMENT_SIZES:
        raise LaunchError(f"x must hold plain elements of 1, 2, 4, 8 or 16 bytes, and is {x.dtype}")
    result = np.empty([x.shape[axis] for axis in order], x.dtype)
    if result.size:
        _run(plan_transpose(x.shape, order, x.itemsize, device.limits(), wave_size_of(device)), device, x, result)
    return result


def _axis_order(axes: Sequence[int] | None, count: int) -> list[int]:
    """For each axis of the result, the number of the input's axis. None reverses them, as in NumPy."""
    if axes is None:
        return list(reversed(range(count)))
    if not isinstance(axes, Sequence | np.ndarray):
        raise LaunchError(f"axes must be a sequence of numbers, and is a {type(axes).__name__}")
    given = [whole_number(axis, "each of the axes") for axis in axes]
    order = [axis + count if axis < 0 else axis for axis in given]
    if sorted(order) != list(range(count)):
        raise LaunchError(f"axes is {tuple(given)}, and must name each of the {count} axes of x once")
    return order


def _run(plan: Plan, device: Device, source: Array, result: Array) -> None:
    tile = plan.tile
    tiles_a, tiles_b, _ = plan.grid
    arguments = {
        "axis_count": len(plan.others),
        "source": _as_bytes(kernel_input(source, alignment=min(tile.in_piece, DWORD_BYTES))),
        "result": _as_bytes(result),
        "axes": np.array([_table_entry(axis) for axis in plan.others], np.uint64),
        "in_stride": plan.b.source_step,
        "out_stride": plan.a.result_step if tile.turns else plan.b.result_step,
        "a_steps": _tile_steps(plan.a, tile.a),
        "b_steps": _tile_steps(plan.b, tile.b),
        "tiles_a": tiles_a,
        "tiles_b": tiles_b,
        "last_a": plan.a.size - (tiles_a - 1) * tile.a,
        "last_b": plan.b.size - (tiles_b - 1) * tile.b,
    }
    launch(shipped_kernel(device, "transpose", **tile.defines), plan.grid, tile.wave_size, list(arguments.values()))


def _as_bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _table_entry(axis: Axis) -> tuple[int, ...]:
    """An entry of the kernel's table `axes`. The kernel divides by the size by multiplying with its reciprocal."""
    reciprocal = ceil_div(1 << 64, axis.size)
    return reciprocal, axis.size, axis.source_step, axis.result_step


def _tile_steps(axis: Axis, side: int) -> bytes:
    """The bytes from one tile to the next along an axis, in the source and in the result."""
    return np.array([axis.source_step * side, axis.result_step * side], np.uint64).tobytes()
