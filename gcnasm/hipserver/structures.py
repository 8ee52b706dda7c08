"""The layouts of HIP's structures, from hip_runtime_api.h and driver_types.h of ROCm 5.7, 6.2 and 7."""

import ctypes
from typing import Any

_TYPES = {"char": ctypes.c_char, "int": ctypes.c_uint32, "size_t": ctypes.c_uint64}


def _fields(text: str) -> list[tuple[str, Any]]:
    """Reads fields as in `int: x y[3] size_t: z`. A pointer is written as a size_t, and an enum as an int."""
    fields = []
    type: Any = None
    for word in text.split():
        if word.endswith(":"):
            type = _TYPES[word.removesuffix(":")]
        else:
            name, _, count = word.removesuffix("]").partition("[")
            fields.append((name, type * int(count) if count else type))
    return fields


class OldDeviceProperties(ctypes.Structure):
    """hipDeviceProp_t of HIP 5, which later versions call R0000."""

    _fields_ = _fields("""
    char: name[256] size_t: totalGlobalMem sharedMemPerBlock int: regsPerBlock warpSize maxThreadsPerBlock
    maxThreadsDim[3] maxGridSize[3] clockRate memoryClockRate memoryBusWidth size_t: totalConstMem int: major minor
    multiProcessorCount l2CacheSize maxThreadsPerMultiProcessor computeMode clockInstructionRate arch
    concurrentKernels pciDomainID pciBusID pciDeviceID size_t: maxSharedMemoryPerMultiProcessor int: isMultiGpuBoard
    canMapHostMemory gcnArch char: gcnArchName[256] int: integrated cooperativeLaunch cooperativeMultiDeviceLaunch
    maxTexture1DLinear maxTexture1D maxTexture2D[2] maxTexture3D[3] size_t: hdpMemFlushCntl hdpRegFlushCntl memPitch
    textureAlignment texturePitchAlignment int: kernelExecTimeoutEnabled ECCEnabled tccDriver
    cooperativeMultiDeviceUnmatchedFunc cooperativeMultiDeviceUnmatchedGridDim
    cooperativeMultiDeviceUnmatchedBlockDim cooperativeMultiDeviceUnmatchedSharedMem isLargeBar asicRevision
    managedMemory directManagedMemAccessFromHost concurrentManagedAccess pageableMemoryAccess
    pageableMemoryAccessUsesHostPageTables
    """)


class DeviceProperties(ctypes.Structure):
    """hipDeviceProp_tR0600."""

    _fields_ = _fields("""
    char: name[256] uuid[16] luid[8] int: luidDeviceNodeMask size_t: totalGlobalMem sharedMemPerBlock
    int: regsPerBlock warpSize size_t: memPitch int: maxThreadsPerBlock maxThreadsDim[3] maxGridSize[3] clockRate
    size_t: totalConstMem int: major minor size_t: textureAlignment texturePitchAlignment int: deviceOverlap
    multiProcessorCount kernelExecTimeoutEnabled integrated canMapHostMemory computeMode maxTexture1D
    maxTexture1DMipmap maxTexture1DLinear maxTexture2D[2] maxTexture2DMipmap[2] maxTexture2DLinear[3]
    maxTexture2DGather[2] maxTexture3D[3] maxTexture3DAlt[3] maxTextureCubemap maxTexture1DLayered[2]
    maxTexture2DLayered[3] maxTextureCubemapLayered[2] maxSurface1D maxSurface2D[2] maxSurface3D[3]
    maxSurface1DLayered[2] maxSurface2DLayered[3] maxSurfaceCubemap maxSurfaceCubemapLayered[2]
    size_t: surfaceAlignment int: concurrentKernels ECCEnabled pciBusID pciDeviceID pciDomainID tccDriver
    asyncEngineCount unifiedAddressing memoryClockRate memoryBusWidth l2CacheSize persistingL2CacheMaxSize
    maxThreadsPerMultiProcessor streamPrioritiesSupported globalL1CacheSupported localL1CacheSupported
    size_t: sharedMemPerMultiprocessor int: regsPerMultiprocessor managedMemory isMultiGpuBoard multiGpuBoardGroupID
    hostNativeAtomicSupported singleToDoublePrecisionPerfRatio pageableMemoryAccess concurrentManagedAccess
    computePreemptionSupported canUseHostPointerForRegisteredMem cooperativeLaunch cooperativeMultiDeviceLaunch
    size_t: sharedMemPerBlockOptin int: pageableMemoryAccessUsesHostPageTables directManagedMemAccessFromHost
    maxBlocksPerMultiProcessor accessPolicyMaxWindowSize size_t: reservedSharedMemPerBlock
    int: hostRegisterSupported sparseHipArraySupported hostRegisterReadOnlySupported
    timelineSemaphoreInteropSupported memoryPoolsSupported gpuDirectRDMASupported gpuDirectRDMAFlushWritesOptions
    gpuDirectRDMAWritesOrdering memoryPoolSupportedHandleTypes deferredMappingHipArraySupported ipcEventSupported
    clusterLaunch unifiedFunctionPointers reserved[63] hipReserved[32] char: gcnArchName[256]
    size_t: maxSharedMemoryPerMultiProcessor int: clockInstructionRate arch size_t: hdpMemFlushCntl hdpRegFlushCntl
    int: cooperativeMultiDeviceUnmatchedFunc cooperativeMultiDeviceUnmatchedGridDim
    cooperativeMultiDeviceUnmatchedBlockDim cooperativeMultiDeviceUnmatchedSharedMem isLargeBar asicRevision
    """)


class PointerAttributes(ctypes.Structure):
    """hipPointerAttribute_t."""

    _fields_ = _fields("int: type device size_t: devicePointer hostPointer int: isManaged allocationFlags")


class FunctionAttributes(ctypes.Structure):
    """hipFuncAttributes."""

    _fields_ = _fields("""
    int: binaryVersion cacheModeCA size_t: constSizeBytes localSizeBytes int: maxDynamicSharedSizeBytes
    maxThreadsPerBlock numRegs preferredShmemCarveout ptxVersion size_t: sharedSizeBytes
    """)


class Extent(ctypes.Structure):
    """hipExtent, and hipPos. The first is in bytes."""

    _fields_ = _fields("size_t: x y z")


class PitchedPointer(ctypes.Structure):
    """hipPitchedPtr."""

    _fields_ = _fields("size_t: pointer pitch width height")


class CopySide(ctypes.Structure):
    _fields_ = (("array", ctypes.c_uint64), ("position", Extent), ("memory", PitchedPointer))


class Copy3D(ctypes.Structure):
    """hipMemcpy3DParms."""

    _fields_ = (("source", CopySide), ("destination", CopySide), ("extent", Extent), ("kind", ctypes.c_uint32))


class DriverSide2D(ctypes.Structure):
    _fields_ = _fields("size_t: x y int: type size_t: host device array pitch")


class DriverCopy2D(ctypes.Structure):
    """hip_Memcpy2D."""

    _fields_ = (("source", DriverSide2D), ("destination", DriverSide2D), *_fields("size_t: width height"))


class DriverSide3D(ctypes.Structure):
    _fields_ = _fields("size_t: x y z level int: type size_t: host device array pitch height")


class DriverCopy3D(ctypes.Structure):
    """HIP_MEMCPY3D."""

    _fields_ = (("source", DriverSide3D), ("destination", DriverSide3D), ("extent", Extent))


class LaunchConfiguration(ctypes.Structure):
    """hipLaunchConfig_t."""

    _fields_ = _fields("int: grid[3] block[3] size_t: dynamic_lds stream attributes int: attribute_count")


class DriverLaunchConfiguration(ctypes.Structure):
    """HIP_LAUNCH_CONFIG."""

    _fields_ = _fields("int: grid[3] block[3] dynamic_lds size_t: stream attributes int: attribute_count")


class LaunchAttribute(ctypes.Structure):
    """hipLaunchAttribute, whose value is a union of 64 bytes."""

    _fields_ = _fields("int: id padding value[16]")
