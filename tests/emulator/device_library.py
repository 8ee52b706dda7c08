"""Builds HIP and OpenCL kernels against AMD's own device library, as Debian packages it, and launches them.

That needs none of ROCm's headers or runtime.
"""

import os
import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

import gcnasm
from gcnasm.runtime.launch import STDERR, STDOUT
from tests.support import program

PRELUDE = """#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE extern "C" __attribute__((device))
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define ITEM (GROUP * __builtin_amdgcn_workgroup_size_x() + LANE)
typedef unsigned long u64;
DEVICE int printf(const char *, ...);
"""
# Its settings. Which processor it is built for decides only how the library reads the clock and waits for a grid.
_SETTINGS = ("oclc_isa_version_906", "oclc_wavefrontsize64_on", "oclc_daz_opt_off", "oclc_finite_only_off")


def _bitcode_folder():
    for library in Path("/usr/lib").glob("*/amdgcn/bitcode/ockl.bc"):
        return library.parent
    if os.environ.get("CI"):
        pytest.fail("rocm-device-libs is not installed")
    pytest.skip("needs rocm-device-libs, which is not installed")


@cache
def build(source, target="gfx906", *flags, language="hip", version=5):
    """The code object of a source. Its file is called k.hip or k.cl, and its own lines are counted from 1."""
    folder = _bitcode_folder()
    libraries = ("opencl", "ockl", f"oclc_abi_version_{version}00", *_SETTINGS)
    command = [program("clang-22"), "-nogpulib", "-O2", "-w", f"-mcode-object-version={version}"]
    linking = [
        word for name in libraries for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", folder / f"{name}.bc")
    ]
    if language == "hip":
        command += [f"--offload-arch={target}", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-c"]
        steps = [[*linking, "-include", "prelude.h", "k.hip"]]
    else:
        command += ["-target", "amdgcn-amd-amdhsa", f"-mcpu={target}"]
        # The library comes second, since printf must first have become a call of __printf_alloc.
        steps = [["-cl-std=CL2.0", "-emit-llvm", "-c", "k.cl"], [*linking, "k.bc"]]
    with tempfile.TemporaryDirectory() as work:
        Path(work, "prelude.h").write_text(PRELUDE)
        Path(work, f"k.{language}").write_text(source)
        steps[-1] += ["-o", "k.co"]
        for step in steps:
            result = subprocess.run([*command, *flags, *step], cwd=work, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
        return gcnasm.codeobject.CodeObject(Path(work, "k.co").read_bytes(), "k.co")


class Outcome(NamedTuple):
    """What a launch has printed, a call to an item, and what was reported of it."""

    stdout: list[bytes]
    stderr: list[bytes]
    findings: list[gcnasm.Diagnostic]

    @property
    def rules(self):
        return {finding.rule for finding in self.findings}


def launch(kernel, groups, block, *args, **options):
    """Arguments are device arrays, and then ints."""
    printed = {STDOUT: [], STDERR: []}
    kernarg = b"".join(
        struct.pack("<i", arg) if isinstance(arg, int) else struct.pack("<Q", arg.address) for arg in args
    )
    options = {"timeout": 60, "output": lambda stream, text: printed[stream].append(text)} | options
    findings = []
    try:
        kernel.device.dispatch(kernel, (groups, 1, 1), (block, 1, 1), kernarg, **options)
    except gcnasm.KernelFault as fault:
        findings = fault.diagnostics
    return Outcome(printed[STDOUT], printed[STDERR], findings)


def with_hidden_argument(source, kind, formats=()):
    """A `kernel_source` whose last argument, a pointer, is hidden. `formats` are the entries of amdhsa.printf."""
    start, _, end = source.rpartition("global_buffer")
    return (start + kind + end).replace("amdhsa.kernels:", f"amdhsa.printf: {list(formats)}\namdhsa.kernels:")
