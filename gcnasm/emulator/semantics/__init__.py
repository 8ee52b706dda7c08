"""What each instruction means, written once against the builder. registry.py explains the form."""

from gcnasm.emulator.semantics import compare, convert, division, floating, formats, integer, memory, modifiers, scalar

__all__ = ["compare", "convert", "division", "floating", "formats", "integer", "memory", "modifiers", "scalar"]
