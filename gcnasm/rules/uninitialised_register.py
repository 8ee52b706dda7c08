"""An instruction computes with a register that nothing has written, on any path, and that the descriptor does not fill.

Such a register holds what an earlier wave left there. The usual causes are a sum that was never zeroed, an EXEC mask
that is restored but was never saved, and a workgroup or work-item id that the descriptor does not enable. From gfx90a on,
that includes the fields of v0. Copying, shifting, masking or packing such a value is harmless in itself, and compilers do
it, so that is reported only when its bits are then computed with, stored or put in EXEC.

For example:

    v_cvt_f32_u32 v1, v0
    v_fmac_f32 v2, v1, v1

Write instead:

    v_cvt_f32_u32 v1, v0
    v_mov_b32 v2, 0
    v_fmac_f32 v2, v1, v1
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gcnasm.analysis import Block
from gcnasm.analysis.routing import ALL_BITS, Routing, may_keep_part, routing
from gcnasm.analysis.undefined import (
    Influence,
    Source,
    Upper,
    advice_on,
    advice_on_exec,
    constants_among,
    dependence,
    tracked_registers,
    undefined_at_entry,
)
from gcnasm.analysis.work_item_ids import Holders, IdTracker, advice_on_id, describe_id
from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.entry_state import entry_state
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Flow, Form, Instruction, Isa, Space, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "uninitialised-register"
_SPREADING = (Influence.KEPT, Influence.COPIED, Influence.COMPUTED)


class _FirstRead(NamedTuple):
    """Where an undefined value is first read, which is where it is reported."""

    node: int
    registers: int
    is_partial: bool = False  # some of their bits have been written
    id_dimension: int | None = None  # of the work-item id that it takes from them, if that is what is undefined


class _Undefined(NamedTuple):
    """What is undefined on every path to some point."""

    registers: int  # the set of those with any undefined bit
    parts: dict[int, int]  # the undefined bits of each of them that has defined ones too

    def bits(self, registers: int) -> dict[int, int]:
        """The undefined bits of those of some registers that have any."""
        return {register: self.parts.get(register, ALL_BITS) for register in reg.members(registers & self.registers)}

    def join(self, other: "_Undefined") -> "_Undefined":
        registers = self.registers & other.registers
        parts = {}
        for register in self.parts.keys() | other.parts.keys():
            bits = self.parts.get(register, ALL_BITS) & other.parts.get(register, ALL_BITS)
            if not bits:
                registers &= ~reg.span(register)
            elif registers >> register & 1:
                parts[register] = bits
        return _Undefined(registers, parts)


def check_function(function: Function) -> Iterator[Diagnostic]:
    kernel = function.kernel
    graph = function.graph
    has_every_path = all(function[node].operation.flow is Flow.INDIRECT_CALL for node in graph.unfollowed)
    if kernel is None or not has_every_path:
        return
    uses = _Search(function, kernel).uses()
    if not uses:
        return
    # A subroutine has a node for each call. It is at fault only if the register is undefined in all of them.
    nodes_at = Counter(graph.addresses)
    faulty_nodes_at = Counter(graph.addresses[node] for node in {read.node for read in uses})
    for read, user in uses.items():
        address = graph.addresses[read.node]
        if faulty_nodes_at[address] < nodes_at[address]:
            continue
        yield _finding(function, kernel, read, user)


def _finding(function: Function, kernel: KernelInfo, read: _FirstRead, user: int) -> Diagnostic:
    inst = function[read.node]
    mnemonic = next((part for part in inst.parts if part.reads & read.registers), inst).mnemonic
    names = function.code.describe_registers(read.registers, function.graph.addresses[read.node])
    message = f"{mnemonic} reads {names}, {'part of ' * read.is_partial}which nothing has written"
    if read.id_dimension is not None:
        variety = "work-item id"
        message = f"{mnemonic} takes from {names} {describe_id(read.id_dimension)}"
        help = advice_on_id(read.id_dimension)
    elif _sets_exec(function[user]):
        variety = "exec"
        help = advice_on_exec(function.isa)
    else:
        variety = ""
        advice = None if read.is_partial else advice_on(kernel, next(reg.members(read.registers)))
        help = f"write it first; or {advice}" if advice else "write it first"
    note = function.note(user, f"its value is used by {function[user].mnemonic}") if user != read.node else None
    return replace(function.finding(read.node, NAME, message, help, note), variety=variety)


def _sets_exec(inst: Instruction) -> bool:
    return inst.operation.unit is Unit.SALU and bool(inst.writes & reg.span(reg.EXEC, 2))


def _preceding(function: Function, block: Block, position: int) -> Iterator[Instruction]:
    """The instructions before one in its block, going backwards."""
    return (function[block.nodes[earlier]] for earlier in reversed(range(position)))


def _missing_ids(function: Function, kernel: KernelInfo) -> dict[int, int]:
    """For each node that takes a work-item id that is not enabled from v0, the id's dimension."""
    tracker = IdTracker(kernel, function.isa)
    instructions = function.graph.instructions
    found: dict[int, int | None] = {}

    def through(block: Block, holders: Holders) -> Holders:
        held = sum(reg.span(holder.register) for holder in holders)
        for position, node in enumerate(block.nodes if holders else ()):
            inst = instructions[node]
            if (inst.reads | inst.writes) & held or node in function.graph.unfollowed:
                holders, found[node] = tracker.step(inst, holders, partial(_preceding, function, block, position))
                held = sum(reg.span(holder.register) for holder in holders)
        return holders

    if not tracker.at_entry:
        return {}
    at_starts = function.graph.solve_forward(tracker.at_entry, through, frozenset.intersection)
    found.clear()
    for block, holders in at_starts.items():
        through(block, holders)
    return {node: dimension for node, dimension in found.items() if dimension is not None}


class _Search:
    """Follows the bits that are undefined on every path, and what is made from them."""

    def __init__(self, function: Function, kernel: KernelInfo) -> None:
        self._function = function
        self._graph = function.graph
        self._isa = function.isa
        self._kernel = kernel
        self._followed = tracked_registers(function.isa) & ~(
            reg.span(reg.M0) | reg.span(reg.SCC)
        )  # m0 has a rule of its own
        self._missing_ids = _missing_ids(function, kernel)
        self._partial_writes = set(self._graph.nodes_of(may_keep_part))
        self._uses: dict[_FirstRead, int] = {}
        self._causes: dict[int, _FirstRead] = {}  # for each register that an undefined value has spread to
        self._has_scratch = bool(kernel.scratch_bytes or kernel.descriptor["uses_dynamic_stack"])
        self._scratch_bases = _scratch_bases(kernel, function.isa)
        # After these nodes, only the registers in the set can still be known to be undefined.
        self._hidden_writes = {
            node: _unreached_by_index(self._graph.instructions[node].form, self._isa)
            for node in self._graph.nodes_of(_writes_by_index)
        }
        self._hidden_writes |= dict.fromkeys(self._graph.unfollowed, 0)

    def uses(self) -> dict[_FirstRead, int]:
        """For each first read of an undefined value that goes on to matter, the node at which it does."""
        at_entry = _Undefined(undefined_at_entry(self._kernel, self._isa) & self._followed, {})
        for block, undefined in self._graph.solve_forward(at_entry, self._through, _Undefined.join).items():
            self._through(block, undefined, record=True)
        return self._uses

    def _through(self, block: Block, at_start: _Undefined, *, record: bool = False) -> _Undefined:
        instructions = self._graph.instructions
        hidden_writes = self._hidden_writes
        missing_ids = self._missing_ids
        partial_writes = self._partial_writes
        registers = at_start.registers
        parts = dict(at_start.parts)  # an entry means nothing once its register has left the set
        for position, node in enumerate(block.nodes):
            inst = instructions[node]
            if inst.reads & registers or node in missing_ids or (node in partial_writes and inst.writes & registers):
                spoiled: dict[int, int] = {}
                for part in inst.parts:
                    spoiled |= self._spoiled_by(block, position, part, _Undefined(registers, parts), record)
                registers = (registers & ~inst.writes) | sum(map(reg.span, spoiled))
                parts |= spoiled
            else:
                registers &= ~inst.writes
            if node in hidden_writes:
                registers &= hidden_writes[node]
        parts = {register: bits for register, bits in parts.items() if bits != ALL_BITS and registers >> register & 1}
        return _Undefined(registers, parts)

    def _spoiled_by(
        self, block: Block, position: int, inst: Instruction, undefined: _Undefined, record: bool
    ) -> dict[int, int]:
        """The bits that one of a node's parts leaves undefined in each of its results."""
        node = block.nodes[position]
        if node in self._missing_ids:
            vectors = inst.reads & reg.VGPRS
            cause = _FirstRead(node, vectors or inst.reads, id_dimension=self._missing_ids[node])
            self._causes[inst.operands[0].code] = cause
            return {inst.operands[0].code: ALL_BITS}

        routes = routing(inst, self._isa, constants_among(inst.reads, _preceding(self._function, block, position)))
        used: dict[int, int] = {}
        spreading: dict[int, int] = {}
        read: dict[int, int] = {}  # those that are to blame: an old value that is only kept is not
        for source in dependence(inst, self._isa).sources:
            bits = _undefined_part(source, undefined, routes)
            if not bits or self._is_compilers_habit(inst, source):
                continue
            if _is_use(inst, source, bits, routes):
                used |= bits
            if source.influence in _SPREADING:
                spreading |= bits
                if source.influence is not Influence.KEPT:
                    read |= bits
        spoiled = _spread(inst, spreading, routes, self._followed)
        if record and (blamed := used or read):
            is_partial = any(bits != ALL_BITS for bits in undefined.bits(sum(map(reg.span, blamed))).values())
            cause = self._causes.get(min(blamed), _FirstRead(node, sum(map(reg.span, blamed)), is_partial))
            self._causes |= dict.fromkeys(spoiled, cause)
            if used:
                self._uses.setdefault(cause, node)
        return spoiled

    def _is_compilers_habit(self, inst: Instruction, source: Source) -> bool:
        """Compilers spill undefined registers. They also set scratch up from an offset that they have not enabled."""
        operation = inst.operation
        if operation.name == "s_add_u32":
            return inst.operands[0].code in self._scratch_bases
        if source.influence is not Influence.STORED or operation.unit is not Unit.VMEM or operation.memory is None:
            return False
        may_be_scratch_buffer = self._has_scratch and not inst.form.has_own_format
        space = operation.memory.space
        return space is Space.SCRATCH or (space is Space.BUFFER and may_be_scratch_buffer)


def _scratch_bases(kernel: KernelInfo, isa: Isa) -> list[int]:
    """The registers to which a prologue adds the wave's offset in scratch memory."""
    sgprs = entry_state(kernel.descriptor).sgprs
    bases = [sgprs["private_segment_buffer"].first] if "private_segment_buffer" in sgprs else []
    if not isa.features.scratch_base_in_hardware_register:
        bases.append(reg.FLAT_SCRATCH)
    elif "flat_scratch_init" in sgprs:
        bases.append(sgprs["flat_scratch_init"].first)
    return bases


def _undefined_part(source: Source, undefined: _Undefined, routes: Routing | None) -> dict[int, int]:
    """The undefined bits of each register of a source, as far as they count."""
    part = {register: bits for register, bits in undefined.bits(source.registers).items() if bits & source.bits}
    if routes and source.influence in (Influence.KEPT, Influence.COPIED):
        return {register: bits for register, bits in part.items() if routes.reached({register: bits})}
    if source.influence is Influence.KEPT:
        return {}
    if source.upper is Upper.OFTEN_UNUSED and len(part) != source.registers.bit_count():
        return {}
    return part


def _is_use(inst: Instruction, source: Source, bits: dict[int, int], routes: Routing | None) -> bool:
    """Whether it is a mistake for these bits of a source to be undefined."""
    if source.influence in (Influence.STORED, Influence.ADDRESS):
        return True
    if source.influence in (Influence.COPIED, Influence.POSSIBLE):
        return _sets_exec(inst) and not inst.operation.has(Trait.SELECTS)
    if source.influence is not Influence.COMPUTED:
        return False
    is_masked = routes and inst.operation.has(Trait.MERGES_BITS)
    if routes and is_masked and not any(control for register, control in routes.inputs if register in bits):
        return False  # its mask is a constant after all
    if routes is None or ALL_BITS in bits.values():
        return True
    reached = routes.reached(bits)
    return reached != 0 and reached == routes.reached(dict.fromkeys(reg.members(inst.reads), ALL_BITS))


def _spread(inst: Instruction, sources: dict[int, int], routes: Routing | None, followed: int) -> dict[int, int]:
    """The undefined bits of each result, from those of the sources."""
    if routes is None:
        is_arithmetic = not (inst.operation.memory or inst.operation.has(Trait.PICKS_PARTS) or inst.form.is_dpp)
        return dict.fromkeys(reg.members(inst.writes & followed), ALL_BITS) if sources and is_arithmetic else {}
    reached = routes.reached(sources)
    results = enumerate(reg.members(inst.operands[0].mask & inst.writes & followed))
    return {register: bits for dword, register in results if (bits := (reached >> (32 * dword)) & ALL_BITS)}


def _writes_by_index(form: Form) -> bool:
    """Whether it, or what follows it, can write registers that it does not name."""
    return form.operation.has(Trait.RELATIVE_DESTINATION) or form.operation.name == "s_set_gpr_idx_on"


def _unreached_by_index(form: Form, isa: Isa) -> int:
    """The registers that such writes cannot reach."""
    writes_sgprs = form.operation.has(Trait.RELATIVE_DESTINATION) and form.operation.unit is Unit.SALU
    return 0 if writes_sgprs else isa.sgprs
