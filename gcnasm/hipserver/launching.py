"""Runs one launch for a program, and explains it if it is refused, faults or fails a check."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gcnasm.diagnostics import Diagnostic, Error, KernelFault, Note, Severity
from gcnasm.hipserver.arguments import Layout, pointer_notes, take_arguments
from gcnasm.hipserver.client import Gone
from gcnasm.hipserver.kernel_names import long_name, short_name
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.status import HipError, Status
from gcnasm.rules import host, run_time
from gcnasm.runtime import Kernel
from gcnasm.runtime.launch import LaunchRefused, Refusal, Size3, format_shape

# See ihipLaunchKernel_validate in clr. It leaves REGISTERS and REQUIRED_BLOCK to the hardware.
_REFUSALS = {
    Refusal.EMPTY: Status.INVALID_VALUE,
    Refusal.BLOCK: Status.INVALID_VALUE,
    Refusal.REQUIRED_BLOCK: Status.INVALID_VALUE,
    Refusal.LAUNCH_BOUNDS: Status.LAUNCH_FAILURE,
    Refusal.REGISTERS: Status.LAUNCH_OUT_OF_RESOURCES,
    Refusal.GRID: Status.INVALID_CONFIGURATION,
    Refusal.LDS: Status.INVALID_VALUE,
    Refusal.NOT_RESIDENT: Status.COOPERATIVE_LAUNCH_TOO_LARGE,
    Refusal.NOT_UNIFORM: Status.INVALID_VALUE,
}
_REFUSALS_IN_HIP_7 = _REFUSALS | {Refusal.BLOCK: Status.INVALID_CONFIGURATION}  # see "HIP API 7.0 changes"

# What the next call that waits returns after a launch has stopped, where that is not hipErrorLaunchFailure.
# They are by the finding's variety, or else its rule.
_FAULT_STATUSES = {
    "assertion": Status.ASSERT,
    run_time.BAD_ACCESS: Status.ILLEGAL_ADDRESS,
    run_time.BAD_JUMP: Status.ILLEGAL_ADDRESS,
    run_time.TIMEOUT: Status.LAUNCH_TIME_OUT,
    run_time.DEADLOCK: Status.LAUNCH_TIME_OUT,
}
_STOPPING_RULES = {*run_time.FAULTS, run_time.INVALID_INSTRUCTION, run_time.MISSING_ENDPGM}

_LAYOUTS: WeakKeyDictionary[Kernel, Layout] = WeakKeyDictionary()


class Shape(NamedTuple):
    """How a program asks for a kernel to be run. The fields are those of `Launch`."""

    grid: Size3
    block: Size3
    dynamic_lds: int
    work_items: Size3 | None = None
    is_cooperative: bool = False


def launch(process: Process, kernel: Kernel, shape: Shape, stream: int, parameters: int, extra: int = 0) -> None:
    """Runs a kernel to its end. As on a GPU, a fault is not the status of the call that launched it."""
    is_hip_7 = process.client.hip_version >= 7
    process.stream(stream, Status.CONTEXT_IS_DESTROYED if is_hip_7 else Status.INVALID_VALUE)
    try:
        layout = _LAYOUTS.get(kernel) or _LAYOUTS.setdefault(kernel, Layout.of(kernel.info))
        kernarg = bytes(take_arguments(process, kernel.info, layout, parameters, extra))
        _dispatch(process, kernel, shape, layout, kernarg)
    except LaunchRefused as refusal:
        statuses = _REFUSALS_IN_HIP_7 if is_hip_7 else _REFUSALS
        # rocBLAS, for one, launches an empty grid where it has no work, and ignores the status.
        severity: Severity = "warning" if refusal.reason is Refusal.EMPTY else "error"
        raise refused(kernel, statuses.get(refusal.reason, Status.INVALID_VALUE), str(refusal), severity) from None
    except Error as error:
        raise refused(kernel, Status.LAUNCH_FAILURE, str(error)) from None


def refused(kernel: Kernel, status: Status, why: str, severity: Severity = "error") -> HipError:
    name = short_name(kernel.info)
    why = why.replace(kernel.info.name, "the kernel") if name != kernel.info.name else why
    return HipError(status, f"cannot launch {name}: {why}", rule=host.REFUSED_LAUNCH, severity=severity, subject=name)


def _dispatch(process: Process, kernel: Kernel, shape: Shape, layout: Layout, kernarg: bytes) -> None:
    client = process.client

    def stop_if_gone(finished: int, total: int) -> None:
        if client.has_gone():
            raise KeyboardInterrupt  # to which the emulator adds where the waves stood

    registered = process.allocations.copy_registered_in() if process.allocations.has_registered else None
    try:
        result = process.device.dispatch(
            kernel,
            shape.grid,
            shape.block,
            kernarg,
            dynamic_lds=shape.dynamic_lds,
            work_items=shape.work_items,
            is_cooperative=shape.is_cooperative,
            stack_bytes=process.stack_bytes,
            timeout=process.options.timeout,
            profile=process.options.profile,
            progress=stop_if_gone,
            output=client.print,
        )
    except KernelFault as fault:
        _report(process, kernel, shape, fault.diagnostics, lambda: pointer_notes(process, layout, kernarg))
    except KeyboardInterrupt as interrupt:
        for note in getattr(interrupt, "__notes__", ()):
            process.reports.say_once(note.replace(kernel.info.name, short_name(kernel.info)))
        raise Gone from None
    else:
        process.reports.count_launch(kernel.info.name, result)
    process.launches += 1
    if registered:
        process.allocations.copy_registered_out(registered)


def _is_fault(finding: Diagnostic) -> bool:
    return finding.rule in _STOPPING_RULES and finding.severity == "error"


def _report(
    process: Process, kernel: Kernel, shape: Shape, findings: Sequence[Diagnostic], pointers: Callable[[], list[Note]]
) -> None:
    """Shows the findings that no earlier launch had. The first, and any fault, say what the launch was given."""
    stop = next((finding for finding in findings if _is_fault(finding)), None)
    process.reports.count_failed_launch(has_faulted=stop is not None)
    if stop:
        status = _FAULT_STATUSES.get(stop.variety) or _FAULT_STATUSES.get(stop.rule, Status.LAUNCH_FAILURE)
        process.fault = process.fault or status

    symbol = kernel.info.name
    name = short_name(symbol)
    site = process.sites.of(process.call)
    is_first = True
    for finding in findings:
        # One instruction can fault for a different reason at each place that launches it.
        if not process.reports.is_new((symbol, finding.rule, finding.offset, site if finding is stop else None)):
            continue
        notes = [
            replace(note, message=type(note.message)(note.message.replace(symbol, name))) for note in finding.related
        ]
        if is_first or finding is stop:
            sizes = f"a grid of {format_shape(shape.grid)} and a block of {format_shape(shape.block)}"
            notes.append(site.note(f"launch {process.launches + 1:,} runs {long_name(symbol)} with {sizes}"))
            notes += pointers()
        elif finding.origin:
            notes.append(Note(f"the kernel is {name}"))
        is_first = False
        message = finding.message.replace(symbol, name)
        process.reports.show(replace(finding, kernel=name, message=message, related=tuple(notes)), symbol)
