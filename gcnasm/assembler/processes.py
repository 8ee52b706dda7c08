"""Runs clang and lld, within limits on their time and on what they write."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from gcnasm import limits
from gcnasm.assembler.toolchain import ToolchainError

_READ_A_SECOND, _FILLED_A_SECOND = 200_000, 10_000_000  # bytes; clang is several times as fast
_KILLED = -9  # as the system ends a process that is past its processor time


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
        self._started = time.monotonic()
        try:
            self._process = subprocess.Popen(
                command, stdin=stdin or subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
        except OSError as error:
            raise ToolchainError(f"cannot run {command[0]}: {error.strerror}") from None
        with suppress(ImportError, OSError, ValueError):  # Linux alone has it
            from resource import RLIMIT_CPU, prlimit

            prlimit(self._process.pid, RLIMIT_CPU, (self._seconds, self._seconds))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._process:
            self._process.kill()

    def finish(self) -> tuple[int, str]:
        """The exit status and the messages."""
        messages = self._wait()
        if self._process.returncode == _KILLED and time.monotonic() - self._started > self._seconds / 2:
            raise PastLimit(f"ran past the limit of {self._seconds} seconds for a source of this size")
        return self._process.returncode, messages.decode(errors="replace")

    def _wait(self) -> bytes:
        messages, longest = None, max(limits.ASSEMBLER_SECONDS, self._seconds)
        while messages is None:
            with suppress(subprocess.TimeoutExpired):
                messages = self._process.communicate(timeout=0.1)[1]
            if self._largest_file() > self._room:
                raise PastLimit(f"wrote more than the limit of {self._room >> 20} MB")
            if messages is None and time.monotonic() - self._started > longest:
                raise PastLimit(f"ran past the limit of {longest} seconds")
        return messages

    def _largest_file(self) -> int:
        largest = 0
        for name in os.listdir(self._folder):
            with suppress(FileNotFoundError):  # a draft may have been renamed
                largest = max(largest, (self._folder / name).stat().st_size)
        return largest
