"""Integer lanes in a form that is cheap to compute: a base for each chunk, plus a constant for each lane of a chunk.
(A chunk is here as many lanes as there are constants, and may be the whole wave.)

An `Affine` stands in for a builder's value, so the handlers' own bodies compute with it. Sums, and products with a
constant, keep the form exactly. Other operations keep it on a condition, such as that no lane wraps round; they add
the condition to the result's `guards`. What cannot keep the form raises `NotAffine`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, ClassVar, NoReturn

from gcnasm.emulator.ir import U32, U64, Bool, Function, Int, Value
from gcnasm.emulator.ir.values import integer
from gcnasm.isa.bit_field import signed

Guards = dict[str, Bool]  # by their names in the IR
_Binary = Callable[[Any, Any], Any]


class NotAffine(Exception):
    pass


def _comparison(test: _Binary) -> Callable[[Affine, Any], Affine]:
    def compare(self: Affine, other: Any) -> Affine:
        """It is the same in all lanes if it is in the two where the sides differ most and least."""
        other = self._operand(other)
        if self.is_uniform and other.is_uniform:
            return self._per_chunk(test, other)
        if test in (operator.eq, operator.ne):
            raise NotAffine
        gaps = [a - b for a, b in zip(self.offsets, other.offsets, strict=True)]
        low, high = (test(self.at(lane), other.at(lane)) for lane in (gaps.index(min(gaps)), gaps.index(max(gaps))))
        return self._made(low, None, other).given(self._unbroken(), other._unbroken(), low == high)

    return compare


class Affine:
    """`base` is a scalar, a vector with a lane for each chunk, or None for zero. It repeats after `period` chunks."""

    of: ClassVar[type[Any]]
    width: ClassVar[int]
    kind: ClassVar[str]
    _half_of: tuple[Affine, Affine] | None = None  # the other half, and the whole

    def __init__(self, fn: Function, base: Any, offsets: Iterable[int], period: int, guards: Guards) -> None:
        self._fn, self.base, self.period, self.guards = fn, base, period, guards
        self.offsets = tuple(signed(offset % (1 << self.width), self.width) for offset in offsets)

    @staticmethod
    def make(base: Value, offsets: Iterable[int], period: int = 1) -> Affine:
        if base.kind == "f":
            raise NotAffine
        if base.ref.isdigit():
            return _class_for(type(base))(base.fn, None, (int(base.ref) + one for one in offsets), period, {})
        return _class_for(type(base))(base.fn, base, offsets, period, {})

    def __getattr__(self, name: str) -> NoReturn:
        """Among them `fn`, with which a handler would make values of the builder's own."""
        raise NotAffine

    @property
    def is_uniform(self) -> bool:
        """Within each chunk."""
        return len(set(self.offsets)) == 1

    @property
    def number(self) -> int | None:
        if self.base is not None or not self.is_uniform:
            return None
        return self.offsets[0] if self.kind == "i" else self.offsets[0] % (1 << self.width)

    @property
    def pattern(self) -> tuple[int, ...]:
        return tuple(offset - self.offsets[0] for offset in self.offsets)

    def at(self, lane: int) -> Any:
        """One lane of each chunk, as a builder's value."""
        if self.base is None:
            return self._fn.constant(self.of, self.offsets[lane])
        return self.base + self.offsets[lane] if self.offsets[lane] else self.base

    def given(self, *conditions: Bool | None) -> Affine:
        more = {condition.ref: condition for condition in conditions if condition is not None}
        return type(self)(self._fn, self.base, self.offsets, self.period, self.guards | more)

    def assuming(self, condition: Affine) -> Affine:
        return self._made(self.base, self.offsets, condition).given(condition.at(0))

    def rebased(self) -> Affine:
        """The same, with the first lane's constant moved into the base."""
        return self._made(self.at(0), self.pattern)

    def dwords(self) -> tuple[Affine, Affine]:
        """The halves of a 64-bit value."""
        low, whole = self.to(U32), self.view(U64)
        if self.is_uniform or max(map(abs, self.offsets)) >> 29:
            high = (whole >> 32).to(U32)
        else:
            high = self._made((whole._from_lowest()[0] >> 32).to(U32), None).given(low._unbroken())
        high._half_of = low, whole
        return low, high

    def under(self, high: Affine) -> Affine:
        """The 64-bit value of which this is the low half."""
        if high._half_of and high._half_of[0] is self:
            return high._half_of[1]
        return self.to(U64) + (high.to(U64) << 32)

    def like(self, number: int) -> Affine:
        return type(self)(self._fn, None, [number] * len(self.offsets), 1, {})

    def _operand(self, other: Any) -> Affine:
        if isinstance(other, Value):
            other = Affine.make(other, [0] * len(self.offsets))
        return other.view(self.of) if isinstance(other, Affine) else self.like(other)

    def _made(self, base: Any, offsets: Iterable[int] | None, *sources: Affine, of: Any = None) -> Affine:
        cls = _class_for(of or (self.of if base is None else type(base)))
        guards = reduce(operator.or_, (source.guards for source in sources), self.guards)
        period = max([self.period, *(source.period for source in sources)])
        return cls(self._fn, base, [0] * len(self.offsets) if offsets is None else offsets, period, guards)

    def _per_chunk(self, compute: Callable[..., Any], *others: Affine) -> Affine:
        if not all(one.is_uniform for one in (self, *others)):
            raise NotAffine
        return self._made(compute(*(one.at(0) for one in (self, *others))), None, *others)

    def _folded(self, compute: _Binary, other: Affine) -> Affine:
        if self.number is None or other.number is None:
            return self._per_chunk(compute, other)
        return self._made(None, [compute(self.number, other.number)] * len(self.offsets), other)

    def _from_lowest(self) -> tuple[Any, list[int]]:
        """The lane with the least offset, and each lane's distance above it."""
        least = min(self.offsets)
        above = [offset - least for offset in self.offsets]
        if max(above) >> self.width - 2:
            raise NotAffine
        return self.at(self.offsets.index(least)), above

    def _unbroken(self) -> Bool | None:
        """That no chunk passes from the type's largest value to its smallest."""
        lowest, above = self._from_lowest()
        return None if self.is_uniform else lowest <= (1 << self.width - (self.kind == "i")) - 1 - max(above)

    def __add__(self, other: Any) -> Affine:
        other = self._operand(other)
        bases = [one.base for one in (self, other) if one.base is not None]
        base = reduce(operator.add, bases) if bases else None
        return self._made(base, map(operator.add, self.offsets, other.offsets), other)

    def __mul__(self, other: Any) -> Affine:
        other = self._operand(other)
        if other.number is None:
            return self._per_chunk(operator.mul, other) if self.number is None else other * self
        base = self.base
        if base is not None and other.number != 1:
            is_shift = other.number > 0 and other.number.bit_count() == 1
            base = base << other.number.bit_length() - 1 if is_shift else base * other.number
        return self._made(base, (offset * other.number for offset in self.offsets), other)

    def __sub__(self, other: Any) -> Affine:
        return self + self._operand(other) * -1

    def __rsub__(self, other: Any) -> Affine:
        return self * -1 + self._operand(other)

    def __neg__(self) -> Affine:
        return self * -1

    def __invert__(self) -> Affine:
        return -1 - self

    def __lshift__(self, other: Any) -> Affine:
        other = self._operand(other)
        if other.number is None:
            return self._per_chunk(operator.lshift, other)
        product: Affine = self * other._made(None, [1 << other.number] * len(self.offsets))
        return product

    def __rlshift__(self, other: Any) -> Affine:
        shifted: Affine = self._operand(other) << self
        return shifted

    def __rshift__(self, other: Any) -> Affine:
        other = self._operand(other)
        if self.is_uniform or (count := other.number) is None:
            return self._folded(operator.rshift, other)
        (lowest, above), below = self._from_lowest(), (1 << count) - 1
        # What is shifted out must not carry into what stays.
        rest = max(distance & below for distance in above)
        no_carry = (lowest & below) <= below - rest if rest else None
        shifted = self._made(lowest >> count, (distance >> count for distance in above), other)
        return shifted.given(no_carry, self._unbroken())

    def __and__(self, other: Any) -> Affine:
        other = self._operand(other)
        if self.is_uniform:
            return self._folded(operator.and_, other) if other.is_uniform else other & self
        if other.number is None:
            raise NotAffine
        (lowest, above), mask = self._from_lowest(), other.number % (1 << self.width)
        kept, varying = [distance & mask for distance in above], reduce(operator.or_, above)
        # Either the mask is one band of bits that nothing carries into or out of, or the distances carry nowhere.
        bottom = mask & -mask
        is_band = (mask + bottom) & mask == 0 and not varying & bottom - 1 and not mask >> self.width - 1
        holds = (lowest & mask) <= mask - max(kept) if is_band else (lowest & varying) == 0
        return self._made(lowest & mask, kept, other).given(holds)

    def __or__(self, other: Any) -> Affine:
        other = self._operand(other)
        if self.is_uniform:
            return self._folded(operator.or_, other) if other.is_uniform else other | self
        if not other.is_uniform:
            raise NotAffine
        lowest, above = self._from_lowest()
        varying, bits, unsigned = reduce(operator.or_, above), other.at(0), integer(self.width)
        high = bits & -(varying & -varying)  # these must all lie above the bits in which lanes differ
        holds = (lowest ^ lowest + max(above)).view(unsigned) <= ((high & -high) - 1).view(unsigned)
        return self._made(lowest | bits, above, other).given(holds)

    def __xor__(self, other: Any) -> Affine:
        return self._folded(operator.xor, self._operand(other))

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_comparison, (operator.eq, operator.ne))  # type: ignore[assignment]
    field, low, bit, min, max = Int.field, Int.low, Int.bit, Int.min, Int.max

    def view(self, cls: Any) -> Affine:
        cls = getattr(cls, "of", cls)
        if cls is self.of:
            return self
        return self._made(None if self.base is None else self.base.view(cls), self.offsets, of=cls)

    def to(self, cls: Any) -> Affine:
        cls = getattr(cls, "of", cls)
        if cls is self.of:
            return self
        if cls.kind == "f":
            raise NotAffine
        if self.number is not None:
            return self._made(None, [self.number] * len(self.offsets), of=cls)
        if cls.width <= self.width:
            return self._made(None if self.base is None else self.base.to(cls), self.offsets, of=cls)
        if self.is_uniform:
            return self._per_chunk(lambda value: value.to(cls))
        lowest, above = self._from_lowest()
        return self._made(lowest.to(cls), above).given(self._unbroken())

    def select(self, yes: Affine, no: Any) -> Affine:
        """Between lanes that vary and one value for all, such as an index and its limit, it expects the lanes."""
        no = yes._operand(no)
        if yes.pattern == no.pattern:
            return yes._made(self.at(0).select(yes.at(0), no.at(0)), yes.pattern, self, no)
        if not (yes.is_uniform or no.is_uniform):
            raise NotAffine
        return no.assuming(~self) if yes.is_uniform else yes.assuming(self)

    def call(self, intrinsic: str, *others: Any, flag: str = "") -> Affine:
        operands = [self._operand(other) for other in others]
        if all(one.is_uniform for one in (self, *operands)):
            return self._per_chunk(lambda a, *rest: a.call(intrinsic, *rest, flag=flag), *operands)
        if intrinsic == "usub.sat":
            return (self - operands[0]).assuming(self >= operands[0])
        if intrinsic[1:] not in ("min", "max"):
            raise NotAffine
        return (self <= operands[0] if intrinsic[1:] == "min" else self >= operands[0]).select(self, operands[0])


_CLASSES: dict[type[Value], type[Affine]] = {}


def _class_for(cls: type[Value]) -> type[Affine]:
    """Handlers ask a value for its type and its width."""
    if cls.kind == "f":
        raise NotAffine
    if cls not in _CLASSES:
        _CLASSES[cls] = type(f"Affine{cls.__name__}", (Affine,), {"of": cls, "width": cls.width, "kind": cls.kind})
    return _CLASSES[cls]
