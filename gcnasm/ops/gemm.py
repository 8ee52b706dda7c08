"""Matrix products in f32, by asm/sgemm.s."""

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.ops.inputs import array_of
from gcnasm.ops.library import shipped_kernel
from gcnasm.ops.products import BLOCK, LARGEST_OFFSET, Product, longest_side, memory_of, multiply, steps_of
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array

_DEPTH = 8  # how much of k the kernel takes at a time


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
    return multiply(_multiply, array_of(a, "a", np.float32), array_of(b, "b", np.float32), c, alpha, beta, device)


def _multiply(device: Device, whole: Product) -> None:
    """Multiplies in one launch, or in several if the grid or a lane's offsets would pass their limits."""
    _, _, k = whole.a.shape
    a_steps = steps_of(whole.a)
    b_steps = steps_of(whole.b)
    is_depth_in_reach = max(a_steps.column, b_steps.row) * _DEPTH < LARGEST_OFFSET
    most_depth = max(k, 1) if is_depth_in_reach else 1
    for part in whole.cut(device, longest_side(a_steps.row), longest_side(b_steps.column), most_depth):
        _launch(device, part)


def _launch(device: Device, part: Product) -> None:
    _, m, n = part.c.shape
    _, _, k = part.a.shape
    a_steps = steps_of(part.a)
    b_steps = steps_of(part.b)
    c_steps = steps_of(part.c)
    arguments = {
        "a": memory_of(part.a),
        "b": memory_of(part.b),
        "c": memory_of(part.c),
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
        "alpha": part.alpha,
        "beta": part.beta,
    }
    shipped_kernel(device, "sgemm", TILE=part.tile)(part.grid, BLOCK, list(arguments.values()))
