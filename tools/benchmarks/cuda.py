"""The speed of AMD kernels on a CUDA GPU, as ratios to cuBLAS and to a copy in the same run.

python -m tools.benchmarks.cuda [WORD...]

With words, it runs only the cases whose names have one of them. It needs PyTorch, which gives the baselines.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch

import gcnasm
from gcnasm import ops
from gcnasm.files import ASM
from tools.opencl import KERNELS, compile_kernel

N = 4096  # the side of the matrices
ELEMENTS = 1 << 26  # of the streams, which are far larger than any cache
BLOCK = 256
ROUNDS = 15
_TOLERANCE = 1e-5  # of the error's norm, beside that of a float64 result


class Result(NamedTuple):
    """In seconds, for the same arithmetic or the same bytes."""

    emulated: float
    baseline: float
    baseline_name: str
    rate: str


def _normal(*shape: int, dtype: Any = np.float32) -> Any:
    return np.random.default_rng().standard_normal(shape, np.float32).astype(dtype)


def _native_seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        job()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1000)
    return statistics.median(times)


def _emulated_seconds(device: Any, job: Callable[[], Any], expected: Any) -> float:
    """The job's result is checked. It then runs again with each of its launches repeated, while its arrays are on the GPU."""
    error = torch.linalg.norm(torch.as_tensor(job()).cuda() - expected) / torch.linalg.norm(expected)
    assert error < _TOLERANCE, f"the result is off by {error:.1e}"
    medians = []
    dispatch = device.dispatch

    def repeated(*launch: Any, **options: Any) -> Any:
        results = [dispatch(*launch, **options) for _ in range(ROUNDS)]
        medians.append(statistics.median(result.seconds for result in results))
        return results[-1]

    with mock.patch.object(device, "dispatch", repeated):
        job()
    return sum(medians)


def _wide(array: Any) -> Any:
    return torch.from_numpy(array).cuda().double()


def _product(device: Any, job: Callable[[Any, Any], Any], dtype: Any = np.float32) -> Result:
    a, b = _normal(2, N, N, dtype=dtype)
    seconds = _emulated_seconds(device, lambda: job(a, b), _wide(a) @ _wide(b))
    baseline = _native_seconds(partial(torch.matmul, _wide(a).float(), _wide(b).float()))
    return Result(seconds, baseline, "cuBLAS in f32", f"{2 * N**3 / seconds / 1e12:.1f} TFLOP/s")


def _stream(seconds: float, bytes_moved: int) -> Result:
    source = torch.randn(bytes_moved // 8, device="cuda")
    baseline = _native_seconds(partial(torch.empty_like(source).copy_, source))
    return Result(seconds, baseline, "a copy", f"{bytes_moved / seconds / 1e12:.2f} TB/s")


def sgemm() -> Result:
    device = gcnasm.open_device("cuda", target="gfx906")
    return _product(device, partial(ops.sgemm, device=device))


def compiled_sgemm(per_lane: int) -> Result:
    """Each of a workgroup's 16x16 lanes computes a square of results, whose side is `per_lane`."""
    device = gcnasm.open_device("cuda")
    kernel = device.load(compile_kernel((KERNELS / "sgemm.cl").read_text(), "gfx906", f"-DR={per_lane}"))["sgemm"]

    def job(a: Any, b: Any) -> Any:
        c = np.full((N, N), np.nan, np.float32)
        kernel((N // (16 * per_lane),) * 2, BLOCK, (a, b, c, N))
        return c

    return _product(device, job)


def hgemm() -> Result:
    device = gcnasm.open_device("cuda", target="gfx942")
    return _product(device, partial(ops.hgemm, device=device), np.float16)


def saxpy() -> Result:
    device = gcnasm.open_device("cuda")
    kernel = device.load(gcnasm.assemble(ASM / "saxpy.s", target="gfx906"))["saxpy"]
    x, y = torch.randn(2, ELEMENTS, device="cuda")

    def job() -> Any:
        kernel(ELEMENTS // BLOCK, BLOCK, (x, y, 0.5, ELEMENTS))
        return y

    return _stream(_emulated_seconds(device, job, 0.5 * x.double() + y), 3 * x.nbytes)


def t5_layernorm() -> Result:
    device = gcnasm.open_device("cuda", target="gfx906")
    x = _normal(ELEMENTS // 1024, 1024)
    weight = _normal(1024)
    expected = _wide(x) * torch.rsqrt((_wide(x) ** 2).mean(1, keepdim=True) + 1e-5) * _wide(weight)
    return _stream(
        _emulated_seconds(device, lambda: ops.t5_layernorm(x, weight, device=device)[0], expected), 2 * x.nbytes
    )


_FIRST_LAUNCH = f"""
import time, numpy, gcnasm, gcnasm.ops
device = gcnasm.open_device("cuda", target="gfx906")
a = numpy.ones(({N}, {N}), numpy.float32)
started = time.perf_counter()
gcnasm.ops.sgemm(a, a, device=device)
print(time.perf_counter() - started)
"""


def first_launch() -> list[float]:
    """Of ops.sgemm in a new process, with its build and its copies: from empty caches, gcnasm's and the driver's; then again."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"GCNASM_CACHE_DIR": folder, "CUDA_CACHE_PATH": folder}
        return [
            float(subprocess.check_output([sys.executable, "-c", _FIRST_LAUNCH], env=environment)) for _ in range(2)
        ]


CASES: dict[str, Callable[[], Result]] = {
    "asm/sgemm.s for gfx906": sgemm,
    "compiled sgemm, 8x8 for each lane": partial(compiled_sgemm, 8),
    "compiled sgemm, 4x4 for each lane": partial(compiled_sgemm, 4),
    "saxpy": saxpy,
    "T5 layernorm": t5_layernorm,
    "asm/hgemm.s for gfx942": hgemm,
}


def main() -> None:
    words = sys.argv[1:] or [""]
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}\n\n| kernel | rate | times | of |\n|---|--:|--:|---|")
    for name, case in CASES.items():
        if any(word in name for word in words):
            result = case()
            print(
                f"| {name} | {result.rate} | {result.baseline / result.emulated:.2f} | {result.baseline_name} |",
                flush=True,
            )
    if any(word in "first launch" for word in words):
        cold, cached = first_launch()
        print(f"\nThe first launch of asm/sgemm.s takes {cold:.1f} s, and {cached:.1f} s from the caches.")


if __name__ == "__main__":
    main()
