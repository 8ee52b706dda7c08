"""Reciprocals, roots, powers, logarithms and sines. The hardware approximates them; here they are good to the last bit or so."""

import math

from gcnasm.emulator.ir import F16, F32, F64, Bool, Float
from gcnasm.emulator.semantics.registry import vector

_OVERFLOWING_F16_POWER = 64  # two to this is too large for an f16, and is a finite f32
_REDUCED_RANGE = 256  # turns


def _flushed_if_f32(a: Float) -> Float:
    """The f32 transcendental unit has no denormals."""
    return a.flushed() if isinstance(a, F32) else a


@vector("v_rcp_f{16,32,64} v_rcp_iflag_f32")
def reciprocal(a: Float) -> Float:
    return _flushed_if_f32(1 / _flushed_if_f32(a))


@vector("v_sqrt_f{16,32,64}")
def square_root(a: Float) -> Float:
    return _flushed_if_f32(a).call("sqrt")


@vector("v_rsq_f{16,32,64}")
def reciprocal_root(a: Float) -> Float:
    wide = 1 / _flushed_if_f32(a).to(F64).call("sqrt")
    return wide if isinstance(a, F64) else wide.to(F32).view(type(a))


@vector("v_exp_f{16,32} v_exp_legacy_f32")
def power_of_two(a: Float) -> Float:
    if isinstance(a, F16):  # an overflow stays finite until it is rounded to f16, for the sake of FP16_OVFL
        overflows = (a > _OVERFLOWING_F16_POWER) & ~a.is_infinite()
        a = overflows.select(a.like(_OVERFLOWING_F16_POWER), a)
    return _flushed_if_f32(a.call("exp2"))


@vector("v_log_f{16,32} v_log_legacy_f32")
def logarithm(a: Float) -> Float:
    return _flushed_if_f32(a).call("log2")


def _within_half_a_turn(turns: F64) -> F64:
    return turns - turns.call("roundeven")


def _sine_of_turns(turns: F64) -> F32:
    """The sine of an angle in turns. It is folded into a quarter turn first, so that half turns give exactly zero."""
    angle = _within_half_a_turn(turns)
    is_obtuse = abs(angle) > 0.25
    folded = is_obtuse.select(angle.like(0.5).with_sign(angle) - angle, angle)
    is_zero = turns == 0  # whose sign is kept
    return is_zero.select(turns, (folded * math.tau).call("sin")).to(F32)


@vector("v_sin_f{16,32}")
def sine(a: Float) -> Float:
    return _sine_of_turns(a.to(F64)).view(type(a))


@vector("v_cos_f{16,32}")
def cosine(a: Float) -> Float:
    return _sine_of_turns(_within_half_a_turn(a.to(F64)) + 0.25).view(type(a))


def _is_beyond_reduced_range(a: Float) -> Bool:
    """Whether an angle is one that a target with a reduced range takes as 0."""
    return (abs(a) > _REDUCED_RANGE) & ~a.is_infinite()


@vector("v_sin_f{16,32}:reduced_range")
def sine_in_range(a: Float) -> Float:
    return _is_beyond_reduced_range(a).select(a.like(0), sine(a))


@vector("v_cos_f{16,32}:reduced_range")
def cosine_in_range(a: Float) -> Float:
    return _is_beyond_reduced_range(a).select(a.like(1), cosine(a))
