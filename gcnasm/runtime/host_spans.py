"""Groups host buffers that overlap, so that a device can give them addresses that overlap in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass

from gcnasm.diagnostics import join
from gcnasm.runtime.host_memory import Bytes, array_at
from gcnasm.runtime.memory import HostBuffer


@dataclass
class HostSpan:
    """The host addresses that some overlapping buffers cover together."""

    start: int
    end: int
    members: dict[int, HostBuffer]  # by their indices among all that are registered together

    @property
    def name(self) -> str:
        """What messages call it: the name of a buffer that covers it all, if there is one."""
        buffers = [self.members[index] for index in sorted(self.members)]
        whole = (buffer.name for buffer in buffers if buffer.data.size == self.end - self.start)
        return next(whole, None) or f"the memory of {join([buffer.name for buffer in buffers])}"

    def offset_of(self, buffer: HostBuffer) -> int:
        return int(buffer.data.ctypes.data) - self.start

    def writable(self) -> range:
        """The offsets from the first byte that may be written to the last."""
        buffers = [buffer for buffer in self.members.values() if buffer.data.flags.writeable]
        start = min((self.offset_of(buffer) for buffer in buffers), default=0)
        end = max((self.offset_of(buffer) + buffer.data.size for buffer in buffers), default=0)
        return range(start, end)

    def data(self) -> Bytes:
        """All its bytes. They keep the buffers alive."""
        first, *others = self.members.values()
        if not others:
            return first.data
        return array_at(self.start, self.end - self.start, is_read_only=not self.writable(), lender=self.members)


def host_spans(host_buffers: Sequence[HostBuffer]) -> list[HostSpan]:
    """Buffers that only touch stay apart, and an empty buffer overlaps nothing."""
    starts = [buffer.data.ctypes.data for buffer in host_buffers]
    spans: list[HostSpan] = []
    empty_spans = []
    for index in sorted(range(len(starts)), key=starts.__getitem__):
        buffer = host_buffers[index]
        start = starts[index]
        end = start + buffer.data.size
        if start == end:
            empty_spans.append(HostSpan(start, end, {index: buffer}))
        elif spans and start < spans[-1].end:
            spans[-1].end = max(spans[-1].end, end)
            spans[-1].members[index] = buffer
        else:
            spans.append(HostSpan(start, end, {index: buffer}))
    # In the caller's order, so that device addresses do not depend on where the host has put things.
    return sorted(spans + empty_spans, key=lambda span: min(span.members))
