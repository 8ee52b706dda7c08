"""The emulator: a device that runs gfx8, gfx9 and CDNA machine code on the CPU. docs/architecture.md has its layers."""

from gcnasm.emulator.machine.device import Emulator

__all__ = ["Emulator"]
