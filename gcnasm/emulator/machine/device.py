"""The emulator as a Device."""

import os
import weakref

import numpy as np
from numpy.typing import NDArray

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.diagnostics import LaunchError, UsageError
from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.host_memory import Bytes, fresh_memory
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.backends.cpu.translator import Tiering
from gcnasm.emulator.instrument import Instrumentation, Selection, instruments_for
from gcnasm.emulator.machine.execution import Execution
from gcnasm.emulator.machine.image import Image
from gcnasm.isa import Target, isa_of, parse_target
from gcnasm.runtime import Device, Launch, LaunchResult, Limits
from gcnasm.runtime.device import DEFAULT_TARGET, Launcher


class Emulator(Device):
    name = "emu"
    is_emulated = True

    def __init__(
        self,
        target: Target | None = None,
        compute_units: int | None = None,
        threads: int | None = None,
        *,
        check: bool = False,
    ) -> None:
        for what, count in (("compute_units", compute_units), ("threads", threads)):
            if count is not None and (not isinstance(count, int | np.integer) or count < 1):
                raise UsageError(f"{what} must be a whole number of 1 or more, not {count!r}")
        if target:
            _require_gcn(target)
        self.target, self.check = target, bool(check)
        self._compute_units = compute_units
        self.threads = threads or (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )
        self.space = AddressSpace()

    def __str__(self) -> str:
        return f"the CPU emulator ({self.target})" if self.target else "the CPU emulator"

    def limits(self, target: Target | None = None) -> Limits:
        target = self.target or target or parse_target(DEFAULT_TARGET)
        return Limits(int(self._compute_units or target.compute_units), target.lds_bytes)

    def _load(self, code: CodeObject) -> Launcher:
        _require_gcn(code.target)
        return _LoadedCode(self, code).launch

    def _allocate(self, size: int) -> "_Buffer":
        return _Buffer(self, "a device array", fresh_memory(size))


def _require_gcn(target: Target) -> None:
    if not isa_of(target).can_decode:
        raise LaunchError(f"the emulator runs gfx8, gfx9 and CDNA code, and {target.name} is RDNA: that needs a GPU")


class _Buffer:
    def __init__(self, owner: Emulator, name: str, data: Bytes) -> None:
        self.owner, self._data = owner, data
        self.address = owner.space.map(name, data, writable=range(data.size))
        weakref.finalize(self, owner.space.unmap, self.address).atexit = False

    def read(self, offset: int, into: NDArray[np.uint8]) -> None:
        into[:] = self._data[offset : offset + into.size]

    def write(self, offset: int, data: NDArray[np.uint8]) -> None:
        self._data[offset : offset + data.size] = data


class _LoadedCode:
    """A code object on the device, with the programs that have been made of its kernels."""

    def __init__(self, device: Emulator, code: CodeObject) -> None:
        self._device = device
        self._image = Image(code, device.target, device.space)
        self._programs: dict[tuple[str, Selection], tuple[Program, Tiering, Instrumentation]] = {}

    def launch(self, kernel: KernelInfo, launch: Launch) -> LaunchResult:
        device, image = self._device, self._image
        instruments = instruments_for(device, launch)
        key = kernel.name, instruments
        with locks.CODE:
            if key not in self._programs:
                isa = isa_of(image.target, kernel.descriptor.wave_size)
                instrumentation = Instrumentation(image.code, kernel, isa, instruments)
                program = Program(instrumentation.lowered)
                self._programs[key] = program, Tiering(program), instrumentation
        execution = Execution(
            *self._programs[key], image, launch, device.space, device.limits(image.target).compute_units
        )
        return execution.run(1 if instruments else device.threads)
