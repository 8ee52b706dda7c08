"""Turns instructions into ops: their operands and modifiers here, around the meaning that semantics/ gives them."""

from gcnasm.emulator.lowering.builder import LoweringContext, Unsupported
from gcnasm.emulator.lowering.instruction import lower
from gcnasm.emulator.lowering.kernel import LoweredBlock, LoweredKernel

__all__ = ["LoweredBlock", "LoweredKernel", "LoweringContext", "Unsupported", "lower"]
