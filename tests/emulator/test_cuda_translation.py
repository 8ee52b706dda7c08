"""The CUDA back end, as far as it can be tested with no GPU: NVIDIA's assembler must take all that it writes."""

import random
import subprocess
import sys
from functools import cache
from importlib import metadata

import pytest

import gcnasm
from gcnasm.emulator.backends.cuda import translation
from gcnasm.emulator.backends.cuda.bodies import BODIES
from gcnasm.emulator.backends.cuda.records import Shape
from gcnasm.emulator.ir import ops
from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.emulator.machine.cuda_device import flow_of, ptx_of
from gcnasm.emulator.semantics.registry import DEFINITIONS
from gcnasm.files import ASM
from gcnasm.isa import decoder_for, isa_of, parse_target, table_of
from gcnasm.isa.flow import transfers_control
from tests.fuzz import random_instructions, random_kernels
from tests.support import assemble_text, gcnasm_command, kernel_source
from tools.generate.coverage import BareContext

SHAPE = Shape((256, 1, 1), scratch_bytes=64)


@cache
def ptxas():
    try:
        files = metadata.files("nvidia-cuda-nvcc")
    except metadata.PackageNotFoundError:
        from tests.support import program

        return program("ptxas")
    return next(file for file in files if file.name == "ptxas").locate()


def ptx_for(code, shape=SHAPE):
    return [ptx_of(flow_of(code, kernel, code.target), shape) for kernel in code.kernels.values()]


def assert_assembles(ptx, folder):
    (folder / "k.ptx").write_text(ptx)
    command = [ptxas(), "-arch=sm_90", "-O0", folder / "k.ptx", "-o", folder / "k.cubin"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
