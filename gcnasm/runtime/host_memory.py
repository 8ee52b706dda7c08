"""Host memory as arrays of bytes."""

import mmap
import sys
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from gcnasm.diagnostics import LaunchError

Bytes = NDArray[np.uint8]

# Without MAP_NORESERVE, Linux refuses to map more than it has. Python names it only from 3.13 on.
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000) if sys.platform == "linux" else 0
_LARGEST_FROM_HEAP = 64 << 10
_CACHE_LINE = 64


def fresh_memory(size: int) -> Bytes:
    """Zeros, aligned to a page, that cost nothing until they are touched."""
    return np.frombuffer(_anonymous(size), np.uint8)[:size]


def buffer_memory(size: int) -> Bytes:
    """Zeros for one of very many buffers. Small ones come from the heap, since Linux limits a process's mappings."""
    if size > _LARGEST_FROM_HEAP:
        return fresh_memory(size)
    padded = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -padded.ctypes.data % _CACHE_LINE
    return padded[start : start + size]


def array_at(address: int, size: int, *, is_read_only: bool, lender: object) -> Bytes:
    """The bytes at a host address. They keep `lender` alive, which must keep them valid."""
    interface = {"version": 3, "shape": (size,), "typestr": "|u1", "data": (address, is_read_only)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, lender=lender))


def sparse_memory(size: int) -> Bytes:
    """As `fresh_memory`, for memory of which only a few scattered pages will be touched, so that huge pages would be wasted.

    It may be more than the computer has.
    """
    memory = _anonymous(size, _NO_RESERVE)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with suppress(OSError):  # the kernel has no huge pages
            memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, np.uint8)[:size]


def _anonymous(size: int, flags: int = 0) -> mmap.mmap:
    try:
        private = {"flags": mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | flags} if hasattr(mmap, "MAP_PRIVATE") else {}
        return mmap.mmap(-1, max(size, 1), **private)
    except (OSError, OverflowError, ValueError):
        raise LaunchError(f"this computer has no room for {size:,} more bytes") from None
