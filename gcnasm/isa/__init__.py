"""Targets, instruction tables, and the decoder and printer built on them."""

from gcnasm.isa.decode import decoder_for
from gcnasm.isa.features import Features, features_of
from gcnasm.isa.instruction import Instruction, Operand
from gcnasm.isa.printer import format_instruction
from gcnasm.isa.tables import Form, Slot, split_suffix, table_of, targets_with
from gcnasm.isa.targets import TRIPLE, Target, all_targets, describe_targets, parse_target

__all__ = [
    "TRIPLE",
    "Features",
    "Form",
    "Instruction",
    "Operand",
    "Slot",
    "Target",
    "all_targets",
    "decoder_for",
    "describe_targets",
    "features_of",
    "format_instruction",
    "parse_target",
    "split_suffix",
    "table_of",
    "targets_with",
]
