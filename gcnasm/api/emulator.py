"""The emulator as `open_device` gives it: with estimates and a debugger. Each is imported when it is first used."""

from typing import TYPE_CHECKING, Any

from gcnasm.emulator import Emulator
from gcnasm.runtime import Kernel
from gcnasm.runtime.estimate import Estimate
from gcnasm.runtime.launch import Size3

if TYPE_CHECKING:
    from gcnasm.debugger import DebugRun


class EmulatorWithTools(Emulator):
    def estimate(
        self, kernel: Kernel, grid: Size3, block: Size3, kernarg: bytes, clock_mhz: float | None, **options: Any
    ) -> Estimate:
        from gcnasm.timing.estimator import estimate

        return estimate(self, kernel, grid, block, kernarg, clock_mhz, **options)

    def debug(self, kernel: Kernel, grid: Size3, block: Size3, kernarg: bytes, **options: Any) -> "DebugRun":
        from gcnasm.debugger import DebugRun

        return DebugRun(self, kernel, grid, block, kernarg, **options)
