"""Runs clang and lld, within limits on their time and on what they write."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

from gcnasm import limits
from gcnasm.assembler.toolchain import ToolchainError
from gcnasm.cancellation import stop_if_cancelled

# A tool is allowed one more second for so many bytes. clang is several times as fast.
_READ_A_SECOND = 200_000
_FILLED_A_SECOND = 10_000_000
_KILLED = -9  # the status of a process that the system has ended, as it does one that is past its processor time
_POLL_SECONDS = 0.1


class PastLimit(Exception):
    """A tool was stopped at a limit. The message says which, and is worded to follow the tool's name."""


class Outcome(NamedTuple):
    """How a tool ended."""

    status: int
    messages: str  # its standard error

    @property
    def failed(self) -> bool:
        return self.status != 0


class Process:
    """A running tool, which is killed when its `with` block ends.

    It is given the files in `folder`, and writes there too: at most `largest_output` bytes to a file. `filled_bytes` is
    how many it is known to make from next to no input.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        largest_output: int,
        stdin: IO[bytes] | None = None,
        filled_bytes: int = 0,
    ) -> None:
        self._folder = folder
        self._largest_output = largest_output
        reading_seconds = self._largest_file() // _READ_A_SECOND
        filling_seconds = filled_bytes // _FILLED_A_SECOND
        self._processor_seconds = limits.TOOL_SECONDS + reading_seconds + filling_seconds
        self._started = time.monotonic()
        try:
            self._process = subprocess.Popen(
                command, stdin=stdin or subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
        except OSError as error:
            raise ToolchainError(f"cannot run {command[0]}: {error.strerror}") from None
        with suppress(ImportError, OSError, ValueError):  # Linux alone has it
            from resource import RLIMIT_CPU, prlimit

            prlimit(self._process.pid, RLIMIT_CPU, (self._processor_seconds, self._processor_seconds))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._process:
            self._process.kill()

    def finish(self) -> Outcome:
        """Waits for the tool to end. Raises PastLimit."""
        messages = self._wait()
        may_have_used_its_time = self._elapsed() > self._processor_seconds / 2  # otherwise something else killed it
        if self._process.returncode == _KILLED and may_have_used_its_time:
            raise PastLimit(f"ran past the limit of {self._processor_seconds} seconds for a source of this size")
        return Outcome(self._process.returncode, messages.decode(errors="replace"))

    def _wait(self) -> bytes:
        """Gives the tool's standard error when it ends, and meanwhile watches its files and the clock."""
        most_seconds = max(limits.ASSEMBLER_SECONDS, self._processor_seconds)
        messages = None
        while messages is None:
            stop_if_cancelled()
            with suppress(subprocess.TimeoutExpired):
                _, messages = self._process.communicate(timeout=_POLL_SECONDS)
            if self._largest_file() > self._largest_output:
                raise PastLimit(f"wrote more than the limit of {self._largest_output >> 20} MB")
            if messages is None and self._elapsed() > most_seconds:
                raise PastLimit(f"ran past the limit of {most_seconds} seconds")
        return messages

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _largest_file(self) -> int:
        largest = 0
        for name in os.listdir(self._folder):
            with suppress(FileNotFoundError):  # a temporary file may have been renamed
                largest = max(largest, (self._folder / name).stat().st_size)
        return largest
