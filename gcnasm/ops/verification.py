"""Runs the shipped kernels, and compares their results with NumPy's in float64."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from gcnasm import ops
from gcnasm.diagnostics import Error
from gcnasm.ops import reference
from gcnasm.ops.library import ceil_div, shipped_kernel
from gcnasm.runtime import Device
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.number_types import dtype_named

_SAXPY_BLOCK = 256


class Outcome(NamedTuple):
    """How one case came out."""

    source: str
    case: str
    error: float  # the largest difference, divided by the largest expected value
    tolerance: float
    failure: Error | None = None  # what was raised in place of a result

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


class _Comparison(NamedTuple):
    """An operation's results, and in the same order, what they should be."""

    results: Iterable[Array]
    expected: Iterable[Array]


class _Case(NamedTuple):
    """One run of the kernels in one source."""

    source: str
    description: str
    tolerance: float
    run: Callable[[Device, Generator], _Comparison]


def verify(device: Device) -> Iterator[Outcome]:
    """Runs every case on a device. An error in one does not stop the others."""
    for case in _CASES:
        try:
            comparison = case.run(device, np.random.default_rng(0))
        except Error as failure:
            yield Outcome(case.source, case.description, np.inf, case.tolerance, failure)
        else:
            yield Outcome(case.source, case.description, _largest_error(comparison), case.tolerance)


def _largest_error(comparison: _Comparison) -> float:
    errors = [
        np.abs(result - expected).max() / np.abs(expected).max()
        for result, expected in zip(comparison.results, comparison.expected, strict=True)
    ]
    return float(np.max(errors))  # which keeps a NaN, as Python's max may not


def _normal(rng: Generator, *shape: int) -> Array:
    return rng.standard_normal(shape, np.float32)


def _saxpy(device: Device, rng: Generator) -> _Comparison:
    x = _normal(rng, 100_003)
    y = _normal(rng, 100_003)
    expected = 2.5 * x.astype(float) + y
    shipped_kernel(device, "saxpy")(ceil_div(x.size, _SAXPY_BLOCK), _SAXPY_BLOCK, (x, y, 2.5, x.size))
    return _Comparison([y], [expected])


def _sgemm(device: Device, rng: Generator) -> _Comparison:
    a = _normal(rng, 16, 256, 24)
    b = _normal(rng, 24, 640)
    return _Comparison([ops.sgemm(a, b, device=device)], [a.astype(float) @ b])


def _ragged_sgemm(device: Device, rng: Generator) -> _Comparison:
    a = _normal(rng, 3, 131, 77)
    b = _normal(rng, 3, 197, 77).mT
    c = _normal(rng, 3, 131, 197)
    expected = 0.5 * (a.astype(float) @ b) - 2 * c.astype(float)
    return _Comparison([ops.sgemm(a, b, c, alpha=0.5, beta=-2, device=device)], [expected])


def _hgemm(device: Device, rng: Generator) -> _Comparison:
    a = _normal(rng, 16, 256, 72).astype(np.float16)
    b = _normal(rng, 72, 640).astype(np.float16)
    return _Comparison([ops.hgemm(a, b, device=device)], [a.astype(float) @ b.astype(float)])


def _ragged_hgemm(device: Device, rng: Generator) -> _Comparison:
    a = _normal(rng, 3, 131, 77).astype(dtype_named("bfloat16"))
    b = _normal(rng, 3, 197, 77).astype(dtype_named("bfloat16")).mT
    c = _normal(rng, 3, 131, 197)
    expected = 0.5 * (a.astype(float) @ b.astype(float)) - 2 * c.astype(float)
    return _Comparison([ops.hgemm(a, b, c, alpha=0.5, beta=-2, device=device)], [expected])


def _t5_layernorm(device: Device, rng: Generator, *, shape: tuple[int, ...], dtype: DTypeLike) -> _Comparison:
    x = _normal(rng, *shape).astype(dtype)
    weight = _normal(rng, shape[-1]).astype(dtype)
    return _Comparison(ops.t5_layernorm(x, weight, device=device), reference.t5_layernorm(x, weight))


def _layernorm_backward(device: Device, rng: Generator, *, shape: tuple[int, ...], is_saved: bool) -> _Comparison:
    dy = _normal(rng, *shape)
    x = _normal(rng, *shape)
    weight = _normal(rng, shape[-1])
    saved = [statistic.astype(np.float32) for statistic in reference.layernorm_statistics(x)] if is_saved else []
    results = ops.layernorm_backward(dy, x, weight, *saved, device=device)
    return _Comparison(results, reference.layernorm_backward(dy, x, weight))


def _batchnorm_forward(
    device: Device, rng: Generator, *, shape: tuple[int, ...], dtype: DTypeLike, mean: float = 0
) -> _Comparison:
    x = (_normal(rng, *shape) + mean).astype(dtype)
    scale, bias, running_mean, running_var = _normal(rng, 4, shape[1])
    expected = (
        *reference.batchnorm_forward(x, scale, bias),
        *reference.running_statistics(x, running_mean, running_var),
    )
    results = ops.batchnorm_forward(x, scale, bias, running_mean=running_mean, running_var=running_var, device=device)
    return _Comparison((*results, running_mean, running_var), expected)


def _batchnorm_backward(device: Device, rng: Generator, *, shape: tuple[int, ...], dtype: DTypeLike) -> _Comparison:
    dy, x = _normal(rng, 2, *shape).astype(dtype)
    scale = _normal(rng, shape[1])
    _, mean, inv_std = (result.astype(np.float32) for result in reference.batchnorm_forward(x, scale, bias=scale))
    results = ops.batchnorm_backward(dy, x, scale, mean, inv_std, device=device)
    return _Comparison(results, reference.batchnorm_backward(dy, x, scale, mean, inv_std))


def _transpose(
    device: Device, rng: Generator, *, shape: tuple[int, ...], axes: tuple[int, ...], dtype: DTypeLike
) -> _Comparison:
    x = rng.integers(0, 256, shape).astype(dtype)
    return _Comparison([ops.transpose(x, axes, device=device)], [x.transpose(axes).astype(float)])


_CASES = (
    _Case("saxpy", "100,003 elements", 1e-6, _saxpy),
    _Case("sgemm", "16 of 256 x 640 x 24", 1e-5, _sgemm),
    _Case("sgemm", "3 of 131 x 197 x 77, B transposed, beta -2", 1e-5, _ragged_sgemm),
    _Case("hgemm", "f16 16 of 256 x 640 x 72", 1e-5, _hgemm),
    _Case("hgemm", "bf16 3 of 131 x 197 x 77, B transposed, beta -2", 1e-5, _ragged_hgemm),
    _Case(
        "batchnorm_forward",
        "f32 9x5x13x11, mean 1,000",
        1e-4,
        partial(_batchnorm_forward, shape=(9, 5, 13, 11), dtype=np.float32, mean=1000),
    ),
    _Case(
        "batchnorm_forward",
        "f16 16x8x28x28",
        1e-3,
        partial(_batchnorm_forward, shape=(16, 8, 28, 28), dtype=np.float16),
    ),
    _Case(
        "batchnorm_backward",
        "f32 9x5x13x11",
        1e-5,
        partial(_batchnorm_backward, shape=(9, 5, 13, 11), dtype=np.float32),
    ),
    _Case(
        "batchnorm_backward", "f16 7x3x7x7", 1e-3, partial(_batchnorm_backward, shape=(7, 3, 7, 7), dtype=np.float16)
    ),
    _Case("t5_layernorm", "f32 5,003 rows of 11", 1e-5, partial(_t5_layernorm, shape=(5003, 11), dtype=np.float32)),
    _Case("t5_layernorm", "f16 3 rows of 100,000", 1e-3, partial(_t5_layernorm, shape=(3, 100_000), dtype=np.float16)),
    _Case(
        "layernorm_backward",
        "1,301 rows of 1,021",
        1e-5,
        partial(_layernorm_backward, shape=(1301, 1021), is_saved=False),
    ),
    _Case(
        "layernorm_backward",
        "37 rows of 53, saved statistics",
        1e-5,
        partial(_layernorm_backward, shape=(37, 53), is_saved=True),
    ),
    _Case(
        "transpose",
        "f32 3x100x68 by (0, 2, 1)",
        0,
        partial(_transpose, shape=(3, 100, 68), axes=(0, 2, 1), dtype=np.float32),
    ),
    _Case(
        "transpose",
        "u8 5x7x3x48 by (3, 1, 2, 0)",
        0,
        partial(_transpose, shape=(5, 7, 3, 48), axes=(3, 1, 2, 0), dtype=np.uint8),
    ),
    _Case(
        "transpose",
        "f64 11x13x17 by (1, 0, 2)",
        0,
        partial(_transpose, shape=(11, 13, 17), axes=(1, 0, 2), dtype=np.float64),
    ),
)
