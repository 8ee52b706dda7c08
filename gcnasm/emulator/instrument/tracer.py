"""The tracer: it stops one wave at each instruction, and gives a line with the instruction and what it wrote."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.wave_view import Dwords, WaveView
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.interface import Instrument, LaunchContext, Session, Site
from gcnasm.emulator.instrument.locations import location_of
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.ir.ops import Op
from gcnasm.isa import Instruction, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import transfers_control

_LANES_SHOWN = 4
_INSTRUCTION_COLUMNS = 48

_RECORD = state.layout(group="u8", wave="u4")  # the numbers of those that are traced


class Tracer(Instrument):
    """Stops the chosen wave at each instruction, so that a line can be written for it."""

    RECORD = _RECORD

    def before(self, site: Site) -> Iterator[Op]:
        if _is_barrier(site.inst):  # it is shown as the wave arrives, for the wave may never leave
            yield site.op(stop_if_traced)

    def after(self, site: Site) -> Iterator[Op]:
        if not _is_barrier(site.inst):
            yield site.op(stop_if_traced)

    def begin(self, context: LaunchContext) -> Session:
        group, wave = context.launch.trace_wave
        groups = math.prod(context.launch.grid)
        waves = context.waves_per_group
        if not (0 <= group < groups and 0 <= wave < waves):
            raise LaunchError(
                f"there is no wave {wave} of workgroup {group} to trace: "
                f"workgroups go from 0 to {groups - 1:,}, and waves from 0 to {waves - 1}"
            )
        return _TracerSession(context)


def _is_barrier(inst: Instruction) -> bool:
    return inst.operation.has(Trait.AWAITS_BARRIER)


@instrument_op(_RECORD)
def stop_if_traced(context: InstrumentContext) -> None:
    is_traced_group = context.group_number() == context.record["group"]
    is_traced_wave = context.wave["index"] == context.record["wave"]
    with context.fn.when(is_traced_group & is_traced_wave, likely=False):
        context.stop_for_session()


class _TracerSession(Session):
    """Writes the lines of one launch's trace."""

    def __init__(self, context: LaunchContext) -> None:
        self._context = context

    def attach(self, worker: Worker, record: Any) -> None:
        record["group"], record["wave"] = self._context.launch.trace_wave

    def handle_stop(self, worker: Worker) -> None:
        show = self._context.launch.trace
        assert show is not None
        show(_trace_line(WaveView.current(worker)))


def _trace_line(wave: WaveView) -> str:
    """The instruction at which a wave has stopped, and what it wrote."""
    isa = wave.lowered.isa
    inst = wave.lowered.instruction(wave.stopped_at)
    assert inst
    written = 0 if transfers_control(inst) else inst.writes  # a jump is shown before it runs
    results = []
    for register in reg.members(written):
        values = wave.register(register)
        if register >= reg.V0:
            text = _format_values(values[wave.active_lanes], is_float=inst.operation.has(Trait.F32_RESULT))
        else:
            text = _format_values(values, is_float=False)
        results.append(f"{_name_of(register, wave)} = {text}")
    location = location_of(wave.lowered, wave.stopped_at)
    return f"{location}: {isa.format(inst):{_INSTRUCTION_COLUMNS}} {'; '.join(results)}".rstrip()


def _name_of(register: int, wave: WaveView) -> str | None:
    """The source's name for a register, beside its number. The special registers' names depend on the processor."""
    if reg.span(register) & (reg.SGPRS | reg.VGPRS | reg.AGPRS):
        return wave.lowered.code.describe_registers(reg.span(register), wave.stopped_at)
    return wave.lowered.isa.register_name(register)


def _format_values(values: Dwords, *, is_float: bool) -> str:
    """The first few of some lanes' values, or one if they are all the same."""
    if len(set(values.tolist())) == 1:
        values = values[:1]
    shown = values[:_LANES_SHOWN]
    texts = [str(value) for value in shown.view(np.float32)] if is_float else [f"{value:#x}" for value in shown]
    if len(values) > len(shown):
        texts.append("...")
    return ", ".join(texts) or "no lane"
