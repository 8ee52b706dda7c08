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


class Outcome(NamedTuple):
    programs: int  # that were translated
    difference: str | None  # the first


def _with_one_nan(results: NDArray[np.uint32]) -> NDArray[np.uint32]:
    first = POOLS["bits"].start
    for name, kind in _FLOAT_TYPES.items():
        floats = results[..., POOLS[name].start - first : POOLS[name].stop - first].view(kind)
        floats[np.isnan(floats)] = np.nan
    return results


def compare(seed: int) -> Outcome:
    source, target, waves = alu_programs.kernel(seed)
    code = assemble_text(source, target)

    def run() -> NDArray[np.uint32]:
        kernel = gcnasm.open_device("emu", threads=1).load(code)["k"]
        kernel(1, 64 * waves, alu_programs.arguments(seed, waves))  # in which it is translated
        kernel(1, 64 * waves, arguments := alu_programs.arguments(seed + 1, waves))
        return _with_one_nan(arguments[2])

    with interpreted():
        expected = run()
    labels = {symbol.name: symbol.address for symbol in code.symbols}
    with translated(addresses=range(labels["p0"], labels["store"])) as jobs:  # the rest would double the time
        found = run()
    starts = {labels[f"p{number}"] for number in range(alu_programs.PROGRAMS)}
    programs = len(starts & {job.address for job in jobs})
    if not (differences := np.argwhere(found != expected).tolist()):
        return Outcome(programs, None)
    round, number, lane, dword = place = tuple(differences[0])
    program = source[source.index(f"p{number}:") :].split("s_branch store")[0]
    return Outcome(
        programs,
        f"seed {seed} on {target}: v{POOLS['bits'].start + dword} of lane {lane} in round {round} is "
        f"{found[place]:#x} translated, and {expected[place]:#x} interpreted, after {program}",
    )


def main(first: int, count: int) -> int:
    programs = differing = 0
    for seed in range(first, first + count):
        outcome = compare(seed)
        programs += outcome.programs
        if outcome.difference:
            differing += 1
            print(outcome.difference, flush=True)
    print(f"{programs:,} programs were translated, in {count:,} kernels, of which {differing:,} differ")
    return bool(differing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:  # the translations are of no further use
        os.environ["GCNASM_CACHE_DIR"] = cache
        sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
