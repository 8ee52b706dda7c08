"""Reads DLPack's capsules. The names and numbers are those of dlpack.h, version 1.1.

NumPy's own reader will not do: it takes no GPU memory and no bf16, and it makes every unversioned capsule read-only.
"""

import ctypes
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

_VERSION = (1, 0)
_READ_ONLY, _IS_COPIED = 1, 2  # DLPACK_FLAG_BITMASK_*
_NUMPY_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # by DLDataTypeCode
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DeviceType(IntEnum):
    """The values of DLDeviceType that gcnasm tells apart."""

    CPU = 1
    CUDA = 2
    CUDA_HOST = 3
    ROCM = 10
    ROCM_HOST = 11
    CUDA_MANAGED = 13


HOST_MEMORY = (DeviceType.CPU, DeviceType.CUDA_HOST, DeviceType.ROCM_HOST)


class Place(NamedTuple):
    """DLDevice: where an array's memory is."""

    kind: int
    number: int

    def __str__(self) -> str:
        names = {DeviceType.CUDA: "CUDA GPU", DeviceType.CUDA_MANAGED: "CUDA GPU", DeviceType.ROCM: "AMD GPU"}
        if self.kind in names:
            return f"{names[DeviceType(self.kind)]} {self.number}"
        return f"device {self.number} of DLPack's type {self.kind}"


class Shared(NamedTuple):
    """The memory of another library's array. It stays valid for as long as `lender` is kept."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes
    dtype: np.dtype[Any]
    place: Place | None
    is_read_only: bool | None  # None if the library does not say
    lender: object


class _Tensor(ctypes.Structure):
    """DLTensor, with which an unversioned capsule's DLManagedTensor begins."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


def share(array: Any) -> Shared:
    """Asks an array for its memory. The capsule is kept and not consumed, so its own destructor releases the memory."""
    try:
        capsule = array.__dlpack__(max_version=_VERSION, copy=False)
    except TypeError:  # the protocol's way to say that the library is older than these keywords
        capsule = array.__dlpack__()
    is_read_only = None
    if _is_capsule(capsule, b"dltensor_versioned"):
        managed = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if managed.major != _VERSION[0]:
            raise BufferError(f"it gives DLPack {managed.major}, and gcnasm reads version {_VERSION[0]}")
        if managed.flags & _IS_COPIED:
            raise BufferError("it gives a copy, in which the kernel's results would be lost")
        tensor = managed.tensor
        is_read_only = bool(managed.flags & _READ_ONLY)
    else:
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    dtype = _dtype(tensor)
    return Shared(
        address=(tensor.data or 0) + tensor.byte_offset,
        shape=tuple(tensor.shape[: tensor.ndim]),
        strides=tuple(step * dtype.itemsize for step in tensor.strides[: tensor.ndim]) if tensor.strides else None,
        dtype=dtype,
        place=Place(tensor.device_type, tensor.device_id),
        is_read_only=is_read_only,
        lender=capsule,
    )


def _dtype(tensor: _Tensor) -> np.dtype[Any]:
    """A type that NumPy lacks, such as bf16, becomes plain bytes of the same size."""
    size, spare_bits = divmod(tensor.bits * tensor.lanes, 8)
    if spare_bits or not size:
        raise BufferError("its elements are not whole bytes")
    kind = _NUMPY_KINDS.get(tensor.code, "V") if tensor.lanes == 1 else "V"
    return np.dtype(f"{kind}{size}")
