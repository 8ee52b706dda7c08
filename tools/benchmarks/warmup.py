"""What the emulator costs before it is fast: a short run as a whole process, and translation as kernels grow.

python -m tools.benchmarks.warmup
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gcnasm
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.backends.cpu.translator import Tiering, tiering
from tools.benchmarks.lint import seconds, source

ROUNDS = 7


def short_run(path: Path) -> float:
    """Each round has a kernel that the cache has not seen, and the interpreter that it has."""
    times = []
    for round_number in range(ROUNDS + 1):
        path.write_text(source(1000 - 128, seed=round_number))
        command = ["run", path, "--target", "gfx906", "--grid", 4, "--block", 64, "zeros:u32:4096"]
        ours = seconds(sys.executable, "-m", "gcnasm", *command, rounds=1)
        times.append((ours, seconds(sys.executable, "-c", "import numpy", rounds=1)))
    ours, theirs = np.min(times[1:], axis=0)
    return float(ours / theirs)


def translation(path: Path, instructions: int) -> float:
    """The seconds to translate every block, with no samples to go by."""
    path.write_text(source(instructions, seed=instructions))
    code = gcnasm.assemble(path, target="gfx906")
    program = Program(code, code.kernels["k"])
    tiers, visits = Tiering(program), np.full(len(program.table), 10**6, np.uint64)
    tiering.SAMPLES, start = 0, time.perf_counter()
    for _ in range(instructions // 1000 + 2):
        tiers.consider(visits, 1)
    assert all(hot.generation for hot in tiers._hot.values()) and len(tiers._hot) == len(program.blocks)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GCNASM_CACHE_DIR"], path = folder, Path(folder, "k.s")
        print(f"a short run of a new kernel of 1,000 instructions: {short_run(path):.1f} times `import numpy`")
        first = None
        for size in (2_500, 10_000, 40_000):
            each = translation(path, size) / size
            first = first or each
            print(f"translating {size:,} instructions: {each * 1e3:.2f} ms each, {each / first:.2f} times the first")


if __name__ == "__main__":
    main()
