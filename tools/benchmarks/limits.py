"""How soon an input past each limit is refused, with memory capped at 4 GB; and how time and memory grow below them.

python -m tools.benchmarks.limits [WORD...]
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.benchmarks.lint import source
from tools.benchmarks.past_limits import BUILD, CASES, LINT

CAP = 4 << 30
USUAL = 42_000  # instructions in the largest real source
GROWING = {
    "plain instructions": source,
    "macro calls": lambda n: (
        f".macro m r\nv_add_f32 v[\\r], v1, v2\ni = i + 1\n.endm\ni = 0\n.rept {n // 2}\nm i%99\n.endr\ns_endpgm\n"
    ),
    "labels and branches": lambda n: (
        "".join(f"l{at}: s_cbranch_scc0 l{at + 1}\n" for at in range(n // 2)) + f"l{n // 2}: s_endpgm\n"
    ),
    "errors": lambda n: "".join(f"v_frob v{at % 200}\n" for at in range(n // 50)),
    "data": lambda n: f"s_endpgm\n.rodata\n.fill {n * 100}, 4, 7\n",
}


def measure(files: dict[str, str | bytes], command: tuple[object, ...]) -> tuple[float, int, str]:
    """The seconds of processor time, with those of clang and lld; the most memory in MB; and all that was printed."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        for name, text in files.items():
            Path(folder, name).write_bytes(text.encode() if isinstance(text, str) else text)
        process = subprocess.Popen(
            ["timeout", "120", sys.executable, "-m", "gcnasm", *map(str, command)],
            cwd=folder,
            stdout=output,
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        )
        usage = os.wait4(process.pid, 0)[2]
        output.seek(0)
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10, output.read()


def main(words: list[str]) -> None:
    def is_wanted(name: str) -> bool:
        return not words or any(word in name for word in words)

    for name in filter(is_wanted, GROWING):
        for command in (BUILD, LINT):
            usual, tenfold = (measure({"k.s": GROWING[name](size)}, command) for size in (USUAL, 10 * USUAL))
            growth = f"{tenfold[0] / usual[0]:.1f} times the time and {tenfold[1] / usual[1]:.1f} times the memory"
            print(f"{command[0]} of ten times the {name}: {growth} ({tenfold[0]:.1f} s, {tenfold[1]} MB)", flush=True)
    for name in filter(is_wanted, CASES):
        files, command, expected = CASES[name]
        seconds, megabytes, said = measure(files(), command)
        print(
            f"{name}: {seconds:.1f} s, {megabytes} MB{'' if expected in said else f', WITHOUT NAMING THE LIMIT: {said[:200]!r}'}",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
