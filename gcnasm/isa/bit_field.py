"""A run of bits in an integer: a field of an encoding, a descriptor or a hardware register."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class BitField:
    """`width` bits, from bit `low` upwards."""

    low: int
    width: int = 1

    @property
    def largest(self) -> int:
        return (1 << self.width) - 1

    @property
    def mask(self) -> int:
        return self.largest << self.low

    def read(self, bits: int) -> int:
        return (bits >> self.low) & ((1 << self.width) - 1)

    def write(self, bits: int, value: int) -> int:
        """`bits` with as much of the value as fits in this field."""
        return (bits & ~self.mask) | ((value << self.low) & self.mask)


def signed(value: int, width: int) -> int:
    """An unsigned value of this width, read as two's complement."""
    sign = 1 << (width - 1)
    return (value ^ sign) - sign
