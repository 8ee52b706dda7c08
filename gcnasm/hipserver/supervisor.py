"""Starts the program and the server, and sees that neither outlives the other.

The server is a process of its own, in a session of its own. So if either it or the supervisor is killed, the one that is
left ends the program and removes the private folder.
"""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil

from gcnasm.diagnostics import Error, UsageError
from gcnasm.hipserver.library import AUDIT_LIBRARY, library_folder
from gcnasm.hipserver.options import Options, Summary

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PR_SET_CHILD_SUBREAPER = 36  # see prctl(2)
_OWN_END_SECONDS = 0.5  # a terminal signals the program too, so it gets this long before it is signalled again
_SIGNALLED_END_SECONDS = 2  # and this long before it is killed


class Outcome(NamedTuple):
    """How a run ended."""

    status: int  # the program's, or minus the signal that killed it
    summary: Summary
    interrupted_by: int | None = None  # the signal that gcnasm itself was sent


class _Signalled(BaseException):
    """The supervisor has been sent a signal that ends it."""

    def __init__(self, number: int) -> None:
        self.number = number


def run_program(command: Sequence[str], options: Options) -> Outcome:
    """Runs a program and all that it starts with gcnasm's HIP library. Call it on the main thread of a process of its own."""
    try:
        with _signals_raised(), tempfile.TemporaryDirectory(prefix="gcnasm-", ignore_cleanup_errors=True) as folder:
            return _supervise(command, options, Path(folder).absolute())
    except _Signalled as signalled:
        return Outcome(0, Summary(), signalled.number)


@contextmanager
def _signals_raised() -> Iterator[None]:
    """Turns the first ending signal into an exception, and ignores the rest, so that cleaning up is not cut short."""
    is_first = True

    def handle(number: int, frame: object) -> None:
        nonlocal is_first
        if is_first:
            is_first = False
            raise _Signalled(number)

    heeded = [number for number in _ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _supervise(command: Sequence[str], options: Options, folder: Path) -> Outcome:
    environment = _environment(library_folder(spare_folder=folder), folder)
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that what a dead wrapper started can be found
    server = None
    try:
        with _listen(folder) as listener:
            program = _start(command, environment)
            server = _ServerProcess(listener, options, psutil.Process(program.pid), folder)
        status = _wait_for(program, server)
        return Outcome(status, server.stop())
    except _Signalled as signalled:
        _end_processes(lambda: _descendants(apart_from=server), signalled.number, patience=_OWN_END_SECONDS)
        return Outcome(0, server.stop() if server else Summary(), signalled.number)
    except BaseException:
        _end_processes(lambda: _descendants(apart_from=None), signal.SIGTERM)
        raise


def _environment(libraries: Path, folder: Path) -> dict[str, str]:
    if ":" in str(libraries):
        raise UsageError(f"LD_AUDIT cannot name {libraries}, which has a colon: set GCNASM_CACHE_DIR to another folder")
    auditors = [str(libraries / AUDIT_LIBRARY), *filter(None, os.environ.get("LD_AUDIT", "").split(":"))]
    return {
        **os.environ,
        "LD_AUDIT": ":".join(dict.fromkeys(auditors)),
        "GCNASM_HIP_LIBRARIES": str(libraries),
        "GCNASM_HIP_SERVER": str(folder),
    }


def _listen(folder: Path) -> socket.socket:
    """A socket's path has at most 107 bytes, so the folder is named by a descriptor."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    descriptor = os.open(folder, os.O_PATH)
    try:
        listener.bind(f"/proc/self/fd/{descriptor}/socket")
    finally:
        os.close(descriptor)
    listener.listen(socket.SOMAXCONN)
    return listener


def _start(command: Sequence[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        is_here = os.sep not in command[0] and os.path.isfile(command[0])
        advice = f"; write ./{command[0]} for the one in this folder" if is_here else ""
        raise UsageError(f"cannot run {command[0]}: {error.strerror}{advice}") from None


class _ServerProcess:
    """The forked process that runs the server."""

    def __init__(self, listener: socket.socket, options: Options, program: psutil.Process, folder: Path) -> None:
        self._pipe, servers_pipe = Pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            self._pipe.close()
            _be_server(listener, options, servers_pipe, program, folder)
        servers_pipe.close()

    def stop(self) -> Summary:
        try:
            self._pipe.send(None)
            summary: Summary = self._pipe.recv()
        except (EOFError, OSError):
            raise _server_died(os.waitpid(self.pid, 0)[1]) from None
        os.waitpid(self.pid, 0)
        return summary


def _server_died(wait_status: int) -> Error:
    status = os.waitstatus_to_exitcode(wait_status)
    how = f"was killed by {signal_name(-status)}" if status < 0 else f"ended with status {status}"
    cause = ", perhaps because the computer ran out of memory" if status == -signal.SIGKILL else ""
    return Error(f"the emulator's process {how}{cause}")


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def _be_server(
    listener: socket.socket, options: Options, pipe: Connection, program: psutil.Process, folder: Path
) -> NoReturn:
    """Serves until the supervisor says to stop, or dies. It never returns, since it shares the supervisor's stack."""
    try:
        os.setsid()
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)  # or a pipe to or from the program would stay open
        os.dup2(nothing, 1)
        from gcnasm.hipserver.server import Server

        server = Server(listener, options)
        server.serve_until_readable(pipe.fileno())
        try:
            pipe.recv()
        except EOFError:
            known = [program, *server.client_processes()]
            _end_processes(lambda: _add_descendants(known), signal.SIGTERM)
            shutil.rmtree(folder, ignore_errors=True)
        else:
            pipe.send(server.stop())
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _wait_for(program: subprocess.Popen[bytes], server: _ServerProcess) -> int:
    """Waits for the program, and meanwhile for the orphans that this process inherits."""
    while True:
        pid, wait_status = os.wait()
        if pid == server.pid:
            raise _server_died(wait_status)
        if pid == program.pid:
            program.returncode = os.waitstatus_to_exitcode(wait_status)
            return program.returncode


def _descendants(apart_from: _ServerProcess | None) -> list[psutil.Process]:
    descendants = psutil.Process().children(recursive=True)
    return [process for process in descendants if apart_from is None or process.pid != apart_from.pid]


def _add_descendants(known: list[psutil.Process]) -> list[psutil.Process]:
    """The server inherits no orphans, so it keeps all the processes that it has seen."""
    for process in known.copy():
        with suppress(psutil.Error):
            known += [child for child in process.children(recursive=True) if child not in known]
    return known


def _end_processes(find: Callable[[], list[psutil.Process]], number: int, patience: float = 0) -> None:
    """Signals those that do not end by themselves within `patience` seconds, and kills those that ignore it.

    `find` gives parents first, so that a wrapper is ended before it sees its child end and starts the next command. It is
    asked again each time, because one that handles the signal may start more.
    """
    psutil.wait_procs(find(), timeout=patience)
    for signal_to_send in (number, signal.SIGKILL, signal.SIGKILL):
        processes = find()
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(signal_to_send)
        psutil.wait_procs(processes, timeout=_SIGNALLED_END_SECONDS)
