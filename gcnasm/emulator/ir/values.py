"""`Value`, and its boolean and integer types. A value is a scalar or a vector of lanes, and the two mix freely.

Computing with values computes nothing: it adds LLVM instructions to their function. A Python number beside a value
becomes a constant of that value's type.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

if TYPE_CHECKING:
    from gcnasm.emulator.ir.function import Function

V = TypeVar("V", bound="Value")
_ByKind = dict[str, str]  # LLVM's word for something, for each `Value.kind` that has it

_ADD = {"u": "add", "i": "add", "f": "fadd"}
_SUBTRACT = {"u": "sub", "i": "sub", "f": "fsub"}
_MULTIPLY = {"u": "mul", "i": "mul", "f": "fmul"}
_DIVIDE = {"u": "udiv", "i": "sdiv"}
_REMAINDER = {"u": "urem", "i": "srem"}
_AND = {"u": "and", "i": "and"}
_OR = {"u": "or", "i": "or"}
_XOR = {"u": "xor", "i": "xor"}
_SHIFT_LEFT = {"u": "shl", "i": "shl"}
_SHIFT_RIGHT = {"u": "lshr", "i": "ashr"}

# As in Python, a NaN makes every comparison false but "not equal".
_EQUAL = {"u": "icmp eq", "i": "icmp eq", "f": "fcmp oeq"}
_NOT_EQUAL = {"u": "icmp ne", "i": "icmp ne", "f": "fcmp une"}
_LESS = {"u": "icmp ult", "i": "icmp slt", "f": "fcmp olt"}
_AT_MOST = {"u": "icmp ule", "i": "icmp sle", "f": "fcmp ole"}
_GREATER = {"u": "icmp ugt", "i": "icmp sgt", "f": "fcmp ogt"}
_AT_LEAST = {"u": "icmp uge", "i": "icmp sge", "f": "fcmp oge"}

_WIDEN = {"u": "zext", "i": "sext", "f": "fpext"}
_NARROW = {"u": "trunc", "i": "trunc", "f": "fptrunc"}
_TO_FLOAT = {"u": "uitofp", "i": "sitofp"}
_FROM_FLOAT = {"u": "fptoui", "i": "fptosi"}

_NAMES_IN_INTRINSICS = {"float": "f32", "double": "f64"}  # other types keep their own names there
_NEVER_POISON = "i1 false"  # the flag that asks abs, ctlz and cttz for a result on every input


class Value:
    """A constant, or the result of one LLVM instruction. Its class is its type."""

    __slots__ = ("fn", "lanes", "ref", "varies")
    llvm: ClassVar[str]  # the type of one lane, in IR
    width: ClassVar[int]  # in bits
    kind: ClassVar[str]  # "u" for unsigned, "i" for signed or "f" for float

    def __init__(self, fn: Function, ref: str, lanes: int = 0, varies: bool = False) -> None:
        self.fn = fn
        self.ref = ref  # its name in IR, or the text of the constant
        self.lanes = lanes  # 0 for a scalar
        self.varies = varies  # it must be computed where it stands, and not before a loop: see Function.hoisting

    @classmethod
    def type_of(cls, lanes: int) -> str:
        """The IR type of a value with so many lanes."""
        return f"<{lanes} x {cls.llvm}>" if lanes else cls.llvm

    @classmethod
    def literal(cls, number: float) -> str:
        """A number as IR writes it. An integer wraps to the type's width."""
        return str(int(number) & ((1 << cls.width) - 1))

    def __str__(self) -> str:
        """As an operand in IR, with its type."""
        return f"{self.type_of(self.lanes)} {self.ref}"

    def __bool__(self) -> bool:
        raise TypeError("a generated value has no truth: use select, or Function.when")

    def _binary(self, opcodes: _ByKind, other: Any) -> Self:
        """An instruction on two values, whose result has the type of this one."""
        a, b = self.unify(other)
        result = self.fn.pure(type(self), a.lanes, f"{opcodes[self.kind]} {a}, {b.ref}", a, b)
        return result.derived_from(a, b) if self.kind == "f" else result

    def __add__(self, other: Any) -> Self:
        return self._binary(_ADD, other)

    def __sub__(self, other: Any) -> Self:
        return self._binary(_SUBTRACT, other)

    def __rsub__(self, number: float) -> Self:
        return self.like(number) - self

    def __mul__(self, other: Any) -> Self:
        return self._binary(_MULTIPLY, other)

    def __and__(self, other: Any) -> Self:
        return self._binary(_AND, other)

    def __or__(self, other: Any) -> Self:
        return self._binary(_OR, other)

    def __xor__(self, other: Any) -> Self:
        return self._binary(_XOR, other)

    __radd__ = __add__
    __rmul__ = __mul__
    __rand__ = __and__
    __ror__ = __or__

    def _compare(self, predicates: _ByKind, other: Any) -> Bool:
        a, b = self.unify(other)
        a = a._for_comparison()
        b = b._for_comparison()
        return self.fn.pure(Bool, a.lanes, f"{predicates[self.kind]} {a}, {b.ref}", a, b)

    def _for_comparison(self) -> Self:
        """The value as a comparison is to see it."""
        return self

    def __eq__(self, other: object) -> Bool:  # type: ignore[override]
        return self._compare(_EQUAL, other)

    def __ne__(self, other: object) -> Bool:  # type: ignore[override]
        return self._compare(_NOT_EQUAL, other)

    def __lt__(self, other: Any) -> Bool:
        return self._compare(_LESS, other)

    def __le__(self, other: Any) -> Bool:
        return self._compare(_AT_MOST, other)

    def __gt__(self, other: Any) -> Bool:
        return self._compare(_GREATER, other)

    def __ge__(self, other: Any) -> Bool:
        return self._compare(_AT_LEAST, other)

    @property
    def is_constant(self) -> bool:
        """Whether it is written out in the IR, and is no instruction's result."""
        return not self.ref.startswith("%")

    @property
    def is_opaque(self) -> bool:
        """Whether LLVM can know nothing of it: it was loaded, or moved or computed in floats from what was.

        LLVM folds what it knows as if rounding were to nearest and denormals were kept. So a back end fences any float
        input that is not opaque: see Float.fenced.
        """
        return self.ref in self.fn.opaque

    def derived_from(self, *sources: Value) -> Self:
        """Marks it as opaque if all its sources are."""
        if all(source.is_opaque for source in sources):
            self.fn.opaque.add(self.ref)
        return self

    def like(self, number: Any) -> Self:
        """A constant of this type and shape."""
        return self.fn.constant(type(self), number, self.lanes)

    def splat(self, lanes: int) -> Self:
        """A scalar, copied to so many lanes. If it has them already, or `lanes` is 0, it stays as it is."""
        if self.lanes == lanes or not lanes:
            return self
        if self.is_constant:
            return type(self)(self.fn, f"splat ({self})", lanes)
        return self.fn.vector([self]).shuffle([0] * lanes)

    def unify(self, other: Any) -> tuple[Self, Self]:
        """This value and another value or a number, both in this type and with the same number of lanes."""
        if not isinstance(other, Value):
            return self, self.like(other)
        assert other.llvm == self.llvm, f"{type(self).__name__} meets {type(other).__name__}"
        return self.splat(other.lanes), other.view(type(self)).splat(self.lanes)

    def view(self, cls: type[V]) -> V:
        """The same bits as another type of the same width."""
        if cls.llvm == self.llvm:
            return cls(self.fn, self.ref, self.lanes, self.varies)
        return self.regroup(cls, self.lanes)

    def regroup(self, cls: type[V], lanes: int) -> V:
        """The same bits, cut into another number of lanes."""
        return self.fn.pure(cls, lanes, f"bitcast {self} to {cls.type_of(lanes)}", self).derived_from(self)

    def to(self, cls: type[V]) -> V:
        """The same number as another type. Integers wrap; a float must fit the integer (see `Float.saturate`)."""
        if cls.llvm == self.llvm:
            return self.view(cls)
        opcode = self._conversion_to(cls)
        result: Any = self.fn.pure(cls, self.lanes, f"{opcode} {self} to {cls.type_of(self.lanes)}", self)
        if self.kind == "u" and cls.kind == "f" and self.width >= 32:
            # Without AVX-512, LLVM does this by a subtraction, which gives -0 for 0 when rounding goes down.
            return abs(result.fenced())
        return result

    def _conversion_to(self, cls: type[Value]) -> str:
        """The LLVM instruction that converts it."""
        if self.kind != "f" and cls.kind == "f":
            return _TO_FLOAT[self.kind]
        if self.kind == "f" and cls.kind != "f":
            return _FROM_FLOAT[cls.kind]
        return _WIDEN[self.kind] if cls.width > self.width else _NARROW[self.kind]

    def call(self, intrinsic: str, *others: Any, flag: str = "") -> Self:
        """An LLVM intrinsic whose arguments and result all have this type. `flag` is a last argument, as IR text."""
        lanes = max([self.lanes, *(other.lanes for other in others if isinstance(other, Value))])
        first = self.splat(lanes)
        arguments = [first]
        for other in others:
            _, argument = first.unify(other)
            arguments.append(argument)
        element = _NAMES_IN_INTRINSICS.get(self.llvm, self.llvm)
        suffix = f"v{lanes}{element}" if lanes else element
        return self.fn.intrinsic(type(self), lanes, f"llvm.{intrinsic}.{suffix}", arguments, flag)

    def lane(self, index: int | Int) -> Self:
        """One lane of a vector, as a scalar."""
        if isinstance(index, Value):
            return self.fn.pure(type(self), 0, f"extractelement {self}, {index}", self, index)
        return self.fn.pure(type(self), 0, f"extractelement {self}, i32 {index}", self)

    def shuffle(self, order: Sequence[int], other: Self | None = None) -> Self:
        """A vector of the lanes with these numbers. The lanes of `other` are numbered after its own."""
        if list(order) == list(range(self.lanes)):
            return self
        second = self if other is None else other
        indices = ", ".join(f"i32 {index}" for index in order)
        text = f"shufflevector {self}, {second}, <{len(order)} x i32> <{indices}>"
        return self.fn.pure(type(self), len(order), text, self, second).derived_from(self, second)


class Bool(Value):
    """The result of a comparison. `&`, `|` and `~` stand for and, or and not."""

    llvm = "i1"
    width = 1
    kind = "u"

    def __invert__(self) -> Bool:
        return self == 0

    def select(self, yes: V, no: Any) -> V:
        """In each lane, `yes` if this is true and `no` if not. Both are computed."""
        a, b = yes.splat(self.lanes).unify(no)
        return self.fn.pure(type(yes), a.lanes, f"select {self}, {a}, {b}", self, a, b)

    def pack(self) -> U64:
        """A lane mask: one bit for each lane."""
        return self.regroup(integer(self.lanes), 0).to(U64)

    def all(self) -> Bool:
        """Whether it is true in every lane, as a scalar."""
        return self.pack() == (1 << self.lanes) - 1

    def any(self) -> Bool:
        """Whether it is true in some lane, as a scalar."""
        return self.pack() != 0 if self.lanes else self


class Int(Value):
    """An integer, which wraps on overflow. A shift by the width or more has no defined result, so callers mask the count."""

    def __lshift__(self, count: Any) -> Self:
        return self._binary(_SHIFT_LEFT, count)

    def __rlshift__(self, number: int) -> Self:
        return self.like(number) << self

    def __rshift__(self, count: Any) -> Self:
        return self._binary(_SHIFT_RIGHT, count)

    def __floordiv__(self, other: Any) -> Self:
        """Unlike Python's, it rounds toward zero."""
        return self._binary(_DIVIDE, other)

    def __mod__(self, other: Any) -> Self:
        return self._binary(_REMAINDER, other)

    def __invert__(self) -> Self:
        return self ^ -1

    def __neg__(self) -> Self:
        return 0 - self

    def __abs__(self) -> Self:
        return self.call("abs", flag=_NEVER_POISON)

    def min(self, other: Any) -> Self:
        """The smaller of the two."""
        return self.call("smin" if self.kind == "i" else "umin", other)

    def max(self, other: Any) -> Self:
        """The larger of the two."""
        return self.call("smax" if self.kind == "i" else "umax", other)

    def field(self, low: Any, bits: int) -> Self:
        """So many bits from bit `low` upwards, moved down, and extended by their sign if the type is signed."""
        if self.kind == "u":
            return (self >> low) & ((1 << bits) - 1)
        unwanted = self.width - bits
        return (self << (unwanted - low)) >> unwanted

    def low(self, bits: int) -> Self:
        """The lowest bits, extended as `field` does."""
        return self.field(0, bits)

    def bit(self, index: Any) -> Bool:
        """Whether a bit is set."""
        return ((self >> index) & 1) != 0

    def unpack(self, lanes: int) -> Bool:
        """The lowest bits of a scalar, one to a lane."""
        if lanes > U32.width:
            low = self.unpack(U32.width)
            high = (self >> U32.width).unpack(U32.width)
            return low.shuffle(range(lanes), high)
        own_bit = self.fn.constants(U32, [1 << lane for lane in range(lanes)])
        return (own_bit & self.to(U32)) == own_bit  # a plain bitcast becomes a long scalar sequence on AVX2

    def saturate(self, cls: type[V]) -> V:
        """The nearest value of a narrower integer type."""
        lowest, highest = integer_range(cls)
        raised = self.max(lowest) if self.kind == "i" else self
        return raised.min(highest).to(cls)

    def count_ones(self) -> Self:
        """How many bits are set."""
        return self.call("ctpop")

    def leading_zeros(self) -> Self:
        """How many zeros lie above the highest one. For 0 that is the width."""
        return self.call("ctlz", flag=_NEVER_POISON)

    def trailing_zeros(self) -> Self:
        """How many zeros lie below the lowest one. For 0 that is the width."""
        return self.call("cttz", flag=_NEVER_POISON)


class U8(Int):
    llvm = "i8"
    width = 8
    kind = "u"


class I8(Int):
    llvm = "i8"
    width = 8
    kind = "i"


class U16(Int):
    llvm = "i16"
    width = 16
    kind = "u"


class I16(Int):
    llvm = "i16"
    width = 16
    kind = "i"


class U32(Int):
    llvm = "i32"
    width = 32
    kind = "u"


class I32(Int):
    llvm = "i32"
    width = 32
    kind = "i"


class U64(Int):
    llvm = "i64"
    width = 64
    kind = "u"


class I64(Int):
    llvm = "i64"
    width = 64
    kind = "i"


_INTEGERS: dict[tuple[int, str], type[Int]] = {
    (cls.width, cls.kind): cls for cls in (U8, I8, U16, I16, U32, I32, U64, I64)
}


def integer(bits: int, kind: str = "u") -> type[Int]:
    """The integer type of any width. One that has no class above is made when it is first asked for."""
    if (bits, kind) not in _INTEGERS:
        members = {"llvm": f"i{bits}", "width": bits, "kind": kind}
        _INTEGERS[bits, kind] = type(f"{kind.upper()}{bits}", (Int,), members)
    return _INTEGERS[bits, kind]


def integer_range(cls: type[Value]) -> tuple[int, int]:
    """The lowest and the highest value of an integer type."""
    if cls.kind == "i":
        sign = 1 << (cls.width - 1)
        return -sign, sign - 1
    return 0, (1 << cls.width) - 1
