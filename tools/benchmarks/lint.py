"""The time of `build --no-lint` and `lint`, as whole processes, over that of clang alone in the same run.

python -m tools.benchmarks.lint
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gcnasm.assembler import find_toolchain
from gcnasm.files import ASM
from gcnasm.isa import TRIPLE, parse_target

_VGPRS = 128
_LOOP_INSTRUCTIONS = 50
_LOOP_ARITHMETIC = 44  # of those; the rest load, wait and branch
_DESCRIPTOR = [
    ".rodata",
    ".p2align 6",
    ".amdhsa_kernel k",
    ".amdhsa_user_sgpr_kernarg_segment_ptr 1",
    ".amdhsa_kernarg_size 8",
    f".amdhsa_next_free_vgpr {_VGPRS}",
    ".amdhsa_next_free_sgpr 8",
    ".amdhsa_group_segment_fixed_size 512",
    ".end_amdhsa_kernel",
]
_GCNASM = [sys.executable, "-m", "gcnasm"]
_TARGET = "gfx906"


def source(instructions: int, seed: int = 0) -> str:
    """A clean kernel of loops over loads, LDS and arithmetic, in which few instructions repeat."""
    rng = random.Random(seed)
    lines = [".text", ".globl k", ".p2align 8", ".type k,@function", "k:", "s_load_dwordx2 s[4:5], s[0:1], 0"]
    lines += [f"v_mov_b32 v{number}, 0" for number in range(1, _VGPRS)]
    lines += ["s_mov_b32 s6, 0", "s_waitcnt lgkmcnt(0)"]
    for number in range(instructions // _LOOP_INSTRUCTIONS):
        lines += _loop(number, rng)
    return "\n".join([*lines, "s_endpgm", *_DESCRIPTOR, ""])


def _loop(number: int, rng: random.Random) -> list[str]:
    offset = 4 * (number % 1000)
    lines = [f".L{number}:", f"global_load_dword v1, v0, s[4:5] offset:{offset}", "ds_read_b64 v[2:3], v0"]
    for _ in range(_LOOP_ARITHMETIC):
        result, a, b = (f"v{rng.randrange(4, _VGPRS)}" for _ in range(3))
        lines.append(rng.choice([f"v_fmac_f32 {result}, {a}, {b}", f"v_add3_u32 {result}, {a}, s6, {b}"]))
    lines += ["s_waitcnt vmcnt(0) lgkmcnt(0)", "v_add_f32 v4, v1, v2"]
    lines += ["s_cmp_lt_u32 s6, 0", f"s_cbranch_scc1 .L{number}"]
    return lines


def tangled_source(blocks: int, seed: int = 0) -> str:
    """A clean kernel whose blocks each load a register and may branch to any other block."""
    rng = random.Random(seed)
    lines = [".text", ".globl k", ".p2align 8", ".type k,@function", "k:", "s_load_dwordx2 s[4:5], s[0:1], 0"]
    lines += ["s_waitcnt lgkmcnt(0)"]
    for number in range(blocks):
        lines += [f".L{number}:", f"global_load_dword v{1 + number % (_VGPRS - 1)}, v0, s[4:5]"]
        lines += [f"s_cmp_eq_u32 s2, {number}", f"s_cbranch_scc1 .L{rng.randrange(blocks)}"]
    return "\n".join([*lines, "s_endpgm", *_DESCRIPTOR, ""])


def seconds(*command: object, rounds: int) -> float:
    """The least time by the clock that a command takes in so many runs."""
    times = []
    # An installed package has its bytecode compiled, and a checkout does unless this variable forbids it.
    as_installed = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True, env=as_installed)
        times.append(time.perf_counter() - start)
    return min(times)


def report_large(title: str, text: str, rounds: int) -> None:
    clang = [*find_toolchain(parse_target(_TARGET)).clang, "-x", "assembler", "-target", TRIPLE, f"-mcpu={_TARGET}"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "k.s")
        output = Path(folder, "k.co")
        path.write_text(text)
        base = seconds(*clang, "-c", path, "-o", output, rounds=rounds)
        build = seconds(*_GCNASM, "build", path, "--target", _TARGET, "--no-lint", "-o", output, rounds=rounds)
        lint = seconds(*_GCNASM, "lint", path, "--target", _TARGET, "--ignore", "metadata-mismatch", rounds=rounds)
    ratios = f"build --no-lint {build / base:.1f} times; lint {lint / base:.1f} times, or {lint:.2f} s"
    print(f"{title}: clang {base:.2f} s; {ratios}")


def report_small() -> None:
    """A small file's time is mostly that of starting, so it is set against an import that every user knows."""
    lint = seconds(*_GCNASM, "lint", ASM / "saxpy.s", "--target", _TARGET, rounds=9)
    base = seconds(sys.executable, "-c", "import numpy", rounds=9)
    print(f"lint of asm/saxpy.s: {lint / base:.1f} times `import numpy`")


def main() -> None:
    report_large("40,000 instructions", source(40_000), rounds=5)
    report_large("400,000 instructions", source(400_000), rounds=1)
    for blocks in (600, 6_000):
        report_large(f"{blocks:,} tangled blocks", tangled_source(blocks), rounds=3)
    report_small()


if __name__ == "__main__":
    main()
