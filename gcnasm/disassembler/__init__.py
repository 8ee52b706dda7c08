"""Prints a code object as a complete source, which builds back to the same kernels and can be edited first."""

from gcnasm.disassembler.source import disassemble

__all__ = ["disassemble"]
