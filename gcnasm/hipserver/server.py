"""Accepts connections, and answers each process's calls on a thread of its own."""

import gc
import select
import socket
import threading
import time
import traceback
from contextlib import closing, suppress

import psutil

import gcnasm.hipserver.functions  # noqa: F401
from gcnasm.hipserver.call_sites import Call
from gcnasm.hipserver.calls import Function, name_of, served
from gcnasm.hipserver.client import FUNCTION, Client, Gone, Malformed, peer_of
from gcnasm.hipserver.library import function_names
from gcnasm.hipserver.options import Options, Summary
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.reports import Reports
from gcnasm.hipserver.status import HipError, Status
from gcnasm.rules import host

_STOP_SECONDS = 5  # for running kernels to notice the end, and say where they stood


class Server:
    """Serves the processes of one `gcnasm exec`."""

    def __init__(self, listener: socket.socket, options: Options) -> None:
        self._listener = listener
        self._options = options
        self._reports = Reports(options)
        self._functions = [(name, served().get(name)) for name in map(name_of, function_names())]
        self._threads: dict[socket.socket, threading.Thread] = {}

    def serve_until_readable(self, descriptor: int) -> None:
        poll = select.poll()
        poll.register(self._listener, select.POLLIN)
        poll.register(descriptor, select.POLLIN)
        while descriptor not in dict(poll.poll()):
            connection, _ = self._listener.accept()
            self._threads[connection] = thread = threading.Thread(target=self._serve, args=(connection,), daemon=True)
            thread.start()

    def client_processes(self) -> list[psutil.Process]:
        processes = []
        for connection in list(self._threads):
            with suppress(OSError, psutil.Error):
                processes.append(psutil.Process(peer_of(connection)))
        return processes

    def stop(self) -> Summary:
        """Hangs up on the processes that are left."""
        self._listener.close()
        threads = self._threads.copy()
        for connection in threads:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in threads.values():
            thread.join(max(deadline - time.monotonic(), 0))
        return self._reports.summary

    def _serve(self, connection: socket.socket) -> None:
        try:
            self._serve_process(connection)
        except (Gone, ConnectionError):
            pass
        except Malformed:
            self._reports.say_once(
                "error: a process wrote something other than a HIP call to the server, and was cut off"
            )
        except Exception:
            self._reports.summary.has_crashed = True
            self._reports.say_once(f"error: gcnasm has a fault of its own:\n{traceback.format_exc()}")
        finally:
            connection.close()
            del self._threads[connection]
            gc.collect()  # a device's memory is in cycles, and a wrapper may run many programs in a row

    def _serve_process(self, connection: socket.socket) -> None:
        with closing(Client(connection)) as client, closing(Process(client, self._options, self._reports)) as process:
            self._reports.count_process()
            self._answer_calls(process)

    def _answer_calls(self, process: Process) -> None:
        client = process.client
        while True:
            request = client.next_request()
            (number,) = FUNCTION.unpack_from(request)
            if number >= len(self._functions):
                raise Malformed
            name, function = self._functions[number]
            process.begin(Call(name, request))
            try:
                result = _run(process, function, request)
            except HipError as error:
                process.report(error)
                result = error.status.code
            except MemoryError:
                process.report(
                    HipError(Status.OUT_OF_MEMORY, "ran the computer out of memory", rule=host.OUT_OF_MEMORY)
                )
                result = Status.OUT_OF_MEMORY.code
            client.reply(result)


def _run(process: Process, function: Function | None, request: bytes) -> int:
    if function is None:
        raise HipError(Status.NOT_SUPPORTED, "is not supported", rule=host.UNSUPPORTED_CALL, severity="warning")
    arguments = function.arguments(request)
    if function.has_stream:
        process.stream(arguments[-1])
        arguments = arguments[:-1]
    result = function.handler(process, *arguments)
    if function.waits:
        process.raise_fault()
    return result or 0
