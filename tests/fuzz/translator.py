"""Runs the programs of tests/fuzz/alu_programs.py in the interpreter and as translated code, and compares every register.

python -m tests.fuzz.translator FIRST_SEED COUNT

Each seed is a kernel of 25 programs. A program counts only if it was translated, and then ran on further inputs.
"""

import os
import sys
import tempfile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import gcnasm
from tests.fuzz import alu_programs
from tests.fuzz.alu_programs import POOLS
from tests.support import assemble_text
from tests.support.tiers import interpreted, translated

_FLOAT_TYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64}
_FIRST_SAVED_VGPR = POOLS["bits"].start

Results = NDArray[np.uint32]  # by round, program, lane and saved register


class Outcome(NamedTuple):
    programs: int  # that were translated
    difference: str | None  # the first


def _with_one_nan(results: Results) -> Results:
    """Makes all NaNs alike, since which operand's NaN comes through depends on the host's code."""
    for name, float_type in _FLOAT_TYPES.items():
        registers = slice(POOLS[name].start - _FIRST_SAVED_VGPR, POOLS[name].stop - _FIRST_SAVED_VGPR)
        floats = results[..., registers].view(float_type)
        floats[np.isnan(floats)] = np.nan
    return results


def _run(code: gcnasm.CodeObject, seed: int, waves: int) -> Results:
    """Launches the kernel twice. It is translated in the first launch, and the results are those of the second."""
    kernel = gcnasm.open_device("emu", threads=1).load(code)["k"]
    kernel(1, 64 * waves, alu_programs.arguments(seed, waves))
    *inputs, results = alu_programs.arguments(seed + 1, waves)
    kernel(1, 64 * waves, (*inputs, results))
    return _with_one_nan(results)


def _first_difference(found: Results, expected: Results, source: str) -> str | None:
    differences = np.argwhere(found != expected).tolist()
    if not differences:
        return None
    index = tuple(differences[0])
    round_number, program, lane, register = index
    start = source.index(f"p{program}:")
    text = source[start : source.index("s_branch store", start)]
    return (
        f"v{_FIRST_SAVED_VGPR + register} of lane {lane} in round {round_number} is "
        f"{found[index]:#x} translated, and {expected[index]:#x} interpreted, after {text}"
    )


def compare(seed: int) -> Outcome:
    source, target, waves = alu_programs.kernel(seed)
    code = assemble_text(source, target)
    labels = {symbol.name: symbol.address for symbol in code.symbols}
    with interpreted():
        expected = _run(code, seed, waves)
    with translated(addresses=range(labels["p0"], labels["store"])) as jobs:  # the rest would double the time
        found = _run(code, seed, waves)
    starts = {labels[f"p{number}"] for number in range(alu_programs.PROGRAMS)}
    programs = len(starts & {job.address for job in jobs})
    difference = _first_difference(found, expected, source)
    return Outcome(programs, f"seed {seed} on {target}: {difference}" if difference else None)


def main(first: int, count: int) -> int:
    programs = 0
    differing = 0
    for seed in range(first, first + count):
        outcome = compare(seed)
        programs += outcome.programs
        if outcome.difference:
            differing += 1
            print(outcome.difference, flush=True)
    print(f"{programs:,} programs were translated, in {count:,} kernels, of which {differing:,} differ")
    return 1 if differing else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:  # the translations are of no further use
        os.environ["GCNASM_CACHE_DIR"] = cache
        sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
