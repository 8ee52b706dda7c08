"""Reads the [[sequence]] rows of isa_tables/hazards_rdna.toml: hazards that no distance clears."""

from functools import cache
from typing import Any, NamedTuple

from gcnasm.diagnostics import Severity
from gcnasm.isa.hazards.classes import InstructionClass, instruction_class
from gcnasm.isa.hazards.register_sets import EVERYTHING, register_files
from gcnasm.isa.hazards.table import Side, rows_for, severity_of, side_of
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.isa import Isa

_OVERWRITE = "overwrite"  # among a gap's classes


class Gap(NamedTuple):
    """What ends a hazard between two of its steps."""

    cleared_by: list[InstructionClass]
    ends_at_overwrite: bool  # for one register, any write of it does

    def closed_by(self, inst: Instruction) -> int:
        """The set of registers for which an instruction ends it."""
        if any(each.has(inst) for each in self.cleared_by):
            return EVERYTHING
        return inst.writes if self.ends_at_overwrite else 0


class HazardSequence(NamedTuple):
    """One row, for one target. It applies where all its steps have a register in common, within `only`."""

    name: str
    isa: Isa
    steps: list[Side]
    gaps: list[Gap]  # one fewer
    is_begun_by_unseen_code: bool
    only: int  # a set of registers
    says: str  # a template for the message
    cure: str  # the instruction to put before the last step; or else
    help: str
    disputed: str
    severity: Severity

    def registers_of(self, step: Side, inst: Instruction) -> int:
        return step.registers_of(inst, self.isa) & self.only


@cache
def sequences_of(isa: Isa) -> list[HazardSequence]:
    return [_sequence(row, isa) for row in rows_for(isa, "sequence")]


def _sequence(row: dict[str, Any], isa: Isa) -> HazardSequence:
    return HazardSequence(
        name=row["name"],
        isa=isa,
        steps=[side_of(text, isa) for text in row["steps"]],
        gaps=[_gap(texts, isa) for texts in row.get("cleared_by", ())],
        is_begun_by_unseen_code=row.get("begun_by_unseen_code", False),
        only=register_files(isa)[row["only"]] if "only" in row else EVERYTHING,
        says=row["says"],
        cure=row.get("cure", ""),
        help=row.get("help", ""),
        disputed=row.get("disputed", ""),
        severity=severity_of(row),
    )


def _gap(texts: list[str], isa: Isa) -> Gap:
    return Gap([instruction_class(text, isa) for text in texts if text != _OVERWRITE], _OVERWRITE in texts)
