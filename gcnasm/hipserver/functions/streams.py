"""Streams and events. Work is done as it is given, so every stream is always idle, and every event is complete."""

import struct
import time

from gcnasm.hipserver.calls import Int, Pointer, Size, Unsigned, serves
from gcnasm.hipserver.process import Event, Process, Stream
from gcnasm.hipserver.status import HipError, Status, invalid_value
from gcnasm.hipserver.transfers import fill

_NON_BLOCKING = 1
_LEAST_PRIORITY = 1
_GREATEST_PRIORITY = -1
_DISABLE_TIMING = 0x2
_EVENT_FLAGS = 0xE0000007
_NOT_CAPTURING = 0  # hipStreamCaptureStatusNone


@serves("hipStreamCreateWithPriority")
def create_with_priority(process: Process, out: Pointer, flags: Unsigned, priority: Int) -> None:
    if flags & ~_NON_BLOCKING:
        raise invalid_value(f"was given {flags:#x}, which are not the flags of a stream")
    stream = Stream(flags, max(_GREATEST_PRIORITY, min(priority, _LEAST_PRIORITY)))
    process.client.write_word(out, process.streams.add(stream))


@serves("hipStreamCreateWithFlags")
def create_with_flags(process: Process, out: Pointer, flags: Unsigned) -> None:
    create_with_priority(process, out, flags, 0)


@serves("hipStreamCreate", "hipExtStreamCreateWithCUMask")
def create(process: Process, out: Pointer) -> None:
    create_with_priority(process, out, 0, 0)


@serves("hipStreamDestroy")
def destroy(process: Process, stream: Pointer) -> None:
    process.streams.remove(stream, Status.CONTEXT_IS_DESTROYED if stream > 2 else Status.INVALID_HANDLE)


@serves("hipStreamSynchronize", "hipStreamQuery", waits=True)
def synchronize(process: Process, stream: Pointer) -> None:
    process.stream(stream)


@serves("hipStreamWaitEvent")
def wait_for_event(process: Process, stream: Pointer, event: Pointer) -> None:
    process.stream(stream, Status.INVALID_HANDLE)
    process.events.get(event)


@serves("hipStreamAddCallback", "hipLaunchHostFunc")
def check_callback(process: Process, stream: Pointer, callback: Pointer) -> None:
    """The library then calls it."""
    process.stream(stream)
    if not callback:
        raise invalid_value("was given a null function")


@serves("hipStreamGetFlags")
def get_flags(process: Process, stream: Pointer, out: Pointer) -> None:
    process.client.write_int(out, process.stream(stream).flags)


@serves("hipStreamGetPriority")
def get_priority(process: Process, stream: Pointer, out: Pointer) -> None:
    process.client.write_int(out, process.stream(stream).priority)


@serves("hipStreamGetDevice")
def get_device(process: Process, stream: Pointer, out: Pointer) -> None:
    process.stream(stream)
    process.client.write_int(out, 0)


@serves("hipStreamGetId")
def get_id(process: Process, stream: Pointer, out: Pointer) -> None:
    process.stream(stream)
    process.client.write_word(out, stream)


@serves("hipDeviceGetStreamPriorityRange")
def get_priority_range(process: Process, least: Pointer, greatest: Pointer) -> None:
    for out, priority in ((least, _LEAST_PRIORITY), (greatest, _GREATEST_PRIORITY)):
        if out:
            process.client.write_int(out, priority)


@serves("hipStreamIsCapturing", "hipStreamGetCaptureInfo", "hipStreamGetCaptureInfo_v2")
def get_capture_status(process: Process, stream: Pointer, out: Pointer) -> None:
    """Graphs are not supported, and libraries ask this before they allocate."""
    process.stream(stream)
    process.client.write_int(out, _NOT_CAPTURING)


@serves("hipThreadExchangeStreamCaptureMode")
def exchange_capture_mode(process: Process, mode: Pointer) -> None:
    new_mode = int.from_bytes(process.client.read(mode, 4), "little")
    process.client.write_int(mode, process.settings.get("capture mode", 0))
    process.settings["capture mode"] = new_mode


@serves("hipStreamWriteValue32")
def write_32_bits(process: Process, stream: Pointer, pointer: Pointer, value: Unsigned) -> None:
    process.stream(stream)
    fill(process, pointer, value.to_bytes(4, "little"), 4)


@serves("hipStreamWriteValue64")
def write_64_bits(process: Process, stream: Pointer, pointer: Pointer, value: Size) -> None:
    process.stream(stream)
    fill(process, pointer, value.to_bytes(8, "little"), 8)


# ---- Events ----


@serves("hipEventCreateWithFlags")
def create_event_with_flags(process: Process, out: Pointer, flags: Unsigned) -> None:
    if flags & ~_EVENT_FLAGS:
        raise invalid_value(f"was given {flags:#x}, which are not the flags of an event")
    process.client.write_word(out, process.events.add(Event(has_timing=not flags & _DISABLE_TIMING)))


@serves("hipEventCreate")
def create_event(process: Process, out: Pointer) -> None:
    create_event_with_flags(process, out, 0)


@serves("hipEventDestroy")
def destroy_event(process: Process, event: Pointer) -> None:
    process.events.remove(event)


@serves(on_stream=["hipEventRecord", "hipEventRecordWithFlags"])
def record(process: Process, event: Pointer) -> None:
    process.events.get(event).time = time.perf_counter()


@serves("hipEventSynchronize", "hipEventQuery", waits=True)
def synchronize_event(process: Process, event: Pointer) -> None:
    process.events.get(event)


@serves("hipEventElapsedTime")
def elapsed_time(process: Process, out: Pointer, start_handle: Pointer, stop_handle: Pointer) -> None:
    start = process.events.get(start_handle)
    stop = process.events.get(stop_handle)
    if not (start.has_timing and stop.has_timing):
        raise HipError(Status.INVALID_HANDLE, "was given an event that was made with hipEventDisableTiming")
    if start.time is None or stop.time is None:
        raise HipError(Status.INVALID_HANDLE, "was given an event that has not been recorded")
    process.client.write(out, struct.pack("<f", 1000 * (stop.time - start.time)))
    process.reports.summary.has_timed_events = True
