"""Pedantic lint against the compiler: its output must be clean, and must not be once one wait or hazard's cure is deleted.

python -m tests.fuzz.mutants [MUTANTS_FOR_EACH_PROGRAM [TARGET...]]
"""

import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import gcnasm
from tests import support
from tests.fuzz import random_kernels
from tools import opencl

TARGETS = (*support.TARGETS, "gfx950")
LEVELS = (1, 2, 3)  # of optimisation
_DELETABLE = {
    "hazard cures": re.compile(r"\s+(s_nop |v_nop|s_waitcnt_depctr |s_wait_alu |s_mov_b32 null, 0)"),
    "memory waits": re.compile(r"\s+s_wait\w*cnt "),
}
_DEFAULT_MUTANTS = 20
_LINES_AROUND = 2


class Mutant(NamedTuple):
    """A program that lacks one line."""

    text: str
    kind: str  # of that line
    surroundings: str  # that line and its neighbours


def wave_sizes(target: str) -> tuple[int, ...]:
    return (32, 64) if target in support.RDNA_TARGETS else (64,)


def programs(target: str, level: int, wave_size: int = 64) -> Iterator[str]:
    """Compiled assembly: varied.cl, sgemm.cl, and a random kernel."""
    wave_flags = ["-mwavefrontsize64" if wave_size == 64 else "-mno-wavefrontsize64", f"-DWAVE_SIZE={wave_size}"]
    yield opencl.to_assembly((opencl.KERNELS / "varied.cl").read_text(), target, f"-O{level}", *wave_flags)
    yield opencl.to_assembly((opencl.KERNELS / "sgemm.cl").read_text(), target, f"-O{level}", "-DR=4", *wave_flags)
    seed = (*TARGETS, *support.RDNA_TARGETS).index(target) * len(LEVELS) + level
    yield random_kernels.to_assembly(random_kernels.program(seed), target, level, *wave_flags)


def findings(text: str, folder: Path) -> list[gcnasm.Diagnostic]:
    """Without the notes that compilers earn: LLVM breaks two rules of the RDNA manuals."""
    found = gcnasm.lint(support.write(folder, text.encode()), pedantic=True).findings
    return [
        finding
        for finding in found
        if finding.variety != "first-pass-overwrites-constant"
        and (finding.rule, finding.severity) != ("dual-issue", "note")
    ]


def _live(lines: list[str]) -> Iterator[int]:
    """The lines of the functions that do not trap. clang makes a callable copy of each kernel, which does if it uses LDS."""
    ends = [index for index, line in enumerate(lines) if line.startswith(".Lfunc_end")]
    for start, end in pairwise([0, *ends]):
        if not any("s_trap" in line for line in lines[start:end]):
            yield from range(start, end)


def mutants(text: str, count: int) -> Iterator[Mutant]:
    """At most `count` of them, and the same ones each time."""
    lines = text.splitlines()
    kinds = {index: kind for index in _live(lines) for kind in _DELETABLE if _DELETABLE[kind].match(lines[index])}
    for index in random.Random(0).sample(list(kinds), min(count, len(kinds))):
        around = lines[index - _LINES_AROUND : index + _LINES_AROUND + 1]
        surroundings = " | ".join(line.partition(";")[0].strip() for line in around)
        yield Mutant("\n".join(lines[:index] + lines[index + 1 :]), kinds[index], surroundings)


def _outcomes(text: str, place: str, count: int, folder: Path) -> Iterator[tuple[str, bool]]:
    """Lints a program and its mutants, and prints each wrong answer. Gives each mutant's kind, and whether it was caught."""
    false_alarms = findings(text, folder)
    for finding in false_alarms:
        print(f"false alarm on {place}: {finding.message}: {finding.origin and finding.origin.text}", flush=True)
    for mutant in mutants(text, count):
        is_caught = len(findings(mutant.text, folder)) > len(false_alarms)
        if not is_caught:
            print(f"missed on {place}: {mutant.surroundings}", flush=True)
        yield mutant.kind, is_caught


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else _DEFAULT_MUTANTS
    targets = sys.argv[2:] or (*TARGETS, *support.RDNA_TARGETS)
    tallies: dict[str, Counter[bool]] = defaultdict(Counter)
    builds = [(target, level, size) for target in targets for level in LEVELS for size in wave_sizes(target)]
    with tempfile.TemporaryDirectory() as folder:
        for target, level, size in builds:
            for text in programs(target, level, size):
                for kind, is_caught in _outcomes(text, f"{target} -O{level} wave{size}", count, Path(folder)):
                    tallies[kind][is_caught] += 1
    for kind, tally in tallies.items():
        print(f"{kind}: {tally[True]} of {tally.total()} caught, {tally[True] / tally.total():.1%}")


if __name__ == "__main__":
    main()
