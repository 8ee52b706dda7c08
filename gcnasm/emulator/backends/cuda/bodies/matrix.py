"""Matrix multiplication by multiply-adds, in the CPU's order. Each thread fetches the factors of its own results."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from gcnasm.emulator.backends.cuda import floats, threads
from gcnasm.emulator.backends.cuda.bodies import tensor_cores
from gcnasm.emulator.backends.cuda.bodies.registry import implements
from gcnasm.emulator.backends.cuda.function import PtxFunction
from gcnasm.emulator.backends.cuda.records import WARP
from gcnasm.emulator.backends.cuda.warp import Warp
from gcnasm.emulator.ir import TYPES, U32, U64, Value, float_modes, slots
from gcnasm.emulator.ir.ops import Op, OpType
from gcnasm.emulator.lowering.survey import Survey
from gcnasm.emulator.semantics import matrix
from gcnasm.emulator.semantics.matrix import SCALED_BLOCK, Arithmetic, Saturation
from gcnasm.isa.matrix_layouts import Input, InputElement, MatrixLayout, ResultElement

_MOST_IN_LINE = 64  # multiply-adds for each thread. A larger multiplication is a function, written once


class _Operands(NamedTuple):
    """Each has the halves of its registers in turn, and is empty if the op lacks it."""

    a: list[U32]
    b: list[U32]
    addend: list[U32]
    indices: list[U32]  # of a sparse A, moved down
    a_scales: list[U32]
    b_scales: list[U32]
    mode: list[U32]


@implements(matrix.multiply_matrices)
def multiply_matrices(warp: Warp, op: Op, layout: MatrixLayout, arithmetic: Arithmetic, adds_constant: bool) -> None:
    fn = warp.fn
    operands = _operands_of(warp, op, layout, adds_constant)
    if tensor_cores.can_multiply(layout, arithmetic):
        results = tensor_cores.multiply(warp, layout, operands.a, operands.b, operands.addend)
    elif layout.results_per_lane * layout.shape.k * len(warp.halves) <= _MOST_IN_LINE:
        results = _Multiplication(fn, op.type, warp.lowered.survey, operands).results()
    else:
        helper = fn.module.helper(op.type, partial(_write_function, warp, op.type, operands))
        results = fn.call_helper(helper, *(value for values in operands for value in values))
    warp.set_run(op.arg("d"), results)


def _operands_of(warp: Warp, op: Op, layout: MatrixLayout, adds_constant: bool) -> _Operands:
    def registers(name: str) -> list[U32]:
        if name not in op.type.index_of:
            return []
        return warp.run(op.arg(name), op.type.ports[op.type.index_of[name]].dwords)

    addend = registers("d" if layout.shape.is_sparse else "c")
    indices = [value >> op.arg("first_index_bit") for value in registers("c")] if layout.shape.is_sparse else []
    return _Operands(
        registers("a"),
        registers("b"),
        addend * layout.results_per_lane if adds_constant else addend,
        indices,
        registers("a_scales"),
        registers("b_scales"),
        [warp.scalar(slots.MODE)],
    )


def _write_function(warp: Warp, op_type: OpType, like: _Operands, name: str) -> PtxFunction:
    fn = PtxFunction(warp.fn.module, name, [U32] * sum(map(len, like)), len(like.addend))
    arguments = iter(fn.arguments)
    operands = _Operands(*([next(arguments) for _ in values] for values in like))
    fn.give(_Multiplication(fn, op_type, warp.lowered.survey, operands).results())
    return fn


class _Multiplication:
    def __init__(self, fn: PtxFunction, op_type: OpType, survey: Survey, operands: _Operands) -> None:
        layout, arithmetic, _ = op_type.parameters
        assert isinstance(layout, MatrixLayout) and isinstance(arithmetic, Arithmetic)
        self._fn = fn
        self._layout = layout
        self._shape = layout.shape
        self._arithmetic = arithmetic
        self._operands = operands
        self._halves = layout.lanes // WARP
        self._floats = floats.setting_of(op_type.floats or float_modes.NEAREST, survey, operands.mode[0])
        self._items: dict[
            Input, list[Value]
        ] = {}  # the elements of A and of B in the result's type, with halves in turn

    def results(self) -> list[U32]:
        result_type = TYPES[self._shape.result]
        dwords = result_type.width // 32
        results = list(self._operands.addend)
        with self._fn.with_floats(self._floats):
            self._items = {"a": self._widened("a", self._operands.a), "b": self._widened("b", self._operands.b)}
            for half in range(self._halves):
                addends = self._operands.addend[half :: self._halves]
                starts = matrix.items_of(addends.__getitem__, result_type.width, self._layout.results_per_lane)
                for item, start in enumerate(starts):
                    total = self._sum(item, half, start.view(result_type))
                    for dword in range(dwords):
                        bits = (total.view(U64) >> (32 * dword)).to(U32) if dwords == 2 else total.view(U32)
                        results[(item * dwords + dword) * self._halves + half] = bits
        return results

    def _widened(self, operand: Input, registers: Sequence[U32]) -> list[Value]:
        is_sparse = operand == "a" and self._shape.is_sparse
        count = self._layout.inputs_per_lane(operand) // (2 if is_sparse else 1)
        type_name = self._shape.a if operand == "a" else self._shape.b
        by_half = []
        for half in range(self._halves):
            items = matrix.widened(registers[half :: self._halves].__getitem__, type_name, count, self._arithmetic)
            by_half.append(matrix.spread_sparse(items, self._operands.indices[half]) if is_sparse else items)
        return [value for halves in zip(*by_half, strict=True) for value in halves]

    def _sum(self, item: int, half: int, start: Any) -> Any:
        elements = [self._layout.result_element(item, WARP * half + thread) for thread in range(WARP)]
        factors = [self._factors(elements, half, k) for k in range(self._shape.k)]
        total = start
        if self._arithmetic.is_scaled:
            for block, first in enumerate(range(0, self._shape.k, SCALED_BLOCK)):
                block_sum = self._with_products(start.like(0), factors[first : first + SCALED_BLOCK])
                total = matrix.add_scaled(block_sum, *self._scales(elements, block), total)
        else:
            total = self._with_products(start, factors)
        if self._arithmetic.saturation is Saturation.NEVER:
            return total
        every_factor = [factor for pair in factors for factor in pair]
        return matrix.saturated(total, start, lambda: every_factor, self._arithmetic.saturation, self._operands.mode[0])

    def _with_products(self, total: Any, factors: Sequence[tuple[Any, Any]]) -> Any:
        for a, b in factors:
            total = matrix.multiply_add(a, b, total, is_sparse=self._shape.is_sparse)
        return total

    def _factors(self, elements: Sequence[ResultElement], half: int, k: int) -> tuple[Any, Any]:
        rows = []
        columns = []
        for lane, element in enumerate(elements, WARP * half):
            rows.append(matrix.input_positions(self._layout, "a", lane)[InputElement(element.block, element.row, k)])
            columns.append(
                matrix.input_positions(self._layout, "b", lane)[InputElement(element.block, element.column, k)]
            )
        return threads.gather_at(self._fn, self._items["a"], rows), threads.gather_at(
            self._fn, self._items["b"], columns
        )

    def _scales(self, elements: Sequence[ResultElement], block: int) -> tuple[U32, U32]:
        """Those of each result's row of A and column of B, for one block of k."""
        first_lane = block * self._shape.m
        of_rows = threads.gather_at(self._fn, self._operands.a_scales, [first_lane + each.row for each in elements])
        of_columns = threads.gather_at(
            self._fn, self._operands.b_scales, [first_lane + each.column for each in elements]
        )
        return of_rows, of_columns
