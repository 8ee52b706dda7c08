"""Arrays of other libraries, such as PyTorch and CuPy, as kernel arguments with no copy."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcnasm.diagnostics import LaunchError
from gcnasm.runtime import dlpack
from gcnasm.runtime.arrays import Array, DeviceArray
from gcnasm.runtime.dlpack import HOST_MEMORY, Place, Shared


@dataclass(frozen=True)
class Borrowed:
    """Another library's memory on a GPU. `place` is None if the library does not say which."""

    address: int
    place: Place | None
    owner: object

    def read(self, offset: int, into: NDArray[np.uint8]) -> None:
        raise LaunchError("this array belongs to another library: read it with that")

    def write(self, offset: int, data: NDArray[np.uint8]) -> None:
        raise LaunchError("this array belongs to another library: write it with that")


def adopt(value: Any, label: str) -> Any:
    """A NumPy array or a DeviceArray over the same memory, if the value is an array of another library."""
    if isinstance(value, np.ndarray | np.generic | DeviceArray):
        return value
    try:
        shared = _share(value)
        if shared is None:
            return value
        _check_contiguous(shared, label)
        if shared.place and shared.place.kind in HOST_MEMORY:
            return _host_array(shared, _is_read_only(value) if shared.is_read_only is None else shared.is_read_only)
    except (BufferError, RuntimeError, TypeError, ValueError, KeyError) as error:
        raise LaunchError(f"{label} is a {type(value).__name__} that will not share its memory: {error}") from None
    return DeviceArray(Borrowed(shared.address, shared.place, shared.lender), shared.shape, shared.dtype)


def _share(value: Any) -> Shared | None:
    place = Place(*map(int, value.__dlpack_device__())) if hasattr(value, "__dlpack_device__") else None
    is_on_host = place is not None and place.kind in HOST_MEMORY
    if not is_on_host and (described := getattr(value, "__cuda_array_interface__", None)) is not None:
        address, is_read_only = described["data"]
        shape, dtype = tuple(described["shape"]), np.dtype(described["typestr"])
        return Shared(address, shape, described.get("strides"), dtype, place, is_read_only, value)
    if not hasattr(value, "__dlpack__"):
        return None
    shared = dlpack.share(value)
    return shared._replace(place=place or shared.place)


def _check_contiguous(shared: Shared, label: str) -> None:
    shape = shared.shape
    for axis, step in enumerate(shared.strides or ()):
        if shape[axis] > 1 and all(shape) and step != shared.dtype.itemsize * math.prod(shape[axis + 1 :]):
            raise LaunchError(
                f"{label} is not contiguous (shape {shape}, strides {shared.strides}): pass a contiguous copy"
            )


def _is_read_only(value: Any) -> bool:
    """An unversioned capsule has no flag for this, but an immutable array says so through the older protocols."""
    address = getattr(value, "__array_interface__", {}).get("data")
    if isinstance(address, tuple):
        return bool(address[1])
    try:
        return memoryview(value).readonly
    except TypeError:
        return False


def _host_array(shared: Shared, is_read_only: bool) -> Array:
    if not math.prod(shared.shape):  # its address may be null, which NumPy does not take
        return np.empty(shared.shape, shared.dtype)
    interface = {
        "version": 3,
        "shape": shared.shape,
        "typestr": shared.dtype.str,
        "data": (shared.address, is_read_only),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, lender=shared.lender))
