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
from gcnasm.emulator.backends.cpu.translator import Thresholds, Tiering
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import isa_of
from tools.benchmarks.lint import seconds, source

ROUNDS = 7
_TARGET = "gfx906"
_SHORT_KERNEL = 1000  # instructions
_PROLOGUE = 128  # of those, which `source` adds to what it is asked for
_LONG_KERNELS = (2_500, 10_000, 40_000)


def short_run(path: Path) -> float:
    """The time of `gcnasm run`, over that of importing NumPy.

    Each round has a kernel that the cache has not seen. The first, which compiles the interpreter, does not count.
    """
    command = ["run", path, "--target", _TARGET, "--grid", 4, "--block", 64, "zeros:u32:4096"]
    runs = []
    imports = []
    for round_number in range(ROUNDS + 1):
        path.write_text(source(_SHORT_KERNEL - _PROLOGUE, seed=round_number))
        runs.append(seconds(sys.executable, "-m", "gcnasm", *command, rounds=1))
        imports.append(seconds(sys.executable, "-c", "import numpy", rounds=1))
    return min(runs[1:]) / min(imports[1:])


def translation(path: Path, instructions: int) -> float:
    """The seconds to translate every block, with no profile to go by."""
    path.write_text(source(instructions, seed=instructions))
    code = gcnasm.assemble(path, target=_TARGET)
    program = Program(LoweredKernel(code, code.kernels["k"], isa_of(code.target)))
    tiering = Tiering(program, Thresholds(profiled_visits=0))
    all_very_hot = np.full(len(program.table), 10**6, np.uint64)

    start = time.perf_counter()
    tiering.consider(all_very_hot, scale=1)
    assert len(tiering.hot_blocks) == len(program.blocks)
    while any(block.last_tier is None for block in tiering.hot_blocks.values()):
        tiering.consider(all_very_hot, scale=1)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GCNASM_CACHE_DIR"] = folder
        path = Path(folder, "k.s")
        ratio = short_run(path)
        print(f"a short run of a new kernel of {_SHORT_KERNEL:,} instructions: {ratio:.1f} times `import numpy`")
        costs = []  # seconds for each instruction
        for size in _LONG_KERNELS:
            cost = translation(path, size) / size
            costs.append(cost)
            print(f"translating {size:,} instructions: {cost * 1e3:.2f} ms each, {cost / costs[0]:.2f} times the first")


if __name__ == "__main__":
    main()
