"""The records of one watched launch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcnasm.diagnostics import Diagnostic
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.host_memory import Bytes, fresh_memory, sparse_memory
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.interface import LaunchContext, Session
from gcnasm.emulator.instrument.sanitizer.findings import describe_findings
from gcnasm.emulator.instrument.sanitizer.races import CELL, GROUP_FLAGS
from gcnasm.emulator.instrument.sanitizer.shadow import FINDING, SHADOW, Fault

# The bytes of stack that HIP gives each lane by default, unless the fixed size is more. See stack_size_ in clr's
# device.hpp, and submitKernelInternal in its rocvirtual.cpp.
_HIP_STACK = 1024


class SanitizerSession(Session):
    """Nothing here costs time or memory for code that is not lowered, or for buffers that are not touched."""

    def __init__(self, context: LaunchContext) -> None:
        self.context = context
        self.lds_bytes = context.lowered.kernel.lds_bytes + context.launch.dynamic_lds
        sites = context.most_sites
        self._findings = sparse_memory(sites * len(Fault) * FINDING.itemsize).view(FINDING).reshape(sites, -1)
        self._cells = sparse_memory(8 * (state.ADDRESS_SLOTS + 1)).view(np.uint64)
        self._synchronised = sparse_memory(GROUP_FLAGS)
        self._records: list[Any] = []
        self._kept: list[Bytes] = []

    @property
    def found(self) -> NDArray[np.void]:
        """A row for each site and a column for each kind of fault, or no rows if nothing was found."""
        has_any = any(record["reports"] for record in self._records)
        return self._findings[: len(self.context.site_addresses) if has_any else 0]

    def findings(self) -> list[Diagnostic]:
        return describe_findings(self)

    def handle_stop(self, worker: Worker) -> None:
        self.follow_buffer(int(worker.waves[worker.current_wave_index]["fault_address"]))

    def attach(self, worker: Worker, record: Any) -> None:
        fields = {
            "shadows": self._reserve(self.context.waves_per_group * SHADOW.itemsize),
            "findings": self._findings.ctypes.data,
            "stack_bytes": max(_HIP_STACK, self.context.lowered.kernel.scratch_bytes),
            "lds_bytes": self.lds_bytes,
            "cells": self._cells.ctypes.data,
            "synchronised": self._synchronised.ctypes.data,
        }
        fields |= {f"lds_{name}": self._reserve(4 * self.lds_bytes + 256) for name in ("writers", "readers", "defined")}
        for name, value in fields.items():
            record[name] = value
        self._records.append(record)

    def follow_buffer(self, address: int) -> None:
        """Makes the cells for the slot of an address. An access that begins in it may end in the next."""
        slot = address >> 32
        size = min(int(self.context.space.slots[slot]["readable"]), (1 << 32) + max(state.ACCESS_SIZES))
        self._cells[slot] = self._reserve((size // 4 + 2) * CELL.itemsize)

    def _reserve(self, size: int) -> int:
        self._kept.append(fresh_memory(size))
        return int(self._kept[-1].ctypes.data)
