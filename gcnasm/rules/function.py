"""What a flow rule looks at: a kernel or another function, with its control-flow graph and the analyses of that."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gcnasm.analysis import Graph
from gcnasm.analysis.clauses import clauses
from gcnasm.analysis.constants import Constants
from gcnasm.analysis.definitions import Definitions
from gcnasm.analysis.in_flight import EarlyUse, early_uses
from gcnasm.analysis.lds_loads import LdsLoads
from gcnasm.analysis.paths import PathFinder
from gcnasm.analysis.pc_relative import reads_pc
from gcnasm.analysis.pointers import PointerUses, pointer_uses
from gcnasm.analysis.preload import Prologue, prologue_of
from gcnasm.assembler import StatementMap
from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import Diagnostic, Fix, Note, Severity
from gcnasm.frontend import Kind, Statement
from gcnasm.isa import Instruction
from gcnasm.rules.context import LintContext


class Function:
    """All the code that can run from one entry. `function[node]` is the instruction at a node of its graph."""

    def __init__(self, context: LintContext, name: str, entry: int, kernel: KernelInfo | None, graph: Graph) -> None:
        assert context.code
        self.context = context
        self.code = context.code
        self.target = context.target
        self.isa = graph.isa
        self.name = name
        self.entry = entry
        self.kernel = kernel  # None for a function that is not one
        self.graph = graph

    def __getitem__(self, node: int) -> Instruction:
        return self.graph.instructions[node]

    @cached_property
    def pointer_uses(self) -> PointerUses:
        return pointer_uses(self.graph, self.kernel)

    @cached_property
    def used_registers(self) -> int:
        """The set of all that it reads or writes."""
        used = 0
        for inst in self.graph.instructions:
            used |= inst.reads | inst.writes
        return used

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(self.graph)

    @cached_property
    def constants(self) -> Constants:
        return Constants(self.graph, self.definitions, self.code)

    @cached_property
    def paths(self) -> PathFinder:
        return PathFinder(self.graph)

    @cached_property
    def early_uses(self) -> list[EarlyUse]:
        lds_loads = LdsLoads(self.graph, self.definitions, self.kernel)
        return early_uses(self.graph, self.paths, lds_loads, self.pointer_uses.may_be_lds)

    @cached_property
    def clause_starts(self) -> dict[int, int]:
        """For each node in a clause, that of its s_clause."""
        return {node: start for start, members in clauses(self.graph).items() for node in members}

    def text(self, node: int) -> str:
        """An instruction, with the source's names for its registers if it has any."""
        statement = self.statement(node)
        has_registers = any(operand.is_register for operand in self[node].operands)
        if has_registers and statement and statement.kind is Kind.INSTRUCTION and statement.values:
            return " ".join(statement.text.split())
        return self.isa.format(self[node])

    def statement(self, node: int) -> Statement | None:
        """The one that made a node's instruction, if there is a source."""
        return self._statement_at(self.graph.addresses[node])

    def describe(self, registers: int, node: int) -> str:
        """Names a set of registers as the source does at a node."""
        return self.code.describe_registers(registers, self.graph.addresses[node])

    def is_written_as_instruction(self, address: int) -> bool:
        """Whether a source has an instruction at an address, and not data or padding. In a binary that is not known."""
        statement = self._statement_at(address)
        return statement is not None and statement.kind is Kind.INSTRUCTION

    def note(self, node: int, message: str) -> Note:
        return self.code.note(self.name, self.entry, self.graph.addresses[node], message)

    def finding(
        self,
        node: int,
        rule: str,
        message: str,
        help: str | None = None,
        *notes: Note | None,
        severity: Severity = "error",
        insert: tuple[str, ...] = (),
        variety: str = "",
    ) -> Diagnostic:
        """A finding at a node. `insert` holds the instructions that fix it when they are put before the node.

        Nothing may be put into a clause, so before the first of a clause they go before its s_clause.
        """
        address = self.graph.addresses[node]
        related = tuple(note for note in notes if note)
        finding = self.code.finding(self.name, self.entry, address, rule, message, help, related, severity)
        start = self.clause_starts.get(node) if insert else None
        if start is None:
            fix = Fix(insert) if insert and self._can_insert_before(node) else None
        elif start in self.graph.predecessors[node]:
            fix = Fix(further=(self.finding(start, rule, message, insert=insert),))
        else:
            fix = None
        return replace(finding, fix=fix, variety=variety)

    def _statement_at(self, address: int) -> Statement | None:
        source_map = self.code.source_map
        return source_map.statement(address) if isinstance(source_map, StatementMap) else None

    def _can_insert_before(self, node: int) -> bool:
        source_map = self.code.source_map
        if not isinstance(source_map, StatementMap) or not source_map.starts_statement(self.graph.addresses[node]):
            return False
        if any(reads_pc(self[earlier].operation) for earlier in self.graph.predecessors[node]):
            return False  # the +4 of `symbol@rel32@lo+4` counts on the addition coming next
        if any(self.graph.addresses[node] in table for table in self.graph.jump_tables):
            return False
        return self._branches_are_instructions and self.context.can_move_code

    @cached_property
    def _branches_are_instructions(self) -> bool:
        """A branch that is written with `.long` has a fixed distance."""
        branches = self.graph.nodes_of(lambda form: form.has_label)
        return all(self.is_written_as_instruction(self.graph.addresses[node]) for node in branches)


class _Entry(NamedTuple):
    """Where a kernel or a function begins."""

    name: str
    address: int
    kernel: KernelInfo | None = None


def functions_of(context: LintContext) -> Iterator[Function]:
    """The kernels, and then the functions that none of them calls. With neither, each code section from its start."""
    code = context.code
    assert code
    entries = [_Entry(kernel.name, kernel.entry, kernel) for kernel in context.kernels]
    entries += [_Entry(symbol.name, symbol.address) for symbol in context.function_symbols]
    if not entries:
        entries = [
            _Entry(section.name, section.address) for section in code.sections if section.is_code and section.size
        ]

    kernel_starts = {kernel.entry for kernel in context.kernels}
    function_ends = {symbol.address + symbol.size for symbol in context.function_symbols if symbol.size}
    stops = frozenset(kernel_starts | function_ends)
    reached: set[int] = set()
    for name, address, kernel in entries:
        if kernel or address not in reached:
            stays_apart = kernel and prologue_of(code, kernel) is Prologue.STAYS_APART
            start = kernel.first_address if kernel and stays_apart else address
            graph = Graph(code, start, stops, context.wave_sizes.isa_at(address))
            reached.update(graph.addresses)
            yield Function(context, name, address, kernel, graph)
