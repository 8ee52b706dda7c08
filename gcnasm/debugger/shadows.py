"""The sanitizer as the debugger uses it: to say what is undefined or still loading, and to stop at a finding."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcnasm.analysis.undefined import undefined_at_entry
from gcnasm.diagnostics import Diagnostic
from gcnasm.emulator.backends.cpu.wave_view import WaveView
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.accesses import AccessRecord
from gcnasm.emulator.instrument.interface import LaunchContext, Session, Site
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer import Sanitizer
from gcnasm.emulator.instrument.sanitizer.faults import Fault
from gcnasm.emulator.instrument.sanitizer.messages import describe_faults
from gcnasm.emulator.instrument.sanitizer.queues import queues_of
from gcnasm.emulator.instrument.sanitizer.session import SanitizerSession
from gcnasm.emulator.instrument.sanitizer.shadow import RECORD, WAVE_SHADOW
from gcnasm.emulator.ir.ops import Op
from gcnasm.isa import registers as reg
from gcnasm.isa.counters import Wait
from gcnasm.runtime.host_memory import Bytes, array_at

_STOPPED_FOR_FAULT = 2  # as `has_new_fault`, which tells this stop from the sanitizer's own


class PendingLoad(NamedTuple):
    """A load that no wait has covered. The emulator has filled its registers already, and a GPU may not have."""

    address: int  # of the instruction
    registers: int  # as a set
    wait: Wait  # the loosest that would cover it now


class Shadow(NamedTuple):
    """A copy of what the sanitizer knows of a wave."""

    undefined: NDArray[np.uint64]  # for each byte of each register, a mask of lanes
    loads: list[PendingLoad]  # oldest first
    lds_is_defined: NDArray[np.bool_]  # for each byte


class Shadowing(Sanitizer):
    """Nothing that it finds stops the launch."""

    def begin(self, context: LaunchContext) -> Session:
        return ShadowSession(context)


class Checking(Shadowing):
    """Stops a wave before the instruction or the access at which the checks have found something new."""

    def before(self, site: Site) -> Iterator[Op]:
        yield from super().before(site)
        yield site.op(stop_at_new_fault)

    def at_access(self, site: Site, access: AccessRecord) -> Iterator[Op]:
        yield from super().at_access(site, access)
        yield site.op(stop_at_new_fault)


@instrument_op(RECORD)
def stop_at_new_fault(context: InstrumentContext) -> None:
    with context.fn.when(context.record["has_new_fault"] == 1, likely=False):
        context.record["has_new_fault"] = _STOPPED_FOR_FAULT
        context.stop_for_session()


class ShadowSession(SanitizerSession):
    def __init__(self, context: LaunchContext) -> None:
        super().__init__(context)
        self._seen: set[tuple[int, Fault]] = set()  # by site
        self._reported: set[object] = set()
        self._new_findings: list[Diagnostic] = []
        self._unawaited: int | None = None  # the address of the load, at a stop for a missing wait

    def handle_stop(self, worker: Worker) -> None:
        record = self._records[worker]
        if record["has_new_fault"] != _STOPPED_FOR_FAULT:
            super().handle_stop(worker)
            return
        record["has_new_fault"] = 0
        recorded = self._recorded()
        for fault in recorded:
            if fault.fault is Fault.MISSING_WAIT and (fault.site, fault.fault) not in self._seen:
                self._unawaited = fault.fields["load_address"]
        self._seen.update((fault.site, fault.fault) for fault in recorded)
        for finding in describe_faults(self._context, recorded):
            key = (finding.rule, finding.variety, finding.related, finding.line or finding.offset)
            if key not in self._reported:
                self._reported.add(key)
                self._new_findings.append(finding)

    def take_findings(self) -> list[Diagnostic]:
        """Those that are new since the last call."""
        findings, self._new_findings = self._new_findings, []
        return findings

    def go_on(self) -> None:
        """Notes that the launch is leaving a stop."""
        self._unawaited = None

    def shadow_of(self, wave: WaveView) -> Shadow:
        record = self._records[wave.worker]
        tag = wave.group_number + 1  # see group_tag
        lds_bytes = self._context.lds_bytes
        lds_is_defined = np.zeros(lds_bytes, np.bool_)
        if record["lds_group"] == tag:
            lds_is_defined = self._bytes_at(int(record["lds_is_defined"]), lds_bytes) != 0
            lds_is_defined[: record["lds_defined_bytes"]] = True

        start = int(record["waves"]) + wave.index * WAVE_SHADOW.itemsize
        shadow: Any = self._bytes_at(start, WAVE_SHADOW.itemsize).view(WAVE_SHADOW)[0]
        lowered = self._context.lowered
        undefined = np.zeros((reg.END, 4), np.uint64)
        if shadow["group"] != tag:  # it has yet to run its first instruction
            undefined[list(reg.members(undefined_at_entry(lowered.kernel, lowered.isa)))] = lowered.isa.all_lanes
            return Shadow(undefined, [], lds_is_defined)
        has_undefined = _members(shadow["has_undefined"])
        undefined[has_undefined] = shadow["undefined_lanes"].reshape(reg.END, 4)[has_undefined]
        is_unused = has_undefined & ~undefined.any(axis=1)  # no lanes are kept for a register that no instruction names
        undefined[is_unused] = lowered.isa.all_lanes
        return Shadow(undefined, self._pending_loads(shadow), lds_is_defined)

    def _pending_loads(self, shadow: Any) -> list[PendingLoad]:
        """The sanitizer forgets a load once it has reported it, so that one is added again."""
        queues = queues_of(self._context.lowered.isa)
        is_loading = _members(shadow["loading"]) | (shadow["load_address"] == self._unawaited)
        is_loading &= shadow["load_ticket"] > shadow["finished"][shadow["load_queue"]]
        loads: dict[tuple[int, int], PendingLoad] = {}  # by queue and ticket
        for register in np.flatnonzero(is_loading).tolist():
            number = int(shadow["load_queue"][register])
            ticket = int(shadow["load_ticket"][register])
            counter, is_in_order = queues[number]
            wait = {counter: int(shadow["issued"][number]) - ticket if is_in_order else 0}
            load = loads.get((number, ticket), PendingLoad(int(shadow["load_address"][register]), 0, wait))
            loads[number, ticket] = load._replace(registers=load.registers | reg.span(register))
        return [loads[key] for key in sorted(loads)]

    def _bytes_at(self, address: int, size: int) -> Bytes:
        return array_at(address, size, is_read_only=True, lender=self)


def _members(words: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """For each register, whether a set has it."""
    return np.unpackbits(words.view(np.uint8), bitorder="little").astype(np.bool_)
