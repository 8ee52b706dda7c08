"""Hang reports: where the unfinished waves stand after a time-out, a deadlock or Ctrl-C."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, plural
from gcnasm.emulator.backends.stopped import StoppedWave
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.emulator.machine.faults import finding_at

_POSITIONS_SHOWN = 8

UNSIGNALLED_WAIT = "waits for a barrier that it has not signalled, so this would hang on a GPU"
UNSIGNALLED_WAIT_ADVICE = "put `s_barrier_signal -1` before it"
SHORT_BARRIER_REASON = (
    "workgroups wait at a barrier across the grid for others that have ended, so this would hang on a GPU"
)
SHORT_BARRIER_ADVICE = (
    "every workgroup must reach each grid.sync(): look for an early return, or a loop whose count differs"
)


class Hang(NamedTuple):
    """Why a launch has not ended."""

    rule: str
    reason: str  # how each message begins
    help: str | None
    groups_finished: int
    group_count: int


class _Position(NamedTuple):
    """Where a wave stands."""

    pc: int
    is_at_barrier: bool


def residency_advice(capacity: int) -> str:
    """The help for workgroups that wait for others, on a device that holds only so many."""
    return (
        f"workgroups can wait for each other only if all are on the device at once, and it holds {capacity:,} of these: "
        "launch no more than that and let each loop over the work, or use fewer registers, less LDS or smaller blocks"
    )


def deadlock_reason(capacity: int) -> str:
    return (
        f"the grid is too large to be resident, so this would hang on a GPU: the {plural(capacity, 'workgroup')} "
        "that the device holds can only wait for others that cannot start"
    )


def describe_hang(hang: Hang, lowered: LoweredKernel, waves: Iterable[StoppedWave]) -> list[Diagnostic]:
    """A finding for each place where waves stand, the commonest first. Only the first has the help."""
    summary = f"{hang.reason}, with {hang.groups_finished:,} of {plural(hang.group_count, 'workgroup')} finished"

    waves_at: dict[_Position, list[StoppedWave]] = defaultdict(list)
    for wave in waves:
        waves_at[_Position(wave.pc, wave.is_at_barrier)].append(wave)
    if not waves_at:
        return [finding_at(lowered, lowered.kernel.entry, hang.rule, summary, hang.help)]

    findings: list[Diagnostic] = []
    commonest = sorted(waves_at, key=lambda position: len(waves_at[position]), reverse=True)
    for position in commonest[:_POSITIONS_SHOWN]:
        first, *others = waves_at[position]
        who = f"{first} and {len(others):,} more" if others else str(first)
        what = "waited at this barrier" if position.is_at_barrier else "stood here"
        help = None if findings else hang.help
        findings.append(finding_at(lowered, position.pc, hang.rule, f"{summary}; {who} {what}", help))
    return findings
