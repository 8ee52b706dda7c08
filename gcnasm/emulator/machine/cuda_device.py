"""An NVIDIA GPU as a Device that runs AMD's machine code."""

import hashlib
from functools import cached_property

import numpy as np

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.padding import align_up
from gcnasm.codeobject.variables import Variable
from gcnasm.diagnostics import KernelFault, LaunchError, render
from gcnasm.emulator import locks
from gcnasm.emulator.backends import disk_cache
from gcnasm.emulator.backends.cuda import records
from gcnasm.emulator.backends.cuda.address_space import GpuAddressSpace
from gcnasm.emulator.backends.cuda.compiler import to_ptx
from gcnasm.emulator.backends.cuda.driver import GpuBytes, gpu_number
from gcnasm.emulator.backends.cuda.flow import KernelFlow
from gcnasm.emulator.backends.cuda.program import STOPPED_BY_HOST, Program, Runner
from gcnasm.emulator.backends.cuda.records import LAUNCH, STOP, Shape
from gcnasm.emulator.backends.cuda.translation import refusals, translate
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.emulator.machine import cuda_reports, launch_memory
from gcnasm.emulator.machine.cuda_memory import CudaMemory
from gcnasm.emulator.machine.cuda_reports import USE_THE_CPU, GpuWave
from gcnasm.emulator.machine.device import check_count
from gcnasm.emulator.machine.image import Image
from gcnasm.emulator.machine.services.printf_buffer import formats_of
from gcnasm.isa import Target, isa_of, parse_target
from gcnasm.rules import run_time
from gcnasm.runtime import Device, Launch, LaunchResult, Limits
from gcnasm.runtime.arrays import DeviceArray
from gcnasm.runtime.device import DEFAULT_TARGET, LoadedCode
from gcnasm.runtime.dlpack import DeviceType, Place
from gcnasm.runtime.foreign import Borrowed

_OWN_SHARED_BYTES = 2048  # more than a block needs beside its LDS
_PACKET_ROOM = 256  # bytes before the arguments, which share the packet's buffer


class CudaDevice(Device):
    """It runs one launch at a time. `gcnasm.open_device` describes the options."""

    name = "cuda"
    largest_grid = Limits.grid
    serves_hip_programs = True
    remark_on_times = " by CUDA's events, which is not an AMD GPU's time"

    def __init__(self, index: int = 0, target: Target | None = None, compute_units: int | None = None) -> None:
        check_count("compute_units", compute_units)
        self.target = target
        self.gpu = gpu_number(index)
        self.space = GpuAddressSpace(self.gpu)
        self.memory = CudaMemory(self.space)
        self.runner = Runner(self.gpu)
        self._compute_units = compute_units
        self._multiprocessors = self.gpu.attribute("MULTIPROCESSOR_COUNT")
        self._most_lds = self.gpu.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - _OWN_SHARED_BYTES
        self._kept: dict[str, GpuBytes] = {}
        queue = self.kept_memory(launch_memory.QUEUE_NAME, len(launch_memory.QUEUE))
        queue.write(0, launch_memory.QUEUE)
        self.space.place(records.QUEUE_ADDRESS, launch_memory.QUEUE_NAME, queue)

    def __str__(self) -> str:
        emulating = f", emulating {self.target}" if self.target else ""
        return f"CUDA GPU {self.gpu.index} ({self.gpu.name}{emulating})"

    def limits(self, target: Target | None = None) -> Limits:
        """A kernel may count on one workgroup being resident for each compute unit, so it is told of no more than fit."""
        target = self.target or target or parse_target(DEFAULT_TARGET)
        compute_units = int(self._compute_units or min(target.compute_units, self._multiprocessors))
        return Limits(compute_units, min(target.lds_bytes, self._most_lds), grid=self.largest_grid)

    def holds(self, array: DeviceArray) -> bool:
        allocation = array.allocation
        if not isinstance(allocation, Borrowed):
            return super().holds(array)
        if allocation.place:
            return allocation.place == Place(DeviceType.CUDA, self.gpu.index)
        ordinal = self.gpu.api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        return not array.size or self.gpu.attempt("cuPointerGetAttribute", ordinal, array.address) == (
            "CUDA_SUCCESS",
            [self.gpu.index],
        )

    def kept_memory(self, purpose: str, size: int) -> GpuBytes:
        """Memory that one launch after another uses. It is replaced with zeros when it must grow."""
        if purpose not in self._kept or self._kept[purpose].size < size:
            self._kept[purpose] = GpuBytes.zeros(self.gpu, size)
        return self._kept[purpose].part(0, size)

    def _load(self, code: CodeObject) -> LoadedCode:
        return _TranslatedCode(self, code)


def flow_of(code: CodeObject, kernel: KernelInfo, target: Target) -> KernelFlow:
    return KernelFlow(LoweredKernel(code, kernel, isa_of(target, kernel.descriptor.wave_size)))


def shape_of(kernel: KernelInfo, launch: Launch, target: Target) -> Shape:
    lds_bytes = None if launch.dynamic_lds else align_up(kernel.lds_bytes, target.lds_granule)
    return Shape(launch.block, any(launch.remainders), launch_memory.scratch_bytes_of(kernel, launch), lds_bytes)


def ptx_of(flow: KernelFlow, shape: Shape) -> str:
    """It needs no GPU. Raises KernelFault with the instructions that cannot be translated."""
    if reasons := refusals(flow):
        raise KernelFault(cuda_reports.describe_refusals(flow.lowered, reasons))
    return to_ptx(translate(flow, shape))


class _TranslatedCode:
    """A code object on a CUDA GPU, with the programs that have been made of its kernels."""

    def __init__(self, device: CudaDevice, code: CodeObject) -> None:
        self.code = code
        self._device = device
        self._image = Image(code, device.target, device.space)
        self._image.copy_code()
        self._programs: dict[tuple[str, Shape], Program] = {}

    def address_of(self, variable: Variable) -> int:
        return self._image.address + variable.address

    def run(self, kernel: KernelInfo, launch: Launch) -> LaunchResult:
        if launch.is_cooperative:
            raise LaunchError(f"a CUDA GPU makes no cooperative launch: {USE_THE_CPU}")
        shape = shape_of(kernel, launch, self._image.target)
        program = self._program(kernel, shape)
        with self._device.gpu.launching():
            return _CudaLaunch(self._device, self._image, kernel, launch, shape, program).run()

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self.code.data).hexdigest()[:32]

    def _program(self, kernel: KernelInfo, shape: Shape) -> Program:
        with locks.CODE:
            if (kernel.name, shape) not in self._programs:
                warps = shape.waves(kernel.descriptor.wave_size)
                self._programs[kernel.name, shape] = Program(self._device.gpu, self._ptx(kernel, shape), warps)
            return self._programs[kernel.name, shape]

    def _ptx(self, kernel: KernelInfo, shape: Shape) -> bytes:
        name = disk_cache.digest([kernel.name, tuple(shape), str(self._image.target)])
        path = disk_cache.folder_for("cuda") / self._digest / f"{name}.code"
        if ptx := disk_cache.load_cached(path):
            return ptx
        if kernel.has_printf_buffer and formats_of(self.code):
            raise LaunchError(f"{kernel.name} calls printf, which a CUDA GPU does not serve: {USE_THE_CPU}")
        ptx = ptx_of(flow_of(self.code, kernel, self._image.target), shape).encode()
        disk_cache.save_cached(path, ptx)
        return ptx


class _CudaLaunch:
    def __init__(
        self, device: CudaDevice, image: Image, kernel: KernelInfo, launch: Launch, shape: Shape, program: Program
    ) -> None:
        self._device = device
        self._image = image
        self._kernel = kernel
        self._launch = launch
        self._shape = shape
        self._program = program
        self._lds_bytes = align_up(kernel.lds_bytes + launch.dynamic_lds, image.target.lds_granule)
        self._scratch_of_warp = shape.scratch_bytes * kernel.descriptor.wave_size
        self._blocks = min(launch.group_count, program.resident_blocks(self._lds_bytes, self._scratch_of_warp))
        self._stops = device.kept_memory("stops", self._blocks * program.warps * STOP.itemsize)

    def run(self) -> LaunchResult:
        launch = self._launch
        self._set_up()
        try:
            seconds = self._device.runner.run(self._program, self._blocks, self._lds_bytes, launch.timeout)
        except KeyboardInterrupt as interrupt:
            if waves := self._take_stopped_waves():
                report = cuda_reports.describe_stopped(
                    waves, run_time.INTERRUPTED, "interrupted", launch.grid, self._blocks
                )
                interrupt.add_note("\n\n".join(map(render, report)))
            raise
        except BaseException:
            self._take_stopped_waves()
            raise
        waves = self._take_stopped_waves()
        # Once the host has stopped some waves, the others have gone on without them, and their faults mean nothing.
        fault = cuda_reports.first_fault(
            [wave for wave in waves if wave.record["order"] < STOPPED_BY_HOST], launch.grid
        )
        if fault:
            raise KernelFault([cuda_reports.describe_fault(fault, self._device.space, self._image.address)])
        if waves:
            reason = f"timed out after {launch.timeout:g} seconds"
            raise KernelFault(cuda_reports.describe_stopped(waves, run_time.TIMEOUT, reason, launch.grid, self._blocks))
        if launch.progress:
            launch.progress(launch.group_count, launch.group_count)
        return LaunchResult(seconds)

    def _set_up(self) -> None:
        device = self._device
        launch = self._launch
        space = device.space
        kernarg = launch_memory.kernarg_segment(self._kernel, launch, records.QUEUE_ADDRESS, {})
        packet = launch_memory.dispatch_packet(self._kernel, launch, self._image.address, records.KERNARG_ADDRESS)
        both = device.kept_memory("packet and arguments", _PACKET_ROOM + len(kernarg))
        both.write(0, packet.ljust(_PACKET_ROOM, b"\0") + kernarg)
        scratch = device.kept_memory("scratch", self._scratch_of_warp * self._program.warps * self._blocks)
        space.place(records.PACKET_ADDRESS, launch_memory.PACKET_NAME, both.part(0, len(packet)))
        space.place(records.KERNARG_ADDRESS, launch_memory.KERNARG_NAME, both.part(_PACKET_ROOM, len(kernarg)))
        space.place(
            records.SCRATCH_ADDRESS, "the wave's scratch", scratch.part(0, self._scratch_of_warp), is_writable=True
        )
        record = np.zeros((), LAUNCH)
        own_slots = [address >> 32 for address in (records.SCRATCH_ADDRESS, *records.POINTERS.values())]
        # The high dword of each pointer among the arguments is a slot.
        argument_dwords = np.frombuffer(kernarg, np.uint32, len(kernarg) // 4).tolist()
        space.write_tables(record, [self._image.address >> 32, *own_slots, *argument_dwords])

        width, height, _ = launch.grid
        record["stop_count"] = device.runner.stop_count.pointer
        record["stops"] = self._stops.pointer
        record["scratch"] = scratch.pointer
        record["code_base"] = self._image.address
        record["lds_bytes"] = self._lds_bytes
        record["grid"] = launch.grid
        record["work_items"] = launch.grid_in_work_items
        record["step"] = (self._blocks % width, self._blocks // width % height, self._blocks // width // height)
        record["packet"] = np.frombuffer(packet, np.uint8)
        in_record = np.frombuffer(kernarg[: records.CONSTANT_KERNARG_BYTES], np.uint8)
        record["kernarg"][: in_record.size] = in_record
        self._program.launch_record.write(0, record.tobytes())

    def _take_stopped_waves(self) -> list[GpuWave]:
        """It leaves the records empty for the next launch."""
        stop_count = self._device.runner.stop_count
        if not stop_count[:].any():
            return []
        stops = self._stops[:].view(STOP)
        self._stops.clear()
        stop_count.clear()
        lowered = flow_of(self._image.code, self._kernel, self._image.target).lowered
        return [
            GpuWave(
                lowered, stops[warp], *divmod(warp, self._program.warps), self._lds_bytes, self._shape.scratch_bytes
            )
            for warp in np.flatnonzero(stops["order"]).tolist()
        ]
