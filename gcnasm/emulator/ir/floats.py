"""The builder's float types. They have IEEE 754's layouts, and round and flush as the host is set to."""

from __future__ import annotations

import math
import struct
from typing import Any, ClassVar, Self

from gcnasm.emulator.ir.values import I8, I16, I32, I64, U8, U16, U32, U64, Bool, Int, V, Value, integer, integer_range

_DIVIDE = {"f": "fdiv"}


class Float(Value):
    """A float of any width."""

    kind = "f"
    mantissa: ClassVar[int]  # how many bits of it are stored
    bias: ClassVar[int]  # of the stored exponent. It is also the largest exponent of a finite number

    @classmethod
    def literal(cls, number: float) -> str:
        """IR writes every float as the bits of a double, which must be exactly a value of the type."""
        if cls.llvm == "float":
            (number,) = struct.unpack("f", struct.pack("f", number))
        return f"0x{struct.pack('>d', number).hex()}"

    @classmethod
    def from_bits(cls, bits: Int) -> Self:
        """The float that a register with these bits holds."""
        return bits.view(cls)

    @classmethod
    def largest(cls) -> float:
        """The largest finite number."""
        return (2 - 2.0**-cls.mantissa) * 2.0**cls.bias

    def bits(self) -> Int:
        """Its bits in a register."""
        return self.view(integer(self.width))

    def _for_comparison(self) -> Self:
        # Or LLVM would make a minimum or a maximum of a select, and those flush denormals that a select passes on.
        return self if self.is_constant else self.fenced()

    def __truediv__(self, other: Any) -> Self:
        return self._binary(_DIVIDE, other)

    def __rtruediv__(self, number: float) -> Self:
        return self.like(number) / self

    def __neg__(self) -> Self:
        return self.fn.pure(type(self), self.lanes, f"fneg {self}", self)

    def __abs__(self) -> Self:
        return self.call("fabs")

    def fma(self, factor: Self, addend: Self) -> Self:
        """`self * factor + addend`, with one rounding."""
        return self.call("fma", factor, addend).derived_from(self, factor, addend)

    def fenced(self) -> Self:
        """The same value, made opaque (see Value.is_opaque). That takes no machine code, but a register."""
        return self.call("arithmetic.fence").derived_from()

    def rounded(self) -> Self:
        """The value as a register would hold it. Only an F16 can be more precise than that."""
        return self

    def is_nan(self) -> Bool:
        """Whether it is a NaN, quiet or signalling."""
        return self != self

    def is_infinite(self) -> Bool:
        """Whether it is an infinity of either sign."""
        return abs(self) == math.inf

    def with_sign(self, source: Self) -> Self:
        """Its magnitude, with the sign of another."""
        return self.call("copysign", source)

    def flushed(self) -> Self:
        """A zero of the same sign in place of a denormal."""
        smallest_normal = 2.0 ** (1 - self.bias)
        return (abs(self) < smallest_normal).select(self.like(0).with_sign(self), self)

    def saturate(self, cls: type[V]) -> V:
        """Truncates to an integer type, with NaN as 0 and values outside its range at the nearer end."""
        lowest, highest = integer_range(cls)
        # The highest integer may be no float, but the next one is. So that end is put in after the conversion.
        is_too_high = self >= highest + 1
        raised = (self > lowest).select(self, self.is_nan().select(self.like(0), lowest))
        inside = is_too_high.select(self.like(0), raised)
        return is_too_high.select(self.fn.constant(cls, highest), inside.to(cls))


class F32(Float):
    llvm = "float"
    width = 32
    mantissa = 23
    bias = 127


class F64(Float):
    llvm = "double"
    width = 64
    mantissa = 52
    bias = 1023

    def narrowed(self) -> F32:
        """An f32 that is rounded to odd, so that rounding again to a still narrower type gives what one rounding would."""
        near = self.to(F32)
        is_inexact = (near.to(F64) != self) & ~self.is_nan()
        rounded_away = abs(near.to(F64)) > abs(self)
        truncated = near.bits() - rounded_away.to(U32)
        return F32.from_bits(truncated | is_inexact.to(U32))


class _Half(Float):
    """LLVM's own f16, which serves only for conversions."""

    llvm = "half"
    width = 16
    mantissa = 10
    bias = 15


class F16(Float):
    """An f16 that is computed as an f32 and rounded when it is stored. That is exact for one add, multiply, divide or root."""

    llvm = "float"
    width = _Half.width
    mantissa = _Half.mantissa
    bias = _Half.bias
    _source_bits: Int | None = None  # widening makes a signalling NaN quiet, so the bits are kept as they came

    @classmethod
    def from_bits(cls, bits: Int) -> Self:
        """The f16 in the low 16 bits."""
        half = bits.to(U16).view(_Half).to(F32).view(cls)
        half._source_bits = bits.to(U16)
        return half

    def bits(self) -> Int:
        if self._source_bits is not None:
            return self._source_bits
        return self.view(F32).to(_Half).view(U16)

    def rounded(self) -> Self:
        return self.from_bits(self.bits())

    def fma(self, factor: Any, addend: Any) -> Self:
        """It is done in f64, where the product is exact."""
        return (self.to(F64) * factor.to(F64) + addend.to(F64)).narrowed().view(type(self))


# Every type of number, by the name that it has in a mnemonic.
TYPES: dict[str, Any] = {cls.__name__.lower(): cls for cls in (U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64)}
