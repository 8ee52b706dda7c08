"""Which registers hold the kernarg pointer, and which may hold an address in the LDS aperture."""

from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.codeobject import KernelInfo
from gcnasm.isa import Instruction
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import HardwareRegister, hardware_field

_QUEUE_APERTURE = 0x40  # group_segment_aperture_base_hi, in amd_queue_t


class _Held(NamedTuple):
    """Sets of registers. A pointer is known by its low half, on every path; the aperture, on any."""

    kernarg: int
    queue: int
    aperture: int


class Pointers:
    def __init__(self, graph: Graph, kernel: KernelInfo | None) -> None:
        self.kernarg_loads: list[int] = []  # the nodes that load from the kernarg pointer plus a constant
        self.may_be_lds: set[int] = set()  # flat instructions
        self._graph = graph
        self._hidden = [one.offset for one in kernel.arguments if one.kind == "hidden_shared_base"] if kernel else []
        entry = kernel.descriptor.entry_sgprs() if kernel else {}
        first = _Held(
            *(reg.span(entry[name].first) if name in entry else 0 for name in ("kernarg_segment_ptr", "queue_ptr")), 0
        )  # type: ignore[call-arg]

        def join(a: _Held, b: _Held) -> _Held:
            return _Held(a.kernarg & b.kernarg, a.queue & b.queue, a.aperture | b.aperture)

        for block, held in graph.solve(first, self._through, join):
            self._through(block, held, record=True)

    def _through(self, block: Block, held: _Held, *, record: bool = False) -> _Held:
        kernarg, queue, aperture = held
        for node in block.nodes:
            inst = self._graph.instructions[node]
            if not (inst.reads | inst.writes) & (kernarg | queue | aperture) and not inst.uses_aperture:
                continue
            base = inst.operand("sbase") if inst.mnemonic.startswith("s_load") and inst.operand("offset") else None
            from_kernarg, from_queue = (bool(base and pointers >> base.code & 1) for pointers in (kernarg, queue))
            if record and from_kernarg:
                self.kernarg_loads.append(node)
            if record and inst.encoding.name == "FLAT" and inst.mask("addr") & aperture:
                self.may_be_lds.add(node)
            gains = self._aperture_in(inst, aperture, self._hidden * from_kernarg + [_QUEUE_APERTURE] * from_queue)
            kernarg, queue = (pointers & ~inst.writes | _copied(inst, pointers) for pointers in (kernarg, queue))
            aperture = aperture & ~inst.writes | gains
        return _Held(kernarg, queue, aperture)

    @staticmethod
    def _aperture_in(inst: Instruction, aperture: int, offsets: list[int]) -> int:
        """The registers that an instruction fills from the aperture's base. `offsets` says where a load finds it."""
        result = inst.operands[0] if inst.operands and "w" in inst.operands[0].slot.access else None
        if result is None or inst.mnemonic.startswith(("v_cmp", "v_writelane")):
            return 0
        if inst.form.traits & {"load", "store"}:
            return sum(
                reg.span(result.code + (at - inst.offset) // 4)
                for at in offsets
                if 0 <= at - inst.offset < 4 * result.dwords
            )
        if inst.mnemonic == "s_getreg_b32":
            register, bits = hardware_field(inst.field("simm16"))
            return result.mask * (register == HardwareRegister.SH_MEM_BASES and bits.low + bits.width > 16)
        return result.mask * bool(inst.uses_aperture or inst.reads & aperture)


def _copied(inst: Instruction, pointers: int) -> int:
    is_copy = inst.mnemonic in ("s_mov_b64", "s_mov_b32") and pointers >> inst.operands[1].code & 1
    return reg.span(inst.operands[0].code) if is_copy else 0
