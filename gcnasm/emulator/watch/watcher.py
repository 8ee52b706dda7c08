"""The records of one watched launch."""

import math

import numpy as np

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator import state
from gcnasm.emulator.address_space import AddressSpace, Bytes, fresh_memory
from gcnasm.emulator.watch.program import WatchedProgram
from gcnasm.emulator.watch.races import CELL, GROUP_FLAGS
from gcnasm.emulator.watch.shadow import FINDING, SHADOW, TALLY, WATCH, Fault
from gcnasm.runtime import Launch


class Watcher:
    """It follows the writable buffers that are mapped when it is made, so it must be made before any scratch is."""

    def __init__(self, program: WatchedProgram, launch: Launch, space: AddressSpace) -> None:
        self.program, self.launch, self.space = program, launch, space
        self._kept: list[Bytes] = []
        self.lds_bytes = program.kernel.lds_bytes + launch.dynamic_lds
        places, waves = len(program.table), -(-math.prod(launch.block) // state.LANES)
        group, wave = launch.trace_wave
        if launch.trace and not (0 <= group < math.prod(launch.grid) and 0 <= wave < waves):
            raise LaunchError(
                f"there is no wave {wave} of workgroup {group} to trace: "
                f"workgroups go from 0 to {math.prod(launch.grid) - 1:,}, and waves from 0 to {waves - 1}"
            )
        self.findings = fresh_memory(places * len(Fault) * FINDING.itemsize).view(FINDING).reshape(places, -1)
        self.tallies = fresh_memory(places * TALLY.itemsize).view(TALLY)
        self._cells = fresh_memory(8 * state.SLOTS).view(np.uint64)
        for region in space.regions() if program.watching.check else ():
            if region.writable:
                first = self._reserve((region.data.size // 4 + 2) * CELL.itemsize)
                for index in range((region.data.size >> 32) + 1):
                    self._cells[(region.address >> 32) + index] = first + (index << 30) * CELL.itemsize
        self.record = np.zeros(1, WATCH)
        fields = {
            "shadows": self._reserve(waves * SHADOW.itemsize),
            "findings": self.findings.ctypes.data,
            "tallies": self.tallies.ctypes.data,
            "lds_bytes": self.lds_bytes,
            "cells": self._cells.ctypes.data,
            "synchronised": self._reserve(GROUP_FLAGS),
            "traced_group": group,
            "traced_wave": wave,
        }
        fields |= {f"lds_{name}": self._reserve(4 * self.lds_bytes + 256) for name in ("writers", "readers", "defined")}
        for name, value in fields.items():
            self.record[name] = value

    def _reserve(self, size: int) -> int:
        self._kept.append(fresh_memory(size))
        return int(self._kept[-1].ctypes.data)
