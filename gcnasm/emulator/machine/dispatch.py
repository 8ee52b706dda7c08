"""What a launch puts in memory before any wave starts: its arguments, its queue and its dispatch packet."""

import struct
from contextlib import ExitStack

import numpy as np

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.host_memory import Bytes
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.ir import slots
from gcnasm.emulator.machine.image import Image
from gcnasm.runtime import DeviceArray, Launch
from gcnasm.runtime.arguments import fill_hidden
from gcnasm.runtime.arrays import bytes_of

_KERNARG_SLACK = 64  # compilers widen scalar loads past the last argument
_PACKET = struct.Struct("<HH3HH3IIIQQ16x")  # hsa_kernel_dispatch_packet_t
_KERNEL_DISPATCH = 2  # the packet's type
_QUEUE = struct.Struct("<64xII184x")  # amd_queue_t, of which kernels read the two apertures
_DYNAMIC_STACK = 16 << 10  # bytes for each lane, where a kernel cannot tell how deep its calls go. HIP gives less
_MOST_SCRATCH = 128 << 10


class Dispatch:
    """What the workers of one launch share. All that it maps is unmapped when `cleanup` closes."""

    def __init__(self, program: Program, image: Image, launch: Launch, space: AddressSpace, cleanup: ExitStack) -> None:
        self.program, self.launch, self.space, self._cleanup = program, launch, space, cleanup
        self.code_address = image.address
        self.counter = np.zeros(1, np.uint64)  # the first workgroup that no worker has taken
        self.scratch_bytes = _scratch_bytes(program)  # for each lane
        self._place_arrays()
        queue = self._map_bytes("the queue", _QUEUE.pack(slots.SHARED_APERTURE, slots.PRIVATE_APERTURE))
        hidden = {
            "hidden_shared_base": slots.SHARED_APERTURE,
            "hidden_private_base": slots.PRIVATE_APERTURE,
            "hidden_queue_ptr": queue,
        }
        fill_hidden(program.lowered.kernel, launch, hidden)
        padding = bytes(-len(launch.kernarg) % _KERNARG_SLACK + _KERNARG_SLACK)
        kernarg = self._map_bytes("the kernel's arguments", bytes(launch.kernarg) + padding)
        # The device addresses that user SGPRs can hold.
        self.pointers = {
            "queue_ptr": queue,
            "kernarg_segment_ptr": kernarg,
            "dispatch_ptr": self._map_bytes("the dispatch packet", self._packet(kernarg)),
        }

    def map(self, name: str, data: Bytes, *, is_shared: bool = True) -> int:
        address = self.space.map(
            name, data, writable=range(data.size if data.flags.writeable else 0), is_shared=is_shared
        )
        self._cleanup.callback(self.space.unmap, address)
        return address

    def _map_bytes(self, name: str, data: bytes) -> int:
        return self.map(name, np.frombuffer(data, np.uint8))

    def _place_arrays(self) -> None:
        mapped: dict[tuple[int, int, bool], int] = {}
        for offset, name, array in self.launch.pointers:
            if isinstance(array, DeviceArray):
                address = array.address
                self.space.rename(array.allocation.address, name)
            else:
                key = (array.ctypes.data, array.nbytes, array.flags.writeable)
                address = mapped[key] = mapped.get(key) or self.map(name, bytes_of(array))
            self.launch.kernarg[offset : offset + 8] = address.to_bytes(8, "little")

    def _packet(self, kernarg: int) -> bytes:
        launch, kernel = self.launch, self.program.lowered.kernel
        return _PACKET.pack(
            _KERNEL_DISPATCH,
            launch.dimensions,
            *launch.block,
            0,
            *(groups * size for groups, size in zip(launch.grid, launch.block, strict=True)),
            self.scratch_bytes,
            kernel.lds_bytes + launch.dynamic_lds,
            self.code_address + kernel.descriptor_address,
            kernarg,
        )


def _scratch_bytes(program: Program) -> int:
    kernel = program.lowered.kernel
    size = kernel.scratch_bytes + (_DYNAMIC_STACK if kernel.descriptor["uses_dynamic_stack"] else 0)
    if kernel.scratch_bytes > _MOST_SCRATCH:
        raise LaunchError(f"{kernel.name} needs {size:,} bytes of scratch a lane, and the limit is {_MOST_SCRATCH:,}")
    return size + -size % 16
