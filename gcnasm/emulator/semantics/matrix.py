"""Matrix instructions. "Matrix Arithmetic Instructions" in the CDNA manuals gives the layouts. They ignore EXEC."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from gcnasm.emulator.builder import F16, F32, F64, I32, TYPES, U32, U64, Pointer, Value
from gcnasm.emulator.ops import NUMBER, VECTOR, Context, Floats, Handler, Style
from gcnasm.emulator.semantics.convert import from_byte_float
from gcnasm.emulator.state import LANES, VECTOR_STRIDE

_NAME = re.compile(
    r"v_(s?)mfmac?_([fi]\d+)_(\d+)x(\d+)x(\d+)(?:_\d+b)?_?(x?f32|f64|b?f16|i8|fp8|bf8)(?:_(fp8|bf8)|_1k)?"
)

_ROWS = 4  # registers of the result that are made together
# Each input type's width in bits, and its value from bits that begin with it.
_ELEMENTS: dict[str, tuple[int, Callable[[Any], Value]]] = {
    "f64": (64, F64.from_bits),
    "f32": (32, F32.from_bits),
    "xf32": (32, lambda bits: F32.from_bits(bits & 0xFFFFE000)),
    "f16": (16, lambda bits: F16.from_bits(bits).view(F32)),
    "bf16": (16, lambda bits: F32.from_bits(bits << 16)),
    "i8": (8, lambda bits: bits.view(I32).low(8)),
    "fp8": (8, lambda bits: from_byte_float(bits, "fp8")),
    "bf8": (8, lambda bits: from_byte_float(bits, "bf8")),
}


class Shape(NamedTuple):
    m: int
    k: int
    blocks: int
    result: str
    a: str
    b: str
    is_sparse: bool

    @property
    def per_lane(self) -> int:
        """How many consecutive k a lane holds of each input."""
        return self.k * self.m * self.blocks // LANES

    def output(self, item: int, lane: int) -> tuple[int, int, int]:
        """The block, row and column of the result that one register's lane holds."""
        m, group = self.m, lane // self.m
        if self.result == "f64":
            return (group % 4, lane // 16, lane % 4) if m == 4 else (0, 4 * item + group, lane % m)
        rows = 4 * (item // 4 * (LANES // m) + group) + item % 4  # counted through all the blocks
        return rows // m, rows % m, lane % m

    def input(self, block: int, index: int, k: int) -> int:
        """Where A's row or B's column `index` has its element k, as item * 64 + lane."""
        return k % self.per_lane * LANES + index + self.m * (block + self.blocks * (k // self.per_lane))


def shape_of(mnemonic: str, result_dwords: int) -> Shape | None:
    match = _NAME.fullmatch(mnemonic)
    if not match:
        return None
    m = int(match[3])
    blocks = result_dwords * LANES * 32 // (m * m * int(match[2][1:]))
    return Shape(m, int(match[5]), blocks, match[2], match[6], match[7] or match[6], bool(match[1]))


def _items(register: Pointer, kind: str, count: int, lanes: int = LANES) -> list[Value]:
    width, value = _ELEMENTS[kind]

    def dword(index: int) -> U32:
        return (register + index * VECTOR_STRIDE).load(U32, lanes)

    if width == 64:
        return [value(dword(2 * n).to(U64) | dword(2 * n + 1).to(U64) << 32) for n in range(count)]
    return [value(dword(n * width // 32) >> n * width % 32) for n in range(count)]


def _spread(kept: Sequence[Any], indices: U32) -> list[Value]:
    """Two of every four elements are stored, each with two bits that say which it is."""
    return [
        (indices.field(2 * pair, 2) == place).select(kept[pair], 0)
        + (indices.field(2 * pair + 2, 2) == place).select(kept[pair + 1], 0)
        for pair in range(0, len(kept), 2)
        for place in range(4)
    ]


@cache
def multiply(shape: Shape, *, adds_constant: bool) -> Handler:
    """With f32 inputs, `d` must not overlap `a` or `b`. For a sparse shape, `c` holds the indices, from `first_bit`."""
    cls = TYPES[shape.result]
    size = cls.width // 8

    def body(context: Context, d: Pointer, a: Pointer, b: Pointer, c: Pointer, first_bit: U32) -> None:
        fn, width, tables, stride = context.fn, context.width, [a, b], VECTOR_STRIDE
        if shape.a != "f32":  # the elements are first widened to the result's type
            a_items = _items(a, shape.a, shape.per_lane >> shape.is_sparse)
            if shape.is_sparse:
                a_items, c = _spread(a_items, c.load(U32, LANES) >> first_bit), d
            tables, stride = [fn.stack(shape.per_lane * LANES * size) for _ in "ab"], LANES * size
            for table, items in zip(tables, (a_items, _items(b, shape.b, shape.per_lane)), strict=True):
                for index, value in enumerate(items):
                    (table + index * stride).store(value)
            fn.emit('call void asm sideeffect "", "r,r,~{memory}"' + f"({tables[0]}, {tables[1]})")  # keeps them there

        def fetch(table: Pointer, places: tuple[int, ...]) -> Any:
            first, count = min(places), max(places) - min(places) + 1
            start = table + (first // LANES * stride + first % LANES * size)
            return start.load(cls, count, fixed=True).shuffle([place - first for place in places])

        def add_products(parts: Sequence[tuple[int, int]]) -> None:
            """Some chunks of some registers at a time: they share loads, and no multiply-add waits for the last."""
            kind = "f64" if cls is F64 else "f32"
            outputs = [[shape.output(item, first + lane) for lane in range(width)] for item, first in parts]
            places = [(item * size // 4 * VECTOR_STRIDE, 4 * first) for item, first in parts]
            totals: list[Any] = [
                _items(c + (register * (not adds_constant) + chunk), kind, 1, width)[0].view(cls)
                for register, chunk in places
            ]
            for k in range(shape.k):
                for index, lanes in enumerate(outputs):
                    x = fetch(tables[0], tuple(shape.input(block, row, k) for block, row, _ in lanes))
                    y = fetch(tables[1], tuple(shape.input(block, column, k) for block, _, column in lanes))
                    totals[index] = x * y + totals[index] if cls is I32 else x.fma(y, totals[index])
            for (register, chunk), total in zip(places, totals, strict=True):
                for dword in range(size // 4):
                    bits = total.view(U64) >> 32 * dword if cls is F64 else total.view(U32)
                    (d + (register + dword * VECTOR_STRIDE + chunk)).store(bits.to(U32))

        # As many sums as a chunk has lanes, which is half of the host's registers.
        results, chunks = range(shape.m * shape.m * shape.blocks // LANES), range(0, LANES, width)
        for item, chunk in product(results[::_ROWS], range(0, len(chunks), width // _ROWS)):
            with fn.scope():
                add_products(list(product(results[item:][:_ROWS], chunks[chunk:][: width // _ROWS])))

    name = f"matrix_{shape.m}_{shape.k}_{shape.blocks}_{shape.a}_{shape.b}{'_sparse' * shape.is_sparse}_{adds_constant}"
    floats = {F32: Floats.SINGLE, F64: Floats.DOUBLE}.get(cls, Floats.NONE)
    return Handler(name, Style.WAVE, (), (VECTOR,) * 4 + (NUMBER,), body, floats, is_large=True)
