"""Targets, instruction tables, and the decoder and printer built on them."""

from gcnasm.isa.bit_field import BitField
from gcnasm.isa.decode import decoder_for
from gcnasm.isa.features import Features, features_of
from gcnasm.isa.instruction import Instruction, Operand
from gcnasm.isa.isa import Isa, isa_of
from gcnasm.isa.operations import (
    Condition,
    Direction,
    Event,
    Flow,
    Half,
    MatrixShape,
    MemoryAccess,
    Operation,
    Space,
    Trait,
    Unit,
)
from gcnasm.isa.printer import format_instruction
from gcnasm.isa.tables import Form, Role, Slot, split_suffix, table_of, targets_with
from gcnasm.isa.targets import TRIPLE, Target, all_targets, describe_targets, parse_target

__all__ = [
    "TRIPLE",
    "BitField",
    "Condition",
    "Direction",
    "Event",
    "Features",
    "Flow",
    "Form",
    "Half",
    "Instruction",
    "Isa",
    "MatrixShape",
    "MemoryAccess",
    "Operand",
    "Operation",
    "Role",
    "Slot",
    "Space",
    "Target",
    "Trait",
    "Unit",
    "all_targets",
    "decoder_for",
    "describe_targets",
    "features_of",
    "format_instruction",
    "isa_of",
    "parse_target",
    "split_suffix",
    "table_of",
    "targets_with",
]
