"""The opaque handles by which a program names modules, kernels, streams and events."""

from typing import Generic, TypeVar

from gcnasm import limits
from gcnasm.hipserver.status import HipError, Status
from gcnasm.rules import host

T = TypeVar("T")

_FIRST_HANDLE = 0x10 << 32  # below the device's addresses
_SPACING = 16
_PER_TABLE = 1 << 36


class Handles(Generic[T]):
    """The live objects of one kind. No handle is used twice, so a stale one can be told from one that never was."""

    def __init__(self, noun: str, number: int) -> None:
        """`number` sets the table's handles apart from those of the others."""
        self.live: dict[int, T] = {}
        self._noun = noun
        self._a_noun = f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
        self._first = self._next = _FIRST_HANDLE + number * _PER_TABLE

    def add(self, value: T) -> int:
        if len(self.live) >= limits.HIP_HANDLES:
            message = f"would make more than the limit of {limits.HIP_HANDLES:,} {self._noun}s: destroy some"
            raise HipError(Status.OUT_OF_MEMORY, message, rule=host.OUT_OF_MEMORY)
        handle = self._next
        self._next += _SPACING
        self.live[handle] = value
        return handle

    def get(self, handle: int, status: Status = Status.INVALID_HANDLE) -> T:
        """Raises HipError with the status if the handle is not live."""
        if handle in self.live:
            return self.live[handle]
        if handle == 0:
            raise HipError(
                status, f"was given a null {self._noun}", help="check the status of the call that was to make it"
            )
        if handle in range(self._first, self._next, _SPACING):
            raise HipError(status, f"was given {self._a_noun} that no longer exists")
        raise HipError(status, f"was given {handle:#x}, which is not {self._a_noun} that HIP made")

    def remove(self, handle: int, status: Status = Status.INVALID_HANDLE) -> T:
        self.get(handle, status)
        return self.live.pop(handle)
