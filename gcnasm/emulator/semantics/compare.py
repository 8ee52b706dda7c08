"""Comparisons, scalar and vector. Lowering adds the write to EXEC of a v_cmpx."""

import operator
from collections.abc import Callable
from typing import Any

from gcnasm.emulator.ir import U16, U32, U64, Bool, Int
from gcnasm.emulator.semantics.registry import T, scalar, vector

Test = Callable[[Any, Any], Any]

_ORDERED: dict[str, Test] = {
    "lt": operator.lt,
    "eq": operator.eq,
    "le": operator.le,
    "gt": operator.gt,
    "lg": lambda a, b: (a < b) | (a > b),
    "ge": operator.ge,
}
_CONSTANT: dict[str, Test] = {"f": lambda a, b: (a == b).like(0), "t": lambda a, b: (a == b).like(1)}


def _negated(test: Test) -> Test:
    return lambda a, b: ~test(a, b)


_INTEGER = _ORDERED | _CONSTANT | {"ne": operator.ne, "lg": operator.ne}
_FLOAT = _ORDERED | {f"n{name}": _negated(test) for name, test in _ORDERED.items()}
_FLOAT |= {"f": _CONSTANT["f"], "tru": _CONSTANT["t"], "u": lambda a, b: a.is_nan() | b.is_nan()}
_FLOAT["o"] = _negated(_FLOAT["u"])


def _comparison(test: Test) -> Callable[..., Any]:
    def compare(a: T, b: T) -> Bool:
        result: Bool = test(a, b)
        return result

    return compare


for _name, _test in _INTEGER.items():
    vector(f"v_cmp_{_name}_{{i,u}}{{16,32,64}}")(_comparison(_test))
    scalar(f"s_cmp_{_name}_{{i32,u32,u64}} s_cmpk_{_name}_{{i32,u32}}")(_comparison(_test))
for _name, _test in _FLOAT.items():
    vector(f"v_cmp_{_name}_f{{16,32,64}}")(_comparison(_test))


def _is_in_class(bits: Int, mantissa: int, classes: U32) -> Bool:
    """The classes, from bit 0: signalling NaN, quiet NaN, then infinity, normal, denormal and zero when negative,
    and the same backwards when positive."""
    size = bits.low(bits.width - 1)
    infinity = (1 << bits.width - 1) - (1 << mantissa)
    rank = (size != 0).to(U32) + (size >= 1 << mantissa).to(U32) + (size >= infinity).to(U32)
    number = bits.bit(bits.width - 1).select(5 - rank, 6 + rank)
    return classes.bit((size > infinity).select(bits.bit(mantissa - 1).to(U32), number))


@vector("v_cmp_class_f16")
def class_f16(a: U16, classes: U32) -> Bool:
    return _is_in_class(a, 10, classes)


@vector("v_cmp_class_f32")
def class_f32(a: U32, classes: U32) -> Bool:
    return _is_in_class(a, 23, classes)


@vector("v_cmp_class_f64")
def class_f64(a: U64, classes: U32) -> Bool:
    return _is_in_class(a, 52, classes)
