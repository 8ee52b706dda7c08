"""Dot products of the elements of two dwords, with an addend.

Those of floats are summed in f64 and rounded once, to nearest. Unless a variant says otherwise, they have no f32
denormals: see CDNA2 manual 6.4.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

from gcnasm.emulator.ir import F16, F32, F64, I32, I64, U16, U32, Float, Int
from gcnasm.emulator.ir.float_modes import NEAREST, NEAREST_FLUSHED
from gcnasm.emulator.semantics import small_floats
from gcnasm.emulator.semantics.registry import vector
from gcnasm.emulator.semantics.small_floats import from_bf16, to_bf16

_Widening = Callable[[U32], Float]  # from bits that begin with an element


def _define_integer_dot(names: str, size: int, a_type: type[Int], b_type: type[Int], result_type: type[Int]) -> None:
    """Of elements of `size` bits, which are signed where their type is."""

    def exact(a: U32, b: U32, c: U32) -> I64:
        total = c.view(result_type).to(I64)
        for low in range(0, 32, size):
            total += a.view(a_type).field(low, size).to(I64) * b.view(b_type).field(low, size).to(I64)
        return total

    @vector(names)
    def dot(a: U32, b: U32, c: U32) -> U32:
        return exact(a, b, c).to(U32)

    @vector(f"{names}:clamp")
    def dot_saturating(a: U32, b: U32, c: U32) -> U32:
        return exact(a, b, c).saturate(result_type).view(U32)


for _size in (16, 8, 4):
    _define_integer_dot(f"v_dot{32 // _size}{{,c}}_i32_i{_size}", _size, I32, I32, I32)
    _define_integer_dot(f"v_dot{32 // _size}_u32_u{_size}", _size, U32, U32, U32)

# What RDNA's v_dot4_i32_iu8 and v_dot8_i32_iu4 become, by which of their sources are signed.
for _size, _a, _b in product((8, 4), (I32, U32), (I32, U32)):
    _define_integer_dot(f"dot{32 // _size}_{_a.kind}{_b.kind}", _size, _a, _b, I32)


def _sum(a: U32, b: U32, c: Float, size: int, widen_a: _Widening, widen_b: _Widening) -> F64:
    first, *others = (widen_a(a >> low).to(F64) * widen_b(b >> low).to(F64) for low in range(0, 32, size))
    return sum(others, first) + c.to(F64)


def _flushed_f16(bits: U32) -> F16:
    return F16.from_bits(bits).flushed()


def _sum_of_f16(a: U32, b: U32, c: F32) -> F32:
    return _sum(a, b, c, 16, F16.from_bits, F16.from_bits).to(F32)


def _sum_of_bf16(a: U32, b: U32, c: F32) -> F32:
    return _sum(a, b, c, 16, from_bf16, from_bf16).to(F32)


vector("v_dot2{,c}_f32_f16", NEAREST_FLUSHED)(_sum_of_f16)
vector("v_dot2{,c}_f32_f16:unflushed", NEAREST)(_sum_of_f16)
vector("v_dot2{,c}_f32_bf16", NEAREST_FLUSHED)(_sum_of_bf16)
vector("v_dot2{,c}_f32_bf16:unflushed", NEAREST)(_sum_of_bf16)


@vector("v_dot2{,c}_f32_f16:flushed", NEAREST_FLUSHED)
def dot2_flushed(a: U32, b: U32, c: F32) -> F32:
    return _sum(a, b, c, 16, _flushed_f16, _flushed_f16).to(F32)


@vector("v_dot2_f16_f16", NEAREST)
def dot2_to_f16(a: U32, b: U32, c: U16) -> F16:
    """It keeps denormals whatever MODE says: RDNA4 manual 7.2.4."""
    return _sum(a, b, F16.from_bits(c), 16, F16.from_bits, F16.from_bits).narrowed().view(F16)


@vector("v_dot2_bf16_bf16", NEAREST_FLUSHED)
def dot2_to_bf16(a: U32, b: U32, c: U16) -> U16:
    return to_bf16(_sum(a, b, from_bf16(c), 16, from_bf16, from_bf16).narrowed()).to(U16)


def _define_dot_of_byte_floats(a_name: str, b_name: str) -> None:
    a_format = small_floats.OCP_FORMATS[a_name]
    b_format = small_floats.OCP_FORMATS[b_name]

    @vector(f"v_dot4_f32_{a_name}_{b_name}", NEAREST)
    def dot4(a: U32, b: U32, c: F32) -> F32:
        return _sum(a, b, c, 8, a_format.decode, b_format.decode).to(F32)


for _a_name, _b_name in product(("fp8", "bf8"), repeat=2):
    _define_dot_of_byte_floats(_a_name, _b_name)
