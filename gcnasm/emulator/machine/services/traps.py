"""The reports of a trap and of a failed assertion. See "Trap Handler ABI" in LLVM's AMDGPU user guide."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, Origin
from gcnasm.emulator.backends.cpu.wave_view import WaveView
from gcnasm.emulator.backends.stopped import StoppedWave
from gcnasm.emulator.machine.faults import finding_at
from gcnasm.emulator.machine.services.hostcall import Printed
from gcnasm.rules import run_time

_LLVM_TRAP = 2
_MOST_KEPT = 32  # assertions: one for each wave that a workgroup can have

# What __assert_fail prints before it traps: see hip/amd_detail/hip_assert.h in clr.
_ASSERTION_END = b"' failed.\n"
_ASSERTION_MIDDLE = b": Device-side assertion `"
_ASSERTION_PLACE = re.compile(r"(?P<file>.*?):(?P<line>[1-9]\d{0,8}): (?P<function>.*)", re.DOTALL)


class Assertion(NamedTuple):
    """One that has failed in some lanes of a wave."""

    origin: Origin
    function: str
    condition: str
    lanes: list[int]


class FailedAssertions:
    """The latest that the waves of one worker have printed. A wave traps soon after it has printed one."""

    def __init__(self) -> None:
        self._by_ringer: deque[tuple[int, Assertion]] = deque(maxlen=_MOST_KEPT)

    def look_in(self, printed: Sequence[Printed], ringer: WaveView) -> None:
        """Takes the texts of one packet, which was served when a wave rang the doorbell."""
        if assertion := _assertion_in(printed):
            self._by_ringer.append((ringer.index, assertion))

    def of(self, wave: WaveView) -> Assertion | None:
        """That of a wave that traps. A packet does not name its wave, and now and then another rings for it."""
        lanes = set(wave.active_lanes)
        possible = [(ringer, assertion) for ringer, assertion in self._by_ringer if lanes.issuperset(assertion.lanes)]
        own = [assertion for ringer, assertion in possible if ringer == wave.index]
        in_same_lanes = [assertion for _, assertion in possible if lanes == set(assertion.lanes)]
        exact = [assertion for assertion in own if assertion in in_same_lanes]
        return next(iter(exact + in_same_lanes + own), None)


def _assertion_in(printed: Sequence[Printed]) -> Assertion | None:
    """The first failed assertion among the texts of a wave's lanes, if there is one."""
    for _, text in printed:
        if not text.endswith(_ASSERTION_END):
            continue
        start, middle, condition = text.removesuffix(_ASSERTION_END).partition(_ASSERTION_MIDDLE)
        if middle and (place := _ASSERTION_PLACE.match(start.decode(errors="replace"))):
            lanes = [lane for lane, other_text in printed if other_text == text]
            origin = Origin(place["file"], int(place["line"]))
            return Assertion(origin, place["function"], condition.decode(errors="replace"), lanes)
    return None


def describe_trap(wave: WaveView, assertion: Assertion | None) -> Diagnostic:
    """A failed assertion is reported where it is written. Its trap is in the library, and is the same for them all."""
    if assertion:
        message = f"the assertion `{assertion.condition}` in {assertion.function} fails in {_lanes(assertion.lanes)}"
        finding = finding_at(wave.lowered, wave.stopped_at, run_time.TRAP, f"{message} of {wave}")
        return replace(finding, origin=assertion.origin, related=(), variety="assertion")
    return describe_plain_trap(wave, wave.stopped_at, wave.request.offset)


def describe_plain_trap(wave: StoppedWave, address: int, trap_id: int) -> Diagnostic:
    calls = wave.lowered.code.source_map.inlined_calls(address)
    if calls and calls[0].function == "abort":  # whose own line is in a header
        message = f"{wave} calls abort, with {_lanes(wave.active_lanes)} on"
        finding = finding_at(wave.lowered, address, run_time.TRAP, message)
        return replace(finding, origin=calls[0].origin, related=finding.related[1:])
    message = f"{wave} traps at `s_trap {trap_id}`, with {_lanes(wave.active_lanes)} on"
    help = None
    if trap_id == _LLVM_TRAP and wave.lowered.kernel.is_compiled:
        help = "a compiler makes that of abort() and __builtin_trap()"
        if wave.lowered.code.source_map.origin(address) is None:
            help += "; compile with -g to see the line"
    return finding_at(wave.lowered, address, run_time.TRAP, message, help)


def describe_debug_trap(wave: WaveView) -> Diagnostic:
    message = f"{wave} passes a debug trap, which stops a GPU only under a debugger"
    return replace(finding_at(wave.lowered, wave.stopped_at, run_time.TRAP, message), severity="note", variety="debug")


def _lanes(lanes: Sequence[int]) -> str:
    if not lanes:
        return "no lane"
    return f"lane {lanes[0]} and {len(lanes) - 1} more" if len(lanes) > 1 else f"lane {lanes[0]}"
