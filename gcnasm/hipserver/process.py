"""All that HIP knows of one process. Each has a device of its own."""

from dataclasses import dataclass
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, Note
from gcnasm.emulator import Emulator
from gcnasm.emulator.machine.cuda_device import CudaDevice
from gcnasm.hipserver.allocations import Allocations
from gcnasm.hipserver.call_sites import Call, CallSites
from gcnasm.hipserver.client import Client
from gcnasm.hipserver.handles import Handles
from gcnasm.hipserver.loader import Loader
from gcnasm.hipserver.options import Options
from gcnasm.hipserver.reports import Reports
from gcnasm.hipserver.status import HipError, Status
from gcnasm.rules import host
from gcnasm.runtime import Limits
from gcnasm.runtime.launch import DEFAULT_STACK_BYTES, MOST_WORK_ITEMS

_BUILT_IN_STREAMS = (0, 1, 2)  # the null stream, hipStreamLegacy and hipStreamPerThread


class Stream(NamedTuple):
    """A stream only keeps what it was made with, since its work is done as it is given."""

    flags: int = 0
    priority: int = 0


@dataclass
class Event:
    has_timing: bool
    time: float | None = None  # in seconds, once it has been recorded


class _Held(NamedTuple):
    """The report of a failed try to find something, which a later try may find."""

    function: str
    probe: str
    identity: object
    finding: Diagnostic


def _open_device(options: Options) -> Emulator | CudaDevice:
    device: Emulator | CudaDevice
    if options.cuda_gpu is None:
        device = Emulator(options.target, options.compute_units, check=options.check, pedantic=options.pedantic)
    else:
        device = CudaDevice(options.cuda_gpu, options.target, options.compute_units)
    # A <<<>>> may have any number of workgroups in y and z: see ihipLaunchKernel in clr.
    device.largest_grid = (MOST_WORK_ITEMS,) * 3
    return device


class Process:
    """What the served functions work on."""

    def __init__(self, client: Client, options: Options, reports: Reports) -> None:
        self.client = client
        self.options = options
        self.reports = reports
        self.call = Call("", b"")  # the one that is being served
        self.sites = CallSites(client.pid)
        self.device = _open_device(options)
        self.allocations = Allocations(self.device, client, self.sites, options.pad)
        self.loader = Loader(self)
        self.streams: Handles[Stream] = Handles("stream", 0)
        self.events: Handles[Event] = Handles("event", 1)
        self.pools: Handles[dict[int, bytes]] = Handles("memory pool", 2)  # each with the attributes that were set
        self.settings: dict[object, int] = {}  # what the program can set and read back, and that changes nothing here
        self.stack_bytes = DEFAULT_STACK_BYTES
        self.launches = 0
        self.fault: Status | None = None  # of a kernel, until a call that waits has returned it
        self._held: list[_Held] = []

    def close(self) -> None:
        self._show_held()

    def begin(self, call: Call) -> None:
        self.call = call
        if self._held and self._held[0].function != call.function:
            self._show_held()

    @property
    def limits(self) -> Limits:
        return self.device.limits(self.loader.target())

    def stream(self, handle: int, status: Status = Status.CONTEXT_IS_DESTROYED) -> Stream:
        return Stream() if handle in _BUILT_IN_STREAMS else self.streams.get(handle, status)

    def raise_fault(self) -> None:
        if self.fault:
            status = self.fault
            self.fault = None
            raise HipError(status)

    # ---- Reports of the present call ----

    def report(self, error: HipError) -> None:
        """Explains a call's status, once for each place in the program."""
        if not error.message:
            return
        function = self.call.function
        site = self.sites.of(self.call)
        is_named_once = error.rule == host.UNSUPPORTED_CALL
        identity = (
            (function, error.message) if is_named_once else (function, error.rule, error.status, error.subject, site)
        )
        notes = error.notes
        if error.status is not Status.SUCCESS:
            notes += (Note(f"it returns {error.status.c_name}"),)
        finding = Diagnostic(
            error.rule,
            f"{function} {error.message}",
            origin=site.origin,
            path=site.address,
            help=error.help,
            related=notes,
            severity=error.severity,
        )
        if error.probe is not None:
            self._held.append(_Held(function, error.probe, identity, finding))
        elif self.reports.is_new(identity):
            self.reports.show(finding, function)

    def found(self, probe: str) -> None:
        """Drops the reports of the failed tries, just before this one, to find the same thing.

        Tensile tries each name that a file could have, and looks for a kernel in each module. So such a report is held
        back until the program calls another function, or ends.
        """
        self._held = [held for held in self._held if held.probe != probe]

    def _show_held(self) -> None:
        for held in self._held:
            if self.reports.is_new(held.identity):
                self.reports.show(held.finding, held.function)
        self._held.clear()
