"""Wait counters, the events that each counts, and the instructions that wait. The data is isa_tables/counters.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from gcnasm.files import ISA_TABLES
from gcnasm.isa.bit_field import BitField
from gcnasm.isa.operations import Event
from gcnasm.isa.targets import Target


@dataclass(frozen=True, eq=False)
class Counter:
    """It counts a wave's unfinished events of some kinds."""

    name: str
    width: int  # in bits
    in_order: frozenset[Event]  # those that finish in the order in which they were issued
    any_order: frozenset[Event]

    @property
    def largest(self) -> int:
        """The limit that waits for nothing."""
        return (1 << self.width) - 1

    def __repr__(self) -> str:
        return f"<Counter {self.name}>"


# What a wait asks for: the most events that may stay unfinished on each counter. One that is left out is not waited for.
Wait = Mapping[Counter, int]


@dataclass(frozen=True, eq=False)
class WaitInstruction:
    """An instruction that waits, and how its immediate gives the limits."""

    limits: Mapping[Counter, tuple[BitField, ...]]  # the bits of each, low part first. A limit with no bits is 0
    text: str  # a template, or empty if gcnasm never suggests it

    @property
    def used_bits(self) -> int:
        return sum(part.mask for parts in self.limits.values() for part in parts)

    def read(self, immediate: int) -> Wait:
        wait = {}
        for counter, parts in self.limits.items():
            limit = 0
            for part in reversed(parts):
                limit = (limit << part.width) | part.read(immediate)
            wait[counter] = limit
        return wait

    def immediate(self, wait: Wait) -> int:
        bits = 0
        for counter, parts in self.limits.items():
            limit = wait.get(counter, counter.largest)
            for part in parts:
                bits = part.write(bits, limit)
                limit >>= part.width
        return bits

    def named(self, wait: Wait) -> str:
        """As in `vmcnt(0) lgkmcnt(1)`. If it waits for nothing, all its counters are named."""
        limits = {counter: wait.get(counter, counter.largest) for counter in self.limits}
        return " ".join(f"{counter.name}({limit})" for counter, limit in (waited_for(limits) or limits).items())


def waited_for(wait: Wait) -> Wait:
    """A wait without the counters that it lets be."""
    return {counter: limit for counter, limit in wait.items() if limit < counter.largest}


@cache
def counters_of(target: Target) -> tuple[Counter, ...]:
    return tuple(counter for owners, counter in _counters() if target.is_among(owners))


@cache
def wait_instructions(target: Target) -> dict[str, WaitInstruction]:
    """By the names of their operations."""
    counters = {counter.name: counter for counter in counters_of(target)}
    found = {}
    for row in _table()["wait"]:
        if target.is_among(row["on"]):
            bits = dict.fromkeys(counters, ()) if row.get("drains") else row["limits"]
            limits = {counters[name]: tuple(BitField(*part) for part in parts) for name, parts in bits.items()}
            found[row["operation"]] = WaitInstruction(limits, row.get("text", ""))
    return found


def write_wait(wait: Wait, target: Target) -> tuple[str, ...]:
    """The instructions that make a wait. One that can leave no counter unnamed is taken only if all are wanted."""
    left = dict(waited_for(wait))
    lines = []
    for instruction in wait_instructions(target).values():
        covered = left.keys() & instruction.limits.keys()
        fits = covered == instruction.limits.keys() or (covered and "{named}" in instruction.text)
        if instruction.text and fits:
            lines.append(instruction.text.format(named=instruction.named(left), immediate=instruction.immediate(left)))
            left = {counter: limit for counter, limit in left.items() if counter not in covered}
    return tuple(lines)


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((ISA_TABLES / "counters.toml").read_text(encoding="utf-8"))


@cache
def _counters() -> list[tuple[list[str], Counter]]:
    """Each with the families and processors that have it."""
    return [
        (
            row["on"],
            Counter(
                row["name"],
                row["width"],
                frozenset(map(Event, row.get("in_order", ()))),
                frozenset(map(Event, row.get("any_order", ()))),
            ),
        )
        for row in _table()["counter"]
    ]
