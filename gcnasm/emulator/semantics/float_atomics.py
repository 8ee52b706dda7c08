"""What atomic operations on floats compute. See "Float Memory Atomics" in the CDNA3 manual (9.2).

They always round to nearest. In LDS, MODE says whether they flush denormals; in global memory, the type does.
"""

from collections.abc import Callable
from typing import NamedTuple

from gcnasm.emulator.ir import F16, F32, F64, U32, Bool, Float, Int
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.floating import extreme, is_signalling
from gcnasm.isa.hardware_registers import ModeBit


def _to_bfloat(a: Float) -> Int:
    raw = a.bits()
    return a.is_nan().select((raw >> 16) | 0x40, (raw + 0x7FFF + raw.field(16, 1)) >> 16)


class _Kind(NamedTuple):
    """A type in memory: how one number is read and written, and the bit of MODE that allows its denormal inputs."""

    read: Callable[[Int], Float]
    write: Callable[[Float], Int]
    allowing_bit: int
    is_pair: bool = False


KINDS = {
    "f32": _Kind(F32.from_bits, lambda a: a.bits(), ModeBit.ALLOWS_F32_INPUTS),
    "f64": _Kind(F64.from_bits, lambda a: a.bits(), ModeBit.ALLOWS_F16_INPUTS),
    "2f16": _Kind(F16.from_bits, lambda a: a.bits(), ModeBit.ALLOWS_F16_INPUTS, is_pair=True),
    "2bf16": _Kind(lambda raw: F32.from_bits(raw << 16), _to_bfloat, ModeBit.ALLOWS_F16_INPUTS, is_pair=True),
}


class _Flushing(NamedTuple):
    inputs: Bool
    results: Bool

    def input(self, a: Float) -> Float:
        return self.inputs.select(a.flushed(), a)


def _add(old: Float, a: Float, unused: Float, flushing: _Flushing) -> Float:
    total = flushing.input(old) + flushing.input(a)
    return flushing.results.select(total.flushed(), total)


def _min_or_max(*, larger: bool) -> Callable[[Float, Float, Float, _Flushing], Float]:
    def pick(old: Float, a: Float, unused: Float, flushing: _Flushing) -> Float:
        """Only the comparison flushes. The result is one of the two as it was, or a signalling NaN made quiet."""
        compared = flushing.input(old)
        keeps_old = extreme(compared, flushing.input(a), larger=larger).bits() == compared.bits()
        chosen = keeps_old.select(old, a)
        return is_signalling(old).select(old + old, is_signalling(a).select(a + a, chosen))

    return pick


def _compare_and_store(old: Float, expected: Float, new: Float, flushing: _Flushing) -> Float:
    return flushing.input((flushing.input(old) == flushing.input(expected)).select(new, old))


OPERATIONS = {
    "add": _add,
    "min": _min_or_max(larger=False),
    "max": _min_or_max(larger=True),
    "cmpst": _compare_and_store,
}


def update(name: str, kind: str, old: Int, a: Int, b: Int, mode: U32, in_lds: Bool) -> Int:
    """The new bits in memory, from the old ones and those of the two data operands."""
    number = KINDS[kind]
    in_global = in_lds.like(kind == "f32")
    inputs, results = (in_lds.select(~mode.bit(number.allowing_bit + side), in_global) for side in (0, 1))
    flushing = (
        _Flushing(inputs.like(0), results.like(0)) if (name, kind) == ("add", "f64") else _Flushing(inputs, results)
    )

    def updated(shift: int) -> Int:
        operands = [number.read(raw >> shift) for raw in (old, a, b)]
        return number.write(OPERATIONS[name](operands[0], operands[1], operands[2], flushing))

    return bits.pack(updated(0), updated(16)) if number.is_pair else updated(0)
