"""A program with the watching ops put in."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.emulator.backends.cpu.host_memory import sparse_memory
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.instrument import meters, races, registers
from gcnasm.emulator.instrument.plans import TRACKED, pack_plan, plan_of, queue_of
from gcnasm.emulator.instrument.shadow import MOST_SITES, Queue, Watching
from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Addressing, Op, OpType
from gcnasm.emulator.lowering import LoweredKernel, Unsupported
from gcnasm.emulator.semantics import memory
from gcnasm.isa import Direction, Instruction, Isa
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import transfers_control
from gcnasm.isa.immediates import largest_counts, wait_counts

_PLACE, _ROOM = slots.INSTRUMENT_TEMPS, slots.VECTOR_SLOTS - 1
_Step = tuple[OpType, tuple[int, ...]]


class WatchedProgram(Program):
    def __init__(self, code: CodeObject, kernel: KernelInfo, isa: Isa, watching: Watching) -> None:
        lowered = LoweredKernel(code, kernel, isa, self._instrumented)
        self.watching = watching
        self.sites: list[int] = []  # the address of each
        self.site_table = sparse_memory(lowered.code_size + 4).view(np.uint32)
        self._plans: dict[object, NDArray[np.uint8]] = {}
        super().__init__(lowered)

    def _number_site(self, address: int) -> None:
        site = self.site_table[address // 4]
        if site < len(self.sites) and self.sites[site] == address:
            return
        if len(self.sites) == MOST_SITES:
            raise Unsupported(f"checks, traces and profiles follow at most {MOST_SITES:,} instructions of one kernel")
        self.site_table[address // 4] = len(self.sites)
        self.sites.append(address)

    def _instrumented(self, inst: Instruction, address: int, ops: list[Op]) -> list[Op]:
        self._number_site(address)
        before: list[_Step] = []
        after: list[_Step] = []
        if self.watching.check:
            before, after = list(self._checks_before(inst, address)), list(self._checks_after(inst, address))
        if self.watching.trace:
            after.append((meters.stop_if_traced, ()))
        if transfers_control(inst) or inst.mnemonic == "s_barrier":  # nothing can follow a jump
            before, after = before + after, []
        steps = before
        for op in ops:
            steps += [*self._watch_access(inst, op), (op.type, op.args)]
        return [Op(handler, args, address) for handler, args in steps + after]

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

    def _watch_access(self, inst: Instruction, op: Op) -> Iterator[_Step]:
        if not op.type.access:
            return
        (kind, size, direction), inputs = op.type.access, op.args[len(op.type.outputs) :]
        writes = op.type.access.writes
        action = races.WRITE if writes else races.READ
        if kind is Addressing.LDS and direction is not Direction.ATOMIC:
            result = inst.operand("vdst")
            place = op.args[0] + reg.V0 - result.code if result else 0  # of this op's dwords, among the result's
            yield from self._watch_lds(inst, size, action, (*inputs, 0)[:3], place if 0 <= place < 4 else 0)
        elif kind is Addressing.LDS:
            yield from self._watch_lds(inst, size, races.UPDATE, inputs[:3], 0)
        elif kind is Addressing.LOCATED:
            yield from self._watch_global(size, races.UPDATE, (*inputs[:3], inst.field("glc")))
        elif kind is Addressing.SCALAR:
            listens = inst.field("glc") and bool(inst.writes)
            if self.watching.check and (listens or writes):
                yield races.scalar_signal, (op.arg("address"), listens, writes)
            if self.watching.profile:
                yield meters.count_bytes("written" if writes else "read"), (size, 1)
        else:
            count = len(memory.ADDRESS_PORTS[kind])
            if self.watching.check or self.watching.profile:
                yield memory.locate(kind, size), (_PLACE, _ROOM, *inputs[:count])
            if self.watching.check and self.lowered.kernel.descriptor["uses_dynamic_stack"]:
                yield races.check_stack, (_PLACE, _ROOM)
            polls = not writes and (inst.field("glc") or inst.field("scc"))
            yield from self._watch_global(
                size, races.POLL if polls else action, (_PLACE, _ROOM, (*inputs, 0)[count], 1)
            )

    def _watch_global(self, size: int, action: str, args: tuple[int, ...]) -> Iterator[_Step]:
        if self.watching.check:
            yield races.global_access(size, action), args
        if self.watching.profile:
            yield (
                meters.count_global_bytes("read" if action in (races.READ, races.POLL) else "written"),
                (args[1], size),
            )

    def _watch_lds(
        self, inst: Instruction, size: int, action: str, args: tuple[int, ...], first_dword: int
    ) -> Iterator[_Step]:
        address, offset, _ = args
        if self.watching.check:
            yield races.lds_access(size, action), (*args, first_dword)
        if self.watching.profile:
            yield meters.count_bytes("lds_read" if action == races.READ else "lds_written"), (size, 0)
            piece = (
                int(inst.mnemonic[-2:]) // 8 if inst.mnemonic.startswith("ds_read2") else size
            )  # lowering joins pairs
            for start in range(0, size, piece):
                yield meters.count_conflicts, (address, offset + start, 4 if piece > 8 else max(piece // 4, 1))
