"""A device that runs GCN and CDNA machine code on the CPU. docs/architecture.md shows how its parts fit."""

from gcnasm.emulator.device import Emulator

__all__ = ["Emulator"]
