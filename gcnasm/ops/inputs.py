"""Checks on what the operations are given. Nothing is rounded to another type in silence."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError, join
from gcnasm.runtime.arrays import Array

FLOATS = (np.float32, np.float16)
F32_BYTES = 4
DWORD_BYTES = 4


def as_array(value: ArrayLike, name: str) -> Array:
    try:
        return np.asarray(value)
    except (ValueError, TypeError) as error:
        raise LaunchError(f"{name} cannot be read as an array: {error}") from None


def array_of(value: ArrayLike, name: str, *dtypes: type[Any]) -> Array:
    """An input as an array in this computer's byte order. It must have one of these float types."""
    array = as_array(value, name)
    if array.dtype.kind != "f" or array.dtype.newbyteorder("=") not in dtypes:
        wanted = join((np.dtype(dtype).name for dtype in dtypes), "or")
        raise LaunchError(f"{name} must be {wanted}, and is {array.dtype}: convert it with astype()")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def array_like(value: ArrayLike, name: str, x: Array) -> Array:
    """An input that must have the type and shape of the argument `x`."""
    array = array_of(value, name, x.dtype.type)
    if array.shape != x.shape:
        raise LaunchError(f"{name} has the shape {array.shape}, and must have that of x, {x.shape}")
    return array


def vector_of(
    value: ArrayLike, name: str, meaning: str, shape: tuple[int, ...], dtypes: tuple[type[Any], ...] = (np.float32,)
) -> Array:
    """An input as a flat array. It must have this shape, apart from axes of size 1, or be flat with as many elements.

    `meaning` tells the user where the shape comes from.
    """
    array = array_of(value, name, *dtypes)
    if _without_ones(array.shape) != _without_ones(shape) and array.shape != (math.prod(shape),):
        raise LaunchError(f"{name} has the shape {array.shape}, and must have {shape}, for {meaning}")
    return array.reshape(-1)


def kernel_input(array: Array, alignment: int = DWORD_BYTES) -> Array:
    """An input as a kernel needs it: contiguous, aligned for wide loads, and read-only so that it is not copied back."""
    is_ready = array.flags.c_contiguous and array.ctypes.data % alignment == 0
    ready = array.view() if is_ready else array.copy()
    ready.flags.writeable = False
    return ready


def number_of(value: Any, name: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise LaunchError(f"{name} must be a number, and is a {type(value).__name__}")
    return float(value)


def check_updatable(array: Any, name: str) -> None:
    if not isinstance(array, np.ndarray) or not array.flags.writeable:
        raise LaunchError(f"{name} is updated in place, so it must be a writable NumPy array")


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
