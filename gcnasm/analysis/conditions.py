"""What the branches on a path say of the scalar registers, followed backwards.

To take a branch one way is a fact about SCC, VCC or EXEC. Going back over the instruction that wrote the register turns
that into a fact about its sources, so two tests of one value end up as facts about the same term. If those leave it no
possible value, no wave can take the path.
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from gcnasm.analysis.nodes import Nodes
from gcnasm.analysis.terms import (
    ALL_ONES,
    Formula,
    Operator,
    Register,
    Term,
    any_bits,
    combine,
    registers_in,
    result_of,
)
from gcnasm.isa import Condition, Flow
from gcnasm.isa import registers as reg

_END = ALL_ONES + 1
_SIGN = 1 << 31
_LARGEST_TERM = 12  # operators; a fact about a larger one is forgotten
_COMPARISONS = (Operator.EQUAL, Operator.BELOW, Operator.LESS)


class Numbers(NamedTuple):
    """A set of unsigned dwords."""

    runs: tuple[range, ...]  # in order, and none is empty

    @classmethod
    def of(cls, runs: Iterable[range]) -> "Numbers":
        return cls(tuple(sorted((run for run in runs if run), key=lambda run: run.start)))

    @classmethod
    def only(cls, number: int) -> "Numbers":
        return cls((range(number, number + 1),))

    @property
    def size(self) -> int:
        return sum(map(len, self.runs))

    def has(self, number: int) -> bool:
        return any(number in run for run in self.runs)

    def intersection(self, other: "Numbers") -> "Numbers":
        return Numbers.of(range(max(a.start, b.start), min(a.stop, b.stop)) for a in self.runs for b in other.runs)

    def complement(self) -> "Numbers":
        starts = [0, *(run.stop for run in self.runs)]
        stops = [*(run.start for run in self.runs), _END]
        return Numbers.of(map(range, starts, stops))

    def plus(self, step: int) -> "Numbers":
        """Each number with a step added, as a dword wraps."""
        step %= _END
        below = (range(run.start + step, min(run.stop + step, _END)) for run in self.runs)
        wrapped = (range(max(run.start + step - _END, 0), run.stop + step - _END) for run in self.runs)
        return Numbers.of([*below, *wrapped])


_ZERO = Numbers.only(0)
_NONZERO = _ZERO.complement()


class Fact(NamedTuple):
    """The values that a term can have, and the nodes of the branches that say so."""

    allowed: Numbers
    branches: frozenset[int]


class Impossible(Exception):
    """No wave can take a path, because of these branches on it."""

    def __init__(self, branches: frozenset[int]) -> None:
        super().__init__()
        self.branches = branches


class Facts:
    """All that must hold at one point, for a wave to take the rest of a path. It never changes."""

    def __init__(self, by_term: dict[Term, Fact] | None = None) -> None:
        self.by_term = by_term or {}
        self.registers = 0  # the set that the facts are about
        for term in self.by_term:
            self.registers |= registers_in(term)
        self.key: Hashable = frozenset((term, fact.allowed) for term, fact in self.by_term.items())

    def before_instruction(self, nodes: Nodes, node: int) -> "Facts":
        """What must hold before a node, for these to hold after it. Raises Impossible."""
        written = nodes.may_write(node) & self.registers
        if not written:
            return self
        inst = nodes.instructions[node]
        results = {
            register: result_of(inst, nodes.addresses[node], register) if inst.writes & reg.span(register) else None
            for register in reg.members(written)
        }
        by_term = {term: fact for term, fact in self.by_term.items() if not registers_in(term) & written}
        for term, fact in self.by_term.items():
            earlier = _substituted(term, results) if registers_in(term) & written else None
            if earlier is not None:
                _add(by_term, earlier, fact)
        return Facts(by_term)

    def with_branch(self, nodes: Nodes, node: int, successor: int) -> "Facts":
        """These, and what must hold before a node for it to lead to one of its successors. Raises Impossible."""
        test = _test_of(nodes, node, nodes.addresses[successor])
        if test is None:
            return self
        by_term = dict(self.by_term)
        _add(by_term, test.term, Fact(test.allowed, frozenset({node})))
        return Facts(by_term)


NO_FACTS = Facts()


class _Test(NamedTuple):
    term: Term
    allowed: Numbers


class _Tested(NamedTuple):
    """What a conditional branch looks at."""

    register: int
    is_mask: bool
    is_taken_if_zero: bool


_TESTED = {
    Condition.SCC_CLEAR: _Tested(reg.SCC, is_mask=False, is_taken_if_zero=True),
    Condition.SCC_SET: _Tested(reg.SCC, is_mask=False, is_taken_if_zero=False),
    Condition.VCC_ZERO: _Tested(reg.VCC, is_mask=True, is_taken_if_zero=True),
    Condition.VCC_NONZERO: _Tested(reg.VCC, is_mask=True, is_taken_if_zero=False),
    Condition.EXEC_ZERO: _Tested(reg.EXEC, is_mask=True, is_taken_if_zero=True),
    Condition.EXEC_NONZERO: _Tested(reg.EXEC, is_mask=True, is_taken_if_zero=False),
}


def facts_for_falling_through(nodes: Nodes, node: int) -> Facts:
    """What must hold before a node, for a wave to go on to the bytes after it."""
    test = _test_of(nodes, node, nodes.addresses[node] + nodes.instructions[node].size)
    return NO_FACTS if test is None else Facts({test.term: Fact(test.allowed, frozenset({node}))})


def _test_of(nodes: Nodes, node: int, destination: int) -> _Test | None:
    inst = nodes.instructions[node]
    operation = inst.operation
    following = nodes.addresses[node] + inst.size
    if operation.flow in (Flow.INDIRECT_JUMP, Flow.INDIRECT_CALL):
        is_past_call = operation.flow is Flow.INDIRECT_CALL and destination == following
        return None if is_past_call else _Test(Register(inst.operands[-1].code), Numbers.only(destination))
    if operation.condition not in _TESTED or inst.branch_target(nodes.addresses[node]) == following:
        return None
    tested = _TESTED[operation.condition]
    dwords = nodes.isa.mask_dwords if tested.is_mask else 1
    term = any_bits([Register(tested.register + dword) for dword in range(dwords)])
    assert term is not None
    is_taken = destination != following
    return _Test(term, _ZERO if is_taken == tested.is_taken_if_zero else _NONZERO)


def _substituted(term: Term, results: dict[int, Term | None]) -> Term | None:
    if isinstance(term, Register):
        return results.get(term.code, term)
    if isinstance(term, int):
        return term
    arguments = [_substituted(argument, results) for argument in term.arguments]
    known = [argument for argument in arguments if argument is not None]
    return combine(term.operator, *known) if len(known) == len(arguments) else None


def _add(by_term: dict[Term, Fact], term: Term, fact: Fact) -> None:
    """Adds a fact, as one about the simplest terms that say the same."""
    if isinstance(term, int):
        if not fact.allowed.has(term):
            raise Impossible(fact.branches)
        return
    if isinstance(term, Formula):
        simpler = _simpler_tests(term, fact.allowed)
        if simpler is not None:
            for test in simpler:
                _add(by_term, test.term, Fact(test.allowed, fact.branches))
            return
        if term.size > _LARGEST_TERM:
            return
    if other := by_term.get(term):
        allowed = fact.allowed.intersection(other.allowed)
        fact = other if allowed == other.allowed else Fact(allowed, fact.branches | other.branches)
    if not fact.allowed.runs:
        raise Impossible(fact.branches)
    by_term[term] = fact


_NEVER = [_Test(0, _NONZERO)]


def _simpler_tests(formula: Formula, allowed: Numbers) -> list[_Test] | None:
    """Tests of a formula's arguments that say all that a test of the formula does, or None if there are none."""
    first, second = formula.arguments[:2]
    if formula.operator is Operator.ADD and isinstance(second, int):
        return [_Test(first, allowed.plus(-second))]
    if formula.operator is Operator.SELECT:
        third = formula.arguments[2]
        if isinstance(second, int) and not allowed.has(second):
            return [_Test(first, _ZERO), _Test(third, allowed)]
        if isinstance(third, int) and not allowed.has(third):
            return [_Test(first, _NONZERO), _Test(second, allowed)]
    if formula.operator is Operator.OR and first == second:
        return [_Test(first, allowed)]
    if formula.operator in _COMPARISONS:
        if allowed.has(0) == allowed.has(1):
            return [] if allowed.has(0) else _NEVER
        if test := _test_against_constant(formula):
            return [test if allowed.has(1) else _Test(test.term, test.allowed.complement())]
    return None


def _test_against_constant(comparison: Formula) -> _Test | None:
    """The values of one side for which a comparison holds, if its other side is a constant."""
    first, second = comparison.arguments
    bias = _SIGN if comparison.operator is Operator.LESS else 0  # with this added, signed numbers are in unsigned order
    if isinstance(second, int):
        if comparison.operator is Operator.EQUAL:
            return _Test(first, Numbers.only(second))
        return _Test(first, Numbers.of([range(second ^ bias)]).plus(bias))
    if isinstance(first, int):
        return _Test(second, Numbers.of([range((first ^ bias) + 1, _END)]).plus(bias))
    return None
