"""Builds HIP programs with no ROCm, and runs them under `gcnasm exec`."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

from gcnasm.hipserver import library_folder
from tests.support import gcnasm_command, program

PROGRAMS = Path(__file__).parent / "programs"

needs_x86_linux = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="HIP programs are served on Linux on x86-64"
)


def compile_hip(source, folder, *targets, flags=("-fhip-new-launch-api",)):
    output = folder / f"{source.stem}.o"
    command = [
        program("clang-22"),
        "-x",
        "hip",
        "-nogpuinc",
        "-nogpulib",
        "-O2",
        "-g",
        "-fPIC",
        f"-I{PROGRAMS}",
        *flags,
    ]
    subprocess.run(
        [*command, *(f"--offload-arch={target}" for target in targets), "-c", source, "-o", output], check=True
    )
    return output


def link(object_file, output, version=6, *flags):
    """The program has no path to the library, so only `gcnasm exec` can give it one."""
    library = library_folder() / f"libamdhip64.so.{version}"
    subprocess.run([program("gcc"), object_file, library, *flags, "-o", output], check=True)
    return output


def run(folder, command, *options, **environment):
    return gcnasm_command("exec", *options, "--", *f"./{command}".split(), cwd=folder, **environment)


def place(name, mark):
    """The file and line that a program marks with a comment."""
    lines = (PROGRAMS / name).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"// line: {mark}"))
    return f"{name}:{number}"
