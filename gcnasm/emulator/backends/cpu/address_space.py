"""Device addresses. A kernel never sees a host address, so it can reach only what is mapped here."""

from collections import deque
from typing import NamedTuple

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.host_memory import Bytes, fresh_memory

_FIRST_SLOT = 0x100
_GAP = 2  # empty slots after each buffer, so that a lost carry or sign lands in none


class Region(NamedTuple):
    name: str
    address: int
    data: Bytes
    writable: range  # of offsets

    def distance(self, address: int) -> int:
        return max(self.address - address, address - self.address - self.data.size, 0)


class AddressSpace:
    def __init__(self) -> None:
        # The last entry stays empty.
        self.slots = fresh_memory((state.ADDRESS_SLOTS + 1) * state.ADDRESS_SLOT.itemsize).view(state.ADDRESS_SLOT)
        self._regions: dict[int, Region] = {}
        self._released: deque[int] = deque()  # finalizers add to it at any moment, so it takes no lock
        self._taken = bytearray(state.ADDRESS_SLOTS)
        self._next = _FIRST_SLOT

    def map(self, name: str, data: Bytes, *, writable: range, is_shared: bool = True) -> int:
        """Addresses are not used again until all have been, so that a stale pointer faults.

        `is_shared` says that several workgroups can reach it, so that they could race for it.
        """
        count = (data.size >> 32) + 1
        with locks.ADDRESSES:
            self._collect()
            first = self._taken.find(bytes(count + _GAP), self._next)
            first = first if first >= 0 else self._taken.find(bytes(count + _GAP), _FIRST_SLOT)
            if first < 0:
                raise LaunchError(f"the emulator's {len(self._regions):,} buffers fill its address space: free some")
            self._next = first + count + _GAP
            self._taken[first : self._next] = b"\1" * (count + _GAP)
            for index in range(count):
                start = index << 32
                self.slots[first + index] = (
                    data.ctypes.data + start,
                    data.size - start,
                    max(writable.stop - start, 0),
                    max(writable.start - start, 0),
                    is_shared and bool(writable),
                )
            self._regions[first << 32] = Region(name, first << 32, data, writable)
        return first << 32

    def unmap(self, address: int) -> None:
        self._released.append(address)
        if locks.ADDRESSES.acquire(blocking=False):
            try:
                self._collect()
            finally:
                locks.ADDRESSES.release()

    def _collect(self) -> None:
        while self._released:
            region = self._regions.pop(self._released.popleft())
            first, count = region.address >> 32, (region.data.size >> 32) + 1
            self.slots[first : first + count] = 0
            self._taken[first : first + count + _GAP] = bytes(count + _GAP)

    def rename(self, address: int, name: str) -> None:
        with locks.ADDRESSES:
            self._regions[address] = self._regions[address]._replace(name=name)

    def regions(self) -> list[Region]:
        with locks.ADDRESSES:
            return list(self._regions.values())

    def nearest(self, address: int) -> Region:
        with locks.ADDRESSES:
            return min(self._regions.values(), key=lambda region: region.distance(address))
