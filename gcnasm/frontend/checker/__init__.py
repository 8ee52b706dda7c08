"""The instruction checker: whether the target has each instruction as it is written, and what to write if not.

target_check.py goes through a program, and matching.py holds one instruction against the target's table.
explanations.py words a finding, with operand_hints.py. suggestions.py finds another way to write the instruction, and
surroundings.py says which registers that may overwrite.
"""

from gcnasm.frontend.checker.target_check import WRONG_WAVE_SIZE, check

__all__ = ["WRONG_WAVE_SIZE", "check"]
