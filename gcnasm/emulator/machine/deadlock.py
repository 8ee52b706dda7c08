"""Tells when every workgroup on a full device waits for one that cannot start."""

import time
import zlib
from collections.abc import Collection
from typing import Any

import numpy as np

from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.program import instruction_address
from gcnasm.emulator.backends.cpu.state import Status
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.ir import slots
from gcnasm.emulator.lowering.polling import ALL_REGISTERS
from gcnasm.isa import registers as reg

GRACE = 1.0  # seconds for which nothing may change, since a host thread could still write what a kernel waits for
_REMEMBERED = 1024  # states of one workgroup's waves


class DeadlockDetector:
    """It is certain once every wave only repeats states that it has been in, and memory stays as it is.

    So it never stops a kernel that is slow, or that would give up waiting after some rounds.
    """

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._states: dict[Worker, set[tuple[int, ...]]] = {}
        self._repeating: set[Worker] = set()
        self._memory: int | None = None  # its checksum, when all were first found to repeat themselves
        self._since = 0.0
        self._grace = GRACE

    def reset(self) -> None:
        """Something has made progress."""
        self._repeating.clear()
        self._memory = None

    def is_certain_after(self, worker: Worker, live: Collection[Worker]) -> bool:
        """`worker` has just had a turn, and its workgroup seems to be waiting."""
        states, known = _states_of(worker), self._states.setdefault(worker, set())
        if not states <= known:
            if len(known) > _REMEMBERED:
                known.clear()
            known |= states
            self.reset()
            return False
        self._repeating.add(worker)
        if len(self._repeating) < len(live):
            return False
        self._repeating.clear()  # each must be seen again
        if self._memory is None:
            self._memory = self._checksum()
            self._since = time.monotonic()
            return False
        if time.monotonic() - self._since < self._grace:
            return False
        if self._checksum() == self._memory:
            return True
        self._memory = None
        self._grace *= 2
        return False

    def _checksum(self) -> int:
        checksum = 0
        for region in self._space.regions():
            checksum = zlib.crc32(region.data[region.writable.start : region.writable.stop].data, checksum)
        return checksum


def _states_of(worker: Worker) -> set[tuple[int, ...]]:
    """A summary of its LDS, and of each wave that has not ended."""
    states: set[tuple[int, ...]] = {(worker.group_number, zlib.crc32(worker.lds.data))}
    for wave in worker.waves:
        if wave["status"] != Status.ENDED:
            address = instruction_address(int(wave["next_op"]))
            states.add((worker.group_number, int(wave["index"]), address, _register_checksum(worker, wave, address)))
    return states


def _register_checksum(worker: Worker, wave: Any, address: int) -> int:
    polls = [poll for poll in list(worker.program.lowered.polls.values()) if poll.start <= address <= poll.branch]
    if len(polls) == 1 and polls[0].deciding != ALL_REGISTERS:
        registers = np.array(list(reg.members(polls[0].deciding)))
        scalars = wave["scalars"][registers[registers < reg.V0]]
        vectors = wave["vectors"][registers[registers >= reg.V0] - reg.V0]
    else:
        scalars = wave["scalars"][[*range(slots.SCALAR_TEMPS), reg.SCC]]
        vectors = wave["vectors"][: slots.VECTOR_TEMPS]
    return zlib.crc32(scalars.data, zlib.crc32(vectors.data))
