"""What an integer instruction computes, as a term over the registers that it reads.

Lint uses terms to follow jumps, to tell that two branches test one thing, and to work addresses out. Every term is one
unsigned dword, and a comparison is 0 or 1. Only the instructions that such arithmetic is made of have a formula here;
each follows the instruction's pseudocode in chapter 12 of the Vega manual.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from gcnasm.isa import Instruction, Operand
from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed
from gcnasm.isa.constants import inline_bits

ALL_ONES = 0xFFFF_FFFF
_SHIFT_BITS = 31
_LOW_24_BITS = 0xFF_FFFF


class Operator(Enum):
    """`ARITHMETIC` defines each."""

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    MINIMUM = auto()
    EQUAL = auto()
    BELOW = auto()  # less, of unsigned numbers
    LESS = auto()  # of signed ones
    SELECT = auto()


ARITHMETIC: dict[Operator, Callable[..., int]] = {
    Operator.ADD: lambda a, b: (a + b) & ALL_ONES,
    Operator.SUBTRACT: lambda a, b: (a - b) & ALL_ONES,
    Operator.MULTIPLY: lambda a, b: (a * b) & ALL_ONES,
    Operator.SHIFT_LEFT: lambda a, b: (a << (b & _SHIFT_BITS)) & ALL_ONES,
    Operator.SHIFT_RIGHT: lambda a, b: a >> (b & _SHIFT_BITS),
    Operator.AND: lambda a, b: a & b,
    Operator.OR: lambda a, b: a | b,
    Operator.XOR: lambda a, b: a ^ b,
    Operator.MINIMUM: min,
    Operator.EQUAL: lambda a, b: int(a == b),
    Operator.BELOW: lambda a, b: int(a < b),
    Operator.LESS: lambda a, b: int(signed(a, 32) < signed(b, 32)),
    Operator.SELECT: lambda condition, a, b: a if condition else b,
}
_COMMUTATIVE = (
    Operator.ADD,
    Operator.MULTIPLY,
    Operator.AND,
    Operator.OR,
    Operator.XOR,
    Operator.MINIMUM,
    Operator.EQUAL,
)


class Register(NamedTuple):
    """What a register holds."""

    code: int


class Formula(NamedTuple):
    """An operator on other terms. `combine` makes these."""

    operator: Operator
    arguments: tuple["Term", ...]
    registers: int  # the set of all those in it
    size: int  # how many operators it has


Term = int | Register | Formula


def registers_in(term: Term) -> int:
    if isinstance(term, Formula):
        return term.registers
    return reg.span(term.code) if isinstance(term, Register) else 0


def combine(operator: Operator, *arguments: Term) -> Term:
    """A term in its usual form: constants are folded or put last, and a constant is added, never subtracted."""
    if all(isinstance(argument, int) for argument in arguments):
        return ARITHMETIC[operator](*arguments)
    first, second = arguments[:2]
    if operator is Operator.SELECT and isinstance(first, int):
        return second if first else arguments[2]
    if operator is Operator.SUBTRACT and isinstance(second, int):
        return combine(Operator.ADD, first, -second & ALL_ONES)
    if operator in _COMMUTATIVE:
        arguments = tuple(sorted(arguments, key=lambda term: (isinstance(term, int), registers_in(term))))
    registers = 0
    size = 1
    for argument in arguments:
        registers |= registers_in(argument)
        if isinstance(argument, Formula):
            size += argument.size
    return Formula(operator, arguments, registers, size)


def is_zero(term: Term) -> Term:
    return combine(Operator.EQUAL, term, 0)


def result_of(inst: Instruction, address: int, register: int) -> Term | None:
    """What an instruction writes to a register, from the registers as they are before it. None if that is not known."""
    if inst.operation.name == "s_getpc_b64":
        return address + inst.size if register == inst.operands[0].code else None
    return _result_of(inst.part_that_writes(reg.span(register)), register)


def source_term(operand: Operand, dword: int = 0) -> Term | None:
    """One dword of a source."""
    if operand.is_register:
        return Register(operand.code + dword)
    if operand.code == reg.NULL:
        return 0
    if operand.code == reg.SCC and not dword:
        return Register(reg.SCC)
    if operand.code in reg.INLINE_INTEGERS or operand.code in reg.INLINE_FLOATS:
        return (inline_bits(operand.code, operand.slot.type) >> (32 * dword)) & ALL_ONES
    if operand.code in (reg.LITERAL, reg.IMMEDIATE) and not dword:
        return operand.value
    return None


_Definition = Callable[..., Term]


def _of(operator: Operator) -> _Definition:
    return lambda *sources: combine(operator, *sources)


def _reversed(definition: _Definition) -> _Definition:
    return lambda a, b: definition(b, a)


def _negated(definition: _Definition) -> _Definition:
    return lambda a, b: is_zero(definition(a, b))


def _chained(first: _Definition, second: _Definition) -> _Definition:
    """The first on two sources, and the second on that result and a third source."""
    return lambda a, b, c: second(first(a, b), c)


_add = _of(Operator.ADD)
_subtract = _of(Operator.SUBTRACT)
_multiply = _of(Operator.MULTIPLY)
_shift_left = _of(Operator.SHIFT_LEFT)
_shift_right = _of(Operator.SHIFT_RIGHT)
_and = _of(Operator.AND)
_or = _of(Operator.OR)
_xor = _of(Operator.XOR)


def _copy(a: Term) -> Term:
    return a


def _and_not(a: Term, b: Term) -> Term:
    return _and(a, _xor(b, ALL_ONES))


def _multiply_24(a: Term, b: Term) -> Term:
    return _multiply(_and(a, _LOW_24_BITS), _and(b, _LOW_24_BITS))


def _bit_field(a: Term, low: Term, width: Term) -> Term:
    return _and(_shift_right(a, low), _subtract(_shift_left(1, width), 1))


def _bit(a: Term, position: Term) -> Term:
    return _and(a, _shift_left(1, position))


def _by_scc(a: Term, b: Term) -> Term:
    return combine(Operator.SELECT, Register(reg.SCC), a, b)


def _absolute(a: Term) -> Term:
    return combine(Operator.SELECT, combine(Operator.LESS, a, 0), _subtract(0, a), a)


def _shift_then_add(bits: int) -> _Definition:
    return lambda a, b: _add(_shift_left(a, bits), b)


# Each dword of these results comes from the same dword of the sources, and SCC says whether any bit of them is set.
_BITWISE: dict[str, _Definition] = {"and": _and, "or": _or, "xor": _xor, "andn2": _and_not}
_SETS_SCC_IF_NONZERO: dict[str, _Definition] = {
    **{f"s_{name}_b{bits}": definition for name, definition in _BITWISE.items() for bits in (32, 64)},
    "s_lshl_b32": _shift_left,
    "s_lshr_b32": _shift_right,
    "s_abs_i32": _absolute,
}
_RESULTS: dict[str, _Definition] = {
    **_SETS_SCC_IF_NONZERO,
    **dict.fromkeys(("s_mov_b32", "s_mov_b64", "s_movk_i32", "v_mov_b32"), _copy),
    **dict.fromkeys(("s_add_u32", "s_add_i32", "s_addk_i32", "v_add_u32", "v_add_co_u32", "v_add_i32"), _add),
    **dict.fromkeys(("s_sub_u32", "s_sub_i32", "v_sub_u32", "v_sub_co_u32", "v_sub_i32"), _subtract),
    **dict.fromkeys(("v_subrev_u32", "v_subrev_co_u32"), _reversed(_subtract)),
    **dict.fromkeys(("s_mul_i32", "s_mulk_i32", "v_mul_lo_u32"), _multiply),
    **dict.fromkeys(("s_cselect_b32", "s_cselect_b64"), _by_scc),
    **dict.fromkeys(("s_cmov_b32", "s_cmov_b64"), _reversed(_by_scc)),
    **dict.fromkeys(("s_min_u32", "v_min_u32"), _of(Operator.MINIMUM)),
    **{f"s_lshl{bits}_add_u32": _shift_then_add(bits) for bits in (1, 2, 3, 4)},
    "v_lshlrev_b32": _reversed(_shift_left),
    "v_lshrrev_b32": _reversed(_shift_right),
    "v_and_b32": _and,
    "v_or_b32": _or,
    "v_xor_b32": _xor,
    "v_bfe_u32": _bit_field,
    "v_mul_u32_u24": _multiply_24,
    "v_mad_u32_u24": _chained(_multiply_24, _add),
    "v_add3_u32": _chained(_add, _add),
    "v_add_lshl_u32": _chained(_add, _shift_left),
    "v_lshl_add_u32": _chained(_shift_left, _add),
    "v_lshl_or_b32": _chained(_shift_left, _or),
    "v_and_or_b32": _chained(_and, _or),
    "v_or3_b32": _chained(_or, _or),
}


def _comparisons(less: _Definition) -> dict[str, _Definition]:
    equal = _of(Operator.EQUAL)
    greater = _reversed(less)
    return {
        "eq": equal,
        "lg": _negated(equal),
        "lt": less,
        "ge": _negated(less),
        "gt": greater,
        "le": _negated(greater),
    }


_SIGNED_TESTS = _comparisons(_of(Operator.LESS))
_UNSIGNED_TESTS = _comparisons(_of(Operator.BELOW))
_ZERO_EXTENDING_TESTS = {f"s_cmpk_{name}_u32": test for name, test in _UNSIGNED_TESTS.items()}
_SCC_RESULTS: dict[str, _Definition] = {
    **{f"s_{kind}_{name}_i32": test for name, test in _SIGNED_TESTS.items() for kind in ("cmp", "cmpk")},
    **{f"s_cmp_{name}_u32": test for name, test in _UNSIGNED_TESTS.items()},
    **_ZERO_EXTENDING_TESTS,
    "s_bitcmp0_b32": lambda a, position: is_zero(_bit(a, position)),
    "s_bitcmp1_b32": lambda a, position: is_zero(is_zero(_bit(a, position))),
}
_PAIR_TESTS: dict[str, Callable[[Term], Term]] = {  # of the bits in which two pairs differ
    "s_cmp_eq_u64": is_zero,
    "s_cmp_lg_u64": lambda difference: is_zero(is_zero(difference)),
}
DEFINED_OPERATIONS = (*_RESULTS, *_SCC_RESULTS, *_PAIR_TESTS)


@lru_cache(1 << 14)
def _result_of(inst: Instruction, register: int) -> Term | None:
    name = inst.operation.name
    if inst.form.is_dpp or inst.form.is_sdwa or inst.modifier("clamp") or any(inst.source_modifiers(0)):
        return None
    if register != reg.SCC:
        dword = register - inst.operands[0].code if inst.operands else -1
        is_result = name in _RESULTS and 0 <= dword < inst.operands[0].dwords
        return _apply(_RESULTS[name], inst, dword) if is_result else None
    if name in _SCC_RESULTS:
        return _apply(_SCC_RESULTS[name], inst, 0)
    if name in _PAIR_TESTS:
        difference = any_bits([_apply(_xor, inst, dword) for dword in (0, 1)])
        return None if difference is None else _PAIR_TESTS[name](difference)
    if name in _SETS_SCC_IF_NONZERO:
        bits = any_bits([_apply(_RESULTS[name], inst, dword) for dword in range(inst.operands[0].dwords)])
        return None if bits is None else is_zero(is_zero(bits))
    return None


def any_bits(dwords: Sequence[Term | None]) -> Term | None:
    """A term that is 0 only if all of one or two dwords are."""
    low, high = dwords[0], dwords[-1]
    if low is None or high is None:
        return None
    return low if low == high else _or(low, high)


def _apply(definition: _Definition, inst: Instruction, dword: int) -> Term | None:
    sources = []
    for operand in inst.operands:
        if "r" not in operand.slot.access:
            continue
        source = source_term(operand, dword)
        if source is None:
            return None
        if operand.code == reg.IMMEDIATE and inst.operation.name not in _ZERO_EXTENDING_TESTS:
            source = signed(operand.value, 16) & ALL_ONES
        sources.append(source)
    return definition(*sources)
