"""Which registers of a function may be overwritten at each of its instructions, and what some of the others hold."""

from functools import cached_property

from gcnasm.analysis.definitions import ENTRY
from gcnasm.analysis.graph import Block
from gcnasm.analysis.known_bits import KnownBits, add, known_addresses
from gcnasm.analysis.liveness import exits_of, live_registers
from gcnasm.frontend.rewriting.room import ENOUGH_ALIGNMENT
from gcnasm.isa import Instruction, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

EVERY_REGISTER = reg.span(0, reg.END)
_SPECIAL_REGISTERS = reg.span(reg.FLAT_SCRATCH, reg.V0 - reg.FLAT_SCRATCH)
_INDEXING_ON = "s_set_gpr_idx_on"
_INDEXING_OFF = "s_set_gpr_idx_off"


class FreeRegisters:
    """Sets of registers are as in isa/registers.py."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._graph = function.graph

    def live_before(self, node: int) -> int:
        """In any lane."""
        return self._live[self._graph.addresses[node]]

    def live_after(self, node: int) -> int:
        live = self._reserved | (self._allocated if node in self._exits else 0)
        for successor in self._graph.successors[node]:
            live |= self.live_before(successor)
        return live

    def taken(self, node: int) -> int:
        """All that a rewrite of an instruction must leave alone."""
        inst = self._function[node]
        return self.live_before(node) | self.live_after(node) | inst.writes | self._loading[node]

    @cached_property
    def ever_taken(self) -> int:
        """Those that the function, or code that it may lead to, can use at all."""
        return self._function.used_registers | self._reserved | (self._allocated if self._exits else 0)

    def is_indexed(self, node: int) -> bool:
        """Whether s_set_gpr_idx_on may be in effect, so that further vector instructions would be indexed too."""
        return node in self._indexed_nodes

    def m0_has_no_limit(self, node: int) -> bool:
        """Whether m0 is -1 at a node, given that a kernel starts by setting it so."""
        writers = self._function.definitions.reaching(reg.M0, node)
        return all(bool(self._function.kernel) if at == ENTRY else _sets_all_ones(self._function[at]) for at in writers)

    def lds_alignment(self, node: int) -> int:
        """Of an access to LDS. Where it has two offsets, those are whole elements."""
        inst = self._function[node]
        access = inst.operation.memory
        if access is None or node not in self._addresses:
            return ENOUGH_ALIGNMENT
        return add(self._addresses[node], KnownBits.of(0 if access.pair_stride else inst.offset)).alignment

    @cached_property
    def _addresses(self) -> dict[int, KnownBits]:
        return known_addresses(self._graph, {})

    @cached_property
    def _allocated(self) -> int:
        """What other code may read. A function that is no kernel cannot tell which registers its callers have."""
        kernel = self._function.kernel
        if kernel is None:
            return EVERY_REGISTER
        sgprs = self._function.context.declared(kernel, "next_free_sgpr") or kernel.descriptor.sgprs
        return reg.span(0, sgprs) | _SPECIAL_REGISTERS | reg.span(reg.V0, kernel.descriptor.accum_offset)

    @cached_property
    def _exits(self) -> set[int]:
        return exits_of(self._graph)

    @cached_property
    def _reserved(self) -> int:
        """An instruction whose operand is chosen by an index may reach any register of that file."""
        reserved = 0
        for form in self._graph.by_form:
            operation = form.operation
            if operation.has(Trait.RELATIVE_SOURCE, Trait.RELATIVE_DESTINATION):
                reserved |= reg.SGPRS if operation.unit is Unit.SALU else reg.VGPRS
            elif operation.name == _INDEXING_ON:
                reserved |= reg.VGPRS
        return reserved & self._allocated

    @cached_property
    def _live(self) -> dict[int, int]:
        if self._function.kernel:
            return live_registers(self._graph, read_elsewhere=self._allocated)
        return live_registers(self._graph, filled=EVERY_REGISTER, read_elsewhere=EVERY_REGISTER)

    @cached_property
    def _loading(self) -> dict[int, int]:
        """Before each node, those that a load may yet land in. They need not be live: nothing may ever read them.

        A load is over at a wait for 0 on its counter, or once its register has been used.
        """
        graph = self._graph
        isa = graph.isa
        loading: dict[int, int] = {}

        def through(block: Block, at_start: tuple[int, ...]) -> tuple[int, ...]:
            by_counter = dict(zip(isa.counters, at_start, strict=True))
            for node in block.nodes:
                inst = graph.instructions[node]
                loading[node] = 0
                wait = isa.wait_of(inst) or {}
                counters = isa.counters_for(inst.operation)
                for counter, registers in by_counter.items():
                    loading[node] |= registers
                    registers &= 0 if wait.get(counter) == 0 else ~(inst.reads | inst.writes)
                    by_counter[counter] = registers | (inst.writes if counter in counters else 0)
            return tuple(by_counter.values())

        graph.solve_forward((0,) * len(isa.counters), through, lambda a, b: tuple(map(int.__or__, a, b)))
        return loading

    @cached_property
    def _indexed_nodes(self) -> set[int]:
        starts = self._graph.nodes_of(lambda form: form.operation.name == _INDEXING_ON)
        return set(self._graph.reached(starts, lambda node: self._function[node].operation.name == _INDEXING_OFF))


def _sets_all_ones(inst: Instruction) -> bool:
    return inst.operation.name == "s_mov_b32" and inst.operands[1].constant in (-1, 0xFFFFFFFF)
