"""A device's memory, by device address."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcnasm.diagnostics import LaunchError, plural

Bytes = NDArray[np.uint8]


class Buffer(NamedTuple):
    """A run of device addresses that were allocated or registered together."""

    name: str  # what messages call it
    address: int
    size: int

    def holds(self, address: int) -> bool:
        """An empty buffer holds its own address, so that it can be found."""
        return self.address <= address < self.address + max(self.size, 1)


class HostBuffer(NamedTuple):
    """Host memory that kernels are to use. If `data` is read-only, no kernel changes it."""

    name: str
    data: Bytes


class Registration(NamedTuple):
    """Host buffers that kernels can reach, until this is given to `Memory.unregister_host`."""

    host_buffers: Sequence[HostBuffer]
    addresses: list[int]  # the device address of each
    owned: list[int]  # where the device's buffers for them start. Host buffers may share one


class Memory(ABC):
    """The memory of one device. Any thread may call its methods, and a finalizer may call `free`."""

    @abstractmethod
    def allocate(self, size: int, name: str) -> int:
        """The address of a new buffer, with no particular contents."""

    @abstractmethod
    def free(self, address: int) -> None:
        """Frees the buffer for which `allocate` gave this address. No running kernel may be using it."""

    @abstractmethod
    def register_host(self, host_buffers: Sequence[HostBuffer]) -> Registration:
        """Gives host memory device addresses. Buffers that are registered together and overlap share those bytes."""

    def register_borrowed(self, buffer: Buffer, registration: Registration) -> int:
        """The device address of another library's array on this GPU. It holds as long as the registration does."""
        return buffer.address

    @abstractmethod
    def unregister_host(self, registration: Registration, *, copy_back: bool = True) -> None:
        """Undoes `register_host`. What kernels wrote is then in the host's memory.

        A device that works on a copy drops it if `copy_back` is false, as it must after a fault.
        """

    @abstractmethod
    def find(self, address: int) -> Buffer | None:
        """The buffer in which an address lies."""

    @abstractmethod
    def rename(self, address: int, name: str) -> None:
        """Changes what messages call the buffer that starts at an address."""

    def read(self, address: int, into: Bytes, offset: int = 0) -> None:
        """Fills a contiguous array of bytes from the buffer that holds an address, starting `offset` bytes after that.

        A GPU's buffer is found most quickly from its first address.
        """
        if into.size:
            self._read(self._buffer_of(address, offset, into.size), address + offset, into)

    def write(self, address: int, data: Bytes, offset: int = 0) -> None:
        """Puts a contiguous array of bytes in one buffer, at the place that `read` would read."""
        if data.size:
            self._write(self._buffer_of(address, offset, data.size), address + offset, data)

    @abstractmethod
    def _read(self, buffer: Buffer, address: int, into: Bytes) -> None:
        """Does a read that is known to lie within the buffer."""

    @abstractmethod
    def _write(self, buffer: Buffer, address: int, data: Bytes) -> None:
        """Does a write that is known to lie within the buffer."""

    def _buffer_of(self, address: int, offset: int, size: int) -> Buffer:
        buffer = self.find(address)
        if buffer is None:
            raise LaunchError(f"the device has no buffer at {address:#x}")
        offset += address - buffer.address
        if offset + size > buffer.size:
            raise LaunchError(
                f"a copy of {plural(size, 'byte')} at offset {offset:,} goes past the end of {buffer.name} "
                f"({plural(buffer.size, 'byte')})"
            )
        return buffer


def not_allocated(address: int) -> LaunchError:
    """The error for an address that cannot be freed."""
    return LaunchError(f"no allocation starts at {address:#x}: it may have been freed already")
