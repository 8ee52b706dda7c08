"""Opens a device by its name: the emulator, a GPU, or whichever can run the code."""

import logging
import re
from collections.abc import Sequence
from functools import cache, cached_property

from gcnasm.codeobject import Binary, CodeObject
from gcnasm.diagnostics import LaunchError, UsageError
from gcnasm.isa import Target, parse_target
from gcnasm.runtime import Device, Module
from gcnasm.runtime.hip import HipDevice
from gcnasm.runtime.hip_calls import Unavailable, may_be_installed

ONLY_ON_THE_CPU = "are for the CPU emulator, `emu`: a CUDA GPU checks only that every access is in bounds"
_LOG = logging.getLogger("gcnasm")
_DEVICE_NAME = re.compile(r"auto|emu|(?P<gpu>hip|cuda)(?::(?P<index>[0-9]{1,6}))?")


def open_device(
    name: str = "auto",
    *,
    target: str | Target | None = None,
    compute_units: int | None = None,
    threads: int | None = None,
    check: bool = False,
    pedantic: bool = False,
) -> Device:
    """Opens "emu", the CPU emulator; "hip" or "hip:N", an AMD GPU; or "auto", a GPU if there is one that can run the code.

    "cuda" or "cuda:N" is an NVIDIA GPU, which emulates an AMD one. It takes `target` and `compute_units`.
    The other options are the emulator's, and with "auto" ask for it. With no `target` it takes that of the code it loads.
    With `check` it looks for races, undefined values and missing waits, and a launch that has any raises KernelFault.
    `pedantic` turns those checks on too, and counts their notes as findings.
    """
    chosen = None if target is None else parse_target(target)
    parsed = _DEVICE_NAME.fullmatch(name) if isinstance(name, str) else None
    if parsed is None:
        raise UsageError(f"unknown device {name!r}: it can be auto, emu, hip, hip:N, cuda or cuda:N")
    check = check or pedantic
    has_emulator_options = compute_units is not None or threads is not None or check

    if (index := cuda_gpu_in(name)) is not None:
        if check or threads is not None:
            raise UsageError(f"checks and threads {ONLY_ON_THE_CPU}")
        from gcnasm.emulator.machine.cuda_device import CudaDevice

        return CudaDevice(index, chosen, compute_units)

    if parsed["gpu"]:
        if has_emulator_options:
            raise UsageError("a GPU takes none of the emulator's options")
        return _open_gpu(int(parsed["index"] or 0), chosen)

    if name == "auto" and not has_emulator_options and _has_gpu():
        gpu = GpuOrEmulator()
        if chosen is None or (gpu.target and gpu.target.runs(chosen)):
            _LOG.info("using %s", gpu)
            return gpu

    from gcnasm.api.emulator import EmulatorWithTools  # only now, since it loads LLVM

    emulator = EmulatorWithTools(chosen, compute_units, threads, check=check, pedantic=pedantic)
    _LOG.info("using %s", emulator)
    return emulator


def cuda_gpu_in(name: str) -> int | None:
    """The number of the CUDA GPU that a device's name stands for, if it stands for one."""
    parsed = _DEVICE_NAME.fullmatch(name)
    return int(parsed["index"] or 0) if parsed and parsed["gpu"] == "cuda" else None


def _open_gpu(index: int, target: Target | None) -> Device:
    gpu = HipDevice(index)
    if target and gpu.target and not gpu.target.runs(target):
        raise LaunchError(f"{gpu} cannot run code for {target}")
    return gpu


@cache
def _has_gpu() -> bool:
    if not may_be_installed():
        return False
    try:
        HipDevice()
    except Unavailable:
        return False
    return True


class GpuOrEmulator(HipDevice):
    """The first GPU, which hands the emulator any code that it cannot run. `module.device` says which has the code."""

    @cached_property
    def emulator(self) -> Device:
        return open_device("emu")

    def load_all(self, codes: Binary | Sequence[CodeObject]) -> Module:
        assert self.target
        if isinstance(codes, Binary):
            name = codes.name
            runnable = codes.runnable_on([self.target])
        else:
            name = codes[0].name
            runnable = [code for code in codes if self.target.runs(code.target)]
        if any(code.is_linked and code.has_metadata for code in runnable):  # HIP loads no others
            return super().load_all(runnable)
        _LOG.warning("%s cannot run %s, so the emulator will", self, name)
        return self.emulator.load_all(codes)
