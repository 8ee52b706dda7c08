"""Pinned and managed memory, which the program and the device both have at one address."""

import mmap
import os
import weakref
from typing import NamedTuple

import numpy as np

from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.hipserver.client import Client

_ARENA_BYTES = 1 << 30


class _Arena:
    """A file in memory from which blocks are cut, since a process may have only so many files. No part is used twice."""

    def __init__(self, size: int) -> None:
        self.file = os.memfd_create("gcnasm")
        weakref.finalize(self, os.close, self.file)
        os.ftruncate(self.file, size)
        self.memory = mmap.mmap(self.file, size)
        self.used = 0


class SharedBlock(NamedTuple):
    address: int
    arena: _Arena
    offset: int
    size: int  # in whole pages


class SharedMemory:
    """Makes the blocks of one process."""

    def __init__(self, space: AddressSpace, client: Client) -> None:
        self._space = space
        self._client = client
        self._arena: _Arena | None = None

    def allocate(self, name: str, size: int) -> SharedBlock:
        mapped_size = align_up(size, mmap.PAGESIZE)
        arena = self._arena_with_room(mapped_size)
        offset = arena.used
        arena.used += mapped_size
        address = self._space.map(name, np.frombuffer(arena.memory, np.uint8, size, offset))
        if not self._client.map(address, mapped_size, arena.file, offset):
            self._space.unmap(address)
            raise LaunchError(f"the program cannot map it at {address:#x}, which AddressSanitizer, for one, reserves")
        return SharedBlock(address, arena, offset, mapped_size)

    def _arena_with_room(self, size: int) -> _Arena:
        if self._arena is None or self._arena.used + size > len(self._arena.memory):
            try:
                self._arena = _Arena(max(size, _ARENA_BYTES))
            except OSError as error:
                raise LaunchError(f"the computer cannot share that much memory ({error.strerror})") from None
        return self._arena

    def free(self, block: SharedBlock) -> None:
        self._client.unmap(block.address, block.size)
        self._space.unmap(block.address)
        block.arena.memory.madvise(mmap.MADV_REMOVE, block.offset, block.size)
