"""What a back end says of a wave that has stopped, for the report."""

from enum import IntEnum
from typing import NamedTuple, Protocol

from gcnasm.emulator.lowering import LoweredKernel


class FaultKind(IntEnum):
    """What a bad access tried to do."""

    READ = 0
    WRITE = 1
    MISALIGNED_ATOMIC = 2

    @classmethod
    def of(cls, *, writes: bool) -> "FaultKind":
        return cls.WRITE if writes else cls.READ


class BadAccess(NamedTuple):
    """A memory access that faulted."""

    instruction: int  # its address in the code object
    lane: int
    address: int  # on the device
    size: int
    kind: FaultKind


class StoppedWave(Protocol):
    """As text, it is "wave 1 of workgroup (2, 0, 0)"."""

    @property
    def lowered(self) -> LoweredKernel: ...

    @property
    def pc(self) -> int:
        """The address in the code object of the instruction that it would run next."""

    @property
    def is_at_barrier(self) -> bool: ...

    @property
    def active_lanes(self) -> list[int]: ...

    @property
    def lds_bytes(self) -> int: ...

    @property
    def scratch_bytes(self) -> int:
        """For each lane."""
