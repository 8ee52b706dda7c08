"""The shipped kernels against NumPy in float64."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from gcnasm import ops
from gcnasm.diagnostics import Error
from gcnasm.ops import reference
from gcnasm.ops.library import kernel
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array

Pairs = Sequence[tuple[Array, Array]]  # each result, and what it should be


class Outcome(NamedTuple):
    """`error` is the largest difference, over the largest expected value."""

    source: str
    case: str
    error: float
    tolerance: float
    failure: Error | None = None

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


def _normal(rng: Generator, *shape: int) -> Array:
    return rng.standard_normal(shape, np.float32)


def _saxpy(device: Device, rng: Generator) -> Pairs:
    x, y = _normal(rng, 100_003), _normal(rng, 100_003)
    expected = 2.5 * x.astype(float) + y
    kernel(device, "saxpy")(-(-x.size // 256), 256, (x, y, 2.5, x.size))
    return [(y, expected)]


def _sgemm(device: Device, rng: Generator) -> Pairs:
    a, b = _normal(rng, 16, 256, 24), _normal(rng, 24, 640)
    return [(ops.sgemm(a, b, device=device), a.astype(float) @ b)]


def _ragged_sgemm(device: Device, rng: Generator) -> Pairs:
    a, b, c = _normal(rng, 3, 131, 77), _normal(rng, 3, 197, 77).transpose(0, 2, 1), _normal(rng, 3, 131, 197)
    expected = 0.5 * (a.astype(float) @ b) - 2 * c.astype(float)
    return [(ops.sgemm(a, b, c, alpha=0.5, beta=-2, device=device), expected)]


def _t5_layernorm(shape: tuple[int, ...], dtype: np.dtype[Any], device: Device, rng: Generator) -> Pairs:
    x, weight = _normal(rng, *shape).astype(dtype), _normal(rng, shape[-1]).astype(dtype)
    return list(zip(ops.t5_layernorm(x, weight, device=device), reference.t5_layernorm(x, weight), strict=True))


def _layernorm_backward(shape: tuple[int, ...], is_saved: bool, device: Device, rng: Generator) -> Pairs:
    dy, x, weight = _normal(rng, *shape), _normal(rng, *shape), _normal(rng, shape[-1])
    saved = [one.astype(np.float32) for one in reference.layernorm_statistics(x) if is_saved]
    results = ops.layernorm_backward(dy, x, weight, *saved, device=device)
    return list(zip(results, reference.layernorm_backward(dy, x, weight), strict=True))


def _batchnorm_forward(
    shape: tuple[int, ...], dtype: np.dtype[Any], centre: float, device: Device, rng: Generator
) -> Pairs:
    x, (scale, bias, *running) = (_normal(rng, *shape) + centre).astype(dtype), _normal(rng, 4, shape[1])
    expected = *reference.batchnorm_forward(x, scale, bias), *reference.running_statistics(x, *running)
    results = ops.batchnorm_forward(x, scale, bias, running_mean=running[0], running_var=running[1], device=device)
    return list(zip((*results, *running), expected, strict=True))


def _batchnorm_backward(shape: tuple[int, ...], dtype: np.dtype[Any], device: Device, rng: Generator) -> Pairs:
    (dy, x), scale = _normal(rng, 2, *shape).astype(dtype), _normal(rng, shape[1])
    saved = [one.astype(np.float32) for one in reference.batchnorm_forward(x, scale, scale)[1:]]
    results = ops.batchnorm_backward(dy, x, scale, *saved, device=device)
    return list(zip(results, reference.batchnorm_backward(dy, x, scale, *saved), strict=True))


def _transpose(
    shape: tuple[int, ...], axes: tuple[int, ...], dtype: np.dtype[Any], device: Device, rng: Generator
) -> Pairs:
    x = rng.integers(0, 256, shape).astype(dtype)
    return [(ops.transpose(x, axes, device=device), x.transpose(axes).astype(float))]


_U8, _F16, _F32, _F64 = map(np.dtype, (np.uint8, np.float16, np.float32, np.float64))
_CASES: tuple[tuple[str, str, float, Callable[[Device, Generator], Pairs]], ...] = (
    ("saxpy", "100,003 elements", 1e-6, _saxpy),
    ("sgemm", "16 of 256 x 640 x 24", 1e-5, _sgemm),
    ("sgemm", "3 of 131 x 197 x 77, B transposed, beta -2", 1e-5, _ragged_sgemm),
    ("batchnorm_forward", "f32 9x5x13x11, mean 1,000", 1e-4, partial(_batchnorm_forward, (9, 5, 13, 11), _F32, 1000)),
    ("batchnorm_forward", "f16 16x8x28x28", 1e-3, partial(_batchnorm_forward, (16, 8, 28, 28), _F16, 0)),
    ("batchnorm_backward", "f32 9x5x13x11", 1e-5, partial(_batchnorm_backward, (9, 5, 13, 11), _F32)),
    ("batchnorm_backward", "f16 7x3x7x7", 1e-3, partial(_batchnorm_backward, (7, 3, 7, 7), _F16)),
    ("t5_layernorm", "f32 5,003 rows of 11", 1e-5, partial(_t5_layernorm, (5003, 11), _F32)),
    ("t5_layernorm", "f16 3 rows of 100,000", 1e-3, partial(_t5_layernorm, (3, 100_000), _F16)),
    ("layernorm_backward", "1,301 rows of 1,021", 1e-5, partial(_layernorm_backward, (1301, 1021), False)),
    ("layernorm_backward", "37 rows of 53, saved statistics", 1e-5, partial(_layernorm_backward, (37, 53), True)),
    ("transpose", "f32 3x100x68 by (0, 2, 1)", 0, partial(_transpose, (3, 100, 68), (0, 2, 1), _F32)),
    ("transpose", "u8 5x7x3x48 by (3, 1, 2, 0)", 0, partial(_transpose, (5, 7, 3, 48), (3, 1, 2, 0), _U8)),
    ("transpose", "f64 11x13x17 by (1, 0, 2)", 0, partial(_transpose, (11, 13, 17), (1, 0, 2), _F64)),
)


def verify(device: Device) -> Iterator[Outcome]:
    for source, case, tolerance, run in _CASES:
        try:
            pairs = run(device, np.random.default_rng(0))
        except Error as failure:
            yield Outcome(source, case, np.inf, tolerance, failure)
        else:
            errors = [np.abs(result - expected).max() / np.abs(expected).max() for result, expected in pairs]
            yield Outcome(source, case, float(np.max(errors)), tolerance)
