"""The shipped kernels against NumPy in float64."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gcnasm import ops
from gcnasm.diagnostics import Error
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
    a, b = _normal(rng, 256, 256), _normal(rng, 256, 256)
    return [(ops.sgemm(a, b, device=device), a.astype(float) @ b)]


def _ragged_sgemm(device: Device, rng: Generator) -> Pairs:
    a, b, c = _normal(rng, 3, 131, 77), _normal(rng, 3, 197, 77).transpose(0, 2, 1), _normal(rng, 3, 131, 197)
    expected = 0.5 * (a.astype(float) @ b) - 2 * c.astype(float)
    return [(ops.sgemm(a, b, c, alpha=0.5, beta=-2, device=device), expected)]


_CASES: tuple[tuple[str, str, float, Callable[[Device, Generator], Pairs]], ...] = (
    ("saxpy", "100,003 elements", 1e-6, _saxpy),
    ("sgemm", "256 x 256 x 256", 1e-5, _sgemm),
    ("sgemm", "3 of 131 x 197 x 77, B transposed, beta -2", 1e-5, _ragged_sgemm),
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
