"""A wave while its code is being written: its registers, and what the bodies of ops need to know of the kernel."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from gcnasm.emulator.backends import port_values
from gcnasm.emulator.backends.cuda import floats, threads
from gcnasm.emulator.backends.cuda.addressing import Memory
from gcnasm.emulator.backends.cuda.flow import Facts, KernelFlow
from gcnasm.emulator.backends.cuda.function import PtxFunction
from gcnasm.emulator.backends.cuda.records import WARP, Shape
from gcnasm.emulator.backends.cuda.threads import Halves
from gcnasm.emulator.backends.cuda.unchecked_loads import UncheckedLoads
from gcnasm.emulator.ir import U32, U64, Bool, Int, Pointer, Value, float_modes, slots
from gcnasm.emulator.ir.ops import Op, OpType, Place, Port, Storage
from gcnasm.emulator.ir.values import V
from gcnasm.isa import registers as reg

# Scalar slots for the translation's own state, beside those of ir/slots.py.
HAS_SIGNALLED = slots.DISCARD + 2  # the split barrier
HAS_UNFENCED_STORES = slots.DISCARD + 3

_SCALAR = -1  # in place of a half
_EVERY_REGISTER = -1  # as a set


class _Cell(NamedTuple):
    """One dword that a thread has."""

    slot: int
    half: int

    @property
    def is_temporary(self) -> bool:
        if self.half == _SCALAR:
            return slots.SCALAR_TEMPS <= self.slot < slots.MODE
        return self.slot >= slots.VECTOR_TEMPS


@dataclass
class _LaneContext:
    """What the definition of an op sees of one half. If it has a rare case, it is written once for that and once without."""

    fn: PtxFunction
    half: int
    is_rare_case: bool = False
    rare: Bool | None = None  # the condition for that, once the definition has given it

    def lane_ids(self) -> U32:
        return threads.thread_number(self.fn) + WARP * self.half

    def unless(self, rare: Bool, usual: Sequence[V], otherwise: Callable[[], Sequence[V]]) -> list[V]:
        self.rare = rare
        if not self.is_rare_case:
            return list(usual)
        self.fn.order_threads()  # or NVIDIA's compiler would predicate this code, and issue it in the usual case too
        return list(otherwise())


class Warp:
    """Within a block, a register is a value. Between blocks it is in a variable, which LLVM makes a value again.

    So a body must not be the first to read a register, or write one, inside a branch of its own.
    """

    def __init__(self, fn: PtxFunction, flow: KernelFlow, shape: Shape, facts: Facts) -> None:
        self.fn = fn
        self.flow = flow
        self.shape = shape
        self.facts = facts
        self.lowered = flow.lowered
        self.lanes = flow.lowered.isa.wave_size
        self.halves = range(self.lanes // WARP)
        self.memory = Memory(fn, shape, self.lanes)
        self.unchecked_loads = UncheckedLoads(self)
        self.memo: dict[Hashable, Any] = {}  # what bodies remember, until the block ends
        self.copy_labels: dict[int, str] = {}  # where a jump to the present block's own start goes: see peeling.py
        self.rounds = fn.cell()  # how often it has gone round any loop
        self._constants = flow.lowered.constant_dwords()
        self._variables: dict[_Cell, Pointer] = {}
        self._values: dict[_Cell, U32] = {}
        self._changed: set[_Cell] = set()
        self._temporaries: dict[_Cell, U32] = {}
        self._surviving = _EVERY_REGISTER  # see Facts

    # Blocks and instructions

    def begin_block(self, known_scalars: Mapping[int, int]) -> None:
        self.memo = {}
        self._values = {_Cell(slot, _SCALAR): self.fn.constant(U32, value) for slot, value in known_scalars.items()}

    def begin_instruction(self, address: int) -> None:
        self._temporaries = {}
        self._surviving = self.facts.surviving.get(address, _EVERY_REGISTER)

    def save(self) -> None:
        """Puts what has changed in the variables, before control leaves the block."""
        self.unchecked_loads.settle()
        for cell in sorted(self._changed):
            self._variable(cell).store(self._values[cell])
        self._changed = set()

    def clear(self) -> None:
        """Gives 0 to every register that any block has used."""
        for variable in self._variables.values():
            variable.store(self.fn.constant(U32, 0))

    def _variable(self, cell: _Cell) -> Pointer:
        if cell not in self._variables:
            self._variables[cell] = self.fn.cell()
        return self._variables[cell]

    def _read(self, cell: _Cell) -> U32:
        if cell.is_temporary:
            return self._temporaries.get(cell, self.fn.constant(U32, 0))
        if cell not in self._values:
            self._values[cell] = self._variable(cell).load(U32)
        return self._values[cell]

    def _write(self, cell: _Cell, value: Value) -> None:
        if cell.is_temporary:
            self._temporaries[cell] = value.view(U32)
        else:
            self._values[cell] = value.view(U32)
            self._changed.add(cell)
        if (
            cell.half == _SCALAR and cell.slot == reg.EXEC
        ):  # the instruction's further ops may leave out lanes that are on
            self._surviving = _EVERY_REGISTER

    # Registers

    def scalar(self, slot: int) -> U32:
        if slot >= slots.SCALAR_SLOTS:
            return self.fn.constant(U32, self._constants[slot])
        return self._read(_Cell(slot, _SCALAR))

    def pair(self, slot: int) -> U64:
        return joined([self.scalar(slot), self.scalar(slot + 1)]).view(U64)

    def set_scalar(self, slot: int, value: Int | int, dwords: int = 1) -> None:
        for dword in range(dwords):
            if isinstance(value, int):
                self._write(_Cell(slot + dword, _SCALAR), self.fn.constant(U32, value >> (32 * dword)))
            else:
                self._write(_Cell(slot + dword, _SCALAR), (value >> 32 if dword else value).to(U32))

    def vector(self, slot: int) -> Halves:
        return [self._read(_Cell(slot, half)) for half in self.halves]

    def run(self, first: int, count: int) -> list[U32]:
        """The halves of some vector registers, in turn."""
        return [half for slot in range(first, first + count) for half in self.vector(slot)]

    def set_vector(self, slot: int, values: Sequence[Value]) -> None:
        """In every lane."""
        for half, value in zip(self.halves, values, strict=True):
            self._write(_Cell(slot, half), value)

    def set_run(self, first: int, values: Sequence[Value]) -> None:
        self.set_vectors(range(first, first + len(values) // len(self.halves)), values)

    def set_vectors(self, registers: Sequence[int], values: Sequence[Value]) -> None:
        """The values are the halves of each, in turn."""
        count = len(self.halves)
        for index, slot in enumerate(registers):
            self.set_vector(slot, values[index * count : (index + 1) * count])

    def merged(self, slot: int, half: int, value: Int) -> U32:
        """A value where the lane is on, and what the register has where it is off, if that may be read."""
        cell = _Cell(slot, half)
        is_on = self.is_on(half)
        is_needed = cell in self._temporaries if cell.is_temporary else self._surviving & reg.span(reg.V0 + slot)
        return (
            is_on.select(value.view(U32), self._read(cell)) if is_needed and not is_on.is_constant else value.view(U32)
        )

    def bit_of(self, mask_slot: int, half: int) -> Bool:
        return threads.own_bit(self.fn, self.scalar(mask_slot + half))

    def is_on(self, half: int) -> Bool:
        return self.bit_of(reg.EXEC, half)

    def mask(self, slot: int) -> U64:
        return joined([self.scalar(slot + half) for half in self.halves]).to(U64)

    def lane_ids(self, half: int) -> U32:
        return _LaneContext(self.fn, half).lane_ids()

    # Ops

    def floats_of(self, op_type: OpType) -> AbstractContextManager[None]:
        """Inside this, float arithmetic follows an op's mode."""
        survey = self.lowered.survey
        mode = self.scalar(slots.MODE) if survey.changeable_mode_bits else self.fn.constant(U32, survey.first_mode)
        return self.fn.with_floats(floats.setting_of(op_type.floats or float_modes.SINGLE, survey, mode))

    def inputs(self, op: Op, half: int) -> list[Any]:
        """The typed values that a LANE or SCALAR op takes."""
        return [self._input(op.type, port, slot, half) for port, slot in op.inputs()]

    def _input(self, op_type: OpType, port: Port, slot: int, half: int) -> Value:
        if port.place is Place.MASK:
            return self.bit_of(slot, half)
        if port.place is Place.NUMBER:
            dwords = [self.fn.constant(U32, slot)]
        elif port.place is Place.VECTOR:
            dwords = [self._read(_Cell(slot + dword, half)) for dword in range(port.dwords)]
        else:
            dwords = [self.scalar(slot + dword) for dword in range(port.dwords)]
        return port_values.typed_input(op_type, port, joined(dwords))

    def compute(self, op: Op, halves: Sequence[int]) -> None:
        """Writes an op that has a definition. It reads all its inputs before it writes any output."""
        inputs = [self.inputs(op, half) for half in halves]

        def results_in(contexts: Sequence[_LaneContext]) -> list[Any]:
            assert op.type.compute
            by_half = (op.type.compute(context, *inputs[context.half]) for context in contexts)
            return [result for results in by_half for result in port_values.results_of(results)]

        written: dict[_Cell, Value] = {}
        with self.floats_of(op.type):
            usual = [_LaneContext(self.fn, half) for half in halves]
            results = results_in(usual)
            if (rare := usual[0].rare) is not None:
                rare_case = partial(results_in, [_LaneContext(self.fn, half, is_rare_case=True) for half in halves])
                results = self.fn.choose(rare, rare_case, results.copy, likely=False)
            for (half, (port, slot)), result in zip(product(halves, op.outputs()), results, strict=True):
                written |= self._cells_of_result(port, slot, half, result)
        for cell, value in written.items():
            self._write(cell, value)

    def _cells_of_result(self, port: Port, slot: int, half: int, result: Any) -> dict[_Cell, Value]:
        if port.place is Place.MASK:
            return {_Cell(slot + half, _SCALAR): self.fn.ballot(self.is_on(half) & result)}
        dwords = enumerate(port_values.result_bits(port, result).dwords, slot)
        if port.place is Place.VECTOR:
            return {_Cell(at, half): self.merged(at, half, dword) for at, dword in dwords}
        return {_Cell(at, _SCALAR): dword for at, dword in dwords}

    def order_access(self, storages: frozenset[Storage], *, writes: bool) -> None:
        """A wave's accesses take effect in order, whichever lanes make them. Those of different threads need a barrier."""
        keys = [("has only loaded", storage) for storage in storages]
        if writes or not all(self.memo.get(key) for key in keys):
            self.fn.order_threads()
        self.memo |= dict.fromkeys(keys, not writes)
        if writes and Storage.GLOBAL in storages and self.flow.communicates:
            self.set_scalar(HAS_UNFENCED_STORES, 1)


def joined(dwords: Sequence[U32]) -> Int:
    """One dword, or two as a pair. A pair of constants is a constant."""
    if len(dwords) == 2 and all(dword.is_constant for dword in dwords):
        return dwords[0].fn.constant(U64, int(dwords[0].ref) | int(dwords[1].ref) << 32)
    return port_values.join_dwords(dwords)
