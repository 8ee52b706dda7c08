"""Ports random compiled kernels, and compares each result with the same C on the CPU, with checks on.

python -m tests.fuzz.ports COUNT [FIRST [FROM:TO...]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import gcnasm
from tests.fuzz import random_kernels as kernels

ROUTES = ("gfx906:gfx803", "gfx803:gfx906", "gfx906:gfx90a", "gfx900:gfx942")
_LEVELS = "0123"


def ported(seed, routes=ROUTES):
    """Seeds go through the routes, and then the levels of optimisation. Raises PortError."""
    turn, choice = divmod(seed, len(routes))
    old, new = routes[choice].split(":")
    text = kernels.to_assembly(kernels.program(seed), old, _LEVELS[turn % len(_LEVELS)])
    return gcnasm.port(text=text, to_target=new)


def _problem(seed, result, folder):
    """What is wrong with a port, if anything is."""
    data = kernels.inputs(seed)
    if result.findings:
        return f"lint: {result.findings[0].rule}: {result.findings[0].message}"
    try:
        found = kernels.on_the_emulator(result.code, data, check=True)
    except gcnasm.Error as error:
        return str(error)
    wrong = np.count_nonzero(found != kernels.on_the_cpu(kernels.program(seed), data, folder))
    if wrong and np.array_equal(found, kernels.on_the_emulator(result.original, data)):
        return f"{wrong} results differ from the CPU's, as those of the original do"
    return f"{wrong} results differ" if wrong else None


def main():
    count = int(sys.argv[1])
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    refused = failures = 0
    for seed in range(first, first + count):
        try:
            result = ported(seed, sys.argv[3:] or ROUTES)
        except gcnasm.PortError as error:
            refused += 1
            print(f"seed {seed} is refused: {error.diagnostics[0].message}", flush=True)
            continue
        with tempfile.TemporaryDirectory() as folder:
            if problem := _problem(seed, result, Path(folder)):
                failures += 1
                print(f"seed {seed}: {problem}", flush=True)
    print(f"{count - refused} of {count} port, and {count - refused - failures} of those agree")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
