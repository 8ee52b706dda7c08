"""What the emulated device says of itself. See ihipGetDeviceProperties and hipDeviceGetAttribute in clr."""

from functools import lru_cache
from typing import Any

from gcnasm.isa import Target
from gcnasm.runtime import Limits

MOST_INT = (1 << 31) - 1
GRID = (MOST_INT, 65536, 65536)  # workgroups
PITCH_ALIGNMENT = 256  # imagePitchAlignment_ in clr's rocdevice.cpp

# The bits of hipDeviceArch_t that clr sets: all kinds of atomic, doubles, votes and shuffles (0 to 10), system-wide
# fences (12) and grids of three dimensions (15).
_ARCH_FEATURES = 0x7FF | (1 << 12) | (1 << 15)

# No GPU's figures, since the emulator has no clock or cache. They are round, and not 0, because programs divide by them.
_NOMINAL = {
    "clockRate": 1_000_000,  # kHz
    "clockInstructionRate": 1_000_000,
    "memoryClockRate": 1_000_000,
    "memoryBusWidth": 1024,
    "l2CacheSize": 4 << 20,
    "asyncEngineCount": 1,
    "numberOfXccs": 1,
}
_SUPPORTED = """
    canMapHostMemory concurrentKernels concurrentManagedAccess cooperativeLaunch deviceOverlap fineGrainSupport
    globalL1CacheSupported hostNativeAtomicSupported hostRegisterSupported localL1CacheSupported managedMemory
    memoryPoolsSupported streamPrioritiesSupported unifiedAddressing
""".split()

# The property that each hipDeviceAttribute_t asks for. The other attributes are 0.
_ATTRIBUTES = {
    2: "asyncEngineCount",
    3: "canMapHostMemory",
    5: "clockRate",
    8: "concurrentKernels",
    9: "concurrentManagedAccess",
    10: "cooperativeLaunch",
    12: "deviceOverlap",
    14: "globalL1CacheSupported",
    15: "hostNativeAtomicSupported",
    19: "l2CacheSize",
    20: "localL1CacheSupported",
    23: "major",
    24: "managedMemory",
    25: "maxBlocksPerMultiProcessor",
    26: "maxThreadsPerBlock",
    27: "maxThreadsPerBlock",
    28: "maxThreadsPerBlock",
    29: "maxGridSizeX",
    30: "maxGridSizeYZ",
    31: "maxGridSizeYZ",
    56: "maxThreadsPerBlock",
    57: "maxThreadsPerMultiProcessor",
    58: "memPitch",
    59: "memoryBusWidth",
    60: "memoryClockRate",
    61: "minor",
    63: "multiProcessorCount",
    71: "regsPerBlock",
    72: "regsPerMultiprocessor",
    74: "sharedMemPerBlock",
    75: "sharedMemPerBlockOptin",
    76: "sharedMemPerMultiprocessor",
    78: "streamPrioritiesSupported",
    79: "surfaceAlignment",
    81: "textureAlignment",
    82: "texturePitchAlignment",
    83: "totalConstMem",
    84: "totalGlobalMem",
    85: "unifiedAddressing",
    87: "warpSize",
    88: "memoryPoolsSupported",
    90: "hostRegisterSupported",
    10000: "clockInstructionRate",
    10002: "maxSharedMemoryPerMultiProcessor",
    10015: "multiProcessorCount",
    10016: "fineGrainSupport",
    10017: "clockRate",
    10018: "numberOfXccs",
    10019: "maxVgprsPerThread",
}
_KNOWN_ATTRIBUTES = (range(96), range(10000, 10023))


@lru_cache(maxsize=16)
def properties(target: Target, limits: Limits, memory_bytes: int) -> dict[str, Any]:
    """By the names of hipDeviceProp_t's fields, with a few more that only attributes give. Those left out are 0."""
    major, minor, stepping = target.version
    work_items = target.waves_per_simd * target.simds * target.wave_size
    registers = target.vgpr_file * target.wave_size
    return {
        **_NOMINAL,
        **dict.fromkeys(_SUPPORTED, 1),
        "name": f"gcnasm's emulator ({target.name})".encode(),
        "uuid": b"gcnasm-emulator",
        "gcnArchName": str(target).encode(),
        "gcnArch": 100 * major + 10 * minor + stepping,  # 910 for gfx90a, by which rocBLAS 5 picks its kernels
        "major": major,
        "minor": minor,
        "arch": _ARCH_FEATURES,
        "totalGlobalMem": memory_bytes,
        "totalConstMem": MOST_INT,
        "memPitch": MOST_INT,
        "textureAlignment": PITCH_ALIGNMENT,
        "texturePitchAlignment": PITCH_ALIGNMENT,
        "surfaceAlignment": PITCH_ALIGNMENT,
        "multiProcessorCount": limits.compute_units,
        "warpSize": target.wave_size,
        "maxThreadsPerBlock": limits.block,
        "maxThreadsDim": (limits.block,) * 3,
        "maxGridSize": GRID,
        "maxGridSizeX": GRID[0],
        "maxGridSizeYZ": GRID[1],
        "maxThreadsPerMultiProcessor": work_items,
        "maxBlocksPerMultiProcessor": work_items // limits.block,
        "regsPerBlock": registers,
        "regsPerMultiprocessor": registers,
        "maxVgprsPerThread": target.vgpr_file,
        "sharedMemPerBlock": limits.lds_bytes,
        "sharedMemPerBlockOptin": limits.lds_bytes,
        "sharedMemPerMultiprocessor": limits.lds_bytes,
        "maxSharedMemoryPerMultiProcessor": limits.lds_bytes,
    }


def attribute(number: int, values: dict[str, Any]) -> int | None:
    """The value of a hipDeviceAttribute_t, or None if there is no such attribute."""
    if number in _ATTRIBUTES:
        return min(int(values[_ATTRIBUTES[number]]), MOST_INT)
    return 0 if any(number in known for known in _KNOWN_ATTRIBUTES) else None
