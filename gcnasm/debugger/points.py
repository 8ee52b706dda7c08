"""Breakpoints and watchpoints."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gcnasm.debugger.conditions import Clause
from gcnasm.debugger.names import Extent
from gcnasm.debugger.places import Sites


class Probe(NamedTuple):
    """One way in which a point can be hit. It is tested before an instruction, or with no `address` at every access."""

    point: "Breakpoint | Watchpoint"
    address: int | None
    clause: Clause


@dataclass(eq=False)
class Breakpoint:
    number: int
    file: str | None
    line: int | None  # where it really is, which may be after the line that was asked for
    condition: str
    sites: Sites = field(repr=False)
    clauses: dict[int, list[Clause]] = field(repr=False)  # by address, since names may mean other registers at each
    hits: int = 0

    def probes(self) -> Iterator[Probe]:
        return (Probe(self, address, clause) for address, clauses in self.clauses.items() for clause in clauses)


@dataclass(eq=False)
class Watchpoint:
    number: int
    extent: Extent
    reads: bool
    writes: bool
    condition: str
    clauses: list[Clause] = field(repr=False)
    hits: int = 0

    def probes(self) -> Iterator[Probe]:
        return (Probe(self, None, clause) for clause in self.clauses)


Point = Breakpoint | Watchpoint
