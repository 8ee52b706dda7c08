"""The CPU's slot table. Every region is host memory."""

import numpy as np

from gcnasm.emulator.backends.address_space import ADDRESS_ENTRIES, AddressSpace, Region
from gcnasm.emulator.backends.cpu import state
from gcnasm.runtime.host_memory import Bytes, fresh_memory, sparse_memory


class HostAddressSpace(AddressSpace):
    """`slots` is the slot table."""

    def __init__(self) -> None:
        super().__init__()
        self.slots = sparse_memory((ADDRESS_ENTRIES + 1) * state.ADDRESS_SLOT.itemsize).view(state.ADDRESS_SLOT)

    def new_memory(self, size: int) -> Bytes:
        return fresh_memory(size)

    def _enter_in_table(self, region: Region, *, can_race: bool) -> None:
        data = host_bytes(region)
        for entry in region.entries:
            start = region.start_of_slot(entry)
            self.slots[entry] = (
                (data.ctypes.data + start) % (1 << 64),
                data.size - start,
                max(region.writable.stop - start, 0),
                max(-start, 0),
                max(region.writable.start - start, 0),
                can_race,
            )

    def _remove_from_table(self, region: Region) -> None:
        self.slots[region.entries.start : region.entries.stop] = 0


def host_bytes(region: Region) -> Bytes:
    assert isinstance(region.data, np.ndarray)
    return region.data
