"""Matrix instructions. "Matrix Arithmetic Instructions" in the CDNA manuals gives the layouts. They ignore EXEC."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

from gcnasm.emulator import float_modes
from gcnasm.emulator.builder import F16, F32, F64, I32, TYPES, U32, U64, Bool, Pointer, Value
from gcnasm.emulator.float_modes import FloatMode
from gcnasm.emulator.ops import NUMBER, VECTOR, VECTOR_RESULT, VECTOR_UPDATED, Context, Handler, Style
from gcnasm.emulator.semantics.convert import from_byte_float
from gcnasm.emulator.state import LANES, MODE, VECTOR_STRIDE

_NAME = re.compile(
    r"v_(s?)mfmac?_([fi]\d+)_(\d+)x(\d+)x(\d+)(?:_\d+b)?_?(x?f32|f64|b?f16|i8|fp8|bf8)(?:_(fp8|bf8)|_1k)?"
)

_ROWS = 4  # registers of the result that are made together
_LARGEST_F32 = (2 - 2.0**-23) * 2.0**127
_ABSENT = 0x7FA00001  # stands for a float that a sparse A leaves out. No narrower float widens to this NaN
# Each input type's width in bits, and its value from bits that begin with it.
_ELEMENTS: dict[str, tuple[int, Callable[[Any], Value]]] = {
    "f64": (64, F64.from_bits),
    "f32": (32, F32.from_bits),
    # The manual says that it is rounded, but an MI300X truncates it: see cdna3_mfma.h in rocjitsu.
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
    """Two of every four elements are stored, each with two bits that say which it is. See CDNA3 manual 7.4."""
    absent = kept[0].like(0) if isinstance(kept[0], I32) else F32.from_bits(indices.like(_ABSENT))
    spread = []
    for pair in range(0, len(kept), 2):
        first, second = indices.field(2 * pair, 2), indices.field(2 * pair + 2, 2)
        for place in range(4):
            both = kept[pair] + kept[pair + 1]
            if_first = (second == place).select(both, kept[pair])
            spread.append((first == place).select(if_first, (second == place).select(kept[pair + 1], absent)))
    return spread


class Arithmetic(NamedTuple):
    """How a target's matrix unit treats the numbers of one shape."""

    floats: FloatMode | None
    flushes_f16: bool
    can_saturate: bool  # MODE.FP16_OVFL may be set, and counts


def _multiply_add(x: Any, y: Any, total: Any, *, is_sparse: bool) -> Any:
    if isinstance(x, I32):
        return x * y + total
    if is_sparse:  # B is picked by the indices, so an infinity or a NaN beside an absent element does no harm
        return (x.bits() == _ABSENT).select(total, x.fma(y, total))
    return x.fma(y, total)


def _saturated(total: Any, start: Any, factors: Callable[[], list[Any]], mode: U32) -> Any:
    """Under FP16_OVFL, the largest value in place of a sum that overflowed. See CDNA3 manual 7.1.2."""
    saturates = mode.bit(float_modes.FP16_OVERFLOW)
    if isinstance(total, I32):  # the products alone cannot overflow
        return saturates.select(start.call("sadd.sat", total - start), total)

    def limited() -> list[Any]:
        overflowed: Bool = total.is_infinite() & ~start.is_infinite()
        for factor in factors():
            overflowed &= ~factor.is_infinite()
        return [overflowed.select(total.like(_LARGEST_F32).with_sign(total), total)]

    return mode.fn.choose(saturates & total.is_infinite().any(), limited, lambda: [total], likely=False)[0]


@cache
def multiply(shape: Shape, arithmetic: Arithmetic, *, adds_constant: bool) -> Handler:
    """With f32 inputs, `d` must not overlap `a` or `b`. For a sparse shape, `c` holds the indices, from `first_bit`."""
    cls = TYPES[shape.result]
    size = cls.width // 8

    def widened(register: Pointer, kind: str, count: int) -> list[Any]:
        items = _items(register, kind, count)
        if kind == "f16" and arithmetic.flushes_f16:
            return [item.view(F16).flushed().view(F32) for item in items]
        return items

    def body(context: Context, d: Pointer, a: Pointer, b: Pointer, c: Pointer, first_bit: U32) -> None:
        fn, width, tables, stride = context.fn, context.width, [a, b], VECTOR_STRIDE
        if shape.a != "f32":  # the elements are first widened to the result's type
            a_items = widened(a, shape.a, shape.per_lane >> shape.is_sparse)
            if shape.is_sparse:
                a_items, c = _spread(a_items, c.load(U32, LANES) >> first_bit), d
            tables, stride = [fn.stack(shape.per_lane * LANES * size) for _ in "ab"], LANES * size
            for table, items in zip(tables, (a_items, widened(b, shape.b, shape.per_lane)), strict=True):
                for index, value in enumerate(items):
                    (table + index * stride).store(value)
            fn.emit('call void asm sideeffect "", "r,r,~{memory}"' + f"({tables[0]}, {tables[1]})")  # keeps them there

        def fetch(table: Pointer, places: tuple[int, ...]) -> Any:
            first, count = min(places), max(places) - min(places) + 1
            start = table + (first // LANES * stride + first % LANES * size)
            return start.load(cls, count, fixed=True).shuffle([place - first for place in places])

        def factors(lanes: Sequence[tuple[int, int, int]], k: int) -> tuple[Any, Any]:
            x = fetch(tables[0], tuple(shape.input(block, row, k) for block, row, _ in lanes))
            y = fetch(tables[1], tuple(shape.input(block, column, k) for block, _, column in lanes))
            return x, y

        def all_factors(lanes: Sequence[tuple[int, int, int]]) -> list[Any]:
            return [factor for k in range(shape.k) for factor in factors(lanes, k)]

        def add_products(parts: Sequence[tuple[int, int]]) -> None:
            """Some chunks of some registers at a time: they share loads, and no multiply-add waits for the last."""
            kind = "f64" if cls is F64 else "f32"
            outputs = [[shape.output(item, first + lane) for lane in range(width)] for item, first in parts]
            places = [(item * size // 4 * VECTOR_STRIDE, 4 * first) for item, first in parts]
            starts = [
                _items(c + (register * (not adds_constant) + chunk), kind, 1, width)[0].view(cls)
                for register, chunk in places
            ]
            totals: list[Any] = list(starts)
            for k in range(shape.k):
                for index, lanes in enumerate(outputs):
                    totals[index] = _multiply_add(*factors(lanes, k), totals[index], is_sparse=shape.is_sparse)
            if arithmetic.can_saturate:
                mode = context.scalar(MODE).load(U32)
                totals = [
                    _saturated(total, start, partial(all_factors, lanes), mode)
                    for total, start, lanes in zip(totals, starts, outputs, strict=True)
                ]
            for (register, chunk), total in zip(places, totals, strict=True):
                for dword in range(size // 4):
                    bits = total.view(U64) >> 32 * dword if cls is F64 else total.view(U32)
                    (d + (register + dword * VECTOR_STRIDE + chunk)).store(bits.to(U32))

        # As many sums as a chunk has lanes, which is half of the host's registers.
        results, chunks = range(shape.m * shape.m * shape.blocks // LANES), range(0, LANES, width)
        for item, chunk in product(results[::_ROWS], range(0, len(chunks), width // _ROWS)):
            with fn.scope():
                add_products(list(product(results[item:][:_ROWS], chunks[chunk:][: width // _ROWS])))

    result_dwords = shape.m * shape.m * shape.blocks // LANES * size // 4
    b_dwords = shape.per_lane * _ELEMENTS[shape.b][0] // 32
    if shape.is_sparse:
        inputs = (VECTOR_UPDATED.run_of(result_dwords), VECTOR.run_of(b_dwords // 2), VECTOR.run_of(b_dwords), VECTOR)
    else:
        c_port = VECTOR.run_of(size // 4 if adds_constant else result_dwords)
        inputs = (VECTOR_RESULT.run_of(result_dwords), VECTOR.run_of(b_dwords), VECTOR.run_of(b_dwords), c_port)
    name = "_".join(map(str, ["matrix", *shape, arithmetic.flushes_f16, arithmetic.can_saturate, adds_constant]))
    return Handler(name, Style.WAVE, (), (*inputs, NUMBER), body, arithmetic.floats, is_large=True)
