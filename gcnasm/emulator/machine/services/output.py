"""Where a kernel's text goes, and how much of it there may be."""

import sys
import threading
from collections.abc import Callable

from gcnasm import limits
from gcnasm.emulator.machine.services.fault import ServiceFault
from gcnasm.rules import run_time
from gcnasm.runtime.launch import STDERR


def too_much_output() -> ServiceFault:
    return ServiceFault(
        run_time.OUTPUT_LIMIT,
        f"prints past the limit of {limits.OUTPUT_BYTES:,} bytes for one launch",
        "print from fewer work-items, or store the values in a buffer",
    )


class Output:
    """The text of one launch. Any thread may write, and the receiver is called by one at a time."""

    def __init__(self, receiver: Callable[[int, bytes], object] | None) -> None:
        self._receiver = receiver or _to_standard_stream
        self._lock = threading.Lock()
        self._written = 0

    def write(self, stream: int, text: bytes) -> None:
        if not text:
            return
        with self._lock:
            self._written += len(text)
            if self._written > limits.OUTPUT_BYTES:
                raise too_much_output()
            self._receiver(stream, text)


def _to_standard_stream(stream: int, text: bytes) -> None:
    """The bytes go out as they are, unless the stream takes only text, as a notebook's does."""
    file = sys.stderr if stream == STDERR else sys.stdout
    if file is None:
        return
    if hasattr(file, "buffer"):
        file.flush()  # what Python has printed comes first
        file.buffer.write(text)
    else:
        file.write(text.decode(errors="replace"))
    file.flush()
