"""The emulator's speed, as ratios to native code in the same run. Both sides use one thread.

python -m tools.benchmarks.emulator [WORD...]

With words, it runs only the cases whose names have one of them. It needs a C compiler, `cc`.
"""

import ctypes
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import gcnasm
from gcnasm import ops
from gcnasm.emulator.backends.cpu.host import host
from gcnasm.files import ASM
from tools.opencl import KERNELS, compile_kernel

N = 1024
ROUNDS = 9
Job = Callable[[], Any]


class Pair(NamedTuple):
    """The emulator's job, and a native one that gives the same array."""

    ours: Job
    theirs: Job
    other: str


def _normal(*shape: int) -> Any:
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


def _device(target: str = "gfx906", **options: Any) -> Any:
    return gcnasm.open_device("emu", target=target, **{"threads": 1} | options)


def _compiled(file: str, name: str, *flags: str) -> Any:
    return _device().load(compile_kernel((KERNELS / file).read_text(), "gfx906", *flags))[name]


def _into(result: Any, launch: Job) -> Job:
    return lambda: (launch(), result)[1]


def sgemm(target: str = "gfx906", **options: Any) -> Pair:
    (a, b, c, d), device = _normal(4, N, N), _device(target, **options)
    return Pair(lambda: ops.sgemm(a, b, c, device=device), lambda: np.matmul(a, b, d), "OpenBLAS")


def compiled_sgemm(per_lane: int) -> Pair:
    (a, b, c, d), kernel, tiles = (
        _normal(4, N, N),
        _compiled("sgemm.cl", "sgemm", f"-DR={per_lane}"),
        N // 16 // per_lane,
    )
    return Pair(_into(c, lambda: kernel((tiles, tiles), 256, (a, b, c, N))), lambda: np.matmul(a, b, d), "OpenBLAS")


def saxpy() -> Pair:
    x, y = _normal(2, 1 << 24)
    kernel, z = _device().load(gcnasm.assemble(ASM / "saxpy.s", target="gfx906"))["saxpy"], y.copy()
    return Pair(_into(y, lambda: kernel(x.size // 256, 256, (x, y, 1.0, x.size))), lambda: np.add(x, z, z), "np.add")


def reduction() -> Pair:
    x, sums, kernel = _normal(4096, 4096), _normal(4096), _compiled("plain.cl", "reduction", "-DT=float")
    return Pair(_into(sums, lambda: kernel(len(x), 256, (x, sums, x.shape[1]))), lambda: x.sum(1), "np.sum")


def batchnorm(dtype: type) -> Pair:
    x, (scale, bias), device = _normal(64, 128, 28, 28).astype(dtype), _normal(2, 128), _device()

    def plain() -> Any:
        wide = x.astype(np.float32, copy=False)
        mean, variance = wide.mean((0, 2, 3), keepdims=True), wide.var((0, 2, 3), keepdims=True)
        y = (wide - mean) * (scale[:, None, None] / np.sqrt(variance + 1e-5)) + bias[:, None, None]
        return y.astype(dtype, copy=False)

    return Pair(lambda: ops.batchnorm_forward(x, scale, bias, device=device)[0], plain, "NumPy")


def t5_layernorm(*shape: int) -> Pair:
    x, weight, device = _normal(*shape), _normal(shape[-1]), _device()
    return Pair(
        lambda: ops.t5_layernorm(x, weight, device=device)[0],
        lambda: x * (1 / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)) * weight,
        "NumPy",
    )


def transpose() -> Pair:
    x, device = _normal(4000, 4000), _device()
    return Pair(lambda: ops.transpose(x, (1, 0), device=device), lambda: np.ascontiguousarray(x.T), "NumPy")


def branchy() -> Pair:
    (ours, theirs), kernel = np.zeros((2, 1 << 18), np.uint32), _compiled("collatz.h", "paths")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "collatz.so")
        flags = ["-x", "c", "-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, KERNELS / "collatz.h", "-o", library], check=True)
        native = partial(ctypes.CDLL(str(library)).paths, ctypes.c_void_p(theirs.ctypes.data), theirs.size)
    return Pair(_into(ours, lambda: kernel(ours.size // 256, 256, (ours,))), _into(theirs, native), "the same C")


CASES: dict[str, Callable[[], Pair]] = {
    "sgemm 1024³, hand-written": sgemm,
    "sgemm, compiled, 4x4 a lane": partial(compiled_sgemm, 4),
    "sgemm, compiled, 8x8 a lane": partial(compiled_sgemm, 8),
    "sgemm, MFMA, gfx90a": partial(sgemm, "gfx90a"),
    "sgemm, MFMA, gfx942 (small tile)": partial(sgemm, "gfx942"),
    "sgemm, gfx803 (no fused multiply-add)": partial(sgemm, "gfx803"),
    "sgemm with checks": partial(sgemm, check=True),
    "saxpy, 16M": saxpy,
    "reduction, compiled, 16M": reduction,
    "batchnorm f32 64x128x28x28": partial(batchnorm, np.float32),
    "batchnorm f16 64x128x28x28": partial(batchnorm, np.float16),
    "T5 layernorm 4096x1024": partial(t5_layernorm, 4096, 1024),
    "T5 layernorm 64x100000": partial(t5_layernorm, 64, 100_000),
    "T5 layernorm 128x256x512x11": partial(t5_layernorm, 128, 256, 512, 11),
    "transpose f32 4000x4000": transpose,
    "branchy integers, compiled": branchy,
    "two threads, sgemm": lambda: Pair(sgemm(threads=2).ours, sgemm().ours, "one thread"),
}


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    return f"{name} ({host().cpu}, {host().width} lanes at a time)"


def main(words: list[str]) -> None:
    print(
        f"{processor()}. Cold is the first call, which builds and translates; warm is the best of up to {ROUNDS} more.\n"
    )
    print("| kernel | cold, s | warm, s | warm speed | times that of |\n|---|--:|--:|--:|---|")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as cache:
        os.environ["GCNASM_CACHE_DIR"] = cache
        for name, make in CASES.items():
            if not words or any(word in name for word in words):
                ours, theirs, other = make()
                times = [(seconds(ours), seconds(theirs))]
                while len(times) < 4 or (len(times) <= ROUNDS and np.sum(times) < 8):
                    times.append((seconds(ours), seconds(theirs)))
                np.testing.assert_allclose(ours(), theirs(), atol=1e-2, err_msg=name)
                warm, native = np.min(times[1:], axis=0)
                print(f"| {name} | {times[0][0]:.2f} | {warm:.4f} | {native / warm:.2f} | {other} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
