"""Arrays as other libraries present them."""

import ctypes


class Tensor:
    """It has DLPack 1.0, over a NumPy array's memory, and claims to be on `device`."""

    def __init__(self, array, device=(1, 0)):
        self._array = array
        self._device = device

    def __dlpack_device__(self):
        return self._device

    def __dlpack__(self, **how):
        return self._array.__dlpack__(**how)


class OldTensor(Tensor):
    """It gives only unversioned capsules, as PyTorch does before 2.9."""

    def __dlpack__(self, stream=None):
        return self._array.__dlpack__()


class Retyped(Tensor):
    """It gives its array's elements another DLDataTypeCode, as PyTorch does for the types that NumPy lacks."""

    _CODE_OFFSET = 20  # in DLTensor, after the pointer, the device and ndim

    def __init__(self, array, code, device=(1, 0)):
        super().__init__(array, device)
        self._code = code

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Got unsupported ScalarType")

    def __dlpack__(self, stream=None):
        capsule = self._array.__dlpack__()
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint8.from_address(tensor + self._CODE_OFFSET).value = self._code
        return capsule


class Interfaced:
    """Four bytes that have only __cuda_array_interface__."""

    def __init__(self, address):
        self.__cuda_array_interface__ = {"data": (address, False), "shape": (4,), "typestr": "|V1", "version": 3}
