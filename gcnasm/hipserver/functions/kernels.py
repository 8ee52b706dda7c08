"""Questions about a kernel: its attributes, and how many of its workgroups a compute unit holds."""

from gcnasm.analysis.occupancy import largest_block, resident_workgroups
from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.padding import align_up
from gcnasm.hipserver.calls import Int, Pointer, Size, serves
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.status import invalid_value
from gcnasm.hipserver.structures import FunctionAttributes

_MOST_WAVES = 32  # that HIP counts on in a compute unit: see ihipOccupancyMaxActiveBlocksPerMultiprocessor in clr
_MAX_DYNAMIC_LDS = 8  # hipFuncAttributeMaxDynamicSharedMemorySize
# The fields of hipFuncAttributes, in the order of hipFunction_attribute.
_ATTRIBUTES = """
    maxThreadsPerBlock sharedSizeBytes constSizeBytes localSizeBytes numRegs ptxVersion binaryVersion cacheModeCA
    maxDynamicSharedSizeBytes preferredShmemCarveout
""".split()


def _largest_block(process: Process, kernel: KernelInfo) -> int:
    return min(process.limits.block, kernel.max_block or process.limits.block, largest_block(kernel.descriptor))


def _attributes(process: Process, function: int) -> FunctionAttributes:
    kernel = process.loader.kernel(function).info
    major, minor, _ = kernel.descriptor.target.version
    return FunctionAttributes(
        binaryVersion=10 * major + minor,
        ptxVersion=10 * major + minor,
        localSizeBytes=kernel.scratch_bytes,
        maxDynamicSharedSizeBytes=max(process.limits.lds_bytes - kernel.lds_bytes, 0),
        maxThreadsPerBlock=_largest_block(process, kernel),
        numRegs=kernel.descriptor.vgprs,
        sharedSizeBytes=kernel.lds_bytes,
    )


@serves("hipFuncGetAttributes")
def get_attributes(process: Process, out: Pointer, function: Pointer) -> None:
    process.client.write(out, bytes(_attributes(process, function)))


@serves("hipFuncGetAttribute")
def get_attribute(process: Process, out: Pointer, attribute: Int, function: Pointer) -> None:
    if attribute not in range(len(_ATTRIBUTES)):
        raise invalid_value(f"was given {attribute}, which is not an attribute of a kernel")
    process.client.write_int(out, getattr(_attributes(process, function), _ATTRIBUTES[attribute]))


@serves("hipFuncSetAttribute")
def set_attribute(process: Process, function: Pointer, attribute: Int, value: Int) -> None:
    """A launch may use all of LDS whatever is set."""
    most = _attributes(process, function).maxDynamicSharedSizeBytes
    if attribute == _MAX_DYNAMIC_LDS and not 0 <= value <= most:
        raise invalid_value(f"was asked for {value:,} bytes of dynamic LDS, and the kernel can have {most:,}")


@serves("hipFuncSetCacheConfig", "hipFuncSetSharedMemConfig")
def set_preference(process: Process, function: Pointer) -> None:
    """AMD's GPUs have nothing to set."""
    process.loader.kernel(function)


# ---- Occupancy ----


def _workgroups_per_unit(process: Process, kernel: KernelInfo, block: int, dynamic_lds: int) -> int:
    lds_bytes = kernel.lds_bytes + dynamic_lds
    if block > min(process.limits.block, largest_block(kernel.descriptor)) or lds_bytes > process.limits.lds_bytes:
        return 0
    wave_size = kernel.descriptor.wave_size
    return min(resident_workgroups(kernel, block, lds_bytes), _MOST_WAVES * wave_size // align_up(block, wave_size))


@serves(
    "hipOccupancyMaxActiveBlocksPerMultiprocessor",
    "hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
    "hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
def get_occupancy(process: Process, out: Pointer, function: Pointer, block: Int, dynamic_lds: Size) -> None:
    kernel = process.loader.kernel(function).info
    if block <= 0:
        raise invalid_value(f"was given a block of {block:,}")
    process.client.write_int(out, _workgroups_per_unit(process, kernel, block, dynamic_lds))


@serves(
    "hipOccupancyMaxPotentialBlockSize",
    "hipModuleOccupancyMaxPotentialBlockSize",
    "hipModuleOccupancyMaxPotentialBlockSizeWithFlags",
)
def suggest_block(
    process: Process, grid_out: Pointer, block_out: Pointer, function: Pointer, dynamic_lds: Size, limit: Int
) -> None:
    """The largest block that the kernel can have, and the grid of those that fills the device."""
    kernel = process.loader.kernel(function).info
    block = _largest_block(process, kernel)
    if limit > 0:
        block = min(block, align_up(limit, kernel.descriptor.wave_size))
    grid = process.limits.compute_units * _workgroups_per_unit(process, kernel, block, dynamic_lds)
    process.client.write_int(grid_out, grid)
    process.client.write_int(block_out, block)
