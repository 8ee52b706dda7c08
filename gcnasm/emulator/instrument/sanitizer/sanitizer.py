"""Chooses the ops that check each instruction."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gcnasm.emulator.instrument.accesses import AccessRecord, LdsAccess, ScalarAccess, VectorAccess
from gcnasm.emulator.instrument.interface import Instrument, LaunchContext, Session, Site
from gcnasm.emulator.instrument.sanitizer import races, registers
from gcnasm.emulator.instrument.sanitizer.plans import TRACKED, pack_plan, plan_of, queue_of
from gcnasm.emulator.instrument.sanitizer.session import SanitizerSession
from gcnasm.emulator.instrument.sanitizer.shadow import WATCH, Queue
from gcnasm.emulator.ir.ops import Op, OpType
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Direction, Instruction
from gcnasm.isa import registers as reg
from gcnasm.isa.immediates import largest_counts, wait_counts

_Step = tuple[OpType, tuple[int, ...]]


class Sanitizer(Instrument):
    RECORD = WATCH

    def __init__(self, lowered: LoweredKernel) -> None:
        super().__init__(lowered)
        self._plans: dict[object, NDArray[np.uint8]] = {}

    def begin(self, context: LaunchContext) -> Session:
        return SanitizerSession(context)

    def before(self, site: Site) -> list[Op]:
        return [site.op(op_type, *args) for op_type, args in self._checks_before(site.inst, site.address)]

    def after(self, site: Site) -> list[Op]:
        return [site.op(op_type, *args) for op_type, args in self._checks_after(site.inst, site.address)]

    def _keep(self, key: object, plan: NDArray[np.uint8]) -> tuple[int, int]:
        place = self._plans.setdefault(key, plan).ctypes.data
        return place, place >> 32

    def _is_indexed(self, inst: Instruction, address: int) -> bool:
        return "movrel" in inst.mnemonic or (self.lowered.survey.may_index(address) and inst.mnemonic.startswith("v_"))

    def _checks_before(self, inst: Instruction, address: int) -> Iterator[_Step]:
        if address == self.lowered.entry:
            descriptor = self.lowered.kernel.descriptor
            given = reg.span(
                reg.V0, 1 if self.lowered.isa.target.packed_ids else descriptor["system_vgpr_workitem_id"] + 1
            )
            given |= sum({reg.span(*place) for place in descriptor.entry_sgprs().values()})
            yield registers.start_wave, self._keep("entry", pack_plan(TRACKED & ~given, []))
        if (inst.reads | inst.writes) & TRACKED or queue_of(inst) is not None:
            is_indexed = self._is_indexed(inst, address)
            yield registers.follow_registers, self._keep((inst, is_indexed), plan_of(inst, is_indexed=is_indexed))
        if inst.mnemonic == "s_barrier":
            yield races.meet_at_barrier, ()

    def _checks_after(self, inst: Instruction, address: int) -> Iterator[_Step]:
        if (queue := queue_of(inst)) is not None:
            loaded, largest = list(reg.members(inst.writes & TRACKED)), largest_counts(self.lowered.isa.target)
            most = {Queue.VECTOR: largest.vmcnt, Queue.LDS: largest.lgkmcnt, Queue.UNORDERED: -1}[queue]
            yield registers.issue, (queue, min(loaded, default=0), len(loaded), most)
        elif inst.mnemonic == "s_waitcnt":
            counts = wait_counts(inst.field("simm16"), self.lowered.isa.target)
            yield registers.wait, (counts.vmcnt, counts.lgkmcnt)
        elif self._is_indexed(inst, address) and inst.writes & TRACKED:
            first = next(reg.members(inst.writes & TRACKED))
            yield registers.assume_defined, (first, max((reg.A0 if first >= reg.V0 else reg.FLAT_SCRATCH) - first, 0))

    def at_access(self, site: Site, access: AccessRecord) -> Iterator[Op]:
        inst = site.inst
        action = {Direction.LOAD: races.READ, Direction.STORE: races.WRITE, Direction.ATOMIC: races.UPDATE}[
            access.direction
        ]
        match access:
            case LdsAccess():
                result = inst.operand("vdst")
                place = access.data + reg.V0 - result.code if result and not access.writes else 0
                first_dword = place if 0 <= place < 4 else 0
                yield site.op(
                    races.lds_access(access.size, action), access.address, access.offset, access.data, first_dword
                )
            case ScalarAccess():
                listens = inst.field("glc") if inst.writes else 0
                if access.address is not None and (listens or access.writes):
                    yield site.op(races.scalar_signal, access.address, listens, access.writes)
            case VectorAccess():
                if action != races.UPDATE and self.lowered.kernel.descriptor["uses_dynamic_stack"]:
                    yield site.op(races.check_stack, access.address, access.moved)
                if not access.writes and (inst.field("glc") or inst.field("scc")):
                    action = races.POLL
                listens = inst.field("glc") if action == races.UPDATE else 1
                yield site.op(
                    races.global_access(access.size, action), access.address, access.moved, access.data, listens
                )
