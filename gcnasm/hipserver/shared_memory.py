"""Pinned and managed memory, which the program and the device both have at one address."""

import mmap
import os
import weakref
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gcnasm import limits
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.address_space import AddressSpace
from gcnasm.hipserver.client import Client

_ARENA_BYTES = 1 << 30
_PACKING_BYTES = 256 << 20
_LARGEST_PACKED = 16 << 20
_ALIGNMENT = 256  # see memBaseAddrAlign_ in clr's rocdevice.cpp


class _Arena:
    """A file in memory from which blocks are cut, since a process may have only so many files. No part is used twice."""

    def __init__(self, size: int) -> None:
        self.file = os.memfd_create("gcnasm")
        weakref.finalize(self, os.close, self.file)
        os.ftruncate(self.file, size)
        self.memory = mmap.mmap(self.file, size)
        self.used = 0


@dataclass(eq=False)
class _Region:
    """Part of an arena that both sides have mapped."""

    address: int
    arena: _Arena
    offset: int
    size: int  # in whole pages
    used: int = 0  # bytes, if blocks are packed in it
    blocks: int = 1  # that are live


class SharedBlock(NamedTuple):
    address: int
    region: _Region

    @property
    def is_packed(self) -> bool:
        return self.address != self.region.address


class SharedMemory:
    """Makes the blocks of one process.

    A block is a region of its own, so that a kernel that leaves it faults. There are only so many addresses for those, so
    in a program with very many blocks, the later small ones are packed together.
    """

    def __init__(self, space: AddressSpace, client: Client) -> None:
        self._space = space
        self._client = client
        self._arena: _Arena | None = None
        self._region_count = 0
        self._packing: _Region | None = None

    def allocate(self, name: str, size: int) -> SharedBlock:
        if self._region_count < limits.HIP_SHARED_ALLOCATIONS or size > _LARGEST_PACKED:
            region = self._map(name, size)
            return SharedBlock(region.address, region)
        room = align_up(size, _ALIGNMENT)
        if self._packing is None or self._packing.used + room > self._packing.size:
            full = self._packing
            self._packing = self._map("pinned or managed memory", _PACKING_BYTES)
            self._packing.used = _ALIGNMENT  # so that no block has the region's own address
            if full:
                self._release(full)
        block = SharedBlock(self._packing.address + self._packing.used, self._packing)
        self._packing.used += room
        self._packing.blocks += 1
        return block

    def free(self, block: SharedBlock) -> None:
        self._release(block.region)

    def _map(self, name: str, size: int) -> _Region:
        mapped_size = align_up(size, mmap.PAGESIZE)
        arena = self._arena_with_room(mapped_size)
        offset = arena.used
        arena.used += mapped_size
        address = self._space.map(name, np.frombuffer(arena.memory, np.uint8, size, offset), is_mirrored=True)
        if not self._client.map(address, mapped_size, arena.file, offset):
            self._space.unmap(address)
            raise LaunchError(f"the program cannot map it at {address:#x}")
        self._region_count += 1
        return _Region(address, arena, offset, mapped_size)

    def _arena_with_room(self, size: int) -> _Arena:
        if self._arena is None or self._arena.used + size > len(self._arena.memory):
            try:
                self._arena = _Arena(max(size, _ARENA_BYTES))
            except OSError as error:
                raise LaunchError(f"the computer cannot share that much memory ({error.strerror})") from None
        return self._arena

    def _release(self, region: _Region) -> None:
        """The region that is being packed counts as one of its own blocks."""
        region.blocks -= 1
        if region.blocks == 0:
            self._client.unmap(region.address, region.size)
            self._space.unmap(region.address)
            region.arena.memory.madvise(mmap.MADV_REMOVE, region.offset, region.size)
            self._region_count -= 1
