"""Pedantic lint against the compiler: its output must be clean, and must not be once one s_waitcnt or s_nop is deleted.

python -m tests.fuzz.mutants [MUTANTS_FOR_EACH_PROGRAM]
"""

import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gcnasm
from tests import support
from tests.fuzz import random_kernels
from tools import opencl

TARGETS = (*support.TARGETS, "gfx950")
LEVELS = (1, 2, 3)  # of optimisation
_DELETABLE = re.compile(r"\s+s_(waitcnt|nop) ")
_DEFAULT_MUTANTS = 20
_LINES_AROUND = 2


class Mutant(NamedTuple):
    """A program that lacks one line."""

    text: str
    surroundings: str  # that line and its neighbours


def programs(target: str, level: int) -> Iterator[str]:
    """Compiled assembly: varied.cl, sgemm.cl, and a random kernel."""
    yield opencl.to_assembly((opencl.KERNELS / "varied.cl").read_text(), target, f"-O{level}")
    yield opencl.to_assembly((opencl.KERNELS / "sgemm.cl").read_text(), target, f"-O{level}", "-DR=4")
    seed = TARGETS.index(target) * len(LEVELS) + level
    yield random_kernels.to_assembly(random_kernels.program(seed), target, level)


def findings(text: str, folder: Path) -> list[gcnasm.Diagnostic]:
    return gcnasm.lint(support.write(folder, text.encode()), pedantic=True).findings


def mutants(text: str, count: int) -> Iterator[Mutant]:
    """At most `count` of them, and the same ones each time."""
    lines = text.splitlines()
    deletable = [index for index, line in enumerate(lines) if _DELETABLE.match(line)]
    for index in random.Random(0).sample(deletable, min(count, len(deletable))):
        around = lines[index - _LINES_AROUND : index + _LINES_AROUND + 1]
        surroundings = " | ".join(line.partition(";")[0].strip() for line in around)
        yield Mutant("\n".join(lines[:index] + lines[index + 1 :]), surroundings)


def _outcomes(text: str, target: str, count: int, folder: Path) -> Iterator[str]:
    """Lints a program and its mutants, and prints each wrong answer."""
    for finding in findings(text, folder):
        print(f"false alarm on {target}: {finding.message}: {finding.origin and finding.origin.text}", flush=True)
        yield "false alarms"
    for mutant in mutants(text, count):
        if findings(mutant.text, folder):
            yield "caught"
        else:
            print(f"missed on {target}: {mutant.surroundings}", flush=True)
            yield "missed"


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else _DEFAULT_MUTANTS
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for target in TARGETS:
            for level in LEVELS:
                for text in programs(target, level):
                    tally.update(_outcomes(text, target, count, Path(folder)))
    share = tally["caught"] / (tally["caught"] + tally["missed"])
    print(dict(tally), f"{share:.1%} caught")


if __name__ == "__main__":
    main()
