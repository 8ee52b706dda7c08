"""Integer arithmetic that several definitions share, in the scalar ALU and in the vector ALU."""

from typing import TypeVar

from gcnasm.emulator.ir import I64, U16, U32, U64, Bool, Int
from gcnasm.isa import BitField

N = TypeVar("N", bound=Int)


def read(a: N, field: BitField) -> N:
    """A named field of a value, moved down."""
    return a.field(field.low, field.width)


def position(count: Int, within: N) -> N:
    """A shift count or a bit number, modulo the width of the value that it applies to."""
    return count.to(type(within)) & (within.width - 1)


def widen(a: Int) -> Int:
    """The same number in 64 bits."""
    return a.to(I64 if a.kind == "i" else U64)


def add_with_carry(a: U32, b: U32, carry: Bool) -> tuple[U32, Bool]:
    """The sum, and the carry out."""
    partial = a + b
    total = partial + carry.to(U32)
    return total, (partial < a) | (total < partial)


def subtract_with_borrow(a: U32, b: U32, borrow: Bool) -> tuple[U32, Bool]:
    """The difference, and the borrow out."""
    return a - b - borrow.to(U32), (a < b) | ((a == b) & borrow)


def multiply_high(a: Int, b: Int) -> Int:
    """The upper dword of the product of two dwords."""
    return ((widen(a) * widen(b)) >> 32).to(type(a))


def extract(a: N, offset: N, size: N) -> N:
    """`size` bits from `offset`, extended by their sign if the type is signed. A field that passes the top stops there."""
    unwanted = (a.width - size.min(a.width)) & (a.width - 1)
    return (size != 0).select(((a >> offset) << unwanted) >> unwanted, 0)


def field_mask(size: U32, offset: U32) -> U32:
    """`size` ones, from bit `offset` upwards."""
    ones = (1 << (size & 31)) - 1
    return ones << (offset & 31)


def pack(low: Int, high: Int) -> U32:
    """A dword made of the low 16 bits of each."""
    return low.to(U16).to(U32) | (high.to(U32) << 16)


def reverse(a: Int) -> Int:
    return a.call("bitreverse")


def lowest_one(a: Int) -> U32:
    """The position of the lowest bit that is set, or -1."""
    return (a != 0).select(a.trailing_zeros().to(U32), -1)


def highest_one(a: Int) -> U32:
    """The position of the highest bit that is set, counted from the top, or -1."""
    return (a != 0).select(a.leading_zeros().to(U32), -1)


def highest_change(a: Int) -> U32:
    """The position of the highest bit that differs from the sign, counted from the top, or -1."""
    sign_in_every_bit = a >> (a.width - 1)
    return highest_one(a ^ sign_in_every_bit)
