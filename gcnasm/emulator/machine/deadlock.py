"""Tells when every workgroup on a full device waits for one that cannot start, or that has ended."""

import time
import zlib
from collections.abc import Collection
from typing import NamedTuple

from gcnasm.emulator.backends.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.wave_view import WaveView
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.lowering.polling import ALL_REGISTERS
from gcnasm.isa import registers as reg

_MOST_REMEMBERED = 1024  # states of one worker


class _WaveState(NamedTuple):
    """A summary of all in a wave that decides what it does next."""

    group_number: int
    wave_index: int
    pc: int
    is_at_barrier: bool
    register_checksum: int


class _LdsState(NamedTuple):
    """A summary of a workgroup's LDS."""

    group_number: int
    checksum: int


_State = _WaveState | _LdsState


class DeadlockDetector:
    """Finds a deadlock once every wave only repeats states that it has been in, and memory stays as it is.

    So it never stops a kernel that is slow, or that would give up waiting after some rounds. Memory must stay the same
    for `quiet_seconds`.
    """

    def __init__(self, space: AddressSpace, quiet_seconds: float) -> None:
        self._space = space
        self._quiet_seconds = quiet_seconds
        self._seen: dict[Worker, set[_State]] = {}
        self._repeating: set[Worker] = set()  # those whose last turn led to no new state
        self._memory_checksum: int | None = None  # from when all were first found to repeat themselves
        self._checksum_time = 0.0

    def reset(self) -> None:
        """Notes that something has made progress."""
        self._repeating.clear()
        self._memory_checksum = None

    def is_certain_after(self, worker: Worker, resident: Collection[Worker]) -> bool:
        """Whether there is a deadlock, now that a worker has had a turn in which its workgroup seemed to wait."""
        if self._note_states(worker):
            self.reset()
            return False
        self._repeating.add(worker)
        if len(self._repeating) < len(resident):
            return False
        self._repeating.clear()  # each must be seen to repeat itself again
        return self._has_memory_stayed_the_same()

    def _note_states(self, worker: Worker) -> bool:
        """Remembers the states that a workgroup is in, and says whether any is new."""
        states = _states_of(worker)
        seen = self._seen.setdefault(worker, set())
        if states <= seen:
            return False
        if len(seen) > _MOST_REMEMBERED:
            seen.clear()
        seen |= states
        return True

    def _has_memory_stayed_the_same(self) -> bool:
        if self._memory_checksum is None:
            self._memory_checksum = self._checksum_of_memory()
            self._checksum_time = time.monotonic()
            return False
        if time.monotonic() - self._checksum_time < self._quiet_seconds:
            return False
        if self._checksum_of_memory() == self._memory_checksum:
            return True
        self._memory_checksum = None
        self._quiet_seconds *= 2  # a checksum is slow, so take fewer of a kernel that does change memory
        return False

    def _checksum_of_memory(self) -> int:
        checksum = 0
        for region in self._space.regions():
            writable = region.data[region.writable.start : region.writable.stop]
            checksum = zlib.crc32(writable.data, checksum)
        return checksum


def _states_of(worker: Worker) -> set[_State]:
    """The state of a worker's LDS, and of each wave that has not ended."""
    group_number = worker.group_number
    states: set[_State] = {_LdsState(group_number, zlib.crc32(worker.lds.data))}
    for wave in WaveView.unfinished(worker):
        states.add(_WaveState(group_number, wave.index, wave.pc, wave.is_at_barrier, _register_checksum(wave)))
    return states


def _register_checksum(wave: WaveView) -> int:
    """A checksum of the registers that decide whether a wave's polling loop ends, or else of all its registers."""
    pc = wave.pc
    all_polls = list(wave.lowered.polls.values())  # a copy, as another thread may be lowering more
    polls = [poll for poll in all_polls if poll.start <= pc <= poll.branch]
    if len(polls) == 1 and polls[0].deciding != ALL_REGISTERS:
        registers = [wave.register(number) for number in reg.members(polls[0].deciding)]
    else:
        registers = [wave.sgprs, wave.register(reg.SCC), wave.vgprs]
    return zlib.crc32(b"".join(values.tobytes() for values in registers))
