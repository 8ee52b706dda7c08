"""The bodies of the ops that semantics/ only declares. Importing a module registers its own."""

from gcnasm.emulator.backends.cuda.bodies import atomics, control, lanes, matrix, memory, scalar_memory
from gcnasm.emulator.backends.cuda.bodies.registry import BODIES

__all__ = ["BODIES", "atomics", "control", "lanes", "matrix", "memory", "scalar_memory"]
