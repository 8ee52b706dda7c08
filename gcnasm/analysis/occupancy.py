"""How many waves of a kernel fit on one SIMD at a time, and how many workgroups on one compute unit."""

from math import ceil, prod
from typing import NamedTuple

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.descriptor import Descriptor, vgpr_granule
from gcnasm.codeobject.padding import align_up
from gcnasm.isa import features_of

_SGPR_FILE = 800  # of a SIMD
_BARRIERS = 16  # of a compute unit; a workgroup of one wave needs none. See LLVM's getMaxWorkGroupsPerCU
_USUAL_WORK_ITEMS = 256  # in a workgroup, where the metadata gives no size


class Occupancy(NamedTuple):
    """How full a kernel can make a SIMD."""

    waves: int
    most: int  # the waves that a SIMD can hold of any kernel
    limit: str | None  # what keeps `waves` below `most`, if anything does: VGPRs, SGPRs or LDS


def occupancy(kernel: KernelInfo) -> Occupancy:
    """The occupancy with workgroups of the kernel's required or largest size, and no dynamic LDS."""
    waves_by_resource = _waves_by_registers(kernel)
    if kernel.lds_bytes:
        waves_by_resource["LDS"] = _waves_by_lds(kernel)
    most = kernel.descriptor.target.waves_per_simd
    scarcest = min(waves_by_resource, key=waves_by_resource.__getitem__)
    if waves_by_resource[scarcest] >= most:
        return Occupancy(most, most, None)
    return Occupancy(waves_by_resource[scarcest], most, scarcest)


def resident_workgroups(kernel: KernelInfo, work_items: int, lds_bytes: int) -> int:
    """How many workgroups of this size one compute unit of a gfx8, gfx9 or CDNA GPU holds at a time."""
    target = kernel.descriptor.target
    waves_per_group = ceil(work_items / kernel.descriptor.wave_size)
    waves_per_simd = min(target.waves_per_simd, *_waves_by_registers(kernel).values())
    groups = (waves_per_simd * target.simds) // waves_per_group
    if waves_per_group > 1:
        groups = min(groups, _BARRIERS)
    if lds_bytes:
        groups = min(groups, target.lds_bytes // align_up(lds_bytes, target.lds_granule))
    return max(groups, 1)


def largest_block(descriptor: Descriptor) -> int:
    """The most work-items for which a compute unit has VGPRs."""
    return (vgprs_per_simd(descriptor) // descriptor.vgprs) * descriptor.wave_size * simds_for_workgroup(descriptor)


def most_vgprs(descriptor: Descriptor, work_items: int) -> int:
    """The most VGPRs with which a workgroup of this size fits a compute unit."""
    waves_per_simd = ceil(work_items / (descriptor.wave_size * simds_for_workgroup(descriptor)))
    granule = vgpr_granule(descriptor.target, descriptor.wave_size)
    return vgprs_per_simd(descriptor) // waves_per_simd // granule * granule


def simds_for_workgroup(descriptor: Descriptor) -> int:
    """On RDNA a workgroup has both compute units of a workgroup processor, or in CU mode one. See RDNA3 manual 2.3."""
    target = descriptor.target
    has_half = features_of(target).has_workgroup_processors and not descriptor["workgroup_processor_mode"]
    return target.simds // 2 if has_half else target.simds


def vgprs_per_simd(descriptor: Descriptor) -> int:
    """RDNA's file holds half as many of the registers of a 64-lane wave."""
    return descriptor.target.vgpr_file * descriptor.target.wave_size // descriptor.wave_size


def _waves_by_registers(kernel: KernelInfo) -> dict[str, int]:
    """How many waves each register file of a SIMD has room for."""
    descriptor = kernel.descriptor
    target = descriptor.target
    granule = max(target.vgpr_granule * target.wave_size // descriptor.wave_size, 1)
    waves = {"VGPRs": vgprs_per_simd(descriptor) // align_up(descriptor.vgprs, granule)}
    if features_of(target).allocates_sgprs:
        waves["SGPRs"] = _SGPR_FILE // max(kernel.sgprs, 1)
    return waves


def _waves_by_lds(kernel: KernelInfo) -> int:
    """How many waves the fullest SIMD gets, of the workgroups that LDS has room for."""
    target = kernel.descriptor.target
    compute_units = 2 if features_of(target).has_workgroup_processors else 1  # that share their LDS
    groups = (target.lds_bytes * compute_units) // kernel.lds_bytes
    work_items = prod(kernel.required_block) if kernel.required_block else kernel.max_block or _USUAL_WORK_ITEMS
    waves_per_group = ceil(work_items / kernel.descriptor.wave_size)
    return ceil(groups * waves_per_group / target.simds)
