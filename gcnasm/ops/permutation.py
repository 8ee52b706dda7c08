"""Transposes, by asm/transpose.s, which explains the terms."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import as_array, source_of
from gcnasm.ops.library import WAVE, ceil_div, choose_device, kernel, launch
from gcnasm.runtime import Device, Limits
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.launch import whole_number

_WIDEST = 16
_SIZES = (1, 2, 4, 8, 16)
_BANKS_BYTES = 128
_MOST_PIECES, _MOST_BYTES = 16, 128  # in a lane's registers
_START_COST, _LINE = 100, 128  # instructions before a tile moves; bytes that memory serves at once


class Axis(NamedTuple):
    """Its size, and the bytes from one index to the next in the source and in the result."""

    size: int
    source: int
    result: int


class Tile(NamedTuple):
    """`a` and `b` are its sides, in elements."""

    element: int
    a: int
    b: int
    in_piece: int
    out_piece: int
    turns: bool

    @property
    def _groups(self) -> int:
        return self.b * self.element // self.out_piece

    @property
    def group_pitch(self) -> int:
        """An odd multiple of the bytes that the lanes read from one group at once, so that no two meet in a bank."""
        rows, shared = self.out_piece * self.a, max(_BANKS_BYTES // max(self._groups, 1), self.element, 4)
        return rows + shared * (rows > shared and self._groups > 1)

    @property
    def lds_bytes(self) -> int:
        """The kernel declares this very number."""
        return self._groups * self.group_pitch * self.turns

    @property
    def defines(self) -> dict[str, int]:
        names = "ELEMENT", "TILE_A", "TILE_B", "IN_PIECE", "OUT_PIECE", "TURN", "GROUP_PITCH", "LDS_BYTES"
        return dict(zip(names, map(int, (*self, self.group_pitch, self.lds_bytes)), strict=True))

    @property
    def _sides(self) -> list[tuple[int, int]]:
        """The bytes in a row, and in a piece, on the way in and on the way out."""
        return [
            (self.a * self.element, self.in_piece),
            ((self.b if self.turns else self.a) * self.element, self.out_piece),
        ]

    def suits_a_wave(self) -> bool:
        share = self.a * self.b * self.element // WAVE
        return share <= _MOST_BYTES and all(
            piece <= row <= WAVE * piece and piece <= share <= _MOST_PIECES * piece for row, piece in self._sides
        )

    def cost(self) -> float:
        """A rough count of instructions, LDS cycles and memory lines."""
        size = self.a * self.b * self.element
        moves = sum(4 * size / (WAVE * piece) + size / min(row, _LINE) for row, piece in self._sides)
        writes = self.in_piece // math.gcd(self.in_piece, self.group_pitch)
        return _START_COST + moves + self.turns * size / WAVE * (1 / self.element + writes**2 / self.in_piece)


class Plan(NamedTuple):
    tile: Tile
    a: Axis
    b: Axis
    others: list[Axis]

    @property
    def grid(self) -> tuple[int, int, int]:
        others = math.prod(axis.size for axis in self.others)
        return ceil_div(self.a.size, self.tile.a), ceil_div(self.b.size, self.tile.b), others


def _axes(shape: Sequence[int], order: Sequence[int], element: int) -> list[Axis]:
    """From the result's innermost outward, without those of size 1, and with neighbours on both sides joined."""
    axes: list[Axis] = []
    step = element
    for number in reversed(order):
        axis = Axis(shape[number], element * math.prod(shape[number + 1 :]), step)
        step *= axis.size
        if axes and axis.source == axes[-1].source * axes[-1].size:
            axes[-1] = axes[-1]._replace(size=axes[-1].size * axis.size)
        elif axis.size > 1:
            axes.append(axis)
    return axes or [Axis(1, element, element)]


def plan_transpose(shape: Sequence[int], order: Sequence[int], element: int, limits: Limits) -> Plan:
    """For an array that is not empty."""
    axes = _axes(shape, order, element)
    if len(axes) > 1 and axes[0].source == element and axes[0].size * element in _SIZES:
        element *= axes.pop(0).size  # a short run that stays whole is one element
    a = next(axis for axis in axes if axis.source == element)
    others = [axis for axis in axes if axis is not a]
    turns = a is not axes[0]
    b = axes[0] if turns else max(others, default=Axis(1, 0, 0))
    pieces = [math.gcd(_WIDEST, axis.size * element) for axis in (a, b if turns else a)]
    tiles = (Tile(element, 1 << x, 1 << y, pieces[0], pieces[1], turns) for x, y in product(range(11), repeat=2))
    plans = [
        Plan(tile, a, b, [axis for axis in others if axis is not b])
        for tile in tiles
        if tile.suits_a_wave() and tile.lds_bytes <= limits.lds_bytes
    ]
    if not plans:
        raise LaunchError(f"no tile fits the device's {limits.lds_bytes:,} bytes of LDS")
    return min(plans, key=lambda plan: math.prod(plan.grid) * plan.tile.cost())


def _order(axes: Sequence[int] | None, count: int) -> list[int]:
    if axes is None:
        return list(reversed(range(count)))
    if not isinstance(axes, Sequence | np.ndarray):
        raise LaunchError(f"axes must be a sequence of numbers, and is a {type(axes).__name__}")
    given = [whole_number(axis, "each of the axes") for axis in axes]
    order = [axis + count * (axis < 0) for axis in given]
    if sorted(order) != list(range(count)):
        raise LaunchError(f"axes is {tuple(given)}, and must name each of the {count} axes of x once")
    return order


def transpose(x: ArrayLike, axes: Sequence[int] | None, *, device: Device | None = None) -> Array:
    """`x.transpose(axes)` as a new contiguous array, for any type of 1, 2, 4, 8 or 16 bytes."""
    values, device = as_array(x, "x"), choose_device(device)
    order = _order(axes, values.ndim)
    if values.dtype.hasobject or values.itemsize not in _SIZES:
        raise LaunchError(f"x must hold plain elements of 1, 2, 4, 8 or 16 bytes, and is {values.dtype}")
    result = np.empty([values.shape[axis] for axis in order], values.dtype)
    if not result.size:
        return result
    plan = plan_transpose(values.shape, order, values.itemsize, device.limits())
    tile, a, b, others = plan
    tiles_a, tiles_b, _ = plan.grid
    table = np.array([(ceil_div(1 << 64, axis.size), *axis) for axis in others], np.uint64)
    steps = [
        np.array([axis.source * side, axis.result * side], np.uint64).tobytes()
        for axis, side in ((a, tile.a), (b, tile.b))
    ]
    arrays = [one.reshape(-1).view(np.uint8) for one in (source_of(values, min(tile.in_piece, 4)), result)]
    strides = b.source, a.result if tile.turns else b.result
    edges = tiles_a, tiles_b, a.size - (tiles_a - 1) * tile.a, b.size - (tiles_b - 1) * tile.b
    arguments = (len(others), *arrays, table, *strides, *steps, *edges)
    launch(kernel(device, "transpose", **tile.defines), plan.grid, WAVE, arguments)
    return result
