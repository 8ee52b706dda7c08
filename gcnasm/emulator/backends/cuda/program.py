"""A translated kernel on a GPU, and its launches."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from gcnasm import limits
from gcnasm.emulator.backends.cuda.driver import Gpu, GpuBytes
from gcnasm.emulator.backends.cuda.records import LDS_MARGIN, WARP
from gcnasm.emulator.backends.cuda.translation import KERNEL
from gcnasm.runtime.host_memory import array_at

STOPPED_BY_HOST = 1 << 31  # in place of the count of stops
_SECONDS_OF_SPINNING = 0.002
_SECONDS_BETWEEN_LOOKS = 0.0002


class Program:
    """The driver compiles the PTX for its GPU, and keeps the result in a cache of its own."""

    def __init__(self, gpu: Gpu, ptx: bytes, warps: int) -> None:
        self._gpu = gpu
        self.warps = warps  # in a block
        module = gpu("cuModuleLoadData", ptx + b"\0")
        gpu.release_with(self, "cuModuleUnload", module)
        self.function = gpu("cuModuleGetFunction", module, KERNEL.encode())
        pointer, size = gpu("cuModuleGetGlobal", module, b"launch")
        self.launch_record = GpuBytes(gpu, int(pointer), size)
        self._blocks: dict[int, int] = {}  # by the bytes of LDS

    def resident_blocks(self, lds_bytes: int, scratch_bytes_per_warp: int) -> int:
        """How many the GPU holds at once."""
        gpu = self._gpu
        if lds_bytes not in self._blocks:
            most = max([lds_bytes, *self._blocks]) + 2 * LDS_MARGIN
            attribute = gpu.api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            gpu("cuFuncSetAttribute", self.function, attribute, most)
            each = gpu(
                "cuOccupancyMaxActiveBlocksPerMultiprocessor",
                self.function,
                WARP * self.warps,
                lds_bytes + 2 * LDS_MARGIN,
            )
            self._blocks[lds_bytes] = each * gpu.attribute("MULTIPROCESSOR_COUNT")
        by_scratch = limits.CUDA_SCRATCH_BYTES // max(scratch_bytes_per_warp * self.warps, 1)
        return max(min(self._blocks[lds_bytes], by_scratch), 1)


class Runner:
    """Runs programs, and can stop them. The caller holds `Gpu.launching`."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self.stop_count = GpuBytes.zeros(gpu, 4)
        self._events = [gpu("cuEventCreate", 0) for _ in range(2)]
        # A copy from pinned memory on a stream of its own needs no multiprocessor, and so goes on beside any kernel.
        self._side_stream = gpu("cuStreamCreate", int(gpu.api.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self._pinned = int(gpu("cuMemHostAlloc", 4, 0))
        array_at(self._pinned, 4, is_read_only=False, lender=self).view(np.uint32)[0] = STOPPED_BY_HOST
        handles: list[tuple[str, Any]] = [("cuStreamDestroy", self._side_stream), ("cuMemFreeHost", self._pinned)]
        for function, handle in [*handles, *(("cuEventDestroy", event) for event in self._events)]:
            gpu.release_with(self, function, handle)

    def run(self, program: Program, blocks: int, lds_bytes: int, timeout: float | None) -> float:
        """Gives the kernel's seconds. However it returns, or raises, the kernel has ended."""
        gpu = self._gpu
        start, end = self._events
        gpu("cuCtxSynchronize")  # another library may still be writing the kernel's arrays, on a stream of its own
        has_ended = False
        try:
            gpu("cuEventRecord", start, 0)
            gpu(
                "cuLaunchKernel",
                program.function,
                blocks,
                1,
                1,
                WARP * program.warps,
                1,
                1,
                lds_bytes + 2 * LDS_MARGIN,
                0,
                0,
                0,
            )
            gpu("cuEventRecord", end, 0)
            has_ended = _wait(lambda: gpu.attempt("cuEventQuery", end)[0] != "CUDA_ERROR_NOT_READY", timeout)
        finally:
            if not has_ended:
                gpu("cuMemcpyHtoDAsync", self.stop_count.pointer, self._pinned, 4, self._side_stream)
            gpu("cuCtxSynchronize")
        return float(gpu("cuEventElapsedTime", start, end)) / 1000


def _wait(is_over: Callable[[], bool], timeout: float | None) -> bool:
    """Unlike the driver's own wait, this heeds Ctrl-C. It gives False after the time-out."""
    started = time.perf_counter()
    while not is_over():
        waited = time.perf_counter() - started
        if waited > (timeout or math.inf):
            return False
        if waited > _SECONDS_OF_SPINNING:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    return True
