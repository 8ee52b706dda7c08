"""What atomic operations on floats compute. See "Float Memory Atomics" in the CDNA3 manual (9.2).

They always round to nearest. In LDS, MODE says whether they flush denormals; in global memory, the type does.
"""

from collections.abc import Callable
from typing import NamedTuple

from gcnasm.emulator.ir import F16, F32, F64, U32, Bool, Float, Int
from gcnasm.emulator.ir.float_modes import DOUBLE, SINGLE, FloatMode
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.floating import is_signalling, maxnum, minnum

# A bf16 is the upper half of an f32.
_BF16_QUIET = 0x40
_JUST_UNDER_HALF_A_BF16_STEP = 0x7FFF


def _from_bf16(raw: Int) -> Float:
    return F32.from_bits(raw << 16)


def _to_bf16(a: Float) -> Int:
    """The bits of the nearest bf16. A tie goes to the even one, and a NaN stays a NaN."""
    raw = a.bits()
    is_odd = raw.field(16, 1)
    nearest = (raw + _JUST_UNDER_HALF_A_BF16_STEP + is_odd) >> 16
    return a.is_nan().select((raw >> 16) | _BF16_QUIET, nearest)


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
    "2bf16": _Kind(_from_bf16, _to_bf16, DOUBLE, is_pair=True),
}


class _Flushing(NamedTuple):
    """Whether an update flushes denormal inputs, and denormal results."""

    inputs: Bool
    results: Bool

    def input(self, a: Float) -> Float:
        return self.inputs.select(a.flushed(), a)


_Update = Callable[[Float, Float, Float, _Flushing], Float]  # from the old value and the two data operands


def _add(old: Float, a: Float, unused: Float, flushing: _Flushing) -> Float:
    total = flushing.input(old) + flushing.input(a)
    return flushing.results.select(total.flushed(), total)


def _min_or_max(pick: Callable[[Float, Float], Float]) -> _Update:
    def choose(old: Float, a: Float, unused: Float, flushing: _Flushing) -> Float:
        """One of the two as it was, or a signalling NaN made quiet. Only the comparison flushes."""
        compared = flushing.input(old)
        keeps_old = pick(compared, flushing.input(a)).bits() == compared.bits()
        chosen = keeps_old.select(old, a)
        chosen = is_signalling(a).select(a + a, chosen)
        return is_signalling(old).select(old + old, chosen)

    return choose


def _compare_and_store(old: Float, expected: Float, new: Float, flushing: _Flushing) -> Float:
    matches = flushing.input(old) == flushing.input(expected)
    return flushing.input(matches.select(new, old))


OPERATIONS: dict[str, _Update] = {
    "add": _add,
    "min": _min_or_max(minnum),
    "max": _min_or_max(maxnum),
    "cmpst": _compare_and_store,
}


def _flushing(name: str, kind: str, mode: U32, in_lds: Bool) -> _Flushing:
    if name == "add" and kind == "f64":
        return _Flushing(in_lds.like(False), in_lds.like(False))
    fields = KINDS[kind].in_lds
    flushes_in_global = in_lds.like(kind == "f32")
    return _Flushing(
        inputs=in_lds.select(~mode.bit(fields.inputs), flushes_in_global),
        results=in_lds.select(~mode.bit(fields.results), flushes_in_global),
    )


def update(name: str, kind: str, old: Int, a: Int, b: Int, mode: U32, in_lds: Bool) -> Int:
    """The new bits in memory, from the old ones and those of the two data operands."""
    number = KINDS[kind]
    flushing = _flushing(name, kind, mode, in_lds)

    def updated(shift: int) -> Int:
        old_value, first, second = (number.read(raw >> shift) for raw in (old, a, b))
        return number.write(OPERATIONS[name](old_value, first, second, flushing))

    return bits.pack(updated(0), updated(16)) if number.is_pair else updated(0)
