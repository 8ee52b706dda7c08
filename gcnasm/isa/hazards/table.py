"""Reads isa_tables/hazards.toml, whose head explains the fields."""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from gcnasm.files import ISA_TABLES
from gcnasm.isa.bit_field import BitField
from gcnasm.isa.hazards.classes import InstructionClass, moves_agpr
from gcnasm.isa.hazards.register_sets import EVERYTHING, REGISTER_SETS, RegisterSet, matrix_c, register_files
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.isa import Isa
from gcnasm.isa.matrix import is_dgemm, passes

_NOP_COUNT = BitField(0, 4)  # in the immediate of s_nop

# A test of the first instruction, those between, and the second.
_Condition = Callable[[Instruction, Sequence[Instruction], Instruction], bool]
_CONDITIONS: dict[str, _Condition] = {
    "same-opcode": lambda first, between, second: first.operation is second.operation,
    "same-registers": lambda first, between, second: first.mask("vdst") == matrix_c(second),
    "dgemm-between": lambda first, between, second: any(is_dgemm(inst.operation) for inst in between),
    "accvgpr-last": lambda first, between, second: bool(between) and moves_agpr(between[-1].form),
}


class Side(NamedTuple):
    """One of a hazard's two instructions: which forms it can be, and which of its registers take part."""

    forms: InstructionClass
    registers: RegisterSet


class Hazard(NamedTuple):
    """One row, for one target. It applies where the registers of its two sides overlap within `only`."""

    name: str
    isa: Isa
    first: Side
    second: Side
    only: int  # a set of registers
    wait_states: int | dict[int, int]  # or one number for each number of passes that the first instruction takes
    when: _Condition | None
    unless: _Condition | None
    disputed: bool  # LLVM waits here, and AMD's hand-written kernels do not

    @property
    def longest(self) -> int:
        """The most wait states that it ever needs."""
        return self.wait_states if isinstance(self.wait_states, int) else max(self.wait_states.values())

    def needs(self, first: Instruction, between: Sequence[Instruction], second: Instruction) -> int:
        """The wait states that must part two instructions whose registers overlap."""
        if self.when and not self.when(first, between, second):
            return 0
        if self.unless and self.unless(first, between, second):
            return 0
        if isinstance(self.wait_states, int):
            return self.wait_states
        return self.wait_states.get(passes(first, self.isa.features), 0)


@cache
def hazards_of(isa: Isa) -> list[Hazard]:
    """A generic target has the hazards of every processor that its code runs on."""
    rows = tomllib.loads((ISA_TABLES / "hazards.toml").read_text(encoding="utf-8"))["hazard"]
    target = isa.target
    return [
        _hazard(row, isa)
        for row in rows
        if target.is_among(row["on"]) or any(processor in row["on"] for processor in target.generic)
    ]


def wait_states(inst: Instruction) -> int:
    """How many wait states an instruction gives to a pair that it stands between."""
    if inst.form.operation.name == "s_nop":
        return _NOP_COUNT.read(inst.field("simm16")) + 1
    return 1


def _hazard(row: dict[str, Any], isa: Isa) -> Hazard:
    counts = row["wait_states"]
    if isinstance(counts, dict):
        counts = {int(matrix_passes): count for matrix_passes, count in counts.items()}
    return Hazard(
        name=row["name"],
        isa=isa,
        first=_side(row["first"], isa),
        second=_side(row["second"], isa),
        only=register_files(isa)[row["only"]] if "only" in row else EVERYTHING,
        wait_states=counts,
        when=_CONDITIONS[row["when"]] if "when" in row else None,
        unless=_CONDITIONS[row["unless"]] if "unless" in row else None,
        disputed=row.get("disputed", False),
    )


def _side(text: str, isa: Isa) -> Side:
    classes, registers = text.split(": ")
    return Side(_instruction_class(classes, isa), REGISTER_SETS[registers])


@cache
def _instruction_class(text: str, isa: Isa) -> InstructionClass:
    """Rows that name the same class share it, and so what it has found out."""
    return InstructionClass(text, isa.features)
