"""Opens devices."""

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

_LOG = logging.getLogger("gcnasm")


def open_device(
    name: str = "auto",
    *,
    target: str | Target | None = None,
    compute_units: int | None = None,
    threads: int | None = None,
    check: bool = False,
) -> Device:
    """Opens "emu", the CPU emulator; "hip" or "hip:N", an AMD GPU; or "auto", a GPU if there is one that can run the code.

    The other options are the emulator's, and with "auto" ask for it. With no `target` it takes that of the code it loads.
    With `check` it looks for races, undefined values and missing waits, and a launch that has any raises KernelFault.
    """
    chosen = None if target is None else parse_target(target)
    if not isinstance(name, str) or not (match := re.fullmatch(r"auto|emu|hip(?::([0-9]{1,6}))?", name)):
        raise UsageError(f"unknown device {name!r}: it can be auto, emu, hip or hip:N")
    wants_emulator = compute_units is not None or threads is not None or check
    if name.startswith("hip"):
        if wants_emulator:
            raise UsageError("a GPU takes none of the emulator's options")
        gpu = HipDevice(int(match[1] or 0))
        if chosen and gpu.target and not gpu.target.runs(chosen):
            raise LaunchError(f"{gpu} cannot run code for {chosen}")
        return gpu
    if name == "auto" and not wants_emulator and _has_gpu():
        gpu = GpuOrEmulator()
        if chosen is None or (gpu.target and gpu.target.runs(chosen)):
            _LOG.info("using %s", gpu)
            return gpu
    from gcnasm.emulator import Emulator

    emulator = Emulator(chosen, compute_units, threads, check=check)
    _LOG.info("using %s", emulator)
    return emulator


@cache
def _has_gpu() -> bool:
    try:
        return may_be_installed() and bool(HipDevice())
    except Unavailable:
        return False


class GpuOrEmulator(HipDevice):
    """The first GPU, except for code that it cannot run. `module.device` says which has it."""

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
        if any(code.is_linked and code.has_metadata for code in runnable):
            return super().load_all(runnable)
        _LOG.warning("%s cannot run %s, so the emulator will", self, name)
        return self.emulator.load_all(codes)
