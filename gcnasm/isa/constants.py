"""Inline constants: the few numbers that an operand's code can stand for, with no literal after the instruction.

A type is that of a `Slot`, such as `f32`, `i64` or `2f16`. registers.py has the constants' operand codes.
"""

import struct
from functools import cache

from gcnasm.isa.registers import INLINE_FLOATS, INLINE_INTEGERS

INTEGERS = range(min(INLINE_INTEGERS.values()), max(INLINE_INTEGERS.values()) + 1)

_HALF_TYPES = ("f16", "2f16")
_16_BIT_TYPES = ("f16", "bf16", "i16")
_64_BIT_TYPES = ("f64", "i64", "b64")
_FLOAT_TOLERANCE = 1e-4  # a source may write 1/(2 pi) with no more digits than an f16 has


def inline_bits(code: int, operand_type: str) -> int:
    """What an operand of this type reads for an inline constant's code. A negative integer keeps its sign.

    A float is encoded as f16 or f64 for operands of those widths, and as f32 for all others.
    """
    if code in INLINE_INTEGERS:
        return INLINE_INTEGERS[code]
    if operand_type in _HALF_TYPES:
        packing = "<e"
    elif operand_type in _64_BIT_TYPES:
        packing = "<d"
    else:
        packing = "<f"
    return int.from_bytes(struct.pack(packing, INLINE_FLOATS[code]), "little")


def has_inline_form(bits: int, operand_type: str) -> bool:
    """Whether an inline constant gives an operand these bits, which are unsigned and of the operand's width."""
    return bits in _inline_patterns(operand_type)


def literal_has_inline_form(literal: int, operand_type: str) -> bool:
    """Whether an inline constant has the value of this 32-bit literal, which for an f64 is the high half."""
    bits = literal << 32 if operand_type == "f64" else literal
    return has_inline_form(bits, operand_type)


def may_be_inline(value: float, operand_type: str) -> bool:
    """Whether the assembler might make an inline constant of a number in a source. False is sure, and True is not."""
    if isinstance(value, float):
        return value == 0 or any(abs(value - inline) < _FLOAT_TOLERANCE for inline in INLINE_FLOATS.values())
    if value in INTEGERS or operand_type.endswith("bf16"):
        return True
    if operand_type.endswith("16"):
        readings = ["f16", "f32"]  # which of the two the assembler means depends on the instruction
    elif operand_type in _64_BIT_TYPES:
        readings = ["f64"]
    else:
        readings = ["f32"]
    for reading in readings:
        low_bits = value & _all_ones(reading)
        if low_bits not in INTEGERS and has_inline_form(low_bits, reading):
            return True
    return False


def _all_ones(operand_type: str) -> int:
    if operand_type in _16_BIT_TYPES:
        return (1 << 16) - 1
    if operand_type in _64_BIT_TYPES:
        return (1 << 64) - 1
    return (1 << 32) - 1


@cache
def _inline_patterns(operand_type: str) -> frozenset[int]:
    """The bits of every inline constant that fits an operand of this type."""
    all_ones = _all_ones(operand_type)
    integers = {value & all_ones for value in INTEGERS}
    if operand_type.endswith("bf16"):  # the assembler matches floats by their bf16 bits, which are not tabled here
        return frozenset(integers)
    floats = {inline_bits(code, operand_type) for code in INLINE_FLOATS}
    return frozenset(integers | {bits for bits in floats if bits <= all_ones})
