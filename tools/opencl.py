"""Compiles OpenCL C for an AMD GPU, for benchmarks and tests to compare with."""

import subprocess
import tempfile
from pathlib import Path

import gcnasm
from gcnasm.assembler import find_toolchain
from gcnasm.isa import TRIPLE, parse_target

KERNELS = Path(__file__).with_name("kernels")


def to_assembly(source: str, target: str, *flags: str) -> str:
    clang = find_toolchain(parse_target(target)).clang
    fixed = ["-target", TRIPLE, f"-mcpu={target}", "-mcode-object-version=5", "-nogpulib", "-cl-no-stdinc", "-O3"]
    command = [*clang, "-x", "cl", "-cl-std=CL2.0", *fixed, *flags, "-S", "-o", "-", "-"]
    result = subprocess.run(command, input=(KERNELS / "prelude.h").read_text() + source, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout


def compile_kernel(source: str, target: str, *flags: str) -> gcnasm.CodeObject:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "compiled.s")
        path.write_text(to_assembly(source, target, *flags))
        return gcnasm.assemble(path, target=target)
