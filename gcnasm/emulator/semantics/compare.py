"""Comparisons, scalar and vector. Lowering adds the write to EXEC of a v_cmpx."""

import operator
from collections.abc import Callable
from typing import Any

from gcnasm.emulator.ir import F16, F32, F64, U16, U32, U64, Bool, Float, Int
from gcnasm.emulator.semantics.registry import T, scalar, vector

_Test = Callable[[Any, Any], Bool]


def _never(a: T, b: T) -> Bool:
    return (a == b).like(0)


def _always(a: T, b: T) -> Bool:
    return (a == b).like(1)


def _less_or_greater(a: Float, b: Float) -> Bool:
    """Unlike "not equal", it is false for a NaN."""
    return (a < b) | (a > b)


def _unordered(a: Float, b: Float) -> Bool:
    return a.is_nan() | b.is_nan()


def _negated(test: _Test) -> _Test:
    return lambda a, b: ~test(a, b)


# The tests, by their names in mnemonics.
_INTEGER_TESTS: dict[str, _Test] = {
    "lt": operator.lt,
    "eq": operator.eq,
    "le": operator.le,
    "gt": operator.gt,
    "lg": operator.ne,
    "ge": operator.ge,
    "f": _never,
    "t": _always,
    "ne": operator.ne,
}
_FLOAT_TESTS: dict[str, _Test] = {
    "lt": operator.lt,
    "eq": operator.eq,
    "le": operator.le,
    "gt": operator.gt,
    "lg": _less_or_greater,
    "ge": operator.ge,
    "nlt": _negated(operator.lt),
    "neq": _negated(operator.eq),
    "nle": _negated(operator.le),
    "ngt": _negated(operator.gt),
    "nlg": _negated(_less_or_greater),
    "nge": _negated(operator.ge),
    "f": _never,
    "tru": _always,
    "u": _unordered,
    "o": _negated(_unordered),
}


def _comparison(test: _Test) -> Callable[..., Bool]:
    """A definition that makes a test: the annotations give it its ports."""

    def compare(a: T, b: T) -> Bool:
        return test(a, b)

    return compare


for _name, _test in _INTEGER_TESTS.items():
    vector(f"v_cmp_{_name}_{{i,u}}{{16,32,64}}")(_comparison(_test))
    scalar(f"s_cmp_{_name}_{{i32,u32,u64}} s_cmpk_{_name}_{{i32,u32}}")(_comparison(_test))
for _name, _test in _FLOAT_TESTS.items():
    vector(f"v_cmp_{_name}_f{{16,32,64}}")(_comparison(_test))


# The bits of v_cmp_class's mask. Bit 0 is for a signalling NaN, and bit 1 for a quiet one. Outwards from each zero come
# the denormals, the normal numbers and the infinity of the same sign. See V_CMP_CLASS_F32 in Vega manual 12.9.
_NEGATIVE_ZERO_CLASS = 5
_POSITIVE_ZERO_CLASS = 6


def _is_in_class(bits: Int, layout: type[Float], classes: U32) -> Bool:
    """Whether the float with these bits is in one of some classes. It looks at the bits, so that nothing is flushed."""
    sign_bit = layout.width - 1
    smallest_normal = 1 << layout.mantissa
    infinity = (1 << sign_bit) - smallest_normal
    magnitude = bits.low(sign_bit)

    from_zero = (magnitude != 0).to(U32) + (magnitude >= smallest_normal).to(U32) + (magnitude >= infinity).to(U32)
    number_class = bits.bit(sign_bit).select(_NEGATIVE_ZERO_CLASS - from_zero, _POSITIVE_ZERO_CLASS + from_zero)
    is_nan = magnitude > infinity
    is_quiet = bits.bit(layout.mantissa - 1)
    return classes.bit(is_nan.select(is_quiet.to(U32), number_class))


@vector("v_cmp_class_f16")
def class_f16(a: U16, classes: U32) -> Bool:
    return _is_in_class(a, F16, classes)


@vector("v_cmp_class_f32")
def class_f32(a: U32, classes: U32) -> Bool:
    return _is_in_class(a, F32, classes)


@vector("v_cmp_class_f64")
def class_f64(a: U64, classes: U32) -> Bool:
    return _is_in_class(a, F64, classes)
