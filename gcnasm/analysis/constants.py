"""The few values that an SGPR can hold, where it is made of constants, the program counter and small indices.

A code object is far smaller than 4 GB, so an address in it is known by its low half.
"""

from itertools import product
from math import gcd, prod
from typing import NamedTuple

from gcnasm.analysis.conditions import NO_FACTS, Facts, Impossible
from gcnasm.analysis.definitions import ENTRY, Definitions
from gcnasm.analysis.nodes import Nodes
from gcnasm.analysis.pc_relative import reads_pc
from gcnasm.analysis.terms import ALL_ONES, ARITHMETIC, Formula, Operator, Register, Term, result_of, source_term
from gcnasm.codeobject import CodeObject
from gcnasm.isa import Direction, Instruction, Space, Unit

_MOST_VALUES = 1024
_MOST_INDEX_VALUES = 256
_DEEPEST_CHAIN = 40  # of instructions that each use the result of the one before
_BOUNDS_REACH = 16  # instructions before an index's use, in which a branch that bounds it is looked for
_DWORD = 4  # bytes


class Values(NamedTuple):
    """A register holds one of `bases`, plus an unknown multiple of `stride`."""

    bases: frozenset[int]
    stride: int = 0
    anchors: frozenset[int] = frozenset()  # the nodes of the s_getpc_b64 that they are worked out from

    @property
    def is_exact(self) -> bool:
        return not self.stride

    def union(self, other: "Values") -> "Values":
        bases = self.bases | other.bases
        if len(bases) > _MOST_VALUES:
            return UNKNOWN
        return Values(bases, gcd(self.stride, other.stride), self.anchors | other.anchors)


UNKNOWN = Values(frozenset({0}), stride=1)
_NONE = Values(frozenset())


class Constants:
    """Works values out on demand, back through the definitions of a graph."""

    def __init__(self, nodes: Nodes, definitions: Definitions, code: CodeObject) -> None:
        self._nodes = nodes
        self._definitions = definitions
        self._code = code
        self._results: dict[tuple[int, int], Values] = {}  # by register and the node that writes it
        self._depth = 0

    def before(self, register: int, node: int) -> Values:
        """What a register can hold when a node runs."""
        values = _NONE
        for writer in self._definitions.reaching(register, node):
            written = UNKNOWN if writer == ENTRY else self.written(register, writer)
            values = UNKNOWN if written == UNKNOWN else values.union(written)
            if values == UNKNOWN:
                break
        return values if values.is_exact else self._bounded(register, node) or values

    def written(self, register: int, node: int) -> Values:
        """What a node can put into a register."""
        if (register, node) not in self._results and self._depth < _DEEPEST_CHAIN:
            self._results[register, node] = UNKNOWN  # which is the answer if it depends on itself, round a loop
            self._depth += 1
            self._results[register, node] = self._result(register, node)
            self._depth -= 1
        return self._results.get((register, node), UNKNOWN)

    def _result(self, register: int, node: int) -> Values:
        inst = self._nodes.instructions[node]
        if inst.operation.unit is Unit.SMEM:
            return self._loaded(inst, register, node)
        if reads_pc(inst.operation) and register == inst.operands[0].code:
            return Values(frozenset({self._nodes.addresses[node] + inst.size}), anchors=frozenset({node}))
        is_plain = inst.operation.unit is Unit.SALU and self._nodes.may_write(node) == inst.writes
        return self._evaluate(result_of(inst, self._nodes.addresses[node], register) if is_plain else None, node)

    def _evaluate(self, term: Term | None, node: int) -> Values:
        if isinstance(term, int):
            return Values(frozenset({term}))
        if isinstance(term, Register):
            return self.before(term.code, node)
        if not isinstance(term, Formula):
            return UNKNOWN
        if term.operator is Operator.SELECT:
            condition, if_set, if_clear = (self._evaluate(argument, node) for argument in term.arguments)
            if condition.is_exact and len(condition.bases) == 1:
                return if_clear if 0 in condition.bases else if_set
            return if_set.union(if_clear)
        first, second = (self._evaluate(argument, node) for argument in term.arguments)
        return _combined(term.operator, first, second)

    def _loaded(self, inst: Instruction, register: int, node: int) -> Values:
        """A dword of a table in the code object: one that it never changes, or that the loader fills with an address."""
        access = inst.operation.memory
        base = inst.operand("sbase")
        if base is None or access is None or (access.space, access.direction) != (Space.GLOBAL, Direction.LOAD):
            return UNKNOWN
        places = self.before(base.code, node)
        if not places.is_exact:
            return UNKNOWN
        if index := inst.operand("sindex") or inst.operand("soffset"):
            places = _combined(Operator.ADD, places, self._evaluate(source_term(index), node))
        offset = inst.offset + _DWORD * (register - inst.operands[0].code)
        dwords = {self._dword_at(place + offset) for place in places.bases}
        known = frozenset(dword for dword in dwords if dword is not None)
        return Values(known) if places.is_exact and None not in dwords else UNKNOWN

    def _dword_at(self, address: int) -> int | None:
        section = self._code.section_at(address, _DWORD)
        if section is None:
            return None
        for relocation in self._code.relocations:
            if relocation.offset == address:
                return (relocation.symbol.address + relocation.addend) & ALL_ONES
        start = address - section.address
        return None if section.is_writable else int.from_bytes(section.data[start : start + _DWORD], "little")

    def is_ruled_out(self, node: int) -> bool:
        """Whether the branches just before a node can never lead to it, since they test constants."""
        return self._facts_before(node, unchanged=0) is None

    def _facts_before(self, node: int, unchanged: int) -> Facts | None:
        """What the branches on the only way to a node say, back to a write of some registers. None if that is impossible."""
        nodes = self._nodes
        facts = NO_FACTS
        for _ in range(_BOUNDS_REACH):
            predecessors = nodes.predecessors[node]
            if len(predecessors) != 1 or nodes.may_write(predecessors[0]) & unchanged:
                break
            try:
                facts = facts.before_instruction(nodes, predecessors[0]).with_branch(nodes, predecessors[0], node)
            except Impossible:
                return None
            node = predecessors[0]
        return facts

    def _bounded(self, register: int, node: int) -> Values | None:
        """The values that the branches just before a node leave to a register, if they are few."""
        facts = self._facts_before(node, unchanged=1 << register)
        fact = facts.by_term.get(Register(register)) if facts else None
        if fact is None or fact.allowed.size > _MOST_INDEX_VALUES:
            return None
        return Values(frozenset(value for run in fact.allowed.runs for value in run))


def _combined(operator: Operator, first: Values, second: Values) -> Values:
    if prod(len(values.bases) for values in (first, second)) > _MOST_VALUES:
        return UNKNOWN
    bases = frozenset(ARITHMETIC[operator](a, b) for a, b in product(first.bases, second.bases))
    if operator is Operator.ADD or (first.is_exact and second.is_exact):
        return Values(bases, gcd(first.stride, second.stride), first.anchors | second.anchors)
    if first.is_exact and operator in (Operator.MULTIPLY, Operator.AND, Operator.MINIMUM):
        first, second = second, first
    if not second.is_exact or len(second.bases) != 1:
        return UNKNOWN

    (constant,) = second.bases
    if operator in (Operator.MULTIPLY, Operator.SHIFT_LEFT):
        return Values(bases, ARITHMETIC[operator](first.stride, constant))
    if operator is Operator.MINIMUM and constant < _MOST_INDEX_VALUES:
        return Values(frozenset(range(constant + 1)))
    if operator is Operator.AND and constant:
        step = constant & -constant
        if constant // step < _MOST_INDEX_VALUES:
            return Values(frozenset(value for value in range(0, constant + 1, step) if not value & ~constant))
    return UNKNOWN
