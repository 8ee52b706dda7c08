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


def source(instructions: int, seed: int = 0) -> str:
    """A clean kernel of loops over loads, LDS and arithmetic, in which few instructions repeat."""
    rng = random.Random(seed)
    lines = [".text", ".globl k", ".p2align 8", ".type k,@function", "k:", "s_load_dwordx2 s[4:5], s[0:1], 0"]
    lines += [f"v_mov_b32 v{number}, 0" for number in range(1, 128)] + ["s_mov_b32 s6, 0", "s_waitcnt lgkmcnt(0)"]
    for block in range(instructions // 50):
        lines += [
            f".L{block}:",
            f"global_load_dword v1, v0, s[4:5] offset:{block % 1000 * 4}",
            "ds_read_b64 v[2:3], v0",
        ]
        for _ in range(44):
            a, b, c = (rng.randrange(4, 128) for _ in range(3))
            lines.append(rng.choice([f"v_fmac_f32 v{a}, v{b}, v{c}", f"v_add3_u32 v{a}, v{b}, s6, v{c}"]))
        lines += [
            "s_waitcnt vmcnt(0) lgkmcnt(0)",
            "v_add_f32 v4, v1, v2",
            "s_cmp_lt_u32 s6, 0",
            f"s_cbranch_scc1 .L{block}",
        ]
    descriptor = [
        "user_sgpr_kernarg_segment_ptr 1",
        "kernarg_size 8",
        "next_free_vgpr 128",
        "next_free_sgpr 8",
        "group_segment_fixed_size 512",
    ]
    lines += ["s_endpgm", ".rodata", ".p2align 6", ".amdhsa_kernel k", *(f".amdhsa_{one}" for one in descriptor)]
    return "\n".join([*lines, ".end_amdhsa_kernel", ""])


def seconds(*command: object, rounds: int) -> float:
    times = []
    # An installed package has its bytecode compiled, and a checkout does unless this variable forbids it.
    as_installed = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True, env=as_installed)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    clang = [*find_toolchain(parse_target("gfx906")).clang, "-x", "assembler", "-target", TRIPLE, "-mcpu=gfx906"]
    gcnasm, options = [sys.executable, "-m", "gcnasm"], ["--target", "gfx906"]
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "k.s"), Path(folder, "k.co")
        for size, rounds in ((40_000, 5), (400_000, 1)):
            path.write_text(source(size))
            base = seconds(*clang, "-c", path, "-o", output, rounds=rounds)
            build = seconds(*gcnasm, "build", path, *options, "--no-lint", "-o", output, rounds=rounds)
            lint = seconds(*gcnasm, "lint", path, *options, "--ignore", "metadata-mismatch", rounds=rounds)
            print(
                f"{size:,} instructions: clang {base:.2f} s; build --no-lint {build / base:.1f} times; lint {lint / base:.1f} times"
            )
    small = seconds(*gcnasm, "lint", ASM / "saxpy.s", *options, rounds=9)
    print(
        f"lint of asm/saxpy.s: {small / seconds(sys.executable, '-c', 'import numpy', rounds=9):.1f} times `import numpy`"
    )


if __name__ == "__main__":
    main()
