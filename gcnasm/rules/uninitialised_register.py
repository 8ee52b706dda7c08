"""An instruction computes with a register that nothing has written, on any path, and that the descriptor does not fill.

Such a register holds what an earlier wave left there. The usual causes are a sum that was never zeroed, and a workgroup
or work-item id that the descriptor does not enable. Copying such a value is harmless in itself, and compilers do it, so
that is reported only when the copy is then computed with or stored. Selecting, masking or packing one is not reported.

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
from typing import NamedTuple

from gcnasm.analysis import Block
from gcnasm.analysis.undefined import Influence, Source, Upper, dependence, undefined_at_entry
from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.entry_state import entry_state
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Flow, Form, Instruction, Space, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "uninitialised-register"
_REPORTED = (Influence.COMPUTED, Influence.STORED, Influence.ADDRESS)
_LIKELY_ENTRY_SGPRS = 20  # one below this may have been meant as an SGPR that the descriptor fills


class _FirstRead(NamedTuple):
    """Where an undefined value is first read, which is where it is reported."""

    node: int
    registers: int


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
        registers = reg.describe_registers(read.registers)
        message = f"{function[read.node].mnemonic} reads {registers}, which nothing has written"
        note = function.note(user, f"its value is used by {function[user].mnemonic}") if user != read.node else None
        yield function.finding(read.node, NAME, message, _hint(kernel, read.registers), note)


def _hint(kernel: KernelInfo, registers: int) -> str:
    entry = entry_state(kernel.descriptor)
    lowest = next(reg.members(registers))
    dimension = lowest - reg.V0
    if dimension in (1, 2) and not entry.ids_are_packed:
        return (
            f"write it first; or if it is meant as a work-item id, set .amdhsa_system_vgpr_workitem_id to {dimension}"
        )
    if lowest < _LIKELY_ENTRY_SGPRS:
        filled = [f"{reg.register_name(sgprs.first, sgprs.dwords)} is {name}" for name, sgprs in entry.sgprs.items()]
        return (
            "write it first, or enable what it should hold, as with .amdhsa_system_sgpr_workgroup_id_y 1; "
            f"now {', '.join(filled) or 'no SGPR is filled'}"
        )
    return "write it first"


class _Search:
    """Follows the set of registers that are undefined on every path, and what is made from them."""

    def __init__(self, function: Function, kernel: KernelInfo) -> None:
        self._graph = function.graph
        self._isa = function.isa
        self._kernel = kernel
        self._followed = reg.SGPRS | reg.VGPRS | reg.AGPRS | function.isa.vcc  # m0 has a rule of its own
        self._uses: dict[_FirstRead, int] = {}
        self._causes: dict[int, _FirstRead] = {}  # for each register that an undefined value has spread to
        self._has_scratch = bool(kernel.scratch_bytes or kernel.descriptor["uses_dynamic_stack"])
        self._scratch_bases = [reg.FLAT_SCRATCH]
        if buffer := entry_state(kernel.descriptor).sgprs.get("private_segment_buffer"):
            self._scratch_bases.append(buffer.first)
        # After these nodes, only the registers in the set can still be known to be undefined.
        self._hidden_writes = {
            node: _unreached_by_index(self._graph.instructions[node].form)
            for node in self._graph.nodes_of(_writes_by_index)
        }
        self._hidden_writes |= dict.fromkeys(self._graph.unfollowed, 0)

    def uses(self) -> dict[_FirstRead, int]:
        """For each first read of an undefined value that goes on to matter, the node at which it does."""
        at_entry = undefined_at_entry(self._kernel, self._isa) & self._followed
        for block, undefined in self._graph.solve_forward(at_entry, self._through, int.__and__).items():
            self._through(block, undefined, record=True)
        return self._uses

    def _through(self, block: Block, undefined: int, *, record: bool = False) -> int:
        instructions = self._graph.instructions
        hidden_writes = self._hidden_writes
        for node in block.nodes:
            inst = instructions[node]
            if inst.reads & undefined:
                undefined = (undefined & ~inst.writes) | self._spoiled_by(node, undefined, record)
            else:
                undefined &= ~inst.writes
            if node in hidden_writes:
                undefined &= hidden_writes[node]
        return undefined

    def _spoiled_by(self, node: int, undefined: int, record: bool) -> int:
        """The results that a node leaves undefined, given that it reads some undefined register."""
        inst = self._graph.instructions[node]
        copied = 0
        used = 0
        for source in dependence(inst, self._isa).sources:
            if source.influence is Influence.COPIED:
                copied |= _undefined_part(source, undefined)
            elif source.influence in _REPORTED and not self._is_compilers_habit(inst, source):
                used |= _undefined_part(source, undefined)
        read = copied | used
        if not read:
            return 0
        spoiled = 0 if inst.operation.memory else inst.writes & self._followed
        if record:
            cause = self._causes.get(next(reg.members(read)), _FirstRead(node, read))
            self._causes |= dict.fromkeys(reg.members(spoiled), cause)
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


def _undefined_part(source: Source, undefined: int) -> int:
    """The undefined registers of a source, as far as they count."""
    part = source.registers & undefined
    if source.upper is Upper.OFTEN_UNUSED and part != source.registers:
        return 0
    return part


def _writes_by_index(form: Form) -> bool:
    """Whether it, or what follows it, can write registers that it does not name."""
    return form.operation.has(Trait.RELATIVE_DESTINATION) or form.operation.name == "s_set_gpr_idx_on"


def _unreached_by_index(form: Form) -> int:
    """The registers that such writes cannot reach."""
    writes_sgprs = form.operation.has(Trait.RELATIVE_DESTINATION) and form.operation.unit is Unit.SALU
    return 0 if writes_sgprs else reg.SGPRS
