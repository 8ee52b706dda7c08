"""Arrays as other libraries present them."""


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


class Interfaced:
    """Four bytes that have only __cuda_array_interface__."""

    def __init__(self, address):
        self.__cuda_array_interface__ = {"data": (address, False), "shape": (4,), "typestr": "|u1", "version": 3}
