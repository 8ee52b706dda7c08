"""Device addresses. A kernel never sees a host address, so it can reach only what is mapped here.

The upper dword of an address is the number of a slot, and the lower an offset in it. Each region has slots of its own, so
generated code checks and translates an address with one look at the slot table.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu import state
from gcnasm.runtime.host_memory import Bytes, fresh_memory

SLOT_BYTES = 1 << 32
_FIRST_SLOT = 0x100  # so that a null pointer, or a small number taken for one, reaches nothing
_GAP = 2  # empty slots after each region, so that a lost carry or sign lands in none
# What HIP promises of an allocation's alignment: see memBaseAddrAlign_ in clr's rocdevice.cpp.
_HIP_ALIGNMENT = 256
_FREE = b"\0"
_TAKEN = b"\1"


class Region(NamedTuple):
    """Host memory at a device address."""

    name: str  # what messages call it
    address: int
    data: Bytes
    writable: range  # the offsets that a kernel may write

    @property
    def slots(self) -> range:
        """The numbers of those that it lies in."""
        return range(self.address // SLOT_BYTES, (self.address + self.data.size) // SLOT_BYTES + 1)

    def distance(self, address: int) -> int:
        """How far outside the region an address lies."""
        return max(self.address - address, address - (self.address + self.data.size), 0)


class Stray(NamedTuple):
    """What an address is, where it is in no region and the device's client knows more."""

    description: str
    help: str


class AddressSpace:
    """The regions of one device. `slots` is the slot table, which generated code reads."""

    def __init__(self) -> None:
        entries = state.ADDRESS_SLOTS + 1  # the last stands for all higher addresses, and stays empty
        self.slots = fresh_memory(entries * state.ADDRESS_SLOT.itemsize).view(state.ADDRESS_SLOT)
        self._regions: dict[int, Region] = {}  # by address
        self._owners: dict[int, int] = {}  # for each slot that is in use, the address of its region
        self._to_unmap: deque[int] = deque()  # finalizers add to it at any moment, so it takes no lock
        self._slot_use = bytearray(_FREE * state.ADDRESS_SLOTS)
        self._next_slot = _FIRST_SLOT
        self.explain_stray: Callable[[int], Stray | None] = lambda address: None  # for the report of a bad access

    def map(
        self, name: str, data: Bytes, *, writable: range | None = None, is_shared: bool = True, straddles: bool = False
    ) -> int:
        """Gives host memory an address. None is used again until all have been, so that a stale pointer faults.

        By default, kernels may write all of the memory if NumPy may. `is_shared` says that several workgroups can
        reach it, so that they could race for it. A region starts its first slot, unless it `straddles`. It then starts as
        little before a multiple of 4 GB as HIP's alignment allows, so that nearly any offset in it makes a carry.
        """
        if writable is None:
            writable = range(data.size if data.flags.writeable else 0)
        lead = SLOT_BYTES - _HIP_ALIGNMENT if straddles else 0
        count = (lead + data.size) // SLOT_BYTES + 1
        can_race = is_shared and bool(writable)
        with locks.ADDRESSES:
            self._finish_unmapping()
            region = Region(name, self._take_slots(count + _GAP) * SLOT_BYTES + lead, data, writable)
            for slot in region.slots:
                start = slot * SLOT_BYTES - region.address  # of the slot, as an offset in the region
                self.slots[slot] = (
                    (data.ctypes.data + start) % (1 << 64),
                    data.size - start,
                    max(writable.stop - start, 0),
                    max(-start, 0),
                    max(writable.start - start, 0),
                    can_race,
                )
                self._owners[slot] = region.address
            self._regions[region.address] = region
        return region.address

    def _take_slots(self, count: int) -> int:
        """The first of some free slots in a row, after those that were taken last if there is room there."""
        first = self._slot_use.find(_FREE * count, self._next_slot)
        if first < 0:
            first = self._slot_use.find(_FREE * count, _FIRST_SLOT)
        if first < 0:
            raise LaunchError(f"the emulator's {len(self._regions):,} buffers fill its address space: free some")
        self._slot_use[first : first + count] = _TAKEN * count
        self._next_slot = first + count
        return first

    def unmap(self, address: int) -> None:
        """Removes the region that starts at an address.

        A finalizer may call this while its own thread holds the lock. The work is then left for the next call.
        """
        self._to_unmap.append(address)
        if locks.ADDRESSES.acquire(blocking=False):
            try:
                self._finish_unmapping()
            finally:
                locks.ADDRESSES.release()

    def _finish_unmapping(self) -> None:
        while self._to_unmap:
            region = self._regions.pop(self._to_unmap.popleft())
            first = region.slots.start
            count = len(region.slots)
            for slot in region.slots:
                del self._owners[slot]
            self.slots[first : first + count] = 0
            self._slot_use[first : first + count + _GAP] = _FREE * (count + _GAP)

    def rename(self, address: int, name: str) -> None:
        with locks.ADDRESSES:
            self._regions[address] = self._regions[address]._replace(name=name)

    def regions(self) -> list[Region]:
        with locks.ADDRESSES:
            self._finish_unmapping()
            return list(self._regions.values())

    def nearest(self, address: int) -> Region:
        """The region in which an address lies, or else the closest. There must be one."""
        return min(self.regions(), key=lambda region: region.distance(address))

    def owner_of_slot(self, address: int) -> Region | None:
        """The region that has the slot of an address. It may start after the address, or end before it."""
        with locks.ADDRESSES:
            self._finish_unmapping()
            owner = self._owners.get(address // SLOT_BYTES)
            return None if owner is None else self._regions[owner]
