"""The memory that a process has from HIP, and what any of its pointers points at."""

from bisect import bisect_right, insort
from collections import deque
from dataclasses import dataclass
from enum import Enum
from operator import attrgetter
from typing import NoReturn

import numpy as np
import psutil

from gcnasm import limits
from gcnasm.diagnostics import LaunchError, Note, plural
from gcnasm.emulator import Emulator
from gcnasm.emulator.backends.address_space import Stray
from gcnasm.emulator.machine.cuda_device import CudaDevice
from gcnasm.hipserver.call_sites import Call, CallSites
from gcnasm.hipserver.client import Client
from gcnasm.hipserver.shared_memory import SharedBlock, SharedMemory
from gcnasm.hipserver.status import HipError, Status, invalid_value
from gcnasm.rules import host
from gcnasm.runtime.memory import Buffer, Bytes

_COMPARED_AT_ONCE = 1 << 20  # bytes of registered memory
_ADDRESS = attrgetter("address")
_HOST_ADDRESS = attrgetter("host_address")


class Kind(Enum):
    DEVICE = "device"
    PINNED = "pinned"  # the program and the device share it, at one address
    MANAGED = "managed"  # likewise
    REGISTERED = "registered"  # the program's own memory, of which the device has a copy while a kernel runs
    VARIABLE = "variable"  # or anything else on the device that the program did not allocate


@dataclass(slots=True, eq=False)
class Allocation:
    name: str  # what messages call it
    kind: Kind
    address: int  # on the device
    size: int  # as it was asked for, without padding
    made_by: Call | None = None
    flags: int = 0
    host_address: int = 0  # if the program can use it directly
    shared: SharedBlock | None = None
    freed_by: Call | None = None

    def __str__(self) -> str:
        return f"{self.name} ({plural(self.size, 'byte')})"

    def offset_of(self, pointer: int) -> int:
        """Of a pointer into it, whether that is the program's or the device's."""
        is_hosts = self.host_address <= pointer < self.host_address + self.size and self.host_address
        return pointer - (self.host_address if is_hosts else self.address)


class Allocations:
    """The allocations of one process."""

    def __init__(self, device: Emulator | CudaDevice, client: Client, sites: CallSites, pad: int) -> None:
        self.capacity = psutil.virtual_memory().total // 2  # the program needs room for its own copies
        self.used = 0
        self._memory = device.memory
        self._space = device.space
        self._client = client
        self._sites = sites
        self._pad = pad
        self._shared = SharedMemory(device.space, client)
        self._count = 0
        self._live: dict[int, Allocation] = {}  # by device address
        self._freed: deque[Allocation] = deque(maxlen=limits.HIP_FREED_ALLOCATIONS)
        self._registered: list[Allocation] = []  # by host address
        # Those that are only part of a buffer, in order, by the buffer's address: variables and packed shared blocks.
        self._parts: dict[int, list[Allocation]] = {}
        self._mirrored: dict[
            Allocation, None
        ] = {}  # the registered ones whose device address may have reached a kernel
        device.space.explain_stray = self.explain_stray

    # ---- Making and freeing ----

    def allocate(self, kind: Kind, size: int, call: Call, flags: int = 0, name: str = "") -> Allocation:
        """Without a name, it is called by its number."""
        if size + self._pad > self.capacity - self.used:
            _out_of_memory(size, f"the device has {self.capacity - self.used:,} of {self.capacity:,} free")
        if not name:
            self._count += 1
            name = f"allocation {self._count}"
        allocation = Allocation(name, kind, 0, size, call, flags)
        try:
            if kind in (Kind.PINNED, Kind.MANAGED):
                allocation.shared = self._shared.allocate(allocation.name, size + self._pad)
                allocation.address = allocation.host_address = allocation.shared.address
                if allocation.shared.is_packed:
                    self._parts.setdefault(allocation.shared.region.address, []).append(allocation)
            else:
                allocation.address = self._memory.allocate(size + self._pad, allocation.name)
        except LaunchError as error:
            _out_of_memory(size, str(error))
        self._live[allocation.address] = allocation
        self.used += size
        return allocation

    def register(self, host_address: int, size: int, call: Call, flags: int) -> None:
        if not (self._client.has_memory_at(host_address) and self._client.has_memory_at(host_address + size - 1)):
            raise invalid_value(
                f"was given {plural(size, 'byte')} at {host_address:#x}, which the program does not have"
            )
        before = self._last_registered_up_to(host_address + size - 1)
        other = before if before and before.host_address + before.size > host_address else self.find(host_address)
        if other:
            raise HipError(Status.HOST_MEMORY_ALREADY_REGISTERED, f"overlaps {other}", notes=self.history(other))
        allocation = self.allocate(Kind.REGISTERED, size, call, flags)
        allocation.host_address = host_address
        insort(self._registered, allocation, key=_HOST_ADDRESS)

    def add_variable(self, variable: Buffer) -> None:
        """Gives a variable bounds of its own within its code object."""
        code_object = self._memory.find(variable.address)
        if code_object and self._part_of(code_object, variable.address) is None:
            part = Allocation(f"the variable {variable.name}", Kind.VARIABLE, variable.address, variable.size)
            insort(self._parts.setdefault(code_object.address, []), part, key=_ADDRESS)

    def forget_variable(self, address: int) -> None:
        """Forgets all those of its code object, which is about to be unloaded."""
        if code_object := self._memory.find(address):
            self._parts.pop(code_object.address, None)

    def free(self, pointer: int, call: Call) -> None:
        allocation = self._live.get(pointer)
        if allocation is None or allocation.kind is Kind.REGISTERED:
            raise self._bad_free(pointer)
        self.release(allocation, call)

    def release(self, allocation: Allocation, call: Call) -> None:
        del self._live[allocation.address]
        self.used -= allocation.size
        if allocation.shared:
            self._shared.free(allocation.shared)
            if allocation.shared.region.blocks == 0:
                self._parts.pop(allocation.shared.region.address, None)
            allocation.shared = None
        else:
            self._memory.free(allocation.address)
        if allocation.kind is Kind.REGISTERED:
            self._registered.remove(allocation)
            self._mirrored.pop(allocation, None)
        allocation.freed_by = call
        self._freed.append(allocation)

    def release_all(self, call: Call, kept: set[int]) -> None:
        """Frees all but those at some addresses."""
        for allocation in list(self._live.values()):
            if allocation.address not in kept:
                self.release(allocation, call)

    def _bad_free(self, pointer: int) -> HipError:
        allocation = self.find(pointer) or self.find_freed(pointer)
        if allocation is None:
            what = "is the program's own memory" if self._client.has_memory_at(pointer) else "HIP never gave"
            message = f"was given {pointer:#x}, which {what}"
        elif allocation.freed_by:
            message = f"frees {allocation} twice: that is a double free"
        elif allocation.kind is Kind.REGISTERED:
            message = f"was given {allocation}, which is registered memory: use hipHostUnregister"
        elif allocation.kind is Kind.VARIABLE:
            message = f"was given {allocation}, which is not an allocation"
        else:
            message = (
                f"was given a pointer to offset {allocation.offset_of(pointer):,} in {allocation}, and not its start"
            )
        return HipError(Status.INVALID_VALUE, message, rule=host.BAD_FREE, notes=self.history(allocation))

    # ---- What a pointer points at ----

    def find(self, pointer: int) -> Allocation | None:
        """The live allocation in which a pointer lies, or in whose padding."""
        if allocation := self._live.get(pointer):
            return allocation
        if buffer := self._memory.find(pointer):
            allocation = self._live.get(buffer.address) or self._part_of(buffer, pointer)
            if allocation is None:
                return Allocation(buffer.name, Kind.VARIABLE, buffer.address, buffer.size)
            return None if allocation.freed_by else allocation
        registered = self._last_registered_up_to(pointer) if self._registered else None
        return registered if registered and pointer < registered.host_address + registered.size else None

    def _part_of(self, buffer: Buffer, pointer: int) -> Allocation | None:
        parts = self._parts.get(buffer.address, [])
        count = bisect_right(parts, pointer, key=_ADDRESS)
        return parts[count - 1] if count and pointer < parts[count - 1].address + parts[count - 1].size else None

    def _last_registered_up_to(self, host_address: int) -> Allocation | None:
        count = bisect_right(self._registered, host_address, key=_HOST_ADDRESS)
        return self._registered[count - 1] if count else None

    def find_freed(self, pointer: int) -> Allocation | None:
        return next((freed for freed in reversed(self._freed) if 0 <= pointer - freed.address < freed.size), None)

    def find_overrun(self, pointer: int) -> Allocation | None:
        """The live allocation whose end a pointer has passed, if it is still near."""
        region = self._space.owner_of_slot(pointer)
        return self._live.get(region.address) if region and pointer >= region.address else None

    def history(self, allocation: Allocation | None) -> list[Note]:
        """Notes that say where an allocation was made, and freed."""
        notes = []
        if allocation and allocation.made_by:
            notes.append(
                self._sites.of(allocation.made_by).note(f"{allocation.made_by.function} made {allocation.name}")
            )
        if allocation and allocation.freed_by:
            notes.append(self._sites.of(allocation.freed_by).note(f"{allocation.freed_by.function} freed it"))
        return notes

    def explain_stray(self, address: int) -> Stray | None:
        """For a kernel's access to an address at which the device has nothing."""
        if self._memory.find(address):
            return None
        if freed := self.find_freed(address):
            return Stray(
                f"at offset {address - freed.address:,} in {freed}, which has been freed: that is a use after free",
                "free it only after the last kernel that uses it",
            )
        if registered := self.find(address):
            return Stray(
                f"at {address:#x}, which is the host's address of {registered}",
                "inside a structure or an array, use the pointer that hipHostGetDevicePointer gives",
            )
        if self._client.has_memory_at(address) and not self.find_overrun(address):
            return Stray(
                f"at {address:#x}, which is in the program's own memory: the kernel was given a host pointer",
                "copy the data to memory from hipMalloc, or allocate it with hipHostMalloc or hipMallocManaged",
            )
        return None

    # ---- Registered memory ----

    def device_pointer(self, allocation: Allocation, pointer: int) -> int:
        """The address at which kernels find what a pointer into an allocation points at."""
        if allocation.kind is Kind.REGISTERED:
            self._mirrored[allocation] = None
        return allocation.address + allocation.offset_of(pointer)

    @property
    def has_registered(self) -> bool:
        return bool(self._registered)

    def copy_registered_in(self) -> dict[Allocation, Bytes]:
        """Gives the device the present contents of registered memory, and returns them."""
        contents = {}
        for allocation in self._mirrored:
            contents[allocation] = np.empty(allocation.size, np.uint8)
            self._client.read_into(allocation.host_address, contents[allocation])
            self._memory.write(allocation.address, contents[allocation])
        return contents

    def copy_registered_out(self, before: dict[Allocation, Bytes]) -> None:
        """Writes back the bytes that a kernel has changed. The program's other threads may have changed the rest."""
        for allocation, contents in before.items():
            for start in range(0, allocation.size, _COMPARED_AT_ONCE):
                old = contents[start : start + _COMPARED_AT_ONCE]
                new = np.empty_like(old)
                self._memory.read(allocation.address + start, new)
                is_changed = new != old
                if is_changed.any():
                    self._client.read_into(allocation.host_address + start, old)
                    self._client.write(allocation.host_address + start, np.where(is_changed, new, old).data)


def _out_of_memory(size: int, why: str) -> NoReturn:
    message = f"cannot allocate {plural(size, 'byte')}: {why}"
    raise HipError(Status.OUT_OF_MEMORY, message, rule=host.OUT_OF_MEMORY, severity="warning")
