"""A function under construction, as IR text: llvmlite's own builder is many times slower."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic

import numpy as np

from gcnasm.emulator.ir.values import TYPES, U32, Bool, Int, Pointer, V, Value

_LIKELY = {
    True: ', !prof !{!"branch_weights", i32 2000, i32 1}',
    False: ', !prof !{!"branch_weights", i32 1, i32 2000}',
}


class Function:
    """It returns an i32. Equal pure computations are made once, and inside `hoisting` as early as they can be."""

    def __init__(self, name: str, parameters: Sequence[type[Value]], convention: str = "ccc") -> None:
        self.name, self._convention = name, convention
        self.arguments: list[Any] = [cls(self, f"%a{index}") for index, cls in enumerate(parameters)]
        self.attributes = ""
        self.declarations: set[str] = set()
        self.opaque: set[str] = set()  # see Value.is_opaque
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._before_loop: list[str] | None = None
        self._known: dict[str, tuple[str, bool]] = {}
        self._scope: list[str] = []
        self._outer_scope: list[str] = []
        self._count = 0

    def text(self) -> str:
        parameters = ", ".join(map(str, self.arguments))
        header = f"define {self._convention} i32 @{self.name}({parameters}) {self.attributes} #0 {{"
        return "\n".join([header, *self._entry, *self._lines, "unreachable", "}"])

    def size(self) -> int:
        return len(self._lines)

    def emit(self, line: str) -> None:
        self._lines.append(line)

    def _fresh(self) -> str:
        self._count += 1
        return f"%t{self._count}"

    def effect(self, cls: type[V], lanes: int, text: str) -> V:
        name = self._fresh()
        self._lines.append(f"{name} = {text}")
        return cls(self, name, lanes, self._before_loop is not None)

    def pure(self, cls: type[V], lanes: int, text: str, *operands: Value) -> V:
        if text not in self._known:
            name, varies = self._fresh(), any(operand.varies for operand in operands)
            if self._before_loop is not None and not varies:
                self._before_loop.append(f"{name} = {text}")
                self._outer_scope.append(text)
            else:
                self._lines.append(f"{name} = {text}")
                self._scope.append(text)
            self._known[text] = (name, varies)
        name, varies = self._known[text]
        return cls(self, name, lanes, varies)

    def constant(self, cls: type[V], number: float, lanes: int = 0) -> V:
        return cls(self, cls.literal(number)).splat(lanes)

    def constants(self, cls: type[V], numbers: Sequence[float]) -> V:
        return cls(self, f"<{', '.join(f'{cls.llvm} {cls.literal(number)}' for number in numbers)}>", len(numbers))

    def vector(self, scalars: Sequence[V]) -> V:
        result = type(scalars[0])(self, "poison", len(scalars))
        for index, scalar in enumerate(scalars):
            result = self.pure(
                type(result), len(scalars), f"insertelement {result}, {scalar}, i32 {index}", result, scalar
            )
        return result.derived_from(*scalars)

    def forget_memory(self) -> None:
        """Keeps LLVM from knowing that a later load gives what an earlier store wrote. It makes no machine code."""
        self.emit('call void asm sideeffect "", "~{memory}"()')

    def keep_in_memory(self, *tables: Pointer) -> None:
        """Keeps LLVM from holding what was stored in these in registers, of which there are too few."""
        constraints = ",".join(["r"] * len(tables))
        self.emit(f'call void asm sideeffect "", "{constraints},~{{memory}}"({", ".join(map(str, tables))})')

    def intrinsic(self, cls: type[V], lanes: int, name: str, arguments: Sequence[Value], flag: str = "") -> V:
        types = [value.type_of(value.lanes) for value in arguments] + flag.split()[:1]
        self.declarations.add(f"declare {cls.type_of(lanes)} @{name}({', '.join(types)})")
        listed = ", ".join([*map(str, arguments), *filter(None, [flag])])
        return self.pure(cls, lanes, f"call {cls.type_of(lanes)} @{name}({listed})", *arguments)

    def call(self, target: Pointer, *arguments: Value, convention: str = "ccc") -> U32:
        return self.effect(U32, 0, f"call {convention} i32 {target.ref}({', '.join(map(str, arguments))})")

    def jump(self, target: Pointer, *arguments: Value) -> None:
        """Leaves for another function with the same parameters, without growing the stack."""
        listed = ", ".join(map(str, arguments))
        self.leave(self.effect(U32, 0, f"musttail call {self._convention} i32 {target.ref}({listed})"))

    def leave(self, status: int | Value = 0) -> None:
        self.emit(f"ret {status if isinstance(status, Value) else f'i32 {int(status)}'}")
        self._label(self._fresh())

    def stack(self, size: int) -> Pointer:
        name = self._fresh()
        self._entry.append(f"{name} = alloca [{size} x i8], align 64")
        return Pointer(self, name)

    def variable(self, first: V) -> "Variable[V]":
        name = self._fresh()
        self._entry.append(f"{name} = alloca {first.type_of(first.lanes)}")
        variable = Variable(Pointer(self, name), first)
        variable.set(first)
        return variable

    def _label(self, name: str) -> None:
        self.emit(f"{name[1:]}:")

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed inside is not used again outside."""
        outer, self._scope = self._scope, []
        yield
        for text in self._scope:
            del self._known[text]
        self._scope = outer

    @contextmanager
    def when(self, condition: Bool, likely: bool | None = None) -> Iterator[None]:
        inside, after = self._fresh(), self._fresh()
        self.emit(f"br {condition}, label {inside}, label {after}{'' if likely is None else _LIKELY[likely]}")
        self._label(inside)
        with self.scope():
            yield
        self.emit(f"br label {after}")
        self._label(after)

    def either(self, condition: Bool, likely: bool | None = None) -> Iterator[bool]:
        """`for taken in fn.either(c)` runs its body once for each side of the branch."""
        yes, no, after = self._fresh(), self._fresh(), self._fresh()
        self.emit(f"br {condition}, label {yes}, label {no}{'' if likely is None else _LIKELY[likely]}")
        for label in (yes, no):
            self._label(label)
            with self.scope():
                yield label == yes
            self.emit(f"br label {after}")
        self._label(after)

    def choose(
        self, condition: Bool, yes: Callable[[], Sequence[V]], no: Callable[[], Sequence[V]], likely: bool | None = None
    ) -> list[V]:
        """The values of one side of a branch. Only that side is computed."""
        results: list[Variable[V]] = []
        for taken in self.either(condition, likely):
            if taken:
                results = [self.variable(value) for value in yes()]
            else:
                for result, value in zip(results, no(), strict=True):
                    result.set(value)
        return [result.get() for result in results]

    @contextmanager
    def forever(self) -> Iterator["Loop"]:
        loop = Loop(self, self._fresh(), self._fresh())
        self.emit(f"br label {loop.top}")
        self._label(loop.top)
        with self.scope():
            yield loop
        self.emit(f"br label {loop.top}")
        self._label(loop.after)

    @contextmanager
    def count(self, end: int | Int, step: int | Int = 1) -> Iterator[U32]:
        """Loops from 0 while below `end`, which if it is constant must be a multiple of the step."""
        if isinstance(end, int) and end == step:
            yield self.constant(U32, 0)
            return
        counter = self.variable(self.constant(U32, 0))
        with self.forever() as loop:
            index = counter.get()
            if not isinstance(end, int):
                loop.exit_if(index >= end)
            yield index
            counter.set(index + step)
            if isinstance(end, int):
                loop.end_with(index + step != end)

    @contextmanager
    def each_bit(self, bits: Int) -> Iterator[U32]:
        """Loops over the positions of the ones, from the lowest."""
        left = self.variable(bits)
        with self.forever() as loop:
            now = left.get()
            loop.exit_if(now == 0)
            left.set(now & now - 1)
            yield now.trailing_zeros().to(U32)

    @contextmanager
    def hoisting(self) -> Iterator[None]:
        """What does not vary inside goes before it."""
        before = self._lines
        inside: list[str] = []
        self._before_loop, self._lines, self._outer_scope = before, inside, self._scope
        yield
        before += inside
        self._before_loop, self._lines = None, before

    @contextmanager
    def hoisted(self) -> Iterator[None]:
        """Inside `hoisting`, puts everything before it, effects included."""
        saved = self._lines, self._before_loop, self._scope
        if self._before_loop is not None:
            self._lines, self._before_loop, self._scope = self._before_loop, None, self._outer_scope
        yield
        self._lines, self._before_loop, self._scope = saved


class Loop:
    def __init__(self, fn: Function, top: str, after: str) -> None:
        self._fn, self.top, self.after = fn, top, after

    def exit_if(self, condition: Bool) -> None:
        rest = self._fn._fresh()
        self._fn.emit(f"br {condition}, label {self.after}, label {rest}")
        self._fn._label(rest)

    def exit_unless(self, expected: Bool) -> None:
        rest = self._fn._fresh()
        self._fn.emit(f"br {expected}, label {rest}, label {self.after}{_LIKELY[True]}")
        self._fn._label(rest)

    def end_with(self, repeats: Bool) -> None:
        """The loop's last step: another round, or out."""
        self._fn.emit(f"br {repeats}, label {self.top}, label {self.after}")
        self._fn._label(self._fn._fresh())
        self._fn.emit("unreachable")


class Variable(Generic[V]):
    """A value that changes across branches or rounds of a loop."""

    def __init__(self, place: Pointer, model: V) -> None:
        self._place, self._model = place, model

    def get(self) -> V:
        return self._place.load(type(self._model), self._model.lanes)

    def set(self, value: Any) -> None:
        self._place.store(self._model.unify(value)[1])


class Record:
    """A structure in memory, laid out by a NumPy dtype so that Python sees the same fields."""

    def __init__(self, base: Pointer, layout: np.dtype[np.void]) -> None:
        self.base, self._layout = base, layout

    def place(self, name: str) -> Pointer:
        assert self._layout.fields
        return self.base + self._layout.fields[name][1]

    def _type(self, name: str) -> Any:
        element = self._layout[name].base
        return Pointer if element.metadata else TYPES[f"{element.kind}{8 * element.itemsize}"]

    def __getitem__(self, name: str) -> Any:
        return self.place(name).load(self._type(name))

    def fixed(self, name: str) -> Any:
        """A field that does not change while the function runs."""
        return self.place(name).load(self._type(name), fixed=True)

    def __setitem__(self, name: str, value: Any) -> None:
        cls = self._type(name)
        self.place(name).store(value.to(cls) if isinstance(value, Value) else self.base.fn.constant(cls, value))
