"""Dense products of 16-bit floats, by PTX's mma. See "Matrix Fragments for mma.m16n8k16" in the PTX manual.

An mma multiplies 16 x k by k x 8. Of its threads, each group of four has one line of each input, and each thread two
neighbouring k. It is given the transposes, with B first, since its results then need the fewest moves to reach their lanes.
Even so those moves cost more than the product. So sums stay in mma's layout for as long as a block only adds to them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.emulator.backends.cuda import threads
from gcnasm.emulator.backends.cuda.function import PtxFunction
from gcnasm.emulator.backends.cuda.records import WARP
from gcnasm.emulator.backends.cuda.threads import Source
from gcnasm.emulator.backends.cuda.warp import Warp
from gcnasm.emulator.ir import F32, U32, float_modes
from gcnasm.emulator.semantics import matrix
from gcnasm.emulator.semantics.matrix import Arithmetic, Saturation
from gcnasm.isa.matrix_layouts import Input, InputElement, MatrixLayout

_COLUMNS = 16  # of D, that one mma makes
_ROWS = 8
_LINES = 8  # of an input, in one register
_DEPTH = 8  # the k in one register
_GROUP = 4  # threads
_SUMS = 4  # for each thread


class _Sums(NamedTuple):
    """A D that is C plus some products."""

    addend: Sequence[U32]
    products: list[F32]  # those of each mma in turn: by columns, and then by rows


def can_multiply(layout: MatrixLayout, arithmetic: Arithmetic) -> bool:
    shape = layout.shape
    is_plain = arithmetic.floats == float_modes.NEAREST and arithmetic.saturation is Saturation.NEVER
    is_whole_tiles = shape.blocks == 1 and shape.m % _COLUMNS == 0 and shape.k % _DEPTH == 0
    return shape.a in ("f16", "bf16") and not shape.is_sparse and is_plain and is_whole_tiles


def multiply(warp: Warp, layout: MatrixLayout, a: Sequence[U32], b: Sequence[U32], addend: Sequence[U32]) -> list[U32]:
    """The registers of D. Those that nothing reads cost nothing."""
    fn = warp.fn
    shape = layout.shape
    tiles = [(column, row) for column in range(0, shape.n, _COLUMNS) for row in range(0, shape.m, _ROWS)]
    nothing_yet = _Sums(addend, [fn.constant(F32, 0)] * _SUMS * len(tiles))
    sums = warp.memo.get(_key(layout, addend), nothing_yet)

    depth = 2 * _DEPTH if shape.k % (2 * _DEPTH) == 0 else _DEPTH
    products = []
    for index, (column, row) in enumerate(tiles):
        tile = sums.products[index * _SUMS : (index + 1) * _SUMS]
        for first in range(0, shape.k, depth):
            depths = range(first, first + depth, _DEPTH)
            of_b = [_fragment(fn, layout, "b", b, line, k) for k in depths for line in (column, column + _LINES)]
            of_a = [_fragment(fn, layout, "a", a, row, k) for k in depths]
            tile = _mma(fn, shape.a, of_b, of_a, tile)
        products += tile

    results = []
    for index, start in enumerate(sums.addend):
        item, half = divmod(index, len(warp.halves))
        product = threads.gather(fn, products, _sources_of_result(layout, item, half))
        results.append((start.view(F32) + product).view(U32))
    warp.memo[_key(layout, results)] = _Sums(sums.addend, products)
    return results


def _key(layout: MatrixLayout, registers: Sequence[U32]) -> tuple[object, ...]:
    return (layout.shape.m, *(register.ref for register in registers))


def _fragment(
    fn: PtxFunction, layout: MatrixLayout, operand: Input, registers: Sequence[U32], line: int, k: int
) -> U32:
    """One register of an input, from its first line and its first k."""
    positions = matrix.input_positions(layout, operand, 0)
    dwords = []
    for thread in range(WARP):
        group, place = divmod(thread, _GROUP)
        item, lane = divmod(positions[InputElement(0, line + group, k + 2 * place)], layout.lanes)
        dwords.append(item // 2 * layout.lanes + lane)
    return threads.gather_at(fn, registers, dwords)


def _mma(fn: PtxFunction, type_name: str, first: list[U32], second: list[U32], sums: list[F32]) -> list[F32]:
    numbers = iter(range(2 * _SUMS + len(first) + len(second)))
    lists = ("{" + ", ".join(f"${next(numbers)}" for _ in values) + "}" for values in (sums, first, second, sums))
    name = f"mma.sync.aligned.m16n8k{_DEPTH * len(second)}.row.col.f32.{type_name}.{type_name}.f32"
    return fn.ptx_across_threads(F32, _SUMS, f"{name} {', '.join(lists)};", *first, *second, *sums)


def _sources_of_result(layout: MatrixLayout, item: int, half: int) -> list[Source]:
    sources = []
    for lane in range(WARP * half, WARP * (half + 1)):
        _, row, column = layout.result_element(item, lane)
        tile = column // _COLUMNS * (layout.shape.m // _ROWS) + row // _ROWS
        register = 2 * (column % _COLUMNS // _LINES) + row % 2
        sources.append(Source(tile * _SUMS + register, _GROUP * (column % _LINES) + row % _ROWS // 2))
    return sources
