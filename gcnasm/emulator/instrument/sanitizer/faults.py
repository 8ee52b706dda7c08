"""The table in which ops record faults. It has an entry for each site and each kind of fault.

An entry describes the first time that its fault happened, and counts the lanes of all.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from gcnasm.emulator.backends.cpu.state import layout
from gcnasm.emulator.instrument.ops import InstrumentContext
from gcnasm.emulator.instrument.sanitizer.packing import Origin
from gcnasm.emulator.ir import U32, U64, Record, Value
from gcnasm.runtime.host_memory import sparse_memory


class Fault(IntEnum):
    """The kinds of fault that the checks record."""

    UNDEFINED_VALUE = 0
    MISSING_WAIT = 1
    LDS_RACE = 2
    GLOBAL_RACE = 3
    LDS_OUT_OF_RANGE = 4
    DIVERGENT_BARRIER = 5
    STACK_OVERFLOW = 6
    LDS_READ_FOR_ZERO = 7
    LDS_STILL_LOADING = 8
    MISALIGNED = 9
    STORE_IN_FLIGHT = 10


_NOTES = (Fault.DIVERGENT_BARRIER, Fault.LDS_READ_FOR_ZERO)
_HEAD = {"lanes": "u8", "group": "u8", "wave": "u4", "lane": "u4"}
# What an entry holds after its head. `other` is the other side of a race, or the wave at the other barrier.
_EVIDENCE = {
    Fault.UNDEFINED_VALUE: {"read_address": "u4", "register": "u4", "cause": "u4"},
    Fault.MISSING_WAIT: {"load_address": "u4", "register": "u4", "queue": "u4", "issued_since": "u4"},
    Fault.LDS_RACE: {"offset": "u4", "other_site": "u4", "other_wave": "u4", "other_writes": "u4"},
    Fault.GLOBAL_RACE: {"address": "u8", "other_site": "u4", "other_group": "u4", "other_writes": "u4"},
    Fault.LDS_OUT_OF_RANGE: {"offset": "u4", "size": "u4"},
    Fault.DIVERGENT_BARRIER: {"other_site": "u4", "other_wave": "u4"},
    Fault.STACK_OVERFLOW: {"needed_bytes": "u4", "given_bytes": "u4"},
    Fault.LDS_READ_FOR_ZERO: {"offset": "u4", "size": "u4"},
    Fault.LDS_STILL_LOADING: dict.fromkeys(
        ["offset", "other_site", "other_wave", "barrier_site", "queue", "issued_since"], "u4"
    ),
    Fault.MISALIGNED: {"value": "u4", "alignment": "u4"},
    Fault.STORE_IN_FLIGHT: {"other_site": "u4", "other_group": "u4", "signal_site": "u4"},
}
_LAYOUTS = {fault: layout(**_HEAD, **evidence) for fault, evidence in _EVIDENCE.items()}
_ENTRY_BYTES = max(entry.itemsize for entry in _LAYOUTS.values())
_SITE_BYTES = len(Fault) * _ENTRY_BYTES


def report(context: InstrumentContext, fault: Fault, lanes: U64, **evidence: Value | int) -> None:
    """Records a fault of some lanes, at the op's site."""
    assert evidence.keys() == _EVIDENCE[fault].keys()
    offset = context.site.to(U64) * _SITE_BYTES + fault * _ENTRY_BYTES
    entry = Record(context.record.fixed("faults") + offset, _LAYOUTS[fault])
    with context.fn.when(entry["lanes"] == 0):
        context.record["has_new_fault"] = 1
        entry["group"] = context.group_number()
        entry["wave"] = context.wave["index"]
        entry["lane"] = lanes.trailing_zeros()
        for name, value in evidence.items():
            entry[name] = value
    entry["lanes"] += lanes.count_ones()
    context.record["reports"] += 1
    if fault not in _NOTES:
        note_failure(context)


def note_failure(context: InstrumentContext) -> None:
    context.record.fixed("has_failed").store(context.fn.constant(U32, 1))


def report_undefined(context: InstrumentContext, lanes: U64, packed_origin: U64) -> None:
    origin = Origin.unpack(packed_origin)
    evidence = {"read_address": origin.address, "register": origin.register, "cause": origin.cause}
    report(context, Fault.UNDEFINED_VALUE, lanes, **evidence)


class RecordedFault(NamedTuple):
    """A fault that generated code has recorded, as Python reads it."""

    site: int
    fault: Fault
    fields: dict[str, int]  # those of its head and its evidence


class FaultTable:
    """The table as Python sees it."""

    def __init__(self, most_sites: int) -> None:
        self.memory = sparse_memory(most_sites * _SITE_BYTES)

    def recorded(self, sites: int) -> Iterator[RecordedFault]:
        """The faults of the first so many sites."""
        for fault, entry in _LAYOUTS.items():
            entries: Any = np.ndarray(sites, entry, self.memory, offset=fault * _ENTRY_BYTES, strides=(_SITE_BYTES,))
            for site in np.flatnonzero(entries["lanes"]).tolist():
                yield RecordedFault(site, fault, {name: int(entries[site][name]) for name in entries.dtype.names})


def merged(recorded: Iterable[RecordedFault]) -> Iterator[RecordedFault]:
    """The faults of several tables as one would have them, had the workgroups run in order."""
    first: dict[tuple[int, Fault], RecordedFault] = {}
    for later in sorted(recorded, key=lambda found: found.fields["group"]):
        earliest = first.setdefault((later.site, later.fault), later)
        if earliest is not later:
            earliest.fields["lanes"] += later.fields["lanes"]
    yield from first.values()
