"""Matrix products of f16 or bf16, by asm/hgemm.s. A *line* is a row of a or a column of b, as in that file."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import DWORD_BYTES, array_of, as_array
from gcnasm.ops.library import ceil_div, shipped_kernel
from gcnasm.ops.products import (
    BLOCK,
    LARGE_TILE,
    LARGEST_OFFSET,
    LARGEST_SIDE,
    Product,
    memory_of,
    multiply,
    steps_of,
)
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array

_TYPES = ("float16", "bfloat16")
_HALF_BYTES = 2
_DEPTH = 32  # how much of k the kernel takes at a time
_PIECE_ALONG_K = 8  # elements that a lane loads together
_PIECE_ACROSS = 4
_MOST_DEPTH = 1 << 22  # of k in one launch, so that a tile of a copy is within a lane's reach


class _Operand(NamedTuple):
    """A batch of lines, laid out in one of the two ways that the kernel reads."""

    memory: Array
    batch_step: int
    step: int
    is_along_k: bool


def hgemm(
    a: ArrayLike,
    b: ArrayLike,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    device: Device | None = None,
) -> Array:
    """alpha * a @ b + beta * c, where `a` and `b` are both float16 or both ml_dtypes.bfloat16.

    The sums, `c` and the result are float32. In all else it is like `sgemm`.
    """
    a = _halves(a, "a")
    b = _halves(b, "b")
    if a.dtype != b.dtype:
        raise LaunchError(f"a is {a.dtype} and b is {b.dtype}, and they must have one type: convert one with astype()")
    multiplier = partial(_multiply, is_bf16=a.dtype.name == "bfloat16")
    return multiply(multiplier, a.view(np.uint16), b.view(np.uint16), c, alpha, beta, device)


def _halves(value: ArrayLike, name: str) -> Array:
    array = as_array(value, name)
    if array.dtype.name not in _TYPES:
        raise LaunchError(f"{name} must be float16 or bfloat16, and is {array.dtype}: convert it with astype()")
    return array_of(array, name, np.float16) if array.dtype.kind == "f" else array


def _multiply(device: Device, whole: Product, *, is_bf16: bool) -> None:
    for part in whole.cut(device, LARGEST_SIDE, LARGEST_SIDE, _MOST_DEPTH):
        _, m, n = part.c.shape
        _, _, k = part.a.shape
        a = _operand(part.a)
        b = _operand(part.b.mT)
        c_steps = steps_of(part.c)
        arguments = {
            "a": a.memory,
            "b": b.memory,
            "c": memory_of(part.c),
            "a_batch": a.batch_step,
            "b_batch": b.batch_step,
            "c_batch": c_steps.batch,
            "m": m,
            "n": n,
            "k": k,
            "c_row": c_steps.row,
            "a_step": a.step,
            "b_step": b.step,
            "alpha": part.alpha,
            "beta": part.beta,
        }
        kernel = shipped_kernel(
            device, "hgemm", TILE=part.tile, BF16=int(is_bf16), A_ALONG_K=int(a.is_along_k), B_ALONG_K=int(b.is_along_k)
        )
        kernel(part.grid, BLOCK, list(arguments.values()))


def _operand(lines: Array) -> _Operand:
    """A batch of lines where it lies, if the kernel can read it there, and otherwise in a copy."""
    _, count, k = lines.shape
    batch_step, line_step, k_step = steps_of(lines)
    if lines.ctypes.data % DWORD_BYTES == 0 and batch_step % DWORD_BYTES == 0:
        if k_step == _HALF_BYTES and k % _PIECE_ALONG_K == 0 and _is_in_reach(line_step, LARGE_TILE):
            return _Operand(memory_of(lines), batch_step, line_step, is_along_k=True)
        if line_step == _HALF_BYTES and count % _PIECE_ACROSS == 0 and _is_in_reach(k_step, _DEPTH):
            return _Operand(memory_of(lines), batch_step, k_step, is_along_k=False)

    matrices = lines if batch_step else lines[:1]  # one that the batch repeats is copied once
    padded = np.zeros((len(matrices), count, ceil_div(k, _PIECE_ALONG_K) * _PIECE_ALONG_K), lines.dtype)
    padded[..., :k] = matrices
    padded.flags.writeable = False
    steps = steps_of(padded)
    return _Operand(memory_of(padded), steps.batch, steps.row, is_along_k=True)


def _is_in_reach(step: int, count: int) -> bool:
    """Whether a lane can take so many steps of this many bytes."""
    return step % DWORD_BYTES == 0 and step * count < LARGEST_OFFSET
