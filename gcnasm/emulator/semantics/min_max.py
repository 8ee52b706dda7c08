"""The minimum, maximum and median of floats. Targets differ in what they do with NaNs and denormals."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gcnasm.emulator.ir import F16, F32, U32, Bool, Float
from gcnasm.emulator.semantics.registry import Mode, vector
from gcnasm.isa.hardware_registers import ModeBit

Pick = Callable[[Float, Float], Float]  # minnum or maxnum
_Choice = Callable[[Pick, Float, Float, U32], Float]  # a pick, with one rule for NaNs, given MODE
_Flush = Callable[[Float, U32], Float]

_ALLOWS_INPUTS = 0b01  # in a type's two bits of MODE for denormals
_ALLOWS_INPUTS_AND_RESULTS = 0b11


def is_signalling(a: Float) -> Bool:
    """Whether it is a NaN whose quiet bit, the highest of the mantissa, is clear."""
    return a.is_nan() & ~a.bits().bit(a.mantissa - 1)


def _sign(a: Float) -> Float:
    """1 or -1, for a zero too."""
    return a.like(1).with_sign(a)


def minnum(a: Float, b: Float) -> Float:
    """The smaller. A number wins over a NaN, and -0 is below +0."""
    takes_a = (a < b) | b.is_nan() | ((a == b) & (_sign(a) == -1))
    return takes_a.select(a, b)


def maxnum(a: Float, b: Float) -> Float:
    """The larger. A number wins over a NaN, and +0 is above -0."""
    takes_a = (a > b) | b.is_nan() | ((a == b) & (_sign(a) == 1))
    return takes_a.select(a, b)


def quieted(a: Float) -> Float:
    """A NaN with its quiet bit set."""
    return a.from_bits(a.bits() | (1 << (a.mantissa - 1)))


def _by_ieee_mode(pick: Pick, a: Float, b: Float, mode: U32) -> Float:
    """In IEEE mode a signalling NaN wins, and is made quiet: see V_MIN_F32 in Vega manual 12.7."""
    signals = (is_signalling(a) | is_signalling(b)) & mode.bit(ModeBit.IEEE)
    return signals.select(a + b, pick(a, b))


def _favouring_numbers(pick: Pick, a: Float, b: Float, mode: U32) -> Float:
    """IEEE 754's minimumNumber and maximumNumber. See V_MAX_NUM_F32 in the RDNA4 manual."""
    return (a.is_nan() & b.is_nan()).select(quieted(a), pick(a, b))


def _favouring_nans(pick: Pick, a: Float, b: Float, mode: U32) -> Float:
    """IEEE 754's minimum and maximum. See V_MAXIMUM_F32 in the RDNA4 manual."""
    takes_a = is_signalling(a) | (a.is_nan() & ~is_signalling(b))
    return (a.is_nan() | b.is_nan()).select(takes_a.select(quieted(a), quieted(b)), pick(a, b))


def _unflushed(chosen: Float, mode: U32) -> Float:
    return chosen


def _flushed_unless(needed: int, chosen: Float, mode: U32) -> Float:
    """A source that was picked and not computed with, as MODE would have it. Separate ops flush an f16."""
    if isinstance(chosen, F16):
        return chosen
    first_bit = ModeBit.ALLOWS_F32_INPUTS if isinstance(chosen, F32) else ModeBit.ALLOWS_F16_INPUTS
    keeps_denormals = (mode.field(first_bit, 2) & needed) == needed
    return keeps_denormals.select(chosen, chosen.flushed())


def _define_of_2(name: str, pick: Pick, choose: _Choice, flush: _Flush) -> None:
    @vector(name)
    def of_2(a: Float, b: Float, mode: Mode) -> Float:
        return flush(choose(pick, a, b, mode), mode)


def _define_of_3(name: str, first: Pick, second: Pick, choose: _Choice, flush: _Flush) -> None:
    @vector(name)
    def of_3(a: Float, b: Float, c: Float, mode: Mode) -> Float:
        return flush(choose(second, choose(first, a, b, mode), c, mode), mode)


def _define_median(name: str, choose: _Choice, flush: _Flush) -> None:
    @vector(name)
    def median(a: Float, b: Float, c: Float, mode: Mode) -> Float:
        """The larger of the two that are left without the largest. See V_MED3_F32 in Vega manual 12.12."""
        largest = maxnum(maxnum(a, b), c)
        first = (largest == a).select(b, a)
        second = ((largest == a) | (largest == b)).select(c, b)
        has_nan = a.is_nan() | b.is_nan() | c.is_nan()
        smallest = choose(minnum, choose(minnum, a, b, mode), c, mode)
        return flush(has_nan.select(smallest, maxnum(first, second)), mode)


def _define_family(low: str, high: str, variant: str, choose: _Choice, flush: _Flush) -> None:
    """`low` and `high` are the mnemonics' words for a minimum and a maximum."""
    picks = {low: minnum, high: maxnum}
    for word, pick in picks.items():
        _define_of_2(f"v_{word}_f{{16,32,64}}{variant}", pick, choose, flush)
        _define_of_3(f"v_{word}3_f{{16,32}}{variant}", pick, pick, choose, flush)
    _define_of_3(f"v_{low}{high}_f{{16,32}}{variant}", minnum, maxnum, choose, flush)
    _define_of_3(f"v_{high}{low}_f{{16,32}}{variant}", maxnum, minnum, choose, flush)


_FLUSHED_AS_INPUT = partial(_flushed_unless, _ALLOWS_INPUTS)
_VARIANTS: dict[str, tuple[_Choice, _Flush]] = {
    "": (_by_ieee_mode, partial(_flushed_unless, _ALLOWS_INPUTS_AND_RESULTS)),
    ":unflushed": (_by_ieee_mode, _unflushed),
    ":flushed_as_input": (_by_ieee_mode, _FLUSHED_AS_INPUT),
    ":no_ieee_mode": (_favouring_numbers, _FLUSHED_AS_INPUT),
}
for _variant, (_choose, _flush) in _VARIANTS.items():
    _define_family("min", "max", _variant, _choose, _flush)
    _define_median(f"v_med3_f{{16,32}}{_variant}", _choose, _flush)
_define_family("minimum", "maximum", "", _favouring_nans, _FLUSHED_AS_INPUT)
