"""The emulator: devices that run AMD machine code on the CPU or an NVIDIA GPU. docs/architecture.md has its layers."""

from gcnasm.emulator.machine.device import Emulator

__all__ = ["Emulator"]
