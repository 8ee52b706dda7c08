"""The hostcall buffer, through which HIP's device code asks the host to print or to allocate.

A wave takes a packet from the stack of free ones, fills it in, and pushes it on the stack of ready ones. It rings the
doorbell signal, which sends an interrupt, and waits until the host clears the packet's ready flag. See
ockl/src/hostcall_impl.cl, and rocclr/device/devhostcall.cpp in clr.

A GPU has one buffer for each queue. Here each worker has its own, so no wave runs in it while Python serves it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gcnasm.emulator.backends.cpu.dispatch import Dispatch
from gcnasm.emulator.backends.cpu.state import WIDEST_WAVE, layout, offset_of
from gcnasm.emulator.machine.services.fault import ServiceFault
from gcnasm.emulator.machine.services.heap import Heap
from gcnasm.emulator.machine.services.messages import WORD, Messages
from gcnasm.emulator.machine.services.output import Output
from gcnasm.isa import registers as reg
from gcnasm.rules import run_time
from gcnasm.runtime.host_memory import sparse_memory

_PACKETS = 32  # a power of two, and enough for all the waves of a workgroup
_CALL_WORDS = 8  # that a packet has for each lane
_READY = 1  # in a header's `control`

_HEADER = layout(next="u8", lanes="u8", service="u4", control="u4")
# amd_signal_t, from ockl/inc/amd_hsa_signal.h. A wave sends the interrupt only if the signal has a mailbox.
_SIGNAL = layout(kind="i8", value="i8", mailbox_address="u8", event_id="u4", unused=("u4", 9))
_USER_SIGNAL = 1
_BUFFER = layout(
    # What device code knows as buffer_t. The stacks hold a packet's index with a tag above it, or 0 at their end.
    headers_address="u8",
    payloads_address="u8",
    doorbell_address="u8",
    free_stack="u8",
    ready_stack="u8",
    index_mask="u8",
    # What those point to.
    mailbox=("u8", 2),  # the second aligns the signal to 64 bytes
    doorbell=_SIGNAL,
    headers=(_HEADER, _PACKETS),
    payloads=("u8", (_PACKETS, WIDEST_WAVE, _CALL_WORDS)),
)

# The ids of services, from ockl/src/services.cl.
_PRINTF = 2
_DEVICE_MEMORY = 3
_NOT_EMULATED = {1: "to call a host function", 4: "to report what AddressSanitizer has found"}


class Printed(NamedTuple):
    """The text of one lane's printf."""

    lane: int
    text: bytes


class HostcallBuffer:
    """The buffer of one worker. It is mapped at `address` until the launch ends."""

    def __init__(self, dispatch: Dispatch, output: Output, heap: Heap, on_free: Callable[[int], None]) -> None:
        """`on_free` is given the address of each block that goes back to the heap."""
        self._output = output
        self._heap = heap
        self._on_free = on_free
        self._messages = Messages()
        memory = sparse_memory(_BUFFER.itemsize)
        self.address = dispatch.map("the hostcall buffer", memory, is_shared=False)
        self._buffer: Any = memory.view(_BUFFER)[0]
        self._set_up()

    def _set_up(self) -> None:
        buffer = self._buffer
        for part in ("headers", "payloads", "doorbell"):
            buffer[f"{part}_address"] = self.address + offset_of(_BUFFER, part)
        buffer["doorbell"]["kind"] = _USER_SIGNAL
        buffer["doorbell"]["mailbox_address"] = self.address + offset_of(_BUFFER, "mailbox")
        buffer["index_mask"] = _PACKETS - 1
        with_first_tag = np.arange(_PACKETS) + _PACKETS
        buffer["free_stack"] = with_first_tag[0]
        buffer["headers"]["next"][:-1] = with_first_tag[1:]

    def serve(self) -> list[list[Printed]]:
        """Answers every packet that is ready, and gives what it has printed for each.

        There are several if a wave's turn has ended just before it could ring.
        """
        printed = []
        for index in self._take_ready_packets():
            header = self._buffer["headers"][index]
            lanes = list(reg.members(int(header["lanes"])))
            calls = self._buffer["payloads"][index]
            service = int(header["service"])
            if service == _PRINTF:
                printed.append(self._print(lanes, calls))
            elif service == _DEVICE_MEMORY:
                self._allocate_or_free(lanes, calls)
            else:
                raise _no_such_service(service)
            header["control"] = int(header["control"]) & ~_READY
        return printed

    def _take_ready_packets(self) -> list[int]:
        entry = int(self._buffer["ready_stack"])
        self._buffer["ready_stack"] = 0
        indices = []
        while entry:
            index = entry % _PACKETS
            if index in indices:
                raise ServiceFault(run_time.BAD_HOST_REQUEST, "has made a loop of the hostcall buffer's ready packets")
            indices.append(index)
            entry = int(self._buffer["headers"][index]["next"])
        return indices

    def _print(self, lanes: list[int], calls: Any) -> list[Printed]:
        printed = []
        data = calls.tobytes()
        call_bytes = _CALL_WORDS * WORD.size
        for lane in lanes:
            reply = self._messages.receive(data[lane * call_bytes : (lane + 1) * call_bytes])
            calls[lane, 0] = reply.word
            if reply.text:
                self._output.write(reply.stream, reply.text)
                printed.append(Printed(lane, reply.text))
        return printed

    def _allocate_or_free(self, lanes: list[int], calls: Any) -> None:
        for lane in lanes:
            address, size = calls[lane, :2].tolist()
            if address:
                self._heap.free(address)
                self._on_free(address)
            else:
                calls[lane, 0] = self._heap.allocate(size)


def _no_such_service(service: int) -> ServiceFault:
    if service in _NOT_EMULATED:
        what = f"asks the host {_NOT_EMULATED[service]}, which the emulator cannot do"
        return ServiceFault(run_time.NOT_EMULATED, what)
    return ServiceFault(run_time.BAD_HOST_REQUEST, f"makes a hostcall for service {service:,}, which does not exist")
