"""Puts the faults that the sanitizer has recorded into words."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, Here, plural
from gcnasm.emulator.instrument.interface import LaunchContext
from gcnasm.emulator.instrument.sanitizer.faults import Fault, RecordedFault
from gcnasm.emulator.instrument.sanitizer.packing import FROM_LDS
from gcnasm.emulator.instrument.sanitizer.queues import queues_of
from gcnasm.isa import Event
from gcnasm.isa import registers as reg
from gcnasm.rules import run_time


class _Note(NamedTuple):
    """A second instruction that a finding points to."""

    address: int
    message: str


class _Wording(NamedTuple):
    """A finding, before its addresses are turned into source lines."""

    rule: str
    address: int
    message: str
    help: str
    note: _Note | None = None


class _Occurrence:
    """The first occurrence of a fault, with the phrases that all messages are made of."""

    def __init__(self, context: LaunchContext, recorded: RecordedFault) -> None:
        self.context = context
        self.fields = recorded.fields
        self.address = context.site_addresses[recorded.site]
        self.mnemonic = self.mnemonic_at(self.address)
        self.who = f"wave {self.fields['wave']} of workgroup {self.group_id(self.fields['group'])}"
        inst = context.lowered.instruction(self.address)
        assert inst
        if not inst.operation.unit.is_scalar:
            self.who = f"lane {self.fields['lane']} of {self.who}"

    def mnemonic_at(self, address: int) -> str:
        inst = self.context.lowered.instruction(address)
        assert inst
        return inst.mnemonic

    def group_id(self, number: int) -> tuple[int, int, int]:
        width, height, _ = self.context.launch.grid
        return number % width, (number // width) % height, number // (width * height)

    @property
    def other_address(self) -> int:
        return self.context.site_addresses[self.fields["other_site"]]

    @property
    def other_verb(self) -> str:
        return "writes" if self.fields["other_writes"] else "reads"


def describe_faults(context: LaunchContext, faults: Iterable[RecordedFault]) -> list[Diagnostic]:
    """A finding for each rule and pair of source lines. Its count is of lanes; a scalar instruction or a barrier is one."""
    code = context.lowered.code
    kernel = context.lowered.kernel
    folded: dict[object, Diagnostic] = {}
    for recorded in sorted(faults, key=lambda recorded: (context.site_addresses[recorded.site], recorded.fault)):
        rule, address, message, help, note = _WORDINGS[recorded.fault](_Occurrence(context, recorded))
        related = (code.note(kernel.name, kernel.entry, note.address, note.message),) if note else ()
        finding = code.finding(kernel.name, kernel.entry, address, rule, message, help, related)
        line = str(finding.origin) if finding.origin else address
        key = (rule, line, *((other.file, other.line) for other in related))
        first = folded.get(key, replace(finding, count=0))
        folded[key] = replace(first, count=first.count + recorded.fields["lanes"])
    return list(folded.values())


def _register_name(register: int) -> str:
    return reg.describe_registers(reg.span(register))


def _undefined_value(fault: _Occurrence) -> _Wording:
    """It is reported where the value was first read, with a note where it mattered."""
    read_address = fault.fields["read_address"]
    register = fault.fields["register"]
    if register == FROM_LDS:
        rule = run_time.UNDEFINED_LDS
        what = "LDS that holds no defined value"
    else:
        rule = run_time.UNDEFINED_REGISTER
        what = f"{_register_name(register)}, which nothing wrote,"
    note = _Note(fault.address, f"the value matters here, in {fault.mnemonic}")
    return _Wording(
        rule,
        read_address,
        f"{fault.mnemonic_at(read_address)} reads {what} in {fault.who}",
        "write it first, in every lane and on every path that uses it",
        note if read_address != fault.address else None,
    )


def _missing_wait(fault: _Occurrence) -> _Wording:
    isa = fault.context.lowered.isa
    queue = queues_of(isa)[fault.fields["queue"]]
    limit = fault.fields["issued_since"] if queue.is_in_order else 0
    register = _register_name(fault.fields["register"])
    load_address = fault.fields["load_address"]
    return _Wording(
        run_time.MISSING_WAIT,
        fault.address,
        f"{fault.mnemonic} in {fault.who} uses {register} before its load has been waited for",
        f"put `{isa.format_wait({queue.counter: limit})}` before it",
        _Note(load_address, f"loaded here, by {fault.mnemonic_at(load_address)}"),
    )


def _lds_race(fault: _Occurrence) -> _Wording:
    isa = fault.context.lowered.isa
    wave = fault.fields["other_wave"]
    return _Wording(
        run_time.LDS_RACE,
        fault.address,
        f"{fault.mnemonic} in {fault.who} races with wave {wave} for LDS byte {fault.fields['offset']:,}",
        f"put `{isa.format_wait({isa.counter_of(Event.LDS): 0})}` and `s_barrier` between the two",
        _Note(fault.other_address, f"wave {wave} {fault.other_verb} it here, with no barrier in between"),
    )


def _global_race(fault: _Occurrence) -> _Wording:
    group = fault.group_id(fault.fields["other_group"])
    region = fault.context.space.nearest(fault.fields["address"])
    offset = fault.fields["address"] - region.address
    return _Wording(
        run_time.GLOBAL_RACE,
        fault.address,
        f"{fault.mnemonic} in {fault.who} races with workgroup {group} at offset {offset:,} in {region.name}",
        "workgroups run in any order: give each its own elements, use atomics, or split the launch in two",
        _Note(fault.other_address, Here(f"workgroup {group} {fault.other_verb} it here")),
    )


def _lds_out_of_range(fault: _Occurrence) -> _Wording:
    message = (
        f"{fault.mnemonic} in {fault.who} reaches {plural(fault.fields['size'], 'byte')} "
        f"at offset {fault.fields['offset']:,} in LDS, which has {plural(fault.context.lds_bytes, 'byte')}"
    )
    help = "mend the address, or declare more LDS"
    if fault.context.lowered.survey.m0_may_limit_lds:
        help += "; m0 must be -1, too"
    return _Wording(run_time.LDS_OUT_OF_RANGE, fault.address, message, help)


def _divergent_barrier(fault: _Occurrence) -> _Wording:
    wave = fault.fields["other_wave"]
    return _Wording(
        run_time.DIVERGENT_BARRIER,
        fault.address,
        f"{fault.who} waits at this barrier, and wave {wave} at another",
        "move the barrier out of the branch, so that every live wave reaches the same one",
        _Note(fault.other_address, Here(f"wave {wave} waits here")),
    )


def _stack_overflow(fault: _Occurrence) -> _Wording:
    message = (
        f"{fault.mnemonic} in {fault.who} needs {plural(fault.fields['needed_bytes'], 'byte')} of stack, "
        f"and HIP gives this kernel {fault.fields['given_bytes']:,} unless it is told otherwise"
    )
    help = "raise hipLimitStackSize with hipDeviceSetLimit, or the kernel's private_segment_fixed_size"
    return _Wording(run_time.STACK_OVERFLOW, fault.address, message, help)


_WORDINGS: dict[Fault, Callable[[_Occurrence], _Wording]] = {
    Fault.UNDEFINED_VALUE: _undefined_value,
    Fault.MISSING_WAIT: _missing_wait,
    Fault.LDS_RACE: _lds_race,
    Fault.GLOBAL_RACE: _global_race,
    Fault.LDS_OUT_OF_RANGE: _lds_out_of_range,
    Fault.DIVERGENT_BARRIER: _divergent_barrier,
    Fault.STACK_OVERFLOW: _stack_overflow,
}
