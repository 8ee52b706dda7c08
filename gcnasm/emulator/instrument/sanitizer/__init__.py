"""The sanitizer, which makes the checks."""

from gcnasm.emulator.instrument.sanitizer.sanitizer import Sanitizer

__all__ = ["Sanitizer"]
