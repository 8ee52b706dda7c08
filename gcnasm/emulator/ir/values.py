"""Values of each number type. One may be a scalar or a vector of lanes, and the two mix freely."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

if TYPE_CHECKING:
    from gcnasm.emulator.ir.function import Function

V = TypeVar("V", bound="Value")
_PREDICATES = {
    "u": ("eq", "ne", "ult", "ule", "ugt", "uge"),
    "i": ("eq", "ne", "slt", "sle", "sgt", "sge"),
    "f": ("oeq", "une", "olt", "ole", "ogt", "oge"),
}


class _Operator:
    """A binary operator whose result has the type of the value that it is applied to."""

    def __init__(self, unsigned: str, signed: str = "", real: str = "", *, swap: bool = False) -> None:
        self._opcodes, self._swap = {"u": unsigned, "i": signed or unsigned, "f": real}, swap

    def __get__(self, value: V, owner: object = None) -> Callable[[Any], V]:
        def apply(other: Any) -> V:
            a, b = value.unify(other)[:: -1 if self._swap else 1]
            result = value.fn.pure(type(value), a.lanes, f"{self._opcodes[value.kind]} {a}, {b.ref}", a, b)
            return result.derived_from(a, b) if value.kind == "f" else result

        return apply


def _comparison(index: int) -> Callable[[Value, Any], Bool]:
    def apply(self: Value, other: Any) -> Bool:
        a, b = self.unify(other)
        if isinstance(a, Float) and isinstance(b, Float):
            # Or LLVM would make a minimum or a maximum of a select, and those flush denormals that a select passes on.
            a, b = (side if side.is_constant else side.fenced() for side in (a, b))
        opcode = "fcmp" if self.kind == "f" else "icmp"
        return self.fn.pure(Bool, a.lanes, f"{opcode} {_PREDICATES[self.kind][index]} {a}, {b.ref}", a, b)

    return apply


class Value:
    """`lanes` is 0 for a scalar. `varies` says that it must be computed where it stands, not before a loop."""

    __slots__ = ("fn", "lanes", "ref", "varies")
    llvm: ClassVar[str]
    width: ClassVar[int]
    kind: ClassVar[str]

    def __init__(self, fn: Function, ref: str, lanes: int = 0, varies: bool = False) -> None:
        self.fn, self.ref, self.lanes, self.varies = fn, ref, lanes, varies

    @classmethod
    def type_of(cls, lanes: int) -> str:
        return f"<{lanes} x {cls.llvm}>" if lanes else cls.llvm

    @classmethod
    def literal(cls, number: float) -> str:
        return str(int(number) & (1 << cls.width) - 1)

    def __str__(self) -> str:
        return f"{self.type_of(self.lanes)} {self.ref}"

    def __bool__(self) -> bool:
        raise TypeError("a generated value has no truth: use select, or Function.when")

    __add__ = __radd__ = _Operator("add", real="fadd")
    __mul__ = __rmul__ = _Operator("mul", real="fmul")
    __sub__ = _Operator("sub", real="fsub")
    __rsub__ = _Operator("sub", real="fsub", swap=True)
    __and__ = __rand__ = _Operator("and")
    __or__ = __ror__ = _Operator("or")
    __xor__ = _Operator("xor")
    __lt__, __le__, __gt__, __ge__ = _comparison(2), _comparison(3), _comparison(4), _comparison(5)

    def __eq__(self, other: object) -> Bool:  # type: ignore[override]
        return _comparison(0)(self, other)

    def __ne__(self, other: object) -> Bool:  # type: ignore[override]
        return _comparison(1)(self, other)

    @property
    def is_constant(self) -> bool:
        return not self.ref.startswith("%")

    @property
    def is_opaque(self) -> bool:
        """Whether LLVM can know nothing of it: it was loaded, or moved or computed in floats from what was."""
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
        if self.lanes == lanes or not lanes:
            return self
        if self.is_constant:
            return type(self)(self.fn, f"splat ({self})", lanes)
        return self.fn.vector([self]).shuffle([0] * lanes)

    def unify(self, other: Any) -> tuple[Self, Self]:
        if not isinstance(other, Value):
            return self, self.like(other)
        assert other.llvm == self.llvm, f"{type(self).__name__} meets {type(other).__name__}"
        return self.splat(other.lanes), other.view(type(self)).splat(self.lanes)

    def view(self, cls: type[V]) -> V:
        """The same bits as another type of the same width."""
        if cls.llvm == self.llvm:
            return cls(self.fn, self.ref, self.lanes, self.varies)
        return self.fn.pure(cls, self.lanes, f"bitcast {self} to {cls.type_of(self.lanes)}", self).derived_from(self)

    def regroup(self, cls: type[V], lanes: int) -> V:
        """The same bits, cut into another number of lanes."""
        return self.fn.pure(cls, lanes, f"bitcast {self} to {cls.type_of(lanes)}", self).derived_from(self)

    def to(self, cls: type[V]) -> V:
        """The same number as another type. Integers wrap; a float must fit the integer (see `Float.saturate`)."""
        if cls.llvm == self.llvm:
            return self.view(cls)
        if (self.kind == "f") == (cls.kind == "f"):
            widen = {"u": "zext", "i": "sext", "f": "fpext"}[self.kind]
            opcode = widen if cls.width > self.width else "fptrunc" if self.kind == "f" else "trunc"
        else:
            opcode = {"uf": "uitofp", "if": "sitofp", "fu": "fptoui", "fi": "fptosi"}[self.kind + cls.kind]
        result = self.fn.pure(cls, self.lanes, f"{opcode} {self} to {cls.type_of(self.lanes)}", self)
        if opcode == "uitofp" and self.width >= 32 and isinstance(result, Float):
            # Without AVX-512, LLVM does this by a subtraction, which gives -0 for 0 when rounding goes down.
            return abs(result.fenced()).view(cls)
        return result

    def call(self, intrinsic: str, *others: Any, flag: str = "") -> Self:
        """An LLVM intrinsic whose arguments and result all have this type."""
        lanes = max([self.lanes, *(other.lanes for other in others if isinstance(other, Value))])
        arguments = [self.splat(lanes), *(self.splat(lanes).unify(other)[1] for other in others)]
        suffix = f"v{lanes}" * bool(lanes) + {"float": "f32", "double": "f64"}.get(self.llvm, self.llvm)
        return self.fn.intrinsic(type(self), lanes, f"llvm.{intrinsic}.{suffix}", arguments, flag)

    def lane(self, index: int | Int) -> Self:
        where = [index] if isinstance(index, Value) else []
        return self.fn.pure(type(self), 0, f"extractelement {self}, {index if where else f'i32 {index}'}", self, *where)

    def shuffle(self, order: Sequence[int], other: Self | None = None) -> Self:
        if list(order) == list(range(self.lanes)):
            return self
        second = self if other is None else other
        mask = f"<{len(order)} x i32> <{', '.join(f'i32 {index}' for index in order)}>"
        result = self.fn.pure(type(self), len(order), f"shufflevector {self}, {second}, {mask}", self, second)
        return result.derived_from(self, second)


class Bool(Value):
    llvm, width, kind = "i1", 1, "u"

    def __invert__(self) -> Bool:
        return self == 0

    def select(self, yes: V, no: Any) -> V:
        a, b = yes.splat(self.lanes).unify(no)
        return self.fn.pure(type(yes), a.lanes, f"select {self}, {a}, {b}", self, a, b)

    def pack(self) -> U64:
        """One bit for each lane."""
        return self.regroup(integer(self.lanes), 0).to(U64)

    def all(self) -> Bool:
        return self.pack() == (1 << self.lanes) - 1

    def any(self) -> Bool:
        return self.pack() != 0


class Int(Value):
    """A shift by the width or more has no defined result, so callers mask the count."""

    __lshift__ = _Operator("shl")
    __rlshift__ = _Operator("shl", swap=True)
    __rshift__ = _Operator("lshr", "ashr")
    __floordiv__ = _Operator("udiv", "sdiv")
    __mod__ = _Operator("urem", "srem")

    def __invert__(self) -> Self:
        return self ^ -1

    def __neg__(self) -> Self:
        return 0 - self

    def __abs__(self) -> Self:
        return self.call("abs", flag="i1 false")

    def min(self, other: Any) -> Self:
        return self.call("smin" if self.kind == "i" else "umin", other)

    def max(self, other: Any) -> Self:
        return self.call("smax" if self.kind == "i" else "umax", other)

    def field(self, low: Any, bits: int) -> Self:
        """Some bits, extended as this type extends."""
        if self.kind == "u":
            return self >> low & (1 << bits) - 1
        return self << self.width - bits - low >> self.width - bits

    def low(self, bits: int) -> Self:
        return self.field(0, bits)

    def bit(self, index: Any) -> Bool:
        return (self >> index & 1) != 0

    def unpack(self, lanes: int) -> Bool:
        """The lowest bits, one to a lane."""
        if lanes > 32:
            return self.unpack(32).shuffle(range(lanes), (self >> 32).unpack(32))
        ones = self.fn.constants(U32, [1 << lane for lane in range(lanes)])
        return ones & self.to(U32) == ones  # a plain bitcast becomes a long scalar sequence on AVX2

    def saturate(self, cls: type[V]) -> V:
        """The nearest value of a narrower integer type."""
        low, high = integer_range(cls)
        return (self.max(low) if self.kind == "i" else self).min(high).to(cls)

    def count_ones(self) -> Self:
        return self.call("ctpop")

    def leading_zeros(self) -> Self:
        return self.call("ctlz", flag="i1 false")

    def trailing_zeros(self) -> Self:
        return self.call("cttz", flag="i1 false")


def integer(bits: int, kind: str = "u") -> type[Int]:
    name = f"{kind}{bits}"
    if name not in TYPES:
        TYPES[name] = type(name.upper(), (Int,), {"llvm": f"i{bits}", "width": bits, "kind": kind})
    found: type[Int] = TYPES[name]
    return found


def integer_range(cls: type[Value]) -> tuple[int, int]:
    return (-(1 << cls.width - 1), (1 << cls.width - 1) - 1) if cls.kind == "i" else (0, (1 << cls.width) - 1)


class U8(Int):
    llvm, width, kind = "i8", 8, "u"


class I8(Int):
    llvm, width, kind = "i8", 8, "i"


class U16(Int):
    llvm, width, kind = "i16", 16, "u"


class I16(Int):
    llvm, width, kind = "i16", 16, "i"


class U32(Int):
    llvm, width, kind = "i32", 32, "u"


class I32(Int):
    llvm, width, kind = "i32", 32, "i"


class U64(Int):
    llvm, width, kind = "i64", 64, "u"


class I64(Int):
    llvm, width, kind = "i64", 64, "i"


class Float(Value):
    kind = "f"
    mantissa: ClassVar[int]

    __truediv__ = _Operator("", real="fdiv")
    __rtruediv__ = _Operator("", real="fdiv", swap=True)

    @classmethod
    def literal(cls, number: float) -> str:
        if cls.llvm == "float":
            (number,) = struct.unpack("f", struct.pack("f", number))
        return f"0x{struct.pack('>d', number).hex()}"

    @classmethod
    def from_bits(cls, bits: Int) -> Self:
        return bits.view(cls)

    def bits(self) -> Int:
        return self.view(integer(self.width))

    def __neg__(self) -> Self:
        return self.fn.pure(type(self), self.lanes, f"fneg {self}", self)

    def __abs__(self) -> Self:
        return self.call("fabs")

    def fma(self, factor: Self, addend: Self) -> Self:
        return self.call("fma", factor, addend).derived_from(self, factor, addend)

    def fenced(self) -> Self:
        """The same value, made opaque. That takes no machine code, but a register."""
        return self.call("arithmetic.fence").derived_from()

    def rounded(self) -> Self:
        """The value as a register would hold it."""
        return self

    def is_nan(self) -> Bool:
        return self != self

    def is_infinite(self) -> Bool:
        return abs(self) == float("inf")

    def with_sign(self, source: Self) -> Self:
        return self.call("copysign", source)

    def flushed(self) -> Self:
        """Zero in place of a denormal."""
        smallest_normal = 2.0 ** (2 - 2 ** (self.width - self.mantissa - 2))
        return (abs(self) < smallest_normal).select(self.like(0).with_sign(self), self)

    def saturate(self, cls: type[V]) -> V:
        """Truncates to an integer type, with NaN as 0 and values outside its range at the nearer end."""
        low, high = integer_range(cls)
        is_high = self >= high + 1
        inside = is_high.select(self.like(0), (self > low).select(self, self.is_nan().select(self.like(0), low)))
        return is_high.select(self.fn.constant(cls, high), inside.to(cls))


class F32(Float):
    llvm, width, mantissa = "float", 32, 23


class F64(Float):
    llvm, width, mantissa = "double", 64, 52

    def narrowed(self) -> F32:
        """Rounds to odd, so that rounding again to a still narrower type gives what one rounding would."""
        near = self.to(F32)
        inexact = (near.to(F64) != self) & ~self.is_nan()
        truncated = near.bits() - (abs(near.to(F64)) > abs(self)).to(U32)
        return F32.from_bits(truncated | inexact.to(U32))


class _Half(Float):
    llvm, width, mantissa = "half", 16, 10


class F16(Float):
    """Computed as an f32 and rounded when it is stored, which is exact for one add, multiply, divide or root."""

    llvm, width, mantissa = "float", 16, 10
    _source_bits: Int | None = None  # widening makes a signalling NaN quiet, so the bits are kept as they came

    @classmethod
    def from_bits(cls, bits: Int) -> Self:
        half = bits.to(U16).view(_Half).to(F32).view(cls)
        half._source_bits = bits.to(U16)
        return half

    def bits(self) -> Int:
        return self.view(F32).to(_Half).view(U16) if self._source_bits is None else self._source_bits

    def rounded(self) -> Self:
        return self.from_bits(self.bits())

    def fma(self, factor: Any, addend: Any) -> Self:
        return (self.to(F64) * factor.to(F64) + addend.to(F64)).narrowed().view(type(self))


class Pointer(Value):
    llvm, width, kind = "ptr", 64, "u"

    @classmethod
    def literal(cls, number: float) -> str:
        assert number == 0
        return "null"

    @classmethod
    def at(cls, address: Int) -> Pointer:
        return address.fn.pure(cls, 0, f"inttoptr {address} to ptr", address)

    def address(self) -> U64:
        return self.fn.pure(U64, 0, f"ptrtoint {self} to i64", self)

    def __add__(self, offset: Any) -> Self:
        step = offset.to(I64) if isinstance(offset, Value) else self.fn.constant(I64, offset)
        return self.fn.pure(type(self), 0, f"getelementptr i8, {self}, {step}", self, step)

    def load(self, cls: type[V], lanes: int = 0, *, fixed: bool = False) -> V:
        """`fixed` promises that the bytes can always be read, and do not change while the function runs."""
        text = f"load {cls.type_of(lanes)}, {self}, align 1"
        loaded = self.fn.pure(cls, lanes, text, self) if fixed else self.fn.effect(cls, lanes, text)
        self.fn.opaque.add(loaded.ref)
        return loaded

    def store(self, value: Value, *, as_written: bool = False) -> None:
        """`as_written` keeps LLVM from making a masked store of it, which is very slow on some AVX2 processors."""
        self.fn.emit(f"store {'volatile ' * as_written}{value}, {self}, align 1")

    def prefetch(self, *, near: bool) -> None:
        """A hint that this line will soon be wanted, with `near` in the nearest cache. Any address will do."""
        self.fn.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        self.fn.emit(f"call void @llvm.prefetch.p0({self}, i32 0, i32 {3 if near else 2}, i32 1)")

    def fetch_add(self, value: V) -> V:
        return self.fn.effect(type(value), 0, f"atomicrmw add {self}, {value} monotonic")

    def compare_exchange(self, expected: V, value: V) -> V:
        """What was there."""
        pair = self.fn.effect(Value, 0, f"cmpxchg {self}, {expected}, {value} seq_cst seq_cst")
        return self.fn.effect(type(value), 0, f"extractvalue {{{value.llvm}, i1}} {pair.ref}, 0")


TYPES: dict[str, Any] = {cls.__name__.lower(): cls for cls in (U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64)}
