"""Reads DLPack's capsules. The names and numbers are those of dlpack.h, version 1.1.

NumPy's own reader will not do: it takes no GPU memory and no bf16, and it makes every unversioned capsule read-only.
"""

import ctypes
from enum import IntEnum
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcnasm.runtime.number_types import dtype_named

_MAJOR_VERSION = 1
_MINOR_VERSION = 1
_FLAG_READ_ONLY = 1  # DLPACK_FLAG_BITMASK_READ_ONLY
_FLAG_IS_COPIED = 2  # DLPACK_FLAG_BITMASK_IS_COPIED
_VERSIONED_CAPSULE = b"dltensor_versioned"
_UNVERSIONED_CAPSULE = b"dltensor"
_NUMPY_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # by DLDataTypeCode
# The types that ml_dtypes adds, by DLDataTypeCode and bits.
_ML_TYPES = {
    (4, 16): "bfloat16",
    (7, 8): "float8_e3m4",
    (8, 8): "float8_e4m3",
    (9, 8): "float8_e4m3b11fnuz",
    (10, 8): "float8_e4m3fn",
    (11, 8): "float8_e4m3fnuz",
    (12, 8): "float8_e5m2",
    (13, 8): "float8_e5m2fnuz",
    (14, 8): "float8_e8m0fnu",
}
_PLAIN_BYTES = "V"  # NumPy's kind for them


def _capsule_function(name: str, result: Any) -> Any:
    """A function of Python's C interface that takes a capsule and the name that it should have."""
    prototype = ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)
    return prototype((name, ctypes.pythonapi))


_is_capsule = _capsule_function("PyCapsule_IsValid", ctypes.c_int)
_capsule_pointer = _capsule_function("PyCapsule_GetPointer", ctypes.c_void_p)


class DeviceType(IntEnum):
    """The values of DLDeviceType that gcnasm tells apart."""

    CPU = 1
    CUDA = 2
    CUDA_HOST = 3
    ROCM = 10
    ROCM_HOST = 11
    CUDA_MANAGED = 13


HOST_MEMORY = (DeviceType.CPU, DeviceType.CUDA_HOST, DeviceType.ROCM_HOST)
_GPU_NAMES: dict[int, str] = {
    DeviceType.CUDA: "CUDA GPU",
    DeviceType.CUDA_MANAGED: "CUDA GPU",
    DeviceType.ROCM: "AMD GPU",
}


class Place(NamedTuple):
    """DLDevice: where an array's memory is."""

    kind: int  # a DeviceType, or any other of DLPack's
    number: int  # among the devices of that kind

    def __str__(self) -> str:
        if self.kind in _GPU_NAMES:
            return f"{_GPU_NAMES[self.kind]} {self.number}"
        return f"device {self.number} of DLPack's type {self.kind}"


class Shared(NamedTuple):
    """The memory of another library's array. It stays valid for as long as `lender` is kept."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes; None if it is contiguous
    dtype: np.dtype[Any]
    place: Place | None  # None if the library does not say
    is_read_only: bool | None  # None if the library does not say
    lender: object

    @property
    def is_on_host(self) -> bool:
        return self.place is not None and self.place.kind in HOST_MEMORY

    def as_array(self, *, is_read_only: bool) -> NDArray[Any]:
        """A NumPy array over host memory, which keeps the lender alive."""
        if 0 in self.shape:  # its address may be null, which NumPy does not take
            return np.empty(self.shape, self.dtype)
        interface = {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"|{_PLAIN_BYTES}{self.dtype.itemsize}",  # since bf16 and its kin have no such string
            "data": (self.address, is_read_only),
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface, lender=self.lender)).view(self.dtype)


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
        capsule = array.__dlpack__(max_version=(_MAJOR_VERSION, _MINOR_VERSION), copy=False)
    except TypeError:  # the protocol's way to say that the library is older than these keywords
        capsule = array.__dlpack__()
    if not _is_capsule(capsule, _VERSIONED_CAPSULE):
        tensor = _Tensor.from_address(_capsule_pointer(capsule, _UNVERSIONED_CAPSULE))
        return _shared(tensor, capsule, is_read_only=None)

    managed = _VersionedTensor.from_address(_capsule_pointer(capsule, _VERSIONED_CAPSULE))
    if managed.major != _MAJOR_VERSION:
        raise BufferError(f"it gives DLPack {managed.major}, and gcnasm reads version {_MAJOR_VERSION}")
    if managed.flags & _FLAG_IS_COPIED:
        raise BufferError("it gives a copy, in which the kernel's results would be lost")
    return _shared(managed.tensor, capsule, is_read_only=bool(managed.flags & _FLAG_READ_ONLY))


def _shared(tensor: _Tensor, capsule: object, *, is_read_only: bool | None) -> Shared:
    dtype = _dtype(tensor)
    strides = None
    if tensor.strides:  # DLPack counts them in elements
        strides = tuple(stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim])
    return Shared(
        address=(tensor.data or 0) + tensor.byte_offset,
        shape=tuple(tensor.shape[: tensor.ndim]),
        strides=strides,
        dtype=dtype,
        place=Place(tensor.device_type, tensor.device_id),
        is_read_only=is_read_only,
        lender=capsule,
    )


def _dtype(tensor: _Tensor) -> np.dtype[Any]:
    """The type of a tensor's elements. One that NumPy and ml_dtypes lack becomes plain bytes of the same size."""
    size, spare_bits = divmod(tensor.bits * tensor.lanes, 8)
    if spare_bits or not size:
        raise BufferError("its elements are not whole bytes")
    if tensor.lanes == 1 and (tensor.code, tensor.bits) in _ML_TYPES:
        return dtype_named(_ML_TYPES[tensor.code, tensor.bits])
    kind = _NUMPY_KINDS.get(tensor.code, _PLAIN_BYTES) if tensor.lanes == 1 else _PLAIN_BYTES
    return np.dtype(f"{kind}{size}")
