"""The builder's `Function` for an NVIDIA GPU. Its values are one thread's scalars, and it can hold PTX instructions."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gcnasm.emulator.backends.cuda import floats
from gcnasm.emulator.backends.cuda.floats import FloatSetting
from gcnasm.emulator.backends.cuda.records import LAUNCH, offset_in
from gcnasm.emulator.backends.port_values import join_dwords
from gcnasm.emulator.ir import U32, U64, Bool, Function, Pointer, Value
from gcnasm.emulator.ir.values import V

_CONSTRAINTS = {"i1": "b", "i16": "h", "half": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}
_WHOLE_WARP = "-1"  # as the mask of a PTX instruction that takes one

# The attributes of a call of PTX. One that is convergent may not be moved to where other threads might not run it.
_PURE = "nounwind willreturn memory(none)"
_ACROSS_THREADS = f"{_PURE} convergent"
_EFFECT = "nounwind convergent"


class Module:
    """The functions of one translation."""

    def __init__(self) -> None:
        self.functions: dict[Hashable, PtxFunction] = {}

    def helper(self, key: Hashable, write: Callable[[str], "PtxFunction"]) -> "PtxFunction":
        """The function for some purpose. `write` is given a name for it when it is first needed."""
        if key not in self.functions:
            name = f"helper{len(self.functions)}"
            self.functions[key] = PtxFunction(self, name, ())  # so that those that it calls get other names
            self.functions[key] = write(name)
        return self.functions[key]


class PtxFunction(Function):
    """Every branch in it must be taken by a whole warp. It returns `results` dwords.

    In the text of an instruction, $0, $1 and so on are its results, and then its operands.
    """

    def __init__(self, module: Module, name: str, parameters: Sequence[type[Value]], results: int = 0) -> None:
        super().__init__(name, parameters)
        self.module = module
        self.results = results
        self.linkage = "internal"
        self.attributes = "noinline"
        self.ballots: dict[str, Bool] = {}  # what each was taken of, by its name
        self._floats = floats.IEEE

    @property
    def _result_type(self) -> str:
        return f"[{self.results} x i32]" if self.results else "void"

    def text(self) -> str:
        parameters = ", ".join(map(str, self.arguments))
        header = f"define {self.linkage} {self._result_type} @{self.name}({parameters}) {self.attributes} #0 {{"
        return "\n".join([header, *self._allocations, *self._lines, "unreachable", "}"])

    # PTX

    def _call_of(self, types: str, text: str, constraints: Sequence[str], operands: Sequence[Value], kind: str) -> str:
        listed = ",".join([*constraints, *(_CONSTRAINTS[operand.llvm] for operand in operands)])
        asm = "asm sideeffect" if kind == _EFFECT else "asm"
        return f'call {types} {asm} "{text}", "{listed}"({", ".join(map(str, operands))}) {kind}'

    def ptx(self, cls: type[V], text: str, *operands: Value) -> V:
        """An instruction that depends only on its operands, or on memory that does not change."""
        call = self._call_of(cls.llvm, text, ["=" + _CONSTRAINTS[cls.llvm]], operands, _PURE)
        return super().pure(cls, 0, call, *operands)

    def ptx_apart(self, cls: type[V], text: str, *operands: Value) -> V:
        """One of which NVIDIA's compiler makes a branch that threads may take differently, as it does of a division.

        In a kernel with calls, CUDA 13.0 may never bring the threads together again: see seed 37 of the tests' random kernels.
        So the instruction gets a function of its own, which ends with a shuffle that needs them all.
        """

        is_wide = cls.llvm == "double"

        def write(name: str) -> PtxFunction:
            fn = PtxFunction(self.module, name, [type(operand) for operand in operands], 1 + is_wide)
            bits = fn.ptx(cls, text, *fn.arguments).view(U64 if is_wide else U32).to(U64)
            low, high = bits.to(U32), (bits >> 32).to(U32)
            fn.give([fn.from_thread(low, fn.special("tid.x")), high][: fn.results])
            return fn

        dwords = self.call_helper(self.module.helper(text, write), *operands)
        return join_dwords(dwords).view(cls)

    def ptx_across_threads(self, cls: type[V], count: int, text: str, *operands: Value) -> list[V]:
        """One that depends only on the operands of all the warp's threads, and gives `count` results."""
        types = cls.llvm if count == 1 else "{" + ", ".join([cls.llvm] * count) + "}"
        call = self._call_of(types, text, ["=" + _CONSTRAINTS[cls.llvm]] * count, operands, _ACROSS_THREADS)
        return self._parts(super().pure(cls, 0, call, *operands), types, count)

    def ptx_effect(self, text: str, *operands: Value) -> None:
        self.emit(self._call_of("void", text, [], operands, _EFFECT))

    def ptx_updating(self, values: Sequence[V], text: str, *operands: Value) -> list[V]:
        """An instruction with an effect, whose results are these values where its predicate is false."""
        cls = type(values[0])
        types = cls.llvm if len(values) == 1 else "{" + ", ".join([cls.llvm] * len(values)) + "}"
        constraints = ["=" + _CONSTRAINTS[cls.llvm]] * len(values)
        constraints += [*(_CONSTRAINTS[operand.llvm] for operand in operands), *map(str, range(len(values)))]
        arguments = ", ".join(map(str, [*operands, *values]))
        call = f'call {types} asm sideeffect "{text}", "{",".join(constraints)}"({arguments}) {_EFFECT}'
        return self._parts(self.effect(cls, 0, call), types, len(values))

    def _parts(self, whole: V, types: str, count: int) -> list[V]:
        if not types.endswith(("}", "]")):
            return [whole]
        return [self.plain(type(whole), f"extractvalue {types} {whole.ref}, {index}") for index in range(count)]

    def plain(self, cls: type[V], text: str) -> V:
        """An LLVM instruction as it is, whatever the float setting."""
        return super().pure(cls, 0, text)

    def special(self, name: str) -> U32:
        """One of PTX's special registers, such as tid.x."""
        return super().intrinsic(U32, 0, f"llvm.nvvm.read.ptx.sreg.{name}", [])

    def of_launch(self, cls: type[V], name: str, offset: int = 0) -> V:
        """A field of the LAUNCH record, or the value so many bytes into it."""
        return self.ptx(cls, f"ld.const.u{cls.width} $0, [launch+{offset_in(LAUNCH, name) + offset}];")

    # The warp

    def _unless_constant(self, condition: Bool, if_constant: V, otherwise: V) -> V:
        """LLVM knows nothing of PTX, and must still be able to fold what it finds to be constant."""
        return super().intrinsic(Bool, 0, "llvm.is.constant.i1", [condition]).select(if_constant, otherwise)

    def anywhere(self, condition: Bool) -> Bool:
        """Whether it holds in any thread. NVIDIA's compiler knows that a branch on this keeps the warp together."""
        (vote,) = self.ptx_across_threads(Bool, 1, f"vote.sync.any.pred $0, $1, {_WHOLE_WARP};", condition)
        return self._unless_constant(condition, condition, vote)

    def ballot(self, condition: Bool) -> U32:
        """A bit for each thread."""
        (vote,) = self.ptx_across_threads(U32, 1, f"vote.sync.ballot.b32 $0, $1, {_WHOLE_WARP};", condition)
        mask = self._unless_constant(condition, condition.select(self.constant(U32, -1), 0), vote)
        self.ballots[mask.ref] = condition
        return mask

    def from_thread(self, value: U32, thread: U32) -> U32:
        """Another thread's value. Only the low five bits of its number count."""
        (moved,) = self.ptx_across_threads(U32, 1, f"shfl.sync.idx.b32 $0, $1, $2, 31, {_WHOLE_WARP};", value, thread)
        return moved

    def order_threads(self) -> None:
        """What any thread has done to memory so far comes before what any does next."""
        self.ptx_effect(f"bar.warp.sync {_WHOLE_WARP};")

    # Floats

    @contextmanager
    def with_floats(self, setting: FloatSetting) -> Iterator[None]:
        before = self._floats
        self._floats = setting
        yield
        self._floats = before

    def pure(self, cls: type[V], lanes: int, text: str, *operands: Value) -> V:
        result: Any = floats.instruction(self, self._floats, cls, text, operands)
        return super().pure(cls, lanes, text, *operands) if result is None else result

    def intrinsic(self, cls: type[V], lanes: int, name: str, arguments: Sequence[Value], flag: str = "") -> V:
        result: Any = floats.intrinsic(self, self._floats, cls, name, arguments)
        return super().intrinsic(cls, lanes, name, arguments, flag) if result is None else result

    # Control

    def cell(self) -> Pointer:
        """A variable of one dword, with no value yet."""
        name = self._fresh()
        self._allocations.append(f"{name} = alloca i32")
        return Pointer(self, name)

    def choose(
        self, condition: Bool, yes: Callable[[], Sequence[V]], no: Callable[[], Sequence[V]], likely: bool | None = None
    ) -> list[V]:
        """The whole warp takes the first side if any thread would."""
        return super().choose(self.anywhere(condition), yes, no, likely)

    @contextmanager
    def block(self, label: str) -> Iterator[None]:
        """A basic block, which any other may go to."""
        self._label(label)
        with self.scope():
            yield
        self.emit("unreachable")

    def go_to(self, label: str) -> None:
        self.emit(f"br label %{label}")

    def switch(self, value: Value, labels: dict[int, str]) -> None:
        """What follows it is for a value that has no label."""
        otherwise = self._fresh()
        cases = " ".join(f"{value.llvm} {number}, label %{label}" for number, label in labels.items())
        self.emit(f"switch {value}, label {otherwise} [{cases}]")
        self._label(otherwise)

    def call_helper(self, helper: "PtxFunction", *arguments: Value) -> list[U32]:
        call = f"call {helper._result_type} @{helper.name}({', '.join(map(str, arguments))})"
        if not helper.results:
            self.emit(call)
            return []
        return self._parts(self.effect(U32, 0, call), helper._result_type, helper.results)

    def give(self, dwords: Sequence[U32] = ()) -> None:
        """Returns."""
        whole = "poison" if dwords else ""
        for index, dword in enumerate(dwords):
            whole = self.effect(U32, 0, f"insertvalue {self._result_type} {whole}, {dword}, {index}").ref
        self.emit(f"ret {self._result_type} {whole}")
