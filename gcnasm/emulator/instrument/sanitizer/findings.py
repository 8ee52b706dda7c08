"""Failed checks, in words."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gcnasm.diagnostics import Diagnostic, Here, plural
from gcnasm.emulator.instrument.sanitizer.shadow import FROM_LDS, WAVE_BITS, Fault, Queue
from gcnasm.isa import registers as reg

if TYPE_CHECKING:
    from gcnasm.emulator.instrument.sanitizer.session import SanitizerSession


class _Story(NamedTuple):
    rule: str
    address: int
    message: str
    help: str
    other: tuple[int, str] | None = None


def describe_findings(watcher: "SanitizerSession") -> list[Diagnostic]:
    """One for each rule and pair of source lines. Its count is of lanes; a scalar instruction or a barrier is one."""
    program = watcher.context
    where = program.lowered.kernel.name, program.lowered.kernel.entry
    folded: dict[object, Diagnostic] = {}
    findings = watcher.found
    for site, fault in sorted(
        np.argwhere(findings["count"]).tolist(), key=lambda found: program.site_addresses[found[0]]
    ):
        record = findings[site, fault]
        story = _STORIES[Fault(fault)](_Case(watcher, program.site_addresses[site], record))
        notes = (program.lowered.code.note(*where, *story.other),) if story.other else ()
        found = program.lowered.code.finding(*where, story.address, story.rule, story.message, story.help, notes)
        line = str(found.origin) if found.origin else story.address
        key = (story.rule, line, *((note.file, note.line) for note in notes))
        first = folded.get(key, replace(found, count=0))
        folded[key] = replace(first, count=first.count + int(record["count"]))
    return list(folded.values())


class _Case:
    def __init__(self, watcher: "SanitizerSession", address: int, record: Any) -> None:
        self.watcher, self.address = watcher, address
        self.other, self.detail = int(record["other"]), int(record["detail"])
        self.name = self.mnemonic(address)
        self.who = f"wave {record['wave']} of workgroup {self.group(int(record['group']))}"
        if not self.name.startswith("s_"):
            self.who = f"lane {record['lane']} of {self.who}"

    def mnemonic(self, address: int) -> str:
        inst = self.watcher.context.lowered.instruction(address)
        return inst.mnemonic if inst else "an instruction"

    def stamped(self, stamp: int) -> int:
        """The address of the instruction that left a stamp."""
        return self.watcher.context.site_addresses[(stamp & 0xFFFFFFFF) // 64]

    def group(self, number: int) -> tuple[int, int, int]:
        width, height, _ = self.watcher.context.launch.grid
        return number % width, number // width % height, number // (width * height)


def _undefined(case: _Case) -> _Story:
    address, register = divmod(case.other, 1024)
    what = "LDS that holds no defined value" if register == FROM_LDS else reg.describe_registers(1 << register)
    message = (
        f"{case.mnemonic(address)} reads {what}{'' if register == FROM_LDS else ', which nothing wrote,'} in {case.who}"
    )
    use = (case.address, f"the value matters here, in {case.name}") if address != case.address else None
    rule = "undefined-lds" if register == FROM_LDS else "undefined-register"
    return _Story(rule, address, message, "write it first, in every lane and on every path that uses it", use)


def _in_flight(case: _Case) -> _Story:
    later, queue, register = case.detail >> 16, Queue(case.detail >> 10 & 63), case.detail & 1023
    count = {Queue.VECTOR: f"vmcnt({later})", Queue.LDS: f"lgkmcnt({later})", Queue.UNORDERED: "lgkmcnt(0)"}[queue]
    message = (
        f"{case.name} in {case.who} uses {reg.describe_registers(1 << register)} before its load has been waited for"
    )
    other = (case.other, f"loaded here, by {case.mnemonic(case.other)}")
    return _Story("missing-wait", case.address, message, f"put `s_waitcnt {count}` before it", other)


def _lds_race(case: _Case) -> _Story:
    byte, wrote = divmod(case.detail, 2)
    wave = (case.other & WAVE_BITS) - 1
    message = f"{case.name} in {case.who} races with wave {wave} for LDS byte {byte:,}"
    other = (
        case.stamped(case.other),
        f"wave {wave} {'writes' if wrote else 'reads'} it here, with no barrier in between",
    )
    return _Story(
        "lds-race", case.address, message, "put `s_waitcnt lgkmcnt(0)` and `s_barrier` between the two", other
    )


def _global_race(case: _Case) -> _Story:
    stamp, wrote = divmod(case.other, 2)
    region, group = case.watcher.context.space.nearest(case.detail), case.group((stamp >> 32) - 1)
    message = f"{case.name} in {case.who} races with workgroup {group} at offset {case.detail - region.address:,} in {region.name}"
    other = (case.stamped(stamp), Here(f"workgroup {group} {'writes' if wrote else 'reads'} it here"))
    help = "workgroups run in any order: give each its own elements, use atomics, or split the launch in two"
    return _Story("global-race", case.address, message, help, other)


def _lds_range(case: _Case) -> _Story:
    message = (
        f"{case.name} in {case.who} reaches {plural(case.other, 'byte')} at offset {case.detail:,} in LDS, "
        f"which has {plural(case.watcher.lds_bytes, 'byte')}"
    )
    help = (
        "mend the address, or declare more LDS"
        + "; m0 must be -1, too" * case.watcher.context.lowered.survey.m0_may_limit_lds
    )
    return _Story("lds-out-of-range", case.address, message, help)


def _barrier(case: _Case) -> _Story:
    wave = (case.other & WAVE_BITS) - 1
    message = f"{case.who} waits at this barrier, and wave {wave} at another"
    help = "move the barrier out of the branch, so that every live wave reaches the same one"
    return _Story(
        "divergent-barrier", case.address, message, help, (case.stamped(case.other), Here(f"wave {wave} waits here"))
    )


def _stack(case: _Case) -> _Story:
    message = (
        f"{case.name} in {case.who} needs {plural(case.detail, 'byte')} of stack, and HIP gives this kernel "
        f"{case.other:,} unless it is told otherwise"
    )
    help = "raise hipLimitStackSize with hipDeviceSetLimit, or the kernel's private_segment_fixed_size"
    return _Story("stack-overflow", case.address, message, help)


_STORIES = {
    Fault.UNDEFINED: _undefined,
    Fault.IN_FLIGHT: _in_flight,
    Fault.LDS_RACE: _lds_race,
    Fault.GLOBAL_RACE: _global_race,
    Fault.LDS_RANGE: _lds_range,
    Fault.BARRIER: _barrier,
    Fault.STACK: _stack,
}
