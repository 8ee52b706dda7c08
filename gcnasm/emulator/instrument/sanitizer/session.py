"""The sanitizer's memory for one launch."""

import math
from typing import Any, NamedTuple

import numpy as np

from gcnasm.diagnostics import Diagnostic
from gcnasm.emulator.backends.address_space import ADDRESS_ENTRIES, SLOT_BYTES
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.interface import LaunchContext, Session
from gcnasm.emulator.instrument.sanitizer import lds
from gcnasm.emulator.instrument.sanitizer.faults import FaultTable, RecordedFault, merged
from gcnasm.emulator.instrument.sanitizer.lds_loads import LOAD_STAMP_BYTES
from gcnasm.emulator.instrument.sanitizer.messages import describe_faults
from gcnasm.emulator.instrument.sanitizer.packing import GLOBAL_TIME, STAMP_BYTES, STAMPED_GROUPS
from gcnasm.emulator.instrument.sanitizer.queues import Queue, queues_of
from gcnasm.emulator.instrument.sanitizer.shadow import CELL, WAVE_SHADOW
from gcnasm.emulator.instrument.sanitizer.signals import SIGNALS
from gcnasm.emulator.instrument.sanitizer.stack import stack_bytes_of
from gcnasm.isa import Event
from gcnasm.runtime.host_memory import Bytes, fresh_memory, sparse_memory


class _Shadow(NamedTuple):
    """The cells of one buffer, and the entries of the cell table that lead to them."""

    cells: Bytes
    entries: range


class SanitizerSession(Session):
    """Nothing here costs time or memory for code that is not lowered, or for buffers that are not touched."""

    def __init__(self, context: LaunchContext) -> None:
        self._context = context
        self._fault_tables: list[FaultTable] = []
        self._has_failed = np.zeros(1, np.uint32)
        self._cell_table = sparse_memory(state.POINTER.itemsize * (ADDRESS_ENTRIES + 1)).view(np.uint64)
        self._signals = sparse_memory(min(context.launch.group_count, STAMPED_GROUPS) * SIGNALS.itemsize)
        self._records: dict[Worker, Any] = {}
        self._allocations: list[Bytes] = []
        self._shadows: dict[int, _Shadow] = {}  # by the address of the buffer

    def attach(self, worker: Worker, record: Any) -> None:
        context = self._context
        isa = context.lowered.isa
        lds_bytes_cleared = context.lds_bytes + lds.CLEARED_AT_ONCE
        record["waves"] = self._allocate(context.waves_per_group * WAVE_SHADOW.itemsize)
        record["faults"] = self._faults_for_new_worker().memory.ctypes.data
        record["has_failed"] = self._has_failed.ctypes.data
        record["stack_bytes"] = stack_bytes_of(context.lowered.kernel, context.launch)
        record["lds_bytes"] = context.lds_bytes
        record["lds_writers"] = self._allocate(lds_bytes_cleared * STAMP_BYTES)
        record["lds_readers"] = self._allocate(lds_bytes_cleared * STAMP_BYTES)
        record["lds_is_defined"] = self._allocate(lds_bytes_cleared)
        record["lds_far"] = isa.target.lds_bytes
        record["lds_write_times"] = self._allocate(lds_bytes_cleared * STAMP_BYTES)
        record["lds_read_times"] = self._allocate(lds_bytes_cleared * STAMP_BYTES)
        record["lds_loads"] = self._allocate(lds_bytes_cleared // 4 * LOAD_STAMP_BYTES)
        record["lds_load_queue"] = queues_of(isa).index(Queue(isa.counter_of(Event.VMEM_LOAD), is_in_order=True))
        record["store_queue"] = queues_of(isa).index(Queue(isa.counter_of(Event.VMEM_STORE), is_in_order=True))
        record["varying_ids"] = sum(1 << axis for axis, size in enumerate(context.launch.block) if size > 1)
        record["cell_table"] = self._cell_table.ctypes.data
        record["signals"] = self._signals.ctypes.data
        record["grid_counter"] = context.grid_counter
        record["last_arrival"] = context.launch.group_count - 1 if context.grid_counter else 0
        self._records[worker] = record

    def _faults_for_new_worker(self) -> FaultTable:
        if not self._fault_tables:
            self._fault_tables.append(FaultTable(self._context.most_sites))
        return self._fault_tables[0]

    def handle_stop(self, worker: Worker) -> None:
        """An op stops when it meets a buffer for the first time, or ends a grid barrier."""
        record = self._records[worker]
        if record["ends_grid_barrier"]:
            record["ends_grid_barrier"] = False
            self._forget_all_accesses()
        else:
            self.shadow_buffer(int(record["unshadowed_address"]))

    def pass_grid_barrier(self, groups: set[int]) -> None:
        """One that only some workgroups take part in is a signal that each of them gives and hears."""
        if len(groups) == self._context.launch.group_count:
            self._forget_all_accesses()
            return
        signals = self._signals.view(SIGNALS)
        for group in groups:
            signals["clock"][group] = min(signals["clock"][group] + 1, GLOBAL_TIME.largest)
            signals["given_at"][group] = signals["clock"][group]
            signals["has_listened"][group] = True
            signals["awaited_at"][group] = 0

    def _forget_all_accesses(self) -> None:
        for address in list(self._shadows):
            self.forget_buffer(address)
        self._signals[:] = 0

    def forget_buffer(self, address: int) -> None:
        if shadow := self._shadows.pop(address, None):
            self._cell_table[shadow.entries.start : shadow.entries.stop] = 0

    def shadow_buffer(self, address: int) -> None:
        """Makes the cells for the buffer that has the slot of an address, and gives each of its slots its part of them."""
        region = self._context.space.owner_of_slot(address)
        assert region
        size = math.ceil((region.address % 4 + region.data.size) / 4) * CELL.itemsize
        cells = sparse_memory(size) if region.data.size >= SLOT_BYTES else fresh_memory(size)
        self._shadows[region.address] = _Shadow(cells, region.entries)
        for entry in region.entries:
            first_cell = (region.start_of_slot(entry) + 3) // 4  # rounded up, as a region may start within a dword
            self._cell_table[entry] = (cells.ctypes.data + first_cell * CELL.itemsize) % (1 << 64)

    def findings(self) -> list[Diagnostic]:
        recorded = self._recorded()
        return describe_faults(self._context, recorded) if recorded else []

    def _recorded(self) -> list[RecordedFault]:
        if not any(record["reports"] for record in self._records.values()):
            return []
        sites = len(self._context.site_addresses)
        return list(merged(fault for table in self._fault_tables for fault in table.recorded(sites)))

    def _allocate(self, size: int) -> int:
        """The host address of zeros that last as long as the session."""
        memory = fresh_memory(size)
        self._allocations.append(memory)
        return int(memory.ctypes.data)
