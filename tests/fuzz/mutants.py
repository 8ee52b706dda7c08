"""Lint against the compiler: its output must be clean, and must not be once one s_waitcnt or s_nop is deleted.

python -m tests.fuzz.mutants [MUTANTS_FOR_EACH_PROGRAM]
"""

import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import gcnasm
from tests import support
from tests.fuzz import random_kernels
from tools import opencl

TARGETS = (*support.TARGETS, "gfx950")
_DELETABLE = re.compile(r"\s+s_(waitcnt|nop) ")


def programs(target: str, level: int) -> Iterator[str]:
    yield opencl.to_assembly((opencl.KERNELS / "varied.cl").read_text(), target, f"-O{level}")
    yield opencl.to_assembly((opencl.KERNELS / "sgemm.cl").read_text(), target, f"-O{level}", "-DR=4")
    yield random_kernels.to_assembly(random_kernels.program(TARGETS.index(target) * 3 + level), target, level)


def findings(text: str, folder: Path) -> list[gcnasm.Diagnostic]:
    (folder / "k.s").write_text(text)
    return gcnasm.lint(folder / "k.s").findings


def mutants(text: str, count: int) -> Iterator[tuple[str, list[str]]]:
    """Each with the lines around the one that it lacks."""
    lines = text.splitlines()
    places = [number for number, line in enumerate(lines) if _DELETABLE.match(line)]
    for number in random.Random(0).sample(places, min(count, len(places))):
        yield "\n".join(lines[:number] + lines[number + 1 :]), lines[number - 2 : number + 3]


def main() -> None:
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        for target in TARGETS:
            for text in (text for level in (1, 2, 3) for text in programs(target, level)):
                for found in findings(text, Path(name)):
                    tally["false alarms"] += 1
                    print(f"false alarm on {target}: {found.message}: {found.origin and found.origin.text}", flush=True)
                for mutant, around in mutants(text, int(sys.argv[1]) if sys.argv[1:] else 20):
                    caught = bool(findings(mutant, Path(name)))
                    tally["caught" if caught else "missed"] += 1
                    if not caught:
                        print(
                            f"missed on {target}:",
                            " | ".join(line.split(";")[0].strip() for line in around),
                            flush=True,
                        )
    print(dict(tally), f"{tally['caught'] / (tally['caught'] + tally['missed']):.1%} caught")


if __name__ == "__main__":
    main()
