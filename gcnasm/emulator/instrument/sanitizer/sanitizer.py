"""`Sanitizer`: chooses the ops that check each instruction."""

from collections.abc import Iterator

import numpy as np

from gcnasm.analysis.undefined import tracked_registers, undefined_at_entry
from gcnasm.emulator.backends.cpu.host_memory import Bytes
from gcnasm.emulator.instrument.accesses import AccessRecord, LdsAccess, ScalarAccess, VectorAccess
from gcnasm.emulator.instrument.interface import Instrument, LaunchContext, Session, Site
from gcnasm.emulator.instrument.sanitizer import registers, shadow, waits
from gcnasm.emulator.instrument.sanitizer.barriers import check_barrier
from gcnasm.emulator.instrument.sanitizer.global_memory import Signal, check_vector_access, note_scalar_signal
from gcnasm.emulator.instrument.sanitizer.lds import check_lds
from gcnasm.emulator.instrument.sanitizer.queues import Queue, queue_of, queues_of
from gcnasm.emulator.instrument.sanitizer.session import SanitizerSession
from gcnasm.emulator.instrument.sanitizer.shadow import Action
from gcnasm.emulator.instrument.sanitizer.stack import check_stack
from gcnasm.emulator.instrument.sanitizer.undefined_values import assume_defined
from gcnasm.emulator.instrument.sanitizer.usage import halves_of_address, register_set_bytes, usage_table
from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Direction, Event, Instruction, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.counters import Wait

_ACTIONS = {Direction.LOAD: Action.READ, Direction.STORE: Action.WRITE, Direction.ATOMIC: Action.ATOMIC}


class Sanitizer(Instrument):
    """The instrument behind `--check`."""

    RECORD = shadow.RECORD

    def __init__(self, lowered: LoweredKernel) -> None:
        super().__init__(lowered)
        self._isa = lowered.isa
        self._tracked = tracked_registers(lowered.isa)
        self._queue_numbers = {queue: number for number, queue in enumerate(queues_of(lowered.isa))}
        # Ops hold the addresses of these tables, which must therefore live as long as the kernel.
        undefined = undefined_at_entry(lowered.kernel, lowered.isa)
        self._undefined_at_entry = np.frombuffer(register_set_bytes(undefined), np.uint8)
        self._usage_tables: dict[tuple[Instruction, bool], Bytes] = {}

    def begin(self, context: LaunchContext) -> Session:
        return SanitizerSession(context)

    def before(self, site: Site) -> Iterator[Op]:
        inst = site.inst
        if site.address == self.lowered.entry:
            yield site.op(registers.start_wave, *halves_of_address(self._undefined_at_entry))
        if (inst.reads | inst.writes) & self._tracked or queue_of(inst, self._isa):
            yield site.op(registers.check_registers, *halves_of_address(self._usage_table(site)))
        if inst.operation.name == "s_barrier":
            yield site.op(check_barrier)

    def at_access(self, site: Site, access: AccessRecord) -> Iterator[Op]:
        match access:
            case LdsAccess():
                check = check_lds(access.size, _ACTIONS[access.direction])
                yield site.op(check, access.address, access.offset, access.data, _first_dword(site.inst, access))
            case VectorAccess():
                yield from self._check_vector_access(site, access)
            case ScalarAccess():
                if signals := _scalar_signals(site.inst, access):
                    assert access.address is not None
                    yield site.op(note_scalar_signal, access.address, int(signals))

    def after(self, site: Site) -> Iterator[Op]:
        written = list(reg.members(site.inst.writes & self._tracked))
        if queue := queue_of(site.inst, self._isa):
            yield self._issue(site, queue, written)
        elif wait := self._isa.wait_of(site.inst):
            yield from self._wait(site, wait)
        elif written and self._is_indexed(site):
            first = written[0]
            end_of_file = reg.A0 if first >= reg.V0 else reg.FLAT_SCRATCH
            yield site.op(assume_defined, first, max(end_of_file - first, 0))

    def _is_indexed(self, site: Site) -> bool:
        """Whether m0 may choose its operands, so that they are not the registers that it names."""
        operation = site.inst.operation
        if operation.has(Trait.RELATIVE_SOURCE, Trait.RELATIVE_DESTINATION):
            return True
        return operation.unit.is_vector_alu and self.lowered.survey.may_index(site.address)

    def _usage_table(self, site: Site) -> Bytes:
        is_indexed = self._is_indexed(site)
        key = (site.inst, is_indexed)
        if key not in self._usage_tables:
            self._usage_tables[key] = usage_table(site.inst, self._isa, is_indexed=is_indexed)
        return self._usage_tables[key]

    def _issue(self, site: Site, queue: Queue, loaded: list[int]) -> Op:
        capacity = queue.counter.largest if queue.is_in_order else waits.UNLIMITED
        flat_lds_queue = Queue(self._isa.counter_of(Event.LDS), is_in_order=False)
        numbers = self._queue_numbers
        return site.op(
            waits.issue, numbers[queue], capacity, numbers[flat_lds_queue], min(loaded, default=0), len(loaded)
        )

    def _wait(self, site: Site, wait: Wait) -> Iterator[Op]:
        for counter, limit in wait.items():
            in_order = self._queue_numbers.get(Queue(counter, is_in_order=True))
            if in_order is not None and limit != counter.largest:
                yield site.op(waits.wait, in_order, self._queue_numbers[Queue(counter, is_in_order=False)], limit)

    def _check_vector_access(self, site: Site, access: VectorAccess) -> Iterator[Op]:
        inst = site.inst
        action = _ACTIONS[access.direction]
        signals = Signal.NONE
        if action is Action.ATOMIC:
            returns_old_value = inst.field("glc")
            signals = Signal.GIVEN | Signal.LISTENED_FOR if returns_old_value else Signal.GIVEN
        elif action is Action.READ and (inst.field("glc") or inst.field("scc")):
            action = Action.POLL
            signals = Signal.LISTENED_FOR
        if action is not Action.ATOMIC and self.lowered.kernel.descriptor["uses_dynamic_stack"]:
            yield site.op(check_stack, access.address, access.moved)
        yield site.op(check_vector_access(access.size, action), access.address, access.moved, access.data, int(signals))


def _first_dword(inst: Instruction, access: LdsAccess) -> int:
    """Where the dwords of an LDS read lie among those of its instruction's result. A ds_read2 makes two reads."""
    result = inst.operand("vdst")
    if result is None or access.writes:
        return 0
    dword = reg.V0 + access.data - result.code
    return dword if 0 <= dword < result.dwords else 0  # or else it is read into a temporary


def _scalar_signals(inst: Instruction, access: ScalarAccess) -> Signal:
    signals = Signal.GIVEN if access.writes else Signal.NONE
    if inst.field("glc") and inst.writes:  # a load past the cache, or an atomic that returns the old value
        signals |= Signal.LISTENED_FOR
    return signals
