"""Plans how the kernels that are built on asm/include/rows.inc walk the rows of a matrix.

The terms are that file's. A *team* of neighbouring lanes shares a row. Each of its lanes holds some *pieces*, which are
what one load moves, and together they hold a *tile* of the row. At each *step* a workgroup takes as many rows as it has
teams, and all the rows that it takes are its *part*.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gcnasm.ops.inputs import DWORD_BYTES
from gcnasm.ops.library import ceil_div, launch, next_power_of_two, shipped_kernel, wave_size_of
from gcnasm.runtime import Device

_WIDEST_PIECE = 16  # bytes
_MOST_PIECES = 16  # in one lane
_LARGEST_TEAM = 256
_CACHE_LINE = 64  # bytes
_MOST_BYTES_OF_A_STEP = 1 << 29  # half of rows.inc's NOWHERE
_GROUPS_PER_UNIT = 8  # workgroups that each compute unit should get
_FEWEST_STEPS = 16  # of a workgroup, to repay its start
_MOST_STEPS = 64  # of a workgroup, so that its f32 sums stay accurate


class Matrix(NamedTuple):
    """The sizes of a contiguous matrix, in elements."""

    rows: int
    columns: int
    element_bytes: int
    layers: int = 1  # several matrices, whose rows alternate in memory as the channels of images do

    @property
    def row_bytes(self) -> int:
        return self.columns * self.element_bytes

    @property
    def stride(self) -> int:
        """The bytes from one row of a layer to its next."""
        return self.layers * self.row_bytes


class Walk(NamedTuple):
    """How a matrix is shared among workgroups and lanes."""

    matrix: Matrix
    piece_bytes: int
    team: int  # lanes
    lane_pieces: int  # whole pieces that each lane holds
    tiles: int  # of each row
    is_streamed: bool  # one workgroup goes through all the tiles of its rows
    part_rows: int
    wave_size: int

    @property
    def block(self) -> int:
        return max(self.team, self.wave_size)

    @property
    def parts(self) -> int:
        return ceil_div(self.matrix.rows, self.part_rows)

    @property
    def grid(self) -> tuple[int, int, int]:
        groups_along_row = 1 if self.is_streamed else self.tiles
        return self.parts, groups_along_row, self.matrix.layers

    @property
    def defines(self) -> dict[str, int]:
        return {
            "ELEMENT": self.matrix.element_bytes,
            "PIECE": self.piece_bytes,
            "TAIL": self.matrix.row_bytes % self.piece_bytes,
            "TEAM": self.team,
            "COUNT": self.lane_pieces,
            "STREAMED": int(self.is_streamed),
        }

    def run(self, device: Device, source: str, arguments: Sequence[Any], name: str = "", **defines: int) -> None:
        """Launches a kernel of a source. `arguments` are those that follow the ones of `declare_rows`."""
        matrix = self.matrix
        tile_bytes = self.team * self.lane_pieces * self.piece_bytes
        walk_arguments = {
            "parts": self.parts,
            "part_rows": self.part_rows,
            "last_rows": matrix.rows - (self.parts - 1) * self.part_rows,
            "tiles": self.tiles,
            "last_bytes": matrix.row_bytes - (self.tiles - 1) * tile_bytes,
            "stride": matrix.stride,
            "part_step": self.part_rows * matrix.stride,
            "layer_step": matrix.row_bytes,
        }
        kernel = shipped_kernel(device, source, name, **self.defines, **defines)
        launch(kernel, self.grid, self.block, (*walk_arguments.values(), *arguments))


def plan_walk(
    matrix: Matrix, device: Device, *, whole_rows: bool = False, most_values: int = 32, parts: int | None = None
) -> Walk:
    """A walk in which a lane holds at most `most_values` elements.

    With `whole_rows`, a workgroup sees all of each of its rows. There are at most `parts` parts, if that is given.
    """
    limits = device.limits()
    wave_size = wave_size_of(device)
    piece_bytes = _WIDEST_PIECE if matrix.row_bytes % DWORD_BYTES == 0 else matrix.element_bytes
    row_pieces = matrix.row_bytes // piece_bytes
    most_lane_pieces = min(most_values * matrix.element_bytes // piece_bytes, _MOST_PIECES)
    largest_team = min(_LARGEST_TEAM, limits.block) if whole_rows else wave_size
    team = min(_wanted_team(matrix, piece_bytes, most_lane_pieces, wave_size), largest_team)

    fewest_tiles = max(ceil_div(row_pieces, team * most_lane_pieces), 1)
    is_streamed = whole_rows and fewest_tiles > 1
    lane_pieces = most_lane_pieces // 2 if is_streamed else ceil_div(row_pieces, team * fewest_tiles)
    tiles = ceil_div(row_pieces, team * lane_pieces) if row_pieces else 1

    if parts is None:
        groups_per_part = matrix.layers if is_streamed else matrix.layers * tiles
        part_rows = _rows_of_a_part(matrix.rows, max(wave_size // team, 1), groups_per_part, limits.compute_units)
    else:
        part_rows = ceil_div(matrix.rows, parts)
    return Walk(matrix, piece_bytes, team, lane_pieces, tiles, is_streamed, part_rows, wave_size)


def _wanted_team(matrix: Matrix, piece_bytes: int, most_lane_pieces: int, wave_size: int) -> int:
    """How many lanes should share a row: a power of two, and as few as will do."""
    row_pieces = matrix.row_bytes // piece_bytes
    team = next_power_of_two(ceil_div(row_pieces, most_lane_pieces))  # enough to hold the row
    if row_pieces * piece_bytes >= _CACHE_LINE:  # enough to read a cache line together
        team = max(team, _CACHE_LINE // _WIDEST_PIECE)
    lanes_per_row = wave_size // next_power_of_two(matrix.rows)  # enough that few rows leave no lane idle
    team = max(team, min(lanes_per_row, next_power_of_two(row_pieces)))
    while team < wave_size and (wave_size // team) * matrix.stride > _MOST_BYTES_OF_A_STEP:
        team *= 2
    return team


def _rows_of_a_part(rows: int, step_rows: int, groups_per_part: int, compute_units: int) -> int:
    """How many rows a workgroup takes: a whole number of steps, which gives every compute unit several workgroups."""
    steps = ceil_div(rows, step_rows)
    steps_per_unit = steps * groups_per_part // compute_units
    fewest_steps = max(min(steps_per_unit, _FEWEST_STEPS), 1)
    wanted_steps = min(max(steps_per_unit // _GROUPS_PER_UNIT, fewest_steps), _MOST_STEPS)
    parts = ceil_div(steps, wanted_steps)
    return ceil_div(steps, parts) * step_rows
