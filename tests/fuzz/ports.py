"""Ports random compiled kernels, and compares each result with the same C on the CPU, with checks on.

python -m tests.fuzz.ports COUNT [FIRST [FROM:TO...]]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import gcnasm
from tests.fuzz import random_kernels as kernels

ROUTES = ("gfx906:gfx803", "gfx803:gfx906", "gfx906:gfx90a", "gfx900:gfx942")
_LEVELS = "0123"


class Miscompiled(Exception):
    """What clang made of a program is wrong already."""


def ported(seed, routes=ROUTES):
    """Seeds go through the routes, and then the levels of optimisation. Raises PortError."""
    turn, choice = divmod(seed, len(routes))
    old, new = routes[choice].split(":")
    flags = ["-mcode-object-version=4"] if old == "gfx803" else []  # with 5, clang 22 loads its apertures from null
    text = kernels.to_assembly(kernels.program(seed), old, _LEVELS[turn % len(_LEVELS)], *flags)
    return gcnasm.port(text=text, to_target=new)


def problem_of(seed, result, folder):
    """What is wrong with a port, if anything is. Raises Miscompiled."""
    data = kernels.inputs(seed)
    expected = kernels.on_the_cpu(kernels.program(seed), data, folder)
    try:
        wrong = np.count_nonzero(kernels.on_the_emulator(result.code, data, check=True) != expected)
        problem = f"{wrong} results differ" if wrong else None
    except gcnasm.Error as error:
        problem = str(error)
    if problem and not _is_right(result.original, data, expected):
        raise Miscompiled
    if result.findings:
        return f"lint: {result.findings[0].rule}: {result.findings[0].message}"
    return problem


def _is_right(code, data, expected):
    try:
        return np.array_equal(kernels.on_the_emulator(code, data), expected)
    except gcnasm.KernelFault:
        return False


def main():
    count = int(sys.argv[1])
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    outcomes = Counter()
    for seed in range(first, first + count):
        try:
            with tempfile.TemporaryDirectory() as folder:
                problem = problem_of(seed, ported(seed, sys.argv[3:] or ROUTES), Path(folder))
            outcome = "differ" if problem else "agree"
        except gcnasm.PortError as error:
            outcome, problem = "are refused", error.diagnostics[0].message
        except Miscompiled:
            outcome, problem = "are wrong before they are ported", "the original disagrees with the CPU too"
        outcomes[outcome] += 1
        if problem:
            print(f"seed {seed}: {problem}", flush=True)
    print(f"of {count}, " + ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items()))
    sys.exit(bool(outcomes["differ"]))


if __name__ == "__main__":
    main()
