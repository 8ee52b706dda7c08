"""Which registers hold the kernarg pointer, and which may hold an address in the LDS aperture."""

from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.entry_state import entry_state
from gcnasm.isa import Direction, Instruction, Space, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import HardwareRegister, hardware_field

_APERTURE_IN_QUEUE = 0x40  # the offset of group_segment_aperture_base_hi, in amd_queue_t
_SHARED_BASE_BITS = 0xFFFF_0000  # of SH_MEM_BASES
_DWORD = 4  # bytes


class PointerUses(NamedTuple):
    """The instructions that use those pointers, as nodes."""

    kernarg_loads: list[int]  # loads from the kernarg pointer plus a constant
    may_be_lds: set[int]  # flat instructions whose address may lie in LDS


class _Holders(NamedTuple):
    """The sets of registers that hold each value at some point. A pointer is known by its low half."""

    kernarg: int  # on every path
    queue: int  # on every path
    aperture: int  # on some path, the base of the LDS aperture or a value that is made from it

    def join(self, other: "_Holders") -> "_Holders":
        return _Holders(self.kernarg & other.kernarg, self.queue & other.queue, self.aperture | other.aperture)


def pointer_uses(graph: Graph, kernel: KernelInfo | None) -> PointerUses:
    """A function that is not a kernel starts with no known pointer."""
    analysis = _Analysis(graph, kernel)
    graph.solve_forward(_at_entry(kernel), analysis.through, _Holders.join)
    by_block = [analysis.uses[block] for block in graph.blocks]
    kernarg_loads = [node for uses in by_block for node in uses.kernarg_loads]
    return PointerUses(kernarg_loads, may_be_lds={node for uses in by_block for node in uses.may_be_lds})


def _at_entry(kernel: KernelInfo | None) -> _Holders:
    sgprs = entry_state(kernel.descriptor).sgprs if kernel else {}
    low_halves = {name: reg.span(registers.first) for name, registers in sgprs.items()}
    return _Holders(kernarg=low_halves.get("kernarg_segment_ptr", 0), queue=low_halves.get("queue_ptr", 0), aperture=0)


class _Analysis:
    """Follows the holders through the blocks of one graph."""

    def __init__(self, graph: Graph, kernel: KernelInfo | None) -> None:
        self._graph = graph
        arguments = kernel.arguments if kernel else ()
        self._aperture_in_kernarg = [argument.offset for argument in arguments if argument.kind == "hidden_shared_base"]
        self._has_flat = any(_is_flat(graph.instructions[nodes[0]]) for nodes in graph.by_form.values())
        self.uses: dict[Block, PointerUses] = {}

    def through(self, block: Block, holders: _Holders) -> _Holders:
        """The holders at a block's end, from those at its start. The uses on the way are kept in `uses`."""
        uses = self.uses[block] = PointerUses(kernarg_loads=[], may_be_lds=set())
        watched = holders.kernarg | holders.queue | holders.aperture
        for node in block.nodes:
            inst = self._graph.instructions[node]
            if not ((inst.reads | inst.writes) & watched or (self._has_flat and inst.uses_aperture)):
                continue
            if _loads_from(inst, holders.kernarg):
                uses.kernarg_loads.append(node)
            if _is_flat(inst) and inst.mask("addr") & holders.aperture:
                uses.may_be_lds.add(node)
            holders = _Holders(
                kernarg=_pointers_after(inst, holders.kernarg),
                queue=_pointers_after(inst, holders.queue),
                aperture=(holders.aperture & ~inst.writes) | self._aperture_results(inst, holders),
            )
            watched = holders.kernarg | holders.queue | holders.aperture
        return holders

    def _aperture_results(self, inst: Instruction, holders: _Holders) -> int:
        """The registers that an instruction fills from the aperture's base."""
        operation = inst.operation
        if inst.pair:
            return sum(self._aperture_results(part, holders) for part in inst.pair)
        if not inst.operands or "w" not in inst.operands[0].slot.access:
            return 0
        if operation.has(Trait.COMPARE) or operation.name == "v_writelane_b32":
            return 0  # a mask is no address, and nor is a VGPR into which SGPRs are spilled
        if operation.memory is not None:
            offsets = []
            if _loads_from(inst, holders.kernarg):
                offsets += self._aperture_in_kernarg
            if _loads_from(inst, holders.queue):
                offsets.append(_APERTURE_IN_QUEUE)
            return _registers_loaded_from(inst, offsets)
        if operation.name == "s_getreg_b32":
            register, bits = hardware_field(inst.field("simm16"))
            gives_aperture = register == HardwareRegister.SH_MEM_BASES and bool(bits.mask & _SHARED_BASE_BITS)
        else:
            gives_aperture = inst.uses_aperture or bool(inst.reads & holders.aperture)
        return inst.operands[0].mask if gives_aperture else 0


def _is_flat(inst: Instruction) -> bool:
    access = inst.operation.memory
    return access is not None and access.space is Space.FLAT


def _loads_from(inst: Instruction, pointers: int) -> bool:
    """Whether it is a scalar load from one of these pointers plus a constant."""
    access = inst.operation.memory
    if access is None or access.space is not Space.GLOBAL or access.direction is not Direction.LOAD:
        return False
    base = inst.operand("sbase")
    return base is not None and inst.operand("offset") is not None and bool(pointers & reg.span(base.code))


def _registers_loaded_from(load: Instruction, offsets: list[int]) -> int:
    """Those of a scalar load's results that come from these offsets past its pointer."""
    result = load.operands[0]
    registers = 0
    for offset in offsets:
        dword = (offset - load.offset) // _DWORD
        if 0 <= dword < result.dwords:
            registers |= reg.span(result.code + dword)
    return registers


def _pointers_after(inst: Instruction, pointers: int) -> int:
    """The holders of a pointer after an instruction, which may overwrite it or copy it."""
    after = pointers & ~inst.writes
    if inst.operation.unit is Unit.SALU and inst.operation.has(Trait.COPY):
        destination, source = inst.operands
        if pointers & reg.span(source.code):
            after |= reg.span(destination.code)
    return after
