"""How many waves of a kernel fit on one SIMD at a time, and how many workgroups on one compute unit."""

from typing import NamedTuple

from gcnasm.codeobject import KernelInfo
from gcnasm.isa import features_of

_SGPR_FILE = 800
_BARRIERS = 16  # of a compute unit; a workgroup of one wave needs none. See LLVM's getMaxWorkGroupsPerCU


class Occupancy(NamedTuple):
    """`limit` names what keeps `waves` below `most`, if anything does."""

    waves: int
    most: int
    limit: str | None


def occupancy(kernel: KernelInfo) -> Occupancy:
    """For workgroups of the kernel's required or largest size, with no dynamic LDS."""
    descriptor, target = kernel.descriptor, kernel.descriptor.target
    bounds = _waves_by_registers(kernel)
    if kernel.lds_bytes:
        block = kernel.required_block or (kernel.max_block or 256, 1, 1)
        waves = -(-block[0] * block[1] * block[2] // descriptor.wave_size)
        groups = (
            target.lds_bytes * (2 if features_of(target).has_workgroup_processors else 1) // kernel.lds_bytes
        )  # an RDNA workgroup processor has two
        bounds["LDS"] = -(-groups * waves // target.simds)
    limit = min(bounds, key=bounds.__getitem__)
    most = target.waves_per_simd
    return Occupancy(min(bounds[limit], most), most, limit if bounds[limit] < most else None)


def resident_workgroups(kernel: KernelInfo, work_items: int, lds_bytes: int) -> int:
    """How many workgroups of this size one compute unit of a gfx8, gfx9 or CDNA GPU holds at a time."""
    target = kernel.descriptor.target
    waves = -(-work_items // kernel.descriptor.wave_size)
    bounds = [min(target.waves_per_simd, *_waves_by_registers(kernel).values()) * target.simds // waves]
    if waves > 1:
        bounds.append(_BARRIERS)
    if lds_bytes:
        bounds.append(target.lds_bytes // (lds_bytes + -lds_bytes % target.lds_granule))
    return max(min(bounds), 1)


def _waves_by_registers(kernel: KernelInfo) -> dict[str, int]:
    """How many waves each register file of a SIMD has room for."""
    descriptor, target = kernel.descriptor, kernel.descriptor.target
    scale = descriptor.wave_size // target.wave_size  # RDNA's file holds half as many of the wider registers
    granule = max(target.vgpr_granule // scale, 1)
    bounds = {"VGPRs": target.vgpr_file // scale // (descriptor.vgprs + -descriptor.vgprs % granule)}
    if features_of(target).allocates_sgprs:
        bounds["SGPRs"] = _SGPR_FILE // max(kernel.sgprs, 1)
    return bounds
