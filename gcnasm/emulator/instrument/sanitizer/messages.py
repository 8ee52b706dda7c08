"""Puts the faults that the sanitizer has recorded into words."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from gcnasm.analysis.undefined import advice_on, advice_on_exec
from gcnasm.analysis.work_item_ids import advice_on_id, describe_id
from gcnasm.diagnostics import Diagnostic, Here, plural
from gcnasm.diagnostics.model import Severity
from gcnasm.emulator.instrument.interface import LaunchContext
from gcnasm.emulator.instrument.sanitizer.faults import Fault, RecordedFault
from gcnasm.emulator.instrument.sanitizer.packing import Cause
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
    notes: tuple[_Note, ...] = ()
    variety: str = ""
    severity: Severity = "error"
    mistake: tuple[int, ...] = ()  # the instructions by which repeats are known, if not all those that it names


class _Occurrence:
    """The first occurrence of a fault, with the phrases that all messages are made of."""

    def __init__(self, context: LaunchContext, recorded: RecordedFault) -> None:
        self.context = context
        self.fields = recorded.fields
        self.address = context.site_addresses[recorded.site]
        self.mnemonic = self.mnemonic_at(self.address)
        self.who = f"wave {self.fields['wave']} of workgroup {context.group_id(self.fields['group'])}"
        inst = context.lowered.instruction(self.address)
        assert inst
        self.inst = inst
        if not inst.operation.unit.is_scalar:
            self.who = f"lane {self.fields['lane']} of {self.who}"

    def mnemonic_at(self, address: int) -> str:
        inst = self.context.lowered.instruction(address)
        assert inst
        return inst.mnemonic

    def register_name(self, register: int, address: int) -> str:
        return self.context.lowered.code.describe_registers(reg.span(register), address)

    @property
    def other_address(self) -> int:
        return self.context.site_addresses[self.fields["other_site"]]

    @property
    def other_verb(self) -> str:
        return "writes" if self.fields["other_writes"] else "reads"


def describe_faults(context: LaunchContext, faults: Iterable[RecordedFault]) -> list[Diagnostic]:
    """A finding for each mistake. Its count is of lanes; a scalar instruction or a barrier is one."""
    code = context.lowered.code
    kernel = context.lowered.kernel
    folded: dict[object, Diagnostic] = {}
    for recorded in sorted(faults, key=lambda recorded: (context.site_addresses[recorded.site], recorded.fault)):
        wording = _WORDINGS[recorded.fault](_Occurrence(context, recorded))
        related = tuple(code.note(kernel.name, kernel.entry, *note) for note in wording.notes)
        finding = code.finding(
            kernel.name, kernel.entry, wording.address, wording.rule, wording.message, wording.help, related
        )
        addresses = wording.mistake or (wording.address, *(note.address for note in wording.notes))
        lines = (str(code.source_map.origin(address) or address) for address in addresses)
        key = (wording.rule, wording.variety, *lines)
        first = folded.get(key, replace(finding, count=0, severity=wording.severity, variety=wording.variety))
        folded[key] = replace(first, count=first.count + recorded.fields["lanes"])
    return list(folded.values())


def _undefined_value(fault: _Occurrence) -> _Wording:
    """It is reported where the value was first read, with a note where it first mattered."""
    read_address = fault.fields["read_address"]
    register = fault.fields["register"]
    cause = Cause(fault.fields["cause"])
    name = fault.register_name(register, read_address)
    rule = run_time.UNDEFINED_REGISTER
    variety = ""
    what = f"reads {name}, {'part of ' * (cause is Cause.PART_OF_REGISTER)}which nothing wrote,"
    help = "write it first, in every lane and on every path that uses it"
    if cause is Cause.LDS:
        rule = run_time.UNDEFINED_LDS
        what = "reads LDS that holds no defined value"
    elif cause in (Cause.ID_Y, Cause.ID_Z):
        variety = "work-item id"
        what = f"takes from {name} {describe_id(cause)},"
        help = advice_on_id(cause)
    elif (
        fault.inst.operation.unit.is_scalar and fault.inst.writes & fault.context.lowered.isa.exec and register < reg.V0
    ):
        variety = "exec"
        help = advice_on_exec(fault.context.lowered.isa)
    elif cause is Cause.REGISTER and (advice := advice_on(fault.context.lowered.kernel, register)):
        help += f"; or {advice}"
    note = _Note(fault.address, f"the value matters here, in {fault.mnemonic}")
    message = f"{fault.mnemonic_at(read_address)} {what} in {fault.who}"
    notes = (note,) if read_address != fault.address else ()
    return _Wording(rule, read_address, message, help, notes, variety, mistake=(read_address,))


def _missing_wait(fault: _Occurrence) -> _Wording:
    isa = fault.context.lowered.isa
    queue = queues_of(isa)[fault.fields["queue"]]
    limit = fault.fields["issued_since"] if queue.is_in_order else 0
    register = fault.register_name(fault.fields["register"], fault.address)
    load_address = fault.fields["load_address"]
    return _Wording(
        run_time.MISSING_WAIT,
        fault.address,
        f"{fault.mnemonic} in {fault.who} uses {register} before its load has been waited for",
        f"put `{isa.format_wait({queue.counter: limit})}` before it",
        (_Note(load_address, f"loaded here, by {fault.mnemonic_at(load_address)}"),),
    )


def _lds_race(fault: _Occurrence) -> _Wording:
    isa = fault.context.lowered.isa
    wave = fault.fields["other_wave"]
    wait = isa.format_wait({isa.counter_of(Event.LDS): 0})
    return _Wording(
        run_time.LDS_RACE,
        fault.address,
        f"{fault.mnemonic} in {fault.who} races with wave {wave} for LDS byte {fault.fields['offset']:,}",
        f"put `{wait}` and `{'`, `'.join(isa.write_barrier())}` between the two",
        (_Note(fault.other_address, f"wave {wave} {fault.other_verb} it here, with no barrier in between"),),
    )


def _global_race(fault: _Occurrence) -> _Wording:
    group = fault.context.group_id(fault.fields["other_group"])
    region = fault.context.space.nearest(fault.fields["address"])
    offset = fault.fields["address"] - region.address
    return _Wording(
        run_time.GLOBAL_RACE,
        fault.address,
        f"{fault.mnemonic} in {fault.who} races with workgroup {group} at offset {offset:,} in {region.name}",
        "workgroups run in any order: give each its own elements, use atomics, or split the launch in two",
        (_Note(fault.other_address, Here(f"workgroup {group} {fault.other_verb} it here")),),
    )


def _store_in_flight(fault: _Occurrence) -> _Wording:
    """It is reported at the signal, where the wait is missing. The fault's own site is the read by the other workgroup."""
    isa = fault.context.lowered.isa
    signal = fault.context.site_addresses[fault.fields["signal_site"]]
    group = fault.context.group_id(fault.fields["other_group"])
    wait = isa.format_wait({isa.counter_of(Event.VMEM_STORE): 0})
    return _Wording(
        run_time.MISSING_WAIT,
        signal,
        f"{fault.mnemonic_at(signal)} in workgroup {group} signals another while a store may still be in flight",
        f"put `{wait}` between the two, in the wave that stores",
        (
            _Note(fault.other_address, f"stored here, by {fault.mnemonic_at(fault.other_address)}"),
            _Note(fault.address, f"{fault.who} reads it here, and could get the old value"),
        ),
        variety="store",
        mistake=(signal, fault.other_address),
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


def _lds_read_for_zero(fault: _Occurrence) -> _Wording:
    help = "no workgroup has LDS there, so it gives zero; if that is not what it is for, mend the address"
    return _lds_out_of_range(fault)._replace(help=help, variety="read for a zero", severity="note")


def _lds_still_loading(fault: _Occurrence) -> _Wording:
    """All the reads that come too early for one load, past one barrier, are one mistake."""
    isa = fault.context.lowered.isa
    counter = queues_of(isa)[fault.fields["queue"]].counter
    wait = isa.format_wait({counter: fault.fields["issued_since"]})
    wave = fault.fields["other_wave"]
    barrier = fault.context.site_addresses[fault.fields["barrier_site"]]
    load = _Note(fault.other_address, f"loaded here, by {fault.mnemonic_at(fault.other_address)} in wave {wave}")
    message = (
        f"{fault.mnemonic} in {fault.who} reads LDS byte {fault.fields['offset']:,} before its load has been waited for"
    )
    wording = _Wording(run_time.MISSING_WAIT, fault.address, message, f"put `{wait}` before it", (load,), "load to LDS")
    if barrier != fault.address:
        note = _Note(barrier, Here(f"wave {wave} has not waited for it when it passes the barrier here"))
        wording = wording._replace(help=f"put `{wait}` before the barrier", notes=(load, note))
    elif wave != fault.fields["wave"]:
        wording = wording._replace(help=f"put `{wait}` in wave {wave}, before it signals or ends")
    return wording._replace(mistake=(fault.other_address,))


def _misaligned(fault: _Occurrence) -> _Wording:
    alignment = fault.fields["alignment"]
    value = fault.fields["value"]
    if fault.inst.operation.unit.is_scalar:
        variety = "scalar"
        what = f"has a base or an offset that is {plural(value, 'byte')} past a multiple of {alignment}"
        help = "a scalar access drops the two low bits of each: load the whole dword and shift it, or use a vector load"
    else:
        variety = "LDS"
        what = f"reaches offset {value:,} in LDS, which is not a multiple of {alignment}"
        help = (
            f"{fault.context.lowered.isa.target.name} cannot make this access unaligned: align it, or use narrower ones"
        )
    message = f"{fault.mnemonic} in {fault.who} {what}"
    return _Wording(run_time.MISALIGNED_ACCESS, fault.address, message, help, variety=variety)


def _divergent_barrier(fault: _Occurrence) -> _Wording:
    wave = fault.fields["other_wave"]
    return _Wording(
        run_time.DIVERGENT_BARRIER,
        fault.address,
        f"{fault.who} waits at this barrier, and wave {wave} at another",
        "the hardware only counts arrivals; if this is not meant, move the barrier out of the branch",
        (_Note(fault.other_address, Here(f"wave {wave} waits here")),),
        severity="note",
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
    Fault.LDS_READ_FOR_ZERO: _lds_read_for_zero,
    Fault.LDS_STILL_LOADING: _lds_still_loading,
    Fault.MISALIGNED: _misaligned,
    Fault.STORE_IN_FLIGHT: _store_in_flight,
}
