"""A CUDA GPU's Memory. Host memory is registered by copying it to the GPU, and back afterwards."""

from gcnasm.emulator.backends.cuda.address_space import GpuAddressSpace
from gcnasm.emulator.backends.cuda.driver import GpuBytes
from gcnasm.emulator.machine.memory import EmulatedMemory
from gcnasm.runtime.host_spans import HostSpan
from gcnasm.runtime.memory import Buffer, Bytes, Registration

_KEPT_ALIGNMENT = 256  # a device address is its CUDA pointer, modulo this


class CudaMemory(EmulatedMemory):
    def __init__(self, space: GpuAddressSpace) -> None:
        super().__init__(space)
        self._gpu = space.gpu

    def _new_buffer(self, size: int) -> GpuBytes:
        return GpuBytes.zeros(self._gpu, size)

    def _storage_of(self, span: HostSpan, skew: int) -> GpuBytes:
        data = span.data()
        copy = self._new_buffer(skew + data.size).part(skew, data.size)
        copy.write(0, data)
        return copy

    def unregister_host(self, registration: Registration, *, copy_back: bool = True) -> None:
        try:
            for (_, data), address in zip(registration.host_buffers, registration.addresses, strict=True):
                if copy_back and data.flags.writeable:
                    self.read(address, data)
        finally:
            super().unregister_host(registration)

    def register_borrowed(self, buffer: Buffer, registration: Registration) -> int:
        data = GpuBytes(self._gpu, buffer.address, buffer.size)
        registration.owned.append(self._space.map(buffer.name, data, skew=buffer.address % _KEPT_ALIGNMENT))
        return registration.owned[-1]

    def _read(self, buffer: Buffer, address: int, into: Bytes) -> None:
        data = self._region_of(buffer).data
        if isinstance(data, GpuBytes):
            data.read(address - buffer.address, into)
        else:
            super()._read(buffer, address, into)
