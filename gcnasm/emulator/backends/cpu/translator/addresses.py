"""A piece's address work, done ahead of its lanes on `Affine` values.

It starts from registers that are tested against the shapes that they were seen to have, and runs the ops' own handlers.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.bodies import body_of
from gcnasm.emulator.backends.cpu.context import Context
from gcnasm.emulator.backends.cpu.translator.affine import Affine, NotAffine
from gcnasm.emulator.backends.cpu.translator.sampling import Shape
from gcnasm.emulator.ir import U32, Bool, Value
from gcnasm.emulator.ir.ops import Op, Place, Port
from gcnasm.isa import registers as reg


class Addresses:
    """Is shown a piece's LANE ops in order. Its values have a base for every `span` lanes: a chunk, or the wave.

    To the handlers it is the context, and has only those members that keep values affine.
    """

    def __init__(self, context: Context, shapes: Mapping[int, Shape], span: int) -> None:
        self._context, self._fn, self._shapes, self._span = context, context.fn, shapes, span
        self._values: dict[int, Affine | None] = {}  # by register; None if it is not affine

    def __getattr__(self, name: str) -> Any:
        raise NotAffine

    def lane_ids(self) -> Affine:
        firsts = range(0, state.WIDEST_WAVE, self._span)
        base = self._fn.constants(U32, firsts) if len(firsts) > 1 else self._fn.constant(U32, 0)
        return Affine.make(base, range(self._span), len(firsts))

    def unless(self, rare: Affine, usual: Sequence[Affine], otherwise: object) -> list[Affine]:
        return [value.assuming(~rare) for value in usual]

    def follow(self, op: Op, given: Sequence[Value | None], *, leads_to_address: bool) -> None:
        """`given` has the values of the inputs that do not come from lanes."""
        results: Sequence[Affine | None] = [None] * len(op.type.outputs)
        if leads_to_address:
            with suppress(NotAffine):
                inputs = zip(op.type.inputs, op.args[len(results) :], given, strict=True)
                made = body_of(op.type)(self, *(self.read(*one) for one in inputs))
                results = [made] if isinstance(made, Affine) else made
        for port, arg, result in zip(op.type.outputs, op.args, results, strict=False):
            first = arg + reg.V0 * (port.place is Place.VECTOR)
            for register in range(first, first + port.dwords):
                self._values[register] = None
            if isinstance(result, Affine):
                with suppress(NotAffine):
                    self._write(port, first, result)

    def _write(self, port: Port, first: int, result: Affine) -> None:
        if port.place is Place.MASK:
            self._values[first] = result
        elif port.dwords == 2:
            self._values[first], self._values[first + 1] = result.dwords()
        elif port.type.width == 32:
            self._values[first] = result.view(U32)

    def read(self, port: Port, arg: int, given: Value | None) -> Affine:
        if given is not None and port.place is Place.MASK:
            return Affine.make(given != 0, [0] * self._span).given((given == 0) | (given == -1))
        if given is not None:
            return Affine.make(given, [0] * self._span)
        if port.place is Place.MASK:
            return self._register(arg)
        if port.type is Bool:
            raise NotAffine
        if port.dwords == 1:
            return self._register(reg.V0 + arg).to(port.type)
        return self._register(reg.V0 + arg).under(self._register(reg.V0 + arg + 1)).view(port.type)

    def _register(self, register: int) -> Affine:
        if register not in self._values and register - reg.V0 in self._shapes:
            self._values[register] = self._as_found(register - reg.V0)
        if (value := self._values.get(register)) is None:
            raise NotAffine
        return value

    def _as_found(self, slot: int) -> Affine:
        (pattern, period), place = self._shapes[slot], self._context.wave.base + state.vector_offset(slot)
        span, width = self._span, self._context.width
        firsts = [(place + 4 * span * (n % period)).load(U32, fixed=True) for n in range(state.WIDEST_WAVE // span)]
        differences = self._fn.constant(U32, 0, width)
        for lane in range(0, state.WIDEST_WAVE, width):
            expected = self._fn.constants(U32, pattern[lane % span :][:width]) + firsts[lane // span]
            differences |= (place + 4 * lane).load(U32, width, fixed=True) ^ expected
        base = firsts[0] if period == 1 else self._fn.vector(firsts)
        return Affine.make(base, pattern, period).given(differences == 0)
