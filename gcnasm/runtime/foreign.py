"""Arrays of other libraries, such as PyTorch and CuPy, as kernel arguments with no copy."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcnasm.diagnostics import LaunchError
from gcnasm.runtime.arrays import DeviceArray

ON_A_GPU = object()  # the owner of every array that another library keeps on a GPU
_HOST_DEVICES = (1, 3, 11)  # DLPack's CPU, and pinned host memory


class _Tensor(ctypes.Structure):
    """DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


@dataclass(frozen=True)
class _Borrowed:
    address: int
    lender: object
    owner: object = ON_A_GPU

    def read(self, offset: int, into: NDArray[np.uint8]) -> None:
        raise LaunchError("this array belongs to another library: read it with that")

    def write(self, offset: int, data: NDArray[np.uint8]) -> None:
        raise LaunchError("this array belongs to another library: write it with that")


def adopt(value: Any, label: str) -> Any:
    """A NumPy array or a DeviceArray over the same memory, if the value is an array of another library."""
    if isinstance(value, np.ndarray | np.generic | DeviceArray):
        return value
    try:
        if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _HOST_DEVICES:
            return np.from_dlpack(value)
        if (described := getattr(value, "__cuda_array_interface__", None)) is not None:
            dtype = np.dtype(described["typestr"])
            return _borrow(
                described["data"][0], tuple(described["shape"]), described.get("strides"), dtype, value, label
            )
        if hasattr(value, "__dlpack__"):
            capsule = value.__dlpack__()
            get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
                ("PyCapsule_GetPointer", ctypes.pythonapi)
            )
            tensor = _Tensor.from_address(get(capsule, b"dltensor"))
            size = tensor.bits * tensor.lanes // 8
            dtype = np.dtype(f"f{size}" if tensor.code == 2 and tensor.lanes == 1 else f"V{size}")
            strides = [step * size for step in tensor.strides[: tensor.ndim]] if tensor.strides else None
            return _borrow(
                (tensor.data or 0) + tensor.byte_offset,
                tuple(tensor.shape[: tensor.ndim]),
                strides,
                dtype,
                capsule,
                label,
            )
    except (BufferError, RuntimeError, TypeError, ValueError, KeyError) as error:
        raise LaunchError(f"{label} is a {type(value).__name__} that will not share its memory: {error}") from None
    return value


def _borrow(
    address: int, shape: tuple[int, ...], strides: Any, dtype: np.dtype[Any], lender: object, label: str
) -> DeviceArray:
    for axis, step in enumerate(strides or ()):
        if shape[axis] > 1 and all(shape) and step != dtype.itemsize * math.prod(shape[axis + 1 :]):
            raise LaunchError(
                f"{label} is not contiguous (shape {shape}, strides {tuple(strides)}): pass a contiguous copy"
            )
    return DeviceArray(_Borrowed(address, lender), shape, dtype)
