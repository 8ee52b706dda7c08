"""Arrays that stay on a device between launches."""

import math
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gcnasm.diagnostics import LaunchError
from gcnasm.runtime import dlpack
from gcnasm.runtime.launch import whole_number
from gcnasm.runtime.memory import Bytes, Memory
from gcnasm.runtime.number_types import dtype_named

Array = NDArray[Any]

_KINDS_THAT_ARE_NO_NUMBERS = "OSUT"  # NumPy's codes for objects, and for its three kinds of string


class Allocation(Protocol):
    """The memory behind a DeviceArray and its slices. It stays valid for as long as something refers to it."""

    @property
    def address(self) -> int: ...

    @property
    def owner(self) -> object:
        """The device that it was made on, or the array of another library that it was borrowed from."""

    def read(self, offset: int, into: Bytes) -> None: ...

    def write(self, offset: int, data: Bytes) -> None: ...


class OwnedAllocation:
    """A new buffer in a device's memory, which is freed when nothing refers to it."""

    def __init__(self, owner: object, memory: Memory, size: int) -> None:
        self.owner = owner
        self.address = memory.allocate(size, "a device array")
        self._memory = memory
        finalizer = weakref.finalize(self, memory.free, self.address)
        finalizer.atexit = False  # the end of the process frees everything

    def read(self, offset: int, into: Bytes) -> None:
        self._memory.read(self.address, into, offset)

    def write(self, offset: int, data: Bytes) -> None:
        self._memory.write(self.address, data, offset)


@dataclass(frozen=True)
class VariableAllocation:
    """A variable of a loaded module."""

    owner: object
    memory: Memory
    address: int
    module: object  # kept, so that it stays loaded

    def read(self, offset: int, into: Bytes) -> None:
        self.memory.read(self.address, into, offset)

    def write(self, offset: int, data: Bytes) -> None:
        self.memory.write(self.address, data, offset)


def shape_of(given: int | Sequence[int]) -> tuple[int, ...]:
    """The shape for a new array, from a caller's size or sizes."""
    sizes = given if isinstance(given, Sequence) else (given,)
    shape = tuple(whole_number(size, "each size of an array") for size in sizes)
    if any(size < 0 for size in shape):
        raise LaunchError(f"an array cannot have the shape {shape}")
    return shape


def element_type(given: DTypeLike) -> np.dtype[Any]:
    """The type for a new array, from whatever NumPy takes for one, or from the name of one in ml_dtypes."""
    try:
        dtype = dtype_named(given) if isinstance(given, str) else np.dtype(given)
    except (TypeError, AttributeError):
        raise LaunchError(f"{given!r} is no type of NumPy or ml_dtypes") from None
    check_dtype(dtype, "the array")
    return dtype


def host_array(values: Any, dtype: DTypeLike | None = None) -> Array:
    """As `np.asarray`, and for tensors of bf16 and the 8-bit floats too, which PyTorch will not hand to NumPy."""
    try:
        return np.asarray(values, dtype)
    except (TypeError, RuntimeError) as error:
        if not hasattr(values, "__dlpack__"):
            raise
        with suppress(BufferError):
            shared = dlpack.share(values)
            if shared.is_on_host:
                return np.asarray(shared.as_array(is_read_only=True), dtype)
        raise LaunchError(f"this {type(values).__name__} cannot be copied from the host: {error}") from None


def bytes_of(array: Array) -> Bytes:
    """A contiguous array's memory."""
    return np.asarray(array).ravel(order="K").view(np.uint8)


def check_dtype(dtype: np.dtype[Any], what: str) -> None:
    """Refuses a type whose bytes would mean nothing to a kernel."""
    if dtype.hasobject or dtype.kind in _KINDS_THAT_ARE_NO_NUMBERS:
        raise LaunchError(f"{what} holds Python objects or text, not numbers: convert it with astype()")
    if not dtype.isnative:
        raise LaunchError(f"{what} is big-endian: convert it with astype('{dtype.newbyteorder('=').name}')")


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """A contiguous array on a device. A slice of it is a pointer into the same memory."""

    allocation: Allocation
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0  # in bytes, from the start of the allocation

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} at {self.address:#x}>"

    @property
    def address(self) -> int:
        return self.allocation.address + self.offset

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def to_host(self) -> Array:
        """A copy, as a NumPy array."""
        result = np.empty(self.shape, self.dtype)
        self.allocation.read(self.offset, bytes_of(result))
        return result

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.to_host(), dtype)

    def __getitem__(self, index: Any) -> "DeviceArray":
        indices = index if isinstance(index, tuple) else (index,)
        if not all(map(_is_basic_index, indices)):
            raise LaunchError("a device array takes only integers and slices as indices")
        if Ellipsis not in indices:
            indices = (*indices, ...)  # so that NumPy gives a view even of one element, and does not read it
        whole = _layout_only(self.shape)
        part = whole[indices]
        if not part.flags.c_contiguous:
            raise LaunchError("a slice of a device array must be contiguous: slice its first axis, with no step")
        elements_skipped = part.ctypes.data - whole.ctypes.data if part.size else 0
        offset = self.offset + elements_skipped * self.dtype.itemsize
        return DeviceArray(self.allocation, part.shape, self.dtype, offset)

    def __setitem__(self, index: Any, values: ArrayLike) -> None:
        part = self[index]
        data = np.broadcast_to(host_array(values, self.dtype), part.shape)
        self.allocation.write(part.offset, bytes_of(np.ascontiguousarray(data)))


def _is_basic_index(index: Any) -> bool:
    return index is Ellipsis or isinstance(index, slice) or np.issubdtype(type(index), np.integer)


def _layout_only(shape: tuple[int, ...]) -> Bytes:
    """An array of one-byte elements, on which NumPy can work out a slice. It has no memory, and must never be read."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), shape, strides)
