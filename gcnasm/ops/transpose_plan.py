"""Chooses the tile with which asm/transpose.s permutes an array, and lays it out in LDS.

The terms are that file's. One wave moves one *tile*, which spans the axes `a` and `b`. Elements along `a` are adjacent
in the source. If those along `b` are adjacent in the result, the tile is *turned* in LDS. A *piece* is what one lane
moves at a time, and a *group* is the rows of the tile from which one outgoing piece is gathered.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import DWORD_BYTES
from gcnasm.ops.library import ceil_div
from gcnasm.runtime import Limits

ELEMENT_SIZES = (1, 2, 4, 8, 16)

_TILE_SIDES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_WIDEST_PIECE = 16  # bytes
_MOST_LANE_PIECES = 16
_MOST_LANE_BYTES = 128
_ALL_BANKS_BYTES = 128  # one dword in each bank of LDS

# Rough costs, in instructions, and the bytes that memory serves at once.
_START_COST = 100
_MOVE_COST = 4  # of one piece for each lane
_MEMORY_LINE = 128


class Axis(NamedTuple):
    """An axis of the array. Its steps are the bytes from one index to the next."""

    size: int
    source_step: int
    result_step: int


class _Transfer(NamedTuple):
    """How a tile comes in from the source, or goes out to the result."""

    row_bytes: int  # that are adjacent in memory
    piece_bytes: int


class Tile(NamedTuple):
    """The shape of a tile, and how it is moved."""

    element_bytes: int
    a: int  # its elements along the axis `a`
    b: int
    in_piece: int  # bytes
    out_piece: int
    turns: bool
    wave_size: int

    @property
    def size(self) -> int:
        """In bytes."""
        return self.a * self.b * self.element_bytes

    @property
    def group_pitch(self) -> int:
        """The bytes from one group to the next in LDS.

        It is an odd multiple of the bytes that the lanes read from one group at once, so that no two meet in a bank.
        """
        group_bytes = self.out_piece * self.a
        read_at_once = max(_ALL_BANKS_BYTES // max(self._groups, 1), self.element_bytes, DWORD_BYTES)
        if self._groups > 1 and group_bytes > read_at_once:
            return group_bytes + read_at_once
        return group_bytes

    @property
    def lds_bytes(self) -> int:
        """The LDS that the kernel declares."""
        return self._groups * self.group_pitch if self.turns else 0

    @property
    def defines(self) -> dict[str, int]:
        return {
            "ELEMENT": self.element_bytes,
            "TILE_A": self.a,
            "TILE_B": self.b,
            "IN_PIECE": self.in_piece,
            "OUT_PIECE": self.out_piece,
            "TURN": int(self.turns),
            "GROUP_PITCH": self.group_pitch,
            "LDS_BYTES": self.lds_bytes,
        }

    def suits_a_wave(self) -> bool:
        """Whether a wave can move whole rows at a time, and each lane's share is whole pieces that fit its registers."""
        lane_bytes = self.size // self.wave_size
        if lane_bytes > _MOST_LANE_BYTES:
            return False
        return all(
            piece_bytes <= row_bytes <= self.wave_size * piece_bytes
            and piece_bytes <= lane_bytes <= _MOST_LANE_PIECES * piece_bytes
            for row_bytes, piece_bytes in self._transfers
        )

    def cost(self) -> float:
        """A rough sum of the instructions, memory lines and LDS cycles that moving it takes."""
        moving = 0.0
        for row_bytes, piece_bytes in self._transfers:
            moves = self.size / (self.wave_size * piece_bytes)
            memory_lines = self.size / min(row_bytes, _MEMORY_LINE)
            moving += _MOVE_COST * moves + memory_lines
        if not self.turns:
            return _START_COST + moving

        # LDS is read by elements. A piece that the pitch leaves unaligned takes several writes, which also conflict.
        writes_per_piece = self.in_piece // math.gcd(self.in_piece, self.group_pitch)
        lds_cycles_per_byte = 1 / self.element_bytes + writes_per_piece**2 / self.in_piece
        return _START_COST + moving + (self.size / self.wave_size) * lds_cycles_per_byte

    @property
    def _groups(self) -> int:
        return self.b * self.element_bytes // self.out_piece

    @property
    def _transfers(self) -> tuple[_Transfer, _Transfer]:
        outgoing_row = self.b if self.turns else self.a
        return (
            _Transfer(self.a * self.element_bytes, self.in_piece),
            _Transfer(outgoing_row * self.element_bytes, self.out_piece),
        )


class Plan(NamedTuple):
    """A tile, the two axes that it spans, and the rest."""

    tile: Tile
    a: Axis
    b: Axis
    others: list[Axis]

    @property
    def grid(self) -> tuple[int, int, int]:
        others = math.prod(axis.size for axis in self.others)
        return ceil_div(self.a.size, self.tile.a), ceil_div(self.b.size, self.tile.b), others


def plan_transpose(
    shape: Sequence[int], order: Sequence[int], element_bytes: int, limits: Limits, wave_size: int
) -> Plan:
    """The cheapest plan that fits the device's LDS, for a contiguous array that is not empty."""
    axes = _simplified_axes(shape, order, element_bytes)
    innermost = axes[0]
    if len(axes) > 1 and innermost.source_step == element_bytes and innermost.size * element_bytes in ELEMENT_SIZES:
        element_bytes *= axes.pop(0).size  # a short run that stays whole is moved as one element

    a = next(axis for axis in axes if axis.source_step == element_bytes)
    turns = a is not axes[0]
    # For a tile that is not turned any other axis will do, and the longest fills it best.
    b = axes[0] if turns else max(axes[1:], default=Axis(size=1, source_step=0, result_step=0))
    others = [axis for axis in axes if axis is not a and axis is not b]

    in_piece = math.gcd(_WIDEST_PIECE, a.size * element_bytes)
    out_piece = math.gcd(_WIDEST_PIECE, b.size * element_bytes) if turns else in_piece
    plans = []
    for side_a, side_b in product(_TILE_SIDES, repeat=2):
        tile = Tile(element_bytes, side_a, side_b, in_piece, out_piece, turns, wave_size)
        if tile.suits_a_wave() and tile.lds_bytes <= limits.lds_bytes:
            plans.append(Plan(tile, a, b, others))
    if not plans:
        raise LaunchError(f"no tile fits the device's {limits.lds_bytes:,} bytes of LDS")
    return min(plans, key=lambda plan: math.prod(plan.grid) * plan.tile.cost())


def _simplified_axes(shape: Sequence[int], order: Sequence[int], element_bytes: int) -> list[Axis]:
    """The axes from the result's innermost outward.

    Those of size 1 are left out, and those that are neighbours in both the source and the result are joined.
    """
    axes: list[Axis] = []
    result_step = element_bytes
    for number in reversed(order):
        size = shape[number]
        source_step = element_bytes * math.prod(shape[number + 1 :])
        inner = axes[-1] if axes else None
        if inner and source_step == inner.source_step * inner.size:
            axes[-1] = inner._replace(size=inner.size * size)
        elif size > 1:
            axes.append(Axis(size, source_step, result_step))
        result_step *= size
    return axes or [Axis(1, element_bytes, element_bytes)]
