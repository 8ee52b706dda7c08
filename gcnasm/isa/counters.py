"""Wait counters: which events each counts, and how s_waitcnt gives their limits. The data is isa_tables/counters.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from gcnasm.files import ISA_TABLES
from gcnasm.isa.bit_field import BitField
from gcnasm.isa.operations import Event
from gcnasm.isa.targets import Target


@dataclass(frozen=True, eq=False)
class Counter:
    """It counts a wave's unfinished events of some kinds."""

    name: str
    bits: tuple[BitField, ...]  # of its limit in s_waitcnt, low part first
    in_order: frozenset[Event]  # those that finish in the order in which they were issued
    any_order: frozenset[Event]

    @property
    def largest(self) -> int:
        """The limit that waits for nothing."""
        return (1 << sum(part.width for part in self.bits)) - 1

    def limit_in(self, immediate: int) -> int:
        limit = 0
        for part in reversed(self.bits):
            limit = (limit << part.width) | part.read(immediate)
        return limit

    def __repr__(self) -> str:
        return f"<Counter {self.name}>"


# What a wait asks for: the most events that may stay unfinished on each counter. One that is left out is not waited for.
Wait = Mapping[Counter, int]


def counters_of(target: Target) -> tuple[Counter, ...]:
    return tuple(counter for owners, counter in _counters() if target.is_among(owners))


def format_wait(wait: Wait, target: Target) -> str:
    """As the operands of s_waitcnt. If it waits for nothing, all the counters are named."""
    limits = {counter: wait.get(counter, counter.largest) for counter in counters_of(target)}
    waited = {counter: limit for counter, limit in limits.items() if limit != counter.largest}
    return " ".join(f"{counter.name}({limit})" for counter, limit in (waited or limits).items())


@cache
def _counters() -> list[tuple[list[str], Counter]]:
    """Each with the families and processors that have it."""
    rows = tomllib.loads((ISA_TABLES / "counters.toml").read_text(encoding="utf-8"))["counter"]
    return [
        (
            row["on"],
            Counter(
                row["name"],
                tuple(BitField(*part) for part in row["bits"]),
                frozenset(map(Event, row.get("in_order", ()))),
                frozenset(map(Event, row.get("any_order", ()))),
            ),
        )
        for row in rows
    ]
