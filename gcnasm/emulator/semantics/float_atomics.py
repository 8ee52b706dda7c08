"""What atomic operations on floats compute. They always round to nearest."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from gcnasm.emulator.ir import F16, F32, F64, U32, Bool, Float, Int
from gcnasm.emulator.ir.float_modes import DOUBLE, SINGLE, FloatMode
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.min_max import Pick, is_signalling, maxnum, minnum, quieted
from gcnasm.emulator.semantics.small_floats import from_bf16, to_bf16


class Rules(Enum):
    """A target's rules for denormals in global memory. In LDS, MODE says whether they are flushed."""

    FLUSHES_F32 = "flushes f32"  # CDNA3 manual 9.2
    COMPARES_BY_MODE = "compares by mode"  # but an addition flushes. RDNA3 manual 13.2
    KEEPS = "keeps"  # and so does a flat instruction in LDS. A number wins over any NaN. RDNA4 manual 13.2 and 13.3


class Where(NamedTuple):
    """What decides how an update treats denormals."""

    rules: Rules
    mode: U32
    in_lds: Bool


def _bits(a: Float) -> Int:
    return a.bits()


class _Kind(NamedTuple):
    """A type of float in memory."""

    read: Callable[[Int], Float]
    write: Callable[[Float], Int]
    in_lds: FloatMode  # which bits of MODE allow its denormals there
    is_pair: bool = False


KINDS = {
    "f32": _Kind(F32.from_bits, _bits, SINGLE),
    "f64": _Kind(F64.from_bits, _bits, DOUBLE),
    "2f16": _Kind(F16.from_bits, _bits, DOUBLE, is_pair=True),
    "2bf16": _Kind(from_bf16, to_bf16, DOUBLE, is_pair=True),
}


class _Flushing(NamedTuple):
    """Whether an update flushes denormal inputs, and denormal results."""

    inputs: Bool
    results: Bool
    rules: Rules

    def input(self, a: Float) -> Float:
        return self.inputs.select(a.flushed(), a)


_Update = Callable[[Float, Float, Float, _Flushing], Float]  # from the old value and the two data operands


def _add(old: Float, a: Float, unused: Float, flushing: _Flushing) -> Float:
    total = flushing.input(old) + flushing.input(a)
    return flushing.results.select(total.flushed(), total)


def _min_or_max(pick: Pick) -> _Update:
    def choose(old: Float, a: Float, unused: Float, flushing: _Flushing) -> Float:
        """One of the two as it was, or a signalling NaN made quiet. Only the comparison flushes."""
        compared = flushing.input(old)
        if flushing.rules is Rules.KEEPS:
            return (old.is_nan() & a.is_nan()).select(quieted(old), pick(compared, flushing.input(a)))
        keeps_old = pick(compared, flushing.input(a)).bits() == compared.bits()
        chosen = keeps_old.select(old, a)
        chosen = is_signalling(a).select(a + a, chosen)
        return is_signalling(old).select(old + old, chosen)

    return choose


def _compare_and_store(old: Float, expected: Float, new: Float, flushing: _Flushing) -> Float:
    matches = flushing.input(old) == flushing.input(expected)
    return flushing.input(matches.select(new, old))


def _compare_and_swap(old: Float, new: Float, expected: Float, flushing: _Flushing) -> Float:
    return _compare_and_store(old, expected, new, flushing)


OPERATIONS: dict[str, _Update] = {
    "add": _add,
    "min": _min_or_max(minnum),
    "max": _min_or_max(maxnum),
    "cmpst": _compare_and_store,
    "cmpstore": _compare_and_swap,
    "cmpswap": _compare_and_swap,
}


def _flushing(name: str, kind: str, where: Where) -> _Flushing:
    rules, mode, in_lds = where
    if name == "add" and kind == "f64":
        return _Flushing(in_lds.like(False), in_lds.like(False), rules)
    fields = KINDS[kind].in_lds
    follows_mode = in_lds | (rules is Rules.COMPARES_BY_MODE and name != "add")
    flushes_otherwise = in_lds.like(kind == "f32" and rules is not Rules.KEEPS)
    return _Flushing(
        inputs=follows_mode.select(~mode.bit(fields.inputs), flushes_otherwise),
        results=follows_mode.select(~mode.bit(fields.results), flushes_otherwise),
        rules=rules,
    )


def update(name: str, kind: str, old: Int, a: Int, b: Int, where: Where) -> Int:
    """The new bits in memory, from the old ones and those of the two data operands."""
    number = KINDS[kind]
    flushing = _flushing(name, kind, where)

    def updated(shift: int) -> Int:
        old_value, first, second = (number.read(raw >> shift) for raw in (old, a, b))
        return number.write(OPERATIONS[name](old_value, first, second, flushing))

    return bits.pack(updated(0), updated(16)) if number.is_pair else updated(0)
