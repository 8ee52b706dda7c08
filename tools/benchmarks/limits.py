"""How soon an input past each limit is refused, with memory capped at 4 GB; and how time and memory grow below them.

python -m tools.benchmarks.limits [WORD...]
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tools.benchmarks.lint import source
from tools.benchmarks.past_limits import BUILD, CASES, LINT

MEMORY_CAP = 4 << 30
USUAL_SIZE = 42_000  # instructions in the largest real source


class Cost(NamedTuple):
    """What one command took."""

    seconds: float  # of processor time, with that of clang and lld
    megabytes: int  # the most memory at any time
    output: str  # all that it printed


def _macro_calls(size: int) -> str:
    macro = ".macro m r\nv_add_f32 v[\\r], v1, v2\ni = i + 1\n.endm\n"
    return f"{macro}i = 0\n.rept {size // 2}\nm i%99\n.endr\ns_endpgm\n"


def _branches(size: int) -> str:
    count = size // 2
    branches = "".join(f"l{number}: s_cbranch_scc0 l{number + 1}\n" for number in range(count))
    return f"{branches}l{count}: s_endpgm\n"


def _errors(size: int) -> str:
    return "".join(f"v_frob v{number % 200}\n" for number in range(size // 50))


def _data(size: int) -> str:
    return f"s_endpgm\n.rodata\n.fill {size * 100}, 4, 7\n"


# Each makes a source of one kind, in proportion to a number of instructions.
GROWING = {
    "plain instructions": source,
    "macro calls": _macro_calls,
    "labels and branches": _branches,
    "errors": _errors,
    "data": _data,
}


def measure(files: dict[str, str | bytes], command: tuple[object, ...]) -> Cost:
    """Runs a gcnasm command in a new folder that holds these files."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        for name, contents in files.items():
            Path(folder, name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        process = subprocess.Popen(
            ["timeout", "120", sys.executable, "-m", "gcnasm", *map(str, command)],
            cwd=folder,
            stdout=output,
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        )
        _, _, usage = os.wait4(process.pid, 0)
        output.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024, output.read())


def report_growth(name: str) -> None:
    for command in (BUILD, LINT):
        usual = measure({"k.s": GROWING[name](USUAL_SIZE)}, command)
        tenfold = measure({"k.s": GROWING[name](10 * USUAL_SIZE)}, command)
        time = f"{tenfold.seconds / usual.seconds:.1f} times the time"
        memory = f"{tenfold.megabytes / usual.megabytes:.1f} times the memory"
        totals = f"{tenfold.seconds:.1f} s, {tenfold.megabytes} MB"
        print(f"{command[0]} of ten times the {name}: {time} and {memory} ({totals})", flush=True)


def report_refusal(name: str) -> None:
    case = CASES[name]
    cost = measure(case.make_files(), case.command)
    line = f"{name}: {cost.seconds:.1f} s, {cost.megabytes} MB"
    if case.words not in cost.output:
        line += f", WITHOUT NAMING THE LIMIT: {cost.output[:200]!r}"
    print(line, flush=True)


def main(words: list[str]) -> None:
    """Runs the cases whose names have any of these words, or all."""

    def is_wanted(name: str) -> bool:
        return not words or any(word in name for word in words)

    for name in filter(is_wanted, GROWING):
        report_growth(name)
    for name in filter(is_wanted, CASES):
        report_refusal(name)


if __name__ == "__main__":
    main(sys.argv[1:])
