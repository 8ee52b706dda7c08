"""`Affine`: integer lanes in a form that is cheap to compute, as a base for each group of lanes plus an offset for each lane.

A group is a chunk or the whole wave. The offsets are constants, and are the same in every group.

An `Affine` stands in for an ir.Value, so the ops' own definitions compute with it. Sums, and products with a constant,
keep the form exactly. Other operations keep it on a condition, such as that no lane wraps round; they add the condition
to the result's `guards`. What cannot keep the form raises `NotAffine`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, ClassVar, NamedTuple, NoReturn

from gcnasm.emulator.ir import U32, U64, Bool, Function, Int, Value
from gcnasm.emulator.ir.values import integer, integer_range
from gcnasm.isa.bit_field import signed

Guards = dict[str, Bool]  # by their names in the IR
_Operator = Callable[[Any, Any], Any]

_SMALL_OFFSET = 1 << 29  # lanes this near their base are less than a quarter of a dword's range apart

# The members of the integer and boolean types that do not keep the form. Using one raises NotAffine, and the op is then
# computed lane by lane. A name that is neither here nor in Affine raises AttributeError, as on any object.
NOT_AFFINE = (
    *("fn", "ref", "lanes", "varies", "llvm", "type_of", "literal"),  # with these, a definition would write IR itself
    *("is_constant", "is_opaque", "derived_from", "splat", "unify"),
    *("regroup", "lane", "shuffle", "pack", "unpack", "all", "any"),  # these cross lanes
    *("saturate", "count_ones", "leading_zeros", "trailing_zeros", "__floordiv__", "__mod__", "__abs__"),
)


class NotAffine(Exception):
    """A result cannot be had in affine form."""


class _FromLowest(NamedTuple):
    """The lanes of a group, as seen from the one with the least offset."""

    lowest: Any  # that lane of each group, as an ir.Value
    distances: list[int]  # of each lane above it


class _HalfOf(NamedTuple):
    """What the upper half of a 64-bit value remembers, so that the halves can be joined again at no cost."""

    low: Affine
    whole: Affine


class Affine:
    """`base` is a scalar, a vector with an element for each group, or None for zero. It repeats after `period` groups.

    There is a subclass for each type of value, since definitions ask a value's class for its width and its kind.
    """

    value_type: ClassVar[type[Any]]
    width: ClassVar[int]
    kind: ClassVar[str]

    def __init__(self, fn: Function, base: Any, offsets: Iterable[int], period: int, guards: Guards) -> None:
        self._fn = fn
        self.base = base
        self.offsets = tuple(signed(offset % (1 << self.width), self.width) for offset in offsets)
        self.period = period
        self.guards = guards
        self._half_of: _HalfOf | None = None

    @staticmethod
    def make(base: Value, offsets: Iterable[int], period: int = 1) -> Affine:
        cls = _class_for(type(base))
        if base.is_constant and not base.lanes:  # it goes into the offsets, where sums and products can use it
            return cls(base.fn, None, [int(base.ref) + offset for offset in offsets], period, {})
        return cls(base.fn, base, offsets, period, {})

    # What the translator asks of it.

    @property
    def is_uniform(self) -> bool:
        """Whether the lanes of each group are all equal."""
        return len(set(self.offsets)) == 1

    @property
    def constant(self) -> int | None:
        """The number that it is in all lanes, if that is known."""
        if self.base is not None or not self.is_uniform:
            return None
        return self.offsets[0] if self.kind == "i" else self.offsets[0] % (1 << self.width)

    @property
    def pattern(self) -> tuple[int, ...]:
        """How far each lane is from the first of its group."""
        return tuple(offset - self.offsets[0] for offset in self.offsets)

    @property
    def furthest_offset(self) -> int:
        return max(map(abs, self.offsets))

    def at(self, lane: int) -> Any:
        """One lane of each group, as an ir.Value."""
        if self.base is None:
            return self._fn.constant(self.value_type, self.offsets[lane])
        return self.base + self.offsets[lane] if self.offsets[lane] else self.base

    def guarded_by(self, *conditions: Bool | None) -> Affine:
        """The same, with more guards. None stands for a condition that is sure to hold."""
        more = {condition.ref: condition for condition in conditions if condition is not None}
        return type(self)(self._fn, self.base, self.offsets, self.period, self.guards | more)

    def assuming(self, condition: Affine) -> Affine:
        """The same, with an affine condition among its guards."""
        return self._derived(self.base, self.offsets, condition).guarded_by(condition.at(0))

    def rebased(self) -> Affine:
        """The same, with the first lane's offset moved into the base."""
        return self._derived(self.at(0), self.pattern)

    def dwords(self) -> tuple[Affine, Affine]:
        """The lower and the upper half of a 64-bit value."""
        low = self.to(U32)
        whole = self.view(U64)
        if self.is_uniform or self.furthest_offset >= _SMALL_OFFSET:
            high = (whole >> 32).to(U32)
        else:  # all lanes have the upper half of the lowest, unless the lower half wraps round among them
            high = self._derived((whole._from_lowest().lowest >> 32).to(U32), None).guarded_by(low._does_not_wrap())
        high._half_of = _HalfOf(low, whole)
        return low, high

    def joined_with(self, high: Affine) -> Affine:
        """The 64-bit value of which this is the lower half."""
        if high._half_of and high._half_of.low is self:
            return high._half_of.whole
        return self.to(U64) + (high.to(U64) << 32)

    # Steps that the operations share.

    def _operand(self, other: Any) -> Affine:
        """An Affine, an ir.Value or a number, in this value's type."""
        if isinstance(other, Value):
            other = Affine.make(other, [0] * len(self.offsets))
        return other.view(self.value_type) if isinstance(other, Affine) else self.like(other)

    def _derived(self, base: Any, offsets: Iterable[int] | None, *sources: Affine, value_type: Any = None) -> Affine:
        """A result of this value and some others, with the guards of them all. With no offsets, it is uniform."""
        if value_type is None:
            value_type = self.value_type if base is None else type(base)
        if offsets is None:
            offsets = [0] * len(self.offsets)
        guards = reduce(operator.or_, (source.guards for source in sources), self.guards)
        period = max([self.period, *(source.period for source in sources)])
        return _class_for(value_type)(self._fn, base, offsets, period, guards)

    def _per_group(self, compute: Callable[..., Any], *others: Affine) -> Affine:
        """Any operation on uniform values, done once for each group."""
        values = (self, *others)
        if not all(value.is_uniform for value in values):
            raise NotAffine
        return self._derived(compute(*(value.at(0) for value in values)), None, *others)

    def _folded(self, compute: _Operator, other: Affine) -> Affine:
        """As `_per_group`, but two constants give a constant."""
        if self.constant is None or other.constant is None:
            return self._per_group(compute, other)
        return self._derived(None, [compute(self.constant, other.constant)] * len(self.offsets), other)

    def _from_lowest(self) -> _FromLowest:
        """It refuses lanes that are spread over a quarter of the type's range, as their order is then in doubt."""
        least = min(self.offsets)
        distances = [offset - least for offset in self.offsets]
        if 4 * max(distances) >= 1 << self.width:
            raise NotAffine
        return _FromLowest(self.at(self.offsets.index(least)), distances)

    def _does_not_wrap(self) -> Bool | None:
        """The guard that no group passes from the type's highest value to its lowest."""
        lowest, distances = self._from_lowest()
        if self.is_uniform:
            return None
        _, highest = integer_range(self.value_type)
        guard: Bool = lowest <= highest - max(distances)
        return guard

    # The operations of ir.Int and ir.Bool.

    def like(self, number: int) -> Affine:
        return type(self)(self._fn, None, [number] * len(self.offsets), 1, {})

    def __bool__(self) -> bool:
        raise TypeError("a generated value has no truth: use select")

    def __add__(self, other: Any) -> Affine:
        other = self._operand(other)
        bases = [value.base for value in (self, other) if value.base is not None]
        base = reduce(operator.add, bases) if bases else None
        return self._derived(base, map(operator.add, self.offsets, other.offsets), other)

    def __mul__(self, other: Any) -> Affine:
        other = self._operand(other)
        factor = other.constant
        if factor is None:
            return self._per_group(operator.mul, other) if self.constant is None else other * self
        if self.base is None or factor == 1:
            base = self.base
        elif factor > 0 and factor.bit_count() == 1:
            base = self.base << (factor.bit_length() - 1)
        else:
            base = self.base * factor
        return self._derived(base, [offset * factor for offset in self.offsets], other)

    def __sub__(self, other: Any) -> Affine:
        return self + -self._operand(other)

    def __rsub__(self, other: Any) -> Affine:
        return -self + self._operand(other)

    def __neg__(self) -> Affine:
        return self * -1

    def __invert__(self) -> Affine:
        return -1 - self

    def __lshift__(self, other: Any) -> Affine:
        count: Affine = self._operand(other)
        if count.constant is None:
            return self._per_group(operator.lshift, count)
        return self * count._derived(None, [1 << count.constant] * len(self.offsets))

    def __rlshift__(self, other: Any) -> Affine:
        return self._operand(other) << self

    def __rshift__(self, other: Any) -> Affine:
        """The lowest lane and the distances are shifted apart. The bits that they lose must not add up to a carry."""
        other = self._operand(other)
        count = other.constant
        if self.is_uniform or count is None:
            return self._folded(operator.rshift, other)
        lowest, distances = self._from_lowest()
        lost_bits = (1 << count) - 1
        most_lost = max(distance & lost_bits for distance in distances)
        no_carry = (lowest & lost_bits) <= lost_bits - most_lost if most_lost else None
        shifted = self._derived(lowest >> count, [distance >> count for distance in distances], other)
        return shifted.guarded_by(no_carry, self._does_not_wrap())

    def __and__(self, other: Any) -> Affine:
        """The lowest lane and the distances are masked apart. That is right if no carry crosses an edge of the mask."""
        other = self._operand(other)
        if self.is_uniform:
            return self._folded(operator.and_, other) if other.is_uniform else other & self
        if other.constant is None:
            raise NotAffine
        lowest, distances = self._from_lowest()
        mask = other.constant % (1 << self.width)
        masked = [distance & mask for distance in distances]
        varying_bits = reduce(operator.or_, distances)

        lowest_bit = mask & -mask
        is_one_band = ((mask + lowest_bit) & mask) == 0
        has_top_bit = mask >= 1 << (self.width - 1)
        varies_below_mask = (varying_bits & (lowest_bit - 1)) != 0
        if is_one_band and not has_top_bit and not varies_below_mask:
            guard = (lowest & mask) <= mask - max(masked)  # nothing carries out of the band
        else:
            guard = (lowest & varying_bits) == 0  # nothing carries at all
        return self._derived(lowest & mask, masked, other).guarded_by(guard)

    def __or__(self, other: Any) -> Affine:
        """Uniform bits go into the lowest lane. That is right if none is among the bits in which the lanes differ."""
        other = self._operand(other)
        if self.is_uniform:
            return self._folded(operator.or_, other) if other.is_uniform else other | self
        if not other.is_uniform:
            raise NotAffine
        lowest, distances = self._from_lowest()
        varying_bits = reduce(operator.or_, distances)
        lowest_varying_bit = varying_bits & -varying_bits
        bits = other.at(0)
        upper_bits = bits & -lowest_varying_bit  # those below are harmless

        unsigned = integer(self.width)
        differing = (lowest ^ (lowest + max(distances))).view(unsigned)  # between the lowest lane and the highest
        below_upper_bits = ((upper_bits & -upper_bits) - 1).view(unsigned)
        guard = differing <= below_upper_bits
        return self._derived(lowest | bits, distances, other).guarded_by(guard)

    def __xor__(self, other: Any) -> Affine:
        return self._folded(operator.xor, self._operand(other))

    __radd__ = __add__
    __rmul__ = __mul__
    __rand__ = __and__
    __ror__ = __or__

    def _ordered(self, compare: _Operator, other: Any) -> Affine:
        """It is the same in all lanes if it is in the two where the sides differ least and most, and neither wraps."""
        other = self._operand(other)
        if self.is_uniform and other.is_uniform:
            return self._per_group(compare, other)
        gaps = [left - right for left, right in zip(self.offsets, other.offsets, strict=True)]
        extremes = gaps.index(min(gaps)), gaps.index(max(gaps))
        at_least, at_most = (compare(self.at(lane), other.at(lane)) for lane in extremes)
        result = self._derived(at_least, None, other)
        return result.guarded_by(self._does_not_wrap(), other._does_not_wrap(), at_least == at_most)

    def __lt__(self, other: Any) -> Affine:
        return self._ordered(operator.lt, other)

    def __le__(self, other: Any) -> Affine:
        return self._ordered(operator.le, other)

    def __gt__(self, other: Any) -> Affine:
        return self._ordered(operator.gt, other)

    def __ge__(self, other: Any) -> Affine:
        return self._ordered(operator.ge, other)

    def __eq__(self, other: object) -> Affine:  # type: ignore[override]
        return self._per_group(operator.eq, self._operand(other))

    def __ne__(self, other: object) -> Affine:  # type: ignore[override]
        return self._per_group(operator.ne, self._operand(other))

    # Int makes these from the other operations, so its own serve.
    field = Int.field
    low = Int.low
    bit = Int.bit
    min = Int.min
    max = Int.max

    def view(self, cls: Any) -> Affine:
        value_type = _value_type_of(cls)
        if value_type is self.value_type:
            return self
        base = None if self.base is None else self.base.view(value_type)
        return self._derived(base, self.offsets, value_type=value_type)

    def to(self, cls: Any) -> Affine:
        value_type = _value_type_of(cls)
        if value_type is self.value_type:
            return self
        if value_type.kind == "f":
            raise NotAffine
        if self.constant is not None:
            return self._derived(None, [self.constant] * len(self.offsets), value_type=value_type)
        if value_type.width <= self.width:
            base = None if self.base is None else self.base.to(value_type)
            return self._derived(base, self.offsets, value_type=value_type)
        if self.is_uniform:
            return self._per_group(lambda value: value.to(value_type))
        lowest, distances = self._from_lowest()
        return self._derived(lowest.to(value_type), distances).guarded_by(self._does_not_wrap())

    def select(self, yes: Affine, no: Any) -> Affine:
        """Between lanes that vary and one value for all, such as an index and its limit, it expects the lanes."""
        no = yes._operand(no)
        if yes.pattern == no.pattern:
            return yes._derived(self.at(0).select(yes.at(0), no.at(0)), yes.pattern, self, no)
        if yes.is_uniform:
            varying: Affine = no
            return varying.assuming(~self)
        if no.is_uniform:
            return yes.assuming(self)
        raise NotAffine

    def call(self, intrinsic: str, *others: Any, flag: str = "") -> Affine:
        operands = [self._operand(other) for other in others]
        if all(value.is_uniform for value in (self, *operands)):
            return self._per_group(lambda first, *rest: first.call(intrinsic, *rest, flag=flag), *operands)
        match intrinsic, operands:
            case "usub.sat", [other]:
                return (self - other).assuming(self >= other)
            case "umin" | "smin", [other]:
                return (self <= other).select(self, other)
            case "umax" | "smax", [other]:
                return (self >= other).select(self, other)
        raise NotAffine


def _refuse(value: Affine) -> NoReturn:
    raise NotAffine


for _name in NOT_AFFINE:
    setattr(Affine, _name, property(_refuse))


def _value_type_of(cls: Any) -> type[Value]:
    """A definition names a type outright, or as the class of one of its values."""
    value_type: type[Value] = cls.value_type if issubclass(cls, Affine) else cls
    return value_type


_CLASSES: dict[type[Value], type[Affine]] = {}


def _class_for(value_type: type[Value]) -> type[Affine]:
    """The subclass that stands in for a type. It is made when it is first asked for."""
    if value_type.kind == "f":
        raise NotAffine
    if value_type not in _CLASSES:
        members = {"value_type": value_type, "width": value_type.width, "kind": value_type.kind}
        _CLASSES[value_type] = type(f"Affine{value_type.__name__}", (Affine,), members)
    return _CLASSES[value_type]
