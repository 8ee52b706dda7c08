"""What a launch puts in device memory before any wave starts: its queue, its arguments and its dispatch packet."""

import struct
from collections.abc import Mapping

import numpy as np

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.cpu.dispatch import Dispatch
from gcnasm.emulator.ir import slots
from gcnasm.runtime import Launch
from gcnasm.runtime.kernarg import fill_hidden

# amd_queue_t, of which kernels read only group_segment_aperture_base_hi and private_segment_aperture_base_hi.
_QUEUE = struct.Struct("<64x II 184x")
# hsa_kernel_dispatch_packet_t. It ends with a reserved field and the completion signal, which stay zero.
_PACKET = struct.Struct("<HH 3H 2x 3I II QQ 16x")
_KERNEL_DISPATCH = 2  # the packet's type, in its header

_KERNARG_SLACK = 64  # bytes, since compilers widen scalar loads past the last argument

# Bytes for each lane.
_DYNAMIC_STACK = 16 << 10  # where a kernel cannot tell how deep its calls go. HIP gives less
MOST_SCRATCH = 128 << 10
_SCRATCH_ALIGNMENT = 16


def scratch_bytes_of(kernel: KernelInfo, launch: Launch) -> int:
    """How much scratch each lane is given."""
    size = kernel.scratch_bytes
    if kernel.descriptor["uses_dynamic_stack"]:
        size = max(size + _DYNAMIC_STACK, min(launch.stack_bytes, MOST_SCRATCH))
    if kernel.scratch_bytes > MOST_SCRATCH:
        raise LaunchError(f"{kernel.name} needs {size:,} bytes of scratch a lane, and the limit is {MOST_SCRATCH:,}")
    return align_up(size, _SCRATCH_ALIGNMENT)


def map_launch_memory(dispatch: Dispatch, services: Mapping[str, int]) -> None:
    """Maps all three, read-only, and puts their addresses in `dispatch.pointers`.

    `services` has the hidden arguments that lead to printf and the like, by their kinds.
    """
    queue = _map_bytes(dispatch, "the queue", _QUEUE.pack(slots.SHARED_APERTURE, slots.PRIVATE_APERTURE))
    kernarg = _map_bytes(dispatch, "the kernel's arguments", _kernarg_segment(dispatch, queue, services))
    packet = _map_bytes(dispatch, "the dispatch packet", _packet(dispatch, kernarg))
    dispatch.pointers.update(queue_ptr=queue, kernarg_segment_ptr=kernarg, dispatch_ptr=packet)


def _map_bytes(dispatch: Dispatch, name: str, data: bytes) -> int:
    return dispatch.map(name, np.frombuffer(data, np.uint8))


def _kernarg_segment(dispatch: Dispatch, queue: int, services: Mapping[str, int]) -> bytes:
    """Fills in the hidden arguments that depend on the device, and gives the segment with its padding."""
    kernarg = dispatch.launch.kernarg
    hidden = {
        "hidden_shared_base": slots.SHARED_APERTURE,
        "hidden_private_base": slots.PRIVATE_APERTURE,
        "hidden_queue_ptr": queue,
        **services,
    }
    fill_hidden(dispatch.program.lowered.kernel, kernarg, hidden)
    padded_size = align_up(len(kernarg), _KERNARG_SLACK) + _KERNARG_SLACK
    return bytes(kernarg).ljust(padded_size, b"\0")


def _packet(dispatch: Dispatch, kernarg_address: int) -> bytes:
    launch = dispatch.launch
    descriptor_address = dispatch.code_address + dispatch.program.lowered.kernel.descriptor_address
    return _PACKET.pack(
        _KERNEL_DISPATCH,
        launch.dimensions,
        *launch.block,
        *launch.grid_in_work_items,
        dispatch.scratch_bytes,
        dispatch.lds_bytes,
        descriptor_address,
        kernarg_address,
    )
