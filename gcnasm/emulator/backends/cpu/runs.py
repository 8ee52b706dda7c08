"""Code for LANE and SCALAR ops: scalar work first, then a loop that takes the lanes a chunk at a time.

Inside the loop, a register is loaded at its first use and then kept as a value, and is stored once. The interpreter's
handlers are runs of one op, whose operands are read from its record.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.bodies import body_of
from gcnasm.emulator.backends.cpu.context import Context, Pattern
from gcnasm.emulator.backends.cpu.ordering import Node, groups
from gcnasm.emulator.ir import F32, F64, U32, U64, Bool, Float, Function, Int, Pointer, Record, Value, Variable
from gcnasm.emulator.ir.ops import OpType, Place, Port, Style
from gcnasm.emulator.ir.values import integer
from gcnasm.isa import registers as reg

_SHORT = 90  # lines of IR
Offset = int | U32  # a byte offset in the wave: known now, or read from the record


class Kept(IntEnum):
    """How a result is left in the wave."""

    NOT = 0
    WHOLE = 1  # nothing will read the lanes that are off
    BLENDED = 2


class Step(NamedTuple):
    """A LANE op. `given` has the values of the inputs that do not come from lanes, and `kept` goes with the outputs."""

    handler: OpType
    args: Sequence[Offset]
    given: Sequence[Value | None]
    address: U32
    kept: Sequence[Kept]
    pattern: Pattern | None = None


def interpreter_handler(handler: OpType, name: str, lanes: int, width: int) -> Function:
    context = Context.of_new_handler(name, lanes, width)
    record, fn = Record(context.op, state.OP), context.fn
    args = [(record.place("args") + 4 * index).load(U32, fixed=True) for index in range(len(handler.ports))]
    context = replace(context, address=record.fixed("address"))
    scalars = Scalars(context)
    if handler.style is Style.WAVE:
        emit_wave_op(context, handler, args)
    elif handler.style is Style.SCALAR:
        scalars.take(handler, args)
        scalars.store(lambda place: True)
    else:
        steps = [
            Step(handler, args, scalars.take(handler, args), context.address, [Kept.BLENDED] * len(handler.outputs))
        ]
        lanes_on = scalars.exec()
        if handler.can_fault:
            Run(context, lanes_on).emit(steps)
        else:
            with fn.when(lanes_on != -1, likely=False):
                Run(context, lanes_on).emit(steps)
                context.go_on(context.op + state.OP.itemsize)
            # With every lane on there is nothing to blend, and a short handler is not worth a loop.
            is_short = fn.size() < _SHORT and not handler.reads | handler.writes
            Run(replace(context, width=lanes) if is_short else context, None).emit(steps)
    context.go_on(context.op + state.OP.itemsize)
    return fn


def emit_wave_op(context: Context, op_type: OpType, args: Sequence[U32]) -> None:
    """`args` are as a record has them."""
    pairs = zip(op_type.ports, args, strict=True)
    body_of(op_type)(context, *(arg if port.place is Place.NUMBER else context.wave.base + arg for port, arg in pairs))


class Scalars:
    """The scalar registers as values. `constant` gives what a place that never changes holds, and None for others."""

    def __init__(
        self, context: Context, constant: Callable[[int], int | None] = lambda place: None, mode: int | None = None
    ) -> None:
        self._context, self._constant, self._mode = context, constant, mode
        self._dwords: dict[object, Int] = {}
        self._lane_masks: set[object] = set()
        self._written: list[tuple[Offset, Int]] = []

    def exec(self) -> U64:
        return _joined([self._dword(state.scalar_offset(reg.EXEC + half)) for half in (0, 1)]).view(U64)

    def take(self, handler: OpType, args: Sequence[Offset]) -> list[Value | None]:
        """Does a SCALAR op, short of storing its results. Of any op, it gives the inputs that are not from lanes."""
        outputs = list(zip(handler.outputs, args, strict=False))
        inputs = zip(handler.inputs, args[len(outputs) :], strict=True)
        given = [self._read(handler, port, place) for port, place in inputs]
        self._lane_masks |= {_key(place) for port, place in outputs if port.place is Place.MASK}
        if handler.style is Style.SCALAR:
            for (port, place), result in zip(outputs, _results(body_of(handler)(self._context, *given)), strict=True):
                whole, dwords = _bits(port, result)
                self._dwords |= {_key(place + 4 * index if index else place): one for index, one in enumerate(dwords)}
                self._written.append((place, whole if port.dwords == 2 else dwords[0]))
        return given

    def store(self, is_live: Callable[[Any], bool]) -> None:
        stores, later = [], set()
        for place, value in reversed(self._written):
            halves = [place, place + 4] if value.width == 64 else [place]
            if any(_key(half) not in later and is_live(half) for half in halves):
                stores.append((place, value))
            later |= set(map(_key, halves))
        for place, value in reversed(stores):
            (self._context.wave.base + place).store(value)

    def _read(self, handler: OpType, port: Port, place: Offset) -> Value | None:
        fn = self._context.fn
        if port.place is Place.NUMBER:
            return (fn.constant(U32, place) if isinstance(place, int) else place).view(port.type)
        if port.place is Place.MODE and self._mode is not None:
            return fn.constant(U32, self._mode)
        if port.place is Place.VECTOR or (port.place is Place.MASK and _key(place) in self._lane_masks):
            return None
        dwords = [self._dword(place + 4 * index if index else place) for index in range(port.dwords)]
        return _joined(dwords) if port.place is Place.MASK else _typed(handler, port, _joined(dwords))

    def _dword(self, place: Offset) -> Int:
        if _key(place) not in self._dwords:
            number = self._constant(place) if isinstance(place, int) else None
            pointer = self._context.wave.base + place
            self._dwords[_key(place)] = pointer.load(U32) if number is None else self._context.fn.constant(U32, number)
        return self._dwords[_key(place)]


@dataclass(eq=False)
class _Node(Node):
    """A step, with a way to get each input once the nodes that it needs are made."""

    step: Any = None
    inputs: list[Callable[[], Value]] = field(default_factory=list)
    results: dict[object, Any] = field(default_factory=dict)


class Run:
    """`lanes_on` is EXEC, or None if that is known to be full."""

    def __init__(self, context: Context, lanes_on: U64 | None) -> None:
        self._context, self._fn, self._lanes_on = context, context.fn, lanes_on
        self._makers: dict[object, _Node] = {}  # of each vector register and mask, so far
        self._read_as_found: set[object] = set()
        self._loaded: dict[object, Int] = {}  # for the group in hand
        self._overwritten: dict[object, Int] = {}
        self._masks: list[tuple[Offset, Variable[U64]]] = []

    def emit(self, steps: Sequence[Step]) -> None:
        context, fn, lanes_on = self._context, self._fn, self._lanes_on
        if not (nodes := [self._plan(step) for step in steps]):
            return
        if any(step.handler.floats for step in steps):
            fn.forget_memory()  # or a constant that an earlier run stored would not be opaque here
        with fn.hoisting(), fn.count(context.lanes, context.width) as first_lane:
            if lanes_on is None:
                active = fn.constant(Bool, 1, context.width)
            else:
                active = (lanes_on >> first_lane.to(U64)).unpack(context.width)
            self._context = replace(context, first_lane=first_lane, active=active)
            is_worth_a_test = len(nodes) > 1 or steps[0].handler.access
            busy = None if lanes_on is None else (lanes_on >> first_lane.to(U64)).low(context.width) != 0
            with fn.when(busy) if busy is not None and is_worth_a_test else nullcontext():
                for group in groups(nodes, context.width):
                    self._loaded = dict(self._overwritten)
                    for node in group:
                        self._make(node)
                self._store_cheap(nodes)
        for place, bits in self._masks:
            (context.wave.base + place).store(bits.get())
        if any(step.handler.can_fault for step in steps):
            with fn.when(context.wave["fault_instruction"] != state.NO_FAULT, likely=False):
                fn.leave(state.Status.BAD_ACCESS)

    def _plan(self, step: Step) -> _Node:
        handler = step.handler
        node = _Node(any(step.kept) or bool(handler.writes) or handler.can_fault, handler.is_cheap, step=step)
        inputs = zip(handler.inputs, step.args[len(handler.outputs) :], step.given, strict=True)
        node.inputs = [self._source(node, *one) for one in inputs]
        for port, place in zip(handler.outputs, step.args, strict=False):
            self._makers |= dict.fromkeys(map(_key, _dwords(port, place)), node)
        return node

    def _source(self, node: _Node, port: Port, place: Offset, given: Any) -> Callable[[], Value]:
        if given is not None:
            return lambda: self._lanes_of(given) if port.place is Place.MASK else given
        sources = [(one, self._makers.get(_key(one))) for one in _dwords(port, place)]
        node.needs += [maker for _, maker in sources if maker]
        if port.place is Place.MASK:
            if maker := sources[0][1]:
                return lambda: maker.results[_key(place)]
            bits = (self._context.wave.base + place).load(U64)  # an earlier run made it
            return lambda: self._lanes_of(bits)
        self._read_as_found |= {_key(one) for one, maker in sources if maker is None}

        def read() -> Value:
            dwords = [maker.results[_key(one)] if maker else self._as_found(one) for one, maker in sources]
            return _typed(node.step.handler, port, _joined(dwords))

        return read

    def _make(self, node: _Node) -> None:
        step = node.step
        context = replace(self._context, address=step.address, pattern=step.pattern)
        results = _results(body_of(step.handler)(context, *(source() for source in node.inputs)))
        for port, place, result, kept in zip(
            step.handler.outputs, step.args[: len(results)], results, step.kept, strict=True
        ):
            if port.place is Place.MASK:
                self._write_mask(node, place, context.active & result, kept)
                continue
            for one, dword in zip(_dwords(port, place), _bits(port, result)[1], strict=True):
                node.results[_key(one)] = dword.splat(context.width)
                if kept and not node.is_cheap:
                    self._store(node, one, kept)

    def _store_cheap(self, nodes: Sequence[_Node]) -> None:
        """They are made more than once, so their results are stored at the end."""
        for node in nodes:
            if node.is_cheap and node.is_goal:
                self._store(node, node.step.args[0], node.step.kept[0])

    def _write_mask(self, node: _Node, place: Offset, result: Bool, kept: Kept) -> None:
        node.results[_key(place)] = result
        if kept:
            with self._fn.hoisted():
                bits = self._fn.variable(self._fn.constant(U64, 0))
            bits.set(bits.get() | result.pack() << self._context.first_lane.to(U64))
            self._masks.append((place, bits))

    def _store(self, node: _Node, place: Offset, kept: Kept) -> None:
        if self._makers[_key(place)] is not node:
            return
        value, blends = node.results[_key(place)], kept is Kept.BLENDED and self._lanes_on is not None
        if _key(place) in self._read_as_found:  # a step that is made later may still want it
            self._overwritten[_key(place)] = self._as_found(place)
        if blends:
            value = self._context.active.select(value, self._as_found(place))
        self._lane_pointer(place).store(value, as_written=blends)

    def _lanes_of(self, bits: Int) -> Bool:
        return (bits >> self._context.first_lane.to(U64)).unpack(self._context.width)

    def _lane_pointer(self, place: Offset) -> Pointer:
        return self._context.wave.base + self._context.first_lane.to(U64) * 4 + place

    def _as_found(self, place: Offset) -> Int:
        if _key(place) not in self._loaded:
            self._loaded[_key(place)] = self._lane_pointer(place).load(U32, self._context.width)
        return self._loaded[_key(place)]


def _key(place: Offset) -> object:
    return place if isinstance(place, int) else place.ref


def _dwords(port: Port, place: Offset) -> list[Offset]:
    """The places of a vector operand's registers. A mask is known by its first."""
    return [place, place + state.VECTOR_STRIDE] if port.place is Place.VECTOR and port.dwords == 2 else [place]


def _joined(dwords: list[Int]) -> Int:
    if len(dwords) == 1:
        return dwords[0]
    return (dwords[0].to(U64) | dwords[1].to(U64) << 32).derived_from(*dwords)


def _typed(handler: OpType, port: Port, bits: Int) -> Value:
    """An input of an op, from the bits of its register or its pair of registers.

    LLVM folds float arithmetic as if it rounded to nearest and kept denormals, and it finds constants where none was
    written, as in x - x. So whatever it might see through is hidden from it.
    """
    if handler.floats and not bits.is_opaque and port.place is not Place.MODE:
        bits = bits.view(F64 if port.dwords == 2 else F32).fenced().view(type(bits))
    if issubclass(port.type, Float):
        return port.type.from_bits(bits)
    return bits != 0 if port.type is Bool else bits.to(port.type)


def _results(returned: Any) -> Sequence[Any]:
    return () if returned is None else (returned,) if isinstance(returned, Value) else returned


def _bits(port: Port, result: Any) -> tuple[Int, list[Int]]:
    """A result as an integer, and as dwords."""
    assert result.llvm == port.type.llvm, f"{type(result).__name__} is written as {port.type.__name__}"
    result = result.view(port.type)
    whole = result.bits() if isinstance(result, Float) else result.view(integer(result.width))
    if port.dwords == 2:
        return whole, [whole.to(U32).derived_from(whole), (whole >> 32).to(U32).derived_from(whole)]
    return whole, [whole.to(U32)]
