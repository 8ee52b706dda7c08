"""What atomic updates compute. float_atomics.py has those of floats."""

from collections.abc import Callable
from typing import Any

from gcnasm.emulator.ir import TYPES, U32, U64, Int
from gcnasm.emulator.semantics import float_atomics
from gcnasm.emulator.semantics.float_atomics import Where
from gcnasm.isa.operations import Atomic

# The new integer, from the old one and the two data operands.
_INTEGER_UPDATES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "swap": lambda old, a, b: a,
    "cmpswap": lambda old, a, b: (old == b).select(a, old),
    "cmpst": lambda old, a, b: (old == a).select(b, old),
    "cmpstore": lambda old, a, b: (old == b).select(a, old),
    "add": lambda old, a, b: old + a,
    "sub": lambda old, a, b: old - a,
    "csub": lambda old, a, b: old.call("usub.sat", a),
    "sub_clamp": lambda old, a, b: old.call("usub.sat", a),
    "cond_sub": lambda old, a, b: (old >= a).select(old - a, old),
    "rsub": lambda old, a, b: a - old,
    "inc": lambda old, a, b: (old < a).select(old + 1, 0),
    "dec": lambda old, a, b: ((old == 0) | (old > a)).select(a, old - 1),
    "min": lambda old, a, b: old.min(a),
    "max": lambda old, a, b: old.max(a),
    "and": lambda old, a, b: old & a,
    "or": lambda old, a, b: old | a,
    "xor": lambda old, a, b: old ^ a,
    "mskor": lambda old, a, b: (old & ~a) | b,
    "wrap": lambda old, a, b: (old >= a).select(old - a, old + b),
    "condxchg": lambda old, a, b: a.bit(31).select(a.low(31), old),
}


def is_float(update: Atomic) -> bool:
    return update.type in float_atomics.KINDS


def is_defined(update: Atomic) -> bool:
    return update.name in (float_atomics.OPERATIONS if is_float(update) else _INTEGER_UPDATES)


def bits_of(update: Atomic) -> type[Int]:
    """The integer type that holds what it updates."""
    return U64 if update.type in ("u64", "i64", "f64") else U32


def updated(update: Atomic, old: Int, data: Int, other: Int, where: Where) -> Int:
    """The new bits in memory, from the old ones and those of the two data operands."""
    if is_float(update):
        return float_atomics.update(update.name, update.type, old, data, other, where)
    operands = (bits.view(TYPES[update.type]) for bits in (old, data, other))
    result: Int = _INTEGER_UPDATES[update.name](*operands).view(type(old))
    return result
