"""The emulator's counts for the shipped kernels, beside those of plain OpenCL compiled by clang -O3. They are not times.

python -m tools.benchmarks.kernel_counts [TARGET]
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gcnasm import CodeObject, ops
from gcnasm.emulator import Emulator
from gcnasm.isa import parse_target
from gcnasm.ops import reference
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.launch import LaunchResult, Profile
from tools.opencl import KERNELS, compile_kernel

_C_TYPES = {"float32": "float", "float16": "half", "uint8": "uchar"}
# These follow from the OpenCL sources in tools/kernels/.
_BLOCK = 256
_SGEMM_BLOCK_SIDE = 16  # lanes
_TRANSPOSE_TILE = 32

_TOLERANCE = 2e-3  # of the largest result
_COLUMNS = (
    "operation",
    "instructions, shipped",
    "instructions, OpenCL",
    "extra bytes, shipped",
    "extra bytes, OpenCL",
    "bank conflicts, shipped",
    "bank conflicts, OpenCL",
)


class ProfilingEmulator(Emulator):
    """An emulator that profiles every launch, and keeps the profiles."""

    def __init__(self, target: str, compute_units: int | None = None) -> None:
        super().__init__(parse_target(target), compute_units)
        self.profiles: list[Profile] = []

    def dispatch(self, *args: Any, **options: Any) -> LaunchResult:
        options["profile"] = True
        result = super().dispatch(*args, **options)
        self.profiles.append(result.profile)
        return result


Implementation = Callable[[ProfilingEmulator], Sequence[Array]]  # runs an operation, and gives its results


class Case(NamedTuple):
    """One operation on inputs of one size, done in two ways."""

    name: str
    needed_bytes: int | None  # those of the large arrays, once for each pass that the operation must make over them
    shipped: Implementation
    opencl: Implementation


class Counts(NamedTuple):
    """The sums over all the launches of one implementation."""

    instructions: int
    multiply_adds: int
    bytes: int  # read and written
    conflicts: int  # extra cycles of LDS

    @classmethod
    def of(cls, profiles: list[Profile]) -> "Counts":
        return cls(
            instructions=sum(profile.instructions for profile in profiles),
            multiply_adds=sum(profile.by_class.get("multiply-add", 0) for profile in profiles),
            bytes=sum(profile.bytes_read + profile.bytes_written for profile in profiles),
            conflicts=sum(profile.bank_conflicts for profile in profiles),
        )


class Comparison(NamedTuple):
    """The counts of both implementations of a case."""

    shipped: Counts
    opencl: Counts


def sgemm(n: int, lane_side: int) -> Case:
    """Square matrices. A lane of the OpenCL kernel makes a square of results with this side."""
    a, b = _normal("float32", 2, n, n)

    def opencl(device: ProfilingEmulator) -> list[Array]:
        c = np.empty_like(a)
        tiles = n // (_SGEMM_BLOCK_SIDE * lane_side)
        code = _compiled("sgemm.cl", str(device.target), f"-DR={lane_side}")
        device.load(code)["sgemm"]((tiles, tiles), _BLOCK, (a, b, c, n))
        return [c]

    return Case(f"sgemm {n}³", None, lambda device: [ops.sgemm(a, b, device=device)], opencl)


def batchnorm(dtype: str, *shape: int) -> Iterator[Case]:
    """The forward pass, and the backward pass."""
    batch, channels, height, width = shape
    dy, x = _normal(dtype, 2, *shape)
    scale, bias = _normal("float32", 2, channels)
    _, mean, inv_std = (result.astype(np.float32) for result in reference.batchnorm_forward(x, scale, bias))
    sizes = (batch, channels, height * width)
    yield Case(
        name=_case_name("batchnorm forward", x),
        needed_bytes=3 * x.nbytes,
        shipped=lambda device: ops.batchnorm_forward(x, scale, bias, device=device),
        opencl=_plain_kernel("batchnorm_forward", channels, (x, scale, bias), (x, scale, scale), sizes),
    )
    yield Case(
        name=_case_name("batchnorm backward", x),
        needed_bytes=5 * x.nbytes,
        shipped=lambda device: ops.batchnorm_backward(dy, x, scale, mean, inv_std, device=device),
        opencl=_plain_kernel("batchnorm_backward", channels, (dy, x, scale, mean, inv_std), (x, scale, scale), sizes),
    )


def t5_layernorm(dtype: str, rows: int, columns: int, *, is_streamed: bool = False) -> Case:
    """With `is_streamed` the rows are too long for registers, so x is read twice, and the weights for every row."""
    x = _normal(dtype, rows, columns)
    weight = _normal(dtype, columns)
    rstd = np.empty(rows, np.float32)
    passes = 4 if is_streamed else 2
    return Case(
        name=_case_name("T5 layernorm", x),
        needed_bytes=passes * x.nbytes + rstd.nbytes,
        shipped=lambda device: ops.t5_layernorm(x, weight, device=device),
        opencl=_plain_kernel("t5_layernorm", rows, (x, weight), (x, rstd), (columns,)),
    )


def layernorm_backward(rows: int, columns: int) -> Case:
    dy, x = _normal("float32", 2, rows, columns)
    weight = _normal("float32", columns)
    mean, rstd = (statistic.astype(np.float32) for statistic in reference.layernorm_statistics(x))
    gradient = _plain_kernel("layernorm_backward", rows, (dy, x, weight, mean, rstd), (x,), (columns,))
    groups = math.ceil(columns / _BLOCK)
    sums = _plain_kernel("layernorm_sums", groups, (dy, x, mean, rstd), (weight, weight), (rows, columns))
    return Case(
        name=_case_name("layernorm backward", x),
        needed_bytes=5 * x.nbytes + 2 * (mean.nbytes + rstd.nbytes),
        shipped=lambda device: ops.layernorm_backward(dy, x, weight, mean, rstd, device=device),
        opencl=lambda device: [*gradient(device), *sums(device)],
    )


def transpose(dtype: str, batch: int, rows: int, columns: int) -> Case:
    x = abs(_normal("float32", batch, rows, columns) * 40).astype(dtype)  # which spreads over the values of a byte
    grid = (math.ceil(columns / _TRANSPOSE_TILE), math.ceil(rows / _TRANSPOSE_TILE), batch)
    return Case(
        name=_case_name("transpose", x),
        needed_bytes=2 * x.nbytes,
        shipped=lambda device: [ops.transpose(x, (0, 2, 1), device=device)],
        opencl=_plain_kernel("transpose", grid, (x,), (x.mT,), (rows, columns)),
    )


def count(case: Case, device: ProfilingEmulator) -> Comparison:
    """Runs both implementations, and checks that their results agree."""
    device.profiles.clear()
    shipped_results = case.shipped(device)
    shipped = Counts.of(device.profiles)

    device.profiles.clear()
    opencl_results = case.opencl(device)
    opencl = Counts.of(device.profiles)

    for result, expected in zip(shipped_results, opencl_results, strict=True):
        np.testing.assert_allclose(result, expected, atol=_TOLERANCE * abs(expected).max(), err_msg=case.name)
    return Comparison(shipped, opencl)


@cache
def _compiled(file: str, target: str, flag: str) -> CodeObject:
    return compile_kernel((KERNELS / file).read_text(), target, flag)


def _plain_kernel(
    name: str, grid: Any, inputs: tuple[Array, ...], outputs_like: tuple[Array, ...], sizes: tuple[int, ...]
) -> Implementation:
    """A kernel of plain.cl, for the type of its first input. Each output is a new array like one of `outputs_like`."""

    def run(device: ProfilingEmulator) -> list[Array]:
        code = _compiled("plain.cl", str(device.target), f"-DT={_C_TYPES[inputs[0].dtype.name]}")
        outputs = [np.empty(model.shape, model.dtype) for model in outputs_like]
        device.load(code)[name](grid, _BLOCK, (*inputs, *outputs, *sizes))
        return outputs

    return run


def _normal(dtype: str, *shape: int) -> Array:
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32).astype(dtype)


def _case_name(operation: str, x: Array) -> str:
    return f"{operation} {x.dtype.kind}{8 * x.itemsize} {'x'.join(map(str, x.shape))}"


def _cases() -> Iterator[Case]:
    yield sgemm(1024, lane_side=8)
    yield sgemm(256, lane_side=4)
    yield from batchnorm("float32", 64, 128, 28, 28)
    yield from batchnorm("float16", 64, 128, 28, 28)
    yield t5_layernorm("float32", 131_072, 11)
    yield t5_layernorm("float32", 4096, 1024)
    yield t5_layernorm("float16", 4096, 1024)
    yield t5_layernorm("float32", 64, 100_000, is_streamed=True)
    yield layernorm_backward(8192, 1024)
    yield transpose("float32", 1, 2048, 2048)
    yield transpose("float16", 64, 128, 784)
    yield transpose("uint8", 1, 2048, 2048)


def _cells(case: Case, comparison: Comparison) -> list[str]:
    """One row of the table, in the order of _COLUMNS."""
    if case.needed_bytes:
        name = case.name
        extra_bytes = [f"{counts.bytes / case.needed_bytes - 1:.1%}" for counts in comparison]
    else:
        name = f"{case.name}, {comparison.shipped.multiply_adds / comparison.shipped.instructions:.1%} multiply-adds"
        extra_bytes = ["", ""]
    instructions = [f"{counts.instructions:,}" for counts in comparison]
    conflicts = [f"{counts.conflicts:,}" for counts in comparison]
    return [name, *instructions, *extra_bytes, *conflicts]


def main(target: str = "gfx906") -> None:
    device = ProfilingEmulator(target)
    print(f"| {' | '.join(_COLUMNS)} |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in _cases():
        print(f"| {' | '.join(_cells(case, count(case, device)))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:2])
