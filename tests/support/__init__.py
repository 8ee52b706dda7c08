"""Helpers that tests share."""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import gcnasm
from gcnasm.isa import features_of, parse_target

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
TARGETS = ("gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942")  # one processor of each kind up to CDNA3
RDNA_TARGETS = ("gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201")  # one for each set of hazards
EVERY_TARGET = (*TARGETS, "gfx950", *RDNA_TARGETS)
WAVE64 = ".amdhsa_wavefront_size32 0"  # for the descriptor of an RDNA kernel
C_SIZES = {
    "char": 1,
    "uchar": 1,
    "short": 2,
    "half": 2,
    "int": 4,
    "uint": 4,
    "float": 4,
    "long": 8,
    "double": 8,
    "pair": 8,
}


def program(name):
    """The path of an outside program. Without it the test skips for users, and fails in CI."""
    path = shutil.which(name)
    if path is None:
        if os.environ.get("CI"):
            pytest.fail(f"{name} is not installed")
        pytest.skip(f"needs {name}, which is not installed")
    return path


def write(folder, text, name="k.s"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return path


def clang_object(path, target, *flags, clang="clang-22"):
    """What clang and lld make of a source, with no help from gcnasm."""
    output = path.with_suffix(".reference")
    version = [] if any("code-object" in flag for flag in flags) else ["-mcode-object-version=5"]
    command = [program(clang), "-x", "assembler", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", *version, *flags]
    result = subprocess.run([*command, path, "-o", output], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return output.read_bytes()


def link_objects(folder, sources, flag="-shared"):
    """Assembles each of some `kernel_source`s under its own name, and joins them with lld, as libraries are made."""
    objects = []
    for name, text in sources.items():
        source = write(folder, re.sub(r"\bk\b", name, text), f"{name}.s")
        objects.append(write(folder, clang_object(source, "gfx906", "-c"), f"{name}.o"))
    subprocess.run([program("ld.lld-22"), flag, *objects, "-o", folder / "linked.co"], check=True)
    return folder / "linked.co"


def section(data, name=".text"):
    found = ELFFile(io.BytesIO(data)).get_section_by_name(name)
    return found.data() if found else b""


def waves_of(targets):
    """Each target with each size of wave that it has."""
    return [(target, lanes) for target in targets for lanes in ((32, 64) if target.startswith("gfx1") else (64,))]


def kernel_source(body, args=(), *, target="gfx906", descriptor="", metadata="", lds=0, vgprs=64):
    """A kernel called k. `args` holds C types. s[0:1] is the kernarg pointer, and s2 the workgroup's id."""
    entries, end = [], 0
    for index, name in enumerate(args):
        size = 8 if "*" in name else C_SIZES[name]
        end += -end % size
        kind = "global_buffer, .address_space: global" if "*" in name else "by_value"
        entries.append(f"{{.name: p{index}, .offset: {end}, .size: {size}, .value_kind: {kind}, .type_name: '{name}'}}")
        end += size
    unified = target.startswith(("gfx90a", "gfx94", "gfx95"))
    wave_size = 32 if target.startswith("gfx1") and WAVE64 not in descriptor else 64
    return f"""\
.text
.globl k
.p2align 8
.type k,@function
k:
{textwrap.dedent(body).strip()}
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size {end}
  .amdhsa_group_segment_fixed_size {lds}
  .amdhsa_next_free_vgpr {vgprs * (1 + unified)}
  .amdhsa_next_free_sgpr 64
  {f".amdhsa_accum_offset {vgprs}" * unified}
  {descriptor}
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .kernarg_segment_size: {end}
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {lds}
    .private_segment_fixed_size: 0
    .wavefront_size: {wave_size}
    .sgpr_count: 70
    .vgpr_count: {vgprs * (1 + unified)}
    .args: [{", ".join(entries)}]
    {metadata or ".max_flat_workgroup_size: 1024"}
...
.end_amdgpu_metadata
"""


def assemble_text(text, target="gfx906", **options):
    with tempfile.TemporaryDirectory() as folder:
        return gcnasm.assemble(write(Path(folder), text), target=target, **options)


def load_kernel(body, args=(), *, target="gfx906", device=None, **options):
    code = assemble_text(kernel_source(body, args, target=target, **options), target)
    return (device or gcnasm.open_device("emu")).load(code)["k"]


def gcnasm_command(*args, stdin=None, cwd=None, **environment):
    command = [sys.executable, "-m", "gcnasm", *map(str, args)]
    return subprocess.run(command, input=stdin, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)


def llvm_features(target, wave_size):
    """What LLVM's tools must be told for a wave size, and to read and write v1.h where the target has that."""
    has_true16 = features_of(parse_target(target)).has_true16
    return f"+wavefrontsize{wave_size}" + (",+real-true16" if has_true16 else "")


def run_clang(target, source):
    """Assembles a text to standard output, for the target's usual wave size."""
    command = [program("clang-22"), "-x", "assembler", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}"]
    if features_of(parse_target(target)).has_true16:
        command += ["-Xclangas", "-target-feature", "-Xclangas", "+real-true16"]
    return subprocess.run([*command, "-c", "-o-", "-"], input=source.encode(), capture_output=True)


def rejected_by_clang(target, lines):
    """The lines that clang refuses, each with its message."""
    messages = run_clang(target, "\n".join(lines) + "\n").stderr.decode()
    return {lines[int(number) - 1]: text for number, text in re.findall(r"<stdin>:(\d+):\d+: error: (.*)", messages)}
