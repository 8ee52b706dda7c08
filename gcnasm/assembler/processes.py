"""Runs clang and lld, within limits on their time and on what they write."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from gcnasm import limits
from gcnasm.diagnostics import UsageError

_READ_A_SECOND, _FILLED_A_SECOND = 200_000, 10_000_000  # bytes; clang is several times as fast


class PastLimit(Exception):
    """The message says which."""


class Process:
    """It is given the files in `folder`, and writes there too: at most `room` bytes to a file.

    `fills` is how many bytes it is known to make from next to no input.
    """

    def __init__(
        self, command: Sequence[str], folder: Path, room: int, stdin: IO[bytes] | None = None, fills: int = 0
    ) -> None:
        self._folder, self._room = folder, room
        self._seconds = limits.TOOL_SECONDS + self._largest_file() // _READ_A_SECOND + fills // _FILLED_A_SECOND
        self._deadline = time.monotonic() + max(limits.ASSEMBLER_SECONDS, self._seconds)
        try:
            self._process = subprocess.Popen(
                command, stdin=stdin or subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
        with suppress(ImportError, OSError, ValueError):  # Linux alone has it
            from resource import RLIMIT_CPU, prlimit

            prlimit(self._process.pid, RLIMIT_CPU, (self._seconds, self._seconds))

    def finish(self) -> tuple[int, str]:
        """The exit status and the messages."""
        started = time.monotonic()
        try:
            messages = self._wait()
        finally:
            self._process.kill()
            self._process.wait()
        if (
            self._process.returncode == -getattr(signal, "SIGKILL", 9)
            and time.monotonic() - started > self._seconds / 2
        ):
            raise PastLimit(f"ran past the limit of {self._seconds} seconds for a source of this size")
        return self._process.returncode, messages.decode(errors="replace")

    def _wait(self) -> bytes:
        messages = None
        while messages is None:
            with suppress(subprocess.TimeoutExpired):
                messages = self._process.communicate(timeout=0.1)[1]
            if self._largest_file() > self._room:
                raise PastLimit(f"wrote more than the limit of {self._room >> 20} MB")
            if messages is None and time.monotonic() > self._deadline:
                raise PastLimit(f"ran past the limit of {max(limits.ASSEMBLER_SECONDS, self._seconds)} seconds")
        return messages

    def _largest_file(self) -> int:
        largest = 0
        for name in os.listdir(self._folder):
            with suppress(FileNotFoundError):  # a draft may have been renamed
                largest = max(largest, (self._folder / name).stat().st_size)
        return largest
