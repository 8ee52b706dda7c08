"""Lints and checks short kernels. A body is written as in short_kernels.py."""

import tempfile
from pathlib import Path

import numpy as np

import gcnasm
from tests.emulator.short_kernels import text_of
from tests.support import kernel_source, load_kernel, write


def checked(body, grid=1, block=128, *, target="gfx906", buffer=None, lds=2048, **options):
    """What the checks find, notes included."""
    device = gcnasm.open_device("emu", pedantic=True)
    kernel = load_kernel(text_of(body), ["int*"], target=target, lds=lds, device=device, **options)
    try:
        kernel(grid, block, (np.zeros(1024, np.int32) if buffer is None else buffer,), timeout=20)
    except gcnasm.KernelFault as fault:
        return fault.diagnostics
    return []


def rules_of(findings):
    return {finding.rule for finding in findings}


def linted(body, *, target="gfx906", **options):
    """What lint finds of undefined values."""
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder), kernel_source(text_of(body), ["int*"], target=target, lds=2048, **options))
        return gcnasm.lint(path, target=target, select=["uninitialised-register"]).findings
