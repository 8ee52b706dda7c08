"""The bits of each register that are the same in every lane and on every path. They tell how an address is aligned."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.analysis.liveness import surviving_values
from gcnasm.analysis.source_bits import SDWA_SELECTS, WHOLE, sources_of
from gcnasm.analysis.terms import ALL_ONES, Formula, Operator, Register, Term, result_of, source_term
from gcnasm.isa import Instruction, Operand, Role
from gcnasm.isa import registers as reg
from gcnasm.isa.instruction import SOURCE_INDEX

_DWORD_BITS = 32
_COUNT_BITS = 31  # those of a shift's count that it uses
_LOW_16 = 0xFFFF
_LOW_24 = 0xFF_FFFF


class KnownBits(NamedTuple):
    """Of a dword. A bit that is in neither set is unknown."""

    zeros: int = 0
    ones: int = 0

    @classmethod
    def of(cls, value: int, mask: int = ALL_ONES) -> "KnownBits":
        return cls(~value & mask, value & mask)

    @property
    def known(self) -> int:
        return self.zeros | self.ones

    @property
    def alignment(self) -> int:
        """The largest power of two of which it is surely a multiple."""
        return 1 << _trailing_ones(self.zeros)


UNKNOWN = KnownBits()
_State = Mapping[int, KnownBits]  # by register; one that is not in it is unknown


def _trailing_ones(bits: int) -> int:
    return (~bits & (bits + 1)).bit_length() - 1


def _low_mask(count: int) -> int:
    return (1 << min(count, _DWORD_BITS)) - 1


def either(a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(a.zeros & b.zeros, a.ones & b.ones)


def add(a: KnownBits, b: KnownBits) -> KnownBits:
    """A bit of the sum is known if both sources' are, and its carry is the same for their least and greatest values."""
    most_a = ~a.zeros & ALL_ONES
    most_b = ~b.zeros & ALL_ONES
    least_carries = (a.ones + b.ones) ^ a.ones ^ b.ones
    most_carries = (most_a + most_b) ^ most_a ^ most_b
    return KnownBits.of(a.ones + b.ones, a.known & b.known & ~(least_carries ^ most_carries))


def _subtract(a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits.of(a.ones - b.ones, _low_mask(_trailing_ones(a.known & b.known)))


def _multiply(a: KnownBits, b: KnownBits) -> KnownBits:
    """The unknown part of each factor is multiplied by the other, and so moves up by that one's low zeros."""
    a_reaches = _trailing_ones(a.known) + _trailing_ones(b.zeros)
    b_reaches = _trailing_ones(b.known) + _trailing_ones(a.zeros)
    return KnownBits.of(a.ones * b.ones, _low_mask(min(a_reaches, b_reaches)))


def _shift_left(a: KnownBits, count: KnownBits) -> KnownBits:
    if count.known & _COUNT_BITS != _COUNT_BITS:
        return KnownBits(zeros=a.alignment - 1)
    by = count.ones & _COUNT_BITS
    return KnownBits(((a.zeros << by) | _low_mask(by)) & ALL_ONES, (a.ones << by) & ALL_ONES)


def _shift_right_with_sign(a: KnownBits, count: KnownBits) -> KnownBits:
    """It leaves the bits that come in unknown."""
    if count.known & _COUNT_BITS != _COUNT_BITS:
        return UNKNOWN
    by = count.ones & _COUNT_BITS
    return KnownBits(a.zeros >> by, a.ones >> by)


def _shift_right(a: KnownBits, count: KnownBits) -> KnownBits:
    shifted = _shift_right_with_sign(a, count)
    coming_in = ALL_ONES ^ _shift_right_with_sign(KnownBits.of(0), count).zeros
    return shifted if coming_in == ALL_ONES else shifted._replace(zeros=shifted.zeros | coming_in)


def _and(a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(a.zeros | b.zeros, a.ones & b.ones)


def _or(a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(a.zeros & b.zeros, a.ones | b.ones)


def _xor(a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits.of(a.ones ^ b.ones, a.known & b.known)


def _multiply_add(a: KnownBits, b: KnownBits, c: KnownBits) -> KnownBits:
    return add(_multiply(a, b), c)


def _shift_left_by_first(count: KnownBits, a: KnownBits) -> KnownBits:
    return _shift_left(a, count)


_Rule = Callable[..., KnownBits]

OF_OPERATOR: dict[Operator, _Rule] = {
    Operator.ADD: add,
    Operator.SUBTRACT: _subtract,
    Operator.MULTIPLY: _multiply,
    Operator.SHIFT_LEFT: _shift_left,
    Operator.SHIFT_RIGHT: _shift_right,
    Operator.AND: _and,
    Operator.OR: _or,
    Operator.XOR: _xor,
    Operator.MINIMUM: either,
    Operator.SELECT: lambda _, a, b: either(a, b),
}

# For the instructions that terms.py has no formula for, and those with SDWA: a rule, and the bits of the result's first
# dword for which it holds. See their pseudocode in chapter 12 of the Vega manual.
_OF_OPERATION: dict[str, tuple[_Rule, int]] = {
    **dict.fromkeys(("v_readfirstlane_b32", "v_mov_b32"), (lambda a: a, ALL_ONES)),
    **dict.fromkeys(("v_cndmask_b32", "v_min_i32", "v_max_i32", "v_max_u32"), (either, ALL_ONES)),
    **dict.fromkeys(("s_min_i32", "s_max_i32", "s_max_u32"), (either, ALL_ONES)),
    **dict.fromkeys(("v_mul_i32_i24", "v_mul_u32_u24"), (_multiply, _LOW_24)),
    **dict.fromkeys(("v_mad_u64_u32", "v_mad_i64_i32"), (_multiply_add, ALL_ONES)),
    "v_mad_i32_i24": (_multiply_add, _LOW_24),
    "v_mul_lo_u16": (_multiply, _LOW_16),
    "v_add_u16": (add, _LOW_16),
    "v_sub_u16": (_subtract, _LOW_16),
    "v_add_u32": (add, ALL_ONES),
    "v_and_b32": (_and, ALL_ONES),
    "v_or_b32": (_or, ALL_ONES),
    "v_lshlrev_b32": (_shift_left_by_first, ALL_ONES),
    "v_lshlrev_b16": (lambda count, a: _shift_left(a, _and(count, KnownBits.of(15))), _LOW_16),
    "s_ashr_i32": (_shift_right_with_sign, ALL_ONES),
    "v_ashrrev_i32": (lambda count, a: _shift_right_with_sign(a, count), ALL_ONES),
}


def known_addresses(graph: Graph, at_entry: _State) -> dict[int, KnownBits]:
    """For each node that accesses memory by a VGPR, what is known of that VGPR."""
    surviving = surviving_values(graph)
    addresses = {}

    def through(block: Block, at_start: _State) -> _State:
        state = dict(at_start)
        for node in block.nodes:
            inst = graph.instructions[node]
            if inst.operation.memory and (address := inst.operand("addr")):
                addresses[node] = state.get(address.code, UNKNOWN)
            written = graph.may_write(node)
            results = {}
            if written == inst.writes and node not in graph.summarised and not inst.operation.memory:
                results = {code: _result(inst, code, state) for code in reg.members(written & (reg.SGPRS | reg.VGPRS))}
            for code in reg.members(written):
                old = state.pop(code, UNKNOWN)
                new = results.get(code, UNKNOWN)
                if surviving[node] & reg.span(code):
                    new = either(old, new)
                if new != UNKNOWN:
                    state[code] = new
        return state

    def join(a: _State, b: _State) -> _State:
        return {code: either(a[code], b[code]) for code in a.keys() & b.keys()}

    graph.solve_forward(at_entry, through, join)
    return addresses


def _result(inst: Instruction, code: int, state: _State) -> KnownBits:
    if inst.operation.name != "s_getpc_b64" and (term := result_of(inst, 0, code)) is not None:
        return _evaluate(term, state)
    if inst.operation.name not in _OF_OPERATION or code != inst.operands[0].code or not _is_plain(inst):
        return UNKNOWN
    rule, holds_for = _OF_OPERATION[inst.operation.name]
    sources = [_source(inst, source, state) for source in sources_of(inst) if source.slot.role is not Role.LANE_MASK]
    result = rule(*sources)
    return KnownBits(result.zeros & holds_for, result.ones & holds_for)


def _is_plain(inst: Instruction) -> bool:
    """Whether no modifier changes its arithmetic, or moves its result."""
    if inst.form.is_dpp or inst.modifier("clamp") or any(any(inst.source_modifiers(index)) for index in (0, 1)):
        return False
    return not inst.form.is_sdwa or SDWA_SELECTS[inst.field("dst_sel")] == WHOLE


def _source(inst: Instruction, source: Operand, state: _State) -> KnownBits:
    whole = _evaluate(source_term(source), state)
    if not inst.form.is_sdwa:
        return whole
    part = SDWA_SELECTS[inst.field(f"src{SOURCE_INDEX[source.slot.field]}_sel")]
    return KnownBits(part.read(whole.zeros), part.read(whole.ones))


def _evaluate(term: Term | None, state: _State) -> KnownBits:
    if isinstance(term, int):
        return KnownBits.of(term)
    if isinstance(term, Register):
        return state.get(term.code, UNKNOWN)
    if isinstance(term, Formula) and term.operator in OF_OPERATOR:
        return OF_OPERATOR[term.operator](*(_evaluate(argument, state) for argument in term.arguments))
    return UNKNOWN
