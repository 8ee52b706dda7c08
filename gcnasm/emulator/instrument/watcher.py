"""The records of one watched launch."""

import math

import numpy as np
from numpy.typing import NDArray

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.host_memory import Bytes, fresh_memory, sparse_memory
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.program import WatchedProgram
from gcnasm.emulator.instrument.races import CELL, GROUP_FLAGS
from gcnasm.emulator.instrument.shadow import FINDING, MOST_SITES, SHADOW, TALLY, WATCH, Fault
from gcnasm.runtime import Launch

# The bytes of stack that HIP gives each lane by default, unless the fixed size is more. See stack_size_ in clr's
# device.hpp, and submitKernelInternal in its rocvirtual.cpp.
_HIP_STACK = 1024


class Watcher:
    """Nothing here costs time or memory for code that is not lowered, or for buffers that are not touched."""

    def __init__(self, program: WatchedProgram, launch: Launch, space: AddressSpace) -> None:
        self.program, self.launch, self.space = program, launch, space
        self.lds_bytes = program.lowered.kernel.lds_bytes + launch.dynamic_lds
        self._waves = -(-math.prod(launch.block) // state.WIDEST_WAVE)
        group, wave = launch.trace_wave
        if launch.trace and not (0 <= group < math.prod(launch.grid) and 0 <= wave < self._waves):
            raise LaunchError(
                f"there is no wave {wave} of workgroup {group} to trace: "
                f"workgroups go from 0 to {math.prod(launch.grid) - 1:,}, and waves from 0 to {self._waves - 1}"
            )
        sites = min(len(program.site_table), MOST_SITES)
        self._findings = sparse_memory(sites * len(Fault) * FINDING.itemsize).view(FINDING).reshape(sites, -1)
        self._tallies = sparse_memory(sites * TALLY.itemsize).view(TALLY)
        self._cells = sparse_memory(8 * (state.ADDRESS_SLOTS + 1)).view(np.uint64)
        self._synchronised = sparse_memory(GROUP_FLAGS)
        self._records: list[NDArray[np.void]] = []
        self._kept: list[Bytes] = []

    @property
    def findings(self) -> NDArray[np.void]:
        """A row for each site and a column for each kind of fault, or no rows if nothing was found."""
        has_any = any(record["reports"][0] for record in self._records)
        return self._findings[: len(self.program.sites) if has_any else 0]

    @property
    def tallies(self) -> NDArray[np.void]:
        """One for each site."""
        return self._tallies[: len(self.program.sites)]

    def attach(self, worker: Worker) -> None:
        """Gives a worker the records of its workgroups."""
        group, wave = self.launch.trace_wave
        fields = {
            "shadows": self._reserve(self._waves * SHADOW.itemsize),
            "sites": self.program.site_table.ctypes.data,
            "findings": self._findings.ctypes.data,
            "tallies": self._tallies.ctypes.data,
            "stack_bytes": max(_HIP_STACK, self.program.lowered.kernel.scratch_bytes),
            "lds_bytes": self.lds_bytes,
            "cells": self._cells.ctypes.data,
            "synchronised": self._synchronised.ctypes.data,
            "traced_group": group,
            "traced_wave": wave,
        }
        fields |= {f"lds_{name}": self._reserve(4 * self.lds_bytes + 256) for name in ("writers", "readers", "defined")}
        record = np.zeros(1, WATCH)
        for name, value in fields.items():
            record[name] = value
        self._records.append(record)
        worker.waves["instrumentation"] = record.ctypes.data

    def follow_buffer(self, address: int) -> None:
        """Makes the cells for the slot of an address. An access that begins in it may end in the next."""
        slot = address >> 32
        size = min(int(self.space.slots[slot]["readable"]), (1 << 32) + max(state.ACCESS_SIZES))
        self._cells[slot] = self._reserve((size // 4 + 2) * CELL.itemsize)

    def _reserve(self, size: int) -> int:
        self._kept.append(fresh_memory(size))
        return int(self._kept[-1].ctypes.data)
