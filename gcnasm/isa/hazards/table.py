"""Reads the [[hazard]] rows of isa_tables/hazards.toml and hazards_rdna.toml, whose heads explain the fields."""

import tomllib
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

from gcnasm.diagnostics import Severity
from gcnasm.files import ISA_TABLES
from gcnasm.isa.hazards.classes import InstructionClass, instruction_class
from gcnasm.isa.hazards.conditions import CONDITIONS, Condition, Pair, wait_states
from gcnasm.isa.hazards.register_sets import EVERYTHING, REGISTER_SETS, RegisterSet, register_files
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.isa import Isa
from gcnasm.isa.matrix import passes
from gcnasm.isa.targets import Target


class Side(NamedTuple):
    """One of a hazard's two instructions: which forms it can be, and which of its registers take part."""

    forms: InstructionClass
    registers: RegisterSet

    def registers_of(self, inst: Instruction, isa: Isa) -> int:
        """None of them, if the instruction is not of its class."""
        return self.registers(inst, isa) if self.forms.has(inst) else 0


class Shipped(NamedTuple):
    """Pairs that break a row, and that AMD's production kernels hold in bulk."""

    first: InstructionClass
    second: InstructionClass
    when: Condition | None
    evidence: str

    def covers(self, pair: Pair) -> bool:
        return pair.first.form in self.first and pair.second.form in self.second and (not self.when or self.when(pair))


class Hazard(NamedTuple):
    """One row, for one target. It applies where the registers of its two sides overlap within `only`."""

    name: str
    isa: Isa
    first: Side
    second: Side
    only: int  # a set of registers
    wait_states: int | dict[int, int]  # or one number for each number of passes that the first instruction takes
    when: Condition | None
    unless: Condition | None
    disputed: str  # why it is unsettled whether the hardware needs it, if it is
    severity: Severity
    shipped: list[Shipped]
    counts: InstructionClass | None  # if only these instructions count as wait states, and each as one
    cleared_by: list[InstructionClass]  # these end it at once
    cure: str  # the instruction to put before the second, if that is no s_nop

    def wait_states_in(self, inst: Instruction) -> int:
        """How many an instruction gives to a pair that it stands between."""
        if self.cleared_by and any(each.has(inst) for each in self.cleared_by):
            return self.longest
        return int(self.counts.has(inst)) if self.counts else wait_states(inst)

    @property
    def longest(self) -> int:
        """The most wait states that it ever needs."""
        return self.wait_states if isinstance(self.wait_states, int) else max(self.wait_states.values())

    def pair(self, first: Instruction, between: Sequence[Instruction], second: Instruction) -> Pair | None:
        """Two instructions whose registers overlap, with the wait states that they need; or None if they are exempt."""
        needed = self.wait_states
        if not isinstance(needed, int):
            needed = needed.get(passes(first, self.isa.features), 0)
        pair = Pair(first, between, second, self.isa, needed)
        is_exempt = (self.when and not self.when(pair)) or (self.unless and self.unless(pair))
        return None if is_exempt else pair

    def evidence_for(self, pair: Pair) -> str | None:
        """Where AMD ships such a pair with too few wait states, if it does."""
        return next((shipped.evidence for shipped in self.shipped if shipped.covers(pair)), None)


@cache
def hazards_of(isa: Isa) -> list[Hazard]:
    return [_hazard(row, isa) for row in rows_for(isa, "hazard")]


def rows_for(isa: Isa, kind: str) -> list[dict[str, Any]]:
    """The rows of one kind that apply to a target and a wave size."""
    rows = _table("hazards_rdna.toml" if isa.features.has_wave32 else "hazards.toml").get(kind, [])
    return [row for row in rows if _is_on(isa.target, row["on"]) and row.get("wave", isa.wave_size) == isa.wave_size]


@cache
def _table(file: str) -> dict[str, Any]:
    return tomllib.loads((ISA_TABLES / file).read_text(encoding="utf-8"))


def severity_of(row: dict[str, Any]) -> Severity:
    severity: Severity = row.get("severity", "warning" if "disputed" in row else "error")
    return severity


def _is_on(target: Target, owners: Collection[str]) -> bool:
    """A generic target has the hazards of every processor that its code runs on."""
    return target.is_among(owners) or any(processor in owners for processor in target.generic)


def _hazard(row: dict[str, Any], isa: Isa) -> Hazard:
    counts = row["wait_states"]
    if isinstance(counts, dict):
        counts = {int(matrix_passes): count for matrix_passes, count in counts.items()}
    return Hazard(
        name=row["name"],
        isa=isa,
        first=side_of(row["first"], isa),
        second=side_of(row["second"], isa),
        only=register_files(isa)[row["only"]] if "only" in row else EVERYTHING,
        wait_states=counts,
        when=_condition(row, "when"),
        unless=_condition(row, "unless"),
        disputed=row.get("disputed", ""),
        severity=severity_of(row),
        counts=instruction_class(row["counts"], isa) if "counts" in row else None,
        cleared_by=[instruction_class(text, isa) for text in row.get("cleared_by", ())],
        cure=row.get("cure", ""),
        shipped=[
            _shipped(part, isa) for part in row.get("shipped", ()) if _is_on(isa.target, part.get("on", row["on"]))
        ],
    )


def _shipped(part: dict[str, Any], isa: Isa) -> Shipped:
    first = instruction_class(part.get("first", "any"), isa)
    second = instruction_class(part.get("second", "any"), isa)
    return Shipped(first, second, _condition(part, "when"), part["evidence"])


def _condition(row: dict[str, Any], key: str) -> Condition | None:
    return CONDITIONS[row[key]] if key in row else None


def side_of(text: str, isa: Isa) -> Side:
    classes, registers = text.split(": ")
    return Side(instruction_class(classes, isa), REGISTER_SETS[registers])
