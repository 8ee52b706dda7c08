"""Arrays of other libraries, such as PyTorch and CuPy, as kernel arguments with no copy."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gcnasm.diagnostics import LaunchError
from gcnasm.runtime import dlpack
from gcnasm.runtime.arrays import DeviceArray
from gcnasm.runtime.dlpack import HOST_MEMORY, Place, Shared
from gcnasm.runtime.memory import Bytes


@dataclass(frozen=True)
class Borrowed:
    """The Allocation of an array that another library keeps on a GPU."""

    address: int
    place: Place | None  # None if the library does not say which GPU
    owner: object  # what keeps the memory valid

    def read(self, offset: int, into: Bytes) -> None:
        raise LaunchError("this array belongs to another library: read it with that")

    def write(self, offset: int, data: Bytes) -> None:
        raise LaunchError("this array belongs to another library: write it with that")


def adopt(value: Any, label: str) -> Any:
    """A NumPy array or a DeviceArray over the same memory, if the value is an array of another library.

    Any other value is given back as it is.
    """
    if isinstance(value, np.ndarray | np.generic | DeviceArray):
        return value
    try:
        shared = _share(value)
        if shared is None:
            return value
        _check_contiguous(shared, label)
        if shared.is_on_host:
            is_read_only = _is_immutable(value) if shared.is_read_only is None else shared.is_read_only
            return shared.as_array(is_read_only=is_read_only)
    except (BufferError, RuntimeError, TypeError, ValueError, KeyError) as error:
        raise LaunchError(f"{label} is a {type(value).__name__} that will not share its memory: {error}") from None
    return DeviceArray(Borrowed(shared.address, shared.place, shared.lender), shared.shape, shared.dtype)


def _is_on_host(place: Place | None) -> bool:
    return place is not None and place.kind in HOST_MEMORY


def _share(value: Any) -> Shared | None:
    """A value's memory, by whichever protocol it has, or None if it has neither."""
    place = None
    if hasattr(value, "__dlpack_device__"):
        kind, number = value.__dlpack_device__()
        place = Place(int(kind), int(number))
    interface = None if _is_on_host(place) else _cuda_interface(value)
    if interface is not None:
        address, is_read_only = interface["data"]
        return Shared(
            address=address,
            shape=tuple(interface["shape"]),
            strides=interface.get("strides"),
            dtype=np.dtype(interface["typestr"]),
            place=place,
            is_read_only=is_read_only,
            lender=value,
        )
    if not hasattr(value, "__dlpack__"):
        return None
    shared = dlpack.share(value)
    return shared._replace(place=place or shared.place)


def _cuda_interface(value: Any) -> Any:
    """A value's __cuda_array_interface__, unless it has none, or its type is one that only DLPack can name."""
    has_dlpack = hasattr(value, "__dlpack__")
    try:
        interface = getattr(value, "__cuda_array_interface__", None)
    except (KeyError, TypeError):  # the library has no string for the type
        if has_dlpack:
            return None
        raise
    if interface is not None and has_dlpack and "V" in interface["typestr"]:
        return None
    return interface


def _check_contiguous(shared: Shared, label: str) -> None:
    shape = shared.shape
    if not shared.strides or 0 in shape:
        return
    for axis, stride in enumerate(shared.strides):
        contiguous_stride = shared.dtype.itemsize * math.prod(shape[axis + 1 :])
        if shape[axis] > 1 and stride != contiguous_stride:
            raise LaunchError(
                f"{label} is not contiguous (shape {shape}, strides {shared.strides}): pass a contiguous copy"
            )


def _is_immutable(value: Any) -> bool:
    """Whether the older protocols say that an array is read-only. An unversioned capsule has no flag for that."""
    data = getattr(value, "__array_interface__", {}).get("data")
    if isinstance(data, tuple):
        _, is_read_only = data
        return bool(is_read_only)
    try:
        return memoryview(value).readonly
    except TypeError:
        return False
