"""The emulator's speed, as ratios to native code in the same run.

python -m tools.bench_emulator
"""

import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

import gcnasm
from gcnasm import ops
from gcnasm.emulator.native.host import host
from tools.opencl import KERNELS, compile_kernel

N = 1024


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main() -> None:
    rng = np.random.default_rng(0)
    a, b, c = (rng.standard_normal((N, N), np.float32) for _ in range(3))
    expected = a.astype(float) @ b
    device = gcnasm.open_device("emu", target="gfx906", threads=1)
    checking = gcnasm.open_device("emu", target="gfx906", check=True)
    compiled = device.load(compile_kernel((KERNELS / "sgemm.cl").read_text(), "gfx906", "-DR=4"))["sgemm"]
    jobs = {
        "asm/sgemm.s": lambda: ops.sgemm(a, b, c, device=device),
        "with --check": lambda: ops.sgemm(a, b, c, device=checking),
        "compiled sgemm": lambda: compiled((N // 64, N // 64), 256, (a, b, c, N)),
    }
    print(f"{host().cpu}, one thread each, {N}^3, best of 5")
    with threadpool_limits(1):
        for name, job in jobs.items():
            c[:] = 0
            ours, theirs = np.min([(seconds(job), seconds(lambda: a @ b)) for _ in range(5)], axis=0)
            np.testing.assert_allclose(c, expected, atol=1e-3)
            print(f"{name:16} {2 * N**3 / ours / 1e9:5.1f} GFLOP/s, {theirs / ours:.3f} times OpenBLAS")


if __name__ == "__main__":
    main()
