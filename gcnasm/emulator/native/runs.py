"""Code for a run of LANE and SCALAR ops: one loop that takes the lanes a few at a time.

Scalar work goes before the loop. Inside it, a register is loaded at its first use and then kept as a value, and is
stored once, under EXEC. Results are made a few at a time, each few with all that they depend on, so that a sum
stays in a register of the host for as long as it grows. The interpreter's handlers are runs of one op, whose
operands are read from its record.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gcnasm.emulator import state
from gcnasm.emulator.builder import U32, U64, Bool, Float, Function, Int, Pointer, Record, Value, Variable
from gcnasm.emulator.builder.values import integer
from gcnasm.emulator.ops import Context, Handler, Pattern, Port, Style
from gcnasm.isa import registers as reg

_SHORT = 90  # lines of IR
Place = int | U32  # a byte offset in the wave: known now, or read from the record


class Step(NamedTuple):
    """`kept` says, for each output, whether anything after the run needs it."""

    handler: Handler
    args: Sequence[Place]
    address: U32
    kept: Sequence[bool]
    pattern: Pattern | None = None


@dataclass(eq=False)
class _Node:
    """A LANE step, with a way to get each input once the nodes that it `needs` are made."""

    step: Step
    inputs: list[Callable[[], Value]] = field(default_factory=list)
    needs: list["_Node"] = field(default_factory=list)
    results: dict[object, Any] = field(default_factory=dict)


def new_context(name: str, width: int) -> Context:
    return Context(Function(name, (Pointer, Pointer)), width)


def interpreter_handler(handler: Handler, width: int) -> Function:
    context = new_context(handler.name, width)
    record, fn = Record(context.op, state.OP), context.fn
    args = [(record.place("args") + 4 * index).load(U32, fixed=True) for index in range(len(handler.ports))]
    context.address = record.fixed("address")
    steps = [Step(handler, args, context.address, [True] * len(handler.outputs))]
    if handler.style is Style.WAVE:
        pairs = zip(handler.inputs, args, strict=True)
        handler.body(context, *(arg if port.place == "number" else context.wave.base + arg for port, arg in pairs))
    elif handler.style is Style.LANE and "global" not in handler.reads | handler.writes:
        with fn.when(context.exec() != -1, likely=False):
            Run(context).emit(steps)
            context.go_on(context.op + state.OP.itemsize)
        # With every lane on there is nothing to blend, and a short handler is not worth a loop.
        context.width = state.LANES if fn.size() < _SHORT and not handler.reads | handler.writes else width
        Run(context, all_on=True).emit(steps)
    else:
        Run(context).emit(steps)
    context.go_on(context.op + state.OP.itemsize)
    return fn


class Run:
    """`constant` gives the value at a place that never changes, or None. `all_on` promises a full EXEC."""

    def __init__(
        self, context: Context, constant: Callable[[int], int | None] = lambda place: None, *, all_on: bool = False
    ) -> None:
        self._context, self._fn, self._constant, self._all_on = context, context.fn, constant, all_on
        self._scalars: dict[object, Int] = {}
        self._makers: dict[object, _Node] = {}  # of each vector register and mask, so far
        self._inputs: dict[object, Int | None] = {}  # the vector registers that the run reads as it found them
        self._masks: list[tuple[Place, Variable[U64]]] = []

    def emit(self, steps: Sequence[Step]) -> None:
        context, fn = self._context, self._fn
        lanes_on = self._scalar(state.scalar_offset(reg.EXEC), U64)
        nodes = [node for step in steps if (node := self._plan(step))]
        if not nodes:
            return
        with fn.hoisting(), fn.count(state.LANES, context.width) as first_lane:
            context.first_lane = first_lane
            context.active = fn.constant(Bool, 1, context.width) if self._all_on else self._lanes_of(lanes_on)
            may_idle = not self._all_on and len(nodes) > 1
            with fn.when((lanes_on >> first_lane.to(U64)).low(context.width) != 0) if may_idle else nullcontext():
                for node in _ordered(nodes, context.width):
                    self._make(node)
        for place, bits in self._masks:
            (context.wave.base + place).store(bits.get())
        if any("global" in step.handler.reads | step.handler.writes for step in steps):
            with fn.when(context.wave["fault"] != state.NO_FAULT, likely=False):
                fn.leave(state.Status.BAD_ACCESS)

    def _plan(self, step: Step) -> _Node | None:
        """Makes a scalar step now. For a lane step, notes where its inputs come from."""
        node, count = _Node(step), len(step.handler.outputs)
        pairs = zip(step.handler.inputs, step.args[count:], strict=True)
        node.inputs = [self._source(node, port, place) for port, place in pairs]
        if step.handler.style is Style.SCALAR:
            self._make(node)
            return None
        for port, place in zip(step.handler.outputs, step.args, strict=False):
            self._makers |= dict.fromkeys(map(_key, _dwords(port, place)), node)
        return node

    def _source(self, node: _Node, port: Port, place: Place) -> Callable[[], Value]:
        if port.place == "number":
            return lambda: (self._fn.constant(U32, place) if isinstance(place, int) else place).view(port.type)
        makers = [self._makers.get(_key(one)) for one in _dwords(port, place)] if port.place != "scalar" else []
        node.needs += filter(None, makers)
        if port.place == "vector":
            sources = list(zip(_dwords(port, place), makers, strict=True))
            self._inputs |= {_key(one): None for one, maker in sources if maker is None}
            return lambda: self._typed(
                [maker.results[_key(one)] if maker else self._input(one) for one, maker in sources], port
            )
        if makers and (maker := makers[0]):
            return lambda: maker.results[_key(place)]
        dwords = [self._scalar(place + 4 * index if index else place, U32) for index in range(port.dwords)]
        return lambda: self._lanes_of(_joined(dwords)) if port.place == "mask" else self._typed(dwords, port)

    def _typed(self, dwords: list[Int], port: Port) -> Value:
        if issubclass(port.type, Float):  # LLVM would fold x * 1.0 without flushing, and round constants to nearest
            opaque = [one ^ self._context.wave.fixed("zeros") if one.is_constant else one for one in dwords]
            return port.type.from_bits(_joined(opaque))
        return dwords[0] != 0 if port.type is Bool else _joined(dwords).to(port.type)

    def _make(self, node: _Node) -> None:
        step = node.step
        self._context.address, self._context.pattern = step.address, step.pattern
        results = step.handler.body(self._context, *(source() for source in node.inputs))
        results = () if results is None else (results,) if isinstance(results, Value) else results
        outputs = zip(step.handler.outputs, step.args[: len(results)], results, step.kept, strict=True)
        for port, place, result, kept in outputs:
            if port.place == "mask":
                self._write_mask(node, place, self._context.active & result, kept)
            else:
                self._write(node, port, place, result, kept)

    def _write_mask(self, node: _Node, place: Place, result: Bool, kept: bool) -> None:
        node.results[_key(place)] = result
        if kept:
            with self._fn.hoisted():
                bits = self._fn.variable(self._fn.constant(U64, 0))
            bits.set(bits.get() | result.pack() << self._context.first_lane.to(U64))
            self._masks.append((place, bits))

    def _write(self, node: _Node, port: Port, place: Place, result: Any, kept: bool) -> None:
        assert result.llvm == port.type.llvm, f"{type(result).__name__} is written as {port.type.__name__}"
        result = result.view(port.type)
        whole = result.bits() if isinstance(result, Float) else result.view(integer(result.width))
        dwords = [whole.to(U32), (whole >> 32).to(U32)] if port.dwords == 2 else [whole.to(U32)]
        if port.place == "scalar":
            self._scalars |= {_key(place + 4 * index if index else place): one for index, one in enumerate(dwords)}
            if kept:
                (self._context.wave.base + place).store(whole if port.dwords == 2 else dwords[0])
            return
        for one, dword in zip(_dwords(port, place), dwords, strict=True):
            node.results[_key(one)] = dword = dword.splat(self._context.width)
            if kept and self._makers[_key(one)] is node:
                if _key(one) in self._inputs or not self._all_on:
                    old = self._input(one)  # now, since a step that is made later may still want it
                    dword = dword if self._all_on else self._context.active.select(dword, old)
                self._lane_pointer(one).store(dword, as_written=not self._all_on)

    def _lanes_of(self, bits: Int) -> Bool:
        return (bits >> self._context.first_lane.to(U64)).unpack(self._context.width)

    def _scalar(self, place: Place, cls: type[Int]) -> Int:
        if cls is U64:
            return _joined([self._scalar(place, U32), self._scalar(place + 4, U32)])
        if _key(place) not in self._scalars:
            number = self._constant(place) if isinstance(place, int) else None
            pointer = self._context.wave.base + place
            self._scalars[_key(place)] = pointer.load(U32) if number is None else self._fn.constant(U32, number)
        return self._scalars[_key(place)]

    def _lane_pointer(self, place: Place) -> Pointer:
        return self._context.wave.base + self._context.first_lane.to(U64) * 4 + place

    def _input(self, place: Place) -> Int:
        loaded = self._inputs.get(_key(place))
        if loaded is None:
            loaded = self._inputs[_key(place)] = self._lane_pointer(place).load(U32, self._context.width)
        return loaded


def _key(place: Place) -> object:
    return place if isinstance(place, int) else place.ref


def _dwords(port: Port, place: Place) -> list[Place]:
    """The places of a vector operand's registers. A mask is known by its first."""
    return [place, place + state.VECTOR_STRIDE] if port.place == "vector" and port.dwords == 2 else [place]


def _joined(dwords: list[Int]) -> Int:
    return dwords[0] if len(dwords) == 1 else dwords[0].to(U64) | dwords[1].to(U64) << 32


def _ordered(nodes: list[_Node], group: int) -> Iterator[_Node]:
    """Those whose work shows outside the run, some at a time, each time after what they need in program order."""
    position = {node: index for index, node in enumerate(nodes)}
    goals = [
        node for node in nodes if any(node.step.kept) or node.step.handler.writes or "global" in node.step.handler.reads
    ]
    made: set[_Node] = set()
    for first in range(0, len(goals), group):
        wanted, pending = [], goals[first : first + group]
        while pending:
            if (node := pending.pop()) not in made:
                made.add(node)
                wanted.append(node)
                pending += node.needs
        yield from sorted(wanted, key=position.__getitem__)
