"""The memory behind device-side malloc. It belongs to the device, so a block lasts from one launch to the next.

The allocator is device code: ockl/src/dm.cl. It asks the host for slabs of 2 MB, which it cuts into small blocks, and
for each block of more than 3 KB. It tells the two apart by their alignment, which any region's start has.
"""

import threading
from collections import defaultdict

from gcnasm import limits
from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.address_space import AddressSpace
from gcnasm.emulator.machine.services.fault import ServiceFault
from gcnasm.rules import run_time
from gcnasm.runtime.host_memory import Bytes, sparse_memory

_STATE_BYTES = 128 << 10  # HeapBufferSize in clr's rocdevice.cpp. All zeros is an empty heap


class Heap:
    """Any thread may call it."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._lock = threading.Lock()
        self._state_address = 0
        self._in_use: dict[int, Bytes] = {}  # by address
        self._bytes_in_use = 0
        # Freed memory is used again and never released, as a wave on another thread may be halfway through a stale access.
        self._spare: dict[int, list[Bytes]] = defaultdict(list)  # by size, which is a power of two

    def state_address(self) -> int:
        """Where the allocator keeps its own records."""
        with self._lock:
            if not self._state_address:
                self._state_address = self._space.map("the device heap's records", sparse_memory(_STATE_BYTES))
            return self._state_address

    def allocate(self, size: int) -> int:
        """The address of some new memory, or 0 if there is no room."""
        if size == 0:  # which is what ROCm 5.2's library asks for, to free a null pointer
            return 0
        rounded_size = 1 << (size - 1).bit_length()
        with self._lock:
            if self._bytes_in_use + rounded_size > limits.HEAP_BYTES or len(self._in_use) == limits.HEAP_BLOCKS:
                return 0
            spare = self._spare[rounded_size]
            try:
                memory = spare.pop() if spare else sparse_memory(rounded_size)
                address = self._space.map("memory from device-side malloc", memory[:size])
            except LaunchError:  # the host, or the address space, is full
                return 0
            self._in_use[address] = memory
            self._bytes_in_use += rounded_size
            return address

    def free(self, address: int) -> None:
        with self._lock:
            memory = self._in_use.pop(address, None)
            if memory is None:
                what = f"frees {address:#x}, which device-side malloc did not give, or which has been freed already"
                raise ServiceFault(run_time.BAD_HOST_REQUEST, what)
            self._space.unmap(address)
            self._bytes_in_use -= memory.size
            self._spare[memory.size].append(memory)
