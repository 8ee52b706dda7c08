"""Occupancy against the figure that the compiler prints, and the workgroups that a compute unit holds."""

import re

import pytest

from gcnasm.analysis.occupancy import occupancy, resident_workgroups
from tests.support import assemble_text, kernel_source
from tools import opencl

# Kernels, by the one register that each uses and its bytes of LDS.
KERNELS = [("v7", 0), ("v99", 0), ("v128", 0), ("v255", 0), ("s99", 0), ("v7", 16384), ("v7", 40960), ("v255", 16384)]


def opencl_kernel(name, register, lds_bytes):
    lds = f"volatile local char tile[{lds_bytes}]; tile[index] = 1;" if lds_bytes else ""
    return f"""
        __attribute__((reqd_work_group_size(256, 1, 1)))
        kernel void {name}(int index) {{ {lds} __asm volatile("" ::: "{register}"); }}
    """


@pytest.mark.parametrize("target", ["gfx803", "gfx906", "gfx90a"])
def test_waves_are_as_many_as_the_compiler_says(target):
    names = [f"k{number}" for number in range(len(KERNELS))]
    source = "".join(opencl_kernel(name, *needs) for name, needs in zip(names, KERNELS, strict=True))
    assembly = opencl.to_assembly(source, target)
    kernels = assemble_text(assembly, target).kernels
    found = [occupancy(kernels[name]) for name in names]
    assert [result.waves for result in found] == [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", assembly)]


@pytest.mark.parametrize(
    ("vgprs", "lds", "expected"), [(8, 0, (10, 10, None)), (128, 0, (2, 10, "VGPRs")), (8, 65536, (4, 10, "LDS"))]
)
def test_the_scarcest_resource_is_named(vgprs, lds, expected):
    """A workgroup of 1,024 has four waves on each SIMD."""
    assert occupancy(assemble_text(kernel_source("s_endpgm", vgprs=vgprs, lds=lds)).kernels["k"]) == expected


def test_what_limits_the_workgroups_of_a_compute_unit():
    """gfx906 has 4 SIMDs of 10 waves and 256 VGPRs each, 16 barriers, and 64 KB of LDS in steps of 512 bytes."""
    small = assemble_text(kernel_source("s_endpgm", vgprs=8)).kernels["k"]
    large = assemble_text(kernel_source("s_endpgm", vgprs=128)).kernels["k"]
    assert resident_workgroups(small, 64, 0) == 40
    assert resident_workgroups(small, 65, 0) == 16
    assert resident_workgroups(small, 256, 0) == 10
    assert resident_workgroups(small, 64, 16384) == 4
    assert resident_workgroups(small, 64, 16385) == 3
    assert resident_workgroups(large, 256, 0) == 2
