"""The kernels are tuned by the emulator's counts, so the counts are tested."""

import numpy as np
import pytest

import gcnasm
from gcnasm import ops
from gcnasm.files import ASM
from tests.support import EVERY_TARGET
from tools.benchmarks import kernel_counts as counts


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_the_sources_lint_clean(target):
    report = gcnasm.lint(ASM, target=target)
    assert not report.findings and not report.unchecked


def test_sgemm():
    shipped, opencl = counts.count(counts.sgemm(1024, 8), counts.ProfilingEmulator("gfx906"))
    assert shipped.multiply_adds >= 0.88 * shipped.instructions
    assert shipped.instructions < opencl.instructions and shipped.conflicts == 0
    kernel = gcnasm.assemble(ASM / "sgemm.s", target="gfx906").kernels["sgemm"]
    assert kernel.descriptor.vgprs <= 128 and kernel.scratch_bytes == 0


def test_sgemm_uses_matrix_instructions_on_cdna():
    device = counts.ProfilingEmulator("gfx90a")
    counts.sgemm(128, 4).shipped(device)
    assert device.profiles[0].by_class["matrix"] * 16 * 16 * 4 == 128**3 and device.profiles[0].bank_conflicts == 0


@pytest.mark.parametrize(
    ("target", "products"), [("gfx908", 16 * 16 * 16), ("gfx950", 16 * 16 * 32), ("gfx1100", 16**3), ("gfx1201", 16**3)]
)
def test_hgemm_leaves_all_its_multiplying_to_matrix_instructions(target, products):
    device = counts.ProfilingEmulator(target)
    square = np.ones((128, 128), np.float16)
    ops.hgemm(square, square, device=device)
    assert device.profiles[0].by_class["matrix"] * products == 128**3


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_sgemm_pairs_its_multiply_adds_where_there_is_vopd(target):
    device = counts.ProfilingEmulator(target)
    square = np.ones((128, 128), np.float32)
    ops.sgemm(square, square, device=device)
    assert device.profiles[0].by_class["vector"] < 0.7 * 128**3 / 32


@pytest.mark.parametrize(
    "case",
    [
        *counts.batchnorm("float32", 32, 8, 28, 28),
        *counts.batchnorm("float16", 32, 8, 28, 28),
        counts.t5_layernorm("float32", 8192, 11),
        counts.t5_layernorm("float16", 512, 1024),
        counts.t5_layernorm("float32", 2, 100_000, is_streamed=True),
        counts.layernorm_backward(1024, 512),
        counts.transpose("float32", 2, 256, 512),
        counts.transpose("uint8", 2, 256, 512),
    ],
    ids=lambda case: case.name,
)
def test_the_other_kernels(case):
    shipped, opencl = counts.count(case, counts.ProfilingEmulator("gfx906", compute_units=4))
    assert case.needed_bytes <= shipped.bytes <= 1.05 * case.needed_bytes
    assert shipped.instructions < opencl.instructions and shipped.conflicts == 0
