"""Arithmetic that tells only which bits of its inputs show in each bit of its result. routing.py is written in it.

A value is a list with an entry for each bit, lowest first. An entry is the set of the input bits that show there, in
which input n has the members 32n to 32n + 31.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import accumulate
from operator import or_

from gcnasm.isa import BitField

Bits = list[int]


def union(bits: Iterable[int]) -> int:
    return reduce(or_, bits, 0)


def resized(bits: Bits, width: int, *, is_signed: bool = False) -> Bits:
    filler = bits[-1] if is_signed and bits else 0
    return bits[:width] + [filler] * (width - len(bits))


def part(bits: Bits, field: BitField) -> Bits:
    return bits[field.low : field.low + field.width]


def bitwise(*values: Bits) -> Bits:
    width = max(map(len, values))
    return [union(column) for column in zip(*(resized(value, width) for value in values), strict=True)]


def carried(*values: Bits) -> Bits:
    """A sum or a product, in which a bit shows in all those above it."""
    return list(accumulate(bitwise(*values), or_))


def mixed(width: int, *values: Bits) -> Bits:
    return [union([union(value) for value in values])] * width


def shifted_left(bits: Bits, count: int) -> Bits:
    return resized([0] * count + bits, len(bits))


def shifted_right(bits: Bits, count: int, *, is_signed: bool = False) -> Bits:
    return resized(bits[count:], len(bits), is_signed=is_signed)


def shifted_right_with_sign(bits: Bits, count: int) -> Bits:
    return shifted_right(bits, count, is_signed=True)
