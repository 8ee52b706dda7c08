"""Plans for the kernels that are built on asm/include/rows.inc, which explains the terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gcnasm.ops.library import WAVE, ceil_div, kernel, launch, power_of_two_above
from gcnasm.runtime import Device, Limits

_LINE = 64  # bytes: neighbouring lanes should share a cache line
_REACH = 1 << 29  # of the rows of one step, in bytes
_GROUPS_PER_UNIT = 8
_FEWEST_STEPS, _MOST_STEPS = 16, 64  # a workgroup's: enough to repay its start, and few enough for f32 sums


class Matrix(NamedTuple):
    """Sizes are in elements, of `element` bytes. With several layers, the rows of each lie between those of the others."""

    rows: int
    columns: int
    element: int
    layers: int = 1

    @property
    def row_bytes(self) -> int:
        return self.columns * self.element

    @property
    def stride(self) -> int:
        return self.layers * self.row_bytes


class Walk(NamedTuple):
    matrix: Matrix
    piece: int
    team: int
    pieces: int  # whole ones, in each lane
    tiles: int
    is_streamed: bool
    part_rows: int

    @property
    def block(self) -> int:
        return max(self.team, WAVE)

    @property
    def parts(self) -> int:
        return ceil_div(self.matrix.rows, self.part_rows)

    @property
    def grid(self) -> tuple[int, int, int]:
        return self.parts, 1 if self.is_streamed else self.tiles, self.matrix.layers

    @property
    def defines(self) -> dict[str, int]:
        return {
            "ELEMENT": self.matrix.element,
            "PIECE": self.piece,
            "TAIL": self.matrix.row_bytes % self.piece,
            "TEAM": self.team,
            "COUNT": self.pieces,
            "STREAMED": int(self.is_streamed),
        }

    def run(self, device: Device, source: str, arguments: Sequence[Any], name: str = "", **defines: int) -> None:
        matrix, span = self.matrix, self.team * self.pieces * self.piece
        rows = (self.parts, self.part_rows, matrix.rows - (self.parts - 1) * self.part_rows)
        columns = (self.tiles, matrix.row_bytes - (self.tiles - 1) * span)
        steps = (matrix.stride, self.part_rows * matrix.stride, matrix.row_bytes)
        chosen = kernel(device, source, name, **self.defines, **defines)
        launch(chosen, self.grid, self.block, (*rows, *columns, *steps, *arguments))


def plan_walk(
    matrix: Matrix, limits: Limits, *, whole_rows: bool = False, most_values: int = 32, parts: int | None = None
) -> Walk:
    """With `whole_rows`, a workgroup sees all of each of its rows. There are at most `parts` parts, if that is given."""
    piece = 16 if matrix.row_bytes % 4 == 0 else matrix.element
    pieces, most = matrix.row_bytes // piece, min(most_values * matrix.element // piece, 16)
    largest = min(256, limits.block) if whole_rows else WAVE
    team = power_of_two_above(ceil_div(pieces, most))
    if pieces * piece >= _LINE:
        team = max(team, _LINE // 16)
    team = max(
        team, min(WAVE // power_of_two_above(matrix.rows), power_of_two_above(pieces))
    )  # few rows: no idle lanes
    while team < WAVE and WAVE // team * matrix.stride > _REACH:
        team *= 2
    team = min(team, largest)
    is_streamed = whole_rows and pieces > team * most
    count = most // 2 if is_streamed else ceil_div(pieces, team * max(ceil_div(pieces, team * most), 1))
    tiles = ceil_div(pieces, team * count) if pieces else 1
    if parts is not None:
        return Walk(matrix, piece, team, count, tiles, is_streamed, ceil_div(matrix.rows, parts))
    at_once = max(WAVE // team, 1)
    steps = ceil_div(matrix.rows, at_once)
    per_unit = steps * (1 if is_streamed else tiles) * matrix.layers // limits.compute_units
    wanted = min(max(per_unit // _GROUPS_PER_UNIT, min(per_unit, _FEWEST_STEPS), 1), _MOST_STEPS)
    return Walk(matrix, piece, team, count, tiles, is_streamed, ceil_div(steps, ceil_div(steps, wanted)) * at_once)
