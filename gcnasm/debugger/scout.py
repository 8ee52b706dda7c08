"""Runs workgroups at nearly full speed, to learn whether anything in them would stop the debugger.

The scout has ops only where there are probes, and its kernel is translated and runs on every thread. It cannot give a
stop that is fit to be looked at, since translated code drops dead registers and nothing keeps shadows. So at a hit or a
fault the buffers are put back, and only the workgroups before that one are run again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gcnasm.debugger.points import Probe, Watchpoint
from gcnasm.debugger.probes import CONTROL, RECORD, ProbeTable, at_breakpoint_hit, watch_op
from gcnasm.emulator.backends.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.address_space import host_bytes
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.accesses import AccessRecord, LdsAccess, VectorAccess
from gcnasm.emulator.instrument.interface import Instrument, LaunchContext, Session, Site, Trial
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.ir.ops import Op, OpType, declaration
from gcnasm.isa import Direction, Space
from gcnasm.runtime.host_memory import Bytes


class _Watched(NamedTuple):
    """A kind of access that some watchpoint is for."""

    is_lds: bool
    writes: bool


class Scout(Instrument):
    """`scout_for` makes a subclass for each choice of places."""

    RECORD = RECORD
    reads_at: ClassVar[dict[int, int]]  # for each instruction with a breakpoint, the registers of its conditions
    watched: ClassVar[frozenset[_Watched]]
    watch_reads: ClassVar[int]  # the registers of the watchpoints' conditions

    @property
    def can_be_translated(self) -> bool:
        return True

    def before(self, site: Site) -> Iterator[Op]:
        if site.address in self.reads_at:
            yield site.op(look_for_breakpoint(self.reads_at[site.address]))

    def at_access(self, site: Site, access: AccessRecord) -> Iterator[Op]:
        operation = site.inst.operation
        is_flat = isinstance(access, VectorAccess) and operation.memory and operation.memory.space is Space.FLAT
        spaces = (False, True) if is_flat else (isinstance(access, LdsAccess),)
        directions = (False, True) if access.direction is Direction.ATOMIC else (access.writes,)
        if any(_Watched(is_lds, writes) in self.watched for is_lds in spaces for writes in directions):
            yield watch_op(site, access, self.lowered)
            if self.watch_reads:
                yield site.op(keep_alive(self.watch_reads))

    def begin(self, context: LaunchContext) -> Session:
        return ScoutSession()


def scout_for(probes: Sequence[Probe]) -> type[Scout]:
    reads_at: dict[int, int] = {}
    watched: set[_Watched] = set()
    watch_reads = 0
    for point, address, clause in probes:
        reads = 0
        for comparison in clause:
            reads |= comparison.registers
        if isinstance(point, Watchpoint):
            directions = [writes for writes, is_wanted in ((False, point.reads), (True, point.writes)) if is_wanted]
            watched.update(_Watched(point.extent.is_lds, writes) for writes in directions)
            watch_reads |= reads
        elif address is not None:
            reads_at[address] = reads_at.get(address, 0) | reads
    return _scout_class(frozenset(reads_at.items()), frozenset(watched), watch_reads)


@lru_cache(64)
def _scout_class(reads_at: frozenset[tuple[int, int]], watched: frozenset[_Watched], watch_reads: int) -> type[Scout]:
    """The emulator keeps a lowered kernel, with its translations, for each class of instrument."""
    return type("Scout", (Scout,), {"reads_at": dict(reads_at), "watched": watched, "watch_reads": watch_reads})


@declaration
def look_for_breakpoint(reads: int) -> OpType:
    def body(context: InstrumentContext) -> None:
        with at_breakpoint_hit(context):
            context.stop_for_session()

    return replace(instrument_op(RECORD)(body), also_reads=reads)


@declaration
def keep_alive(reads: int) -> OpType:
    """It does nothing, but translated code must have stored these registers by then."""

    def body(context: InstrumentContext) -> None:
        return

    return replace(instrument_op(RECORD)(body), also_reads=reads)


class ScoutSession(Trial):
    """Any stop of a wave ends it."""

    def __init__(self) -> None:
        self._control = np.zeros(1, CONTROL)
        self._has_failed = False
        self._checkpoint: Checkpoint | None = None

    def use(self, table: ProbeTable, checkpoint: "Checkpoint") -> None:
        """The table must be kept while it runs, and the checkpoint must have been saved."""
        table.install(self._control[0])
        self._checkpoint = checkpoint

    def attach(self, worker: Worker, record: Any) -> None:
        record["control"] = self._control.ctypes.data

    def handle_stop(self, worker: Worker) -> None:
        self.fail()

    @property
    def has_failed(self) -> bool:
        return self._has_failed

    @property
    def is_worth_repeating(self) -> bool:
        return False

    def fail(self) -> None:
        self._has_failed = True

    def undo(self) -> None:
        assert self._checkpoint
        self._checkpoint.restore()


class Checkpoint:
    """A copy of all that kernels may write on a device. A kernel can reach any buffer, through pointers in others."""

    def __init__(self, space: AddressSpace) -> None:
        regions = [region for region in space.regions() if region.writable]
        self._originals = [host_bytes(region)[region.writable.start : region.writable.stop] for region in regions]
        self._copies: list[Bytes] = []
        self.size = sum(original.size for original in self._originals)

    def save(self) -> None:
        self._copies = self._copies or [np.empty_like(original) for original in self._originals]
        for copy, original in zip(self._copies, self._originals, strict=True):
            np.copyto(copy, original)

    def restore(self) -> None:
        for copy, original in zip(self._copies, self._originals, strict=True):
            np.copyto(original, copy)
