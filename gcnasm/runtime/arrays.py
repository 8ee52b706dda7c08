"""Arrays that stay on a device between launches."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gcnasm.diagnostics import LaunchError

Array = NDArray[Any]


class Allocation(Protocol):
    """Memory on a device. It is freed when nothing refers to it."""

    @property
    def address(self) -> int: ...

    @property
    def owner(self) -> object: ...

    def read(self, offset: int, into: NDArray[np.uint8]) -> None: ...

    def write(self, offset: int, data: NDArray[np.uint8]) -> None: ...


def bytes_of(array: Array) -> NDArray[np.uint8]:
    """A contiguous array's memory."""
    return np.asarray(array).ravel(order="K").view(np.uint8)


def check_dtype(dtype: np.dtype[Any], what: str) -> None:
    if dtype.hasobject or dtype.kind in "OSUT":
        raise LaunchError(f"{what} holds Python objects or text, not numbers: convert it with astype()")
    if not dtype.isnative:
        raise LaunchError(f"{what} is big-endian: convert it with astype('{dtype.newbyteorder('=').name}')")


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """A contiguous array on a device. A slice of it is a pointer into the same memory."""

    allocation: Allocation
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0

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
        parts = index if isinstance(index, tuple) else (index,)
        if not all(
            part is Ellipsis or isinstance(part, slice) or np.issubdtype(type(part), np.integer) for part in parts
        ):
            raise LaunchError("a device array takes only integers and slices as indices")
        # NumPy works out the slice on an array of the same shape that has no memory, and is never read.
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        model = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), self.shape, strides)
        view = model[parts if Ellipsis in parts else (*parts, ...)]
        if not view.flags.c_contiguous:
            raise LaunchError("a slice of a device array must be contiguous: slice its first axis, with no step")
        skipped = view.ctypes.data - model.ctypes.data if view.size else 0
        return DeviceArray(self.allocation, view.shape, self.dtype, self.offset + skipped * self.dtype.itemsize)

    def __setitem__(self, index: Any, values: ArrayLike) -> None:
        part = self[index]
        data = np.ascontiguousarray(np.broadcast_to(np.asarray(values, self.dtype), part.shape))
        self.allocation.write(part.offset, bytes_of(data))
