"""For how many lanes the code at each address was built. Only a kernel's descriptor says."""

from bisect import bisect_right

from gcnasm.codeobject.code_object import CodeObject
from gcnasm.isa import Isa, features_of, isa_of


class WaveSizes:
    """A function that is no kernel is taken to be for the kernel before it, or else for the first.

    `default` is the wave size of a code object with no kernel, if that is not the target's usual one.
    """

    def __init__(self, code: CodeObject, default: int | None = None) -> None:
        has_choice = features_of(code.target).has_wave32
        kernels = sorted(code.kernels.values(), key=lambda kernel: kernel.entry) if has_choice else []
        self._entries = [kernel.entry for kernel in kernels]
        self._isas = [kernel.descriptor.isa for kernel in kernels]
        self.first = self._isas[0] if kernels else isa_of(code.target, default if has_choice else None)

    def isa_at(self, address: int) -> Isa:
        kernels_before = bisect_right(self._entries, address)
        return self._isas[kernels_before - 1] if kernels_before else self.first
