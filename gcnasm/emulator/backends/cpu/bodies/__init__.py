"""The CPU's bodies of the ops that semantics/ declares."""

from gcnasm.emulator.backends.cpu.bodies import atomics, barriers, control, lanes, matrix, memory
from gcnasm.emulator.backends.cpu.bodies.registry import body_of

__all__ = ["atomics", "barriers", "body_of", "control", "lanes", "matrix", "memory"]
