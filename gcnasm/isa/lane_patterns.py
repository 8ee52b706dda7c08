"""The fixed ways in which DPP and ds_swizzle_b32 move values between lanes."""

from collections.abc import Callable
from typing import NamedTuple

from gcnasm.isa.bit_field import BitField

LanePattern = tuple[int | None, ...]  # for each lane, the lane that it reads, if there is one
_ROW = 16  # lanes
_SWIZZLE_GROUP = 32


class DppControl(NamedTuple):
    """One value of DPP_CTRL. `source` takes a lane and the wave's size, and may give a lane that is not there."""

    text: str
    source: Callable[[int, int], int | None]

    def pattern(self, lanes: int) -> LanePattern:
        sources = (self.source(lane, lanes) for lane in range(lanes))
        return tuple(source if source in range(lanes) else None for source in sources)


# See "DPP_CTRL" in Vega manual 13.3.9.
_WAVE_CONTROLS = {
    0x130: DppControl("wave_shl:1", lambda lane, lanes: lane + 1),
    0x134: DppControl("wave_rol:1", lambda lane, lanes: (lane + 1) % lanes),
    0x138: DppControl("wave_shr:1", lambda lane, lanes: lane - 1),
    0x13C: DppControl("wave_ror:1", lambda lane, lanes: (lane - 1) % lanes),
    0x140: DppControl("row_mirror", lambda lane, lanes: lane ^ 15),
    0x141: DppControl("row_half_mirror", lambda lane, lanes: lane ^ 7),
    0x142: DppControl("row_bcast:15", lambda lane, lanes: lane - lane % _ROW - 1),
    0x143: DppControl("row_bcast:31", lambda lane, lanes: 31 if lane > 31 else None),
}
# These have an amount in their low four bits. Each gives the column that a column of a row reads.
_ROW_CONTROLS: dict[int, tuple[str, Callable[[int, int], int]]] = {
    0x100: ("row_shl", lambda column, amount: column + amount),
    0x110: ("row_shr", lambda column, amount: column - amount),
    0x120: ("row_ror", lambda column, amount: (column - amount) % _ROW),
    0x150: ("row_newbcast", lambda column, amount: amount),
}


def dpp_control(value: int) -> DppControl | None:
    """None if the value is not a valid one."""
    if value < 0x100:
        choices = ",".join(str(_in_quad(lane, value)) for lane in range(4))
        return DppControl(f"quad_perm:[{choices}]", lambda lane, lanes: _in_quad(lane, value))
    amount = value % 16
    if value - amount not in _ROW_CONTROLS:
        return _WAVE_CONTROLS.get(value)
    name, source_column = _ROW_CONTROLS[value - amount]

    def source(lane: int, lanes: int) -> int | None:
        column = source_column(lane % _ROW, amount)
        return lane - lane % _ROW + column if column in range(_ROW) else None

    return DppControl(f"{name}:{amount}", source)


def _in_quad(lane: int, choices: int) -> int:
    """Each lane of four has two bits that say which of the four it reads."""
    return lane - lane % 4 + BitField(2 * (lane % 4), 2).read(choices)


def swizzle_pattern(offset: int, lanes: int, *, has_rotation: bool) -> LanePattern:
    """Of ds_swizzle_b32, which works within each 32 lanes. See Vega manual 12.13.1."""
    kept, forced, flipped = (BitField(low, 5).read(offset) for low in (0, 5, 10))

    def source(lane: int) -> int:
        if has_rotation and offset >= 0xE000:  # for FFTs
            reversed_lane = int(f"{lane:05b}"[::-1], 2)
            return (reversed_lane >> kept.bit_count()) | (lane & kept)
        if has_rotation and offset >= 0xC000:
            step = -forced if flipped & 1 else forced
            return (lane & kept) | ((lane + step) % _SWIZZLE_GROUP & ~kept)
        if offset >= 0x8000:
            return _in_quad(lane, offset)
        return ((lane & kept) | forced) ^ flipped

    return tuple(lane - lane % _SWIZZLE_GROUP + source(lane % _SWIZZLE_GROUP) for lane in range(lanes))
