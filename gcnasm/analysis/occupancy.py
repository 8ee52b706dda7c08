"""How many waves of a kernel fit on one SIMD at a time."""

from typing import NamedTuple

from gcnasm.codeobject import KernelInfo

_SGPR_FILE = 800


class Occupancy(NamedTuple):
    """`limit` names what keeps `waves` below `most`, if anything does."""

    waves: int
    most: int
    limit: str | None


def occupancy(kernel: KernelInfo) -> Occupancy:
    """For workgroups of the kernel's required or largest size, with no dynamic LDS."""
    descriptor, target = kernel.descriptor, kernel.descriptor.target
    scale = descriptor.wave_size // target.wave_size  # RDNA's file holds half as many of the wider registers
    granule = max(target.vgpr_granule // scale, 1)
    bounds = {"VGPRs": target.vgpr_file // scale // (descriptor.vgprs + -descriptor.vgprs % granule)}
    if target.is_gcn:
        bounds["SGPRs"] = _SGPR_FILE // max(kernel.sgprs, 1)
    if kernel.lds_bytes:
        block = kernel.required_block or (kernel.max_block or 256, 1, 1)
        waves = -(-block[0] * block[1] * block[2] // descriptor.wave_size)
        groups = (
            target.lds_bytes * (1 if target.is_gcn else 2) // kernel.lds_bytes
        )  # an RDNA workgroup processor has two
        bounds["LDS"] = -(-groups * waves // target.simds)
    limit = min(bounds, key=bounds.__getitem__)
    most = target.waves_per_simd
    return Occupancy(min(bounds[limit], most), most, limit if bounds[limit] < most else None)
