"""Integer meanings that the scalar and vector ALUs share."""

from typing import TypeVar

from gcnasm.emulator.ir import I64, U16, U32, U64, Bool, Int

N = TypeVar("N", bound=Int)


def position(count: Int, within: N) -> N:
    """A shift count or bit number, of which only as many bits count as are needed."""
    return count.to(type(within)) & within.width - 1


def widen(a: Int) -> Int:
    return a.to(I64 if a.kind == "i" else U64)


def add_with_carry(a: U32, b: U32, carry: Bool) -> tuple[U32, Bool]:
    total = a + b + carry.to(U32)
    return total, (a + b < a) | (total < a + b)


def subtract_with_borrow(a: U32, b: U32, borrow: Bool) -> tuple[U32, Bool]:
    return a - b - borrow.to(U32), (a < b) | (a == b) & borrow


def multiply_high(a: Int, b: Int) -> Int:
    return (widen(a) * widen(b) >> 32).to(type(a))


def extract(a: N, offset: N, size: N) -> N:
    """`size` bits from `offset`, extended as the type extends. A field that passes the top stops there."""
    spare = (a.width - size.min(a.width)) & a.width - 1
    return (size != 0).select(a >> offset << spare >> spare, 0)


def field_mask(size: U32, offset: U32) -> U32:
    return (1 << (size & 31)) - 1 << (offset & 31)


def pack(low: Int, high: Int) -> U32:
    return low.to(U16).to(U32) | high.to(U32) << 16


def reverse(a: Int) -> Int:
    return a.call("bitreverse")


def lowest_one(a: Int) -> U32:
    return (a != 0).select(a.trailing_zeros().to(U32), -1)


def highest_one(a: Int) -> U32:
    """Counted from the top."""
    return (a != 0).select(a.leading_zeros().to(U32), -1)


def highest_change(a: Int) -> U32:
    """The first bit from the top that differs from the sign."""
    return highest_one(a ^ a >> a.width - 1)
