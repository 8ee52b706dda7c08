"""Code for a run of LANE and SCALAR ops: one loop that takes the lanes a few at a time.

Scalar work goes before the loop. Inside it, registers are loaded at their first use and then kept as values, and
each is stored once, under EXEC, after its last write. The interpreter's handlers are runs of one op, whose operands
are read from its record.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gcnasm.emulator import state
from gcnasm.emulator.builder import U32, U64, Bool, Float, Function, Int, Pointer, Record, Value, Variable
from gcnasm.emulator.builder.values import integer
from gcnasm.emulator.ops import Context, Handler, Port, Style
from gcnasm.isa import registers as reg

Place = int | U32  # a byte offset in the wave: known now, or read from the record


class Step(NamedTuple):
    """`kept` says, for each output, whether it must reach memory."""

    handler: Handler
    args: Sequence[Place]
    address: U32
    kept: Sequence[bool]


def new_context(name: str, width: int) -> Context:
    return Context(Function(name, (Pointer, Pointer)), width)


def interpreter_handler(handler: Handler, width: int) -> Function:
    context = new_context(handler.name, width)
    record = Record(context.op, state.OP)
    args = [(record.place("args") + 4 * index).load(U32, fixed=True) for index in range(len(handler.ports))]
    context.address = record.fixed("address")
    if handler.style is Style.WAVE:
        base = context.wave.base
        handler.body(context, *(arg if port.place == "number" else base + arg for port, arg in zip(handler.inputs, args, strict=True)))
    else:
        Run(context).emit([Step(handler, args, context.address, [True] * len(handler.outputs))])
    context.go_on(context.op + state.OP.itemsize)
    return context.fn


class Run:
    """`constant` gives the value of a scalar slot that never changes, or None."""

    def __init__(self, context: Context, constant: Callable[[int], int | None] = lambda place: None) -> None:
        self._context, self._fn, self._constant = context, context.fn, constant
        self._scalars: dict[object, Int] = {}
        self._vectors: dict[object, Int] = {}
        self._masks: dict[object, Bool] = {}
        self._collected: dict[object, tuple[Place, Variable[U64]]] = {}

    def emit(self, steps: Sequence[Step]) -> None:
        context, fn = self._context, self._fn
        if all(step.handler.style is Style.SCALAR for step in steps):
            for step in steps:
                self._step(step)
            return
        lanes_on = self._scalar(state.scalar_offset(reg.EXEC), U64)
        with fn.hoisting(), fn.count(state.LANES, context.width) as first_lane:
            context.first_lane = first_lane
            context.active = self._lanes_of(lanes_on)
            for step in steps:
                if step.handler.style is Style.SCALAR:
                    with fn.hoisted():
                        self._step(step)
                else:
                    self._step(step)
        for place, bits in self._collected.values():
            (context.wave.base + place).store(bits.get())
        if any("global" in step.handler.reads | step.handler.writes for step in steps):
            with fn.when(context.wave["fault"] != state.NO_FAULT, likely=False):
                fn.leave(state.Status.BAD_ACCESS)

    def _step(self, step: Step) -> None:
        handler, count = step.handler, len(step.handler.outputs)
        self._context.address = step.address
        inputs = [self._read(port, place) for port, place in zip(handler.inputs, step.args[count:], strict=True)]
        results = handler.body(self._context, *inputs)
        results = () if results is None else (results,) if isinstance(results, Value) else results
        for port, place, result, kept in zip(handler.outputs, step.args[:count], results, step.kept, strict=True):
            self._write(port, place, result, kept)

    def _read(self, port: Port, place: Place) -> Value:
        if port.place == "number":
            return (self._fn.constant(U32, place) if isinstance(place, int) else place).view(port.type)
        if port.place == "mask":
            known = self._masks.get(_key(place))
            return self._lanes_of(self._scalar(place, U64)) if known is None else known
        if port.place == "scalar":
            return _typed(self._scalar(place, U64 if port.dwords == 2 else U32), port.type)
        bits = self._vector(place)
        if port.dwords == 2:
            bits = bits.to(U64) | self._vector(place + state.VECTOR_STRIDE).to(U64) << 32
        return _typed(bits, port.type)

    def _write(self, port: Port, place: Place, result: Any, kept: bool) -> None:
        context = self._context
        if port.place == "mask":
            self._masks[_key(place)] = result = result & context.active
            if kept:
                with self._fn.hoisted():
                    bits = self._fn.variable(self._fn.constant(U64, 0))
                bits.set(bits.get() | result.pack() << context.first_lane.to(U64))
                self._collected[_key(place)] = (place, bits)
            return
        assert result.llvm == port.type.llvm, f"{type(result).__name__} is written as {port.type.__name__}"
        result = result.view(port.type)
        whole = result.bits() if isinstance(result, Float) else result.view(integer(result.width))
        dwords = [whole.to(U32), (whole >> 32).to(U32)] if port.dwords == 2 else [whole.to(U32)]
        for index, dword in enumerate(dwords):
            if port.place == "scalar":
                self._scalars[_key(place + 4 * index)] = dword
            else:
                self._set_vector(place + state.VECTOR_STRIDE * index, dword.splat(context.width), kept)
        if port.place == "scalar" and kept:
            (context.wave.base + place).store(whole if port.dwords == 2 else dwords[0])

    def _lanes_of(self, bits: Int) -> Bool:
        return (bits >> self._context.first_lane.to(U64)).unpack(self._context.width)

    def _scalar(self, place: Place, cls: type[Int]) -> Int:
        if cls is U64:
            return self._scalar(place, U32).to(U64) | self._scalar(place + 4, U32).to(U64) << 32
        if _key(place) not in self._scalars:
            number = self._constant(place) if isinstance(place, int) else None
            with self._fn.hoisted():
                loaded = (self._context.wave.base + place).load(U32) if number is None else self._fn.constant(U32, number)
            self._scalars[_key(place)] = loaded
        return self._scalars[_key(place)]

    def _lane_pointer(self, place: Place) -> Pointer:
        return self._context.wave.base + self._context.first_lane * 4 + place

    def _vector(self, place: Place) -> Int:
        if _key(place) not in self._vectors:
            self._vectors[_key(place)] = self._lane_pointer(place).load(U32, self._context.width)
        return self._vectors[_key(place)]

    def _set_vector(self, place: Place, dword: Int, kept: bool) -> None:
        self._vectors[_key(place)] = dword
        if kept:
            pointer = self._lane_pointer(place)
            pointer.store(self._context.active.select(dword, pointer.load(U32, dword.lanes)))


def _key(place: Place) -> object:
    return place if isinstance(place, int) else place.ref


def _typed(bits: Int, cls: type[Value]) -> Value:
    if issubclass(cls, Float):
        return cls.from_bits(bits)
    return bits != 0 if cls is Bool else bits.to(cls)
