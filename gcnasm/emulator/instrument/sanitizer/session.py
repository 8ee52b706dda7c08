"""The sanitizer's memory for one launch."""

import math
from typing import Any

import numpy as np

from gcnasm.diagnostics import Diagnostic
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.host_memory import Bytes, fresh_memory, sparse_memory
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.interface import LaunchContext, Session
from gcnasm.emulator.instrument.sanitizer import lds
from gcnasm.emulator.instrument.sanitizer.faults import FaultTable
from gcnasm.emulator.instrument.sanitizer.global_memory import SIGNAL_GROUPS
from gcnasm.emulator.instrument.sanitizer.messages import describe_faults
from gcnasm.emulator.instrument.sanitizer.shadow import CELL, WAVE_SHADOW
from gcnasm.emulator.instrument.sanitizer.stack import stack_bytes_of

_SLOT_BYTES = 1 << 32


class SanitizerSession(Session):
    """Nothing here costs time or memory for code that is not lowered, or for buffers that are not touched."""

    def __init__(self, context: LaunchContext) -> None:
        self._context = context
        self._faults = FaultTable(context.most_sites)
        self._cell_table = sparse_memory(state.POINTER.itemsize * (state.ADDRESS_SLOTS + 1)).view(np.uint64)
        self._signals = sparse_memory(SIGNAL_GROUPS)
        self._records: dict[Worker, Any] = {}
        self._allocations: list[Bytes] = []

    def attach(self, worker: Worker, record: Any) -> None:
        context = self._context
        lds_bytes_cleared = context.lds_bytes + lds.CLEARED_AT_ONCE
        record["waves"] = self._allocate(context.waves_per_group * WAVE_SHADOW.itemsize)
        record["faults"] = self._faults.memory.ctypes.data
        record["stack_bytes"] = stack_bytes_of(context.lowered.kernel)
        record["lds_bytes"] = context.lds_bytes
        record["lds_writers"] = self._allocate(lds_bytes_cleared * lds.STAMP_BYTES)
        record["lds_readers"] = self._allocate(lds_bytes_cleared * lds.STAMP_BYTES)
        record["lds_is_defined"] = self._allocate(lds_bytes_cleared)
        record["cell_table"] = self._cell_table.ctypes.data
        record["signals"] = self._signals.ctypes.data
        self._records[worker] = record

    def handle_stop(self, worker: Worker) -> None:
        """An op stops only when it meets a buffer for the first time."""
        self.shadow_buffer(int(self._records[worker]["unshadowed_address"]))

    def shadow_buffer(self, address: int) -> None:
        """Makes the cells for the slot of an address. An access that begins in it may end in the next."""
        slot = address // _SLOT_BYTES
        size = min(int(self._context.space.slots[slot]["readable"]), _SLOT_BYTES + max(state.ACCESS_SIZES))
        self._cell_table[slot] = self._allocate(math.ceil(size / 4) * CELL.itemsize)

    def findings(self) -> list[Diagnostic]:
        if not any(record["reports"] for record in self._records.values()):
            return []
        return describe_faults(self._context, self._faults.recorded(len(self._context.site_addresses)))

    def _allocate(self, size: int) -> int:
        """The host address of zeros that last as long as the session."""
        memory = fresh_memory(size)
        self._allocations.append(memory)
        return int(memory.ctypes.data)
