"""The emulator's counts for the shipped kernels, beside plain OpenCL compiled by clang -O3. They are not times.

python -m tools.benchmarks.kernel_counts [TARGET]
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gcnasm import CodeObject, ops
from gcnasm.emulator import Emulator
from gcnasm.isa import parse_target
from gcnasm.ops import reference
from gcnasm.runtime.launch import Profile
from tools.opencl import KERNELS, compile_kernel

_C_TYPES = {"float32": "float", "float16": "half", "uint8": "uchar"}


class Counting(Emulator):
    """Keeps the profile of every launch."""

    def __init__(self, target: str, compute_units: int | None = None) -> None:
        super().__init__(parse_target(target), compute_units)
        self.profiles: list[Profile] = []

    def _load(self, code: CodeObject) -> Any:
        launcher = super()._load(code)

        def counted(kernel: Any, launch: Any) -> Any:
            launch.profile = True
            result = launcher(kernel, launch)
            self.profiles.append(result.profile)
            return result

        return counted


class Counts(NamedTuple):
    instructions: int
    multiply_adds: int
    bytes: int
    conflicts: int


class Case(NamedTuple):
    """`needed` is the bytes of the arrays, once for each pass that the operation must make over them."""

    name: str
    needed: int | None
    ours: Callable[[Counting], Any]
    compiled: Callable[[Counting], Any]


@cache
def _code(file: str, target: str, flag: str) -> CodeObject:
    return compile_kernel((KERNELS / file).read_text(), target, flag)


def _plain(name: str, grid: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...], *sizes: int) -> Callable[..., Any]:
    def run(device: Counting) -> Any:
        code = _code("plain.cl", str(device.target), f"-DT={_C_TYPES[inputs[0].dtype.name]}")
        results = [np.empty(one.shape, one.dtype) for one in outputs]
        device.load(code)[name](grid, 256, (*inputs, *results, *sizes))
        return results

    return run


def _normal(dtype: str, *shape: int) -> Any:
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32).astype(dtype)


def _name(kernel: str, x: Any) -> str:
    return f"{kernel} {x.dtype.kind}{8 * x.itemsize} {'x'.join(map(str, x.shape))}"


def sgemm(n: int, per_lane: int) -> Case:
    a, b = _normal("float32", 2, n, n)

    def compiled(device: Counting) -> Any:
        c, tiles = np.empty_like(a), n // (16 * per_lane)
        device.load(_code("sgemm.cl", str(device.target), f"-DR={per_lane}"))["sgemm"](
            (tiles, tiles), 256, (a, b, c, n)
        )
        return [c]

    return Case(f"sgemm {n}³", None, lambda device: [ops.sgemm(a, b, device=device)], compiled)


def batchnorm(dtype: str, *shape: int) -> Iterator[Case]:
    (dy, x), (scale, bias) = _normal(dtype, 2, *shape), _normal("float32", 2, shape[1])
    saved = [one.astype(np.float32) for one in reference.batchnorm_forward(x, scale, bias)[1:]]
    sizes = shape[0], shape[1], shape[2] * shape[3]
    yield Case(
        _name("batchnorm forward", x),
        3 * x.nbytes,
        lambda device: ops.batchnorm_forward(x, scale, bias, device=device),
        _plain("batchnorm_forward", shape[1], (x, scale, bias), (x, scale, scale), *sizes),
    )
    yield Case(
        _name("batchnorm backward", x),
        5 * x.nbytes,
        lambda device: ops.batchnorm_backward(dy, x, scale, *saved, device=device),
        _plain("batchnorm_backward", shape[1], (dy, x, scale, *saved), (x, scale, scale), *sizes),
    )


def t5_layernorm(dtype: str, rows: int, n: int, *, is_streamed: bool = False) -> Case:
    x, weight, rstd = _normal(dtype, rows, n), _normal(dtype, n), np.empty(rows, np.float32)
    return Case(
        _name("T5 layernorm", x),
        (4 if is_streamed else 2) * x.nbytes + rstd.nbytes,
        lambda device: ops.t5_layernorm(x, weight, device=device),
        _plain("t5_layernorm", rows, (x, weight), (x, rstd), n),
    )


def layernorm_backward(rows: int, n: int) -> Case:
    (dy, x), weight = _normal("float32", 2, rows, n), _normal("float32", n)
    saved = [one.astype(np.float32) for one in reference.layernorm_statistics(x)]
    gradient = _plain("layernorm_backward", rows, (dy, x, weight, *saved), (x,), n)
    sums = _plain("layernorm_sums", -(-n // 256), (dy, x, *saved), (weight, weight), rows, n)
    return Case(
        _name("layernorm backward", x),
        5 * x.nbytes + 16 * rows,
        lambda device: ops.layernorm_backward(dy, x, weight, *saved, device=device),
        lambda device: gradient(device) + sums(device),
    )


def transpose(dtype: str, batch: int, rows: int, columns: int) -> Case:
    x = abs(_normal("float32", batch, rows, columns) * 40).astype(dtype)
    grid = -(-columns // 32), -(-rows // 32), batch
    return Case(
        _name("transpose", x),
        2 * x.nbytes,
        lambda device: [ops.transpose(x, (0, 2, 1), device=device)],
        _plain("transpose", grid, (x,), (x.mT,), rows, columns),
    )


def count(case: Case, device: Counting) -> tuple[Counts, Counts]:
    """Ours, and the compiled kernel's. Their results must agree."""
    counts, results = [], []
    for job in (case.ours, case.compiled):
        device.profiles.clear()
        results.append(job(device))
        rows = [
            (
                one.instructions,
                one.by_class.get("multiply-add", 0),
                one.bytes_read + one.bytes_written,
                one.bank_conflicts,
            )
            for one in device.profiles
        ]
        counts.append(Counts(*map(sum, zip(*rows, strict=True))))
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3 * abs(theirs).max(), err_msg=case.name)
    return counts[0], counts[1]


def _cases() -> Iterator[Case]:
    yield sgemm(1024, 8)
    yield sgemm(256, 4)
    for dtype in ("float32", "float16"):
        yield from batchnorm(dtype, 64, 128, 28, 28)
    yield t5_layernorm("float32", 131_072, 11)
    yield t5_layernorm("float32", 4096, 1024)
    yield t5_layernorm("float16", 4096, 1024)
    yield t5_layernorm("float32", 64, 100_000, is_streamed=True)
    yield layernorm_backward(8192, 1024)
    yield from (
        transpose("float32", 1, 2048, 2048),
        transpose("float16", 64, 128, 784),
        transpose("uint8", 1, 2048, 2048),
    )


def main(target: str = "gfx906") -> None:
    device = Counting(target)
    print("| operation | instructions | compiled | bytes over those needed | compiled | bank conflicts | compiled |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in _cases():
        both = count(case, device)
        name = (
            case.name
            if case.needed
            else f"{case.name}, {both[0].multiply_adds / both[0].instructions:.1%} multiply-adds"
        )
        cells = [f"{one.instructions:,}" for one in both]
        cells += [f"{one.bytes / case.needed - 1:.1%}" if case.needed else "" for one in both]
        print(f"| {' | '.join([name, *cells, *(f'{one.conflicts:,}' for one in both)])} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:2])
